"""A chain of NUTS or HMC: finding a start, warming up, and writing a row for each kept draw."""

import math

from enzympy.ir.types import DOUBLE, PTR, VOID
from enzympy.runtime.inference import adaptation, hamiltonian, layout, random, traces
from enzympy.runtime.inference.adaptation import Adaptation
from enzympy.runtime.inference.code import (
    Code,
    Field,
    Int,
    Pointer,
    Pointers,
    Real,
    Reals,
    Record,
    Variable,
    field,
    routine,
)
from enzympy.runtime.inference.hamiltonian import Sampler
from enzympy.runtime.inference.layout import Model

STATISTICS = ("lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__")
"""The first columns, under Stan's names."""


class Settings(Record):
    """`enzympy_settings` in <enzyme/inference.h>."""

    seed, chain, warmup, draws, hmc, max_depth = (field(Int) for _ in range(6))
    adapt_step_size, adapt_mass, dense_mass = (field(Int) for _ in range(3))
    step_size, target_accept, trajectory_length, max_energy_error = (field(Real) for _ in range(4))


class Draws(Record):
    """`enzympy_draws` in <enzyme/inference.h>."""

    count, columns, names, values = field(Int), field(Int), Field(Pointers), Field(Reals)


class Chain(Record):
    model, settings, iteration = Field(Model), Field(Settings), field(Int)
    sampler, adaptation = Field(Sampler), Field(Adaptation)
    run, trace = field(Pointer), Field(traces.Trace)
    """What Metropolis-Hastings has in their place."""


def _check(c: Code, settings: Settings) -> None:
    rules = {
        "warmup and draws must not be negative": (settings.warmup | settings.draws) > -1,
        f"max_depth must be from 1 to {hamiltonian.DEEPEST}": (settings.max_depth > 0)
        & ~(settings.max_depth > hamiltonian.DEEPEST),
        "target_accept must be between 0 and 1": (settings.target_accept > 0) & (settings.target_accept < 1),
        "step_size, trajectory_length and max_energy_error must be positive": (settings.step_size > 0)
        & (settings.trajectory_length > 0)
        & (settings.max_energy_error > 0),
    }
    for rule, holds in rules.items():
        c.fail_if(~holds, "%s; start from enzympy_default_settings()", rule)


def open_chain(c: Code, model: Model, settings: Settings) -> Chain:
    chain, model.random, model.sites = Chain.new(c), random.Random.new(c), traces.new(c)
    chain.model, chain.settings = model, settings
    model.random.state = random.split(c, settings.seed, settings.chain)
    return chain


def expect_sites(c: Code, model: Model) -> None:
    c.fail_if(model.dimension.equals(0), "the model samples nothing; a model needs a call of __enzyme_sample")


@routine
def start(c: Code, model: Model, settings: Settings) -> Chain:
    _check(c, settings)
    chain = open_chain(c, model, settings)
    layout.run(c, model, model.inspect)
    layout.name_columns(c, model)
    chain.sampler = sampler = Sampler.new(c)
    sampler.dimension = model.dimension = model.cursor
    expect_sites(c, model)
    sampler.gradient, sampler.model, sampler.random = model.gradient, model, model.random
    sampler.quick_gradient = model.quick_gradient
    sampler.step_size, sampler.max_depth = settings.step_size, settings.max_depth
    sampler.max_energy_error = settings.max_energy_error
    hamiltonian.prepare(c, sampler, ~settings.dense_mass.equals(0))
    _find_start(c, model, sampler)
    chain.adaptation = state = Adaptation.new(c)
    state.warmup, state.target = settings.warmup, settings.target_accept
    state.adapts_step = ~settings.adapt_step_size.equals(0)
    adaptation.prepare(c, state, sampler, ~settings.adapt_mass.equals(0))
    return chain


@routine
def _find_start(c: Code, model: Model, sampler: Sampler) -> None:
    position, gradient = Reals.at(sampler.place), Reals.at(sampler.place.after(sampler.packs))
    model.position = position
    with c.each(layout.ATTEMPTS) as attempt:
        with c.each(model.dimension) as i:
            position[i] = layout.random_start(c, model)
        with c.if_(attempt.equals(0)):
            c.invoke(model.hoist, VOID, model)
            layout.gather_caches(c, model)
        sampler.log_density = hamiltonian.evaluate(c, sampler, sampler.place)
        size = Variable(c, abs(sampler.log_density))
        with c.each(model.dimension) as i:
            size.now += abs(gradient[i])
        c.return_if(size.now < math.inf)
    layout.run(c, model, model.inspect)
    c.clear(gradient.value, (model.dimension * 8).value)
    c.invoke(model.gradient, DOUBLE, model, position, gradient)
    layout.refuse_gradient(c, model, gradient)
    c.fail("the density overflows at every starting point; rescale the data")


@routine
def advance(c: Code, chain: Chain, count: Int, rows: Reals) -> None:
    """Make `count` transitions. Those after the warm-up fill the next row each."""
    sampler, settings, model, row = chain.sampler, chain.settings, chain.model, Variable(c, rows)
    with c.each(count):
        with c.if_(settings.hmc.equals(0)):
            hamiltonian.nuts(c, sampler)
        with c.if_(~settings.hmc.equals(0)):
            hamiltonian.hmc(c, sampler, settings.trajectory_length)
        with c.if_(chain.iteration < settings.warmup):
            adaptation.adapt(c, chain.adaptation, sampler, chain.iteration)
        with c.if_(~(chain.iteration < settings.warmup)):
            cells = Reals.at(row.now)
            statistics = [sampler.log_density, sampler.acceptance, sampler.step_size, sampler.depth]
            for index, value in enumerate([*statistics, sampler.steps, sampler.diverged, sampler.energy]):
                cells[index] = c.convert(value, DOUBLE)
            model.position = sampler.place
            layout.write_row(c, model, cells.after(len(STATISTICS)))
            row.now = cells.after(model.columns + len(STATISTICS))
        chain.iteration += 1


@routine
def column_name(c: Code, chain: Chain, index: Int) -> Pointer:
    """Of the columns after the statistics. Null past the last."""
    c.return_if(~(index < chain.model.columns))
    return chain.model.names[index]


@routine
def sample(c: Code, model: Model, settings: Settings) -> Draws:
    """Run a whole chain, and free the model."""
    chain, draws = start(c, model, settings), Draws.new(c)
    draws.count, draws.columns = settings.draws, model.columns + len(STATISTICS)
    draws.names, draws.values = c.allocate(draws.columns * 8), c.allocate(draws.count * draws.columns * 8)
    for index, name in enumerate(STATISTICS):
        draws.names[index] = c.invoke("strdup", PTR, name)
    with c.each(model.columns) as column:
        draws.names[column + len(STATISTICS)] = c.invoke("strdup", PTR, model.names[column])
    advance(c, chain, settings.warmup + settings.draws, draws.values)
    c.free(chain.adaptation.means, chain.adaptation, chain.sampler.memory, chain.sampler, model.random, chain)
    layout.free(c, model)
    return draws
