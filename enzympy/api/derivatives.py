"""Gradients and products with Jacobians, on NumPy arrays. Each function here builds the call for one plan."""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import zeros

from enzympy.api.engine import Engine
from enzympy.api.gates import Gate
from enzympy.api.plans import RESULT, Plan, bare_value
from enzympy.ir.types import PTR, VOID
from enzympy.passes.request import Mode
from enzympy.runtime.helpers import helper
from enzympy.runtime.tape import close_tape

Call = Callable[..., Any]
"""Takes the bound arguments, and then whatever else the user passed."""


def gradient(plan: Plan, with_value: bool) -> Call:
    output = only_output(plan)
    returns = with_value and output == RESULT
    (gate,) = plan.compile(Mode.REVERSE, returns_primal=returns)
    arrays, by_input, seed = plan.arrays, plan.by_input, (1.0,) * (output == RESULT)
    places = [[*arrays, *[RESULT] * returns, *plan.numbers].index(position) for position in plan.inputs]

    def call(arguments: Sequence[Any]) -> Any:
        found = [zeros(arguments[at].shape, arguments[at].dtype) for at in arrays]
        if not seed:
            seed_with_one(plan, found[arrays.index(output)])
        found += gate(*arguments, *found, *seed)
        gradients = by_input([found[place] for place in places])
        if with_value:
            return found[len(arrays)] if returns else arguments[output].item(), gradients
        return gradients

    return call


def only_output(plan: Plan) -> int:
    if plan.outputs[1:]:
        raise TypeError(
            f"{plan.signature.name} has {len(plan.outputs)} outputs, but a gradient needs one; "
            "choose it with `outputs`, or use vjp or jacobian"
        )
    return plan.outputs[0]


def seed_with_one(plan: Plan, shadow: Any) -> None:
    if shadow.size != 1 or shadow.dtype.kind != "f":
        raise TypeError(
            f"the output of {plan.signature.name} is an array, but a gradient needs one number; "
            "use vjp or jacobian"
        )
    shadow[...] = 1


def jvp(plan: Plan) -> Call:
    bare = plan.by_input is bare_value
    returns = RESULT in plan.outputs
    (gate,) = plan.compile(Mode.FORWARD, returns_primal=returns)

    def call(arguments: Sequence[Any], tangents: Any) -> Any:
        given = dict(
            zip(plan.inputs, _listed([tangents] if bare else tangents, plan.inputs, "tangent"), strict=True)
        )
        shadows = {
            at: _like(arguments[at], given[at], "a tangent", copy=plan.parameters[at].written)
            if at in given
            else zeros(arguments[at].shape, arguments[at].dtype)
            for at in plan.arrays
        }
        returned = gate(*arguments, *shadows.values(), *[given[at] for at in plan.numbers])
        return (
            plan.by_output([returned[0] if at == RESULT else arguments[at] for at in plan.outputs]),
            plan.by_output([returned[1] if at == RESULT else shadows[at] for at in plan.outputs]),
        )

    return call


def vjp(plan: Plan) -> Call:
    forward, backward = plan.compile(Mode.SPLIT)
    release = _tape_releaser(plan.engine)
    bare = plan.by_output is bare_value

    def call(arguments: Sequence[Any]) -> Any:
        shadows = {at: zeros(arguments[at].shape, arguments[at].dtype) for at in plan.arrays}
        tape, *returned = forward(*arguments, *shadows.values())
        lock = threading.Lock()  # The tape holds the addresses of these very shadows.

        def pullback(cotangents: Any) -> Any:
            seeds = dict(
                zip(
                    plan.outputs,
                    _listed([cotangents] if bare else cotangents, plan.outputs, "cotangent"),
                    strict=True,
                )
            )
            seed = [seeds.pop(RESULT)] if RESULT in seeds else []
            with lock:
                for at, shadow in shadows.items():
                    shadow[...] = _like(shadow, seeds[at], "a cotangent") if at in seeds else 0
                adjoints = backward(*arguments, *shadows.values(), *seed, tape, False)
                return plan.by_input(
                    [
                        shadows[at].copy() if at in shadows else adjoints[plan.numbers.index(at)]
                        for at in plan.inputs
                    ]
                )

        # Closing a tape may write to the arguments, so they must last that long.
        weakref.finalize(pullback, lambda _: release(tape), arguments).atexit = False
        return plan.by_output(
            [returned[0] if at == RESULT else arguments[at] for at in plan.outputs]
        ), pullback

    return call


def _tape_releaser(engine: Engine) -> Gate:
    with helper(engine.module, "tape.release", VOID, [PTR], "nounwind") as made:
        if b := made.builder:
            close_tape(b, *made.parameters)
            b.call("free", VOID, *made.parameters)
            b.ret()
    return engine.gate(engine.module.declaration(made.name), is_brief=True)


def _listed(given: Any, positions: Sequence[int], what: str) -> Sequence[Any]:
    if not isinstance(given, tuple | list) or len(given) != len(positions):
        raise TypeError(f"expected a tuple of {len(positions)} {what}{'s' * (len(positions) > 1)}")
    return given


def _like(primal: Any, given: Any, what: str, copy: bool = False) -> Any:
    """Directions come from the user's algorithm, such as SciPy's, so any real array is converted."""
    array = np.asarray(given)
    if array.shape != primal.shape:
        raise ValueError(
            f"{what} has shape {array.shape}, but it belongs to an array of shape {primal.shape}"
        )
    copy = copy or not array.flags.aligned or array is primal or not array.flags.owndata
    return array.astype(primal.dtype, "C", "same_kind", copy=copy)
