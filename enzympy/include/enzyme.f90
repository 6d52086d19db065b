! The entry points and markers for Fortran. A marker goes in front of the argument that it describes:
!
!   call enzyme_autodiff(f, enzyme_dup, x, dx, enzyme_const, n)
!
! These have no explicit interface, so arrays go by address. For a function with assumed-shape,
! allocatable or `value` arguments, declare an interface whose name contains `__enzyme_autodiff`
! or `__enzyme_fwddiff`, with `contiguous` arrays: a shadow must have the strides of its array.
module enzyme_entry_points
  use iso_c_binding, only: c_double, c_float, c_int
  implicit none
  integer(c_int), bind(c) :: enzyme_const, enzyme_dup, enzyme_dupnoneed
  external :: f__enzyme_autodiff, f__enzyme_fwddiff
  real(c_double), external :: f__enzyme_fwddiff_double
  real(c_float), external :: f__enzyme_fwddiff_float
end module

! A Fortran name cannot start with an underscore.
module enzyme
  use enzyme_entry_points, only: enzyme_const, enzyme_dup, enzyme_dupnoneed, &
    enzyme_autodiff => f__enzyme_autodiff, &
    enzyme_fwddiff => f__enzyme_fwddiff, &
    enzyme_fwddiff_double => f__enzyme_fwddiff_double, &
    enzyme_fwddiff_float => f__enzyme_fwddiff_float
end module
