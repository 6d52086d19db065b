; A syntax error is shown in place, also from a pipe, and the old output survives it.
; RUN: echo precious > %t.ll
; RUN: not enzympy -o %t.ll < %s 2>&1 | FileCheck %s
; RUN: test "$(cat %t.ll)" = precious
define double @f(double %x) {
  %y = fmul double %x, %z
  ret double %y
}
; CHECK:      <stdin>:6:24: error: use of undefined value '%z'
; CHECK-NEXT: %y = fmul double %x, %z
; CHECK-NEXT: ^
; CHECK-NOT:  hint
