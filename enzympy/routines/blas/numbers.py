"""Real and complex numbers, and run-time flags, as values in the code that is being emitted."""

from dataclasses import dataclass

from enzympy.ir.builder import Builder
from enzympy.ir.constants import float_of, number
from enzympy.ir.types import I1, Type
from enzympy.ir.values import Value

YES: Value = number(I1, 1)
NO: Value = number(I1, 0)


def differ(b: Builder, first: Value, second: Value) -> Value:
    if NO in (first, second):
        return second if first is NO else first
    return NO if first is second else b.binary("xor", first, second)


def choose(b: Builder, flag: Value, yes: Value, no: Value) -> Value:
    return yes if flag is YES or yes is no else no if flag is NO else b.select(flag, yes, no)


@dataclass(frozen=True)
class Number:
    b: Builder
    parts: tuple[Value, ...]
    """The real part and, if there is one, the imaginary part."""

    @staticmethod
    def load(b: Builder, element: Type, count: int, address: Value) -> "Number":
        return Number(b, tuple(b.load(element, b.index(address, n, element)) for n in range(count)))

    def store(self, address: Value) -> None:
        for n, part in enumerate(self.parts):
            self.b.store(part, self.b.index(address, n, part.type))

    @property
    def real(self) -> Value:
        return self.parts[0]

    def equals(self, constant: float) -> bool:
        """Whether it is known to."""
        return [float_of(part) for part in self.parts] == [constant, 0][: len(self.parts)]

    def _join(self, opcode: str, left: Value, right: Value) -> Value:
        return self.b.binary(opcode, left, right, "reassoc nsz contract")

    def __add__(self, other: "Number") -> "Number":
        pairs = zip(self.parts, other.parts, strict=True)
        return Number(self.b, tuple(self._join("fadd", *pair) for pair in pairs))

    def __neg__(self) -> "Number":
        return Number(self.b, tuple(self.b.emit("fneg", part.type, part) for part in self.parts))

    def __mul__(self, other: "Number") -> "Number":
        if self.equals(1):
            return other
        first, *others = (self._join("fmul", x, y) for x in self.parts for y in other.parts)
        if not others:
            return Number(self.b, (first,))
        return Number(self.b, (self._join("fsub", first, others[2]), self._join("fadd", *others[:2])))

    def conjugate(self, when: Value = YES) -> "Number":
        if len(self.parts) == 1 or when is NO:
            return self
        return Number(self.b, (self.real, choose(self.b, when, (-self).parts[1], self.parts[1])))

    def unless(self, condition: Value) -> "Number":
        """Zero if the condition holds."""
        return Number(self.b, tuple(self.b.select(condition, 0, part) for part in self.parts))
