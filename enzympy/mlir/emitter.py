"""A builder that gives each instruction its position in the file, and has loops and index arithmetic."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from enzympy.diagnostics import EnzympyError
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, number
from enzympy.ir.module import Module
from enzympy.ir.types import I64, Type
from enzympy.ir.values import Function, Instruction, Value
from enzympy.runtime.helpers import fail_if


def index(value: int) -> Value:
    return number(I64, value)


ZERO, ONE = index(0), index(1)


class Range(NamedTuple):
    start: Value
    stop: Value
    step: Value = ONE
    is_signed: bool = True


class Join:
    """A block that is reached with values from several places."""

    def __init__(self, b: Builder, types: Sequence[Type], name: str) -> None:
        self.b, self.block = b, b.new_block(name)
        self.phis = [b.phi(self.block, type_) for type_ in types]

    def jump(self, values: Sequence[Value]) -> None:
        for phi, value in zip(self.phis, values, strict=True):
            phi.set_incoming([*phi.edges(), (value, self.b.block)])
        self.b.jump(self.block)

    def enter(self) -> list[Value]:
        self.b.at_end(self.block)
        return list(self.phis)


class Emitter(Builder):
    def __init__(self, module: Module, function: Function, file: str, place: tuple[int, int]) -> None:
        super().__init__(module, function.add_block("entry"))
        self.function, self.file, self.place = function, file, place

    def insert(self, instruction: Instruction) -> Instruction:
        (line, column), scope = self.place, self.function.metadata["dbg"]
        location = f"!DILocation(line: {line}, column: {min(column, 0xFFFF)}, scope: {scope})"
        instruction.metadata["dbg"] = self.module.node(location)
        return super().insert(instruction)

    def plus(self, left: Value, right: Value) -> Value:
        first, second = integer_of(left), integer_of(right)
        if first is not None and second is not None:
            return index(first + second)
        return right if first == 0 else self.binary("add", left, right, "nsw")

    def times(self, left: Value, right: Value) -> Value:
        first, second = integer_of(left), integer_of(right)
        if first is not None and second is not None:
            return index(first * second)
        return ZERO if 0 in (first, second) else self.binary("mul", left, right, "nsw")

    def product(self, factors: Sequence[Value]) -> Value:
        return reduce(self.times, factors, ONE)

    def dot(self, indices: Sequence[Value], strides: Sequence[Value]) -> Value:
        return reduce(self.plus, [self.times(*pair) for pair in zip(indices, strides, strict=True)], ZERO)

    def stop_if(self, condition: Value, reason: str) -> None:
        fail_if(self, condition, f"{self.file}:{self.place[0]}:{self.place[1]}: {reason}")

    def require_equal(self, left: Value, right: Value, reason: str, only_if: Value | None = None) -> None:
        """Refuse now if both are known, and else test when the program runs."""
        if left is right:
            return
        if only_if is None and integer_of(left) is not None and integer_of(right) is not None:
            raise EnzympyError(f"{reason}: {integer_of(left)} and {integer_of(right)}")
        differ = self.compare("ne", left, right)
        self.stop_if(self.binary("and", differ, only_if) if only_if else differ, reason)

    def choose(
        self, condition: Value, yes: Callable[[], Sequence[Value]], no: Sequence[Value]
    ) -> list[Value]:
        """The values that `yes` computes if the condition holds, and else `no`."""
        done = Join(self, [value.type for value in no], "chosen")
        with self.when(condition):
            done.jump(yes())
        done.jump(no)
        return done.enter()

    def loop(
        self,
        ranges: Sequence[Range],
        carried: Sequence[Value],
        body: Callable[[list[Value], list[Value]], Sequence[Value]],
    ) -> list[Value]:
        """A nest of loops. The body maps the counters and the carried values to the next carried values."""
        if not ranges:
            return list(body([], list(carried)))
        (start, stop, step, is_signed), inner = ranges[0], ranges[1:]
        head = Join(self, [value.type for value in (start, *carried)], "for")
        head.jump([start, *carried])
        counter, *current = head.enter()
        inside, done = self.new_block("body"), self.new_block("end")
        self.branch(self.compare("slt" if is_signed else "ult", counter, stop), inside, done)
        self.at_end(inside)
        following = self.loop(inner, current, lambda others, values: body([counter, *others], values))
        head.jump([self.binary("add", counter, step, "nsw" * (is_signed and start.type is I64)), *following])
        self.at_end(done)
        return current

    def for_each(self, sizes: Sequence[Value], body: Callable[[list[Value]], object]) -> None:
        def once(indices: list[Value], carried: list[Value]) -> list[Value]:
            body(indices)
            return carried

        self.loop([Range(ZERO, size) for size in sizes], [], once)
