// Integers carry no derivative, but they steer what does.
func.func @integers(%n: index, %x: f64) -> (tensor<36xi32>, f64) {
  %i = arith.index_cast %n : index to i32
  %five = arith.constant 5 : i32
  %seven = arith.constant -7 : i32
  %times = arith.muli %i, %five overflow<nsw> : i32
  %a = arith.addi %times, %seven : i32
  %three = arith.constant 3 : i32
  %minus = arith.constant -3 : i32
  %0 = arith.subi %a, %three : i32
  %1 = arith.divsi %a, %three : i32
  %2 = arith.divui %a, %three : i32
  %3 = arith.remsi %a, %three : i32
  %4 = arith.remui %a, %three : i32
  %5 = arith.floordivsi %a, %three : i32
  %6 = arith.floordivsi %a, %minus : i32
  %7 = arith.ceildivsi %a, %three : i32
  %8 = arith.ceildivsi %a, %minus : i32
  %9 = arith.ceildivui %a, %three : i32
  %10 = arith.andi %a, %five : i32
  %11 = arith.ori %a, %five : i32
  %12 = arith.xori %a, %five : i32
  %13 = arith.shli %a, %three : i32
  %14 = arith.shrsi %a, %i : i32
  %15 = arith.shrui %a, %i : i32
  %16 = arith.maxsi %a, %three : i32
  %17 = arith.maxui %a, %three : i32
  %18 = arith.minsi %a, %three : i32
  %19 = arith.minui %a, %three : i32
  %20, %21 = arith.mulsi_extended %a, %seven : i32
  %low, %22 = arith.mului_extended %a, %seven : i32
  %23, %carry = arith.addui_extended %a, %five : i32, i1
  %24 = arith.extui %carry : i1 to i32
  %byte = arith.trunci %a : i32 to i8
  %25 = arith.extsi %byte : i8 to i32
  %26 = math.absi %a : i32
  %27 = math.ctlz %a : i32
  %28 = math.cttz %a : i32
  %29 = math.ctpop %a : i32
  %30 = math.ipowi %a, %i : i32
  %one = arith.constant 1 : i32
  %small = arith.subi %i, %one : i32
  %odd = arith.ori %small, %one : i32
  %31 = math.ipowi %odd, %minus : i32
  %below = arith.cmpi ult, %a, %five : i32
  %32 = arith.select %below, %a, %five : i32
  %unsigned = arith.uitofp %byte : i8 to f64
  %scaled = arith.mulf %unsigned, %x : f64
  %33 = arith.fptosi %scaled : f64 to i32
  %34 = arith.fptoui %scaled : f64 to i32
  %wide = arith.index_castui %byte : i8 to index
  %twice = index.add %wide, %wide
  %35 = index.casts %twice : index to i32
  %all = tensor.from_elements %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17,
    %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35 : tensor<36xi32>
  return %all, %scaled : tensor<36xi32>, f64
}

func.func @bits(%x: f64) -> (f64, i1, i1, i1, i1) {
  %bits = arith.bitcast %x : f64 to i64
  %back = arith.bitcast %bits : i64 to f64
  %special = arith.constant dense<[0x7FF0000000000000, 0x7FF8000000000000, -0.0]> : tensor<3xf64>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %infinity = tensor.extract %special[%c0] : tensor<3xf64>
  %nan = tensor.extract %special[%c1] : tensor<3xf64>
  %zero = tensor.extract %special[%c2] : tensor<3xf64>
  %signed = math.copysign %back, %zero : f64
  %0 = math.isinf %infinity : f64
  %1 = math.isnan %nan : f64
  %2 = math.isfinite %infinity : f64
  %mask = arith.constant dense<"0x02000000000000000000000000"> : tensor<101xi1>
  %3 = tensor.extract %mask[%c1] : tensor<101xi1>
  return %signed, %0, %1, %2, %3 : f64, i1, i1, i1, i1
}
