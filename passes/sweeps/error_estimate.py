"""Error estimation: the forward sweep, with a bound on the relative error in place of each tangent.

An operation with the result r gets the error `max(ulp(r), sum of |a * error(a) * dr/da / r|)`.
"""

import re

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, I1, PTR, VOID, NumberType
from enzympy.ir.values import Instruction, Value
from enzympy.passes.calls.results import scalars
from enzympy.passes.diffe_forward import TangentSweep
from enzympy.passes.preparation.prepare import ROOT
from enzympy.passes.sweeps.sweep import Jacobian
from enzympy.rules.library import Role
from enzympy.rules.terms import Real, Term
from enzympy.runtime.helpers import text

_LOGGER = re.compile(r"enzymeLogError|_Z14enzymeLogError.*")


class ErrorSweep(TangentSweep):
    def visit(self, instruction: Instruction) -> None:
        converts = instruction.opcode in ("fpext", "fptrunc")
        if self.program.role(instruction) is not Role.MATH or converts:
            super().visit(instruction)
        elif self.activities.is_active(instruction) and (jacobian := self.jacobian(instruction)):
            errors = [self._error(instruction, jacobian, n) for n in range(self.width.count)]
            self.tangents[instruction] = self.width.join(self.b, errors)
            for error in errors:
                self._log(instruction, error)

    def _error(self, operation: Instruction, jacobian: Jacobian, direction: int) -> Value:
        b, (entries, _, common) = self.b, jacobian
        error: Value = zero(operation.type)
        for path in dict.fromkeys(entry.target for entry in entries):
            result = Term(b, b.extract(operation, *path))
            total = result.constant(0)
            for entry in (each for each in entries if each.target == path):
                operand, partial, source = entry.operand, entry.partial, entry.source
                incoming = b.extract(self.width.split(b, self.tangent(operand))[direction], *source)
                change = Term(b, b.extract(operand, *source)) * Term(b, incoming)
                change = _scaled(change, common.partial) if common else change
                total += abs(_scaled(change, partial) / result)
            # `maxnum` drops the NaN that a zero result gives.
            error = b.replace(error, path, b.intrinsic("maxnum", _ulp(b, result).value, total.value))
        return error

    def _log(self, operation: Instruction, error: Value) -> None:
        b, user = self.b, self.program.registrations.module
        if not (logger := next(filter(_LOGGER.fullmatch, filter(user.is_function, user.symbols)), None)):
            return
        source = "".join(re.findall(r'source_filename = "(.*)"', "\n".join(user.header)))
        function = self.program.request.function if self.function.name == ROOT else self.function.name
        labels = [operation.opcode, operation.callee or "<N/A>", source, function, operation.block.name]
        strings = [text(b.module, label) for label in labels]
        for pair in zip(scalars(b, operation), scalars(b, error), strict=True):
            if pair[0].type.is_float:
                b.call(symbol(logger, PTR), VOID, *(b.resize(value, DOUBLE) for value in pair), *strings)


def _scaled(change: Term, partial: Real) -> Term:
    if isinstance(partial, Term) and partial.value.type.scalar is I1:
        return change.constant(0).where(partial, change)
    return change * partial


def _ulp(b: Builder, x: Term) -> Term:
    """The distance to the number that differs in the lowest bit."""
    type_ = x.value.type
    assert isinstance(type_.scalar, NumberType)
    bits = b.cast("bitcast", x.value, type_.like(types.integer(type_.scalar.bits)))
    return abs(x - Term(b, b.cast("bitcast", b.binary("xor", bits, 1), type_)))
