"""The run-time half of a check: runs in child processes, and the comparison of their results.

Elements are tried in groups, along one direction each, and a group that fails is split. So a check
takes a few hundred runs of the function, however many elements there are.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from enzympy.ir.builder import Builder, Operand
from enzympy.ir.constants import number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, I1, I32, PTR, VOID
from enzympy.ir.values import Value
from enzympy.passes.checking import ledger, provenance
from enzympy.passes.checking.ledger import Element, Head, Record, Region, head, read, write
from enzympy.rules.terms import Term
from enzympy.runtime.helpers import PREFIX, is_set, outlined, text

GROUPS, MOST_REPORTED = 64, 10
STEPS = (0.4, 0.27, 0.55, 0.15)
"""Of finite differences, relative to each element and in order of trial, as powers of the precision."""
_MOST_DESCRIPTORS, _READ_WRITE = 1024, 2


def _real(b: Builder, value: float) -> Term:
    return Term(b, number(DOUBLE, value))


def _variadic(b: Builder, name: str, fixed: list[Value], *others: Operand | Term) -> Value:
    signature = f"({', '.join(each.type.text for each in fixed)}, ...)"
    b.module.symbols.setdefault(name, f"declare i32 @{name}{signature}")
    call = b.call(name, I32, *fixed, *(each.value if isinstance(each, Term) else each for each in others))
    call.signature = signature
    return call


def _log(b: Builder) -> Value:
    """The variable that holds the descriptor for messages."""
    return ledger.variable(b, "log", I32, "2")


def say(b: Builder, pattern: str, *values: Operand | Term) -> None:
    _variadic(b, "dprintf", [b.load(I32, _log(b)), text(b.module, pattern)], *values)


@contextmanager
def in_child(b: Builder) -> Iterator[None]:
    """Run the code of the block in a copy of the process, and wait for it."""
    child = b.call("fork", I32)
    with b.when(b.compare("eq", child, 0)):
        yield
        ledger.leave(b)
    with b.forever() as done:  # A signal may end the wait early.
        b.leave_if(b.compare("slt", child, 0), done)
        b.leave_if(b.compare("eq", b.call("waitpid", I32, child, zero(PTR), zero(I32)), child), done)
        b.leave_if(b.compare("ne", b.call("kill", I32, child, zero(I32)), 0), done)


@outlined("check.silence")
def silence(b: Builder) -> None:
    """Keep the runs from the program's input and output."""
    log = b.call("dup", I32, number(I32, 2))
    b.store(log, _log(b))
    null = _variadic(b, "open", [text(b.module, "/dev/null"), number(I32, _READ_WRITE)])
    with b.repeat(_MOST_DESCRIPTORS) as index:
        descriptor = b.resize(index, I32)
        is_open = b.compare("sge", _variadic(b, "fcntl", [descriptor, number(I32, 1)]), 0)  # F_GETFD
        with b.when(b.binary("and", is_open, b.compare("ne", descriptor, log))):
            b.call("dup2", I32, null, descriptor)


@contextmanager
def _elements(
    b: Builder, start: Term | None = None, end: Term | None = None
) -> Iterator[tuple[Term, Record]]:
    """A loop over a range of them, or over all."""
    count = end - start if start and end else head(b)[Head.ELEMENTS]
    with b.repeat(count.value) as offset:
        index = Term(b, offset) + (start or 0)
        each = ledger.element(b, index)
        with b.when((each[Element.SIZE] > 0).value):
            yield index, each


def _is_finite(value: Term) -> Term:
    return abs(value) < math.inf


def _irregular(index: Term) -> Term:
    """Between 0.5 and 1.5, so that errors in two elements do not cancel."""
    return ((index * 633 + 512) & 1023).as_float(_real(index.builder, 0)) / 1024 + 0.5


def _direction(index: Term, each: Record) -> Term:
    size = abs(each.real(Element.VALUE))
    return size.where(~_is_finite(size) | (size < 1e-30), 1) * _irregular(index)


@outlined("check.survey")
def survey(b: Builder, probe: Value) -> None:
    """Run a probe, which lists the elements."""
    known, head(b)[Head.VALUE] = head(b)[Head.ELEMENTS], math.nan
    with in_child(b):
        provenance.start(b)
        b.call(probe, VOID)
        with _elements(b) as (_, each):  # It may also have been written as plain bytes.
            each[Element.ADJOINT] = read(each, Element.PRIMAL)
        head(b)[Head.VALUE] = 0.0
    with b.when(is_set(b, head(b).pointer(Head.OBSTACLE))):
        ledger.leave(b)
    ledger.give_up_if(b, ~head(b).real(Head.VALUE).equals(0), "it did not return when run on its own")
    provenance.mark_stale(b)
    with _elements(b, known, head(b)[Head.ELEMENTS]) as (_, each):
        each[Element.SIZE] = each[Element.SIZE] * (
            1 - ledger.region(b, each[Element.REGION])[Region.IS_STALE]
        )
    with _elements(b) as (_, each):
        each[Element.VALUE] = read(each, Element.PRIMAL)
        with b.when((~each[Element.VALUE].equals(each[Element.ADJOINT])).value):
            each[Element.IS_WRITTEN] = 1


def _sum_up(b: Builder, side: Element) -> None:
    head(b)[Head.VALUE] = head(b)[Head.MAGNITUDE] = 0.0
    with _elements(b) as (_, each), b.when((~each.real(Element.SEED).equals(0)).value):
        term = each.real(Element.SEED) * read(each, side)
        head(b)[Head.VALUE] = head(b).real(Head.VALUE) + term
        head(b)[Head.MAGNITUDE] = head(b).real(Head.MAGNITUDE) + abs(term)


@outlined("check.shifted", DOUBLE)
def _shifted(b: Builder, start: Value, end: Value, step: Value) -> Value:
    """The sum, with some elements moved along their direction."""
    head(b)[Head.VALUE] = math.nan
    with in_child(b):
        with _elements(b, Term(b, start), Term(b, end)) as (index, each):
            write(each, Element.PRIMAL, each.real(Element.VALUE) + _direction(index, each) * Term(b, step))
        b.call(head(b).pointer(Head.PRIMAL), VOID)
        _sum_up(b, Element.PRIMAL)
    return head(b).real(Head.VALUE).value


def _tangent(b: Builder, start: Term, end: Term) -> Term:
    head(b)[Head.VALUE], head(b)[Head.MAGNITUDE] = math.nan, 0.0
    with b.when(is_set(b, head(b).pointer(Head.FORWARD))), in_child(b):
        with _elements(b) as (index, each):
            write(each, Element.SHADOW, _direction(index, each).where((index < start) | ~(index < end), 0))
        b.call(head(b).pointer(Head.FORWARD), VOID)
        _sum_up(b, Element.SHADOW)
    return head(b).real(Head.VALUE)


def _find_adjoints(b: Builder, has_seeds: Value) -> None:
    with _elements(b) as (index, each):
        is_result = ledger.region(b, each[Element.REGION])[Region.PARENT].equals(0)
        seed = _irregular(index).where(is_result, 1).where(Term(b, has_seeds), read(each, Element.SHADOW))
        each[Element.SEED], each[Element.ADJOINT] = (
            seed.where(each[Element.IS_WRITTEN].equals(0), 0),
            math.nan,
        )
    with b.when(is_set(b, head(b).pointer(Head.REVERSE))), in_child(b):
        with _elements(b) as (_, each):
            write(each, Element.SHADOW, each.real(Element.SEED))
        b.call(head(b).pointer(Head.REVERSE), VOID)
        with _elements(b) as (_, each):
            each[Element.ADJOINT] = read(each, Element.SHADOW)


# The words of a comparison. SCALE is the sum of the absolute terms of the reverse slope.
_REVERSE, _FORWARD, _DIFFERENCE, _SCALE, _BEFORE = range(5)


@outlined("check.agree", I1)
def _agree(b: Builder, slopes_at: Value, centre_value: Value, start: Value, end: Value) -> Value:
    """Whether the slopes of a group agree, as far as finite differences can tell."""
    slopes, centre, epsilon = Record(b, slopes_at), Term(b, centre_value), head(b).real(Head.EPSILON)
    slopes[_REVERSE] = slopes[_SCALE] = 0.0
    with _elements(b, Term(b, start), Term(b, end)) as (index, each):
        term = each.real(Element.ADJOINT) * _direction(index, each)
        slopes[_REVERSE], slopes[_SCALE] = slopes.real(_REVERSE) + term, slopes.real(_SCALE) + abs(term)
    slopes[_FORWARD] = forward = _tangent(b, Term(b, start), Term(b, end))
    has_reverse, has_forward = (head(b)[mode] > 0 for mode in (Head.REVERSE, Head.FORWARD))
    reverse = forward.where(has_reverse, slopes.real(_REVERSE))
    forward = reverse.where(has_forward, forward)
    scale = head(b).real(Head.MAGNITUDE) + slopes.real(_SCALE).where(~has_reverse, 0)
    scale = scale.where(~_is_finite(scale), 0)
    tolerance, slopes[_BEFORE] = scale * epsilon.apply("pow", STEPS[0]) * 2, math.nan
    for power in STEPS:
        step = epsilon.apply("pow", power)
        up, down = ((Term(b, _shifted(b, start, end, h.value)) - centre) / h for h in (step, -step))
        noise = (head(b).real(Head.MAGNITUDE) + scale) * epsilon * 8 / step
        slopes[_DIFFERENCE] = difference = (up + down) / 2
        spread = abs(up - down) / 2  # At a kink, any slope between the two sides is right.
        if power == STEPS[0]:
            slack = (spread + noise).where(~_is_finite(spread + noise), 0) / 1000
            are_close = (abs(reverse - forward) < tolerance + slack) | reverse.equals(forward)
            with b.when((~are_close & (_is_finite(reverse) | _is_finite(forward))).value):
                b.ret(0)
        gap, doubt = abs(reverse - difference), spread + noise + tolerance
        with b.when(((gap < doubt) | gap.equals(0) | ~_is_finite(difference)).value):
            b.ret(1)
        # A difference is believed once two steps give nearly the same.
        gap = gap.where(~_is_finite(gap), abs(difference) + 1e-300)
        with b.when((abs(difference - slopes.real(_BEFORE)) * 4 < gap).value):
            b.ret(0)
        slopes[_BEFORE] = difference
    return number(I1, 1)


@outlined("check.say.name")
def _say_name(b: Builder, index: Value) -> None:
    each = ledger.region(b, Term(b, index))
    with b.when(each[Region.PARENT].equals(0).value):
        say(b, "%s", each.pointer(Region.NAME))
        b.ret()
    b.call(symbol(PREFIX + "check.say.name", PTR), VOID, each[Region.PARENT].value)
    is_nested = ledger.region(b, each[Region.PARENT])[Region.PARENT] > 0
    with b.when((is_nested | ~each[Region.OFFSET].equals(0)).value):
        say(b, "->@%ld", each[Region.OFFSET])


def _report(b: Builder, index: Term, slopes: Record) -> None:
    each = ledger.element(b, index)
    home, direction = ledger.region(b, each[Element.REGION]), _direction(index, each)
    with b.when(head(b)[Head.FAILURES].equals(0).value):
        say(b, "%s failed in call %ld\n", head(b).pointer(Head.TITLE), head(b)[Head.CALL])
    head(b)[Head.FAILURES] = head(b)[Head.FAILURES] + 1
    say(b, "  ")
    _say_name(b, each[Element.REGION].value)
    position = (each[Element.PRIMAL] - home[Region.PRIMAL]).as_float(direction)
    with b.when(((home[Region.PARENT] > 0) | (position > 0)).value):
        say(b, "[%.15g]", position / each[Element.SIZE].as_float(direction))
    say(b, " = %.9g:", each.real(Element.VALUE))
    for mode, slope in ((Head.REVERSE, _REVERSE), (Head.FORWARD, _FORWARD)):
        with b.when((head(b)[mode] > 0).value):
            say(b, f" {mode.name.lower()} %.7g,", slopes.real(slope) / direction)
    say(b, " finite differences %.7g\n", slopes.real(_DIFFERENCE) / direction)


@outlined("check.search")
def _search(b: Builder, centre: Value, start_value: Value, end_value: Value, groups: Value) -> None:
    start, end = Term(b, start_value), Term(b, end_value)
    size = Term(b, b.binary("sdiv", (end - start - 1).value, groups)) + 1
    slopes = Record(b, b.local(b.module.parse_type("[5 x double]")))
    with b.repeat(groups) as group:
        first = start + size * Term(b, group)
        last = end.where(first + size < end, first + size)
        with b.when((~(first < end) | head(b)[Head.FAILURES].equals(MOST_REPORTED)).value):
            b.ret()
        with b.when(b.compare("eq", _agree(b, slopes.address, centre, first.value, last.value), 0)):
            with b.when((last - first).equals(1).value):
                _report(b, first, slopes)
            with b.when((last - first > 1).value):
                b.call(symbol(PREFIX + "check.search", PTR), VOID, centre, first.value, last.value, 2)


@outlined("check.compare")
def compare(b: Builder, has_seeds: Value) -> None:
    """Unless the program `has_seeds` in the shadows, each element that is written gets one of ours."""
    _find_adjoints(b, has_seeds)
    centre, again = (Term(b, _shifted(b, 0, 0, number(DOUBLE, 0))) for _ in range(2))
    ledger.give_up_if(b, ~_is_finite(centre), "its result is not finite")
    ledger.give_up_if(b, ~centre.equals(again), "two runs give different results")
    _search(b, centre.value, 0, head(b)[Head.ELEMENTS].value, GROUPS)
    head(b)[Head.IS_FINISHED] = 1
