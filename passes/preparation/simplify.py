"""Rewrites rare forms into common ones, so that the analyses and the sweeps need not know them."""

import re

from enzympy.analysis.cfg import Cfg
from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, poison
from enzympy.ir.module import Module
from enzympy.ir.types import I32, I64, PTR, VOID, VectorType, struct
from enzympy.ir.values import Compound, Constant, Expression, Function, Instruction, Value
from enzympy.passes.preparation import assembly, avx512, high_words
from enzympy.rules import library

# Hints about lifetimes and aliasing would not hold for code that also runs backwards.
_HINTS = re.compile(r"llvm\.(lifetime|invariant|assume|experimental\.noalias|dbg|prefetch)\b")
_MASKED = re.compile(r"llvm\.masked\.(load|store|gather|scatter)\.")
_REDUCTION = re.compile(r"llvm\.vector\.reduce\.(add|mul|and|or|xor|[su]min|[su]max)\.v\d+i(?!1$)")
_BYVAL = re.compile(r"\bbyval\((.*?)\)(?= |$)")


def simplify(module: Module, function: Function) -> None:
    edit.keep_blocks(function, Cfg(function).order)
    b = Builder(module, function.blocks[0])
    _copy_by_value_parameters(b, function)
    for instruction in function.instructions():
        if instruction.opcode == "#record" or _HINTS.match(instruction.callee):
            instruction.replace_with(poison(instruction.type))
            instruction.erase()
            continue
        _expand_constants(b, instruction)
        if instruction.callee.startswith("llvm.threadlocal.address"):
            instruction.replace_with(instruction.operands[0])
            instruction.erase()
        elif instruction.opcode == "phi":
            _merge_equal_sums(b, instruction)
        elif instruction.opcode == "xor":
            _unswap(b.at(instruction), instruction)
        elif masked := _MASKED.match(instruction.callee):
            _unmask(b, instruction, stores=masked[1] in ("store", "scatter"))
        elif reduction := _REDUCTION.match(instruction.callee):
            _reduce_by_lanes(b.at(instruction), instruction, reduction[1])
        elif instruction.opcode in ("load", "store") and accessed(instruction).type.is_aggregate:
            _split_access(b.at(instruction), instruction)
        elif library.returns_its_string(instruction.callee, instruction.flags):
            instruction.replace_with(instruction.operands[0])  # The result would have no twin.
        elif instruction.callee.startswith(avx512.PREFIX):
            avx512.lower(b, instruction)
        elif instruction.is_call and not instruction.callee:
            assembly.lower(b, instruction)
        if instruction.opcode in ("or", "xor", "add") and instruction.type is I64:
            high_words.rejoin(b, instruction)


def accessed(access: Instruction) -> Value:
    """The value that a load, store or atomic operation moves."""
    return (
        access.operands[0]
        if access.opcode == "store"
        else access.operands[-1]
        if access.operands[1:]
        else access
    )


def address_of(access: Instruction) -> Value:
    return access.operands[access.opcode == "store"]


def _merge_equal_sums(b: Builder, phi: Instruction) -> None:
    """Where one branch of a loop has `i + 1`, LLVM computes it in each, which hides the counter."""
    sums = [each for each in phi.operands if isinstance(each, Instruction) and each.opcode == "add"]
    if len(sums) == len(phi.operands) > 1 and all(each.operands == sums[0].operands for each in sums):
        merged = b.after(phi).insert(sums[0].copy())
        merged.flags = " ".join(
            flag for flag in merged.flags.split() if all(flag in each.flags for each in sums)
        )
        phi.replace_with(merged)
        phi.erase()


def _copy_by_value_parameters(b: Builder, function: Function) -> None:
    for parameter in function.parameters:
        if found := _BYVAL.search(parameter.attributes):
            copy = b.local(b.module.parse_type(found[1]))
            align = max([16, *map(int, re.findall(r"align (\d+)", parameter.attributes))])
            copy.suffix = f", align {align}"
            parameter.replace_with(copy)
            b.after(copy).copy(copy, parameter, copy.element.size)


def _expand_constants(b: Builder, user: Instruction) -> None:
    """Constants that compute with the address of a global become instructions."""
    expanded: dict[object, Value] = {}
    for index, operand in enumerate(user.operands[: -1 if user.is_call else None]):
        if not isinstance(operand, Expression | Compound) or "@" not in operand.text:
            continue
        place = user.blocks[index].terminator if user.opcode == "phi" else user
        if place not in expanded or user.opcode != "phi":
            expanded[place] = _computed(b.at(place), operand)
        user.set_operand(index, expanded[place])


def _computed(b: Builder, value: Value) -> Value:
    if not isinstance(value, Constant) or "@" not in value.text:
        return value
    if isinstance(value, Compound):
        return b.pack(value.type, [_computed(b, element) for element in value.elements])
    if isinstance(value, Expression):
        return b.insert(value.instruction.copy([_computed(b, each) for each in value.instruction.operands]))
    return value


def _split_access(b: Builder, access: Instruction) -> None:
    whole: Value = poison(access.type)
    for path, offset, leaf in accessed(access).type.leaves():
        address, align = b.index(address_of(access), offset), min(access.align, offset & -offset or 64)
        if access.opcode == "store":
            b.store(b.extract(access.operands[0], *path), address, align)
        else:
            whole = b.replace(whole, path, b.load(leaf, address, align))
    access.replace_with(whole)
    access.erase()


def _unswap(b: Builder, xor: Instruction) -> None:
    """`x ^ ((x ^ y) & mask)` chooses between x and y, which the exclusive or of two floats hides."""
    for x, masked in (xor.operands, xor.operands[::-1]):
        if not isinstance(masked, Instruction) or masked.opcode not in ("and", "select"):
            continue
        for mixed, other in (masked.operands[-2:], masked.operands[:-3:-1]):
            if not isinstance(mixed, Instruction) or mixed.opcode != "xor" or x not in mixed.operands:
                continue
            y = mixed.operands[mixed.operands[0] is x]
            if masked.opcode == "and":
                kept = b.binary("and", x, b.binary("xor", other, -1))
                xor.replace_with(b.binary("or", kept, b.binary("and", y, other)))
            elif integer_of(other) == 0:
                xor.replace_with(
                    b.select(masked.operands[0], *(y if o is mixed else x for o in masked.operands[1:]))
                )
            return


def _reduce_by_lanes(b: Builder, call: Instruction, operation: str) -> None:
    """The analyses know what each scalar operation does to integers, addresses and the bits of floats."""
    vector = call.operands[0]
    assert isinstance(vector.type, VectorType)
    combine = b.intrinsic if operation.endswith(("min", "max")) else b.binary
    total = b.extract(vector, 0)
    for lane in range(1, vector.type.count):
        total = combine(operation, total, b.extract(vector, lane))
    call.replace_with(total)
    call.erase()


def _unmask(b: Builder, call: Instruction, stores: bool) -> None:
    """One conditional access for each lane."""
    value, address, mask = call.arguments if stores else (call.operands[2], *call.arguments[:2])
    assert isinstance(value.type, VectorType)
    element, head = value.type.element, call.block
    rest = edit.split_before(call)
    b.at_end(head)
    for lane in range(value.type.count):
        before = b.block
        with b.when(b.extract(mask, lane)):
            place = b.index(address, lane, element) if address.type is PTR else b.extract(address, lane)
            if stores:
                b.store(b.extract(value, lane), place, element.align)
            else:
                filled = b.replace(value, (lane,), b.load(element, place, element.align)), b.block
        if not stores:
            value = b.phi(b.block, value.type, [(value, before), filled])
    b.jump(rest)
    call.replace_with(value)
    call.erase()


def catch_everything(b: Builder, call: Instruction, personality: str) -> Instruction:
    """Turn a call into an invoke with a cleanup of its own. Returns the cleanup's `resume`."""
    function, block = call.block.function, call.block
    assert call.next
    rest, cleanup = edit.split_before(call.next), function.add_block("cleanup")
    call.opcode, call.blocks = "invoke", [rest, cleanup]
    assert block.last is call
    pad = cleanup.insert(Instruction("landingpad", struct(PTR, I32), flags="", suffix=" cleanup"))
    if "personality" not in function.suffix:
        function.suffix += f" personality ptr @{personality}"
        b.module.symbols.setdefault(personality, f"declare i32 @{personality}(...)")
    return b.at_end(cleanup).emit("resume", VOID, pad)
