"""Making constants, and reading their values."""

import math
import struct
from collections.abc import Sequence
from functools import cache

from enzympy.ir import types
from enzympy.ir.types import FloatType, NumberType, Type, VectorType
from enzympy.ir.values import Compound, Constant, Value

literal = cache(Constant)


def zero(type_: Type) -> Constant:
    if isinstance(type_, NumberType):
        return number(type_, 0)
    return literal(type_, "null" if isinstance(type_, types.PointerType) else "zeroinitializer")


def poison(type_: Type) -> Constant:
    return literal(type_, "poison")


def number(type_: Type, value: float) -> Constant:
    """A number of this type, in every lane if it is a vector."""
    if isinstance(type_, VectorType):
        return compound(type_, [number(type_.element, value)] * type_.count) if value else zero(type_)
    if isinstance(type_, FloatType):
        return literal(type_, _float_text(type_, value))
    if type_ is types.I1:
        return literal(type_, "true" if value else "false")
    return literal(type_, str(int(value))) if type_.is_integer else zero(type_)


def compound(type_: Type, elements: Sequence[Value]) -> Constant:
    inside = ", ".join(map(repr, elements))
    return Compound(type_, f"<{inside}>" if isinstance(type_, VectorType) else f"[{inside}]", list(elements))


def _float_text(type_: FloatType, value: float) -> str:
    if type_ in (types.FP80, types.FP128):
        fraction, exponent = math.frexp(abs(value))
        top = (value < 0) << 15 | (0x7FFF if math.isinf(value) else exponent + 16382 if value else 0)
        fraction = 0.5 if math.isinf(value) else fraction
        if type_ is types.FP80:
            return f"0xK{top:04X}{int(fraction * 2**64):016X}"
        bits = top << 112 | int(fraction * 2**113) % 2**112
        return f"0xL{bits % 2**64:016X}{bits >> 64:016X}"
    if math.isfinite(value):
        fraction, exponent = math.frexp(value)
        precision = type_.mantissa_bits + 1
        value = math.ldexp(round(fraction * 2**precision), exponent - precision)
    short = f"{value:e}"
    exact = math.isfinite(value) and float(short) == value
    return short if exact else "0x" + struct.pack(">d", value).hex().upper()


def is_undefined(value: Value) -> bool:
    return isinstance(value, Constant) and value.text in ("poison", "undef")


def elements_of(value: Value) -> list[Value]:
    """The lanes of a constant vector."""
    assert isinstance(value, Constant) and isinstance(value.type, VectorType)
    if isinstance(value, Compound):
        return value.elements
    element = value.type.element
    return [poison(element) if is_undefined(value) else zero(element)] * value.type.count


def integer_of(value: Value) -> int | None:
    """The value of a constant integer, or of every lane of a constant vector."""
    if not isinstance(value, Constant) or not value.type.is_integer:
        return None
    if isinstance(value, Compound):
        lanes = {integer_of(lane) for lane in value.elements if not is_undefined(lane)}
        return lanes.pop() if len(lanes) == 1 else None
    if value.text.lstrip("-").isdigit():
        return int(value.text)
    return {"true": 1, "false": 0, "zeroinitializer": 0}.get(value.text)


def float_of(value: Value) -> float | None:
    """The value of a constant float or double, or of every lane of a constant vector."""
    if not isinstance(value, Constant) or not value.type.is_float:
        return None
    if isinstance(value, Compound):
        lanes = {float_of(lane) for lane in value.elements}
        return lanes.pop() if len(lanes) == 1 else None
    text = value.text
    if text.startswith("0x"):
        return float(struct.unpack(">d", int(text, 16).to_bytes(8))[0]) if text[2] not in "KLMHR" else None
    return float(text) if text[-1].isdigit() else 0.0 if text == "zeroinitializer" else None
