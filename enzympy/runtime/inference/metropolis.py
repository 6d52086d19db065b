"""Operations on default traces: running a model afresh in part, and Metropolis-Hastings.

A step proposes by drawing the selected sites, and any new ones, from their own distributions. Their
densities then cancel between the target and the proposal, forwards and backwards. What is left of
the acceptance ratio is the change in the scores of the observations and of the sites that were kept.
"""

import math

from enzympy.ir.types import DOUBLE, I64, VOID
from enzympy.runtime.inference import chains, layout, random, traces
from enzympy.runtime.inference.chains import Chain, Settings
from enzympy.runtime.inference.code import (
    Code,
    Field,
    Flag,
    Int,
    Pointer,
    Real,
    Reals,
    Record,
    Variable,
    field,
    routine,
)
from enzympy.runtime.inference.layout import Model
from enzympy.runtime.inference.random import Random
from enzympy.runtime.inference.traces import Kind, Trace


class Run(Record):
    selection, weight = field(Pointer), field(Real)
    change = field(Real)
    """The new scores of the kept sites, less their old ones."""
    trace, old = Field(Trace), Field(Trace)
    function, arguments = field(Pointer), field(Pointer)
    """The function takes this record, and calls the model with the arguments."""


@routine
def regenerate(c: Code, run: Run, state: Random, trace: Trace, old: Trace, selection: Pointer) -> Real:
    """Fill `trace`, with the values of `old` at the sites that are not selected. The two may be one."""
    c.fail_if(trace.is_null | state.is_null, "a trace and a random state are needed; one of them is null")
    run.trace, run.old, run.selection, run.weight, run.change = Trace.on_stack(c), old, selection, 0.0, 0.0
    random.exchange(c, state)
    c.invoke(run.function, VOID, run)
    random.exchange(c, state)
    traces.exchange(c, trace, run.trace)
    traces.clear(c, run.trace, False)
    return run.weight


@routine
def step(c: Code, run: Run, state: Random, trace: Trace, selection: Pointer) -> Flag:
    """Returns whether it was accepted. The scores are renewed first, as values or arguments may be new."""
    regenerate(c, run, state, trace, trace, None)
    return _propose(c, run, state, trace, trace, selection)


@routine
def _propose(c: Code, run: Run, state: Random, trace: Trace, kept: Trace, selection: Pointer) -> Flag:
    proposal = Trace.on_stack(c)
    weight = regenerate(c, run, state, proposal, kept, selection)
    log_odds = run.change + traces.total(c, proposal, True) - traces.total(c, trace, True)
    is_stuck = ~(traces.weight(c, trace) > -math.inf)
    accepted = (weight > -math.inf) & (is_stuck | (random.uniform(c, state).log() < log_odds))
    with c.if_(accepted):
        traces.exchange(c, trace, proposal)
    traces.clear(c, proposal, False)
    return accepted


# A chain that steps each site in turn

STATISTICS = ("lp__", "accept_stat__")
_LIST, _BLAME, _REPORT = range(3)


@routine
def _visit(c: Code, model: Model, trace: Trace, purpose: Int) -> None:
    model.calls += 1
    call = model.calls
    with traces.entries(c, trace) as entry:
        with c.if_(entry.kind.equals(Kind.CALL)):
            _visit(c, model, entry.data, purpose)
        with c.if_(entry.kind < Kind.CALL):
            with c.if_(purpose.equals(_LIST)):
                layout.list_site(c, model, call, entry.kind, entry.address)
                model.dimension += c.convert(entry.kind.equals(Kind.SAMPLE), I64)
            with c.if_(purpose.equals(_BLAME)):
                layout.refuse_score(c, entry.address, entry.number, entry.score)
            with c.if_(purpose.equals(_REPORT) & ~entry.kind.equals(Kind.OBSERVATION)):
                layout.report(c, model, entry.address, entry.number)


@routine
def start(c: Code, run: Run, settings: Settings) -> Chain:
    model, trace = Model.new(c), traces.new(c)
    chain = chains.open_chain(c, model, settings)
    chain.run, chain.trace = run, trace
    with c.each(layout.ATTEMPTS), c.if_(trace.first.is_null | ~(abs(run.weight) < math.inf)):
        regenerate(c, run, model.random, trace, None, None)
    _visit(c, model, trace, _BLAME)
    _visit(c, model, trace, _LIST)
    chains.expect_sites(c, model)
    layout.name_columns(c, model)
    return chain


@routine
def advance(c: Code, chain: Chain, count: Int, rows: Reals) -> None:
    model, run, trace, row = chain.model, Run.at(chain.run), chain.trace, Variable(c, rows)
    with c.each(count):
        accepted = Variable(c, 0.0)
        with traces.entries(c, model.sites) as site, c.if_(site.kind.equals(Kind.SAMPLE)):
            accepted.now += c.convert(_propose(c, run, model.random, trace, trace, site.address), DOUBLE)
        # Then all at once, for modes that no change of a single site connects.
        _propose(c, run, model.random, trace, None, None)
        with c.if_(~(chain.iteration < chain.settings.warmup)):
            cells = Reals.at(row.now)
            cells[0], cells[1] = traces.weight(c, trace), accepted.now / c.convert(model.dimension, DOUBLE)
            model.row, model.column = cells.after(len(STATISTICS)), 0
            _visit(c, model, trace, _REPORT)
            layout.expect_end(c, model)
            row.now = model.row.after(model.columns)
        chain.iteration += 1
