"""Gives the calls in device code the forms that the analyses know, and back again.

A warp shuffle of a float becomes a call of ours, which nothing repeats or moves. CUDA shuffles a
double as two words, and those become one call too:

    %low = shfl.i32(trunc %bits) ;  %high = shfl.i32(trunc (%bits >> 32))    =>    shuffle.f64(%x)
"""

import re

from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of
from enzympy.ir.module import Module
from enzympy.ir.types import DOUBLE, FLOAT, I32, I64, Type
from enzympy.ir.values import Function, Instruction, Value
from enzympy.llvm.optimize import run_passes
from enzympy.passes.facts.purity import is_pure
from enzympy.runtime.device import shuffle_marker

_SHUFFLE = re.compile(r"llvm\.nvvm\.shfl\.sync\.(idx|up|down|bfly)\.[if]32")
_CACHED_LOAD = re.compile(r"llvm\.nvvm\.ld[gu]\.global\.")


def settle(module: Module) -> Module:
    changed = False
    for name in [name for name in module.symbols if module.has_body(name)]:
        if re.search(r"@llvm\.nvvm\.(shfl|ld[gu])\.", module.symbols[name]):
            function, changed = module.function(name), True
            _rewrite(Builder(module, function.blocks[0]), function)
            module.define(function)
    return Module(run_passes(str(module), ["instcombine"])) if changed else module


def _rewrite(b: Builder, function: Function) -> None:
    halves: dict[object, Instruction] = {}
    for call in function.instructions():
        if _CACHED_LOAD.match(call.callee):
            _replace(call, b.at(call).load(call.type, call.operands[0], integer_of(call.operands[1]) or 0))
        elif found := _SHUFFLE.fullmatch(call.callee):
            mask, value, *route = call.arguments
            if call.type is FLOAT or _comes_as(value, FLOAT) or any(u.type is FLOAT for u in call.users):
                moved = shuffle_marker(b.at(call), found[1], mask, b.reinterpret(value, FLOAT), *route)
                _replace(call, b.reinterpret(moved, call.type))
            elif half := _half_of(value):
                whole, is_high = half
                key = call.block, whole, found[1], mask, *route
                if first := halves.pop((key, not is_high), None):
                    low, high = (first, call) if is_high else (call, first)
                    if _comes_as(whole, DOUBLE) or _becomes_double(low):
                        _join(b.at(first), found[1], whole, low, high)
                else:
                    halves[key, is_high] = call
    edit.remove_unused(function.instructions(), is_pure)


def _join(b: Builder, kind: str, whole: Value, low: Instruction, high: Instruction) -> None:
    mask, _, *route = low.arguments
    bits = b.bits(shuffle_marker(b, kind, mask, b.reinterpret(whole, DOUBLE), *route))
    parts = b.resize(bits, I32), b.resize(b.binary("lshr", bits, 32), I32)
    _replace(low, parts[0])
    _replace(high, parts[1])


def _replace(call: Instruction, value: Value) -> None:
    call.replace_with(value)
    call.erase()


def _comes_as(value: Value, type_: Type) -> bool:
    return isinstance(value, Instruction) and value.opcode == "bitcast" and value.operands[0].type is type_


def _becomes_double(value: Value, depth: int = 0) -> bool:
    joins = (user for user in value.users if user.opcode in ("zext", "or", "bitcast"))
    return value.type is DOUBLE or (depth < 3 and any(_becomes_double(user, depth + 1) for user in joins))


def _half_of(word: Value) -> tuple[Value, bool] | None:
    """The 64 bits that a word is cut from, and whether it is their high half."""
    if not isinstance(word, Instruction) or word.opcode != "trunc" or word.operands[0].type is not I64:
        return None
    source = word.operands[0]
    if isinstance(source, Instruction) and source.opcode == "lshr" and integer_of(source.operands[1]) == 32:
        return source.operands[0], True
    return source, False
