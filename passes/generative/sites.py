"""Reads the calls that make a function a model: samples, observations and records."""

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, PTR, VOID, FloatType, NumberType, Type
from enzympy.ir.values import Function, Instruction, Value
from enzympy.passes.calls import entry_calls, tracing
from enzympy.passes.calls.markers import convert
from enzympy.passes.locations import Refusal
from enzympy.passes.preparation import attributes
from enzympy.passes.registered import annotations
from enzympy.rules.terms import Term
from enzympy.runtime.inference.code import Code
from enzympy.runtime.inference.traces import Kind

KEY = re.compile("__enzyme_(sample|observe|record)")
_KINDS = {"sample": Kind.SAMPLE, "observe": Kind.OBSERVATION, "record": Kind.RECORD}

_GIVEN = math.nan
_SUPPORTS: dict[str, tuple[float | None, float | None]] = {
    "real": (None, None),
    "positive": (0, None),
    "unit_interval": (0, 1),
    "interval": (_GIVEN, _GIVEN),
    "greater_than": (_GIVEN, None),
    "less_than": (None, _GIVEN),
    "discrete": (None, None),
}
"""The lower and the upper bound of each."""
MARKERS = {f"enzyme_{name}": bounds.count(_GIVEN) for name, bounds in _SUPPORTS.items()}
"""With the number of operands that each takes."""


class Site(NamedTuple):
    kind: Kind
    type: Type
    address: Value
    parameters: list[Value]
    value: Value | None = None
    """What is observed or recorded."""
    sampler: Function | None = None
    density: Function | None = None
    low: Value | None = None
    high: Value | None = None
    is_discrete: bool = False

    @property
    def operands(self) -> list[Value]:
        return [self.address, *self.parameters, *filter(None, (self.value, self.low, self.high))]

    def with_operands(self, operands: Sequence[Value]) -> "Site":
        rest = iter(operands)
        address, parameters = next(rest), [next(rest) for _ in self.parameters]
        value, low, high = (each and next(rest) for each in (self.value, self.low, self.high))
        return self._replace(address=address, parameters=parameters, value=value, low=low, high=high)

    def draw(self, b: Builder) -> Value:
        """What the site gives when nothing else is asked of it."""
        if self.sampler:
            return call_function(b, self.sampler, self.parameters)
        assert self.value
        return self.value

    def score(self, c: Code, value: Value) -> Term:
        if not self.density:
            return c.term(0.0)
        score = c.convert(c.term(call_function(c, self.density, [*self.parameters, value])), DOUBLE)
        if self.low:
            score = score.where(as_number(c, value) < c.term(self.low), -math.inf)
        if self.high:
            score = score.where(as_number(c, value) > c.term(self.high), -math.inf)
        return score


def as_number(c: Code, value: Value) -> Term:
    """NaN for what is not a number."""
    return c.convert(c.term(value), DOUBLE) if isinstance(value.type, NumberType) else c.term(math.nan)


def call_function(b: Builder, function: Function, arguments: Sequence[Value]) -> Instruction:
    call = b.call(symbol(function.name, PTR), function.result, *arguments)
    call.flags = attributes.calling_convention(function)
    call.attributes = [parameter.attributes for parameter in function.parameters]
    return call


def split_markers(
    call: Instruction, counts: dict[str, int]
) -> tuple[list[int], list[tuple[str, list[Value]]]]:
    """The places of the plain operands, and the markers of `counts` with the operands that each takes."""
    plain, marked, arguments = [], [], call.arguments
    places = iter(range(len(arguments)))
    for place in places:
        marker = tracing.marker_of(arguments[place])
        if marker not in counts:
            plain.append(place)
            continue
        operands = [arguments[later] for _, later in zip(range(counts[marker]), places, strict=False)]
        if len(operands) < counts[marker]:
            raise Refusal(f"`{marker}` lacks an operand", at=call, hint=f"it takes {counts[marker]}")
        marked.append((marker, operands))
    return plain, marked


def fit_operands(
    b: Builder, call: Instruction, places: Sequence[int], wanted: Sequence[Type], to: str
) -> list[Value]:
    if len(places) != len(wanted):
        hint = f"its parameters are ({', '.join(type_.text for type_ in wanted)})"
        raise Refusal(f"@{call.callee} passes {len(places)} operands to @{to}", at=call, hint=hint)
    fitted = []
    for count, (place, type_) in enumerate(zip(places, wanted, strict=True), 1):
        value = call.operands[place]
        if not (converted := convert(b, value, type_)):
            reason = f"argument {count} of @{to} has type {value.type}, but should have type {type_}"
            raise Refusal(reason, at=call, hint="nothing converts it here: write 1.0 for 1, or cast it")
        fitted.append(converted)
    return fitted


def declared_supports(module: Module) -> dict[str, str]:
    """What `annotate("enzyme_support=...")` says of each density."""
    found = {}
    for target, label in annotations.annotated_symbols(module):
        word, _, support = label.partition("=")
        if word == "enzyme_support" and (function := tracing.function_of(module, target)):
            found[function] = support
    return found


def read_site(b: Builder, call: Instruction, supports: dict[str, str]) -> Site:
    """Conversions of the operands are emitted through `b`."""
    kind = _KINDS[KEY.findall(call.callee)[0]]
    plain, marked = split_markers(call, MARKERS)
    if tracing.function_operand(call):
        raise Refusal("a site cannot have a struct as its value", at=call, hint="make a site of each member")
    if kind is Kind.RECORD:
        return Site(kind, DOUBLE, *_record_operands(b, call, plain))
    if len(plain) < 3 or call.operands[2].type is not PTR:
        first = "a sampler" if kind is Kind.SAMPLE else "a value"
        hint = f"pass {first}, a log density, a string, and the parameters of the distribution"
        raise Refusal(f"@{call.callee} has no address as its third operand", at=call, hint=hint)
    density = entry_calls.function_of(b.module, call, 1, "for the log density")
    wanted = [parameter.type for parameter in density.parameters]
    if not wanted or not (density.result.is_float and isinstance(density.result, NumberType)):
        hint = "it takes the parameters and then the value, and returns a double"
        raise Refusal(f"@{density.name} is not a log density", at=call, hint=hint)
    site = Site(
        kind,
        wanted[-1],
        call.operands[2],
        [],
        density=density,
        is_discrete=not isinstance(wanted[-1], FloatType),
    )
    if kind is Kind.SAMPLE:
        sampler = entry_calls.function_of(b.module, call, 0, "for the sampler")
        if [*(parameter.type for parameter in sampler.parameters), sampler.result] != wanted:
            hint = "for `T sampler(parameters...)`, write `double logpdf(parameters..., T value)`"
            raise Refusal(
                f"the types of @{sampler.name} and @{density.name} do not match", at=call, hint=hint
            )
        site = site._replace(
            sampler=sampler, parameters=fit_operands(b, call, plain[3:], wanted[:-1], sampler.name)
        )
    else:
        *parameters, value = fit_operands(b, call, [*plain[3:], 0], wanted, density.name)
        site = site._replace(parameters=parameters, value=value)
    if density.name in supports:
        site = _bounded(b, site, *_read_annotation(density, supports[density.name], site.parameters))
    for marker, operands in marked:
        site = _bounded(b, site, marker.removeprefix("enzyme_"), operands)
    return site


def _record_operands(b: Builder, call: Instruction, plain: list[int]) -> tuple[Value, list[Value], Value]:
    address, value = fit_operands(b, call, plain, [PTR, DOUBLE], call.callee)
    return address, [], value


def _read_annotation(density: Function, text: str, parameters: list[Value]) -> tuple[str, list[Value]]:
    name, *words = re.findall(r"[^\s(),]+", text) or [""]
    named = {f"${count}": value for count, value in enumerate(parameters, 1)}
    try:
        if MARKERS[f"enzyme_{name}"] == len(words):
            return name, [named.get(word) or number(DOUBLE, float(word)) for word in words]
    except (KeyError, ValueError):
        pass
    raise EnzympyError(
        f"@{density.name} has the unknown support `{text}`",
        hint="write real, positive, unit_interval, discrete, greater_than(a), less_than(b) or "
        "interval(a, b), where a bound is a number, or $1 for the first parameter",
        frames=[Frame(density.name)],
    )


def _bounded(b: Builder, site: Site, support: str, operands: Collection[Value]) -> Site:
    """The site within what it had as its support and within this one."""
    c, given = Code.continuing(b), iter(operands)
    bounds = []
    for bound, earlier, outside in zip(
        _SUPPORTS[support], (site.low, site.high), ("olt", "ogt"), strict=True
    ):
        value = (
            earlier
            if bound is None
            else as_number(c, next(given)).value
            if bound is _GIVEN
            else number(DOUBLE, bound)
        )
        if value and earlier and value is not earlier:
            value = c.select(c.compare(outside, value, earlier), earlier, value)
        bounds.append(value)
    return site._replace(low=bounds[0], high=bounds[1], is_discrete=site.is_discrete or support == "discrete")


def as_declared(b: Builder, call: Instruction, value: Value) -> Value:
    """A result as the type that the call has."""
    if call.type in (VOID, value.type) or not call.users:
        return value if call.type is value.type else number(call.type, 0)
    if call.type.is_float == value.type.is_float and all(
        isinstance(t, NumberType) for t in (call.type, value.type)
    ):
        return Code.continuing(b).convert(Term(b, value), call.type).value
    hint = "declare a variant of it, such as with a suffix, that returns this type"
    raise Refusal(f"@{call.callee} gives {value.type}, but is declared with {call.type}", at=call, hint=hint)
