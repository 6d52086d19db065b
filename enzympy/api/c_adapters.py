"""Adapters for the C and C++ functions that take containers, or that return more than a number."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from enzympy.api import names
from enzympy.api.gates import call_like
from enzympy.api.signatures import TYPES, DType
from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir import types
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.module import Module
from enzympy.ir.types import I64, PTR, VOID, Type, VectorType
from enzympy.ir.values import Function, Value
from enzympy.passes.calls.results import buffer_for, pointee_type, scalar_types
from enzympy.passes.preparation import attributes
from enzympy.passes.source_names import demangled
from enzympy.runtime.helpers import fail_if

_ELEMENTS = {
    "double": "f8",
    "float": "f4",
    "int": "i4",
    "long": "i8",
    "unsigned int": "i4",
    "unsigned long": "i8",
}
_ELEMENT = f"({'|'.join(_ELEMENTS)})"
_VECTOR = re.compile(rf"std::vector<{_ELEMENT}, std::allocator<\1> >( const&|&|)")
_EIGEN = re.compile(rf"Eigen::Matrix<{_ELEMENT}, -1, (-?1), 0, -1, \2> const&")
_EIGEN_ALIGNMENT = 64
_NEW, _DELETE = "_Znwm", "_ZdlPv"


def unfit(function: Function, why: str) -> EnzympyError:
    reason = f"Python cannot call `{demangled(function.name)}`, which {why}"
    hint = "call it from a function that takes numbers and pointers to numbers"
    return EnzympyError(reason, hint=hint, frames=[Frame(function.name)])


class Container(NamedTuple):
    dtype: DType
    rank: int
    passing: str
    """What follows the type of a `std::vector`, or else "Eigen"."""

    @property
    def is_written(self) -> bool:
        return self.passing == "&"

    @contextmanager
    def made_from(self, b: Builder, array: Value, shape: list[Value]) -> Iterator[Value]:
        """Only a constant vector can borrow NumPy's memory: others may be resized, or need alignment."""
        element, count = TYPES[self.dtype], b.mul(shape[0], shape[1]) if shape[1:] else shape[0]
        size = b.mul(count, self.dtype.itemsize)
        if self.passing == "Eigen":
            rounded = b.binary("and", b.add(size, _EIGEN_ALIGNMENT), -_EIGEN_ALIGNMENT)
            data = b.call("aligned_alloc", PTR, _EIGEN_ALIGNMENT, rounded)
            with b.repeat(shape[1] if shape[1:] else 1) as column, b.repeat(shape[0]) as row:
                by_rows = b.add(b.mul(row, shape[1]), column) if shape[1:] else row
                by_columns = b.add(b.mul(column, shape[0]), row)
                b.store(b.load(element, b.index(array, by_rows, element)), b.index(data, by_columns, element))
            yield _in_memory(b, [data, *shape])
            b.call("free", VOID, data)
        elif self.passing == " const&":
            yield _in_memory(b, [array, *[b.index(array, size)] * 2])
        else:
            b.copy(data := b.call(_NEW, PTR, size), array, size)
            yield (vector := _in_memory(b, [data, *[b.index(data, size)] * 2]))
            target = array if self.is_written else None
            _empty(b, vector, target, size, "a vector was resized, but an array cannot be")


def _container(declared: str) -> Container | None:
    if found := _VECTOR.fullmatch(declared):
        return Container(np.dtype(_ELEMENTS[found[1]]), 1, found[2])
    if found := _EIGEN.fullmatch(declared):
        return Container(np.dtype(_ELEMENTS[found[1]]), 1 if found[2] == "1" else 2, "Eigen")
    return None


def _in_memory(b: Builder, words: list[Value]) -> Value:
    place = b.local(types.struct(*(word.type for word in words)))
    for index, word in enumerate(words):
        b.store(word, b.index(place, index, PTR))
    return place


def _bytes_in(b: Builder, vector: Value) -> Value:
    return b.distance(b.load(PTR, b.index(vector, 1, PTR)), b.load(PTR, vector))


def _empty(b: Builder, vector: Value, target: Value | None, size: Value, otherwise: str) -> None:
    """Destroy a vector, after copying it to any `target`, which it must fill."""
    if target:
        fail_if(b, b.compare("ne", _bytes_in(b, vector), size), otherwise)
        b.copy(target, b.load(PTR, vector), size)
    b.call(_DELETE, VOID, b.load(PTR, vector))


class Adapter:
    """Takes an array for each container, then their shapes, then an array for the result, and its bytes."""

    def __init__(self, module: Module, function: Function) -> None:
        self.module, self.function = module, function
        self.buffer = pointee_type(
            module, "".join(each.attributes for each in function.parameters[:1]), "sret"
        )
        self.parameters = function.parameters[bool(self.buffer) :]
        declared = names.parameter_types(function.name)
        # A method's `this` is not listed. Where a struct became several parameters, nothing can be matched.
        listed = enumerate(declared, len(self.parameters) - len(declared))
        is_matched = all(map(_is_one_parameter, declared)) or len(declared) == len(self.parameters)
        self.containers = {at: found for at, type_ in listed if is_matched and (found := _container(type_))}
        returned = self.buffer or function.result
        self.returns_vector = bool(re.fullmatch(r'%"class\.std::vector(\.\d+)*"', returned.text))
        is_struct = (returned.is_aggregate or isinstance(returned, VectorType)) and not self.returns_vector
        self.members = scalar_types(returned) if is_struct else []
        """Of a struct that is returned."""
        if self.members and (len(set(self.members)) > 1 or not self.members[0].is_float):
            raise unfit(function, "returns a struct that is not all floats of one type")
        if self.returns_vector and [leaf for _, _, leaf in returned.leaves()] != [PTR] * 3:
            raise unfit(function, "returns a vector of bits")

    def define(self) -> str:
        if not (self.containers or self.members or self.returns_vector):
            return self.function.name
        result = VOID if self.members or self.returns_vector else self.function.result
        extra: list[Type] = [PTR, I64] if self.returns_vector else [PTR] * bool(self.members)
        with self._around_call("python", result, extra) as (b, returned):
            last = b.block.function.parameters[-len(extra) :]
            if self.returns_vector:
                _empty(b, returned, last[0], last[1], "the size of the result changes from run to run")
            elif self.buffer:
                b.copy(last[0], returned, len(self.members) * self.members[0].stride)
            elif self.members:
                b.store(returned, last[0], self.members[0].align)
        return self._finish(b, None if result is VOID else returned)

    def define_measuring(self) -> str:
        """Returns the bytes of the vector that the function returns."""
        with self._around_call("size", I64, []) as (b, returned):
            size = _bytes_in(b, returned)
            _empty(b, returned, None, size, "")
        return self._finish(b, size)

    @contextmanager
    def _around_call(self, role: str, result: Type, extra: list[Type]) -> Iterator[tuple[Builder, Value]]:
        """Yields what the function returned, or the address of that."""
        listed = [each.type for each in self.parameters]
        listed += [I64] * sum(each.rank for each in self.containers.values()) + extra
        name = self.module.fresh_name(f"{self.function.name}.{role}")
        b, adapter = start_function(self.module, name, result, listed, attributes.lasting(self.function))
        arguments: list[Value] = [*adapter.parameters[: len(self.parameters)]]
        sizes = iter(adapter.parameters[len(arguments) :])
        with ExitStack() as containers:
            for at, container in self.containers.items():
                shape: list[Value] = [next(sizes) for _ in range(container.rank)]
                arguments[at] = containers.enter_context(container.made_from(b, arguments[at], shape))
            buffers = [buffer_for(b, self.buffer)] if self.buffer else []
            call = call_like(b, self.function, [*buffers, *arguments], "alwaysinline")
            yield b, buffers[0] if buffers else call

    def _finish(self, b: Builder, returned: Value | None) -> str:
        b.ret(returned)
        self.module.define(b.block.function)
        return b.block.function.name


def _is_one_parameter(declared: str) -> bool:
    return declared.endswith(("*", "&")) or declared in (*_ELEMENTS, "bool") or bool(_container(declared))
