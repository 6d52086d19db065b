; The analysis passes change and print nothing, but report what differentiation would refuse.
; RUN: enzympy %s -S -o %t.plain && enzympy %s -passes=activity,typeanalysis -S > %t.after 2>&1 && cmp %t.plain %t.after
; RUN: sed 's/@sin/@mystery/' %s | not enzympy -passes=activity -S 2>&1 | FileCheck %s --check-prefix=ERROR
; RUN: enzympy %s -passes=typeanalysis -type-analysis-func=f -o /dev/null | FileCheck %s --check-prefix=TYPES
; RUN: enzympy %s -enzyme -enzyme-print-type -enzyme-print-activity -o /dev/null 2>&1 | FileCheck %s --check-prefixes=TYPES,ACTIVITY
; ERROR:    has no body and no derivative rule
; TYPES:    double %x: {[-1]:Float@double}
; ACTIVITY: double %x: icv:0
define double @f(double %x) {
  %y = call double @sin(double %x)
  ret double %y
}

define double @caller(double %x) {
  %dx = call double (...) @__enzyme_autodiff(ptr @f, double %x)
  ret double %dx
}

declare double @sin(double)
declare double @__enzyme_autodiff(...)
