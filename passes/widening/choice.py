"""Chooses the loops to widen. Each is written out on trial, and its cost compared with the old one's."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from enzympy.analysis.cfg import Cfg, Loop
from enzympy.analysis.induction import exit_test
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.types import DOUBLE, FLOAT, VOID, VectorType
from enzympy.ir.values import Block, Function, Instruction
from enzympy.passes.facts.purity import is_ordered, is_pure
from enzympy.passes.levers.strips import Strip
from enzympy.passes.preparation.program import Program
from enzympy.passes.request import Mode
from enzympy.passes.widening import calls, costs
from enzympy.passes.widening.costs import Costs
from enzympy.passes.widening.emit import Emitter
from enzympy.passes.widening.schedule import Schedule
from enzympy.passes.widening.survey import Survey
from enzympy.rules.library import Role

LARGEST_LOOP, LARGEST_PROGRAM, MOST_ADDED = 600, 20_000, 6000
"""In instructions, since the derivative of what is added takes time to make."""
SMALL_LOOP = 60
"""Up to this size, an inner loop gets a narrower copy too, for the iterations that the wide one leaves."""
FEWEST_LANES, MOST_LANES = 4, 8
WORTH_IT = 0.8
"""The share of its cost to which a loop must shrink."""
GAIN_OF_ROWS = 2.5


class Choice(NamedTuple):
    header: Block
    lanes: int


class Plan(NamedTuple):
    cost: float
    """Of one iteration of the loop as it was written."""
    choices: list[Choice]


class Widener:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._room = MOST_ADDED if len(program.as_parsed) <= LARGEST_PROGRAM else 0

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.program)

    def widen(self, function: Function) -> None:
        self.function, self.cfg, self.register = function, Cfg(function), costs.register_size(function)
        outermost = [loop for loop in self.cfg.loops if not loop.parent]
        for header, count in [choice for loop in outermost for choice in self._best(loop).choices]:
            self.cfg = Cfg(function)
            loop = self.cfg.loop_of[header]
            if loop and self._room > 0:
                self._install(loop, count)

    def _best(self, loop: Loop) -> Plan:
        cost, choices = Costs(self.cfg, self.register, False).own(loop), list[Choice]()
        if costs.is_regular(loop, self.program.request.mode is not Mode.FORWARD):
            return Plan(1.5 * cost * DOUBLE.size / self.register, [])
        inner = [each for each in self.cfg.loops if each.parent is loop]
        for each, plan in zip(inner, map(self._best, inner), strict=True):
            cost, choices = cost + plan.cost * costs.trips(each), choices + plan.choices
        body = [each for block in loop.blocks for each in block]
        if not self._fits(loop, body):
            return Plan(cost, choices)
        moving = loop.dependents(loop.header.phis) if inner else ()
        loads = (i for i in body if i.opcode == "load" and i in moving and self.survey.is_active(i))
        limit = WORTH_IT * cost / (GAIN_OF_ROWS if costs.has_rows(loads) else 1)
        widest = self.register // (DOUBLE if any(each.type is DOUBLE for each in body) else FLOAT).size
        counts = dict.fromkeys([FEWEST_LANES, max(FEWEST_LANES, min(widest, MOST_LANES))])
        plans = (self._plan(loop, count, cost, len(body)) for count in counts if count <= costs.trips(loop))
        best = min(plans, key=lambda plan: plan.cost)
        return best if best.cost < limit else Plan(cost, choices)

    def _plan(self, loop: Loop, count: int, old_cost: float, size: int) -> Plan:
        trips, choices = costs.trips(loop), [Choice(loop.header, count)]
        left = trips % count if trips < costs.INNER_TRIPS else count / 2
        if loop.parent and left >= FEWEST_LANES and size <= SMALL_LOOP:
            left, choices = left / 2, [*choices, Choice(loop.header, FEWEST_LANES)]
        once, each = self._trial(loop, count)
        return Plan(each / count + (once + old_cost * left) / trips, choices)

    def _fits(self, loop: Loop, body: list[Instruction]) -> bool:
        cfg = self.cfg
        for each in (each for each in cfg.loops if each.header in loop.blocks):
            exits = [block for block in each.blocks for to in block.successors if to not in each.blocks]
            if exits != each.latches or len(exits) != 1 or len(cfg.entering(each)) != 1:
                return False
        return (
            bool(self._room > 0 and len(body) <= LARGEST_LOOP and exit_test(loop))
            and not any(source in loop.blocks for source, _ in cfg.irreducible_edges)
            and costs.trips(loop) >= FEWEST_LANES
            and all(self._is_plain(each, loop) for each in body)
            and any(self.program.role(each) is Role.MATH for each in body)
            and self._has_only_active_floats(body)
        )

    def _has_only_active_floats(self, body: list[Instruction]) -> bool:
        """Floats that travel as integers are better understood one by one."""
        active = filter(self.survey.is_active, body)
        return {leaf.is_float for each in active for _, _, leaf in each.type.leaves()} == {True}

    def _is_plain(self, each: Instruction, loop: Loop) -> bool:
        if each.opcode == "store":
            return not is_ordered(each) and self.cfg.loop_of[each.block] is loop
        if each.opcode in ("alloca", "invoke") or each in self.program.targets:
            return False
        if each.is_call and self.program.role(each) is Role.MATH:
            return is_pure(each) or "__errno_location" not in self.program.module.symbols
        return each.opcode == "br" or (is_pure(each) and (not each.is_call or calls.is_cheap(each)))

    @contextmanager
    def _written(self, loop: Loop, count: int) -> Iterator[Emitter | None]:
        """Writes the new loop at the end of the function. Whatever the caller leaves unused is dropped."""
        schedule, old = Schedule(self.program, self.survey, self.cfg, loop, count), len(self.function.blocks)
        emitter = None
        if tasks := schedule.tasks():
            b = Builder(self.program.module, loop.header)
            emitter = Emitter(self.program, schedule, Strip(b, loop, count, schedule.dependences.are_apart))
            emitter.run(tasks)
        schedule.flat.discard()
        yield emitter
        edit.remove_unused((each for block in self.function.blocks[old:] for each in block), is_pure)

    def _trial(self, loop: Loop, count: int) -> tuple[float, float]:
        """What a widened loop costs to enter, and for each round."""
        blocks, old = self.function.blocks, len(self.function.blocks)
        with self._written(loop, count) as emitter:
            if not emitter:
                return 0, float("inf")
            Builder(self.program.module, emitter.strip.done).emit("ret", VOID, *emitter.results.values())
        trial = Function("", VOID, [])
        trial.blocks, blocks[old:] = blocks[old:], []
        cfg = Cfg(trial)
        measure, weights = Costs(cfg, self.register, self.survey.is_unobserved), dict[Loop | None, float]()
        for each in cfg.loops:
            weights[each] = weights[each.parent] * costs.trips(each) if each.parent else 1
        once = sum(measure.of_block(block) for block in cfg.order if not cfg.loop_of[block])
        round_ = sum(measure.own(each) * weights[each] for each in cfg.loops)
        has_vectors = any(isinstance(each.type, VectorType) for each in trial.instructions())
        for instruction in trial.instructions():
            instruction.set_operands(())
        return once, round_ if has_vectors else float("inf")

    def _install(self, loop: Loop, count: int) -> None:
        old = len(self.function.blocks)
        with self._written(loop, count) as emitter:
            if emitter:
                emitter.strip.install(self.cfg.entering(loop)[0], emitter.results)
                self.program.undisturbed.update(emitter.undisturbed)
                self.program.widened.update({loop.header: 1, emitter.strip.header: count})
        self._room -= sum(1 for block in self.function.blocks[old:] for _ in block)
