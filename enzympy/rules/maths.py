"""The partial derivatives of every floating-point operation. Both modes read this one table.

A row has a function for each operand, of the operands and then the result. It gives a number, a
term, or a condition, which stands for 1 where it holds and 0 elsewhere. None marks an operand
that has no derivative. A row's samples are the points where the tests check it.
"""

import math
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

from enzympy.rules.terms import LANEWISE, Complex, Real, Term
from enzympy.runtime.special import digamma, power_slope

Partial = Callable[..., "Real | Complex"]
Number = TypeVar("Number", Term, Complex)


class Rule:
    def __init__(
        self, *partials: Partial | None, at: Sequence[tuple[complex, ...]] = (), times: Partial | None = None
    ) -> None:
        """`times` is a factor of all partials, which is applied on its own since the product may overflow."""
        self.partials, self.times = partials, times
        self.samples = at or [(0.6, 1.7, -0.4)[: len(partials)], (-0.3, -2.2, 0.9)[: len(partials)]]


def _over(numerator: Real, denominator: Term) -> Term:
    """A quotient that is 0 at a zero denominator: the subgradient of a norm at the origin."""
    return (numerator / denominator).where(denominator.equals(0), 0)


def _sign(x: Term) -> Term:
    return x.constant(1).where(x < 0, -1)


def _quotient(x: Term, y: Term, r: Term) -> Term:
    """Minus the whole number of times that `y` was taken from `x` to leave `r`."""
    return ((r - x) / y).apply("rint")


def _gaussian(exponent: Number) -> Number:
    return 2 / math.sqrt(math.pi) * exponent.exp()


def _ln(base: float, like: Term) -> Term:
    """To the full precision of the type, which a Python number may not have."""
    return like.constant(base).log()


def _bessel(kind: str) -> Rule:
    def slope(n: Term, x: Term, r: Term) -> Term:
        return 0.5 * ((n - 1).apply(kind, x) - (n + 1).apply(kind, x))

    return Rule(None, slope, at=[(0, 1.3), (1, 0.4), (3, 2.5)])


def _sinc_slope(x: Term, r: Term) -> Term:
    """Near zero the closed form cancels, and the Taylor series takes over."""
    series = x.constant(0)
    for n in range(6, 0, -1):
        series = series * x * x + (-1) ** n * 2 * n / math.factorial(2 * n + 1)
    return ((x.cos() - r) / x).where(abs(x) < 0.3, x * series)


def _scaled_erfc_slope(x: Term, r: Term) -> Term:
    """For large x the closed form cancels, and the asymptotic series takes over."""
    step, series = -0.5 / (x * x), x.constant(0)
    for n in range(8, 0, -1):
        series = (series + 1) * step * (2 * n - 1)
    return 2 * (x * r - 1 / math.sqrt(math.pi)).where(x > 25, series / math.sqrt(math.pi))


def _arcsine_slope(x: Term) -> Term:
    return 1 / ((1 - x) * (1 + x)).sqrt()


def _angle_slope(numerator: Term, x: Term, y: Term) -> Term:
    scale = _over(1, abs(x) + abs(y))  # Keeps the squares from overflowing.
    x, y = x * scale, y * scale
    return _over(numerator * scale * scale, x * x + y * y)


def _complex_power_slope(z: Complex, w: "Complex | Term", r: Complex) -> Complex:
    """At zero it is 1 for the first power, 0 for higher ones and for the zeroth, and else unbounded."""
    at_zero, is_flat = z.equals(0), ((w.real if isinstance(w, Complex) else w) > 1) | w.equals(0)
    return (r * z.inverse() * w).where(at_zero & is_flat, 0).where(at_zero & w.equals(1), 1)


def _one(*_: object) -> float:
    return 1


POSITIVE = [(0.3,), (2.5,)]
STEP = Rule(None)
MAXIMUM = Rule(lambda x, y, r: r.equals(x), lambda x, y, r: ~r.equals(x))
MINIMUM = Rule(lambda x, y, r: ~r.equals(y), lambda x, y, r: r.equals(y))
REMAINDER = Rule(_one, _quotient, at=[(7.3, 2.0), (-5.9, 1.3)])
MULTIPLY_ADD = Rule(lambda x, y, z, r: y, lambda x, y, z, r: x, _one)
PRODUCT = Rule(lambda x, y, r: y, lambda x, y, r: x)
POWER = Rule(power_slope, lambda x, y, r: r * x.where(x.equals(0), 1).log(), at=[(0.6, 1.7), (3.0, -2.0)])
WHOLE_POWER = Rule(
    lambda x, n, r: power_slope(x, n.as_float(x), r), None, at=[(0.7, 3), (-1.2, -2), (0.0, 1)]
)
SCALING = Rule(lambda x, n, r: x.constant(1).apply("ldexp", n), None, at=[(0.7, 3), (-1.2, -2)])

INSTRUCTIONS = {
    "fadd": Rule(_one, _one),
    "fsub": Rule(_one, lambda x, y, r: -1),
    "fneg": Rule(lambda x, r: -1),
    "fmul": PRODUCT,
    "fdiv": Rule(_one, lambda x, y, r: -r, times=lambda x, y, r: 1 / y),
    "frem": REMAINDER,
    "fpext": Rule(_one),
    "fptrunc": Rule(_one),
}

FUNCTIONS = {
    "sin": Rule(lambda x, r: x.cos()),
    "cos": Rule(lambda x, r: -x.sin()),
    "tan": Rule(lambda x, r: 1 + r * r),
    "asin": Rule(lambda x, r: _arcsine_slope(x)),
    "acos": Rule(lambda x, r: -_arcsine_slope(x)),
    "atan": Rule(lambda x, r: 1 / (1 + x * x)),
    "atan2": Rule(lambda y, x, r: _angle_slope(x, x, y), lambda y, x, r: _angle_slope(-y, x, y)),
    "sinh": Rule(lambda x, r: x.apply("cosh")),
    "cosh": Rule(lambda x, r: x.apply("sinh")),
    "tanh": Rule(lambda x, r: (1 - r) * (1 + r)),
    "asinh": Rule(lambda x, r: 1 / x.apply("hypot", 1)),
    "acosh": Rule(lambda x, r: 1 / ((x - 1).sqrt() * (x + 1).sqrt()), at=[(1.2,), (5.0,)]),
    "atanh": Rule(lambda x, r: 1 / ((1 - x) * (1 + x))),
    "exp": Rule(lambda x, r: r),
    "exp2": Rule(lambda x, r: r * _ln(2, x)),
    "exp10": Rule(lambda x, r: r * _ln(10, x)),
    "expm1": Rule(lambda x, r: x.exp()),
    "exp2m1": Rule(lambda x, r: (x * _ln(2, x)).exp() * _ln(2, x)),
    "exp10m1": Rule(lambda x, r: (x * _ln(10, x)).exp() * _ln(10, x)),
    "log": Rule(lambda x, r: 1 / x, at=POSITIVE),
    "log2": Rule(lambda x, r: 1 / _ln(2, x) / x, at=POSITIVE),
    "log10": Rule(lambda x, r: 1 / _ln(10, x) / x, at=POSITIVE),
    **dict.fromkeys(["log1p", "logp1"], Rule(lambda x, r: 1 / (1 + x))),
    "log2p1": Rule(lambda x, r: 1 / _ln(2, x) / (1 + x)),
    "log10p1": Rule(lambda x, r: 1 / _ln(10, x) / (1 + x)),
    "xlogy_jl": Rule(lambda x, y, r: y.log(), lambda x, y, r: (x / y).where(x.equals(0), 0), at=[(0.6, 1.7)]),
    **dict.fromkeys(["pow", "powr"], POWER),
    **dict.fromkeys(["powi", "pown"], WHOLE_POWER),
    "compoundn": Rule(lambda x, n, r: power_slope(1 + x, n.as_float(x), r), None, at=[(0.7, 3), (-0.4, -2)]),
    "rootn": Rule(
        lambda x, n, r: 1 / power_slope(r, n.as_float(x), x), None, at=[(0.7, 2), (-1.2, 3), (1.5, -2)]
    ),
    "rsqrt": Rule(lambda x, r: -0.5 * r * r * r, at=POSITIVE),
    "sqrt": Rule(lambda x, r: 0.5 * _over(1, r), at=POSITIVE),
    "cbrt": Rule(lambda x, r: 1 / (3 * r * r)),
    "hypot": Rule(lambda x, y, r: _over(x, r), lambda x, y, r: _over(y, r)),
    "fabs": Rule(lambda x, r: _sign(x)),
    "copysign": Rule(lambda x, y, r: _sign(x) * x.constant(1).apply("copysign", y), None),
    "fdim": Rule(lambda x, y, r: ~(x < y), lambda x, y, r: x.constant(-1).where(x < y, 0)),
    **dict.fromkeys(["fmax", "maxnum", "maximum", "maximumnum", "fmaximum", "fmaximum_num"], MAXIMUM),
    **dict.fromkeys(["fmin", "minnum", "minimum", "minimumnum", "fminimum", "fminimum_num"], MINIMUM),
    **dict.fromkeys(["fmaxmag", "fmaximum_mag", "fmaximum_mag_num"], MAXIMUM),
    **dict.fromkeys(["fminmag", "fminimum_mag", "fminimum_mag_num"], MINIMUM),
    **dict.fromkeys(["fmod", "remainder", "drem"], REMAINDER),
    "jl_rem2pi": Rule(_one, None, at=[(7.3, 1)]),
    **dict.fromkeys(["fma", "fmuladd"], MULTIPLY_ADD),
    **dict.fromkeys(["ldexp", "scalbn"], SCALING),
    "scalbln": Rule(lambda x, n, r: x.constant(1).apply("scalbln", n), None, at=SCALING.samples),
    **dict.fromkeys(["nextafter", "nexttoward"], Rule(_one, None)),
    **dict.fromkeys(["nextup", "nextdown", "canonicalize", "arithmetic.fence"], Rule(_one)),
    "significand": Rule(lambda x, r: _over(r, x)),
    "erf": Rule(lambda x, r: _gaussian(-(x * x))),
    "erfc": Rule(lambda x, r: -_gaussian(-(x * x))),
    "erfi": Rule(lambda x, r: _gaussian(x * x)),
    "erfinv": Rule(lambda x, r: 1 / _gaussian(-(r * r))),
    "erfcx": Rule(_scaled_erfc_slope, at=[(0.6,), (-0.3,), (40.0,)]),
    "lgamma": Rule(lambda x, r: digamma(x), at=[(0.3,), (14.5,), (-2.4,)]),
    "tgamma": Rule(lambda x, r: r * digamma(x), at=[(0.3,), (4.5,), (-2.4,)]),
    "j0": Rule(lambda x, r: -x.apply("j1")),
    "j1": Rule(lambda x, r: (x.apply("j0") - r / x).where(abs(x) < 1e-4, 0.5 - 3 / 16 * x * x)),
    "y0": Rule(lambda x, r: -x.apply("y1"), at=POSITIVE),
    "y1": Rule(lambda x, r: x.apply("y0") - r / x, at=POSITIVE),
    "jn": _bessel("jn"),
    "yn": _bessel("yn"),
    "sinc": Rule(_sinc_slope, at=[(0.6,), (-0.2,), (0.0,)]),
    "sincn": Rule(lambda x, r: math.pi * _sinc_slope(math.pi * x, r)),
    "sinpi": Rule(lambda x, r: math.pi * (math.pi * x).cos()),
    "cospi": Rule(lambda x, r: -math.pi * (math.pi * x).sin()),
    "tanpi": Rule(lambda x, r: math.pi * (1 + r * r), at=[(0.2,), (-0.9,)]),
    "asinpi": Rule(lambda x, r: _arcsine_slope(x) / math.pi),
    "acospi": Rule(lambda x, r: _arcsine_slope(x) / -math.pi),
    "atanpi": Rule(lambda x, r: 1 / math.pi / (1 + x * x)),
    "atan2pi": Rule(
        lambda y, x, r: _angle_slope(x, x, y) / math.pi, lambda y, x, r: _angle_slope(-y, x, y) / math.pi
    ),
    **dict.fromkeys(["floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven", "logb"], STEP),
    **dict.fromkeys(["lround", "llround", "lrint", "llrint", "ilogb", "llogb"], STEP),
}

# Machine instructions. An estimate has the derivative of what it estimates.
SIMD = {
    "simd.reciprocal": Rule(lambda x, r: -(r * r)),
    "simd.reciprocal_step": Rule(lambda x, y, r: -y, lambda x, y, r: -x),
    "simd.root_step": Rule(lambda x, y, r: -0.5 * y, lambda x, y, r: -0.5 * x),
    "simd.scale": Rule(lambda x, y, r: y.apply("floor").apply("exp2"), None),
    "simd.fraction": Rule(_one),
    "simd.distance": Rule(lambda x, y, r: _sign(x - y), lambda x, y, r: -_sign(x - y)),
}

# One operand and two results: the row has a function for each result, of the operand and both results.
PAIRS = {
    "sincos": Rule(lambda x, sine, cosine: cosine, lambda x, sine, cosine: -sine),
    "sincospi": Rule(lambda x, sine, cosine: math.pi * cosine, lambda x, sine, cosine: -math.pi * sine),
    "modf": Rule(_one, None),
    "frexp": Rule(lambda x, mantissa, exponent: (mantissa / x).where(x.equals(0), 1), None),
    "logabsgamma": Rule(lambda x, r, sign: digamma(x), None),
}

# Operands and results are complex. A real result's row gives its gradient as a complex number.
# None marks an operand that is no complex number.
_Z: list[tuple[complex, ...]] = [(0.4 + 0.7j,), (-1.3 - 0.5j,)]
_ZW: list[tuple[complex, ...]] = [(0.4 + 0.7j, -1.1 + 0.3j)]
_TO_FULL_PRECISION: list[tuple[complex, ...]] = [(0.4 + 0.7j, 0)]
COMPLEX_FUNCTIONS = {
    "cabs": Rule(lambda z, r: Complex(_over(z.real, r), _over(z.imaginary, r)), at=_Z),
    "carg": Rule(lambda z, r: (1j * z.inverse().conjugate()).where(z.equals(0), 0), at=_Z),
    "cexp": Rule(lambda z, r: r, at=_Z),
    "clog": Rule(lambda z, r: z.inverse(), at=_Z),
    "clog10": Rule(lambda z, r: z.inverse() * (1 / _ln(10, z.real)), at=_Z),
    "csqrt": Rule(lambda z, r: (2 * r).inverse().where(z.equals(0), 0), at=_Z),
    "cpow": Rule(_complex_power_slope, lambda z, w, r: r * z.where(z.equals(0), 1).log(), at=_ZW),
    "cpowi": Rule(
        lambda z, n, r: _complex_power_slope(z, n.as_float(z.real), r), None, at=[(0.4 + 0.7j, -3), (0j, 2)]
    ),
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
    "cmplx_inv": Rule(lambda z, r: -(r * r), at=_Z),
    "Faddeeva_erf": Rule(lambda z, _, r: _gaussian(-(z * z)), None, at=_TO_FULL_PRECISION),
    "Faddeeva_erfc": Rule(lambda z, _, r: -_gaussian(-(z * z)), None, at=_TO_FULL_PRECISION),
    "Faddeeva_erfi": Rule(lambda z, _, r: _gaussian(z * z), None, at=_TO_FULL_PRECISION),
    "__mulc3": Rule(lambda z, w, r: w, lambda z, w, r: z, at=_ZW),
    "__divc3": Rule(lambda z, w, r: w.inverse(), lambda z, w, r: -r * w.inverse(), at=_ZW),
}

# Each pattern that matches a whole name rewrites it, in this order.
_SPELLINGS = {
    LANEWISE: {r"enzympy\.lanes\.\w+\.(.*)": r"\1"},
    "llvm.": {
        r"llvm\.(?:experimental\.constrained\.)?([a-z0-9.]+?)(?:\.v?\d*[bfi]+\d+)+": r"\1",
        r"llvm\.x86\.\w+\.(max|min)\.p[sd](\.\d+)?|aarch64\.neon\.f(max|min)(nm)?": r"f\1\3",
        r"llvm\.x86\.\w+\.round\.p[sd](\.256)?|aarch64\.neon\.frint\w+": "round",
        r"llvm\.x86\.\w+\.rcp\.ps(\.256)?|aarch64\.neon\.frecpe": "simd.reciprocal",
        r"llvm\.x86\.\w+\.rsqrt\.ps(\.256)?|aarch64\.neon\.frsqrte": "rsqrt",
        # `preparation/avx512.py` has taken the masks off these.
        r"llvm\.x86\.avx512\.(?:mask\.)?(\w+)\.(?:p[sd]\.)?\d+": r"avx512.\1",
        r"avx512\.(?:vf(ma)dd|(add|sub|mul|div))": r"f\1\2",
        r"avx512\.(r?sqrt)(14)?": r"\1",
        r"avx512\.rcp14": "simd.reciprocal",
        r"avx512\.(rndscale|getexp)": "round",
        r"avx512\.getmant": "significand",
        r"avx512\.scalef": "simd.scale",
        r"avx512\.reduce": "simd.fraction",
        r"avx512\.cvtps2pd": "fpext",
        r"avx512\.cvtpd2ps": "fptrunc",
        r"aarch64\.neon\.frecps": "simd.reciprocal_step",
        r"aarch64\.neon\.frsqrts": "simd.root_step",
        r"aarch64\.(neon|sisd)\.fabd": "simd.distance",
        r"aarch64\.neon\.fmulx": "fmul",
        r"aarch64\.neon\.(fadd|fmax|fmin)(nm)?v": r"vector.reduce.\1",
        r"(?:llvm\.)?nvvm\.([a-z2]+)(?:\.(?:approx|full|ftz|r[nzmp]|f|d))*": r"nvvm.\1",
        r"nvvm\.(add|mul|div)": r"f\1",
        r"nvvm\.(sin|cos|tanh|r?sqrt|fabs|fmax|fmin|fma|floor|ceil|trunc|round)": r"\1",
        r"nvvm\.ex2": "exp2",
        r"nvvm\.lg2": "log2",
        r"nvvm\.rcp": "simd.reciprocal",
    },
    "_": {
        r"(__mul|__div)[sdxth](c3)": r"\1\2",
        r"__(\w+)_finite|__fd_(\w+)_1|__nv_(?:fast_)?(\w+)|_ZGV[a-z]N\d+v+_(\w+)": r"\1\2\3\4",
        r"__(exp10|(?:sin|cos|tan)pi|sincos|sincospi)f?(_stret)?": r"\1",
        r"__powi[sdxt]f2|_FortranAFPow\d+[ik]": "powi",
        r"_FortranA[cz]pow[ik]": "cpowi",
        r"_FortranAErfcScaled\d+": "erfcx",
        r"_FortranAMod(ulo)?Real\d+": "fmod",
        r"_FortranANearest\d+": "nextafter",
        r"_FortranA(Fraction|SetExponent|RRSpacing)\d+": "significand",
        r"_FortranAScale\d+": "scalbln",
    },
    "cmplx_": {"cmplx_sqrt": "csqrt"},
    "Faddeeva_": {r"Faddeeva_(erf\w*)_re": r"\1"},
}
_PRECISIONS = ("", "f", "l", "f16", "f32", "f64", "f128", "f32x", "f64x")


@cache
def canonical_name(name: str) -> str:
    """The row that a function's name refers to, whatever its precision and spelling."""
    for prefix, spellings in _SPELLINGS.items():
        for pattern, row in spellings.items() if name.startswith(prefix) else ():
            if found := re.fullmatch(pattern, name):
                name = found.expand(row)
    candidates = (name.removesuffix(suffix) for suffix in _PRECISIONS)
    return next((c for c in candidates if c in FUNCTIONS or c in COMPLEX_FUNCTIONS or c in PAIRS), name)
