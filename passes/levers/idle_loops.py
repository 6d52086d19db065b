"""Skips the reverse of a loop whose results all have an adjoint of zero.

That is what becomes of a dot product that loses a `max`, or falls on the flat side of a ReLU.
"""

from enzympy.analysis.cfg import Loop
from enzympy.ir.types import DOUBLE, FLOAT
from enzympy.ir.values import Block, Instruction
from enzympy.passes.facts.purity import is_pure
from enzympy.passes.reverse.adjoints import ReverseSweep

MOST_RESULTS = 4


def guard(sweep: ReverseSweep, loop: Loop, start: Block, end: Block) -> Block:
    """Where to enter the reverse of a loop, which runs from `start` to `end`."""
    forward, b = sweep.forward, sweep.b
    body = [each for block in loop.blocks for each in forward.original[block]]
    active = [each for each in body if sweep.activities.is_active(each)]
    results = [each for each in active if any(user.block not in loop.blocks for user in each.users)]
    if (
        sweep.derivation.request.differentiable  # A zero may have a derivative.
        or sweep.width.count > 1
        or not 0 < len(results) <= MOST_RESULTS
        or any(each.type not in (FLOAT, DOUBLE) for each in results)
        or not all(_only_computes(sweep, each) for each in body)
        or loop in sweep.carrying
    ):
        return start
    test = sweep.new_block("reverse.idle", sweep.context[start])
    b.at_end(test)
    idle, *others = (b.compare("oeq", b.load(each.type, sweep.adjoints.slot(each)), 0) for each in results)
    for other in others:
        idle = b.binary("and", idle, other)
    b.branch(idle, end, start)
    return test


def _only_computes(sweep: ReverseSweep, each: Instruction) -> bool:
    forward = sweep.forward
    return each not in forward.calls and (each.opcode == "br" or is_pure(each) or forward.is_math(each))
