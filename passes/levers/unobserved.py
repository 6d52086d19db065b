"""Speeds up arithmetic whose only use is the derivative.

Partial derivatives are always such. So is the whole primal, if the request neither returns its
result nor has an effect: then its sums may be reordered, and libm's last bit need not be matched.
"""

from enzympy.analysis.cfg import Cfg, Loop
from enzympy.ir.builder import Builder
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.activity import Activities
from enzympy.passes.preparation.simplify import address_of
from enzympy.passes.registered.registrations import CHECKPOINT
from enzympy.passes.request import Mode
from enzympy.passes.sweeps.derivation import Derivation
from enzympy.rules import maths
from enzympy.rules.library import Role
from enzympy.runtime.elementary import NAMES, inline_call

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


def reorderable_sum(phi: Instruction, loop: Loop) -> list[Instruction]:
    """A `sum_chain`, unless a value enters it twice: compensated summation relies on the order."""
    chain = sum_chain(phi, loop) or []
    additions = [each for each in chain if each.opcode not in ("phi", "select")]
    is_plain = all(sum(operand in chain for operand in each.operands) == 1 for each in additions)
    return (
        chain
        if is_plain and not any(a.opcode == "fsub" and a.operands[1] in chain for a in additions)
        else []
    )


def separable_sum(phi: Instruction, loop: Loop) -> list[Instruction]:
    """A `reorderable_sum` that is never reset, and of which only the last value is used after the loop."""
    chain, following = reorderable_sum(phi, loop), phi.incoming(loop.latches[0])
    choices = (
        each.operands[each.opcode == "select" :] for each in chain[1:] if each.opcode in ("phi", "select")
    )
    is_whole = following in chain and all(operand in chain for operands in choices for operand in operands)
    is_hidden = all(each is following or all(map(loop.defines, each.users)) for each in chain)
    return chain if is_whole and is_hidden else []


def exact_values(activities: Activities) -> set[Value] | None:
    """Those of the primal whose last bit matters. None stands for all."""
    is_on = "unobserved" not in activities.program.registrations.options.disabled
    return _find_decisive(activities) if is_on and _is_unobserved(activities) else None


def relax(derivation: Derivation) -> None:
    """Give up exactness in the primal, if nothing can observe it. Call this before the sweeps."""
    if (decisive := exact_values(derivation.activities)) is None:
        return
    derivation.exact &= decisive
    for loop in (loop for function in derivation.interfaces for loop in Cfg(function).loops):
        for phi in (phi for phi in loop.header.phis if phi.type.is_float and phi not in decisive):
            for each in reorderable_sum(phi, loop):
                each.flags = each.flags if "fast" in each.flags else f"reassoc nsz {each.flags}".strip()


def _find_decisive(activities: Activities) -> set[Value]:
    """Inactive values that may settle a branch or a count, as in `floor(log(n) / log(10))`.

    An active value that is an ulp away from another outcome is at a kink, where either is right.
    """
    is_varied, found = activities.is_varied, set[Value]()
    pending = [
        operand
        for each in activities.instructions
        if not each.type.is_float or each in activities.program.targets or _is_stepped(activities, each)
        for operand in each.operands
        if operand.type.is_float
    ]
    while pending:
        if (value := pending.pop()) not in found and isinstance(value, Instruction) and not is_varied(value):
            found.add(value)
            pending += value.operands
    return found


def _is_stepped(activities: Activities, instruction: Instruction) -> bool:
    effects = activities.program.effects(instruction)
    return bool(effects and maths.FUNCTIONS.get(effects.name) in (maths.STEP, maths.REMAINDER))


def _is_unobserved(activities: Activities) -> bool:
    request, pointers, program = activities.request, activities.pointers, activities.program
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
        for call in activities.instructions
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
        if not user.has_body(call.callee) and maths.canonical_name(call.callee) in NAMES
    }
    computed_anyway = {key for call, key in calls.items() if call in derivation.exact}
    b = Builder(derivation.module, function.blocks[0])
    for call, (name, argument) in calls.items() if len(calls) <= MOST_INLINED else ():
        if (name, argument) not in computed_anyway and (
            value := inline_call(b.at(call), name, call.operands[0])
        ):
            call.replace_with(value)
            call.erase()
