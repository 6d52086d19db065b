; Constructs that the programs beside this file do not reliably lead LLVM to. Each prints its result.
@integer = constant [5 x i8] c"%ld\0A\00"
@real = constant [6 x i8] c"%.9g\0A\00"
@data = global [4 x double] [double 0.25, double 0.5, double 1.5, double 6.25]
@indices = global <4 x i32> <i32 3, i32 0, i32 2, i32 1>

declare i32 @printf(ptr, ...)

define void @show(double %x) noinline {
  call i32 (ptr, ...) @printf(ptr @real, double %x)
  ret void
}

define void @show_integer(i64 %x) noinline {
  call i32 (ptr, ...) @printf(ptr @integer, i64 %x)
  ret void
}

define void @show_lanes(ptr %vector) noinline {
  %lanes = load <4 x double>, ptr %vector, align 8
  %weighted = fmul <4 x double> %lanes, <double 1.0, double 10.0, double 100.0, double 1000.0>
  %sum = call double @llvm.vector.reduce.fadd(double 0.0, <4 x double> %weighted)
  call void @show(double %sum)
  ret void
}

define void @maths(ptr %out) {
  %x = load <4 x double>, ptr @data, align 8
  %k = load <4 x i32>, ptr @indices
  %1 = call <4 x double> @llvm.tan(<4 x double> %x)
  %2 = call nsz <4 x double> @llvm.atan2(<4 x double> %1, <4 x double> splat (double 2.0))
  %3 = call <4 x double> @llvm.ldexp(<4 x double> %2, <4 x i32> %k)
  %4 = call <4 x double> @llvm.exp10(<4 x double> %3)
  %5 = call { <4 x double>, <4 x double> } @llvm.sincos(<4 x double> %x)
  %6 = extractvalue { <4 x double>, <4 x double> } %5, 1
  %7 = fadd <4 x double> %4, %6
  store <4 x double> %7, ptr %out, align 8
  call void @show_lanes(ptr %out)

  %rounded = call <4 x i64> @llvm.lround.v4i64.v4f64(<4 x double> %x)
  %total = call i64 @llvm.vector.reduce.add(<4 x i64> %rounded)
  call void @show_integer(i64 %total)

  %last = extractelement <4 x double> %x, i64 3
  %split = call { double, double } @llvm.modf(double %last)
  %whole = extractvalue { double, double } %split, 1
  %scaled = call { double, i32 } @llvm.frexp.f64.i32(double %whole)
  %mantissa = extractvalue { double, i32 } %scaled, 0
  %single = fptrunc nsz double %mantissa to float
  %bent = call float @llvm.tanh(float %single)
  %wide = fpext nsz float %bent to double
  call void @show(double %wide)
  ret void
}

define void @lanes(ptr captures(address) initializes((0, 32)) %out) {
  %x = load <4 x double>, ptr @data, align 8
  %k = load <4 x i32>, ptr @indices
  %order = call range(i8 -1, 2) <4 x i8> @llvm.scmp.v4i8.v4i32(<4 x i32> %k, <4 x i32> splat (i32 2))
  %packed = bitcast <4 x i8> %order to i32
  %long = zext i32 %packed to i64
  call void @show_integer(i64 %long)

  %small = icmp samesign ult <4 x i32> %k, splat (i32 2)
  %first = call i64 @llvm.experimental.cttz.elts.i64.v4i1(<4 x i1> %small, i1 false)
  call void @show_integer(i64 %first)
  %none = call i64 @llvm.experimental.cttz.elts.i64.v4i1(<4 x i1> zeroinitializer, i1 false)
  call void @show_integer(i64 %none)

  %sum = call i32 @llvm.vector.reduce.add(<4 x i32> %k)
  %real = uitofp nneg i32 %sum to double
  call void @show(double %real)

  call void @llvm.experimental.memset.pattern(ptr %out, double %real, i64 4, i1 false)
  %addresses = getelementptr inbounds nuw double, ptr @data, <4 x i32> %k
  %picked = call <4 x double> @llvm.masked.gather(<4 x ptr> align 8 %addresses, <4 x i1> %small, <4 x double> %x)
  %reversed = call <4 x double> @llvm.vector.reverse(<4 x double> %picked)
  call void @llvm.masked.store(<4 x double> %reversed, ptr align 8 %out, <4 x i1> %small)
  call void @show_lanes(ptr %out)
  ret void
}

define i32 @main() {
  %out = alloca [4 x double]
  call void @llvm.lifetime.start(ptr %out)
  call void @maths(ptr %out)
  call void @lanes(ptr %out)
  call void @llvm.lifetime.end(ptr %out)
  ret i32 0
}
