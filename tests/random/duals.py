"""Dual numbers: a value with its partial derivatives. Duals of duals give second derivatives."""

import math


class Dual:
    __slots__ = ("partials", "value")

    def __init__(self, value, partials):
        self.value, self.partials = value, partials

    def __add__(self, other):
        return chain(self.value + value_of(other), (1, self), (1, other))

    def __mul__(self, other):
        return chain(self.value * value_of(other), (value_of(other), self), (self.value, other))

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __truediv__(self, other):
        return self * reciprocal(other)

    def __rtruediv__(self, other):
        return reciprocal(self) * other

    __radd__, __rmul__ = __add__, __mul__


def chain(value, *terms):
    """The chain rule, over pairs of a slope and an operand."""
    scaled = [[slope * partial for partial in x.partials] for slope, x in terms if isinstance(x, Dual)]
    return Dual(value, [sum(column) for column in zip(*scaled, strict=True)])


def value_of(x):
    return x.value if isinstance(x, Dual) else x


def plain(x):
    """The float under every level of duals."""
    return plain(x.value) if isinstance(x, Dual) else x


def partials_of(x, count):
    return x.partials if isinstance(x, Dual) else [0.0] * count


def elementary(function, slope):
    def lifted(x):
        return chain(lifted(x.value), (slope(x.value), x)) if isinstance(x, Dual) else function(x)

    return lifted


reciprocal = elementary(lambda x: 1 / x, lambda x: -reciprocal(x * x))
exp = elementary(math.exp, lambda x: exp(x))
log = elementary(math.log, reciprocal)
sqrt = elementary(math.sqrt, lambda x: 0.5 / sqrt(x))
sin = elementary(math.sin, lambda x: cos(x))
cos = elementary(math.cos, lambda x: -sin(x))
tanh = elementary(math.tanh, lambda x: 1 - tanh(x) * tanh(x))
atan = elementary(math.atan, lambda x: 1 / (1 + x * x))
erf = elementary(math.erf, lambda x: 2 / math.sqrt(math.pi) * exp(-x * x))
