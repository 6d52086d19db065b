"""What bytes are known to hold, as a set of flags for each byte, packed into one int."""

from functools import cache
from typing import NamedTuple

from enzympy.ir.types import DOUBLE, FLOATS, FloatType, Type, VectorType

BYTE = 16
"""Bits of the int that describe one byte."""

INTEGER, POINTER_BYTE, FLOAT_BYTE, POINTER_START = 1, 2, 4, 8
FLOAT_START = {type_: 16 << index for index, type_ in enumerate(FLOATS)}
SWAPPED = 16 << len(FLOATS)
"""A byte of a float in the other byte order. Its derivative can be moved, but not added."""


class Lane(NamedTuple):
    """Bytes that are handled as one. Several kinds can be possible; none means unknown."""

    offset: int
    size: int
    float_type: FloatType | None
    """The one float type that the lane can hold, if there is one."""
    may_be_float: bool
    may_be_pointer: bool

    @property
    def is_integer(self) -> bool:
        return not self.may_be_float and not self.may_be_pointer


@cache
def repeated(pattern: int, period: int, size: int) -> int:
    """The first `period` bytes of `pattern`, repeated over `size` bytes."""
    while period < size:
        pattern, period = pattern | pattern << BYTE * period, 2 * period
    return part(pattern, 0, size)


def every_byte(flags: int, size: int) -> int:
    return repeated(flags, 1, size)


def part(kinds: int, offset: int, size: int) -> int:
    return kinds >> BYTE * offset & (1 << BYTE * size) - 1


def moved(source: int, target: int, size: int, kinds: int) -> int:
    return part(kinds, source, size) << BYTE * target


def swapped(width: int, size: int, kinds: int) -> int:
    """With the order reversed within each `width` bytes."""
    starts, result = sum(FLOAT_START.values()), 0
    for offset in range(0, size, width):
        mark = SWAPPED if wrapped(part(kinds, offset, width), 1) & starts else 0
        for byte in range(width):
            flags = part(kinds, offset + byte, 1) & ~(starts | SWAPPED) | mark
            result |= flags << BYTE * (offset + width - 1 - byte)
    return result


def wrapped(kinds: int, period: int) -> int:
    """Every `period` bytes laid on top of each other."""
    while (count := -(-kinds.bit_length() // (BYTE * period))) > 1:
        half = (count + 1) // 2 * period
        kinds = part(kinds, 0, half) | kinds >> BYTE * half
    return kinds


@cache
def declared(type_: Type) -> int:
    """The kinds that a type names."""
    kinds = 0
    for _, offset, leaf in type_.leaves():
        scalar = leaf.scalar
        if isinstance(scalar, FloatType):
            pattern = FLOAT_START[scalar] | every_byte(FLOAT_BYTE, scalar.size)
        elif scalar.is_pointer:
            pattern = POINTER_START | every_byte(POINTER_BYTE, 8)
        else:
            pattern = every_byte(INTEGER, scalar.size)
        kinds |= (repeated(pattern, scalar.size, leaf.size) if isinstance(leaf, VectorType) else pattern) << (
            BYTE * offset
        )
    return kinds


@cache
def lanes(kinds: int, size: int, preferred: Type | None = None) -> tuple[Lane, ...]:
    """Cut `size` bytes into lanes. `preferred` settles a choice between float types."""
    found, offset = [], 0
    while offset < size:
        flags, room = part(kinds, offset, 1), size - offset
        floats = [type_ for type_, flag in FLOAT_START.items() if flags & flag and type_.size <= room]
        if isinstance(preferred, FloatType) and preferred in floats:
            floats = [preferred]
        width = max([type_.size for type_ in floats] + [8 if flags & POINTER_START and room >= 8 else 0])
        if not width:
            # Integers, parts of something larger, or bytes that nothing is known about.
            width = next(
                w
                for w in (8, 4, 2, 1)
                if (w <= room and not offset % w and part(kinds, offset, w) == every_byte(flags, w)) or w == 1
            )
        seen = wrapped(part(kinds, offset, width), 1)
        if seen & SWAPPED:
            found += [Lane(offset + byte, 1, None, True, bool(seen & POINTER_BYTE)) for byte in range(width)]
            offset += width
            continue
        may_be_float = bool(seen & FLOAT_BYTE) or not seen
        may_be_pointer = bool(seen & POINTER_BYTE) or (not seen and width == 8)
        inside = [type_ for type_, flag in FLOAT_START.items() if seen & flag and not width % type_.size]
        chosen = floats if floats == [preferred] else inside if len(floats) <= 1 else []
        found.append(
            Lane(offset, width, chosen[0] if len(chosen) == 1 else None, may_be_float, may_be_pointer)
        )
        offset += width
    return tuple(found)


def uniform_float(cut: tuple[Lane, ...]) -> FloatType | None:
    """The float type that every lane holds, if there is one."""
    return cut[0].float_type if len({lane.float_type for lane in cut}) == 1 else None


def float_types(kinds: int) -> list[FloatType]:
    seen = wrapped(kinds, 1)
    return [type_ for type_, flag in FLOAT_START.items() if seen & flag]


def settled(kinds: int, exact: int, size: int) -> int:
    """Take the float type of each word that may hold several from `exact`, which knows fewer words."""
    starts = every_byte(sum(FLOAT_START.values()), 8)
    for offset in range(0, size - 7, 8):
        word, better = part(kinds, offset, 8), part(exact, offset, 8) & starts
        # What has no offset of its own is an element of an array; of doubles, if no double is misaligned.
        if len(float_types(word)) > 1 and (better or not part(word, 4, 1) & FLOAT_START[DOUBLE]):
            kinds = kinds & ~(starts << BYTE * offset) | (better or FLOAT_START[DOUBLE]) << BYTE * offset
    return kinds
