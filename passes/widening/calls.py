"""Calls of mathematical functions on vectors.

One that no machine has an instruction for gets a name of ours, so that it has a derivative rule. If
`inline-libm` leaves it, it is at last made once for each lane.
"""

import re

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.types import DOUBLE, FLOAT
from enzympy.ir.values import Instruction, Value
from enzympy.passes.preparation.program import Program
from enzympy.rules import maths
from enzympy.rules.library import Role
from enzympy.rules.terms import LANEWISE

_INSTRUCTION = re.compile(
    r"fmuladd|fma|sqrt|fabs|copysign|(min|max)(num|imum)|floor|ceil|trunc|(nearby|r)int"
)


def is_cheap(call: Instruction) -> bool:
    is_intrinsic = call.callee.startswith("llvm.")
    return is_intrinsic and (
        not call.type.is_float or bool(_INSTRUCTION.fullmatch(maths.canonical_name(call.callee)))
    )


def can_widen(program: Program, call: Instruction) -> bool:
    return (
        program.role(call) is Role.MATH
        and maths.canonical_name(call.callee) in maths.FUNCTIONS
        and not program.registrations.module.has_body(call.callee)
        and call.type in (FLOAT, DOUBLE)
        and all(each.type is call.type for each in call.arguments)
    )


def widen(b: Builder, call: Instruction, vectors: list[Value], is_free: bool) -> Instruction:
    """`is_free` says that it need not set errno."""
    name, type_ = maths.canonical_name(call.callee), vectors[0].type
    if is_free and _INSTRUCTION.fullmatch(name):
        made = b.call(f"llvm.{name}.{types.mangled(type_)}", type_, *vectors)
        made.flags = " ".join(flag for flag in call.flags.split() if "tail" not in flag)
    else:
        made = b.call(f"{LANEWISE}{types.mangled(type_)}.{call.callee}", type_, *vectors)
    made.metadata = {kind: node for kind, node in call.metadata.items() if kind == "dbg"}
    return made
