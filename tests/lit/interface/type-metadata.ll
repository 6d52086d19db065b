; Attributes and metadata tell that a copy moves floats of four bytes, which nothing else shows.
; RUN: enzympy %s -enzyme -run | FileCheck %s
; CHECK-COUNT-3: 1.5 2.25

@format = private constant [7 x i8] c"%g %g\0A\00"

define void @move(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 8, i1 false)
  ret void
}
define void @by_attribute(ptr %to, ptr %from) {
  call void @move(ptr %to, ptr "enzyme_type"="{[-1]:Pointer, [-1,-1]:Float@float}" %from)
  ret void
}
define void @by_tree(ptr %to, ptr %from) {
  %p = getelementptr i8, ptr %from, i64 0, !enzyme_type !0
  call void @move(ptr %to, ptr %p)
  ret void
}
define void @by_layout(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 8, i1 false), !enzyme_truetype !3
  ret void
}
define void @show(ptr %f) {
  %to = call ptr @calloc(i64 4, i64 8)
  %dto = getelementptr i64, ptr %to, i64 1
  %from = getelementptr i64, ptr %to, i64 2
  %dfrom = getelementptr i64, ptr %to, i64 3
  store <2 x float> <float 1.0, float 2.0>, ptr %dto
  store <2 x float> <float 0.5, float 0.25>, ptr %dfrom
  call void (...) @__enzyme_autodiff(ptr %f, ptr %to, ptr %dto, ptr %from, ptr %dfrom)
  %both = load <2 x float>, ptr %dfrom
  %wide = fpext <2 x float> %both to <2 x double>
  %a = extractelement <2 x double> %wide, i32 0
  %b = extractelement <2 x double> %wide, i32 1
  call i32 (ptr, ...) @printf(ptr @format, double %a, double %b)
  ret void
}
define i32 @main() {
  call void @show(ptr @by_attribute)
  call void @show(ptr @by_tree)
  call void @show(ptr @by_layout)
  ret i32 0
}
declare void @__enzyme_autodiff(...)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare i32 @printf(ptr, ...)
declare ptr @calloc(i64, i64)
!0 = !{!"Unknown", i32 -1, !1}
!1 = !{!"Pointer", i32 -1, !2}
!2 = !{!"Float@float"}
!3 = !{!"Float@float", i64 0}
