; Linking leaves types with numbers, which must not change while callees are brought in.
; RUN: enzympy -enzyme %s -run

%0 = type { i64, i64, double }
%1 = type { i64, [2 x double] }

@other = global %0 zeroinitializer
@table = global [1 x ptr] [ptr @first]

define double @first(ptr %0) noinline optnone {
  %2 = getelementptr %0, ptr %0, i32 0, i32 2
  %3 = load double, ptr %2
  %4 = fmul double %3, %3
  ret double %4
}

define double @square(double %0) {
  %2 = alloca %1
  %3 = getelementptr %1, ptr %2, i32 0, i32 1, i32 1
  store double %0, ptr %3
  %4 = load ptr, ptr @table
  %5 = call double %4(ptr %2)
  ret double %5
}

declare double @__enzyme_autodiff(ptr, ...)

define i32 @main() {
  %1 = call double (ptr, ...) @__enzyme_autodiff(ptr @square, double 3.0)
  %2 = fcmp une double %1, 6.0
  %3 = zext i1 %2 to i32
  ret i32 %3
}
