; A registration wins over what LLVM and enzympy know about a function's name.
; RUN: enzympy %s -enzyme -run | FileCheck %s
; CHECK: 7

@format = private constant [4 x i8] c"%g\0A\00"

define { double, double } @rule(double %x, double %dx, double %y, double %dy) {
  ret { double, double } { double 9.0, double 7.0 }
}
define double @f(double %x) {
  %whole = alloca double
  %power = call double @pow(double %x, double 2.0)
  %fraction = call double @modf(double %x, ptr %whole)
  %y = fadd double %power, %fraction
  ret double %y
}
define i32 @main() {
  %slope = call double (...) @__enzyme_fwddiff(ptr @f, double 3.5, double 1.0)
  call i32 (ptr, ...) @printf(ptr @format, double %slope)
  ret i32 0
}
declare !enzyme_derivative !{ptr @rule} double @pow(double, double)
declare double @modf(double, ptr) "enzyme_inactive"
declare double @__enzyme_fwddiff(...)
declare i32 @printf(ptr, ...)
