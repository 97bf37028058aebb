! Two threads each write a column of a module's array 100 times, and read an allocated one.
module cells
  implicit none
  real(8), volatile :: plate(4, 2)
contains
  subroutine heat(column)
    integer, intent(in) :: column
    integer(4), allocatable, volatile :: steps(:)
    integer :: i
    allocate(steps(10))
    steps(2) = 1
    do i = 1, 100
      plate(3, column) = steps(2)
    end do
  end subroutine
end module

program counts
  use cells
  implicit none
  integer :: column
  !$omp parallel do num_threads(2)
  do column = 1, 2
    call heat(column)
  end do
end program
