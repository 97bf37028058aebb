! Right: grid::relax 300 calls. Build it with -fno-inline.
module grid
    implicit none
contains
    subroutine relax(cells)
        real, intent(inout) :: cells(100)
        cells(2:99) = (cells(1:98) + cells(3:100)) / 2
    end subroutine
end module

program heat
    use grid
    implicit none
    real :: cells(100) = 1
    integer :: round
    do round = 1, 300
        call relax(cells)
    end do
    print '(i0)', nint(sum(cells))
end program
