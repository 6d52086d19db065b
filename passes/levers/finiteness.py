"""Finds the values that have to be finite for the result to be, so that products with them need no mask.

A mask keeps an infinite or NaN partial from spoiling a zero adjoint. If that partial would make the
function's result infinite or NaN as well, there is no derivative to spoil.
"""

from enzympy.analysis.cfg import Cfg
from enzympy.ir.types import FloatType
from enzympy.ir.values import Block, Instruction, Value
from enzympy.passes.preparation.program import Program
from enzympy.passes.request import Activity, Mode
from enzympy.rules.library import Role

_PLAIN = ("fadd", "fsub", "fmul", "fneg", "fpext", "fptrunc", "fmuladd", "fma", "fabs", "sin", "cos")
"""Where these are finite, so are their operands and their partials."""


def surely_finite(program: Program) -> set[Value]:
    """A backward analysis of the root: what every path from a value's definition carries into the result."""
    request, root = program.request, program.root
    is_scalar = request.result is Activity.OUT and isinstance(root.result, FloatType)
    if request.mode is not Mode.REVERSE or not is_scalar or request.differentiable:
        return set()
    cfg, before = Cfg(root), None
    entering: dict[Block, set[Value]] = {}
    """A block that is missing has not been seen to return."""
    found: set[Value] = set()
    while before != entering:
        before, found = entering.copy(), set()
        for block in reversed(cfg.order):
            ways = [_along(block, to, entering[to]) for to in block.successors if to in entering]
            if block.terminator.opcode == "ret":
                ways = [set(block.terminator.operands)]
            if ways:
                entering[block] = _through(program, block, set.intersection(*ways), found)
    return found | entering.get(cfg.order[0], set())


def _along(source: Block, target: Block, values: set[Value]) -> set[Value]:
    phis = set[Value](target.phis)
    return {
        each.incoming(source) if isinstance(each, Instruction) and each in phis else each for each in values
    }


def _through(program: Program, block: Block, values: set[Value], found: set[Value]) -> set[Value]:
    for each in reversed(list(block)):
        if each in values:
            found.add(each)
            if each.opcode != "phi":
                values.remove(each)
                values.update(_spread_by(program, each))
    return values


def _spread_by(program: Program, each: Instruction) -> list[Value]:
    effects = program.effects(each)
    name = effects.name if effects and effects.role is Role.MATH else ""
    if name in (*_PLAIN, "sqrt", "log", "vector.reduce.fadd"):
        return each.arguments if each.is_call else each.operands
    return each.operands[:1] if name == "fdiv" else []


def needs_no_mask(program: Program, finite: set[Value], at: Instruction, partial: Value) -> bool:
    effects = program.effects(at)
    if isinstance(partial, Instruction) and partial.opcode == "fneg":
        partial = partial.operands[0]
    return partial in finite or (at in finite and bool(effects and effects.name in _PLAIN))
