! Checks the function `f(x)` of the module `subject` in both modes against central differences.
program check
  use subject
  implicit none
  interface
    subroutine check__enzyme_autodiff(g, x, dx)
      import :: f
      procedure(f) :: g
      real(8), contiguous :: x(:), dx(:)
    end subroutine
    real(8) function check__enzyme_fwddiff(g, x, dx)
      import :: f
      procedure(f) :: g
      real(8), contiguous :: x(:), dx(:)
    end function
  end interface
  real(8) :: x(6) = [0.3d0, -0.8d0, 1.1d0, 0.6d0, -0.2d0, 0.9d0], gradient(6) = 0, forward(6), want(6), unit(6)
  integer :: i

  call check__enzyme_autodiff(f, x, gradient)
  do i = 1, 6
    unit = 0
    unit(i) = 1
    forward(i) = check__enzyme_fwddiff(f, x, unit)
    want(i) = (f(x + 1d-6 * unit) - f(x - 1d-6 * unit)) / 2d-6
  end do
  print '(6es16.7)', want, gradient, forward
  if (.not. all(abs(gradient - want) + abs(forward - want) < 1d-6 * (1 + abs(want)))) error stop 'wrong'
  if (all(abs(want) < 1d-3)) error stop 'flat'
end program
