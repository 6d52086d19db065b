"""The interface of the truncation runtime: formats, and calls of `__enzyme_fprt_*`."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import NamedTuple

from enzympy.diagnostics import EnzympyError
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.types import DOUBLE, FLOAT, HALF, FloatType, Type
from enzympy.ir.values import Value
from enzympy.runtime.helpers import PREFIX, helper

_RUNTIME = "__enzyme_fprt_"


def is_runtime(name: str) -> bool:
    return _RUNTIME in name or name.startswith(PREFIX + "fprt.")


class Scope(IntEnum):
    """The runtime's `mode` operand."""

    MEMORY = 1
    OPERATIONS = 2
    MODULE = 6


class Format(NamedTuple):
    exponent: int
    significand: int

    def __str__(self) -> str:
        return f"{self.exponent}-{self.significand}"

    @staticmethod
    def of(first: int, significand: int | None = None) -> "Format":
        """From a width, or from the sizes of the exponent and the significand."""
        if significand is not None:
            return Format(first, significand)
        for format_, type_ in _TYPES.items():
            if type_.bits == first:
                return format_
        raise EnzympyError(f"no float format has {first} bits", hint="use 16, 32 or 64, or give two sizes")


_TYPES = {Format(type_.exponent_bits, type_.mantissa_bits): type_ for type_ in (HALF, FLOAT, DOUBLE)}


class Truncation(NamedTuple):
    type: FloatType
    target: Format
    scope: Scope

    @staticmethod
    def between(source: Format, target: Format, scope: Scope) -> "Truncation":
        if source not in _TYPES:
            raise EnzympyError(
                f"no float type has the format {source}", hint="truncate from 16, 32 or 64 bits"
            )
        if source == target or target.exponent > source.exponent or target.significand > source.significand:
            hint = "neither the exponent nor the significand may grow, and one must shrink"
            raise EnzympyError(f"the format {target} is not narrower than {source}", hint=hint)
        if target.exponent < 2 or target.significand < 1:
            hint = "the exponent needs two bits, and the significand one"
            raise EnzympyError(f"the format {target} is too narrow", hint=hint)
        return Truncation(_TYPES[source], target, scope)

    @property
    def label(self) -> str:
        return f"{self.scope.name.lower()}.{self.type.bits}to{self.target}"

    def applies_to(self, type_: Type) -> bool:
        return any(leaf.scalar is self.type for _, _, leaf in type_.leaves())

    def _name(self, operation: str, infix: str = "") -> str:
        return f"{_RUNTIME}{infix}{self.type.bits}_{self.type.mantissa_bits}_{operation}"

    def call(
        self, b: Builder, operation: str, result: Type, operands: Sequence[Value], row: str = ""
    ) -> Value:
        """The call goes through a wrapper that names the `row` of the rule table for its derivative."""
        like = f' "enzyme_math"="{row}"' if row and self.scope is not Scope.MEMORY else ""
        name, parameters = f"fprt.{self.label}.{operation}", [operand.type for operand in operands]
        with helper(b.module, name, result, parameters, "alwaysinline" + like) as wrapper:
            if body := wrapper.builder:
                body.ret(
                    body.call(self._name(operation), result, *wrapper.parameters, *self.target, self.scope)
                )
        return b.call(wrapper.name, result, *operands)

    def convert(self, b: Builder, operation: str, value: Value) -> Value:
        """`new` and `const` make a handle, and `get` reads one."""
        return self.call(b, operation, self.type, [value])

    def define_original(
        self, b: Builder, operation: str, result: Type, operands: Sequence[Value], exact: Callable[..., Value]
    ) -> None:
        """A runtime may call this for the result in full precision. `exact` takes a builder and operands."""
        name = self._name(operation, "original_")
        if not b.module.has_body(name):
            body, original = start_function(b.module, name, result, [operand.type for operand in operands])
            original.prefix = "weak_odr"
            body.ret(exact(body, *original.parameters))
            b.module.define(original)
