"""`__enzyme_address("w", i, j)` gives the string `w[i,j]`, in a buffer of the calling function."""

import re
from collections.abc import Iterable

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.module import Module
from enzympy.ir.types import I8, I32, I64, PTR, IntType
from enzympy.ir.values import Instruction, Value
from enzympy.passes.calls import entry_calls, tracing
from enzympy.passes.locations import Refusal
from enzympy.runtime.inference.code import Code

_KEY = re.compile("__enzyme_address")
_LONGEST_NAME, _LONGEST_INDEX = 256, 21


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
    name = tracing.string_of(b.module, call.operands[0])
    size = max(len(name or ""), _LONGEST_NAME * (not name)) + _LONGEST_INDEX * len(indices) + 2
    buffer, format_ = c.local(types.array(size, I8)), f"%s[{','.join(['%ld'] * len(indices))}]"
    numbers = (c.convert(c.term(index), I64) for index in indices)
    c.invoke("snprintf", I32, buffer, size, format_, call.operands[0], *numbers, fixed=3)
    return buffer
