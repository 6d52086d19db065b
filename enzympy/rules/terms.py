"""Real and complex expressions that emit IR, so that rules read as mathematics."""

import re
from typing import TypeAlias

from enzympy.ir import types
from enzympy.ir.builder import PURE, Builder
from enzympy.ir.constants import number
from enzympy.ir.module import Module
from enzympy.ir.types import VectorType
from enzympy.ir.values import Function, Instruction, Value

Real: TypeAlias = "Term | float"

_INTRINSICS = frozenset(
    ["sin", "cos", "exp", "log", "sqrt", "fabs", "pow", "copysign", "trunc", "floor", "rint", "sinh", "cosh"]
)
LANEWISE = "enzympy.lanes."
"""With a vector type and a name, stands for calls of the function of that name on each lane."""
_LIBM_SUFFIX: dict[types.Type, str] = {types.FLOAT: "f", types.DOUBLE: "", types.FP80: "l"}


def long_double(triple: str) -> types.FloatType:
    if "windows-msvc" in triple or ("apple" in triple and not triple.startswith("x86")):
        return types.DOUBLE
    return types.FP80 if triple.startswith("x86") else types.FP128


def libm_name(name: str, type_: types.Type, triple: str) -> str:
    """The spelling of a libm function for one float type."""
    return name + _LIBM_SUFFIX.get(type_, "f128" if triple.startswith("x86") else "l")


def _libm(b: Builder, name: str, arguments: list[Value]) -> Value:
    type_ = next(argument.type for argument in arguments if argument.type.is_float)
    # Older back ends take the intrinsics on fp128 for functions of `long double`.
    if name in _INTRINSICS and (type_.scalar is not types.FP128 or name in ("fabs", "copysign")):
        return b.intrinsic(name, *arguments)
    if isinstance(type_, VectorType):
        lanes = ([b.extract(argument, lane) for argument in arguments] for lane in range(type_.count))
        return b.pack(type_, [_libm(b, name, lane) for lane in lanes])
    if type_.size < types.FLOAT.size:
        widened = [b.resize(each, types.FLOAT) if each.type is type_ else each for each in arguments]
        return b.resize(_libm(b, name, widened), type_)
    return b.call(libm_name(name, type_, b.module.triple), type_, *arguments, suffix=PURE)


def lanewise_callee(call: Instruction) -> str:
    """What a call calls, for each lane or as a whole."""
    return re.sub(rf"^{LANEWISE}\w+\.", "", call.callee)


def split_lanewise_calls(module: Module, function: Function) -> None:
    b = Builder(module, function.blocks[0])
    for call in (each for each in function.instructions() if each.callee.startswith(LANEWISE)):
        assert isinstance(call.type, VectorType)
        name, results = lanewise_callee(call), []
        for lane in range(call.type.count):
            arguments = [b.at(call).extract(each, lane) for each in call.arguments]
            results.append(b.call(name, call.type.element, *arguments, suffix=call.suffix.strip()))
        call.replace_with(b.pack(call.type, results))
        call.erase()


class Term:
    """A number, a vector of numbers or a condition."""

    def __init__(self, builder: Builder, value: Value) -> None:
        self.builder, self.value = builder, value

    def lift(self, other: Real) -> Value:
        return other.value if isinstance(other, Term) else number(self.value.type, other)

    def _wrap(self, value: Value) -> "Term":
        return Term(self.builder, value)

    def constant(self, value: float) -> "Term":
        return self._wrap(self.lift(value))

    def _binary(self, opcode: str, left: Real, right: Real) -> "Term":
        opcode = "f" + opcode if self.value.type.is_float else opcode
        return self._wrap(self.builder.binary(opcode, self.lift(left), self.lift(right)))

    def _compare(self, relation: str, other: Real) -> "Term":
        prefix = "o" if self.value.type.is_float else "" if relation == "eq" else "s"
        return self._wrap(self.builder.compare(prefix + relation, self.value, self.lift(other)))

    def __add__(self, other: Real) -> "Term":
        return self._binary("add", self, other)

    def __sub__(self, other: Real) -> "Term":
        return self._binary("sub", self, other)

    def __rsub__(self, other: float) -> "Term":
        return self._binary("sub", other, self)

    def __mul__(self, other: Real) -> "Term":
        return self._binary("mul", self, other)

    def __truediv__(self, other: Real) -> "Term":
        return self._binary("div", self, other)

    def __rtruediv__(self, other: float) -> "Term":
        return self._binary("div", other, self)

    def __and__(self, other: Real) -> "Term":
        return self._binary("and", self, other)

    def __or__(self, other: Real) -> "Term":
        return self._binary("or", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __invert__(self) -> "Term":
        return self._binary("xor", self, -1)

    def __neg__(self) -> "Term":
        return self._wrap(self.builder.emit("fneg", self.value.type, self.value))

    def __abs__(self) -> "Term":
        return self.apply("fabs")

    def __lt__(self, other: Real) -> "Term":
        return self._compare("lt", other)

    def __gt__(self, other: Real) -> "Term":
        return self._compare("gt", other)

    def equals(self, other: Real) -> "Term":
        return self._compare("eq", other)

    def where(self, condition: "Term", other: Real) -> "Term":
        """`other` where the condition holds, and this term elsewhere."""
        return self._wrap(self.builder.select(condition.value, self.lift(other), self.value))

    def as_float(self, like: "Term") -> "Term":
        """This integer as a number of the other term's type."""
        lanes = self.builder.splat(self.value, like.value.type)
        return self._wrap(self.builder.emit("sitofp", like.value.type, lanes))

    def apply(self, name: str, *others: Real) -> "Term":
        """The libm function `name` of this term and any others."""
        return self._wrap(_libm(self.builder, name, [self.value, *map(self.lift, others)]))

    def sqrt(self) -> "Term":
        return self.apply("sqrt")

    def exp(self) -> "Term":
        return self.apply("exp")

    def log(self) -> "Term":
        return self.apply("log")

    def sin(self) -> "Term":
        return self.apply("sin")

    def cos(self) -> "Term":
        return self.apply("cos")


class Complex:
    def __init__(self, real: Term, imaginary: Term) -> None:
        self.real, self.imaginary = real, imaginary

    def _lift(self, other: "Complex | complex") -> "Complex":
        if isinstance(other, Complex):
            return other
        return Complex(self.real.constant(other.real), self.real.constant(other.imag))

    def __add__(self, other: "Complex | complex") -> "Complex":
        other = self._lift(other)
        return Complex(self.real + other.real, self.imaginary + other.imaginary)

    def __neg__(self) -> "Complex":
        return Complex(-self.real, -self.imaginary)

    def __rsub__(self, other: complex) -> "Complex":
        return -self + other

    def __mul__(self, other: "Complex | Term | complex") -> "Complex":
        if isinstance(other, Term | float | int):
            return Complex(self.real * other, self.imaginary * other)
        other = self._lift(other)
        a, b, c, d = self.real, self.imaginary, other.real, other.imaginary
        return Complex(a * c - b * d, a * d + b * c)

    __radd__, __rmul__ = __add__, __mul__

    def __abs__(self) -> Term:
        return self.real.apply("hypot", self.imaginary)

    def equals(self, other: float) -> Term:
        return self.real.equals(other) & self.imaginary.equals(0)

    def where(self, condition: Term, other: float) -> "Complex":
        return Complex(self.real.where(condition, other), self.imaginary.where(condition, 0))

    def conjugate(self) -> "Complex":
        return Complex(self.real, -self.imaginary)

    def exp(self) -> "Complex":
        return Complex(self.imaginary.cos(), self.imaginary.sin()) * self.real.exp()

    def inverse(self) -> "Complex":
        scale = 1 / (abs(self.real) + abs(self.imaginary))  # Keeps the squares from overflowing.
        a, b = self.real * scale, self.imaginary * scale
        factor = scale / (a * a + b * b)
        return Complex(a * factor, -b * factor)

    def log(self) -> "Complex":
        return Complex(abs(self).log(), self.imaginary.apply("atan2", self.real))

    def cos(self) -> "Complex":
        x, y = self.real, self.imaginary
        return Complex(x.cos() * y.apply("cosh"), -x.sin() * y.apply("sinh"))

    def sin(self) -> "Complex":
        x, y = self.real, self.imaginary
        return Complex(x.sin() * y.apply("cosh"), x.cos() * y.apply("sinh"))

    def cosh(self) -> "Complex":
        return (1j * self).cos()

    def sinh(self) -> "Complex":
        return -1j * (1j * self).sin()
