"""`exp`, `log`, `log1p`, `tanh`, `sin` and `cos` as plain arithmetic, good to a few ulp.

They stand in for libm where only a derivative depends on the result. Unlike a call, they keep the
registers and, except for the last two, have no branch to stop a loop from vectorising.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from enzympy.ir import types
from enzympy.ir.builder import PURE, Builder
from enzympy.ir.types import DOUBLE, FLOAT, I32, FloatType
from enzympy.ir.values import Value
from enzympy.rules.terms import Real, Term
from enzympy.runtime.helpers import INLINE, helper

_LN2 = Fraction("0.69314718055994530941723212145817656807550013436")
_HALF_PI = Fraction("1.57079632679489661923132169163975144209858469968755291")
_LARGEST_ANGLE = 1e5


def _format(x: Term) -> FloatType:
    assert isinstance(x.value.type.scalar, FloatType)
    return x.value.type.scalar


def _cast(x: Term, opcode: str, scalar: types.Type) -> Term:
    return Term(x.builder, x.builder.cast(opcode, x.value, x.value.type.like(scalar)))


def _bits(x: Term) -> Term:
    return _cast(x, "bitcast", types.integer(_format(x).bits))


def _shifted(x: Term, opcode: str, amount: int) -> Term:
    return Term(x.builder, x.builder.binary(opcode, x.value, amount))


def _fused(a: Term, b: Real, c: Real) -> Term:
    return Term(a.builder, a.builder.intrinsic("fmuladd", a.value, a.lift(b), a.lift(c)))


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    """Neighbouring terms are paired, which halves the chain of dependent operations at each step."""
    terms = [x.constant(each) for each in coefficients]
    while len(terms) > 1:
        pairs = [_fused(terms[n + 1], x, terms[n]) for n in range(0, len(terms) - 1, 2)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _parts(constant: Fraction, bits: int, count: int) -> list[float]:
    """Floats that sum to a constant. All but the last are short, so that small multiples are exact."""
    parts = []
    for _ in range(count - 1):
        unit = Fraction(2) ** (math.frexp(constant)[1] - bits)
        parts.append(float(constant // unit * unit))
        constant %= unit
    return [*parts, float(constant)]


def _reduce(x: Term, period: Fraction, bits: int, count: int) -> tuple[Term, Term]:
    """The nearest whole number of periods, and the rest."""
    # Adding this leaves the rounded quotient in the low bits.
    rounded = _bits(_fused(x, float(1 / period), 1.5 * 2 ** _format(x).mantissa_bits))
    whole = (
        _cast(rounded, "trunc", I32)
        if _format(x) is DOUBLE
        else _shifted(_shifted(rounded, "shl", 10), "ashr", 10)
    )
    for part in _parts(period, bits, count):
        x = _fused(whole.as_float(x), -part, x)
    return whole, x


def _power_of_two(exponent: Term, like: Term) -> Term:
    format_ = _format(like)
    biased = _cast(exponent + (2 ** (format_.exponent_bits - 1) - 1), "zext", types.integer(format_.bits))
    return _cast(_shifted(biased, "shl", format_.mantissa_bits), "bitcast", format_)


def _exponential(x: Term) -> tuple[Term, Term]:
    """k and p with exp(x) = 2^k (1 + p)."""
    double = _format(x) is DOUBLE
    k, r = _reduce(x, _LN2, 32 if double else 15, 2)
    series = [1 / math.factorial(n) for n in range(2, 14 if double else 8)]
    return k, _fused(r * r, _polynomial(r, series), r)


def _exp(x: Term) -> Term:
    limit = 750 if _format(x) is DOUBLE else 110
    k, p = _exponential(x.where(x > limit, limit).where(x < -limit, -limit))
    half = _shifted(k, "ashr", 1)  # Two factors reach infinity and the subnormals.
    return (1 + p) * _power_of_two(half, x) * _power_of_two(k - half, x)


def _tanh(x: Term) -> Term:
    k, p = _exponential(2 * abs(x).where(abs(x) > 20, 20))
    scale = _power_of_two(k, x)
    less_one = _fused(scale, p, scale - 1)
    return (less_one / (less_one + 2)).apply("copysign", x)


def _log(x: Term) -> Term:
    format_ = _format(x)
    shift, double = format_.mantissa_bits, format_ is DOUBLE
    tiny = x < 2.0 ** (2 - 2 ** (format_.exponent_bits - 1))
    bits = _bits(x.where(tiny, x * 2.0**shift))
    # x = 2^k m, with m between the square roots of 1/2 and 2.
    offset = (bits - _bits(x.constant(math.sqrt(0.5)))) & -(1 << shift)
    m = _cast(bits - offset, "bitcast", format_)
    leading = _cast(_shifted(offset, "lshr", 32), "trunc", I32) if double else offset
    k = _shifted(leading, "ashr", shift % 32).as_float(x)
    k = k.where(tiny, k - shift)
    f = m - 1
    s = f / (m + 1)
    series = _polynomial(s * s, [2 / (2 * n + 1) for n in range(1, 11 if double else 5)])
    high, low = _parts(_LN2, 32 if double else 15, 2)
    # 2s is f - sf, and f is exact.
    result = _fused(k, high, f + _fused(s, _fused(s * s, series, -f), k * low))
    return result.where(~(x < math.inf), x).where(x < 0, math.nan).where(x.equals(0), -math.inf)


def _log1p(x: Term) -> Term:
    rounded = 1 + x
    lost = (x - (rounded - 1)).where(~(abs(x) < 0.5), 0)
    return _fused(lost, 2 - rounded.where(~(abs(x) < 0.5), 1), _log(rounded))


def _sine(x: Term, quarter_turns: int) -> Term:
    k, r = _reduce(x, _HALF_PI, 33, 3)
    square, k = r * r, k + quarter_turns
    odd, even = ([(-1) ** (n // 2) / math.factorial(n) for n in range(first, 19, 2)] for first in (3, 2))
    sine = _fused(r * square, _polynomial(square, odd), r)
    cosine = _fused(square, _polynomial(square, even), 1)
    # Products rather than selects, which x86 would compile to branches that cannot be predicted.
    is_odd = (k & 1).as_float(x)
    return _fused(sine, 1 - is_odd, cosine * is_odd) * (1 - (k & 2).as_float(x))


_BRANCH_FREE: dict[str, Callable[[Term], Term]] = {"exp": _exp, "log": _log, "log1p": _log1p, "tanh": _tanh}
_QUARTER_TURNS = {"sin": 0, "cos": 1}
NAMES = frozenset([*_BRANCH_FREE, *_QUARTER_TURNS])


def inline_call(outer: Builder, name: str, argument: Value) -> Value | None:
    """One of `NAMES` of a value, or None if it has no inline form for that type."""
    type_ = argument.type
    if type_.scalar not in (FLOAT, DOUBLE):
        return None
    with helper(outer.module, f"{name}.{types.mangled(type_)}", type_, [type_], f"{INLINE} {PURE}") as made:
        if b := made.builder:
            x = Term(b, made.parameters[0])
            if name in _BRANCH_FREE:
                b.ret(_BRANCH_FREE[name](x).value)
            else:
                value = b.resize(
                    _sine(Term(b, b.resize(x.value, type_.like(DOUBLE))), _QUARTER_TURNS[name]).value, type_
                )
                with b.when(b.anywhere((abs(x) > _LARGEST_ANGLE).value), unlikely=True):
                    b.ret(x.apply(name).value)
                b.ret(value)
    return outer.call(made.name, type_, argument)
