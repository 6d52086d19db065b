"""Gradients and products with Jacobians, on NumPy arrays. Each function here builds the call for one plan."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, NoReturn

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
_SEQUENCES = (tuple, list)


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
        gradients = by_input(list(map(found.__getitem__, places)))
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
    (gate,) = plan.compile(Mode.FORWARD, returns_primal=RESULT in plan.outputs)
    inputs, arrays = plan.inputs, plan.arrays
    sources = [(at, inputs.index(at) if at in inputs else None, plan.parameters[at].written) for at in arrays]
    numbers = [inputs.index(at) for at in plan.numbers]
    places = [RESULT if at == RESULT else arrays.index(at) for at in plan.outputs]
    is_bare, by_output = plan.by_input is bare_value, plan.by_output

    def call(arguments: Sequence[Any], tangents: Any) -> Any:
        given = (tangents,) if is_bare else _listed(tangents, len(inputs), "tangent")
        shadows = [
            zeros(arguments[at].shape, arguments[at].dtype)
            if source is None
            else _like(
                arguments[at], given[source], "tangent", written or _is_among(given[source], arguments)
            )
            for at, source, written in sources
        ]
        returned = gate(*arguments, *shadows, *map(given.__getitem__, numbers))
        shadows += returned[1:]
        return _outputs(plan, arguments, returned[:1]), by_output(list(map(shadows.__getitem__, places)))

    return call


def vjp(plan: Plan) -> Call:
    forward, backward = plan.compile(Mode.SPLIT)
    release, arrays, outputs = _tape_releaser(plan.engine), plan.arrays, plan.outputs
    sources = [outputs.index(at) if at in outputs else None for at in arrays]
    places = [[*arrays, *plan.numbers].index(at) for at in plan.inputs]
    seeds, is_bare = RESULT in outputs, plan.by_output is bare_value

    class Pullback:
        """Owns a tape, which holds the addresses of the arguments and of these very shadows."""

        __slots__ = ("arguments", "lock", "shadows", "tape")

        def __init__(self, arguments: Sequence[Any], shadows: list[Any], tape: int) -> None:
            self.arguments, self.shadows, self.tape, self.lock = arguments, shadows, tape, Lock()

        def __call__(self, cotangents: Any) -> Any:
            given = (cotangents,) if is_bare else _listed(cotangents, len(outputs), "cotangent")
            with self.lock:
                for shadow, source in zip(self.shadows, sources, strict=True):
                    shadow[...] = 0 if source is None else _like(shadow, given[source], "cotangent", False)
                adjoints = backward(*self.arguments, *self.shadows, *given[:seeds], self.tape, False)
                found = (*self.shadows, *adjoints)
                return plan.by_input([found[at].copy() if at < len(arrays) else found[at] for at in places])

        def __del__(self) -> None:
            release(self.tape)

        def __reduce__(self) -> NoReturn:
            raise TypeError("a pullback cannot be copied")

    def call(arguments: Sequence[Any]) -> Any:
        shadows = [zeros(arguments[at].shape, arguments[at].dtype) for at in arrays]
        tape, *returned = forward(*arguments, *shadows)
        return _outputs(plan, arguments, returned), Pullback(arguments, shadows, tape)

    return call


def _outputs(plan: Plan, arguments: Sequence[Any], returned: Sequence[Any]) -> Any:
    return plan.by_output([returned[0] if at == RESULT else arguments[at] for at in plan.outputs])


def _tape_releaser(engine: Engine) -> Gate:
    with helper(engine.module, "tape.release", VOID, [PTR], "nounwind") as made:
        if b := made.builder:
            close_tape(b, *made.parameters)
            b.call("free", VOID, *made.parameters)
            b.ret()
    return engine.gate(engine.module.declaration(made.name), is_brief=True)


def _listed(given: Any, count: int, what: str) -> Sequence[Any]:
    if not isinstance(given, _SEQUENCES) or len(given) != count:
        raise TypeError(f"expected a tuple of {count} {what}{'s' * (count > 1)}")
    return given


def _is_among(array: Any, arguments: Sequence[Any]) -> bool:
    return id(array) in map(id, arguments)


def _like(primal: Any, given: Any, what: str, copy: bool) -> Any:
    """Directions come from the user's algorithm, such as SciPy's, so any real array is converted."""
    array = np.asarray(given)
    if array.shape != primal.shape:
        raise ValueError(f"a {what} has shape {array.shape}, but belongs to an array of shape {primal.shape}")
    # A view may overlap an argument, and a shadow must not.
    return array.astype(primal.dtype, "C", "same_kind", False, copy or array.base is not None)
