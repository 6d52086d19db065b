"""Fits what a derivative returns to the type that its call site declared."""

import re
from collections.abc import Iterator

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import poison, zero
from enzympy.ir.module import Module
from enzympy.ir.types import Path, StructType, Type, VectorType
from enzympy.ir.values import Instruction, Value
from enzympy.passes.locations import Refusal


def pointee_type(module: Module, attributes: str, kind: str) -> Type | None:
    """The type in an attribute such as `sret(T)` or `byval(T)`."""
    found = re.search(rf"\b{kind}\((.*)\)", attributes)
    return module.parse_type(found[1]) if found else None


def sret_type(b: Builder, attributes: str) -> Type | None:
    return pointee_type(b.module, attributes, "sret")


def buffer_for(b: Builder, type_: Type) -> Value:
    buffer = b.local(type_)
    buffer.suffix = ", align 64"  # The type does not show `alignas`.
    return buffer


def _paths(type_: Type) -> list[Path]:
    return [
        (*path, *lane)
        for path, _, leaf in type_.leaves()
        for lane in ([(n,) for n in range(leaf.count)] if isinstance(leaf, VectorType) else [()])
    ]


def scalar_types(type_: Type) -> list[Type]:
    """What a type holds, however an ABI has grouped it."""
    return [type_.at(path)[1] for path in _paths(type_)]


def scalars(b: Builder, value: Value) -> list[Value]:
    return [b.extract(value, *path) for path in _paths(value.type)]


def assemble(b: Builder, type_: Type, parts: Iterator[Value]) -> Value:
    """A value made of the next scalars."""
    whole: Value = zero(type_)
    for path in _paths(type_):
        whole = b.replace(whole, path, next(parts))
    return whole


def same_bytes(b: Builder, value: Value, type_: Type) -> Value:
    """The start of a value as another type, or the value as the start of a larger one."""
    if value.type is type_:
        return value
    slot = b.local(max(type_, value.type, key=lambda each: each.size))
    b.store(value, slot, 1)
    return b.load(type_, slot, 1)


def fit(b: Builder, result: Value | None, call: Instruction, may_drop: bool = True) -> Value:
    """The value to use for `call`. With `may_drop`, a declared scalar takes just the first member."""
    declared, buffer = call.type, sret_type(b, call.argument_attributes(0))
    if not result or not result.type.size or not (declared.size or buffer):
        return poison(declared)
    if buffer and buffer.size >= result.type.size:
        b.store(result, call.operands[0], 1)
        return poison(declared)
    ours, theirs = scalar_types(result.type), scalar_types(declared)
    if ours == theirs:
        return result if result.type is declared else assemble(b, declared, iter(scalars(b, result)))
    if len(ours) == 1 and ours[0].is_float and ours[0].size < 8 and theirs == [types.DOUBLE]:
        return assemble(b, declared, (b.resize(part, types.DOUBLE) for part in scalars(b, result)))
    first = result.type.fields[0] if isinstance(result.type, StructType) else None
    if may_drop and first and (first is declared or (first is types.FLOAT and declared is types.DOUBLE)):
        return fit(b, b.extract(result, 0), call)
    # An ABI may return a small struct as integers, but never turns floats of one size into another.
    floats = [{each for each in side if each.is_float} for side in (ours, theirs)]
    roomy = declared.size == result.type.size or (not may_drop and declared.size > result.type.size)
    if roomy and (floats[1] <= floats[0] or not may_drop or declared.size <= 8):
        return same_bytes(b, result, declared)
    raise Refusal(
        f"the derivative returns {result.type}, but @{call.callee} is declared with {buffer or declared}",
        at=call,
        hint="declare a variant of it, such as with a suffix, whose result has the same members",
    )
