! The module `enzyme` serves for scalars and explicit-shape arrays. Random numbers have no derivative.
module subject
  implicit none
contains
  real(8) function cube(x)
    real(8), intent(in) :: x
    cube = x**3
  end function

  subroutine scaled(n, x, y)
    integer, intent(in) :: n
    real, intent(in) :: x(n)
    real, intent(out) :: y(n)
    y = x * sum(x)
    call random_number(y(2:))
  end subroutine
end module

program check
  use enzyme
  use subject
  implicit none
  real(8) :: slope = 0
  real :: x(2) = [1, 2], dx(2) = 0, y(2), dy(2) = 1

  call enzyme_autodiff(cube, 2d0, slope)
  if (slope /= 12 .or. enzyme_fwddiff_double(cube, 2d0, 0.5d0) /= 6) error stop 'cube'
  call enzyme_autodiff(scaled, enzyme_const, 2, x, dx, enzyme_dup, y, dy)
  if (any(dx /= [4, 1])) error stop 'reverse'
  call enzyme_fwddiff(scaled, enzyme_const, 2, x, dx, y, dy)
  if (any(dy /= [17, 0])) error stop 'forward'
end program
