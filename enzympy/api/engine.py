"""Derivatives on request, without marker calls: what a front end needs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Unpack

import click

from enzympy.analysis.typetree import TypeTree
from enzympy.api import hosts, names
from enzympy.api.analyses import Analysis
from enzympy.api.generated import Generated, Split
from enzympy.api.handlers import Handler, Handlers, write_rules
from enzympy.api.hosts import TraceMode
from enzympy.api.requests import Activities, Settings, check_request, make_request
from enzympy.api.sources import FilePath, Source
from enzympy.api.type_rules import TypeRule
from enzympy.api.workspace import Workspace
from enzympy.diagnostics import EnzympyError
from enzympy.driver.enzyme_flags import FLAGS, apply_flags
from enzympy.driver.suggest import did_you_mean
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import PTR
from enzympy.ir.values import Function, Value
from enzympy.options import Options
from enzympy.passes.printing import as_written
from enzympy.passes.registered import annotations
from enzympy.passes.request import Activity, Argument, Mode, Request, Variant
from enzympy.pipeline import Pipeline, parse_pipeline
from enzympy.runtime.helpers import text
from enzympy.spelling.producer import NEWEST, OLDEST
from enzympy.spelling.respell import respell


class Engine(Workspace):
    """Holds a module, and adds functions to it. Equal requests share one function.

    A `function` is a name, or something that this engine has generated.
    """

    def __init__(
        self,
        source: Source | FilePath,
        options: Options | None = None,
        libraries: Sequence[str] = (),
        user: Any = None,
    ) -> None:
        """`user` is any object, which handlers can read."""
        super().__init__(
            source if isinstance(source, Source) else Source.read(source), options, libraries, user
        )
        self._functions: dict[str, Generated] = {}
        self._derived: dict[object, str] = {}
        """The functions that are made by other means than a `Request`."""
        self._traces: dict[object, Generated] = {}
        self._registrations: list[Callable[[Engine], None]] = []

    def clear(self) -> None:
        super().clear()
        self._derived.clear()
        self._traces.clear()

    def set_flag(self, name: str, value: bool | int | str = True) -> None:
        """Set one of Enzyme's command-line flags, such as `enzyme-fast-math`."""
        with self.working():
            if (bare := name.lstrip("-")) not in FLAGS:
                raise EnzympyError(f"unknown flag `{name}`", hint=did_you_mean(bare, FLAGS))
            try:
                self.options = apply_flags(self.options, [(bare, str(value))])
            except click.UsageError as error:
                raise EnzympyError(error.message) from None
            self.clear()

    # Functions

    def function(self, name: str) -> Generated:
        """A function of the module, as it is."""
        return self._wrap(self.declaration(name).name)

    def forward(
        self, function: str | Generated, activities: Activities = None, **settings: Unpack[Settings]
    ) -> Generated:
        """Takes each argument, followed by its shadow if it is `DUP`. Returns any primal and the tangent."""
        return self._derive(function, activities, settings, Mode.FORWARD)[0]

    def error_estimate(
        self, function: str | Generated, activities: Activities = None, **settings: Unpack[Settings]
    ) -> Generated:
        """Like `forward`, with bounds on rounding errors in place of tangents."""
        return self._derive(function, activities, settings, Mode.FORWARD, Variant.ERROR)[0]

    def gradient(
        self, function: str | Generated, activities: Activities = None, **settings: Unpack[Settings]
    ) -> Generated:
        """Also takes the seed of an `OUT` result. Returns a struct of any primal and each `OUT` adjoint."""
        return self._derive(function, activities, settings, Mode.REVERSE)[0]

    def split(
        self, function: str | Generated, activities: Activities = None, **settings: Unpack[Settings]
    ) -> Split:
        """`gradient` in two halves."""
        return _split(*self._derive(function, activities, settings, Mode.SPLIT))

    def split_forward(
        self, function: str | Generated, activities: Activities = None, **settings: Unpack[Settings]
    ) -> Split:
        """`forward` in two halves, of which the first takes no shadows."""
        (second,) = self._derive(function, activities, settings, Mode.FORWARD, Variant.REPLAY)
        request = second.request
        assert request
        constants = (Argument(Activity.CONST),) * len(request.arguments)
        recording = Request(
            request.function,
            Mode.FORWARD,
            constants,
            Activity.CONST,
            width=request.width,
            variant=Variant.RECORD,
        )
        return _split(self._wrap(self.generate(recording)[0].name), second)

    def batch(self, function: str | Generated, width: int, vector: Sequence[bool] | None = None) -> Generated:
        """Runs on `width` inputs at once. Each `vector` parameter, by default all, is an array of them."""
        with self.working():
            target = self._target(function)
            lanes = tuple([True] * len(target.parameters) if vector is None else vector)
            check_request(target, lanes, width)
            if (key := (target.name, width, lanes)) not in self._derived:
                with self.transaction():
                    self._derived[key] = self.declaration(hosts.batch(self.module, target, width, lanes)).name
            return self._wrap(self._derived[key])

    def trace(
        self,
        function: str,
        mode: TraceMode = TraceMode.TRACE,
        *,
        active: Sequence[str] | None = None,
        interface: Sequence[str] | bool = False,
    ) -> Generated:
        """Takes the arguments, where to add the log likelihood, the observations to condition on, the trace.

        With `active`, the trace also gets the gradients at these addresses, or at all if it is empty.
        `interface` lists the 13 functions of the trace interface. If it is True, each call ends with a table.
        """
        with self.working():
            key = (function, mode, active if active is None else tuple(active), str(interface))
            if key not in self._traces:
                # Once marker calls are replaced, a model only draws. So each trace starts from the source.
                other = Engine(self.source, self.options, user=self.user)
                other._linker = self._linker
                for register in self._registrations:
                    register(other)
                model = other.module.declaration(names.find_function(other.module, function))
                table = interface if isinstance(interface, bool) else other._table("interface", interface, 13)
                self._traces[key] = other.function(hosts.trace(other.module, model, mode, active, table))
            return self._traces[key]

    def analyze(self, function: str, activities: Activities = None, **settings: Unpack[Settings]) -> Analysis:
        """Types and activity, for each value of the function as it was written."""
        with self.working():
            name = self._target(function).name
            request = self._request(function, activities, settings, Mode.FORWARD)
            found, listings = as_written.analyze(self.verified(), request, self.hooked)
            return next(Analysis(found, each, lines) for each, lines in listings.items() if each.name == name)

    def ir(self, passes: str = "enzyme", llvm_version: int = NEWEST) -> str:
        """The module after a list of the command's passes. What has been asked for is external in it."""
        with self.working():
            if not OLDEST <= llvm_version <= NEWEST:
                raise EnzympyError(f"llvm_version must be from {OLDEST} to {NEWEST}")
            module = Module(self.verified())
            for name in self._functions:
                module.symbols[name] = module.symbols[name].replace("define internal", "define", 1)
            return respell(Pipeline(self.hooked).run(str(module), parse_pipeline(passes)), llvm_version)

    # Rules

    def register(
        self,
        callee: str,
        *,
        forward: Handler | None = None,
        augmented: Handler | None = None,
        reverse: Handler | None = None,
    ) -> None:
        """Differentiate the calls of a function by handlers, each of which is given a `Site`."""
        with self._registering(
            lambda other: other.register(callee, forward=forward, augmented=augmented, reverse=reverse)
        ):
            name, handlers = self._callee(callee), Handlers(forward, augmented, reverse)
            for mode, key in ((Mode.FORWARD, "register_derivative"), (Mode.REVERSE, "register_gradient")):
                if handlers.cover(mode):
                    self._register(
                        key, name, *write_rules(self.module, name, handlers, mode, None, self.user)
                    )
            earlier = self.handlers.get(name, handlers)
            self.handlers[name] = Handlers(
                forward or earlier.forward, *(handlers if handlers.cover(Mode.REVERSE) else earlier)[1:]
            )

    def register_inactive(self, callee: str) -> None:
        """No derivative passes through this function."""
        with self._registering(lambda other: other.register_inactive(callee)):
            self._register("inactivefn", self._callee(callee))

    def register_allocator(self, allocate: str, free: str, size: int = 0) -> None:
        """`allocate` returns as many fresh bytes as its argument `size` says, and `free` takes just them."""
        with self._registering(lambda other: other.register_allocator(allocate, free, size)):
            self._register("allocation_like", allocate, size, text(self.module, "-1").name, free)

    def register_types(self, callee: str, rule: TypeRule) -> None:
        """Let type analysis ask a rule, which is given a `TypedCall`, about the calls of a function."""
        with self._registering(lambda other: other.register_types(callee, rule)):
            self.type_rules[self._callee(callee)] = rule

    @contextmanager
    def _registering(self, again: "Callable[[Engine], None]") -> Iterator[None]:
        with self.working(), self.transaction():
            yield
        self._registrations.append(again)
        self.clear()

    def _callee(self, name: str) -> str:
        return names.find_function(self.module, name, needs_body=False)

    def _table(self, role: str, members: Sequence[str | int], count: int | None = None) -> Value:
        if count not in (None, len(members)):
            raise EnzympyError(f"the {role} has {count} functions, not {len(members)}")
        listed = [
            f"ptr inttoptr (i64 {each} to ptr)"
            if isinstance(each, int)
            else repr(symbol(each if each in self.module.symbols else self._callee(each), PTR))
            for each in members
        ]
        table = symbol(self.module.fresh_name(f"{role}.python"), PTR)
        self.module.symbols[table.name] = (
            f"{table.text} = internal constant [{len(listed)} x ptr] [{', '.join(listed)}]"
        )
        return table

    def _register(self, key: str, *members: str | int) -> None:
        """By way of the global that a program would define."""
        table = self._table(f"__enzyme_{key}", members)
        annotations.apply(self.module)
        del self.module.symbols[table.name]
        self.verified()

    # Requests

    def _wrap(self, name: str, request: Request | None = None) -> Generated:
        return self._functions.setdefault(name, Generated(self, name, request))

    def _target(self, function: str | Generated) -> Function:
        """Code that is to be transformed again is generated without the shortcuts that would spoil it."""
        name = function if isinstance(function, str) else function.name
        if name in self._functions and (request := self._functions[name].request):
            if request.mode is Mode.SPLIT or request.variant in (Variant.RECORD, Variant.REPLAY):
                raise EnzympyError(
                    f"@{name} is half of a derivative", hint="transform a function that calls both halves"
                )
            return self.generate(request._replace(differentiable=True))[0]
        return self.declaration(name)

    def _derive(
        self,
        function: str | Generated,
        activities: Activities,
        settings: Settings,
        mode: Mode,
        variant: Variant | None = None,
    ) -> list[Generated]:
        with self.working():
            request = self._request(function, activities, settings, mode)._replace(variant=variant)
            return [self._wrap(each.name, request) for each in self.generate(request)]

    def _request(
        self, function: str | Generated, activities: Activities, settings: Settings, mode: Mode
    ) -> Request:
        target = self._target(function)
        return make_request(target, activities, settings, mode)._replace(
            function=self._with_types(target, settings)
        )

    def _with_types(self, target: Function, settings: Settings) -> str:
        """What is said of a function is tied to a name of its own, and so is part of the request."""
        trees: dict[int | None, TypeTree] = {
            at: TypeTree.of(tree) for at, tree in settings.get("types", {}).items()
        }
        trees |= {None: TypeTree.of(settings["result_type"])} if "result_type" in settings else {}
        values = dict(settings.get("values", {}))
        for position in (*settings.get("types", {}), *values):
            if position not in range(len(target.parameters)) or (
                position in values and not target.parameters[position].type.is_integer
            ):
                raise EnzympyError(
                    f"@{target.name} has no {'integer ' * (position in values)}parameter {position}"
                )
        if not trees and not values:
            return target.name
        if (key := (target.name, str(trees), str(values))) not in self._derived:
            self._derived[key] = name = hosts.specialized(self.module, target, values)
            self.assumed[name] = trees
        return self._derived[key]


def _split(first: Generated, second: Generated) -> Split:
    count = len(getattr(first.declaration.result, "fields", ()))
    return Split(first, second, 0, 1 if count > 1 else None, 2 if count > 2 else None)
