"""Takes the work that no sampled value affects out of a log density.

A copy of the density runs once for each chain, and saves every value that a costly and fixed
instruction takes. The density itself reads them back in the same order. Whatever was only needed to
compute them, such as a loop that fills a table, is then dead.

    for (i...) total += y[i] * log(rate) - lgamma(y[i] + 1);    =>    ... - cache[k++];
"""

import re
from typing import NamedTuple

from enzympy.analysis.addresses import linear_form, step_of
from enzympy.ir.constants import zero
from enzympy.ir.types import I1, I64, VOID, NumberType
from enzympy.ir.values import Block, Function, Instruction, Value
from enzympy.passes.generative.dependence import Dependence
from enzympy.passes.generative.flattening import Flat
from enzympy.passes.generative.versions import Generative
from enzympy.runtime.inference import layout
from enzympy.runtime.inference.code import Code

GUARD, GUARD_PROMISES = "enzympy.guard", "nounwind willreturn memory(inaccessiblemem: readwrite)"
"""An identity on a condition which is known to be false, unless it depends on the sampled values."""

_POSITION, _CACHES = 0, 3
_CHEAP = re.compile(r"llvm\.(fmuladd|fma|f?abs|copysign|[su]?(min|max)\w*)\..*")


class Hoisted(NamedTuple):
    density: Value
    setup: Value | None
    """It has the density's parameters, and fills the caches."""
    caches: int
    has_loops: bool


def hoist(generative: Generative, name: str) -> Hoisted:
    flat = Flat(generative, name)
    density, setup = flat.root(), flat.root()
    twins = dict(zip(density.instructions(), setup.instructions(), strict=True))
    dependence = Dependence(flat.module, density, density.parameters[_POSITION], GUARD)
    chosen = [] if "hoisting" in generative.options.disabled else _choose(density, dependence)
    for guard in (each for each in twins if each.callee == GUARD and dependence.is_fixed(each)):
        guard.set_operand(0, zero(I1))
        twins[guard].set_operand(0, zero(I1))
    _read_back(Code(flat.module, density.blocks[0]), density, chosen, dependence)
    _save(Code(flat.module, setup.blocks[0]), setup, [twins[each] for each in chosen])
    for other in [
        each for each, text in flat.module.symbols.items() if GUARD in text and flat.module.has_body(each)
    ]:
        flat.module.define(without_guards(flat.module.function(other)))
    density.parameters[_POSITION].attributes = "noalias"
    return Hoisted(
        flat.adopt(without_guards(density)),
        flat.adopt(without_guards(setup), "setup") if chosen else None,
        len(chosen),
        bool(dependence.cfg.loops),
    )


def without_guards(function: Function) -> Function:
    for guard in (each for each in function.instructions() if each.callee == GUARD):
        guard.replace_with(guard.operands[0])
        guard.erase()
    return function


def _is_costly(instruction: Instruction, dependence: Dependence, known: set[Value]) -> bool:
    if not (dependence.is_fixed(instruction) and isinstance(instruction.type, NumberType)):
        return False
    if instruction.is_call:
        is_pure = (
            instruction.opcode == "call"
            and dependence.writes(instruction) == ()
            and instruction.callee != GUARD
        )
        if not is_pure or not _CHEAP.fullmatch(instruction.callee):
            return is_pure
    if instruction.opcode == "load":
        return dependence.reads_scratch(instruction) or _is_scattered(instruction, dependence)
    if not instruction.type.is_float:
        return False
    loops = (dependence.cfg.loop_of.get(block) for block in instruction.blocks)
    ends_loop = any(loop and instruction.block not in loop.blocks for loop in loops)
    return ends_loop or instruction.opcode in ("fdiv", "frem") or not known.isdisjoint(instruction.operands)


def _is_scattered(load: Instruction, dependence: Dependence) -> bool:
    """Such as a column of a matrix. Its cache is contiguous, so that the loop can read vectors from it."""
    loop = dependence.cfg.loop_of[load.block]
    if not loop or any(each.parent is loop for each in dependence.cfg.loops) or not load.type.is_float:
        return False
    return (
        loop.defines(load.operands[0]) and abs(step_of(linear_form(load.operands[0]), loop)) > load.type.size
    )


def _choose(function: Function, dependence: Dependence) -> list[Instruction]:
    """The last costly values on the way to what must still be done."""
    instructions, costly = [each for block in dependence.cfg.order for each in block], set[Value]()
    for instruction in instructions:
        if _is_costly(instruction, dependence, costly):
            costly.add(instruction)

    def fills_scratch(each: Instruction) -> bool:
        return (
            each.opcode == "store"
            and dependence.is_fixed(each)
            and dependence.is_fixed_scratch(each.operands[1])
        )

    pending: list[Value] = [each for each in instructions if not (each.type.size or fills_scratch(each))]
    pending += [
        each for each in instructions if each.is_call and each not in costly and dependence.writes(each) != ()
    ]
    needed = set[Value]()
    while pending:
        if (value := pending.pop()) not in needed and isinstance(value, Instruction):
            needed.add(value)
            pending += () if value in costly else value.operands
    return [each for each in instructions if each in costly and each in needed]


def _read_back(c: Code, function: Function, chosen: list[Instruction], dependence: Dependence) -> None:
    entry = Code(c.module, function.blocks[0], function.blocks[0].first)
    table = entry.term(function.parameters[_CACHES])
    arrays = [layout.cache(entry, table, number).values for number in range(len(chosen))]
    indices: dict[Block, Value] = {}
    """How often each block has run before."""
    for instruction, values in zip(chosen, arrays, strict=True):
        block = instruction.block
        if block not in indices:
            assert block.body_start
            indices[block] = zero(I64)
            if dependence.cfg.loop_of[block] or dependence.cfg.irreducible_edges:
                counter = c.at(block.body_start).local(I64, initial=0)
                indices[block] = c.load(I64, counter)
                c.store(c.binary("add", indices[block], 1, "nuw nsw"), counter)
        index = indices[block]
        c.after(index if isinstance(index, Instruction) and instruction.opcode == "phi" else instruction)
        instruction.replace_with(
            c.load(instruction.type, c.index(values.value, index, instruction.type, "inbounds"))
        )
        instruction.erase()


def _save(c: Code, function: Function, chosen: list[Instruction]) -> None:
    for number, instruction in enumerate(chosen):
        c.after(instruction)
        cache = layout.cache(c, c.term(function.parameters[_CACHES]), number)
        c.store(instruction, layout.append(c, cache, instruction.type.stride).value)
    function.result, function.prefix = VOID, ""
    for ret in function.returns():
        ret.set_operands(())
