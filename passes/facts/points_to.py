"""Which objects each pointer may lead into.

An object is an allocation site, a global, a pointer argument, or one of two summaries of memory
that the caller owns. A set of objects is a bit mask. Memory is tracked by the cells of type
analysis, and calls are not told apart by their context.
"""

import re
from collections import defaultdict
from collections.abc import Hashable

from enzympy.analysis.flow import Flow, members, whenever
from enzympy.ir.values import Constant, Instruction, Symbol, Value
from enzympy.passes.facts.layout import ACCESSES
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.passes.request import Activity
from enzympy.passes.typeanalysis import Types
from enzympy.rules import moves
from enzympy.rules.library import Role

NESTED = 1
"""Whatever duplicated arguments lead to. Its shadow may be missing."""
FOREIGN = 2
"""Whatever constant arguments, globals and outside code lead to. It has no shadow."""


class PointsTo:
    def __init__(self, types: Types, phantoms: dict[Instruction, Instruction]) -> None:
        self.types, self.program, self.phantoms = types, types.program, phantoms
        self.objects: dict[Value, int] = {}
        self.stack = self.heap = self.globals = self.read_only = 0
        self.duplicated, self.constant, self.restricted = NESTED, FOREIGN, 0
        """The caller's memory with and without a shadow, and the part of it that is `noalias`."""
        self.accesses: list[Instruction] = []
        self._flow = Flow()
        self._outside_calls: list[Instruction] = []
        self._seed_parameters()
        for instruction in self.program.all():
            self._visit(instruction)
        self.escaped = -1
        """Objects whose address outside code may hold."""
        while self.escaped != (escaped := self._find_escaped()):
            self.escaped = escaped
            self._load_from_outside()
        returned = [value for ret in self.program.root.returns() for value in ret.operands]
        self.returned = self.reach(self.of_all(returned))
        self.visible = (
            self.reach(self.duplicated | self.constant | self.globals) | self.returned | self.escaped
        )
        """Objects that can be looked at after the request."""

    def of(self, node: Hashable) -> int:
        """The objects that a value or a cell may point into."""
        return self._flow[node]

    def of_all(self, values: list[Value]) -> int:
        mask = 0
        for value in values:
            mask |= self.of(value)
        return mask

    def reach(self, mask: int) -> int:
        """These objects, and those that the pointers in them lead to."""
        fresh = mask
        while fresh:
            found = (NESTED if fresh & self.duplicated else 0) | (FOREIGN if fresh & self.constant else 0)
            for member in members(fresh):
                found |= self._held[member]
            fresh, mask = found & ~mask, mask | found
        return mask

    def may_overlap(self, mask: int) -> int:
        """The objects that may share bytes with one of these."""
        summaries = NESTED | FOREIGN
        arguments = (self.duplicated | self.constant) & ~self.restricted & ~summaries
        known_outside = self.visible & ~self.read_only & ~self.restricted
        if mask & summaries:
            return mask | known_outside
        if mask & arguments:
            return (
                mask
                | summaries
                | self.globals & ~self.read_only
                | (0 if self.program.request.separate else arguments)
            )
        return (
            mask
            | (summaries if mask & known_outside else 0)
            | (arguments if mask & self.globals & ~self.read_only else 0)
        )

    def _new_object(self, value: Value) -> int:
        self.objects[value] = mask = FOREIGN << 1 + len(self.objects)
        self._flow.add(value, mask)
        return mask

    def _seed_parameters(self) -> None:
        for parameter, argument in zip(
            self.program.root.parameters, self.program.request.arguments, strict=True
        ):
            if self.types.may_be_pointer(parameter):
                mask = self._new_object(parameter)
                if argument.activity is Activity.DUP:
                    self.duplicated |= mask
                else:
                    self.constant |= mask
                self.restricted |= mask if "noalias" in parameter.attributes else 0

    def _see_global(self, symbol: Symbol) -> None:
        module = self.program.module
        if symbol not in self.objects and not module.is_function(symbol.name):
            mask = self._new_object(symbol)
            if symbol.name in self.program.registrations.shadows:
                self.duplicated |= mask
            else:
                self.globals |= mask
                self.read_only |= mask if module.variable(symbol.name).kind == "constant" else 0

    def _copy(self, source: Value, target: Value) -> None:
        if self.types.may_be_pointer(target):
            self._flow.connect(source, target)

    def _visit(self, instruction: Instruction) -> None:
        opcode, operands, role = instruction.opcode, instruction.operands, self.program.role(instruction)
        for operand in operands:
            if isinstance(operand, Symbol):
                self._see_global(operand)
        if opcode == "alloca":
            self.stack |= self._new_object(instruction)
        elif role is Role.ALLOCATE:
            self.heap |= self._new_object(instruction)
        elif opcode in ACCESSES:
            self._access(instruction)
        elif opcode == "getelementptr" or role is Role.INTERIOR:
            self._flow.connect(operands[0], instruction)
        elif instruction in self.types.layout.address_arithmetic:
            for base in self.types.layout.address_arithmetic[instruction]:
                self._flow.connect(base, instruction)
        elif moves.pieces(instruction) is not None:
            for index in moves.data_operands(instruction):
                self._copy(operands[index], instruction)
        elif callee := self.program.targets.get(instruction):
            for argument, parameter in zip(instruction.arguments, callee.parameters, strict=True):
                self._copy(argument, parameter)
            for returned in (value for ret in callee.returns() for value in ret.operands):
                self._copy(returned, instruction)
        elif role in (Role.COPY, Role.FILL):
            self._flow.connect(operands[0], instruction)
        elif role in (Role.INERT, Role.UNKNOWN, Role.CUSTOM) or opcode == "landingpad":
            self._outside_calls += [instruction] if role else []
            if any(leaf.is_pointer for _, _, leaf in instruction.type.leaves()):
                self._flow.add(instruction, NESTED if role is Role.CUSTOM else FOREIGN)

    def _access(self, access: Instruction) -> None:
        self.accesses.append(access)
        value = accessed(access)
        if not any(lane.may_be_pointer for lane in self.types.access_lanes(access)):
            return
        for cell in self.types.cells(access):
            if access.opcode == "load":
                self._flow.connect(cell, access)
            elif access in self.phantoms and self.program.role(self.phantoms[access]) is Role.INERT:
                self._flow.add(cell, FOREIGN)
            else:
                self._flow.connect(value, cell)
        if access.opcode in ("atomicrmw", "cmpxchg") and value.type.is_pointer:
            self._flow.add(access, FOREIGN)

    def _find_escaped(self) -> int:
        self._held: dict[int, int] = defaultdict(int)
        for access in self.accesses:
            if access.opcode != "load" and (held := self.of(accessed(access))):
                for member in members(self.of(address_of(access))):
                    self._held[member] |= held
        kept = [
            argument
            for call in self._outside_calls
            for index, argument in enumerate(call.arguments)
            if self._may_keep(call, index)
            and not (isinstance(argument, Constant) and argument not in self.objects)
        ]
        return self.reach(self.of_all(kept))

    def _may_keep(self, call: Instruction, index: int) -> bool:
        effects = self.program.effects(call)
        assert effects
        only_reads = effects.writes is not None and index not in effects.writes
        return not (only_reads and not call.type.is_pointer) and not re.search(
            r"readonly.*captures\(none\)", call.argument_attributes(index)
        )

    def _load_from_outside(self) -> None:
        for load in self.accesses:
            if load.opcode == "load" and self.types.may_be_pointer(load):
                outside = self.constant | self.globals | self.escaped & ~self.duplicated
                self._flow.connect(address_of(load), load, whenever(self.duplicated, NESTED))
                self._flow.connect(address_of(load), load, whenever(outside, FOREIGN))
