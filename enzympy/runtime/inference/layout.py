"""Which sites a model has. One slow run finds them, and each draw is checked against them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from enzympy.ir.types import DOUBLE, I32, I64, PTR, VOID
from enzympy.rules.terms import Term
from enzympy.runtime.inference import random, traces
from enzympy.runtime.inference.code import (
    LINE,
    Code,
    Field,
    Flag,
    Int,
    Pointer,
    Pointers,
    Real,
    Reals,
    Record,
    Text,
    Variable,
    field,
    routine,
)
from enzympy.runtime.inference.traces import Entry, Kind, Trace

ATTEMPTS = 100
"""At a starting point where the density and its gradient are finite."""


class Cache(Record):
    """The values that one hoisted instruction takes during a run."""

    values, used, size = field(Pointer), field(Int), field(Int)


class Model(Record):
    """A model with its arguments, for one chain."""

    gradient, quick_gradient, inspect, report, hoist = (field(Pointer) for _ in range(5))
    """Generated functions. `Sampler` describes the gradients, and the others take just the model."""
    arguments, caches, cache_count, cached = field(Pointer), field(Pointer), field(Int), field(Pointer)
    random = Field(random.Random)
    sites, dimension = Field(Trace), field(Int)
    names, columns = Field(Pointers), field(Int)
    # The state of a run:
    position, cursor, calls = Field(Reals), field(Int), field(Int)
    row, column = Field(Reals), field(Int)


def cache(c: Code, caches: Term, index: Term | int) -> Cache:
    return Cache(c, c.index(caches.value, (c.term(index) * Cache.bytes).value))


@routine
def append(c: Code, cache: Cache, size: Int) -> Pointer:
    """Room for one more value. The array doubles whenever its length is a power of two."""
    used = cache.used
    with c.if_((used & used - 1).equals(0)):
        cache.values = c.invoke("realloc", PTR, cache.values, (2 * used + 1) * size)
        c.fail_if(cache.values.equals(0), "out of memory")
    cache.used, cache.size = used + 1, (used + 1) * size
    return Text.at(cache.values).after(used * size)


def gather_caches(c: Code, model: Model) -> None:
    """Move them into one block, each an odd number of lines long, so that none evicts another."""

    def room(each: Cache) -> Term:
        return (each.size | 2 * LINE - 1) + 1 + LINE

    total = Variable(c, LINE)
    with c.each(model.cache_count) as index:
        total.now += room(cache(c, model.caches, index))
    model.cached = c.allocate(total.now)
    free = Variable(c, c.aligned(model.cached))
    with c.each(model.cache_count) as index:
        each = cache(c, model.caches, index)
        c.copy(free.now.value, each.values.value, each.size.value)
        c.free(each.values)
        each.values, free.now = free.now, Text.at(free.now).after(room(each))


def random_start(c: Code, model: Model) -> Term:
    return 4 * random.uniform(c, model.random) - 2


@routine
def next_coordinate(c: Code, model: Model) -> Real:
    model.cursor += 1
    with c.if_(model.cursor > model.dimension):
        c.give(random_start(c, model))
    return model.position[model.cursor - 1]


@routine
def list_site(c: Code, model: Model, call: Int, kind: Int, address: Pointer) -> None:
    """The same address in another call of a function makes another column."""
    earlier = traces.find(c, model.sites, kind, address)
    caller = c.convert(call, DOUBLE)  # These entries have no other use for a score.
    with c.if_(~earlier.is_null):
        both_observed = kind.equals(Kind.OBSERVATION) & earlier.kind.equals(Kind.OBSERVATION)
        c.return_if(both_observed)
        traces.refuse_repeat(c, earlier.score.equals(caller), address)
        earlier.score = caller
    name = traces.numbered(c, address, earlier)
    traces.add(c, model.sites, kind, name, None, 0, 0.0).score = caller
    c.free(name)
    model.columns += c.convert(~kind.equals(Kind.OBSERVATION), I64)


@routine
def inspect(
    c: Code, model: Model, call: Int, kind: Int, address: Pointer, value: Real, score: Real, discrete: Flag
) -> None:
    """List a site. If that has been done, see whether it is why the chain cannot start."""
    c.fail_if(
        discrete & kind.equals(Kind.SAMPLE),
        "the site `%s` is discrete, so NUTS and HMC cannot move it; sum it out of the model, or use "
        "Metropolis-Hastings (--method mh)",
        address,
    )
    with c.if_(model.names.is_null):
        list_site(c, model, call, kind, address)
        c.give()
    refuse_score(c, address, value, score)


def refuse_score(c: Code, address: Term, value: Term, score: Term) -> None:
    c.fail_if(
        ~(abs(score) < math.inf),
        f"the density is not finite at any of {ATTEMPTS} starting points: at the last, the site `%s` has the "
        "value %g and the log density %g; check its data and parameters, and declare the support of "
        "the sites that they come from",
        *(address, value, score),
    )


@contextmanager
def _columns(c: Code, model: Model) -> Iterator[Entry]:
    with traces.entries(c, model.sites) as entry, c.if_(~entry.kind.equals(Kind.OBSERVATION)):
        yield entry


def name_columns(c: Code, model: Model) -> None:
    model.names, model.column = c.allocate(model.columns * 8), 0
    with _columns(c, model) as entry:
        model.names[model.column] = entry.address
        model.column += 1


def run(c: Code, model: Model, function: Term) -> None:
    model.cursor = model.column = model.calls = 0
    c.invoke(function, VOID, model)


def refuse_gradient(c: Code, model: Model, gradient: Reals) -> None:
    model.cursor = 0
    with _columns(c, model) as entry, c.if_(entry.kind.equals(Kind.SAMPLE)):
        c.fail_if(
            ~(abs(gradient[model.cursor]) < math.inf),
            f"the gradient for the site `%s` is not finite at any of {ATTEMPTS} starting points; look for a "
            "square root or a logarithm of zero",
            entry.address,
        )
        model.cursor += 1


_CHANGE = "the sites change between runs: "
_REMEDY = "; sample every site in every run, and let the branch choose among their values"


@routine
def report(c: Code, model: Model, address: Text, value: Real) -> None:
    """Put a value in the next column, which must be that of this address."""
    c.fail_if(model.column.equals(model.columns), f"{_CHANGE}`%s` is only in some{_REMEDY}", address)
    name, length = Text.at(model.names[model.column]), c.invoke("strlen", I64, address)
    changed = f"{_CHANGE}one has `%s` where another has `%s`{_REMEDY}", address, name
    c.fail_if(~c.invoke("strncmp", I32, name, address, length).equals(0), *changed)
    c.fail_if(~(name[length].equals(0) | name[length].equals(ord("#"))), *changed)
    with c.if_(~model.row.is_null):
        model.row[model.column] = value
    model.column += 1


def expect_end(c: Code, model: Model) -> None:
    with c.if_(model.column < model.columns):
        c.fail(f"{_CHANGE}`%s` is only in some{_REMEDY}", model.names[model.column])


@routine
def write_row(c: Code, model: Model, row: Reals) -> None:
    model.row = row
    run(c, model, model.report)
    expect_end(c, model)


@routine
def changed(c: Code, model: Model) -> None:
    """Stop, as the gradient has met another number of sites at the model's position."""
    write_row(c, model, None)
    c.fail(f"{_CHANGE}their number depends on something other than the sampled values{_REMEDY}")


@routine
def free(c: Code, model: Model) -> None:
    traces.free(c, model.sites)
    c.free(model.caches, model.cached, model.arguments, model.names, model)
