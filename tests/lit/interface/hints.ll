; Hints to Enzyme's analyses, and the flags that choose between its analyses, leave a derivative as it is.
; RUN: enzympy %s -enzyme -run | FileCheck %s
; RUN: enzympy %s -enzyme -enzyme-strong-zero -enzyme-loose-types -enzyme-strict-aliasing=0 -enzyme-rust-type \
; RUN:   -enzyme-global-activity -enzyme_nonmarkedglobals_inactiveloads=false -enzyme-lower-globals \
; RUN:   -enzyme-assume-unknown-nofree -enzyme-auto-sparsity -enzyme-enable=0 -enzyme-max-int-offset=1 \
; RUN:   -enzyme-max-type-offset=1 -enzyme-max-type-depth 1 -run | FileCheck %s
; RUN: enzympy %s -passes='preserve-nvvm,enzyme,function(jl-inst-simplify)' -run | FileCheck %s
; CHECK: 108 108

@format = private constant [7 x i8] c"%g %g\0A\00"
@__enzyme_sparse_accumulate = global ptr @square
@__enzyme_nofree = global ptr @square

define double @square(double %x) "enzyme_notypeanalysis" "enzyme_shouldrecompute" "enzyme_preserve_primal"
    "enzyme_no_escaping_allocation" {
  %y = fmul double %x, %x, !enzyme_mustcache !{}
  ret double %y
}
define double @f(double %x) {
  %a = call double @square(double %x) "enzyme_ta_norecur" "enzyme_active_val", !enzyme_nocache !{}
  %b = call double @square(double %a) "enzyme_active_inst"
  ret double %b
}
define i32 @main() {
  %reverse = call double (...) @__enzyme_autodiff(ptr @f, double 3.0)
  %forward = call double (...) @__enzyme_fwddiff(ptr @f, double 3.0, double 1.0)
  call i32 (ptr, ...) @printf(ptr @format, double %reverse, double %forward)
  ret i32 0
}
declare double @__enzyme_autodiff(...)
declare double @__enzyme_fwddiff(...)
declare i32 @printf(ptr, ...)
