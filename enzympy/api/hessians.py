"""Second derivatives are those of a function whose outputs are the gradients."""

from collections.abc import Sequence
from typing import Any

from numpy import zeros

from enzympy.api.derivatives import Call, only_output, seed_with_one
from enzympy.api.plans import RESULT, Plan
from enzympy.api.signatures import Parameter, Signature
from enzympy.ir.builder import start_function
from enzympy.ir.constants import number
from enzympy.ir.types import PTR, VOID
from enzympy.ir.values import Value
from enzympy.passes.preparation import attributes
from enzympy.passes.request import Mode


def plan_for_gradient(plan: Plan) -> tuple[Plan, Call]:
    """Also returns what adds the arguments that it takes besides."""
    output, module = only_output(plan), plan.engine.module
    (entry,) = plan.generate(Mode.REVERSE, differentiable=True)
    order, count = plan.order(entry, Mode.REVERSE), len(plan.dtypes) + len(plan.arrays)
    listed = [entry.parameters[at].type for at in order[:count]] + [PTR] * len(plan.numbers)
    name = module.fresh_name(entry.name + ".stored")
    b, function = start_function(module, name, VOID, listed, attributes.lasting(entry))
    operands: dict[int, Value] = dict(zip(order[:count], function.parameters, strict=False))
    adjoints = b.call(
        entry.name,
        entry.result,
        *(operands.get(at) or number(each.type, 1) for at, each in enumerate(entry.parameters)),
    )
    for index, place in enumerate(function.parameters[count:]):
        b.store(b.extract(adjoints, index), place)
    b.ret()
    module.define(function)

    holders = [*plan.arrays, *plan.numbers]
    added = [Parameter("", plan.dtypes[at], is_array=True, written=True) for at in holders]
    signature = Signature(plan.signature.name, name, (*plan.parameters, *added))
    outputs = [len(plan.dtypes) + holders.index(at) for at in plan.inputs]
    outer = Plan(
        plan.engine, signature, [*plan.dtypes, *(each.dtype for each in added)], plan.inputs, outputs
    )
    outer.by_input = outer.by_output = plan.by_input

    def complete(arguments: Sequence[Any]) -> Sequence[Any]:
        shadows = [zeros(arguments[at].shape if at in plan.arrays else (), plan.dtypes[at]) for at in holders]
        if output != RESULT:
            seed_with_one(plan, shadows[holders.index(output)])
        return (*arguments, *shadows)

    return outer, complete
