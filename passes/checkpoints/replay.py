"""Cuts the tape of a chosen loop into stretches, and runs each again just before it is reversed.

The records of a loop's iterations form a list. A checkpoint breaks the list, and where the reverse
sweep comes to a break, a copy of the forward loop makes the records that are missing:

    forward:  if (tape > limit) { limit = take checkpoint ;  save the loop's phis ;  previous = null }
    reverse:  if (previous == null) previous = replay(iteration, what the loop uses from outside)
"""

from enzympy.ir import edit
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.constants import number
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I64, PTR, VOID
from enzympy.ir.values import Constant, Function, Instruction, Value
from enzympy.passes.checkpoints.choice import Chosen
from enzympy.passes.facts.purity import is_pure
from enzympy.passes.reverse.reverse_flow import ReverseFlow
from enzympy.runtime import checkpoints, tape
from enzympy.runtime.helpers import is_null, is_set
from enzympy.runtime.tape import NULL

SHORTEST_STRETCH = 1 << 20
"""In bytes of tape: enough to pay for a checkpoint, and little enough to stay in the cache."""


class Replay:
    def __init__(self, flow: ReverseFlow, chosen: Chosen) -> None:
        """Call this before the tape is planned, which has to supply what the loop uses from outside."""
        self.loop, self.budget, self.forward = chosen.loop, chosen.budget, flow.sweep.forward
        self.is_reserve = chosen.is_reserve
        self.derivation, self.reverse = self.forward.derivation, flow.loops[self.loop]
        self.counting, self.b = self.forward.countings[self.loop], flow.b
        used = (
            operand
            for block in self.loop.blocks
            for each in block
            for operand in each.operands
            if each.opcode != "phi"
            or block is not self.loop.header
            or operand is each.incoming(self.loop.latches[0])
        )
        outside = [each for each in used if not isinstance(each, Constant) and not self.loop.defines(each)]
        self._saved: dict[Instruction, int] = {}
        """The offset in a checkpoint of each phi that a replay needs."""
        self.inputs = list(dict.fromkeys([self.forward.tape, *outside]))
        name = self.derivation.module.fresh_name(f"replay.{chosen.function.name}")
        self.derivation.module.symbols[name] = ""
        b = self.b.at(self.reverse.back_edge.terminator)
        self.call = b.call(symbol(name, PTR), PTR, self.reverse.iteration, *self.inputs)
        flow.sweep.times[self.call] = self.forward.times[self.forward.original[self.loop.header][0]]

    def cancel(self) -> None:
        del self.derivation.module.symbols[self.call.callee]
        self.call.erase()

    def finish(self, previous: Instruction, older: Instruction, whole: list[Instruction]) -> None:
        """`previous` is the forward phi of the record before, and `older` is its reverse."""
        self._take_checkpoints(previous, whole)
        b, users = self.b, list(older.users)
        self.call.unlink()
        head, rest = older.block, edit.split_before(older.block.terminator)
        with b.at_end(head).when(is_null(b, older), unlikely=True):
            b.insert(self.call)
        merged = b.phi(b.block, PTR, [(older, head), (self.call, self.call.block)])
        b.jump(rest)
        for user in users:
            user.replace_operand(older, merged)

    def copy_loop(self, previous: Instruction) -> Function:
        """Make the function that replays. Call this before any loop is finished."""
        loop, (latch,), parameters = self.loop, self.loop.latches, [each.type for each in self.call.arguments]
        b, function = start_function(self.derivation.module, self.call.callee, PTR, parameters)
        function.suffix = self.forward.function.suffix
        end, *inputs = function.parameters
        with b.when(is_set(b, kept := checkpoints.resume(b, inputs[0]))):
            b.ret(kept)
        checkpoint, never, done = (
            checkpoints.newest(b, inputs[0]),
            b.new_block("never"),
            b.new_block("replayed"),
        )
        blocks, copies = edit.copy_blocks(loop.blocks, function, dict(zip(self.inputs, inputs, strict=True)))
        for original, copy in copies.items():
            self.derivation.copy_facts(original, copy)
        places: dict[Instruction, int] = {}
        loads: dict[Instruction, Value] = {}
        offset = checkpoints.HEADER_BYTES
        for phi in loop.header.phis:
            places[phi], offset = offset, offset + phi.type.stride
            loads[phi] = NULL if phi is previous else b.load(phi.type, b.index(checkpoint, places[phi]), 1)
            copies[phi].set_incoming(
                [(loads[phi], b.block), (copies[phi].incoming(blocks[latch]), blocks[latch])]
            )
        b.jump(blocks[loop.header])
        b.at_end(never).emit("unreachable", VOID)
        b.at_end(done).ret(copies[previous].incoming(blocks[latch]))
        blocks[latch].terminator.erase()
        following = copies[self.counting.iteration].incoming(blocks[latch])
        b.at_end(blocks[latch]).branch(b.compare("eq", following, end), done, blocks[loop.header])
        for block in blocks.values():  # No other way out was taken the first time.
            last = block.terminator
            if last.opcode == "invoke" and last.blocks[1].function is not function:
                b.at_end(block).jump(last.blocks[0])
                last.opcode, last.blocks = "call", []
            block.terminator.blocks = [
                to if to.function is function else never for to in block.terminator.blocks
            ]
        edit.remove_unused(function.instructions(), is_pure)
        self._saved = {phi: place for phi, place in places.items() if loads[phi].users}
        return function

    def _take_checkpoints(self, previous: Instruction, whole: list[Instruction]) -> None:
        b, header, own = (
            Builder(self.derivation.module, self.loop.header),
            self.loop.header,
            self.forward.tape,
        )
        (latch,), preheader = self.loop.latches, self.counting.preheader
        shortest = max(min(self.budget, SHORTEST_STRETCH), 1)
        b.at(preheader.terminator)
        room = (
            checkpoints.patience(b, own, max(self.budget // 4, shortest), shortest)
            if self.is_reserve
            else shortest
        )
        first = b.intrinsic("smax", b.add(tape.used_bytes(b, own), room), self.budget)
        limit, last = b.phi(header, I64), b.phi(header, PTR)
        for phi, start in ((limit, first), (last, NULL)):
            phi.set_incoming([(start, preheader), (phi, latch)])
        edge = edit.split_edge(latch, header)
        edge.terminator.erase()
        with b.at_end(edge).when(b.compare("sgt", tape.used_bytes(b, own), limit), unlikely=True):
            size = max(place + phi.type.stride for phi, place in self._saved.items())
            end = checkpoints.take(
                b, own, last, previous.incoming(edge), size, shortest, number(I1, self.is_reserve)
            )
            changed = {limit: end, last: checkpoints.newest(b, own), previous: NULL}
            for phi, place in self._saved.items():
                b.store(phi.incoming(edge), b.index(changed[last], place), 1)
            for local in whole:
                checkpoints.log(b, own, local, local.element.size, number(I1, 0))
            taken = b.block
        for phi in header.phis:
            value = phi.incoming(edge)
            if phi in changed:
                value = b.phi(b.block, phi.type, [(value, edge), (changed[phi], taken)])
            phi.set_incoming([(phi.incoming(preheader), preheader), (value, b.block)])
        b.jump(header)
