"""Reverse mode: splits each function into a forward half that fills the tape and a reverse half.

1. `augment` adds twins and partial derivatives to the primal.
2. `adjoints` emits the reverse of each block, using forward values freely.
3. `tape_plan` chooses the writes that are cheaper to undo than the loads they spoil are to store.
4. `reverse_flow` links the reverse blocks.
5. `tape_plan` chooses what to store, and `taping` stores it and recomputes the rest.
6. `checkpoints` lets long loops drop their part of the tape, and `fusion` lets sums do without one.
"""

from collections.abc import Collection

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, poison
from enzympy.ir.types import I64, PTR, VOID
from enzympy.ir.values import Function, Instruction
from enzympy.passes.checkpoints.choice import Chooser
from enzympy.passes.levers import fusion
from enzympy.passes.levers.unread import drop_unread
from enzympy.passes.registered import custom_rules
from enzympy.passes.reverse.adjoints import ReverseSweep
from enzympy.passes.reverse.augment import AugmentedSweep
from enzympy.passes.reverse.overwrites import Overwrites, Undo, Write
from enzympy.passes.reverse.reverse_flow import ReverseFlow
from enzympy.passes.reverse.tape_plan import Planner
from enzympy.passes.reverse.taping import Taping
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.runtime import tape


def differentiate(derivation: Derivation, disabled: Collection[str]) -> tuple[list[Function], int]:
    """Returns the functions, and the size of the root's record."""
    forwards = {
        function: AugmentedSweep(derivation, function) for function in derivation.activities.functions
    }
    overwrites = Overwrites(derivation, forwards)
    checkpointing, root = None, derivation.program.root
    chosen = [] if "checkpoints" in disabled else Chooser(overwrites).choose()
    fused = [] if "fusion" in disabled else fusion.choose(overwrites)
    # A loop whose tape is one iteration long needs no checkpoints, but the two do not mix.
    if {each.loop for each in chosen} <= {each.loop for each in fused}:
        for each in fused:
            forwards[root].fused.append(each.loop)
            overwrites.forbid_undoing(each.lasting_writes)
    else:
        fused = []
        from enzympy.passes.checkpoints.checkpointing import Checkpointing

        checkpointing = Checkpointing(overwrites, chosen)
    for forward in forwards.values():
        forward.run()
    reverses = {
        function: ReverseSweep(forward, "stencils" not in disabled) for function, forward in forwards.items()
    }
    for reverse in reverses.values():
        reverse.run()
        reverse.forward.drop_phantoms()
        reverse.forward.hoist_partials()
        reverse.forward.share_common_values()
    if "unobserved" not in disabled:
        drop_unread(derivation, reverses.values())

    planner = Planner(reverses, overwrites)
    undone = (0 if "undo" in disabled else planner.choose_undone()) | custom_rules.writes_to_undo(overwrites)
    undone |= overwrites.required | (checkpointing.locals_to_keep() if checkpointing else 0)
    for write in overwrites.listed(undone):
        assert write.instruction
        _undo(reverses[write.instruction.block.function], write, planner.needs_redo(write))
    splices = [fusion.Splice(reverses[root], each) for each in fused]
    flows = {
        function: ReverseFlow(reverse, "idle-loops" not in disabled, splices if function is root else [])
        for function, reverse in reverses.items()
    }
    for flow in flows.values():
        for mark in flow.sweep.marks.values():
            mark.erase()
        flow.link()
    if checkpointing:
        checkpointing.ask_for_inputs(flows)

    stored = planner.choose_stored(undone)
    handed = planner.hand_on_parameters()
    tapings = {function: Taping(flow, stored, handed) for function, flow in flows.items()}
    for taping in tapings.values():
        taping.run()
    for forward in forwards.values():
        for original, record in forward.records.items():
            record.set_operand(1, number(I64, tapings[forward.calls[original].callee].record_size))
    derivation.program.registrations.options.on_tape(tapings.values(), overwrites)
    functions = checkpointing.finish(tapings) if checkpointing else []
    for function, reverse in reverses.items():
        forward = reverse.forward
        function.name, reverse.function.suffix = forward.interface.name, function.suffix
        if forward.keeps_frame:
            _append(reverse)
            for splice in splices:
                splice.finish(function.parameters[-1])
        forward.remove_dead_code()
        functions += [function] if forward.keeps_frame else [function, reverse.function]
    return functions, tapings[root].record_size


def _undo(reverse: ReverseSweep, write: Write, needs_redo: bool) -> None:
    forward, at = reverse.forward, write.instruction
    assert at
    if write.undo is Undo.KEEP:
        if at.opcode == "alloca":
            forward.move_to_tape(at)
        return
    b = forward.b.at(at)
    if write.undo is Undo.DEFER:
        forward.defer(at, at.arguments)
        if at.opcode == "invoke":
            at.set_operand(0, number(PTR, 0))
        else:
            at.erase()
        return
    mark = reverse.marks[at]
    before, back = mark.previous, Builder(b.module, mark.block, mark)
    address = at.operands[at.opcode == "store"]
    size = number(I64, at.operands[0].type.size) if at.opcode == "store" else b.resize(at.operands[2], I64)
    if needs_redo:
        tape.redo_later(back, reverse.function.parameters[0], address, size)
    if at.opcode == "store":
        old = b.load(at.operands[0].type, address, at.align)
        for access in (old, back.store(old, address, at.align)):
            forward.derivation.scopes.copy(at, access)
    else:
        saved = forward.allocate(size)
        b.copy(saved, address, size)
        back.copy(address, saved, size)
    added = mark.previous
    while added and added is not before:
        reverse.times[added], added = forward.times[at], added.previous


def _append(reverse: ReverseSweep) -> None:
    """Make the root one function, which takes any seed last and returns its result and the adjoints."""
    function, half, b = reverse.forward.function, reverse.function, reverse.b
    half.parameters[0].replace_with(reverse.forward.tape)
    function.parameters += half.parameters[2:]
    parts: list[Instruction | None] = [*function.returns()[:1], reverse.exit.terminator]
    values = [value for ret in parts if ret for value in ret.operands]
    if len(parts) == 1 and function.result is not VOID:
        values.insert(0, poison(function.result))
    function.result = types.struct(*(value.type for value in values))
    for ret in function.returns():
        b.at(ret).jump(half.blocks[0])
        ret.erase()
    entry = function.blocks[0]
    for block in half.blocks:
        block.function = function
        for slot in (each for each in block if each.opcode == "alloca"):
            # A fused loop uses the slots before the reverse half begins, so their first values move too.
            clears = slot.next and slot.next.opcode == "store" and slot.next.operands[1] is slot
            for each in (slot.next, slot) if slot.next and clears else (slot,):
                each.unlink()
                entry.insert(each, entry.first)
    function.blocks += half.blocks
    last = reverse.exit.terminator
    last.set_operands([b.at(last).pack(function.result, values)])
