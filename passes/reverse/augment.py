"""The forward half of reverse mode: the primal, its twins, its partial derivatives and its loop counts.

Partials and counts are computed here whether or not they end up on the tape. The planner may move
them to the reverse half instead.
"""

from collections.abc import Hashable
from typing import NamedTuple

from enzympy.analysis.cfg import Loop, reach
from enzympy.analysis.induction import exit_test, iterations
from enzympy.ir.constants import zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, I64, PTR
from enzympy.ir.values import Block, Constant, Function, Instruction, Parameter, Value
from enzympy.passes.facts.purity import is_pure
from enzympy.passes.registered import custom_rules
from enzympy.passes.request import Mode
from enzympy.passes.sweeps import linear
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.passes.sweeps.shadow_memory import Segment
from enzympy.passes.sweeps.sweep import Jacobian, Sweep
from enzympy.passes.sweeps.twins import size_of_local
from enzympy.rules import maths
from enzympy.rules.library import Role
from enzympy.runtime import tape


class Counting(NamedTuple):
    preheader: Block
    after: Block
    iteration: Instruction
    """The number of the iteration, from zero."""
    trips: Value
    known_before: bool


class AugmentedSweep(Sweep):
    def __init__(self, derivation: Derivation, function: Function) -> None:
        super().__init__(derivation, function)
        self.times = {
            each: time for time, each in enumerate(i for block in self.original.values() for i in block)
        }
        self.returned = [value for ret in function.returns() for value in ret.operands]
        self.last = self.program.last_blocks[function]
        self.live = reach([self.last] if self.last else [], self.cfg.predecessors.__getitem__)
        """The blocks that have a reverse."""
        self.keeps_frame = function is self.program.root and derivation.request.mode is Mode.REVERSE
        """Whether the reverse half runs in the same call, with the stack and all values still there."""
        self.record = Parameter(PTR, "record")
        """Where this call saves values from outside its loops. The caller makes room for it."""
        self.records: dict[Instruction, Instruction] = {}
        self.jacobians: dict[Instruction, Jacobian] = {}
        self.custom_calls: dict[Instruction, custom_rules.Augmented] = {}
        self.countings: dict[Loop, Counting] = {}
        self.checkpointed: list[Loop] = []
        self.fused: list[Loop] = []
        """The loops that reverse each iteration at once."""
        self.deferred: dict[Instruction, Instruction] = {}
        """The calls that put off a `free` of a block or of its shadow, each with the `free`."""

    def run(self) -> None:
        super().run()
        self.function.parameters.append(self.record)
        for alloca in (each for each in self.times if each.opcode == "alloca" and not _is_static(each)):
            self.move_to_tape(alloca)
        self.derivation.threads.augment(self)

    def visit(self, instruction: Instruction) -> None:
        if self.program.role(instruction) is Role.CUSTOM:
            custom_rules.augment(self, instruction)
            return
        if routine := self.program.routines.get(instruction):
            routine.augment(self)
            return
        if instruction.callee in (tape.ALLOCATE, tape.DEFER):
            instruction.set_operand(0, self.tape)  # An inner request's tape has to last as long as ours.
        super().visit(instruction)
        if site := self.calls.get(instruction):
            self.b.at(site.call)
            self.records[instruction] = record = self.allocate(0)  # Its size is known after planning.
            site.call.set_operands([*site.call.arguments, record, site.call.operands[-1]])
        elif self.activities.is_active(instruction) and (jacobian := self.jacobian(instruction)):
            self.jacobians[instruction] = jacobian

    def shadow_content(self, store: Instruction, direction: int, segment: Segment) -> Value | None:
        """Only a stale twin is cleared: the floats in the caller's shadows are its seeds."""
        if not self.activities.touches_twins(store):
            return None
        if not self.activities.is_shared(store):
            return zero(segment.type)
        if segment.type.size != 8:
            return None
        old = self.memory.read(self.b, store, direction, segment)
        # A pair of floats looks like a low address if the second is zero.
        lowest = 1 if segment.lane.float_type is DOUBLE else 1 << 32
        return self.b.select(linear.looks_like_pointer(self.b, old, lowest), zero(old.type), old)

    def twin_in(self, word: Value, load: Instruction, segment: Segment) -> Value:
        if not (segment.lane.may_be_float and self.activities.is_shared(load)):
            return word
        if segment.lane.size != 8:
            return zero(word.type)
        b = self.b
        twin, primal = (linear.looks_like_pointer(b, each) for each in (word, segment.of(b, load)))
        return b.select(b.binary("and", twin, primal), word, 0)

    def shadow_of_local(self, alloca: Instruction) -> Instruction:
        if self.keeps_frame and _is_static(alloca):
            return super().shadow_of_local(alloca)
        return self.allocate(size_of_local(self.b, alloca))

    def free_shadow(self, call: Instruction, arguments: list[Value]) -> None:
        if call.callee == tape.DEFER:
            super().free_shadow(call, arguments)
        else:
            self.defer(call, arguments)

    def defer(self, free: Instruction, arguments: list[Value]) -> None:
        self.deferred[tape.defer(self.b, self.tape, symbol(free.callee, PTR), arguments)] = free

    def move_to_tape(self, alloca: Instruction) -> None:
        """Make a local variable outlive its function."""
        b, slack = self.b.at(alloca), max(alloca.align - 8, 0)
        memory = self.allocate(b.add(size_of_local(b, alloca), slack))
        padding = b.binary("and", b.binary("sub", 0, b.bits(memory)), slack) if slack else zero(I64)
        # It keeps its identity, and so all that is known about it.
        alloca.opcode, alloca.element, alloca.suffix = "getelementptr", b.module.parse_type("i8"), ""
        alloca.set_operands([memory, padding])

    def count(self, loop: Loop) -> Counting:
        if loop not in self.countings:
            b, (preheader,), (latch,) = self.b, self.cfg.entering(loop), loop.latches
            after = next(block for block in latch.successors if block is not loop.header)
            test = exit_test(loop)
            index = b.phi(loop.header, I64)
            following = b.at(latch.terminator).binary("add", index, 1, "nuw nsw")
            index.set_incoming([(zero(I64), preheader), (following, latch)])
            b.at(preheader.terminator)
            count = iterations(b, test) if test else b.phi(after, I64, [(following, latch)])
            self.countings[loop] = Counting(preheader, after, index, count, test is not None)
        return self.countings[loop]

    def hoist_partials(self) -> None:
        """Move those that a loop does not change, such as a reciprocal, in front of it."""
        for loop in (loop for loop in reversed(self.cfg.loops) if loop.header in self.live):
            (preheader,) = self.cfg.entering(loop)
            for each in (each for block in loop.blocks for each in block if each not in self.times):
                is_arithmetic = each.opcode in ("fdiv", "fmul", "fadd", "fsub", "fneg")
                if is_arithmetic and not any(map(loop.defines, each.operands)):
                    each.unlink()
                    preheader.insert(each, preheader.terminator)

    def share_common_values(self) -> None:
        """Let a partial reuse an equal value from earlier in its block, so that it is stored once."""
        for block in self.function.blocks:
            seen: dict[Hashable, Instruction] = {}
            for each in block:
                if each.opcode not in ("phi", "load", "alloca") and (is_pure(each) or self.is_math(each)):
                    earlier = seen.setdefault(_computation(each), each)
                    if earlier is not each and each not in self.times:
                        each.replace_with(earlier)
                        each.erase()

    def is_fused(self, block: Block) -> bool:
        return any(block in loop.blocks for loop in self.fused)

    def is_at_hand(self, level: Loop | None) -> bool:
        """Whether the values of a loop, or those outside all loops, are still there for their reverse."""
        return self.keeps_frame and (not level or level in self.fused)

    def is_math(self, instruction: Instruction) -> bool:
        return instruction in self.times and self.program.role(instruction) is Role.MATH


def _computation(each: Instruction) -> Hashable:
    name = maths.canonical_name(each.callee) if each.is_call else each.opcode
    operands = each.arguments if each.is_call else each.operands
    parts = tuple(operand.text if isinstance(operand, Constant) else operand for operand in operands)
    return name, each.type, each.predicate if "cmp" in name else "", each.element, each.indices, parts


def _is_static(alloca: Instruction) -> bool:
    return alloca.block is alloca.block.function.blocks[0] and all(
        isinstance(o, Constant) for o in alloca.operands
    )
