"""Functions that an engine has made."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from enzympy.api.gates import Gate
from enzympy.ir.types import VOID, ArrayType, StructType, Type, VectorType
from enzympy.ir.values import Function
from enzympy.passes.request import Request

if TYPE_CHECKING:
    from enzympy.api.engine import Engine


@dataclass(eq=False)
class Generated:
    """A function in the engine's module. Calling it compiles it.

    A call is as raw as one from C. A pointer is a contiguous NumPy array, an address or None, and a struct,
    array or vector is a tuple.
    """

    engine: "Engine"
    name: str
    request: Request | None = None
    """What it is the derivative for."""

    @property
    def declaration(self) -> Function:
        """Has the types of its `parameters` and its `result`."""
        return self.engine.module.declaration(self.name)

    @cached_property
    def _compiled(self) -> tuple[Gate, list[Type], Type]:
        function = self.engine.declaration(self.name)
        return self.engine.gate(function), [each.type for each in function.parameters], function.result

    def __call__(self, *arguments: Any) -> Any:
        gate, listed, result = self._compiled
        if len(arguments) != len(listed):
            raise TypeError(
                f"{self.name} takes ({', '.join(map(str, listed))}), not {len(arguments)} arguments"
            )
        returned = gate(*[leaf for pair in zip(arguments, listed, strict=True) for leaf in _flattened(*pair)])
        return None if result is VOID else _nested(iter(returned), result)

    def __repr__(self) -> str:
        listed = ", ".join(each.type.text for each in self.declaration.parameters)
        return f"<{self.declaration.result} @{self.name}({listed})>"


@dataclass(frozen=True)
class Split:
    """The halves of a derivative. The first returns a struct, in which the fields below are positions."""

    augmented: Generated
    second: Generated
    """Takes the arguments and their shadows, any seed, the tape, and whether to free it."""
    tape: int
    primal: int | None
    shadow: int | None

    @property
    def tape_type(self) -> Type:
        return self.augmented.declaration.result.member(self.tape)[1]


def _members(type_: Type) -> list[Type] | None:
    is_compound = isinstance(type_, StructType | ArrayType | VectorType)
    return [type_.member(index)[1] for index in range(getattr(type_, "count", 0))] if is_compound else None


def _flattened(argument: Any, type_: Type) -> Iterator[Any]:
    if (members := _members(type_)) is not None:
        if not hasattr(argument, "__len__") or len(argument) != len(members):
            raise TypeError(f"{type_} needs a sequence of {len(members)}")
        for pair in zip(argument, members, strict=True):
            yield from _flattened(*pair)
    elif not type_.is_pointer or argument is None or type(argument) is int:
        yield argument
    elif isinstance(argument, ctypes.c_void_p):
        yield argument.value
    elif isinstance(argument, np.ndarray) and argument.flags.forc:
        yield argument
    else:
        raise TypeError("a pointer must be a contiguous NumPy array, an address or None")


def _nested(scalars: Iterator[Any], type_: Type) -> Any:
    members = _members(type_)
    return next(scalars) if members is None else tuple([_nested(scalars, each) for each in members])
