"""The tape: a bump-pointer arena that belongs to one request and is released as a whole.

A tape starts in a small buffer of its own, and takes chunks from `malloc` when that is full. On
closing, some chunks are parked in one global, from which the next tape of any thread takes them by
an atomic exchange. So there is no lock and no thread-local state.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from enzympy.ir import types
from enzympy.ir.builder import Builder, Operand
from enzympy.ir.constants import number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import I32, I64, PTR, VOID
from enzympy.ir.values import Instruction, Value
from enzympy.runtime.helpers import COLD, INLINE, PREFIX, fail_if, helper, is_null, is_set

# The words of a tape's header. CHUNKS, SPARE, DEFERRED and REDO are lists linked by their first word.
NEXT, END, CHUNKS, SPARE, TOTAL, DEFERRED, REDO, GHOSTS, RECORD = range(9)
HEADER_BYTES = 128
TYPE = types.array(512, I64)
"""The header and the first buffer."""

CHUNK_HEADER_BYTES = 64
SMALLEST_CHUNK, LARGEST_STEP, KEPT_BYTES = 256 << 10, 32 << 20, 64 << 20
HUGE_PAGE, MADV_HUGEPAGE = 2 << 20, 14

ALLOCATE, DEFER = PREFIX + "tape.allocate", PREFIX + "tape.defer"
_PARKED = PREFIX + "tape.parked"
NULL = zero(PTR)


def word(b: Builder, block: Value, index: int) -> Value:
    return b.index(block, 8 * index)


def _get(b: Builder, block: Value, index: int, type_: types.Type = PTR) -> Value:
    return b.load(type_, word(b, block, index))


def _push(b: Builder, head: Value, node: Value) -> None:
    b.store(b.load(PTR, head), node)
    b.store(node, head)


@contextmanager
def _draining(b: Builder, head: Value) -> Iterator[Value]:
    """Loop over a list, taking each node off first."""
    with b.forever() as done:
        node = b.load(PTR, head)
        b.leave_if(is_null(b, node), done)
        b.store(b.load(PTR, node), head)
        yield node


def _exchange_parked(b: Builder, chunks: Value) -> Value:
    b.module.symbols.setdefault(_PARKED, f"@{_PARKED} = internal global ptr null, align 8")
    swap = Instruction(
        "atomicrmw", PTR, [symbol(_PARKED, PTR), chunks], flags="xchg", suffix=" acq_rel, align 8"
    )
    return b.insert(swap)


def open_tape(b: Builder, tape: Value) -> None:
    with helper(b.module, "tape.open", VOID, [PTR], INLINE) as made:
        if body := made.builder:
            (header,) = made.parameters
            body.clear(header, 8 * RECORD)
            body.store(body.index(header, HEADER_BYTES), word(body, header, NEXT))
            body.store(body.index(header, TYPE.size), word(body, header, END))
            body.ret()
    b.call(made.name, VOID, tape)


def allocate(b: Builder, tape: Value, size: Operand) -> Instruction:
    """Uninitialised memory, aligned to 8 bytes, that lasts until the tape is closed."""
    with helper(b.module, "tape.allocate", PTR, [PTR, I64], INLINE) as made:
        if body := made.builder:
            header, wanted = made.parameters
            rounded = body.binary("and", body.add(wanted, 7), -8)
            room = body.distance(_get(body, header, END), _get(body, header, NEXT))
            with body.when(body.compare("ult", room, rounded), unlikely=True):
                _grow(body, header, rounded)
            start = _get(body, header, NEXT)
            body.store(body.index(start, rounded), word(body, header, NEXT))
            body.ret(start)
    return b.call(made.name, PTR, tape, size)


def allocate_zeroed(b: Builder, tape: Value, size: Operand) -> Value:
    memory = allocate(b, tape, size)
    b.clear(memory, size)
    return memory


def _grow(outer: Builder, tape: Value, size: Value) -> None:
    with helper(outer.module, "tape.grow", VOID, [PTR, I64], COLD) as made:
        if b := made.builder:
            header, wanted = made.parameters
            needed, total = b.add(wanted, CHUNK_HEADER_BYTES), _get(b, header, TOTAL, I64)

            def use(chunk: Value, length: Value) -> None:
                _push(b, word(b, header, CHUNKS), chunk)
                b.store(b.index(chunk, CHUNK_HEADER_BYTES), word(b, header, NEXT))
                b.store(b.index(chunk, length), word(b, header, END))
                b.store(b.add(total, length), word(b, header, TOTAL))
                b.ret()

            with b.when(b.compare("eq", total, 0)):
                b.store(_exchange_parked(b, NULL), word(b, header, SPARE))
            with _draining(b, word(b, header, SPARE)) as chunk:
                length = _get(b, chunk, 1, I64)
                with b.when(b.compare("uge", length, needed)):
                    use(chunk, length)
                b.call("free", VOID, chunk)
            step = b.intrinsic("umin", b.intrinsic("umax", total, SMALLEST_CHUNK), LARGEST_STEP)
            length = b.intrinsic("umax", needed, step)
            use(_new_chunk(b, length), length)
    outer.call(made.name, VOID, tape, size)


def _new_chunk(b: Builder, length: Value) -> Value:
    if "linux" in b.module.triple:
        huge = b.compare("uge", length, HUGE_PAGE)
        alignment = b.select(huge, HUGE_PAGE, CHUNK_HEADER_BYTES)
        rounded = b.binary("and", b.add(length, b.sub(alignment, 1)), b.binary("sub", 0, alignment))
        chunk = b.call("aligned_alloc", PTR, alignment, rounded)
        with b.when(huge):
            b.call("madvise", I32, chunk, rounded, number(I32, MADV_HUGEPAGE))
    else:
        chunk = b.call("malloc", PTR, length)
    fail_if(b, is_null(b, chunk), "out of memory for the tape of a derivative")
    b.store(length, word(b, chunk, 1))
    return chunk


def defer(b: Builder, tape: Value, release: Value, arguments: list[Value]) -> Instruction:
    """Call a function like `free` when the tape is closed. Up to two words may follow the pointer."""
    with helper(b.module, "tape.defer", VOID, [PTR, PTR, PTR, I64, I64], "nounwind") as made:
        if body := made.builder:
            header, *call = made.parameters
            node = allocate(body, header, 8 * (1 + len(call)))
            for index, value in enumerate(call, 1):
                body.store(value, word(body, node, index))
            _push(body, word(body, header, DEFERRED), node)
            body.ret()
    words = [*(b.resize(b.bits(value), I64) for value in arguments[1:]), zero(I64), zero(I64)]
    first = arguments[0] if arguments[0].type.is_pointer else b.reinterpret(b.resize(arguments[0], I64), PTR)
    return b.call(made.name, VOID, tape, release, first, *words[:2])


def redo_later(b: Builder, tape: Value, address: Value, size: Operand) -> None:
    """Have `close_tape` put back what these bytes hold now, since the caller can see them."""
    with helper(b.module, "tape.redo", VOID, [PTR, PTR, I64], INLINE) as made:
        if body := made.builder:
            header, target, length = made.parameters
            node = allocate(body, header, body.add(length, 24))
            body.store(target, word(body, node, 1))
            body.store(length, word(body, node, 2))
            body.copy(word(body, node, 3), target, length)
            _push(body, word(body, header, REDO), node)
            body.ret()
    b.call(made.name, VOID, tape, address, size)


def close_tape(outer: Builder, tape: Value) -> None:
    with helper(outer.module, "tape.close", VOID, [PTR], "nounwind") as made:
        if b := made.builder:
            (header,) = made.parameters
            with _draining(b, word(b, header, REDO)) as node:
                b.copy(_get(b, node, 1), word(b, node, 3), _get(b, node, 2, I64))
            with _draining(b, word(b, header, DEFERRED)) as node:
                b.call(_get(b, node, 1), VOID, _get(b, node, 2), _get(b, node, 3, I64), _get(b, node, 4, I64))
            with b.when(is_set(b, _get(b, header, CHUNKS))):
                _park(b, header)
            b.ret()
    outer.call(made.name, VOID, tape)


def _park(b: Builder, header: Value) -> None:
    """Keep the oldest chunks, in their order, since the next call is likely to ask for the same."""
    total, spare = word(b, header, TOTAL), word(b, header, SPARE)

    def free_spares() -> None:
        with _draining(b, spare) as chunk:
            b.call("free", VOID, chunk)

    free_spares()
    with _draining(b, word(b, header, CHUNKS)) as chunk:
        with_older = b.load(I64, total)
        b.store(b.sub(with_older, _get(b, chunk, 1, I64)), total)
        _push(b, spare, chunk)
        with b.when(b.compare("ugt", with_older, KEPT_BYTES)):
            free_spares()
    b.store(_exchange_parked(b, b.load(PTR, spare)), spare)
    free_spares()
