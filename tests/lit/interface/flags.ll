; The flags that change what a derivative means.
; RUN: not enzympy %s -enzyme -disable-output 2>&1 | FileCheck %s --check-prefix=REFUSED
; RUN: enzympy %s -enzyme -enzyme-emptyfn-inactive -run | FileCheck %s --check-prefix=EMPTY
; RUN: enzympy %s -enzyme -enzyme-emptyfn-inactive -enzyme-globals-default-inactive -run \
; RUN:   | FileCheck %s --check-prefix=GLOBALS
; RUN: not enzympy %s -enzyme -enzyme-runtime-error -run | FileCheck %s --check-prefix=LATE
; RUN: enzympy %s -enzyme -O0 -enzyme-emptyfn-inactive -S | FileCheck %s --check-prefix=FAST
; RUN: enzympy %s -enzyme -O0 -enzyme-emptyfn-inactive -enzyme-fast-math=0 -enzyme-free-internal-allocations=0 -S \
; RUN:   | FileCheck %s --check-prefix=STRICT

; REFUSED: @ecvt has no body and no derivative rule
; EMPTY: 6
; EMPTY-NEXT: 6
; GLOBALS: 3
; LATE: 6
; LATE-NEXT: @ecvt has no body and no derivative rule
; LATE-NOT: 6
; FAST: fadd reassoc
; STRICT-NOT: reassoc
; STRICT-NOT: contract

@format = private constant [4 x i8] c"%g\0A\00"
@copy = internal global double 0.0

define double @f(double %x, i1 %converts) {
  %digits = alloca i32
  store volatile double %x, ptr @copy
  br i1 %converts, label %convert, label %done
convert:
  call ptr @ecvt(double %x, i32 3, ptr %digits, ptr %digits)
  br label %done
done:
  %again = load volatile double, ptr @copy
  %y = fmul double %x, %again
  ret double %y
}
define i32 @main() {
  %a = call double (...) @__enzyme_autodiff(ptr @f, double 3.0, i1 false)
  call i32 (ptr, ...) @printf(ptr @format, double %a)
  %b = call double (...) @__enzyme_autodiff(ptr @f, double 3.0, i1 true)
  call i32 (ptr, ...) @printf(ptr @format, double %b)
  ret i32 0
}
declare double @__enzyme_autodiff(...)
declare ptr @ecvt(double, i32, ptr, ptr)
declare i32 @printf(ptr, ...)
