real(8) function f(n, x)
  real(8) :: x(n)
  f = sum(x**2)
end function

program fragment
  real(8), external :: f
  real(8) :: x(2) = [1, 2], dx(2) = 0, slope
  integer :: n = 2
  call sample
  if (any(dx /= [2, 4]) .or. slope /= 20) error stop
contains
  subroutine sample
    @sample call enzyme_autodiff
  end subroutine
end program
