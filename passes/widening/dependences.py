"""Whether two accesses of a loop may touch the same bytes in iterations that run side by side."""

from collections.abc import Hashable
from enum import Flag, auto
from itertools import product
from math import gcd

from enzympy.analysis.addresses import Form, base_of, is_affine, linear_form, step_of
from enzympy.analysis.cfg import Cfg, Loop
from enzympy.analysis.induction import exit_test, induction_of, iterations
from enzympy.ir.builder import Builder, Operand
from enzympy.ir.constants import number, zero
from enzympy.ir.parser import offset_terms
from enzympy.ir.types import I1, I64, PTR
from enzympy.ir.values import Instruction, Value
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.passes.widening.survey import Survey

MOST_TESTS = 24


class Order(Flag):
    """Of two accesses, in the order of the loop's body."""

    FREE = 0
    FORWARD = auto()
    """The first may come before the second touches its bytes."""
    BACKWARD = auto()
    """The second may come before the first touches its bytes, in a later iteration."""
    BOTH = FORWARD | BACKWARD


class Stream:
    """The accesses whose addresses differ only by constants."""

    def __init__(self, first: Instruction, form: Form, loop: Loop) -> None:
        self.first, self.form = first, form
        self.offsets: dict[Instruction, int] = {}
        self.step = step_of(form, loop)
        self.is_regular = bool(self.step) or not any(atom and loop.defines(atom) for atom in form)
        """Whether each iteration moves it by `step`, and only that moves it."""


class Dependences:
    def __init__(self, survey: Survey, cfg: Cfg, loop: Loop, window: int) -> None:
        """Iterations that are `window` or more apart keep their order."""
        self.survey, self.cfg, self.loop, self.window = survey, cfg, loop, window
        self.streams: dict[Instruction, Stream] = {}
        self.tests: dict[tuple[Stream, Stream], None] = {}
        """The pairs that are taken to be apart, which has to be tested before the loop."""
        found: dict[Hashable, Stream] = {}
        for access in (each for block in loop.blocks for each in block if each.opcode in ("load", "store")):
            form = linear_form(address_of(access))
            offset = form.pop(None, 0)
            key = frozenset(form.items()), cfg.loop_of[access.block]
            self.streams[access] = stream = found.setdefault(key, Stream(access, form, loop))
            stream.offsets[access] = offset

    def order(self, first: Instruction, second: Instruction) -> Order:
        if first.opcode == second.opcode == "load" or not self.survey.may_overlap(first, second):
            return Order.FREE
        ours, theirs = self.streams[first], self.streams[second]
        gap = theirs.offsets[second] - ours.offsets[first]
        touching = range(1 - accessed(second).type.size, accessed(first).type.size)
        if ours is theirs and ours.is_regular:
            later = any(gap + ours.step * n in touching for n in range(self.window))
            earlier = any(gap - ours.step * n in touching for n in range(1, self.window))
            return (Order.FORWARD if later else Order.FREE) | (Order.BACKWARD if earlier else Order.FREE)
        if (period := self._common_period(ours, theirs)) and all((gap - n) % period for n in touching):
            return Order.FREE  # Different members of the structs in an array.
        bases = self._whole_objects(ours, theirs)
        if ours is not theirs and (bases or (self._has_bounds(first) and self._has_bounds(second))):
            pair = (theirs, ours) if (theirs, ours) in self.tests else (ours, theirs)
            if pair in self.tests or len(self.tests) < MOST_TESTS:
                self.tests[pair] = None
                return Order.FREE
        return Order.BOTH

    def _common_period(self, ours: Stream, theirs: Stream) -> int:
        """A number of which the distance between two streams is always a multiple."""
        base = base_of(address_of(ours.first))
        if self.loop.defines(base) or ours.form.get(base) != 1 or theirs.form.get(base) != 1:
            return 0
        return gcd(
            *(scale for each in (ours, theirs) for atom, scale in each.form.items() if atom is not base)
        )

    def _whole_objects(self, *streams: Stream) -> tuple[Value, ...]:
        """The different pointers that the streams are based on, if each is the start of an allocation."""
        bases = tuple(dict.fromkeys(base_of(address_of(each.first)) for each in streams))
        is_fixed = len(bases) == len(streams) and not any(map(self.loop.defines, bases))
        return bases if is_fixed and all(map(self.survey.starts_an_object, bases)) else ()

    def _nest(self, access: Instruction) -> list[Loop]:
        return [each for each in self.cfg.nest(access.block) if each.header in self.loop.blocks]

    def _has_bounds(self, access: Instruction) -> bool:
        """Whether the first and last iterations of the loops around it have its extreme addresses."""
        nest = self._nest(access)
        tests = [exit_test(each) for each in nest]
        return all(
            test and not self.loop.defines(test.start) and not self.loop.defines(test.bound) for test in tests
        ) and self._is_affine_in(address_of(access), nest)

    def _is_affine_in(self, value: Value, nest: list[Loop]) -> bool:
        if not isinstance(value, Instruction) or not self.loop.defines(value):
            return True
        if value.opcode != "phi":
            return is_affine(value, self.cfg.loop_of[value.block] or self.loop) and (
                all(self._is_affine_in(each, nest) for each in value.operands)
                and (value.opcode not in ("mul", "shl") or not self.loop.defines(value.operands[1]))
            )
        own = self.cfg.loop_of[value.block]
        induction = induction_of(value, own) if own in nest and own and is_affine(value, own) else None
        return bool(
            induction
            and self._is_affine_in(induction.start, nest)
            and not any(self.loop.defines(term) for term, _ in induction.terms)
        )

    def are_apart(self, b: Builder) -> Value:
        """Emit the tests."""
        result: Value = number(I1, 1)
        for pair in self.tests:
            if bases := self._whole_objects(*pair):
                result = b.binary("and", result, b.compare("ne", *bases))
                continue
            in_step = all(each.is_regular and each.step == pair[0].step for each in pair)
            (low, high), (other_low, other_high) = (self._bounds(b, each, in_step) for each in pair)
            apart = b.binary("or", b.compare("ule", high, other_low), b.compare("ule", other_high, low))
            result = b.binary("and", result, apart)
        return b.emit("freeze", I1, result)  # An address that is never used may be poison.

    def _bounds(self, b: Builder, stream: Stream, one_window: bool) -> tuple[Value, Value]:
        """Streams that move in step stay as far apart as they start."""
        nest, lasts = self._nest(stream.first), list[Value]()
        for loop in nest:
            test = exit_test(loop)
            assert test
            is_near = one_window and loop is self.loop
            lasts.append(number(I64, self.window) if is_near else b.sub(iterations(b, test), 1))
        corners = [
            self._evaluate(b, address_of(stream.first), dict(zip(nest, corner, strict=True)))
            for corner in product(*((zero(I64), last) for last in lasts))
        ]
        low, high = (corners[0], corners[-1])[:: -1 if stream.step < 0 else 1]
        for corner in () if stream.is_regular else corners:
            low = b.select(b.compare("ult", corner, low), corner, low)
            high = b.select(b.compare("ugt", corner, high), corner, high)
        own = stream.offsets[stream.first]
        end = max(offset + accessed(access).type.size for access, offset in stream.offsets.items())
        return b.index(low, min(stream.offsets.values()) - own), b.index(high, end - own)

    def _evaluate(self, b: Builder, value: Value, numbers: dict[Loop, Value]) -> Value:
        """An affine value in certain iterations. Integers get 64 bits, so that they cannot wrap."""
        if not isinstance(value, Instruction) or not self.loop.defines(value):
            return value if value.type is PTR else b.resize(value, I64, signed=True)

        def moved(start: Value, constant: int, terms: list[tuple[Value, int]], times: Operand = 1) -> Value:
            parts = [b.mul(self._evaluate(b, term, numbers), scale) for term, scale in terms]
            result = self._evaluate(b, start, numbers)
            for part in (b.mul(each, times) for each in (*parts, number(I64, constant))):
                result = b.index(result, part) if result.type is PTR else b.add(result, part)
            return result

        if own := value.opcode == "phi" and self.cfg.loop_of[value.block]:
            induction = induction_of(value, own)
            assert induction
            return moved(induction.start, induction.constant, induction.terms, numbers[own])
        if value.opcode == "getelementptr":
            return moved(value.operands[0], *offset_terms(value))
        first, *second = (self._evaluate(b, each, numbers) for each in value.operands)
        opcode = "add" if value.opcode == "or" else value.opcode
        return b.binary(opcode, first, second[0]) if second else first
