"""Fits what a derivative returns to the type that its call site declared."""

import re

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import poison
from enzympy.ir.types import Path, StructType, Type, VectorType
from enzympy.ir.values import Instruction, Value
from enzympy.passes.locations import Refusal


def sret_type(b: Builder, attributes: str) -> Type | None:
    found = re.search(r"\bsret\((.*)\)", attributes)
    return b.module.parse_type(found[1]) if found else None


def _scalars(type_: Type) -> list[tuple[Path, Type]]:
    return [
        ((*path, *lane), leaf.scalar)
        for path, _, leaf in type_.leaves()
        for lane in ([(n,) for n in range(leaf.count)] if isinstance(leaf, VectorType) else [()])
    ]


def fit(b: Builder, result: Value | None, call: Instruction, may_drop: bool = True) -> Value:
    """The value to use for `call`. With `may_drop`, a declared scalar takes just the first member."""
    declared, buffer = call.type, sret_type(b, call.argument_attributes(0))
    if not result or not result.type.size or not (declared.size or buffer):
        return poison(declared)
    if buffer and buffer.size >= result.type.size:
        b.store(result, call.operands[0], 1)
        return poison(declared)
    ours, theirs = _scalars(result.type), _scalars(declared)
    promoted = len(ours) == len(theirs) == 1 and ours[0][1].is_float and theirs[0][1] is types.DOUBLE
    if [type_ for _, type_ in ours] == [type_ for _, type_ in theirs] or promoted:
        whole: Value = poison(declared)
        for (source, _), (target, type_) in zip(ours, theirs, strict=True):
            part = b.extract(result, *source)
            whole = b.replace(whole, target, b.resize(part, type_) if promoted else part)
        return whole
    first = result.type.fields[0] if isinstance(result.type, StructType) else None
    if may_drop and first and (first is declared or (first is types.FLOAT and declared is types.DOUBLE)):
        return fit(b, b.extract(result, 0), call)
    # An ABI may return a small struct as integers.
    packed = declared.is_aggregate or result.type.is_aggregate
    if packed and (declared.size == result.type.size or (not may_drop and declared.size > result.type.size)):
        slot = b.local(declared)
        b.store(result, slot, 1)
        return b.load(declared, slot, 1)
    reason = (
        f"the derivative returns {result.type}, but @{call.callee} is declared to return {buffer or declared}"
    )
    raise Refusal(
        reason,
        at=call,
        hint="declare a variant of it, such as with a suffix, whose result has the same members",
    )
