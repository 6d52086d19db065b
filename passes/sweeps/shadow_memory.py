"""Reads and writes the shadow of the memory that a load or store accesses."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from enzympy.analysis.addresses import base_of
from enzympy.analysis.kinds import Lane, uniform_float
from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.types import I1, Type
from enzympy.ir.values import Instruction, Value
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.passes.sweeps import linear
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.runtime import ghosts


class Segment(NamedTuple):
    """A part of an access whose bytes are all treated alike."""

    lane: Lane
    type: Type
    lanes: Sequence[Lane]
    """The lanes inside, counted from the start of the segment."""

    def of(self, b: Builder, value: Value) -> Value:
        return value if value.type is self.type else b.reinterpret(linear.cut(b, value, self.lane), self.type)


class Place(NamedTuple):
    primal: Value
    twin: Value
    offset: int
    align: int
    """A shadow may be less aligned than its primal."""


def segments_of(type_: Type, lanes: tuple[Lane, ...]) -> list[Segment]:
    first = lanes[0]
    alike = all(lane[2:] == first[2:] for lane in lanes)
    if alike and (
        first.is_integer or (uniform_float(lanes) and not first.may_be_pointer) or not first.may_be_float
    ):
        return [Segment(first._replace(size=type_.size), type_, lanes)]
    return [Segment(lane, types.integer(8 * lane.size), [lane._replace(offset=0)]) for lane in lanes]


def join_segments(b: Builder, type_: Type, parts: Sequence[Value], segments: Sequence[Segment]) -> Value:
    if parts[0].type is type_:
        return parts[0]
    return linear.assemble(b, type_, parts, [segment.lane for segment in segments])


class ShadowMemory:
    def __init__(self, derivation: Derivation, twins: Callable[[Value], list[Value]], entry: Builder) -> None:
        self.derivation, self.activities, self._twins = derivation, derivation.activities, twins
        self._entry = entry.block
        self._checks: dict[tuple[Value, int], Value] = {}

    def segments(self, access: Instruction) -> list[Segment]:
        return segments_of(accessed(access).type, self.derivation.types.access_lanes(access))

    def read(self, b: Builder, access: Instruction, direction: int, segment: Segment) -> Instruction:
        return self._access(b, access, direction, segment, None)

    def write(
        self, b: Builder, access: Instruction, direction: int, segment: Segment, value: Value
    ) -> Instruction:
        return self._access(b, access, direction, segment, value)

    def _access(
        self, b: Builder, access: Instruction, direction: int, segment: Segment, value: Value | None
    ) -> Instruction:
        pointer, offset = address_of(access), segment.lane.offset
        align = min(access.align, segment.type.scalar.align, offset & -offset or 8, 8)
        place = Place(pointer, self._twins(pointer)[direction], offset, align)
        return self.access(b, pointer, direction, place, segment.type, value)

    def access(
        self, b: Builder, pointer: Value, direction: int, place: Place, type_: Type, value: Value | None
    ) -> Instruction:
        """Load from a shadow, or store `value`, at a place in the object that `pointer` leads into."""
        primal, twin, offset, align = place
        shadow = b.index(twin, offset)
        has_ghost = self.activities.may_have_ghost(pointer)
        if has_ghost or self.activities.may_lack_shadow(pointer):
            # Each direction has ghosts of its own, at addresses that no real memory has.
            key = b.index(primal, offset + (direction << 52)) if has_ghost else None
            has_shadow = self.has_shadow(pointer, direction)
            made = ghosts.access(b, type_, align, shadow, has_shadow, key, value)
            self.derivation.guards[made] = pointer, align
        else:
            made = b.store(value, shadow, align) if value else b.load(type_, shadow, align)
        return made if has_ghost else self.derivation.scopes.tag_like(made, "shadow", pointer)

    def has_shadow(self, pointer: Value, direction: int) -> Value:
        """Tested where the pointer's base is defined, which is usually outside the loops that use it."""
        base = base_of(pointer)
        twin = self._twins(base)[direction]
        if twin is base:
            return zero(I1)
        if (base, direction) not in self._checks:
            b = Builder(self.derivation.module, self._entry, self._entry.body_start)
            self._checks[base, direction] = (b.after(twin) if isinstance(twin, Instruction) else b).compare(
                "ne", base, twin
            )
        return self._checks[base, direction]
