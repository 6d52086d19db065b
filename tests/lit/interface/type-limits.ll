; The limits on offset and depth shorten the printed trees.
; RUN: enzympy %s -print-type-analysis -type-analysis-func=f -enzyme-max-type-offset=4 -o /dev/null \
; RUN:   | FileCheck %s --check-prefix=OFFSET
; RUN: enzympy %s -print-type-analysis -type-analysis-func=f -enzyme-max-type-depth=2 -o /dev/null \
; RUN:   | FileCheck %s --check-prefix=DEPTH
; OFFSET: ptr %p: {[-1]:Pointer, [-1,0]:Pointer, [-1,0,16]:Float@double}
; DEPTH:  ptr %p: {[-1]:Pointer, [-1,0]:Pointer, [-1,8]:Float@double}
define double @f(ptr %p) {
  %inner = load ptr, ptr %p
  %far = getelementptr i8, ptr %inner, i64 16
  %next = getelementptr i8, ptr %p, i64 8
  %x = load double, ptr %far
  %y = load double, ptr %next
  %sum = fadd double %x, %y
  ret double %sum
}
