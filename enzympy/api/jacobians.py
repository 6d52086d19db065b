"""Jacobians. A loop in generated code runs a wide derivative, for several rows or columns at a time."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np
from numpy import zeros

from enzympy.api.derivatives import Call
from enzympy.api.gates import Gate
from enzympy.api.plans import RESULT, Plan
from enzympy.api.signatures import TYPES, DType
from enzympy.diagnostics import EnzympyError
from enzympy.ir import types
from enzympy.ir.builder import start_function
from enzympy.ir.constants import number, zero
from enzympy.ir.types import DOUBLE, I64, PTR, VOID
from enzympy.ir.values import Function, Value
from enzympy.passes.calls.entry_points import outer_type
from enzympy.passes.calls.results import assemble, scalars
from enzympy.passes.preparation import attributes
from enzympy.passes.request import Mode
from enzympy.runtime.helpers import fail_if, is_null

WIDEST = 8
REVERSE_COST = 2
"""A row of a Jacobian takes about as long as this many columns."""

Shape = tuple[int, ...]


class Jacobian:
    def __init__(self, plan: Plan, mode: Mode | None) -> None:
        self.plan, self.mode = plan, mode
        self.dtypes: dict[int, DType] = {
            at: dtype
            for at, dtype in [*enumerate(plan.dtypes), (RESULT, plan.signature.result)]
            if dtype is not None
        }
        if any(self.dtypes[at] not in TYPES for at in (*plan.inputs, *plan.outputs)):
            raise TypeError(
                "a Jacobian needs arrays of plain floats; for structs and complex numbers, use jvp or vjp"
            )
        self.restored = [at for at, each in enumerate(plan.parameters) if each.written and at in self.dtypes]
        self.measured = list(dict.fromkeys(plan.arrays + self.restored))
        """The arrays whose sizes matter."""
        self._gate, self._for_shapes = cache(self._compile), lru_cache(64)(self._specialize)

    def __call__(self, arguments: Sequence[Any]) -> Any:
        return self._for_shapes(*[arguments[at].shape for at in self.measured])(arguments)

    def _compile(self, mode: Mode, width: int) -> tuple[Gate, int]:
        with self.plan.engine.working():
            try:
                return self.plan.engine.gate(_Loop(self, mode, width).define()), width
            except EnzympyError:
                if width == 1:
                    raise
                return self._gate(mode, 1)  # Some custom rules cannot be repeated.

    def _specialize(self, *listed: Shape) -> Call:
        plan = self.plan
        shapes = dict(zip(self.measured, listed, strict=True)) | dict.fromkeys([*plan.numbers, RESULT], ())
        sizes = {at: prod(shape) for at, shape in shapes.items()}
        columns, rows = (sum(sizes[at] for at in side) for side in (plan.inputs, plan.outputs))
        forward = self.mode is Mode.FORWARD if self.mode else rows > 1 and columns <= REVERSE_COST * rows
        seeded, filled = (plan.inputs, plan.outputs) if forward else (plan.outputs, plan.inputs)
        count = max(columns if forward else rows, 1)
        gate, width = self._gate(
            Mode.FORWARD if forward else Mode.REVERSE, min(1 << (count - 1).bit_length(), WIDEST)
        )
        padded = types.round_up(count, width)
        numbers = [padded, *(sizes[at] for at in self.measured)]
        layouts = [((padded, sizes[at]), self.dtypes[at]) for at in filled]
        starts = dict(zip(seeded, accumulate((sizes[at] for at in seeded), initial=0), strict=False))
        noise = max(float(np.finfo(self.dtypes[at]).eps) for at in plan.outputs) ** 0.5

        def cut(output: int, input_: int) -> tuple[int, slice, Shape]:
            whole, part = (output, input_) if forward else (input_, output)
            return (
                filled.index(whole),
                slice(starts[part], starts[part] + sizes[part]),
                shapes[output] + shapes[input_],
            )

        cuts = [[cut(output, input_) for input_ in plan.inputs] for output in plan.outputs]

        def call(arguments: Sequence[Any]) -> Any:
            blocks = [zeros(*layout) for layout in layouts]
            first, last = gate(*arguments, *blocks, *numbers)
            if abs(first - last) > noise * first:  # A parallel sum may come out in another order.
                raise ValueError(
                    f"{plan.signature.name} gives different results for the same arguments, but a matrix "
                    "takes several runs; pass it its state, such as a random seed, as an argument"
                )

            def matrix(block: int, lanes: slice, shape: Shape) -> Any:
                part = blocks[block][lanes]
                return (part.T if forward else part).reshape(shape) if shape else part.item()

            return plan.by_output([plan.by_input([matrix(*each) for each in row]) for row in cuts])

        return call


class _Loop:
    """Takes the arguments, the blocks to fill, the number of their rows, and the sizes of the arrays.

    A block has a row for each seeded element, and its rows serve as the shadows. It returns fingerprints
    of the outputs, from the first run and from the last.
    """

    def __init__(self, jacobian: Jacobian, mode: Mode, width: int) -> None:
        self.plan = plan = jacobian.plan
        self.jacobian, self.width, self.forward = jacobian, width, mode is Mode.FORWARD
        self.returns = RESULT in plan.outputs
        self.seeded, filled = (plan.inputs, plan.outputs) if self.forward else (plan.outputs, plan.inputs)
        (self.entry,) = plan.generate(mode, width=width, returns_primal=self.returns)
        self.order, count = plan.order(self.entry, mode), len(plan.dtypes)
        listed = [self.entry.parameters[at].type for at in self.order[:count]]
        listed += [PTR] * len(filled) + [I64] * (1 + len(jacobian.measured))
        name = plan.engine.module.fresh_name(self.entry.name + ".loop")
        self.b, self.function = start_function(
            plan.engine.module, name, types.array(2, DOUBLE), listed, attributes.lasting(self.entry)
        )
        self.arguments, rest = self.function.parameters[:count], iter(self.function.parameters[count:])
        self.blocks: dict[int, Value] = {at: next(rest) for at in filled}
        self.rows = next(rest)
        self.sizes: dict[int, Value] = dict.fromkeys([*plan.numbers, RESULT], number(I64, 1))
        self.sizes |= zip(jacobian.measured, rest, strict=True)

    def define(self) -> Function:
        b, plan = self.b, self.plan
        carried = plan.arrays + (plan.numbers if self.forward else [RESULT] * self.returns)
        scratch = {at: self._allocate(self._bytes(at, self.width)) for at in carried if at not in self.blocks}
        runs = b.binary("udiv", self.rows, self.width)
        repeats = b.compare("ugt", runs, 1)
        kept = {at: b.select(repeats, self._bytes(at), 0) for at in self.jacobian.restored}
        saved = {at: self._allocate(size) for at, size in kept.items()}
        for at, copy in saved.items():
            b.copy(copy, self.arguments[at], kept[at])
        fingerprints = b.local(self.function.result, initial=zero(self.function.result))
        with b.repeat(runs) as run:
            start, is_first = b.mul(run, self.width), b.compare("eq", run, 0)
            for at, copy in saved.items():
                b.copy(self.arguments[at], copy, b.select(is_first, 0, kept[at]))
            for at, memory in scratch.items():
                b.clear(memory, self._bytes(at, self.width))
            shadows = scratch | {
                at: b.index(block, b.mul(start, self._bytes(at))) for at, block in self.blocks.items()
            }
            self._seed(shadows, start)
            result = self._run(shadows, carried)
            is_end = b.binary("or", is_first, b.compare("eq", b.add(run, 1), runs))
            with b.when(b.binary("and", repeats, is_end)):
                b.store(self._fingerprint(result), b.index(fingerprints, b.select(is_first, 0, 1), DOUBLE))
        for memory in (*scratch.values(), *saved.values()):
            b.call("free", VOID, memory)
        b.ret(b.load(self.function.result, fingerprints))
        b.module.define(self.function)
        return self.function

    def _bytes(self, at: int, lanes: int = 1) -> Value:
        return self.b.mul(self.sizes[at], lanes * self.jacobian.dtypes[at].itemsize)

    def _type(self, at: int) -> types.Type:
        return TYPES[self.jacobian.dtypes[at]]

    def _allocate(self, size: Value) -> Value:
        memory = self.b.call("malloc", PTR, self.b.add(size, 1))
        fail_if(self.b, is_null(self.b, memory), "out of memory for a Jacobian")
        return memory

    def _seed(self, shadows: dict[int, Value], start: Value) -> None:
        b = self.b
        for at in self.seeded:
            with b.repeat(self.width) as lane:
                element = b.add(start, lane)
                with b.when(b.compare("ult", element, self.sizes[at])):
                    place = b.index(shadows[at], b.add(b.mul(lane, self.sizes[at]), element), self._type(at))
                    b.store(number(self._type(at), 1), place)
            start = b.sub(start, self.sizes[at])

    def _run(self, shadows: dict[int, Value], carried: list[int]) -> Value:
        """Returns the primal result, if that is an output."""
        b, plan, operands = self.b, self.plan, list[Value](self.arguments)
        for at in carried:
            lanes = [b.index(shadows[at], self._bytes(at, lane)) for lane in range(self.width)]
            lanes = lanes if at in plan.arrays else [b.load(self._type(at), lane) for lane in lanes]
            operands.append(assemble(b, outer_type(lanes[0].type, self.width), iter(lanes)))
        ordered = [operands[self.order.index(at)] for at in range(len(operands))]
        call = b.call(self.entry.name, self.entry.result, *ordered)
        returned = iter(scalars(b, call))
        result = next(returned) if self.returns else call
        for at in [RESULT] * self.returns if self.forward else plan.numbers:
            for lane in range(self.width):
                b.store(next(returned), b.index(shadows[at], self._bytes(at, lane)))
        return result

    def _fingerprint(self, result: Value) -> Value:
        b = self.b
        total = b.local(DOUBLE)
        b.store(zero(DOUBLE), total)
        for at in self.plan.outputs:
            with b.repeat(self.sizes[at]) as index:
                type_ = self._type(at)
                value = result if at == RESULT else b.load(type_, b.index(self.arguments[at], index, type_))
                # Unequal weights notice a change even in outputs that have a fixed sum.
                weight = b.cast("uitofp", b.add(b.binary("and", index, 7), 1), DOUBLE)
                b.store(
                    b.add(b.load(DOUBLE, total), b.mul(b.intrinsic("fabs", b.resize(value, DOUBLE)), weight)),
                    total,
                )
        return b.load(DOUBLE, total)
