"""Functions that derivatives need and libm lacks."""

import math

from enzympy.ir import types
from enzympy.ir.builder import PURE
from enzympy.ir.constants import float_of
from enzympy.ir.types import Type, VectorType
from enzympy.rules.terms import Term
from enzympy.runtime.helpers import helper

# B(2n) / 2n, the coefficients of the asymptotic series of the digamma function.
_SERIES = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12)


def _attributes(type_: Type) -> str:
    """Functions for different processors pass vectors differently."""
    return f"alwaysinline {PURE}" if isinstance(type_, VectorType) else PURE


def digamma(x: Term) -> Term:
    type_ = x.value.type
    with helper(
        x.builder.module, f"digamma.{types.mangled(type_)}", type_, [type_], _attributes(type_)
    ) as made:
        if b := made.builder:
            argument = Term(b, made.parameters[0])
            negative = argument < 0
            z = argument.where(negative, 1 - argument)
            total = z.constant(0)
            for _ in range(12):  # The recurrence moves z to where the series is accurate.
                total, z = total - 1 / z, z + 1
            square, series = 1 / (z * z), z.constant(0)
            for coefficient in reversed(_SERIES):
                series = (series + coefficient) * square
            total = total + z.log() - 0.5 / z - series
            with b.when(b.anywhere(negative.value)):
                angle = math.pi * (argument - argument.apply("rint"))
                b.ret(total.where(negative, total - math.pi * angle.cos() / angle.sin()).value)
            b.ret(total.value)
    return Term(x.builder, x.builder.call(made.name, type_, x.value, suffix=PURE))


def power_slope(x: Term, y: Term, r: Term) -> Term:
    """The derivative of r = x ** y with respect to x."""

    def exact(x: Term, y: Term) -> Term:
        return y * x.where(x.equals(0) & y.equals(0), 1).apply("pow", y - 1)

    type_ = x.value.type
    if float_of(y.value) in (1, 2, 3):
        return exact(x, y)
    with helper(
        x.builder.module, f"power_slope.{types.mangled(type_)}", type_, [type_] * 3, _attributes(type_)
    ) as made:
        if b := made.builder:
            base, exponent, power = (Term(b, parameter) for parameter in made.parameters)
            # A division is much cheaper than a second power, and as accurate well inside the range.
            limit = 2.0 ** (12 if type_ is types.HALF else 100)
            is_extreme = ~((abs(power) > 1 / limit) & (abs(power) < limit)) | base.equals(0)
            with b.when(b.anywhere(is_extreme.value), unlikely=True):
                b.ret(exact(base, exponent).value)
            b.ret((exponent * power / base).value)
    return Term(x.builder, x.builder.call(made.name, type_, x.value, y.value, r.value, suffix=PURE))
