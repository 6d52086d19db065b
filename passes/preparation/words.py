"""Rewrites integer operations that type analysis finds floats in, so that the floats are only moved.

An ABI passes `struct { float; int; }` as one word, and LLVM computes on the integer in place. Each
half gets its own operation, and a half that nothing reads is dropped:

    (x + (y & HIGH)) & HIGH    becomes    (high(x) + high(y)) << 32

An integer minimum, maximum or absolute value of a float's bits becomes a select.
"""

import re

from enzympy.analysis import kinds
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, number
from enzympy.ir.types import FLOAT, I32, I64
from enzympy.ir.values import Instruction, Value
from enzympy.passes.typeanalysis import Types
from enzympy.rules import moves
from enzympy.rules.bit_tricks import OPCODES

_CHOICE = re.compile(r"llvm\.([su]min|[su]max|abs)\.")
_PREDICATES = {"smin": "slt", "smax": "sgt", "umin": "ult", "umax": "ugt"}
_LOW, _HIGH, _ONES = 0, 32, 0xFFFFFFFF


def separate(types: Types) -> bool:
    """Returns whether anything changed, which leaves `types` out of date."""
    program = types.program
    instructions, b = program.all(), Builder(program.module, program.root.blocks[0])
    choices = [each for each in instructions if _chooses_floats(types, each)]
    packed = [each for each in instructions if _is_packed(types, each)]
    for call in choices:
        _select(b.at(call), call)
    joined: dict[Value, dict[int, Value]] = {}
    for operation in packed:
        _split(b, operation, joined)
    if packed:
        edit.remove_unused(
            program.all(), lambda each: each.opcode in {*OPCODES, "trunc", "zext", "shl", "lshr", "icmp"}
        )
    return bool(choices or packed)


def _chooses_floats(types: Types, call: Instruction) -> bool:
    def finds_float(value: Value, forwards: bool) -> bool:
        if types.has(value, kinds.FLOAT_BYTE):
            return True
        if not isinstance(value, Instruction) or not _CHOICE.match(value.callee):
            return False
        return any(finds_float(each, forwards) for each in (value.users if forwards else value.arguments))

    return bool(_CHOICE.match(call.callee)) and finds_float(call, True) and finds_float(call, False)


def _select(b: Builder, call: Instruction) -> None:
    name, (x, y) = call.callee.split(".")[1], call.arguments
    if name == "abs":
        call.replace_with(b.select(b.compare("slt", x, 0), b.binary("sub", 0, x), x))
    else:
        call.replace_with(b.select(b.compare(_PREDICATES[name], y, x), y, x))
    call.erase()


def _is_packed(types: Types, operation: Instruction) -> bool:
    if operation.opcode not in OPCODES or operation.type.scalar is not I64:
        return False
    return (
        kinds.float_types(types.of(operation)) == [FLOAT]
        and not types.has(operation, kinds.POINTER_BYTE)
        and not kinds.uniform_float(types.lanes(operation))
        and moves.pieces(operation) is None
    )


def _split(b: Builder, operation: Instruction, joined: dict[Value, dict[int, Value]]) -> None:
    opcode, type_ = operation.opcode, operation.type.like(I32)

    def half(word: Value, at: int) -> Value:
        if word in joined:
            return joined[word][at]
        if (known := 0 if _is_zero(word, at) else integer_of(word)) is not None:
            return number(type_, (known >> at & _ONES ^ 1 << 31) - (1 << 31))
        return b.resize(b.binary("lshr", word, at) if at else word, type_)

    b.at(operation)
    low, high = ([half(operand, at) for operand in operation.operands] for at in (_LOW, _HIGH))
    halves = {_LOW: _combine(b, opcode, *low), _HIGH: _combine(b, opcode, *high)}
    if opcode in ("add", "sub") and halves[_LOW] not in low:
        carry = b.compare("ult", halves[_LOW], low[0]) if opcode == "add" else b.compare("ult", *low)
        halves[_HIGH] = b.binary(opcode, halves[_HIGH], b.cast("zext", carry, type_))
    placed = {at: b.resize(part, operation.type) for at, part in halves.items()}
    placed[_HIGH] = b.binary("shl", placed[_HIGH], _HIGH)
    for user in list(operation.users):
        if (read := _only_half_read(user)) is not None:
            user.replace_operand(operation, placed[read])
    whole = b.binary("or", placed[_LOW], placed[_HIGH])
    joined[whole] = halves
    operation.replace_with(whole)
    operation.erase()


def _combine(b: Builder, opcode: str, left: Value, right: Value) -> Value:
    for kept, other in [(left, right)] if opcode == "sub" else [(left, right), (right, left)]:
        if integer_of(other) == (-1 if opcode == "and" else 0):
            return kept
        if (opcode, integer_of(other)) in (("and", 0), ("or", -1)):
            return other
    return b.binary(opcode, left, right)


def _only_half_read(user: Instruction) -> int | None:
    known = integer_of(user.operands[-1])
    if user.opcode == "trunc" and user.type.scalar.size <= 4:
        return _LOW
    if user.opcode in ("shl", "lshr", "ashr") and (known or 0) >= 32:
        return _LOW if user.opcode == "shl" else _HIGH
    if user.opcode == "and" and known is not None:
        return _LOW if not known >> 32 else _HIGH if not known & _ONES else None
    return None


def _is_zero(word: Value, at: int, path: tuple[Value, ...] = ()) -> bool:
    """Whether one half is surely zero. What a loop carries is, if it starts so and stays so."""
    if (known := integer_of(word)) is not None:
        return not known >> at & _ONES
    if word in path or len(path) > 8 or not isinstance(word, Instruction):
        return word in path
    opcode, operands = word.opcode, word.operands
    zeros = (_is_zero(each, at, (*path, word)) for each in operands[opcode == "select" :])
    if opcode == "zext":
        return at == _HIGH and operands[0].type.scalar.size <= 4
    if opcode == ("shl" if at == _LOW else "lshr"):
        return (integer_of(operands[1]) or 0) >= 32 or next(zeros)
    if opcode == "and" or (opcode == "mul" and at == _LOW):
        return any(zeros)
    keeps = opcode in ("or", "xor", "phi", "select") or (opcode in ("add", "sub") and at == _LOW)
    return keeps and all(zeros)
