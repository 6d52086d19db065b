"""Saves a division for each quotient that is only added to a result that nobody asked for.

    energy += q / r      =>      energy += q * (1 / r)

The sum is never computed, and the derivative needs the reciprocal anyway. Forward mode is left alone,
since the tangent of the reciprocal may overflow or underflow where that of the quotient does not.
"""

from enzympy.ir.builder import Builder
from enzympy.ir.values import Constant, Instruction, Value
from enzympy.passes.preparation.program import Program
from enzympy.passes.request import Mode


def split_quotients(program: Program) -> None:
    request, body = program.request, program.root.instructions()
    if request.returns_primal or request.mode is not Mode.REVERSE:
        return
    pending = [operand for each in body for operand in _needs(program, each)]
    needed = set[Value]()
    while pending:
        if isinstance(value := pending.pop(), Instruction) and value not in needed:
            needed.add(value)
            pending += value.operands
    for quotient in (each for each in body if each.opcode == "fdiv" and each not in needed):
        numerator, denominator = quotient.operands
        if not isinstance(numerator, Constant):
            b = Builder(program.module, quotient.block, quotient)
            quotient.replace_with(product := b.mul(numerator, b.binary("fdiv", 1, denominator)))
            assert isinstance(product, Instruction)
            product.metadata = {kind: node for kind, node in quotient.metadata.items() if kind == "dbg"}
            quotient.erase()


def _needs(program: Program, user: Instruction) -> list[Value]:
    """The operands whose values matter even if that of the user does not."""
    effects = program.effects(user)
    name = effects.name if effects else user.opcode
    if name in ("fadd", "fsub", "fneg", "fpext", "fptrunc", "vector.reduce.fadd", "phi", "ret"):
        return []
    if name in ("fmul", "fmuladd"):
        return [] if any(isinstance(each, Constant) for each in user.operands[:2]) else user.operands[:2]
    return user.operands[:1] if name == "select" else user.operands
