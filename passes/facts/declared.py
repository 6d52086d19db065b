"""What the front end declared about memory: TBAA tags and the types of local variables."""

import re
from collections.abc import Iterator

from enzympy.analysis import kinds
from enzympy.ir import types
from enzympy.ir.module import Module
from enzympy.ir.parser import offset_terms
from enzympy.ir.types import ArrayType, FloatType, StructType, Type
from enzympy.ir.values import Instruction, Value

_TBAA_TYPES: dict[str, Type] = {
    "double": types.DOUBLE,
    "float": types.FLOAT,
    "_Float16": types.HALF,
    "__bf16": types.BFLOAT,
    **dict.fromkeys(["bool", "_Bool"], types.I8),
    "short": types.I16,
    "int": types.I32,
    **dict.fromkeys(["long", "long long"], types.I64),
}


def tbaa_type(module: Module, tag: str | None) -> tuple[Type | None, bool]:
    """The scalar type that a TBAA tag names, and whether it is a member of a struct."""
    nodes = re.findall(r"!\d+", module.metadata.get(tag or "", ""))
    name = re.search(r'!"([^"]*)"', module.metadata[nodes[1]]) if len(nodes) > 1 else None
    if not name:
        return None, False
    pointer = name[1].endswith(" pointer") or re.match(r"p\d+ ", name[1])
    return types.PTR if pointer else _TBAA_TYPES.get(name[1]), nodes[0] != nodes[1]


def scalar_tag(module: Module, tag: str | None) -> str | None:
    """The tag for any access of the type that a tag names, whatever struct it is in."""
    nodes = re.findall(r"!\d+", module.metadata.get(tag or "", ""))
    return module.node(f"!{{{nodes[1]}, {nodes[1]}, i64 0}}") if tbaa_type(module, tag)[0] else None


def copied_members(module: Module, copy: Instruction) -> Iterator[tuple[int, int, Type]]:
    """The offset, size and type of the scalar members that a copy of a struct lists."""
    listed = module.metadata.get(copy.metadata.get("tbaa.struct", ""), "")
    for offset, size, tag in re.findall(r"i64 (\d+), i64 (\d+), (!\d+)", listed):
        if scalar := tbaa_type(module, tag)[0]:
            yield int(offset), int(size), scalar


def local_floats(pointer: Value, size: int) -> Iterator[tuple[int, FloatType]]:
    """The floats that a local variable declares in the bytes at `pointer`, with their offsets."""
    start = 0
    while isinstance(pointer, Instruction) and pointer.opcode == "getelementptr":
        constant, terms = offset_terms(pointer)
        if terms:
            return
        pointer, start = pointer.operands[0], start + constant
    if isinstance(pointer, Instruction) and pointer.opcode == "alloca" and pointer.element.is_aggregate:
        yield from _floats(pointer.element, -start, size)


def _floats(type_: Type, offset: int, size: int) -> Iterator[tuple[int, FloatType]]:
    if isinstance(type_, FloatType) and 0 <= offset <= size - type_.size:
        yield offset, type_
    elif isinstance(type_, ArrayType) and (stride := type_.element.stride):
        for index in range(max(-offset // stride, 0), min((size - offset) // stride + 1, type_.count)):
            yield from _floats(type_.element, offset + index * stride, size)
    elif isinstance(type_, StructType) and "union" not in type_.text:
        for field, at in zip(type_.fields, type_.offsets, strict=True):
            yield from _floats(field, offset + at, size)


def ruled_out(floats: list[tuple[int, FloatType]]) -> int:
    """The kinds that say a word with one of these floats holds a float of another type."""
    mask = 0
    for offset, type_ in floats:
        others = sum(flag for other, flag in kinds.FLOAT_START.items() if other is not type_)
        mask |= kinds.every_byte(others, 8) << kinds.BYTE * (offset & -8)
    return mask
