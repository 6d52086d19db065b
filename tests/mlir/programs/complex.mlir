// Every operation on complex numbers. The tests put each float type in the place of !t.
!t = f64
!c = complex<!t>

func.func @functions(%z: !c, %w: !c) -> tensor<20x!c> {
  %k = complex.constant [0.5 : !t, -1.5 : !t] : !c
  %three = arith.constant 3 : i32
  %0 = complex.add %z, %w : !c
  %1 = complex.sub %z, %k : !c
  %2 = complex.mul %z, %w : !c
  %3 = complex.div %z, %w : !c
  %4 = complex.neg %z : !c
  %5 = complex.conj %z : !c
  %6 = complex.exp %z : !c
  %7 = complex.expm1 %z : !c
  %8 = complex.log %4 : !c
  %9 = complex.log1p %z : !c
  %10 = complex.log1p %2 : !c
  %11 = complex.sqrt %4 : !c
  %12 = complex.rsqrt %z : !c
  %13 = complex.sin %z : !c
  %14 = complex.cos %z : !c
  %15 = complex.tan %z : !c
  %16 = complex.tanh %z : !c
  %17 = complex.pow %z, %w : !c
  %18 = complex.sign %z : !c
  %19 = complex.atan2 %z, %w : !c
  %all = tensor.from_elements %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17,
    %18, %19 : tensor<20x!c>
  return %all : tensor<20x!c>
}

func.func @parts(%z: !c, %x: !t, %m: memref<?x!c>) -> (!t, !t, !c, !c, i1, i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %three = arith.constant 3 : i32
  %table = arith.constant dense<[(1.0, 2.0), (-0.5, 0.25)]> : tensor<2x!c>
  %k = tensor.extract %table[%c1] : tensor<2x!c>
  %old = memref.load %m[%c0] : memref<?x!c>
  %new = complex.mul %old, %k : !c
  memref.store %new, %m[%c1] : memref<?x!c>
  %abs = complex.abs %z : !c
  %angle = complex.angle %new : !c
  %re = complex.re %z : !c
  %im = complex.im %z : !c
  %product = arith.mulf %re, %x : !t
  %made = complex.create %im, %product : !c
  %cube = complex.powi %z, %three : !c, i32
  %same = complex.eq %z, %z : !c
  %differs = complex.neq %z, %made : !c
  return %abs, %angle, %made, %cube, %same, %differs : !t, !t, !c, !c, i1, i1
}
