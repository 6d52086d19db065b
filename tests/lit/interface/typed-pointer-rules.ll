; Rules, markers and shadows in the spellings of old hand-written IR.
; RUN: enzympy %s -enzyme -run | FileCheck %s

@format = private constant [7 x i8] c"%g %g\0A\00"
@enzyme_const = external global i8
@weight = global double 2.0, !enzyme_shadow !{double* @dweight}
@dweight = global double 0.0
@wide = global double 2.0, !enzyme_shadow !{[2 x double]* @dwide}
@dwide = global [2 x double] [double 1.0, double 10.0]

define internal double @g(double %x) !enzyme_augment !{{ {}, double, double } (double)* @augmented} !enzyme_gradient !{{ double } (double, double, {})* @gradient} {
  ret double %x
}
define internal { {}, double, double } @augmented(double %x) {
  %r = insertvalue { {}, double, double } undef, double %x, 1
  ret { {}, double, double } %r
}
define internal { double } @gradient(double %x, double %seed, {} %tape) {
  %d = fmul double %seed, 7.0
  %r = insertvalue { double } undef, double %d, 0
  ret { double } %r
}
define double @f(double %x, double %y) {
  %a = call double @g(double %x)
  %r = fmul double %a, %y
  ret double %r
}
define double @weighted(double %x) {
  %w = load double, double* @weight
  %r = fmul double %w, %x
  ret double %r
}
define double @widened(double %x) {
  %w = load double, double* @wide
  %r = fmul double %w, %x
  ret double %r
}
define double @counted(double* %x, i32* %n) {
  %a = load double, double* %x
  %i = load i32, i32* %n
  %c = sitofp i32 %i to double
  %r = fmul double %a, %c
  ret double %r
}
define void @show(double %a, double %b) {
  call i32 (i8*, ...) @printf(i8* getelementptr ([7 x i8], [7 x i8]* @format, i64 0, i64 0), double %a, double %b)
  ret void
}
define i32 @main() {
entry:
  %enzyme_out = alloca i32
  %x = alloca double
  %dx = alloca double
  %n = alloca i32
  ; CHECK: 21 2
  %a = call double (i8*, ...) @__enzyme_autodiff(i8* bitcast (double (double, double)* @f to i8*), i32* %enzyme_out, double 2.0, metadata !"enzyme_const", double 3.0)
  %marker = load i32, i32* bitcast (i8* @enzyme_const to i32*)
  %b = call double bitcast (double (i8*, ...)* @__enzyme_autodiff to double (double (double, double)*, i32, double, double)*)(double (double, double)* @f, i32 %marker, double 2.0, double 3.0)
  call void @show(double %a, double %b)

  ; CHECK-NEXT: 2 5
  %c = call double (i8*, ...) @__enzyme_autodiff(i8* bitcast (double (double)* @weighted to i8*), double 5.0)
  %dw = load double, double* @dweight
  call void @show(double %c, double %dw)

  ; CHECK-NEXT: 5 52
  %d = call [2 x double] (...) @__enzyme_fwddiff(double (double)* @widened, metadata !"enzyme_width", i64 2, double 5.0, double 0.0, double 1.0)
  %d0 = extractvalue [2 x double] %d, 0
  %d1 = extractvalue [2 x double] %d, 1
  call void @show(double %d0, double %d1)

  ; A typed pointer that leads to no float needs neither a marker nor a shadow.
  ; CHECK-NEXT: 4 0
  store double 1.0, double* %x
  store double 0.0, double* %dx
  store i32 4, i32* %n
  call double (i8*, ...) @__enzyme_autodiff(i8* bitcast (double (double*, i32*)* @counted to i8*), double* %x, double* %dx, i32* %n)
  %e = load double, double* %dx
  call void @show(double %e, double 0.0)
  ret i32 0
}
declare double @__enzyme_autodiff(i8*, ...)
declare [2 x double] @__enzyme_fwddiff(...)
declare i32 @printf(i8*, ...)
