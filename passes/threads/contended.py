"""Lowers the adds to shared shadows, so that each follows the choice that its thread made for the phase.

An innermost loop gets two copies. The usual one has plain adds, to the shadow or to a buffer, and
can be vectorised. The other tests each add, and runs if any of them has to be atomic.
"""

from collections.abc import Callable
from typing import NamedTuple

from enzympy.analysis.cfg import Cfg, Loop
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.types import I1, I64, PTR
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.levers.versioning import duplicate
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.passes.sweeps.linear import SUM_FLAGS
from enzympy.runtime import footprints

_EXISTS, _ATOMIC, _ADDRESS, _TERM = range(4)
"""The operands of `shared_sums.add`."""


class Add(NamedTuple):
    pointer: Value
    """That of the primal load."""
    align: int
    group: int


class Lowering:
    def __init__(self, derivation: Derivation, function: Function, adds: dict[Instruction, Add]) -> None:
        self.derivation, self.function, self.adds = derivation, function, adds
        self.b = b = Builder(derivation.module, function.blocks[0])
        self._shifts = {add.group: b.local(I64) for add in adds.values()}
        self._atomic = {group: b.local(I1) for group in self._shifts}

    def run(self, starts_phase: Callable[[Instruction], bool]) -> None:
        b, starts = self.b, list(filter(starts_phase, self.function.instructions()))
        self._read_choices(b.at(next(each for each in self.function.blocks[0] if each.opcode != "alloca")))
        for start in starts:
            self._read_choices(b.after(start))
        for call, add in self.adds.items():
            shift = b.at(call).load(I64, self._shifts[add.group])
            call.set_operand(_ADDRESS, _shifted(b, call.operands[_ADDRESS], shift))
            call.set_operand(_ATOMIC, b.load(I1, self._atomic[add.group]))
        cfg = Cfg(self.function)
        outer = {loop.parent for loop in cfg.loops}
        for loop in (loop for loop in cfg.loops if loop not in outer and len(cfg.entering(loop)) == 1):
            if not any(start.block in loop.blocks for start in starts):
                self._version(loop)

    def _read_choices(self, b: Builder) -> None:
        for group, slot in self._shifts.items():
            shift, atomic = footprints.choice(b, self.function.parameters[0], group)
            b.store(shift, slot)
            b.store(atomic, self._atomic[group])

    def _version(self, loop: Loop) -> None:
        calls = [each for block in loop.blocks for each in block if each in self.adds]
        calls = [call for call in calls if not loop.defines(call.operands[_EXISTS])]
        if not calls:
            return
        (entering,) = (
            b for b in self.function.blocks if loop.header in b.successors and b not in loop.blocks
        )
        b = self.b.at(edit.split_edge(entering, loop.header).terminator)
        usual, *conditions = dict.fromkeys(call.operands[_EXISTS] for call in calls)
        for group in dict.fromkeys(self.adds[call].group for call in calls):
            conditions.append(b.compare("eq", b.load(I1, self._atomic[group]), 0))
        for condition in conditions:
            usual = b.binary("and", usual, condition)
        for original, copy in duplicate(b, loop, usual).items():
            self.derivation.scopes.copy(original, copy)
        for call in calls:
            (address, term), add = call.operands[_ADDRESS : _TERM + 1], self.adds[call]
            old = b.at(call).load(term.type, address, min(add.align, term.type.size))
            total = b.emit("fadd", term.type, old, term, flags=SUM_FLAGS)
            for access in (old, b.store(total, address, old.align)):
                self.derivation.scopes.tag_like(access, "shadow", add.pointer)
            call.erase()


def _shifted(b: Builder, address: Value, shift: Value) -> Value:
    """The base is moved as an integer, because the result may be in another object."""
    if not isinstance(address, Instruction) or address.opcode != "getelementptr":
        return b.reinterpret(b.add(b.bits(address), shift), PTR)
    copy = address.copy([_shifted(b, address.operands[0], shift), *address.operands[1:]])
    copy.flags = ""
    return b.insert(copy)
