"""Checks the arguments of a call. What depends only on their types is checked once."""

import ctypes
import operator
import os
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Complex, Real
from typing import Any

import numpy as np

from enzympy.api.extents import OUTSIDE
from enzympy.api.signatures import DType, Parameter, Signature

Kinds = tuple[DType | type, ...]
"""For each argument: the dtype of an array, or the type of anything else."""

_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400
"""NumPy's flags."""
_TEXT = np.dtype(np.uint8)
_NUMBERS = (Real, np.bool_)


def kind_of(argument: object) -> DType | type:
    if isinstance(argument, np.ndarray) and not hasattr(argument, "mask"):
        dtype: DType = argument.dtype
        return dtype
    return type(argument)


class Binder:
    """Turns the arguments of calls that have the same kinds into all that the function takes."""

    def __init__(self, signature: Signature, kinds: Kinds, may_overlap: bool) -> None:
        self.signature, parameters = signature, signature.parameters
        if len(kinds) != len(parameters):
            listed = ", ".join(each.name for each in parameters) if all(p.name for p in parameters) else ""
            raise TypeError(
                f"{signature.name} takes {len(parameters)} argument{'s' * (len(parameters) != 1)}"
                f"{listed and f' ({listed})'}, not {len(kinds)}"
            )
        self._conversions: list[tuple[int, Callable[[Any], Any]]] = []
        self._integers: list[tuple[int, int, int]] = []
        self._arrays: list[tuple[int, int]] = []
        """Each position, with the flags that it needs."""
        self.dtypes = [
            (self._admit_array if parameter.is_array else self._admit_number)(position, parameter, kind)
            for position, (parameter, kind) in enumerate(zip(parameters, kinds, strict=True))
        ] + [parameter.dtype for parameter in signature.hidden]
        """Of all the arguments; None for a pointer that is not an array."""
        self._measured = [
            at for at, each in enumerate(parameters) if each.is_array and self.dtypes[at] is not None
        ]
        self._shaped = [(at, shape) for at, _ in self._arrays if (shape := parameters[at].shape) is not None]
        self._apart = [
            (first, second)
            for first, _ in self._arrays
            for second, _ in self._arrays
            if parameters[first].written and (first < second or not parameters[second].written)
            if not may_overlap
        ]

    def bind(self, arguments: Sequence[Any]) -> Sequence[Any]:
        if self._conversions:
            arguments = list(arguments)
            for position, convert in self._conversions:
                arguments[position] = convert(arguments[position])
        for position, flags in self._arrays:
            if arguments[position].flags.num & flags != flags:
                raise self._unfit(position, arguments[position])
        for position, lowest, highest in self._integers:
            if not lowest <= arguments[position] <= highest:
                raise OverflowError(
                    f"{self.signature.describe(position)} is {arguments[position]}, "
                    f"which does not fit {self.dtypes[position]}"
                )
        for position, shape in self._shaped:
            self._check_shape(position, arguments[position].shape, shape)
        for first, second in self._apart:
            self._check_apart(first, second, arguments[first], arguments[second])
        signature = self.signature
        if signature.complete:
            arguments = (*arguments, *signature.complete(*arguments))
        if signature.least_bytes:
            sizes = signature.least_bytes(*arguments)
            for position in self._measured:
                if arguments[position].nbytes < sizes[position]:
                    raise self._too_short(position, arguments[position], sizes[position])
        return arguments

    # Types

    def _admit_number(self, position: int, parameter: Parameter, kind: DType | type) -> DType | None:
        dtype, what = parameter.dtype, self.signature.describe(position)
        assert dtype is not None
        type_ = kind.type if isinstance(kind, np.dtype) else kind
        if not issubclass(type_, _NUMBERS) or (dtype.kind != "f" and not _is_integer(type_)):
            raise TypeError(
                f"{what} must be {'a float' if dtype.kind == 'f' else 'an integer'}, not {_named(kind)}"
            )
        if isinstance(kind, np.dtype):
            self._conversions.append((position, partial(_only_element, what)))
        elif dtype.kind != "f" and kind is not int:
            self._conversions.append((position, int))
        if dtype.kind == "b":
            self._integers.append((position, 0, 1))
        elif dtype.kind != "f":
            # IR does not say which parameters are unsigned, so the caller can, with a NumPy integer.
            limits = np.iinfo(type_ if type_ is np.dtype(f"u{dtype.itemsize}").type else dtype)
            self._integers.append((position, int(limits.min), int(limits.max)))
        return dtype

    def _admit_array(self, position: int, parameter: Parameter, kind: DType | type) -> DType | None:
        what, wanted = self.signature.describe(position), parameter.dtype
        if not isinstance(kind, np.dtype):
            if kind is ctypes.c_void_p and parameter.shape is None:
                self._conversions.append((position, operator.attrgetter("value")))
                return None
            if kind is type(None) and parameter.may_be_null:
                return None
            if kind in (str, bytes) and not parameter.written and parameter.accepts(_TEXT):
                self._conversions.append((position, _terminated))
                return _TEXT
            if parameter.is_single and issubclass(kind, (Complex, np.bool_)):
                dtype = np.dtype(kind) if wanted is None else wanted
                if _is_integer(kind) or dtype.kind == "c" or (dtype.kind == "f" and issubclass(kind, Real)):
                    self._conversions.append((position, partial(np.array, dtype=dtype)))
                    return dtype
        if parameter.has_pointers:
            raise TypeError(
                f"{what} leads to pointers or code, which an array cannot hold; pass a ctypes.c_void_p if "
                "it is constant, or call the function from one that takes pointers to numbers"
            )
        if not isinstance(kind, np.dtype) or not parameter.accepts(kind):
            raise TypeError(f"{what} must be a NumPy array of {_expected(parameter)}, not {_named(kind)}")
        self._arrays.append((position, _CONTIGUOUS | _ALIGNED | _WRITEABLE * parameter.written))
        return kind

    # Values

    def _unfit(self, position: int, array: Any) -> ValueError:
        what = self.signature.describe(position)
        if array.flags.fnc:
            return ValueError(
                f"{what} is not C-contiguous; pass np.ascontiguousarray(a) to C, and a.T to Fortran"
            )
        if not array.flags.c_contiguous:
            return ValueError(
                f"{what} has strides {array.strides}, so it is not C-contiguous; use np.ascontiguousarray"
            )
        if not array.flags.aligned:
            return ValueError(f"{what} is not aligned; pass a copy")
        return ValueError(f"{what} is read-only, but the function writes to it; pass a copy")

    def _too_short(self, position: int, array: Any, size: int) -> ValueError:
        if size >= OUTSIDE:
            return ValueError(
                f"{self.signature.describe(position)} would be used at a negative or enormous index"
            )
        return ValueError(
            f"{self.signature.describe(position)} has {array.size} element{'s' * (array.size != 1)}, but "
            f"with these arguments at least {-(-size // array.itemsize)} are used"
        )

    def _check_shape(self, position: int, shape: tuple[int, ...], wanted: tuple[int | None, ...]) -> None:
        if len(shape) != len(wanted) or any(
            want not in (None, n) for n, want in zip(shape, wanted, strict=True)
        ):
            listed = str(wanted).replace("None", "any")
            raise ValueError(f"{self.signature.describe(position)} must have shape {listed}, not {shape}")

    def _check_apart(self, first: int, second: int, written: Any, other: Any) -> None:
        both_own = written.flags.owndata and other.flags.owndata
        if written is other or (not both_own and np.may_share_memory(written, other)):
            raise ValueError(
                f"{self.signature.describe(first)} is written to, and overlaps argument {second}; pass a copy"
            )


def _is_integer(type_: type) -> bool:
    return issubclass(type_, int | np.integer | np.bool_)


def _terminated(text: str | bytes) -> Any:
    return np.frombuffer(os.fsencode(text) + b"\0", _TEXT)


def _only_element(what: str, array: Any) -> Any:
    if array.size != 1:
        raise TypeError(f"{what} must be a number, not an array of {array.size}")
    return array.item()


def _named(kind: DType | type) -> str:
    return f"an array of {kind}" if isinstance(kind, np.dtype) else kind.__name__


def _expected(parameter: Parameter) -> str:
    if parameter.dtype is not None or not parameter.fields:
        return "numbers" if parameter.dtype is None else str(parameter.dtype)
    places = dict(sorted(parameter.fields))
    listed = [f"{dtype} at byte {offset}" for offset, dtype in places.items()][:8]
    if len(places) < len(parameter.fields):  # An array among the members hides their offsets.
        listed = sorted({str(dtype) for _, dtype in parameter.fields})
    return f"structs with {', '.join(listed)} (a dtype with `align=True` is laid out as in C)"
