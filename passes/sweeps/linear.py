"""Arithmetic on derivatives: several directions at once, products with partials, sums of raw bytes."""

import math
from collections.abc import Callable, Sequence

from enzympy.analysis.kinds import Lane, uniform_float
from enzympy.ir import types
from enzympy.ir.builder import PURE, Builder
from enzympy.ir.constants import float_of, is_undefined, zero
from enzympy.ir.types import DOUBLE, FLOAT, I1, ArrayType, Path, Type
from enzympy.ir.values import Constant, Instruction, Value
from enzympy.rules.bit_tricks import float_view
from enzympy.rules.terms import Real, Term
from enzympy.runtime import pieces
from enzympy.runtime.helpers import INLINE, complaint, helper

UNMASKED = '"enzympy-unmasked"'
"""Marks a function of ours whose caller takes another derivative, with masks, if this one gives NaN."""
SUM_FLAGS, PRODUCT_FLAGS = "reassoc nsz contract", "nsz contract"


class Width:
    """The derivatives of a value in all directions are one SIMD vector, or else an array."""

    def __init__(self, count: int) -> None:
        self.count = count

    def type(self, primal: Type) -> Type:
        if self.count == 1:
            return primal
        return (types.vector if primal in (FLOAT, DOUBLE) else types.array)(self.count, primal)

    def zero(self, primal: Type) -> Value:
        return zero(self.type(primal))

    def split(self, b: Builder, derivative: Value) -> list[Value]:
        return [derivative] if self.count == 1 else [b.extract(derivative, n) for n in range(self.count)]

    def join(self, b: Builder, directions: Sequence[Value]) -> Value:
        return directions[0] if self.count == 1 else b.pack(self.type(directions[0].type), directions)

    def each(self, b: Builder, action: Callable[..., Value], *derivatives: Value) -> Value:
        return self.join(
            b, [action(*parts) for parts in zip(*[self.split(b, d) for d in derivatives], strict=True)]
        )

    def lanewise(self, b: Builder, action: Callable[..., Value], *derivatives: Value) -> Value:
        """Like `each`, for an action that can take all directions as one vector."""
        apart = self.count > 1 and isinstance(derivatives[0].type, ArrayType)
        return self.each(b, action, *derivatives) if apart else action(*derivatives)


def is_zero(value: Value) -> bool:
    return isinstance(value, Constant) and value is zero(value.type)


def _is_finite(value: Value) -> bool:
    if isinstance(value, Instruction):
        if value.opcode in ("select", "fneg", "fpext"):
            return all(map(_is_finite, value.operands[value.opcode == "select" :]))
        return value.opcode in ("sitofp", "uitofp") and value.type.scalar.size >= 4
    known = float_of(value)
    return math.isfinite(known) if known is not None else is_undefined(value)


class Arithmetic:
    def __init__(self, width: Width, differentiable: bool, unmasked: bool = False) -> None:
        self.width, self.differentiable, self._unmasked = width, differentiable, unmasked
        self.masks: list[Value] = []
        """New selects that keep a product zero when one factor is, even if the other overflowed."""

    def carry(
        self,
        b: Builder,
        derivative: Value,
        partial: Real,
        source: Path,
        target: Path,
        type_: Type,
        absorbs: bool,
        masked: bool = True,
    ) -> Value:
        """Multiply the member `source` by `partial`, and make it the member `target` of a `type_`.

        If `masked`, a zero derivative gives zero whatever the partial. If it `absorbs`, also vice versa.
        """

        def one(whole: Value) -> Value:
            term = self._scale(b, b.extract(whole, *source), partial, absorbs, masked)
            return b.replace(zero(type_), target, b.resize(term, term.type.like(type_.at(target)[1].scalar)))

        if source or target or (derivative.type is not self.width.type(type_) and self.width.count > 1):
            return self.width.each(b, one, derivative)
        return self.width.lanewise(b, one, derivative)

    def _scale(self, b: Builder, derivative: Value, partial: Real, absorbs: bool, masked: bool) -> Value:
        if not isinstance(partial, Term):
            if partial == -1:
                return b.emit("fneg", derivative.type, derivative, flags=PRODUCT_FLAGS)
            return derivative if partial == 1 else b.mul(derivative, partial)
        if partial.value.type.scalar is I1:
            return b.select(partial.value, derivative, 0)
        factor = b.splat(partial.value, derivative.type)
        if self.differentiable and not _is_finite(partial.value):
            # A test for zero would hide the second derivative, so the product stays a call with a rule.
            name, type_ = f"scale.{types.mangled(factor.type)}", factor.type
            with helper(b.module, name, type_, [type_] * 2, f"{INLINE} {PURE}") as made:
                if body := made.builder:
                    body.ret(_product(body, made.parameters[0], unless_zero(body, *made.parameters)))
            return b.call(made.name, type_, derivative, factor)
        if absorbs and not isinstance(factor, Constant):
            derivative = self._mask(b, factor, derivative)
        return _product(
            b,
            derivative,
            factor if _is_finite(partial.value) or not masked else self._mask(b, derivative, factor),
        )

    def _mask(self, b: Builder, tested: Value, value: Value) -> Value:
        if self._unmasked:
            return value
        self.masks.append(unless_zero(b, tested, value))
        return self.masks[-1]

    def add(
        self,
        b: Builder,
        first: Value,
        second: Value,
        lanes_of: Callable[[int, Type], Sequence[Lane]],
        type_: Type,
        where: str,
    ) -> Value:
        """The sum of two derivatives of a value of `type_`, whose bytes `lanes_of` describes."""
        if is_zero(first) or is_zero(second):
            return second if is_zero(first) else first
        if type_.is_float and uniform_float(tuple(lanes_of(0, type_))) is type_.scalar:
            return self.width.lanewise(
                b, lambda x, y: b.emit("fadd", x.type, x, y, flags=SUM_FLAGS), first, second
            )

        def one(total: Value, term: Value) -> Value:
            for path, offset, leaf in type_.leaves():
                if any(lane.may_be_float for lane in lanes_of(offset, leaf)):
                    parts = b.extract(total, *path), b.extract(term, *path)
                    total = b.replace(total, path, add_bytes(b, *parts, lanes_of(offset, leaf), where))
            return total

        return self.width.each(b, one, first, second)


def unless_zero(b: Builder, tested: Value, value: Value) -> Value:
    return b.select(b.compare("oeq", tested, 0), 0, value)


def _product(b: Builder, left: Value, right: Value) -> Value:
    return b.emit("fmul", left.type, left, right, flags=PRODUCT_FLAGS)


def add_bytes(b: Builder, total: Value, term: Value, lanes: Sequence[Lane], where: str) -> Value:
    """Add the floats in `term` to those in `total`, whatever type the two are declared to have."""
    if scalar := uniform_float(tuple(lanes)):
        view = float_view(total.type, scalar)
        added = b.emit("fadd", view, b.reinterpret(total, view), b.reinterpret(term, view), flags=SUM_FLAGS)
        return b.reinterpret(added, total.type)
    sums = []
    for lane in lanes:
        old, new = cut(b, total, lane), cut(b, term, lane)
        if lane.float_type:
            old = add_bytes(b, old, new, [lane._replace(offset=0)], where)
        elif lane.may_be_float:
            message = f"{where}: cannot add derivatives of unknown type; copy them as float or double"
            old = pieces.merge(b, old, new, complaint(b.module, message))
        sums.append(old)
    return assemble(b, total.type, sums, lanes)


def looks_like_pointer(b: Builder, word: Value, lowest: int = 1) -> Value:
    """As a float, a user-space address is subnormal, so too small to matter, or it is boxed in a NaN."""
    bits, exponent = b.bits(word), 0x7FF << 52
    is_boxed = b.compare("eq", b.binary("and", bits, exponent), exponent)
    address = b.select(is_boxed, b.binary("and", bits, (1 << 48) - 1), bits)
    return b.compare("ult", b.sub(address, lowest), (1 << 48) - lowest)


def cut(b: Builder, value: Value, lane: Lane) -> Value:
    """The bytes of one lane, as an integer."""
    bits = b.bits(value)
    return b.resize(
        b.binary("lshr", bits, 8 * lane.offset) if lane.offset else bits, types.integer(8 * lane.size)
    )


def assemble(b: Builder, type_: Type, parts: Sequence[Value], lanes: Sequence[Lane]) -> Value:
    wide = types.integer(8 * type_.size)
    total: Value | None = None
    for part, lane in zip(parts, lanes, strict=True):
        bits = b.resize(b.bits(part), wide)
        bits = b.binary("shl", bits, 8 * lane.offset) if lane.offset else bits
        total = b.binary("or", total, bits) if total else bits
    return b.reinterpret(total, type_) if total else zero(type_)
