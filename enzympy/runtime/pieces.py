"""Sums of derivatives that arrive as raw bytes, without a type or in parts."""

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.types import PTR, VOID, FloatType
from enzympy.ir.values import Value
from enzympy.runtime import ghosts, tape
from enzympy.runtime.helpers import INLINE, PREFIX, fail_if, helper

MERGE = PREFIX + "merge"
_POSITIONS, _BEFORE, _ARRIVED, _WRITTEN, _CLASHED = range(5)


def is_significant(b: Builder, bits: Value) -> Value:
    """False for zero, and for the small integers that callers keep in shadows."""
    if bits.type.size < 4:
        return b.compare("ne", bits, 0)
    return b.compare("uge", b.add(bits, 1 << 20), 1 << 21)


def merge(outer: Builder, first: Value, second: Value, message: Value) -> Value:
    """Without a type, bytes can be moved to where there are none, but not added."""
    type_ = first.type
    with helper(outer.module, f"merge.{type_}", type_, [type_, type_, PTR], INLINE) as made:
        if b := made.builder:
            old, new, text = made.parameters
            fail_if(b, b.binary("and", is_significant(b, old), is_significant(b, new)), text)
            b.ret(b.select(b.binary("or", b.compare("eq", new, 0), is_significant(b, old)), old, new))
    return outer.call(made.name, type_, first, second, message)


def add_piece(outer: Builder, header: Value, address: Value, piece: Value, whole: FloatType) -> None:
    """Add one part of a float to a shadow. The parts so far are kept in a ghost, and summed afresh."""
    name, word_type = f"add_piece.{piece.type}.{whole.suffix}", types.integer(whole.bits)
    with helper(outer.module, name, VOID, [PTR, PTR, piece.type], "noinline nounwind") as made:
        if b := made.builder:
            own, place, part = made.parameters
            within = b.binary("urem", b.bits(place), whole.size)
            word, shift = b.index(place, b.binary("sub", 0, within)), b.resize(b.mul(within, 8), word_type)
            # Ghosts are found by address, so make up one that no memory has, with room for the record.
            key = b.binary("or", b.mul(b.bits(word), 16), -(1 << 63))
            record = ghosts.lookup(b, own, b.reinterpret(key, PTR))

            def get(field: int) -> Value:
                return b.load(word_type, tape.word(b, record, field))

            def put(field: int, value: Value) -> None:
                b.store(value, tape.word(b, record, field))

            position = b.binary("shl", (1 << 8 * piece.type.size) - 1, shift)
            with b.when(b.compare("ne", b.binary("and", get(_POSITIONS), position), 0)):
                put(_POSITIONS, zero(word_type))  # A second float has begun to arrive.
                put(_ARRIVED, zero(word_type))
            put(_POSITIONS, b.binary("or", get(_POSITIONS), position))
            with b.when(b.compare("ne", part, 0)):
                current = b.load(word_type, word)
                changed = b.compare("ne", get(_WRITTEN), current)
                with b.when(b.binary("or", changed, b.compare("eq", get(_ARRIVED), 0))):
                    put(_BEFORE, current)
                    put(_ARRIVED, zero(word_type))
                    put(_CLASHED, zero(word_type))
                put(
                    _ARRIVED, b.binary("or", get(_ARRIVED), b.binary("shl", b.resize(part, word_type), shift))
                )
                put(_CLASHED, b.binary("or", get(_CLASHED), b.binary("and", get(_BEFORE), position)))
                total = b.bits(b.add(*(b.reinterpret(get(field), whole) for field in (_BEFORE, _ARRIVED))))
                moved = b.binary("or", get(_BEFORE), get(_ARRIVED))
                put(_WRITTEN, b.select(b.compare("eq", get(_CLASHED), 0), moved, total))
                b.store(get(_WRITTEN), word)
            b.ret()
    outer.call(made.name, VOID, header, address, piece)
