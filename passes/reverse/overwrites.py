"""Finds the writes that may change what a load read, between the load and its reverse.

If there are none, the reverse sweep can load the value again. It also can if all of them are
undone by then: a store by putting the old bytes back, a `free` by waiting, and the end of a local
variable by keeping the variable on the tape. Sets of writes are bit masks.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from enzympy.analysis.cfg import Loop
from enzympy.analysis.flow import members
from enzympy.ir.values import Function, Instruction
from enzympy.passes.facts import overlap
from enzympy.passes.facts.layout import ACCESSES
from enzympy.passes.facts.overlap import Footprint
from enzympy.passes.facts.points_to import FOREIGN, NESTED
from enzympy.passes.facts.purity import is_ordered
from enzympy.passes.request import Mode
from enzympy.passes.reverse.augment import AugmentedSweep
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.rules.library import Role
from enzympy.runtime import tape


class Undo(Enum):
    RESTORE = auto()
    DEFER = auto()
    KEEP = auto()
    IMPOSSIBLE = auto()


class Write(NamedTuple):
    instruction: Instruction | None
    undo: Undo
    footprint: Footprint


class Overwrites:
    """Made before the sweeps change anything."""

    def __init__(self, derivation: Derivation, sweeps: dict[Function, AugmentedSweep]) -> None:
        self.derivation, self.sweeps = derivation, sweeps
        self.pointers, self.program = derivation.pointers, derivation.program
        self.writes: list[Write] = []
        self.lifetimes = 0
        """The writes that end the life of an object."""
        self.permanent = 0
        """The writes that cannot be undone."""
        self.required = 0
        """The writes that have to be undone, since the reverse of a library routine reads their memory."""
        for routine in self.program.routines.values():
            routine.overwrites = self
        self._by_footprint: dict[Footprint, int] = defaultdict(int)
        self._overlapping: dict[Footprint, int] = {}
        self.footprints = {
            access: overlap.footprint(self.pointers, access) for access in self.pointers.accesses
        }
        own = {function: self._own_writes(function) for function in self.program.functions.values()}
        inside = self._with_callees(own)
        self._times: dict[Function, list[int]] = {}
        self._at: dict[Function, list[int]] = {}
        self._from: dict[Function, list[int]] = {}
        for function, sweep in sweeps.items():
            calls = (call for call in sweep.times if call in self.program.targets)
            at = own[function] | {call: inside[self.program.targets[call]] for call in calls}
            ordered = sorted(at, key=sweep.times.__getitem__)
            self._times[function] = [sweep.times[i] for i in ordered]
            self._at[function] = [at[i] for i in ordered]
            suffixes = [0]
            for mask in reversed(self._at[function]):
                suffixes.append(suffixes[-1] | mask)
            self._from[function] = suffixes[::-1]
        self._after_return = self._find_continuations(inside)

    def threats(self, access: Instruction, footprint: Footprint) -> int:
        """The writes that may overlap the footprint and come after the access."""
        return self._overlaps(footprint) & self.after(access)

    def interrupts(self, load: Instruction, until: int) -> bool:
        """Whether a write may overlap the load before the time `until` of the same iteration."""
        function, overlapping = load.block.function, self._overlaps(self.footprints[load])
        sweep, times = self.sweeps[function], self._times[function]
        first, last = bisect_left(times, sweep.times[load]), bisect_right(times, until)
        separated = self.derivation.threads.separates(sweep, sweep.times[load], until)
        return separated or any(mask & overlapping for mask in self._at[function][first:last])

    def region(self, loop: Loop) -> dict[Instruction, None]:
        """What an iteration that completes may run."""
        region, entered = [each for block in loop.blocks for each in block], set[Function]()
        for instruction in region:
            callee = self.program.targets.get(instruction)
            if callee and callee not in entered:
                entered.add(callee)
                blocks = self.sweeps[callee].live if callee in self.sweeps else callee.blocks
                region += [each for block in callee.blocks if block in blocks for each in block]
        return dict.fromkeys(region)

    def forbid_undoing(self, writes: int) -> None:
        self.permanent |= writes
        for number in members(writes):
            self.writes[number] = self.writes[number]._replace(undo=Undo.IMPOSSIBLE)

    def after(self, instruction: Instruction) -> int:
        """The writes that may come after an instruction."""
        function = instruction.block.function
        sweep = self.sweeps[function]
        loops = list(sweep.cfg.nest(instruction.block))
        start = sweep.times[sweep.original[loops[-1].header][0]] if loops else sweep.times[instruction] + 1
        return self._from[function][bisect_left(self._times[function], start)] | self._after_return[function]

    def _find_continuations(self, inside: dict[Function, int]) -> dict[Function, int]:
        self._after_return = after = dict.fromkeys(self.sweeps, 0)
        if self.derivation.request.mode is Mode.SPLIT:
            after[self.program.root] = self._add(None, Undo.IMPOSSIBLE, Footprint(self.pointers.visible))
        for function in (each for each in self.derivation.threads.unordered if each in after):
            after[function] |= inside[function]
        before = None
        while before != after:
            before = after.copy()
            for function in self.sweeps:
                for call in self.program.callers[function]:
                    after[function] |= self.after(call)
        return after

    def _overlaps(self, footprint: Footprint) -> int:
        if footprint not in self._overlapping:
            self._overlapping[footprint] = sum(
                writes
                for other, writes in self._by_footprint.items()
                if overlap.may_overlap(self.pointers, footprint, other)
            )
        return self._overlapping[footprint]

    def _add(self, instruction: Instruction | None, undo: Undo, footprint: Footprint) -> int:
        bit = 1 << len(self.writes)
        self.writes.append(Write(instruction, undo, footprint))
        self._by_footprint[footprint] |= bit
        self.permanent |= bit if undo is Undo.IMPOSSIBLE else 0
        return bit

    def _own_writes(self, function: Function) -> dict[Instruction, int]:
        sweep, found = self.sweeps.get(function), defaultdict[Instruction, int](int)
        returning = list(sweep.live) if sweep else function.blocks
        for instruction in (each for block in returning for each in block):
            for undo, footprint in self._effects(instruction):
                races = undo is Undo.RESTORE and not self.derivation.threads.can_undo(
                    instruction, footprint.objects
                )
                bit = self._add(instruction, undo if sweep and not races else Undo.IMPOSSIBLE, footprint)
                found[instruction] |= bit
                self.lifetimes |= bit if undo is Undo.DEFER else 0
        if sweep and not sweep.keeps_frame:
            for alloca in (each for each in sweep.times if each.opcode == "alloca"):
                bit = self._add(alloca, Undo.KEEP, Footprint(self.pointers.of(alloca)))
                found[next(reversed(sweep.times))] |= bit
                self.lifetimes |= bit
        return found

    def _effects(self, instruction: Instruction) -> Iterator[tuple[Undo, Footprint]]:
        pointers, effects = self.pointers, self.program.effects(instruction)
        if instruction.opcode in ACCESSES and instruction.opcode != "load":
            if instruction not in pointers.phantoms:
                plain = instruction.opcode == "store" and not is_ordered(instruction)
                yield self._restoring(self.footprints[instruction], plain)
        elif not effects or instruction.callee == tape.DEFER:
            return
        elif effects.role is Role.FREE:
            yield Undo.DEFER, Footprint(pointers.of(self.derivation.freed(instruction)))
        elif effects.role in (Role.COPY, Role.FILL):
            yield self._restoring(
                Footprint(pointers.of(instruction.operands[0])), instruction.opcode == "call"
            )
        elif effects.writes is None:
            yield (
                Undo.IMPOSSIBLE,
                Footprint(pointers.reach(pointers.of_all(instruction.arguments)) | NESTED | FOREIGN),
            )
        elif written := pointers.of_all(
            [a for n, a in enumerate(instruction.arguments) if n in effects.writes]
        ):
            yield Undo.IMPOSSIBLE, Footprint(written)

    def _restoring(self, footprint: Footprint, plain: bool) -> tuple[Undo, Footprint]:
        # A split tape may be used twice, and the redo log cannot be differentiated.
        request = self.derivation.request
        needs_log = request.differentiable and footprint.objects & self.pointers.visible
        possible = plain and request.mode is Mode.REVERSE and not needs_log
        return Undo.RESTORE if possible else Undo.IMPOSSIBLE, footprint

    def _with_callees(self, own: dict[Function, dict[Instruction, int]]) -> dict[Function, int]:
        inside = dict.fromkeys(own, 0)
        pending = list(own)
        for function in pending:
            before = inside[function]
            for mask in own[function].values():
                inside[function] |= mask
            for call in self.program.callers[function]:
                caller = call.block.function
                if inside[function] & ~inside[caller] or before != inside[function]:
                    inside[caller] |= inside[function]
                    pending.append(caller)
        return inside

    def listed(self, mask: int) -> list[Write]:
        return [self.writes[number] for number in members(mask)]
