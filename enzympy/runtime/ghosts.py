"""Accesses through a pointer that may turn out to have no shadow.

Such a pointer equals its twin. Usually its memory is constant: reads give zero and writes are
skipped. If active values are stored there, it gets a ghost: zeroed pages on the tape, found by
address in a hash table.
"""

from collections.abc import Iterator, Sequence

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.types import I64, PTR, VOID, Type
from enzympy.ir.values import Instruction, Value
from enzympy.runtime import tape
from enzympy.runtime.helpers import INLINE, helper, is_null

PAGE_BITS, BUCKETS = 13, 2048


def lookup(outer: Builder, header: Value, address: Value) -> Value:
    with helper(outer.module, "ghost", PTR, [PTR, PTR], "noinline nounwind") as made:
        if b := made.builder:
            own, bits = made.parameters[0], b.bits(made.parameters[1])
            table = tape.word(b, own, tape.GHOSTS)

            def allocate(size: int) -> Value:
                keeper = tape.get(b, own, tape.KEEPER)
                return tape.allocate_zeroed(b, b.select(is_null(b, keeper), own, keeper), size)

            with b.when(is_null(b, b.load(PTR, table)), unlikely=True):
                b.store(allocate(8 * BUCKETS), table)
            number, link = b.binary("lshr", bits, PAGE_BITS), b.local(PTR)
            b.store(b.index(b.load(PTR, table), b.binary("urem", number, BUCKETS), PTR), link)
            with b.forever() as found:
                # A page is its successor in the bucket, its number, and then its bytes.
                with b.when(is_null(b, b.load(PTR, b.load(PTR, link))), unlikely=True):
                    fresh = allocate(16 + (1 << PAGE_BITS))
                    b.store(number, tape.word(b, fresh, 1))
                    b.store(fresh, b.load(PTR, link))
                page = b.load(PTR, b.load(PTR, link))
                b.store(page, link)
                b.leave_if(b.compare("eq", b.load(I64, tape.word(b, page, 1)), number), found)
            b.ret(b.index(tape.word(b, page, 2), b.binary("urem", bits, 1 << PAGE_BITS)))
    return outer.call(made.name, PTR, header, address)


def _units(type_: Type, align: int) -> Iterator[tuple[int, Type]]:
    """Parts of an access that cannot straddle two pages."""
    width = min(align, type_.scalar.align, 8)
    while type_.size % width:
        width //= 2
    unit = type_.scalar if width == type_.scalar.size else types.integer(8 * width)
    return ((offset, unit) for offset in range(0, type_.size, width))


def _access_ghost(outer: Builder, type_: Type, align: int, operands: Sequence[Value]) -> Instruction:
    """The operands are the tape, the primal address and, to store one, a value.

    That goes through memory, since functions for different processors pass vectors differently.
    """
    stores, buffer = len(operands) == 3, outer.local(type_)
    name = f"ghost.{_spelled(stores, type_, align)}"
    with helper(outer.module, name, VOID, [PTR] * 3, "noinline nounwind") as made:
        if b := made.builder:
            header, address, own = made.parameters
            for offset, unit in _units(type_, align):
                places = [lookup(b, header, b.index(address, offset)), b.index(own, offset)]
                source, target = places[::-1] if stores else places
                b.store(b.load(unit, source), target)
            b.ret()
    outer.store(operands[2] if stores else zero(type_), buffer)
    outer.call(made.name, VOID, *operands[:2], buffer)
    return outer.load(type_, buffer)


def _spelled(stores: bool, type_: Type, align: int) -> str:
    return f"{'store' if stores else 'load'}.{types.mangled(type_)}.{align}"


def access(
    outer: Builder,
    type_: Type,
    align: int,
    shadow: Value,
    exists: Value,
    key: Value | None,
    value: Value | None,
) -> Instruction:
    """Load from a shadow that `exists`, or store `value`. `key` is the address to find a ghost by."""
    operands = [
        exists,
        shadow,
        *([outer.block.function.parameters[0], key] if key else []),
        *filter(None, [value]),
    ]
    name = f"guarded.{_spelled(bool(value), type_, align)}{'.ghost' * bool(key)}"
    result = VOID if value else type_
    with helper(outer.module, name, result, [each.type for each in operands], INLINE) as made:
        if b := made.builder:
            has_shadow, address, *rest = made.parameters
            with b.when(b.compare("eq", has_shadow, 0), unlikely=True):
                found = _access_ghost(b, type_, align, rest) if key else zero(type_)
                b.ret(None if value else found)
            if value:
                b.store(rest[-1], address, align)
            b.ret(None if value else b.load(type_, address, align))
    return outer.call(made.name, result, *operands)
