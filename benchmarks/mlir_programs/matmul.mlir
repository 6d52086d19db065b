// The squared norm of a product of matrices, in affine loops over memrefs.
func.func @loss(%a: memref<?x?xf64>, %b: memref<?x?xf64>) -> f64 {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %n = memref.dim %a, %c0 : memref<?x?xf64>
  %c = memref.alloc(%n, %n) : memref<?x?xf64>
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      affine.store %zero, %c[%i, %j] : memref<?x?xf64>
    }
    affine.for %k = 0 to %n {
      affine.for %j = 0 to %n {
        %left = affine.load %a[%i, %k] : memref<?x?xf64>
        %right = affine.load %b[%k, %j] : memref<?x?xf64>
        %old = affine.load %c[%i, %j] : memref<?x?xf64>
        %product = arith.mulf %left, %right : f64
        %new = arith.addf %old, %product : f64
        affine.store %new, %c[%i, %j] : memref<?x?xf64>
      }
    }
  }
  %total = affine.parallel (%i, %j) = (0, 0) to (symbol(%n), symbol(%n)) reduce ("addf") -> f64 {
    %element = affine.load %c[%i, %j] : memref<?x?xf64>
    %square = arith.mulf %element, %element : f64
    affine.yield %square : f64
  }
  memref.dealloc %c : memref<?x?xf64>
  return %total : f64
}

func.func @gradient(%a: memref<?x?xf64>, %da: memref<?x?xf64>, %b: memref<?x?xf64>, %db: memref<?x?xf64>)
    attributes {llvm.emit_c_interface} {
  %one = arith.constant 1.0 : f64
  enzyme.autodiff @loss(%a, %da, %b, %db, %one) {
    activity = [#enzyme.activity<enzyme_dup>, #enzyme.activity<enzyme_dup>],
    ret_activity = [#enzyme.activity<enzyme_activenoneed>]
  } : (memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, memref<?x?xf64>, f64) -> ()
  return
}
