"""flang's array descriptors: the `CFI_cdesc_t` of ISO_Fortran_binding.h, and then an optional derived type.

Each field is reached at a constant offset, and LLVM drops the code for the ranks and types that
an array turns out not to have.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.types import I1, I8, I32, I64, PTR, VOID
from enzympy.ir.values import Value
from enzympy.runtime.helpers import is_set, text

MOST_DIMENSIONS = 7
_SIZE, RANK, _CODE, _ATTRIBUTE, EXTRA, _DIMENSIONS = 8, 20, 21, 22, 23, 24
ALLOCATABLE, DERIVED, CHARACTERS = 2, 42, (40, 43, 44)
ZERO: Value = zero(I64)
ONE: Value = number(I64, 1)


class Dimension(NamedTuple):
    lower: Value = ONE
    extent: Value = ONE
    stride: Value = ZERO
    """In bytes."""


def stop_if(b: Builder, condition: Value, what: str) -> None:
    with b.when(condition, unlikely=True):
        message = text(b.module, f"enzympy: cannot differentiate code that uses {what}")
        b.call("_FortranAReportFatalUserError", VOID, message, zero(PTR), zero(I32), suffix="noreturn")
        b.emit("unreachable", VOID)


def limit_rank(b: Builder, rank: Value) -> None:
    stop_if(b, b.compare("ugt", rank, MOST_DIMENSIONS), f"over {MOST_DIMENSIONS} dimensions")


def any_of(b: Builder, conditions: Sequence[Value]) -> Value:
    return reduce(lambda left, right: b.binary("or", left, right), conditions)


def product(b: Builder, factors: Sequence[Value]) -> Value:
    return reduce(b.mul, factors, ONE)


class Array:
    """What a descriptor says at the point where this is made. A scalar repeats for every index."""

    def __init__(self, b: Builder, descriptor: Value, rank: int | None = None) -> None:
        self.b, self.descriptor = b, descriptor
        self.base, self.size = b.load(PTR, descriptor), b.load(I64, b.index(descriptor, _SIZE))
        self.code, self.attribute = self._byte(_CODE), self._byte(_ATTRIBUTE)
        self.rank = self._byte(RANK) if rank is None else number(I64, rank)
        limit_rank(b, self.rank)
        self.dimensions = [self._dimension(n) for n in range(MOST_DIMENSIONS if rank is None else rank)]
        self.extents = [each.extent for each in self.dimensions]
        self.count = product(b, self.extents)

    def _byte(self, offset: int) -> Value:
        return self.b.resize(self.b.load(I8, self.b.index(self.descriptor, offset)), I64)

    def _word(self, dimension: int, field: int = 0) -> Value:
        return self.b.index(self.descriptor, _DIMENSIONS + 24 * dimension + 8 * field)

    def _dimension(self, n: int) -> Dimension:
        b, slots = self.b, [self.b.local(I64, initial=value) for value in Dimension()]
        with b.when(b.compare("ugt", self.rank, n)):
            for field, slot in enumerate(slots):
                b.store(b.load(I64, self._word(n, field)), slot)
        return Dimension(*(b.load(I64, slot) for slot in slots))

    def holds(self, *codes: int) -> Value:
        return any_of(self.b, [self.b.compare("eq", self.code, code) for code in codes])

    def derived_type(self) -> Value:
        """The address of its type's table, or null."""
        b, slot = self.b, self.b.local(PTR, initial=0)
        for rank in range(len(self.dimensions) + 1):
            with b.when(b.binary("and", self.holds(DERIVED), b.compare("eq", self.rank, rank))):
                b.store(b.load(PTR, self._word(rank)), slot)
        return b.load(PTR, slot)

    def at(self, *subscripts: Value) -> Value:
        """The address of an element. Subscripts count from zero."""
        offsets = [self.b.mul(n, each.stride) for n, each in zip(subscripts, self.dimensions, strict=False)]
        return self.b.index(self.base, reduce(self.b.add, offsets, ZERO))

    def element(self, index: Value) -> Value:
        """The address of an element, counted in the order of storage."""
        b, subscripts = self.b, []
        for n, extent in enumerate(self.extents):
            subscripts.append(
                b.select(b.compare("eq", self.rank, n + 1), index, b.binary("urem", index, extent))
            )
            index = b.binary("udiv", index, extent)
        return self.at(*subscripts)

    def point_to(self, storage: Value) -> None:
        self.b.store(storage, self.descriptor)

    def set_size(self, size: Value) -> None:
        self.b.store(size, self.b.index(self.descriptor, _SIZE))

    def set_dimension(self, n: int, dimension: Dimension) -> None:
        with self.b.when(self.b.compare("ugt", self.rank, n)):
            for field, value in enumerate(dimension):
                self.b.store(value, self._word(n, field))

    def adopt(self, storage: Value, shape: Sequence[Dimension]) -> None:
        """Describe contiguous storage."""
        stride: Value = self.size
        self.point_to(storage)
        for n, dimension in enumerate(shape[:MOST_DIMENSIONS]):
            self.set_dimension(n, dimension._replace(stride=stride))
            stride = self.b.mul(stride, dimension.extent)

    def new_storage(self, count: Value) -> Value:
        """From `malloc`, as compiled code hands it to `free`."""
        return self.b.call("malloc", PTR, self.b.intrinsic("umax", self.b.mul(count, self.size), 1))

    def allocate(self, extents: Sequence[Value]) -> "Storage":
        storage = Storage(self, product(self.b, extents))
        self.adopt(storage.base, [Dimension(extent=extent) for extent in extents])
        return storage

    def describe_as(self, descriptor: Value, rank: Value) -> "Array":
        """Start another descriptor for elements of this type."""
        b, table = self.b, self.derived_type()
        b.store(zero(PTR), descriptor)
        b.copy(b.index(descriptor, _SIZE), b.index(self.descriptor, _SIZE), _DIMENSIONS - _SIZE)
        b.store(b.resize(rank, I8), b.index(descriptor, RANK))
        b.store(number(I8, ALLOCATABLE), b.index(descriptor, _ATTRIBUTE))
        b.store(b.cast("zext", is_set(b, table), I8), b.index(descriptor, EXTRA))
        other = Array(b, descriptor)
        for n in range(MOST_DIMENSIONS + 1):
            with b.when(b.binary("and", is_set(b, table), b.compare("eq", rank, n))):
                b.store(table, other._word(n))
        return other


class Storage:
    """New contiguous memory for `count` elements like those of an array."""

    def __init__(self, like: Array, count: Value) -> None:
        self.b, self.size, self.count = like.b, like.size, count
        self.base = like.new_storage(count)

    def element(self, index: Value) -> Value:
        return self.b.index(self.base, self.b.mul(index, self.size))

    def put(self, index: Value, source: Value) -> None:
        self.b.copy(self.element(index), source, self.size)

    def gather(self, source: Array) -> "Storage":
        with self.b.repeat(self.count) as index:
            self.put(index, source.element(index))
        return self

    def free(self) -> None:
        self.b.call("free", VOID, self.base)


def copy_elements(target: Array, source: Array | Storage) -> None:
    with target.b.repeat(target.count) as index:
        target.b.copy(target.element(index), source.element(index), target.size)


@contextmanager
def where(b: Builder, mask: Value, index: Value) -> Iterator[None]:
    """`mask` is the descriptor of a logical array, or null for all elements."""
    holds = b.local(I1)
    b.store(number(I1, 1), holds)
    with b.when(is_set(b, mask)):
        # A logical of any kind is 0 or 1, and our targets store the low byte first.
        b.store(b.compare("ne", b.load(I8, Array(b, mask).element(index)), 0), holds)
    with b.when(b.load(I1, holds)):
        yield
