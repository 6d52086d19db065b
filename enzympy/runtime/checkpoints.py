"""The checkpoints of one tape, and what it takes to run the stretch after each of them again.

Nothing here runs until a tape outgrows its budget. From then on the forward sweep is watched:

- Before memory is first overwritten in a stretch, its bytes go into the log of that stretch.
- The results of calls with side effects go into a journal. A replay reads them and skips the calls.
- A heap block that outlives its stretch stays allocated, and a replay is given the same block.

A stretch ends when its tape is as large as all the checkpoints so far, so both grow with √n.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I8, I32, I64, PTR, VOID
from enzympy.ir.values import Value
from enzympy.runtime import ghosts, tape
from enzympy.runtime.helpers import INLINE, fail_if, helper, is_null, is_set, outlined
from enzympy.runtime.tape import NULL, draining, get, push, put, word

OFF, WATCHING, REPLAYING = range(3)
"""The values of a tape's MODE."""

# The keeper starts with a tape for all that lasts, and one for what only the current stretch needs.
_SCRATCH = tape.TYPE.size // 8
_NEWEST, _JOURNAL, _CURSOR, _ROOM, _STOP, _BLOCKS = range(2 * _SCRATCH, 2 * _SCRATCH + 6)
_COUNT, _AWAITED, _OVERRAN, _EMPTY = range(_BLOCKS + 1, _BLOCKS + 5)
_RECENT, _RECENT_WORDS = _EMPTY + tape.MARK_WORDS, 256
"""A cache of the short writes that have been logged."""
_KEEPER_BYTES = 8 * (_RECENT + _RECENT_WORDS)
# A checkpoint. The values that its loop carries follow it.
_OLDER, _KEPT, _LOG, _POSITION, _SURVIVORS, _REPLAYED, _MARK = range(7)
HEADER_BYTES = 8 * (_MARK + tape.MARK_WORDS)
# An entry of a log, which its bytes follow; and a heap block, which has an owner if it is a shadow.
_ADDRESS, _SIZE, _VISIBLE, _BYTES = range(1, 5)
_NUMBER, _OWNER, _BLOCK_WORDS = range(3, 6)
# The flag of a byte in the current stretch.
_UNSEEN, _LOGGED, _FRESH, _FREED = range(4)

_PAGE, _CACHE_LINE = 1 << ghosts.PAGE_BITS, 64
_SELDOM = "noinline optnone nounwind"
"""What runs once in a stretch is not worth the time to optimise it."""
_NO_MEMORY = "out of memory for the checkpoints of a derivative"
_STRAYED = "a checkpointed loop took another path when it ran again; use -enzympy-disable=checkpoints"


def mode_is(b: Builder, header: Value, mode: int) -> Value:
    return b.compare("eq", get(b, header, tape.MODE, I64), mode)


def has_checkpoints(b: Builder, header: Value) -> Value:
    return b.compare("ne", get(b, header, tape.MODE, I64), OFF)


def newest(b: Builder, header: Value) -> Value:
    return get(b, get(b, header, tape.KEEPER), _NEWEST)


@contextmanager
def _each(b: Builder, first: Value) -> Iterator[Value]:
    """Loop over a list."""
    head = b.local(PTR)
    b.store(first, head)
    with draining(b, head) as node:
        yield node


def _zeroed(b: Builder, size: Value | int) -> Value:
    memory = b.call("calloc", PTR, 1, size)
    fail_if(b, is_null(b, memory), _NO_MEMORY)
    return memory


@outlined("checkpoint.allocate", PTR)
def _allocate(b: Builder, owner: Value, size: Value) -> Value:
    return tape.allocate(b, owner, size)


# Memory


def _flag(b: Builder, keeper: Value, address: Value) -> Value:
    return ghosts.lookup(b, word(b, keeper, _SCRATCH), address)


@contextmanager
def _pages(b: Builder, address: Value, size: Value) -> Iterator[tuple[Value, Value]]:
    """Loop over the pieces of a range whose flags are contiguous."""
    done = b.local(I64)
    b.store(zero(I64), done)
    with b.forever() as end:
        offset = b.load(I64, done)
        b.leave_if(b.compare("uge", offset, size), end)
        start = b.index(address, offset)
        room = b.binary("sub", _PAGE, b.binary("urem", b.bits(start), _PAGE))
        length = b.intrinsic("umin", room, b.sub(size, offset))
        b.store(b.add(offset, length), done)
        yield start, length


@outlined("checkpoint.log")
def log(b: Builder, header: Value, address: Value, size: Value, visible: Value) -> None:
    """These bytes are about to be overwritten. `visible` says whether the caller may look at them."""
    keeper = get(b, header, tape.KEEPER)
    with _pages(b, address, size) as (start, length):
        flags = _flag(b, keeper, start)
        with b.when(is_set(b, b.call("memchr", PTR, flags, number(I32, _UNSEEN), length)), unlikely=True):
            b.clear(flags, length).set_operand(1, number(I8, _LOGGED))
            entry = _allocate(b, keeper, b.add(length, 8 * _BYTES))
            for index, value in ((_ADDRESS, start), (_SIZE, length), (_VISIBLE, visible)):
                put(b, entry, index, value)
            b.copy(word(b, entry, _BYTES), start, length)
            push(b, word(b, get(b, keeper, _NEWEST), _LOG), entry)


@outlined("checkpoint.log.strided")
def log_strided(
    b: Builder, header: Value, address: Value, size: Value, visible: Value, step: Value, count: Value
) -> None:
    """The same for `count` writes. Short gaps are logged too; longer ones may be another thread's."""
    span = b.mul(step, b.sub(count, 1))
    with b.when(b.compare("ule", b.add(step, _CACHE_LINE), 2 * _CACHE_LINE)):
        below, above = (b.intrinsic(name, span, 0) for name in ("smin", "smax"))
        log(b, header, b.index(address, below), b.add(b.sub(above, below), size), visible)
        b.ret()
    with b.repeat(count) as index:
        log(b, header, b.index(address, b.mul(index, step)), size, visible)


@outlined("checkpoint.log.short")
def log_short(b: Builder, header: Value, address: Value, size: Value, visible: Value) -> None:
    """The same for one write of under 256 bytes, which is likely to be made again and again."""
    slot = b.binary("urem", b.binary("lshr", b.bits(address), 2), _RECENT_WORDS)
    place = b.index(word(b, get(b, header, tape.KEEPER), _RECENT), slot, I64)
    key = b.add(b.mul(b.bits(address), 256), size)
    with b.when(b.compare("ne", b.load(I64, place), key), unlikely=True):
        b.store(key, place)
        log(b, header, address, size, visible)


@outlined("checkpoint.fresh")
def fresh(b: Builder, header: Value, address: Value, size: Value) -> None:
    """These bytes have just come to life, so they need no log."""
    with _pages(b, address, b.intrinsic("umax", size, 1)) as (start, length):
        b.clear(_flag(b, get(b, header, tape.KEEPER), start), length).set_operand(1, number(I8, _FRESH))


@outlined("checkpoint.restore", VOID, _SELDOM)
def _restore(b: Builder, header: Value, checkpoint: Value) -> None:
    """Put memory back as it was at a checkpoint. What the caller can see is redone at the end."""
    with _each(b, get(b, checkpoint, _LOG)) as entry:
        address, size = get(b, entry, _ADDRESS), get(b, entry, _SIZE, I64)
        with b.when(get(b, entry, _VISIBLE, I1)):
            tape.redo_later(b, header, address, size)
            put(b, entry, _VISIBLE, zero(I1))
        b.copy(address, word(b, entry, _BYTES), size)


# Side effects


@outlined("checkpoint.journal", PTR)
def journal(b: Builder, header: Value, size: Value) -> Value:
    """Where to write the next result, or in a replay to read it."""
    keeper = get(b, header, tape.KEEPER)
    cursor = get(b, keeper, _CURSOR, I64)
    end = b.add(cursor, size)
    strays = b.binary("and", mode_is(b, header, REPLAYING), b.compare("ugt", end, get(b, keeper, _STOP, I64)))
    fail_if(b, strays, _STRAYED)
    with b.when(b.compare("ugt", end, get(b, keeper, _ROOM, I64)), unlikely=True):
        put(b, keeper, _ROOM, room := b.mul(end, 2))
        put(b, keeper, _JOURNAL, grown := b.call("realloc", PTR, get(b, keeper, _JOURNAL), room))
        fail_if(b, is_null(b, grown), _NO_MEMORY)
    put(b, keeper, _CURSOR, end)
    return b.index(get(b, keeper, _JOURNAL), cursor)


# The heap


@outlined("checkpoint.survivor", PTR)
def survivor(b: Builder, header: Value, size: Value) -> Value:
    """Count an allocation. In a replay, gives its block if that outlived the stretch, and else null."""
    keeper = get(b, header, tape.KEEPER)
    put(b, keeper, _COUNT, count := b.add(get(b, keeper, _COUNT, I64), 1))
    block = get(b, keeper, _AWAITED)
    with b.when(is_set(b, block)), b.when(b.compare("eq", get(b, block, _NUMBER, I64), count)):
        fail_if(b, b.compare("ne", get(b, block, _SIZE, I64), size), _STRAYED)
        put(b, keeper, _AWAITED, b.load(PTR, block))
        b.ret(get(b, block, _ADDRESS))
    return NULL


@outlined("checkpoint.allocated")
def allocated(b: Builder, header: Value, address: Value, size: Value, owner: Value) -> None:
    """A new block lasts as long as the stretch's tape, so it counts as part of it."""
    keeper = get(b, header, tape.KEEPER)
    with b.when(b.binary("and", is_set(b, address), mode_is(b, header, WATCHING))):
        put(b, header, tape.TOTAL, b.add(get(b, header, tape.TOTAL, I64), size))
        block = _allocate(b, word(b, keeper, _SCRATCH), 8 * _BLOCK_WORDS)
        count = get(b, keeper, _COUNT, I64)
        for index, value in ((_ADDRESS, address), (_SIZE, size), (_NUMBER, count), (_OWNER, owner)):
            put(b, block, index, value)
        push(b, word(b, keeper, _BLOCKS), block)
    with b.when(is_set(b, address)):
        fresh(b, header, address, size)


@outlined("checkpoint.shadow", PTR)
def shadow(b: Builder, header: Value, size: Value, owner: Value) -> Value:
    """The shadow of a new block. It is not on the tape, which the block may outlive."""
    with b.when(is_set(b, kept := survivor(b, header, size))):
        b.ret(kept)
    with b.when(b.binary("or", mode_is(b, header, REPLAYING), is_null(b, owner))):
        b.clear(on_tape := _allocate(b, header, size), size)
        b.ret(on_tape)
    allocated(b, header, on_heap := _zeroed(b, b.intrinsic("umax", size, 1)), size, owner)
    return on_heap


@outlined("checkpoint.release")
def release(b: Builder, header: Value, free: Value, address: Value, *words: Value) -> None:
    """Free a block with its stretch's tape, or at the very end if it is older."""
    with b.when(is_null(b, address)):
        b.ret()
    keeper = get(b, header, tape.KEEPER)
    flag = _flag(b, keeper, address)
    is_fresh = b.compare("eq", b.load(I8, flag), _FRESH)
    with b.when(is_fresh):
        b.store(number(I8, _FREED), flag)
    with b.when(b.binary("or", is_fresh, mode_is(b, header, WATCHING))):
        tape.defer(b, b.select(is_fresh, header, keeper), free, [address, *words])


@outlined("checkpoint.settle", VOID, _SELDOM)
def _settle_blocks(b: Builder, keeper: Value, dropped: Value) -> None:
    """If the stretch is dropped, free the shadows of its dead blocks. List the other blocks."""
    with draining(b, word(b, keeper, _BLOCKS)) as block:
        address, owner = get(b, block, _ADDRESS), get(b, block, _OWNER)
        is_shadow = is_set(b, owner)
        flag = b.load(I8, _flag(b, keeper, b.select(is_shadow, owner, address)))
        is_dead = b.binary("and", dropped, b.compare("eq", flag, _FREED))
        with b.when(b.binary("and", is_dead, is_shadow)):
            b.call("free", VOID, address)
        with b.when(b.compare("eq", is_dead, 0)):
            b.copy(kept := _allocate(b, keeper, 8 * _BLOCK_WORDS), block, 8 * _BLOCK_WORDS)
            push(b, word(b, get(b, keeper, _NEWEST), _SURVIVORS), kept)
            with b.when(is_shadow):
                tape.defer(b, keeper, symbol("free", PTR), [address])


# Stretches


def _open_keeper(b: Builder, header: Value) -> None:
    with helper(b.module, "checkpoint.close", VOID, [PTR, I64, I64], _SELDOM) as close:
        if body := close.builder:
            keeper: Value = close.parameters[0]
            _settle_blocks(body, keeper, zero(I1))
            for each in (word(body, keeper, _SCRATCH), keeper):
                tape.close_tape(body, each)
            for each in (get(body, keeper, _JOURNAL), keeper):
                body.call("free", VOID, each)
            body.ret()
    put(b, header, tape.KEEPER, keeper := _zeroed(b, _KEEPER_BYTES))
    for each in (keeper, word(b, keeper, _SCRATCH)):
        tape.open_tape(b, each)
    tape.mark(b, word(b, keeper, _SCRATCH), word(b, keeper, _EMPTY))
    tape.defer(b, header, symbol(close.name, PTR), [keeper])


def _start_stretch(b: Builder, header: Value, checkpoint: Value, mode: int) -> None:
    keeper = get(b, header, tape.KEEPER)
    tape.rewind(b, scratch := word(b, keeper, _SCRATCH), word(b, keeper, _EMPTY))
    put(b, scratch, tape.GHOSTS, NULL)
    b.clear(word(b, keeper, _RECENT), 8 * _RECENT_WORDS)
    put(b, keeper, _COUNT, zero(I64))
    put(b, header, tape.MODE, number(I64, mode))
    tape.mark(b, header, word(b, checkpoint, _MARK))


@outlined("checkpoint.patience", I64, INLINE)
def patience(b: Builder, header: Value, at_first: Value, shortest: Value) -> Value:
    """How much tape a loop inside another may fill: a lot, until such a loop has once needed more."""
    with b.when(mode_is(b, header, OFF)):
        b.ret(at_first)
    overran = b.select(get(b, get(b, header, tape.KEEPER), _OVERRAN, I1), shortest, at_first)
    return b.select(mode_is(b, header, REPLAYING), 1 << 62, overran)


@outlined("checkpoint.take", I64, _SELDOM)
def take(
    b: Builder, header: Value, own: Value, record: Value, size: Value, shortest: Value, is_inner: Value
) -> Value:
    """End a stretch, and make a checkpoint of `size` bytes. Returns where the next one ends.

    The stretch is dropped if it began at the loop's `own` last checkpoint. Else its last `record` is kept.
    """
    with b.when(mode_is(b, header, OFF)):
        _open_keeper(b, header)
    keeper = get(b, header, tape.KEEPER)
    put(b, keeper, _OVERRAN, b.binary("or", get(b, keeper, _OVERRAN, I1), is_inner))
    kept = b.select(b.binary("and", is_set(b, own), b.compare("eq", own, newest(b, header))), NULL, record)
    _settle_blocks(b, keeper, is_null(b, kept))
    with b.when(is_null(b, kept)):
        tape.rewind(b, header, word(b, get(b, keeper, _NEWEST), _MARK))
    b.clear(checkpoint := _allocate(b, keeper, size), HEADER_BYTES)
    put(b, checkpoint, _KEPT, kept)
    put(b, checkpoint, _POSITION, get(b, keeper, _CURSOR, I64))
    push(b, word(b, keeper, _NEWEST), checkpoint)
    _start_stretch(b, header, checkpoint, WATCHING)
    return b.add(tape.used_bytes(b, header), b.intrinsic("smax", tape.used_bytes(b, keeper), shortest))


@outlined("checkpoint.resume", PTR, _SELDOM)
def resume(b: Builder, header: Value) -> Value:
    """The newest stretch has been reversed. Gives the last record of the one before, if that was kept.

    Otherwise gives null, and all is ready to replay it.
    """
    keeper = get(b, header, tape.KEEPER)
    done = get(b, keeper, _NEWEST)
    with b.when(get(b, done, _REPLAYED, I1)):
        unread = b.compare("ne", get(b, keeper, _CURSOR, I64), get(b, keeper, _STOP, I64))
        fail_if(b, b.binary("or", unread, is_set(b, get(b, keeper, _AWAITED))), _STRAYED)
        tape.rewind(b, header, word(b, done, _MARK))
    _settle_blocks(b, keeper, zero(I1))
    _restore(b, header, done)
    put(b, keeper, _NEWEST, checkpoint := get(b, done, _OLDER))
    with b.when(is_set(b, kept := get(b, done, _KEPT))):
        b.ret(kept)
    _restore(b, header, checkpoint)
    with _each(b, get(b, checkpoint, _SURVIVORS)) as block, b.when(is_null(b, get(b, block, _OWNER))):
        address, size = get(b, block, _ADDRESS), get(b, block, _SIZE, I64)
        tape.redo_later(b, header, address, size)
        b.clear(address, size)  # It may have come from `calloc`.
    put(b, keeper, _AWAITED, get(b, checkpoint, _SURVIVORS))
    put(b, keeper, _CURSOR, get(b, checkpoint, _POSITION, I64))
    put(b, keeper, _STOP, get(b, done, _POSITION, I64))
    put(b, checkpoint, _REPLAYED, number(I1, 1))
    _start_stretch(b, header, checkpoint, REPLAYING)
    return NULL
