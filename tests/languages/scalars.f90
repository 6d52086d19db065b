! Intrinsics of real and complex numbers, with output and input beside them.
module subject
  implicit none
contains
  real(8) function f(x)
    real(8), intent(in) :: x(:)
    complex(8) :: z(3)
    real(8) :: y(3)
    character(20) :: line
    z = cmplx(x(:3), x(4:), 8)
    f = abs(z(1)**size(x) * exp(z(2)) / sqrt(z(3))) + real(sum(z) * dot_product(z, z(3:1:-1)))
    f = f + mod(x(3), x(1)) + modulo(x(2), x(4)) + erfc_scaled(x(1)) + fraction(x(1)) + scale(x(2), size(x))
    f = f + gamma(x(3)) + bessel_j1(x(4)) + x(3)**x(4) + sign(x(1), x(2)) + dim(x(3), x(4)) + x(2)**size(x)
    y = x(:3)
    line = '2.5, , 4'
    read (line, *) y
    read (line, *) y(3)
    write (line, '(f10.3)') f
    print *, trim(line), y
    f = f + product(y) * x(6)
  end function
end module

include 'check.inc'
