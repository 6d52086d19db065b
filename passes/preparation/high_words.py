"""Finds doubles that are rebuilt from two words around an unchanged mantissa, as in fdlibm and musl.

Arithmetic on half a float has no derivative, but a change of sign and exponent on the whole has one
(`rules/bit_tricks.py`). So the same bits are computed that way:

    y = (f(x >> 32) << 32) | (x & 0xffffffff)    becomes    x + ((y >> 52) - (x >> 52) << 52)
"""

from collections.abc import Iterator

from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of
from enzympy.ir.types import DOUBLE, I32, I64
from enzympy.ir.values import Instruction, Value
from enzympy.rules.bit_tricks import OPCODES

_MANTISSA = range(32), range(32, 52)
_DEPTH = 12


def rejoin(b: Builder, join: Instruction) -> None:
    if all(user.opcode in OPCODES for user in join.users):  # Only the finished double has a sound exponent.
        return
    for whole in _low_word_sources(join):
        is_double = any(each.type is DOUBLE for each in (_uncast(whole), *join.users))
        if is_double and all(_holds(join, bits.start, whole, bits) for bits in _MANTISSA):
            steps = b.sub(b.binary("lshr", b.at(join).insert(join.copy()), 52), b.binary("lshr", whole, 52))
            join.replace_with(b.add(whole, b.binary("shl", steps, 52)))
            join.erase()
            return


def _low_word_sources(value: Value, depth: int = 3) -> Iterator[Value]:
    if depth and isinstance(value, Instruction) and value.opcode in OPCODES:
        if value.opcode == "and" and integer_of(value.operands[1]) == 0xFFFFFFFF:
            yield value.operands[0]
        for operand in value.operands:
            yield from _low_word_sources(operand, depth - 1)


def _holds(value: Value, at: int, whole: Value, bits: range, added: int = 0, depth: int = _DEPTH) -> bool:
    """Whether the bits of `value` from `at` on, plus `added`, are the `bits` of `whole`."""
    value, whole, ones = _uncast(value), _uncast(whole), (1 << len(bits)) - 1
    if value is whole:
        return at == bits.start and not added & ones
    if not depth or not isinstance(value, Instruction) or value.type not in (I32, I64, DOUBLE):
        return False
    if not 0 <= at <= 8 * value.type.size - len(bits):
        return False

    def follow(operand: Value, shift: int = 0, more: int = 0, source: Value = whole) -> bool:
        return _holds(operand, at + shift, source, bits, added + more, depth - 1)

    opcode, operands, below = value.opcode, value.operands, (1 << at) - 1
    if opcode in ("zext", "trunc"):
        return follow(operands[0])
    if opcode in ("phi", "select"):  # Subnormal numbers are scaled on a path of their own.
        pairs = _alternatives(value, whole)
        return bool(pairs) and all(follow(part, source=source) for part, source in pairs)
    constant = integer_of(operands[1]) if operands[1:] else None
    if constant is not None and opcode in ("shl", "lshr"):
        return follow(operands[0], -constant if opcode == "shl" else constant)
    if constant is not None and opcode == "and":
        return constant >> at & ones == ones and follow(operands[0])
    if constant is not None and opcode == "add":
        return not constant & below and follow(operands[0], more=constant >> at)
    disturbing = ones << at | (below if opcode == "add" else 0)
    return opcode in ("or", "xor", "add") and any(
        not _may_be_set(other) & disturbing and follow(kept) for kept, other in (operands, operands[::-1])
    )


def _alternatives(part: Instruction, whole: Value) -> list[tuple[Value, Value]]:
    """What two values are on each path, if one choice decides both."""
    if not isinstance(whole, Instruction) or whole.opcode != part.opcode:
        return []
    if part.opcode == "select" and part.operands[0] is whole.operands[0]:
        return list(zip(part.operands[1:], whole.operands[1:], strict=True))
    if part.opcode == "phi" and part.block is whole.block:
        wholes = dict(zip(whole.blocks, whole.operands, strict=True))
        return [(each, wholes[block]) for each, block in zip(part.operands, part.blocks, strict=True)]
    return []


def _may_be_set(value: Value, depth: int = 6) -> int:
    """The bits of an integer that are not known to be zero."""
    every = (1 << 8 * value.type.size) - 1
    if (known := integer_of(value)) is not None:
        return known & every
    if not depth or not isinstance(value, Instruction) or value.opcode not in {*OPCODES, "shl", "zext"}:
        return every
    left, right = (_may_be_set(value.operands[n], depth - 1) for n in (0, -1))
    if value.opcode == "shl":
        return every if integer_of(value.operands[1]) is None else left << min(right, 64) & every
    either = left | right
    if value.opcode in ("add", "sub"):
        return -(either & -either) & every
    return left & right if value.opcode == "and" else either


def _uncast(value: Value) -> Value:
    return value.operands[0] if isinstance(value, Instruction) and value.opcode == "bitcast" else value
