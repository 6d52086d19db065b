func.func @chain(%x: tensor<?x3xf64>, %y: tensor<?x3xf64>, %s: f64) -> (tensor<?x3xf64>, tensor<?x3xf64>) {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x3xf64>
  %scale = tensor.splat %s[%rows] : tensor<?x3xf64>
  %product = arith.mulf %x, %scale : tensor<?x3xf64>
  %shared = math.tanh %product : tensor<?x3xf64>
  %square = arith.mulf %shared, %shared : tensor<?x3xf64>
  %less = arith.cmpf olt, %x, %y : tensor<?x3xf64>
  %chosen = arith.select %less, %square, %y : tensor<?x3xi1>, tensor<?x3xf64>
  return %chosen, %shared : tensor<?x3xf64>, tensor<?x3xf64>
}

// Each result may share nothing with an argument, a constant or another result.
func.func @unchanged(%x: tensor<2xf64>) -> (tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<f64>) {
  %table = arith.constant dense<[1.5, 2.5]> : tensor<2xf64>
  %same = arith.constant dense<4.0> : tensor<f64>
  return %x, %x, %table, %same : tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<f64>
}

func.func @shapes(%x: tensor<4x6xf64>, %v: tensor<?xf64>, %n: index)
    -> (tensor<4x6xf64>, tensor<2x2x?xf64>, tensor<?xf64>, tensor<3x8xf64>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %column = tensor.extract_slice %x[0, %n] [4, 1] [1, 1] : tensor<4x6xf64> to tensor<4xf64>
  %fixed = tensor.cast %v : tensor<?xf64> to tensor<4xf64>
  %product = arith.mulf %column, %fixed : tensor<4xf64>
  %updated = tensor.insert_slice %product into %x[%n, 1] [1, 4] [1, 1] : tensor<4xf64> into tensor<4x6xf64>
  %part = tensor.extract_slice %updated[0, 0] [4, %c2] [1, 3] : tensor<4x6xf64> to tensor<4x?xf64>
  %cube = tensor.expand_shape %part [[0, 1], [2]] output_shape [2, 2, %c2] : tensor<4x?xf64> into tensor<2x2x?xf64>
  %flat = tensor.collapse_shape %part [[0, 1]] : tensor<4x?xf64> into tensor<?xf64>
  %corner = tensor.extract %x[%c0, %c0] : tensor<4x6xf64>
  %padded = tensor.pad %flat low[%n] high[1] {
  ^bb0(%i: index):
    tensor.yield %corner : f64
  } : tensor<?xf64> to tensor<?xf64>
  %joined = tensor.concat dim(0) %padded, %v : (tensor<?xf64>, tensor<?xf64>) -> tensor<?xf64>
  %shape = arith.constant dense<[3, 8]> : tensor<2xi32>
  %reshaped = tensor.reshape %updated(%shape) : (tensor<4x6xf64>, tensor<2xi32>) -> tensor<3x8xf64>
  return %updated, %cube, %joined, %reshaped : tensor<4x6xf64>, tensor<2x2x?xf64>, tensor<?xf64>, tensor<3x8xf64>
}

func.func private @outer(%v: tensor<?xf64>) -> tensor<?x2xf64> {
  %c0 = arith.constant 0 : index
  %size = tensor.dim %v, %c0 : tensor<?xf64>
  %result = tensor.generate %size {
  ^bb0(%i: index, %j: index):
    %left = tensor.extract %v[%i] : tensor<?xf64>
    %right = tensor.extract %v[%j] : tensor<?xf64>
    %product = arith.mulf %left, %right : f64
    tensor.yield %product : f64
  } : tensor<?x2xf64>
  return %result : tensor<?x2xf64>
}

// An update must not show in any value that is still read afterwards, even through a fused operation.
func.func @updates(%x: tensor<?xf64>, %n: index) -> (tensor<?xf64>, tensor<?x2xf64>, f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %start = math.sin %x : tensor<?xf64>
  %squares = arith.mulf %start, %start : tensor<?xf64>
  %last, %other = scf.for %i = %c0 to %n step %c1 iter_args(%a = %start, %b = %start) -> (tensor<?xf64>, tensor<?xf64>) {
    %mirror = arith.subi %c3, %i : index
    %factor = tensor.extract %squares[%mirror] : tensor<?xf64>
    %old = tensor.extract %b[%i] : tensor<?xf64>
    %new = arith.mulf %old, %factor : f64
    %odd = arith.cmpi eq, %i, %c1 : index
    %next = scf.if %odd -> tensor<?xf64> {
      %sum = arith.addf %a, %b : tensor<?xf64>
      scf.yield %sum : tensor<?xf64>
    } else {
      %changed = tensor.insert %new into %a[%mirror] : tensor<?xf64>
      scf.yield %changed : tensor<?xf64>
    }
    scf.yield %b, %next : tensor<?xf64>, tensor<?xf64>
  }
  %exponentials = math.exp %other : tensor<?xf64>
  %first = tensor.extract %last[%c0] : tensor<?xf64>
  %overwritten = tensor.insert %first into %other[%c3] : tensor<?xf64>
  %before = tensor.extract %exponentials[%c3] : tensor<?xf64>
  %matrix = call @outer(%overwritten) : (tensor<?xf64>) -> tensor<?x2xf64>
  return %last, %matrix, %before : tensor<?xf64>, tensor<?x2xf64>, f64
}

func.func @loops(%x: tensor<4xf64>, %n: index) -> (tensor<4xf64>, tensor<4xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %half = arith.constant dense<0.5> : tensor<4xf64>
  %grown, %count = scf.while (%v = %x, %i = %c0) : (tensor<4xf64>, index) -> (tensor<4xf64>, index) {
    %more = arith.cmpi ult, %i, %n : index
    scf.condition(%more) %v, %i : tensor<4xf64>, index
  } do {
  ^bb0(%v: tensor<4xf64>, %i: index):
    %square = arith.mulf %v, %v : tensor<4xf64>
    %sum = arith.addf %square, %half : tensor<4xf64>
    %next = arith.addi %i, %c1 : index
    scf.yield %sum, %next : tensor<4xf64>, index
  }
  %empty = tensor.empty() : tensor<4xf64>
  %tiles = scf.forall (%i) = (0) to (4) step (2) shared_outs(%out = %empty) -> tensor<4xf64> {
    %tile = tensor.extract_slice %grown[%i] [2] [1] : tensor<4xf64> to tensor<2xf64>
    %cosine = math.cos %tile : tensor<2xf64>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %cosine into %out[%i] [2] [1] : tensor<2xf64> into tensor<4xf64>
    }
  }
  return %grown, %tiles : tensor<4xf64>, tensor<4xf64>
}

func.func @branches(%x: tensor<4xf64>, %n: index) -> tensor<4xf64> {
  %c1 = arith.constant 1 : index
  %sine = math.sin %x : tensor<4xf64>
  %cosine = math.cos %x : tensor<4xf64>
  %odd = arith.cmpi eq, %n, %c1 : index
  cf.cond_br %odd, ^both, ^last(%cosine : tensor<4xf64>)
^both:
  %product = arith.mulf %sine, %cosine : tensor<4xf64>
  cf.br ^last(%product : tensor<4xf64>)
^last(%result: tensor<4xf64>):
  return %result : tensor<4xf64>
}

func.func @diffusion(%x: tensor<6xf64>, %n: index) -> tensor<6xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %halves = arith.constant dense<0.5> : tensor<6xf64>
  %last = scf.for %step = %c0 to %n step %c1 iter_args(%u = %x) -> tensor<6xf64> {
    %half = tensor.extract_slice %halves[1] [4] [1] : tensor<6xf64> to tensor<4xf64>
    %left = tensor.extract_slice %u[0] [4] [1] : tensor<6xf64> to tensor<4xf64>
    %right = tensor.extract_slice %u[2] [4] [1] : tensor<6xf64> to tensor<4xf64>
    %product = arith.mulf %left, %right : tensor<4xf64>
    %inner = arith.addf %product, %half : tensor<4xf64>
    %next = tensor.insert_slice %inner into %u[1] [4] [1] : tensor<4xf64> into tensor<6xf64>
    scf.yield %next : tensor<6xf64>
  }
  return %last : tensor<6xf64>
}
