! Products, transposes and reductions, of whole arrays and along a dimension.
module subject
  implicit none
contains
  real(8) function f(x)
    real(8), intent(in) :: x(:)
    real(8) :: a(2, 3), b(3, 3), v(3)
    a = reshape(x, [2, 3])
    b = matmul(transpose(a), a)
    v = matmul(b, x(1:5:2)) + matmul(x(:2), a) + matmul(b, [1, 2, 3])
    b = transpose(b * spread(v, 2, 3))
    f = dot_product(v, sum(b, dim=1)) + norm2(v) * product(x) + maxval(b) - minval(x, mask=x > 0)
    f = f + sum(norm2(a, 2) * maxval(a, 2)) + sum(product(a, 1, a > 0)) + x(maxloc(x, 1)) * count(x > 0)
  end function
end module

include 'check.inc'
