"""What a program says about the types in its memory.

The analysis reads one form, the call `__enzyme_double(p, bytes)` and its siblings. Attributes and
metadata are spelled out as such calls, which stay with the pointer whatever the optimiser does.
"""

import re
from collections.abc import Iterator

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of
from enzympy.ir.module import Module
from enzympy.ir.types import PTR, VOID, Type
from enzympy.ir.values import Instruction, Value

_TYPES: dict[str, Type] = {"double": types.DOUBLE, "float": types.FLOAT, "integer": types.I8, "pointer": PTR}
_IN_TREES = {"Float@double": "double", "Float@float": "float", "Integer": "integer", "Pointer": "pointer"}
CALL = re.compile("__enzyme_(" + "|".join(_TYPES) + ")")
_EVERY_OFFSET = -1
_UNBOUNDED = 512
"""More bytes than the analysis tells apart, so that the type is taken to repeat."""


def declared_by(call: Instruction) -> tuple[Type, int] | None:
    """The type and the number of bytes that a call such as `__enzyme_double(p, n)` declares."""
    found = CALL.search(call.callee)
    if not found or not call.arguments or not call.operands[0].type.is_pointer:
        return None
    type_ = _TYPES[found[1]]
    size = integer_of(call.operands[1]) if call.arguments[1:] else type_.size
    return type_, size if size and 0 < size < _UNBOUNDED else _UNBOUNDED


def spell_out(b: Builder, instruction: Instruction) -> None:
    module = b.module
    if instruction.is_call:
        known = module.is_function(instruction.callee)
        declared = [p.attributes for p in module.declaration(instruction.callee).parameters] if known else []
        for index, argument in enumerate(instruction.arguments):
            attributes = instruction.argument_attributes(index) + "".join(declared[index : index + 1])
            _hint(b.at(instruction), argument, _in_attributes(attributes))
        prefix = module.declaration(instruction.callee).prefix if known else ""
        if facts := _in_attributes(instruction.flags + prefix):
            _hint(b.after(instruction), instruction, facts)
    if node := instruction.metadata.pop("enzyme_type", None):
        facts = [(path[1], name) for path, name in _walk(module, node, ()) if len(path) == 2]
        if instruction.type is PTR:
            _hint(b.after(instruction), instruction, facts)
    if (node := instruction.metadata.pop("enzyme_truetype", None)) and instruction.arguments[2:]:
        starts = [
            (int(at), name) for name, at in re.findall(r'!"([^"]*)", i\d+ (\d+)', module.metadata[node])
        ]
        ends = [*(at for at, _ in starts[1:]), integer_of(instruction.operands[2])]
        for (start, name), end in zip(starts, ends, strict=False):
            for address in instruction.operands[:2]:
                _declare(b.at(instruction), address, start, name, end - start if end else _EVERY_OFFSET)


def _in_attributes(attributes: str) -> list[tuple[int, str]]:
    """The offsets and types that an `"enzyme_type"` gives for what a pointer leads to."""
    trees = "".join(re.findall(r'"enzyme_type"="([^"]*)"', attributes))
    return [(int(offset), name) for offset, name in re.findall(r"\[(?:-1|0),(-?\d+)\]:([\w@]+)", trees)]


def _walk(module: Module, node: str, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], str]]:
    body = module.metadata.get(node, "")
    if name := re.match(r'!\{!"([^"]*)"', body):
        yield path, name[1]
    for offset, child in re.findall(r"i\d+ (-?\d+), (!\d+)", body) if len(path) < 2 else ():
        yield from _walk(module, child, (*path, int(offset)))


def _hint(b: Builder, pointer: Value, facts: list[tuple[int, str]]) -> None:
    for offset, name in facts:
        _declare(b, pointer, max(offset, 0), name, _EVERY_OFFSET if offset < 0 else None)


def _declare(b: Builder, pointer: Value, offset: int, name: str, size: int | None) -> None:
    if pointer.type is PTR and (kind := _IN_TREES.get(name)):
        b.call(
            f"__enzyme_{kind}.hint",
            VOID,
            b.index(pointer, offset),
            size or _TYPES[kind].size,
            suffix="nounwind",
        )
