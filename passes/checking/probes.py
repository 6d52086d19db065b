"""Copies of a derivative that report each access, with the tag of its pointer (see `provenance`).

Within a function a tag is a value beside its pointer. It crosses memory and calls through a table.
"""

from collections.abc import Iterator
from functools import cache

from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import I64, PTR, Path, Type, VectorType
from enzympy.ir.values import Expression, Function, Instruction, Parameter, Symbol, Value
from enzympy.passes import linking
from enzympy.passes.checking import provenance
from enzympy.passes.checking.ledger import give_up_if
from enzympy.passes.preparation import attributes
from enzympy.rules import library
from enzympy.rules.library import Role
from enzympy.rules.terms import Term
from enzympy.runtime.helpers import PREFIX

_GUARDED_LOAD = PREFIX + "guarded.load"
_NONE = zero(I64)
_RESULT = 4
"""The place in the table through which results pass. Those of the arguments follow it."""
_LIKE_FIRST_OPERAND = ("getelementptr", "bitcast", "freeze", "ptrtoint", "inttoptr", "add", "and", "or")


def probe(module: Module, name: str, tags: dict[str, int]) -> str:
    """Copy a function and all that it calls. `tags` are those of global variables."""

    @cache
    def copy_of(original: str) -> str:
        module.symbols[fresh := module.fresh_name(original + ".probe")] = ""
        pending.append(original)
        return fresh

    pending: list[str] = []
    copy_of(name)
    for original in pending:
        function = module.function(original)
        function.name, function.suffix = copy_of(original), attributes.lasting(function)
        function.prefix = attributes.relinked(function.prefix, "internal")
        linking.strip_metadata(function)
        instructions = function.instructions()
        _Watcher(module, function, tags).watch(instructions)
        for call in (each for each in instructions if module.has_body(each.callee)):
            call.set_operand(-1, symbol(copy_of(call.callee), PTR))
            call.suffix = ""
        module.define(function)
    return copy_of(name)


def _scalars(type_: Type) -> Iterator[tuple[Path, int, Type]]:
    for path, offset, leaf in type_.leaves():
        if isinstance(leaf, VectorType):
            yield from (((*path, n), offset + n * leaf.scalar.size, leaf.scalar) for n in range(leaf.count))
        else:
            yield path, offset, leaf


def _may_have_tag(type_: Type) -> bool:
    return type_ in (PTR, I64)


class _Watcher:
    def __init__(self, module: Module, function: Function, globals_: dict[str, int]) -> None:
        self.module, self.function, self.globals = module, function, globals_
        self._tags: dict[Value, Value] = {}

    def watch(self, instructions: list[Instruction]) -> None:
        for call in (each for each in instructions if each.opcode == "invoke"):
            edit.split_edge(call.block, call.blocks[0])
        for each in instructions:
            if each.opcode == "load":
                self._load(each)
            elif each.opcode in ("store", "atomicrmw"):
                self._store(each, *(each.operands if each.opcode == "store" else each.operands[::-1]))
            elif each.opcode in ("insertvalue", "insertelement"):
                self._hand_over(each, 0, each.operands[1])
            elif each.opcode == "ret" and each.operands:
                self._hand_over(each, _RESULT, each.operands[0])
            elif each.is_call:
                self._call(each)
            elif each.opcode == "bitcast" and each.type.is_float:
                self._reinterpreted(each)

    def _before(self, instruction: Instruction) -> Builder:
        return Builder(self.module, instruction.block, instruction)

    def _tag(self, value: Value) -> Value:
        if isinstance(value, Symbol):
            return number(I64, self.globals.get(value.name, 0))
        if isinstance(value, Expression):
            return self._tag(value.instruction.operands[0])
        if not _may_have_tag(value.type) or not isinstance(value, Instruction | Parameter):
            return _NONE
        if value not in self._tags:
            self._tags[value] = (
                self._argument_tag(value) if isinstance(value, Parameter) else self._new(value)
            )
        return self._tags[value]

    def _argument_tag(self, parameter: Parameter) -> Value:
        b = self._before(next(iter(self.function.blocks[0])))
        place = _RESULT * (2 + self.function.parameters.index(parameter))
        return provenance.loaded(b, place, 0, b.bits(parameter))

    def _new(self, value: Instruction) -> Value:
        b, operands = self._before(value), value.operands
        if value.opcode in _LIKE_FIRST_OPERAND or value.callee.startswith("llvm.ptrmask"):
            return self._tag(operands[0])
        if value.opcode == "phi":
            self._tags[value] = phi = b.phi(value.block, I64)
            phi.set_incoming([(self._tag(each), block) for each, block in value.edges()])
            return phi
        if value.opcode == "select":
            yes, no = map(self._tag, operands[1:])
            return b.select(operands[0], yes, no)
        b.after(value)
        if value.opcode == "load" and operands[0].type is PTR:
            place_tag = self._tag(operands[0])
            return provenance.loaded(b, b.bits(operands[0]), place_tag, b.bits(value))
        if self.module.has_body(value.callee):
            return provenance.loaded(b, _RESULT, 0, b.bits(value))
        return provenance.recalled(b, b.bits(value)) if value.opcode.startswith("extract") else _NONE

    def _hand_over(self, at: Instruction, place: int, value: Value) -> None:
        if _may_have_tag(value.type):
            tag, b = self._tag(value), self._before(at)
            provenance.stored(b, place, b.emit("freeze", I64, b.bits(value)), tag)

    def _places(self, b: Builder, address: Value, type_: Type, writes: bool) -> Iterator[tuple[Path, Value]]:
        """Report the floats of an access, and yield the members that may be pointers."""
        tag = self._tag(address)
        for path, offset, scalar in _scalars(type_) if address.type is PTR else ():
            if scalar.is_float and tag is not _NONE:
                provenance.touch(b, b.add(b.bits(address), offset), tag, scalar.size, int(writes))
            elif _may_have_tag(scalar):
                yield path, b.add(b.bits(address), offset)

    def _load(self, load: Instruction) -> None:
        b, address = self._before(load).after(load), load.operands[0]
        for path, place in self._places(b, address, load.type, writes=False):
            if path:  # A plain pointer gets its tag when that is asked for.
                word = b.bits(b.extract(load, *path))
                provenance.stored(b, 0, word, provenance.loaded(b, place, self._tag(address), word))

    def _reinterpreted(self, cast: Instruction) -> None:
        """Floats that were read as an integer, as are the shadows of what is only copied."""
        read = cast.operands[0]
        if isinstance(read, Instruction) and (read.opcode == "load" or read.callee.startswith(_GUARDED_LOAD)):
            list(self._places(self._before(cast), read.operands[read.is_call], cast.type, writes=False))

    def _store(self, store: Instruction, value: Value, address: Value) -> None:
        tag, b = self._tag(value), self._before(store)
        for path, place in self._places(b, address, value.type, writes=True):
            word = b.emit("freeze", I64, b.bits(b.extract(value, *path)))
            provenance.stored(b, place, word, provenance.recalled(b, word) if path else tag)

    def _call(self, call: Instruction) -> None:
        if self.module.has_body(call.callee):
            for index, argument in enumerate(call.arguments):
                self._hand_over(call, _RESULT * (2 + index), argument)
            return
        effects = library.effects_of(call.callee)
        role, b = effects.role if effects else Role.UNKNOWN, self._before(call)
        tags = [self._tag(each) for each in call.arguments if each.type is PTR]
        if role is Role.COPY and len(tags) == 2:
            target, source, size = call.operands[:3]
            provenance.copied(b, b.bits(target), b.bits(source), tags[1], b.resize(size, I64))
        elif role is Role.FREE:
            self._stop_if(call, tags, -1, "it frees memory that an argument holds")
        elif role is Role.UNKNOWN:
            callee = f"@{call.callee}, which has no body" if call.callee else "a function pointer"
            self._stop_if(call, tags, 1, f"a shadow is passed to {callee}")

    def _stop_if(self, call: Instruction, tags: list[Value], mask: int, obstacle: str) -> None:
        for tag in (each for each in tags if each is not _NONE):
            b, rest = Builder(self.module, call.block), edit.split_before(call)
            give_up_if(b, ~(Term(b, tag) & mask).equals(0), obstacle)
            b.jump(rest)
