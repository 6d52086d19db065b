"""How a function is called from Python, whatever its language."""

from collections.abc import Callable, Iterator, Sequence
from math import gcd
from typing import Any, NamedTuple

import numpy as np

from enzympy.ir import types
from enzympy.ir.types import Type

DType = np.dtype[Any]
Field = tuple[int, DType]
"""A number in memory, and its offset."""

DTYPES: dict[Type, DType] = {
    types.HALF: np.dtype(np.float16),
    types.FLOAT: np.dtype(np.float32),
    types.DOUBLE: np.dtype(np.float64),
    types.FP80: np.dtype(np.longdouble),
    types.I1: np.dtype(np.bool_),
    **{types.integer(bits): np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
}
TYPES = {dtype: type_ for type_, dtype in DTYPES.items()}


class Parameter(NamedTuple):
    name: str
    dtype: DType | None
    """Of a number, or of an array's elements. None if an array holds structs, or the code does not show."""
    is_array: bool = False
    """The function takes the address of contiguous memory."""
    written: bool = False
    shape: tuple[int | None, ...] | None = None
    """What an array's shape must be, with None for any length. None if it can be any."""
    fields: tuple[Field, ...] = ()
    """What is accessed in an array. A structured dtype must have the same."""
    stride: int = 0
    """The offsets of `fields` are known modulo this, or exactly if it is zero."""
    is_single: bool = False
    """At most one element is read, so a number can stand for the array."""
    may_be_null: bool = False
    """The function tests it, or never uses it, so None can stand for it."""
    has_pointers: bool = False
    """Pointers are loaded from it, so no array can stand for it."""

    def accepts(self, dtype: DType) -> bool:
        """Whether an array has the numbers that the function accesses, each in its place."""
        leaves = list(leaves_of(dtype))
        if any(leaf.kind not in "fiub" or not leaf.isnative for _, leaf in leaves) or not dtype.itemsize:
            return False
        if self.dtype is not None and not (self.fields and leaves[1:]):
            return _alike(dtype, self.dtype) and not dtype.names
        if dtype.kind == "c" and self.fields and (self.stride % dtype.itemsize or not self.fields[1:]):
            return False
        period = gcd(dtype.itemsize, self.stride)
        if dtype.names and period not in (dtype.itemsize, self.stride):
            return False
        return all(
            any(_alike(leaf, wanted) and (at - offset) % period == 0 for at, leaf in leaves)
            for offset, wanted in self.fields
        )


class Signature(NamedTuple):
    """A function of the module that takes only numbers and contiguous arrays, and returns at most a number.

    Other conventions need an adapter in IR that has this form. Its parameters are those of the user,
    then hidden ones: sizes, and arrays that receive the results.
    """

    name: str
    """What the user calls it."""
    symbol: str
    parameters: tuple[Parameter, ...]
    result: DType | None = None
    hidden: tuple[Parameter, ...] = ()
    """Those that are `written` are the results."""
    complete: Callable[..., Sequence[Any]] | None = None
    """Given the user's arguments, which have been checked, makes the hidden ones."""
    least_bytes: Callable[..., Sequence[int]] | None = None
    """Given all the arguments, how many bytes of each are sure to be used."""

    def describe(self, position: int) -> str:
        name = self.parameters[position].name
        return f"argument {position}{f' (`{name}`)' if name else ''} of {self.name}"


def leaves_of(dtype: DType, offset: int = 0) -> Iterator[Field]:
    if dtype.subdtype:
        element = dtype.subdtype[0]
        for start in range(0, dtype.itemsize, element.itemsize):
            yield from leaves_of(element, offset + start)
    elif dtype.fields:
        for member, start, *_ in dtype.fields.values():
            yield from leaves_of(member, offset + start)
    elif dtype.kind == "c":
        part = np.zeros((), dtype).real.dtype
        yield from [(offset, part), (offset + part.itemsize, part)]
    else:
        yield offset, dtype


def has_floats(dtype: DType | None) -> bool:
    return dtype is not None and any(leaf.kind == "f" for _, leaf in leaves_of(dtype))


def _alike(first: DType, second: DType) -> bool:
    """IR does not say which integers are signed."""
    return first.itemsize == second.itemsize and (
        first.kind == second.kind or {first.kind, second.kind} <= set("iub")
    )
