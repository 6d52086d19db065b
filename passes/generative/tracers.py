"""The versions of a model that sample, add up scores and fill a trace.

For gradients the version is differentiated like any function. All that concerns the trace is then
in inactive functions, and each choice passes through an identity whose reverse rule inserts the
adjoint that reaches it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from enzympy.ir import types
from enzympy.ir.constants import zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, I1, PTR, VOID, Type
from enzympy.ir.values import Function, Instruction, Parameter, Value
from enzympy.passes.generative.interfaces import DEFAULT, Interface
from enzympy.passes.generative.sites import Site
from enzympy.passes.generative.versions import CallName, Generative, Version, define, outline
from enzympy.passes.registered import annotations
from enzympy.passes.registered.registrations import IGNORE, INACTIVE
from enzympy.rules.terms import Term
from enzympy.runtime.inference import traces
from enzympy.runtime.inference.code import Code, Pointer, Reals, Record, Variable, field
from enzympy.runtime.inference.metropolis import Run
from enzympy.runtime.inference.traces import Entry, Kind


class Extra(NamedTuple):
    likelihood: Value
    trace: Value
    old: Value
    table: Value
    """Or the `Run`, when regenerating."""


class _Note(Record):
    """Where a reverse rule is to put a gradient."""

    trace, table, name = field(Pointer), field(Pointer), field(Pointer)


class Tracer(Version):
    extra = (PTR,) * len(Extra._fields)

    def __init__(
        self,
        generative: Generative,
        interface: Interface | None,
        replays: bool,
        differentiates: bool = False,
        active: tuple[str, ...] = (),
    ) -> None:
        """If any addresses are `active`, only their scores are differentiated."""
        super().__init__(generative)
        self.label = "condition" if replays else "trace" if interface else "likelihood"
        self.interface, self.replays, self.differentiates, self.active = (
            interface,
            replays,
            differentiates,
            active,
        )
        self._watchers: dict[tuple[Kind, Type], Value] = {}

    def _aside(
        self,
        c: Code,
        result: Type,
        operands: Sequence[Value],
        emit: Callable[[Code, Sequence[Value]], Value | None],
    ) -> Value:
        """Emit code that has no derivative."""
        return outline(
            c,
            "tracing",
            result,
            operands,
            emit,
            f"noinline {INACTIVE}" if self.differentiates else "alwaysinline",
        )

    def _choose(self, c: Code, site: Site, old: Value, table: Value) -> Value:
        if not (self.interface and self.replays):
            return site.draw(c)
        slot = c.local(site.type)
        with c.if_(~self.interface.replay(c, table, old, site, slot)):
            c.store(site.draw(c), slot)
        return c.load(site.type, slot)

    def at_site(self, c: Code, site: Site, extra: Sequence[Value]) -> Value:
        likelihood, trace, old, table = more = Extra(*extra)
        is_active = c.term(not self.active, I1)
        for address in self.active:
            is_active |= c.same_text(site.address, address)
        value = site.value or self._aside(
            c,
            site.type,
            [old, table, *site.operands],
            lambda c, values: self._choose(c, site.with_operands(values[2:]), *values[:2]),
        )
        if site.kind is Kind.SAMPLE:
            value = self._watch(c, Kind.CHOICE_GRADIENT, value, site.address, is_active, more)
        score = site.score(c, value)
        if self.differentiates and self.active:
            score = c.choose(is_active, score, c.call(f"{IGNORE}.score", DOUBLE, score.value))
        Reals(c, likelihood)[0] += score
        if interface := self.interface:

            def insert(c: Code, values: Sequence[Value]) -> None:
                table, trace, address, value, score = values
                interface.insert_site(c, table, trace, site._replace(address=address), value, c.term(score))

            self._aside(c, VOID, [table, trace, site.address, value, score.value], insert)
        return value

    def at_call(
        self, c: Code, call: CallName, extra: Sequence[Value], run: Callable[[Sequence[Value]], Value]
    ) -> Value:
        likelihood, trace, old, table = extra
        if not (interface := self.interface):
            return run(extra)
        three = types.struct(PTR, PTR, PTR)

        def open_(c: Code, values: Sequence[Value]) -> Value:
            return c.pack(
                three,
                interface.open_call(c, values[0], values[1], call, values[2] if self.replays else None),
            )

        opened = self._aside(c, three, [table, trace, old], open_)
        name, inner, part = (c.extract(opened, index) for index in range(3))
        result = run(Extra(likelihood, inner, part, table))
        self._aside(c, VOID, [table, trace, name, inner], lambda c, values: interface.close_call(c, *values))
        return result

    def at_ends(self, c: Code, function: Function, own: Sequence[Parameter], extra: Sequence[Value]) -> None:
        if not (interface := self.interface):
            return
        more = Extra(*extra)
        names = ["" if parameter.name.isdigit() else parameter.name for parameter in own]
        earlier = set(function.instructions())
        users = [list(parameter.users) for parameter in own]

        def enter(c: Code, values: Sequence[Value]) -> None:
            table, trace, *arguments = values
            interface.insert_function(c, table, trace, symbol(function.name, PTR))
            for name, argument in zip(names, arguments, strict=True):
                interface.insert(c, table, Kind.ARGUMENT, trace, name, argument)

        def leave(c: Code, values: Sequence[Value]) -> None:
            interface.insert(c, values[0], Kind.RESULT, values[1], "", values[2])

        for ret in function.returns() if function.result is not VOID else ():
            self._aside(Code(c.module, ret.block, ret), VOID, [more.table, more.trace, *ret.operands], leave)
        self._aside(c, VOID, [more.table, more.trace, *own], enter)
        for name, parameter, using in zip(names, own, users, strict=True):
            watched = self._watch(
                c, Kind.ARGUMENT_GRADIENT, parameter, c.term(name).value, c.term(True, I1), more
            )
            for user in using:
                user.replace_operand(parameter, watched)
        _place_at_start(function, [each for each in function.instructions() if each not in earlier])

    # Gradients

    def _watch(self, c: Code, kind: Kind, value: Value, name: Value, wanted: Term, extra: Extra) -> Value:
        """The same value, whose adjoint will be inserted into the trace."""
        if not (self.differentiates and self.interface and value.type.is_float):
            return value

        def write_note(c: Code, values: Sequence[Value]) -> Value:
            c.return_if(~c.term(values[3]))
            note = _Note.new(c)
            note.trace, note.table, note.name = values[0], values[1], c.invoke("strdup", PTR, values[2])
            return note.value

        note = self._aside(c, PTR, [extra.trace, extra.table, name, wanted.value], write_note)
        if (kind, value.type) not in self._watchers:
            self._watchers[kind, value.type] = self._define_watcher(c, self.interface, kind, value.type)
        # A rule that is given the likelihood, which has a shadow, always runs and has an active result.
        return c.call(self._watchers[kind, value.type], value.type, value, extra.likelihood, note)

    def _define_watcher(self, c: Code, interface: Interface, kind: Kind, type_: Type) -> Value:
        pair, single, shadowed = types.struct(PTR, type_), types.struct(type_), [type_, PTR, PTR, PTR, PTR]

        def reverse(c: Code, values: Sequence[Value]) -> Value:
            note, adjoint = _Note(c, values[3]), values[5]
            with c.if_(~note.is_null):
                interface.insert(c, note.table.value, kind, note.trace.value, note.name, adjoint)
                c.free(note.name, note)
            return c.pack(single, [adjoint])

        watcher = define(c, "watch", type_, [type_, PTR, PTR], lambda c, values: values[0], "noinline")
        rules = {
            "enzyme_augment": define(
                c, "watch.augmented", pair, shadowed, lambda c, v: c.pack(pair, [zero(PTR), v[0]])
            ),
            "enzyme_gradient": define(c, "watch.reverse", single, [*shadowed, type_, PTR], reverse),
        }
        annotations.describe(self.module, watcher.name, **{kind: rule.name for kind, rule in rules.items()})
        return watcher


def _place_at_start(function: Function, added: list[Instruction]) -> None:
    """In a function with debug information, a call that may be inlined needs a position."""
    position = next(
        (each.metadata["dbg"] for each in function.instructions() if "dbg" in each.metadata), None
    )
    for instruction in added if position else ():
        instruction.metadata.setdefault("dbg", position or "")


class Regenerator(Tracer):
    """Keeps the old values of the sites that are not selected, and notes how their scores change."""

    def __init__(self, generative: Generative) -> None:
        super().__init__(generative, DEFAULT, replays=True)
        self.label = "regenerate"

    def at_site(self, c: Code, site: Site, extra: Sequence[Value]) -> Value:
        likelihood, trace, old, table = extra
        run, kept, value = Run(c, table), Variable(c, None), site.value
        if not value:
            slot = c.local(site.type)
            with c.if_(~traces.is_selected(c, run.selection, site.address)):
                kept.now = traces.find(c, old, Kind.SAMPLE, site.address)
            with c.if_(~DEFAULT.read(c, Entry.at(kept.now), site, slot)):
                c.store(site.draw(c), slot)
            value = c.load(site.type, slot)
        score = site.score(c, value)
        with c.if_(~kept.now.equals(0)):
            run.change += score - Entry.at(kept.now).score
        Reals(c, likelihood)[0] += score
        DEFAULT.insert_site(c, table, trace, site, value, score)
        return value
