"""Reverses each iteration of a sum at once, so that the tape is one iteration long and stays in the cache.

    for i: total += f(i)  ;  ...  ;  for i: reverse f(i)      =>      for i: total += f(i) ;  reverse f(i)

That takes an outermost loop of the root whose terms have a known adjoint (`weights`), whose iterations
hand each other nothing else that is active, and whose adjoints nothing later takes from the shadows.
"""

import re
from typing import NamedTuple

from enzympy.analysis.cfg import Loop
from enzympy.ir import edit, types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.types import I64
from enzympy.ir.values import Block, Instruction, Value
from enzympy.passes.facts.purity import is_pure
from enzympy.passes.levers.stencils import find_stencils
from enzympy.passes.levers.unobserved import separable_sum
from enzympy.passes.levers.weights import Weight, Weights, weights_of_sums
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.request import Activity
from enzympy.passes.reverse.adjoints import ReverseSweep
from enzympy.passes.reverse.overwrites import Overwrites, Undo
from enzympy.passes.widening.costs import is_regular
from enzympy.rules.library import Role
from enzympy.runtime import tape

_OUT_OF_MEMORY = re.compile(r"length_error|bad_alloc|bad_array")


class Fused(NamedTuple):
    loop: Loop
    sums: dict[Instruction, Weight]
    lasting_writes: int
    """Those that the next iteration may read, which must not be undone."""


def choose(overwrites: Overwrites) -> list[Fused]:
    """Call this before the sweeps change anything."""
    derivation, program = overwrites.derivation, overwrites.program
    sweep, request, activities = overwrites.sweeps[program.root], program.request, derivation.activities
    if (
        not (sweep.keeps_frame and sweep.cfg.loops and request.result is Activity.OUT)
        or not program.root.result.is_float
        or (request.width > 1 or request.differentiable or request.concurrent or request.budget is not None)
        or (derivation.threads.functions or program.routines or program.catches or activities.ghosted)
        or any(_spoils(overwrites, each) for each in activities.instructions)
    ):
        return []
    found = (_examine(overwrites, loop, weights) for loop, weights in weights_of_sums(sweep).items())
    return [each for each in found if each]


def _spoils(overwrites: Overwrites, each: Instruction) -> bool:
    """Whether it could see the shadows too early, as the catcher of an exception could."""
    program = overwrites.program
    if each in overwrites.footprints:
        lanes = overwrites.derivation.types.memory_lanes(each)
        is_mixed = any(lane.may_be_float and lane.may_be_pointer for lane in lanes)
        return is_mixed and overwrites.derivation.activities.touches_shadow(each)
    role = program.role(each) if each.is_call else None
    throws = role in (Role.INERT, Role.UNKNOWN) and program.may_throw(each)
    return role is Role.CUSTOM or (throws and not _OUT_OF_MEMORY.search(each.callee))


def _examine(overwrites: Overwrites, loop: Loop, weights: Weights) -> Fused | None:
    program, pointers, activities = overwrites.program, overwrites.pointers, overwrites.derivation.activities
    sweep, (latch,) = overwrites.sweeps[program.root], loop.latches
    phis = {phi.incoming(latch): phi for phi in loop.header.phis if activities.is_active(phi)}
    sums = {phi: weight for last, phi in phis.items() if (weight := weights.get(last)) is not None}
    (preheader,) = sweep.cfg.entering(loop)
    if (
        not sums
        or not len(sums) == len(weights) == sum(map(activities.is_active, loop.header.phis))
        or not all(separable_sum(phi, loop) for phi in sums)
        or not all(_is_early(overwrites, factor, preheader) for each in sums.values() for _, factor in each)
        or is_regular(loop, True)
        or any(find_stencils(sweep, loop, block) for block in loop.blocks if sweep.cfg.loop_of[block] is loop)
    ):
        return None
    region = overwrites.region(loop)
    private = _private_objects(overwrites, loop, region)
    if any(each.block.function is program.root and not loop.defines(each) for each in region):
        return None
    lasting = 0
    for number, (at, undo, footprint) in enumerate(overwrites.writes):
        if at in region and footprint.objects & ~private and undo is not Undo.KEEP:
            if undo is Undo.DEFER or footprint.objects & activities.shadowed:
                return None
            lasting |= 1 << number
    loads = (each for each in region if each.opcode == "load" and activities.is_active(each))
    read = pointers.may_overlap(pointers.of_all([address_of(each) for each in loads]) & ~private)
    read |= pointers.duplicated if read & pointers.duplicated else 0  # Two arguments may share a shadow.
    later = overwrites.listed(overwrites.after(loop.header.terminator) & ~overwrites.lifetimes)
    is_taken = any(write.footprint.objects & read & activities.shadowed for write in later)
    return None if is_taken else Fused(loop, sums, lasting)


def _is_early(overwrites: Overwrites, value: Value, preheader: Block) -> bool:
    """Whether a value is known in a block, or takes only harmless arithmetic on values that are."""
    cfg = overwrites.sweeps[overwrites.program.root].cfg
    if not isinstance(value, Instruction) or cfg.dominates(value.block, preheader):
        return not (isinstance(value, Instruction) and value.opcode == "invoke")
    computes = value.opcode in ("sitofp", "uitofp", "fneg", "fmul", "fdiv", "fadd", "fsub", "mul", "add")
    return (computes or (value.is_call and is_pure(value) and value.callee.startswith("llvm."))) and all(
        _is_early(overwrites, each, preheader) for each in value.operands
    )


def _private_objects(overwrites: Overwrites, loop: Loop, region: dict[Instruction, None]) -> int:
    """Those that begin and end in one iteration."""
    program, pointers = overwrites.program, overwrites.pointers
    cfg, private = overwrites.sweeps[program.root].cfg, 0
    outside = [each for each in overwrites.derivation.activities.instructions if each not in region]
    shared = {program.targets[call] for call in outside if call in program.targets}
    for value, mask in pointers.objects.items():
        if isinstance(value, Instruction) and value in region:
            private |= mask if shared.isdisjoint(program.with_callers([value.block.function])) else 0
        elif len(starts := program.lifetime_starts.get(value, [])) == 1 and starts[0] in loop.blocks:
            private |= mask if cfg.dominates(starts[0], loop.latches[0]) else 0
    used = [
        operand
        for each in outside
        if each.is_call or each in overwrites.footprints
        for operand in each.operands
    ]
    lasting = pointers.visible | pointers.of_all([*used, *loop.header.phis])
    return private & ~pointers.reach(lasting | ~private & (pointers.stack | pointers.heap))


class Splice:
    """The reverse of a fused loop's body, from `start` to `end`. `finish` moves it into the loop."""

    def __init__(self, sweep: ReverseSweep, fused: Fused) -> None:
        self.sweep, self.loop, self.sums = sweep, fused.loop, fused.sums
        (self.latch,), (self.preheader,) = self.loop.latches, sweep.cfg.entering(self.loop)
        self.place, self.start, self.end = (sweep.new_block("fused", self.loop.header) for _ in range(3))
        slot = sweep.adjoints.slot
        self._slots = {phi: (slot(phi.incoming(self.latch)), slot(phi)) for phi in self.sums}

    def link(self, first: Block, following: Block) -> None:
        b = self.sweep.b
        for source, target in ((self.place, self.start), (self.start, first), (self.end, following)):
            b.at_end(source).jump(target)

    def finish(self, seed: Value) -> None:
        """Call this once both halves are one function."""
        forward, (following,) = self.sweep.forward, self.end.successors
        b = Builder(forward.derivation.module, self.start)
        early = Builder(b.module, self.preheader, self.preheader.terminator)
        for phi, (last, first) in self._slots.items():
            weight = seed
            for opcode, factor in self.sums[phi]:
                weight = early.binary(opcode, weight, self._ahead(early, factor))
            b.at(self.start.terminator).store(early.splat(weight, phi.type), last)
            b.at(self.end.terminator).store(zero(phi.type), first)
            b.at(self.place.terminator).store(b.load(phi.type, last), first)
        self.place.retarget(self.start, following)
        rest = edit.split_before(self.latch.terminator)
        b.at_end(self.latch).jump(self.start)
        self.end.retarget(following, rest)
        if any(user.block in self.loop.blocks for user in forward.tape.users):
            mark = early.local(types.array(tape.MARK_WORDS, I64))
            tape.mark(early, forward.tape, mark)
            tape.rewind(b.at(self.end.terminator), forward.tape, mark)

    def _ahead(self, b: Builder, value: Value) -> Value:
        if not isinstance(value, Instruction) or self.sweep.cfg.dominates(value.block, self.preheader):
            return value
        copy = value.copy([self._ahead(b, each) for each in value.operands])
        copy.flags = ""
        return b.insert(copy)
