"""Guesses how many machine instructions the derivative of a loop takes."""

import re
from collections.abc import Hashable, Iterable

from enzympy.analysis.addresses import linear_form, step_of
from enzympy.analysis.cfg import Cfg, Loop
from enzympy.analysis.induction import exit_test, induction_of
from enzympy.ir.constants import integer_of
from enzympy.ir.types import PTR, VectorType
from enzympy.ir.values import Block, Function, Instruction
from enzympy.passes.levers.unobserved import sum_chain
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.passes.widening import calls
from enzympy.rules import maths
from enzympy.runtime import elementary

INNER_TRIPS, OUTER_TRIPS = 40, 400
"""What loops are taken to run for."""


def register_size(function: Function) -> int:
    features = "".join(re.findall(r'"target-features"="([^"]*)"', function.suffix)).split(",")
    return 64 if "+avx512f" in features else 32 if "+avx" in features else 16


def trips(loop: Loop) -> int:
    test = exit_test(loop) if len(loop.latches) == 1 else None
    start, bound = (integer_of(test.start), integer_of(test.bound)) if test else (None, None)
    if test and start is not None and bound is not None:
        return abs((bound - start - test.offset) // test.step) + 1
    return INNER_TRIPS if loop.parent else OUTER_TRIPS


def is_regular(loop: Loop, may_reorder_sums: bool) -> bool:
    """Whether LLVM vectorises the derivative of a loop as it is."""
    offsets: dict[Hashable, int] = {}
    for each in loop.header:
        if each.opcode in ("load", "store"):
            form = linear_form(address_of(each))
            offset = form.pop(None, 0)
            is_dense = abs(step_of(form, loop)) == accessed(each).type.size
            if not is_dense or offsets.setdefault(frozenset(form.items()), offset) != offset:
                return False
        elif each.opcode == "phi" and not induction_of(each, loop):
            if not (may_reorder_sums and sum_chain(each, loop)):
                return False
        elif each.is_call and not calls.is_cheap(each):
            return False
    return len(loop.blocks) == 1


def has_rows(loads: Iterable[Instruction]) -> bool:
    """Whether most loads are of four or more neighbours, which LLVM joins into vectors as they are."""
    places = set[tuple[Hashable, float]]()
    for load in loads:
        form = linear_form(address_of(load))
        index = form.pop(None, 0) / load.type.size
        places.add((frozenset(form.items()), index))
    starts = [(row, index) for row, index in places if all((row, index + n) in places for n in range(4))]
    return 2 * len({(row, index + n) for row, index in starts for n in range(4)}) > len(places)


class Costs:
    def __init__(self, cfg: Cfg, register: int, inlines_libm: bool) -> None:
        self.cfg, self.register, self.inlines_libm = cfg, register, inlines_libm

    def own(self, loop: Loop) -> float:
        """Of one iteration without its inner loops. Half of the branches are taken to be skipped."""
        blocks = (block for block in loop.blocks if self.cfg.loop_of[block] is loop)
        return sum(self.of_block(b) / (1 if self.cfg.dominates(b, loop.latches[0]) else 2) for b in blocks)

    def of_block(self, block: Block) -> float:
        return sum(map(self._of, block))

    def _of(self, each: Instruction) -> float:
        opcode, type_ = each.opcode, accessed(each).type if each.opcode == "store" else each.type
        registers = -(-type_.size // self.register)
        if opcode in ("phi", "br", "ret"):
            return 4 if opcode == "br" and each.operands else 0
        if not type_.is_float:
            return 8 if opcode[1:] in ("div", "rem") else 4 if opcode == "select" and type_ is PTR else 0.7
        if opcode in ("insertelement", "extractelement"):
            return 3
        if opcode == "shufflevector":
            return 3 * max(1, each.operands[0].type.size // self.register - 1)
        name = maths.canonical_name(each.callee) if each.is_call else opcode
        if each.is_call and not calls.is_cheap(each) and "reduce" not in name:
            lanes = type_.count if isinstance(type_, VectorType) else 1
            return 40 * (registers if name in elementary.NAMES and self.inlines_libm else lanes)
        return registers * (10 if name in ("fdiv", "sqrt") else 3)
