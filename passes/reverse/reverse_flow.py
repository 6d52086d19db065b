"""Links the reverse blocks, so that control retraces the forward path.

Where paths merge, the reverse sweep tests the condition that parted them, or else a number that
the forward sweep notes. A loop counts its iterations down. Blocks and loops with no adjoint work
are skipped, so nothing is saved for them.
"""

from typing import NamedTuple

from enzympy.analysis.cfg import Loop
from enzympy.ir import edit
from enzympy.ir.constants import number
from enzympy.ir.types import I1, I8, I32, I64
from enzympy.ir.values import Block, Instruction, Value
from enzympy.passes.levers import idle_loops
from enzympy.passes.levers.fusion import Splice
from enzympy.passes.reverse.adjoints import ReverseSweep


class ReverseLoop(NamedTuple):
    preheader: Block
    header: Block
    test: Block
    """Reached after each iteration."""
    back_edge: Block
    iteration: Instruction
    """The number of the forward iteration that is being reversed."""


class ReverseFlow:
    def __init__(self, sweep: ReverseSweep, skips_idle_loops: bool, splices: list[Splice]) -> None:
        self._splices = {each.loop: each for each in splices}
        self._skips_idle_loops = skips_idle_loops
        self.sweep, self.cfg, self.b = sweep, sweep.cfg, sweep.b
        self.loops: dict[Loop, ReverseLoop] = {}
        self._start: dict[Block, Block] = {}
        """Where the reverse of a block, or else the first work before it, begins."""
        self._selectors: dict[Block, Value] = {}

    def link(self) -> None:
        sweep, b = self.sweep, self.b
        for block in (block for block in self.cfg.order if block in sweep.live):
            before, body = self._before(block), sweep.bodies[block]
            self._start[block] = body if body.first else before
            b.at_end(body).jump(before)
        for loop, reverse in self.loops.items():
            b.at_end(reverse.header).jump(self._start[loop.latches[0]])
        for loop, splice in self._splices.items():
            splice.link(self._start[loop.latches[0]], self._start[splice.preheader])
        b.at_end(sweep.entry).jump(self._start[sweep.last] if sweep.last else sweep.exit)
        for block in sweep.back_edges.values():
            if not block.first:
                b.at_end(block).jump(sweep.exit)
        edit.keep_blocks(sweep.function, type(self.cfg)(sweep.function).order)

    def _before(self, block: Block) -> Block:
        """Where to go once a block has been reversed."""
        predecessors, loop = self.cfg.predecessors[block], self.cfg.loop_of[block]
        if not predecessors:
            return self.sweep.exit
        if loop and block is loop.header and loop in self._splices:
            return self._splices[loop].end
        if loop and block is loop.header:
            outside = self._start[self.cfg.entering(loop)[0]]
            bodies = [self.sweep.back_edges[loop], *(self.sweep.bodies[each] for each in loop.blocks)]
            return self._reverse_loop(loop, outside).test if any(body.first for body in bodies) else outside
        left = self.cfg.loop_of[predecessors[0]]
        if left and not loop and left in self._splices:
            return self._splices[left].place
        if left and left is not loop and left in self.loops:
            start, end = self.loops[left].preheader, self._start[self.cfg.entering(left)[0]]
            return idle_loops.guard(self.sweep, left, start, end) if self._skips_idle_loops else start
        return self._choose(block, predecessors)

    def _reverse_loop(self, loop: Loop, outside: Block) -> ReverseLoop:
        sweep, b, counting = self.sweep, self.b, self.sweep.forward.count(loop)
        preheader = sweep.new_block("reverse.loop", counting.after)
        header, test = (sweep.new_block(name, loop.header) for name in ("reverse.iteration", "reverse.next"))
        back_edge, index = sweep.back_edges[loop], b.phi(header, I64)
        last = b.at_end(preheader).binary("sub", counting.trips, 1, "nuw nsw")
        self._note_time(last, counting.after)
        b.jump(header)
        b.at_end(test).branch(b.compare("eq", index, 0), outside, back_edge)
        index.set_incoming(
            [(last, preheader), (b.at_end(back_edge).binary("sub", index, 1, "nuw nsw"), back_edge)]
        )
        b.jump(header)
        self.loops[loop] = ReverseLoop(preheader, header, test, back_edge, index)
        return self.loops[loop]

    def _note_time(self, instruction: Value, block: Block) -> None:
        assert isinstance(instruction, Instruction)
        self.sweep.times[instruction] = self.sweep.forward.times[self.sweep.forward.original[block][0]]

    def _choose(self, merge: Block, sources: list[Block]) -> Block:
        """A block that goes on to the reverse of whichever source was taken."""
        if len({self._start[source] for source in sources}) == 1:
            return self._start[sources[0]]
        fork, chooser = self.cfg.common_dominator(sources), self.sweep.new_block("reverse.choice", merge)
        arms = {
            arm: [source for source in sources if self.cfg.dominates(arm, source)]
            for arm in fork.successors
            if len(self.cfg.predecessors[arm]) == 1
        }
        repeatable = (
            fork.terminator.opcode in ("br", "switch") and self.cfg.loop_of[fork] is self.cfg.loop_of[merge]
        )
        if repeatable and sum(map(len, arms.values())) == len(sources):
            targets = {arm: self._choose(merge, taken) for arm, taken in arms.items() if taken}
            branch = chooser.insert(fork.terminator.copy())
            branch.blocks = [targets.get(arm) or next(iter(targets.values())) for arm in branch.blocks]
        else:
            every = self.cfg.predecessors[merge]
            self.b.at_end(chooser).switch(self._selector(merge), [self._start[source] for source in every])
        self._note_time(chooser.terminator, merge)
        return chooser

    def _selector(self, merge: Block) -> Value:
        if merge not in self._selectors:
            sources = self.cfg.predecessors[merge]
            type_ = I1 if len(sources) == 2 else I8 if len(sources) < 128 else I32
            self._selectors[merge] = self.b.phi(
                merge, type_, [(number(type_, n), s) for n, s in enumerate(sources)]
            )
        return self._selectors[merge]
