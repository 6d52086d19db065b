"""Twins: next to each pointer into shadowed memory, both modes compute where its shadow is.

    %p = load ptr, ptr %s          %p' = load ptr, ptr %s'
    %q = getelementptr %p, %i      %q' = getelementptr %p', %i

A pointer without a shadow is its own twin. In memory, and in values of other types, zero means the
same, so that zeroed bytes are inactive whatever they hold.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import product

from enzympy.analysis import kinds
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, number, zero
from enzympy.ir.types import I64, PTR, Type
from enzympy.ir.values import Block, Function, Instruction, Parameter, Symbol, Value
from enzympy.passes.preparation.simplify import accessed
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.passes.sweeps.shadow_memory import Segment, ShadowMemory, join_segments
from enzympy.rules import moves
from enzympy.rules.library import Effects, Role
from enzympy.runtime import helpers, tape
from enzympy.runtime.models import CAPACITY

MOST_ON_STACK = 256 << 10
"""The bytes of a shadow above which a stack that just fits the primal is spared it."""


class TwinSweep:
    def __init__(self, derivation: Derivation, function: Function) -> None:
        self.derivation, self.function = derivation, function
        self.activities, self.types = derivation.activities, derivation.types
        self.program, self.width = derivation.program, derivation.width
        self.b = Builder(derivation.module, function.blocks[0])
        self.tape = Parameter(PTR, "tape")
        self.memory = ShadowMemory(derivation, self.twins, self.b)
        self.twin_loads: dict[Instruction, Instruction] = {}
        """Loads from shadows that could be repeated, each with the primal load that it mirrors."""
        self.stores_twin: dict[tuple[Instruction, int, kinds.Lane], Value] = {}
        """For bytes that may be a float or a pointer, the test that tells which a store wrote."""
        self.new_shadows: dict[Instruction, list[tuple[Instruction, Instruction]]] = defaultdict(list)
        """For each allocation, what allocates and what clears each of its shadows."""
        self.shadow_writes: dict[Instruction, list[Instruction]] = defaultdict(list)
        """For each store, what this sweep writes into the shadow."""
        self._twins: dict[Value, list[Value]] = {}
        self._unfinished: list[tuple[Instruction, Instruction, Callable[[Value], Value]]] = []

    # What the modes add

    def shadow_content(self, store: Instruction, direction: int, segment: Segment) -> Value | None:
        """What a store leaves in shadow bytes that get no twin; None to leave them alone."""
        raise NotImplementedError

    def twin_in(self, word: Value, load: Instruction, segment: Segment) -> Value:
        """The twin in a word of a shadow, or zero."""
        return word

    def shadow_of_local(self, alloca: Instruction) -> Instruction:
        if self.function is self.program.root and not alloca.operands and alloca.element.size > MOST_ON_STACK:
            return self.allocate(alloca.element.size)
        return self.b.insert(alloca.copy())

    def free_shadow(self, call: Instruction, arguments: list[Value]) -> None:
        self.b.insert(plain_call(call, arguments))

    # Twins

    def twins(self, value: Value) -> list[Value]:
        if value in self._twins:
            return self._twins[value]
        if isinstance(value, Symbol) and value in self.derivation.global_shadows:
            return self.derivation.global_shadows[value]
        inactive: Value = zero(value.type)
        for path, _, leaf in value.type.leaves():
            if leaf.is_pointer:
                inactive = self.b.replace(inactive, path, self.b.extract(value, *path))
        return [inactive] * self.width.count

    def companion_phi(
        self, phi: Instruction, type_: Type, companion_of: Callable[[Value], Value]
    ) -> Instruction:
        companion = self.b.phi(phi.block, type_)
        self._unfinished.append((phi, companion, companion_of))
        return companion

    def finish_phis(self) -> None:
        for phi, companion, companion_of in self._unfinished:
            known: dict[Block, Value] = {}
            for value, block in phi.edges():
                self.b.at(block.terminator)
                known[block] = known.get(block) or companion_of(value)
            companion.set_incoming((known[block], block) for block in phi.blocks)

    def visit(self, instruction: Instruction) -> None:
        role = self.program.role(instruction)
        if instruction.opcode == "store":
            self._store(instruction)
        elif role is Role.FREE:
            self._free(instruction)
        elif instruction.callee == CAPACITY:
            self._limit_capacity(instruction)
        elif self.activities.has_twin(instruction) and role is not Role.CUSTOM:
            self.b.after(instruction)
            self._twins[instruction] = [self._twin(instruction, n) for n in range(self.width.count)]

    def set_twins(self, value: Value, twins: list[Value]) -> None:
        self._twins[value] = twins

    def _twin(self, instruction: Instruction, n: int) -> Value:
        b = self.b
        opcode = instruction.opcode
        operands = instruction.operands
        role = self.program.role(instruction)
        if opcode == "phi":
            return self.companion_phi(instruction, instruction.type, lambda value: self.twins(value)[n])
        if opcode == "alloca":
            shadow = self.shadow_of_local(instruction)
            self.new_shadows[instruction].append((shadow, b.clear(shadow, size_of_local(b, instruction))))
            return shadow
        if role is Role.ALLOCATE:
            return self._allocate(instruction)
        if opcode == "load":
            return self._load(instruction, n)
        if opcode == "getelementptr":
            return b.insert(instruction.copy([self.twins(operands[0])[n], *operands[1:]]))
        if role in (Role.COPY, Role.FILL):
            return self.twins(operands[0])[n]
        if role is Role.INTERIOR:
            moved = b.index(self.twins(operands[0])[n], b.distance(instruction, operands[0]))
            return b.select(helpers.is_null(b, instruction), instruction, moved)
        if instruction in self.types.layout.address_arithmetic:
            shift: Value = zero(instruction.type)
            for base in self.types.layout.address_arithmetic[instruction]:
                twin = self.twins(base)[n]
                combine = b.sub if opcode == "sub" and base is operands[1] else b.add
                shift = combine(shift, b.select(b.compare("eq", twin, 0), 0, b.sub(twin, base)))
            return b.select(b.compare("eq", shift, 0), 0, b.add(instruction, shift))
        if opcode == "ptrtoint":
            return b.reinterpret(self._as_stored(operands[0], n), instruction.type)
        if opcode == "inttoptr":
            return self._or_primal(b.reinterpret(self.twins(operands[0])[n], instruction.type), instruction)
        return moves.repeat(
            b, instruction, [self.twins(operands[i])[n] for i in moves.data_operands(instruction)]
        )

    def _or_primal(self, twin: Value, primal: Value) -> Value:
        lacks = primal.type.is_pointer and self.activities.may_lack_shadow(primal)
        return self.b.select(helpers.is_null(self.b, twin), primal, twin) if lacks else twin

    def _as_stored(self, value: Value, n: int) -> Value:
        twin = self.twins(value)[n]
        lacks = value.type.is_pointer and self.activities.may_lack_shadow(value)
        return self.b.select(self.b.compare("eq", twin, value), zero(value.type), twin) if lacks else twin

    # Memory

    def _load(self, load: Instruction, n: int) -> Value:
        if not self.activities.touches_shadow(load):
            return self.twins(load)[n]
        segments, parts = self.memory.segments(load), []
        for segment in segments:
            if segment.lane.may_be_pointer:
                word = self.memory.read(self.b, load, n, segment)
                if not segment.lane.may_be_float:  # Later, those bytes may hold an adjoint.
                    self.twin_loads[word] = load
                parts.append(self.twin_in(word, load, segment))
            else:
                parts.append(zero(segment.type))
        return self._or_primal(join_segments(self.b, load.type, parts, segments), load)

    def _store(self, store: Instruction) -> None:
        if self.activities.touches_shadow(store) and not self.program.registrations.is_inactive(store):
            self.b.at(store)
            for n, segment in product(range(self.width.count), self.memory.segments(store)):
                if content := self._stored(store, n, segment):
                    self.shadow_writes[store].append(self.memory.write(self.b, store, n, segment, content))

    def _stored(self, store: Instruction, n: int, segment: Segment) -> Value | None:
        b, value, lane, shared = self.b, store.operands[0], segment.lane, self.activities.is_shared(store)
        if lane.is_integer and shared and self._only_integers(store, segment):
            return segment.of(b, value)
        if not lane.may_be_pointer or not self.activities.touches_twins(store):
            return self.shadow_content(store, n, segment)
        if not lane.may_be_float:
            # Zero stays right when outside code changes the pointer; the caller expects a copy.
            return segment.of(b, self.twins(value)[n] if shared else self._as_stored(value, n))
        otherwise = self.shadow_content(store, n, segment)
        if not self.activities.has_twin(value):
            return otherwise
        twin = segment.of(b, self._as_stored(value, n))
        self.stores_twin[store, n, lane] = has_twin = b.compare("ne", twin, 0)
        return b.select(has_twin, twin, otherwise or zero(twin.type))

    def _only_integers(self, store: Instruction, segment: Segment) -> bool:
        size, lane = accessed(store).type.size, segment.lane
        there = kinds.part(self.types.in_memory(self.types.places[store], size), lane.offset, lane.size)
        return not there & ~kinds.every_byte(kinds.INTEGER, lane.size)

    def _allocate(self, call: Instruction) -> Value:
        b, effects, objects = self.b, self.program.effects(call), self.derivation.pointers.of(call)
        assert effects
        size, on_heap = size_of_block(b, call, effects), objects & self.derivation.on_heap
        shadow = b.insert(plain_call(call, call.arguments)) if on_heap else call
        if objects & self.derivation.resized:  # `realloc` may let the block grow into its slack.
            size = b.call(CAPACITY, I64, shadow)
        size = b.select(helpers.is_null(b, shadow), 0, size)
        shadow = shadow if on_heap else self.allocate(size)
        self.new_shadows[call].append((shadow, b.clear(shadow, size)))
        return shadow

    def allocate(self, size: Value | int) -> Instruction:
        return self.derivation.scopes.tag(tape.allocate(self.b, self.tape, size), "arena")

    def _limit_capacity(self, call: Instruction) -> None:
        """A block has only as much room as its shadow."""
        pointers, on_heap = self.derivation.pointers, self.derivation.on_heap
        objects = pointers.of(call.operands[0])
        if not objects & (on_heap | pointers.duplicated) or objects & pointers.heap & ~on_heap:
            return
        b, users = self.b.after(call), list(call.users)
        smallest: Value = call
        for twin in self.twins(call.operands[0]):
            smallest = b.intrinsic("umin", smallest, b.call(CAPACITY, I64, twin))
        for user in users:
            user.replace_operand(call, smallest)

    def _free(self, call: Instruction) -> None:
        pointer, derivation = self.derivation.freed(call), self.derivation
        # In reverse mode the caller still has to read its own shadows.
        owned = derivation.on_heap | (derivation.pointers.duplicated if derivation.is_forward else 0)
        if self.activities.has_twin(pointer) and derivation.pointers.of(pointer) & owned:
            self.b.at(call)
            for n in range(self.width.count):
                twin = self._as_stored(pointer, n)
                self.free_shadow(
                    call, [twin if argument is pointer else argument for argument in call.arguments]
                )


def plain_call(call: Instruction, arguments: list[Value]) -> Instruction:
    """Another call of the same function, with no promises about its arguments."""
    copy = Instruction("call", call.type, [*arguments, call.operands[-1]])
    copy.suffix = " builtin" if " builtin" in call.suffix else ""
    return copy


def size_of_block(b: Builder, allocation: Instruction, effects: Effects) -> Value:
    size: Value = number(I64, 1)
    for index in effects.size:
        size = b.mul(size, b.resize(allocation.operands[index], I64))
    return size


def size_of_local(b: Builder, alloca: Instruction) -> Value:
    count = alloca.operands[0] if alloca.operands else number(I64, 1)
    if (known := integer_of(count)) is not None:
        return number(I64, known * alloca.element.stride)
    return b.mul(b.resize(count, I64), alloca.element.stride)
