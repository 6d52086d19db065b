"""What the threads of an OpenMP team keep for the reverse sweep: a tape each, and their turns at locks.

A tape that has forked leads to one *seat* for each thread number, which holds that thread's tape.
Seats serve one region after another, and are released with the tape that they belong to.

Taking or releasing a lock draws a ticket. The reverse sweep hands the tickets back in the opposite
order, so whatever a lock protects is reversed in just the order in which it ran.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.module import Module, references, rename_symbols
from enzympy.ir.parser import symbol
from enzympy.ir.types import I32, I64, PTR, VOID
from enzympy.ir.values import Value
from enzympy.runtime import ghosts, locks, tape
from enzympy.runtime.helpers import PREFIX, fail_if, helper, is_null, is_set, outlined, text
from enzympy.runtime.tape import NULL, get, put, word

FORK = "__kmpc_fork_call"
ACQUIRE, RELEASE = PREFIX + "omp.acquire", PREFIX + "omp.release"

# The words of a seat. The first two are also those of a member, a thread's part in one region.
SIBLING, NUMBER, PARENT, SEATS, TURNS, FOOTPRINT, PEERS, SIZE, GROUPS, PLAN, BUFFER, ROOM = range(12)
SEAT_BYTES = 128
"""A thread's tape follows them."""
QUEUES = 16
"""Locks are spread over this many counters of tickets."""
_PARKING, _PARKED_THREADS = PREFIX + "omp.parked", 256


def location(module: Module) -> Value:
    """The `ident_t` for our own calls of the run time."""
    name, source = PREFIX + "omp.location", text(module, ";unknown;unknown;0;0;;")
    content = f"{{ i32, i32, i32, i32, ptr }} {{ i32 0, i32 2, i32 0, i32 22, {source!r} }}"
    module.symbols.setdefault(name, f"@{name} = private unnamed_addr constant {content}, align 8")
    return symbol(name, PTR)


def call(b: Builder, name: str, *arguments: Value) -> None:
    """Call one of the many functions that take a location and the global number of the thread."""
    here = location(b.module)
    b.call(name, VOID, here, b.call("__kmpc_global_thread_num", I32, here), *arguments)


def fork(b: Builder, task: str, context: Value) -> None:
    b.module.symbols.setdefault(FORK, f"declare void @{FORK}(ptr, i32, ptr, ...)")
    operands = location(b.module), number(I32, 1), symbol(task, PTR), context
    b.call(FORK, VOID, *operands).signature = "(ptr, i32, ptr, ...)"


def ask(b: Builder, what: str) -> Value:
    return b.resize(b.call(f"omp_get_{what}", I32), I64)


@contextmanager
def walking(b: Builder, first: Value) -> Iterator[Value]:
    """Loop over a list that is linked by the first word of each node."""
    cursor = b.local(PTR)
    b.store(first, cursor)
    with b.forever() as done:
        node = b.load(PTR, cursor)
        b.leave_if(is_null(b, node), done)
        b.store(get(b, node, SIBLING), cursor)
        yield node


# Seats


@outlined("omp.prepare", suffix="nounwind")
def prepare(b: Builder, header: Value) -> None:
    """Make a tape ready to fork."""
    with b.when(is_null(b, get(b, header, tape.SEAT))):
        put(b, header, tape.SEAT, seat := tape.allocate_zeroed(b, header, SEAT_BYTES))
        tape.defer(b, header, _release(b.module), [seat])


def _release(module: Module) -> Value:
    """A function that closes the tapes of a seat's team."""
    with helper(module, "omp.release_seats", VOID, [PTR, I64, I64], "nounwind") as made:
        if b := made.builder:
            with walking(b, get(b, made.parameters[0], SEATS)) as seat:
                tape.close_tape(b, tape_of(b, seat))
                b.call("free", VOID, seat)
            b.ret()
    return symbol(made.name, PTR)


def tape_of(b: Builder, seat: Value) -> Value:
    return b.index(seat, SEAT_BYTES)


@outlined("omp.join", PTR)
def join(b: Builder, parent: Value, turns: Value, groups: Value) -> Value:
    """Take a seat for one region. Nested teams share their locks, and so the outermost's counters."""
    seat, inherited = _take_seat(b, parent), get(b, get(b, parent, tape.SEAT), TURNS)
    put(b, seat, TURNS, b.select(is_null(b, inherited), turns, inherited))
    put(b, seat, GROUPS, groups)
    put(b, tape_of(b, seat), tape.GHOSTS, get(b, parent, tape.GHOSTS))
    return seat


@outlined("omp.seat", PTR)
def _take_seat(b: Builder, parent: Value) -> Value:
    """This thread's seat under the tape that forked."""
    seats, own = word(b, get(b, parent, tape.SEAT), SEATS), ask(b, "thread_num")
    with (
        walking(b, locks.load(b, PTR, seats)) as seat,
        b.when(b.compare("eq", get(b, seat, NUMBER, I64), own)),
    ):
        b.ret(seat)
    seat = b.call("malloc", PTR, SEAT_BYTES + tape.TYPE.size)
    fail_if(b, is_null(b, seat), "out of memory for the tape of a derivative")
    b.clear(seat, SEAT_BYTES)
    put(b, seat, NUMBER, own)
    put(b, seat, PARENT, parent)
    tape.open_tape(b, header := tape_of(b, seat))
    put(b, header, tape.SEAT, seat)
    put(b, header, tape.PARKING, _parking(b, own))
    tape.defer(b, header, _release(b.module), [seat])
    with b.forever() as done:
        put(b, seat, SIBLING, first := locks.load(b, PTR, seats))
        b.leave_if(locks.swap_if(b, seats, first, seat, "acq_rel"), done)
    return seat


def _parking(b: Builder, thread: Value) -> Value:
    """Each thread number gets back the chunks that it had, which are in its cache and its NUMA node."""
    definition = f"@{_PARKING} = internal global [{_PARKED_THREADS} x ptr] zeroinitializer, align 8"
    b.module.symbols.setdefault(_PARKING, definition)
    return b.index(symbol(_PARKING, PTR), b.binary("urem", thread, _PARKED_THREADS), PTR)


def seat_with(b: Builder, header: Value, field: int) -> Value:
    """The seat of a tape. The function being built returns early unless it is in a team that uses `field`."""
    nothing = None if b.block.function.result is VOID else 0
    seat = get(b, header, tape.SEAT)
    with b.when(is_null(b, seat)):
        b.ret(nothing)
    with b.when(is_null(b, get(b, seat, field))):
        b.ret(nothing)
    return seat


@outlined("omp.hand_over")
def hand_over_redo(b: Builder, header: Value) -> None:
    """Move a thread's log of writes to redo to its parent, before others can undo earlier writes."""
    first = get(b, header, tape.REDO)
    with b.when(is_null(b, first)):
        b.ret()
    log, last = word(b, get(b, seat_with(b, header, PARENT), PARENT), tape.REDO), b.local(PTR)
    with walking(b, first) as node:
        b.store(node, last)
    with locks.holding(b, "redo", b.binary("lshr", b.bits(log), 12)):
        b.store(b.load(PTR, log), b.load(PTR, last))
        b.store(first, log)
    put(b, header, tape.REDO, NULL)


@outlined("omp.forbid", suffix="nounwind")
def forbid_outer_team(b: Builder, header: Value, message: Value) -> None:
    """Stop if the threads that share a construct were started outside the derivative."""
    is_ours = is_set(b, get(b, header, tape.PARKING))
    fail_if(b, b.select(is_ours, 0, b.compare("ugt", ask(b, "num_threads"), 1)), message)


# Turns


@outlined("omp.ticket", I64, "nounwind")
def draw_ticket(b: Builder, header: Value, lock: Value) -> Value:
    turns = get(b, seat_with(b, header, TURNS), TURNS)
    queue = b.binary("urem", b.binary("lshr", b.bits(lock), 3), QUEUES)
    drawn = locks.update(b, "add", b.index(turns, queue, I64), number(I64, 1))
    return b.add(b.mul(drawn, QUEUES), queue)


@outlined("omp.turn")
def return_ticket(b: Builder, header: Value, ticket: Value) -> None:
    hand_over_redo(b, header)
    turns, drawn = get(b, seat_with(b, header, TURNS), TURNS), b.binary("udiv", ticket, QUEUES)
    queue = b.index(turns, b.binary("urem", ticket, QUEUES), I64)
    with locks.waiting(b) as ready:
        b.store(b.compare("eq", locks.load(b, I64, queue), b.add(drawn, 1)), ready)
    locks.store(b, drawn, queue)


def define_atomic_locks(module: Module) -> None:
    """Give bodies to the calls around atomic operations, which have been opaque until now."""
    for name, action in ((ACQUIRE, locks.acquire), (RELEASE, locks.release)):
        if module.symbols.pop(name, None):
            with helper(module, name.removeprefix(PREFIX), VOID, [PTR], "nounwind") as made:
                if b := made.builder:
                    action(b, locks.stripe(b, "atomic", b.binary("lshr", b.bits(made.parameters[0]), 3)))
                    b.ret()


# Ghosts


@outlined("omp.share_ghosts")
def share_ghosts(b: Builder, parent: Value) -> None:
    """Give a tape its table of ghosts now, so that its threads can all use that one."""
    ghosts.lookup(b, parent, NULL)


def lock_ghosts(module: Module) -> None:
    """Make every search for a ghost take a lock, as the threads share one table."""
    symbols, unlocked, locked = module.symbols, PREFIX + "ghost", PREFIX + "omp.ghost"
    symbols.pop(locked, None)  # An inner derivative may have declared it.
    with helper(module, "omp.ghost", PTR, [PTR, PTR], "noinline nounwind") as made:
        if b := made.builder:
            header, address = made.parameters
            with locks.holding(b, "ghost", b.binary("lshr", b.bits(address), ghosts.PAGE_BITS)):
                found = ghosts.lookup(b, header, address)
            b.ret(found)
    others = [name for name in symbols if name not in (unlocked, locked)]
    # Support functions are shared by name with serial code, so those that search get new names.
    renames, before = {unlocked: locked}, 0
    while before != len(renames):
        before = len(renames)
        for name in (name for name in others if name.startswith(PREFIX)):
            if renames.keys() & references(symbols[name]):
                renames[name] = name + ".locked"
    for name in others:
        symbols[renames.get(name, name)] = rename_symbols(symbols[name], renames)
