"""Takes the masks off AVX-512's arithmetic, which leaves a select and a call that has a plain row.

A model cannot do this, because the other operands of these intrinsics must stay constants.
"""

import re

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, number, zero
from enzympy.ir.types import I1, VectorType
from enzympy.ir.values import Instruction
from enzympy.runtime.models.x86 import alternately_negated

PREFIX = "llvm.x86.avx512."

# The operand that gives the lanes which are masked off. The mask follows it.
_KEPT = {
    r"(mask\.getexp|rcp14|rsqrt14)\.p[sd]\.\d+|mask\.cvtt?p[sd]2(p[sd]|u?[dq]q)\.(256|512)": 1,
    r"mask\.(rndscale|getmant|reduce|scalef)\.p[sd]\.\d+": 2,
}


def lower(b: Builder, call: Instruction) -> None:
    name, type_ = call.callee.removeprefix(PREFIX), call.type
    if not isinstance(type_, VectorType):
        return
    if name.startswith("vfmaddsub.p"):
        x, y, term, rounding = call.arguments
        signed = alternately_negated(b.at(call), term)
        call.replace_with(b.call(call.callee.replace("addsub", "add"), type_, x, y, signed, rounding))
        call.erase()
    at = next((at for pattern, at in _KEPT.items() if re.fullmatch(pattern, name)), None)
    if at is None or integer_of(call.operands[at + 1]) == -1:
        return
    operands = call.operands.copy()
    kept, mask = operands[at : at + 2]
    operands[at : at + 2] = zero(type_), number(mask.type, -1)
    is_on = b.at(call).cast("bitcast", b.resize(mask, types.integer(type_.count)), type_.like(I1))
    call.replace_with(b.select(is_on, b.insert(call.copy(operands)), kept))
    call.erase()
