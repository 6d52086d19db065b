"""The adjoint of each instruction, emitted block by block into the reverse half of a function.

Reverse code refers to forward values as if they were still there, and has no control flow yet.
`reverse_flow.py` links its blocks, and the tape planner then decides how each value gets there.

    %y = fmul double %x, %z    =>    %dx += %dy * %z ;  %dz += %dy * %x
    store double %y, ptr %p    =>    %dy += load %p' ;  store 0, %p'
    %x = load double, ptr %p   =>    store (load %p') + %dx, %p'
"""

from enzympy.analysis.cfg import Loop, reach
from enzympy.ir import edit, types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import PTR, VOID, FloatType, Type
from enzympy.ir.values import Block, Function, Instruction, Parameter, Value
from enzympy.passes import custom_rules, linear
from enzympy.passes.augment import AugmentedSweep
from enzympy.passes.derivation import Derivation, Interface
from enzympy.passes.purity import is_pure
from enzympy.passes.shadow_memory import Segment, join_segments
from enzympy.passes.simplify import accessed, address_of
from enzympy.rules import moves
from enzympy.rules.library import Role
from enzympy.runtime import pieces


def reverse_name(interface: Interface) -> str:
    return interface.name.replace("augmented_", "diffe", 1)


def reverse_result(derivation: Derivation, interface: Interface) -> Type:
    """The adjoints of the active parameters."""
    active = [
        derivation.width.type(p.type) for p in interface.parameters if derivation.activities.is_active(p)
    ]
    return types.struct(*active) if active else VOID


class ReverseSweep:
    """The reverse half takes the tape, the record that the forward half filled, and any seed."""

    def __init__(self, forward: AugmentedSweep) -> None:
        self.forward, self.derivation, self.activities = forward, forward.derivation, forward.activities
        self.width, self.memory, self.cfg = forward.width, forward.memory, forward.cfg
        interface = forward.interface
        seeds = [Parameter(self.width.type(interface.result), "differeturn")] * interface.returns_active
        parameters = [Parameter(PTR, "tape"), Parameter(PTR, "record"), *seeds]
        self.function = Function(
            reverse_name(interface), reverse_result(self.derivation, interface), parameters
        )
        self.last = forward.program.last_blocks[forward.function]
        self.live = reach([self.last] if self.last else [], self.cfg.predecessors.__getitem__)
        self.context: dict[Block, Block] = {}
        """For each reverse block, a forward block in the loop whose iteration it reverses."""
        self.times: dict[Instruction, int] = {}
        """For each reverse instruction, the position of the forward one that it reverses."""
        self.marks: dict[Instruction, Instruction] = {}
        """Where a write would be undone."""
        self.entry = self.new_block("reverse", self.last or self.cfg.order[0])
        self.exit = self.new_block("reversed", self.cfg.order[0])
        self.bodies: dict[Block, Block] = {}
        self.back_edges: dict[Loop, Block] = {}
        self.b = Builder(self.derivation.module, self.entry)
        self._slots: dict[Value, Instruction] = {}
        self._pending: dict[Value, Value] = {}

    def new_block(self, name: str, context: Block) -> Block:
        block = self.function.add_block(name)
        self.context[block] = context
        return block

    def run(self) -> None:
        if self.forward.interface.returns_active:
            for returned in self.forward.returned:
                self.accumulate(returned, self.function.parameters[2])
            self._flush()
        for block in reversed(self.cfg.order):
            if block in self.live:
                self._reverse_block(block)
        self.b.at_end(self.exit)
        adjoints = [
            self._take(p) or self.width.zero(p.type)
            for p in self.forward.interface.parameters
            if self.activities.is_active(p)
        ]
        self.b.ret(self.b.pack(self.function.result, adjoints) if adjoints else None)
        edit.remove_unused(self.function.instructions(), is_pure)

    def _reverse_block(self, block: Block) -> None:
        loop = self.cfg.loop_of[block]
        if loop and block in loop.latches:
            self.back_edges[loop] = self.new_block("back." + loop.header.name, block)
            self.b.at_end(self.back_edges[loop])
            self._reverse_edge(block, loop.header)
            self._flush()
        self.bodies[block] = body = self.new_block("reverse." + block.name, block)
        self.b.at_end(body)
        if len(block.successors) == 1 and len(self.cfg.predecessors[block.successors[0]]) > 1:
            self._reverse_edge(block, block.successors[0])
        for instruction in reversed(self.forward.original[block]):
            if instruction.opcode != "phi" or len(self.cfg.predecessors[block]) == 1:
                self._reverse(instruction)
            at = body.last
            while at and at not in self.times:
                self.times[at], at = self.forward.times[instruction], at.previous
        self._flush()

    # Adjoint values. Those that cross blocks live in stack slots, which LLVM turns into phis.

    def accumulate(self, value: Value, term: Value) -> None:
        if self.activities.is_active(value) and not linear.is_zero(term):
            earlier = self._pending.get(value)
            self._pending[value] = self.forward.add(self.b, value, earlier, term) if earlier else term

    def _slot(self, value: Value) -> Instruction:
        if value not in self._slots:
            self._slots[value] = self.b.local(
                self.width.type(value.type), "d" + value.name, self.width.zero(value.type)
            )
        return self._slots[value]

    def _flush(self) -> None:
        for value, term in self._pending.items():
            slot = self._slot(value)
            self.b.store(self.forward.add(self.b, value, self.b.load(slot.element, slot), term), slot)
        self._pending.clear()

    def _take(self, value: Value) -> Value | None:
        """The complete adjoint of a value, which starts from zero again in the iteration before."""
        adjoint = self._pending.pop(value, None)
        if slot := self._slots.get(value):
            saved = self.b.load(slot.element, slot)
            self.b.store(zero(slot.element), slot)
            return self.forward.add(self.b, value, saved, adjoint) if adjoint else saved
        return adjoint

    def seed(self, value: Value) -> Value:
        return self._take(value) or self.width.zero(value.type)

    def _reverse_edge(self, source: Block, target: Block) -> None:
        phis = [
            phi
            for phi in self.forward.original[target]
            if phi.opcode == "phi" and self.activities.is_active(phi)
        ]
        for phi in phis:
            self._slot(phi)
        for phi, adjoint in [(phi, self.seed(phi)) for phi in phis]:
            self.accumulate(phi.incoming(source), adjoint)

    # Instructions

    def _reverse(self, instruction: Instruction) -> None:
        role = self.forward.program.role(instruction)
        if instruction in self.forward.calls:
            self._call(instruction)
        elif role is Role.CUSTOM:
            custom_rules.reverse(self, instruction)
        elif self.activities.is_atomic_sum(instruction):
            self._update(instruction)
        elif instruction.opcode == "store" or role in (Role.COPY, Role.FILL):
            self.marks[instruction] = self.b.emit("#mark", VOID)
            if role is None and not self.forward.program.registrations.is_inactive(instruction):
                self._store(instruction)
        elif self.activities.is_active(instruction) and (adjoint := self._take(instruction)):
            if instruction.opcode == "load":
                self._load(instruction, adjoint)
            elif instruction in self.forward.jacobians:
                self._arithmetic(instruction, adjoint)
            elif moves.pieces(instruction) is None:
                self.forward.refuse_if_nonzero(self.b, instruction, adjoint)
            else:
                for index in moves.data_operands(instruction):
                    if self.activities.is_active(instruction.operands[index]):
                        self._move(instruction, index, adjoint)

    def _arithmetic(self, instruction: Instruction, adjoint: Value) -> None:
        entries, view = self.forward.jacobians[instruction]
        for entry in entries:
            self.accumulate(entry.operand, self.forward.carry(self.b, instruction, entry, view, adjoint))

    def _move(self, move: Instruction, index: int, adjoint: Value) -> None:
        b, operand = self.b, move.operands[index]
        if move.opcode == "shufflevector":
            for terms in zip(
                *[moves.unshuffle(b, move, index, d) for d in self.width.split(b, adjoint)], strict=True
            ):
                self.accumulate(operand, self.width.join(b, terms))
        elif move.opcode == "select" and move.operands[0].type is types.I1:
            self.accumulate(
                operand,
                b.select(move.operands[0], *[adjoint, zero(adjoint.type)][:: 1 if index == 1 else -1]),
            )
        elif move.opcode in ("phi", "freeze"):
            self.accumulate(operand, adjoint)
        else:
            self.accumulate(
                operand, self.width.each(b, lambda each: moves.transpose(b, move, index, each), adjoint)
            )

    def _load(self, load: Instruction, adjoint: Value) -> None:
        if not self.activities.touches_shadow(load):
            return
        b = self.b
        for n, direction in enumerate(self.width.split(b, adjoint)):
            for segment in self.memory.segments(load):
                if whole := self._cut_from(load, segment):
                    place = b.index(self.forward.twins(load.operands[0])[n], segment.lane.offset)
                    pieces.add_piece(b, self.function.parameters[0], place, segment.of(b, direction), whole)
                elif segment.lane.may_be_float:
                    old, term = self.memory.read(b, load, n, segment), segment.of(b, direction)
                    total = linear.add_bytes(b, old, term, segment.lanes, self.forward.program.position(load))
                    if segment.lane.may_be_pointer and not self.derivation.request.differentiable:
                        total = b.select(b.compare("eq", term, 0), old, total)  # Keeps a twin exact.
                    self.memory.write(b, load, n, segment, total)

    def _cut_from(self, load: Instruction, segment: Segment) -> FloatType | None:
        """The type of the floats that a load reads only a part of."""
        lane, unsure = segment.lane, self.activities.may_lack_shadow(address_of(load))
        if lane.float_type or not lane.may_be_float or unsure or self.derivation.request.differentiable:
            return None
        whole = self.derivation.types.only_float_near(load)
        return whole if whole in (types.FLOAT, types.DOUBLE) and whole and lane.size < whole.size else None

    def _store(self, store: Instruction) -> None:
        if not self.activities.overwrites_floats(store):
            return
        value, segments = store.operands[0], self.memory.segments(store)
        directions = [
            [self._take_from_memory(store, n, s) for s in segments] for n in range(self.width.count)
        ]
        if self.activities.is_active(value):
            joined = [join_segments(self.b, value.type, parts, segments) for parts in directions]
            self.accumulate(value, self.width.join(self.b, joined))

    def _take_from_memory(self, store: Instruction, n: int, segment: Segment) -> Value:
        b, nothing, shared = self.b, zero(segment.type), self.activities.is_shared(store)
        if not segment.lane.may_be_float:
            # Floats were here before. The caller's shadow must keep what the store put there.
            if not shared:
                self.memory.write(b, store, n, segment, nothing)
            return nothing
        adjoint: Value = self.memory.read(b, store, n, segment)
        left: Value = nothing
        if is_twin := self.forward.stores_twin.get((store, n, segment.lane)):
            left, adjoint = b.select(is_twin, adjoint, 0) if shared else left, b.select(is_twin, 0, adjoint)
        self.memory.write(b, store, n, segment, left)
        return adjoint

    def _update(self, update: Instruction) -> None:
        """An atomic sum passes its memory's adjoint on, and keeps it."""
        b, (segment,) = self.b, self.memory.segments(update)
        adjoint = self.width.join(
            b, [self.memory.read(b, update, n, segment) for n in range(self.width.count)]
        )
        sign = -1 if update.predicate == "fsub" else 1
        self.accumulate(
            accessed(update), self.derivation.arithmetic.carry(b, adjoint, sign, (), (), update.type, False)
        )
        if of_result := self._take(update):
            self._load(update, of_result)

    def _call(self, original: Instruction) -> None:
        b, site = self.b, self.forward.calls[original]
        interface = self.derivation.interfaces[site.callee]
        seeds = [self.seed(original)] * interface.returns_active
        callee, result = symbol(reverse_name(interface), PTR), reverse_result(self.derivation, interface)
        adjoints = b.call(callee, result, self.function.parameters[0], self.forward.records[original], *seeds)
        active = [
            a
            for a, p in zip(site.arguments, interface.parameters, strict=True)
            if self.activities.is_active(p)
        ]
        for index, argument in enumerate(active):
            self.accumulate(argument, b.extract(adjoints, index))
