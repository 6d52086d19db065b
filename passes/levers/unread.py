"""Stops computing floats that are only stored where nothing needs them.

A gradient seldom needs the function's result, so LLVM drops a sum that is kept in a register. It cannot
drop one that goes through memory, as the reduction of a parallel loop does. Such stores get zero to
store. They stay, so that all that is known about them still holds.
"""

from collections.abc import Collection

from enzympy.ir.constants import zero
from enzympy.ir.values import Instruction, Value
from enzympy.passes.facts.purity import is_ordered, is_pure
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.reverse.adjoints import ReverseSweep
from enzympy.passes.reverse.tape_plan import forward_operands
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.rules.library import Role


def drop_unread(derivation: Derivation, sweeps: Collection[ReverseSweep]) -> None:
    """Call this once the reverse sweeps are emitted, and before the tape is planned."""
    pointers, program = derivation.pointers, derivation.program
    unread: dict[Instruction, int] = {}
    pending: list[Value] = []
    read = pointers.visible
    for reverse in sweeps:
        forward = reverse.forward
        pending += [v for each in reverse.function.instructions() for v in forward_operands(reverse, each)]
        calls = {site.call for site in forward.calls.values()}
        unused = forward.keeps_frame and not derivation.request.returns_primal
        for each in forward.function.instructions():
            role = program.role(each) if each in forward.times else None
            if is_pure(each) or (unused and each.opcode == "ret") or _is_pure_call(derivation, each, role):
                continue
            if each.opcode == "store" and each in forward.times:
                objects = pointers.of(address_of(each))
                if objects and each.operands[0].type.is_float and not is_ordered(each):
                    unread[each] = objects
                    pending.append(address_of(each))
                    continue
            elif each not in calls and role not in (Role.FREE, Role.FILL):
                read |= pointers.reach(pointers.of_all(each.operands[role is Role.COPY :]))
            pending.append(each)
    needed: set[Value] = set()
    while pending:
        while pending:
            if isinstance(value := pending.pop(), Instruction) and value not in needed:
                needed.add(value)
                pending += value.operands
                read |= pointers.of(address_of(value)) if value.opcode == "load" else 0
        pending = [store for store, objects in unread.items() if objects & read and store not in needed]
    for store in (store for store in unread if store not in needed):
        store.set_operand(0, zero(store.operands[0].type))


def _is_pure_call(derivation: Derivation, call: Instruction, role: Role | None) -> bool:
    return role is Role.MATH and "memory(none)" in derivation.program.attributes(call)
