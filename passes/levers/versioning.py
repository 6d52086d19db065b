"""Gives a loop a fast copy for the usual case, in which pointers have shadows and fixed factors are finite.

loop { if (p != p') *p' += d * mask(d, k) }
    =>    if (p != p' && finite(k)) loop { *p' += d * k } else loop { ... }
"""

import math
from functools import partial, reduce

from enzympy.analysis.cfg import Cfg, Loop
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.values import Constant, Function, Instruction, Value
from enzympy.passes.sweeps.derivation import Derivation

LARGEST = 300
"""In instructions, for a loop that is copied only to lose some masks."""


def version_loops(derivation: Derivation, function: Function) -> None:
    if not derivation.guards and not derivation.masks:
        return
    cfg = Cfg(function)
    outer = {loop.parent for loop in cfg.loops}
    loops = (loop for loop in cfg.loops if loop not in outer and len(cfg.entering(loop)) == 1)
    # All come first, since the copy of a loop is another way into what follows it.
    preheaders = {loop: edit.split_edge(cfg.entering(loop)[0], loop.header) for loop in loops}
    for loop, preheader in preheaders.items():
        guarded = [each for block in loop.blocks for each in block if each in derivation.guards]
        guarded = [each for each in guarded if _is_fixed(each.operands[0], loop)]
        body = [each for block in loop.blocks for each in block]
        masks = [each for each in body if each in derivation.masks and _is_fixed(each.operands[2], loop)]
        if not guarded and (not masks or len(body) > LARGEST):
            continue
        b = Builder(derivation.module, preheader, preheader.terminator)
        tests = list(dict.fromkeys(each.operands[0] for each in guarded))
        factors = {each.operands[2]: b.emit("freeze", each.type, each.operands[2]) for each in masks}
        for factor in factors.values():
            tests.append(
                b.binary("xor", b.anywhere(b.compare("uge", b.intrinsic("fabs", factor), math.inf)), 1)
            )
        for original, copy in duplicate(b, loop, reduce(partial(b.binary, "and"), tests)).items():
            derivation.scopes.copy(original, copy)
        for access in guarded:
            _unguard(derivation, b.at(access), access)
        for mask in masks:
            mask.replace_with(factors[mask.operands[2]])
            mask.erase()


def _is_fixed(condition: Value, loop: Loop) -> bool:
    return not isinstance(condition, Constant) and not loop.defines(condition)


def _unguard(derivation: Derivation, b: Builder, access: Instruction) -> None:
    (pointer, align), shadow = derivation.guards[access], access.operands[1]
    plain = (
        b.load(access.type, shadow, align)
        if access.type.size
        else b.store(access.arguments[-1], shadow, align)
    )
    access.replace_with(derivation.scopes.tag_like(plain, "shadow", pointer))
    access.erase()


def duplicate(b: Builder, loop: Loop, usual: Value) -> dict[Instruction, Instruction]:
    """Run a cold copy of a loop unless `usual` holds. `b` is at the end of the loop's preheader."""
    preheader, function = b.block, b.block.function
    for value in (value for block in loop.blocks for value in block):
        _leave_through_memory(b, loop, value)
    blocks, copies = edit.copy_blocks(loop.blocks, function, {})

    def mapped(value: Value) -> Value:
        return copies.get(value, value) if isinstance(value, Instruction) else value

    for after in dict.fromkeys(to for block in loop.blocks for to in block.successors if to not in blocks):
        for phi in after.phis:
            phi.set_incoming(phi.edges() + [(mapped(v), blocks[s]) for v, s in phi.edges() if s in blocks])
    plain = (
        b.module.node('!{!"llvm.loop.isvectorized", i32 1}'),
        b.module.node('!{!"llvm.loop.unroll.disable"}'),
    )
    hints = b.module.node(f"distinct !{{!self, {', '.join(plain)}}}")
    for latch in loop.latches:
        blocks[latch].terminator.metadata["llvm.loop"] = hints
    preheader.terminator.erase()
    b.at_end(preheader).branch(usual, loop.header, blocks[loop.header], likely=True)
    return copies


def _leave_through_memory(b: Builder, loop: Loop, value: Instruction) -> None:
    """Later uses of a loop's value get it from a stack slot, which either copy can fill."""
    uses = [use for use in edit.uses(value) if use.block not in loop.blocks]
    if uses:
        slot = b.local(value.type)
        b.after(value).store(value, slot)
        for user, index, block in uses:
            user.set_operand(
                index, b.at(block.terminator if user.opcode == "phi" else user).load(value.type, slot)
            )
