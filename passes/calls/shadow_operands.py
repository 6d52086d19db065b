"""Shadows that need more than being passed on: those of globals, and Fortran's array descriptors."""

from typing import NamedTuple

from enzympy.ir.builder import Builder
from enzympy.ir.parser import symbol
from enzympy.ir.types import I8, I32, I64, PTR, ArrayType, StructType
from enzympy.ir.values import Instruction, Symbol, Value, quoted
from enzympy.passes.calls import tracing
from enzympy.passes.calls.markers import Operand
from enzympy.passes.locations import Refusal
from enzympy.runtime.helpers import fail_if

_DESCRIPTOR = (PTR, I64, I32, I8, I8, I8, I8)
"""The members of `CFI_cdesc_t` before its dimensions, each a lower bound, an extent and a stride."""


class SharedGlobal(NamedTuple):
    """A global that the function gets as an argument, and also uses by name.

    Both ways must lead to one shadow, so the caller's is copied to a global for the time of the call.
    """

    name: str
    stand_ins: list[Value]
    originals: list[Value]
    size: int

    def copy_back(self, b: Builder) -> None:
        for original, stand_in in zip(self.originals, self.stand_ins, strict=True):
            b.copy(original, stand_in, self.size)


def share_global(b: Builder, call: Instruction, function: str, operand: Operand) -> SharedGlobal | None:
    module, variable = b.module, tracing.object_of(b.module, operand.primal)
    type_ = tracing.pointee_of(module, operand.primal)
    if not isinstance(variable, Symbol) or not type_ or "!enzyme_shadow" in module.symbols[variable.name]:
        return None
    if variable.name not in module.reachable([function], module.symbols.__getitem__):
        return None
    if any(tracing.pointee_of(module, shadow) is not type_ for shadow in operand.shadows):
        if isinstance(type_, StructType):
            return None  # The operand may be just the first member.
        reason = f"@{function} uses @{variable.name} by name, and also gets it as a duplicated argument"
        raise Refusal(reason, at=call, hint=f"give it a shadow of the same type, {type_}")
    shared = SharedGlobal(variable.name, [], operand.shadows, type_.size)
    for direction, original in enumerate(operand.shadows):
        name = f"{variable.name}_shared_shadow{direction}"
        module.symbols[name] = f"@{quoted(name)} = internal global {type_} zeroinitializer, align 16"
        shared.stand_ins.append(symbol(name, PTR))
        b.copy(shared.stand_ins[-1], original, type_.size)
    operand.shadows = shared.stand_ins
    return shared


def check_descriptors(b: Builder, function: str, operand: Operand) -> None:
    """A shadow is indexed like its array, so the two must have the same extents and strides."""
    declared = (tracing.pointee_of(b.module, each) for each in (operand.primal, *operand.shadows))
    type_ = next((t for t in declared if isinstance(t, StructType) and t.fields[:7] == _DESCRIPTOR), None)
    if not type_ or type_.count < 8 or not isinstance(dimensions := type_.fields[7], ArrayType):
        return
    message = f"an array for {function} and its shadow differ in shape or strides; make both `contiguous`"
    for shadow in operand.shadows:
        allocated = b.compare("ne", b.load(I64, operand.primal), 0)
        for dimension in range(dimensions.count):
            (extent, stride), (other_extent, other_stride) = (
                [b.load(I64, b.index(each, type_.at((7, dimension, member))[0])) for member in (1, 2)]
                for each in (operand.primal, shadow)
            )
            strays = b.binary("and", b.compare("ne", stride, other_stride), b.compare("sgt", extent, 1))
            differs = b.binary("or", b.compare("sgt", extent, other_extent), strays)
            fail_if(b, b.binary("and", allocated, differs), message)
