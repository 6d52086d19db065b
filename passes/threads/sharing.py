"""What OpenMP and GPUs have in common: finding the memory that threads share, and adding to its shadows."""

from collections.abc import Iterable
from typing import NamedTuple

from enzympy.analysis.kinds import Lane
from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.types import DOUBLE, FLOAT, I1, PTR
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.activity import Activities
from enzympy.passes.diffe_forward import TangentSweep
from enzympy.passes.facts.purity import is_ordered
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.request import Mode, Variant
from enzympy.passes.sweeps import linear
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.passes.sweeps.shadow_memory import Segment
from enzympy.passes.sweeps.sweep import Sweep
from enzympy.passes.threads.hooks import Threads
from enzympy.rules.library import Role
from enzympy.runtime import shared_sums

TRUE = number(I1, 1)
INACTIVE = 'if no derivative passes through it, move it to a function marked `annotate("enzyme_inactive")`'


class Place(NamedTuple):
    """Where a derivative goes at run time."""

    exists: Value
    address: Value
    is_shadow: Value
    """False for a ghost."""


class Sharing(Threads):
    def __init__(self, activities: Activities) -> None:
        self.activities, self.pointers, self.program = activities, activities.pointers, activities.program
        self.module, self.request = self.program.module, self.program.request
        self.reverses = self.request.mode is not Mode.FORWARD
        self.shared = self.pointers.visible
        """The objects that more than one thread can reach."""
        self.updated: set[Instruction] = set()
        """Loads of bytes that the thread goes on to overwrite. Another that read them would be in a race."""
        self.locked = 0
        """Those whose shadows are added to under a lock."""

    def start(self, derivation: Derivation) -> None:
        self.derivation = derivation

    def refuse_swaps(self, remedy: str) -> None:
        """A swap succeeds if the value is unchanged, although its derivative may have changed."""
        activities = self.activities
        for swap in (access for access in self.pointers.accesses if access.opcode == "cmpxchg"):
            new = swap.operands[2]
            if activities.is_varied(new) and activities.types.is_surely_float(new):
                raise Refusal("threads update an active value by compare-and-swap", at=swap, hint=remedy)

    # Calls

    def callees(self, roots: Iterable[Function], barred: Iterable[Function] = ()) -> dict[Function, None]:
        """These functions and all that they lead to."""
        found, skipped = dict.fromkeys(roots), set(barred)
        pending = list(found)
        for function in pending:
            for callee in map(self.program.targets.get, function.instructions()):
                if callee and callee not in found and callee not in skipped:
                    found[callee] = None
                    pending.append(callee)
        return found

    def library_calls(self, prefixes: tuple[str, ...]) -> list[Instruction]:
        """Those of functions without a body, about which the user has said nothing."""
        return [
            call
            for call in self.activities.instructions
            if call.callee.startswith(prefixes) and call not in self.program.targets
            if not self.program.registrations.effects(self.module, call)
        ]

    def refuse_split_forward(self, at: Instruction) -> None:
        if self.request.variant in (Variant.RECORD, Variant.REPLAY):
            raise Refusal("split forward mode does not cover threads", at=at, hint="use `__enzyme_fwddiff`")

    def rules_on_shared_memory(self) -> dict[Instruction, int]:
        """The calls whose reverse adds to shadows as if it were alone, each with the objects in reach."""
        found = {}
        for call in self.activities.instructions if self.reverses else ():
            if self.program.role(call) in (Role.CUSTOM, Role.ROUTINE):
                reached = self.pointers.reach(self.pointers.of_all(call.arguments))
                reached &= self.activities.shadowed | self.activities.ghosted
                if self.shares(call, reached):
                    found[call] = reached & self.shared
        return found

    # Memory

    def can_undo(self, write: Instruction, objects: int) -> bool:
        return not self.shares(write, objects)

    def shares(self, instruction: Instruction, objects: int) -> bool:
        """Whether other threads may use these objects while the instruction runs."""
        return instruction.block.function in self.functions and bool(objects & self.shared)

    def may_share_shadows(self, objects: int) -> int:
        """The objects whose shadows may overlap theirs. Different arguments may be given one shadow."""
        duplicated = self.pointers.duplicated
        return self.pointers.may_overlap(objects) | (duplicated if objects & duplicated else 0)

    def meets(self, load: Instruction) -> bool:
        return self.shares(load, self.pointers.of(address_of(load))) and load not in self.updated

    def find_updates(self) -> None:
        for block in (block for function in self.functions for block in function.blocks):
            loads: dict[Value, list[Instruction]] = {}
            for each in block:
                if each.is_call and self.program.role(each) is not Role.MATH:
                    loads.clear()
                elif each.opcode == "load" and not is_ordered(each):
                    loads.setdefault(address_of(each), []).append(each)
                elif each.opcode == "store" and not is_ordered(each):
                    earlier, size = loads.get(address_of(each), ()), each.operands[0].type.size
                    self.updated.update(load for load in earlier if load.type.size <= size)

    def place(self, sweep: Sweep, b: Builder, access: Instruction, n: int, twin: Value, offset: int) -> Place:
        pointer = address_of(access)
        address = b.index(b.cast("addrspacecast", twin, PTR), offset)
        has_ghost = self.activities.may_have_ghost(pointer)
        if not has_ghost and not self.activities.may_lack_shadow(pointer):
            return Place(TRUE, address, TRUE)
        exists = sweep.memory.has_shadow(pointer, n)
        if not has_ghost:
            return Place(exists, address, TRUE)
        primal = b.index(pointer, b.distance(twin, sweep.twins(pointer)[n]))
        key = b.index(b.cast("addrspacecast", primal, PTR), offset + (n << 52))
        return Place(TRUE, shared_sums.shadow_or_ghost(b, exists, address, key), exists)

    def tangent(self, sweep: TangentSweep, instruction: Instruction) -> Value | None:
        if not self.activities.is_atomic_sum(instruction) or instruction.block.function not in self.functions:
            return None
        b, (pointer, value) = sweep.b.after(instruction), instruction.operands
        before = []
        for n, term in enumerate(sweep.width.split(b, sweep.tangent(value))):
            exists, address, _ = self.place(sweep, b, instruction, n, sweep.twins(pointer)[n], 0)
            before.append(shared_sums.exchange(b, exists, address, instruction, term))
        return sweep.width.join(b, before)

    def add(
        self, sweep: Sweep, b: Builder, load: Instruction, n: int, segment: Segment, twin: Value, term: Value
    ) -> None:
        for index, lane in enumerate(segment.lanes):
            if not lane.may_be_float:
                continue
            place = self.place(sweep, b, load, n, twin, segment.lane.offset + lane.offset)
            if is_plain(lane):
                assert lane.float_type
                is_element = term.type.scalar is lane.float_type and term.type is not lane.float_type
                part = b.extract(term, index) if is_element else term
                part = part if part.type is lane.float_type else linear.cut(b, part, lane)
                self.add_float(b, load, n, place, b.reinterpret(part, lane.float_type))
            else:
                self._add_bytes(b, load, place, linear.cut(b, term, lane), lane._replace(offset=0))

    def add_float(self, b: Builder, load: Instruction, n: int, place: Place, term: Value) -> None:
        raise NotImplementedError

    def _add_bytes(self, b: Builder, load: Instruction, place: Place, bits: Value, lane: Lane) -> None:
        where = self.program.position(load)

        def total(b: Builder, old: Value, new: Value) -> Value:
            return linear.add_bytes(b, old, new, [lane], where)

        name = f"{bits.type}.{types.mangled(lane.float_type) if lane.float_type else 'bytes'}"
        shared_sums.add_bytes(b, place.exists, place.address, bits, name, total)


def is_plain(lane: Lane) -> bool:
    """Whether processors can add to it atomically, and adding zero does no harm."""
    return (
        lane.float_type in (FLOAT, DOUBLE) and not lane.may_be_pointer and lane.size == lane.float_type.size
    )
