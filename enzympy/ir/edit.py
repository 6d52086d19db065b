"""Changes to control flow that keep a function in SSA form."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from enzympy.ir.values import Block, Function, Instruction, Value


class Use(NamedTuple):
    user: Instruction
    operand: int
    block: Block
    """Where the value must be known: for a phi, the predecessor."""


def uses(value: Value) -> list[Use]:
    return [
        Use(user, index, user.blocks[index] if user.opcode == "phi" else user.block)
        for user in value.users
        for index, operand in enumerate(user.operands)
        if operand is value
    ]


def split_edge(source: Block, target: Block) -> Block:
    """Put an empty block on an edge. The target must not be a landing pad."""
    middle = source.function.add_block("edge")
    middle.insert(Instruction("br", blocks=[target]))
    source.retarget(target, middle)
    for phi in target.phis:
        phi.set_incoming(
            [edge for edge in phi.edges() if edge[1] is not source] + [(phi.incoming(source), middle)]
        )
    return middle


def split_before(instruction: Instruction) -> Block:
    """Move an instruction and those after it to a new block. The old block is left without an end."""
    head, tail = instruction.block, instruction.block.function.add_block(instruction.block.name)
    at: Instruction | None = instruction
    while at:
        following = at.next
        at.unlink()
        tail.insert(at)
        at = following
    for successor in tail.successors:
        for phi in successor.phis:
            phi.blocks = [tail if block is head else block for block in phi.blocks]
    return tail


def copy_blocks(
    originals: Iterable[Block], function: Function, values: Mapping[Value, Value]
) -> tuple[dict[Block, Block], dict[Instruction, Instruction]]:
    """Copy blocks into a function. The copies use each other, and `values` in place of its keys."""
    blocks = {block: function.add_block(block.name) for block in originals}
    copies = {each: blocks[block].insert(each.copy()) for block in blocks for each in block}
    mapped: dict[Value, Value] = {**values, **dict[Value, Value](copies.items())}
    for copy in copies.values():
        copy.set_operands(mapped.get(each, each) for each in copy.operands)
        copy.blocks = [blocks.get(block, block) for block in copy.blocks]
    return blocks, copies


def keep_blocks(function: Function, kept: Iterable[Block]) -> None:
    """Drop all other blocks, and put these in the given order."""
    ordered = dict.fromkeys(kept)
    for block in function.blocks:
        if block not in ordered:
            for phi in (phi for successor in block.successors for phi in successor.phis):
                phi.set_incoming(edge for edge in phi.edges() if edge[1] is not block)
            for instruction in block:
                instruction.set_operands(())
    function.blocks = list(ordered)


def remove_unused(instructions: Iterable[Instruction], removable: Callable[[Instruction], bool]) -> None:
    """Erase the removable ones among `instructions` that only others like them use."""
    dead = dict.fromkeys(filter(removable, instructions))
    pending: list[Value] = [each for each in dead if any(user not in dead for user in each.users)]
    while pending:
        if isinstance(value := pending.pop(), Instruction) and value in dead:
            del dead[value]
            pending += value.operands
    for instruction in dead:
        instruction.erase()
