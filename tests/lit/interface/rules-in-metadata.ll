; A split rule given as metadata, and a declaration that implements a function of libm.
; RUN: enzympy %s -enzyme -run | FileCheck %s
; CHECK: 70 0.25

@format = private constant [7 x i8] c"%g %g\0A\00"

define double @g(double %x) !enzyme_augment !{ptr @augmented} !enzyme_splitderivative !{ptr @tangent} {
  ret double %x
}
define { i32, double } @augmented(double %x) {
  %both = insertvalue { i32, double } { i32 7, double poison }, double %x, 1
  ret { i32, double } %both
}
define { double, double } @tangent(double %x, double %dx, i32 %tape) {
  %k = sitofp i32 %tape to double
  %dy = fmul double %k, %dx
  %primal = insertvalue { double, double } poison, double %x, 0
  %both = insertvalue { double, double } %primal, double %dy, 1
  ret { double, double } %both
}

; A function that enzympy does not know and the host can link stands in for a device function.
declare double @significand(double) "implements"="log"

define i32 @main() {
  %tape = call ptr (...) @__enzyme_augmentfwd(ptr @g, metadata !"enzyme_noret", double 2.0)
  %a = call double (...) @__enzyme_fwdsplit(ptr @g, double 2.0, double 10.0, ptr %tape)
  %b = call double (...) @__enzyme_fwddiff(ptr @significand, double 4.0, double 1.0)
  call i32 (ptr, ...) @printf(ptr @format, double %a, double %b)
  ret i32 0
}
declare ptr @__enzyme_augmentfwd(...)
declare double @__enzyme_fwdsplit(...)
declare double @__enzyme_fwddiff(...)
declare i32 @printf(ptr, ...)
