"""Turns a model into what NUTS and HMC need: a log density over unconstrained coordinates.

Sites take the coordinates in the order in which they run, so no address is ever looked up.

    double s = sample(gamma, "s", 2, 3);    =>    z = position[cursor++], s = exp(z);
                                                  total += gamma_logpdf(2, 3, s) + z;
"""

from collections.abc import Callable, Sequence
from functools import partial

from enzympy.ir import types
from enzympy.ir.constants import zero
from enzympy.ir.types import DOUBLE, I1, I64, PTR, VOID, NumberType
from enzympy.ir.values import Function, Instruction, Parameter, Value
from enzympy.passes.generative import addresses, hoisting
from enzympy.passes.generative.flattening import Flat
from enzympy.passes.generative.sites import Site, as_number, call_function
from enzympy.passes.generative.versions import CallName, Generative, Version, define, marker
from enzympy.passes.levers.unobserved import INEXACT
from enzympy.passes.registered import annotations
from enzympy.passes.registered.registrations import INACTIVE
from enzympy.passes.sweeps.linear import UNMASKED
from enzympy.rules.terms import Term
from enzympy.runtime.inference import layout
from enzympy.runtime.inference.code import Code, Reals
from enzympy.runtime.inference.layout import Cache, Model
from enzympy.runtime.inference.traces import Kind


def constrain(c: Code, site: Site, z: Term) -> tuple[Value, Term]:
    """The value at a coordinate, and the logarithm of its derivative."""
    if not isinstance(site.type, NumberType):
        return zero(site.type), c.term(0.0)  # It counts as discrete, and is refused as that.
    if site.low and site.high:
        low, high = c.term(site.low), c.term(site.high)
        inward = z.where(z > 0, -z)
        odds = inward.exp()
        margin = (high - low) * (odds / (1 + odds))  # From the nearer bound, where it is precise.
        value = (low + margin).where(z > 0, high - margin)
        log_slope = inward - 2 * (1 + odds).log() + (high - low).log()
    elif site.low or site.high:
        value, log_slope = c.term(site.low) + z.exp() if site.low else c.term(site.high) - z.exp(), z
    else:
        value, log_slope = z, c.term(0.0)
    return c.convert(value, site.type).value, log_slope


class _Density(Version):
    label, attribute = "density", "alwaysinline"
    extra = (PTR, I64, PTR, PTR, PTR)

    def at_site(self, c: Code, site: Site, extra: Sequence[Value]) -> Value:
        position, dimension, cursor, total, model = extra
        value = site.value
        if not value:
            index = c.term(c.load(I64, cursor))
            _stop_if_changed(c, ~(index < c.term(dimension)), model)
            c.store((index + 1).value, cursor)
            value, log_slope = constrain(c, site, Reals(c, position)[index])
            if site.low or site.high:
                Reals(c, total)[0] += log_slope
            site = site._replace(low=None, high=None)
        if site.density:
            Reals(c, total)[0] += site.score(c, value)
        return value


def _stop_if_changed(c: Code, condition: Term, model: Value) -> None:
    with c.when(c.call(hoisting.GUARD, I1, condition.value, suffix=hoisting.GUARD_PROMISES), unlikely=True):
        name = layout.changed.address(c).value.name
        if INACTIVE not in c.module.declaration(name).suffix:
            annotations.describe(c.module, name, f"noinline noreturn nounwind cold {INACTIVE}")
        layout.changed(c, model)
        c.emit("unreachable", VOID)


class _Report(Version):
    """Writes the values of a draw."""

    label, attribute = "report", "alwaysinline"
    extra = (PTR,)

    def at_site(self, c: Code, site: Site, extra: Sequence[Value]) -> Value:
        value = site.value or constrain(c, site, layout.next_coordinate(c, extra[0]))[0]
        if site.kind is not Kind.OBSERVATION:
            layout.report(c, extra[0], site.address, as_number(c, value))
        return value


class _Inspection(Version):
    """Shows each site, with the number of the call that it is in."""

    label = "inspect"
    extra = (PTR, I64)

    def at_site(self, c: Code, site: Site, extra: Sequence[Value]) -> Value:
        value = site.value or constrain(c, site, layout.next_coordinate(c, extra[0]))[0]
        score = site.score(c, value) if isinstance(site.type, NumberType) or site.value else 0.0
        layout.inspect(c, *extra, site.kind, site.address, as_number(c, value), score, site.is_discrete)
        return value

    def at_call(
        self, c: Code, call: CallName, extra: Sequence[Value], run: Callable[[Sequence[Value]], Value]
    ) -> Value:
        model = Model(c, extra[0])
        model.calls += 1
        return run([extra[0], model.calls.value])


def _forward(function: Function, c: Code, values: Sequence[Value]) -> Value:
    call = call_function(c, function, values)
    call.suffix = " alwaysinline"
    assert isinstance(values[0], Parameter)
    values[0].attributes = "noalias"
    return call


def pack_arguments(c: Code, arguments: Sequence[Value], into: Term) -> None:
    c.store(c.pack(types.struct(*(argument.type for argument in arguments)), arguments), into.value)


def arguments_type(function: Function) -> types.StructType:
    return types.struct(*(parameter.type for parameter in function.parameters))


def unpack_arguments(c: Code, function: Function, packed: Term) -> list[Value]:
    type_ = arguments_type(function)
    members = (type_.member(index) for index in range(type_.count))
    return [c.load(member, c.index(packed.value, offset)) for offset, member in members]


def new_model(c: Code, generative: Generative, function: Function, arguments: Sequence[Value]) -> Model:
    """A model for one chain."""
    signature = [PTR, I64, PTR, PTR, *(parameter.type for parameter in function.parameters)]

    def density(c: Code, values: Sequence[Value]) -> Value:
        position, dimension, model, _, *arguments = values
        cursor, total = c.local(I64, initial=0), c.local(DOUBLE, initial=0)
        copy = generative.version(_Density).copy(function.name)
        call_function(c, copy, [*arguments, position, dimension, cursor, total, model])
        _stop_if_changed(c, ~c.term(c.load(I64, cursor)).equals(c.term(dimension)), model)
        return c.load(DOUBLE, total)

    def walk(kind: type[_Report | _Inspection]) -> Value:
        def emit(c: Code, values: Sequence[Value]) -> None:
            arguments = unpack_arguments(c, function, Model(c, values[0]).arguments)
            extra = [values[0], zero(I64)][: len(kind.extra)]
            call_function(c, generative.version(kind).copy(function.name), [*arguments, *extra])

        return define(c, f"{kind.label}.all", VOID, [PTR], emit)

    def leading(c: Code, model: Model) -> list[Value]:
        rest = [model.dimension.value, model.value, model.caches.value]
        return [*rest, *unpack_arguments(c, function, model.arguments)]

    plain = define(c, f"log_density.{function.name}", DOUBLE, signature, density, INEXACT)
    hoisted = hoisting.hoist(generative, plain.name)

    def gradient(target: Value, c: Code, values: Sequence[Value]) -> Value:
        model, position, shadow = Model(c, values[0]), *values[1:]
        model.position = position
        constants = (each for value in leading(c, model) for each in (marker(c, "enzyme_const"), value))
        operands = [marker(c, "enzyme_primal_return"), marker(c, "enzyme_dup"), position, shadow, *constants]
        return c.invoke("__enzyme_autodiff.density", DOUBLE, target, *operands, fixed=1).value

    def fill_caches(c: Code, values: Sequence[Value]) -> None:
        model = Model(c, values[0])
        if hoisted.setup:
            c.call(hoisted.setup, VOID, model.position.value, *leading(c, model))

    generative.differentiates = True
    model = Model.new(c)
    model.gradient = model.quick_gradient = define(
        c, "gradient", DOUBLE, [PTR] * 3, partial(gradient, hoisted.density)
    )
    if hoisted.has_loops:  # Or the time to compile it would not be won back.
        declared = c.module.declaration(hoisted.density.name)
        quick = define(c, "quick", DOUBLE, signature, partial(_forward, declared), f"{INEXACT} {UNMASKED}")
        model.quick_gradient = define(c, "gradient.quick", DOUBLE, [PTR] * 3, partial(gradient, quick))
    model.hoist = define(c, f"hoist.{function.name}", VOID, [PTR], fill_caches)
    model.inspect, model.report = walk(_Inspection), Flat(generative, walk(_Report).name).adopt()
    model.cache_count, model.caches = hoisted.caches, c.allocate(hoisted.caches * Cache.bytes)
    model.arguments = c.allocate(arguments_type(function).size)
    pack_arguments(c, arguments, model.arguments)
    return model


def model_of_density(c: Code, generative: Generative, function: Function) -> Function:
    """A model for `double f(const double *x, int n, ...)`, which takes n and the rest."""
    flat = define(c, "flat", DOUBLE, [DOUBLE], lambda c, values: zero(DOUBLE))
    origin = define(c, "origin", DOUBLE, [], lambda c, values: zero(DOUBLE))
    itself = define(c, "itself", DOUBLE, [DOUBLE], lambda c, values: values[0])

    def emit(c: Code, values: Sequence[Value]) -> None:
        count = c.convert(c.term(values[0]), I64)
        point = Reals(c, c.emit("alloca", PTR, count.value))
        assert isinstance(point.value, Instruction)
        point.value.element = DOUBLE
        with c.each(count) as index:
            address = c.invoke("__enzyme_address", PTR, "x", index, fixed=1)
            point[index] = c.invoke("__enzyme_sample.coordinate", DOUBLE, origin, flat, address)
        result = c.convert(c.term(call_function(c, function, [point.value, *values])), DOUBLE)
        c.invoke("__enzyme_observe.density", DOUBLE, result, itself, function.name)

    name = define(
        c, f"model.{function.name}", VOID, [each.type for each in function.parameters[1:]], emit
    ).name
    addresses.lower(c.module, [name])
    generative.functions.add(name)
    return c.module.declaration(name)


def with_arguments(
    c: Code, generative: Generative, function: Function, constants: Sequence[Value]
) -> Function:
    """A model without parameters, in which the arguments can be folded."""
    if not constants:
        return function
    name = define(
        c, f"bound.{function.name}", VOID, [], lambda c, _: call_function(c, function, constants)
    ).name
    generative.functions |= {name} if function.name in generative.functions else set()
    return c.module.declaration(name)
