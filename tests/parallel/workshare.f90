! Loops, reductions, single, workshare and atomic, as flang lowers them.
module m
contains
  subroutine energy(n, x, e)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    real(8), intent(out) :: e
    real(8) :: y(n), t, big
    integer :: i
    e = 0; big = 0
    !$omp parallel private(t) if(n > 3)
    !$omp do schedule(dynamic, 2)
    do i = 1, n
      t = sin(x(i)); y(i) = t * x(mod(i, n) + 1)
    end do
    !$omp end do
    !$omp do reduction(+:e) reduction(max:big)
    do i = 1, n
      e = e + y(i)**2; big = max(big, y(i))
    end do
    !$omp end do
    !$omp single
    e = e * big
    !$omp end single
    !$omp workshare
    y = y * x
    !$omp end workshare
    !$omp do
    do i = 1, n
      !$omp atomic
      e = e + y(i)
    end do
    !$omp end parallel
  end subroutine
end module
program p
  use m
  use enzyme
  real(8) :: x(20), dx(20), e, de, u, v
  integer :: i, n
  n = 20; x = [(0.1d0*i, i=1,20)]; dx = 0; de = 1
  call enzyme_autodiff(energy, enzyme_const, n, enzyme_dup, x, dx, enzyme_dup, e, de)
  do i = 1, n
    x(i) = x(i) + 1d-6; call energy(n, x, u); x(i) = x(i) - 2d-6; call energy(n, x, v); x(i) = x(i) + 1d-6
    if (abs(dx(i) - (u - v) / 2d-6) > 1d-6) error stop 'the gradient differs from central differences'
  end do
end program
