"""What a program says about the types in its memory.

The analysis reads one form, the call `__enzyme_double(p, bytes)` and its siblings. Attributes and
metadata are spelled out as such calls, which stay with the pointer whatever the optimiser does.
"""

import re

from enzympy.analysis.typetree import EVERY, Kind, TypeTree
from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of
from enzympy.ir.types import PTR, VOID, Type
from enzympy.ir.values import Instruction, Value

_TYPES: dict[str, Type] = {"double": types.DOUBLE, "float": types.FLOAT, "integer": types.I8, "pointer": PTR}
_IN_TREES = {Kind.DOUBLE: "double", Kind.FLOAT: "float", Kind.INTEGER: "integer", Kind.POINTER: "pointer"}
CALL = re.compile("__enzyme_(" + "|".join(_TYPES) + ")")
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
        if tree := _in_attributes(instruction.flags + prefix):
            _hint(b.after(instruction), instruction, tree)
    if (node := instruction.metadata.pop("enzyme_type", None)) and instruction.type is PTR:
        _hint(b.after(instruction), instruction, TypeTree.from_metadata(node, module.metadata))
    if (node := instruction.metadata.pop("enzyme_truetype", None)) and instruction.arguments[2:]:
        starts = [
            (int(at), name) for name, at in re.findall(r'!"([^"]*)", i\d+ (\d+)', module.metadata[node])
        ]
        ends = [*(at for at, _ in starts[1:]), integer_of(instruction.operands[2])]
        for (start, name), end in zip(starts, ends, strict=False):
            for address in instruction.operands[:2]:
                _declare(b.at(instruction), address, start, Kind.parse(name), end - start if end else EVERY)


def _in_attributes(attributes: str) -> TypeTree:
    tree = TypeTree()
    for text in re.findall(r'"enzyme_type"="([^"]*)"', attributes):
        tree.merge(TypeTree.parse(text.replace(" ", "")), pointer_is_integer=True)
    return tree


def _hint(b: Builder, pointer: Value, tree: TypeTree) -> None:
    for path, kind in tree.data0():
        if len(path) == 1:
            _declare(b, pointer, max(path[0], 0), kind, EVERY if path[0] == EVERY else None)


def _declare(b: Builder, pointer: Value, offset: int, kind: Kind, size: int | None) -> None:
    if pointer.type is PTR and (name := _IN_TREES.get(kind)):
        address = b.index(pointer, offset)
        b.call(f"__enzyme_{name}.hint", VOID, address, size or _TYPES[name].size, suffix="nounwind")
