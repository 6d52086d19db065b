"""Support functions, each emitted into a module the first time that it is needed."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from enzympy.ir.builder import Builder, Operand, start_function
from enzympy.ir.constants import number, zero
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I32, I64, PTR, VOID, Type
from enzympy.ir.values import Instruction, Parameter, Value

PREFIX = "enzympy."
INLINE = "alwaysinline nounwind"
COLD = "noinline cold nounwind"


class Helper(NamedTuple):
    name: str
    builder: Builder | None
    """Where to emit the body; None if the module has it already."""
    parameters: list[Parameter]


@contextmanager
def helper(
    module: Module, name: str, result: Type, parameters: Sequence[Type], suffix: str
) -> Iterator[Helper]:
    name = PREFIX + name
    if name in module.symbols:
        yield Helper(name, None, [])
        return
    builder, function = start_function(module, name, result, parameters, suffix)
    yield Helper(name, builder, function.parameters)
    module.define(function)


def outlined(
    name: str, result: Type = VOID, suffix: str = "noinline nounwind"
) -> Callable[[Callable[..., Value | None]], Callable[..., Instruction]]:
    """Make a function that emits code emit a support function with that code, and a call of it."""

    def decorate(emit_body: Callable[..., Value | None]) -> Callable[..., Instruction]:
        def call(outer: Builder, *operands: Operand) -> Instruction:
            parameters = [each.type if isinstance(each, Value) else I64 for each in operands]
            with helper(outer.module, name, result, parameters, suffix) as made:
                if b := made.builder:
                    b.ret(emit_body(b, *made.parameters))
            return outer.call(made.name, result, *operands)

        return call

    return decorate


def text(module: Module, content: str) -> Value:
    """A constant C string."""
    data = content.encode() + b"\0"
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in data
    )
    name = f"{PREFIX}text.{zlib.crc32(data):08x}{zlib.adler32(data):08x}"
    module.symbols[name] = f'@{name} = private unnamed_addr constant [{len(data)} x i8] c"{escaped}"'
    return symbol(name, PTR)


def complaint(module: Module, message: str) -> Value:
    return text(module, f"enzympy: {message}\n")


def fail_if(b: Builder, condition: Value, message: str | Value) -> None:
    """Stop the program with a message, for what cannot be refused before it runs."""
    with helper(b.module, "fail", VOID, [PTR], COLD + " noreturn") as fail:
        if body := fail.builder:
            body.call(
                "write", I64, number(I32, 2), *fail.parameters, body.call("strlen", I64, *fail.parameters)
            )
            body.call("exit", VOID, number(I32, 1))
            body.emit("unreachable", VOID)
    with helper(b.module, "fail.if", VOID, [I1, PTR], INLINE) as check:
        if body := check.builder:
            with body.when(check.parameters[0], unlikely=True):
                body.call(fail.name, VOID, check.parameters[1])
            body.ret()
    b.call(check.name, VOID, condition, complaint(b.module, message) if isinstance(message, str) else message)


def is_null(b: Builder, pointer: Value) -> Value:
    return b.compare("eq", pointer, zero(pointer.type))


def is_set(b: Builder, pointer: Value) -> Value:
    return b.compare("ne", pointer, zero(pointer.type))
