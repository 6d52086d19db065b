; As a front end would emit it: no markers, and a few functions that only it knows.

define double @product(double %x, double %y, i64 %n) {
  %c = sitofp i64 %n to double
  %xy = fmul double %x, %y
  %xyy = fmul double %xy, %y
  %scaled = fmul double %xyy, %c
  ret double %scaled
}

define double @square_first(ptr %p) {
  %v = load double, ptr %p
  %square = fmul double %v, %v
  store double %square, ptr %p
  ret double %square
}

define void @move(ptr %to, ptr %from, i64 %bytes) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %bytes, i1 false)
  ret void
}

define void @inspect_and_move(ptr %to, ptr %from) {
  %size = call i64 @strnlen(ptr %from, i64 0)
  %word = load i64, ptr %from
  store i64 %word, ptr %to
  ret void
}

define double @power(double %base, double %exponent) {
  %result = call double @pow(double %base, double %exponent)
  ret double %result
}

define double @cubed(double %x) {
  %cube = call double @power(double %x, double 3.0)
  ret double %cube
}

define double @self_power(double %x) {
  %result = call double @power(double %x, double %x)
  ret double %result
}

define double @dot(ptr %a, ptr %b) {
  %x = load double, ptr %a
  %y = load double, ptr %b
  %product = fmul double %x, %y
  ret double %product
}

define double @dot_then_clear(ptr %a, ptr %b) {
  %product = call double @dot(ptr %a, ptr %b)
  store double 0.0, ptr %b
  ret double %product
}

define double @repeated(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi double [ 0.0, %entry ], [ %total, %loop ]
  %x = load volatile double, ptr %p
  %total = fadd double %sum, %x
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret double %total
}

@pool = global [64 x double] zeroinitializer
@taken = global i64 0
@returned = global i64 0

define ptr @take(i64 %bytes) {
  %start = atomicrmw add ptr @taken, i64 %bytes monotonic
  %memory = getelementptr i8, ptr @pool, i64 %start
  ret ptr %memory
}

define void @give_back(ptr %memory) {
  %before = atomicrmw add ptr @returned, i64 1 monotonic
  ret void
}

define i64 @count_returned() {
  %count = load i64, ptr @returned
  ret i64 %count
}

define double @keep(double %x) {
  %memory = call ptr @take(i64 8)
  store volatile double %x, ptr %memory
  %y = load volatile double, ptr %memory
  %square = fmul double %y, %y
  ret double %square
}

define double @borrow(double %x) {
  %memory = call ptr @take(i64 8)
  store volatile double %x, ptr %memory
  %y = load volatile double, ptr %memory
  call void @give_back(ptr %memory)
  %square = fmul double %y, %y
  ret double %square
}

define double @opaque(double %x) {
  %y = call double @nextafter.like(double %x)
  %product = fmul double %x, %y
  ret double %product
}

declare double @nextafter.like(double)
declare double @pow(double, double)
declare i64 @strnlen(ptr, i64)
