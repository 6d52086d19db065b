"""Gives the calls in device code the forms that the analyses know.

A warp shuffle becomes a call of ours, which nothing repeats or moves. CUDA shuffles a
double as two words, and those become one call too:

    %low = shfl.i32(trunc %bits) ;  %high = shfl.i32(trunc (%bits >> 32))    =>    shuffle.i64(%bits)
"""

import re

from enzympy.ir import edit
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of
from enzympy.ir.module import Module
from enzympy.ir.types import I32, I64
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
    shuffles: dict[Instruction, str] = {}
    for call in function.instructions():
        if _CACHED_LOAD.match(call.callee):
            _replace(call, b.at(call).load(call.type, call.operands[0], integer_of(call.operands[1]) or 0))
        elif found := _SHUFFLE.fullmatch(call.callee):
            shuffles[call], (mask, value, *route) = found[1], call.arguments
            if half := _half_of(value):
                whole, is_high = half
                key = call.block, whole, found[1], mask, *route
                if first := halves.pop((key, not is_high), None):
                    bits = shuffle_marker(b.at(first), shuffles.pop(first), mask, whole, *route)
                    words = b.resize(bits, I32), b.resize(b.binary("lshr", bits, 32), I32)
                    _replace(first, words[not is_high])
                    _replace(call, words[is_high])
                    del shuffles[call]
                else:
                    halves[key, is_high] = call
    for call, kind in shuffles.items():
        _replace(call, shuffle_marker(b.at(call), kind, *call.arguments))
    edit.remove_unused(function.instructions(), is_pure)


def _replace(call: Instruction, value: Value) -> None:
    call.replace_with(value)
    call.erase()


def _half_of(word: Value) -> tuple[Value, bool] | None:
    """The 64 bits that a word is cut from, and whether it is their high half."""
    if not isinstance(word, Instruction) or word.opcode != "trunc" or word.operands[0].type is not I64:
        return None
    source = word.operands[0]
    if isinstance(source, Instruction) and source.opcode == "lshr" and integer_of(source.operands[1]) == 32:
        return source.operands[0], True
    return source, False
