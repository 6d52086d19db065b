"""Forward mode: computes a tangent next to each active value.

%y = fmul double %x, %x    =>    %y = fmul double %x, %x
store double %y, ptr %p          %dy = %dx * %x + %dx * %x
                                 store double %dy, ptr %p'
                                 store double %y, ptr %p
"""

from enzympy.ir.constants import zero
from enzympy.ir.values import Function, Instruction, Parameter, Value
from enzympy.passes.registered import custom_rules
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.passes.sweeps.shadow_memory import Segment, join_segments
from enzympy.passes.sweeps.sweep import Sweep
from enzympy.rules import moves
from enzympy.rules.library import Role


def differentiate(derivation: Derivation, sweep_class: "type[TangentSweep]") -> list[Function]:
    for function in derivation.activities.functions:
        sweep = sweep_class(derivation, function)
        sweep.run()
        sweep.drop_phantoms()
        sweep.remove_dead_code()
        function.name = sweep.interface.name
    return list(derivation.activities.functions)


class TangentSweep(Sweep):
    def __init__(self, derivation: Derivation, function: Function) -> None:
        super().__init__(derivation, function)
        self.tangents: dict[Value, Value] = {}

    def tangent(self, value: Value) -> Value:
        return self.tangents.get(value) or self.width.zero(value.type)

    def tangent_parameters(self, parameter: Value) -> list[Parameter]:
        if not self.activities.is_active(parameter):
            return []
        self.tangents[parameter] = tangent = Parameter(self.width.type(parameter.type), "d" + parameter.name)
        return [tangent]

    def tangent_operands(self, value: Value) -> list[Value]:
        return [self.tangent(value)]

    def shadow_content(self, store: Instruction, direction: int, segment: Segment) -> Value | None:
        value = store.operands[0]
        if segment.lane.may_be_float and value in self.tangents:
            return segment.of(self.b, self.width.split(self.b, self.tangents[value])[direction])
        stale = self.activities.overwrites_floats(store) or self.activities.touches_twins(store)
        return zero(segment.type) if stale else None

    def visit(self, instruction: Instruction) -> None:
        if self.program.role(instruction) is Role.CUSTOM:
            custom_rules.forward(self, instruction)
            return
        if routine := self.program.routines.get(instruction):
            routine.forward(self)
            return
        super().visit(instruction)
        if tangent := self.derivation.threads.tangent(self, instruction):
            self.tangents[instruction] = tangent
        elif self.activities.is_atomic_sum(instruction):
            self.tangents[instruction] = self._update(instruction)
        elif self.activities.is_active(instruction) and (tangent := self._tangent_of(instruction)):
            self.tangents[instruction] = tangent

    def _tangent_of(self, instruction: Instruction) -> Value | None:
        b, width, operands = self.b, self.width, instruction.operands
        if site := self.calls.get(instruction):
            last = 1 + width.count * self.derivation.interfaces[site.callee].returns_twin
            return b.after(instruction).extract(site.call, last)
        if instruction.opcode == "phi":
            return self.companion_phi(instruction, width.type(instruction.type), self.tangent)
        if instruction.opcode == "load":
            return self._load_tangent(instruction) if self.activities.touches_shadow(instruction) else None
        if jacobian := self.jacobian(instruction):
            total = width.zero(instruction.type)
            for entry in jacobian.entries:
                term = self.carry(b, instruction, entry, jacobian.view, self.tangent(entry.operand))
                total = self.add(b, instruction, total, term)
            return self.carry(b, instruction, jacobian.common, None, total) if jacobian.common else total
        b.after(instruction)
        if moves.pieces(instruction) is None:
            for operand in (operand for operand in operands if operand in self.tangents):
                self.refuse_if_nonzero(b, instruction, self.tangents[operand])
            return None
        data = [self.tangent(operands[index]) for index in moves.data_operands(instruction)]
        if instruction.opcode == "select" and operands[0].type.text == "i1":
            return b.select(operands[0], *data)
        return width.each(b, lambda *parts: moves.repeat(b, instruction, list(parts)), *data)

    def _load_tangent(self, load: Instruction) -> Value:
        b, segments = self.b.after(load), self.memory.segments(load)
        directions = []
        for n in range(self.width.count):
            parts = [
                self.memory.read(b, load, n, s) if s.lane.may_be_float else zero(s.type) for s in segments
            ]
            directions.append(join_segments(b, load.type, parts, segments))
        return self.width.join(b, directions)

    def _update(self, update: Instruction) -> Value:
        """An atomic sum is linear, so the same operation applies to the shadow."""
        b, (pointer, value) = self.b.after(update), update.operands
        changes, before = self.width.split(b, self.tangent(value)), []
        for n, (twin, change) in enumerate(zip(self.twins(pointer), changes, strict=True)):
            if not self.activities.may_lack_shadow(pointer):
                before.append(b.insert(update.copy([twin, change])))
                continue
            (segment,) = self.memory.segments(update)
            before.append(self.memory.read(b, update, n, segment))
            self.memory.write(b, update, n, segment, b.binary(update.predicate, before[-1], change))
        return self.width.join(b, before)
