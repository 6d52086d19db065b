"""Speeds up arithmetic whose only use is the derivative.

Partial derivatives are always such. So is the whole primal, if the request neither returns its
result nor has an effect: then its sums may be reordered, and libm's last bit need not be matched.
"""

from enzympy.analysis.cfg import Cfg, Loop
from enzympy.ir.builder import Builder
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.registered.registrations import CHECKPOINT
from enzympy.passes.request import Mode
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.rules import maths
from enzympy.rules.library import Role
from enzympy.runtime.elementary import inline_call

MOST_INLINED = 48
"""Calls in one function. Each grows to some 40 instructions, which takes time to compile."""

INEXACT = '"enzympy-inexact"'
"""Marks a function of ours whose result need not be exact to the last bit."""


def sum_chain(phi: Instruction, loop: Loop) -> list[Instruction] | None:
    """The additions that a loop makes to a phi, or None if the loop uses it in any other way."""
    chain = [phi]
    for value in chain:
        for user in (user for user in value.users if user.block in loop.blocks and user not in chain):
            adds = "fmuladd" in user.callee and value not in user.operands[:2]
            if not adds and user.opcode not in ("fadd", "fsub", "phi", "select"):
                return None
            chain.append(user)
    return chain


def relax(derivation: Derivation) -> None:
    """Give up exactness in the primal, if nothing can observe it. Call this before the sweeps."""
    if not _is_unobserved(derivation):
        return
    decisive = _find_decisive(derivation)
    derivation.exact &= decisive
    for loop in (loop for function in derivation.interfaces for loop in Cfg(function).loops):
        for phi in (phi for phi in loop.header.phis if phi.type.is_float and phi not in decisive):
            chain = sum_chain(phi, loop) or []
            # A value that enters twice, as in compensated summation, relies on the order.
            if all(
                sum(operand in chain for operand in each.operands) == 1
                for each in chain
                if each.opcode[0] == "f"
            ):
                for each in chain:
                    each.flags = each.flags if "fast" in each.flags else f"reassoc nsz {each.flags}".strip()


def _find_decisive(derivation: Derivation) -> set[Value]:
    """Inactive values that may settle a branch or a count, as in `floor(log(n) / log(10))`.

    An active value that is an ulp away from another outcome is at a kink, where either is right.
    """
    is_varied, found = derivation.activities.is_varied, set[Value]()
    pending = [
        operand
        for each in derivation.activities.instructions
        if not each.type.is_float or each in derivation.program.targets or _is_stepped(derivation, each)
        for operand in each.operands
        if operand.type.is_float
    ]
    while pending:
        if (value := pending.pop()) not in found and isinstance(value, Instruction) and not is_varied(value):
            found.add(value)
            pending += value.operands
    return found


def _is_stepped(derivation: Derivation, instruction: Instruction) -> bool:
    effects = derivation.program.effects(instruction)
    return bool(effects and maths.FUNCTIONS.get(effects.name) in (maths.STEP, maths.REMAINDER))


def _is_unobserved(derivation: Derivation) -> bool:
    request, pointers, program = derivation.request, derivation.pointers, derivation.program
    if INEXACT in program.registrations.module.declaration(request.function).suffix:
        return True
    if request.returns_primal or request.mode is Mode.SPLIT or request.variant or request.differentiable:
        return False
    if any(routine.communicates for routine in program.routines.values()):
        return False
    written = pointers.of_all([address_of(each) for each in pointers.accesses if each.opcode != "load"])
    return not written & pointers.visible and not any(
        program.role(call) in (Role.INERT, Role.UNKNOWN, Role.CUSTOM)
        and not call.callee.startswith(("llvm.", "enzympy.", "__kmpc_", "omp_"))
        and CHECKPOINT not in call.callee
        and "noreturn" not in program.attributes(call)
        for call in derivation.activities.instructions
    )


def inline_libm(derivation: Derivation, function: Function) -> None:
    """Replace the calls of elementary functions that need not be exact."""
    if derivation.request.differentiable or '"unsafe-fp-math"="true"' in function.suffix:
        return
    user = derivation.program.registrations.module
    calls = {
        call: (maths.canonical_name(call.callee), call.operands[0])
        for call in function.instructions()
        if call.opcode == "call" and [each.type for each in call.arguments] == [call.type]
        if not user.has_body(call.callee)
    }
    computed_anyway = {key for call, key in calls.items() if call in derivation.exact}
    b = Builder(derivation.module, function.blocks[0])
    for call, (name, argument) in calls.items() if len(calls) <= MOST_INLINED else ():
        if (name, argument) not in computed_anyway and (
            value := inline_call(b.at(call), name, call.operands[0])
        ):
            call.replace_with(value)
            call.erase()
