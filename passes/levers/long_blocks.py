"""Cuts very long blocks, on which LLVM's vectoriser and scheduler take quadratic time."""

from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.types import I1, VOID
from enzympy.ir.values import Function
from enzympy.passes.sweeps.derivation import Derivation

LONGEST, PIECE = 2000, 250


def cut_long_blocks(derivation: Derivation, function: Function) -> None:
    cuts = []
    for block in function.blocks:
        body = [each for each in block if each.opcode not in ("phi", "landingpad", "alloca")]
        cuts += body[PIECE::PIECE] if len(body) > LONGEST else []
    if not cuts:
        return
    b = Builder(derivation.module, function.add_block("never"))
    never, flag = b.block, b.local(I1, initial=0)
    b.call("llvm.trap", VOID)
    b.emit("unreachable", VOID)
    for cut in reversed(cuts):
        head, rest = cut.block, edit.split_before(cut)
        # LLVM would join the pieces again if it knew that the branch is never taken.
        unknown = b.at_end(head).load(I1, flag)
        unknown.flags = "volatile"
        b.branch(unknown, never, rest, likely=False)
