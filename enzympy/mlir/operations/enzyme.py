"""The `enzyme` dialect."""

from collections.abc import Sequence

from enzympy.ir.values import Value
from enzympy.mlir import batching, requests
from enzympy.mlir.arrays import Formula, Item, as_array
from enzympy.mlir.body import Body, Step, kinds_of, require_kinds
from enzympy.mlir.emitter import Emitter, index
from enzympy.mlir.kinds import Kind, MemRef, Tensor
from enzympy.mlir.operations.table import Site, operation, pointwise
from enzympy.mlir.unit import Callee

REQUEST = "fn:symbol ( %* ) : F"


def _target(s: Step) -> Callee:
    """After `mlir-opt` has bufferized the function, a request that it does not know still has tensors."""
    callee, kinds = s.unit.callee(s.op.fact("fn", str)), [*s.remaining, *s.results]
    has_tensors, has_memrefs = (any(isinstance(kind, each) for kind in kinds) for each in (Tensor, MemRef))
    return requests.on_tensors(s.unit, callee) if has_tensors and not has_memrefs else callee


def _call(s: Step, callee: Callee, captured: Sequence[Item] = ()) -> list[Item]:
    """A memref may have any layout that turns out to fit. What is `captured` goes before the operands."""

    def loose(kinds: Sequence[Kind]) -> list[Kind]:
        return [MemRef.plain(k.element, k.shape) if isinstance(k, MemRef) else k for k in kinds]

    inputs = callee.inputs[len(captured) :]
    require_kinds(f"the operands of `{s.op.name}`", loose(s.remaining), loose(inputs))
    require_kinds(f"the results of `{s.op.name}`", loose(s.results), loose(callee.outputs))
    return callee.call(s.b, [*captured, *(kind.fit(s.b, s.lent()) for kind in inputs)])


def _derivative(s: Step, callee: Callee, constants: int = 0) -> Callee:
    arguments, results = (requests.activities(s.op.fact(name, list)) for name in ("activity", "ret_activity"))
    arguments = (requests.Activity("const"),) * constants + arguments
    request = requests.Request(callee, "fwddiff" in s.op.name, arguments, results, s.op.fact("width", int, 1))
    return requests.derivative(s.unit, request)


@operation("enzyme.fwddiff autodiff", REQUEST)
def differentiate(s: Step) -> list[Item]:
    return _call(s, _derivative(s, _target(s)))


@operation("enzyme.fwddiff_region autodiff_region", "( %* ) region : F")
def differentiate_region(s: Step) -> list[Item]:
    """The region becomes a function. The values that it uses from outside are constant."""
    (region,) = s.op.regions
    captured = list({value: None for op in region.walk() for value in op.operands if value in s.body.items})
    ends = [op for block in region.blocks for op in block.ops if op.name == "enzyme.yield"]
    own, outputs = kinds_of(region.blocks[0].args), kinds_of(ends[0].operands) if ends else []

    def fill(b: Emitter, arguments: list[Item]) -> list[Item]:
        body = Body(s.unit, b, s.op, s.body.lowerings)
        body.items.update(zip(captured, arguments, strict=False))
        return body.run(region, own, arguments[len(captured) :], "enzyme.yield", outputs, borrows=True)

    outlined = Callee("region", s.unit.reserve("region.body"), (*kinds_of(captured), *own), tuple(outputs))
    derivative = _derivative(s, s.unit.define(outlined, fill), len(captured))
    return _call(s, derivative, [s.in_memory(s.body.items[value]) for value in captured])


@operation("enzyme.batch", REQUEST)
def batch(s: Step) -> list[Item]:
    return _call(s, batching.batched(s.unit, _target(s), s.op.fact("batch_shape", list)))


@operation("enzyme.broadcast", "( % ) : F")
def broadcast(s: Step) -> Formula:
    front = [index(size) for size in s.op.fact("shape", list)]
    s.result(Tensor)
    source = as_array(s.item())
    return Formula(source.element, front + source.sizes, lambda at: source.at(s.b, at[len(front) :]))


def _ignore(e: Site, x: Value) -> Value:
    if x.type.is_aggregate:
        parts = [_ignore(e, e.b.extract(x, n)) for n in range(len(list(x.type.leaves())))]
        return e.b.pack(x.type, parts)
    return e.b.call(f"__enzyme_ignore_derivatives.{x.type}", x.type, x)


pointwise("enzyme.ignore_derivatives", "% : T0 -> R", "x>x", _ignore)
