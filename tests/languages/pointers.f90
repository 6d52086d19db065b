! Pointers to sections and to new memory, vector subscripts and recursion, with strings beside them.
module subject
  implicit none
contains
  recursive function folded(v) result(r)
    real(8), intent(in) :: v(:)
    real(8), allocatable :: r(:)
    if (size(v) == 1) then
      r = v
    else
      r = [v(1) * sum(folded(v(2:))), norm2(v)]
    end if
  end function

  real(8) function f(x)
    real(8), intent(in) :: x(:)
    character(:), allocatable :: name
    integer, allocatable :: picked(:)
    real(8), target :: y(6)
    real(8), pointer :: p(:)
    integer :: i
    name = 'abc'
    name = name // 'de'
    picked = [3, 1, 2]
    y = x
    p => y(2:6:2)
    p = p * x(picked)
    f = 0
    do i = 1, 2
      allocate(p(6))
      p = sin(y * i)
      f = f + sum(p * p * y) * len(name)
      deallocate(p)
    end do
    f = f + sum(folded(y))
  end function
end module

include 'check.inc'
