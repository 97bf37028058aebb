module grid
contains
  subroutine refine(cells)
    real :: cells(1000)
    !$omp parallel do
    do i = 1, 1000
      cells(i) = i
    end do
  end subroutine
end module

subroutine solve()
end subroutine

program simulate
  use grid
  real :: cells(1000)
  call refine(cells)
end program
