// Branches, loops and calls.
func.func private @power(%x: f64, %n: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %done = arith.cmpi eq, %n, %c0 : index
  %result = scf.if %done -> f64 {
    %one = arith.constant 1.0 : f64
    scf.yield %one : f64
  } else {
    %less = arith.subi %n, %c1 : index
    %rest = func.call @power(%x, %less) : (f64, index) -> f64
    %product = arith.mulf %x, %rest : f64
    scf.yield %product : f64
  }
  return %result : f64
}

func.func @calls(%x: f64, %n: index) -> f64 {
  %pointer = constant @power : (f64, index) -> f64
  %first = call @power(%x, %n) : (f64, index) -> f64
  %second = call_indirect %pointer(%first, %n) : (f64, index) -> f64
  return %second : f64
}

func.func @blocks(%x: f64, %n: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  cf.assert %true, "never"
  cf.br ^head(%c0, %x : index, f64)
^after:
  %code = arith.index_cast %n : index to i32
  cf.switch %code : i32, [
    default: ^last(%value : f64),
    1: ^last(%x : f64),
    2: ^square
  ]
^head(%i: index, %value: f64):
  %more = arith.cmpi slt, %i, %n : index
  cf.cond_br %more, ^body, ^after
^body:
  %next = arith.addi %i, %c1 : index
  %sine = math.sin %value : f64
  cf.br ^head(%next, %sine : index, f64)
^square:
  %square = arith.mulf %value, %value : f64
  cf.br ^last(%square : f64)
^last(%result: f64):
  return %result : f64
}

func.func @structured(%x: f64, %m: memref<?xf64>, %n: index) -> (f64, f64, f64, f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %i1 = arith.constant 1 : i32
  %i6 = arith.constant 6 : i32
  %i2 = arith.constant 2 : i32
  %pair:2 = scf.for %i = %i1 to %i6 step %i2 iter_args(%a = %x, %b = %x) -> (f64, f64) : i32 {
    %product = arith.mulf %a, %b : f64
    scf.yield %b, %product : f64, f64
  }
  %count, %grown = scf.while (%v = %x, %i = %c0) : (f64, index) -> (index, f64) {
    %more = arith.cmpi ult, %i, %n : index
    scf.condition(%more) %i, %v : index, f64
  } do {
  ^bb0(%i: index, %v: f64):
    %cosine = math.cos %v : f64
    %next = arith.addi %i, %c1 : index
    scf.yield %cosine, %next : f64, index
  }
  %chosen = scf.index_switch %n -> f64
  case 1 {
    scf.yield %grown : f64
  }
  case 3 {
    %inner = scf.execute_region -> f64 {
      cf.br ^only(%pair#0 : f64)
    ^only(%v: f64):
      scf.yield %v : f64
    }
    scf.yield %inner : f64
  }
  default {
    scf.yield %x : f64
  }
  %total = scf.parallel (%i, %j) = (%c0, %c1) to (%n, %c2) step (%c1, %c1) init (%x) -> f64 {
    %element = memref.load %m[%i] : memref<?xf64>
    scf.reduce(%element : f64) {
    ^bb0(%left: f64, %right: f64):
      %product = arith.mulf %left, %right : f64
      scf.reduce.return %product : f64
    }
  }
  scf.forall (%i) in (%n) {
    %odd = arith.cmpi eq, %i, %c1 : index
    scf.if %odd {
      memref.store %total, %m[%i] : memref<?xf64>
    }
  }
  return %pair#1, %grown, %chosen, %total : f64, f64, f64, f64
}

#upper = affine_map<(d0)[s0] -> (d0 + 2, s0 + 1)>
#even = affine_set<(d0)[s0] : (d0 mod 2 == 0, s0 - d0 >= 0)>

func.func @affine(%a: memref<?x?xf64>, %out: memref<?xf64>, %n: index) -> (f64, f64, f64, index, index, index) {
  %zero = arith.constant 0.0 : f64
  affine.for %i = 0 to 4 {
    %row = affine.for %j = max affine_map<(d0) -> (d0 - 1, 0)>(%i) to min #upper(%i)[%n] step 2
        iter_args(%sum = %zero) -> f64 {
      %element = affine.load %a[(%i + 3) floordiv 2, symbol(%n) - %j] : memref<?x?xf64>
      %term = affine.if #even(%i)[%n] -> f64 {
        %square = arith.mulf %element, %element : f64
        affine.yield %square : f64
      } else {
        affine.yield %element : f64
      }
      %next = arith.addf %sum, %term : f64
      affine.yield %next : f64
    }
    affine.store %row, %out[-%i + 3] : memref<?xf64>
  }
  %all:3 = affine.parallel (%i, %j) = (0, max(1, %n - 1)) to (min(3, symbol(%n) + 1), 4) step (1, 2)
      reduce ("addf", "mulf", "maximumf") -> (f64, f64, f64) {
    %element = affine.load %a[%i, %j] : memref<?x?xf64>
    affine.yield %element, %element, %element : f64, f64, f64
  }
  %mixed = affine.apply affine_map<(d0)[s0] -> ((d0 - 5) mod 3 + (d0 - 5) ceildiv 2 + d0 * s0)>(%n)[%n]
  %least = affine.min #upper(%n)[%mixed]
  %most = affine.max affine_map<()[s0] -> ((s0 - 5) floordiv 2, -2)>()[%n]
  return %all#0, %all#1, %all#2, %mixed, %least, %most : f64, f64, f64, index, index, index
}
