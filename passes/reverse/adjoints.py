"""The adjoint of each instruction, emitted block by block into the reverse half of a function.

Reverse code refers to forward values as if they were still there, and has no control flow yet.
`reverse_flow.py` links its blocks, and the tape planner then decides how each value gets there.

    %y = fmul double %x, %z    =>    %dx += %dy * %z ;  %dz += %dy * %x
    store double %y, ptr %p    =>    %dy += load %p' ;  store 0, %p'
    %x = load double, ptr %p   =>    store (load %p') + %dx, %p'
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import reduce
from itertools import product
from operator import or_

from enzympy.analysis.cfg import Loop
from enzympy.analysis.flow import members
from enzympy.analysis.kinds import Lane, uniform_float
from enzympy.ir import edit, types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import PTR, VOID, FloatType, Type
from enzympy.ir.values import Block, Function, Instruction, Parameter, Value
from enzympy.passes.facts.purity import is_pure
from enzympy.passes.levers.stencils import Carry, find_stencils
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.passes.registered import custom_rules
from enzympy.passes.reverse.adjoint_values import WHOLE, AdjointValues, Part
from enzympy.passes.reverse.augment import AugmentedSweep
from enzympy.passes.sweeps import linear
from enzympy.passes.sweeps.derivation import Derivation, Interface
from enzympy.passes.sweeps.shadow_memory import Segment, join_segments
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

    def __init__(self, forward: AugmentedSweep, merges_stencils: bool) -> None:
        self.forward, self.derivation, self.activities = forward, forward.derivation, forward.activities
        self.width, self.memory, self.cfg = forward.width, forward.memory, forward.cfg
        interface = forward.interface
        seeds = [Parameter(self.width.type(interface.result), "differeturn")] * interface.returns_active
        parameters = [Parameter(PTR, "tape"), Parameter(PTR, "record"), *seeds]
        self.function = Function(
            reverse_name(interface), reverse_result(self.derivation, interface), parameters
        )
        self.last, self.live = forward.last, forward.live
        self.context: dict[Block, Block] = {}
        """For each reverse block, a forward block in the loop whose iteration it reverses."""
        self.times: dict[Instruction, int] = {}
        """For each reverse instruction, the position of the forward one that it reverses."""
        self.marks: dict[Instruction, Instruction] = {}
        """Where a write would be undone."""
        self.calls: dict[Instruction, Instruction] = {}
        """The call of the reverse half for each call of a function with a derivative."""
        self.entry = self.new_block("reverse", self.last or self.cfg.order[0])
        self.exit = self.new_block("reversed", self.cfg.order[0])
        self.bodies: dict[Block, Block] = {}
        self.back_edges: dict[Loop, Block] = {}
        self.b = Builder(self.derivation.module, self.entry)
        self._merges_stencils = merges_stencils
        self.carrying: set[Loop] = set()
        """The loops that leave work to be finished after them."""
        self._carries: list[Carry] = []
        self._unfinished: dict[Block, list[Callable[[], object]]] = {}
        self.adjoints = AdjointValues(forward, self.b)

    def new_block(self, name: str, context: Block) -> Block:
        block = self.function.add_block(name)
        self.context[block] = context
        return block

    def run(self) -> None:
        if self.forward.interface.returns_active:
            for returned in self.forward.returned:
                self.accumulate(returned, self.function.parameters[2])
            self.adjoints.flush()
        for block in reversed(self.cfg.order):
            if block in self.live:
                self._reverse_block(block)
        self.b.at_end(self.exit)
        adjoints = [
            self.adjoints.take(p) for p in self.forward.interface.parameters if self.activities.is_active(p)
        ]
        self.b.ret(self.b.pack(self.function.result, adjoints) if adjoints else None)
        edit.remove_unused(self.function.instructions(), is_pure)

    def _reverse_block(self, block: Block) -> None:
        loop = self.cfg.loop_of[block]
        if loop and block in loop.latches:
            self.back_edges[loop] = self.new_block("back." + loop.header.name, block)
            self.b.at_end(self.back_edges[loop])
            self._reverse_edge(block, loop.header)
            self.adjoints.flush()
        self.bodies[block] = body = self.new_block("reverse." + block.name, block)
        self.b.at_end(body)
        self._carry_stencils(block)
        if len(block.successors) == 1 and len(self.cfg.predecessors[block.successors[0]]) > 1:
            self._reverse_edge(block, block.successors[0])
        for instruction in reversed(self.forward.original[block]):
            if instruction.opcode != "phi" or len(self.cfg.predecessors[block]) == 1:
                self._reverse(instruction)
            for carry in self._carries if instruction is self.forward.original[block][0] else ():
                carry.end_iteration()
            at = body.last
            while at and at not in self.times:
                self.times[at], at = self.forward.times[instruction], at.previous
        self.adjoints.flush()

    def _carry_stencils(self, block: Block) -> None:
        """Finish those of the loop that a block leads into, and start those of the loop that it is."""
        for finish in self._unfinished.pop(block, ()):
            finish()
        loop = self.cfg.loop_of[block]
        stencils = find_stencils(self.forward, loop, block) if loop and self._merges_stencils else []
        self._carries = [Carry(self.forward, self.b, stencil) for stencil in stencils]
        for carry in self._carries:
            assert loop
            self.after_loop(loop, carry.end_loop)

    def after_loop(self, loop: Loop, finish: Callable[[], object]) -> None:
        """Have `finish` emit code for when all iterations of a loop have been reversed."""
        self._unfinished.setdefault(self.cfg.entering(loop)[0], []).append(finish)
        self.carrying.add(loop)

    def accumulate(self, value: Value, term: Value) -> None:
        self.adjoints.add(value, term)

    def _reverse_edge(self, source: Block, target: Block) -> None:
        phis = [each for each in self.forward.original[target] if each.opcode == "phi"]
        phis = [phi for phi in phis if self.activities.is_active(phi)]
        for phi in phis:  # A back edge is reversed before the uses in its loop are.
            self.adjoints.slot(phi)
            if phi.type.is_integer:
                self.adjoints.slot(phi, fragments=True)
        for phi, adjoint in [(phi, self.adjoints.take(phi)) for phi in phis]:
            self.accumulate(phi.incoming(source), adjoint)

    # Instructions

    def _reverse(self, instruction: Instruction) -> None:
        role = self.forward.program.role(instruction)
        if self.derivation.threads.reverse(self, instruction):
            return
        if instruction in self.forward.calls:
            self._call(instruction)
        elif role is Role.CUSTOM:
            custom_rules.reverse(self, instruction)
        elif routine := self.forward.program.routines.get(instruction):
            routine.reverse(self)
        elif self.activities.is_atomic_sum(instruction):
            self._update(instruction)
        elif instruction.opcode == "store" or role in (Role.COPY, Role.FILL):
            self.marks[instruction] = self.b.emit("#mark", VOID)
            if role is None and not self.forward.program.registrations.is_inactive(instruction):
                self._store(instruction)
        elif not self.activities.is_active(instruction):
            return
        elif instruction.opcode == "load":
            for part in self.adjoints.take_parts(instruction):
                self._load(instruction, part)
        elif (moved := moves.pieces(instruction)) is not None:
            for part, index in product(
                self.adjoints.take_parts(instruction), moves.data_operands(instruction)
            ):
                if self.activities.is_active(instruction.operands[index]):
                    self._move(instruction, index, part.adjoint, _covered(moved, index, part.covered))
        elif not linear.is_zero(adjoint := self.adjoints.take(instruction)):
            if instruction in self.forward.jacobians:
                self._arithmetic(instruction, adjoint)
            else:
                self.forward.refuse_if_nonzero(self.b, instruction, adjoint)

    def _arithmetic(self, instruction: Instruction, adjoint: Value) -> None:
        entries, view, common = self.forward.jacobians[instruction]
        adjoint = self.forward.carry(self.b, instruction, common, None, adjoint) if common else adjoint
        for entry in entries:
            self.accumulate(entry.operand, self.forward.carry(self.b, instruction, entry, view, adjoint))

    def _move(self, move: Instruction, index: int, adjoint: Value, covered: list[int]) -> None:
        b, width = self.b, self.width
        if move.opcode == "shufflevector" and self._spreads_a_float(move):
            terms = [width.each(b, lambda each: moves.unsplat(b, move, each), adjoint)] * (index == 0)
        elif move.opcode == "shufflevector":
            turns = [moves.unshuffle(b, move, index, direction) for direction in width.split(b, adjoint)]
            terms = [width.join(b, directions) for directions in zip(*turns, strict=True)]
        elif move.opcode == "select" and move.operands[0].type is types.I1:
            arms = (adjoint, 0) if index == 1 else (0, adjoint)
            terms = [b.select(move.operands[0], arms[0], arms[1])]
        elif move.opcode in ("phi", "freeze"):
            terms = [adjoint]
        else:
            terms = [width.each(b, lambda each: moves.transpose(b, move, index, each), adjoint)]
        for term, own in zip(terms, covered if len(terms) > 1 else [reduce(or_, covered, 0)], strict=False):
            self.adjoints.add(move.operands[index], term, own)

    def _spreads_a_float(self, shuffle: Instruction) -> bool:
        own = uniform_float(self.derivation.types.lanes(shuffle)) is shuffle.type.scalar
        return own and shuffle.operands[2] is zero(shuffle.operands[2].type)

    def _load(self, load: Instruction, part: Part) -> None:
        if not self.activities.touches_shadow(load):
            return
        if carry := next((each for each in self._carries if load in each.stencil.loads), None):
            carry.add(load, part.adjoint)
            return
        b, segments, threads = self.b, self.memory.segments(load), self.derivation.threads
        if part.covered != WHOLE:
            bytes_ = [Lane(offset, 1, None, True, False) for offset in members(part.covered)]
            segments = [Segment(lane, types.I8, [lane._replace(offset=0)]) for lane in bytes_]
        for n, direction in enumerate(self.width.split(b, part.adjoint)):
            for segment in segments:
                if threads.meets(load):
                    twin = self.forward.twins(load.operands[0])[n]
                    threads.add(self.forward, b, load, n, segment, twin, segment.of(b, direction))
                elif whole := self._cut_from(load, segment):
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
        for part in self.adjoints.take_parts(update):
            self._load(update, part)

    def _call(self, original: Instruction) -> None:
        b, site = self.b, self.forward.calls[original]
        interface = self.derivation.interfaces[site.callee]
        seeds = [self.adjoints.take(original)] * interface.returns_active
        callee, result = symbol(reverse_name(interface), PTR), reverse_result(self.derivation, interface)
        adjoints = b.call(callee, result, self.function.parameters[0], self.forward.records[original], *seeds)
        self.calls[original] = adjoints
        active = [
            a
            for a, p in zip(site.arguments, interface.parameters, strict=True)
            if self.activities.is_active(p)
        ]
        for index, argument in enumerate(active):
            self.accumulate(argument, b.extract(adjoints, index))


def _covered(moved: list[moves.Piece], operand: int, of_result: int) -> list[int]:
    """The bytes of an operand that these bytes of the result come from, for each time that they are read."""
    turns, reads = defaultdict[int, int](int), Counter[int]()
    for index, source, target, size in moved:
        if index == operand:
            turns[reads[source]] |= (of_result >> target & (1 << size) - 1) << source
            reads[source] += 1
    return list(turns.values())
