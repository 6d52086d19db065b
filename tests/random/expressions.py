"""Expressions. Each node spells itself as C with `str`, and gives its meaning with `evaluate`.

None has a side effect, so the order in which a compiler evaluates them does not matter.
"""

import math
import operator
from dataclasses import dataclass

from duals import atan, cos, erf, exp, log, plain, sin, sqrt, tanh
from machine import Unfit, is_less

node = dataclass(frozen=True)


class Real:
    def __str__(self):
        return self.spell("")

    def spell(self, suffix):
        """Spell as a double, or with the suffix "f" as a float."""
        return f"(float){self}" if suffix else str(self)


class Integer:
    """Never negative, and far from overflow."""


class Condition:
    pass


def floor(x):
    nearest = round(plain(x))
    return nearest - 1 if is_less(x, nearest) else nearest


def fabs(x):
    return -x if is_less(x, 0) else x


ARITHMETIC = {
    "({0} + {1})": operator.add,
    "({0} - {1})": operator.sub,
    "({0} * {1})": operator.mul,
    "(- {0})": operator.neg,
}
BOUNDED = {"sin{f}({0})": sin, "cos{f}({0})": cos, "tanh{f}({0})": tanh, "atan{f}({0})": atan}
SMOOTH = {
    "erf{f}({0})": erf,
    "exp{f}(sin{f}({0}))": lambda x: exp(sin(x)),
    "expm1{f}(cos{f}({0}))": lambda x: exp(cos(x)) - 1,
    "asinh{f}({0})": lambda x: log(x + sqrt(x * x + 1)),
    "pow{f}({0}, 2)": lambda x: x * x,
    "fma{f}({0}, {1}, {2})": lambda x, y, z: x * y + z,
}
LAST_IS_POSITIVE = {
    "({0} / {1})": operator.truediv,
    "log{f}({0})": log,
    "log1p{f}({0})": lambda x: log(1 + x),
    "sqrt{f}({0})": sqrt,
    "cbrt{f}({0})": lambda x: exp(log(x) / 3),
    "pow{f}({1}, sin{f}({0}))": lambda x, y: exp(sin(x) * log(y)),
    "atan2{f}({0}, {1})": lambda x, y: atan(x / y),
    "hypot{f}({0}, {1})": lambda x, y: sqrt(x * x + y * y),
}
POSITIVE = {"(1 + {0} * {0})": lambda x: 1 + x * x}
KINKED = {
    "fabs{f}({0})": fabs,
    "floor{f}({0})": floor,
    "fmin{f}({0}, {1})": lambda x, y: x if is_less(x, y) else y,
    "fmax{f}({0}, {1})": lambda x, y: y if is_less(x, y) else x,
    "copysign{f}({0}, {1})": lambda x, y: -fabs(x) if is_less(y, 0) else fabs(x),
}
FORMULAS = ARITHMETIC | BOUNDED | SMOOTH | LAST_IS_POSITIVE | POSITIVE | KINKED


@node
class Literal(Real):
    value: float

    def spell(self, suffix):
        return f"{self.value}{suffix}"

    def evaluate(self, frame):
        return self.value


@node
class Formula(Real):
    template: str
    operands: tuple[Real, ...]

    def spell(self, suffix):
        return self.template.format(*(operand.spell(suffix) for operand in self.operands), f=suffix)

    def evaluate(self, frame):
        operands = [operand.evaluate(frame) for operand in self.operands]
        if self.template in LAST_IS_POSITIVE and is_less(operands[-1], 0):
            raise Unfit("outside the function's domain")
        return FORMULAS[self.template](*operands)


@node
class Select(Real):
    condition: Condition
    then: Real
    otherwise: Real

    def spell(self, suffix):
        return f"({self.condition} ? {self.then.spell(suffix)} : {self.otherwise.spell(suffix)})"

    def evaluate(self, frame):
        return (self.then if self.condition.evaluate(frame) else self.otherwise).evaluate(frame)


@node
class Single(Real):
    """An expression that is computed in single precision."""

    operand: Real

    def spell(self, suffix):
        return self.operand.spell("f") if suffix else f"(double){self.operand.spell('f')}"

    def evaluate(self, frame):
        return self.operand.evaluate(frame) * (1 + frame.machine.noise)


@node
class Converted(Real):
    operand: Integer

    def spell(self, suffix):
        return f"(0.13{suffix} * {self.operand})"

    def evaluate(self, frame):
        return 0.13 * self.operand.evaluate(frame)


@node
class Named:
    """A variable or struct member, read through `template`."""

    name: str
    template: str = "{}"

    def __str__(self):
        return self.template.format(self.name)

    def locate(self, frame):
        return frame[self.name]

    def evaluate(self, frame):
        return self.locate(frame).load()


class Scalar(Named, Real):
    pass


class Counter(Named, Integer):
    pass


@node
class Element(Real):
    array: str
    index: Integer

    def __str__(self):
        return f"{self.array}[{self.index}]"

    def locate(self, frame):
        return frame[self.array] + self.index.evaluate(frame)

    def evaluate(self, frame):
        return self.locate(frame).load()


@node
class Whole(Integer):
    value: int

    def __str__(self):
        return str(self.value)

    def evaluate(self, frame):
        return self.value


@node
class Calculation(Integer):
    left: Integer
    symbol: str
    right: Integer

    def __str__(self):
        return f"({self.left} {self.symbol} {self.right})"

    def evaluate(self, frame):
        function = {"+": operator.add, "-": operator.sub, "*": operator.mul, "%": operator.mod}[self.symbol]
        result = function(self.left.evaluate(frame), self.right.evaluate(frame))
        if not 0 <= result < 2**30:
            raise Unfit("an integer is out of range")
        return result


@node
class Truncated(Integer):
    """An integer that depends on active data."""

    operand: Real

    def __str__(self):
        return f"(int)(2.7 + 2.5 * sin({self.operand}))"

    def evaluate(self, frame):
        return floor(2.7 + 2.5 * math.sin(plain(self.operand.evaluate(frame))))


@node
class Less(Condition):
    left: Real
    right: Real

    def __str__(self):
        return f"({self.left} < {self.right})"

    def evaluate(self, frame):
        return is_less(self.left.evaluate(frame), self.right.evaluate(frame))


@node
class Comparison(Condition):
    left: Integer
    symbol: str
    right: Integer

    def __str__(self):
        return f"({self.left} {self.symbol} {self.right})"

    def evaluate(self, frame):
        function = {"<": operator.lt, "==": operator.eq, "!=": operator.ne}[self.symbol]
        return function(self.left.evaluate(frame), self.right.evaluate(frame))


@node
class Logic(Condition):
    left: Condition
    symbol: str
    right: Condition

    def __str__(self):
        return f"({self.left} {self.symbol} {self.right})"

    def evaluate(self, frame):
        left = self.left.evaluate(frame)
        return left if left == (self.symbol == "||") else self.right.evaluate(frame)


class Address:
    pass


@node
class Into(Address):
    array: str
    offset: int

    def __str__(self):
        return f"&{self.array}[{self.offset}]"

    def evaluate(self, frame):
        return frame[self.array] + self.offset


@node
class Either(Address):
    condition: Condition
    then: Address
    otherwise: Address

    def __str__(self):
        return f"({self.condition} ? {self.then} : {self.otherwise})"

    def evaluate(self, frame):
        return (self.then if self.condition.evaluate(frame) else self.otherwise).evaluate(frame)
