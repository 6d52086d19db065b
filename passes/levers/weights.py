"""Finds the sums whose adjoint is known before they are computed.

    for (...) total += f(i) ;  return total / n      =>      each term has the adjoint seed / n

A backward analysis of the root gives each value the factors by which every path carries it into the result.
"""

from enzympy.analysis.cfg import Loop
from enzympy.ir.values import Block, Instruction, Value
from enzympy.passes.levers.unobserved import separable_sum
from enzympy.passes.reverse.augment import AugmentedSweep

Weight = tuple[tuple[str, Value], ...]
"""What the seed has to be multiplied or divided by."""
Weights = dict[Value, Weight | None]
"""None stands for one that is not known, and a missing value has none."""


def weights_of_sums(sweep: AugmentedSweep) -> dict[Loop, Weights]:
    """For each outermost loop, the weights of the values that leave it."""
    cfg, entering, found = sweep.cfg, dict[Block, Weights](), dict[Loop, Weights]()
    for block in (block for block in reversed(cfg.order) if block in sweep.live):
        loop = [None, *cfg.nest(block)][-1]
        if loop and block is not loop.header:
            continue
        last = loop.latches[0] if loop else block
        ways = [_along(last, to, entering[to]) for to in last.successors if to in entering]
        if block.terminator.opcode == "ret":
            ways = [dict.fromkeys(block.terminator.operands, ())]
        weights: Weights = {
            value: weight if all(value in way and way[value] == weight for way in ways) else None
            for way in ways
            for value, weight in way.items()
        }
        if loop:
            found[loop] = {value: weight for value, weight in weights.items() if loop.defines(value)}
            _through_loop(sweep, loop, weights)
        for each in () if loop else reversed(sweep.original[block]):
            _through(sweep, each, weights)
        entering[block] = weights
    return found


def _pass(weights: Weights, value: Value, weight: Weight | None) -> None:
    weights[value] = None if value in weights else weight


def _along(source: Block, target: Block, weights: Weights) -> Weights:
    earlier: Weights = {}
    for value, weight in weights.items():
        is_phi = isinstance(value, Instruction) and value.opcode == "phi" and value.block is target
        _pass(earlier, value.incoming(source) if isinstance(value, Instruction) and is_phi else value, weight)
    return earlier


def _through_loop(sweep: AugmentedSweep, loop: Loop, weights: Weights) -> None:
    phis = [phi for phi in loop.header.phis if sweep.activities.is_active(phi)]
    starts = {
        phi: weights.get(phi.incoming(loop.latches[0])) if separable_sum(phi, loop) else None for phi in phis
    }
    for each in (each for block in loop.blocks for each in sweep.original[block]):
        weights.pop(each, None)
        for operand in () if each in starts else each.operands:
            if sweep.activities.is_active(operand) and not loop.defines(operand):
                weights[operand] = None
    weights.update(starts.items())


def _through(sweep: AugmentedSweep, each: Instruction, weights: Weights) -> None:
    if each.opcode in ("phi", "ret", "fcmp"):
        return
    weight, effects = weights.pop(each, None), sweep.program.effects(each)
    name, operands = effects.name if effects else "", each.arguments if each.is_call else each.operands
    for index, operand in enumerate(operands):
        factors: Weight | None = None
        if name in ("fadd", "vector.reduce.fadd") or (name, index) in (("fsub", 0), ("fmuladd", 2)):
            factors = ()
        elif name in ("fmul", "fmuladd") or (name, index) == ("fdiv", 0):
            is_scalar = each.type.scalar is each.type  # All lanes of a vector must weigh the same.
            factors = (("fdiv" if name == "fdiv" else "fmul", operands[1 - index]),) if is_scalar else None
        if sweep.activities.is_active(operand):
            _pass(weights, operand, None if weight is None or factors is None else weight + factors)
