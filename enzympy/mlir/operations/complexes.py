"""The `complex` dialect. A number is a pair of floats, so its derivative is that of two reals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from enzympy.ir import types
from enzympy.ir.builder import PURE
from enzympy.ir.constants import number
from enzympy.ir.types import DOUBLE, FLOAT
from enzympy.ir.values import Value
from enzympy.mlir.body import Step
from enzympy.mlir.emitter import Emitter
from enzympy.mlir.kinds import Complex, Scalar, parts_of
from enzympy.mlir.operations.scalars import SAME, real
from enzympy.mlir.operations.table import Site, pointwise
from enzympy.mlir.unit import Callee
from enzympy.rules.maths import COMPLEX_FUNCTIONS


@dataclass
class _Pair:
    b: Emitter
    re: Value
    im: Value

    def __add__(self, other: "_Pair") -> "_Pair":
        return _Pair(self.b, self.b.add(self.re, other.re), self.b.add(self.im, other.im))

    def __neg__(self) -> "_Pair":
        return _Pair(self.b, *(self.b.emit("fneg", part.type, part) for part in (self.re, self.im)))

    def __mul__(self, other: "_Pair") -> "_Pair":
        b = self.b
        re = b.sub(b.mul(self.re, other.re), b.mul(self.im, other.im))
        return _Pair(b, re, b.add(b.mul(self.im, other.re), b.mul(self.re, other.im)))

    def __truediv__(self, other: "_Pair") -> "_Pair":
        return self.library("__divdc3", other)

    def constant(self, value: complex) -> "_Pair":
        return _Pair(self.b, number(self.re.type, value.real), number(self.re.type, value.imag))

    def library(self, name: str, *others: "_Pair") -> "_Pair":
        """Two doubles travel in the same registers as a `double complex`."""
        parts = [part for each in (self, *others) for part in (each.re, each.im)]
        return _pair(self.b, self.b.call(name, types.struct(DOUBLE, DOUBLE), *parts, suffix=PURE))

    def modulus(self) -> Value:
        return real(self.b, "hypot", self.re, self.im)

    def angle(self) -> Value:
        return real(self.b, "atan2", self.im, self.re)

    def resized(self, type_: types.Type) -> "_Pair":
        return _Pair(self.b, self.b.resize(self.re, type_), self.b.resize(self.im, type_))


def _pair(b: Emitter, whole: Value) -> _Pair:
    return _Pair(b, b.extract(whole, 0), b.extract(whole, 1))


def complex_library_call(s: Step, callee: Callee) -> Value | None:
    """The result, if it is one of libm's functions of complex numbers. They are called on doubles.

    MLIR's convention would give each part of a `complex<f32>` a register, where C packs both into one.
    """
    b, name, pair = s.b, callee.name.removesuffix("f"), types.struct(DOUBLE, DOUBLE)
    is_known = name in (*COMPLEX_FUNCTIONS, "conj") and not s.unit.definitions[callee.name].has_body
    if not is_known or not set(parts_of(s.remaining)) <= {pair, types.struct(FLOAT, FLOAT)}:
        return None
    (z, *others), type_ = [_pair(b, s.value()).resized(DOUBLE) for _ in s.remaining], s.result(Scalar).type
    if not type_.is_aggregate:
        return b.resize(b.call(name, DOUBLE, z.re, z.im, suffix=PURE), type_)
    result = _Pair(b, z.re, (-z).im) if name == "conj" else z.library(name, *others)
    result = result.resized(type_.member(0)[1])
    return b.pack(type_, [result.re, result.im])


def _own_precision(formula: Callable[..., _Pair], e: Site, *operands: Value) -> Value:
    assert isinstance(e.result, Complex)
    result = formula(*(_pair(e.b, each) if each.type.is_aggregate else each for each in operands))
    result = result.resized(e.result.real.type)
    return e.b.pack(e.result.type, [result.re, result.im])


def _in_doubles(formula: Callable[..., _Pair], e: Site, *operands: Value) -> Value:
    def widened(*arguments: _Pair | Value) -> _Pair:
        return formula(*(each.resized(DOUBLE) if isinstance(each, _Pair) else each for each in arguments))

    return _own_precision(widened, e, *operands)


def _expm1(z: _Pair) -> _Pair:
    b, half_sine = z.b, real(z.b, "sin", z.b.mul(z.im, 0.5))
    re = b.sub(b.mul(real(b, "expm1", z.re), real(b, "cos", z.im)), b.mul(b.mul(half_sine, half_sine), 2))
    return _Pair(b, re, b.mul(real(b, "exp", z.re), real(b, "sin", z.im)))


def _log1p(z: _Pair) -> _Pair:
    b, shifted = z.b, _Pair(z.b, z.b.add(z.re, 1), z.im)
    near_zero = b.mul(real(b, "log1p", b.add(b.mul(z.re, b.add(z.re, 2)), b.mul(z.im, z.im))), 0.5)
    re = b.select(b.compare("olt", z.modulus(), 0.5), near_zero, real(b, "log", shifted.modulus()))
    return _Pair(b, re, shifted.angle())


def _sign(z: _Pair) -> _Pair:
    b, modulus = z.b, z.modulus()
    is_zero = b.compare("oeq", modulus, 0)
    return _Pair(b, *(b.select(is_zero, 0, b.binary("fdiv", part, modulus)) for part in (z.re, z.im)))


def _power(z: _Pair, w: _Pair) -> _Pair:
    """The C library's 0 to the power of 0 is not a number."""
    b, power = z.b, z.library("cpow", w)
    both_zero = b.compare("oeq", b.add(z.modulus(), w.modulus()), 0)
    return _Pair(b, b.select(both_zero, 1, power.re), b.select(both_zero, 0, power.im))


def _atan2(y: _Pair, x: _Pair) -> _Pair:
    return y.constant(-1j) * ((x + y.constant(1j) * y) / (x * x + y * y).library("csqrt")).library("clog")


def _equal(predicate: str, combine: str, e: Site, z: Value, w: Value) -> Value:
    first, second = (e.b.compare(predicate, e.b.extract(z, n), e.b.extract(w, n)) for n in (0, 1))
    return e.b.binary(combine, first, second)


pointwise("complex.create", "%* : R", "rr>c", lambda e, *parts: e.b.pack(e.result.type, parts))
pointwise("complex.re", "% : T0 =real", "c>r", lambda e, z: e.b.extract(z, 0))
pointwise("complex.im", "% : T0 =real", "c>r", lambda e, z: e.b.extract(z, 1))
pointwise("complex.abs", "% : T0 =real", "c>r", lambda e, z: _pair(e.b, z).modulus())
pointwise("complex.angle", "% : T0 =real", "c>r", lambda e, z: _pair(e.b, z).angle())
pointwise("complex.eq", "%* : T0 =i1", "cc>b", partial(_equal, "oeq", "and"))
pointwise("complex.neq", "%* : T0 =i1", "cc>b", partial(_equal, "une", "or"))
pointwise("complex.add", SAME, "cc>c", lambda e, z, w: e.result.sum(e.b, z, w))
pointwise("complex.conj", SAME, "c>c", lambda e, z: e.result.conjugate(e.b, z))
pointwise("complex.neg", SAME, "c>c", partial(_own_precision, _Pair.__neg__))
pointwise("complex.sub", SAME, "cc>c", partial(_own_precision, lambda z, w: z + -w))
pointwise("complex.mul", SAME, "cc>c", partial(_own_precision, _Pair.__mul__))
pointwise("complex.div", SAME, "cc>c", partial(_in_doubles, _Pair.__truediv__))
pointwise("complex.pow", SAME, "cc>c", partial(_in_doubles, _power))
pointwise("complex.atan2", SAME, "cc>c", partial(_in_doubles, _atan2))
pointwise(
    "complex.powi",
    "% , % : T0R , T1",
    "ci>c",
    partial(
        _in_doubles, lambda z, n: _power(z, _Pair(z.b, z.b.cast("sitofp", n, DOUBLE), number(DOUBLE, 0)))
    ),
)
pointwise("complex.expm1", SAME, "c>c", partial(_in_doubles, _expm1))
pointwise("complex.log1p", SAME, "c>c", partial(_in_doubles, _log1p))
pointwise("complex.sign", SAME, "c>c", partial(_in_doubles, _sign))
pointwise("complex.rsqrt", SAME, "c>c", partial(_in_doubles, lambda z: z.constant(1) / z.library("csqrt")))
for _name in ("exp", "log", "sqrt", "sin", "cos", "tan", "tanh"):
    pointwise(f"complex.{_name}", SAME, "c>c", partial(_in_doubles, partial(_Pair.library, name=f"c{_name}")))
