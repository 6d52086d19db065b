"""The first half of type analysis: finds the region and offset that each pointer leads to."""

from collections import defaultdict
from collections.abc import Iterator
from math import gcd

from enzympy.analysis.regions import Place, Region, Slot, Unifier, resolve, slot_at
from enzympy.ir.constants import integer_of
from enzympy.ir.parser import offset_terms
from enzympy.ir.values import Constant, Instruction, Symbol, Value
from enzympy.passes.preparation.program import Program
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.rules import bit_tricks, library, moves
from enzympy.rules.library import Role

ACCESSES = frozenset({"load", "store", "atomicrmw", "cmpxchg"})


def known_multiple(value: Value, seen: frozenset[Value] = frozenset()) -> int:
    """A number that an integer is a multiple of. Zero is a multiple of everything."""
    if (known := integer_of(value)) is not None:
        return abs(known)
    if value in seen:
        return 0
    if not isinstance(value, Instruction) or len(seen) > 5:
        return 1
    opcode, operands, seen = value.opcode, value.operands, seen | {value}
    if opcode in ("mul", "shl", "and"):
        left, right = (known_multiple(operand, seen) for operand in operands)
        if opcode == "shl":
            return left << (integer_of(operands[1]) or 0)
        return left * right if opcode == "mul" else max(left & -left, right & -right)
    if opcode == "select" or value.callee.startswith(("llvm.umin", "llvm.umax", "llvm.smin", "llvm.smax")):
        operands = operands[1:] if opcode == "select" else value.arguments
    elif opcode not in ("add", "sub", "phi", "sext", "zext", "freeze") and "disjoint" not in value.flags:
        return 1
    return gcd(*[known_multiple(operand, seen) for operand in operands])


def _words(size: int) -> range:
    return range(0, size, 8)


class Layout:
    SMALL_COPY = 256
    """Copies up to this size relate their bytes one by one. Longer ones unify the regions."""
    LARGEST_REGION = 2048

    def __init__(self, program: Program, first_elements: bool) -> None:
        """With `first_elements`, indices into arrays of scalars count as zero, which is not conservative."""
        self.program, self._first_elements = program, first_elements
        self.address_arithmetic: dict[Instruction, list[Value]] = {}
        """Integer operations that yield an address, with the operands that it derives from."""
        self.small_copies: dict[Instruction, int] = {}
        self._unify = Unifier()
        self._slots: dict[tuple[Value, int], Slot] = defaultdict(Slot)
        self._exception = Slot()
        self._spans: list[tuple[Place, int]] = []
        self._distances: list[tuple[Place, Value, Value]] = []
        self._ranges: list[tuple[Place, int]] = []
        self._integer_operations: list[Instruction] = []
        for instruction in program.all():
            self._visit(instruction)
        self._lowest: dict[Region, int] = {}
        changes = -1
        while changes != self._unify.changes:
            changes = self._unify.changes
            self._refine()
            if changes == self._unify.changes:
                self._bound_regions()

    def slot(self, value: Value, offset: int = 0) -> Slot:
        anonymous = isinstance(value, Constant) and not isinstance(value, Symbol)
        return Slot() if anonymous else self._slots[value, offset]

    def place(self, pointer: Value) -> Place:
        return self.slot(pointer).place

    def folded_regions(self) -> set[Region]:
        return {region for region in self._lowest if region.stride}

    def lowest(self, region: Region) -> int:
        """The first offset that is accessed, in a region without a stride."""
        return self._lowest.get(region, 0)

    def _same(self, first: Value, second: Value, source: int = 0, target: int = 0, size: int = 0) -> None:
        for offset in _words(size or first.type.size):
            self._unify.slots(
                self.slot(first, (source + offset) & -8), self.slot(second, (target + offset) & -8)
            )

    def _visit(self, instruction: Instruction) -> None:
        opcode, operands = instruction.opcode, instruction.operands
        effects = self.program.effects(instruction)
        if opcode in ACCESSES:
            value, place = accessed(instruction), self.place(address_of(instruction))
            self._spans.append((place, value.type.size))
            # A pointer that is moved in parts is only followed if the parts are bytes.
            for offset in _words(value.type.size) if value.type.size >= 8 or value.type.size == 1 else ():
                self._unify.slots(slot_at(place, offset), self.slot(value, offset))
        elif opcode == "getelementptr":
            self._index(instruction)
        elif (pieces := moves.pieces(instruction)) is not None:
            for piece in pieces:
                if (
                    piece.size >= 8
                    or piece.size == instruction.type.size == operands[piece.operand].type.size
                ):
                    self._same(operands[piece.operand], instruction, piece.source, piece.target, piece.size)
        elif opcode in bit_tricks.OPCODES and instruction.type.scalar.size == 8:
            self._integer_operations.append(instruction)
        elif callee := self.program.targets.get(instruction):
            for argument, parameter in zip(instruction.arguments, callee.parameters, strict=True):
                self._same(argument, parameter)
            for returned in (value for ret in callee.returns() for value in ret.operands):
                self._same(returned, instruction)
        elif effects and effects.role in (Role.COPY, Role.FILL):
            self._bulk(instruction, effects.role)
        elif effects and effects.role is Role.INTERIOR:
            self._same(operands[0], instruction)
            self._unify.fold(self.place(instruction), 1)
        elif effects is library.EXCEPTION:
            self._unify.slots(self._exception, self.slot(instruction))
        elif hint := self.program.registrations.type_hint(instruction):
            self._cover(self.place(operands[0]), hint[1], hint[0].stride)

    def _index(self, gep: Instruction) -> None:
        constant, terms = offset_terms(gep)
        base = self.place(gep.operands[0])
        for offset in _words(gep.operands[0].type.size):
            self._unify.point(self.slot(gep.operands[0], offset), base)
        for offset in _words(gep.type.size):
            self._unify.point(self.slot(gep, offset), resolve(base, constant))
        for index, scale in terms:
            if scale == 1 and (ends := _pointer_difference(index)):
                self._distances.append((base, *ends))
            elif not (self._first_elements and {scale, scale * known_multiple(index)} & {4, 8}):
                self._unify.fold(base, scale * known_multiple(index))

    def _bulk(self, call: Instruction, role: Role) -> None:
        target, source, length = call.operands[:3]
        size = integer_of(length)
        small = size is not None and size <= self.SMALL_COPY
        for address in (target, source) if role is Role.COPY else (target,):
            self._cover(self.place(address), size if small else None, known_multiple(length))
        if size and small:
            self.small_copies[call] = size
        elif role is Role.COPY:
            self._unify.places(self.place(target), self.place(source))

    def _cover(self, place: Place, size: int | None, multiple: int) -> None:
        if size is not None and size <= self.SMALL_COPY:
            self._spans.append((place, size))
        else:
            self._ranges.append((place, multiple))

    def _refine(self) -> None:
        """Apply the constraints that depend on what is known so far."""
        for base, end, start in self._distances:
            self._unify.places(self.place(end), self.place(start))
            self._unify.fold(base, self.place(end)[0].stride)
        for call, size in self.small_copies.items():
            if self.program.role(call) is Role.COPY:
                target, source = (self.place(address) for address in call.operands[:2])
                for offset in sorted({*self._slot_offsets(target, size), *self._slot_offsets(source, size)}):
                    self._unify.slots(slot_at(target, offset), slot_at(source, offset))
        for operation in reversed(self._integer_operations):
            if operation not in self.address_arithmetic and self.slot(operation).is_pointer:
                self._follow_address(operation)

    def _slot_offsets(self, place: Place, size: int) -> Iterator[int]:
        region, start = resolve(place)
        for offset in list(region.slots):
            first = (offset - start) % region.stride if region.stride else offset - start
            yield from (
                range(first, size - 7, max(region.stride, 4) if region.stride else size) if first >= 0 else ()
            )

    def _follow_address(self, operation: Instruction) -> None:
        if _pointer_difference(operation):
            return
        operands = operation.operands[: 1 if operation.opcode == "sub" else 2]
        candidates = [operand for operand in operands if _may_be_address(operand)]
        bases = [operand for operand in candidates if self._from_pointer(operand)] or candidates
        if operation.opcode == "sub" and self._from_pointer(operation.operands[1]):
            # LLVM reorders `pool + (end - pool)`, so an address may be taken away before it is added.
            bases += filter(_may_be_address, operation.operands[1:])
        self.address_arithmetic[operation] = bases
        for base in bases:
            other = operation.operands[base is operation.operands[0]]
            self._same(base, operation)
            self._unify.fold(
                self.place(base), known_multiple(other) if operation.opcode in ("add", "sub") else 1
            )

    def _from_pointer(self, value: Value, depth: int = 0) -> bool:
        if self.slot(value).is_pointer:
            return True
        follows = isinstance(value, Instruction) and value.opcode in bit_tricks.OPCODES and depth < 6
        return follows and any(self._from_pointer(operand, depth + 1) for operand in value.operands)  # type: ignore[attr-defined]

    def _bound_regions(self) -> None:
        """Give a stride to each region that is too long to describe byte by byte."""
        spans: dict[Region, list[tuple[int, int]]] = defaultdict(list)
        for place, size in self._spans:
            region, offset = resolve(place)
            spans[region].append((offset, size))
        for place, multiple in self._ranges:
            region = resolve(place)[0]
            if not region.stride:
                whole = max((sum(span) for span in spans[region]), default=0) <= multiple <= self.SMALL_COPY
                self._unify.fold(
                    place, multiple if whole else gcd(8, *(n for span in spans[region] for n in span))
                )
            elif multiple >= 4:
                self._unify.fold(place, multiple)
        for region, accesses in spans.items():
            if accesses:
                self._lowest[region] = min(offset for offset, _ in accesses)
                if (region.stride or max(map(sum, accesses)) - self._lowest[region]) > self.LARGEST_REGION:
                    self._unify.fold((region, 0), gcd(*(number for access in accesses for number in access)))


def _may_be_address(value: Value) -> bool:
    if isinstance(value, Instruction):
        if value.opcode == "and" and 0 <= (integer_of(value.operands[1]) or -1) < 1 << 32:
            return False
        return value.opcode not in ("mul", "shl", "lshr", "ashr", "zext", "sext") and not _pointer_difference(
            value
        )
    return not isinstance(value, Constant)


def _pointer_difference(value: Value) -> tuple[Value, Value] | None:
    if isinstance(value, Instruction) and value.opcode == "sub":
        end, start = value.operands
        if all(isinstance(each, Instruction) and each.opcode == "ptrtoint" for each in (end, start)):
            return end, start
    return None
