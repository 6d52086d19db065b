"""Gives a variadic function a copy with a fixed prototype, which is differentiated like any other.

    call @f(%a, %x, %y)    =>    store %x and %y in %rest ;  call @f.fixed(%a, %rest)

In the copy, `va_start` makes a list that has used up its registers and goes on at `%rest`.
"""

import re

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, I32, I64, PTR, array
from enzympy.ir.values import Instruction, Parameter, Value
from enzympy.passes.linking import strip_metadata

# The members of each ABI's `va_list`. None is the address of the arguments that are in memory.
_LISTS: dict[str, list[Value | None]] = {
    r"x86_64-(?!.*(windows|x32))": [number(I32, 48), number(I32, 176), None, zero(PTR)],
    r"(arm64|aarch64)-apple": [None],
    r"aarch64-.*linux": [None, zero(PTR), zero(PTR), zero(I32), zero(I32)],
}


def fix_prototypes(work: Module) -> None:
    members = next((each for target, each in _LISTS.items() if re.match(target, work.triple)), None)
    if not members:
        return
    size = sum((each or zero(PTR)).type.size for each in members)
    for name in [name for name, text in work.symbols.items() if "call void @llvm.va_copy" in text]:
        function = work.function(name)
        for call in [each for each in function.instructions() if each.callee.startswith("llvm.va_copy")]:
            Builder(work, call.block, call).copy(call.operands[0], call.operands[1], size)
            call.erase()
        work.define(function)
    variadic = [name for name, text in work.symbols.items() if "call void @llvm.va_start" in text]
    for name in variadic:
        fixed, count = "", len(work.declaration(name).parameters)
        for holder in [each for each, text in work.symbols.items() if f"@{name}(" in text and each != name]:
            function = work.function(holder)
            for call in function.instructions():
                if call.callee == name and _fits_in_words(call, count):
                    fixed = fixed or _fixed_copy(work, name, members)
                    _pass_in_memory(Builder(work, call.block, call), call, count, fixed)
            work.define(function)


def _fits_in_words(call: Instruction, count: int) -> bool:
    return call.signature.endswith("...)") and all(
        each.type in (I32, I64, PTR, DOUBLE) and "byval" not in call.argument_attributes(n)
        for n, each in enumerate(call.arguments[count:], count)
    )


def _fixed_copy(work: Module, name: str, members: list[Value | None]) -> str:
    copy, original, rest = work.function(name), work.function(name), Parameter(PTR, "rest")
    strip_metadata(original)  # Two functions may not share their debug information.
    work.define(original)
    copy.name, copy.variadic = work.fresh_name(name + ".fixed"), False
    copy.prefix = copy.prefix.replace("linkonce_odr", "internal")
    copy.parameters.append(rest)
    for start in [each for each in copy.instructions() if each.callee.startswith("llvm.va_start")]:
        b, offset = Builder(work, start.block, start), 0
        for member in (each or rest for each in members):
            b.store(member, b.index(start.operands[0], offset))
            offset += member.type.size
        start.erase()
    work.define(copy)
    return copy.name


def _pass_in_memory(b: Builder, call: Instruction, count: int, fixed: str) -> None:
    extra = call.arguments[count:]
    rest = b.local(array(len(extra) + 1, I64))
    for n, value in enumerate(extra):
        b.store(value, b.index(rest, n, I64))
    call.set_operands([*call.arguments[:count], rest, symbol(fixed, PTR)])
    call.attributes, call.signature = call.attributes[:count], ""
    call.suffix = ""  # Its promises about memory may leave out the variable arguments.
