// Requests of every form, for test_mlir_requests.py.
#active = #enzyme.activity<enzyme_active>
#activenoneed = #enzyme<activity enzyme_activenoneed>
#dup = #enzyme<activity enzyme_dup>
#dupnoneed = #enzyme.activity<enzyme_dupnoneed>
#const = #enzyme.activity<enzyme_const>
#constnoneed = #enzyme.activity<enzyme_constnoneed>

func.func private @pair(%x: f64, %y: f64) -> (f64, f64, f64) {
  %product = arith.mulf %x, %y : f64
  %sine = math.sin %x : f64
  %quotient = arith.divf %x, %y : f64
  return %product, %sine, %quotient : f64, f64, f64
}

func.func @forward_activities(%x: f64, %dx: f64, %y: f64) -> (f64, f64, f64, f64) {
  %a = enzyme.fwddiff @pair(%x, %dx, %y) {activity = [#dupnoneed, #constnoneed], ret_activity = [#constnoneed, #constnoneed, #dupnoneed]} : (f64, f64, f64) -> f64
  %b:3 = enzyme.fwddiff @pair(%x, %dx, %y) <activity = [#dup, #const], ret_activity = [#dup, #const, #constnoneed]> : (f64, f64, f64) -> (f64, f64, f64)
  return %a, %b#0, %b#1, %b#2 : f64, f64, f64, f64
}

func.func @reverse_activities(%x: f64, %y: f64, %s: f64, %t: f64) -> (f64, f64, f64, f64) {
  %r:4 = "enzyme.autodiff"(%x, %y, %s, %t) <{fn = @pair, activity = [#active, #activenoneed], ret_activity = [#activenoneed, #const, #active], width = 1 : i64}> : (f64, f64, f64, f64) -> (f64, f64, f64, f64)
  return %r#0, %r#1, %r#2, %r#3 : f64, f64, f64, f64
}

// Scales v in place by the square of s, and returns s * x and the square of z.
func.func private @mixed(%s: f64, %x: tensor<?xf64>, %v: memref<?xf64>, %z: complex<f64>) -> (tensor<?xf64>, complex<f64>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf64>
  %square = arith.mulf %s, %s : f64
  affine.for %i = 0 to %n {
    %old = affine.load %v[%i] : memref<?xf64>
    %new = arith.mulf %old, %square : f64
    affine.store %new, %v[%i] : memref<?xf64>
  }
  %all = tensor.splat %s[%n] : tensor<?xf64>
  %scaled = arith.mulf %x, %all : tensor<?xf64>
  %zz = complex.mul %z, %z : complex<f64>
  return %scaled, %zz : tensor<?xf64>, complex<f64>
}

func.func @wide_forward(%s: f64, %ds: tensor<3xf64>, %x: tensor<?xf64>, %dx: tensor<3x?xf64>, %v: memref<?xf64>, %dv: memref<3x?xf64>, %z: complex<f64>, %dz: tensor<3xcomplex<f64>>) -> (tensor<?xf64>, tensor<3x?xf64>, tensor<3xcomplex<f64>>) {
  %r:3 = enzyme.fwddiff @mixed(%s, %ds, %x, %dx, %v, %dv, %z, %dz) {activity = [#dup, #dup, #dup, #dup], ret_activity = [#dup, #dupnoneed], width = 3} : (f64, tensor<3xf64>, tensor<?xf64>, tensor<3x?xf64>, memref<?xf64>, memref<3x?xf64>, complex<f64>, tensor<3xcomplex<f64>>) -> (tensor<?xf64>, tensor<3x?xf64>, tensor<3xcomplex<f64>>)
  return %r#0, %r#1, %r#2 : tensor<?xf64>, tensor<3x?xf64>, tensor<3xcomplex<f64>>
}

func.func @wide_reverse(%s: f64, %x: tensor<?xf64>, %v: memref<?xf64>, %dv: memref<3x?xf64>, %z: complex<f64>, %seed: tensor<3x?xf64>, %zseed: tensor<3xcomplex<f64>>) -> (tensor<?xf64>, tensor<3xf64>, tensor<3x?xf64>, tensor<3xcomplex<f64>>) {
  %r:4 = enzyme.autodiff @mixed(%s, %x, %v, %dv, %z, %seed, %zseed) {activity = [#active, #active, #dup, #active], ret_activity = [#active, #activenoneed], width = 3 : i64} : (f64, tensor<?xf64>, memref<?xf64>, memref<3x?xf64>, complex<f64>, tensor<3x?xf64>, tensor<3xcomplex<f64>>) -> (tensor<?xf64>, tensor<3xf64>, tensor<3x?xf64>, tensor<3xcomplex<f64>>)
  return %r#0, %r#1, %r#2, %r#3 : tensor<?xf64>, tensor<3xf64>, tensor<3x?xf64>, tensor<3xcomplex<f64>>
}

func.func private @cube(%x: tensor<?xf64>) -> tensor<?xf64> {
  %square = arith.mulf %x, %x : tensor<?xf64>
  %cube = arith.mulf %square, %x : tensor<?xf64>
  return %cube : tensor<?xf64>
}

// Each of these two is 3 x^3: the tensor is its own direction, or its own seed.
func.func @cube_forward(%x: tensor<?xf64>) -> tensor<?xf64> {
  %r = enzyme.fwddiff @cube(%x, %x) {activity = [#dup], ret_activity = [#dupnoneed]} : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
  return %r : tensor<?xf64>
}

func.func @cube_reverse(%x: tensor<?xf64>) -> tensor<?xf64> {
  %r:2 = enzyme.autodiff @cube(%x, %x) {activity = [#active], ret_activity = [#active]} : (tensor<?xf64>, tensor<?xf64>) -> (tensor<?xf64>, tensor<?xf64>)
  return %r#1 : tensor<?xf64>
}

func.func @nested(%x: tensor<?xf64>, %v: tensor<?xf64>) -> (tensor<?xf64>, tensor<?xf64>, tensor<?xf64>, tensor<?xf64>) {
  %ff = enzyme.fwddiff @cube_forward(%x, %v) {activity = [#dup], ret_activity = [#dupnoneed]} : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
  %fr = enzyme.fwddiff @cube_reverse(%x, %v) {activity = [#dup], ret_activity = [#dupnoneed]} : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
  %rf = enzyme.autodiff @cube_forward(%x, %v) {activity = [#active], ret_activity = [#activenoneed]} : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
  %rr = enzyme.autodiff @cube_reverse(%x, %v) {activity = [#active], ret_activity = [#activenoneed]} : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
  return %ff, %fr, %rf, %rr : tensor<?xf64>, tensor<?xf64>, tensor<?xf64>, tensor<?xf64>
}

func.func @batch(%s: tensor<2x3xf64>, %x: tensor<2x3x?xf64>, %v: memref<2x3x?xf64>, %z: tensor<2x3xcomplex<f64>>) -> (tensor<2x3x?xf64>, tensor<2x3xcomplex<f64>>) {
  %r:2 = enzyme.batch @mixed(%s, %x, %v, %z) {batch_shape = array<i64: 2, 3>} : (tensor<2x3xf64>, tensor<2x3x?xf64>, memref<2x3x?xf64>, tensor<2x3xcomplex<f64>>) -> (tensor<2x3x?xf64>, tensor<2x3xcomplex<f64>>)
  return %r#0, %r#1 : tensor<2x3x?xf64>, tensor<2x3xcomplex<f64>>
}

func.func private @batch_of_gradients(%x: tensor<2x?xf64>) -> tensor<2x?xf64> {
  %r = enzyme.batch @cube_reverse(%x) {batch_shape = array<i64: 2>} : (tensor<2x?xf64>) -> tensor<2x?xf64>
  return %r : tensor<2x?xf64>
}

func.func @gradient_of_batch(%x: tensor<2x?xf64>, %seed: tensor<2x?xf64>) -> tensor<2x?xf64> {
  %r = enzyme.autodiff @batch_of_gradients(%x, %seed) {activity = [#active], ret_activity = [#activenoneed]} : (tensor<2x?xf64>, tensor<2x?xf64>) -> tensor<2x?xf64>
  return %r : tensor<2x?xf64>
}

func.func private @frozen(%x: tensor<2xf64>) -> tensor<2xf64> attributes {enzyme_inactive} {
  return %x : tensor<2xf64>
}

func.func private @inert(%x: tensor<2xf64>, %n: index) -> (tensor<2xf64>, tensor<2xf64>, index) {
  %frozen = enzyme.ignore_derivatives %x : tensor<2xf64> -> tensor<2xf64>
  %again = call @frozen(%x) : (tensor<2xf64>) -> tensor<2xf64>
  %both = arith.addf %frozen, %again : tensor<2xf64>
  %product = arith.mulf %x, %both : tensor<2xf64>
  %one = arith.constant 1.0 : f64
  %ones = "enzyme.broadcast"(%one) <{shape = array<i64: 2>}> : (f64) -> tensor<2xf64>
  return %product, %ones, %n : tensor<2xf64>, tensor<2xf64>, index
}

func.func @no_derivative(%x: tensor<2xf64>, %v: tensor<2xf64>, %n: index) -> (tensor<2xf64>, tensor<2xf64>, index, tensor<2xf64>, index) {
  %f:3 = enzyme.fwddiff @inert(%x, %v, %n, %n) {activity = [#dup, #dup], ret_activity = [#dupnoneed, #dupnoneed, #dupnoneed]} : (tensor<2xf64>, tensor<2xf64>, index, index) -> (tensor<2xf64>, tensor<2xf64>, index)
  %r:2 = enzyme.autodiff @inert(%x, %n, %v, %v, %n) {activity = [#active, #active], ret_activity = [#activenoneed, #activenoneed, #activenoneed]} : (tensor<2xf64>, index, tensor<2xf64>, tensor<2xf64>, index) -> (tensor<2xf64>, index)
  return %f#0, %f#1, %f#2, %r#0, %r#1 : tensor<2xf64>, tensor<2xf64>, index, tensor<2xf64>, index
}

func.func @regions(%x: f64, %t: tensor<2xf64>) -> (f64, f64) {
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f64
  %squares = arith.mulf %t, %t : tensor<2xf64>
  %reverse = enzyme.autodiff_region(%x, %one) {
  ^bb0(%y: f64):
    %factor = tensor.extract %squares[%c1] : tensor<2xf64>
    %product = arith.mulf %y, %factor : f64
    enzyme.yield %product : f64
  } attributes {activity = [#active], ret_activity = [#activenoneed]} : (f64, f64) -> f64
  %forward = enzyme.fwddiff_region(%x, %one) {
  ^bb0(%y: f64):
    %product = arith.mulf %y, %x : f64
    enzyme.yield %product : f64
  } <activity = [#dup], ret_activity = [#dupnoneed]> : (f64, f64) -> f64
  return %reverse, %forward : f64, f64
}

func.func private @square_first(%v: memref<2xf64, strided<[?], offset: ?>>) {
  %x = affine.load %v[0] : memref<2xf64, strided<[?], offset: ?>>
  %square = arith.mulf %x, %x : f64
  affine.store %square, %v[1] : memref<2xf64, strided<[?], offset: ?>>
  return
}

// The primal and its shadow are the two columns of one matrix.
func.func @columns(%m: memref<2x2xf64>) {
  %primal = memref.subview %m[0, 0] [2, 1] [1, 1] : memref<2x2xf64> to memref<2xf64, strided<[2]>>
  %shadow = memref.subview %m[0, 1] [2, 1] [1, 1] : memref<2x2xf64> to memref<2xf64, strided<[2], offset: 1>>
  enzyme.autodiff @square_first(%primal, %shadow) {activity = [#dupnoneed], ret_activity = []} : (memref<2xf64, strided<[2]>>, memref<2xf64, strided<[2], offset: 1>>) -> ()
  return
}

llvm.func internal @square_in_place(%p: !llvm.ptr) {
  %x = llvm.load %p : !llvm.ptr -> f64
  %square = llvm.fmul %x, %x : f64
  llvm.store %square, %p : f64, !llvm.ptr
  llvm.return
}

func.func @pointers(%x: f64, %seed: f64) -> f64 {
  %one = llvm.mlir.constant(1 : i64) : i64
  %p = llvm.alloca %one x f64 : (i64) -> !llvm.ptr
  %dp = llvm.alloca %one x f64 : (i64) -> !llvm.ptr
  llvm.store %x, %p : f64, !llvm.ptr
  llvm.store %seed, %dp : f64, !llvm.ptr
  enzyme.autodiff @square_in_place(%p, %dp) {activity = [#dup], ret_activity = []} : (!llvm.ptr, !llvm.ptr) -> ()
  %gradient = llvm.load %dp : !llvm.ptr -> f64
  return %gradient : f64
}

func.func private @pass_on(%v: memref<2xf64>) -> (memref<2xf64>, f64) {
  %x = affine.load %v[0] : memref<2xf64>
  %square = arith.mulf %x, %x : f64
  return %v, %square : memref<2xf64>, f64
}

func.func @shadow_of_a_result(%v: memref<2xf64>, %dv: memref<2xf64>, %seed: f64) -> f64 {
  %shadow = enzyme.autodiff @pass_on(%v, %dv, %seed) {activity = [#dup], ret_activity = [#dupnoneed, #activenoneed]} : (memref<2xf64>, memref<2xf64>, f64) -> memref<2xf64>
  %gradient = affine.load %shadow[0] : memref<2xf64>
  return %gradient : f64
}
