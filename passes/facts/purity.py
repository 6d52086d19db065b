"""Which instructions may be dropped, repeated or moved."""

from enzympy.ir.types import VOID
from enzympy.ir.values import Instruction
from enzympy.rules.jacobian import SCALE

_EFFECTFUL = frozenset({"store", "invoke", "atomicrmw", "cmpxchg", "landingpad"})
_INTEGER_INTRINSICS = tuple(
    f"llvm.{name}." for name in ("smax", "smin", "umax", "umin", "abs", "fshl", "fshr", "bswap")
)


def is_pure(instruction: Instruction) -> bool:
    """Whether it does nothing but give a result. A plain load counts."""
    if instruction.opcode != "call":
        return (
            instruction.type is not VOID
            and instruction.opcode not in _EFFECTFUL
            and not is_ordered(instruction)
        )
    name = instruction.callee
    computes = name.startswith("llvm.") and not any(each.type.is_pointer for each in instruction.arguments)
    arithmetic = (computes and instruction.type.is_float) or name.startswith((SCALE, *_INTEGER_INTRINSICS))
    return arithmetic or "memory(none)" in instruction.suffix


def is_ordered(access: Instruction) -> bool:
    return "volatile" in access.flags or "atomic" in access.flags
