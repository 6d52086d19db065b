"""Predecessors, dominators and loops of a function."""

from collections.abc import Callable, Iterable, Iterator

from enzympy.ir.values import Block, Function, Instruction, Value


class Loop:
    def __init__(self, header: Block, latches: list[Block]) -> None:
        self.header, self.latches = header, latches
        self.blocks: dict[Block, None] = {}
        """Including those of inner loops, in the order of `Cfg.order`."""
        self.parent: Loop | None = None

    def defines(self, value: Value) -> bool:
        return isinstance(value, Instruction) and value.block in self.blocks

    def dependents(self, sources: Iterable[Instruction]) -> set[Value]:
        """These values, and those of the loop that are computed from them."""
        pending = list(sources)
        found = set[Value](pending)
        for value in pending:
            pending += (fresh := [user for user in value.users if self.defines(user) and user not in found])
            found.update(fresh)
        return found


def reach(starts: Iterable[Block], neighbours: Callable[[Block], Iterable[Block]]) -> dict[Block, None]:
    found = dict.fromkeys(starts)
    pending = list(found)
    while pending:
        for block in neighbours(pending.pop()):
            if block not in found:
                found[block] = None
                pending.append(block)
    return found


class Cfg:
    """A snapshot of the control flow: make a new one after changing any edge."""

    def __init__(self, function: Function) -> None:
        self.order = _reverse_postorder(function.blocks[0])
        """Reachable blocks. Definitions come before their uses, and each loop is contiguous."""
        self._rank = {block: rank for rank, block in enumerate(self.order)}
        self.predecessors: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order:
            for successor in block.successors:
                self.predecessors[successor].append(block)
        self.dominator: dict[Block, Block] = {self.order[0]: self.order[0]}
        self._find_dominators()
        self.irreducible_edges: list[tuple[Block, Block]] = []
        self.loops: list[Loop] = []
        """Outer loops first."""
        self.loop_of: dict[Block, Loop | None] = dict.fromkeys(self.order)
        self._find_loops()

    def _find_dominators(self) -> None:
        changed = True
        while changed:
            changed = False
            for block in self.order[1:]:
                found = self.common_dominator(p for p in self.predecessors[block] if p in self.dominator)
                changed |= self.dominator.get(block) is not found
                self.dominator[block] = found
        # Number the tree so that each subtree is an interval.
        self._size = dict.fromkeys(self.order, 1)
        for block in self.order[:0:-1]:
            self._size[self.dominator[block]] += self._size[block]
        self._start, free = {self.order[0]: 0}, {self.order[0]: 1}
        for block in self.order[1:]:
            self._start[block] = free[self.dominator[block]]
            free[self.dominator[block]] += self._size[block]
            free[block] = self._start[block] + 1

    def _find_loops(self) -> None:
        for header in self.order:
            sources = [p for p in self.predecessors[header] if self._rank[p] >= self._rank[header]]
            self.irreducible_edges += [(p, header) for p in sources if not self.dominates(header, p)]
            if latches := [p for p in sources if self.dominates(header, p)]:
                self._add_loop(Loop(header, latches))
        self.order.sort(
            key=lambda b: [self._rank[each] for each in (b, *(x.header for x in self.nest(b)))][::-1]
        )
        for block in self.order:
            for loop in self.nest(block):
                loop.blocks[block] = None

    def _add_loop(self, loop: Loop) -> None:
        loop.parent = self.loop_of[loop.header]
        self.loops.append(loop)
        for block in reach(loop.latches, lambda b: () if b is loop.header else self.predecessors[b]):
            self.loop_of[block] = loop

    def nest(self, block: Block) -> Iterator[Loop]:
        """The loops around a block, innermost first."""
        loop = self.loop_of[block]
        while loop:
            yield loop
            loop = loop.parent

    def dominates(self, first: Block, second: Block) -> bool:
        return 0 <= self._start[second] - self._start[first] < self._size[first]

    def common_dominator(self, blocks: Iterable[Block]) -> Block:
        found, *others = blocks
        for other in others:
            while found is not other:
                if self._rank[found] > self._rank[other]:
                    found = self.dominator[found]
                else:
                    other = self.dominator[other]
        return found

    def entering(self, loop: Loop) -> list[Block]:
        return [block for block in self.predecessors[loop.header] if block not in loop.blocks]

    def leading_to(self, *opcodes: str) -> dict[Block, None]:
        """The blocks from which a terminator of these kinds can be reached."""
        ends = (block for block in self.order if block.terminator.opcode in opcodes)
        return reach(ends, self.predecessors.__getitem__)


def _reverse_postorder(entry: Block) -> list[Block]:
    order, seen, stack = [], {entry}, [(entry, entry.successors)]
    while stack:
        unvisited = stack[-1][1]
        if not unvisited:
            order.append(stack.pop()[0])
        elif (successor := unvisited.pop()) not in seen:
            seen.add(successor)
            stack.append((successor, successor.successors))
    return order[::-1]
