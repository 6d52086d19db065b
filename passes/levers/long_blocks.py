"""Keeps LLVM from taking quadratic time over machine-written functions.

A very long block becomes a row of calls of short functions, which pass values on in one stack frame.
These skip our round of optimisation, since the compiler that gets our output has one too.
"""

from itertools import groupby

from enzympy.analysis.cfg import Cfg
from enzympy.ir import types
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.parser import symbol
from enzympy.ir.types import I8, PTR, VOID
from enzympy.ir.values import Block, Constant, Function, Instruction, Value
from enzympy.passes.preparation import attributes
from enzympy.passes.sweeps.derivation import Derivation

LONGEST, PIECE = 2000, 400
LONG = '"enzympy-long"'
_STAYS = ("phi", "landingpad", "alloca")


def cut_long_blocks(derivation: Derivation, function: Function) -> list[Function]:
    """Returns the new functions."""
    if derivation.program.widened:
        return []  # Its long blocks are the ones that have to be fast.
    runs = [run for block in Cfg(function).order for run in _runs(block) if len(run) > PIECE]
    if max(map(len, runs), default=0) <= LONGEST:
        return []
    pieces = [run[start : start + PIECE] for run in runs for start in range(0, len(run), PIECE)]
    b = Builder(derivation.module, function.blocks[0])
    frame = _Frame(b)
    # `noimplicitfloat` keeps the vectoriser away, which would take most of the time.
    made, suffix = list[Function](), f"noinline noimplicitfloat {LONG} {attributes.lasting(function)}"
    for piece in pieces:
        name = derivation.module.fresh_name(f"{function.name}.{len(made)}")
        derivation.module.symbols[name] = ""
        inner, own = start_function(b.module, name, VOID, [PTR], suffix)
        own.parameters[0].attributes = "noalias"
        frame.move(piece, b.at(piece[0]).call(symbol(name, PTR), VOID, frame.slot), inner)
        made.append(own)
    frame.finish(function)
    return made


def _runs(block: Block) -> list[list[Instruction]]:
    runs = groupby(
        list(block)[:-1], lambda each: each.opcode in _STAYS or each.callee.startswith("llvm.stack")
    )
    return [list(run) for stays, run in runs if not stays]


class _Frame:
    def __init__(self, b: Builder) -> None:
        self.b, self.slot, self.size = b, b.local(I8, "frame"), 0
        self.offsets: dict[Value, int] = {}
        self.makers: dict[Value, Instruction] = {}

    def _store(self, b: Builder, frame: Value, value: Value) -> None:
        self.offsets[value], self.size = self.size, self.size + types.round_up(value.type.stride, 8)
        b.store(value, b.index(frame, self.offsets[value]))

    def _load(self, b: Builder, frame: Value, value: Value) -> Value:
        return b.load(value.type, b.index(frame, self.offsets[value]))

    def move(self, piece: list[Instruction], call: Instruction, inner: Builder) -> None:
        """Move instructions into the function that `inner` builds and `call` calls."""
        frame, inside = inner.block.function.parameters[0], set(piece)
        loaded: dict[Value, Value] = {}
        for each in piece:
            for operand in (o for o in each.operands if o not in inside and not isinstance(o, Constant)):
                if operand not in loaded:
                    if operand not in self.makers:
                        self._store(self.b.at(call), self.slot, operand)
                    loaded[operand] = self._load(inner, frame, operand)
            each.set_operands(loaded.get(operand, operand) for operand in each.operands)
            each.unlink()
            inner.insert(each)
            if any(user not in inside for user in each.users):
                self._store(inner, frame, each)
                self.makers[each] = call
        inner.ret()

    def finish(self, function: Function) -> None:
        """Fetch what the function itself still uses, right after the call that made it."""
        self.slot.element, self.slot.suffix = types.array(self.size, I8), ", align 8"
        for value, call in self.makers.items():
            if users := [user for user in value.users if user.block.function is function]:
                fetched = self._load(self.b.after(call), self.slot, value)
                for user in users:
                    user.replace_operand(value, fetched)
