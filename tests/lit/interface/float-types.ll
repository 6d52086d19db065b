; Each float type, with and without a width.
; RUN: sed 's/REAL/half/g' %s | enzympy -enzyme -run | FileCheck %s
; RUN: sed 's/REAL/float/g' %s | enzympy -enzyme -run | FileCheck %s
; RUN: sed 's/REAL/x86_fp80/g' %s | enzympy -enzyme -run | FileCheck %s
; RUN: sed 's/REAL/fp128/g' %s | enzympy -enzyme -run | FileCheck %s
; Few runtime libraries can round to bfloat, so this one is evaluated by constant folding.
; RUN: sed 's/REAL/bfloat/g' %s | enzympy -enzyme -O2 -run | FileCheck %s
; CHECK: 12 12 24

@format = private constant [10 x i8] c"%d %d %d\0A\00"

define internal REAL @cube(REAL %x) {
  %square = fmul REAL %x, %x
  %y = fmul REAL %square, %x
  ret REAL %y
}
define i32 @main() {
  %one = sitofp i32 1 to REAL
  %two = sitofp i32 2 to REAL
  %reverse = call REAL (...) @__enzyme_autodiff(ptr @cube, REAL %two)
  %both = call [2 x REAL] (...) @__enzyme_fwddiff(ptr @cube, metadata !"enzyme_width", i32 2, REAL %two, REAL %one, REAL %two)
  %first = extractvalue [2 x REAL] %both, 0
  %second = extractvalue [2 x REAL] %both, 1
  %a = fptosi REAL %reverse to i32
  %b = fptosi REAL %first to i32
  %c = fptosi REAL %second to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c)
  ret i32 0
}
declare REAL @__enzyme_autodiff(...)
declare [2 x REAL] @__enzyme_fwddiff(...)
declare i32 @printf(ptr, ...)
