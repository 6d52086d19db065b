"""`enzyme.batch`: a function that runs another on each slice of its arguments."""

from collections.abc import Sequence

from enzympy.diagnostics import EnzympyError
from enzympy.ir.constants import zero
from enzympy.ir.types import PTR
from enzympy.ir.values import Value
from enzympy.mlir.arrays import Item, View, allocate, as_array, dense
from enzympy.mlir.emitter import ZERO, Emitter, Range, index
from enzympy.mlir.kinds import Kind, MemRef, Scalar, Shaped, Tensor, join_all, split_all
from enzympy.mlir.unit import Callee, Unit


def slice_of(b: Emitter, kind: Kind, whole: Item, indices: Sequence[Value]) -> Item:
    """One value of the type `kind`, out of a batch."""
    assert isinstance(whole, View)
    return whole.at(b, indices) if isinstance(kind, Scalar) else kind.fit(b, whole.row(b, indices))


def put_slice(b: Emitter, whole: Item, indices: Sequence[Value], item: Item) -> None:
    """Move a scalar or a tensor into a batch."""
    assert isinstance(whole, View)
    row, source = whole.row(b, indices), as_array(item)
    source.require_shape(b, row.sizes, "the results of a batch differ in size")
    row.fill(b, source)
    if isinstance(item, View):
        item.free(b)


def batched(unit: Unit, callee: Callee, shape: Sequence[int]) -> Callee:
    if not all(isinstance(size, int) and size >= 0 for size in shape):
        raise EnzympyError("`batch_shape` must list sizes")
    if any(isinstance(kind, MemRef) for kind in callee.outputs):
        raise EnzympyError(
            f"@{callee.name} returns a memref, which cannot be batched", hint="return a tensor"
        )
    inputs, outputs = (
        [kind.batched(tuple(shape)) for kind in side] for side in (callee.inputs, callee.outputs)
    )
    front = [index(size) for size in shape]

    def unallocated(b: Emitter, kind: Shaped) -> View:
        return dense(b, kind.element.type, kind.sizes(iter([ZERO] * len(kind.shape))), zero(PTR), zero(PTR))

    def fill(b: Emitter, arguments: list[Item]) -> list[Item]:
        def iteration(indices: list[Value], carried: list[Value]) -> list[Value]:
            slices = [slice_of(b, *pair, indices) for pair in zip(callee.inputs, arguments, strict=True)]
            results = callee.call(b, slices)
            wholes = [
                _with_room(b, *each, front)
                for each in zip(outputs, join_all(b, outputs, carried), results, strict=True)
            ]
            for whole, result in zip(wholes, results, strict=True):
                put_slice(b, whole, indices, result)
            return split_all(outputs, wholes)

        starts = [
            unallocated(b, kind)
            if None in kind.shape
            else allocate(b, kind.element.type, kind.sizes(iter(())))
            for kind in outputs
        ]
        ranges = [Range(ZERO, size) for size in front]
        return join_all(b, outputs, b.loop(ranges, split_all(outputs, starts), iteration))

    return unit.derive(callee, "batched", inputs, outputs, fill)


def _with_room(b: Emitter, kind: Shaped, whole: Item, result: Item, front: list[Value]) -> Item:
    """A dynamic size is only known once the first result is there."""
    if not isinstance(kind, Tensor) or None not in kind.shape:
        return whole
    parts, sizes = kind.split(whole), front + as_array(result).sizes
    is_first = b.compare("eq", parts[0], zero(PTR))
    return kind.join(
        b, iter(b.choose(is_first, lambda: kind.split(allocate(b, kind.element.type, sizes)), parts))
    )
