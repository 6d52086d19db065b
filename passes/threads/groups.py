"""Sorts the accesses to shared shadows into groups, and has each thread note what a group covers.

`runtime/footprints.py` decides from that how the adjoints are added. A group is the loads, or the
writes, that go through one base pointer in one function.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

from enzympy.analysis.addresses import base_of, is_affine
from enzympy.analysis.cfg import Loop
from enzympy.analysis.regions import resolve
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.types import I64
from enzympy.ir.values import Instruction, Value
from enzympy.passes.facts.declared import tbaa_type
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.passes.reverse.augment import AugmentedSweep
from enzympy.passes.threads.sharing import Sharing, is_plain
from enzympy.runtime import footprints
from enzympy.runtime.footprints import UNBUFFERED, WRITTEN

_EMPTY = (-1, 0, 0)
"""The lowest address, the highest, and the number of floats."""


class Group(NamedTuple):
    base: Value
    kind: int
    accesses: list[Instruction]


class Groups:
    def __init__(self, sharing: Sharing) -> None:
        self.activities, self.pointers = sharing.activities, sharing.pointers
        self.types, self.width = self.activities.types, sharing.request.width
        self._may_share_shadows = sharing.may_share_shadows
        found: dict[Hashable, Group] = {}
        for access in self.pointers.accesses:
            if (kind := self._kind(sharing, access)) is not None:
                base = base_of(address_of(access))
                group = found.get(
                    key := (access.block.function, base, kind == WRITTEN), Group(base, kind, [])
                )
                group.accesses.append(access)
                found[key] = group if group.kind == kind else group._replace(kind=UNBUFFERED)
        read = [group for group in found.values() if group.kind != WRITTEN]
        self.groups = [
            group for group in found.values() if any(self._may_meet(group, other) for other in read)
        ]
        self._meet = [[self._may_meet(first, second) for second in self.groups] for first in self.groups]
        self._numbers = {access: n for n, group in enumerate(self.groups) for access in group.accesses}

    def __len__(self) -> int:
        """Each direction has groups of its own."""
        return len(self.groups) * self.width

    def number(self, access: Instruction, direction: int) -> int | None:
        return self._numbers[access] * self.width + direction if access in self._numbers else None

    def table(self) -> Value:
        listed = [n for n in range(len(self.groups)) for _ in range(self.width)]
        kinds = [self.groups[n].kind for n in listed]
        return footprints.describe(
            self.activities.program.module, kinds, [[self._meet[m][n] for n in listed] for m in listed]
        )

    def _kind(self, sharing: Sharing, access: Instruction) -> int | None:
        objects = self.pointers.of(address_of(access))
        if not sharing.shares(access, objects) or not objects & self.activities.shadowed:
            return None
        if access.opcode != "load":
            return WRITTEN if self.activities.overwrites_floats(access) else None
        if not self.activities.is_active(access) or not sharing.meets(access) or objects & sharing.locked:
            return None
        first, *others = lanes = self.types.access_lanes(access)
        stride = resolve(self.types.places[access])[0].stride
        aligned = access.align >= first.size or (stride and stride % first.size == 0)
        alike = all(map(is_plain, lanes)) and all(lane.size == first.size for lane in others)
        return first.size if alike and aligned else UNBUFFERED

    def _may_meet(self, first: Group, second: Group) -> bool:
        if not self._may_share_shadows(self.pointers.of(first.base)) & self.pointers.of(second.base):
            return False
        if first is second:
            return True
        # Different members of the structs in an array.
        accesses, module = [*first.accesses, *second.accesses], self.activities.program.module
        regions = {resolve(self.types.places[access])[0] for access in accesses}
        trusted = first.base is second.base or all(
            tbaa_type(module, access.metadata.get("tbaa"))[1] for access in accesses
        )
        cells = [
            {cell for each in group.accesses for cell in self.types.cells(each)} for group in (first, second)
        ]
        return not (trusted and len(regions) == 1 and cells[0].isdisjoint(cells[1]))

    def track(self, sweep: AugmentedSweep, ends_phase: Callable[[Instruction], bool]) -> None:
        """Ranges are kept in registers, and noted before a phase may end or the function does."""
        b, ranges = sweep.b.at_end(sweep.function.blocks[0]), defaultdict[int, list[Value]](list)
        ends = [each for block in sweep.live for each in block if ends_phase(each)]
        for access in (each for block in sweep.live for each in sweep.original[block]):
            for direction in range(self.width) if access in self._numbers else ():
                group = self._numbers[access] * self.width + direction
                if group not in ranges:
                    ranges[group] += [b.local(I64, initial=value) for value in _EMPTY]
                twin, loop = sweep.twins(address_of(access))[direction], sweep.cfg.loop_of[access.block]
                whole_loop = loop and not any(end.block in loop.blocks for end in ends)
                self._cover(sweep, access, twin, loop if whole_loop else None, ranges[group])
        exits = [
            block.terminator for block in sweep.cfg.order if block.terminator.opcode in ("ret", "resume")
        ]
        for end in ends + exits:
            b.at(end)
            for group, slots in ranges.items():
                footprints.note(b, sweep.tape, group, *(b.load(I64, slot) for slot in slots))
                for slot, value in zip(slots, _EMPTY, strict=True):
                    b.store(number(I64, value), slot)

    def _cover(
        self, sweep: AugmentedSweep, access: Instruction, twin: Value, loop: Loop | None, slots: list[Value]
    ) -> None:
        b, (low, high, count) = sweep.b, slots
        floats: Value = number(I64, len(self.types.access_lanes(access)))
        if loop and sweep.cfg.dominates(access.block, loop.latches[0]) and is_affine(twin, loop):
            # The two ends will do, and the loop can still be vectorised or dropped.
            counting = sweep.count(loop)
            starts = {phi: phi.incoming(counting.preheader) for phi in loop.header.phis}
            first = evaluate(b.at(counting.preheader.terminator), twin, loop, starts)
            addresses = [first, b.phi(counting.after, twin.type, [(twin, loop.latches[0])])]
            floats = b.after(addresses[1]).mul(counting.trips, floats)  # type: ignore[arg-type]
        else:
            addresses = [twin]
            b.at(access)
        for address in map(b.bits, addresses):
            b.store(b.intrinsic("umin", b.load(I64, low), address), low)
            b.store(b.intrinsic("umax", b.load(I64, high), b.add(address, accessed(access).type.size)), high)
        b.store(b.add(b.load(I64, count), floats), count)


def evaluate(b: Builder, value: Value, loop: Loop, phis: Mapping[Instruction, Value]) -> Value:
    """What an affine value is when the loop's phis have these values. It may be out of bounds."""
    if not isinstance(value, Instruction) or not loop.defines(value):
        return value
    if value in phis:
        return phis[value]
    copy = value.copy([evaluate(b, operand, loop, phis) for operand in value.operands])
    copy.flags = ""
    return b.insert(copy)
