"""MLIR's calling convention for LLVM, on the side of the callee and on that of the caller.

A memref is passed as the members of its descriptor, and a tensor as the memref that bufferization makes
of it. The C interface takes pointers to descriptors, and first a pointer for a result that is a struct.
"""

from collections.abc import Iterator, Sequence
from functools import partial, reduce

from enzympy.diagnostics import EnzympyError
from enzympy.ir import types
from enzympy.ir.constants import number
from enzympy.ir.types import I1, I64, PTR, VOID, StructType, Type
from enzympy.ir.values import Value
from enzympy.mlir.arrays import NOT_ALLOCATED, Item, View, as_array, dense, row_major
from enzympy.mlir.emitter import Emitter, index
from enzympy.mlir.kinds import Kind, MemRef, Shaped, Tensor, Unranked
from enzympy.mlir.syntax.parser import Op
from enzympy.mlir.unit import Callee, Unit, bundle, bundle_type, unbundle

C_INTERFACE = "_mlir_ciface_"


def outer_type(kind: Kind) -> Type:
    if not isinstance(kind, Shaped):
        return kind.parts[0]
    return types.struct(PTR, PTR, I64, *[types.array(len(kind.shape), I64)] * (2 if kind.shape else 0))


def _has_descriptor(kind: Kind) -> bool:
    return isinstance(kind, Shaped | Unranked)


def _members(b: Emitter, descriptor: Value) -> list[Value]:
    return [b.extract(descriptor, *path) for path, _, _ in descriptor.type.leaves()]


def _assembled(b: Emitter, type_: Type, members: Iterator[Value]) -> Value:
    whole = b.pack(type_, [])
    for path, _, _ in type_.leaves():
        whole = b.replace(whole, path, next(members))
    return whole


def to_outer(b: Emitter, kind: Kind, item: Item) -> Value:
    if not isinstance(item, View):
        return kind.split(item)[0]
    members = [item.allocation, item.aligned(b), item.offset, *item.sizes, *item.strides]
    return _assembled(b, outer_type(kind), iter(members))


def from_outer(b: Emitter, kind: Kind, outer: Value) -> Item:
    """As in MLIR, what the type states counts, and not what the descriptor says. A tensor has any strides."""
    if not isinstance(kind, Shaped):
        return outer
    rank, element = len(kind.shape), kind.element.type
    layout = (kind.offset, *kind.strides) if isinstance(kind, MemRef) else (None,) * (1 + rank)
    allocation, aligned, *members = _members(b, outer)
    offset, *extents = (
        member if stated is None else index(stated)
        for member, stated in zip(members, (layout[0], *kind.shape, *layout[1:]), strict=True)
    )
    return View(
        element, extents[:rank], extents[rank:], b.index(aligned, offset, element), allocation, offset
    )


def _row_by_row(b: Emitter, view: View) -> tuple[View, Value]:
    """The view, or else a copy of it, and whether it is the copy."""
    strays: Value = number(I1, 0)
    for size, stride, expected in zip(view.sizes, view.strides, row_major(b, view.sizes), strict=True):
        differs = b.binary("and", b.compare("ne", stride, expected), b.compare("sgt", size, 1))
        strays = b.binary("or", strays, differs)
    (data,) = b.choose(strays, lambda: [view.stored(b).data], [view.data])
    return dense(b, view.element, view.sizes, data, data), strays


def _result_type(outputs: Sequence[Kind]) -> Type:
    if any(isinstance(kind, Unranked) for kind in outputs):
        raise EnzympyError("a function cannot return a value without a rank", hint="cast it to a ranked type")
    return bundle_type([outer_type(kind) for kind in outputs])


def export(unit: Unit, callee: Callee, name: str, c_interface: bool = False, linkage: str = "") -> None:
    """Define the symbol `name`, which lets other code call `callee`."""
    result, listed = _result_type(callee.outputs), list[Type]()
    for kind, type_ in ((kind, outer_type(kind)) for kind in callee.inputs):
        spread = [PTR] if c_interface else [leaf for _, _, leaf in type_.leaves()]
        listed += spread if _has_descriptor(kind) else [type_]
    by_pointer = c_interface and isinstance(result, StructType)
    with unit.function(
        name, callee.name, VOID if by_pointer else result, [PTR] * by_pointer + listed, linkage
    ) as b:
        incoming, arguments, copies = iter(b.function.parameters[by_pointer:]), [], []
        for kind, type_ in ((kind, outer_type(kind)) for kind in callee.inputs):
            if not _has_descriptor(kind):
                outer: Value = next(incoming)
            else:
                outer = b.load(type_, next(incoming)) if c_interface else _assembled(b, type_, incoming)
            item = from_outer(b, kind, outer)
            if isinstance(kind, Tensor) and isinstance(item, View):
                copies.append(_row_by_row(b, item))
                item = copies[-1][0]
            arguments.append(item)
        results = callee.call(b, arguments)
        for view, is_copy in copies:
            with b.when(is_copy):
                view.free(b)
        whole = bundle(b, [to_outer(b, *pair) for pair in zip(callee.outputs, results, strict=True)])
        if whole and by_pointer:
            b.store(whole, b.function.parameters[0], whole.type.align)
        b.ret(None if by_pointer else whole)


def call_declared(declaration: Op, callee: Callee, b: Emitter, arguments: Sequence[Item]) -> list[Item]:
    c_interface = "llvm.emit_c_interface" in declaration.facts
    name = C_INTERFACE * c_interface + callee.name
    return call_outside(b, name, callee.inputs, callee.outputs, arguments, c_interface)


def call_outside(
    b: Emitter,
    target: str | Value,
    inputs: Sequence[Kind],
    outputs: Sequence[Kind],
    arguments: Sequence[Item],
    c_interface: bool = False,
) -> list[Item]:
    """Bufferized code may write to a tensor that it is given, so it gets a copy."""
    result, operands, copies = _result_type(outputs), list[Value](), list[View]()
    for kind, item in zip(inputs, arguments, strict=True):
        if isinstance(kind, Tensor) and isinstance(item, View):
            copies.append(item := item.stored(b))
        outer = to_outer(b, kind, item)
        if _has_descriptor(kind) and c_interface:
            operands.append(b.local(outer.type))
            b.store(outer, operands[-1])
        else:
            operands += _members(b, outer) if _has_descriptor(kind) else [outer]
    if c_interface and isinstance(result, StructType):
        b.call(target, VOID, slot := b.local(result), *operands)
        whole = b.load(result, slot, result.align)
    else:
        whole = b.call(target, result, *operands)
    returned = [from_outer(b, *pair) for pair in zip(outputs, unbundle(b, whole, len(outputs)), strict=True)]
    return as_tensors(b, outputs, returned, copies)


def as_tensors(
    b: Emitter, kinds: Sequence[Kind], returned: Sequence[Item], lent: Sequence[Item]
) -> list[Item]:
    """Make tensors of our own of what bufferized code returns, and free that and what it was `lent`."""
    pairs = list(zip(kinds, returned, strict=True))
    results = [as_array(item).stored(b) if isinstance(kind, Tensor) else item for kind, item in pairs]
    release(b, [*lent, *(item for kind, item in pairs if isinstance(kind, Tensor))])
    return results


def release(b: Emitter, spent: Sequence[Item], kept: Sequence[Item] = ()) -> None:
    """Free what a function has returned, which may be a global, an argument, or the same memory twice."""
    others = [NOT_ALLOCATED, *(item.allocation for item in kept if isinstance(item, View))]
    for view in (item for item in spent if isinstance(item, View)):
        differs = [b.compare("ne", view.allocation, other) for other in others]
        with b.when(reduce(partial(b.binary, "and"), differs)):
            view.free(b)
        others.append(view.allocation)
