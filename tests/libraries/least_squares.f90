! Fortran passes the lengths of its strings, and array sections as the address of their first element.
module fit
  implicit none
contains
  real(8) function residual(a)
    real(8), intent(in) :: a(4, 2)
    real(8) :: normal(2, 2), x(2), b(4)
    real(8), external :: dnrm2
    integer :: info
    b = [1d0, 2d0, 0d0, -1d0]
    call dsyrk('Upper', 'Transpose', 2, 4, 1d0, a, 4, 0d0, normal, 2)
    call dgemv('T', 4, 2, 1d0, a, 4, b, 1, 0d0, x, 1)
    call dposv('U', 2, 1, normal, 2, x, 2, info)
    call dgemv('N', 3, 2, a(1, 2), a(2, 1), 4, x, 1, 1d0, b(2), 1)
    residual = dnrm2(4, b, 1) + ground_state(a(1:3, 1))
  end function

  ! The two other eigenvalues are equal, which must not spoil the first eigenvector.
  real(8) function ground_state(u)
    real(8), intent(in) :: u(3)
    real(8) :: h(3, 3), w(3), query(1)
    real(8), allocatable :: work(:)
    integer :: info
    call dlaset('All', 3, 3, 0d0, u(2), h, 3)
    call dsyr('L', 3, -1d0, u, 1, h, 3)
    call dsyev('V', 'L', 3, h, 3, w, query, -1, info)
    allocate(work(int(query(1))))
    call dsyev('V', 'L', 3, h, 3, w, work, size(work), info)
    ground_state = w(1) * h(1, 1) * h(2, 1) + w(2) * w(3)
  end function
end module

program check
  use enzyme
  use fit
  implicit none
  real(8) :: a(4, 2), gradient(4, 2), up(4, 2), down(4, 2)
  integer :: i, j
  a = reshape([1d0, 2d0, 3d0, 4d0, 0.5d0, -1d0, 2d0, 0.3d0], [4, 2])
  gradient = 0
  call enzyme_autodiff(residual, enzyme_dup, a, gradient)
  do j = 1, 2
    do i = 1, 4
      up = a
      down = a
      up(i, j) = a(i, j) + 1d-6
      down(i, j) = a(i, j) - 1d-6
      if (.not. abs((residual(up) - residual(down)) / 2d-6 - gradient(i, j)) < 1d-6) error stop 'wrong gradient'
    end do
  end do
end program
