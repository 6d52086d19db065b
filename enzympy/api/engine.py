"""Generates derivatives on request, without marker calls, and compiles them for Python to call."""

import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import click

from enzympy.api import names
from enzympy.api.gates import Gate
from enzympy.api.linker import Linker
from enzympy.api.sources import FilePath, Source, read
from enzympy.diagnostics import EnzympyError
from enzympy.driver.report import describe
from enzympy.ir.module import Module
from enzympy.ir.types import PTR, VOID
from enzympy.ir.values import Function
from enzympy.llvm.optimize import parse
from enzympy.options import Options
from enzympy.passes import engine
from enzympy.passes.calls import entry_calls, small_calls
from enzympy.passes.calls.lowering import open_module
from enzympy.passes.facts.points_to import PointsTo
from enzympy.passes.preparation import bulk
from enzympy.passes.preparation.prepare import WorkingCopy
from enzympy.passes.preparation.program import Program
from enzympy.passes.request import Activity, Argument, Mode, Request
from enzympy.passes.typeanalysis import Types
from enzympy.pipeline import Pipeline
from enzympy.runtime import tape
from enzympy.runtime.helpers import helper

_LOCK = threading.RLock()
"""LLVM's options belong to the process."""


class Engine:
    def __init__(
        self, source: Source | FilePath, options: Options | None = None, libraries: Sequence[str] = ()
    ) -> None:
        self.source = source if isinstance(source, Source) else read(source)
        self.options = options or Options()
        with self.working():
            self._open(self.source.text)
            self._linker = Linker(self.module, libraries)

    def _open(self, text: str) -> None:
        self.module: Module = open_module(text, self.options)
        self._core = engine.Engine(self.module, self.options)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Errors get the text that the command would print."""
        with _LOCK:
            limit = sys.getrecursionlimit()
            sys.setrecursionlimit(max(limit, 200_000))
            try:
                yield
            except EnzympyError as error:
                text = click.unstyle(describe(error, self.source.inputs, self.source.text))
                error.args = (re.sub("^enzympy: error: |(?<=: )error: ", "", text, count=1),)
                raise
            finally:
                sys.setrecursionlimit(limit)

    def declaration(self, function: str) -> Function:
        with self.working():
            symbol = names.find_function(self.module, function)
            if entry_calls.pending_request(self.module, symbol):
                options = replace(self.options, differentiable=True, optimize_derivatives=False)
                self._open(Pipeline(options).run(str(parse(str(self.module))), ["enzyme"]))
            return self.module.declaration(symbol)

    def points_to(self, symbol: str) -> PointsTo:
        arguments = (Argument(Activity.CONST),) * len(self.module.declaration(symbol).parameters)
        request = Request(symbol, Mode.FORWARD, arguments, Activity.CONST)
        types = Types(Program(WorkingCopy(self._core.registrations, symbol, locate=False), request))
        return PointsTo(types, bulk.expand(types))

    def generate(self, request: Request) -> list[Function]:
        with self.working():
            known = set(self.module.symbols)
            made = self._core.differentiate(request)
            small_calls.count_level(self.module, [name for name in self.module.symbols if name not in known])
            return [self.module.declaration(name) for name in made]

    def tape_releaser(self) -> Gate:
        """Frees the tape of a first half."""
        with helper(self.module, "tape.release", VOID, [PTR], "nounwind") as made:
            if b := made.builder:
                tape.close_tape(b, *made.parameters)
                b.call("free", VOID, *made.parameters)
                b.ret()
        return self.gate(self.module.declaration(made.name))

    def gate(self, function: Function, order: Sequence[int] | None = None) -> Gate:
        with self.working():
            order = range(len(function.parameters)) if order is None else order
            return self._linker.compile(self.module, function.name, order, self.options)
