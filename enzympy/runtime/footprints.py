"""Decides at run time how each thread adds to shadows that others may add to as well.

A *phase* is the work between two barriers. In the forward sweep a thread notes, for each group of
accesses, the range of shadow addresses that it covered in the phase, and how many accesses there
were. Before a phase is reversed, each thread compares its ranges with all the others', and adds

- directly, where no other thread comes near;
- to a private buffer, if the range is used densely and nothing in it is written in this phase. The
  buffer is added to the shadow when the phase is over, atomically only where ranges overlap;
- atomically otherwise.
"""

from collections.abc import Sequence

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, FLOAT, I1, I8, I64, PTR, VOID, Type
from enzympy.ir.values import Value
from enzympy.runtime import locks, tape, teams
from enzympy.runtime.helpers import INLINE, helper, is_set, outlined
from enzympy.runtime.tape import get, put
from enzympy.runtime.teams import BUFFER, FOOTPRINT, GROUPS, PEERS, PLAN, ROOM, SIZE

WRITTEN, UNBUFFERED = 0, 1
"""Kinds of groups. That of any other group is the size of the floats that it reads."""
MOST_OVERLAPPING = 32 << 20
"""The bytes of a buffer that other threads may have copies of."""

# A footprint is the one before it, and then these words for each group. Zeros are an empty range.
_BELOW_TOP, _HIGH, _COUNT = range(3)
_RANGE = types.array(3, I64)
# A plan has these words for each group. The shift leads from a shadow to its place in the buffer.
# Part of the range is this thread's own, and part of that does not use the buffer.
SHIFT, ATOMIC, APART, OWN_LOW, OWN_HIGH = CHOSEN = range(5)
_BUFFERED, _UNUSED_LOW, _UNUSED_HIGH = range(5, 8)
CHOICE = types.array(8, I64)
_BLOCK = 8


def describe(module: Module, kinds: Sequence[int], may_meet: Sequence[Sequence[bool]]) -> Value:
    """A table: the number of groups, their kinds, and for each pair whether they can share bytes."""
    name, data = module.fresh_name("shadow.groups"), [*kinds, *(each for row in may_meet for each in row)]
    array, content = f"[{len(data)} x i8]", "".join(f"\\{each:02X}" for each in data)
    definition = f'{{ i64, {array} }} {{ i64 {len(kinds)}, {array} c"{content}" }}'
    module.symbols[name] = f"@{name} = private constant {definition}, align 8"
    return symbol(name, PTR)


def _count(b: Builder, seat: Value) -> Value:
    return b.load(I64, get(b, seat, GROUPS))


def _entry(b: Builder, seat: Value, index: Value) -> Value:
    return b.resize(b.load(I8, b.index(get(b, seat, GROUPS), b.add(index, 8))), I64)


def _range(b: Builder, footprint: Value, group: Value) -> Value:
    return b.index(b.index(footprint, 8), group, _RANGE)


def _bounds(b: Builder, footprint: Value, group: Value) -> tuple[Value, Value]:
    range_ = _range(b, footprint, group)
    return b.binary("xor", get(b, range_, _BELOW_TOP, I64), -1), get(b, range_, _HIGH, I64)


# The forward sweep


@outlined("omp.phase", suffix="nounwind")
def begin_phase(b: Builder, header: Value) -> None:
    seat = teams.seat_with(b, header, GROUPS)
    footprint = tape.allocate_zeroed(b, header, b.add(b.mul(_count(b, seat), _RANGE.size), 8))
    tape.push(b, tape.word(b, seat, FOOTPRINT), footprint)


@outlined("omp.note", suffix="nounwind")
def note(b: Builder, header: Value, group: Value, low: Value, high: Value, count: Value) -> None:
    range_ = _range(b, get(b, teams.seat_with(b, header, GROUPS), FOOTPRINT), group)
    for field, value in ((_BELOW_TOP, b.binary("xor", low, -1)), (_HIGH, high)):
        put(b, range_, field, b.intrinsic("umax", get(b, range_, field, I64), value))
    put(b, range_, _COUNT, b.add(get(b, range_, _COUNT, I64), count))


# The reverse sweep


@outlined("omp.choice", I64, INLINE)
def choice(b: Builder, header: Value, group: Value, field: Value) -> Value:
    """A word of the plan for this phase; zero outside a team."""
    chosen = b.index(get(b, teams.seat_with(b, header, GROUPS), PLAN), group, CHOICE)
    return b.load(I64, b.index(chosen, field, I64))


@outlined("omp.use_buffer", suffix=INLINE)
def use_buffer(b: Builder, header: Value, group: Value, shift: Value, low: Value, high: Value) -> None:
    """Note that adds between these addresses, which are not all the thread's own, are shifted."""
    with b.when(b.compare("ne", shift, 0)):
        chosen = b.index(get(b, get(b, header, tape.SEAT), PLAN), group, CHOICE)
        with b.when(b.compare("ult", low, get(b, chosen, OWN_LOW, I64))):
            put(b, chosen, _UNUSED_LOW, b.intrinsic("umax", get(b, chosen, _UNUSED_LOW, I64), high))
            b.ret()
        put(b, chosen, _UNUSED_HIGH, b.intrinsic("umin", get(b, chosen, _UNUSED_HIGH, I64), low))


@outlined("omp.plan")
def plan_phase(b: Builder, header: Value) -> None:
    """Plan the phase whose footprints are the seat's `PEERS`, and move those on to the phase before."""
    seat = teams.seat_with(b, header, GROUPS)
    peers, needed = get(b, seat, PEERS), b.local(I64, initial=0)
    put(b, seat, FOOTPRINT, b.load(PTR, b.index(peers, get(b, seat, teams.NUMBER, I64), PTR)))
    b.clear(get(b, seat, PLAN), b.mul(_count(b, seat), CHOICE.size))
    with b.repeat(_count(b, seat)) as group:
        _choose(b, seat, group, needed)
    _place_buffers(b, seat, b.load(I64, needed))
    with b.repeat(get(b, seat, SIZE, I64)) as thread:
        peer = b.index(peers, thread, PTR)
        b.store(b.load(PTR, b.load(PTR, peer)), peer)


def _choose(b: Builder, seat: Value, group: Value, needed: Value) -> None:
    own, kind, groups = get(b, seat, FOOTPRINT), _entry(b, seat, group), _count(b, seat)
    (low, high), accesses = _bounds(b, own, group), get(b, _range(b, own, group), _COUNT, I64)
    chosen, written = b.index(get(b, seat, PLAN), group, CHOICE), b.local(I1)
    put(b, chosen, OWN_LOW, low)
    put(b, chosen, OWN_HIGH, high)
    b.store(b.compare("eq", kind, UNBUFFERED), written)
    reads = b.binary("and", b.compare("ne", kind, WRITTEN), b.compare("ne", accesses, 0))
    with b.when(reads), b.repeat(groups) as other:
        may_meet = b.compare("ne", _entry(b, seat, b.add(b.mul(b.add(group, 1), groups), other)), 0)
        with b.when(may_meet), b.repeat(get(b, seat, SIZE, I64)) as thread:
            theirs = b.load(PTR, b.index(get(b, seat, PEERS), thread, PTR))
            start, end = _bounds(b, theirs, other)
            with b.when(b.binary("and", b.compare("ult", start, high), b.compare("ult", low, end))):
                with b.when(b.compare("eq", _entry(b, seat, other), WRITTEN)):
                    b.store(number(I1, 1), written)
                with b.when(b.compare("ne", theirs, own)):
                    put(b, chosen, ATOMIC, number(I64, 1))
                    _give_way(b, chosen, start, end)
    put(b, chosen, APART, b.select(b.load(I1, written), 0, 1))
    with b.when(b.select(b.load(I1, written), 0, b.compare("ne", get(b, chosen, ATOMIC, I64), 0))):
        length = b.sub(high, low)
        alone = b.sub(get(b, chosen, OWN_HIGH, I64), get(b, chosen, OWN_LOW, I64))
        dense = b.compare("ule", length, b.mul(b.mul(accesses, kind), 2))
        with b.when(b.binary("and", dense, b.compare("ule", b.sub(length, alone), MOST_OVERLAPPING))):
            put(b, chosen, ATOMIC, zero(I64))
            put(b, chosen, _BUFFERED, length)
            put(b, chosen, _UNUSED_HIGH, high)
            put(b, chosen, SHIFT, b.sub(b.load(I64, needed), low))
            b.store(b.add(b.load(I64, needed), b.binary("and", b.add(length, 7), -8)), needed)


def _give_way(b: Builder, chosen: Value, start: Value, end: Value) -> None:
    """Shrink the part of a range that is a thread's alone to the larger side of another's range."""
    low, high = get(b, chosen, OWN_LOW, I64), get(b, chosen, OWN_HIGH, I64)
    start, end = (b.intrinsic("umin", b.intrinsic("umax", each, low), high) for each in (start, end))
    keeps_low = b.compare("uge", b.sub(start, low), b.sub(high, end))
    put(b, chosen, OWN_LOW, b.select(keeps_low, low, end))
    put(b, chosen, OWN_HIGH, b.select(keeps_low, start, high))


def _place_buffers(b: Builder, seat: Value, needed: Value) -> None:
    room = get(b, seat, ROOM, I64)
    with b.when(b.compare("ugt", needed, room)):
        grown = b.intrinsic("umax", needed, b.mul(room, 2))
        put(b, seat, BUFFER, tape.allocate_zeroed(b, teams.tape_of(b, seat), grown))
        put(b, seat, ROOM, grown)
    with b.repeat(_count(b, seat)) as group:
        chosen = b.index(get(b, seat, PLAN), group, CHOICE)
        with b.when(b.compare("ne", get(b, chosen, _BUFFERED, I64), 0)):
            put(b, chosen, SHIFT, b.add(get(b, chosen, SHIFT, I64), get(b, seat, BUFFER, I64)))


def end_phase(outer: Builder, header: Value, target: str) -> None:
    """Add the buffers to the shadows, and leave them zero. `target` has the attributes for the processor."""
    with helper(outer.module, "omp.flush", VOID, [PTR], "noinline " + target) as made:
        if b := made.builder:
            seat = teams.seat_with(b, made.parameters[0], GROUPS)
            with b.repeat(_count(b, seat)) as group:
                chosen = b.index(get(b, seat, PLAN), group, CHOICE)
                with b.when(is_set(b, get(b, chosen, _BUFFERED))):
                    for type_ in (FLOAT, DOUBLE):
                        with b.when(b.compare("eq", _entry(b, seat, group), type_.size)):
                            _flush(b, type_, chosen, *_bounds(b, get(b, seat, FOOTPRINT), group))
            b.ret()
    outer.call(made.name, VOID, header)


def _flush(b: Builder, type_: Type, chosen: Value, low: Value, high: Value) -> None:
    """Where a buffer is zero, the shadow may belong to something else, or may not exist."""
    shadow, buffer = (b.reinterpret(each, PTR) for each in (low, b.add(low, get(b, chosen, SHIFT, I64))))
    block = types.vector(_BLOCK, type_)

    def offset(field: int, least: Value, most: Value, rounding: int = 0) -> Value:
        address = b.intrinsic("umin", b.intrinsic("umax", get(b, chosen, field, I64), low), high)
        whole = b.binary("and", b.add(b.sub(address, low), rounding), -type_.size)
        return b.intrinsic("umin", b.intrinsic("umax", whole, least), most)

    def add(at: Value, unit: Type, atomic: bool) -> None:
        term, place = b.load(unit, b.index(buffer, at)), b.index(shadow, at)
        b.store(zero(unit), b.index(buffer, at))
        if atomic:
            locks.update(b, "fadd", place, term, "monotonic")
        else:
            b.store(b.add(b.load(unit, place), term), place)

    def one_by_one(start: Value, end: Value, atomic: bool) -> None:
        with b.repeat(b.binary("udiv", b.sub(end, start), type_.size)) as n:
            at = b.add(start, b.mul(n, type_.size))
            with b.when(b.compare("une", b.load(type_, b.index(buffer, at)), 0)):
                add(at, type_, atomic)

    def in_blocks(start: Value, end: Value) -> None:
        with b.repeat(blocks := b.binary("udiv", b.sub(end, start), block.size)) as n:
            at = b.add(start, b.mul(n, block.size))
            nonzero = b.reinterpret(b.compare("une", b.load(block, b.index(buffer, at)), 0), I8)
            with b.when(b.compare("eq", nonzero, -1)):
                add(at, block, atomic=False)
            with b.when(b.compare("ult", b.sub(nonzero, 1), 254)):
                one_by_one(at, b.add(at, block.size), atomic=False)
        one_by_one(b.add(start, b.mul(blocks, block.size)), end, atomic=False)

    length = b.sub(high, low)
    own_low = offset(OWN_LOW, zero(I64), length, type_.size - 1)
    own_high = offset(OWN_HIGH, own_low, length)
    unused_low = offset(_UNUSED_LOW, own_low, own_high, type_.size - 1)
    one_by_one(zero(I64), own_low, atomic=True)
    in_blocks(own_low, unused_low)
    in_blocks(offset(_UNUSED_HIGH, unused_low, own_high), own_high)
    one_by_one(own_high, length, atomic=True)
