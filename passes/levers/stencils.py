"""Merges the adjoint updates of neighbouring elements, which would stop a loop from vectorising.

    da[i+1] += p ;  da[i] += q ;  da[i-1] += r

Going down, the next iterations touch `da[i]` and `da[i-1]` again. So carry `q` and `r` in
registers, update only `da[i+1]`, which is then complete, and add what is left after the loop. In a
widened loop, what is carried is the lanes that reach below the leading vector.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from enzympy.analysis.addresses import linear_form, step_of
from enzympy.analysis.cfg import Loop
from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.types import DOUBLE, FLOAT, PTR, VectorType
from enzympy.ir.values import Block, Instruction, Value
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.sweeps.linear import SUM_FLAGS, is_zero
from enzympy.passes.sweeps.shadow_memory import Place
from enzympy.passes.sweeps.sweep import Sweep
from enzympy.rules.library import Role

WIDEST = 8


class Stencil(NamedTuple):
    loads: dict[Instruction, int]
    """For each, how many elements ahead of the hindmost it reads."""
    step: int
    """The bytes from one element to the next."""


def find_stencils(sweep: Sweep, loop: Loop, block: Block) -> list[Stencil]:
    groups: dict[tuple[int, object], dict[Instruction, int]] = defaultdict(dict)
    for load in _undisturbed(sweep, loop, block):
        address = address_of(load)
        if sweep.activities.is_active(load):
            form = linear_form(address)
            offset, step = form.pop(None, 0), step_of(form, loop)
            if isinstance(load.type, VectorType):
                step = load.type.element.size * (step == load.type.size)
            if step and not sweep.types.may_be_pointer(load):
                groups[step, (frozenset(form.items()), load.type, offset % step)][load] = offset // step
    stencils = [
        Stencil({load: ahead - min(loads.values()) for load, ahead in loads.items()}, step)
        for (step, _), loads in groups.items()
    ]
    return [each for each in stencils if 0 < max(each.loads.values()) <= _widest(next(iter(each.loads)))]


def _widest(load: Instruction) -> int:
    return load.type.count if isinstance(load.type, VectorType) else WIDEST


def _undisturbed(sweep: Sweep, loop: Loop, block: Block) -> list[Instruction]:
    """The loads that every iteration makes in a block, of floats whose adjoints nothing there takes."""
    body, pointers = sweep.original[block], sweep.derivation.pointers
    vectors = [each for each in body if each in sweep.program.undisturbed]
    if vectors and loop.header in sweep.program.widened and sweep.cfg.dominates(block, loop.latches[0]):
        return vectors
    calls = any(each.is_call and sweep.program.role(each) is not Role.MATH for each in body)
    if len(loop.blocks) > 1 or calls or sweep.width.count > 1 or any(each in sweep.calls for each in body):
        return []
    written = pointers.of_all([address_of(each) for each in body if each.opcode in ("store", "atomicrmw")])
    loads = (each for each in body if each.opcode == "load" and each.type in (FLOAT, DOUBLE))
    return [
        load
        for load in loads
        if not pointers.may_overlap(pointers.of(address_of(load))) & written
        and not sweep.activities.may_lack_shadow(address_of(load))
    ]


class Carry:
    """The adjoints that one stencil holds back."""

    def __init__(self, sweep: Sweep, b: Builder, stencil: Stencil) -> None:
        self.sweep, self.b, self.stencil = sweep, b, stencil
        self.first = max(stencil.loads, key=stencil.loads.__getitem__)
        self.reach, type_ = stencil.loads[self.first], self.first.type
        self.terms: list[Value] = [zero(type_)] * (self.reach + 1)
        self._lanes = type_.count if isinstance(type_, VectorType) else 0
        held = (
            types.vector(min(1 << (self.reach - 1).bit_length(), self._lanes), type_.scalar)
            if self._lanes
            else type_
        )
        self._slots = [b.local(held, "carry", 0) for _ in range(1 if self._lanes else self.reach)]
        self._last_place = b.local(PTR), b.local(PTR)

    def _sum(self, first: Value, second: Value) -> Value:
        if is_zero(first) or is_zero(second):
            return second if is_zero(first) else first
        return self.b.emit("fadd", first.type, first, second, flags=SUM_FLAGS)

    def add(self, load: Instruction, adjoint: Value) -> None:
        ahead = self.stencil.loads[load]
        self.terms[ahead] = self._sum(self.terms[ahead], adjoint)

    def end_iteration(self) -> None:
        b, held = self.b, [self.b.load(slot.element, slot) for slot in self._slots]
        sums = (
            self._shifted(held[0]) if self._lanes else [self.terms[0], *map(self._sum, held, self.terms[1:])]
        )
        for slot, total in zip(self._slots, sums, strict=False):
            b.store(total, slot)
        pointers = [address_of(self.first), *self.sweep.twins(address_of(self.first))]
        for pointer, slot in zip(pointers, self._last_place, strict=True):
            b.store(pointer, slot)
        self._update(pointers, 0, sums[-1])

    def _shifted(self, held: Value) -> list[Value]:
        """The lanes below the leading vector, and that vector."""
        assert isinstance(held.type, VectorType)
        b, lanes, few, nothing = self.b, self._lanes, held.type.count, zero(self.first.type)
        low: Value = zero(held.type)
        high = self._sum(b.shuffle(held, low, [few] * (lanes - few) + [*range(few)]), self.terms[-1])
        for behind, term in enumerate(self.terms[-2::-1], 1):
            if not is_zero(term):
                low = self._sum(low, b.shuffle(nothing, term, range(lanes + behind - few, lanes + behind)))
                high = self._sum(high, b.shuffle(term, nothing, range(behind, lanes + behind)))
        return [low, high]

    def end_loop(self) -> None:
        b, pointers = self.b, [self.b.load(PTR, slot) for slot in self._last_place]
        held: list[Value] = [b.load(slot.element, slot) for slot in self._slots]
        if isinstance(type_ := held[0].type, VectorType):
            held = [b.extract(held[0], lane) for lane in range(type_.count - self.reach, type_.count)]
        for ahead, term in enumerate(held):
            self._update(pointers, (ahead - self.reach) * self.stencil.step, term)
        for slot in self._slots:
            b.store(zero(slot.element), slot)

    def _update(self, pointers: Sequence[Value], offset: int, term: Value) -> None:
        """`pointers` are the leading load's and its twin."""
        b, memory, first = self.b, self.sweep.memory, self.first
        if (threads := self.sweep.derivation.threads).meets(first):
            threads.add(
                self.sweep, b, first, 0, memory.segments(first)[0], b.index(pointers[1], offset), term
            )
            return
        place = Place(pointers[0], pointers[1], offset, min(first.align, first.type.scalar.size))
        access = partial(memory.access, b, address_of(first), 0, place, term.type)
        access(self._sum(access(None), term))
