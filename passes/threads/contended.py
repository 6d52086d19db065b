"""Lowers the adds to shared shadows, so that each follows the choice that its thread made for the phase.

An innermost loop gets two copies. The usual one has plain adds, to the shadow or to a buffer, and
can be vectorised. The other tests each add, and runs if any of them has to be atomic. A loop that
stays within the part of a range that is its thread's alone, as most rows of a stencil do, adds directly.

The choice also says whether a range is apart from all that is written, which the analyses cannot tell
of buffers that a time loop swaps. Then the usual copy merges neighbouring adds as `stencils.py` does.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from enzympy.analysis.addresses import is_affine, linear_form, step_of
from enzympy.analysis.cfg import Cfg, Loop
from enzympy.analysis.induction import induction_of
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, number, zero
from enzympy.ir.types import I64, PTR
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.levers.stencils import WIDEST
from enzympy.passes.levers.versioning import duplicate
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.passes.sweeps.linear import SUM_FLAGS
from enzympy.passes.threads.groups import evaluate
from enzympy.runtime import footprints
from enzympy.runtime.footprints import APART, ATOMIC, OWN_HIGH, OWN_LOW, SHIFT

_EXISTS, _ATOMIC, _ADDRESS, _TERM = range(4)
"""The operands of `shared_sums.add`."""


class Route(NamedTuple):
    shift: Value
    atomic: Value


class Add(NamedTuple):
    pointer: Value
    """That of the primal load."""
    align: int
    group: int
    route: Route | None = None


class Stencil(NamedTuple):
    calls: dict[Instruction, int]
    """For each add, how many iterations pass until the hindmost gets to its place."""
    step: int


class Lowering:
    def __init__(self, derivation: Derivation, function: Function, adds: dict[Instruction, Add]) -> None:
        self.derivation, self.function, self.adds = derivation, function, adds
        self.b = b = Builder(derivation.module, function.blocks[0])
        groups = dict.fromkeys(add.group for add in adds.values())
        self._choices = {(group, field): b.local(I64) for group in groups for field in footprints.CHOSEN}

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
            route = add.route or self._route(add.group, [(call.operands[_ADDRESS], call.operands[_TERM])])
            call.set_operand(_ADDRESS, self._shifted(call.operands[_ADDRESS], route.shift))
            call.set_operand(_ATOMIC, route.atomic)

    def _read_choices(self, b: Builder) -> None:
        for (group, field), slot in self._choices.items():
            b.store(footprints.choice(b, self.function.parameters[0], group, field), slot)

    def _chosen(self, group: int, field: int) -> Value:
        return self.b.load(I64, self._choices[group, field])

    def _route(self, group: int, ends: list[tuple[Value, Value]] | None) -> Route:
        """For adds between the addresses in `ends`, each with its term; None if they may go anywhere."""
        b = self.b
        low, high = (number(I64, each) for each in ((-1, 0) if ends else (0, -1)))
        span: list[Value] = [low, high]
        for address, term in ends or ():
            span[0] = b.intrinsic("umin", span[0], b.bits(address))
            span[1] = b.intrinsic("umax", span[1], b.add(b.bits(address), term.type.size))
        below = b.compare("ult", span[0], self._chosen(group, OWN_LOW))
        shared = b.binary("or", below, b.compare("ugt", span[1], self._chosen(group, OWN_HIGH)))
        shift, atomic = (b.select(shared, self._chosen(group, field), 0) for field in (SHIFT, ATOMIC))
        footprints.use_buffer(b, self.function.parameters[0], group, shift, *span)
        return Route(shift, b.compare("ne", atomic, 0))

    def _ends(self, loop: Loop, calls: list[Instruction]) -> list[tuple[Value, Value]] | None:
        """Where these adds go in the first and the last iteration of a loop."""
        index = _countdown(loop)
        if not index or not all(is_affine(call.operands[_ADDRESS], loop) for call in calls):
            return None
        first = next(value for value, block in index.edges() if block not in loop.blocks)
        return [
            (evaluate(self.b, call.operands[_ADDRESS], loop, {index: at}), call.operands[_TERM])
            for call in calls
            for at in (first, zero(index.type))
        ]

    def _shifted(self, address: Value, shift: Value) -> Value:
        """The base is moved as an integer, because the result may be in another object."""
        b = self.b
        if not isinstance(address, Instruction) or address.opcode != "getelementptr":
            return b.reinterpret(b.add(b.bits(address), shift), PTR)
        copy = address.copy([self._shifted(address.operands[0], shift), *address.operands[1:]])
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
            members = [call for call in calls if self.adds[call].group == group]
            route = self._route(group, self._ends(loop, members))
            self.adds.update({call: self.adds[call]._replace(route=route) for call in members})
            conditions.append(b.binary("xor", route.atomic, 1))
        for group in (self.adds[next(iter(stencil.calls))].group for stencil in stencils):
            conditions.append(b.compare("ne", self._chosen(group, APART), 0))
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
        assert add.route
        address = self._shifted(address, add.route.shift)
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


def _countdown(loop: Loop) -> Instruction | None:
    """The only induction variable of a loop, if that falls by one and ends the loop at zero."""
    inductions = [(phi, found) for phi in loop.header.phis if (found := induction_of(phi, loop))]
    if len(inductions) != 1:
        return None
    ((index, induction),) = inductions
    tests = [
        u for u in index.users if u.opcode == "icmp" and integer_of(u.operands[1]) == 0 and u.flags == "eq"
    ]
    ends = any(u.opcode == "br" and u.blocks[0] not in loop.blocks for test in tests for u in test.users)
    return index if ends and induction.constant == -1 and not induction.terms else None
