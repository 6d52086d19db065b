"""Integer operations on the bits of floats.

While the leading bits of the mantissa pass through, the result moves by one unit in its last place
for each one that the operand moves. The partial derivative is then the ratio of those units.
"""

import math

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of
from enzympy.ir.types import FloatType, Type
from enzympy.ir.values import Instruction, Value
from enzympy.rules.terms import Term

OPCODES = frozenset({"and", "or", "xor", "add", "sub"})


def float_view(type_: Type, lane: FloatType) -> Type:
    """The float or vector of floats that has the size of `type_`."""
    return lane if type_.size == lane.size else types.vector(type_.size // lane.size, lane)


def keeps_only_signs(trick: Instruction) -> bool:
    """Such a mask has no derivative, even if the bits that it drops were scrambled before."""
    mask = integer_of(trick.operands[-1]) if trick.opcode == "and" and trick.type.scalar.size >= 4 else None
    return mask is not None and not mask % (1 << 8 * trick.type.scalar.size) & ~(1 << 63 | 1 << 31)


def source(operand: Value, lane: FloatType) -> Value:
    """Look through a mask that clears the exponent: the tiny number in between would underflow."""
    mantissa = (1 << lane.mantissa_bits) - 1
    if isinstance(operand, Instruction) and operand.opcode == "and" and operand.type.scalar.size == lane.size:
        mask = integer_of(operand.operands[1])
        if mask is not None and mask & mantissa == mantissa:
            return operand.operands[0]
    return operand


def partial(b: Builder, trick: Instruction, index: int, lane: FloatType) -> Term:
    view = float_view(trick.type, lane)

    def bits(value: Value) -> Term:
        return Term(b, b.reinterpret(value, view.like(types.integer(lane.bits))))

    def unit(value: Value) -> Term:
        """A signed power of two in proportion to the unit in the last place."""
        leading = bits(value) & -(1 << lane.mantissa_bits)
        subnormal = (leading & (1 << lane.bits - 1) - 1).equals(0)
        return Term(b, b.reinterpret(leading.where(subnormal, leading | 1 << lane.mantissa_bits).value, view))

    ratio = unit(trick) / unit(source(trick.operands[index], lane))
    if trick.opcode in ("add", "sub"):
        return -ratio if trick.opcode == "sub" and index == 1 else ratio
    other = bits(trick.operands[1 - index])
    if trick.opcode == "and":
        return ratio.where((other & 1 << lane.mantissa_bits - 1).equals(0), 0)
    leading_half = (1 << lane.mantissa_bits) - (1 << lane.mantissa_bits // 2)
    plain = (other & leading_half).equals(0)
    if trick.opcode == "or":
        return ratio.where(~plain, 0)
    # An operand with no mantissa is only the other's mask. Two mantissas scramble each other.
    is_mask = (bits(trick.operands[index]) & leading_half).equals(0)
    return ratio.where(~plain, ratio.constant(math.nan).where(is_mask, 0))
