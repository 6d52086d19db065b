! Assignment that allocates, reallocates and overlaps; sections as arguments; a module's array.
module subject
  implicit none
  real(8), allocatable :: saved(:)
contains
  subroutine square(v, n)
    integer, intent(in) :: n
    real(8), intent(inout) :: v(n)
    v = v * v
  end subroutine

  function doubled(v) result(w)
    real(8), intent(in) :: v(:)
    real(8), allocatable :: w(:)
    w = [v, sin(v)]
  end function

  real(8) function f(x)
    real(8), intent(in) :: x(:)
    real(8), allocatable :: y(:), z(:), grid(:, :)
    real(8) :: automatic(size(x))
    integer :: i, status
    y = x
    y = doubled(y)
    y(2:) = y(:size(y) - 1) * y(2:) + 1
    call square(y(1:12:3), 4)
    allocate(z, source=y, stat=status)
    allocate(grid(0:2, 2), stat=status)
    grid = x(2)
    grid(0, :) = z(3:4)
    call move_alloc(z, y)
    automatic = x(6:1:-1)
    saved = [(y(i) * automatic(i), i=1, size(x))]
    f = sum(saved) * sum(grid)
    deallocate(saved)
    deallocate(y, stat=status)
  end function
end module

include 'check.inc'
