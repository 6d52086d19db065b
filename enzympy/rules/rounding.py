"""Recognises `(x + C) - C`, with which vectorised code rounds when C is so large that the fraction is lost.

That is a staircase, whose derivative is 0 and not 1.
"""

import math

from enzympy.ir.constants import float_of
from enzympy.ir.types import FloatType
from enzympy.ir.values import Instruction, Value

_FENCE = "llvm.arithmetic.fence"
_TERMS = {"fadd": slice(0, 2), "fsub": slice(1, 2), "fma": slice(2, 3), "fmuladd": slice(2, 3)}


def rounds(addition: Instruction, row: str) -> bool:
    """Whether this is the first of the two operations."""
    terms = addition.operands[_TERMS[row]] if row in _TERMS else []
    sign = -1 if row == "fsub" else 1
    return any(
        _leaves_no_fraction(term, sign) or (_is_huge(term) and _is_undone(addition, term, sign))
        for term in terms
    )


def _leaves_no_fraction(value: Value, sign: int) -> bool:
    """The usual constants have no other use, so the second operation may be out of sight."""
    assert isinstance(value.type.scalar, FloatType)
    bits = value.type.scalar.mantissa_bits
    return bits > 10 and sign * (float_of(value) or 0) / 2**bits in (1, 1.5)


def _is_huge(value: Value) -> bool:
    if isinstance(value, Instruction) and value.callee.startswith("llvm.copysign"):
        value = value.operands[0]
    assert isinstance(value.type.scalar, FloatType)
    fraction, exponent = math.frexp(abs(float_of(value) or 0))
    # Code that indexes a table rounds to a fraction of 1, and uses a smaller constant.
    return fraction in (0.5, 0.75) and exponent > 0.8 * value.type.scalar.mantissa_bits > 10


def _is_undone(total: Instruction, term: Value, sign: int) -> bool:
    for user in total.users:
        if (user.opcode == "bitcast" or user.callee.startswith(_FENCE)) and _is_undone(user, term, sign):
            return True
        if user.opcode in ("fadd", "fsub"):
            other = user.operands[user.operands[0] is total]
            opposite = sign if user.opcode == "fsub" else -sign
            known = float_of(term)
            if (other is term and opposite == 1) or (known and float_of(other) == opposite * known):
                return True
    return False
