"""Carries out a plan: saves values in the forward half, and fetches or recomputes them in the reverse.

A loop whose count is known beforehand reserves one array for each value, indexed by the iteration,
so that it still vectorises. Any other loop links one record for each iteration to the one before.
Values outside loops go in the function's record.
"""

from collections import defaultdict

from enzympy.analysis.cfg import Cfg, Loop
from enzympy.analysis.induction import induction_of
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.types import I1, I8, I64, PTR
from enzympy.ir.values import Block, Constant, Instruction, Value
from enzympy.passes.reverse.reverse_flow import ReverseFlow
from enzympy.passes.reverse.tape_plan import forward_operands


class Taping:
    def __init__(self, flow: ReverseFlow, stored: set[Value], handed: dict[Value, Value]) -> None:
        """`handed` has the parameters of the reverse half that stand for forward ones."""
        self.flow, self.reverse, self.forward = flow, flow.sweep, flow.sweep.forward
        self.cfg, self.scopes = self.forward.cfg, self.forward.derivation.scopes
        self.module = self.forward.derivation.module
        self._stored: dict[Loop | None, list[Value]] = defaultdict(list)
        for value in (*self.forward.function.parameters, *self.forward.function.instructions()):
            if value in stored and value is not self.forward.tape:
                self._stored[self._level(value)].append(value)
        self._slots: dict[Value, tuple[int, int]] = {}
        """The number and offset of each stored value in its record."""
        self._bases: dict[Value, Value] = {}
        self._records: dict[Loop | None, Value] = {None: self.reverse.function.parameters[1]}
        self._locals: dict[Value, Instruction] = {}
        self._copies: dict[Value, Value] = {}
        self._handed = handed | {self.forward.tape: self.reverse.function.parameters[0]}
        self.record_size = 0
        self.links: dict[Loop, tuple[Instruction, Instruction]] = {}
        """For each loop with a list, the record of the iteration before: forward, and in reverse."""

    def run(self) -> None:
        for loop in reversed(self.cfg.loops):
            if loop in self.forward.fused:
                self._save_in_locals(self._stored.pop(loop, []), loop.latches[0])
            elif self._stored[loop]:
                counted = self.forward.countings[loop].known_before and loop not in self.forward.checkpointed
                (self._save_in_arrays if counted else self._save_in_list)(loop)
        if self.forward.keeps_frame:
            self._save_in_locals(self._stored[None], self.reverse.last)
        else:
            self.record_size = self._lay_out(self._stored[None], 0)
            self._save_in_record(self._stored[None], self.forward.record)
        self._reverse_cfg = Cfg(self.reverse.function)
        for block in self._reverse_cfg.order:
            for instruction in block:
                for operand in dict.fromkeys(forward_operands(self.reverse, instruction)):
                    place = (
                        instruction.blocks[instruction.operands.index(operand)].terminator
                        if instruction.opcode == "phi"
                        else instruction
                    )
                    instruction.replace_operand(operand, self._fetch(operand, place))

    def summary(self) -> tuple[dict[Loop | None, list[Value]], list[Value]]:
        """For the explain report: what each loop stores, and what is recomputed."""
        return self._stored, [each for each in self._copies if each not in self._slots]

    def _level(self, value: Value) -> Loop | None:
        return self.cfg.loop_of[value.block] if isinstance(value, Instruction) else None

    def _lay_out(self, values: list[Value], offset: int) -> int:
        for index, value in enumerate(sorted(values, key=lambda each: -each.type.stride)):
            self._slots[value] = index, offset
            offset += value.type.stride
        return offset

    # The forward half

    def _after(self, value: Value) -> Builder:
        b, entry = self.forward.b, self.forward.function.blocks[0]
        return b.after(value) if isinstance(value, Instruction) else b.at(next(iter(entry)))

    def _save(self, b: Builder, value: Value, address: Value) -> None:
        whole = (
            b.resize(value, I8) if value.type is I1 else value
        )  # LLVM does not vectorise accesses of bits.
        self.scopes.tag(b.store(whole, address, _alignment(value)), "tape", self._slots[value][0])

    def _save_in_record(self, values: list[Value], record: Value) -> None:
        for value in values:
            b = self._after(value)
            if (
                isinstance(record, Instruction)
                and isinstance(value, Instruction)
                and value.opcode == "phi"
                and value.block is record.block
            ):
                b.after(record)
            self._save(b, value, b.index(record, self._slots[value][1]))

    def _save_in_locals(self, values: list[Value], last: Block | None) -> None:
        """What the reverse half cannot simply use, since it may not have been computed."""
        for value in values if last else ():
            if (
                isinstance(value, Instruction)
                and last
                and (value.opcode == "invoke" or not self.cfg.dominates(value.block, last))
            ):
                self._locals[value] = self.forward.b.local(value.type)
                self._after(value).store(value, self._locals[value])

    def _save_in_arrays(self, loop: Loop) -> None:
        counting, values = self.forward.countings[loop], self._stored[loop]
        self._lay_out(values, 0)
        # Type analysis of an outer request could not tell the arrays in one allocation apart.
        for group in (
            [[value] for value in values] if self.forward.derivation.request.differentiable else [values]
        ):
            b = self.forward.b.at(counting.preheader.terminator)
            size = sum(value.type.stride for value in group)
            memory = self.forward.allocate(b.mul(counting.trips, size))
            self._stored[loop.parent].append(memory)
            for value in group:
                if len(group) == 1:
                    self._slots[value] = self._slots[value][0], 0
                self._bases[value] = memory
                array = self._array(b.at(counting.preheader.terminator), value, memory, counting.trips)
                assert isinstance(value, Instruction)
                # LLVM vectorises a phi that hands on a later value only if no store of it comes before that.
                b = b.at(value.block.terminator) if value.opcode == "phi" else self._after(value)
                self._save(b, value, b.index(array, counting.iteration, value.type, "inbounds"))

    def _array(self, b: Builder, value: Value, memory: Value, count: Value) -> Value:
        offset = self._slots[value][1]
        return b.index(memory, b.mul(count, offset), I8, "inbounds") if offset else memory

    def _save_in_list(self, loop: Loop) -> None:
        counting, reverse, (latch,) = self.forward.countings[loop], self.flow.loops[loop], loop.latches
        start = loop.header.body_start
        assert start
        b = self.forward.b.at(start)
        record = self.forward.allocate(self._lay_out(self._stored[loop], 8))
        previous = b.phi(loop.header, PTR, [(number(PTR, 0), counting.preheader), (record, latch)])
        b.store(previous, record)
        self._save_in_record(self._stored[loop], record)
        newest = b.phi(counting.after, PTR, [(record, latch)])
        self._stored[loop.parent].append(newest)
        self._records[loop] = current = b.phi(reverse.header, PTR)
        older = b.at(reverse.back_edge.terminator).load(PTR, current)
        current.set_incoming([(newest, reverse.preheader), (older, reverse.back_edge)])
        self.links[loop] = previous, older

    # The reverse half

    def _fetch(self, value: Value, before: Instruction) -> Value:
        """A copy of a forward value, made in front of `before` or outside the loops it is constant in."""
        if isinstance(value, Constant):
            return value
        if value in self._handed:
            return self._handed[value]
        level = self._level(value)
        if self.forward.is_at_hand(level):
            slot = self._locals.get(value)
            return self._builder(before).load(value.type, slot) if slot else value
        if level and value is self.forward.countings[level].iteration:
            return self.flow.loops[level].iteration
        for loop in self.cfg.nest(self.reverse.context[before.block]):
            if loop is level:
                break
            before = self.flow.loops[loop].preheader.terminator
        copy = self._copies.get(value)
        if not (isinstance(copy, Instruction) and self._precedes(copy, before)):
            fetch = self._load if value in self._slots else self._recompute
            self._copies[value] = copy = fetch(value, before)
        return copy

    def _precedes(self, copy: Instruction, before: Instruction) -> bool:
        if copy.block.function is not self.reverse.function:
            return True
        if copy.block is not before.block:
            return self._reverse_cfg.dominates(copy.block, before.block)
        # Blocks are filled from the top, except that loops hoist values to the end of their preheader.
        return True

    def _builder(self, before: Instruction) -> Builder:
        return Builder(self.module, before.block, before)

    def _load(self, value: Value, before: Instruction) -> Value:
        b, level = self._builder(before), self._level(value)
        if value in self._bases:
            assert level
            reverse, outside = self.flow.loops[level], self.flow.loops[level].preheader.terminator
            memory = self._fetch(self._bases[value], outside)
            count = self._fetch(self.forward.countings[level].trips, outside)
            address = b.index(
                self._array(self._builder(outside), value, memory, count),
                reverse.iteration,
                value.type,
                "inbounds",
            )
        else:
            address = b.index(self._records[level], self._slots[value][1])
        load = b.load(I8 if value.type is I1 else value.type, address, _alignment(value))
        self.scopes.tag(load, "tape", self._slots[value][0])
        return b.compare("ne", load, 0) if value.type is I1 else load

    def _recompute(self, value: Value, before: Instruction) -> Value:
        assert isinstance(value, Instruction)
        if value.opcode == "phi":
            return (
                self._fetch(value.operands[0], before)
                if len(value.operands) == 1
                else self._induction(value, before)
            )
        copy = value.copy([self._fetch(operand, before) for operand in value.operands])
        if copy.is_call and "memory(none)" not in copy.suffix:
            copy.suffix = " nounwind willreturn memory(none)"  # errno was set the first time.
        self.forward.derivation.copy_facts(value, copy)
        return self._builder(before).insert(copy)

    def _induction(self, phi: Instruction, before: Instruction) -> Value:
        loop = self._level(phi)
        assert loop
        induction, b = induction_of(phi, loop), self._builder(before)
        assert induction
        promises = induction.advanced.flags.split()
        narrow = phi.type is not PTR and phi.type.size < 8
        wide = I64 if phi.type is PTR or narrow else phi.type
        flags = "nsw" if narrow and "nsw" in promises else ""
        step: Value = number(wide, induction.constant)
        for value, scale in induction.terms:
            step = b.add(step, b.mul(b.resize(self._fetch(value, before), wide, signed=True), scale))
        start = self._fetch(induction.start, before)
        distance = b.binary("mul", b.resize(self.flow.loops[loop].iteration, wide), step, flags)
        if phi.type is PTR:
            return b.index(start, distance, I8, "inbounds" if "inbounds" in promises else "")
        total = b.binary("add", b.resize(start, wide, signed=True), distance, flags)
        return b.emit("trunc", phi.type, total, flags=flags) if narrow else total


def _alignment(value: Value) -> int:
    """Values are laid out by falling size, but not all sizes are powers of two."""
    stride = value.type.stride
    return 1 if value.type.is_aggregate else min(stride & -stride, value.type.scalar.align, 8)
