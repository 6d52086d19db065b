"""Integer operations on the bits of floats.

While the leading bits of the mantissa pass through, the result moves by one unit in its last place
for each one that the operand moves. The partial derivative is then the ratio of those units.
"""

import math
from collections.abc import Callable
from itertools import pairwise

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


def source(operand: Value, lane: FloatType, is_active: Callable[[Value], bool]) -> list[Value]:
    """An operand, and the values before it back to one whose exponent a mask clears, if there is one.

    The tiny numbers in between would underflow, so the derivative goes round them.
    """
    chain, mantissa = [operand], (1 << lane.mantissa_bits) - 1
    while isinstance(step := chain[-1], Instruction) and step.opcode in OPCODES:
        active = list(filter(is_active, step.operands))
        if len(active) != 1 or step.type.scalar.size != lane.size:
            break
        chain += active
        if step.opcode == "and" and (integer_of(step.operands[1]) or 0) & mantissa == mantissa:
            return chain
    return [operand]


def partial(
    b: Builder, trick: Instruction, index: int, chain: list[Value], lane: FloatType, scrambles: bool
) -> Term:
    """With respect to the last of `chain`, which is the `source` of an operand.

    If it `scrambles`, an `or` of two mantissas is NaN, as an `xor` always is.
    """
    view = float_view(trick.type, lane)

    def bits(value: Value) -> Term:
        return Term(b, b.reinterpret(value, view.like(types.integer(lane.bits))))

    def unit(value: Value) -> Term:
        """A signed power of two in proportion to the unit in the last place."""
        leading = bits(value) & -(1 << lane.mantissa_bits)
        subnormal = (leading & (1 << lane.bits - 1) - 1).equals(0)
        return Term(b, b.reinterpret(leading.where(subnormal, leading | 1 << lane.mantissa_bits).value, view))

    def through(step: Instruction, index: int, ratio: Term) -> Term:
        if step.opcode in ("add", "sub"):
            return -ratio if step.opcode == "sub" and index == 1 else ratio
        other = bits(step.operands[1 - index])
        if step.opcode == "and":
            return ratio.where((other & 1 << lane.mantissa_bits - 1).equals(0), 0)
        leading_half = (1 << lane.mantissa_bits) - (1 << lane.mantissa_bits // 2)
        plain = (other & leading_half).equals(0)
        if step.opcode == "or" and not (step is trick and scrambles):
            return ratio.where(~plain, 0)
        # An operand with no mantissa is only the other's mask. Two mantissas scramble each other.
        is_mask = (bits(step.operands[index]) & leading_half).equals(0)
        return ratio.where(~plain, ratio.constant(math.nan).where(is_mask, 0))

    ratio = unit(trick) / unit(chain[-1])
    for step, operand in pairwise(chain):
        assert isinstance(step, Instruction)
        ratio = through(step, step.operands.index(operand), ratio)
    return through(trick, index, ratio)
