"""Works out the signature of a function that is called as in C, from what it does with its arguments."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from enzympy.analysis import kinds
from enzympy.analysis.regions import resolve
from enzympy.api import names
from enzympy.api.extents import define_extents
from enzympy.api.gates import call_like
from enzympy.api.signatures import DTYPES, Field, Parameter, Signature
from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir import types
from enzympy.ir.builder import start_function
from enzympy.ir.constants import integer_of, zero
from enzympy.ir.module import Module
from enzympy.ir.types import I64, PTR, VOID, Type
from enzympy.ir.values import Function, Instruction, Value
from enzympy.ir.values import Parameter as IRParameter
from enzympy.passes.calls.results import buffer_for, pointee_type, scalar_types
from enzympy.passes.facts.declared import tbaa_type
from enzympy.passes.facts.points_to import PointsTo
from enzympy.passes.preparation import attributes
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.rules.library import Role

if TYPE_CHECKING:
    from enzympy.api.engine import Engine

ADDRESS = np.dtype(np.uintp)
"""The `result` of a function that returns a pointer."""

_VECTOR = re.compile(r"std::vector<([\w ]+), std::allocator<\1> > const&")
_ELEMENTS = {
    "double": "f8",
    "float": "f4",
    "int": "i4",
    "unsigned int": "u4",
    "long": "i8",
    "unsigned long": "u8",
}
_WRITE_A_WRAPPER = "call it from a function that takes numbers and pointers to numbers"


def signature_of(engine: "Engine", name: str) -> Signature:
    function = engine.declaration(name)
    if function.variadic:
        raise _unfit(function, "is variadic")
    adapter = _Adapter(engine.module, function)
    pointers = engine.points_to(adapter.symbol)
    root = pointers.program.root
    parameters = [
        _array(pointers, value, own) if value.type is PTR else _number(function, own)
        for value, own in zip(root.parameters, adapter.parameters, strict=False)
    ]
    for position, dtype in adapter.vectors.items():
        parameters[position] = Parameter(parameters[position].name, dtype, is_array=True)
    returned = root.result
    if returned not in (*DTYPES, VOID, PTR):
        raise _unfit(function, f"returns {returned}")
    extents = define_extents(engine.module, pointers.program, adapter.parameters)
    return Signature(
        name,
        adapter.symbol,
        tuple(parameters),
        ADDRESS if returned is PTR else DTYPES.get(returned),
        tuple(adapter.hidden),
        adapter.complete if adapter.hidden else None,
        engine.gate(extents, is_brief=True) if extents else None,
    )


def _unfit(function: Function, why: str) -> EnzympyError:
    reason = f"Python cannot call `{names.demangled(function.name)}`, which {why}"
    return EnzympyError(reason, hint=_WRITE_A_WRAPPER, frames=[Frame(function.name)])


class _Adapter:
    """Passes arrays as `const std::vector<T> &`, and receives a struct of like floats in an array."""

    def __init__(self, module: Module, function: Function) -> None:
        self.module, self.function = module, function
        first = function.parameters[0].attributes if function.parameters else ""
        self.buffer = pointee_type(module, first, "sret")
        self.parameters = function.parameters[bool(self.buffer) :]
        declared = names.parameter_types(function.name)
        self.vectors = {
            position: np.dtype(_ELEMENTS[found[1]])
            for position, type_ in enumerate(declared if len(declared) == len(self.parameters) else ())
            if (found := _VECTOR.fullmatch(type_)) and found[1] in _ELEMENTS
        }
        self.hidden = [Parameter("", DTYPES[I64])] * len(self.vectors)
        self.returned = self.buffer or function.result
        is_struct = self.returned.is_aggregate or isinstance(self.returned, types.VectorType)
        self.members = scalar_types(self.returned) if is_struct else []
        if self.members:
            if len(set(self.members)) > 1 or not self.members[0].is_float or self.members[0] not in DTYPES:
                raise _unfit(function, "returns a struct that is not all floats of one type")
            self.hidden.append(Parameter("", DTYPES[self.members[0]], is_array=True, written=True))
        self.symbol = self._define() if self.hidden else function.name

    def complete(self, *arguments: Any) -> Sequence[Any]:
        hidden = [arguments[position].nbytes for position in self.vectors]
        return [*hidden, np.zeros(len(self.members), self.hidden[-1].dtype)] if self.members else hidden

    def _define(self) -> str:
        listed = [each.type for each in self.parameters] + [
            PTR if each.is_array else I64 for each in self.hidden
        ]
        name = self.module.fresh_name(f"{self.function.name}.python")
        result = VOID if self.members else self.returned
        b, adapter = start_function(self.module, name, result, listed, attributes.lasting(self.function))
        arguments: list[Value] = [*adapter.parameters[: len(self.parameters)]]
        for position, size in zip(self.vectors, adapter.parameters[len(arguments) :], strict=False):
            vector, start = b.local(types.array(3, PTR)), arguments[position]
            for index, pointer in enumerate([start, *[b.index(start, size)] * 2]):
                b.store(pointer, b.index(vector, index, PTR))
            arguments[position] = vector
            self.parameters[position] = IRParameter(PTR, self.parameters[position].name)
        buffers = [buffer_for(b, self.buffer)] if self.buffer else []
        returned = call_like(b, self.function, [*buffers, *arguments], "alwaysinline")
        if buffers:
            b.copy(adapter.parameters[-1], buffers[0], len(self.members) * self.members[0].stride)
        elif self.members:
            b.store(returned, adapter.parameters[-1], self.members[0].align)
        b.ret(None if result is VOID else returned)
        self.module.define(adapter)
        return name


def _name(parameter: Value) -> str:
    return "" if parameter.name.isdigit() else parameter.name


def _number(function: Function, parameter: IRParameter) -> Parameter:
    if parameter.type not in DTYPES:
        raise _unfit(function, f"takes {parameter.type}")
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
    written &= not re.search(
        r"\b(readonly|readnone|byval)\b", f"{parameter.attributes} {declared.attributes}"
    )
    return Parameter(
        _name(declared),
        dtypes.pop() if len(dtypes) == 1 else None,
        is_array=True,
        written=written,
        fields=tuple(fields),
        stride=stride,
        is_single=not (written or outside or stride) and [offset for offset, _ in fields] == [0],
        may_be_null=not (accesses or outside)
        or any(_is_null_test(pointers, mask, each) for each in pointers.program.all()),
        has_pointers=any(user.is_call and user.operands[-1] is parameter for user in parameter.users)
        or any(access.opcode == "load" and _is_followed(pointers, access) for access in accesses),
    )


def _may_write(pointers: PointsTo, call: Instruction, index: int) -> bool:
    effects = pointers.program.effects(call)
    if not effects or effects.role is Role.FREE:
        return True
    return (effects.writes is None or index in effects.writes) and "readonly" not in call.argument_attributes(
        index
    )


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
