; Attributes and metadata stop derivatives, wherever they stand. Each function is x * (a frozen x^2).
; RUN: enzympy %s -enzyme -run | FileCheck %s

@format = private constant [10 x i8] c"%g %g %g\0A\00"
@memo = global double 0.0, !enzyme_inactive !0

define double @square(double %x) {
  %y = fmul double %x, %x
  ret double %y
}
define double @by_attribute(double %x) "enzyme_inactive" {
  %y = fmul double %x, %x
  ret double %y
}
define double @by_metadata(double %x) !enzyme_inactive !0 {
  %y = fmul double %x, %x
  ret double %y
}
define double @first_frozen(double "enzyme_inactive" %x, double %z) {
  %y = fmul double %x, %z
  ret double %y
}
define double @store_square(double %x, ptr %p) "enzyme_inactive_val" {
  %y = fmul double %x, %x
  store double %y, ptr %p
  ret double %y
}
define double @on_functions(double %x) {
  %a = call double @by_attribute(double %x)
  %b = call double @by_metadata(double %x)
  %s = fadd double %a, %b
  %y = fmul double %s, %x
  ret double %y
}
define double @on_calls(double %x) {
  %a = call double @square(double %x) "enzyme_inactive"
  %b = call double @square(double %x), !enzyme_inactive !0
  %c = call double @square(double "enzyme_inactive" %x)
  %d = call double @square(double %x) "enzyme_inactive_inst"
  %ab = fadd double %a, %b
  %cd = fadd double %c, %d
  %s = fadd double %ab, %cd
  %y = fmul double %s, %x
  ret double %y
}
define double @on_instructions(double %x) {
  %slot = alloca double
  %a = fmul double %x, %x, !enzyme_inactive !0
  %sq = fmul double %x, %x
  store double %sq, ptr %slot
  %b = load double, ptr %slot, !enzyme_inactive !0
  %c = call double @llvm.powi.f64.i32(double %x, i32 2), !enzyme_inactive !0
  store double %sq, ptr @memo
  %d = load volatile double, ptr @memo
  %ab = fadd double %a, %b
  %cd = fadd double %c, %d
  %s = fadd double %ab, %cd
  %y = fmul double %s, %x
  ret double %y
}
define double @on_parameter(double %x) {
  %y = call double @first_frozen(double %x, double %x)
  ret double %y
}
; The result is inactive, but what the call stores is not.
define double @only_the_value(double %x) {
  %slot = alloca double
  %a = call double @store_square(double %x, ptr %slot)
  %b = load double, ptr %slot
  %y = fadd double %a, %b
  ret double %y
}
define double @forced_active(double %x) {
  %y = call double @by_attribute(double %x) "enzyme_active"
  ret double %y
}
define double @like_log(double %x) {
  %y = call double @square(double %x) "enzyme_math"="log"
  ret double %y
}
define ptr @take(i64 %size) {
  %p = call ptr @malloc(i64 %size)
  ret ptr %p
}
define double @allocates(double %x) {
  %p = call ptr @take(i64 8) "enzyme_allocator"="0" "enzyme_deallocator"="-1", !enzyme_deallocator_fn !{ptr @free}
  store double %x, ptr %p
  %a = load volatile double, ptr %p
  call void @free(ptr %p)
  %y = fmul double %a, %a
  ret double %y
}

define void @show(ptr %f) {
  %value = call double %f(double 3.0)
  %reverse = call double (...) @__enzyme_autodiff(ptr %f, double 3.0)
  %forward = call double (...) @__enzyme_fwddiff(ptr %f, double 3.0, double 1.0)
  call i32 (ptr, ...) @printf(ptr @format, double %value, double %reverse, double %forward)
  ret void
}
define i32 @main() {
  ; CHECK:      54 18 18
  call void @show(ptr @on_functions)
  ; CHECK-NEXT: 108 36 36
  call void @show(ptr @on_calls)
  ; CHECK-NEXT: 108 36 36
  call void @show(ptr @on_instructions)
  ; CHECK-NEXT: 9 3 3
  call void @show(ptr @on_parameter)
  ; CHECK-NEXT: 18 6 6
  call void @show(ptr @only_the_value)
  ; CHECK-NEXT: 9 6 6
  call void @show(ptr @forced_active)
  ; CHECK-NEXT: 9 0.333333 0.333333
  call void @show(ptr @like_log)
  ; CHECK-NEXT: 9 6 6
  call void @show(ptr @allocates)
  ret i32 0
}
declare double @__enzyme_autodiff(...)
declare double @__enzyme_fwddiff(...)
declare double @llvm.powi.f64.i32(double, i32)
declare i32 @printf(ptr, ...)
declare ptr @malloc(i64)
declare void @free(ptr)
!0 = !{}
