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
from enzympy.runtime.helpers import COLD, INLINE, PREFIX, fail_if, helper, is_null, is_set, outlined

# The words of a tape's header. CHUNKS, SPARE, DEFERRED and REDO are lists linked by their first word.
NEXT, END, CHUNKS, TOTAL, DEFERRED, REDO, SPARE, GHOSTS, KEEPER, MODE, SEAT, PARKING = range(12)
"""KEEPER and MODE belong to checkpointing. A keeper is also a tape, which is never rewound.
SEAT belongs to `teams.py`, and so does PARKING, which can name another place for the parked chunks."""
MESSAGES, RECORD = range(PARKING + 1, PARKING + 3)
"""MESSAGES leads to what MPI has in flight."""
MARK_WORDS = SPARE
HEADER_BYTES = 128
TYPE = types.array(512, I64)
"""The header and the first buffer."""

CHUNK_HEADER_BYTES = 64
SMALLEST_CHUNK, LARGEST_STEP, KEPT_BYTES = 256 << 10, 32 << 20, 64 << 20
LENT_BYTES = 1 << 30
"""Up to here Linux keeps chunks too, but may take their pages back. Fresh ones would have to be cleared."""
HUGE_PAGE, MADV_FREE, MADV_HUGEPAGE = 2 << 20, 8, 14

ALLOCATE, DEFER = PREFIX + "tape.allocate", PREFIX + "tape.defer"
_PARKED = PREFIX + "tape.parked"
NULL = zero(PTR)


def word(b: Builder, block: Value, index: int) -> Value:
    return b.index(block, 8 * index)


def get(b: Builder, block: Value, index: int, type_: types.Type = PTR) -> Instruction:
    return b.load(type_, word(b, block, index))


def put(b: Builder, block: Value, index: int, value: Value) -> None:
    b.store(value, word(b, block, index))


def push(b: Builder, head: Value, node: Value) -> None:
    b.store(b.load(PTR, head), node)
    b.store(node, head)


@contextmanager
def draining(b: Builder, head: Value, end: Value = NULL) -> Iterator[Value]:
    """Loop over a list, taking each node off first."""
    with b.forever() as done:
        node = b.load(PTR, head)
        b.leave_if(b.compare("eq", node, end), done)
        b.store(b.load(PTR, node), head)
        yield node


def _exchange_parked(b: Builder, header: Value, chunks: Value) -> Value:
    b.module.symbols.setdefault(_PARKED, f"@{_PARKED} = internal global ptr null, align 8")
    place = get(b, header, PARKING)
    operands = [b.select(is_null(b, place), symbol(_PARKED, PTR), place), chunks]
    swap = Instruction("atomicrmw", PTR, operands, flags="xchg", suffix=" acq_rel, align 8")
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
            room = body.distance(get(body, header, END), get(body, header, NEXT))
            with body.when(body.compare("ult", room, rounded), unlikely=True):
                _grow(body, header, rounded)
            start = get(body, header, NEXT)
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
            needed, total = b.add(wanted, CHUNK_HEADER_BYTES), get(b, header, TOTAL, I64)

            def use(chunk: Value, length: Value) -> None:
                push(b, word(b, header, CHUNKS), chunk)
                b.store(b.index(chunk, CHUNK_HEADER_BYTES), word(b, header, NEXT))
                b.store(b.index(chunk, length), word(b, header, END))
                b.store(b.add(total, length), word(b, header, TOTAL))
                b.ret()

            with b.when(b.binary("and", b.compare("eq", total, 0), is_null(b, get(b, header, SPARE)))):
                b.store(_exchange_parked(b, header, NULL), word(b, header, SPARE))
            with draining(b, word(b, header, SPARE)) as chunk:
                length = get(b, chunk, 1, I64)
                with b.when(b.compare("uge", length, needed)):
                    use(chunk, length)
                b.call("free", VOID, chunk)
            step = b.intrinsic("umin", b.intrinsic("umax", total, SMALLEST_CHUNK), LARGEST_STEP)
            new_length = b.intrinsic("umax", needed, step)
            use(_new_chunk(b, new_length), new_length)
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
            push(body, word(body, header, DEFERRED), node)
            body.ret()
    return b.call(made.name, VOID, tape, release, *as_words(b, arguments))


def as_words(b: Builder, arguments: list[Value]) -> list[Value]:
    """The arguments of a deferred call: a pointer and two integers."""
    words = [*(b.resize(b.bits(value), I64) for value in arguments[1:]), zero(I64), zero(I64)]
    first = arguments[0] if arguments[0].type.is_pointer else b.reinterpret(b.resize(arguments[0], I64), PTR)
    return [first, *words[:2]]


def redo_later(b: Builder, tape: Value, address: Value, size: Operand) -> None:
    """Have `close_tape` put back what these bytes hold now, since the caller can see them."""
    with helper(b.module, "tape.redo", VOID, [PTR, PTR, I64], INLINE) as made:
        if body := made.builder:
            header, target, length = made.parameters
            node = allocate(body, header, body.add(length, 24))
            body.store(target, word(body, node, 1))
            body.store(length, word(body, node, 2))
            body.copy(word(body, node, 3), target, length)
            push(body, word(body, header, REDO), node)
            body.ret()
    b.call(made.name, VOID, tape, address, size)


def used_bytes(b: Builder, tape: Value) -> Value:
    capacity = b.add(get(b, tape, TOTAL, I64), TYPE.size - HEADER_BYTES)
    return b.sub(capacity, b.distance(get(b, tape, END), get(b, tape, NEXT)))


def _run_deferred(b: Builder, node: Value) -> None:
    b.call(get(b, node, 1), VOID, get(b, node, 2), get(b, node, 3, I64), get(b, node, 4, I64))


def mark(b: Builder, tape: Value, place: Value) -> None:
    b.copy(place, tape, 8 * MARK_WORDS)


@outlined("tape.rewind")
def rewind(b: Builder, header: Value, place: Value) -> None:
    """Release all that came after a mark. Its writes are not redone."""
    with draining(b, word(b, header, DEFERRED), get(b, place, DEFERRED)) as node:
        _run_deferred(b, node)
    with draining(b, word(b, header, CHUNKS), get(b, place, CHUNKS)) as chunk:
        push(b, word(b, header, SPARE), chunk)
    b.copy(header, place, 8 * MARK_WORDS)


@outlined("tape.close", suffix="nounwind")
def close_tape(b: Builder, header: Value) -> None:
    with draining(b, word(b, header, REDO)) as node:
        b.copy(get(b, node, 1), word(b, node, 3), get(b, node, 2, I64))
    with draining(b, word(b, header, DEFERRED)) as node:
        _run_deferred(b, node)
    with b.when(b.binary("or", is_set(b, get(b, header, CHUNKS)), is_set(b, get(b, header, SPARE)))):
        _park(b, header)


def _park(b: Builder, header: Value) -> None:
    """Keep the oldest chunks, in their order, since the next call is likely to ask for the same."""
    total, spare = word(b, header, TOTAL), word(b, header, SPARE)

    def free_spares() -> None:
        with draining(b, spare) as chunk:
            b.call("free", VOID, chunk)

    free_spares()
    with draining(b, word(b, header, CHUNKS)) as chunk:
        with_older = b.load(I64, total)
        b.store(b.sub(with_older, get(b, chunk, 1, I64)), total)
        push(b, spare, chunk)
        is_linux = "linux" in b.module.triple
        if is_linux:
            body = b.binary("and", b.sub(get(b, chunk, 1, I64), HUGE_PAGE), -HUGE_PAGE)
            with b.when(b.binary("and", b.compare("ugt", with_older, KEPT_BYTES), b.compare("sgt", body, 0))):
                b.call("madvise", I32, b.index(chunk, HUGE_PAGE), body, number(I32, MADV_FREE))
        with b.when(b.compare("ugt", with_older, LENT_BYTES if is_linux else KEPT_BYTES)):
            free_spares()
    b.store(_exchange_parked(b, header, b.load(PTR, spare)), spare)
    free_spares()
