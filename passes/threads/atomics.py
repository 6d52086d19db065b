"""Puts a lock around the atomic operations whose order matters.

The lock keeps a value and its tangent together, and lets the reverse sweep retrace the order. Under
it, the operations on floats that have no derivative become a load, arithmetic and a store. Sums and
the like commute, so as long as nothing looks at them meanwhile they stay as they are.
"""

import re

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, poison
from enzympy.ir.module import Module
from enzympy.ir.types import I1, VOID
from enzympy.ir.values import Instruction, Value
from enzympy.passes.preparation.simplify import accessed, address_of
from enzympy.runtime.teams import ACQUIRE, RELEASE

_ATOMIC = re.compile(r" (atomicrmw|cmpxchg|atomic) ")
_EXTREMES = {"fmax": "maxnum", "fmin": "minnum", "fmaximum": "maximum", "fminimum": "minimum"}


def is_atomic(instruction: Instruction) -> bool:
    if instruction.opcode in ("load", "store"):
        return "atomic" in instruction.flags and not address_of(instruction).name.startswith("_ZGV")
    return instruction.opcode in ("atomicrmw", "cmpxchg")


def commutes(access: Instruction) -> bool:
    updates = access.opcode == "atomicrmw" and access.predicate not in ("xchg", *_EXTREMES)
    return updates and not access.users


def _moves_floats(access: Instruction) -> bool:
    value = accessed(access)
    sources = value.operands if isinstance(value, Instruction) and value.opcode == "bitcast" else []
    casts = [user for user in access.users if user.opcode == "bitcast"]
    return any(each.type.is_float for each in (value, *sources, *casts))


def order(module: Module) -> None:
    names = [name for name, text in module.symbols.items() if module.has_body(name) and _ATOMIC.search(text)]
    functions = [module.function(name) for name in names]
    accesses = [each for function in functions for each in function.instructions() if is_atomic(each)]
    ordered = [each for each in accesses if not commutes(each)]
    if not ordered:
        return
    # Whole words may be floats that are only copied.
    sums_too = any(_moves_floats(each) or each.opcode in ("load", "store") for each in ordered)
    for access in (each for each in accesses if sums_too or not each.type.is_float):
        b = Builder(module, access.block, access)
        if access.opcode == "cmpxchg" and _moves_floats(access) and _lock_retries(b, access):
            continue
        b.call(ACQUIRE, VOID, address_of(access), suffix="nounwind")
        b.after(access).call(RELEASE, VOID, address_of(access), suffix="nounwind")
        if access.opcode == "atomicrmw" and _moves_floats(access):
            _spell_out(b.at(access), access)
    for function in functions:
        module.define(function)


def _spell_out(b: Builder, update: Instruction) -> None:
    (address, value), kind = update.operands, update.predicate
    if kind not in ("xchg", "fadd", "fsub", *_EXTREMES):
        return
    old = b.load(value.type, address, update.align)
    if kind != "xchg":
        value = b.intrinsic(_EXTREMES[kind], old, value) if kind in _EXTREMES else b.binary(kind, old, value)
    b.store(value, address, update.align)
    update.replace_with(old)
    update.erase()


def _lock_retries(b: Builder, swap: Instruction) -> bool:
    """Lock the whole body of a loop that retries until its swap succeeds, which it then always does.

    To lock only the swap would not do: a value may be unchanged and yet have another derivative.
    """
    address, expected, new = swap.operands
    guess = _uncast(expected)
    start = swap.block.body_start
    if guess not in swap.block.phis or not start or address in list(swap.block):
        return False
    if any(each.is_call and not each.callee.startswith("llvm.") for each in swap.block):
        return False
    b.at(start).call(ACQUIRE, VOID, address, suffix="nounwind")
    guess.replace_with(b.load(guess.type, address, swap.align))
    b.at(swap).store(new, address, swap.align)
    b.call(RELEASE, VOID, address, suffix="nounwind")
    outcome = swap.operands[1], number(I1, 1)
    for user in list(swap.users):
        if user.opcode == "extractvalue":
            user.replace_with(outcome[user.indices[0]])
            user.erase()
    swap.replace_with(b.pack(swap.type, outcome) if swap.users else poison(swap.type))
    swap.erase()
    return True


def _uncast(value: Value) -> Value:
    return value.operands[0] if isinstance(value, Instruction) and value.opcode == "bitcast" else value
