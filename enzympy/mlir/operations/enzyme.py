"""The `enzyme` dialect."""

from collections.abc import Sequence

from enzympy.ir.values import Value
from enzympy.mlir import batching, requests
from enzympy.mlir.arrays import Formula, Item, as_array
from enzympy.mlir.body import Step, require_kinds
from enzympy.mlir.emitter import index
from enzympy.mlir.kinds import Kind, MemRef, Tensor
from enzympy.mlir.operations.table import Site, operation, pointwise
from enzympy.mlir.unit import Callee

REQUEST = "fn:symbol ( %* ) : F"


def _target(s: Step) -> Callee:
    """After `mlir-opt` has bufferized the function, a request that it does not know still has tensors."""
    callee, kinds = s.unit.callee(s.op.fact("fn", str)), [*s.remaining, *s.results]
    has_tensors, has_memrefs = (any(isinstance(kind, each) for kind in kinds) for each in (Tensor, MemRef))
    return requests.on_tensors(s.unit, callee) if has_tensors and not has_memrefs else callee


def _call(s: Step, callee: Callee) -> list[Item]:
    """A memref may have any layout that turns out to fit."""

    def loose(kinds: Sequence[Kind]) -> list[Kind]:
        return [MemRef.plain(k.element, k.shape) if isinstance(k, MemRef) else k for k in kinds]

    require_kinds(f"the operands of `{s.op.name}`", loose(s.remaining), loose(callee.inputs))
    require_kinds(f"the results of `{s.op.name}`", loose(s.results), loose(callee.outputs))
    return callee.call(s.b, [kind.fit(s.b, s.lent()) for kind in callee.inputs])


@operation("enzyme.fwddiff autodiff", REQUEST)
def differentiate(s: Step) -> list[Item]:
    arguments, results = (requests.activities(s.op.fact(name, list)) for name in ("activity", "ret_activity"))
    is_forward, width = s.op.name == "enzyme.fwddiff", s.op.fact("width", int, 1)
    return _call(
        s, requests.derivative(s.unit, requests.Request(_target(s), is_forward, arguments, results, width))
    )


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
