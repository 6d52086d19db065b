llvm.mlir.global internal constant @factors(dense<[2.0, -0.5]> : tensor<2xf64>) : !llvm.array<2 x f64>
llvm.mlir.global internal @offset() {addr_space = 0 : i32} : !llvm.struct<(f64, ptr)> {
  %blank = llvm.mlir.zero : !llvm.struct<(f64, ptr)>
  %quarter = llvm.mlir.constant(0.25 : f64) : f64
  %filled = llvm.insertvalue %quarter, %blank[0] : !llvm.struct<(f64, ptr)>
  llvm.return %filled : !llvm.struct<(f64, ptr)>
}
llvm.func @hypot(f64, f64) -> f64

llvm.func internal @weighted(%pair: !llvm.ptr {llvm.noundef}, %n: i64) -> (f64 {llvm.noundef}) {
  %one = llvm.mlir.constant(1 : i64) : i64
  %odd = llvm.and %n, %one : i64
  %factors = llvm.mlir.addressof @factors : !llvm.ptr
  %place = llvm.getelementptr inbounds %factors[0, %odd] : (!llvm.ptr, i64) -> !llvm.ptr, !llvm.array<2 x f64>
  %factor = llvm.load %place : !llvm.ptr -> f64
  %second = llvm.getelementptr %pair[0, 1, 1] : (!llvm.ptr) -> !llvm.ptr, !llvm.struct<(i32, array<2 x f64>)>
  %x = llvm.load %second {alignment = 8 : i64} : !llvm.ptr -> f64
  %large = llvm.icmp "sgt" %n, %one : i64
  llvm.cond_br %large, ^scale, ^done(%x : f64)
^scale:
  %product = llvm.fmul %x, %factor {fastmathFlags = #llvm.fastmath<contract>} : f64
  %code = llvm.trunc %n : i64 to i32
  llvm.switch %code : i32, ^done(%product : f64) [
    2: ^root,
    9: ^never
  ]
^root:
  %root = llvm.call @hypot(%product, %factor) : (f64, f64) -> f64
  llvm.br ^done(%root : f64)
^never:
  llvm.unreachable
^done(%result: f64):
  llvm.return %result : f64
}

func.func @memory(%x: f64, %y: f64, %n: i64) -> (f64, f64, f64) {
  %one = llvm.mlir.constant(1 : i32) : i32
  %size = llvm.mlir.constant(24 : i64) : i64
  %byte = llvm.mlir.constant(0 : i8) : i8
  %first = llvm.alloca %one x !llvm.struct<(i32, array<2 x f64>)> : (i32) -> !llvm.ptr
  %second = llvm.alloca %size x i8 {alignment = 8 : i64} : (i64) -> !llvm.ptr
  llvm.intr.lifetime.start %second : !llvm.ptr
  "llvm.intr.memset"(%second, %byte, %size) <{isVolatile = false}> : (!llvm.ptr, i8, i64) -> ()
  %blank = llvm.mlir.zero : !llvm.struct<(i32, array<2 x f64>)>
  %sine = llvm.intr.sin(%x) : (f64) -> f64
  %sum = llvm.intr.fmuladd(%sine, %y, %x) : (f64, f64, f64) -> f64
  %filled = llvm.insertvalue %sum, %blank[1, 1] : !llvm.struct<(i32, array<2 x f64>)>
  llvm.store %filled, %first : !llvm.struct<(i32, array<2 x f64>)>, !llvm.ptr
  "llvm.intr.memcpy"(%second, %first, %size) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
  %function = llvm.mlir.addressof @weighted : !llvm.ptr
  %0 = llvm.call %function(%second, %n) : !llvm.ptr, (!llvm.ptr, i64) -> f64
  %back = llvm.extractvalue %filled[1, 1] : !llvm.struct<(i32, array<2 x f64>)>
  %where = llvm.mlir.addressof @offset : !llvm.ptr
  %offset = llvm.load %where : !llvm.ptr -> f64
  %quotient = llvm.fdiv %offset, %back : f64
  %less = llvm.fcmp "olt" %x, %y : f64
  %minus = llvm.fneg %y : f64
  %1 = llvm.select %less, %quotient, %minus : i1, f64
  %whole = llvm.sitofp %n : i64 to f64
  %power = llvm.intr.pow(%x, %whole) : (f64, f64) -> f64
  %2 = llvm.intr.maxnum(%power, %minus) : (f64, f64) -> f64
  return %0, %1, %2 : f64, f64, f64
}
