"""A module that grows: the state behind an `Engine`, and the steps that all of its requests share."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from enzympy.analysis.typetree import TypeTree
from enzympy.api import names, type_rules
from enzympy.api.gates import Gate
from enzympy.api.handlers import Call, Handlers, write_rules
from enzympy.api.linker import Linker
from enzympy.api.sources import Source, describing_errors
from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir.module import Module
from enzympy.ir.values import Function
from enzympy.llvm.host import LOCK
from enzympy.llvm.optimize import parse
from enzympy.options import Options
from enzympy.passes.activity import Activities
from enzympy.passes.calls import lowering
from enzympy.passes.checking.checked_calls import with_check
from enzympy.passes.engine import Engine
from enzympy.passes.facts.objects import find_objects
from enzympy.passes.facts.points_to import PointsTo
from enzympy.passes.preparation.prepare import WorkingCopy
from enzympy.passes.preparation.program import Program
from enzympy.passes.request import Activity, Argument, Mode, Request
from enzympy.passes.threads.callers import ConcurrentCallers
from enzympy.passes.typeanalysis import Types
from enzympy.pipeline import Pipeline
from enzympy.rules.library import Role


class Workspace:
    def __init__(self, source: Source, options: Options | None, libraries: Sequence[str], user: Any) -> None:
        self.source, self.user = source, user
        self.options = options or Options(warn=warnings.warn)
        self.handlers: dict[str, Handlers] = {}
        self.type_rules: dict[str, type_rules.TypeRule] = {}
        self.assumed: dict[str, dict[int | None, TypeTree]] = {}
        """By function, the trees of its parameters and, under None, of its result."""
        self.made: dict[Request, list[str]] = {}
        with self.working():
            self._open(source.text)
            self._linker = Linker(self.module, libraries)

    @property
    def hooked(self) -> Options:
        """The options, with the callbacks through which this takes part in the analyses."""
        return replace(
            self.options,
            on_types=self._on_types,
            on_activities=self._on_activities,
            on_tape=lambda *plan: self.options.on_tape(*plan),
        )

    def _open(self, text: str) -> None:
        self.module: Module = lowering.open_module(text, self.options)
        self._core = Engine(self.module, self.hooked)

    def clear(self) -> None:
        """Forget what has been generated, so that it is generated anew. It can still be called."""
        self.made.clear()
        self._core = Engine(self.module, self.hooked)

    @contextmanager
    def working(self) -> Iterator[None]:
        """For all work on the module."""
        with LOCK, describing_errors(self.source.inputs, self.source.text):
            limit = sys.getrecursionlimit()
            sys.setrecursionlimit(max(limit, lowering.RECURSION_LIMIT))
            try:
                yield
            finally:
                sys.setrecursionlimit(limit)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """After an error, the module is as it was before."""
        before = str(self.module)
        try:
            yield
        except Exception:
            self._open(before)
            raise

    def verified(self) -> str:
        """The module as LLVM prints it."""
        try:
            return str(parse(str(self.module)))
        except RuntimeError as error:
            raise EnzympyError(f"the IR that was added to the module is invalid: {error}".strip()) from None

    def declaration(self, function: str) -> Function:
        """Of a function with a body, found by any of its names. The marker calls within it get replaced."""
        with self.working():
            symbol = names.find_function(self.module, function)
            reached = self.module.reachable([symbol], self.module.symbols.__getitem__)
            if any(map(self._is_request, reached)):
                options = replace(self.hooked, differentiable=True, optimize_derivatives=False)
                self._open(Pipeline(options).run(self.verified(), ["enzyme"]))
            return self.module.declaration(symbol)

    def _is_request(self, name: str) -> bool:
        is_ours = "__enzyme_" in name or name.startswith("enzympy_")
        is_declared = is_ours and self.module.symbols[name].startswith("declare")
        return is_declared and not self._core.registrations.is_opaque(name)

    def points_to(self, symbol: str) -> PointsTo:
        """The analyses that do not depend on what is active."""
        arguments = (Argument(Activity.CONST),) * len(self.module.declaration(symbol).parameters)
        request = Request(symbol, Mode.FORWARD, arguments, Activity.CONST)
        return find_objects(Program(WorkingCopy(self._core.registrations, symbol, locate=False), request))

    def generate(self, request: Request) -> list[Function]:
        """The entry points of a request, which is what a marker call comes down to as well."""
        with self.working():
            if request not in self.made:
                with self.transaction():
                    known = set(self.module.symbols)
                    with self._explaining():
                        made = self._core.differentiate(request)
                    if self.options.check and not request.differentiable and not request.variant:
                        made = [with_check(self._core, request, made[0], [Frame("")]), *made[1:]]
                    lowering.settle(self.module, known, self.options)
                    if self.handlers:
                        self.verified()
                self.made[request] = made
            return [self.module.declaration(name) for name in self.made[request]]

    def gate(self, function: Function, order: Sequence[int] | None = None, is_brief: bool = False) -> Gate:
        """Compile a function. One that `is_brief` keeps the GIL, and must not fail."""
        with self.working():
            order = range(len(function.parameters)) if order is None else order
            return self._linker.compile(self.module, function.name, order, is_brief, self.options)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        if not (self.options.explain or self.options.explain_html):
            yield
            return
        from enzympy.explain.explainer import Explainer  # Slow to import.

        before, explainer = self.options, Explainer()
        self.options = explainer.attach(before)
        try:
            yield
        finally:
            self.options = before
        explainer.publish()

    def _on_types(self, analysis: Types) -> None:
        self.options.on_types(analysis)
        root = analysis.program.root
        for position, tree in self.assumed.get(analysis.program.request.function, {}).items():
            returned = [value for ret in root.returns() for value in ret.operands]
            for value in returned if position is None else [root.parameters[position]]:
                type_rules.assume(analysis, value, tree)
        type_rules.apply_rules(analysis, self.type_rules)

    def _on_activities(self, activities: Activities) -> None:
        program, request = activities.program, activities.request
        if request.concurrent:
            activities.threads = ConcurrentCallers(activities)
        self.options.on_activities(activities)
        for call in activities.instructions if self.handlers and not request.variant else ():
            handlers = self.handlers.get(call.callee)
            if handlers and program.role(call) is Role.CUSTOM and handlers.cover(request.mode):
                program.own_rules[call] = write_rules(
                    program.registrations.module,
                    call.callee,
                    handlers,
                    request.mode,
                    Call(activities, call),
                    self.user,
                )
