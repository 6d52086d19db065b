"""Copies the floats of an array argument, whose place is known only at run time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.types import I1, I32, I64, PTR, Type
from enzympy.ir.values import Value
from enzympy.runtime import ghosts


class Span(NamedTuple):
    """Runs of `length` floats, whose starts are `stride` floats apart. None is negative."""

    pointer: Value
    element: Type
    length: Value
    runs: Value
    stride: Value

    def size(self, b: Builder) -> Value:
        return b.mul(b.mul(self.length, self.runs), self.element.size)

    def packed(self, pointer: Value) -> "Span":
        """The same floats at `pointer`, without gaps."""
        return self._replace(pointer=pointer, stride=self.length)

    def run(self, b: Builder, index: Value) -> Value:
        return b.index(self.pointer, b.mul(index, self.stride), self.element)


def contiguous(pointer: Value, element: Type, length: Value) -> Span:
    return Span(pointer, element, length, number(I64, 1), length)


@contextmanager
def _runs(b: Builder, span: Span, packed: Value) -> Iterator[tuple[Value, Value, Value]]:
    """Yields the address of a run in the span and in its packed copy, and its bytes."""
    whole = b.compare("eq", span.stride, span.length)
    size = b.select(whole, span.size(b), b.mul(span.length, span.element.size))
    with b.repeat(b.select(whole, 1, span.runs)) as index:
        yield span.run(b, index), b.index(packed, b.mul(index, size)), size


def pack(b: Builder, span: Span, target: Value) -> None:
    with _runs(b, span, target) as (source, copy, size):
        b.copy(copy, source, size)


def matches(b: Builder, span: Span, packed: Value) -> Value:
    """Whether a packed copy has the same bytes."""
    same = b.local(I1)
    b.store(number(I1, 1), same)
    with _runs(b, span, packed) as (source, copy, size), b.when(b.load(I1, same)):
        b.store(b.compare("eq", b.call("memcmp", I32, source, copy, size), 0), same)
    return b.load(I1, same)


def ghost_key(b: Builder, pointer: Value, direction: Value) -> Value:
    """Each direction has ghosts of its own, at addresses that no real memory has."""
    return b.index(pointer, b.mul(direction, 1 << 52))


@contextmanager
def in_ghost(b: Builder, tape: Value, span: Span, packed: Value) -> Iterator[tuple[Value, Value]]:
    """Yields the address of each float in the ghost of a span, and in a packed copy."""
    page, known = b.local(PTR), b.local(I64)
    b.store(zero(I64), known)
    with b.repeat(span.runs) as run, b.repeat(span.length) as index:
        address = b.index(span.run(b, run), index, span.element)
        offset = b.binary("urem", b.bits(address), 1 << ghosts.PAGE_BITS)
        start = b.sub(b.bits(address), offset)
        with b.when(b.compare("ne", start, b.load(I64, known)), unlikely=True):
            b.store(ghosts.lookup(b, tape, b.index(address, b.binary("sub", 0, offset))), page)
            b.store(start, known)
        position = b.add(b.mul(run, span.length), index)
        yield b.index(b.load(PTR, page), offset), b.index(packed, position, span.element)
