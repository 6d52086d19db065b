"""Warm-up: the step size by dual averaging, and the mass matrix from windows of doubling length."""

from enzympy.ir.types import DOUBLE
from enzympy.rules.terms import Term
from enzympy.runtime.inference import hamiltonian
from enzympy.runtime.inference.code import (
    Code,
    Field,
    Flag,
    Int,
    Real,
    Reals,
    Record,
    Variable,
    field,
    routine,
)
from enzympy.runtime.inference.hamiltonian import Sampler, factor_row

_T0, _KAPPA, _GAMMA = 10, 0.75, 0.05
_FIRST, _WINDOW, _LAST = 75, 25, 50
_FEWEST_FOR_MASS = 20


class Adaptation(Record):
    warmup, target, adapts_step = field(Int), field(Real), field(Flag)
    count, centre, mean_error, mean_log_step = field(Real), field(Real), field(Real), field(Real)
    window_start, window_end, windows_end = field(Int), field(Int), field(Int)
    means, moments = Field(Reals), Field(Reals)
    """Welford's sums. The moments are a diagonal, or a whole matrix."""


def prepare(c: Code, state: Adaptation, sampler: Sampler, adapts_mass: Term) -> None:
    warmup, size = state.warmup, sampler.dimension
    is_short = warmup < _FIRST + _WINDOW + _LAST
    state.window_start = c.choose(is_short, c.apply("sdiv", warmup * 15, 100), _FIRST)
    end = warmup - c.choose(is_short, c.apply("sdiv", warmup, 10), _LAST)
    state.windows_end = c.choose(adapts_mass & ~(warmup < _FEWEST_FOR_MASS), end, 0)
    _plan_window(c, state, c.choose(is_short, warmup, _WINDOW))
    state.means = c.allocate(_sums_size(c, sampler))
    state.moments = state.means.after(size)
    _restart(c, state, sampler)


def _sums_size(c: Code, sampler: Sampler) -> Term:
    return sampler.dimension * (c.choose(sampler.factor.is_null, 1, sampler.dimension) + 1) * 8


def _plan_window(c: Code, state: Adaptation, length: Term) -> None:
    """A window takes all the rest if the one after it would not fit."""
    is_last = state.window_start + 3 * length > state.windows_end
    state.window_end = c.choose(is_last, state.windows_end, state.window_start + length)


@routine
def _restart(c: Code, state: Adaptation, sampler: Sampler) -> None:
    """Double or halve the step size until the odds of accepting one step cross 0.8."""
    c.return_if(~state.adapts_step | state.warmup.equals(0))
    grows = hamiltonian.trial(c, sampler) > 0.8
    with c.forever() as done:
        sampler.step_size *= c.choose(grows, 2.0, 0.5)
        c.fail_if(sampler.step_size > 1e100, "the posterior is improper; give every site a proper prior")
        crossed = ~(hamiltonian.trial(c, sampler) > 0.8).equals(grows)
        c.leave_if((crossed | (sampler.step_size < 1e-100)).value, done)
    state.centre, state.mean_log_step = (10 * sampler.step_size).log(), sampler.step_size.log()
    state.count = state.mean_error = 0.0


@routine
def adapt(c: Code, state: Adaptation, sampler: Sampler, iteration: Int) -> None:
    """Learn from the transition of this number."""
    with c.if_(state.adapts_step):
        state.count += 1
        state.mean_error += (state.target - sampler.acceptance - state.mean_error) / (state.count + _T0)
        log_step = state.centre - state.mean_error * state.count.sqrt() / _GAMMA
        state.mean_log_step += (log_step - state.mean_log_step) * state.count.apply("pow", -_KAPPA)
        sampler.step_size = c.choose(
            (iteration + 1).equals(state.warmup), state.mean_log_step, log_step
        ).exp()
    c.return_if((iteration < state.window_start) | ~(iteration < state.windows_end))
    length = iteration + 1 - state.window_start
    _accumulate(c, state, sampler, c.convert(length, DOUBLE))
    with c.if_((iteration + 1).equals(state.window_end)):
        _set_mass(c, state, sampler, c.convert(length, DOUBLE))
        c.clear(state.means.value, _sums_size(c, sampler).value)
        hamiltonian.evaluate(c, sampler, sampler.place)
        state.window_start = state.window_end
        _plan_window(c, state, 2 * length)
        _restart(c, state, sampler)


def _accumulate(c: Code, state: Adaptation, sampler: Sampler, count: Term) -> None:
    position, means, moments, size = Reals.at(sampler.place), state.means, state.moments, sampler.dimension
    share = 1 / count
    with c.each(size) as i:
        before = position[i] - means[i]
        means[i] += before * share
        with c.if_(sampler.factor.is_null):
            moments[i] += before * (position[i] - means[i])
        with c.if_(~sampler.factor.is_null), c.each(i + 1) as j:
            moments[i * size + j] += before * (position[j] - means[j])


def _set_mass(c: Code, state: Adaptation, sampler: Sampler, count: Term) -> None:
    """The covariance, shrunk towards a small multiple of the identity, becomes the inverse mass matrix."""
    weight, ridge, size = count / ((count + 5) * (count - 1)), 0.005 / (count + 5), sampler.dimension
    with c.each(size) as i:
        with c.if_(sampler.factor.is_null):
            Reals.at(sampler.scale)[i] = (weight * state.moments[i] + ridge).sqrt()
        with c.if_(~sampler.factor.is_null), c.each(i + 1) as j:  # Cholesky's factorisation.
            rest = Variable(c, weight * state.moments[i * size + j] + c.choose(i.equals(j), ridge, 0.0))
            with c.each(j) as k:
                rest.now -= factor_row(sampler, k)[i] * factor_row(sampler, k)[j]
            pivot = c.choose(rest.now > ridge, rest.now, ridge).sqrt()  # Only rounding can make it less.
            factor_row(sampler, j)[i] = c.choose(i.equals(j), pivot, rest.now / factor_row(sampler, j)[j])
