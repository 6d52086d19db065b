; A constant operand contributes no term, and a finite partial needs no test for zero.
; RUN: enzympy %s -passes=diffe-forward -S | FileCheck %s
; CHECK-LABEL: define internal {{.*}}double @fwddiffetriple(
; CHECK-SAME:    double %x, double [[DX:%[^)]+]])
; CHECK-NOT:     {{fadd|select}}
; CHECK:         [[DY:%.+]] = fmul {{.*}}[[DX]], 3.0
; CHECK-NEXT:    ret double [[DY]]
define double @triple(double %x) {
  %y = fmul double %x, 3.0
  ret double %y
}

define double @caller(double %x) {
  %dy = call double (...) @__enzyme_fwddiff(ptr @triple, double %x, double 1.0)
  ret double %dy
}

declare double @__enzyme_fwddiff(...)
