"""Merges the adjoint updates of neighbouring elements, which would stop a loop from vectorising.

    da[i+1] += p ;  da[i] += q ;  da[i-1] += r

Going down, the next iterations touch `da[i]` and `da[i-1]` again. So carry `q` and `r` in
registers, update only `da[i+1]`, which is then complete, and add what is left after the loop.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from enzympy.analysis.cfg import Loop
from enzympy.analysis.induction import induction_of
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, zero
from enzympy.ir.parser import offset_terms
from enzympy.ir.types import DOUBLE, FLOAT, PTR
from enzympy.ir.values import Instruction, Value
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.sweeps.sweep import Sweep
from enzympy.rules.library import Role

WIDEST = 8
Form = dict[Value | None, int]
"""An address or index as a sum of multiples of values; None stands for 1."""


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


def linear_form(value: Value, depth: int = 0) -> Form:
    if (known := integer_of(value)) is not None:
        return {None: known}
    if not isinstance(value, Instruction) or depth > 8:
        return {value: 1}
    opcode, operands = value.opcode, value.operands
    exact = value.type.size == 8 or "nsw" in value.flags or "disjoint" in value.flags
    factor = integer_of(operands[-1]) if operands else None
    constant, terms = 0, list[tuple[Value, int]]()
    if opcode == "getelementptr":
        constant, terms = offset_terms(value)
        terms.append((operands[0], 1))
    elif opcode == "sext" or (opcode == "zext" and "nneg" in value.flags):
        terms = [(operands[0], 1)]
    elif exact and (opcode in ("add", "sub") or "disjoint" in value.flags):
        terms = [(operands[0], 1), (operands[1], -1 if opcode == "sub" else 1)]
    elif exact and opcode in ("mul", "shl") and factor is not None:
        terms = [(operands[0], factor if opcode == "mul" else 1 << factor)]
    else:
        return {value: 1}
    total = Counter[Value | None]({None: constant})
    for term, scale in terms:
        total.update({atom: scale * multiple for atom, multiple in linear_form(term, depth + 1).items()})
    return {atom: multiple for atom, multiple in total.items() if multiple}


def step_of(form: Form, loop: Loop) -> int:
    """How far an address moves in each iteration, or 0 if that is not a constant."""
    step = 0
    for atom, multiple in form.items():
        if isinstance(atom, Instruction) and loop.defines(atom):
            induction = induction_of(atom, loop) if atom.opcode == "phi" else None
            if (
                not induction
                or induction.terms
                or (atom.type.size < 8 and "nsw" not in induction.advanced.flags)
            ):
                return 0
            step += multiple * induction.constant
    return step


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
