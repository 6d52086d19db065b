"""Vectors and matrices as mathematics sees them, whatever their layout, transposition and stride."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum, auto

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.types import I64, Type
from enzympy.ir.values import Value
from enzympy.routines.blas.numbers import NO, YES, Number, choose, differ
from enzympy.routines.spans import Span

ZERO: Value = zero(I64)
ONE: Value = number(I64, 1)


class Kind(Enum):
    VECTOR = auto()
    GENERAL = auto()
    TRIANGULAR = auto()
    SYMMETRIC = auto()
    PACKED = auto()
    """Symmetric, with the columns of its triangle end to end."""


@dataclass(frozen=True)
class View:
    b: Builder
    element: Type
    parts: int
    """The floats in a number."""
    kind: Kind
    pointer: Value
    rows: Value
    columns: Value
    stride: Value
    """The leading dimension. For a vector the increment: if it is negative, the last number is first."""
    flipped: Value = NO
    """Whether it is the rows that are contiguous."""
    conjugated: Value = NO
    lower: Value = NO
    """Which triangle is stored, if only one is."""
    unit: Value = NO
    """Whether the diagonal is taken to be ones, and is not stored."""
    name: str = ""
    """The argument that it is the whole of."""

    # Other views of the same numbers

    @property
    def transposed(self) -> "View":
        flipped, lower = (differ(self.b, flag, YES) for flag in (self.flipped, self.lower))
        return replace(self, rows=self.columns, columns=self.rows, flipped=flipped, lower=lower)

    def transposed_if(self, flag: Value) -> "View":
        return self.transposed.or_else(flag, self)

    def conjugate(self, when: Value = YES) -> "View":
        return replace(self, conjugated=differ(self.b, self.conjugated, when)) if self.parts > 1 else self

    @property
    def adjoint(self) -> "View":
        return self.transposed.conjugate()

    def as_kind(self, kind: Kind, lower: Value = NO, unit: Value = NO) -> "View":
        return replace(self, kind=kind, lower=lower, unit=unit)

    def block(self, row: Value, column: Value, rows: Value, columns: Value) -> "View":
        return replace(self, pointer=self.address(row, column), rows=rows, columns=columns, name="")

    @property
    def diagonal(self) -> "View":
        return replace(self, kind=Kind.VECTOR, columns=ONE, stride=self.b.add(self.stride, 1), name="")

    def or_else(self, flag: Value, other: "View") -> "View":
        """This one if the flag is set, and otherwise another of the same kind."""
        names = ("pointer", "rows", "columns", "stride", "flipped", "conjugated", "lower", "unit")
        chosen = {name: choose(self.b, flag, getattr(self, name), getattr(other, name)) for name in names}
        return replace(self, **chosen)  # type: ignore[arg-type]

    # Storage

    @property
    def stored(self) -> tuple[Value, Value]:
        """The length and the number of the contiguous runs, which column-major code calls m and n."""
        b = self.b
        return choose(b, self.flipped, self.columns, self.rows), choose(
            b, self.flipped, self.rows, self.columns
        )

    @property
    def stores_lower(self) -> Value:
        return differ(self.b, self.lower, self.flipped)

    @property
    def span(self) -> Span:
        b, stride = self.b, self.stride
        if self.kind is Kind.VECTOR:
            length, stride = ONE, b.intrinsic("smax", stride, b.binary("sub", 0, stride))
            count = b.select(b.compare("eq", stride, 0), b.intrinsic("umin", self.rows, 1), self.rows)
        elif self.kind is Kind.PACKED:
            length, count = b.binary("lshr", b.mul(self.rows, b.add(self.rows, 1)), 1), ONE
        else:
            length, count = self.stored
        return Span(self.pointer, self.element, b.mul(length, self.parts), count, b.mul(stride, self.parts))

    def moved_to(self, span: Span) -> "View":
        b = self.b
        stride = b.binary("udiv", span.stride, self.parts) if self.parts > 1 else span.stride
        if self.kind is Kind.VECTOR:
            stride = b.mul(stride, b.intrinsic("smax", b.intrinsic("smin", self.stride, 1), -1))
        else:
            stride = b.intrinsic("smax", stride, 1)  # BLAS wants that even of an empty matrix.
        return replace(self, pointer=span.pointer, stride=stride)

    def address(self, row: Value, column: Value = ZERO) -> Value:
        b = self.b
        inner, outer = choose(b, self.flipped, column, row), choose(b, self.flipped, row, column)
        if self.kind is Kind.VECTOR:
            last = b.select(b.compare("slt", self.stride, 0), b.sub(self.rows, 1), 0)
            index = b.mul(b.sub(row, last), self.stride)
        elif self.kind is Kind.PACKED:
            factor = b.select(self.stores_lower, b.sub(b.sub(b.mul(self.rows, 2), outer), 1), b.add(outer, 1))
            index = b.add(inner, b.binary("lshr", b.mul(outer, factor), 1))
        else:
            index = b.add(inner, b.mul(outer, self.stride))
        return b.index(self.pointer, b.mul(index, self.parts), self.element)

    def __getitem__(self, place: tuple[Value, Value]) -> Number:
        return Number.load(self.b, self.element, self.parts, self.address(*place)).conjugate(self.conjugated)

    def __setitem__(self, place: tuple[Value, Value], value: Number) -> None:
        value.conjugate(self.conjugated).store(self.address(*place))

    @contextmanager
    def places(self) -> Iterator[tuple[Value, Value]]:
        """A loop over the row and column of each number that is stored, in the order of memory."""
        b = self.b
        if self.kind is Kind.VECTOR:
            with b.repeat(self.rows) as row:
                yield row, ZERO
            return
        length, count = self.stored
        with b.repeat(count) as outer:
            start = ZERO
            if self.kind is not Kind.GENERAL:
                skipped, below = b.resize(self.unit, I64), self.stores_lower
                start = b.select(below, b.add(outer, skipped), 0)
                length = b.sub(b.select(below, length, b.sub(b.add(outer, 1), skipped)), start)
            with b.repeat(length) as index:
                inner = b.add(index, start)
                yield choose(b, self.flipped, outer, inner), choose(b, self.flipped, inner, outer)
