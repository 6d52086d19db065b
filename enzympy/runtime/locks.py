"""Atomic operations, and spin locks that are chosen by an address."""

from collections.abc import Iterator
from contextlib import contextmanager

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I32, I64, PTR, Type
from enzympy.ir.values import Instruction, Value
from enzympy.runtime.helpers import PREFIX

STRIPES, CACHE_LINE, SPINS = 64, 64, 200
_FREE, _HELD, _AWAITED = range(3)


def update(b: Builder, kind: str, address: Value, value: Value, order: str = "acq_rel") -> Value:
    suffix = f" {order}, align {value.type.size}"
    return b.insert(Instruction("atomicrmw", value.type, [address, value], flags=kind, suffix=suffix))


def swap_if(b: Builder, address: Value, old: Value, new: Value, order: str = "monotonic") -> Value:
    """Returns whether the memory held `old`."""
    suffix = f" {order} monotonic, align {old.type.size}"
    result = Instruction("cmpxchg", types.struct(old.type, I1), [address, old, new], suffix=suffix)
    return b.extract(b.insert(result), 1)


def load(b: Builder, type_: Type, address: Value, order: str = "acquire") -> Value:
    suffix = f" {order}, align {type_.size}"
    return b.insert(Instruction("load", type_, [address], flags="atomic", suffix=suffix))


def store(b: Builder, value: Value, address: Value) -> None:
    access = b.store(value, address)
    access.flags, access.suffix = "atomic", " release" + access.suffix


@contextmanager
def waiting(b: Builder, tries: Value | None = None) -> Iterator[Instruction]:
    """Loop until the body sets the yielded flag. The thread that it waits for may need this core."""
    ready, tries = b.local(I1), tries or b.local(I64)
    b.store(number(I64, 0), tries)
    with b.forever() as done:
        yield ready
        b.leave_if(b.load(I1, ready), done)
        b.store(count := b.add(b.load(I64, tries), 1), tries)
        with b.when(b.compare("ugt", count, SPINS)):
            b.call("sched_yield", I32)


def stripe(b: Builder, family: str, key: Value) -> Value:
    """One of a family's locks. Keys that differ by a multiple of `STRIPES` get the same."""
    name, size = f"{PREFIX}locks.{family}", STRIPES * CACHE_LINE
    b.module.symbols.setdefault(name, f"@{name} = internal global [{size} x i8] zeroinitializer, align 64")
    return b.index(symbol(name, PTR), b.mul(b.binary("urem", key, STRIPES), CACHE_LINE))


def acquire(b: Builder, lock: Value) -> None:
    with waiting(b, tries := b.local(I64)) as ready:
        is_starved = b.compare("ugt", b.load(I64, tries), SPINS)
        state = b.select(is_starved, number(I32, _AWAITED), number(I32, _HELD))
        b.store(b.compare("eq", update(b, "xchg", lock, state), _FREE), ready)


def release(b: Builder, lock: Value) -> None:
    """A thread that polls a flag would take the lock again at once, and starve the one that is to set it."""
    state = load(b, I32, lock, "monotonic")
    store(b, number(I32, _FREE), lock)
    with b.when(b.compare("eq", state, _AWAITED)):
        b.call("sched_yield", I32)


@contextmanager
def holding(b: Builder, family: str, key: Value) -> Iterator[None]:
    lock = stripe(b, family, key)
    acquire(b, lock)
    yield
    release(b, lock)
