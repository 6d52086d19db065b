"""Transitions of Hamiltonian Monte Carlo: with a fixed length, and with the No-U-Turn criterion.

Momenta are whitened. With the inverse mass matrix L Lᵀ they are standard normal, the force is Lᵀ
times the gradient, and a position moves by L times the momentum. So a momentum is its own velocity.

NUTS doubles a trajectory leaf by leaf, without recursion. Any span of leaves has turned back if
the momentum at either end points against the sum of the momenta, and that sum is the difference
of two running sums. So a leaf only has to leave a `Mark`, and few marks are needed at one time:
leaf n may overwrite the last even leaf with as many ones in binary, or the last odd one with as
many trailing ones. As in Stan, each join also checks the spans that reach one leaf over the seam.
"""

import math
from collections.abc import Callable

from enzympy.ir import types
from enzympy.ir.constants import number, zero
from enzympy.ir.types import DOUBLE, I1, I64
from enzympy.rules.terms import Term
from enzympy.runtime.inference import random
from enzympy.runtime.inference.code import (
    Array,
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

LANES = 8
DEEPEST = 30
_MOST_RETRIES = 100
_PACK = types.vector(LANES, DOUBLE)


class Packs(Array):
    """A vector, padded with zeros to a whole number of packs. Two that follow each other are a pair."""

    element = _PACK


Place = Packs
"""A position, then the force there."""
Mark = Packs
"""A momentum, then the sum of the momenta up to it."""


class Sampler(Record):
    gradient, model = field(Pointer), field(Pointer)
    """`double gradient(model, position, shadow)` gives the log density, and adds its gradient to `shadow`."""
    quick_gradient, retries = field(Pointer), field(Int)
    """This one gives NaN where zero meets infinity, and the other then has to be tried."""
    random = Field(random.Random)
    dimension, packs = field(Int), field(Int)
    step_size, max_energy_error, max_depth = field(Real), field(Real), field(Int)
    scale, factor = Field(Packs), Field(Packs)
    """The diagonal of L; or ones, and the rows of Lᵀ."""
    place, log_density = Field(Place), field(Real)
    candidate, ends, marks, memory = Field(Place), Field(Place), Field(Mark), field(Pointer)
    # What the last transition was like:
    acceptance, energy, depth, steps, diverged = field(Real), field(Real), field(Int), field(Int), field(Flag)


def _pair(sampler: Sampler, pairs: Packs, index: Term | int) -> Packs:
    return pairs.after(sampler.packs * 2 * index)


def _second(sampler: Sampler, pair: Packs) -> Packs:
    return pair.after(sampler.packs)


def _spread(c: Code, scalar: Term) -> Term:
    return c.term(c.splat(scalar.value, _PACK))


def _fused(c: Code, a: Term, b: Term, addend: Term) -> Term:
    return c.term(c.intrinsic("fmuladd", a.value, b.value, addend.value))


class _Sum:
    """Of products of packs."""

    def __init__(self, c: Code) -> None:
        self._code, self._lanes = c, Variable(c, zero(_PACK))

    def add(self, a: Term, b: Term) -> None:
        self._lanes.now = _fused(self._code, a, b, self._lanes.now)

    def total(self) -> Term:
        name, start = f"llvm.vector.reduce.fadd.{types.mangled(_PACK)}", number(DOUBLE, 0)
        call = self._code.call(name, DOUBLE, start, self._lanes.now.value)
        call.flags = "reassoc nsz"
        return self._code.term(call)


def prepare(c: Code, sampler: Sampler, dense: Term) -> None:
    """Reserve all the memory that transitions need, and start with the unit mass matrix."""
    sampler.packs = c.apply("udiv", sampler.dimension + (LANES - 1), LANES)
    counts: dict[str, Term | int] = {
        "place": 2,
        "candidate": 2,
        "ends": 4,
        "scale": 1,
        "marks": 4 * sampler.max_depth + 8,
    }
    rows = c.choose(dense, sampler.dimension, 0)
    sampler.memory = c.allocate(((rows + sum(counts.values())) * sampler.packs + 1) * _PACK.size)
    free = Packs.at(c.aligned(sampler.memory))
    for name, count in counts.items():
        setattr(sampler, name, free)
        free = free.after(sampler.packs * count)
    sampler.factor = c.choose(dense, free, None)
    with c.each(sampler.dimension) as index:
        Reals.at(sampler.scale)[index] = 1.0
    with c.each(rows) as index:
        factor_row(sampler, index)[index] = 1.0


def factor_row(sampler: Sampler, index: Term) -> Reals:
    return Reals.at(sampler.factor.after(sampler.packs * index))


@routine
def _copy(c: Code, sampler: Sampler, target: Packs, source: Packs, vectors: Int) -> None:
    c.copy(target.value, source.value, (sampler.packs * vectors * _PACK.size).value)


@routine
def evaluate(c: Code, sampler: Sampler, place: Place) -> Real:
    """Set the force at a place, short of the diagonal scale, and return the log density."""
    force = _second(sampler, place)

    def attempt(gradient: Term) -> Term:
        c.clear(force.value, (sampler.packs * _PACK.size).value)
        return c.invoke(gradient, DOUBLE, sampler.model, place, force)

    log_density = attempt(sampler.quick_gradient)
    with c.if_(~sampler.quick_gradient.equals(sampler.gradient) & (abs(log_density) < math.inf)):
        squares = _Sum(c)
        with c.each(sampler.packs) as i:
            squares.add(*[force[i]] * 2)
        with c.if_(~(squares.total() > -1)):
            attempt(sampler.gradient)
            sampler.retries += 1
            with c.if_(sampler.retries > _MOST_RETRIES):
                sampler.quick_gradient = sampler.gradient
    with c.if_(~sampler.factor.is_null), c.each(sampler.dimension) as row:
        product, factors = _Sum(c), Packs.at(factor_row(sampler, row))
        with c.each(sampler.packs) as i:  # It is zero where the force has been overwritten.
            product.add(factors[i], force[i])
        Reals.at(force)[row] = product.total()
    return log_density


@routine
def _leapfrog(c: Code, sampler: Sampler, place: Place, before: Mark, after: Mark, step: Real) -> Real:
    """Move a place by one step, and return the energy there. Its log density is left in the sampler."""
    force, scale, is_dense = _second(sampler, place), sampler.scale, ~sampler.factor.is_null
    half, drift = _spread(c, step * 0.5), _spread(c, c.choose(is_dense, 0.0, step))
    with c.each(sampler.packs) as i:
        after[i] = momentum = _fused(c, half * (width := scale[i]), force[i], before[i])
        place[i] = _fused(c, drift * width, momentum, place[i])
    with c.if_(is_dense), c.each(sampler.dimension) as row:
        amount, factors = _spread(c, step * Reals.at(after)[row]), Packs.at(factor_row(sampler, row))
        with c.each(sampler.packs) as i:
            place[i] = _fused(c, amount, factors[i], place[i])
    sampler.log_density = evaluate(c, sampler, place)
    squares, earlier_sum, running_sum = _Sum(c), _second(sampler, before), _second(sampler, after)
    with c.each(sampler.packs) as i:
        after[i] = momentum = _fused(c, half * scale[i], force[i], after[i])
        running_sum[i] = earlier_sum[i] + momentum
        squares.add(momentum, momentum)
    energy = 0.5 * squares.total() - sampler.log_density
    return c.choose(abs(energy) < math.inf, energy, math.inf)


@routine
def _launch(c: Code, sampler: Sampler) -> Real:
    """Draw a momentum into the first mark, copy the place to the first end, and return the energy."""
    squares, mark = Variable(c, 0.0), sampler.marks
    with c.each(sampler.dimension) as i:
        Reals.at(mark)[i] = momentum = random.normal(c, sampler.random)
        squares.now += momentum * momentum
    _copy(c, sampler, _second(sampler, mark), mark, 1)
    _copy(c, sampler, sampler.ends, sampler.place, 2)
    return 0.5 * squares.now - sampler.log_density


def _weight(c: Code, start: Term, energy: Term) -> Term:
    """Relative to the start. Only a chain far from its target loses enough energy to be cut off."""
    return at_most(c, start - energy, 600.0).exp()


def at_most(c: Code, value: Term, limit: Term | float) -> Term:
    return c.choose(value < limit, value, limit)


@routine
def trial(c: Code, sampler: Sampler) -> Real:
    """The odds of accepting a single step, which is not taken."""
    log_density, start = sampler.log_density, _launch(c, sampler)
    energy = _leapfrog(c, sampler, sampler.ends, sampler.marks, sampler.marks, sampler.step_size)
    sampler.log_density = log_density
    return _weight(c, start, energy)


@routine
def hmc(c: Code, sampler: Sampler, length: Real) -> None:
    most = c.convert(c.apply("shl", c.term(1), sampler.max_depth), DOUBLE)
    steps = c.convert(at_most(c, (length / sampler.step_size).apply("ceil"), most), I64)
    log_density, start = sampler.log_density, _launch(c, sampler)
    energy, sampler.steps = Variable(c, start), 0
    with c.while_(lambda: (sampler.steps < steps) & (energy.now < math.inf)):
        energy.now = _leapfrog(c, sampler, sampler.ends, sampler.marks, sampler.marks, sampler.step_size)
        sampler.steps += 1
    sampler.acceptance = at_most(c, _weight(c, start, energy.now), 1.0)
    sampler.diverged, sampler.energy = energy.now - start > sampler.max_energy_error, energy.now
    with c.if_(random.uniform(c, sampler.random) < sampler.acceptance):
        _copy(c, sampler, sampler.place, sampler.ends, 2)
        c.give()
    sampler.log_density, sampler.energy = log_density, start


@routine
def _turns(c: Code, sampler: Sampler, first: Mark, last: Mark) -> Flag:
    first_sum, last_sum, at_first, at_last = _second(sampler, first), _second(sampler, last), _Sum(c), _Sum(c)
    with c.each(sampler.packs) as i:
        span = last_sum[i] - first_sum[i] + (momentum := first[i])
        at_first.add(span, momentum)
        at_last.add(span, last[i])
    return ~((at_first.total() > 0) & (at_last.total() > 0))


class _Subtree(Record):
    start = field(Real)
    """The energy that the transition began with."""
    weight, energy, log_density = field(Real), field(Real), field(Real)
    """The sum of the leaves' weights, and what holds at the candidate."""
    last = Field(Mark)


def _marks(c: Code, sampler: Sampler, odd: int) -> Callable[[Term | int], Mark]:
    """Those of the even leaves, or of the odd ones. The two ends of the trajectory come before them."""
    return lambda index: _pair(sampler, sampler.marks, c.term(index) * 2 + 2 + odd)


@routine
def _grow(c: Code, sampler: Sampler, tree: _Subtree, place: Place, step: Real) -> Flag:
    """Add as many leaves as there are, and choose a candidate among them. Returns whether they are valid."""
    even, odd = _marks(c, sampler, 0), _marks(c, sampler, 1)
    tree.weight = 0.0
    with c.each(c.apply("shl", c.term(1), sampler.depth)) as leaf:
        ones = c.term(c.intrinsic("ctpop", leaf.value))
        joins = c.term(c.call("llvm.cttz.i64", I64, (~leaf).value, zero(I1)))
        mark = c.choose(joins.equals(0), even(ones), odd(joins))
        energy = _leapfrog(c, sampler, place, tree.last, mark, step)
        weight, tree.last = _weight(c, tree.start, energy), mark
        sampler.steps += 1
        sampler.acceptance += at_most(c, weight, 1.0)
        sampler.diverged = energy - tree.start > sampler.max_energy_error
        c.return_if(sampler.diverged, False)
        tree.weight += weight
        with c.if_(random.uniform(c, sampler.random) * tree.weight < weight):
            _copy(c, sampler, sampler.candidate, place, 2)
            tree.energy, tree.log_density = energy, sampler.log_density
        with c.each(joins) as level:
            first = even(ones - level - 1)
            c.return_if(_turns(c, sampler, first, mark), False)
            with c.if_(level > 0):
                over_seam = _turns(c, sampler, first, even(ones - level)) | _turns(
                    c, sampler, odd(level), mark
                )
                c.return_if(over_seam, False)
    return c.term(True, I1)


@routine
def nuts(c: Code, sampler: Sampler) -> None:
    tree, weight, log_density = _Subtree.on_stack(c), Variable(c, 1.0), Variable(c, sampler.log_density)
    tree.start = sampler.energy = _launch(c, sampler)
    _copy(c, sampler, _pair(sampler, sampler.ends, 1), sampler.ends, 2)
    _copy(c, sampler, _pair(sampler, sampler.marks, 1), sampler.marks, 2)
    sampler.depth, sampler.steps, sampler.acceptance = 0, 0, 0.0
    tree.last = sampler.marks
    with c.forever() as done:
        side = c.choose(random.uniform(c, sampler.random) < 0.5, 0, 1)
        near, far = _pair(sampler, sampler.marks, side), _pair(sampler, sampler.marks, 1 - side)
        # The sums now run from the far end to the near one.
        with c.if_(~near.equals(tree.last)):
            _copy(c, sampler, _second(sampler, near), _second(sampler, far), 1)
            _copy(c, sampler, _second(sampler, far), far, 1)
        tree.last, step = near, c.choose(side.equals(0), -sampler.step_size, sampler.step_size)
        c.leave_if((~_grow(c, sampler, tree, _pair(sampler, sampler.ends, side), step)).value, done)
        sampler.depth += 1
        with c.if_(random.uniform(c, sampler.random) * weight.now < tree.weight):
            sampler.place, sampler.candidate = sampler.candidate, sampler.place
            sampler.energy, log_density.now = tree.energy, tree.log_density
        weight.now += tree.weight
        for first, last in ((far, tree.last), (far, _marks(c, sampler, 0)(0)), (near, tree.last)):
            c.leave_if(_turns(c, sampler, first, last).value, done)
        c.leave_if(sampler.depth.equals(sampler.max_depth).value, done)
        _copy(c, sampler, near, tree.last, 2)
        tree.last = near
    sampler.log_density = log_density.now
    sampler.acceptance /= c.convert(sampler.steps, DOUBLE)
