"""Puts a loop that takes several iterations at a time in front of the loop that it stands for."""

from collections.abc import Callable

from enzympy.analysis.cfg import Loop
from enzympy.analysis.induction import exit_test, iterations
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.types import I64, PTR, VOID
from enzympy.ir.values import Block, Instruction, Value


class Strip:
    """The new loop starts at `header` and is left for `done`. Until `install`, nothing leads to it."""

    def __init__(
        self, b: Builder, loop: Loop, count: int, may_run: Callable[[Builder], Value] | None = None
    ) -> None:
        self.b, self.loop, self.count = b, loop, count
        self.entry, self.preheader, self.header, self.done, self._rest = (
            loop.header.function.add_block(name) for name in ("strips", "strips", "strip", "stripped", "rest")
        )
        test = exit_test(loop)
        assert test
        self._trips = iterations(b.at_end(self.entry), test)
        self._groups = b.binary("udiv", self._trips, count)
        runs = b.compare("ne", self._groups, 0)
        b.branch(b.binary("and", runs, may_run(b)) if may_run else runs, self.preheader, self._rest)
        b.at_end(self._rest).emit("unreachable", VOID)

    def close(self, b: Builder) -> None:
        """End an iteration of the new loop."""
        group = b.phi(self.header, I64)
        following = b.binary("add", group, 1, "nuw nsw")
        group.set_incoming([(zero(I64), self.preheader), (following, b.block)])
        b.branch(b.compare("eq", following, self._groups), self.done, self.header)
        self.b.at_end(self.preheader).jump(self.header)

    def results(self, last: Callable[[Value], Value]) -> dict[Value, Value]:
        """What `last` gives for each value that is used after an iteration of the old loop."""
        loop = self.loop
        carried = [phi.incoming(loop.latches[0]) for phi in loop.header.phis]
        used = (value for block in loop.blocks for value in block if self._later_uses(value))
        return {value: last(value) for value in dict.fromkeys([*carried, *used])}

    def _later_uses(self, value: Value) -> list[edit.Use]:
        return [use for use in edit.uses(value) if not self.loop.defines(use.user)]

    def install(self, entering: Block, results: dict[Value, Value]) -> None:
        """Run the new loop first, and leave the old one the iterations that remain."""
        b, header, (latch,), rest = self.b, self.loop.header, self.loop.latches, self._rest
        after = edit.split_edge(latch, next(to for to in latch.successors if to is not header))
        entering.retarget(header, self.entry)
        rest.terminator.erase()
        b.at_end(rest).jump(header)
        is_all = b.at_end(self.done).compare("eq", b.binary("urem", self._trips, self.count), 0)
        b.branch(is_all, after, rest)
        for phi in header.phis:
            start, following = phi.incoming(entering), phi.incoming(latch)
            resumed = b.phi(rest, phi.type, [(start, self.entry), (results[following], self.done)])
            phi.set_incoming([(resumed, rest), (following, latch)])
        for value in (value for value in results if self.loop.defines(value)):
            if uses := self._later_uses(value):
                merged = b.phi(after, value.type, [(value, latch), (results[value], self.done)])
                for user, index, _ in uses:
                    user.set_operand(index, merged)


def advanced(b: Builder, value: Value, distance: int, phi: Value) -> Value:
    """An induction variable some iterations on, with the promises that its own step makes."""
    assert isinstance(phi, Instruction)
    flags = " ".join(
        each.flags for each in phi.operands if isinstance(each, Instruction) and phi in each.operands
    )
    if value.type is PTR:
        return b.index(value, distance, flags="inbounds" * ("inbounds" in flags))
    return b.binary("add", value, distance, "nsw" * ("nsw" in flags))
