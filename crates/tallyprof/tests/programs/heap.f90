! `fills` makes 10 allocations of 80,000 bytes, and `leaks` leaks one of 400.
module work
  implicit none
contains
  subroutine fills(total)
    real(8), intent(inout) :: total
    real(8), allocatable :: numbers(:)
    allocate (numbers(10000))
    call random_number(numbers)
    total = total + sum(numbers)
  end subroutine

  subroutine leaks()
    integer, pointer :: numbers(:)
    allocate (numbers(100))
    numbers = 1
  end subroutine
end module

program heap
  use work
  implicit none
  real(8) :: total = 0
  integer :: turn
  call leaks()
  do turn = 1, 10
    call fills(total)
  end do
  print *, total > 0
end program
