"""The functions of CUDA's libdevice that are no row of the derivative table."""

import math
import re

from enzympy.ir.builder import PURE, Builder
from enzympy.ir.types import DOUBLE
from enzympy.ir.values import Value
from enzympy.runtime.models import Model, Original

_ROUNDING = {"rn": "rn", "rz": "rz", "ru": "rp", "rd": "rm"}


def _instruction(b: Builder, original: Original, *operands: Value) -> Value:
    """Arithmetic with a chosen rounding is one PTX instruction."""
    found = re.fullmatch(r"__nv_[fd]?(add|sub|mul|div|rcp|sqrt|ma)f?_(r[nzud])", original.name)
    assert found
    name, type_ = {"ma": "fma", "sub": "add"}.get(found[1], found[1]), operands[0].type
    if found[1] == "sub":
        operands = operands[0], b.emit("fneg", type_, operands[1])
    return b.call(
        f"llvm.nvvm.{name}.{_ROUNDING[found[2]]}.{'d' if type_ is DOUBLE else 'f'}", type_, *operands
    )


def _fast_divide(b: Builder, original: Original, x: Value, y: Value) -> Value:
    return b.call("llvm.nvvm.div.approx.f", x.type, x, y)


def _saturate(b: Builder, original: Original, x: Value) -> Value:
    return b.intrinsic("minnum", b.intrinsic("maxnum", x, 0), 1)


def _sine_and_cosine(b: Builder, original: Original, x: Value, sine: Value, cosine: Value) -> None:
    for name, place in (("sin", sine), ("cos", cosine)):
        b.store(b.call(original.name.replace("sincos", name), x.type, x, suffix=PURE), place)


def _normal_distribution(b: Builder, original: Original, x: Value) -> Value:
    erfc, scaled = original.name.replace("normcdf", "erfc"), b.binary("fmul", x, -math.sqrt(0.5))
    return b.binary("fmul", b.call(erfc, x.type, scaled, suffix=PURE), 0.5)


def _reinterpret(b: Builder, original: Original, x: Value) -> Value:
    return b.reinterpret(x, original.declaration.result)


MODELS: dict[str, Model] = {
    r"__nv_([fd](add|sub|mul|div|rcp|sqrt)|fmaf?)_r[nzud]": _instruction,
    r"__nv_fast_fdividef": _fast_divide,
    r"__nv_normcdff?": _normal_distribution,
    r"__nv_saturatef": _saturate,
    r"__nv_(fast_)?sincos(pi)?f?": _sine_and_cosine,
    r"__nv_\w+_as_\w+": _reinterpret,
}
