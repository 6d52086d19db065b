"""Rust's allocator, and the buffer under `Vec`, whose code a debug build borrows from the standard library.

A buffer is its capacity and then its pointer. The layout of an element is its alignment and its size.
"""

from typing import NamedTuple

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.types import I1, I64, PTR, VOID, struct
from enzympy.ir.values import Value
from enzympy.runtime.helpers import is_null, is_set
from enzympy.runtime.models import Model, Original
from enzympy.runtime.models.rust_names import allocator

_OK = -(2**63) + 1
"""The first word of a `Result<(), TryReserveError>` without an error."""


def _realloc(b: Builder, original: Original, old: Value, old_size: Value, align: Value, size: Value) -> Value:
    new = b.call(allocator(original.user, "alloc"), PTR, size, align)
    with b.when(is_set(b, new)):
        b.copy(new, old, b.intrinsic("umin", old_size, size))
        b.call(allocator(original.user, "dealloc"), VOID, old, old_size, align)
    return new


class _Buffers(NamedTuple):
    """For one layout of elements."""

    b: Builder
    original: Original
    align: Value
    size: Value

    def allocate(self, capacity: Value) -> Value:
        """Where the library would report that memory has run out, this aborts."""
        b, result = self.b, self.b.local(PTR)
        product = b.call("llvm.umul.with.overflow.i64", struct(I64, I1), capacity, self.size)
        b.store(b.reinterpret(self.align, PTR), result)  # An empty buffer points to no memory.
        with b.when(b.compare("ne", b.extract(product, 0), 0)):
            b.store(
                b.call(allocator(self.original.user, "alloc"), PTR, b.extract(product, 0), self.align), result
            )
        with b.when(b.binary("or", b.extract(product, 1), is_null(b, b.load(PTR, result))), unlikely=True):
            b.call("abort", VOID)
            b.emit("unreachable", VOID)
        return b.load(PTR, result)

    def free(self, buffer: Value, heir: Value | None = None) -> None:
        """First copies the content to `heir`."""
        b = self.b
        size, memory = b.mul(b.load(I64, buffer), self.size), b.load(PTR, b.index(buffer, 8))
        with b.when(b.compare("ne", size, 0)):
            if heir:
                b.copy(heir, memory, size)
            b.call(allocator(self.original.user, "dealloc"), VOID, memory, size, self.align)


def _set(b: Builder, place: Value, *words: Value) -> None:
    for n, word in enumerate(words):
        b.store(word, b.index(place, n, I64))


def _create(
    b: Builder, original: Original, result: Value, capacity: Value, zeroed: Value, align: Value, size: Value
) -> None:
    memory, total = _Buffers(b, original, align, size).allocate(capacity), b.mul(capacity, size)
    with b.when(zeroed):
        b.clear(memory, total)
    _set(b, result, number(I64, 0), b.select(b.compare("eq", total, 0), 0, capacity), memory)


def _resize(
    b: Builder, original: Original, result: Value, buffer: Value, capacity: Value, align: Value, size: Value
) -> None:
    buffers = _Buffers(b, original, align, size)
    buffers.free(buffer, memory := buffers.allocate(capacity))
    _set(b, result, number(I64, 0), memory, b.mul(capacity, size))


def _grow(
    b: Builder, original: Original, buffer: Value, length: Value, more: Value, align: Value, size: Value
) -> Value | None:
    least = b.select(b.compare("eq", size, 1), 8, b.select(b.compare("ule", size, 1024), 4, 1))
    wanted = b.intrinsic("umax", b.mul(b.load(I64, buffer), 2), b.intrinsic("uadd.sat", length, more))
    capacity, buffers = b.intrinsic("umax", least, wanted), _Buffers(b, original, align, size)
    buffers.free(buffer, memory := buffers.allocate(capacity))
    _set(b, buffer, capacity, memory)
    result = original.declaration.result
    return b.pack(result, [number(I64, _OK), number(I64, 0)]) if result.size else None


def _reserve_bytes(b: Builder, original: Original, vector: Value, more: Value) -> None:
    """A `Vec<u8>`, as in a `String`, is a buffer and then its length."""
    length, one = b.load(I64, b.index(vector, 16)), number(I64, 1)
    with b.when(b.compare("ugt", more, b.sub(b.load(I64, vector), length))):
        _grow(b, original, vector, length, more, one, one)


def _deallocate(b: Builder, original: Original, buffer: Value, align: Value, size: Value) -> None:
    _Buffers(b, original, align, size).free(buffer)


_BUFFER = r"_R.*5alloc7raw_vec\w{2,8}11RawVecInner"
MODELS: dict[str, Model] = {
    ".*__rust_realloc": _realloc,
    _BUFFER + "15try_allocate_in.*": _create,
    _BUFFER + "11finish_grow.*": _resize,
    _BUFFER + "(14grow_amortized|pE7reserve21do_reserve_and_handle).*": _grow,
    _BUFFER + "10deallocate.*": _deallocate,
    r"_R.*5alloc3vec\w{2,8}3VechE7reserve.*": _reserve_bytes,
}
