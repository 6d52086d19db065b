"""Merges the adjoint updates of neighbouring elements, which would stop a loop from vectorising.

    da[i+1] += p ;  da[i] += q ;  da[i-1] += r

Going down, the next iterations touch `da[i]` and `da[i-1]` again. So carry `q` and `r` in
registers, update only `da[i+1]`, which is then complete, and add what is left after the loop.
"""

from collections import defaultdict
from typing import NamedTuple

from enzympy.analysis.addresses import linear_form, step_of
from enzympy.analysis.cfg import Loop
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.types import DOUBLE, FLOAT, PTR
from enzympy.ir.values import Instruction, Value
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.sweeps.sweep import Sweep
from enzympy.rules.library import Role

WIDEST = 8


class Stencil(NamedTuple):
    loads: dict[Instruction, int]
    """For each, how many iterations ahead of the hindmost it reads."""
    step: int


def find_stencils(sweep: Sweep, loop: Loop) -> list[Stencil]:
    activities, pointers = sweep.activities, sweep.derivation.pointers
    body = sweep.original[loop.header]
    calls = any(each.is_call and sweep.program.role(each) is not Role.MATH for each in body)
    if len(loop.blocks) > 1 or calls or sweep.width.count > 1 or any(each in sweep.calls for each in body):
        return []
    written = pointers.of_all([address_of(each) for each in body if each.opcode in ("store", "atomicrmw")])
    groups: dict[tuple[int, object], dict[Instruction, int]] = defaultdict(dict)
    for load in (each for each in body if each.opcode == "load" and activities.is_active(each)):
        address = address_of(load)
        plain = load.type in (FLOAT, DOUBLE) and not activities.may_lack_shadow(address)
        if (
            plain
            and not pointers.may_overlap(pointers.of(address)) & written
            and not sweep.types.may_be_pointer(load)
        ):
            form = linear_form(address)
            offset, step = form.pop(None, 0), step_of(form, loop)
            if step:
                groups[step, (frozenset(form.items()), load.type, offset % step)][load] = offset // step
    stencils = [
        Stencil({load: ahead - min(loads.values()) for load, ahead in loads.items()}, step)
        for (step, _), loads in groups.items()
    ]
    return [stencil for stencil in stencils if 0 < max(stencil.loads.values()) <= WIDEST]


class Carry:
    """The adjoints that one stencil holds back."""

    def __init__(self, sweep: Sweep, b: Builder, stencil: Stencil) -> None:
        self.sweep, self.b, self.stencil = sweep, b, stencil
        self.first = max(stencil.loads, key=stencil.loads.__getitem__)
        self.reach = stencil.loads[self.first]
        self.terms: list[Value] = [zero(self.first.type)] * (self.reach + 1)
        self._slots = [b.local(self.first.type, "carry", 0) for _ in range(self.reach)]
        self._last_place = b.local(PTR)

    def add(self, load: Instruction, adjoint: Value) -> None:
        ahead = self.stencil.loads[load]
        self.terms[ahead] = self.sweep.add(self.b, load, self.terms[ahead], adjoint)

    def end_iteration(self) -> None:
        b, sums = self.b, self.terms[:1]
        for slot, term in zip(self._slots, self.terms[1:], strict=True):
            sums.append(self.sweep.add(b, self.first, b.load(term.type, slot), term))
        for slot, total in zip(self._slots, sums, strict=False):
            b.store(total, slot)
        (place,) = self.sweep.twins(address_of(self.first))
        b.store(place, self._last_place)
        self._update(place, sums[-1])

    def end_loop(self) -> None:
        b, place = self.b, self.b.load(PTR, self._last_place)
        for ahead, slot in enumerate(self._slots):
            self._update(
                b.index(place, (ahead - self.reach) * self.stencil.step), b.load(self.first.type, slot)
            )
            b.store(zero(self.first.type), slot)

    def _update(self, place: Value, term: Value) -> None:
        b, align = self.b, min(self.first.align, self.first.type.size)
        if (threads := self.sweep.derivation.threads).meets(self.first):
            threads.add(self.sweep, b, self.first, 0, self.sweep.memory.segments(self.first)[0], place, term)
            return
        old = b.load(term.type, place, align)
        for access in (old, b.store(self.sweep.add(b, self.first, old, term), place, align)):
            self.sweep.derivation.scopes.tag_like(access, "shadow", address_of(self.first))
