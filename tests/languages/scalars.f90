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
    f = f + transfer(transfer(x(2), 1_8), f) * sum(transfer(z, y, 4)) + abs(sum(transfer(x(::2), z, 1)))
    f = f + sum(transfer(z**2, x)) + nested(x, 2)
  end function

  ! Each level passes on a procedure that sees the variables of that level.
  recursive real(8) function nested(x, depth, outer) result(total)
    real(8), intent(in) :: x(:)
    integer, value :: depth
    procedure(plain), optional :: outer
    real(8) :: rate
    rate = x(depth + 1) * x(6)
    total = plain(rate)
    if (depth > 0) total = total + nested(x, depth - 1, wave)
    if (present(outer)) total = total * outer(x(5))
  contains
    real(8) function wave(t)
      real(8), intent(in) :: t
      wave = cos(rate * t + x(4))
    end function
  end function

  real(8) function plain(t)
    real(8), intent(in) :: t
    plain = exp(t)
  end function
end module

include 'check.inc'
