"""The part of the forward sweep that both modes share: twins, shadows and calls.

The function is changed in place. Next to each pointer into shadowed memory we compute its twin:

    %p = load ptr, ptr %s          %p' = load ptr, ptr %s'
    %q = getelementptr %p, %i      %q' = getelementptr %p', %i

A pointer without a shadow is its own twin. In memory, and in values of other types, zero means the
same, so that zeroed bytes are inactive whatever they hold.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from enzympy.analysis import kinds
from enzympy.analysis.cfg import Cfg
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import I64, PTR, VOID, Type
from enzympy.ir.values import Block, Function, Instruction, Parameter, Symbol, Value
from enzympy.passes.derivation import Derivation
from enzympy.passes.purity import is_pure
from enzympy.passes.shadow_memory import Segment, ShadowMemory, join_segments
from enzympy.passes.simplify import accessed
from enzympy.passes.speculation import vector_blocks
from enzympy.rules import bit_tricks, jacobian, moves
from enzympy.rules.jacobian import Entry
from enzympy.rules.library import Role
from enzympy.runtime import helpers, pieces, tape
from enzympy.runtime.models import CAPACITY


class CallSite(NamedTuple):
    """A call of a derivative. The original instruction goes on standing for the primal result."""

    callee: Function
    arguments: list[Value]
    call: Instruction


class Jacobian(NamedTuple):
    entries: list[Entry]
    view: Type | None = None
    """For an integer operation, the floats that its values are taken for."""


class Sweep:
    def __init__(self, derivation: Derivation, function: Function) -> None:
        self.derivation, self.function = derivation, function
        self.activities, self.types, self.program = (
            derivation.activities,
            derivation.types,
            derivation.program,
        )
        self.width, self.interface = derivation.width, derivation.interfaces[function]
        self.cfg = Cfg(function)
        self.original = {block: list(block) for block in self.cfg.order}
        self._vector_blocks = vector_blocks(derivation, self.cfg)
        self.b = Builder(derivation.module, function.blocks[0])
        self.tape = Parameter(PTR, "tape")
        self.memory = ShadowMemory(derivation, self.twins, self.b)
        self.calls: dict[Instruction, CallSite] = {}
        self.twin_loads: dict[Instruction, Instruction] = {}
        """Loads from shadows, each with the primal load that it mirrors."""
        self.stores_twin: dict[tuple[Instruction, int, kinds.Lane], Value] = {}
        """For bytes that may be a float or a pointer, the test that tells which a store wrote."""
        self._twins: dict[Value, list[Value]] = {}
        self._unfinished: list[tuple[Instruction, Instruction, Callable[[Value], Value]]] = []

    def run(self) -> None:
        self._extend_parameters()
        for block in self.cfg.order:
            for instruction in self.original[block]:
                self.visit(instruction)
        for phi, companion, companion_of in self._unfinished:
            known: dict[Block, Value] = {}
            for value, block in phi.edges():
                self.b.at(block.terminator)
                known[block] = known.get(block) or companion_of(value)
            companion.set_incoming((known[block], block) for block in phi.blocks)
        self.function.result = self.derivation.result_type(self.interface)

    # What the modes add

    def tangent_parameters(self, parameter: Value) -> list[Parameter]:
        return []

    def tangent_operands(self, value: Value) -> list[Value]:
        return []

    def shadow_content(self, store: Instruction, direction: int, segment: Segment) -> Value | None:
        """What a store leaves in shadow bytes that get no twin; None to leave them alone."""
        raise NotImplementedError

    def twin_in(self, word: Value, load: Instruction, segment: Segment) -> Value:
        """The twin in a word of a shadow, or zero."""
        return word

    def shadow_of_local(self, alloca: Instruction) -> Value:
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

    def _extend_parameters(self) -> None:
        parameters = [self.tape]
        for parameter in self.function.parameters:
            parameter.attributes = ""
            parameters.append(parameter)
            if self.activities.has_twin(parameter):
                twins = [Parameter(parameter.type, parameter.name + "'") for _ in range(self.width.count)]
                self._twins[parameter] = list(twins)
                parameters += twins
            parameters += self.tangent_parameters(parameter)
        self.function.parameters = parameters

    def visit(self, instruction: Instruction) -> None:
        role = self.program.role(instruction)
        if instruction.opcode == "ret":
            self._return(instruction)
        elif self.program.targets.get(instruction) in self.activities.functions:
            self._call(instruction, self.program.targets[instruction])
        elif instruction.opcode == "store":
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
        b, opcode, operands, role = (
            self.b,
            instruction.opcode,
            instruction.operands,
            self.program.role(instruction),
        )
        if opcode == "phi":
            return self.companion_phi(instruction, instruction.type, lambda value: self.twins(value)[n])
        if opcode == "alloca":
            shadow = self.shadow_of_local(instruction)
            b.clear(shadow, size_of_local(b, instruction))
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
                shift = b.add(shift, b.select(b.compare("eq", twin, 0), 0, b.sub(twin, base)))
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
                self.twin_loads[word] = load
                parts.append(self.twin_in(word, load, segment))
            else:
                parts.append(zero(segment.type))
        return self._or_primal(join_segments(self.b, load.type, parts, segments), load)

    def _store(self, store: Instruction) -> None:
        if not self.activities.touches_shadow(store) or self.program.registrations.is_inactive(store):
            return
        b, value = self.b.at(store), store.operands[0]
        for n in range(self.width.count):
            for segment in self.memory.segments(store):
                lane = segment.lane
                if (
                    lane.is_integer
                    and self.activities.is_shared(store)
                    and self._only_integers(store, segment)
                ):
                    content: Value | None = segment.of(b, value)
                elif not lane.may_be_pointer or not self.activities.touches_twins(store):
                    content = self.shadow_content(store, n, segment)
                elif not lane.may_be_float:
                    # Zero stays right when outside code changes the pointer; the caller expects a copy.
                    shared = self.activities.is_shared(store)
                    content = segment.of(b, self.twins(value)[n] if shared else self._as_stored(value, n))
                else:
                    content = self.shadow_content(store, n, segment)
                    if self.activities.has_twin(value):
                        twin = segment.of(b, self._as_stored(value, n))
                        self.stores_twin[store, n, lane] = has_twin = b.compare("ne", twin, 0)
                        content = b.select(has_twin, twin, content or zero(twin.type))
                if content:
                    self.memory.write(b, store, n, segment, content)

    def _only_integers(self, store: Instruction, segment: Segment) -> bool:
        size, lane = accessed(store).type.size, segment.lane
        there = kinds.part(self.types.in_memory(self.types.places[store], size), lane.offset, lane.size)
        return not there & ~kinds.every_byte(kinds.INTEGER, lane.size)

    def _allocate(self, call: Instruction) -> Value:
        b, effects, objects = self.b, self.program.effects(call), self.derivation.pointers.of(call)
        assert effects
        size: Value = number(I64, 1)
        for index in effects.size:
            size = b.mul(size, b.resize(call.operands[index], I64))
        on_heap = objects & self.derivation.on_heap
        shadow = b.insert(plain_call(call, call.arguments)) if on_heap else call
        if objects & self.derivation.resized:  # `realloc` may let the block grow into its slack.
            size = b.call(CAPACITY, I64, shadow)
        size = b.select(helpers.is_null(b, shadow), 0, size)
        shadow = shadow if on_heap else self.allocate(size)
        b.clear(shadow, size)
        return shadow

    def allocate(self, size: Value | int) -> Instruction:
        return self.derivation.scopes.tag(tape.allocate(self.b, self.tape, size), "arena")

    def _limit_capacity(self, call: Instruction) -> None:
        """A block has only as much room as its shadow."""
        pointers = self.derivation.pointers
        if pointers.of(call.operands[0]) & (self.derivation.on_heap | pointers.duplicated):
            users, smallest = list(call.users), call
            b = self.b.after(call)
            for twin in (
                self.twins(call.operands[0])
                if not pointers.of(call.operands[0]) & pointers.heap & ~self.derivation.on_heap
                else ()
            ):
                smallest = b.intrinsic("umin", smallest, b.call(CAPACITY, I64, twin))  # type: ignore[assignment]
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

    # Calls

    def _with_companions(self, value: Value, twin: bool, active: bool) -> list[Value]:
        return [
            value,
            *(self.twins(value) if twin else ()),
            *(self.tangent_operands(value) if active else ()),
        ]

    def _return(self, ret: Instruction) -> None:
        type_, interface = self.derivation.result_type(self.interface), self.interface
        if type_ is not interface.result:
            self.b.at(ret)
            parts = self._with_companions(ret.operands[0], interface.returns_twin, interface.returns_active)
            ret.set_operands([self.b.pack(type_, parts)])

    def _call(self, original: Instruction, callee: Function) -> None:
        b, interface, activities = self.b.at(original), self.derivation.interfaces[callee], self.activities
        operands: list[Value] = [self.tape]
        for argument, parameter in zip(original.arguments, interface.parameters, strict=True):
            operands += self._with_companions(
                argument, activities.has_twin(parameter), activities.is_active(parameter)
            )
        type_ = self.derivation.result_type(interface)
        call = Instruction(original.opcode, type_, [*operands, symbol(interface.name, PTR)], original.blocks)
        self.calls[original] = CallSite(callee, original.arguments, b.insert(call))
        original.erase()
        if type_ is VOID:
            return
        # The old instruction becomes the primal result, so that what is known about it stays valid.
        original.opcode, original.indices = (
            ("bitcast", ()) if type_ is original.type else ("extractvalue", (0,))
        )
        original.flags = original.suffix = ""
        original.blocks, original.metadata = [], {}
        if type_ is original.type and type_.is_aggregate:
            original.opcode = "freeze"
        original.set_operands([call])
        b.after(call).insert(original)
        if interface.returns_twin:
            self._twins[original] = [b.extract(call, 1 + n) for n in range(self.width.count)]

    # Partial derivatives

    def jacobian(self, instruction: Instruction) -> Jacobian | None:
        """Emit the partial derivatives of an arithmetic instruction."""
        effects, is_active = self.program.effects(instruction), self.activities.is_active
        if effects and effects.role is Role.MATH:
            return Jacobian(jacobian.entries(self.b.after(instruction), instruction, effects.name, is_active))
        if instruction.opcode not in bit_tricks.OPCODES or moves.pieces(instruction) is not None:
            return None
        scalar = kinds.uniform_float(self.types.lanes(instruction))
        if not scalar:
            return None
        b = self.b.after(instruction)
        entries = [
            Entry(bit_tricks.source(operand, scalar), bit_tricks.partial(b, instruction, index, scalar))
            for index, operand in enumerate(instruction.operands)
            if is_active(operand)
        ]
        return Jacobian(entries, bit_tricks.float_view(instruction.type, scalar))

    def carry(self, b: Builder, at: Instruction, entry: Entry, view: Type | None, derivative: Value) -> Value:
        """Take a tangent from an operand to the result, or an adjoint the other way."""
        arithmetic, forward = self.derivation.arithmetic, self.derivation.is_forward
        paths, type_ = (entry[2:], at.type) if forward else (entry[:1:-1], entry.operand.type)
        # A tangent that overflowed with its value must vanish where the result stops moving.
        saturates = entry.operand is at.operands[-1] if at.opcode == "fdiv" else at.is_call
        absorbs = forward and saturates and "fmuladd" not in at.callee
        if view:
            derivative = self.width.each(b, lambda each: b.reinterpret(each, view), derivative)
        term = arithmetic.carry(b, derivative, entry.partial, *paths, view or type_, absorbs)
        if at.block not in self._vector_blocks and not self.derivation.request.differentiable:
            self.derivation.masks.update(arithmetic.masks)
        arithmetic.masks.clear()
        return self.width.each(b, lambda each: b.reinterpret(each, type_), term) if view else term

    def add(self, b: Builder, value: Value, first: Value, second: Value) -> Value:
        """The sum of two derivatives of `value`."""
        where = self.program.position(
            value if isinstance(value, Instruction) and not value.type.is_float else None
        )
        lanes_of = partial(self.types.lanes, value)
        return self.derivation.arithmetic.add(b, first, second, lanes_of, value.type, where)

    def refuse_if_nonzero(self, b: Builder, operation: Instruction, derivative: Value) -> None:
        """For integer arithmetic on bytes that are floats on some paths only."""
        for direction in self.width.split(b, derivative) if derivative.type.size >= 4 else ():
            where = self.program.position(operation)
            message = (
                f"{where}: `{operation.opcode}` on part of a float has no derivative; use float arithmetic"
            )
            helpers.fail_if(b, pieces.is_significant(b, b.bits(direction)), message)

    def drop_phantoms(self) -> None:
        for instruction in self.function.instructions():
            if instruction in self.derivation.pointers.phantoms:
                instruction.erase()

    def remove_dead_code(self) -> None:
        edit.remove_unused(self.function.instructions(), is_pure)


def plain_call(call: Instruction, arguments: list[Value]) -> Instruction:
    """Another call of the same function, with no promises about its arguments."""
    copy = Instruction("call", call.type, [*arguments, call.operands[-1]])
    copy.suffix = " builtin" if " builtin" in call.suffix else ""
    return copy


def size_of_local(b: Builder, alloca: Instruction) -> Value:
    count = alloca.operands[0] if alloca.operands else number(I64, 1)
    if (known := integer_of(count)) is not None:
        return number(I64, known * alloca.element.stride)
    return b.mul(b.resize(count, I64), alloca.element.stride)
