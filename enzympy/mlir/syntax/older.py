"""Rewrites what older versions of MLIR print, so that the translation knows just one form."""

from collections.abc import Sequence

from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import SSAValue

from enzympy.diagnostics import EnzympyError
from enzympy.mlir.source import Source
from enzympy.mlir.syntax.parser import Op, ops_of

_NUMBERINGS = {
    "22": "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori",
    "19": "addf addi assign maximumf maxs maxu minimumf mins minu mulf muli ori andi maxnumf minnumf",
}
"""By version, the kinds of reduction in the order of the numbers that the generic syntax has for them."""
_RENAMED = {"maxf": "maximumf", "minf": "minimumf"}


def modernize(source: Source, top: Sequence[Op]) -> None:
    ops = [op for each in top for op in each.walk() if isinstance(op, Op)]
    _name_reductions(source, [op for op in ops if op.name in ("affine.parallel", "memref.atomic_rmw")])
    for op in ops:
        if op.name == "affine.for" and "lower_bound" in op.facts:
            op.facts |= {f"{side}BoundMap": op.facts.get(f"{side}_bound") for side in ("lower", "upper")}
        elif op.name == "scf.yield" and (loop := op.parent_op()) and loop.name == "scf.parallel":
            _merge_reductions(op)


def _merge_reductions(last: Op) -> None:
    """Each result had an `scf.reduce` of its own, anywhere in the body."""
    assert last.parent
    block, reductions = last.parent, [op for op in ops_of(last.parent) if op.name == "scf.reduce"]
    merged = last.substitute("scf.reduce", [value for op in reductions for value in op.operands])
    for op in reductions:
        for region in op.regions:
            merged.add_region(op.detach_region(region))
        block.erase_op(op)
    block.insert_op_before(merged, last)
    block.erase_op(last)


def _name_reductions(source: Source, ops: Sequence[Op]) -> None:
    """A file does not state its version, but the types of its reductions often rule one out."""
    for op in ops:
        kinds = [op.facts.get("kind")] if op.name == "memref.atomic_rmw" else op.facts.get("reductions")
        listed = kinds if isinstance(kinds, list) else []
        op.facts["reductions"] = [_RENAMED.get(str(kind), kind) for kind in listed]
    numbered = [
        (op, position, kind, result)
        for op in ops
        for position, (kind, result) in enumerate(zip(op.facts["reductions"], op.results, strict=False))
        if isinstance(kind, int)
    ]
    orders = {version: dict(enumerate(names.split())) for version, names in _NUMBERINGS.items()}
    versions = [
        version
        for version, order in orders.items()
        if all(kind in order and _fits(order[kind], op, result) for op, _, kind, result in numbered)
    ]
    for op, position, kind, _ in numbered:
        names = {orders[version][kind]: version for version in versions}
        if len(names) != 1:
            readings = " and ".join(f"`{name}` in MLIR {version}" for name, version in names.items())
            error = EnzympyError(
                f"the kind {kind} is {readings}"
                if names
                else "the kinds of reduction do not fit their types",
                hint="print the file in the custom syntax, with the mlir-opt that wrote it",
            )
            raise source.located(error, op.position)
        (op.facts["reductions"][position],) = names


def _fits(name: str, op: Op, result: SSAValue) -> bool:
    if name == "assign":
        return op.name == "memref.atomic_rmw"
    return name.endswith("f") == isinstance(result.type, AnyFloat)
