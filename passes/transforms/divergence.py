"""Which values differ between the lanes of a batch, and whether the lanes can run in step.

A value varies if an operand does. A variable or allocation that receives a varying value exists
once for each lane, so its address varies. What does not vary is computed once.
"""

from collections.abc import Collection

from enzympy.analysis.flow import Flow, whenever
from enzympy.ir.values import Constant, Instruction, Value
from enzympy.passes.facts.layout import ACCESSES
from enzympy.passes.facts.points_to import FOREIGN, PointsTo
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.request import Activity
from enzympy.rules.library import Role

_VARIES, _BY_DATA = 1, 2
"""A value that varies, but not by data, is computed from addresses alone."""
BRANCHES = ("br", "switch", "indirectbr")
_ON_INTEGERS = ("llvm.umin", "llvm.umax", "llvm.smin", "llvm.smax", "llvm.usub", "llvm.uadd", "llvm.umul")
_WRITTEN = "the objects that lanes write to"
_OWN_MEMORY = "give each lane memory of its own, through an `enzyme_vector` pointer"


class Divergence:
    """The arguments that vary are the duplicated ones of the request."""

    def __init__(self, pointers: PointsTo) -> None:
        self.pointers, self.program = pointers, pointers.program
        self._flow = Flow()
        for parameter, argument in zip(
            self.program.root.parameters, self.program.request.arguments, strict=True
        ):
            if argument.activity is Activity.DUP:
                self._flow.add(parameter, _VARIES if parameter.type.is_pointer else _VARIES | _BY_DATA)
        for value, mask in pointers.objects.items():
            if mask & (pointers.stack | pointers.heap):
                self._flow.connect(_WRITTEN, value, whenever(mask, _VARIES))
        # A caller expects each lane's result to be an allocation of its own.
        self._flow.add(_WRITTEN, pointers.returned | pointers.reach(pointers.duplicated))
        for instruction in self.program.all():
            self._visit(instruction)
        self._loaded = pointers.of_all(
            [address_of(each) for each in pointers.accesses if each.opcode != "store"]
        )

    def varies(self, value: Value) -> bool:
        return bool(self._flow[value])

    def _visit(self, instruction: Instruction) -> None:
        if callee := self.program.targets.get(instruction):
            edges = [*zip(instruction.arguments, callee.parameters, strict=True)]
            pairs: list[tuple[Value, Value]] = [*edges, *((ret, instruction) for ret in callee.returns())]
        else:
            pairs = [(operand, instruction) for operand in instruction.operands]
            self._flow.connect(instruction, _WRITTEN, whenever(_VARIES, self._written(instruction)))
            reads = instruction.opcode in ACCESSES or instruction.is_call
            if reads and not instruction.type.is_pointer and not instruction.callee.startswith(_ON_INTEGERS):
                self._flow.connect(instruction, instruction, whenever(_VARIES, _BY_DATA))
        for source, target in pairs:
            if not isinstance(source, Constant):
                self._flow.connect(source, target)

    def _written(self, instruction: Instruction) -> int:
        pointers, effects = self.pointers, self.program.effects(instruction)
        if instruction.opcode in ACCESSES:
            return 0 if instruction.opcode == "load" else pointers.of(address_of(instruction))
        if not instruction.is_call or not effects:
            return 0
        arguments = instruction.arguments
        if effects.writes is None:
            sees_globals = self.program.registrations.module.has_body(instruction.callee)
            written = (
                pointers.reach(pointers.of_all(arguments))
                | pointers.escaped
                | pointers.globals * sees_globals
            )
        elif effects.role is Role.FREE:
            written = pointers.of(arguments[effects.pointer])
        else:
            written = pointers.of_all([arguments[n] for n in effects.writes if n < len(arguments)])
        return written & ~pointers.read_only

    def check(self, instructions: Collection[Instruction]) -> None:
        for instruction in instructions:
            if not self.varies(instruction) or instruction in self.program.targets:
                continue
            # Lanes nearly always agree on tests of addresses, as in `p != end`. That is checked at run time.
            if instruction.opcode in BRANCHES and self._flow[instruction] & _BY_DATA:
                hint = (
                    "mark the arguments that decide it `enzyme_scalar`, or compute both sides and select one"
                )
                raise Refusal(
                    "a branch depends on a value that differs between lanes", at=instruction, hint=hint
                )
            if instruction.is_call and self.program.catches and self.program.may_throw(instruction):
                hint = "catch the exception outside the batched function"
                raise Refusal("this call may throw in some lanes only", at=instruction, hint=hint)
            self._check_write(instruction)

    def _check_write(self, write: Instruction) -> None:
        pointers = self.pointers
        shared = self._written(write) & (pointers.constant | pointers.globals)
        copies = self.program.role(write) in (Role.COPY, Role.FILL)
        if shared and (copies or not write.is_call):
            if shared & pointers.globals:
                raise Refusal("each lane stores its own value to a global", at=write, hint=_OWN_MEMORY)
            if not self.varies(write.operands[0] if copies else address_of(write)):
                raise Refusal(
                    "each lane stores its own value to the same address", at=write, hint=_OWN_MEMORY
                )
        # An outside function is called lane by lane, and keeps its own memory in order.
        if shared & self._loaded & ~(FOREIGN if write.is_call and not copies else 0):
            raise Refusal("each lane writes to shared memory that is also read", at=write, hint=_OWN_MEMORY)
