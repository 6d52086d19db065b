"""Works out the signature of a function that is called as in C, from what it does with its arguments."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from enzympy.analysis import kinds
from enzympy.analysis.regions import resolve
from enzympy.api.c_adapters import Adapter, unfit
from enzympy.api.extents import define_extents
from enzympy.api.signatures import DTYPES, Field, Parameter, Signature
from enzympy.ir.constants import integer_of, zero
from enzympy.ir.types import I64, PTR, VOID, Type
from enzympy.ir.values import Function, Instruction, Value
from enzympy.ir.values import Parameter as IRParameter
from enzympy.passes.calls.results import pointee_type
from enzympy.passes.facts.declared import tbaa_type
from enzympy.passes.facts.points_to import PointsTo
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.rules.library import Role

if TYPE_CHECKING:
    from enzympy.api.engine import Engine

ADDRESS = np.dtype(np.uintp)
"""The `result` of a function that returns a pointer."""


def signature_of(engine: "Engine", name: str) -> Signature:
    function = engine.declaration(name)
    if function.variadic:
        raise unfit(function, "is variadic")
    adapter = Adapter(engine.module, function)
    symbol = adapter.define()
    pointers = engine.points_to(symbol)
    root, containers = pointers.program.root, adapter.containers
    if root.result not in (*DTYPES, VOID, PTR):
        raise unfit(function, f"returns {root.result}")
    declared = [
        IRParameter(PTR, own.name) if at in containers else own for at, own in enumerate(adapter.parameters)
    ]
    parameters = [
        Parameter(_name(own), found.dtype, True, found.is_written, (None,) * found.rank)
        if (found := containers.get(at))
        else _array(pointers, root.parameters[at], own)
        if own.type is PTR
        else _number(function, own)
        for at, own in enumerate(declared)
    ]
    extents = define_extents(engine.module, pointers.program, declared)
    return Signature(
        name,
        symbol,
        tuple(parameters),
        ADDRESS if root.result is PTR else DTYPES.get(root.result),
        *_hidden(engine, adapter, pointers, parameters),
        least_bytes=engine.gate(extents, is_brief=True) if extents else None,
    )


def _hidden(
    engine: "Engine", adapter: Adapter, pointers: PointsTo, parameters: list[Parameter]
) -> tuple[tuple[Parameter, ...], Callable[..., Sequence[Any]] | None]:
    """What the adapter takes besides, and the function that makes it."""
    size = Parameter("", DTYPES[I64])
    sizes = (size,) * sum(each.rank for each in adapter.containers.values())

    def shapes(*arguments: Any) -> list[Any]:
        return [length for at in adapter.containers for length in arguments[at].shape]

    if adapter.members:
        count, element = len(adapter.members), DTYPES.get(adapter.members[0])
        result = Parameter("", element, is_array=True, written=True)
        return (*sizes, result), lambda *arguments: [*shapes(*arguments), np.zeros(count, element)]
    if not adapter.returns_vector:
        return sizes, shapes if sizes else None
    address = pointers.program.root.parameters[-2]
    found = _array(pointers, address, address)
    if (dtype := found.dtype) is None or found.has_pointers:
        raise unfit(adapter.function, "returns a vector that is not plainly one of numbers")
    if any(each.written for each in parameters):
        raise unfit(adapter.function, "both returns a vector and writes to an argument")
    measure = engine.gate(engine.module.declaration(adapter.define_measuring()))

    def complete(*arguments: Any) -> Sequence[Any]:
        lengths = shapes(*arguments)
        (total,) = measure(*arguments, *lengths)
        return [*lengths, np.zeros(total // dtype.itemsize, dtype), total]

    return (*sizes, Parameter("", dtype, is_array=True, written=True), size), complete


def _name(parameter: Value) -> str:
    return "" if parameter.name.isdigit() else parameter.name


def _number(function: Function, parameter: IRParameter) -> Parameter:
    if parameter.type not in DTYPES:
        raise unfit(function, f"takes {parameter.type}")
    dtype = DTYPES[parameter.type]
    is_unsigned = dtype.kind == "i" and "zeroext" in parameter.attributes
    return Parameter(_name(parameter), np.dtype(f"u{dtype.itemsize}") if is_unsigned else dtype)


def _array(pointers: PointsTo, parameter: IRParameter, declared: IRParameter) -> Parameter:
    analysis, mask = pointers.types, pointers.of(parameter)
    region, start = resolve(analysis.layout.place(parameter))
    accesses = [access for access in pointers.accesses if pointers.of(address_of(access)) & mask]
    outside = [
        (call, index)
        for call in pointers.program.all()
        if call.is_call and call not in pointers.program.targets and not call.callee.startswith("llvm.")
        for index, argument in enumerate(call.arguments)
        if pointers.reach(pointers.of(argument)) & mask
    ]
    fields = {
        (resolve(analysis.places[access])[1] - start + offset, dtype): None
        for access in accesses
        for offset, dtype in _fields(pointers, access)
    }
    stride = region.stride
    if copied := pointee_type(pointers.program.module, declared.attributes, "byval"):
        leaves = [(offset, leaf) for _, offset, leaf in copied.leaves()]
        fields, stride = {(at, DTYPES[leaf]): None for at, leaf in leaves if leaf in DTYPES}, copied.size
    dtypes = {dtype for _, dtype in fields}
    written = any(access.opcode != "load" for access in accesses) or any(
        _may_write(pointers, *each) for each in outside
    )
    promises = f"{parameter.attributes} {declared.attributes}"
    written &= not re.search(r"\b(readonly|readnone|byval)\b", promises)
    is_tested = any(_is_null_test(pointers, mask, each) for each in pointers.program.all())
    is_called = any(user.is_call and user.operands[-1] is parameter for user in parameter.users)
    return Parameter(
        _name(declared),
        dtypes.pop() if len(dtypes) == 1 else None,
        is_array=True,
        written=written,
        fields=tuple(fields),
        stride=stride,
        is_single=not (written or outside or stride) and [at for at, _ in fields] == [0] * bool(accesses),
        may_be_null=is_tested or not (accesses or outside),
        has_pointers=is_called
        or any(each.opcode == "load" and _is_followed(pointers, each) for each in accesses),
    )


def _may_write(pointers: PointsTo, call: Instruction, index: int) -> bool:
    effects = pointers.program.effects(call)
    if not effects or effects.role is Role.FREE:
        return True
    is_listed = effects.writes is None or index in effects.writes
    return is_listed and "readonly" not in call.argument_attributes(index)


def _is_followed(pointers: PointsTo, load: Instruction) -> bool:
    is_called = any(user.is_call for user in load.users)
    return load.type.is_pointer and (is_called or pointers.types.layout.slot(load).is_pointer)


def _fields(pointers: PointsTo, access: Instruction) -> Iterator[Field]:
    """The numbers that an access shows to be there. A copy, or a zero, can be of any type."""
    analysis, value = pointers.types, accessed(access)
    scalar: Type | None = tbaa_type(pointers.program.module, access.metadata.get("tbaa"))[0]
    is_copy = (
        all(user.opcode == "store" for user in access.users)
        if access.opcode == "load"
        else integer_of(value) in (0, -1) or (isinstance(value, Instruction) and value.opcode == "load")
    )
    if not scalar and not is_copy and value.type.is_integer and not analysis.has(value, kinds.FLOAT_BYTE):
        scalar = value.type.scalar
    if scalar and scalar in DTYPES:
        yield from ((offset, DTYPES[scalar]) for offset in range(0, value.type.size, scalar.stride))
    elif is_copy and analysis.has(value, kinds.INTEGER):
        return
    elif not value.type.is_integer or analysis.has(value, kinds.FLOAT_BYTE):
        for lane in analysis.access_lanes(access):
            if lane.float_type in DTYPES and not lane.may_be_pointer:
                yield lane.offset, DTYPES[lane.float_type]


def _is_null_test(pointers: PointsTo, mask: int, test: Instruction) -> bool:
    return (
        test.opcode == "icmp" and test.operands[1] is zero(PTR) and bool(pointers.of(test.operands[0]) & mask)
    )
