// Every operation on real numbers. The tests put each float type in the place of !t.
!t = f64

func.func @arithmetic(%x: !t, %y: !t, %n: index) -> (!t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t) {
  %two = arith.constant 2.0 : !t
  %0 = arith.addf %x, %y : !t
  %1 = arith.subf %x, %y fastmath<fast> : !t
  %2 = arith.mulf %x, %y fastmath<nnan, contract> : !t
  %3 = arith.divf %x, %y : !t
  %big = arith.addf %x, %two : !t
  %4 = arith.remf %big, %two : !t
  %5 = arith.negf %x : !t
  %6 = arith.maximumf %5, %y : !t
  %7 = arith.minimumf %big, %y : !t
  %8 = arith.maxnumf %big, %y : !t
  %9 = arith.minnumf %5, %y : !t
  %less = arith.cmpf ult, %x, %y : !t
  %10 = arith.select %less, %2, %3 : !t
  %i = arith.index_cast %n : index to i32
  %whole = arith.sitofp %i : i32 to !t
  %11 = arith.mulf %whole, %x : !t
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11 : !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t
}

func.func @functions(%x: !t, %y: !t) -> tensor<38x!t> {
  %two = arith.constant 2.0 : !t
  %three = arith.constant 3 : i32
  %big = arith.addf %x, %two : !t
  %minus = arith.negf %y : !t
  %0 = math.absf %minus : !t
  %1 = math.acos %x : !t
  %2 = math.acosh %big : !t
  %3 = math.asin %x : !t
  %4 = math.asinh %x : !t
  %5 = math.atan %x : !t
  %6 = math.atan2 %x, %minus : !t
  %7 = math.atanh %x : !t
  %8 = math.cbrt %x : !t
  %9 = math.ceil %x : !t
  %10 = math.copysign %x, %minus : !t
  %11 = math.cos %x : !t
  %12 = math.cosh %x : !t
  %13 = math.erf %x : !t
  %14 = math.erfc %x : !t
  %15 = math.exp %x : !t
  %16 = math.exp2 %x : !t
  %17 = math.expm1 %x : !t
  %18 = math.floor %big : !t
  %19 = math.fma %x, %y, %x : !t
  %20 = math.fpowi %x, %three : !t, i32
  %21 = math.log %x : !t
  %22 = math.log10 %x : !t
  %23 = math.log1p %x : !t
  %24 = math.log2 %x : !t
  %25 = math.powf %x, %y : !t
  %26 = math.round %x : !t
  %27 = math.roundeven %x : !t
  %28 = math.rsqrt %x : !t
  %29 = math.sin %x fastmath<afn> : !t
  %30 = math.sinh %x : !t
  %31 = math.sqrt %x : !t
  %32 = math.tan %x : !t
  %33 = math.tanh %x : !t
  %34 = math.trunc %big : !t
  %35 = math.clampf %big to [%minus, %y] : !t
  %36, %37 = math.sincos %y : !t
  %all = tensor.from_elements %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17,
    %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37
    : tensor<38x!t>
  return %all : tensor<38x!t>
}

func.func @on_arrays(%x: tensor<?x2x!t>, %m: memref<?x!t>) -> tensor<?x2x!t> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %table = arith.constant dense<[0.5, -1.25]> : tensor<2x!t>
  %scale = tensor.extract %table[%c1] : tensor<2x!t>
  %first = memref.load %m[%c0] : memref<?x!t>
  %scaled = arith.mulf %first, %scale : !t
  %square = arith.mulf %x, %x : tensor<?x2x!t>
  %last = tensor.extract %square[%c1, %c1] : tensor<?x2x!t>
  memref.store %last, %m[%c1] : memref<?x!t>
  %result = tensor.insert %scaled into %square[%c0, %c1] : tensor<?x2x!t>
  return %result : tensor<?x2x!t>
}
