"""The default trace: a list of entries in the order of the run, with a search tree over their addresses."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from enzympy.ir.types import DOUBLE, I1, I8, I32, I64, PTR
from enzympy.rules.terms import Term
from enzympy.runtime.inference.code import (
    Code,
    Field,
    Flag,
    Int,
    Pointer,
    Pointers,
    Real,
    Record,
    Text,
    Variable,
    field,
    routine,
)


class Kind(IntEnum):
    """Kinds that differ only in their last two bits share their addresses."""

    SAMPLE, OBSERVATION, RECORD = 0, 1, 2
    CALL, ARGUMENT, RESULT, CHOICE_GRADIENT, ARGUMENT_GRADIENT = 4, 8, 12, 16, 20


ANY_SIZE = -1
"""The size of a value that was given as a number, and fits a site of any numeric type."""


class Entry(Record):
    kind, size, repeats = field(Int), field(Int), field(Int)
    address, next = field(Pointer), field(Pointer)
    data = field(Pointer)
    """The value's bits, or the address of a copy if it has more than eight bytes. For a call, its trace."""
    number, score = field(Real), field(Real)


class Trace(Record):
    first, last, tree = Field(Entry), Field(Entry), field(Pointer)


@contextmanager
def entries(c: Code, trace: Trace) -> Iterator[Entry]:
    following = Variable(c, trace.first)
    with c.while_(lambda: ~following.now.equals(0)):
        entry = Entry.at(following.now)
        following.now = entry.next
        yield entry


@routine
def _order(c: Code, first: Entry, second: Entry) -> Int:
    """Its caller reads only the lower half of the result."""
    groups = (first.kind | 3) - (second.kind | 3)
    c.return_if(~groups.equals(0), groups)
    return c.convert(c.invoke("strcmp", I32, first.address, second.address), I64)


def _search(c: Code, operation: str, trace: Trace, key: Entry) -> Pointers:
    return Pointers.at(c.invoke(operation, PTR, key, trace.address_of("tree"), _order.address(c)))


@routine
def new(c: Code) -> Trace:
    return Trace.new(c)


@routine
def clear(c: Code, trace: Trace, itself: Flag) -> None:
    """Free the entries, and perhaps the trace `itself`."""
    c.return_if(trace.is_null)
    with entries(c, trace) as entry:
        _search(c, "tdelete", trace, entry)
    with entries(c, trace) as entry:
        with c.if_(entry.kind.equals(Kind.CALL)):
            clear(c, entry.data, True)
        with c.if_(entry.size > 8):
            c.free(entry.data)
        c.free(entry.address, entry)
    trace.first = trace.last = None
    with c.if_(itself):
        c.free(trace)


@routine
def free(c: Code, trace: Trace) -> None:
    clear(c, trace, True)


@routine
def exchange(c: Code, first: Trace, second: Trace) -> None:
    for name in ("first", "last", "tree"):
        mine, theirs = getattr(first, name), getattr(second, name)
        setattr(first, name, theirs)
        setattr(second, name, mine)


@routine
def find(c: Code, trace: Trace, kind: Int, address: Pointer) -> Entry:
    """The first entry at an address, or null. So may the trace be."""
    c.return_if(trace.is_null)
    key = Entry.on_stack(c)
    key.kind, key.address = kind, address
    node = _search(c, "tfind", trace, key)
    c.return_if(node.is_null)
    return Entry.at(node[0])


@routine
def add(c: Code, trace: Trace, kind: Int, address: Pointer, data: Pointer, size: Int, number: Real) -> Entry:
    c.fail_if(trace.is_null, "the trace is null; make one with enzympy_trace_new")
    entry = Entry.new(c)
    entry.kind, entry.address = kind, c.invoke("strdup", PTR, address)
    entry.data, entry.size, entry.number = data, size, number
    with c.if_(size > 8):
        entry.data = c.allocate(size)
        c.copy(entry.data.value, data.value, size.value)
    with c.if_(trace.first.is_null):
        trace.first = entry
    with c.if_(~trace.last.is_null):
        trace.last.next = entry
    trace.last = entry
    first = Entry.at(_search(c, "tsearch", trace, entry)[0])
    may_repeat = ~(kind < Kind.CALL) | kind.equals(Kind.OBSERVATION) & first.kind.equals(Kind.OBSERVATION)
    refuse_repeat(c, ~first.equals(entry) & ~may_repeat, address)
    return entry


def refuse_repeat(c: Code, condition: Term, address: Term) -> None:
    c.fail_if(
        condition,
        'the address `%s` is used twice in one run; give each site its own, as in AT("%s", i)',
        *[address] * 2,
    )


@routine
def numbered(c: Code, address: Pointer, earlier: Entry) -> Pointer:
    """A copy of an address, which ends in `#2`, `#3` and so on if there is an `earlier` entry with it."""
    with c.if_(earlier.is_null):
        c.give(c.invoke("strdup", PTR, address))
    earlier.repeats += 1
    size = c.invoke("strlen", I64, address) + 24
    name = c.allocate(size)
    c.invoke("snprintf", I32, name, size, "%s#%ld", address, earlier.repeats + 1, fixed=3)
    return name


@routine
def _append_index(c: Code, end: Text, index: Int) -> Text:
    rest, after = Variable(c, index), Variable(c, end)
    with c.if_(index < 0):
        end[0], after.now, rest.now = ord("-"), end.after(1), 0 - index
    with c.if_(rest.now > 9):
        after.now = _append_index(c, after.now, c.apply("udiv", rest.now, 10))
    Text.at(after.now)[0] = c.convert(c.apply("urem", rest.now, 10) + ord("0"), I8)
    return Text.at(after.now).after(1)


MOST_INDICES, LONGEST_INDEX = 4, 21


@routine
def indexed(
    c: Code, buffer: Text, name: Pointer, room: Int, count: Int, i: Int, j: Int, k: Int, m: Int
) -> None:
    """Write `name[i,j]`, with `count` indices. Each draw does, so `snprintf` would be a tenth of a run."""
    length = c.invoke("strlen", I64, name)
    c.fail_if(length > room, "an address is longer than %ld bytes; shorten `%s`", room, name)
    c.copy(buffer.value, name.value, length.value, "memmove")
    end = Variable(c, buffer.after(length))
    for place, index in enumerate((i, j, k, m)):
        with c.if_(count > place):
            Text.at(end.now)[0] = ord("," if place else "[")
            end.now = _append_index(c, Text.at(end.now).after(1), index)
    Text.at(end.now)[0], Text.at(end.now)[1] = ord("]"), 0


@routine
def subtrace(c: Code, trace: Trace, address: Pointer) -> Pointer:
    entry = find(c, trace, Kind.CALL, address)
    c.return_if(entry.is_null)
    return entry.data


@routine
def add_call(c: Code, trace: Trace, address: Pointer, inner: Trace) -> None:
    add(c, trace, Kind.CALL, address, inner, 0, math.nan)


@routine
def read(c: Code, entry: Entry, out: Pointer, size: Int) -> Int:
    c.fail_if(
        ~entry.size.equals(size) & ~(entry.size.equals(0) & size.equals(8)),
        "the trace holds another type at `%s` than the site has",
        entry.address,
    )
    c.copy(out.value, c.choose(size > 8, entry.data, entry.address_of("data")).value, size.value)
    return size


# For regeneration


@routine
def is_selected(c: Code, selection: Text, address: Text) -> Flag:
    """Whether one of the words of `selection` is the address, or the address without its indices."""
    c.return_if(selection.is_null, False)
    c.return_if(c.same_text(selection, address), True)
    rest = Variable(c, selection)
    with c.while_(lambda: ~Text.at(rest.now)[0].equals(0)):
        length = c.invoke("strcspn", I64, rest.now, " ")
        with c.if_((length > 0) & c.invoke("strncmp", I32, rest.now, address, length).equals(0)):
            c.return_if(address[length].equals(0) | address[length].equals(ord("[")), True)
        end = Text.at(rest.now).after(length)
        rest.now = end.after(c.invoke("strspn", I64, end, " "))
    return c.term(False, I1)


@routine
def total(c: Code, trace: Trace, only_observed: Flag) -> Real:
    """The sum of the scores, with those of nested calls."""
    result = Variable(c, 0.0)
    with entries(c, trace) as entry:
        with c.if_(entry.kind.equals(Kind.CALL)):
            result.now += total(c, entry.data, only_observed)
        with c.if_(entry.kind.equals(Kind.OBSERVATION) | ~only_observed):
            result.now += entry.score
    return result.now


# For users


@routine
def weight(c: Code, trace: Trace) -> Real:
    return total(c, trace, False)


@routine
def has(c: Code, trace: Trace, address: Pointer) -> Flag:
    return ~find(c, trace, Kind.SAMPLE, address).is_null


@routine
def _needed(c: Code, trace: Trace, kind: Int, address: Pointer) -> Entry:
    entry = find(c, trace, kind, address)
    what = c.choose(kind < Kind.CALL, "site", "gradient for")
    c.fail_if(entry.is_null, "the trace has no %s `%s`; enzympy_trace_print shows what it has", what, address)
    return entry


@routine
def get(c: Code, trace: Trace, address: Pointer) -> Real:
    return _needed(c, trace, Kind.SAMPLE, address).number


@routine
def score(c: Code, trace: Trace, address: Pointer) -> Real:
    return _needed(c, trace, Kind.SAMPLE, address).score


@routine
def gradient(c: Code, trace: Trace, address: Pointer) -> Real:
    return _needed(c, trace, Kind.CHOICE_GRADIENT, address).number


@routine
def set_(c: Code, trace: Trace, address: Pointer, number: Real) -> None:
    with c.if_(~has(c, trace, address)):
        add(c, trace, Kind.SAMPLE, address, None, 0, number)
    entry = find(c, trace, Kind.SAMPLE, address)
    with c.if_(entry.size > 8):
        c.free(entry.data)
    entry.size, entry.number = ANY_SIZE, number


_LINES = {
    Kind.SAMPLE: "%s = %g (score %g)",
    Kind.OBSERVATION: "%s = %g (observed, score %g)",
    Kind.RECORD: "%s = %g (recorded)",
    Kind.CALL: "%s:",
    Kind.ARGUMENT: "argument %s = %g",
    Kind.RESULT: "result%s = %g",
    Kind.CHOICE_GRADIENT: "gradient of %s = %g",
    Kind.ARGUMENT_GRADIENT: "gradient of argument %s = %g",
}


@routine
def _print(c: Code, trace: Trace, indent: Int) -> None:
    with entries(c, trace) as entry:
        line = c.term(None)
        for kind, format_ in _LINES.items():
            line = c.choose(entry.kind.equals(kind), f"%*s{format_}\n", line)
        is_number = entry.number.equals(entry.number)
        with c.if_(is_number | ~(entry.kind > Kind.CALL)):
            margin = c.convert(indent, I32), ""
            c.invoke("printf", I32, line, *margin, entry.address, entry.number, entry.score, fixed=1)
        with c.if_(entry.kind.equals(Kind.CALL)):
            _print(c, entry.data, indent + 2)


@routine
def print_(c: Code, trace: Trace) -> None:
    _print(c, trace, 0)


# The trace interface, for programs that call it without defining it


@routine
def get_choice(c: Code, trace: Trace, address: Pointer, out: Pointer, size: Int) -> Int:
    entry = _needed(c, trace, Kind.SAMPLE, address)
    with c.if_(entry.size.equals(ANY_SIZE) & size.equals(8)):
        c.store(entry.number.value, out.value)
        c.give(size)
    return read(c, entry, out, size)


@routine
def insert_choice(c: Code, trace: Trace, address: Pointer, score: Real, data: Pointer, size: Int) -> None:
    """The interface does not say what the bytes are, so eight count as a double and fewer as an integer."""
    whole = c.convert(c.convert(c.term(c.bits(data.value)), I32), DOUBLE)
    number = c.choose(size.equals(8), c.reinterpret(data.value, DOUBLE), whole)
    add(c, trace, Kind.SAMPLE, address, data, size, number).score = score


@routine
def has_call(c: Code, trace: Trace, address: Pointer) -> Flag:
    return ~subtrace(c, trace, address).equals(0)
