"""Adds to a shadow that other threads may add to at the same time."""

from collections.abc import Callable

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.types import I1, I64, PTR, VOID
from enzympy.ir.values import Instruction, Value
from enzympy.runtime import ghosts, locks
from enzympy.runtime.helpers import INLINE, helper, outlined

Sum = Callable[[Builder, Value, Value], Value]


def add(
    outer: Builder, exists: Value, atomic: Value, address: Value, term: Value, skips_zero: bool
) -> Instruction:
    """For floats and doubles."""
    name = f"shared.add.{types.mangled(term.type)}{'.nonzero' * skips_zero}"
    with helper(outer.module, name, VOID, [I1, I1, PTR, term.type], INLINE) as made:
        if b := made.builder:
            has_shadow, contended, place, value = made.parameters
            with b.when(b.compare("eq", has_shadow, 0), unlikely=True):
                b.ret()
            with b.when(contended):
                with b.when(b.compare("une", value, 0) if skips_zero else contended):
                    locks.update(b, "fadd", place, value, "monotonic")
                b.ret()
            b.store(b.add(b.load(value.type, place), value), place)
            b.ret()
    return outer.call(made.name, VOID, exists, atomic, address, term)


def add_bytes(outer: Builder, exists: Value, address: Value, term: Value, name: str, total: Sum) -> None:
    """For any other bytes, as an integer. `name` tells one way of taking the `total` from another."""
    with helper(outer.module, "shared.add." + name, VOID, [I1, PTR, term.type], "nounwind") as made:
        if b := made.builder:
            has_shadow, place, bits = made.parameters
            with b.when(b.select(has_shadow, b.compare("eq", bits, 0), 1)):
                b.ret()
            if bits.type.size in (1, 2, 4, 8):
                with b.forever() as done:
                    old = locks.load(b, bits.type, place, "monotonic")
                    b.leave_if(locks.swap_if(b, place, old, total(b, old, bits)), done)
            else:
                with locks.holding(b, "sum", b.binary("lshr", b.bits(place), 4)):
                    b.store(total(b, b.load(bits.type, place, 1), bits), place, 1)
            b.ret()
    outer.call(made.name, VOID, exists, address, term)


@outlined("shared.lock")
def lock(b: Builder) -> None:
    """For adds that cannot be atomic, such as those of BLAS."""
    locks.acquire(b, locks.stripe(b, "rule", zero(I64)))


@outlined("shared.unlock")
def unlock(b: Builder) -> None:
    locks.release(b, locks.stripe(b, "rule", zero(I64)))


def exchange(outer: Builder, exists: Value, address: Value, update: Instruction, term: Value) -> Value:
    """Apply an atomic sum to a shadow, and return what that held."""
    name = f"shared.{update.predicate}.{types.mangled(term.type)}"
    with helper(outer.module, name, term.type, [I1, PTR, term.type], INLINE) as made:
        if b := made.builder:
            has_shadow, place, value = made.parameters
            with b.when(has_shadow):
                b.ret(locks.update(b, update.predicate, place, value, "monotonic"))
            b.ret(zero(value.type))
    return outer.call(made.name, term.type, exists, address, term)


def shadow_or_ghost(outer: Builder, exists: Value, shadow: Value, key: Value) -> Value:
    with helper(outer.module, "shared.place", PTR, [PTR, I1, PTR, PTR], INLINE) as made:
        if b := made.builder:
            header, has_shadow, place, address = made.parameters
            with b.when(b.compare("eq", has_shadow, 0), unlikely=True):
                b.ret(ghosts.lookup(b, header, address))
            b.ret(place)
    return outer.call(made.name, PTR, outer.block.function.parameters[0], exists, shadow, key)
