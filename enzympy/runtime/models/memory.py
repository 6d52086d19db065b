"""Allocators that are built from simpler ones, and input of raw bytes."""

from collections.abc import Callable

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.types import I1, I32, I64, PTR, VOID, struct
from enzympy.ir.values import Value
from enzympy.runtime.helpers import helper, is_null, is_set
from enzympy.runtime.models import CAPACITY, Model, Original


def _capacity(b: Builder, block: Value) -> Value:
    """The bytes that a block from `malloc` has room for. The sweeps limit it to what its shadow has."""
    with helper(b.module, "capacity", I64, [PTR], "nounwind") as made:
        if body := made.builder:
            query = "malloc_size" if "apple" in b.module.triple else "malloc_usable_size"
            body.ret(body.call(query, I64, *made.parameters))
    return b.call(CAPACITY, I64, block)


def _realloc(b: Builder, original: Original, old: Value, size: Value) -> Value:
    with b.when(is_null(b, old)):
        b.ret(b.call("malloc", PTR, size))
    with b.when(b.compare("eq", size, 0)):
        b.call("free", VOID, old)
        b.ret(0)
    room = _capacity(b, old)
    with b.when(b.compare("ule", size, room)):
        b.ret(old)
    # Growing by half keeps a buffer that is extended bit by bit from being copied each time.
    new = b.call("malloc", PTR, b.intrinsic("umax", size, b.add(room, b.binary("lshr", room, 1))))
    with b.when(is_set(b, new)):
        b.copy(new, old, room)
        b.call("free", VOID, old)
    return new


def _posix_memalign(b: Builder, original: Original, result: Value, align: Value, size: Value) -> Value:
    whole = b.binary("and", b.add(size, b.sub(align, 1)), b.binary("sub", 0, align))
    block = b.call("aligned_alloc", PTR, align, whole)
    b.store(block, result)
    return b.select(is_null(b, block), number(I32, 12), 0)  # ENOMEM


def _reallocarray(b: Builder, original: Original, old: Value, count: Value, size: Value) -> Value:
    product = b.call("llvm.umul.with.overflow.i64", struct(I64, I1), count, size)
    with b.when(b.extract(product, 1), unlikely=True):
        b.ret(0)
    return _realloc(b, original, old, b.extract(product, 0))


def _through_buffer(b: Builder, target: Value, room: Value, fill: Callable[[Value], Value]) -> None:
    """Copying what `fill` read clears the derivatives of just those bytes, however few they are."""
    buffer = b.call("malloc", PTR, room)
    b.copy(target, buffer, fill(buffer))
    b.call("free", VOID, buffer)


def _fread(b: Builder, original: Original, target: Value, size: Value, count: Value, file: Value) -> Value:
    items = b.local(I64)

    def fill(buffer: Value) -> Value:
        b.store(original.call(b, buffer, size, count, file), items)
        return b.mul(b.load(I64, items), size)

    _through_buffer(b, target, b.mul(size, count), fill)
    return b.load(I64, items)


def _read(b: Builder, original: Original, file: Value, target: Value, room: Value, *rest: Value) -> Value:
    result = b.local(I64)

    def fill(buffer: Value) -> Value:
        b.store(original.call(b, file, buffer, room, *rest), result)
        return b.intrinsic("smin", b.intrinsic("smax", b.load(I64, result), 0), room)

    _through_buffer(b, target, room, fill)
    return b.load(I64, result)


def _read_stream(b: Builder, original: Original, stream: Value, target: Value, room: Value) -> Value:
    def fill(buffer: Value) -> Value:
        original.call(b, stream, buffer, room)
        return b.load(I64, b.index(stream, 8))  # `gcount` follows the vtable pointer in both libraries.

    _through_buffer(b, target, room, fill)
    return stream


MODELS: dict[str, Model] = {
    "realloc": _realloc,
    "reallocarray": _reallocarray,
    "posix_memalign": _posix_memalign,
    "fread(_unlocked)?": _fread,
    "read|pread(64)?|recv": _read,
    "_ZNSi4readEPcl|_ZNSt3__113basic_istreamIcNS_11char_traitsIcEEE4readEPcl": _read_stream,
}
