"""Rewrites the arithmetic of one function into calls of the truncation runtime.

Where memory is truncated too, every float is a handle that only the runtime can read. Constants,
comparisons, conversions and calls of outside functions then go through the runtime as well.
"""

import re
from collections.abc import Callable

from enzympy.diagnostics import EnzympyError
from enzympy.ir.builder import Builder
from enzympy.ir.constants import is_undefined, number, poison
from enzympy.ir.module import Module
from enzympy.ir.parser import BINARY, CASTS
from enzympy.ir.types import I1, Type, VectorType
from enzympy.ir.values import Constant, Function, Instruction, Value
from enzympy.passes.calls import entry_calls
from enzympy.passes.locations import frames_in_input
from enzympy.rules import jacobian, maths
from enzympy.runtime.fprt import Scope, Truncation


class TruncatedArithmetic:
    def __init__(self, module: Module, truncation: Truncation) -> None:
        self.module, self.truncation, self.type = module, truncation, truncation.type
        self.handles = truncation.scope is Scope.MEMORY

    def rewrite(self, function: Function) -> None:
        work = [
            each for each in function.instructions() if any(map(self._holds_floats, (each, *each.operands)))
        ]
        for instruction in work:
            self._check(instruction)
        for instruction in work:
            if self.handles:
                self._wrap_constants(instruction)
            if emit := self._replacement(instruction):
                entry_calls.replace(self.module, instruction, emit)

    def _holds_floats(self, value: Value) -> bool:
        return self.truncation.applies_to(value.type)

    def _check(self, instruction: Instruction) -> None:
        if instruction.opcode == "atomicrmw" and instruction.predicate != "xchg":
            reason, hint = "atomic arithmetic cannot be truncated", "use a plain load and store"
        elif self.handles and instruction.opcode == "bitcast" and _computes_with_bits(instruction):
            reason, hint = "the bits of a truncated float are opaque", "use `__enzyme_truncate_op_func`"
        else:
            return
        raise EnzympyError(reason, hint=hint, frames=frames_in_input(self.module, instruction))

    def _replacement(self, old: Instruction) -> Callable[[Builder, Instruction], Value] | None:
        outside = (
            old.is_call and isinstance(old.operands[-1], Constant) and not self.module.has_body(old.callee)
        )
        row = jacobian.math_name(old, old.callee) if outside else ""
        plain = row in maths.FUNCTIONS and not old.callee.startswith("llvm.x86") and self._is_unmixed(old)
        if old.opcode in BINARY or plain or (self.handles and old.opcode in ("fcmp", "fneg")):
            return self._by_lane
        converts = old.opcode in CASTS and old.opcode != "bitcast"
        moves = old.callee.startswith(("llvm.masked", "llvm.fake.use"))
        return self._exactly if row or (self.handles and (converts or outside) and not moves) else None

    def _is_unmixed(self, call: Instruction) -> bool:
        return all(v.type.scalar is self.type or v.type.is_integer for v in (call, *call.arguments))

    def _by_lane(self, b: Builder, old: Instruction) -> Value:
        data = old.arguments if old.is_call else old.operands
        if not isinstance(old.type, VectorType):
            return self._operation(b, old, data)
        lanes = (
            [b.extract(value, lane) if isinstance(value.type, VectorType) else value for value in data]
            for lane in range(old.type.count)
        )
        return b.pack(old.type, [self._operation(b, old, operands) for operands in lanes])

    def _operation(self, b: Builder, old: Instruction, operands: list[Value]) -> Value:
        if old.opcode == "fneg":
            return self._binary(
                b, "fsub", self.truncation.convert(b, "const", number(self.type, -0.0)), *operands
            )
        if old.opcode == "fcmp":
            name, predicate = f"fcmp_{old.predicate}", old.predicate
            return self._call(b, name, I1, operands, lambda body, x, y: body.compare(predicate, x, y))
        if not old.is_call:
            return self._binary(b, old.opcode, *operands)
        callee, result = re.sub(r"\.v\d+", ".", old.callee), old.type.scalar
        name = ("intr_" if callee.startswith("llvm.") else "func_") + callee.replace(".", "_")
        row = jacobian.math_name(old, old.callee)
        return self._call(b, name, result, operands, lambda body, *xs: body.call(callee, result, *xs), row)

    def _binary(self, b: Builder, opcode: str, *operands: Value) -> Value:
        def exact(body: Builder, x: Value, y: Value) -> Value:
            return body.binary(opcode, x, y)

        return self._call(b, f"binop_{opcode}", self.type, list(operands), exact, opcode)

    def _call(
        self,
        b: Builder,
        name: str,
        result: Type,
        operands: list[Value],
        exact: Callable[..., Value],
        row: str = "",
    ) -> Value:
        self.truncation.define_original(b, name, result, operands, exact)
        return self.truncation.call(b, name, result, operands, row)

    def _exactly(self, b: Builder, old: Instruction) -> Value:
        """What the runtime has no name for runs in full precision, and its result is rounded."""
        exact = old.copy(
            self._each(b, "get", operand) if self.handles else operand for operand in old.operands
        )
        exact.opcode, exact.blocks, exact.name = "call" if old.is_call else old.opcode, [], ""
        return self._each(b, "new" if self.handles else "round", b.insert(exact))

    def _wrap_constants(self, user: Instruction) -> None:
        b, wrapped = Builder(self.module, user.block), dict[tuple[Instruction, str], Value]()
        for index, operand in enumerate(user.operands):
            if isinstance(operand, Constant) and not is_undefined(operand) and self._holds_floats(operand):
                # A phi must have one value for all edges from the same block.
                key = user.blocks[index].terminator if user.opcode == "phi" else user, repr(operand)
                if key not in wrapped:
                    wrapped[key] = self._each(b.at(key[0]), "const", operand)
                user.set_operand(index, wrapped[key])

    def _each(self, b: Builder, conversion: str, whole: Value) -> Value:
        """`whole` with each float inside it converted."""
        result = poison(whole.type) if whole.type is self.type else whole
        for path, _, leaf in whole.type.leaves():
            lanes = [(lane,) for lane in range(leaf.count)] if isinstance(leaf, VectorType) else [()]
            for lane in lanes if leaf.scalar is self.type else ():
                part = b.extract(whole, *path, *lane)
                if conversion == "round":  # Adding -0 changes no value, not even a zero's sign.
                    part = self._binary(b, "fadd", part, number(self.type, -0.0))
                else:
                    part = self.truncation.convert(b, conversion, part)
                result = b.replace(result, (*path, *lane), part)
        return result


def _computes_with_bits(cast: Instruction) -> bool:
    neighbours = cast.operands if cast.type.is_float else cast.users
    return any(
        isinstance(each, Instruction) and (each.opcode in BINARY or each.opcode in ("icmp", "trunc"))
        for each in neighbours
        if cast.type.is_float != cast.operands[0].type.is_float
    )
