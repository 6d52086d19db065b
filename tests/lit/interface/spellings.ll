; The rarer ways to write an entry call, its function and its markers.
; RUN: enzympy %s -enzyme -run | FileCheck %s

@format = private constant [4 x i8] c"%g\0A\00"
@enzyme_const = external global i32
@other_name = alias double (double, ptr, i1), ptr @f

define double @f(double %x, ptr %p, i1 %doubles) {
  %k = load double, ptr %p
  %y = fmul double %x, %k
  %twice = fadd double %y, %y
  %result = select i1 %doubles, double %twice, double %y
  ret double %result
}
define double @through_integer(i64 %address) {
  %p = inttoptr i64 %address to ptr
  %x = load double, ptr %p
  %y = fmul double %x, %x
  ret double %y
}
define void @show(double %x) {
  call i32 (ptr, ...) @printf(ptr @format, double %x)
  ret void
}

define i32 @main(i32 %count) personality ptr @__gxx_personality_v0 {
entry:
  %enzyme_dup = alloca i32
  %p = alloca double
  %dp = alloca double
  store double 3.0, ptr %p
  store double 0.0, ptr %dp

  ; An invoke, an alias, a local as the marker, and an integer for an i1.
  ; CHECK:      6
  ; CHECK-NEXT: 10
  %a = invoke double (...) @area__enzyme_autodiff_(ptr @other_name, double 5.0, ptr %enzyme_dup, ptr %p, ptr %dp, i32 1)
      to label %next unwind label %pad
next:
  call void @show(double %a)
  %b = load double, ptr %dp
  call void @show(double %b)
  %size = invoke i64 (...) @__enzyme_augmentsize(ptr @f) to label %choose unwind label %pad
choose:
  %alone = icmp eq i32 %count, 1
  br i1 %alone, label %left, label %right
left:
  %marker.left = load i32, ptr @enzyme_const
  br label %merged
right:
  %marker.right = load i32, ptr @enzyme_const
  br label %merged
merged:
  ; A phi of markers, and a pointer in another address space.
  ; CHECK-NEXT: 3
  %marker = phi i32 [ %marker.left, %left ], [ %marker.right, %right ]
  %elsewhere = addrspacecast ptr %p to ptr addrspace(1)
  %c = call double (...) @area__enzyme_autodiff_(ptr @f, double 5.0, i32 %marker, ptr addrspace(1) %elsewhere, i1 false)
  call void @show(double %c)

  ; Integers that hold pointers.
  ; CHECK-NEXT: 60
  %address = ptrtoint ptr %p to i64
  %shadow = ptrtoint ptr %dp to i64
  %d = call double (...) @__enzyme_fwddiff(ptr @through_integer, metadata !"enzyme_dup", i64 %address, i64 %shadow)
  call void @show(double %d)
  ret i32 0
pad:
  %status = phi i32 [ 1, %entry ], [ 2, %next ]
  landingpad { ptr, i32 } catch ptr null
  ret i32 %status
}
declare double @area__enzyme_autodiff_(...)
declare double @__enzyme_fwddiff(...)
declare i64 @__enzyme_augmentsize(...)
declare i32 @__gxx_personality_v0(...)
declare i32 @printf(ptr, ...)
