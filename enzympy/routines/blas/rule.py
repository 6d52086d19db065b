"""What the rules of BLAS and LAPACK share: the operands of a call, and their derivatives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from enzympy.ir.types import I64
from enzympy.ir.values import Value
from enzympy.routines.blas.algebra import Algebra
from enzympy.routines.blas.naming import ROW_MAJOR, Naming
from enzympy.routines.blas.numbers import NO, Number
from enzympy.routines.blas.views import ONE, Kind, View
from enzympy.routines.site import RESULT, Site
from enzympy.runtime.helpers import is_set


class Rule(Algebra):
    """A subclass makes views of the arguments in `read`, and gives the derivative in terms of them."""

    def __init__(self, site: Site, naming: Naming, arguments: Mapping[str, tuple[Value, ...]]) -> None:
        super().__init__(site, naming)
        self.arguments, self.around = arguments, site.around
        self.views: dict[str, View] = {}
        self.read()

    def read(self) -> None:
        raise NotImplementedError

    def inputs_needed(self) -> Sequence[View]:
        """Those that `adjoint` reads as they were before the call."""
        return ()

    def outputs_needed(self) -> Sequence[View]:
        return ()

    def prepare(self) -> None:
        """Runs once for all directions: before the call in forward mode, and before the adjoints."""

    def called(self, result: Value) -> None:
        """Runs right after the call, in both modes."""

    def tangent_before(self, d: "Derivatives") -> None:
        """The part of forward mode that comes before the call."""

    def tangent_after(self, d: "Derivatives") -> None: ...

    def adjoint(self, d: "Derivatives") -> None:
        raise NotImplementedError

    # Arguments

    def integer(self, name: str) -> Value:
        return self.b.resize(self.arguments[name][0], I64, signed=True)

    def size(self, name: str) -> Value:
        return self.b.intrinsic("smax", self.integer(name), 0)

    def scalar(self, name: str) -> Number:
        """One, if the routine has no such argument."""
        return Number(self.b, self.arguments[name]) if name in self.arguments else self.one

    def option(self, name: str) -> Value:
        return self.naming.is_on(self.b, name, self.arguments[name][0]) if name in self.arguments else NO

    def _view(self, name: str, kind: Kind, rows: Value, columns: Value, stride: Value) -> View:
        naming, (pointer,) = self.naming, self.arguments[name]
        return View(self.b, naming.element, naming.parts, kind, pointer, rows, columns, stride, name=name)

    def vector(self, name: str, length: Value) -> View:
        stride = self.integer("inc" + name) if "inc" + name in self.arguments else ONE
        self.views[name] = self._view(name, Kind.VECTOR, length, ONE, stride)
        return self.views[name]

    def matrix(
        self, name: str, rows: Value, columns: Value, kind: Kind = Kind.GENERAL, trans: str = ""
    ) -> View:
        """With `trans`, it is what that option makes of the argument, and so are its sizes."""
        b = self.b
        view = self._view(
            name, kind, rows, columns, ONE if kind is Kind.PACKED else self.integer("ld" + name)
        )
        if "layout" in self.arguments:
            view = replace(view, flipped=b.compare("eq", self.arguments["layout"][0], ROW_MAJOR))
        if kind is not Kind.GENERAL:
            view = view.as_kind(kind, self.option("uplo"), self.option("diag"))
        if trans:
            view = replace(self.operated(view, trans), rows=rows, columns=columns)
        self.views[name] = view
        return view

    def operated(self, view: View, trans: str) -> View:
        if trans not in self.arguments:
            return view
        conjugates = self.naming.conjugates(self.b, self.arguments[trans][0])
        return view.transposed_if(self.option(trans)).conjugate(conjugates)

    def is_active(self, *items: View | str) -> bool:
        """Whether any of these arrays and named scalars is."""
        return any(
            self.around.is_active(item.name)
            if isinstance(item, View)
            else any(map(self.around.is_active, self.arguments.get(item, ())))
            for item in items
        )

    # In the reverse sweep

    def before(self, view: View) -> View:
        return view.moved_to(self.site.preserved(view.name, self.views[view.name].span))

    def after(self, view: View) -> View:
        return view.moved_to(self.site.preserved(view.name, self.views[view.name].span, is_result=True))

    @property
    def result(self) -> Value:
        return self.site.kept[RESULT]


class Derivatives:
    """The tangents or the adjoints of a call's operands, in one direction."""

    def __init__(self, rule: Rule, direction: int) -> None:
        self.rule, self.site, self.direction = rule, rule.site, direction
        around = rule.around
        self._spans = {
            name: rule.site.shadow(name, direction, view.span, optional=not around.is_written(name))
            for name, view in rule.views.items()
            if around.is_written(name) or around.is_active(name)
        }
        if "work" in rule.views:  # What a routine leaves there means nothing.
            rule.fill(self[rule.views["work"]], rule.zero)

    def __getitem__(self, written: View) -> View:
        return written.moved_to(self._spans[written.name])

    def of(self, view: View) -> Iterator[View]:
        """The body of a `for` over this is emitted if the array is active, and runs if it has a shadow."""
        if view.name in self._spans:
            with self.site.b.when(is_set(self.site.b, self._spans[view.name].pointer)):
                yield self[view]

    def tangent(self, scalar: str) -> Number | None:
        if not self.rule.is_active(scalar):
            return None
        parts = self.rule.arguments[scalar]
        return Number(self.site.b, tuple(self.site.derivative(part, self.direction) for part in parts))

    def accumulate(self, scalar: str, term: Number) -> None:
        for value, part in zip(self.rule.arguments[scalar], term.parts, strict=True):
            self.site.contribute(value, self.direction, part)

    def give_result(self, tangent: Number) -> None:
        b, call = self.site.b, self.rule.around.call
        if "result" in self._spans:
            tangent.store(self._spans["result"].pointer)
        else:
            whole = b.pack(call.type, tangent.parts) if tangent.parts[1:] else tangent.real
            self.site.contribute(call, self.direction, whole)

    def take_result(self) -> Number:
        b, rule = self.site.b, self.rule
        if "result" in self._spans:
            seed = Number.load(b, rule.naming.element, rule.naming.parts, self._spans["result"].pointer)
            rule.zero.store(self._spans["result"].pointer)
            return seed
        whole = self.site.derivative(rule.around.call, self.direction)
        return Number(b, (b.extract(whole, 0), b.extract(whole, 1)) if rule.naming.parts > 1 else (whole,))
