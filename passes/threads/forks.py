"""Makes the regions of `regions.py`, and their derivatives, fork again.

A region's body moves to a function of its own. What takes its place has the same signature, and runs
the body on every thread of a team. Each thread has its own tape and, in reverse mode, its own record.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from enzympy.ir import types
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.constants import zero
from enzympy.ir.module import Module
from enzympy.ir.types import I32, I64, PTR, VOID
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.preparation import attributes
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.passes.threads.regions import REGION
from enzympy.runtime import footprints, tape, teams
from enzympy.runtime.helpers import fail_if
from enzympy.runtime.tape import get, put
from enzympy.runtime.teams import NUMBER, QUEUES

# The record of a fork: a list of its members, their number, and the tickets that they drew.
_MEMBERS, _SIZE, _DRAWN = range(3)
# A member, after the words that it has in common with a seat: its last footprint, then its record.
_LAST_FOOTPRINT, _RECORD = 2, 3


def record_size(has_turns: bool) -> int:
    return 8 * (_DRAWN + QUEUES * has_turns)


class Fork:
    """`b` emits the function that takes the place of the region, whose parameters are `parameters`."""

    def __init__(self, module: Module, name: str) -> None:
        self.module, self.body = module, module.function(name)
        body, self.suffix = self.body, attributes.lasting(self.body).replace(REGION, "")
        self.b, self.function = start_function(
            module, name, body.result, [each.type for each in body.parameters], self.suffix
        )
        self.function.prefix, self.parameters = body.prefix, list[Value](self.function.parameters)
        body.name, body.suffix = module.fresh_name(name + ".thread"), self.suffix
        module.define(body)

    @contextmanager
    def team(self, *values: Value) -> Iterator[tuple[Builder, list[Value]]]:
        """Emit what each thread does, which is given these values."""
        context = types.struct(*(value.type for value in values))
        name = self.module.fresh_name(self.function.name + ".task")
        b, task = start_function(self.module, name, VOID, [PTR] * 3, self.suffix)
        slot, received = self.b.local(context), []
        for value, offset in zip(values, context.offsets, strict=True):
            self.b.store(value, self.b.index(slot, offset))
            received.append(b.load(value.type, b.index(task.parameters[2], offset)))
        yield b, list(received)
        b.ret()
        self.module.define(task)
        teams.fork(self.b, name, slot)

    def run_body(self, b: Builder, *arguments: Value) -> Value:
        call = b.call(self.body.name, self.body.result, *arguments)
        call.flags = attributes.calling_convention(self.body)
        return call

    def end(self, result: Value | None = None) -> None:
        self.b.ret(result)
        self.module.define(self.function)


def plain(module: Module, name: str) -> None:
    fork = Fork(module, name)
    with fork.team(*fork.parameters) as (b, arguments):
        fork.run_body(b, *arguments)
    fork.end()


class Derivatives:
    def __init__(self, derivation: Derivation, groups: Value | None, group_count: int) -> None:
        self.derivation, self.module = derivation, derivation.module
        self.groups, self.group_count = groups, group_count

    def _prepare(self, b: Builder, parent: Value) -> None:
        teams.prepare(b, parent)
        if self.derivation.activities.ghosted:
            teams.share_ghosts(b, parent)

    def _join(self, b: Builder, parent: Value, turns: Value = tape.NULL) -> tuple[Value, Value]:
        """Returns the thread's seat and its tape."""
        seat = teams.join(b, parent, turns, self.groups or tape.NULL)
        return seat, teams.tape_of(b, seat)

    def tangent(self, name: str) -> None:
        fork = Fork(self.module, name)
        uses_tape = bool(fork.body.parameters[0].users)
        if uses_tape:
            self._prepare(fork.b, fork.parameters[0])
        with fork.team(*fork.parameters) as (b, (parent, *arguments)):
            fork.run_body(b, self._join(b, parent)[1] if uses_tape else parent, *arguments)
        fork.end()

    def augmented(self, name: str, own_record: int, has_turns: bool) -> None:
        fork = Fork(self.module, name)
        b, (parent, *_, record) = fork.b, fork.parameters
        self._prepare(b, parent)
        b.clear(record, record_size(has_turns))
        turns = tape.word(b, record, _DRAWN) if has_turns else tape.NULL
        with fork.team(*fork.parameters, turns) as (b, (parent, *arguments, record, turns)):
            seat, header = self._join(b, parent, turns)
            member = tape.allocate(b, header, 8 * _RECORD + own_record)
            put(b, member, NUMBER, get(b, seat, NUMBER, I64))
            if self.groups:
                footprints.begin_phase(b, header)
            fork.run_body(b, header, *arguments, tape.word(b, member, _RECORD))
            put(b, member, _LAST_FOOTPRINT, get(b, seat, teams.FOOTPRINT))
            b.call(teams.ACQUIRE, VOID, record)
            tape.push(b, tape.word(b, record, _MEMBERS), member)
            b.call(teams.RELEASE, VOID, record)
            with b.when(b.compare("eq", get(b, seat, NUMBER, I64), 0)):
                put(b, record, _SIZE, teams.ask(b, "num_threads"))
        fork.end()

    def reverse(self, name: str, region: Function, has_turns: bool) -> None:
        fork = Fork(self.module, name)
        b, (parent, record, *handed), result = fork.b, fork.parameters, fork.body.result
        size = get(b, record, _SIZE, I64)
        left: Value = tape.NULL
        if has_turns:  # A copy, because a split tape may be reversed twice.
            left = b.local(types.array(QUEUES, I64))
            b.copy(left, tape.word(b, record, _DRAWN), 8 * QUEUES)
        results = _array(b, result, size) if result is not VOID else tape.NULL
        was_dynamic = b.call("omp_get_dynamic", I32)
        b.call("omp_set_dynamic", VOID, zero(I32))
        teams.call(b, "__kmpc_push_num_threads", b.resize(size, I32))
        with fork.team(parent, record, left, results, *handed) as (t, values):
            self._reverse_thread(fork, t, *values)
        b.call("omp_set_dynamic", VOID, was_dynamic)
        fork.end(self._total(b, region, result, results, size) if result is not VOID else None)

    def _reverse_thread(self, fork: Fork, b: Builder, *values: Value) -> None:
        parent, record, turns, results, *handed = values
        size = get(b, record, _SIZE, I64)
        message = "the reverse of a parallel region got fewer threads than the region had"
        fail_if(b, b.compare("ne", teams.ask(b, "num_threads"), size), message)
        (seat, header), own = self._join(b, parent, turns), b.local(PTR)
        peers, thread = _array(b, PTR, size), get(b, seat, NUMBER, I64)
        with teams.walking(b, get(b, record, _MEMBERS)) as member:
            b.store(get(b, member, _LAST_FOOTPRINT), b.index(peers, get(b, member, NUMBER, I64), PTR))
            with b.when(b.compare("eq", get(b, member, NUMBER, I64), thread)):
                b.store(tape.word(b, member, _RECORD), own)
        if self.groups:
            put(b, seat, teams.PEERS, peers)
            put(b, seat, teams.SIZE, size)
            put(b, seat, teams.PLAN, b.local(types.array(self.group_count, footprints.CHOICE)))
            footprints.plan_phase(b, header)
        adjoints = fork.run_body(b, header, b.load(PTR, own), *handed)
        if self.groups:
            footprints.end_phase(b, header, fork.suffix)
        teams.hand_over_redo(b, header)
        if adjoints.type is not VOID:
            b.store(adjoints, b.index(results, thread, adjoints.type))

    def _total(self, b: Builder, region: Function, type_: types.Type, results: Value, size: Value) -> Value:
        """The threads' adjoints of the values that they were all given."""
        derivation, total = self.derivation, b.local(type_, initial=zero(type_))
        active = list(filter(derivation.activities.is_active, derivation.interfaces[region].parameters))
        with b.repeat(size) as thread:
            pair = b.load(type_, total), b.load(type_, b.index(results, thread, type_))
            sums = [
                derivation.arithmetic.add(
                    b,
                    b.extract(pair[0], n),
                    b.extract(pair[1], n),
                    partial(derivation.types.lanes, parameter),
                    parameter.type,
                    derivation.program.position(None),
                )
                for n, parameter in enumerate(active)
            ]
            b.store(b.pack(type_, sums), total)
        return b.load(type_, total)


def _array(b: Builder, element: types.Type, count: Value) -> Value:
    array = Instruction("alloca", PTR, [count], suffix=f", align {element.align}")
    array.element = element
    return b.insert(array)
