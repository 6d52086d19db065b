; Lanes are SIMD vectors, and what they share is computed once.
; RUN: enzympy %s -enzyme -O0 -S | FileCheck %s
; CHECK-LABEL: @caller(
; CHECK-NOT: call {{.*}}@__enzyme_batch
; CHECK:     call double @cos(
; CHECK-NOT: call double @cos(
; CHECK:     fmul <2 x double>
; CHECK:     select <2 x i1>
define double @f(double %x, double %k) {
  %c = call double @cos(double %k)
  %y = fmul double %x, %c
  %low = fcmp olt double %y, %k
  %z = select i1 %low, double %x, double %y
  ret double %z
}
define { double, double } @caller(double %a, double %b, double %k) {
  %y = call { double, double } (...) @__enzyme_batch(ptr @f, metadata !"enzyme_width", i64 2, double %a, double %b, metadata !"enzyme_scalar", double %k)
  ret { double, double } %y
}
declare double @cos(double)
declare { double, double } @__enzyme_batch(...)
