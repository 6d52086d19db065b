"""Split forward mode: the first half runs a function, and the second gives its tangent afterwards.

The first half logs all that the function learns from memory and from calls. The second is the
forward sweep over the same code, reading the log instead, so it touches nothing but shadows:

    %x = load double, ptr %p      first half:   %x = load double, ptr %p ;  append %x
    store double %y, ptr %p       second half:  %x = next ;  %dx = load %p' ;  store %dy, %p'

What is logged does not depend on activity, which only the second half knows. Locals and freed
blocks last as long as the log, so that no shadow gets the address of a primal.
"""

from enzympy.diagnostics import EnzympyError
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I8, I64, PTR, VOID, Type
from enzympy.ir.values import Function, Instruction, Parameter, Value
from enzympy.passes.calls.entry_points import EntryPoints
from enzympy.passes.diffe_forward import TangentSweep
from enzympy.passes.facts.layout import ACCESSES
from enzympy.passes.preparation.program import Program
from enzympy.passes.registered import custom_rules
from enzympy.passes.registered.rule_adapters import is_by_value
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.passes.sweeps.twins import size_of_local
from enzympy.rules.library import Role
from enzympy.runtime import tape
from enzympy.runtime.helpers import INLINE, helper
from enzympy.runtime.models import CAPACITY

# The log is a linked list. A tape is followed by the link that comes next, and then by the first link.
_CURSOR, _FIRST, _HEADER_BYTES = (tape.TYPE.size + offset for offset in (0, 8, 16))


def check(program: Program) -> None:
    resizes = any(instruction.callee == CAPACITY for instruction in program.all())
    if resizes or program.catches:
        what = "calls `realloc`" if resizes else "catches exceptions"
        raise EnzympyError(
            f"@{program.request.function} {what}, which split forward mode cannot replay",
            hint="use `__enzyme_fwddiff`",
        )


def _is_effect(program: Program, instruction: Instruction) -> bool:
    """Whether the second half must not do it again."""
    opcode = instruction.opcode
    if not instruction.is_call:
        return opcode in ACCESSES or opcode == "alloca"
    harmless = instruction.callee.startswith("llvm.stack") or (
        instruction.callee.startswith("llvm.") and "memory(none)" in program.attributes(instruction)
    )
    return instruction not in program.targets and program.role(instruction) is not Role.MATH and not harmless


def _is_logged(program: Program, instruction: Instruction) -> bool:
    # Rounding may differ the second time, and the two halves must take the same path.
    decides = instruction.type.is_integer and any(operand.type.is_float for operand in instruction.operands)
    return _is_effect(program, instruction) or (decides and instruction not in program.targets)


def _append(outer: Builder, header: Value, value: Value) -> None:
    with helper(outer.module, "log.append", PTR, [PTR, I64], INLINE) as made:
        if b := made.builder:
            own, size = made.parameters
            node, cursor = tape.allocate(b, own, b.add(size, 8)), b.index(own, _CURSOR)
            b.store(node, b.load(PTR, cursor))
            b.store(node, cursor)
            b.ret(b.index(node, 8))
    outer.store(value, outer.call(made.name, PTR, header, value.type.size))


def _next(b: Builder, header: Value, type_: Type) -> Instruction:
    cursor = b.index(header, _CURSOR)
    node = b.load(PTR, b.load(PTR, cursor))
    b.store(node, cursor)
    return b.load(type_, b.index(node, 8))


def _drop(b: Builder, instruction: Instruction) -> None:
    if instruction.opcode == "invoke":
        b.at(instruction).call("llvm.donothing", VOID)
        assert instruction.previous
        instruction.previous.opcode, instruction.previous.blocks = "invoke", instruction.blocks
    instruction.erase()


# The first half


def record(derivation: Derivation) -> list[Function]:
    program = derivation.program
    names = {
        each: derivation.module.fresh_name("recorded_" + each.name) for each in program.functions.values()
    }
    for function in names:
        b, header = Builder(derivation.module, function.blocks[0]), Parameter(PTR, "tape")
        for parameter in function.parameters:
            parameter.attributes = ""
        function.parameters.insert(0, header)
        for instruction in function.instructions():
            if callee := program.targets.get(instruction):
                instruction.set_operands([header, *instruction.arguments, symbol(names[callee], PTR)])
                instruction.flags, instruction.suffix, instruction.attributes = "", "", ()
            elif instruction in derivation.pointers.phantoms:
                instruction.erase()
            elif _is_logged(program, instruction):
                _record(b.at(instruction), header, program, instruction)
        function.name = names[function]
    return list(names)


def _record(b: Builder, header: Value, program: Program, instruction: Instruction) -> None:
    role, result = program.role(instruction), Value(VOID)
    if role is Role.FREE and not instruction.type.size:
        tape.defer(b, header, symbol(instruction.callee, PTR), instruction.arguments)
        _drop(b, instruction)
        return
    if role is Role.CUSTOM:
        adapter, saved = custom_rules.adapters_for(program, instruction).augmented()
        row = [each for value in instruction.arguments for each in [value] * (2 - is_by_value(value.type))]
        for call in custom_rules.call_instead(
            b, program, instruction, adapter, [row] * program.request.width, primal=1
        ):
            if saved.size:
                _append(b, header, b.extract(call, 0))
        result = instruction
    elif instruction.opcode == "alloca":
        memory = tape.allocate(b, header, b.add(size_of_local(b, instruction), instruction.align))
        result = b.index(
            memory, b.binary("and", b.binary("sub", 0, b.bits(memory)), instruction.align - 1), I8
        )
        instruction.replace_with(result)
        b.after(instruction)
        instruction.erase()
    elif instruction.type.size:
        result = instruction
        b.after(instruction)
    if result.type.size:
        _append(b, header, result)


class FirstHalf(EntryPoints):
    def make(self) -> list[Function]:
        function, operands = self._start("augmented_", [])
        b = self.b
        header = b.call("malloc", PTR, _HEADER_BYTES)
        b.store(b.index(header, _FIRST), b.index(header, _CURSOR))
        primal = self._run(function, header, operands)
        return [self._finish(function, [header, *[primal] * (primal.type is not VOID)], unwrap=False)]


# The second half


class ReplaySweep(TangentSweep):
    def run(self) -> None:
        phantoms = self.derivation.pointers.phantoms
        logged = [
            each
            for each in self.function.instructions()
            if each not in phantoms and _is_logged(self.program, each)
        ]
        super().run()
        for instruction in logged:
            if instruction.type.size:
                instruction.replace_with(_next(self.b.at(instruction), self.tape, instruction.type))
            _drop(self.b, instruction)

    def visit(self, instruction: Instruction) -> None:
        if self.program.role(instruction) is not Role.CUSTOM:
            super().visit(instruction)
            return
        b, adapters = self.b.at(instruction), custom_rules.adapters_for(self.program, instruction)
        saved = adapters.augmented()[1]
        tapes = [[_next(b, self.tape, saved)] if saved.size else [] for _ in range(self.width.count)]
        if custom_rules.is_needed(self, instruction):
            rows = zip(custom_rules.forward_operands(self, instruction), tapes, strict=True)
            tangent = custom_rules.widened(self.program, instruction, adapters.forward(saved))
            pairs = custom_rules.call_with_rows(b, tangent, [[*row, *own] for row, own in rows])
            custom_rules.take_tangents(self, instruction, pairs)


class SecondHalf(EntryPoints):
    def make(self) -> list[Function]:
        """Its last parameters are the log, and whether to free it."""
        function, operands = self._start("fwddiffe", [PTR, I1])
        b, (log, frees) = self.b, function.parameters[-2:]
        header = b.call("malloc", PTR, _HEADER_BYTES)
        b.store(b.index(log, _FIRST), b.index(header, _CURSOR))
        primal, tangent = self._primal_and_shadow(self._run(function, header, operands))
        for finished, condition in ((header, number(I1, 1)), (log, frees)):
            with b.when(condition):
                tape.close_tape(b, finished)
                b.call("free", VOID, finished)
        return [self._finish(function, primal * self.request.returns_primal + tangent, unwrap=True)]
