"""Lowers the adds to shared shadows, so that each follows the choice that its thread made for the phase.

An innermost loop gets two copies. The usual one has plain adds, to the shadow or to a buffer, and
can be vectorised. The other tests each add, and runs if any of them has to be atomic.

The choice also says whether a range is apart from all that is written, which the analyses cannot tell
of buffers that a time loop swaps. Then the usual copy merges neighbouring adds as `stencils.py` does.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from enzympy.analysis.addresses import linear_form, step_of
from enzympy.analysis.cfg import Cfg, Loop
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.types import I64, PTR
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.levers.stencils import WIDEST
from enzympy.passes.levers.versioning import duplicate
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.passes.sweeps.linear import SUM_FLAGS
from enzympy.runtime import footprints
from enzympy.runtime.footprints import APART, ATOMIC, SHIFT

_EXISTS, _ATOMIC, _ADDRESS, _TERM = range(4)
"""The operands of `shared_sums.add`."""


class Add(NamedTuple):
    pointer: Value
    """That of the primal load."""
    align: int
    group: int


class Stencil(NamedTuple):
    calls: dict[Instruction, int]
    """For each add, how many iterations pass until the hindmost gets to its place."""
    step: int


class Lowering:
    def __init__(self, derivation: Derivation, function: Function, adds: dict[Instruction, Add]) -> None:
        self.derivation, self.function, self.adds = derivation, function, adds
        self.b = b = Builder(derivation.module, function.blocks[0])
        groups = dict.fromkeys(add.group for add in adds.values())
        self._choices = {(group, field): b.local(I64) for group in groups for field in (SHIFT, ATOMIC, APART)}

    def run(self, starts_phase: Callable[[Instruction], bool]) -> None:
        b, starts = self.b, list(filter(starts_phase, self.function.instructions()))
        self._read_choices(b.at(next(each for each in self.function.blocks[0] if each.opcode != "alloca")))
        for start in starts:
            self._read_choices(b.after(start))
        cfg = Cfg(self.function)
        outer = {loop.parent for loop in cfg.loops}
        for loop in (loop for loop in cfg.loops if loop not in outer and len(cfg.entering(loop)) == 1):
            if not any(start.block in loop.blocks for start in starts):
                self._version(cfg, loop)
        for call, add in self.adds.items():
            b.at(call)
            call.set_operand(_ADDRESS, self._shifted(add, call.operands[_ADDRESS]))
            call.set_operand(_ATOMIC, self._is(add.group, ATOMIC))

    def _read_choices(self, b: Builder) -> None:
        for (group, field), slot in self._choices.items():
            b.store(footprints.choice(b, self.function.parameters[0], group, field), slot)

    def _is(self, group: int, field: int) -> Value:
        return self.b.compare("ne", self.b.load(I64, self._choices[group, field]), 0)

    def _shifted(self, add: Add, address: Value) -> Value:
        """The base is moved as an integer, because the result may be in another object."""
        b = self.b
        if not isinstance(address, Instruction) or address.opcode != "getelementptr":
            return b.reinterpret(b.add(b.bits(address), b.load(I64, self._choices[add.group, SHIFT])), PTR)
        copy = address.copy([self._shifted(add, address.operands[0]), *address.operands[1:]])
        copy.flags = ""
        return b.insert(copy)

    def _version(self, cfg: Cfg, loop: Loop) -> None:
        calls = [each for block in loop.blocks for each in block if each in self.adds]
        calls = [call for call in calls if not loop.defines(call.operands[_EXISTS])]
        if not calls:
            return
        stencils = self._find_stencils(cfg, loop, calls)
        (entering,) = (
            b for b in self.function.blocks if loop.header in b.successors and b not in loop.blocks
        )
        b = self.b.at(edit.split_edge(entering, loop.header).terminator)
        usual, *conditions = dict.fromkeys(call.operands[_EXISTS] for call in calls)
        for group in dict.fromkeys(self.adds[call].group for call in calls):
            conditions.append(b.binary("xor", self._is(group, ATOMIC), 1))
        conditions += [self._is(self.adds[next(iter(stencil.calls))].group, APART) for stencil in stencils]
        for condition in conditions:
            usual = b.binary("and", usual, condition)
        for original, copy in duplicate(b, loop, usual).items():
            self.derivation.scopes.copy(original, copy)
            if original in self.adds:
                self.adds[copy] = self.adds[original]
        for stencil in stencils:
            self._merge(loop, stencil)
        for call in calls:
            add = self.adds.pop(call)
            if not any(call in stencil.calls for stencil in stencils):
                b.at(call)
                self._add(add, call.operands[_ADDRESS], call.operands[_TERM])
            call.erase()

    def _add(self, add: Add, address: Value, term: Value) -> None:
        address = self._shifted(add, address)
        old = self.b.load(term.type, address, min(add.align, term.type.size))
        for access in (old, self.b.store(self._sum(old, term), address, old.align)):
            self.derivation.scopes.tag_like(access, "shadow", add.pointer)

    def _sum(self, first: Value, second: Value) -> Value:
        return self.b.emit("fadd", first.type, first, second, flags=SUM_FLAGS)

    def _find_stencils(self, cfg: Cfg, loop: Loop, calls: list[Instruction]) -> list[Stencil]:
        exits = [block for block in loop.blocks for to in block.successors if to not in loop.blocks]
        if len(exits) != 1 or len(loop.latches) != 1:
            return []
        if "stencils" in self.derivation.program.registrations.options.disabled:
            return []
        found: dict[tuple[int, Hashable], dict[Instruction, int]] = defaultdict(dict)
        for call in (call for call in calls if cfg.dominates(call.block, exits[0])):
            form = linear_form(call.operands[_ADDRESS])
            offset, step = form.pop(None, 0), step_of(form, loop)
            if step:
                alike = self.adds[call].group, call.block, call.callee, frozenset(form.items()), offset % step
                found[step, alike][call] = offset // step
        stencils = [
            Stencil({call: ahead - min(members.values()) for call, ahead in members.items()}, step)
            for (step, _), members in found.items()
        ]
        return [stencil for stencil in stencils if 0 < max(stencil.calls.values()) <= WIDEST]

    def _merge(self, loop: Loop, stencil: Stencil) -> None:
        """Hold back the terms for places that later iterations get to, and add what is left afterwards."""
        b, hindmost = self.b, min(stencil.calls, key=stencil.calls.__getitem__)
        add, address, type_ = self.adds[hindmost], hindmost.operands[_ADDRESS], hindmost.operands[_TERM].type
        slots = [b.local(type_, "carry", 0) for _ in range(max(stencil.calls.values()))]
        b.at(list(stencil.calls)[-1])
        sums: list[Value] = [*(b.load(type_, slot) for slot in slots), zero(type_)]
        for call, ahead in stencil.calls.items():
            sums[ahead] = self._sum(sums[ahead], call.operands[_TERM])
        for slot, total in zip(slots, sums[1:], strict=True):
            b.store(total, slot)
        self._add(add, address, sums[0])
        ((last, after),) = ((s, to) for s in loop.blocks for to in s.successors if to not in loop.blocks)
        b.at(edit.split_edge(last, after).terminator)
        for ahead, slot in enumerate(slots, 1):
            self._add(add, b.index(address, ahead * stencil.step), b.load(type_, slot))
            b.store(zero(type_), slot)
