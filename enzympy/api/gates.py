"""Gates: built-in functions of Python, generated as IR, that call compiled code in about 100 ns.

A gate takes one Python object for each scalar of the function's parameters, and returns a tuple of
the scalars of its result. A pointer is a NumPy array, an address or None. Gates check nothing.
"""

import ctypes
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from enzympy.diagnostics import EnzympyError, ErrorKind
from enzympy.ir import types
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.constants import zero
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, I1, I64, PTR, VOID, Type
from enzympy.ir.values import Function, Instruction, Value
from enzympy.llvm import jit
from enzympy.llvm.host import process_triple
from enzympy.passes.calls.results import assemble, scalar_types, scalars
from enzympy.passes.preparation import attributes
from enzympy.runtime.helpers import PREFIX, is_set, text

Gate = Callable[..., tuple[Any, ...]]

GATE = PREFIX + "gate"
"""The symbol of a gate's `PyMethodDef`."""
_GUARDED = PREFIX + "guarded"
_STAND_INS = {
    r"enzympy\.guarded": "run",
    r"enzympy\.fail": "fail",
    "exit": "exit",
    "abort": "abort",
    "__assert_fail": "assert",
    # Rust's standard library is not a shared one that could be loaded.
    "rust_eh_personality": "personality",
    ".*__rust_alloc(_zeroed)?": "allocate",
    ".*__rust_realloc": "reallocate",
    ".*__rust_dealloc": "free",
    ".*__rust_no_alloc_shim.*": "nothing",
    "(_ZN|_R.*)(4core|5alloc|3std).*(panic|_fail|handle_(alloc_)?error|capacity_overflow).*": "panic",
}
"""The functions of guard.ll, by the names that they are linked in place of."""
_METH_FASTCALL = 0x80
_HEADER = object.__basicsize__
"""An object's header ends with its type, and NumPy's ABI puts the address of an array's data next."""


class Stopped(EnzympyError):
    """Compiled code has failed a check, called `exit` or `abort`, or thrown a C++ exception."""

    kind = ErrorKind.RUN_TIME

    def __init__(self, message: str) -> None:
        super().__init__(message.removeprefix("enzympy: ").strip())


@cache
def _guard() -> Any:
    module = jit.for_this_machine(
        f'target triple = "{process_triple()}"\n{Path(__file__).with_name("guard.ll").read_text()}'
    )
    exports = [f"guard.{name}" for name in _STAND_INS.values()]
    return jit.link(module, exports, {PREFIX + "Stopped": id(Stopped)})


@cache
def stand_in(name: str) -> int | None:
    """The address to link a name to, if it is not to be the process's own."""
    found = (_guard()[f"guard.{own}"] for pattern, own in _STAND_INS.items() if re.fullmatch(pattern, name))
    return next(found, None)


def built_in(definition: int) -> Gate:
    """The gate whose `GATE` is at this address."""
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    gate: Gate = signature(("PyCFunction_NewEx", ctypes.pythonapi))(definition, None, None)
    return gate


def call_like(b: Builder, function: Function, arguments: Sequence[Value], suffix: str = "") -> Instruction:
    """Call a function by its own convention."""
    call = b.call(symbol(function.name, PTR), function.result, *arguments, suffix=suffix)
    call.flags = attributes.calling_convention(function)
    call.attributes = [parameter.attributes for parameter in function.parameters]
    return call


def define(module: Module, function: Function, order: Sequence[int], is_brief: bool) -> None:
    """Add a gate that takes the parameters in the given order. Unless `is_brief`, the call is guarded."""
    frame_type = types.struct(*(each.type for each in function.parameters), *_unless_void(function.result))
    b, work = start_function(module, GATE + ".work", VOID, [PTR], attributes.lasting(function))
    places = [b.index(work.parameters[0], offset) for offset in frame_type.offsets]
    arguments = [b.load(each.type, place) for each, place in zip(function.parameters, places, strict=False)]
    returned = call_like(b, function, arguments)
    if function.result is not VOID:
        b.store(returned, places[-1])
    b.ret()
    module.define(work)

    b, gate = start_function(module, GATE + ".call", PTR, [PTR, PTR, I64])
    frame = b.local(frame_type)
    leaves = [leaf for index in order for leaf in scalar_types(function.parameters[index].type)]
    objects = [b.load(PTR, b.index(gate.parameters[1], n, PTR)) for n in range(len(leaves))]
    values = iter([_from_python(b, each, leaf) for each, leaf in zip(objects, leaves, strict=True)])
    for index in order:
        offset, type_ = frame_type.member(index)
        b.store(assemble(b, type_, values), b.index(frame, offset))
    with b.when(is_set(b, b.call("PyErr_Occurred", PTR)), unlikely=True):
        b.ret(zero(PTR))
    if is_brief:
        b.call(work.name, VOID, frame)
    else:
        with b.when(b.compare("eq", b.call(_GUARDED, I1, symbol(work.name, PTR), frame), 0), unlikely=True):
            b.ret(zero(PTR))
    results = [
        b.load(type_, b.index(frame, frame_type.offsets[-1])) for type_ in _unless_void(function.result)
    ]
    b.ret(_to_python(b, [scalar for result in results for scalar in scalars(b, result)]))
    module.define(gate)
    fields = f"{text(module, function.name)!r}, ptr @{gate.name}, i32 {_METH_FASTCALL}, ptr null"
    module.symbols[GATE] = f"@{GATE} = global {{ ptr, ptr, i32, ptr }} {{ {fields} }}"


def _unless_void(type_: Type) -> list[Type]:
    return [] if type_ is VOID else [type_]


def _global(b: Builder, name: str) -> Value:
    b.module.symbols.setdefault(name, f"@{name} = external global i8")
    return symbol(name, PTR)


def _from_python(b: Builder, given: Value, type_: Type) -> Value:
    if type_.is_float:
        return b.resize(b.call("PyFloat_AsDouble", DOUBLE, given), type_)
    if type_.is_integer:
        return b.resize(b.call("PyLong_AsUnsignedLongLongMask", I64, given), type_, signed=True)
    address = b.local(PTR, initial=0)
    with b.when(b.compare("ne", given, _global(b, "_Py_NoneStruct"))):
        is_address = b.compare(
            "eq", b.load(PTR, b.index(given, _HEADER - PTR.size)), _global(b, "PyLong_Type")
        )
        with b.when(is_address):
            b.store(b.call("PyLong_AsVoidPtr", PTR, given), address)
        with b.when(b.compare("eq", is_address, 0)):
            b.store(b.load(PTR, b.index(given, _HEADER)), address)
    return b.load(PTR, address)


def _to_python(b: Builder, values: Sequence[Value]) -> Value:
    words = [
        b.resize(each, DOUBLE)
        if each.type.is_float
        else b.resize(b.bits(each) if each.type.is_pointer else each, I64, each.type is not I1)
        for each in values
    ]
    b.module.symbols.setdefault("Py_BuildValue", "declare ptr @Py_BuildValue(ptr, ...)")
    format_ = text(b.module, "(" + "".join("d" if word.type.is_float else "L" for word in words) + ")")
    call = b.call("Py_BuildValue", PTR, format_, *words)
    call.signature = "(ptr, ...)"
    return call
