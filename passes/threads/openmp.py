"""Derivatives of OpenMP programs.

Forward mode needs nothing but a fork. In reverse mode each thread reverses its own work, whatever the
schedule gave it. A program without races orders its threads only by barriers and locks, so the
reverse is right if it passes the same barriers and takes its turns at each lock backwards.
"""

import re
from collections import defaultdict
from functools import reduce
from operator import or_

from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, number
from enzympy.ir.types import I64
from enzympy.ir.values import Function, Instruction, Symbol, Value
from enzympy.passes.activity import Activities
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation import attributes
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.registered import custom_rules
from enzympy.passes.reverse.adjoints import ReverseSweep, reverse_name
from enzympy.passes.reverse.augment import AugmentedSweep
from enzympy.passes.sweeps.shadow_memory import Segment
from enzympy.passes.sweeps.sweep import Sweep
from enzympy.passes.threads import contended, forks, regions
from enzympy.passes.threads.groups import Groups
from enzympy.passes.threads.hooks import OPENMP
from enzympy.passes.threads.sharing import INACTIVE, TRUE, Place, Sharing
from enzympy.rules.openmp import (
    ALONE,
    BARRIER,
    CRITICAL,
    END_ALONE,
    END_CRITICAL,
    FOREIGN,
    NEEDS_NO_REVERSE,
    SHARES_WORK,
    TURNS,
)
from enzympy.runtime import footprints, shared_sums, tape, teams
from enzympy.runtime.helpers import complaint


class OpenMp(Sharing):
    def __init__(self, activities: Activities) -> None:
        super().__init__(activities)
        program, calls = self.program, self.library_calls(OPENMP)
        self.regions = [each for each in program.functions.values() if regions.REGION in each.suffix]
        self.functions = self.callees(self.regions)
        self._serial = self.callees([program.root], barred=self.regions)
        foreign = [call for call in self.library_calls(FOREIGN) if call.block.function in self.functions]
        calls += [call for call in foreign if not call.callee.endswith(("_init", "_destroy"))]
        self._turns = {
            call: turn for call in calls for name, turn in TURNS.items() if re.fullmatch(name, call.callee)
        }
        self._mirrored = [call for call in calls if call.callee in (BARRIER, ALONE, END_ALONE)]
        self._check(calls)
        self.refuse_swaps("use a `reduction`, `omp atomic` or `omp critical` on a plain variable")
        forked = [call for region in self.regions for call in program.callers[region]]
        self.shared |= self.pointers.reach(self.pointers.of_all([a for c in forked for a in c.arguments]))
        self._rules = self.rules_on_shared_memory()
        self.locked = reduce(or_, map(self.may_share_shadows, self._rules.values()), 0)
        self.find_updates()
        if self.reverses:
            self._reverse_synchronisation()
        takers = self.program.with_callers(call.block.function for call in self._turns)
        self.unordered = [region for region in self.regions if region in takers]
        self._crossing = self.program.with_callers(
            c.block.function for c in self._mirrored if c.callee == BARRIER
        )
        self._nested = any(
            call.block.function in self.functions
            for call in (*forked, *(call for call in self._mirrored if call.callee == ALONE))
        )
        self._groups = (
            Groups(self) if self.reverses and not (self._nested or self.request.differentiable) else None
        )
        self._synchronising: dict[Function, list[Instruction]] = defaultdict(list)
        waiting = [c for each in takers | self._crossing for c in program.callers[each]]
        for call in (*self._turns, *self._mirrored, *waiting):
            if call.block.function in self.functions:
                self._synchronising[call.block.function].append(call)
        self._tickets: dict[Instruction, list[Value]] = defaultdict(list)
        self._adds: dict[Instruction, contended.Add] = {}
        self._barriers: set[Instruction] = set()
        self._record_sizes: dict[Function, int] = {}

    def _check(self, calls: list[Instruction]) -> None:
        for call in calls:
            covered = NEEDS_NO_REVERSE.fullmatch(call.callee) or SHARES_WORK.fullmatch(call.callee)
            if not (covered or call in self._turns or call in self._mirrored):
                hint = f"use a parallel loop or sections; or, {INACTIVE}"
                raise Refusal(f"the call of @{call.callee} is not covered in OpenMP code", at=call, hint=hint)
        for call in (call for region in self.regions for call in self.program.callers[region]):
            self.refuse_split_forward(call)
        for call in self.library_calls(("__atomic_compare_exchange",)):
            if self.pointers.of_all(call.arguments) & self.activities.varied_objects():
                reason = "an atomic update of an active value of more than 8 bytes has no derivative"
                raise Refusal(reason, at=call, hint="use a `reduction` or `omp critical`")
        for call, routine in self.program.routines.items():
            if routine.communicates and call.block.function in self.functions:
                reason = f"@{call.callee} is called in a parallel region"
                raise Refusal(reason, at=call, hint="communicate between the regions")
        private = sum(
            mask
            for value, mask in self.pointers.objects.items()
            if isinstance(value, Symbol) and "thread_local" in self.module.variable(value.name).prefix
        )
        for access in self.pointers.accesses:
            carried = self.pointers.of(address_of(access)) & (
                self.activities.shadowed | self.activities.ghosted
            )
            if access.block.function in self.functions and carried & private:
                raise Refusal(
                    "a `threadprivate` or `thread_local` variable holds active data in a parallel region",
                    at=access,
                    hint="declare it inside the region, or in a `private` clause",
                )

    def _reverse_synchronisation(self) -> None:
        """A barrier or a lock orders active work even if it is in a function that has none."""
        active = self.activities.functions
        relevant = self._serial | self.callees(region for region in self.regions if region in active)
        holders = (call.block.function for call in (*self._turns, *self._mirrored))
        active.update(self.program.with_callers(function for function in holders if function in relevant))

    def can_undo(self, write: Instruction, objects: int) -> bool:
        """Flags are often set in a race, and nested teams have no common log of what to redo."""
        is_active = write.opcode == "store" and self.activities.is_active(write.operands[0])
        is_logged = not (self._nested and objects & self.pointers.visible)
        return (is_active and is_logged) or super().can_undo(write, objects)

    def separates(self, sweep: AugmentedSweep, start: int, end: int) -> bool:
        calls = self._synchronising.get(sweep.function, ())
        return any(start < sweep.times[call] <= end for call in calls)

    # The forward half

    def augment(self, sweep: AugmentedSweep) -> None:
        b, function = sweep.b, sweep.function
        calls = [each for block in sweep.live for each in sweep.original[block] if each.is_call]
        if function is self.program.root and self.regions:  # Before any checkpoint can release it.
            teams.prepare(b.at(next(iter(function.blocks[0]))), sweep.tape)
        if self._groups and function in self.functions:
            crossing = {site.call for site in sweep.calls.values() if site.callee in self._crossing}
            self._groups.track(sweep, lambda each: each in crossing or each.callee == BARRIER)
        for call in calls:
            if turn := self._turns.get(call):
                lock = tape.NULL if turn.lock is None else call.operands[turn.lock]
                if turn.releases:
                    self._tickets[call].append(teams.draw_ticket(b.at(call), sweep.tape, lock))
                if turn.acquires:
                    self._tickets[call].append(teams.draw_ticket(b.after(call), sweep.tape, lock))
            elif call in self._mirrored and call.callee == BARRIER and self._groups:
                footprints.begin_phase(b.at(call), sweep.tape)
            if function in self._serial and call.operands and SHARES_WORK.fullmatch(call.callee):
                message = (
                    f"{self.program.position(call)}: threads that were started outside the derivative share "
                    "this construct; call `__enzyme_autodiff` on the function that has the parallel region"
                )
                teams.forbid_outer_team(b.at(call), sweep.tape, complaint(self.module, message))

    # The reverse half

    def reverse(self, sweep: ReverseSweep, instruction: Instruction) -> bool:
        b, header = sweep.b, sweep.function.parameters[0]
        if instruction in self._rules:
            shared_sums.lock(b)
            if routine := self.program.routines.get(instruction):
                routine.reverse(sweep)
            else:
                custom_rules.reverse(sweep, instruction)
            shared_sums.unlock(b)
        elif turn := self._turns.get(instruction):
            # Threads that call derivatives of their own have no tickets, but still exclude each other.
            relocks = instruction.block.function in self._serial and "critical" in instruction.callee
            if relocks and turn.acquires:
                teams.call(b, END_CRITICAL, instruction.operands[2])
            for ticket in reversed(self._tickets[instruction]):
                teams.return_ticket(b, header, ticket)
            if relocks and turn.releases:
                teams.call(b, CRITICAL, instruction.operands[2])
        elif instruction not in self._mirrored:
            return False
        elif instruction.callee != BARRIER:
            teams.call(b, ALONE if instruction.callee == END_ALONE else END_ALONE)
        else:
            self._reverse_barrier(b, header)
        return True

    def _reverse_barrier(self, b: Builder, header: Value) -> None:
        teams.hand_over_redo(b, header)
        if self._groups:
            footprints.end_phase(b, header, attributes.lasting(self.program.root))
        teams.call(b, BARRIER)
        if self._groups:
            self._barriers.add(footprints.plan_phase(b, header))

    def add(
        self, sweep: Sweep, b: Builder, load: Instruction, n: int, segment: Segment, twin: Value, term: Value
    ) -> None:
        if is_locked := self.pointers.of(address_of(load)) & self.locked:
            shared_sums.lock(b)
        super().add(sweep, b, load, n, segment, twin, term)
        if is_locked:
            shared_sums.unlock(b)

    def add_float(self, b: Builder, load: Instruction, n: int, place: Place, term: Value) -> None:
        group = self._groups.number(load, n) if self._groups else None
        if group is None:
            shared_sums.add(b, place.exists, TRUE, place.address, term, not self.request.differentiable)
            return
        if place.is_shadow is not TRUE:  # A ghost is in no footprint.
            shared_sums.add(
                b, b.compare("eq", place.is_shadow, 0), TRUE, place.address, term, skips_zero=True
            )
            assert isinstance(place.address, Instruction)
            place = Place(place.is_shadow, place.address.operands[2], TRUE)
        call = shared_sums.add(b, place.exists, TRUE, place.address, term, skips_zero=True)
        self._adds[call] = contended.Add(address_of(load), load.align, group)

    # Finished functions

    def lower(self, function: Function) -> None:
        if not self.reverses:
            return
        interfaces, instructions = self.derivation.interfaces, function.instructions()
        forward_halves = {interfaces[region].name: region for region in self.regions if region in interfaces}
        for call in instructions:
            if region := forward_halves.get(call.callee):
                record = call.arguments[-1]
                assert isinstance(record, Instruction) and record.callee == tape.ALLOCATE
                self._record_sizes[region] = integer_of(record.operands[1]) or 0
                record.set_operand(1, number(I64, forks.record_size(region in self.unordered)))
        if adds := {each: self._adds[each] for each in instructions if each in self._adds}:
            crossing = {reverse_name(interfaces[each]) for each in self._crossing if each in interfaces}
            lowering = contended.Lowering(self.derivation, function, adds)
            lowering.run(lambda each: each in self._barriers or each.callee in crossing)

    def finish(self) -> None:
        module, groups, interfaces = self.module, self._groups, self.derivation.interfaces
        for name in [name for name in module.symbols if regions.is_region(module, name)]:
            if name in self.program.functions:
                forks.plain(module, name)
        derivatives = forks.Derivatives(
            self.derivation, groups.table() if groups else None, len(groups or ())
        )
        for region in (region for region in self.regions if region in interfaces):
            name, has_turns = interfaces[region].name, region in self.unordered
            if self.reverses:
                derivatives.augmented(name, self._record_sizes.get(region, 0), has_turns)
                derivatives.reverse(reverse_name(interfaces[region]), region, has_turns)
            else:
                derivatives.tangent(name)
        teams.define_atomic_locks(module)
        if self.regions and self.activities.ghosted:
            teams.lock_ghosts(module)
