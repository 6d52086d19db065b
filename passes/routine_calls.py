"""Calls of library routines that work on whole arrays, such as `dgemm` and `MPI_Send`.

The analyses learn what a call does from probes: accesses to no element in particular, which are
taken out again before the sweeps. Each sweep has the routine emit a function, and calls that.

    call @daxpy(%n, %a, %x, %y)    =>    %from.x = load double, %x[?] ;  %from.y = load double, %y[?]
                                         store double %to.y, %y[?]
                                         call @daxpy(%n, %a, %x, %y)
"""

import re
from collections.abc import Callable, Hashable, Iterable
from importlib import import_module

from enzympy.analysis import kinds
from enzympy.analysis.regions import resolve
from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, poison, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, I1, I64, PTR, VOID, Type
from enzympy.ir.values import Instruction, Value
from enzympy.passes.activity import Activities
from enzympy.passes.diffe_forward import TangentSweep
from enzympy.passes.facts.overlap import Footprint
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation import attributes
from enzympy.passes.preparation.program import Program
from enzympy.passes.reverse.adjoints import ReverseSweep
from enzympy.passes.reverse.augment import AugmentedSweep
from enzympy.passes.reverse.overwrites import Overwrites
from enzympy.passes.sweeps.sweep import Sweep
from enzympy.routines.routine import INACTIVE_HINT, Array, Routine
from enzympy.routines.site import RESULT, Shadow, Site
from enzympy.rules import library
from enzympy.rules.library import Effects, Role
from enzympy.runtime.helpers import INLINE, helper

_MOST_APART = 8
"""The floats of a constant length up to this get a probe each, so that a struct keeps its members apart."""


def declare(program: Program) -> None:
    for call in program.all():
        family = library.family_of(call.callee)
        if not family or program.role(call) is not Role.UNKNOWN or program.module.has_body(call.callee):
            continue
        b = Builder(program.module, call.block, call)
        found = import_module(f"enzympy.routines.{family}").describe(b, call, program.registrations.module)
        if isinstance(found, Routine):
            program.routines[call] = RoutineCall(b, call, found)
            written = [array.argument for array in found.arrays.values() if array.writes]
            found = Effects(Role.ROUTINE, (*written, *found.writes))
        if found:
            program.set_effects(call, found)


class RoutineCall:
    def __init__(self, b: Builder, call: Instruction, routine: Routine) -> None:
        self.call, self.routine, self.communicates = call, routine, routine.communicates
        self.copy = Instruction("call", call.type, call.operands, suffix=" nounwind")
        self.copy.signature = call.signature
        self.copy.attributes = [" ".join(re.findall("signext|zeroext", each)) for each in call.attributes]
        for operand in call.operands:
            operand.users.pop(self.copy, None)
        self.loads: dict[str, list[Instruction]] = {name: [] for name in routine.arrays}
        self.stores: dict[str, list[Instruction]] = {name: [] for name in routine.arrays}
        before = call.previous
        for name, array in routine.arrays.items():
            self._probe(b, name, array)
        self._probes = [call]
        while (probe := self._probes[-1].previous) and probe is not before:
            probe.metadata = {kind: node for kind, node in call.metadata.items() if kind == "dbg"}
            self._probes.append(probe)
        self.inputs: list[Value] = [*routine.scalars, *_flat(self.loads.values())]
        self.outputs = [store.operands[0] for store in _flat(self.stores.values())]
        self.outputs += [call] * any(leaf.is_float for _, _, leaf in call.type.leaves())
        self.overwrites: Overwrites
        self._kept: dict[Hashable, Value] | None = None

    def _probe(self, b: Builder, name: str, array: Array) -> None:
        anywhere = b.emit("freeze", I64, poison(I64))
        is_short = array.length is not None and array.length <= _MOST_APART
        for index in range(array.length or 0) if is_short else [anywhere]:
            address = b.index(self.call.operands[array.argument], index, array.element)
            if array.reads:
                self.loads[name].append(load := b.load(array.element, address))
                b.emit("fneg", load.type, load)  # Only arithmetic proves a float.
            if array.writes:
                self.stores[name].append(b.store(b.emit("sitofp", array.element, anywhere), address))

    def withdraw_probes(self) -> None:
        """They keep their operands, which what the analyses found refers to."""
        for probe in self._probes[1:]:
            probe.unlink()
            for operand in probe.operands:
                operand.users.pop(probe, None)

    def is_needed(self, activities: Activities) -> bool:
        stores = _flat(self.stores.values())
        return (
            self.communicates
            or activities.is_active(self.call)
            or any(map(activities.overwrites_floats, stores))
        )

    def check(self, activities: Activities) -> None:
        call, request = self.call, activities.request
        if objection := self.routine.objection:
            raise Refusal(objection.reason, at=call, hint=objection.hint)
        if any(
            _may_hold_active_floats(activities, call.operands[n], size)
            for n, size in self.routine.raw.items()
        ):
            reason = f"@{call.callee} moves the bytes of active floats, which would lose their derivative"
            hint = "pass floats with their own type, and integers in a variable of their own"
            raise Refusal(reason, at=call, hint=f"{hint}; or, {INACTIVE_HINT}")
        if request.variant and self.is_needed(activities):
            reason = f"@{call.callee} has no rule for error estimates or split forward mode"
            raise Refusal(reason, at=call, hint="use `__enzyme_fwddiff`, or write it out as a loop")
        if request.differentiable and self.communicates:
            reason = f"@{call.callee} has no higher derivatives"
            raise Refusal(reason, at=call, hint="take differences of the first derivative")

    # The sweeps

    def forward(self, sweep: TangentSweep) -> None:
        if self.is_needed(sweep.activities):
            around = _Surroundings(self, sweep, sweep.tangent)
            outputs = self._replace(around, "fwddiffe", self.routine.forward)
            if (self.copy, 0) in outputs:
                sweep.tangents[self.call] = _joined(sweep.b, sweep, outputs, self.copy)

    def augment(self, sweep: AugmentedSweep) -> None:
        if self.is_needed(sweep.activities):
            around = _Surroundings(self, sweep, lambda value: sweep.width.zero(value.type))
            self._kept = self._replace(around, "augmented", self.routine.augment)

    def reverse(self, sweep: ReverseSweep) -> None:
        if self._kept is None:
            return
        seed = sweep.adjoints.take(self.call) if sweep.activities.is_active(self.call) else None
        around = _Surroundings(self, sweep.forward, lambda value: seed or sweep.width.zero(value.type))
        around.reverse = sweep
        outputs = self.emit(sweep.b, around, "diffe", self.routine.reverse)
        for scalar in dict.fromkeys(self.routine.scalars):
            if (scalar, 0) in outputs:
                sweep.accumulate(scalar, _joined(sweep.b, sweep.forward, outputs, scalar))

    def emit(
        self, b: Builder, around: "_Surroundings", prefix: str, emit: Callable[[Site], None]
    ) -> dict[Hashable, Value]:
        name, target = f"{prefix}.{self.copy.callee}", attributes.lasting(around.sweep.function)
        site = Site(b.module, name, f"nounwind {target}", around, self._kept or {})
        emit(site)
        return site.finish(b)

    def _replace(
        self, around: "_Surroundings", prefix: str, emit: Callable[[Site], None]
    ) -> dict[Hashable, Value]:
        """The call stays, as one that hands on the result, so that what is known about it stays valid."""
        b, call = around.sweep.b.at(self.call), self.call
        outputs = self.emit(b, around, prefix, emit)
        results = [outputs[RESULT]] if call.type is not VOID else []
        name = "result." + re.sub(r"\W+", "_", types.mangled(call.type))
        with helper(b.module, name, call.type, [each.type for each in results], INLINE) as made:
            if made.builder:
                made.builder.ret(*made.parameters)
        call.flags, call.suffix, call.signature, call.attributes, call.metadata = "", "", "", (), {}
        call.set_operands([*results, symbol(made.name, PTR)])
        return outputs


class _Surroundings:
    """See `site.Surroundings`."""

    def __init__(self, owner: RoutineCall, sweep: Sweep, derivative: Callable[[Value], Value]) -> None:
        self.owner, self.sweep, self.activities, self._derivative = owner, sweep, sweep.activities, derivative
        self.call, self.width = owner.copy, sweep.width.count
        self.tape: Value = sweep.tape
        self.is_forward = sweep.derivation.is_forward
        self.differentiable = sweep.derivation.request.differentiable
        self.position = sweep.program.position(owner.call)
        self.reverse: ReverseSweep

    def is_active(self, item: str | Value) -> bool:
        activities = self.activities
        if isinstance(item, Value):
            return activities.is_active(item)
        return any(
            activities.is_active(load) and activities.touches_shadow(load) for load in self.owner.loads[item]
        )

    def is_written(self, array: str) -> bool:
        return self.owner.routine.arrays[array].writes

    def _pointer(self, array: str) -> Value:
        return self.call.operands[self.owner.routine.arrays[array].argument]

    def shadow(self, array: str, direction: int) -> Shadow:
        activities, pointer = self.activities, self._pointer(array)
        twin = self.sweep.twins(pointer)[direction]
        is_sure = not activities.may_lack_shadow(pointer) and not activities.may_have_ghost(pointer)
        if not is_sure:
            self.sweep.derivation.guards[self.call] = pointer, 1
        exists = None if twin is not pointer and not is_sure else number(I1, twin is not pointer)
        return Shadow(pointer, twin, exists, activities.may_have_ghost(pointer))

    def _threats(self, array: str) -> int:
        objects = self.activities.pointers.of(self._pointer(array))
        footprint = Footprint(objects, type=self.owner.routine.arrays[array].element)
        return self.owner.overwrites.threats(self.owner.call, footprint)

    def is_overwritten(self, array: str) -> bool:
        overwrites, threats = self.owner.overwrites, self._threats(array)
        if threats & (overwrites.permanent | ~overwrites.lifetimes):
            return True
        overwrites.required |= threats
        return False

    def derivative(self, value: Value) -> Value:
        return self._derivative(value)

    def local(self, type_: Type) -> Value:
        return self.sweep.b.local(type_, initial=zero(type_))

    def postpone(self, array: str, type_: Type, finish: Callable[[Site, Value], None]) -> Value | None:
        """Only the reverse of a write takes adjoints out of a shadow."""
        sweep, reverse, overwrites = self.sweep, self.reverse, self.owner.overwrites
        if self.differentiable or sweep.function in sweep.derivation.threads.functions:
            return None
        listed = overwrites.listed(self._threats(array) & ~overwrites.lifetimes)
        written = {write.instruction.block for write in listed if write.instruction}
        if any(block.function is not sweep.function for block in written):
            written.update(call.block for call in sweep.calls)
        quiet = [loop for loop in sweep.cfg.nest(self.owner.call.block) if written.isdisjoint(loop.blocks)]
        if not quiet:
            return None
        state = reverse.b.local(type_, initial=zero(type_))
        reverse.after_loop(
            quiet[-1], lambda: self.owner.emit(reverse.b, self, "flush", lambda site: finish(site, state))
        )
        return state


def _flat(groups: Iterable[list[Instruction]]) -> list[Instruction]:
    return [each for group in groups for each in group]


def _joined(b: Builder, sweep: Sweep, outputs: dict[Hashable, Value], value: Value) -> Value:
    return sweep.width.join(b, [outputs[value, direction] for direction in range(sweep.width.count)])


def _may_hold_active_floats(activities: Activities, pointer: Value, size: int | None) -> bool:
    """What is said to be `size` bytes of integers is, unless a part is only ever used as a float."""
    if not activities.pointers.of(pointer) & activities.varied_objects():
        return False
    layout = activities.types.layout
    seen = min(size or layout.SMALL_COPY, layout.SMALL_COPY)
    place = resolve(layout.place(pointer))
    known = activities.types.in_memory(place, seen)
    if size and 0 < place[0].stride <= DOUBLE.size:  # Members of a struct lie on top of its array.
        known, seen = kinds.wrapped(known, 1), 1
    if size:
        flags = (kinds.part(known, offset, 1) for offset in range(seen))
        return any(each & (kinds.FLOAT_BYTE | kinds.INTEGER) == kinds.FLOAT_BYTE for each in flags)
    return bool(kinds.wrapped(known, 1) & kinds.FLOAT_BYTE) or not known
