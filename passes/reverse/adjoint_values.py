"""The running adjoints of a function's values while its reverse is emitted.

Within a block they are SSA values. Those that cross blocks live in stack slots, which LLVM turns
into phis. A term that covers only some bytes of a float cannot be added as a float: such fragments
are put together first.
"""

from typing import NamedTuple

from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.types import IntType, VectorType
from enzympy.ir.values import Instruction, Value
from enzympy.passes.sweeps.linear import is_zero
from enzympy.passes.sweeps.sweep import Sweep
from enzympy.runtime.helpers import fail_if

WHOLE = -1


class Part(NamedTuple):
    adjoint: Value
    covered: int
    """A bit for each byte that it has, or WHOLE."""


class AdjointValues:
    def __init__(self, forward: Sweep, b: Builder) -> None:
        self.forward, self.b, self.width = forward, b, forward.width
        # Each key is a value, and whether these are its fragments.
        self._pending: dict[tuple[Value, bool], Part] = {}
        self._slots: dict[tuple[Value, bool], Instruction] = {}
        self._covered_in_slot: dict[Value, int] = {}
        self._filled: dict[Value, int] = {}
        """The bytes of each pending adjoint that may be other than zero."""

    def add(self, value: Value, term: Value, covered: int = WHOLE) -> None:
        if not self.forward.activities.is_active(value) or is_zero(term):
            return
        part = Part(term, covered)
        if self._cuts_a_float(value, covered):
            earlier = self._pending.pop((value, True), None)
            part = self._join(earlier, part) if earlier else part
            if self._cuts_a_float(value, part.covered):
                self._pending[value, True] = part
                return
        earlier = self._pending.get((value, False))
        filled = self._filled[value] if earlier else 0
        if not earlier:
            total = part.adjoint
        elif lanes := self._blend(value, filled, covered):
            total = self.b.shuffle(earlier.adjoint, part.adjoint, lanes)
        else:
            total = self.forward.add(self.b, value, earlier.adjoint, part.adjoint)
        self._pending[value, False], self._filled[value] = Part(total, WHOLE), filled | covered

    def _blend(self, value: Value, first: int, second: int) -> list[int] | None:
        """The shuffle that adds two terms of a vector, if their bytes are in different lanes."""
        type_ = value.type
        if not isinstance(type_, VectorType) or not type_.is_float or self.width.count > 1:
            return None
        spans = [(1 << type_.element.size) - 1 << n * type_.element.size for n in range(type_.count)]
        if any(first & span and second & span for span in spans):
            return None
        return [n + type_.count * bool(second & span) for n, span in enumerate(spans)]

    def flush(self) -> None:
        """End a block."""
        for (value, fragments), part in self._pending.items():
            slot = self.slot(value, fragments)
            saved = self.b.load(slot.element, slot)
            if fragments:
                self._covered_in_slot[value] = self._covered_in_slot.get(value, 0) | part.covered
                self.b.store(self._join(Part(saved, WHOLE), part).adjoint, slot)
            else:
                self.b.store(self.forward.add(self.b, value, saved, part.adjoint), slot)
        self._pending.clear()

    def slot(self, value: Value, fragments: bool = False) -> Instruction:
        if (value, fragments) not in self._slots:
            nothing = self.width.zero(value.type)
            self._slots[value, fragments] = self.b.local(nothing.type, "d" + value.name, nothing)
        return self._slots[value, fragments]

    def take_parts(self, value: Value) -> list[Part]:
        """All that a value has gathered. It starts from zero again in the iteration before."""
        for fragments in (True, False):
            if slot := self._slots.get((value, fragments)):
                saved = self.b.load(slot.element, slot)
                self.b.store(zero(slot.element), slot)
                self.add(value, saved, self._covered_in_slot.get(value, 1) if fragments else WHOLE)
        return [part for fragments in (False, True) if (part := self._pending.pop((value, fragments), None))]

    def take(self, value: Value) -> Value:
        total = self.width.zero(value.type)
        for part in self.take_parts(value):
            total = self.forward.add(self.b, value, total, part.adjoint)
        return total

    def _cuts_a_float(self, value: Value, covered: int) -> bool:
        if covered == WHOLE or not isinstance(value.type.scalar, IntType):
            return False
        spans = (
            ((1 << lane.size) - 1) << lane.offset
            for lane in self.forward.types.lanes(value)
            if lane.may_be_float
        )
        return any(covered & span not in (0, span) for span in spans)

    def _join(self, first: Part, second: Part) -> Part:
        b = self.b

        def one(old: Value, new: Value) -> Value:
            if shared := first.covered & second.covered:
                mask = sum(255 << 8 * byte for byte in range(old.type.size) if shared >> byte & 1)
                both = [b.compare("ne", b.binary("and", b.bits(each), mask), 0) for each in (old, new)]
                where = self.forward.program.position(None)
                message = f"{where}: part of a float is used twice; copy it whole, as float or double"
                fail_if(b, b.binary("and", both[0], both[1]), message)
            return b.binary("or", old, new)

        return Part(self.width.each(b, one, first.adjoint, second.adjoint), first.covered | second.covered)
