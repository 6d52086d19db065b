"""Type analysis: which bytes hold floats, pointers and integers.

First, pointers are unified into regions (`facts/layout.py`). Then evidence flows both ways along every
move of bytes, through memory and across calls: `fmul` shows a float, a dereference shows a pointer,
and so on. Evidence that conflicts is no error. Those bytes are mixed, and get decided at run time.

    %bits = load i64, ptr %p           ; a double, and so is the word at %p
    %x = bitcast i64 %bits to double
    %y = fmul double %x, %x
"""

from collections.abc import Hashable, Iterable
from functools import cache, partial
from math import gcd

from enzympy.analysis import kinds
from enzympy.analysis.flow import Flow
from enzympy.analysis.kinds import BYTE, Lane, declared, every_byte, part, repeated
from enzympy.analysis.regions import Place, Region, resolve
from enzympy.ir import types
from enzympy.ir.constants import integer_of
from enzympy.ir.types import ArrayType, FloatType, Type
from enzympy.ir.values import Constant, Instruction, Value
from enzympy.passes.facts.declared import copied_members, local_floats, ruled_out, tbaa_type
from enzympy.passes.facts.layout import ACCESSES, Layout
from enzympy.passes.preparation.program import Program
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.rules import bit_tricks, moves
from enzympy.rules.library import Role

CELL = 4
"""Activity and aliasing are tracked for this many bytes at a time."""

_DEFINITE = {"fptosi", "fptoui", "sitofp", "uitofp", "alloca", "getelementptr"}


@cache
def _fill(scalar: Type, size: int) -> int:
    return repeated(declared(scalar), scalar.stride, size)


def _class_of(type_: Type) -> int:
    return kinds.FLOAT_BYTE if type_.is_float else kinds.POINTER_BYTE


def _scales(shift: Instruction) -> bool:
    """Whether it is how LLVM multiplies by a small power of two."""
    return shift.opcode == "shl" and 0 < (integer_of(shift.operands[1]) or 0) < 8


class Types:
    def __init__(self, program: Program, first_elements: bool = False) -> None:
        self.program = program
        self.layout = Layout(program, first_elements)
        self.places: dict[Instruction, Place] = {}
        """Where each access goes."""
        self._flow = Flow()
        self._pinned: dict[Value, int] = {}
        """Values whose definition settles what they are, whatever else shares their memory."""
        self._exact: Types | None = None
        self._chosen: dict[Value, FloatType] = {}
        self._added: set[Value] = set()
        instructions = program.all()
        for instruction in instructions:
            self._pin(instruction)
        for instruction in instructions:
            self._visit(instruction)
        program.registrations.options.on_types(self)
        self._trust_declarations(instructions)
        # Indexing an array inside a struct lays all its members on top of each other. If that mixes float
        # types, a second analysis that looks only at the first element of each array tells them apart.
        mixed = any(len(kinds.float_types(self._flow[region])) > 1 for region in self.layout.folded_regions())
        self._exact = Types(program, first_elements=True) if mixed and not first_elements else None

    # Results

    def of(self, value: Value) -> int:
        """For a small `memcpy`, the bytes that it moves."""
        known = self._flow[value]
        size = self.layout.small_copies.get(value, 0) if isinstance(value, Instruction) else 0
        if value in self._chosen:
            return kinds.settled(known, _fill(self._chosen[value], value.type.size), value.type.size)
        if self._exact and value not in self._added:
            return kinds.settled(known, self._exact.of(value), size or value.type.size)
        return known

    def choose(self, value: Value, type_: FloatType) -> None:
        """Of the float types that a value may hold, take this one."""
        self._chosen[value] = type_

    def only_float_near(self, access: Instruction) -> FloatType | None:
        """The float type in the region that an access goes to, if there is just one."""
        known = self._flow[resolve(self.places[access])[0]]
        found = kinds.float_types(known)
        return found[0] if len(found) == 1 and not kinds.wrapped(known, 1) & kinds.SWAPPED else None

    def lanes(self, value: Value, offset: int = 0, type_: Type | None = None) -> tuple[Lane, ...]:
        """Of a value, or of the member of type `type_` at `offset`."""
        type_ = type_ or value.type
        return kinds.lanes(part(self.of(value), offset, type_.size), type_.size, type_.scalar)

    def may_be_float(self, value: Value) -> bool:
        return any(
            lane.may_be_float for _, at, leaf in value.type.leaves() for lane in self.lanes(value, at, leaf)
        )

    def may_be_pointer(self, value: Value) -> bool:
        return any(
            lane.may_be_pointer for _, at, leaf in value.type.leaves() for lane in self.lanes(value, at, leaf)
        )

    def is_surely_float(self, bits: Value) -> bool:
        """Whether an integer holds bytes of floats on every path, or was just made from a float."""
        source = bits
        while isinstance(source, Instruction) and source.opcode in (
            "bitcast",
            "trunc",
            "zext",
            "lshr",
            "and",
        ):
            source = source.operands[0]
        return (source.type.is_float and source in self._pinned) or not self.has(
            bits, kinds.INTEGER | kinds.POINTER_BYTE
        )

    def has(self, value: Value, flag: int) -> bool:
        return bool(self.of(value) & every_byte(flag, value.type.size))

    def in_memory(self, place: Place, size: int) -> int:
        region, offset = resolve(place)
        return self._gather(region, offset, size, self._flow[region])

    def access_lanes(self, access: Instruction) -> tuple[Lane, ...]:
        value = accessed(access)
        if isinstance(value, Constant) or not self.of(value):
            known = self._tagged(access) or self.in_memory(self.places[access], value.type.size)
            known = known or (0 if value.type.is_integer else declared(value.type))
            return kinds.lanes(known, value.type.size, value.type.scalar)
        return self.lanes(value)

    def memory_lanes(self, access: Instruction) -> tuple[Lane, ...]:
        """What the accessed bytes may hold at any time."""
        size = accessed(access).type.size
        return kinds.lanes(self.in_memory(self.places[access], size), size)

    def cells(self, access: Instruction) -> list[Hashable]:
        return self.cells_at(self.places[access], accessed(access).type.size)

    def cells_at(self, place: Place, size: int) -> list[Hashable]:
        region, offset = resolve(place)
        if region.stride % CELL:
            return [(region, 0)]
        starts = range(offset - offset % CELL, offset + min(size, region.stride or size), CELL)
        return [resolve((region, start)) for start in starts]

    def add_access(self, access: Instruction, place: Place, known: int) -> None:
        """Register a load or store that was made after the analysis."""
        self.places[access] = resolve(place)
        if access.opcode == "load":
            self._flow.add(access, known)
            self._added.add(access)

    # Evidence

    def assume(self, holder: Value | Place, known: int, size: int) -> None:
        """Add evidence from outside about a value, or about the memory at a place."""
        if isinstance(holder, Value):
            self._show(holder, known)
        else:
            self._tell_memory(holder, size, known)

    def assume_declared(self, value: Value) -> None:
        """Take a value that nothing is known about to be what its type says, even an integer."""
        if not self.of(value):
            self._show(value)

    def _pin(self, instruction: Instruction) -> None:
        opcode, role = instruction.opcode, self.program.role(instruction)
        if opcode in _DEFINITE or role in (Role.MATH, Role.ALLOCATE) or instruction.type.scalar is types.I1:
            self._pinned[instruction] = declared(instruction.type)
        elif opcode == "load" and (known := self._tagged(instruction)) and not known & kinds.INTEGER:
            self._pinned[instruction] = known
        self._flow.add(instruction, self._pinned.get(instruction, 0))

    def _tagged(self, access: Instruction) -> int:
        """What a TBAA tag says. A plain integer tag says nothing: type punning is too common."""
        scalar, is_member = tbaa_type(self.program.module, access.metadata.get("tbaa"))
        if not scalar or (scalar.is_integer and not is_member):
            return 0
        return _fill(scalar, accessed(access).type.size)

    def _show(self, value: Value, known: int | None = None) -> None:
        if not isinstance(value, Constant) and value not in self._pinned:
            self._flow.add(value, declared(value.type) if known is None else known)

    def _link(self, first: Value, second: Value, source: int = 0, target: int = 0, size: int = 0) -> None:
        size = size or first.type.size
        whole = size == first.type.size == second.type.size
        for a, b, start, end in ((first, second, source, target), (second, first, target, source)):
            if not isinstance(a, Constant) and not isinstance(b, Constant) and b not in self._pinned:
                self._flow.connect(a, b, None if whole else partial(kinds.moved, start, end, size))

    def _visit(self, instruction: Instruction) -> None:
        opcode, operands, role = instruction.opcode, instruction.operands, self.program.role(instruction)
        if opcode in ACCESSES:
            self._access(instruction)
        elif instruction in self.layout.address_arithmetic:
            for value in (instruction, *self.layout.address_arithmetic[instruction]):
                self._show(value, _fill(types.PTR, value.type.size))
        elif instruction.callee.startswith("llvm.bswap"):
            swap = partial(kinds.swapped, instruction.type.scalar.size, instruction.type.size)
            if operands[0] not in self._pinned and not isinstance(operands[0], Constant):
                self._flow.connect(instruction, operands[0], swap)
            self._flow.connect(operands[0], instruction, swap)
        elif (pieces := moves.pieces(instruction)) is not None:
            for piece in pieces:
                self._link(operands[piece.operand], instruction, piece.source, piece.target, piece.size)
        elif opcode in bit_tricks.OPCODES:
            for operand in operands:
                self._link(operand, instruction)
            if opcode in ("add", "sub") and (
                "nsw" in instruction.flags or integer_of(operands[1]) in (1, -1)
            ):
                self._show(instruction)
        elif callee := self.program.targets.get(instruction):
            for argument, parameter in zip(instruction.arguments, callee.parameters, strict=True):
                self._link(argument, parameter)
            for returned in (value for ret in callee.returns() for value in ret.operands):
                self._link(returned, instruction)
        elif opcode in ("mul", "udiv", "sdiv", "urem", "srem", "sext") or _scales(instruction):
            self._show(instruction)
        elif role is Role.COPY:
            self._copy(instruction)
        elif instruction.is_call:
            for value in (instruction, *operands):
                # An unknown function may take a struct of floats that the ABI packed into an integer.
                if role not in (Role.UNKNOWN, Role.CUSTOM) or not value.type.is_integer:
                    self._show(value)
            self._hints(instruction)
        elif role is Role.MATH or opcode in (
            "getelementptr",
            "fcmp",
            "fptosi",
            "fptoui",
            "sitofp",
            "uitofp",
            "switch",
        ):
            for operand in operands:
                self._show(operand)

    def _hints(self, call: Instruction) -> None:
        if hint := self.program.registrations.type_hint(call):
            self._tell_memory(self.layout.place(call.operands[0]), hint[1], _fill(*hint))

    def _access(self, access: Instruction) -> None:
        value, size = accessed(access), accessed(access).type.size
        self._show(address_of(access))
        self.places[access] = place = self.layout.place(address_of(access))
        scalar, _ = tbaa_type(self.program.module, access.metadata.get("tbaa"))
        if scalar:
            self._tell_memory(place, size, _fill(scalar, size))
            self._show(value, _fill(scalar, size))
        if isinstance(value, Constant):
            if value.text.startswith("@") or (value.type.is_float and value.text != "zeroinitializer"):
                self._tell_memory(place, size, declared(value.type))
            return
        self._to_memory(value, place, size)
        tagged = self._tagged(access)
        if scalar and tagged & kinds.INTEGER:
            self._integer_member(value, place, scalar.size)
        elif value not in self._pinned and not tagged:
            self._from_memory(place, size, value, ruled_out(list(local_floats(address_of(access), size))))

    def _integer_member(self, value: Value, place: Place, width: int) -> None:
        """It may hold an address or a float's bits, but only if an access to it as a member shows that."""
        for offset in range(0, value.type.size, width):
            member = "member", resolve(place, offset), width
            self._flow.connect(value, member, partial(kinds.moved, offset, 0, width))
            if value not in self._pinned:
                self._flow.connect(member, value, partial(kinds.moved, 0, offset, width))

    def _copy(self, call: Instruction) -> None:
        for argument in call.arguments:
            self._show(argument)
        size = self.layout.small_copies.get(call)
        if not size:
            return
        places = [self.layout.place(address) for address in call.operands[:2]]
        members = list(copied_members(self.program.module, call))
        floats = [(offset, scalar) for offset, _, scalar in members if isinstance(scalar, FloatType)]
        floats += [each for address in call.operands[:2] for each in local_floats(address, size)]
        for place in places:
            self._from_memory(place, size, call, ruled_out(floats))
            self._to_memory(call, place, size)
        for offset, length, scalar in members:
            self._tell_memory(resolve(places[0], offset), length, _fill(scalar, length))

    def _trust_declarations(self, instructions: Iterable[Instruction]) -> None:
        """Believe the types that the caller and the IR declare, unless other floats are in evidence."""
        root = self.program.root
        for parameter, argument in zip(root.parameters, self.program.request.arguments, strict=True):
            if argument.pointee and parameter.type is types.PTR:
                self._trust_pointee(self.layout.place(parameter), argument.pointee)
        values = [
            *instructions,
            *(p for function in self.program.functions.values() for p in function.parameters),
        ]
        blank = [
            (value, declared(leaf) << BYTE * offset)
            for value in values
            for _, offset, leaf in value.type.leaves()
            if not leaf.is_integer and not part(self.of(value), offset, 1) & _class_of(leaf)
        ]
        for value, known in blank:
            self._show(value, known)

    @staticmethod
    def sample(type_: Type) -> Type:
        """The start of a type, short enough to describe byte by byte."""
        while isinstance(type_, ArrayType) and type_.size > Layout.SMALL_COPY:
            type_ = types.array(type_.count // 2, type_.element) if type_.count > 1 else type_.element
        return type_ if type_.size <= Layout.SMALL_COPY else types.VOID

    def _trust_pointee(self, place: Place, pointee: Type) -> None:
        leaves = self.sample(pointee).leaves()
        # Floats count even if the function only ever moves them as integers.
        blank = [
            (at, leaf)
            for _, at, leaf in leaves
            if not (kinds.float_types if leaf.is_float else bool)(
                self.in_memory(resolve(place, at), leaf.size)
            )
        ]
        for offset, leaf in blank:
            self._tell_memory(resolve(place, offset), leaf.size, declared(leaf))

    # A region's facts describe one stride of it, or else the span that is accessed.

    def _gather(self, region: Region, offset: int, size: int, known: int) -> int:
        if not region.stride:
            start = offset - self.layout.lowest(region)
            return part(known, start, size) if start >= 0 else part(known << BYTE * -start, 0, size)
        gathered = part(repeated(known, region.stride, offset + size), offset, size)
        if region.stride % CELL:  # Offsets are lost, so take floats and pointers to be aligned.
            step = gcd(size, CELL)
            loose = kinds.INTEGER | kinds.POINTER_BYTE | kinds.FLOAT_BYTE
            gathered &= repeated((1 << BYTE) - 1, step, size) | every_byte(loose, size)
        return gathered

    def _scatter(self, region: Region, offset: int, known: int) -> int:
        if region.stride:
            return kinds.wrapped(known << BYTE * offset, region.stride)
        start = offset - self.layout.lowest(region)
        return known << BYTE * start if start >= 0 else known >> BYTE * -start

    def _tell_memory(self, place: Place, size: int, known: int) -> None:
        self._flow.add(place[0], self._scatter(*place, part(known, 0, size)))

    def _to_memory(self, node: Hashable, place: Place, size: int) -> None:
        self._flow.connect(node, place[0], lambda known: self._scatter(*place, part(known, 0, size)))

    def _from_memory(self, place: Place, size: int, node: Hashable, unless: int) -> None:
        self._flow.connect(place[0], node, lambda known: self._gather(*place, size, known) & ~unless)
