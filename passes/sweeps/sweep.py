"""The part of the forward sweep that both modes share: twins, calls and partial derivatives.

The function is changed in place. Its parameters and its result gain their companions, and calls of
other functions that have a derivative pass them along.
"""

from functools import partial
from typing import NamedTuple

from enzympy.analysis import kinds
from enzympy.analysis.cfg import Cfg
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.parser import symbol
from enzympy.ir.types import PTR, VOID, Type
from enzympy.ir.values import Function, Instruction, Parameter, Value
from enzympy.passes.facts.purity import is_pure
from enzympy.passes.levers.finiteness import needs_no_mask
from enzympy.passes.levers.speculation import vector_blocks
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.passes.sweeps.linear import looks_like_pointer
from enzympy.passes.sweeps.twins import TwinSweep
from enzympy.rules import bit_tricks, jacobian, moves
from enzympy.rules.jacobian import Entry
from enzympy.rules.library import Role
from enzympy.rules.terms import Term
from enzympy.runtime import helpers, pieces


class CallSite(NamedTuple):
    """A call of a derivative. The original instruction goes on standing for the primal result."""

    callee: Function
    arguments: list[Value]
    call: Instruction


class Jacobian(NamedTuple):
    entries: list[Entry]
    view: Type | None = None
    """For an integer operation, the floats that its values are taken for."""
    common: Entry | None = None
    """A factor of all entries. Its operand is the result."""


class Sweep(TwinSweep):
    def __init__(self, derivation: Derivation, function: Function) -> None:
        super().__init__(derivation, function)
        self.interface = derivation.interfaces[function]
        self.cfg = Cfg(function)
        self.original = {block: list(block) for block in self.cfg.order}
        self.calls: dict[Instruction, CallSite] = {}
        self._vector_blocks = vector_blocks(derivation, self.cfg)

    def run(self) -> None:
        self._extend_parameters()
        for block in self.cfg.order:
            for instruction in self.original[block]:
                self.visit(instruction)
        self.finish_phis()
        self.function.result = self.derivation.result_type(self.interface)

    def visit(self, instruction: Instruction) -> None:
        if instruction.opcode == "ret":
            self._return(instruction)
        elif self.program.targets.get(instruction) in self.activities.functions:
            self._call(instruction, self.program.targets[instruction])
        else:
            super().visit(instruction)

    # Calls

    def tangent_parameters(self, parameter: Value) -> list[Parameter]:
        return []

    def tangent_operands(self, value: Value) -> list[Value]:
        return []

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
        copies = "freeze" if type_.is_aggregate else "bitcast"
        original.opcode = copies if type_ is original.type else "extractvalue"
        original.indices = () if type_ is original.type else (0,)
        original.flags, original.suffix, original.blocks, original.metadata = "", "", [], {}
        original.set_operands([call])
        b.after(call).insert(original)
        if interface.returns_twin:
            self._twins[original] = [b.extract(call, 1 + n) for n in range(self.width.count)]

    # Partial derivatives

    def jacobian(self, instruction: Instruction) -> Jacobian | None:
        """Emit the partial derivatives of an arithmetic instruction."""
        effects, is_active = self.program.effects(instruction), self.activities.is_active
        if effects and effects.role is Role.MATH:
            b = self.b.after(instruction)
            entries = jacobian.entries(b, instruction, effects.name, is_active)
            return Jacobian(entries, common=jacobian.common_factor(b, instruction, effects.name))
        if instruction.opcode not in bit_tricks.OPCODES or moves.pieces(instruction) is not None:
            return None
        scalar = kinds.uniform_float(self.types.lanes(instruction))
        if not scalar:
            return None
        b = self.b.after(instruction)
        entries = []
        for index, operand in enumerate(instruction.operands):
            if is_active(operand):
                chain = bit_tricks.source(operand, scalar, is_active)
                entries.append(
                    Entry(
                        chain[-1],
                        bit_tricks.partial(
                            b, instruction, index, chain, scalar, self._scrambles(instruction)
                        ),
                    )
                )
        return Jacobian(entries, bit_tricks.float_view(instruction.type, scalar))

    def carry(self, b: Builder, at: Instruction, entry: Entry, view: Type | None, derivative: Value) -> Value:
        """Take a tangent from an operand to the result, or an adjoint the other way."""
        arithmetic, forward = self.derivation.arithmetic, self.derivation.is_forward
        paths, type_ = (entry[2:], at.type) if forward else (entry[:1:-1], entry.operand.type)
        # A tangent that overflowed with its value must vanish where the result stops moving.
        saturates = entry.operand is at if at.opcode == "fdiv" else at.is_call
        absorbs = forward and saturates and "fmuladd" not in at.callee
        if view:
            derivative = self.width.each(b, lambda each: b.reinterpret(each, view), derivative)
        masked = self._needs_mask(at, entry)
        term = arithmetic.carry(b, derivative, entry.partial, *paths, view or type_, absorbs, masked)
        if at.block not in self._vector_blocks and not self.derivation.request.differentiable:
            self.derivation.masks.update(arithmetic.masks)
        arithmetic.masks.clear()
        if view and self._scrambles(at):  # Its partial is NaN where it scrambles a mantissa.
            scrambled = self.width.each(b, lambda each: b.select(b.compare("uno", each, 0), each, 0), term)
            self.refuse_if_nonzero(b, at, scrambled)
        return self.width.each(b, lambda each: b.reinterpret(each, type_), term) if view else term

    def _scrambles(self, trick: Instruction) -> bool:
        both = all(map(self.activities.is_active, trick.operands))
        return trick.opcode == "xor" or (trick.opcode == "or" and both)

    def _needs_mask(self, at: Instruction, entry: Entry) -> bool:
        if self.derivation.is_forward:
            # A partial of a product is infinite only with the result. What tames that drops its tangent.
            multiplies = (at.opcode in ("fmul", "fdiv") and entry.operand is not at) or "fmuladd" in at.callee
            return not (multiplies and self.cfg.loop_of.get(at.block))
        finite, partial = self.derivation.finite, entry.partial
        return not (isinstance(partial, Term) and needs_no_mask(self.program, finite, at, partial.value))

    def add(self, b: Builder, value: Value, first: Value, second: Value) -> Value:
        """The sum of two derivatives of `value`."""
        where = self.program.position(
            value if isinstance(value, Instruction) and not value.type.is_float else None
        )
        lanes_of = partial(self.types.lanes, value)
        return self.derivation.arithmetic.add(b, first, second, lanes_of, value.type, where)

    def refuse_if_nonzero(self, b: Builder, operation: Instruction, derivative: Value) -> None:
        """For integer arithmetic on bytes that are floats on some paths only."""
        may_be_twin = any(self.types.has(each, kinds.POINTER_BYTE) for each in operation.operands)
        for direction in self.width.split(b, derivative) if derivative.type.size >= 4 else ():
            where = self.program.position(operation)
            message = (
                f"{where}: `{operation.opcode}` on part of a float has no derivative; use float arithmetic"
            )
            carries = pieces.is_significant(b, b.bits(direction))
            if direction.type.size == 8 and may_be_twin:
                carries = b.select(looks_like_pointer(b, direction), 0, carries)
            helpers.fail_if(b, carries, message)

    def drop_phantoms(self) -> None:
        for instruction in self.function.instructions():
            if instruction in self.derivation.pointers.phantoms:
                instruction.erase()

    def remove_dead_code(self) -> None:
        edit.remove_unused(self.function.instructions(), is_pure)
