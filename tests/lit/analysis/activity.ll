; A value is active if an active input reaches it, and it reaches an active output.
; RUN: enzympy %s -print-activity-analysis -activity-analysis-func=f -o /dev/null | FileCheck %s
; RUN: enzympy %s -print-activity-analysis -activity-analysis-func=f -activity-analysis-inactive-args -o /dev/null \
; RUN:   | FileCheck %s --check-prefix=CONST
; RUN: enzympy %s -print-activity-analysis -activity-analysis-func=boxed -o /dev/null | FileCheck %s --check-prefix=BOX
; RUN: enzympy %s -print-activity-analysis -activity-analysis-func=boxed -activity-analysis-duplicated-ret \
; RUN:   -o /dev/null | FileCheck %s --check-prefix=DUP
; CHECK:      ptr %p: icv:0
; CHECK-NEXT: i64 %n: icv:1
; CHECK-NEXT: entry
; CHECK-NEXT:   %c = sitofp i64 %n to double: icv:1 ici:1
; CHECK-NEXT:   %at = getelementptr double, ptr %p, i64 %n: icv:0 ici:1
; CHECK-NEXT:   %v = load double, ptr %at, align 8: icv:0 ici:0
; CHECK-NEXT:   %m = call double @times(double %v, double %c): icv:0 ici:0
; CHECK-NEXT:   %unused = fadd double %m, %v: icv:1 ici:1
; CHECK-NEXT:   store double %m, ptr %p, align 8: icv:1 ici:0
; CHECK-NEXT:   call void @llvm.memset{{.*}}: icv:1 ici:0
; CHECK-NEXT:   ret double %m: icv:1 ici:1
; CHECK-NOT:  icv
; CONST:      ptr %p: icv:1
; CONST-NOT:  {{ic[vi]}}:0
; BOX:        store double %x, ptr %box, align 8: icv:1 ici:1
; DUP:        store double %x, ptr %box, align 8: icv:1 ici:0
define double @f(ptr %p, i64 %n) {
entry:
  %c = sitofp i64 %n to double
  %at = getelementptr double, ptr %p, i64 %n
  %v = load double, ptr %at, align 8
  %m = call double @times(double %v, double %c)
  %unused = fadd double %m, %v
  store double %m, ptr %p, align 8
  call void @llvm.memset.p0.i64(ptr %at, i8 0, i64 8, i1 false)
  ret double %m
}

define double @times(double %x, double %y) {
  %product = fmul double %x, %y
  ret double %product
}

define ptr @boxed(double %x) {
  %box = call ptr @malloc(i64 8)
  store double %x, ptr %box, align 8
  ret ptr %box
}

declare ptr @malloc(i64)
