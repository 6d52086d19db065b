! How the heat left in a rod depends on where it started. docs/supported.md shows how to build it.
module rod
  implicit none
contains
  real(8) function heat_left(start, steps)
    real(8), intent(in) :: start(:)
    integer, intent(in) :: steps
    real(8), allocatable :: u(:)
    integer :: step, n
    n = size(start)
    u = [0d0, start, 0d0]
    do step = 1, steps
      u(2:n+1) = u(2:n+1) + 0.25d0 * (u(:n) - 2 * u(2:n+1) + u(3:))
    end do
    heat_left = sum(u)
  end function
end module

program sensitivity
  use enzyme, only: enzyme_const
  use rod
  implicit none
  interface
    subroutine heat__enzyme_autodiff(f, start, gradient, marker, steps)
      import :: heat_left
      procedure(heat_left) :: f
      real(8), contiguous :: start(:), gradient(:)
      integer :: marker, steps
    end subroutine
  end interface
  real(8) :: start(5) = [1, 3, 2, 5, 4], gradient(5) = 0

  call heat__enzyme_autodiff(heat_left, start, gradient, enzyme_const, 2)
  print '(a, 5f8.4)', 'gradient:', gradient
end program
