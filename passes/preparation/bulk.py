"""Spells out what `memcpy`, `memset` and string functions do, as typed loads and phantom stores.

The call stays and does the primal work. A phantom store is analysed and differentiated like any
other, and then dropped. So copies need no derivative rules of their own.
"""

import re
from collections.abc import Callable, Sequence
from math import lcm

from enzympy.analysis import kinds
from enzympy.analysis.kinds import Lane
from enzympy.analysis.regions import Place, resolve
from enzympy.ir import edit, types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, number, zero
from enzympy.ir.types import I8, I64, PTR
from enzympy.ir.values import Constant, Instruction, Value
from enzympy.passes.calls.results import sret_type
from enzympy.passes.facts.layout import Layout, known_multiple
from enzympy.passes.preparation import structure
from enzympy.passes.typeanalysis import Types
from enzympy.rules import library
from enzympy.rules.library import Effects, Role


def expand(analysis: Types) -> dict[Instruction, Instruction]:
    """Returns the phantom stores, each with the call that it stands for."""
    phantoms: dict[Instruction, Instruction] = {}
    for function in analysis.program.functions.values():
        blocks = len(function.blocks)
        for call in function.instructions():
            if call.is_call and (effects := analysis.program.effects(call)):
                _Expansion(analysis, call, phantoms).run(effects)
        if len(function.blocks) > blocks:
            structure.split_critical_edges(function)
    return phantoms


class _Expansion:
    def __init__(self, analysis: Types, call: Instruction, phantoms: dict[Instruction, Instruction]) -> None:
        self.analysis, self.call, self.phantoms = analysis, call, phantoms
        self.b = Builder(analysis.program.module, call.block, call)
        self.target = call.operands[0]
        self.source: Value | None = None
        self.byte: Value = zero(I8)

    def run(self, effects: Effects) -> None:
        arguments = self.call.arguments
        if effects.role is Role.COPY:
            self.source = arguments[1]
        elif effects.role is Role.FILL and isinstance(arguments[1], Constant):
            self.byte = arguments[1]
        if effects.size and effects.writes:
            self.target, length = arguments[effects.writes[0]], arguments[effects.size[0]]
            for factor in effects.size[1:]:
                length = self.b.mul(length, arguments[factor])
            self._range(length)
        elif effects is library.STRING_METHOD:
            # The pointer to its characters may change, and the new one has no twin.
            for string in _strings(self.call):
                self.target = string
                self._step(zero(I64), [Lane(0, PTR.size, None, True, True)], kinds.declared(PTR))
        elif effects.role is Role.INERT and (result := sret_type(self.b, self.call.argument_attributes(0))):
            self._range(number(I64, result.size))  # What was there before leaves nothing in the shadow.

    def _places(self) -> list[Place]:
        return [self.analysis.layout.place(address) for address in (self.target, self.source) if address]

    def _known(self, size: int) -> int:
        first, *second = (self.analysis.in_memory(place, size) for place in self._places())
        return first | sum(second)

    def _range(self, length: Value) -> None:
        size = integer_of(length)
        if size is not None and size <= Layout.SMALL_COPY:
            known = self.analysis.of(self.call) if self.source else self._known(size)
            self._step(zero(I64), kinds.lanes(known, size), known)
            return
        length = self.b.resize(length, I64)
        stride = self._places()[0][0].stride or 1
        period = lcm(stride, 8)
        lanes = kinds.lanes(self._known(period), period)
        if len({lane._replace(offset=0) for lane in lanes}) == 1 and stride <= lanes[0].size:
            period, lanes = lanes[0].size, lanes[:1]
        exact = (len(lanes) == 1 and stride == period) or known_multiple(length) % period == 0
        whole = self.b.binary("udiv", length, period)
        parts: list[tuple[Value, int, Value, Sequence[Lane]]] = [(whole, period, zero(I64), lanes)]
        if not exact:
            rest = self.b.binary("urem", length, period)
            parts.append((rest, 1, self.b.sub(length, rest), ()))
        self._loops(parts)

    def _loops(self, parts: Sequence[tuple[Value, int, Value, Sequence[Lane]]]) -> None:
        b, head = self.b, self.call.block
        rest = edit.split_before(self.call)
        last_blocks = self.analysis.program.last_blocks
        if last_blocks.get(head.function) is head:
            last_blocks[head.function] = rest
        b.at_end(head)

        def sweep(downwards: bool) -> None:
            for count, period, start, lanes in reversed(parts) if downwards else parts:

                def body(index: Value) -> None:
                    index = b.sub(b.sub(count, 1), index) if downwards else index  # noqa: B023
                    self._element(b.add(start, b.binary("mul", index, period, "nuw nsw")), period, lanes)  # noqa: B023

                _count(b, count, body)
            b.jump(rest)

        if self.source and "memmove" in self.call.callee:
            with b.when(b.compare("ugt", self.target, self.source)):
                sweep(downwards=True)
        sweep(downwards=False)

    def _element(self, offset: Value, period: int, lanes: Sequence[Lane]) -> None:
        if lanes:
            self._step(offset, lanes, self._known(period))
            return
        # A last, incomplete element: its bytes can be any of the element's.
        stride = self._places()[0][0].stride or 1
        loose = kinds.wrapped(self._known(stride), 1) & (
            kinds.INTEGER | kinds.FLOAT_BYTE | kinds.POINTER_BYTE
        )
        self._step(offset, kinds.lanes(loose, 1), loose)

    def _step(self, offset: Value, lanes: Sequence[Lane], known: int) -> None:
        """All loads come before the stores, in case the ranges overlap."""
        b, places = self.b, self._places()
        values: list[Value] = []
        for lane in lanes:
            type_ = lane.float_type if lane.float_type and lane.float_type.size == lane.size else None
            own = type_ if type_ and not lane.may_be_pointer else types.integer(8 * lane.size)
            if not self.source:
                byte = (integer_of(self.byte) or 0) % 256
                values.append(number(types.integer(8 * lane.size), int.from_bytes([byte] * lane.size)))
                continue
            load = b.load(own, b.index(b.index(self.source, offset), lane.offset), 1 if not type_ else 0)
            self.analysis.add_access(
                load, resolve(places[1], lane.offset), kinds.part(known, lane.offset, lane.size)
            )
            values.append(load)
        for lane, value in zip(lanes, values, strict=True):
            store = b.store(
                value, b.index(b.index(self.target, offset), lane.offset), 1 if value.type.is_integer else 0
            )
            self.analysis.add_access(store, resolve(places[0], lane.offset), 0)
            store.metadata = {kind: node for kind, node in self.call.metadata.items() if kind == "dbg"}
            self.phantoms[store] = self.call


def _count(b: Builder, count: Value, body: Callable[[Value], None]) -> None:
    """A counted loop in the normal form of `structure`."""
    with b.when(b.compare("ne", count, 0)):
        before, loop, after = b.block, b.new_block("copy"), b.new_block("copied")
        b.jump(loop)
        index = b.phi(loop, I64)
        b.at_end(loop)
        body(index)
        following = b.binary("add", index, 1, "nuw nsw")
        index.set_incoming([(zero(I64), before), (following, loop)])
        b.branch(b.compare("ne", following, count), loop, after)
        b.at_end(after)


def _strings(call: Instruction) -> list[Value]:
    """The arguments that have the size of a `std::string` in either library, or take the result."""
    string = re.compile(r"dereferenceable\((24|32)\)|sret")
    return [each for n, each in enumerate(call.arguments) if string.search(call.argument_attributes(n))]
