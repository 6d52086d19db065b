! Derived types whose allocatable components are copied and freed with them.
module subject
  implicit none
  type particle
    real(8) :: mass = 2
    real(8), allocatable :: position(:)
  end type
  type system
    integer :: steps
    type(particle), allocatable :: particles(:)
  end type
contains
  real(8) function f(x)
    real(8), intent(in) :: x(:)
    type(system) :: now, before
    integer :: i
    allocate(now%particles(2))
    do i = 1, 2
      now%particles(i)%position = x(3 * i - 2:3 * i)
    end do
    now%particles(2)%mass = x(1) * x(6)
    before = now
    now%particles(1)%position = now%particles(1)%position**2
    f = 0
    do i = 1, 2
      f = f + before%particles(i)%mass * dot_product(now%particles(i)%position, before%particles(3 - i)%position)
    end do
  end function
end module

include 'check.inc'
