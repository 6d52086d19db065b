"""Gives a loop a fast copy for the usual case, in which each pointer that may lack a shadow has one.

loop { if (p != p') *p' += d }    =>    if (p != p') loop { *p' += d } else loop { ... }
"""

from enzympy.analysis.cfg import Cfg, Loop
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.values import Constant, Function, Instruction, Value
from enzympy.passes.sweeps.derivation import Derivation


def version_loops(derivation: Derivation, function: Function) -> None:
    if not derivation.guards:
        return
    cfg = Cfg(function)
    outer = {loop.parent for loop in cfg.loops}
    for loop in (loop for loop in cfg.loops if loop not in outer and len(cfg.entering(loop)) == 1):
        guarded = [each for block in loop.blocks for each in block if each in derivation.guards]
        guarded = [each for each in guarded if _is_fixed(each.operands[0], loop)]
        if not guarded:
            continue
        # An earlier loop's copy may have changed the way in.
        (entering,) = (b for b in function.blocks if loop.header in b.successors and b not in loop.blocks)
        b = Builder(derivation.module, edit.split_edge(entering, loop.header))
        first, *others = dict.fromkeys(each.operands[0] for each in guarded)
        b.at(b.block.terminator)
        for condition in others:
            first = b.binary("and", first, condition)
        for original, copy in duplicate(b, loop, first).items():
            derivation.scopes.copy(original, copy)
        for access in guarded:
            _unguard(derivation, b.at(access), access)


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
