; The type printer shows the function as written, in Enzyme's format.
; RUN: enzympy %s -print-type-analysis -type-analysis-func=half -o /dev/null | FileCheck %s --match-full-lines
; RUN: enzympy %s -passes=print-type-analysis -type-analysis-func=absent -o /dev/null > %t && test ! -s %t
; CHECK:      half - {[-1]:Float@double} |{[-1]:Pointer}:{} {[-1]:Integer}:{}
; CHECK-NEXT: ptr %p: {[-1]:Pointer, [-1,0]:Float@double}
; CHECK-NEXT: i64 %n: {[-1]:Integer}
; CHECK-NEXT: entry
; CHECK-NEXT:   %bits = load i64, ptr %p, align 8: {[-1]:Float@double}
; CHECK-NEXT:   %v = bitcast i64 %bits to double: {[-1]:Float@double}
; CHECK-NEXT:   %h = fmul double %v, 5.000000e-01: {[-1]:Float@double}
; CHECK-NEXT:   ret double %h: {}
; CHECK-NEXT: half - {[-1]:Float@double} |{[-1]:Pointer, [-1,0]:Float@double}:{} {[-1]:Integer}:{}
define double @half(ptr %p, i64 %n) {
entry:
  %bits = load i64, ptr %p, align 8
  %v = bitcast i64 %bits to double
  %h = fmul double %v, 0.5
  ret double %h
}
