"""Small functions that ask for a transform as a program would: by a call with markers."""

from collections.abc import Sequence
from enum import Enum

from enzympy.api.gates import call_like
from enzympy.ir import types
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.constants import number
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import I64, PTR, VOID, Type
from enzympy.ir.values import Function, Value
from enzympy.passes.preparation import attributes
from enzympy.runtime.helpers import fail_if, text


class TraceMode(Enum):
    TRACE = "trace"
    CONDITION = "condition"
    LIKELIHOOD = "likelihood"


def batch(module: Module, function: Function, width: int, vector: Sequence[bool]) -> str:
    """Takes an array for each `vector` parameter, and returns an array."""
    pairs = zip(function.parameters, vector, strict=True)
    listed = [types.array(width, each.type) if is_vector else each.type for each, is_vector in pairs]
    result = VOID if function.result is VOID else types.array(width, function.result)
    b, host = _start(module, f"batch{width}", function, result, listed)
    operands = [_marker(b, "width"), number(I64, width)]
    for parameter, is_vector in zip(host.parameters, vector, strict=True):
        operands.append(_marker(b, "vector" if is_vector else "scalar"))
        operands += [b.extract(parameter, lane) for lane in range(width)] if is_vector else [parameter]
    return _finish(b, "batch", function, operands)


def trace(
    module: Module, function: Function, mode: TraceMode, active: Sequence[str] | None, table: Value | bool
) -> str:
    """`table` is the interface, or whether it is the last parameter. See `Engine.trace` for the others."""
    extras = ["likelihood", *["observations"] * (mode is TraceMode.CONDITION)]
    extras += ["trace" if active is None else "duptrace"] * (mode is not TraceMode.LIKELIHOOD)
    extras += ["interface"] * (table is True)
    listed = [each.type for each in function.parameters]
    b, host = _start(
        module,
        mode.value,
        function,
        function.result if active is None else VOID,
        listed + [PTR] * len(extras),
    )
    operands = [each for own in host.parameters[: len(listed)] for each in (_marker(b, "const"), own)]
    for name, parameter in zip(extras, host.parameters[len(listed) :], strict=True):
        operands += [_marker(b, name), parameter]
    operands += [_marker(b, "interface"), table] if isinstance(table, Value) else []
    operands += [] if active is None else [_marker(b, "const_return")]  # Only the scores count.
    for address in active or ():
        operands += [_marker(b, "active_rand_var"), text(module, address)]
    return _finish(b, mode.value, function, operands)


def specialized(module: Module, function: Function, values: dict[int, int]) -> str:
    """The same function under a new name, in which some integer parameters have known values."""
    b, host = _start(module, "typed", function, function.result, [each.type for each in function.parameters])
    arguments: list[Value] = [*host.parameters]
    for position, value in values.items():
        message = f"argument {position} of {function.name} was said to be {value}, but is not"
        fail_if(b, b.compare("ne", arguments[position], value), message)
        arguments[position] = number(arguments[position].type, value)
    returned = call_like(b, function, arguments, "alwaysinline")
    b.ret(None if host.result is VOID else returned)
    module.define(host)
    return host.name


def _start(
    module: Module, role: str, function: Function, result: Type, listed: list[Type]
) -> tuple[Builder, Function]:
    name = module.fresh_name(f"{function.name}.{role}")
    return start_function(module, name, result, listed, attributes.lasting(function))


def _marker(b: Builder, name: str) -> Value:
    b.module.symbols.setdefault(f"enzyme_{name}", f"@enzyme_{name} = weak global i32 0")
    return symbol(f"enzyme_{name}", PTR)


def _finish(b: Builder, entry: str, function: Function, operands: list[Value]) -> str:
    host = b.block.function
    returned = b.call(
        b.module.fresh_name(f"__enzyme_{entry}.python"), host.result, symbol(function.name, PTR), *operands
    )
    b.ret(None if host.result is VOID else returned)
    b.module.define(host)
    return host.name
