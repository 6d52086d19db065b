"""Turns the body of a loop into straight code. Each step has a guard, which says whether it counts.

    if (c) x = f(*p) ;  else x = y      =>      [c] v = load p ;  [c] w = f(v) ;  x = c ? w : y

The steps are copies that belong to no function. An inner loop stays a loop. If the lanes may leave it at
different times, it runs until the last has, and keeps what each had when it left.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from enzympy.analysis.cfg import Cfg, Loop, reach
from enzympy.analysis.induction import NEGATED
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.module import Module
from enzympy.ir.types import I1
from enzympy.ir.values import Block, Instruction, Value

ALWAYS = number(I1, 1)


@dataclass(eq=False)
class Nest:
    """A flattened loop. Each phi has its first value, and then its next."""

    loop: Loop
    guard: Value
    """The guard of the steps that every iteration takes. It holds in some lane."""
    phis: list[Instruction] = field(default_factory=list)
    steps: "list[Step]" = field(default_factory=list)
    again: Value = ALWAYS

    def instructions(self) -> Iterator[Instruction]:
        yield from self.phis
        for step in self.steps:
            yield from step.instructions() if isinstance(step, Nest) else [step]

    def nests(self) -> "Iterator[Nest]":
        for step in (step for step in self.steps if isinstance(step, Nest)):
            yield from (step, *step.nests())


Step = Instruction | Nest


class Flattened:
    def __init__(self, module: Module, cfg: Cfg, loop: Loop, divergent: Collection[Loop]) -> None:
        self.cfg, self.divergent = cfg, divergent
        self.b = Builder(module, Block(loop.header.function))
        self.copies: dict[Value, Value] = {}
        self.originals: dict[Instruction, Instruction] = {}
        self.guards: dict[Step, Value] = {}
        self._conditions: dict[Block, Value] = {}
        self.nest = self._nest(loop, ALWAYS)

    def discard(self) -> None:
        for each in self.b.block:
            each.erase()

    def _copy_of(self, value: Value) -> Value:
        return self.copies.get(value, value)

    def _nest(self, loop: Loop, guard: Value) -> Nest:
        nest, (latch,), (entering,) = Nest(loop, guard), loop.latches, self.cfg.entering(loop)
        if loop in self.divergent:
            nest.guard = self._phi(nest, guard)
        for phi in loop.header.phis:
            self.copies[phi] = copy = self._phi(nest, self._copy_of(phi.incoming(entering)))
            self.originals[copy] = phi
        for block in loop.blocks:
            inner = self.cfg.loop_of[block]
            if inner is loop:
                self._block(nest, block)
            elif inner and inner.parent is loop and inner.header is block:
                condition = self._condition(nest, block, self.cfg.entering(inner))
                nest.steps.append(step := self._nest(inner, condition))
                self.guards[step] = self._conditions[inner.latches[0]] = condition
        for phi, copy in zip(loop.header.phis, nest.phis[loop in self.divergent :], strict=True):
            copy.set_operands([*copy.operands, self._copy_of(phi.incoming(latch))])
        nest.again = self._taken(nest, latch, loop.header)
        if loop in self.divergent:
            self._keep_results(nest)
        return nest

    def _phi(self, nest: Nest, first: Value) -> Instruction:
        nest.phis.append(self.b.emit("phi", first.type, first))
        return nest.phis[-1]

    def _add(self, nest: Nest, step: Value, guard: Value = ALWAYS) -> Value:
        assert isinstance(step, Instruction)
        nest.steps.append(step)
        self.guards[step] = nest.guard if guard is ALWAYS else guard
        return step

    def _keep_results(self, nest: Nest) -> None:
        loop, alive = nest.loop, nest.phis[0]
        nest.again = self._both(nest, alive, nest.again)
        alive.set_operands([*alive.operands, nest.again])
        for value in (each for block in loop.blocks for each in block):
            if not all(map(loop.defines, value.users)):
                starts = (phi.operands[0] for phi in nest.phis if phi.operands[1:] == [self.copies[value]])
                kept = self._phi(nest, next(starts, zero(value.type)))
                self.copies[value] = self._add(nest, self.b.select(alive, self.copies[value], kept))
                kept.set_operands([*kept.operands, self.copies[value]])

    def _block(self, nest: Nest, block: Block) -> None:
        sources = self.cfg.predecessors[block]
        guard = self._conditions[block] = self._condition(nest, block, sources)
        for phi in block.phis if block is not nest.loop.header else ():
            merged = self._copy_of(phi.incoming(sources[0]))
            for source in sources[1:]:
                arrives, value = self._edge(nest, source, block), self._copy_of(phi.incoming(source))
                merged = merged if value is merged else self._add(nest, self.b.select(arrives, value, merged))
            self.copies[phi] = merged
        for each in (each for each in block if each.opcode not in ("phi", "br")):
            copy = self.b.insert(each.copy(map(self._copy_of, each.operands)))
            self.copies[each], self.originals[copy] = self._add(nest, copy, guard), each

    def _condition(self, nest: Nest, block: Block, sources: list[Block]) -> Value:
        """Whether an iteration comes to a block."""
        (latch,), above = nest.loop.latches, self.cfg.dominator[block]
        if self.cfg.dominates(block, latch):
            return nest.guard
        if latch not in reach([above], lambda each: () if each in (block, latch) else each.successors):
            return self._conditions[above]
        condition = self._edge(nest, sources[0], block)
        for source in sources[1:]:
            condition = self._add(nest, self.b.binary("or", condition, self._edge(nest, source, block)))
        return condition

    def _edge(self, nest: Nest, source: Block, target: Block) -> Value:
        leaves_loop = self.cfg.loop_of[source] is not nest.loop
        taken = ALWAYS if leaves_loop else self._taken(nest, source, target)
        return self._both(nest, self._conditions[source], taken)

    def _taken(self, nest: Nest, source: Block, target: Block) -> Value:
        if len(source.successors) == 1:
            return ALWAYS
        test = self._copy_of(source.terminator.operands[0])
        if source.successors[0] is target:
            return test
        if isinstance(test, Instruction) and test.opcode == "icmp":  # It may show how often a loop runs.
            relation = test.predicate[:-2] + NEGATED[test.predicate[-2:]]
            return self._add(nest, self.b.compare(relation, *test.operands))
        return self._add(nest, self.b.binary("xor", test, 1))

    def _both(self, nest: Nest, first: Value, second: Value) -> Value:
        """A select, since the second may be poison where the first does not hold."""
        if ALWAYS in (first, second):
            return second if first is ALWAYS else first
        return self._add(nest, self.b.select(first, second, 0))
