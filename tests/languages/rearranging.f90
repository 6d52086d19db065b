! Shifts, packing and masked assignment.
module subject
  implicit none
contains
  real(8) function f(x)
    real(8), intent(in) :: x(:)
    real(8) :: y(6), a(2, 3)
    y = cshift(x, -2) * eoshift(x, 1) + eoshift(x, -1, x(3))
    where (y > 0) y = y * x
    a = reshape(y, [2, 3])
    a = a * cshift(a, [1, 2], 2) + eoshift(a, 1, dim=1)
    a = a * reshape(x(:3), [2, 3], pad=y(5:), order=[2, 1])
    f = sum(a(1, :)) + product(pack(x, x > 0)) + dot_product(unpack(y, x < 0, x), y) + sum(merge(x, y, x > y))
  end function
end module

include 'check.inc'
