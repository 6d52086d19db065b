"""`scf.forall` runs in order, so the updates that end its body become ordinary ones."""

from xdsl.ir import SSAValue

from enzympy.mlir.syntax.parser import Op, ops_of


def serialize(function: Op) -> None:
    for last in [op for op in function.walk() if isinstance(op, Op) and op.name == "scf.forall.in_parallel"]:
        loop, block = last.parent_op(), last.parent
        if not loop or not block or loop.name != "scf.forall":
            continue
        shared = block.args[len(block.args) - len(loop.results) :]
        current: dict[SSAValue, SSAValue] = {each: each for each in shared}
        for update in (op for inner in last.regions[0].blocks for op in ops_of(inner)):
            source, target, *rest = update.operands
            insert = update.substitute("tensor.insert_slice", [source, current[target], *rest], [target])
            block.insert_op_before(insert, last)
            current[target] = insert.results[0]
        block.insert_op_before(last.substitute("scf.yield", list(current.values())), last)
        block.erase_op(last)
