memref.global "private" constant @weights : memref<2x2xf64> = dense<[[1.0, -2.0], [0.5, 3.0]]> {alignment = 64}
memref.global "private" @scratch : memref<f64> = uninitialized

func.func @allocations(%x: memref<?xf64>, %n: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = memref.dim %x, %c0 : memref<?xf64>
  %rank = memref.rank %x : memref<?xf64>
  %heap = memref.alloc(%size) {alignment = 64} : memref<?xf64>
  memref.copy %x, %heap : memref<?xf64> to memref<?xf64>
  %longer = memref.realloc %heap : memref<?xf64> to memref<9xf64>
  memref.prefetch %longer[%n], read, locality<3>, data : memref<9xf64>
  %stack = memref.alloca() : memref<f64>
  %first = memref.load %longer[%n] : memref<9xf64>
  memref.store %first, %stack[] : memref<f64>
  %weights = memref.get_global @weights : memref<2x2xf64>
  %weight = memref.load %weights[%c0, %rank] : memref<2x2xf64>
  %global = memref.get_global @scratch : memref<f64>
  %scoped = memref.alloca_scope -> f64 {
    %dynamic = memref.alloca(%size) : memref<?xf64>
    memref.store %first, %dynamic[%n] : memref<?xf64>
    %back = memref.load %dynamic[%n] : memref<?xf64>
    memref.alloca_scope.return %back : f64
  }
  %scaled = arith.mulf %scoped, %weight : f64
  memref.store %scaled, %global[] : memref<f64>
  %old = memref.atomic_rmw addf %scaled, %x[%c1] : (f64, memref<?xf64>) -> f64
  %kept = memref.load %stack[] : memref<f64>
  %again = memref.load %global[] : memref<f64>
  %result = arith.mulf %kept, %again : f64
  memref.dealloc %longer : memref<9xf64>
  return %result : f64
}

func.func private @corner(%m: memref<?x?xf64, strided<[?, ?], offset: ?>>) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %corner = memref.load %m[%c1, %c0] : memref<?x?xf64, strided<[?, ?], offset: ?>>
  return %corner : f64
}

func.func @views(%m: memref<4x6xf64>, %d: memref<?x?xf64>, %n: index) -> (f64, f64, f64, f64, f64, f64, f64, f64, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %window = memref.subview %m[1, %n] [2, 2] [2, 1] : memref<4x6xf64> to memref<2x2xf64, strided<[12, 1], offset: ?>>
  %any = memref.cast %window : memref<2x2xf64, strided<[12, 1], offset: ?>> to memref<?x?xf64, strided<[?, ?], offset: ?>>
  %0 = call @corner(%any) : (memref<?x?xf64, strided<[?, ?], offset: ?>>) -> f64
  %column = memref.subview %m[0, 2] [4, 1] [1, 1] : memref<4x6xf64> to memref<4xf64, strided<[6], offset: 2>>
  %1 = memref.load %column[%n] : memref<4xf64, strided<[6], offset: 2>>
  %flat = memref.collapse_shape %d [[0, 1]] : memref<?x?xf64> into memref<?xf64>
  %five = arith.constant 5 : index
  %2 = memref.load %flat[%five] : memref<?xf64>
  %cube = memref.expand_shape %m [[0], [1, 2]] output_shape [4, 2, 3] : memref<4x6xf64> into memref<4x2x3xf64>
  %3 = memref.load %cube[%n, %c1, %c2] : memref<4x2x3xf64>
  %turned = memref.transpose %m (i, j) -> (j, i) : memref<4x6xf64> to memref<6x4xf64, strided<[1, 6]>>
  %4 = memref.load %turned[%five, %n] : memref<6x4xf64, strided<[1, 6]>>
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %window
    : memref<2x2xf64, strided<[12, 1], offset: ?>> -> memref<f64>, index, index, index, index, index
  %again = memref.reinterpret_cast %base to offset: [%offset], sizes: [2], strides: [7]
    : memref<f64> to memref<2xf64, strided<[7], offset: ?>>
  %5 = memref.load %again[%c1] : memref<2xf64, strided<[7], offset: ?>>
  %bytes = memref.alloc() : memref<64xi8>
  %eight = arith.constant 8 : index
  %typed = memref.view %bytes[%eight][%c2] : memref<64xi8> to memref<?x3xf64>
  memref.store %5, %typed[%c1, %c2] : memref<?x3xf64>
  %stored = memref.load %typed[%c1, %c2] : memref<?x3xf64>
  memref.dealloc %bytes : memref<64xi8>
  %6 = arith.mulf %stored, %4 : f64
  %shape = memref.alloca() : memref<2xindex>
  %three = arith.constant 3 : index
  memref.store %three, %shape[%c0] : memref<2xindex>
  memref.store %eight, %shape[%c1] : memref<2xindex>
  %reshaped = memref.reshape %m(%shape) : (memref<4x6xf64>, memref<2xindex>) -> memref<?x?xf64>
  %unranked = memref.cast %reshaped : memref<?x?xf64> to memref<*xf64>
  %ranked = memref.cast %unranked : memref<*xf64> to memref<?x?xf64>
  %odd = arith.cmpi eq, %n, %c1 : index
  %either = arith.select %odd, %ranked, %d : memref<?x?xf64>
  %aligned = memref.assume_alignment %either, 8 : memref<?x?xf64>
  %7 = memref.load %aligned[%c2, %n] : memref<?x?xf64>
  memref.store %6, %window[%c0, %c1] : memref<2x2xf64, strided<[12, 1], offset: ?>>
  return %0, %1, %2, %3, %4, %5, %6, %7, %offset : f64, f64, f64, f64, f64, f64, f64, f64, index
}

func.func @returned(%x: memref<?xf64>) -> memref<?xf64> {
  %c0 = arith.constant 0 : index
  %size = memref.dim %x, %c0 : memref<?xf64>
  %out = memref.alloc(%size) : memref<?xf64>
  affine.for %i = 0 to %size {
    %element = affine.load %x[%i] : memref<?xf64>
    %sine = math.sin %element : f64
    affine.store %sine, %out[%i] : memref<?xf64>
  }
  return %out : memref<?xf64>
}

// The memory of one iteration is still read in the next.
func.func @handed_on(%x: f64, %n: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = memref.alloca() : memref<f64>
  memref.store %x, %first[] : memref<f64>
  %last, %count = scf.while (%old = %first, %i = %c0) : (memref<f64>, index) -> (memref<f64>, index) {
    %more = arith.cmpi ult, %i, %n : index
    scf.condition(%more) %old, %i : memref<f64>, index
  } do {
  ^bb0(%old: memref<f64>, %i: index):
    %new = memref.alloca() : memref<f64>
    memref.store %x, %new[] : memref<f64>
    %before = memref.load %old[] : memref<f64>
    %product = arith.mulf %before, %x : f64
    memref.store %product, %new[] : memref<f64>
    %next = arith.addi %i, %c1 : index
    scf.yield %new, %next : memref<f64>, index
  }
  %result = memref.load %last[] : memref<f64>
  return %result : f64
}
