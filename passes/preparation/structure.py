"""Puts control flow into the shape that the reverse sweep relies on.

Afterwards the graph is reducible and has no critical edge but back edges. One block, the last,
comes before every return. Each loop has one preheader and is left only from its one latch, and its
values are used outside only through phis in the block after it. Paths that never return, such as
those to `abort`, need no reverse and are exempt.
"""

from enzympy.analysis.cfg import Cfg, Loop, reach
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, poison
from enzympy.ir.module import Module
from enzympy.ir.types import I32
from enzympy.ir.values import Block, Function, Instruction, Value

Edge = tuple[Block, Block]


def isolate_invoke_targets(function: Function) -> None:
    """Give each invoke two successors of its own, so that its edges can be split like any others."""
    pads: dict[Block, tuple[Instruction, Instruction]] = {}
    for block in function.blocks.copy():
        if block.terminator.opcode != "invoke":
            continue
        normal, unwind = block.terminator.blocks
        edit.split_edge(block, normal)
        if unwind not in pads:
            shared = next(each for each in unwind if each.opcode == "landingpad")
            pads[unwind] = shared, unwind.insert(Instruction("phi", shared.type), unwind.first)
            shared.replace_with(pads[unwind][1])
            shared.unlink()
        shared, merged = pads[unwind]
        edges = merged.edges()
        merged.set_incoming([(poison(merged.type), block)])
        own = edit.split_edge(block, unwind)
        merged.set_incoming([*edges, (own.insert(shared.copy(), own.first), own)])


def split_critical_edges(function: Function) -> None:
    cfg = Cfg(function)
    for block in cfg.order:
        for source in cfg.predecessors[block] if len(cfg.predecessors[block]) > 1 else ():
            if len(source.successors) > 1 and not cfg.dominates(block, source):
                edit.split_edge(source, block)


def structure(module: Module, function: Function, exits: tuple[str, ...]) -> Block | None:
    """Returns the last block, or None if no terminator of the kinds in `exits` can be reached."""
    return _Restructuring(module, function).run(exits)


class _Restructuring:
    def __init__(self, module: Module, function: Function) -> None:
        self.function = function
        self.b = Builder(module, function.blocks[0])
        self.hubs: set[Block] = set()

    def run(self, exits: tuple[str, ...]) -> Block | None:
        ends = [block for block in self.function.blocks if block.terminator.opcode in exits]
        if not ends:
            return None
        last = self._merge_ends(ends)
        while (cfg := Cfg(self.function)).irreducible_edges:
            self._give_one_entry(cfg, *cfg.irreducible_edges[0])
        for depth in range(max((len(list(cfg.nest(loop.header))) for loop in cfg.loops), default=0), 0, -1):
            live = reach([last], cfg.predecessors.__getitem__)
            for loop in cfg.loops:
                if loop.header in live and len(list(cfg.nest(loop.header))) == depth:
                    self._give_one_exit(loop, live)
            cfg = Cfg(self.function)
        for loop in cfg.loops:
            entering = cfg.entering(loop)
            if len(entering) > 1:
                self._funnel([(block, loop.header) for block in entering])
        split_critical_edges(self.function)
        cfg = Cfg(self.function)
        if self.hubs:
            self._restore_dominance(cfg)
        self._close_loops(cfg, reach([last], cfg.predecessors.__getitem__))
        return last

    def _merge_ends(self, ends: list[Block]) -> Block:
        merged: dict[str, Block] = {}
        for end in ends:
            terminator = end.terminator
            if terminator.opcode not in merged:
                merged[terminator.opcode] = shared = self.function.add_block("return")
                shared.insert(
                    terminator.copy(self.b.phi(shared, value.type) for value in terminator.operands)
                )
            for phi, value in zip(merged[terminator.opcode].phis, terminator.operands, strict=True):
                phi.set_incoming([*phi.edges(), (value, end)])
            self.b.at(terminator).jump(merged[terminator.opcode])
            terminator.erase()
        if len(merged) == 1:
            return next(iter(merged.values()))
        last = self._funnel([(end, end.successors[0]) for end in ends])
        _remove_trivial(merged["ret"].phis)
        return last

    def _give_one_entry(self, cfg: Cfg, source: Block, target: Block) -> None:
        above = cfg.common_dominator([source, target])

        def inside(blocks: list[Block]) -> list[Block]:
            return [block for block in blocks if not cfg.dominates(block, above)]

        forward = reach([target], lambda block: inside(block.successors))
        cycle = [
            block for block in reach([target], lambda b: inside(cfg.predecessors[b])) if block in forward
        ]
        entries = [block for block in cycle if not set(cfg.predecessors[block]) <= set(cycle)]
        self._funnel([(source, entry) for entry in entries for source in cfg.predecessors[entry]])

    def _give_one_exit(self, loop: Loop, live: dict[Block, None]) -> None:
        exits = [(b, to) for b in loop.blocks for to in b.successors if to not in loop.blocks and to in live]
        if [source for source, _ in exits] == loop.latches and len(exits) == 1 and _is_two_way(exits[0][0]):
            return
        self._funnel([(latch, loop.header) for latch in loop.latches] + exits)

    def _funnel(self, edges: list[Edge]) -> Block:
        """Lead several edges through one new block, which sends each on to where it went."""
        b, hub = self.b, self.function.add_block("hub")
        self.hubs.add(hub)
        # An invoke's successors only jump on, so the edge after can stand for the edge to them.
        edges = [(t, t.successors[0]) if s.terminator.opcode == "invoke" else (s, t) for s, t in edges]
        edges = [(edit.split_edge(source, target), target) for source, target in edges]
        targets = list(dict.fromkeys(target for _, target in edges))
        dispatch = self.function.add_block("dispatch") if len(targets) > 1 else hub
        for target in targets:
            for phi in target.phis:
                moved = {s: phi.incoming(s) if t is target else poison(phi.type) for s, t in edges}
                merged = b.phi(hub, phi.type, [(value, source) for source, value in moved.items()])
                kept = [edge for edge in phi.edges() if edge[1] not in moved]
                phi.set_incoming([*kept, (merged, hub if target is targets[0] else dispatch)])
        for source, target in edges:
            source.retarget(target, hub)
        if len(targets) == 1:
            b.at_end(hub).jump(targets[0])
            return hub
        choice = b.phi(hub, I32, [(number(I32, targets.index(t) - 1), source) for source, t in edges])
        b.at_end(hub).branch(b.compare("eq", choice, -1), targets[0], dispatch)
        b.at_end(dispatch).switch(choice, targets[1:])
        return hub

    def _restore_dominance(self, cfg: Cfg) -> None:
        """Hubs add paths that are never taken. Values reach their uses along those as poison."""
        for value in self.function.instructions():
            home = value.blocks[0] if value.opcode == "invoke" else value.block
            uses = [
                use
                for use in edit.uses(value)
                if use.block is not value.block and not cfg.dominates(home, use.block)
            ]
            if not uses:
                continue
            top = cfg.common_dominator([home, *(block for _, _, block in uses)])
            while top in self.hubs:
                top = cfg.dominator[top]
            known: dict[Block, Value] = {top: poison(value.type), home: value}
            between = reach((b for _, _, b in uses), lambda b: () if b in known else cfg.predecessors[b])  # noqa: B023
            phis = {
                b: self.b.phi(b, value.type)
                for b in between
                if b not in known and len(cfg.predecessors[b]) > 1
            }
            known.update(phis)
            for block in (block for block in cfg.order if block in between and block not in known):
                known[block] = known[cfg.predecessors[block][0]]
            for block, phi in phis.items():
                phi.set_incoming(
                    (known[p], p)
                    for p in cfg.predecessors[block]
                    for _ in range(p.terminator.blocks.count(block))
                )
            for user, index, block in uses:
                user.set_operand(index, known[block])
            _remove_trivial(list(phis.values()))

    def _close_loops(self, cfg: Cfg, live: dict[Block, None]) -> None:
        for loop in reversed(cfg.loops):
            if loop.header not in live:
                continue
            (latch,) = loop.latches
            after = next(block for block in latch.successors if block is not loop.header)
            for value in (value for block in loop.blocks if cfg.loop_of[block] is loop for value in block):
                if uses := [
                    use for use in edit.uses(value) if use.block not in loop.blocks and use.block in live
                ]:
                    closed = self.b.phi(after, value.type, [(value, latch)])
                    for user, index, _ in uses:
                        user.set_operand(index, closed)


def _is_two_way(block: Block) -> bool:
    return block.terminator.opcode == "br"


def _remove_trivial(phis: list[Instruction]) -> None:
    remaining = set(phis)
    for phi in phis:
        if phi in remaining and len(sources := set(phi.operands) - {phi}) == 1:
            phis += phi.users
            remaining.remove(phi)
            phi.replace_with(sources.pop())
            phi.erase()
