"""Instructions that only move bytes. A derivative moves the same way, and an adjoint the other way."""

from typing import NamedTuple

from enzympy.ir.builder import Builder
from enzympy.ir.constants import elements_of, integer_of, zero
from enzympy.ir.types import DOUBLE, FLOAT, IntType, VectorType
from enzympy.ir.values import Compound, Constant, Instruction, Value
from enzympy.runtime.pieces import MERGE


class Piece(NamedTuple):
    """`size` bytes go from `source` in one operand to `target` in the result."""

    operand: int
    source: int
    target: int
    size: int


_MANTISSAS = {each.size: (1 << each.mantissa_bits) - 1 for each in (FLOAT, DOUBLE)}
_COPIES = frozenset({"bitcast", "freeze", "addrspacecast", "phi"})


def pieces(move: Instruction) -> list[Piece] | None:
    """Where the bytes of the result come from, or None if the instruction computes something."""
    opcode, operands, size = move.opcode, move.operands, move.type.size
    if move.type.scalar.text == "i1" or (
        operands and opcode != "select" and operands[0].type.scalar.text == "i1"
    ):
        return None
    if opcode in _COPIES or (opcode in ("ptrtoint", "inttoptr") and operands[0].type.size == size):
        return [Piece(index, 0, 0, size) for index in range(len(operands))]
    if move.callee.startswith(MERGE):
        return [Piece(0, 0, 0, size), Piece(1, 0, 0, size)]
    if opcode == "select":
        return [Piece(1, 0, 0, size), Piece(2, 0, 0, size)]
    if opcode in ("extractvalue", "extractelement"):
        return [Piece(0, offset, 0, size) for offset in _member_offsets(move, operands[1:])]
    if opcode in ("insertvalue", "insertelement"):
        offsets, width = _member_offsets(move, operands[2:]), operands[1].type.size
        start, end = (offsets[0], offsets[0] + width) if len(offsets) == 1 else (size, size)
        kept = [Piece(0, 0, 0, start), Piece(0, end, end, size - end)]
        return [piece for piece in kept if piece.size] + [Piece(1, 0, offset, width) for offset in offsets]
    if opcode == "shufflevector":
        width, half = move.type.scalar.size, operands[0].type.size
        lanes = enumerate(map(integer_of, elements_of(operands[2])))
        return [
            Piece(*divmod(lane * width, half), to * width, width) for to, lane in lanes if lane is not None
        ]
    return _integer_pieces(move) if move.type.is_integer else None


def _member_offsets(move: Instruction, index: list[Value]) -> list[int]:
    whole = move.operands[0].type
    if not isinstance(whole, VectorType):
        return [whole.at(move.indices)[0]]
    known = integer_of(index[0])
    return [whole.member(lane)[0] for lane in (range(whole.count) if known is None else [known])]


def _integer_pieces(move: Instruction) -> list[Piece] | None:
    if not move.operands or not all(o.type.is_integer for o in move.operands[: -1 if move.is_call else None]):
        return None
    opcode, source, width = move.opcode, move.operands[0].type.scalar, move.type.scalar.size
    if not isinstance(source, IntType) or source.bits % 8 or int(move.type.scalar.text[1:]) % 8:
        return None
    last = move.operands[-2 if move.is_call else -1]
    if opcode in ("shl", "lshr") and isinstance(last, Compound):
        return _shifted_lanes(move, [integer_of(each) for each in last.elements])
    amount = integer_of(last)
    shift = amount // 8 if amount is not None and amount % 8 == 0 else None
    if opcode in ("trunc", "zext"):
        within = [Piece(0, 0, 0, min(width, source.size))]
    elif opcode == "shl" and shift:
        within = [Piece(0, 0, shift, width - shift)]
    elif opcode == "lshr" and shift:
        within = [Piece(0, shift, 0, width - shift)]
    elif move.callee.startswith("llvm.fshl") and shift:
        within = [Piece(0, 0, shift, width - shift), Piece(1, width - shift, 0, shift)]
    elif move.callee.startswith("llvm.bswap"):
        within = [Piece(0, byte, width - 1 - byte, 1) for byte in range(width)]
    elif opcode == "and" and amount is not None and _keeps_whole_bytes(move, amount):
        within = [Piece(0, start, start, size) for start, size in _runs(_nonzero_bytes(move))]
    elif opcode == "or" and not _nonzero_bytes(move.operands[0]) & _nonzero_bytes(move.operands[1]):
        within = [
            Piece(i, at, at, size) for i in (0, 1) for at, size in _runs(_nonzero_bytes(move.operands[i]))
        ]
    else:
        return None
    lanes = range(move.type.size // width)
    return [
        Piece(p.operand, p.source + n * source.size, p.target + n * width, p.size)
        for n in lanes
        for p in within
    ]


def _shifted_lanes(shift: Instruction, amounts: list[int | None]) -> list[Piece] | None:
    width, found = shift.type.scalar.size, []
    for lane, amount in enumerate(amounts):
        if amount is None or amount % 8:
            return None
        ends = (lane * width, lane * width + amount // 8)
        found.append(Piece(0, *(ends if shift.opcode == "shl" else ends[::-1]), width - amount // 8))
    return found


def _keeps_whole_bytes(mask: Instruction, bits: int) -> bool:
    """Whether an `and` takes a value apart. One that feeds a float rounds it instead."""
    width = mask.type.scalar.size
    whole = set((bits % (1 << 8 * width)).to_bytes(width)) <= {0, 255}
    return whole and not any(
        user.opcode == "bitcast" and user.type.scalar.size == width for user in mask.users
    )


def _nonzero_bytes(value: Value, lane: int | None = None, depth: int = 0) -> int:
    """A bit for each byte that may be other than zero, in one lane or in any."""
    width = value.type.scalar.size
    every = (1 << width) - 1

    def known(each: Value) -> int | None:
        return integer_of(each.elements[lane] if isinstance(each, Compound) and lane is not None else each)

    if (number := known(value)) is not None:
        return sum(1 << byte for byte in range(width) if number >> 8 * byte & 255)
    if not isinstance(value, Instruction) or depth > 16:
        return every
    opcode, operands = value.opcode, value.operands
    if opcode in ("zext", "extractelement"):
        return _nonzero_bytes(operands[0], lane if opcode == "zext" else integer_of(operands[1]), depth + 1)
    if opcode == "and" and known(operands[1]) == _MANTISSAS.get(width, 0):
        return every  # What is joined to it is an exponent, and not the bytes of another value.
    if opcode in ("and", "or"):
        left, right = (_nonzero_bytes(operand, lane, depth + 1) for operand in operands)
        return left & right if opcode == "and" else left | right
    if opcode in ("shl", "lshr") and (amount := known(operands[1])) is not None and amount % 8 == 0:
        inner = _nonzero_bytes(operands[0], lane, depth + 1)
        return inner << amount // 8 & every if opcode == "shl" else inner >> amount // 8
    return every


def _runs(bits: int) -> list[tuple[int, int]]:
    runs, start = [], 0
    for run in f"{bits:b}"[::-1].split("0"):
        runs += [(start, len(run))] if run else []
        start += len(run) + 1
    return runs


def data_operands(move: Instruction) -> list[int]:
    """The operands whose bytes are moved, as opposed to indices, masks and conditions."""
    if move.opcode == "select":
        return [1, 2]
    if move.opcode == "phi":
        return list(range(len(move.operands)))
    pair = move.opcode in ("insertvalue", "insertelement", "shufflevector", "or") or (
        move.is_call and len(move.arguments) > 1
    )
    return [0, 1] if pair else [0]


def repeat(b: Builder, move: Instruction, data: list[Value]) -> Value:
    """The same move of other data."""
    operands = move.operands.copy()
    for index, value in zip(data_operands(move), data, strict=True):
        operands[index] = value
    copy = move.copy(operands)
    # Promises about the primal's bits say nothing about these.
    copy.flags, copy.attributes, copy.metadata, copy.name = "", (), {}, ""
    return b.insert(copy)


def transpose(b: Builder, move: Instruction, index: int, adjoint: Value) -> Value:
    """The part of the result's adjoint that belongs to one data operand."""
    opcode, operands = move.opcode, move.operands
    nothing = zero(operands[index].type)
    if opcode == "select":
        return repeat(b, move, [adjoint, nothing] if index == 1 else [nothing, adjoint])
    if opcode == "extractvalue":
        return b.replace(nothing, move.indices, adjoint)
    if opcode == "extractelement":
        return b.emit("insertelement", nothing.type, nothing, adjoint, operands[1])
    if opcode in ("insertvalue", "insertelement"):
        if index == 0:
            return repeat(b, move, [adjoint, zero(operands[1].type)])
        if opcode == "insertvalue":
            return b.extract(adjoint, *move.indices)
        return b.emit("extractelement", nothing.type, adjoint, operands[2])
    if opcode in ("shl", "lshr"):
        return b.binary("lshr" if opcode == "shl" else "shl", adjoint, operands[1])
    if "fshl" in move.callee:
        halves = (nothing, adjoint) if index == 0 else (adjoint, nothing)
        return b.intrinsic("fshr", *halves, operands[2])
    if opcode in ("trunc", "zext"):
        return b.resize(adjoint, nothing.type)
    if opcode == "and" or "bswap" in move.callee:
        return repeat(b, move, [adjoint])
    if opcode == "or":
        kept = _nonzero_bytes(operands[index])
        return b.binary("and", adjoint, sum(255 << 8 * byte for byte in range(16) if kept >> byte & 1))
    return b.reinterpret(adjoint, nothing.type)


def unsplat(b: Builder, shuffle: Instruction, adjoint: Value) -> Value:
    """`transpose` for a shuffle that gives every lane the first float."""
    return b.replace(zero(shuffle.operands[0].type), (0,), b.sum_of_lanes(adjoint))


def unshuffle(b: Builder, shuffle: Instruction, index: int, adjoint: Value) -> list[Value]:
    """`transpose` for a shuffle. A lane that was read several times gets several terms."""
    source = shuffle.operands[index].type
    assert isinstance(source, VectorType) and isinstance(shuffle.operands[2], Constant)
    taken = [integer_of(lane) for lane in elements_of(shuffle.operands[2])]
    readers = [
        [to for to, lane in enumerate(taken) if lane == index * source.count + n] for n in range(source.count)
    ]
    return [
        b.shuffle(
            adjoint, zero(adjoint.type), [lane[turn] if turn < len(lane) else len(taken) for lane in readers]
        )
        for turn in range(max(map(len, readers)))
    ]
