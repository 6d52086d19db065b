// Nine element-wise operations on tensors, and a sum. In C they are one loop.
!vector = tensor<?xf64>

func.func @loss(%x: !vector, %w: !vector) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %half = arith.constant 0.5 : f64
  %n = tensor.dim %x, %c0 : !vector
  %halves = tensor.splat %half[%n] : !vector
  %0 = arith.mulf %x, %w : !vector
  %1 = arith.addf %0, %halves : !vector
  %2 = math.tanh %1 : !vector
  %3 = arith.mulf %x, %x : !vector
  %4 = arith.negf %3 : !vector
  %5 = math.exp %4 : !vector
  %6 = arith.mulf %2, %5 : !vector
  %7 = arith.subf %6, %w : !vector
  %8 = arith.mulf %7, %7 : !vector
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> f64 {
    %element = tensor.extract %8[%i] : !vector
    %next = arith.addf %sum, %element : f64
    scf.yield %next : f64
  }
  return %total : f64
}

func.func @gradient(%x: !vector, %w: !vector) -> (!vector, !vector) attributes {llvm.emit_c_interface} {
  %one = arith.constant 1.0 : f64
  %dx, %dw = enzyme.autodiff @loss(%x, %w, %one) {
    activity = [#enzyme.activity<enzyme_active>, #enzyme.activity<enzyme_active>],
    ret_activity = [#enzyme.activity<enzyme_activenoneed>]
  } : (!vector, !vector, f64) -> (!vector, !vector)
  return %dx, %dw : !vector, !vector
}
