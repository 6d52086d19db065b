"""The partial derivatives of every floating-point operation. Both modes read this one table.

A row has a function for each operand, of the operands and then the result. It gives a number, a
term, or a condition, which stands for 1 where it holds and 0 elsewhere. None marks an operand
that has no derivative. A row's samples are the points where the tests check it.
"""

import math
import re
from collections.abc import Callable, Sequence
from functools import cache

from enzympy.rules.terms import Complex, Real, Term
from enzympy.runtime.special import digamma, power_slope

Partial = Callable[..., "Real | Complex"]


class Rule:
    def __init__(self, *partials: Partial | None, at: Sequence[tuple[complex, ...]] = ()) -> None:
        self.partials = partials
        self.samples = at or [(0.6, 1.7, -0.4)[: len(partials)], (-0.3, -2.2, 0.9)[: len(partials)]]


def _over(numerator: Real, denominator: Term) -> Term:
    """A quotient that is 0 at a zero denominator: the subgradient of a norm at the origin."""
    return (numerator / denominator).where(denominator.equals(0), 0)


def _sign(x: Term) -> Term:
    return x.constant(1).where(x < 0, -1)


def _quotient(x: Term, y: Term, r: Term) -> Term:
    """Minus the whole number of times that `y` was taken from `x` to leave `r`."""
    return ((r - x) / y).apply("rint")


def _gaussian(x: Term) -> Term:
    return 2 / math.sqrt(math.pi) * (-(x * x)).exp()


def _bessel(kind: str) -> Rule:
    def slope(n: Term, x: Term, r: Term) -> Term:
        return 0.5 * ((n - 1).apply(kind, x) - (n + 1).apply(kind, x))

    return Rule(None, slope, at=[(0, 1.3), (1, 0.4), (3, 2.5)])


def _sinc_slope(x: Term, r: Term) -> Term:
    return ((x.cos() - r) / x).where(abs(x) < 1e-3, x * (x * x / 30 - 1 / 3))


def _angle_slope(numerator: Term, x: Term, y: Term) -> Term:
    scale = _over(1, abs(x) + abs(y))  # Keeps the squares from overflowing.
    x, y = x * scale, y * scale
    return _over(numerator * scale * scale, x * x + y * y)


def _tanh_slope(x: Term, r: Term) -> Term:
    return (1 - r) * (1 + r)


def _one(*_: object) -> float:
    return 1


POSITIVE = [(0.3,), (2.5,)]
STEP = Rule(None)
MAXIMUM = Rule(lambda x, y, r: r.equals(x), lambda x, y, r: ~r.equals(x))
MINIMUM = Rule(lambda x, y, r: ~r.equals(y), lambda x, y, r: r.equals(y))
REMAINDER = Rule(_one, _quotient, at=[(7.3, 2.0), (-5.9, 1.3)])
MULTIPLY_ADD = Rule(lambda x, y, z, r: y, lambda x, y, z, r: x, _one)
PRODUCT = Rule(lambda x, y, r: y, lambda x, y, r: x)
SCALING = Rule(lambda x, n, r: x.constant(1).apply("ldexp", n), None, at=[(0.7, 3), (-1.2, -2)])

INSTRUCTIONS = {
    "fadd": Rule(_one, _one),
    "fsub": Rule(_one, lambda x, y, r: -1),
    "fneg": Rule(lambda x, r: -1),
    "fmul": PRODUCT,
    "fdiv": Rule(lambda x, y, r: 1 / y, lambda x, y, r: -r * (1 / y)),
    "frem": REMAINDER,
    "fpext": Rule(_one),
    "fptrunc": Rule(_one),
}

FUNCTIONS = {
    "sin": Rule(lambda x, r: x.cos()),
    "cos": Rule(lambda x, r: -x.sin()),
    "tan": Rule(lambda x, r: 1 + r * r),
    "asin": Rule(lambda x, r: 1 / ((1 - x) * (1 + x)).sqrt()),
    "acos": Rule(lambda x, r: -1 / ((1 - x) * (1 + x)).sqrt()),
    "atan": Rule(lambda x, r: 1 / (1 + x * x)),
    "atan2": Rule(lambda y, x, r: _angle_slope(x, x, y), lambda y, x, r: _angle_slope(-y, x, y)),
    "sinh": Rule(lambda x, r: x.apply("cosh")),
    "cosh": Rule(lambda x, r: x.apply("sinh")),
    "tanh": Rule(_tanh_slope),
    "asinh": Rule(lambda x, r: 1 / x.apply("hypot", 1)),
    "acosh": Rule(lambda x, r: 1 / ((x - 1).sqrt() * (x + 1).sqrt()), at=[(1.2,), (5.0,)]),
    "atanh": Rule(lambda x, r: 1 / ((1 - x) * (1 + x))),
    "exp": Rule(lambda x, r: r),
    "exp2": Rule(lambda x, r: r * x.constant(2).log()),
    "exp10": Rule(lambda x, r: r * x.constant(10).log()),
    "expm1": Rule(lambda x, r: x.exp()),
    "log": Rule(lambda x, r: 1 / x, at=POSITIVE),
    "log2": Rule(lambda x, r: 1 / (x * x.constant(2).log()), at=POSITIVE),
    "log10": Rule(lambda x, r: 1 / (x * x.constant(10).log()), at=POSITIVE),
    "log1p": Rule(lambda x, r: 1 / (1 + x)),
    "pow": Rule(power_slope, lambda x, y, r: r * x.where(x.equals(0), 1).log(), at=[(0.6, 1.7), (3.0, -2.0)]),
    "powi": Rule(lambda x, n, r: power_slope(x, n.as_float(x), r), None, at=[(0.7, 3), (-1.2, -2), (0.0, 1)]),
    "sqrt": Rule(lambda x, r: _over(0.5, r), at=POSITIVE),
    "cbrt": Rule(lambda x, r: 1 / (3 * r * r)),
    "hypot": Rule(lambda x, y, r: _over(x, r), lambda x, y, r: _over(y, r)),
    "fabs": Rule(lambda x, r: _sign(x)),
    "copysign": Rule(lambda x, y, r: _sign(x) * x.constant(1).apply("copysign", y), None),
    "fdim": Rule(lambda x, y, r: ~(x < y), lambda x, y, r: x.constant(-1).where(x < y, 0)),
    **dict.fromkeys(["fmax", "maxnum", "maximum", "maximumnum", "fmaximum", "fmaximum_num"], MAXIMUM),
    **dict.fromkeys(["fmin", "minnum", "minimum", "minimumnum", "fminimum", "fminimum_num"], MINIMUM),
    **dict.fromkeys(["fmod", "remainder", "drem"], REMAINDER),
    **dict.fromkeys(["fma", "fmuladd"], MULTIPLY_ADD),
    **dict.fromkeys(["ldexp", "scalbn"], SCALING),
    "scalbln": Rule(lambda x, n, r: x.constant(1).apply("scalbln", n), None, at=SCALING.samples),
    **dict.fromkeys(["nextafter", "nexttoward"], Rule(_one, None)),
    **dict.fromkeys(["canonicalize", "arithmetic.fence"], Rule(_one)),
    "significand": Rule(lambda x, r: _over(r, x)),
    "erf": Rule(lambda x, r: _gaussian(x)),
    "erfc": Rule(lambda x, r: -_gaussian(x)),
    "erfi": Rule(lambda x, r: 2 / math.sqrt(math.pi) * (x * x).exp()),
    "erfinv": Rule(lambda x, r: 1 / _gaussian(r)),
    "Faddeeva_erfcx_re": Rule(lambda x, r: 2 * (x * r - 1 / math.sqrt(math.pi))),
    "lgamma": Rule(lambda x, r: digamma(x), at=[(0.3,), (14.5,), (-2.4,)]),
    "tgamma": Rule(lambda x, r: r * digamma(x), at=[(0.3,), (4.5,), (-2.4,)]),
    "j0": Rule(lambda x, r: -x.apply("j1")),
    "j1": Rule(lambda x, r: (x.apply("j0") - r / x).where(abs(x) < 1e-4, 0.5 - 3 / 16 * x * x)),
    "y0": Rule(lambda x, r: -x.apply("y1"), at=POSITIVE),
    "y1": Rule(lambda x, r: x.apply("y0") - r / x, at=POSITIVE),
    "jn": _bessel("jn"),
    "yn": _bessel("yn"),
    "sinc": Rule(_sinc_slope),
    "sincn": Rule(lambda x, r: math.pi * _sinc_slope(math.pi * x, r)),
    "sinpi": Rule(lambda x, r: math.pi * (math.pi * x).cos()),
    "cospi": Rule(lambda x, r: -math.pi * (math.pi * x).sin()),
    **dict.fromkeys(["floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven", "logb"], STEP),
    **dict.fromkeys(["lround", "llround", "lrint", "llrint", "ilogb"], STEP),
}

# Operands and results are complex. A real result's row gives its gradient as a complex number.
_Z: list[tuple[complex, ...]] = [(0.4 + 0.7j,), (-1.3 - 0.5j,)]
_ZW: list[tuple[complex, ...]] = [(0.4 + 0.7j, -1.1 + 0.3j)]
COMPLEX_FUNCTIONS = {
    "cabs": Rule(lambda z, r: Complex(_over(z.real, r), _over(z.imaginary, r)), at=_Z),
    "carg": Rule(lambda z, r: 1j * _conjugate(z.inverse()), at=_Z),
    "cexp": Rule(lambda z, r: r, at=_Z),
    "clog": Rule(lambda z, r: z.inverse(), at=_Z),
    "csqrt": Rule(lambda z, r: (2 * r).inverse(), at=_Z),
    "cpow": Rule(lambda z, w, r: w * r * z.inverse(), lambda z, w, r: r * z.log(), at=_ZW),
    "csin": Rule(lambda z, r: z.cos(), at=_Z),
    "ccos": Rule(lambda z, r: -z.sin(), at=_Z),
    "ctan": Rule(lambda z, r: 1 + r * r, at=_Z),
    "csinh": Rule(lambda z, r: z.cosh(), at=_Z),
    "ccosh": Rule(lambda z, r: z.sinh(), at=_Z),
    "ctanh": Rule(lambda z, r: 1 - r * r, at=_Z),
    "casin": Rule(lambda z, r: r.cos().inverse(), at=_Z),
    "cacos": Rule(lambda z, r: -r.sin().inverse(), at=_Z),
    "catan": Rule(lambda z, r: (1 + z * z).inverse(), at=_Z),
    "casinh": Rule(lambda z, r: r.cosh().inverse(), at=_Z),
    "cacosh": Rule(lambda z, r: r.sinh().inverse(), at=_Z),
    "catanh": Rule(lambda z, r: (1 - z * z).inverse(), at=_Z),
    "cproj": Rule(_one, at=_Z),
    "__mulc3": Rule(lambda z, w, r: w, lambda z, w, r: z, at=_ZW),
    "__divc3": Rule(lambda z, w, r: w.inverse(), lambda z, w, r: -r * w.inverse(), at=_ZW),
}


def _conjugate(z: Complex) -> Complex:
    return Complex(z.real, -z.imaginary)


_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        r"llvm\.([a-z0-9.]+?)(?:\.v?\d*[bfi]+\d+)+",
        r"llvm\.x86\.\w+\.(?:(max|min)|(round))\.p[sd](?:\.256)?",
        r"(__mul|__div)[sdxth](c3)",
        r"__(\w+)_finite",
        r"__fd_(\w+)_1",
        r"__nv_(\w+)",
        r"__(exp10f?|sinpif?|cospif?)",
    )
]


@cache
def canonical_name(name: str) -> str:
    """The row that a function's name refers to, whatever its precision and spelling."""
    for spelling in _SPELLINGS:
        if found := spelling.fullmatch(name):
            name = "".join(filter(None, found.groups()))
            name = {"max": "fmax", "min": "fmin"}.get(name, name) if "x86" in found[0] else name
    candidates = (name, *(name.removesuffix(suffix) for suffix in ("f", "l", "f128", "f64", "f32")))
    return next((c for c in candidates if c in FUNCTIONS or c in COMPLEX_FUNCTIONS), name)
