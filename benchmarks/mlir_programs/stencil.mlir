// Steps of nonlinear diffusion on a square plate, as updates of tensors, and then a sum of squares.
!plate = tensor<?x?xf64>

func.func @loss(%start: !plate, %steps: index) -> f64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %four = arith.constant 4.0 : f64
  %rate = arith.constant 0.2 : f64
  %n = tensor.dim %start, %c0 : !plate
  %last = arith.subi %n, %c1 : index
  %final, %spare = scf.for %step = %c0 to %steps step %c1 iter_args(%u = %start, %old = %start) -> (!plate, !plate) {
    %next = scf.for %i = %c1 to %last step %c1 iter_args(%rows = %old) -> !plate {
      %row = scf.for %j = %c1 to %last step %c1 iter_args(%cells = %rows) -> !plate {
        %up = arith.subi %i, %c1 : index
        %down = arith.addi %i, %c1 : index
        %left = arith.subi %j, %c1 : index
        %right = arith.addi %j, %c1 : index
        %centre = tensor.extract %u[%i, %j] : !plate
        %north = tensor.extract %u[%up, %j] : !plate
        %south = tensor.extract %u[%down, %j] : !plate
        %west = tensor.extract %u[%i, %left] : !plate
        %east = tensor.extract %u[%i, %right] : !plate
        %0 = arith.addf %north, %south : f64
        %1 = arith.addf %0, %west : f64
        %2 = arith.addf %1, %east : f64
        %3 = arith.mulf %four, %centre : f64
        %laplacian = arith.subf %2, %3 : f64
        %conductivity = arith.mulf %rate, %centre : f64
        %change = arith.mulf %conductivity, %laplacian : f64
        %new = arith.addf %centre, %change : f64
        %updated = tensor.insert %new into %cells[%i, %j] : !plate
        scf.yield %updated : !plate
      }
      scf.yield %row : !plate
    }
    scf.yield %next, %u : !plate, !plate
  }
  %total = affine.parallel (%i, %j) = (0, 0) to (symbol(%n), symbol(%n)) reduce ("addf") -> f64 {
    %element = tensor.extract %final[%i, %j] : !plate
    %square = arith.mulf %element, %element : f64
    affine.yield %square : f64
  }
  return %total : f64
}

func.func @gradient(%start: !plate, %steps: index) -> !plate attributes {llvm.emit_c_interface} {
  %one = arith.constant 1.0 : f64
  %gradient = enzyme.autodiff @loss(%start, %steps, %one) {
    activity = [#enzyme.activity<enzyme_active>, #enzyme.activity<enzyme_const>],
    ret_activity = [#enzyme.activity<enzyme_activenoneed>]
  } : (!plate, index, f64) -> !plate
  return %gradient : !plate
}
