"""Jacobians, several rows or columns in each run, and second derivatives as those of a gradient."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
from numpy import zeros

from enzympy.api.derivatives import Call, only_output, seed_with_one
from enzympy.api.gates import Gate
from enzympy.api.plans import RESULT, Plan
from enzympy.api.signatures import Parameter, Signature
from enzympy.diagnostics import EnzympyError
from enzympy.ir.builder import start_function
from enzympy.ir.constants import number
from enzympy.ir.types import PTR, VOID
from enzympy.ir.values import Value
from enzympy.passes.preparation import attributes
from enzympy.passes.request import Mode

WIDTHS = (1, 2, 4, 8)
REVERSE_COST = 2
"""A row of a Jacobian takes about as long as this many columns."""


class Jacobian:
    def __init__(self, plan: Plan, mode: Mode | None) -> None:
        self.plan, self.mode = plan, mode
        self.dtypes = dict(enumerate(plan.dtypes)) | {RESULT: plan.signature.result}
        if any(
            (dtype := self.dtypes[at]) is not None and dtype.names for at in (*plan.inputs, *plan.outputs)
        ):
            raise TypeError("a Jacobian needs arrays of plain floats; for structs, use jvp or vjp")
        self.returns = RESULT in plan.outputs
        self.written = [
            at for at, each in enumerate(plan.parameters) if each.written and plan.dtypes[at] is not None
        ]
        self._gate = cache(self._compile)

    def _compile(self, mode: Mode, width: int) -> tuple[Gate, int]:
        try:
            return self.plan.compile(mode, width=width, returns_primal=self.returns)[0], width
        except EnzympyError:
            if width == 1:
                raise
            return self._gate(mode, 1)  # Some custom rules cannot be repeated.

    def __call__(self, arguments: Sequence[Any]) -> Any:
        plan, dtypes = self.plan, self.dtypes
        shapes = {at: arguments[at].shape for at in plan.arrays} | dict.fromkeys([*plan.numbers, RESULT], ())
        sizes = {at: prod(shape) for at, shape in shapes.items()}
        columns, rows = sum([sizes[at] for at in plan.inputs]), sum([sizes[at] for at in plan.outputs])
        forward = self.mode is Mode.FORWARD if self.mode else columns <= REVERSE_COST * rows and rows > 1
        seeded, found, count = (
            (plan.inputs, plan.outputs, columns) if forward else (plan.outputs, plan.inputs, rows)
        )
        width = 1 << (min(count, WIDTHS[-1]) - 1).bit_length() if count else 1
        gate, width = self._gate(Mode.FORWARD if forward else Mode.REVERSE, width)
        padded = max(-(-count // width), 1) * width
        # Each run fills `width` rows of these, which serve as its shadows.
        blocks = {at: zeros((padded, sizes[at]), dtypes[at]) for at in found}
        carried = [*plan.arrays, *(plan.numbers if forward else [RESULT] * self.returns)]
        returned = [RESULT] * self.returns if forward else plan.numbers
        saved = [(arguments[at], arguments[at].copy()) for at in self.written] if padded > width else []
        for start in range(0, padded, width):
            for array, original in saved if start else ():
                array[...] = original
            shadows = {
                at: blocks[at][start : start + width]
                if at in blocks
                else zeros((width, sizes[at]), dtypes[at])
                for at in carried
            }
            first = -start
            for at in seeded:
                _put_ones(shadows[at], first)
                first += sizes[at]
            lanes = [
                lane for at in carried for lane in (shadows[at] if at in plan.arrays else shadows[at][:, 0])
            ]
            results = gate(*arguments, *lanes)
            for index, at in enumerate(returned):
                blocks[at][start : start + width, 0] = results[self.returns + index * width :][:width]
            if not start and padded > width:
                values = [np.array(results[0] if at == RESULT else arguments[at]) for at in plan.outputs]
        if padded > width:
            self._check_repeatable(
                values, [results[0] if at == RESULT else arguments[at] for at in plan.outputs]
            )
        offsets = dict(zip(seeded, accumulate([sizes[at] for at in seeded], initial=0), strict=False))

        def block(output: int, input_: int) -> Any:
            whole, part = (output, input_) if forward else (input_, output)
            matrix = blocks[whole][offsets[part] : offsets[part] + sizes[part]]
            return (matrix.T if forward else matrix).reshape(shapes[output] + shapes[input_])[()]

        return plan.by_output([plan.by_input([block(y, x) for x in plan.inputs]) for y in plan.outputs])

    def _check_repeatable(self, first: Sequence[Any], last: Sequence[Any]) -> None:
        for before, after in zip(first, last, strict=True):
            if before.tobytes() != np.asarray(after).tobytes():
                # A parallel sum may come out in another order.
                noise = np.sqrt(np.finfo(before.dtype).eps) * np.abs(np.nan_to_num(before)).max()
                if not np.allclose(before, after, rtol=0, atol=noise, equal_nan=True):
                    raise ValueError(
                        f"{self.plan.signature.name} gives different results for the same arguments, but a "
                        "matrix takes several runs; pass it its state, such as a random seed, as an argument"
                    )


def _put_ones(lanes: Any, first: int) -> None:
    """Seed element 0 in lane `first`, element 1 in the next, and so on, as far as those lanes exist."""
    width, size = lanes.shape
    for lane in range(max(first, 0), min(first + size, width)):
        lanes[lane, lane - first] = 1


def plan_for_gradient(plan: Plan) -> tuple[Plan, Call]:
    """A function whose outputs are the gradients, and what adds the arguments that it takes besides."""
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
