"""Which arguments of a function are inputs, which are outputs, and which need shadows."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from enzympy.api.engine import Engine
from enzympy.api.gates import Gate
from enzympy.api.signatures import TYPES, DType, Signature, has_floats
from enzympy.ir import types
from enzympy.ir.values import Function
from enzympy.passes.request import Activity, Argument, Mode, Request

Positions = int | Sequence[int] | None
RESULT = -1
"""The position of what the function returns."""

bare_value = operator.itemgetter(0)


class Single(tuple[Any]):
    """The derivatives for one argument. NumPy, and so SciPy, sees that one and no extra axis."""

    __slots__ = ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self[0], dtype) if copy else np.asarray(self[0], dtype)


class Plan:
    def __init__(
        self,
        engine: Engine,
        signature: Signature,
        dtypes: Sequence[DType | None],
        argnums: Positions,
        outputs: Positions,
    ) -> None:
        self.engine, self.signature, self.dtypes = engine, signature, dtypes
        self.parameters = signature.parameters + signature.hidden
        self.floats = [position for position, dtype in enumerate(dtypes) if has_floats(dtype)]
        written = [position for position in self.floats if self.parameters[position].written]
        self.outputs = self._default_outputs(written) if outputs is None else self._named(outputs, "outputs")
        for position in (each for each in self.outputs if each not in (*written, RESULT)):
            raise TypeError(f"{signature.describe(position)} is not an output: nothing is written to it")
        self.inputs = self._default_inputs() if argnums is None else self._named(argnums, "argnums")
        self.arrays = [
            at for at in self.floats if self.parameters[at].is_array and at in (*self.inputs, *written)
        ]
        """Those that have shadows. Scratch memory gets one too, which is faster than a ghost."""
        self.numbers = [at for at in self.floats if not self.parameters[at].is_array and at in self.inputs]
        self.by_input: Callable[[Sequence[Any]], Any] = (
            bare_value if isinstance(argnums, int | np.integer) else tuple if self.inputs[1:] else Single
        )
        self.by_output: Callable[[Sequence[Any]], Any] = (
            tuple if self.outputs[1:] or isinstance(outputs, Sequence) else bare_value
        )
        """These two turn a list into what the user gets."""

    def _default_outputs(self, written: list[int]) -> list[int]:
        signature = self.signature
        results = [RESULT] * has_floats(signature.result) + [
            at for at in written if at >= len(signature.parameters)
        ]
        if not (results or written):
            raise TypeError(f"{signature.name} has no derivative: it neither returns a float nor writes one")
        return results or written

    def _default_inputs(self) -> list[int]:
        given = [position for position in self.floats if position < len(self.signature.parameters)]
        if not given:
            raise TypeError(
                f"{self.signature.name} has no derivative: it takes no floats or flat arrays of them"
            )
        return [position for position in given if position not in self.outputs] or given

    def _named(self, positions: int | Sequence[int], option: str) -> list[int]:
        count, found = len(self.signature.parameters), []
        for position in map(operator.index, positions if isinstance(positions, Sequence) else [positions]):
            if not -count <= position < count:
                raise ValueError(
                    f"{option} has {position}, but {self.signature.name} takes {count} arguments"
                )
            if position % count not in self.floats:
                raise TypeError(
                    f"{self.signature.describe(position % count)} is in {option}, but holds no floats"
                )
            found.append(position % count)
        if len(set(found)) < len(found) or not found:
            raise ValueError(f"{option} must name at least one argument, and each only once")
        return found

    def generate(self, mode: Mode, **settings: Any) -> list[Function]:
        by_value = Activity.DUP if mode is Mode.FORWARD else Activity.OUT
        activities = dict.fromkeys(self.arrays, Activity.DUP) | dict.fromkeys(self.numbers, by_value)
        arguments = [
            Argument(
                activities.get(position, Activity.CONST),
                types.array(32, TYPES[dtype]) if position in self.arrays and dtype in TYPES else None,
            )
            for position, dtype in enumerate(self.dtypes)
        ]
        result = by_value if RESULT in self.outputs else Activity.CONST
        # The binder refuses arrays that overlap where one is written, and elsewhere it does no harm.
        separate = all(dtype is not None for dtype in self.dtypes)
        request = Request(
            self.signature.symbol, mode, tuple(arguments), result, separate=separate, **settings
        )
        return self.engine.generate(request)

    def order(self, function: Function, mode: Mode) -> list[int]:
        """The parameters of a derivative: the arguments, the shadows of `arrays`, then all the rest."""
        duplicated = self.arrays + self.numbers * (mode is Mode.FORWARD)
        primals = [at + sum(each < at for each in duplicated) for at in range(len(self.dtypes))]
        rest = range(len(primals) + len(duplicated), len(function.parameters))
        return [*primals, *(primals[at] + 1 for at in duplicated), *rest]

    def compile(self, mode: Mode, **settings: Any) -> list[Gate]:
        return [self.engine.gate(each, self.order(each, mode)) for each in self.generate(mode, **settings)]
