"""The three places at which checkpointing enters reverse mode."""

from enzympy.ir.values import Function
from enzympy.passes.checkpoints.choice import Chosen
from enzympy.passes.checkpoints.replay import Replay
from enzympy.passes.checkpoints.watching import Watcher
from enzympy.passes.reverse.overwrites import Overwrites, Undo
from enzympy.passes.reverse.reverse_flow import ReverseFlow
from enzympy.passes.reverse.taping import Taping


class Checkpointing:
    """Made before the sweeps change anything."""

    def __init__(self, overwrites: Overwrites, chosen: list[Chosen]) -> None:
        self.overwrites, self.chosen = overwrites, chosen
        self.watcher = Watcher(overwrites, self.chosen)
        self.replays: list[Replay] = []

    def locals_to_keep(self) -> int:
        lasting, writes = set(self.watcher.lasting), enumerate(self.overwrites.writes)
        return sum(1 << n for n, write in writes if write.undo is Undo.KEEP and write.instruction in lasting)

    def ask_for_inputs(self, flows: dict[Function, ReverseFlow]) -> None:
        for each in self.chosen:
            if each.loop in (flow := flows[each.function]).loops:
                flow.sweep.forward.checkpointed.append(each.loop)
                self.replays.append(Replay(flow, each))

    def finish(self, tapings: dict[Function, Taping]) -> list[Function]:
        """Returns the functions that it made or changed, other than the derivatives."""
        links = {loop: link for taping in tapings.values() for loop, link in taping.links.items()}
        for replay in (each for each in self.replays if each.loop not in links):
            replay.cancel()  # Its loop has no tape.
        if not (replays := [each for each in self.replays if each.loop in links]):
            return []
        self.watcher.watch()
        functions = [each.copy_loop(links[each.loop][0]) for each in replays]
        for replay in replays:
            replay.finish(*links[replay.loop], self.watcher.whole)
        return functions + self.watcher.plain_functions
