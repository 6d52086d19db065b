! The shadow is contiguous, and its array is not.
module m
contains
  real(8) function f(a)
    real(8), intent(in) :: a(:)
    f = sum(a*a)
  end function
end module
program p
  use m
  interface
    subroutine f__enzyme_autodiff(g, a, da)
      import :: f
      procedure(f) :: g
      real(8) :: a(:), da(:)
    end subroutine
  end interface
  real(8) :: x(6) = [1,2,3,4,5,6], d(6) = 0
  call f__enzyme_autodiff(f, x(1:6:2), d(1:3))
end program
