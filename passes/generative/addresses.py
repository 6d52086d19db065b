"""`__enzyme_address("w", i, j)` gives the string `w[i,j]`, in a buffer of the calling function."""

import re
from collections.abc import Iterable

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.module import Module
from enzympy.ir.types import I8, I64, PTR, IntType
from enzympy.ir.values import Instruction, Value
from enzympy.passes.calls import entry_calls, tracing
from enzympy.passes.locations import Refusal
from enzympy.runtime.inference import traces
from enzympy.runtime.inference.code import Code

_KEY = re.compile("__enzyme_address")
_LONGEST_NAME = 256


def lower(module: Module, functions: Iterable[str]) -> None:
    entry_calls.rewrite(module, functions, _KEY, lambda b, call: entry_calls.replace(module, call, _format))


def _format(b: Builder, call: Instruction) -> Value:
    c, indices = Code.continuing(b), call.arguments[1:]
    if (
        not indices
        or call.operands[0].type is not PTR
        or not all(isinstance(i.type, IntType) for i in indices)
    ):
        raise Refusal(
            "an address needs a string and then integers", at=call, hint='write it as in AT("x", i, j)'
        )
    if len(indices) > traces.MOST_INDICES:
        reason = f"an address has at most {traces.MOST_INDICES} indices"
        raise Refusal(reason, at=call, hint='nest them, as in AT(AT("x", i, j), k)')
    room = len(tracing.string_of(b.module, call.operands[0]) or "") or _LONGEST_NAME
    buffer = c.local(types.array(room + traces.LONGEST_INDEX * len(indices) + 2, I8))
    numbers = [c.convert(c.term(index), I64) for index in indices]
    traces.indexed(
        c, buffer, call.operands[0], room, len(indices), *numbers, *[0] * (traces.MOST_INDICES - len(indices))
    )
    return buffer
