"""Chooses the loops that may drop their tape, and finds what a second run of each has to allow for.

A loop is chosen if the user marked it, or if it is outermost and either hands active values on from
iteration to iteration or sums the results of recursive calls. So is the first time loop inside it, in
case one outer iteration is too long. A loop is given up if a replay could not be made to see what the
first run saw.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from enzympy.analysis.cfg import Loop
from enzympy.analysis.induction import exit_test, induction_of
from enzympy.ir.constants import integer_of
from enzympy.ir.types import VOID
from enzympy.ir.values import Function, Instruction
from enzympy.passes.facts.layout import ACCESSES
from enzympy.passes.facts.overlap import Footprint
from enzympy.passes.facts.purity import is_pure
from enzympy.passes.facts.refusals import is_library_method
from enzympy.passes.levers.unobserved import sum_chain
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.registered.registrations import CHECKPOINT
from enzympy.passes.request import Mode
from enzympy.passes.reverse.overwrites import Overwrites, Undo
from enzympy.passes.threads.hooks import OPENMP
from enzympy.rules import library
from enzympy.rules.library import Role
from enzympy.runtime import tape
from enzympy.runtime.models import CAPACITY

_FEW_ITERATIONS, _MOST_NESTED = 100_000, 2
_BUDGET_FOR_RECURSION = 1 << 20
"""The tape of a recursion is a list, which takes longer to fetch from memory than to fill again."""
_REPEATABLE = re.compile(r"llvm\.stack|enzympy\.|.*__enzyme_|str(n?len|n?cmp)$|(mem|b)cmp$")
_ONLY_READS = re.compile(r"memory\((argmem: )?read\)")
_STATEFUL = re.compile(rf"llvm\.(nvvm|amdgcn)|fesetround|enzympy\.(tape|checkpoint)|{re.escape(CAPACITY)}")


class Step(Enum):
    """What a replay does about an instruction."""

    REPEAT = auto()
    WRITE = auto()
    SKIP = auto()
    ALLOCATE = auto()
    FREE = auto()


class Chosen(NamedTuple):
    function: Function
    loop: Loop
    budget: int
    steps: dict[Instruction, Step]
    """What a replay does not just repeat, and the later writes and frees that touch the loop's memory."""
    objects: int
    region: set[Instruction]
    is_reserve: bool
    """It is inside another one, and steps in only if one run of it is very long."""


class _Unfit(Exception):
    def __init__(
        self, reason: str, at: Instruction | None, remedy: str = "move that out of the function"
    ) -> None:
        self.reason, self.at, self.remedy = reason, at, remedy


class Chooser:
    """Made before the sweeps change anything."""

    def __init__(self, overwrites: Overwrites) -> None:
        self.overwrites, self.sweeps, self.derivation = overwrites, overwrites.sweeps, overwrites.derivation
        self.program, self.pointers = overwrites.program, overwrites.pointers
        self.activities, self.options = self.derivation.activities, self.program.registrations.options
        self._markers = [each for each in self.activities.instructions if CHECKPOINT in each.callee]
        self._chosen: list[Chosen] = []

    def choose(self) -> list[Chosen]:
        self._search(self.program.root, 0)
        for marker in self._markers:
            if not any(marker in each.region for each in self._chosen):
                self._warn(
                    marker, f"@{marker.callee} is in no loop that has a tape", "put it in a loop's body"
                )
        return self._chosen

    def _warn(self, at: Instruction, reason: str, remedy: str) -> None:
        self.options.warn(f"{self.program.position(at)}: {reason}; {remedy}")

    def _search(self, function: Function, outside: int) -> None:
        """`outside` counts the chosen loops that are running when the function is called."""
        sweep = self.sweeps[function]
        levels: dict[Loop | None, int] = {None: outside}
        for loop in sweep.cfg.loops:
            level = levels[loop.parent]
            is_open = level < _MOST_NESTED and loop.header in sweep.live
            levels[loop] = self._consider(function, loop, level) if is_open else level
        for call in sweep.times:
            callee, level = self.program.targets.get(call), levels[sweep.cfg.loop_of[call.block]]
            if callee and callee in self.sweeps and len(self.program.callers[callee]) == 1:
                self._search(callee, level)

    def _consider(self, function: Function, loop: Loop, level: int) -> int:
        """Returns the level of what is inside the loop."""
        region, loop_of = list(self.overwrites.region(loop)), self.sweeps[function].cfg.loop_of
        markers = [each for each in region if each in self._markers]
        own = next((each for each in markers if loop_of.get(each.block) is loop), None)
        asked = integer_of(own.operands[0]) if own else self.program.request.budget
        usual = self._default_budget(function, loop, region, level)
        if not own and (usual is None or (markers and not level)):
            return level
        try:
            budget = (usual or 0) if asked is None else asked
            self._chosen.append(self._examine(function, loop, region, budget, bool(level and not own)))
        except _Unfit as unfit:
            if asked is not None and not level:
                reason = f"a loop keeps its whole tape, since {unfit.reason}"
                self._warn(unfit.at or own or loop.header.terminator, reason, unfit.remedy)
                self._markers = [each for each in self._markers if each not in markers]
            return level
        return _MOST_NESTED if own else level + 1

    def _default_budget(
        self, function: Function, loop: Loop, region: list[Instruction], level: int
    ) -> int | None:
        """None unless the loop's tape can be much larger than its data."""
        is_active, budget = self.activities.is_active, self.options.budget
        if self.program.request.budget is not None and not level:
            return budget if any(map(is_active, region)) else None
        cfg, test = self.sweeps[function].cfg, exit_test(loop)
        is_flat = all(cfg.loop_of.get(each.block) is loop for each in region)
        is_short = test and 0 < (integer_of(test.bound) or 0) <= _FEW_ITERATIONS
        if level or loop.parent:
            if is_flat or is_short or any(self._walks(each, "store") for each in cfg.nest(loop.header)):
                return None
        elif is_flat and (is_short or (test and (self._walks(loop, "load") or self._walks(loop, "store")))):
            return None
        loaded = self.pointers.of_all([address_of(i) for i in region if i.opcode == "load" and is_active(i)])
        stored = self.pointers.of_all(
            [i.operands[1] for i in region if i.opcode == "store" and is_active(i.operands[0])]
        )
        if loaded & stored or any(is_active(phi) and not sum_chain(phi, loop) for phi in loop.header.phis):
            return budget
        recurses = any(self.program.targets.get(i) is i.block.function and is_active(i) for i in region)
        costly = any(i.is_call and self.program.role(i) and not is_pure(i) for i in region)
        return min(budget, _BUDGET_FOR_RECURSION) if recurses and not costly else None

    def _walks(self, loop: Loop, opcode: str) -> bool:
        """Whether the loop's counter chooses the place of an access, and for a store, of an active one."""
        moved = [phi for phi in loop.header.phis if induction_of(phi, loop)]
        for value in moved:
            for user in (each for each in value.users if loop.defines(each) and each not in moved):
                if user.opcode == opcode and value is address_of(user):
                    if opcode == "load" or self.activities.is_active(user.operands[0]):
                        return True
                elif not user.type.is_float and user.opcode not in ("icmp", "store"):
                    moved.append(user)
        return False

    def _examine(
        self, function: Function, loop: Loop, region: list[Instruction], budget: int, is_reserve: bool
    ) -> Chosen:
        request, overwrites = self.program.request, self.overwrites
        if request.mode is not Mode.REVERSE or request.differentiable:
            raise _Unfit(
                "split mode and higher derivatives are not checkpointed", None, "use `__enzyme_autodiff`"
            )
        if any(each.block.function is function and not loop.defines(each) for each in region):
            raise _Unfit("it calls its own function", None, "mark a loop around the recursion")
        steps = {each: self._step(each) for each in region}
        inside: dict[Instruction, Step] = {
            each: step for each, step in steps.items() if step is not Step.REPEAT
        }
        footprints = {overwrites.footprints[each] for each in region if each in overwrites.footprints}
        writes = {write.instruction: write.footprint for write in overwrites.writes}
        footprints |= {writes[each] for each in inside if each in writes and inside[each] is Step.WRITE}
        # A call that is repeated reads what it is passed.
        repeated = (
            each for each in region if each.is_call and each not in inside and self.program.role(each)
        )
        footprints |= {Footprint(self.pointers.of_all(call.arguments)) for call in repeated}
        objects, threats = 0, 0
        for footprint in footprints:
            objects |= footprint.objects
            threats |= overwrites.threats(loop.header.terminator, footprint)
        later = {}
        for write in overwrites.listed(threats):
            at = write.instruction
            if at and write.undo is not Undo.KEEP and not self._is_output(at):
                later[at] = self._step(at)
                if later[at] not in (Step.WRITE, Step.FREE):
                    raise _Unfit(f"@{at.callee} may change its memory unseen", at)
        phantoms = {each: Step.WRITE for each, call in self.pointers.phantoms.items() if call in later}
        return Chosen(function, loop, budget, inside | later | phantoms, objects, set(region), is_reserve)

    def _step(self, each: Instruction) -> Step:
        effects = self.program.effects(each)
        if each.block.function in self.derivation.threads.functions or each.callee.startswith(OPENMP):
            raise _Unfit("parallel code cannot be run again", each)
        if each.opcode in ACCESSES:
            self._check_access(each)
            return Step.REPEAT if each.opcode == "load" else Step.WRITE
        if not effects or is_pure(each) or effects.role in (Role.MATH, Role.INTERIOR):
            return Step.REPEAT
        if effects.role in (Role.COPY, Role.FILL):
            return Step.WRITE
        if effects.role is Role.FREE and each.callee != tape.DEFER:
            return Step.FREE
        if not _STATEFUL.match(each.callee):
            if effects.role is Role.ALLOCATE and not self.pointers.of(each) & self.derivation.on_heap:
                return Step.ALLOCATE
            if effects.role in (Role.INERT, Role.UNKNOWN):
                # Any other intrinsic with a result may read a clock or draw a number.
                is_intrinsic = each.callee.startswith("llvm.")
                attributes = self.program.attributes(each)
                is_plain = "memory(none)" in attributes or (
                    is_intrinsic and (each.type is VOID or bool(_ONLY_READS.search(attributes)))
                )
                return Step.REPEAT if is_plain or _REPEATABLE.match(each.callee) else Step.SKIP
        raise _Unfit(f"the call of @{each.callee} can be neither repeated nor skipped", each)

    def _check_access(self, access: Instruction) -> None:
        activities = self.activities
        if access.opcode not in ("load", "store") or "atomic" in access.flags:
            raise _Unfit("it shares memory with other threads", access)
        if "volatile" in access.flags and self.pointers.of(address_of(access)) & self.pointers.visible:
            raise _Unfit("a volatile access cannot be repeated", access)
        if activities.touches_shadow(access) and activities.touches_twins(access):
            if any(lane.may_be_float for lane in self.derivation.types.memory_lanes(access)):
                raise _Unfit("the same bytes hold floats and pointers", access)
            if activities.may_have_ghost(address_of(access)):
                raise _Unfit("it keeps pointers to active data in memory that has no shadow", access)

    def _is_output(self, call: Instruction) -> bool:
        """Writing to a stream that was there before changes nothing but the stream."""
        if self.program.effects(call) is library.RAW_OUTPUT and not call.callee.startswith("_Z"):
            return True
        if not call.is_call or not (library.is_output(call.callee) or is_library_method(self.program, call)):
            return False
        return not self.pointers.of(call.operands[0]) & (self.pointers.stack | self.pointers.heap)
