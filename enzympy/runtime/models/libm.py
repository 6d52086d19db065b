"""The functions of libm that take or return numbers through memory."""

from enzympy.ir.builder import Builder
from enzympy.ir.types import FP80, I32
from enzympy.ir.values import Value
from enzympy.rules.library import INERT
from enzympy.rules.maths import COMPLEX_FUNCTIONS
from enzympy.rules.terms import Term
from enzympy.runtime.models import Model, Original, by_value

_WRITES_AN_INTEGER = f"nounwind memory(argmem: write) {INERT}"


def _sincos(b: Builder, original: Original, x: Value, sine: Value, cosine: Value) -> None:
    b.store(Term(b, x).sin().value, sine)
    b.store(Term(b, x).cos().value, cosine)


def _modf(b: Builder, original: Original, x: Value, whole: Value) -> Value:
    value = Term(b, x)
    b.store((truncated := value.apply("trunc")).value, whole)
    return (value - truncated).where(abs(value).equals(float("inf")), 0).apply("copysign", value).value


def _frexp(b: Builder, original: Original, x: Value, exponent: Value) -> Value:
    original.call(b, suffix=_WRITES_AN_INTEGER)
    return Term(b, x).apply("ldexp", Term(b, b.binary("sub", 0, b.load(I32, exponent)))).value


def _remquo(b: Builder, original: Original, x: Value, y: Value, quotient: Value) -> Value:
    original.call(b, suffix=_WRITES_AN_INTEGER)
    return Term(b, x).apply("remainder", Term(b, y)).value


def _lgamma_r(b: Builder, original: Original, x: Value, sign: Value) -> Value:
    original.call(b, suffix=_WRITES_AN_INTEGER)
    return Term(b, x).apply("lgamma").value


@by_value
def _long_complex(b: Builder, original: Original, *numbers: Value) -> Value:
    """x86-64 puts two `long double` arguments on the stack just as it does a complex one."""
    return original.call(b, *(b.load(FP80, b.index(z, part, FP80)) for z in numbers for part in (0, 1)))


MODELS: dict[str, Model] = {
    "sincos(f|l|f128)?": _sincos,
    "modf(f|l|f128)?": _modf,
    "frexp(f|l|f128)?": _frexp,
    "remquo(f|l|f128)?": _remquo,
    "lgamma(f|l|f128)?_r": _lgamma_r,
    f"({'|'.join(COMPLEX_FUNCTIONS)})l": _long_complex,
}
