"""Calls the functions of an MLIR file with NumPy arrays for their tensors and memrefs.

Each gets an adapter that takes addresses, then the dynamic sizes of the arrays, then an array for each
result. A result of dynamic size needs a second adapter, which finds that size beforehand.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from enzympy.api.c_signatures import signature_of
from enzympy.api.signatures import DTYPES, DType, Parameter, Signature
from enzympy.diagnostics import EnzympyError
from enzympy.driver.inputs import MlirSettings, read_input
from enzympy.driver.report import describe
from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, zero
from enzympy.ir.types import I64, PTR, Type
from enzympy.ir.values import Value
from enzympy.mlir import abi, translate
from enzympy.mlir.arrays import Item, View, as_array, dense
from enzympy.mlir.emitter import Emitter
from enzympy.mlir.kinds import Complex, Float, Integer, Kind, MemRef, Shaped
from enzympy.mlir.unit import Callee, Unit, bundle, bundle_type
from enzympy.rules.library import Role

if TYPE_CHECKING:
    from enzympy.api.engine import Engine

Makers = dict[str, Callable[["Engine"], Signature]]


def read(path: str) -> tuple[str, Makers]:
    try:
        text = Path(path).read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError):
        read_input(path)  # It says what is wrong.
        raise
    try:
        unit, makers = translate.exported(path, text, MlirSettings(processor="native")), Makers()
    except EnzympyError as error:
        raise _described(error) from None
    for function, op in unit.definitions.items():
        if translate.is_defined_in_func(op):
            try:
                with unit.errors_at(op):
                    makers[function] = _Adapter(unit, unit.callees[function]).signature
            except EnzympyError as error:  # Only whoever asks for this function is told.
                makers[function] = partial(_refuse, _described(error))
    return translate.text_of(unit), makers


def _described(error: EnzympyError) -> EnzympyError:
    error.args = (click.unstyle(describe(error)).replace(" error:", "", 1),)
    return error


def _refuse(error: EnzympyError, engine: "Engine") -> Signature:
    raise error


def _dtype(kind: Kind) -> DType:
    element = kind.batched(()).element
    if isinstance(element, Complex) and element.type.size >= 8:
        return np.dtype(f"c{element.type.size}")
    if isinstance(element, Float | Integer) and element.type in DTYPES:
        return np.dtype(f"u{element.type.size}") if element.text.startswith("u") else DTYPES[element.type]
    raise EnzympyError(f"NumPy has no type for {kind}", hint="call the function from one that converts it")


def _is_array(kind: Kind) -> bool:
    return isinstance(kind, Shaped | Complex)


def _shape(kind: Kind) -> tuple[int | None, ...]:
    return kind.batched(()).shape


def _dynamic(kinds: Sequence[Kind]) -> list[tuple[int, int]]:
    """The position of each value that has a dynamic size, and the axis of that."""
    return [
        (at, axis) for at, kind in enumerate(kinds) for axis, size in enumerate(_shape(kind)) if size is None
    ]


def _view(b: Emitter, kind: Kind, address: Value, sizes: Iterator[Value]) -> View:
    """NumPy keeps its memory, so that to deallocate it does nothing."""
    shaped = kind.batched(())
    return dense(b, shaped.element.type, shaped.sizes(sizes), address, zero(PTR))


class _Adapter:
    def __init__(self, unit: Unit, callee: Callee) -> None:
        self.unit, self.callee = unit, callee
        self.parameters = [
            Parameter(
                name, _dtype(kind), True, shape=_shape(kind), is_single=not (_shape(kind) or kind.is_mutable)
            )
            if _is_array(kind)
            else Parameter(name, _dtype(kind))
            for name, kind in zip(callee.names, callee.inputs, strict=True)
        ]
        returns = len(callee.outputs) == 1 and not _is_array(callee.outputs[0])
        self.returned, self.stored = callee.outputs[:returns], callee.outputs[returns:]
        self.result = _dtype(callee.outputs[0]) if returns else None
        self.dtypes = [_dtype(kind) for kind in self.stored]
        self.axes, self.unknown = _dynamic(callee.inputs), _dynamic(self.stored)
        self.listed: list[Type] = [PTR if _is_array(kind) else kind.parts[0] for kind in callee.inputs]
        self.listed += [I64] * len(self.axes)
        self.symbol = self._define()
        self.measuring = self._define_measuring() if self.unknown else ""

    def _arguments(self, b: Emitter) -> list[Item]:
        parameters, arguments = b.function.parameters, list[Item]()
        sizes = iter(parameters[len(self.parameters) :])
        for kind, parameter in zip(self.callee.inputs, parameters, strict=False):
            view = _view(b, kind, parameter, sizes)
            item = view if isinstance(kind, Shaped) else view.at(b, []) if _is_array(kind) else parameter
            arguments.append(kind.fit(b, item))
        return arguments

    def _define(self) -> str:
        unit, callee = self.unit, self.callee
        symbol, listed = unit.reserve(f"{callee.name}.python"), self.listed + [I64] * len(self.unknown)
        result = bundle_type([kind.parts[0] for kind in self.returned])
        with unit.function(symbol, callee.name, result, listed + [PTR] * len(self.stored), "") as b:
            results, parameters = callee.call(b, self._arguments(b)), b.function.parameters
            sizes = iter(parameters[len(self.listed) :])
            for kind, item, address in zip(self.stored, results, parameters[len(listed) :], strict=False):
                target = _view(b, kind, address, sizes)
                as_array(item).require_shape(b, target.sizes, "the size of a result changes from run to run")
                target.fill(b, as_array(item))
            abi.release(b, results)
            b.ret(*(self.returned[0].split(results[0]) if self.returned else ()))
        return symbol

    def _define_measuring(self) -> str:
        """It runs the function on copies of its memrefs, and returns the dynamic sizes of the results."""
        unit, callee = self.unit, self.callee
        symbol = unit.reserve(f"{callee.name}.sizes")
        with unit.function(symbol, callee.name, bundle_type([I64] * len(self.unknown)), self.listed, "") as b:
            arguments, copies = self._arguments(b), list[View]()
            for position, kind in enumerate(callee.inputs):
                if isinstance(kind, MemRef):
                    copies.append(copy := as_array(arguments[position]).stored(b))
                    arguments[position] = kind.fit(
                        b, dense(b, copy.element, copy.sizes, copy.data, zero(PTR))
                    )
            results = callee.call(b, arguments)
            abi.release(b, [*results, *copies])
            b.ret(bundle(b, [as_array(results[at]).sizes[axis] for at, axis in self.unknown]))
        return symbol

    def _measure(self, engine: "Engine") -> Callable[..., Sequence[Any]]:
        """As a rule the sizes are those of arguments, and nothing needs to run."""
        function = engine.declaration(self.measuring)
        pointers = engine.points_to(self.measuring)
        program, count = pointers.program, len(self.unknown)
        sizes = [
            Builder(program.module, ret.block, ret).extract(ret.operands[0], *[number][: count > 1])
            for ret in program.root.returns()
            for number in range(count)
        ]
        parameters: list[Value] = list(program.root.parameters)
        if len(sizes) == count and all(each in parameters or integer_of(each) is not None for each in sizes):
            sources = [
                (parameters.index(each) if each in parameters else None, integer_of(each)) for each in sizes
            ]
            return lambda *arguments: [known if at is None else arguments[at] for at, known in sources]
        has_effects = pointers.globals & ~pointers.read_only or any(
            program.role(call) in (Role.INERT, Role.UNKNOWN, Role.CUSTOM)
            and not re.match(r"llvm\.|enzympy\.", call.callee)
            for call in program.all()
        )
        if has_effects:
            raise EnzympyError(
                f"only a run shows the size of what @{self.callee.name} returns, and it cannot be run twice",
                hint="give the result a static size, or write it to a memref argument",
            )
        return engine.gate(function)

    def signature(self, engine: "Engine") -> Signature:
        found = signature_of(engine, self.symbol).parameters
        parameters = [
            own._replace(written=kind.is_mutable and seen.written)
            for own, kind, seen in zip(self.parameters, self.callee.inputs, found, strict=False)
        ]
        hidden = [Parameter("", DTYPES[I64])] * (len(self.axes) + len(self.unknown))
        hidden += [Parameter("", dtype, is_array=True, written=True) for dtype in self.dtypes]
        axes, measure = self.axes, self._measure(engine) if self.unknown else None
        results = list(zip(map(_shape, self.stored), self.dtypes, strict=True))

        def complete(*arguments: Any) -> Sequence[Any]:
            sizes = [arguments[at].shape[axis] for at, axis in axes]
            measured = measure(*arguments, *sizes) if measure else ()
            unknown = iter(measured)
            arrays = [
                np.zeros([next(unknown) if size is None else size for size in shape], dtype)
                for shape, dtype in results
            ]
            return (*sizes, *measured, *arrays)

        return Signature(
            self.callee.name, self.symbol, tuple(parameters), self.result, tuple(hidden), complete
        )
