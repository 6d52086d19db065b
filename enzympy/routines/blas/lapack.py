"""The derivatives of LAPACK's factorisations and of the solves that use them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from enzympy.ir.constants import number
from enzympy.ir.types import I1, I32, I64
from enzympy.ir.values import Value
from enzympy.routines.blas.numbers import NO, YES, differ
from enzympy.routines.blas.products import Trsm
from enzympy.routines.blas.rule import Derivatives, Rule
from enzympy.routines.blas.views import Kind, View
from enzympy.runtime import tape

BLOCK = 48
"""The columns of a step. Factorisations go by steps since that takes a fraction of the operations."""


class Lapack(Rule):
    a: View

    def factors(self, a: View) -> tuple[View, View]:
        """The lower and the upper one in a factorised matrix."""
        raise NotImplementedError

    def size_unless_query(self) -> Value:
        """A query for the size of the workspace only writes its first number."""
        b, n = self.b, self.size("n")
        for name in sorted(self.arguments.keys() & {"lwork", "liwork"}):
            n = b.select(b.compare("eq", self.integer(name), -1), 0, n)
        if "work" in self.arguments:
            self.vector("work", b.select(b.compare("eq", n, 0), 1, self.size("lwork")))
        return n

    def called(self, result: Value) -> None:
        b = self.b
        info = b.load(I32, self.arguments["info"][0]) if "info" in self.arguments else result
        self.outcome = {"succeeded": b.compare("eq", info, 0)}
        if "ipiv" in self.arguments:
            self.outcome["pivots"] = self._copy_pivots()
        for key, value in self.outcome.items() if not self.around.is_forward else ():
            self.site.keep(key, value)

    def _outcome(self, key: str) -> Value:
        return self.site.kept.get(key) or self.outcome[key]

    @property
    def succeeded(self) -> Value:
        return self._outcome("succeeded")

    @property
    def order(self) -> Value:
        return self.b.intrinsic("umin", *self.views["a"].stored)

    def _copy_pivots(self) -> Value:
        b, (given,), count = self.b, self.arguments["ipiv"], self.order
        size, step = b.mul(count, I32.size), b.local(I64, initial=self.naming.integer.size)
        copy = self.site.temporary(size) if self.around.is_forward else tape.allocate(b, self.site.tape, size)
        # A library may have 64-bit integers without saying so in its names. No pivot is zero.
        with b.when(b.compare("ugt", count, 1)), b.when(b.compare("eq", b.load(I32, b.index(given, 4)), 0)):
            b.store(number(I64, I64.size), step)
        with b.repeat(count) as row:
            b.store(b.load(I32, b.index(given, b.mul(row, b.load(I64, step)))), b.index(copy, row, I32))
        return copy

    def permute(self, target: View, backwards: bool = False) -> None:
        b, count = self.b, self.order
        with b.repeat(target.columns) as column, b.repeat(count) as index:
            row = b.sub(b.sub(count, 1), index) if backwards else index
            other = b.sub(b.resize(b.load(I32, b.index(self._outcome("pivots"), row, I32)), I64), 1)
            target[row, column], target[other, column] = target[other, column], target[row, column]

    @contextmanager
    def factorization(self, derivative: View) -> Iterator[None]:
        """Skip the work if there is no derivative to pass on. One that passes a failure is not a number."""
        b, matters = self.b, self.b.local(I1)
        b.store(YES if self.around.differentiable else NO, matters)
        with derivative.places() as place:
            b.store(b.binary("or", b.load(I1, matters), b.compare("une", derivative[place].real, 0)), matters)
        with b.when(b.load(I1, matters)):
            with b.when(self.succeeded):
                yield
            with b.when(differ(b, self.succeeded, YES)):
                self.fill(derivative, self.constant(math.nan))


class Trtrs(Lapack, Trsm):
    """For a singular matrix it leaves the right-hand sides alone."""

    def tangent_after(self, d: Derivatives) -> None:
        with self.b.when(self.succeeded):
            super().tangent_after(d)

    def adjoint(self, d: Derivatives) -> None:
        with self.b.when(self.succeeded):
            super().adjoint(d)


class _Step(NamedTuple):
    """The parts of a matrix in one step of a blocked factorisation."""

    corner: View
    below: View
    beside: View
    rest: View
    """Loses below * beside, and is then factorised in the same way."""


class _Factorization(Lapack):
    def outputs_needed(self) -> Sequence[View]:
        return [self.a]

    @contextmanager
    def steps(self, a: View, da: View, backwards: bool = False) -> Iterator[tuple[_Step, _Step]]:
        b, order = self.b, self.order
        with b.repeat(count := b.binary("udiv", b.add(order, BLOCK - 1), BLOCK)) as index:
            start = b.mul(b.sub(b.sub(count, 1), index) if backwards else index, BLOCK)
            size = b.intrinsic("umin", b.sub(order, start), BLOCK)
            end = b.add(start, size)
            rows, columns = (((start, size), (end, b.sub(each, end))) for each in (a.rows, a.columns))
            places = [(row, column, height, width) for column, width in columns for row, height in rows]
            first, second = (_Step(*(m.as_kind(Kind.GENERAL).block(*at) for at in places)) for m in (a, da))
            yield first, second


class Potrf(_Factorization):
    """In a corner l * l^T, dl = l * half(l^-1 * da * l^-T): the lower triangle, with half the diagonal."""

    def read(self) -> None:
        self.a = self.matrix("a", self.size("n"), self.size("n"), Kind.SYMMETRIC)

    def factors(self, a: View) -> tuple[View, View]:
        lower = _lower(a.or_else(a.lower, a.transposed))
        return lower, lower.transposed

    def tangent_after(self, d: Derivatives) -> None:
        whole, dwhole = self.factors(self.a)[0], self.factors(d[self.a])[0]
        with self.factorization(dwhole), self.steps(whole, dwhole) as (a, da):
            lower, dlower = _lower(a.corner), _lower(da.corner)
            work = self.copy(dlower)
            with dlower.places() as (row, column):
                work[column, row] = dlower[row, column]
            self.solve(lower, work)
            self.solve(lower, work.transposed)
            self._halve(work)
            self.apply(lower, work)
            with dlower.places() as place:
                dlower[place] = work[place]
            self.multiply(da.below.transposed, self.minus_one, work, a.below.transposed)
            self.solve(lower, da.below.transposed)
            self.add_symmetric(_lower(da.rest), self.minus_one, da.below, a.below)

    def adjoint(self, d: Derivatives) -> None:
        whole, dwhole = self.factors(self.after(self.a))[0], self.factors(d[self.a])[0]
        with self.factorization(dwhole), self.steps(whole, dwhole, backwards=True) as (a, da):
            upper, dlower = _lower(a.corner).transposed, _lower(da.corner)
            with self.with_its_transpose(_lower(da.rest)) as symmetric:
                self.multiply(da.below, self.minus_one, symmetric, a.below)
            self.solve(upper, da.below.transposed)
            self.add_outer(dlower, self.minus_one, da.below.transposed, a.below.transposed)
            self.apply(upper, work := self.copy(dlower))
            self._halve(work)
            self.solve(upper, work)
            self.solve(upper, work.transposed)
            with dlower.places() as (row, column):
                mirrored = work[column, row].unless(self.b.compare("eq", row, column))
                dlower[row, column] = work[row, column] + mirrored

    def _halve(self, work: View) -> None:
        self.fill(work.as_kind(Kind.TRIANGULAR, unit=YES), self.zero)
        self.scale(work.diagonal, self.constant(0.5))


def _lower(matrix: View) -> View:
    return matrix.as_kind(Kind.TRIANGULAR, YES)


class Getrf(_Factorization):
    """In a corner l * u of the permuted matrix, with w = l^-1 * da * u^-1, dl and du are l * w and w * u.

    Each takes only its own triangle of w.
    """

    def read(self) -> None:
        self.a = self.matrix("a", self.size("m" if "m" in self.arguments else "n"), self.size("n"))

    def factors(self, a: View) -> tuple[View, View]:
        return a.as_kind(Kind.TRIANGULAR, YES, unit=YES), a.as_kind(Kind.TRIANGULAR)

    def _times_factors(self, lower: View, upper: View, dlower: View, dupper: View) -> None:
        for factor, derivative in ((lower, dlower), (upper.transposed, dupper.transposed)):
            self.apply(factor, work := self.copy(derivative))
            with derivative.places() as place:
                derivative[place] = work[place]

    def tangent_after(self, d: Derivatives) -> None:
        with self.factorization(d[self.a]):
            self.permute(d[self.a])
            with self.steps(self.a, d[self.a]) as (a, da):
                (lower, upper), (dlower, dupper) = self.factors(a.corner), self.factors(da.corner)
                self.solve(lower, da.corner)
                self.solve(upper.transposed, da.corner.transposed)
                self._times_factors(lower, upper, dlower, dupper)
                self.multiply(da.below.transposed, self.minus_one, dupper.transposed, a.below.transposed)
                self.solve(upper.transposed, da.below.transposed)
                self.multiply(da.beside, self.minus_one, dlower, a.beside)
                self.solve(lower, da.beside)
                self.multiply(da.rest, self.minus_one, da.below, a.beside)
                self.multiply(da.rest, self.minus_one, a.below, da.beside)

    def adjoint(self, d: Derivatives) -> None:
        with self.factorization(d[self.a]):
            with self.steps(self.after(self.a), d[self.a], backwards=True) as (a, da):
                (lower, upper), (dlower, dupper) = self.factors(a.corner), self.factors(da.corner)
                self.multiply(da.below, self.minus_one, da.rest, a.beside.transposed)
                self.multiply(da.beside, self.minus_one, a.below.transposed, da.rest)
                self.solve(lower.transposed, da.beside)
                self.add_outer(dlower, self.minus_one, da.beside, a.beside)
                self.solve(upper, da.below.transposed)
                self.add_outer(dupper, self.minus_one, a.below.transposed, da.below.transposed)
                self._times_factors(lower.transposed, upper.transposed, dlower, dupper)
                self.solve(lower.transposed, da.corner)
                self.solve(upper, da.corner.transposed)
            self.permute(d[self.a], backwards=True)


class _Solve(Lapack):
    """x becomes second^-1 * first^-1 * x, with the pivots of an LU before or, if transposed, after."""

    def read(self) -> None:
        super().read()
        self.x = self.matrix("b", self.size("n"), self.size("nrhs"))

    def _steps(self, a: View) -> tuple[View, View]:
        (lower, upper), trans = self.factors(a), self.option("trans")
        return upper.transposed.or_else(trans, lower), lower.transposed.or_else(trans, upper)

    def _pivot(self, dx: View, is_start: bool, is_adjoint: bool) -> None:
        if "ipiv" in self.arguments:
            with self.b.when(differ(self.b, self.option("trans"), YES if is_start else NO)):
                self.permute(dx, backwards=is_start == is_adjoint)

    def _solutions(self, a: View, x: View) -> tuple[View, View]:
        """What each of the two steps gave."""
        self._pivot(last := self.copy(x), is_start=False, is_adjoint=True)
        self.apply(self._steps(a)[1], first := self.copy(last))
        return first, last

    def solve_tangent(self, a: View, x: View, dx: View, d: Derivatives | None = None) -> None:
        """With `d`, the factors have tangents of their own."""
        solutions = self._solutions(a, x) if d and self.is_active(self.a) else ()
        self._pivot(dx, is_start=True, is_adjoint=False)
        for index, step in enumerate(self._steps(a)):
            for da in d.of(self.a) if d and solutions else ():
                self.multiply(dx, self.minus_one, self._steps(da)[index], solutions[index])
            self.solve(step, dx)
        self._pivot(dx, is_start=False, is_adjoint=False)

    def solve_adjoint(self, a: View, x: View, dx: View, d: Derivatives | None = None) -> None:
        solutions = self._solutions(a, x) if d and self.is_active(self.a) else ()
        self._pivot(dx, is_start=False, is_adjoint=True)
        for index in (1, 0):
            self.solve(self._steps(a)[index].transposed, dx)
            for da in d.of(self.a) if d and solutions else ():
                self.add_outer(self._steps(da)[index], self.minus_one, dx, solutions[index])
        self._pivot(dx, is_start=True, is_adjoint=True)


class _WithFactors(_Solve):
    def inputs_needed(self) -> Sequence[View]:
        return [self.a]

    def outputs_needed(self) -> Sequence[View]:
        return [self.x] * self.is_active(self.a)

    def tangent_after(self, d: Derivatives) -> None:
        self.solve_tangent(self.a, self.x, d[self.x], d)

    def adjoint(self, d: Derivatives) -> None:
        self.solve_adjoint(self.before(self.a), self.after(self.x), d[self.x], d)


class _Driver(_Solve):
    """Factorises and solves. The solution's derivative goes straight to the matrix, past the factors."""

    def outputs_needed(self) -> Sequence[View]:
        return [self.a, self.x]

    def tangent_after(self, d: Derivatives) -> None:
        with self.b.when(self.succeeded):
            self.multiply(d[self.x], self.minus_one, d[self.a], self.x)
            self.solve_tangent(self.a, self.x, d[self.x])
        super().tangent_after(d)

    def adjoint(self, d: Derivatives) -> None:
        super().adjoint(d)
        with self.b.when(self.succeeded):
            self.solve_adjoint(self.after(self.a), self.after(self.x), d[self.x])
            self.add_outer(d[self.a], self.minus_one, d[self.x], self.after(self.x))


class _Inverse(_Solve):
    """Solves for the identity, and puts the solution in place of the factors. A failure leaves them alone."""

    def inputs_needed(self) -> Sequence[View]:
        return [self.a]

    def outputs_needed(self) -> Sequence[View]:
        return [self.a]

    def prepare(self) -> None:
        self.factorised = self.copy(self.a) if self.around.is_forward else self.before(self.a)

    def _whole(self, a: View) -> View:
        return a if a.kind is Kind.GENERAL else self.symmetric_copy(a)

    def tangent_after(self, d: Derivatives) -> None:
        with self.b.when(self.succeeded):
            factors = self.factorised.as_kind(self.a.kind, self.a.lower)
            self.solve_tangent(factors, self._whole(self.a), dx := self.zeros(self.a), d)
            with d[self.a].places() as place:
                d[self.a][place] = dx[place]

    def adjoint(self, d: Derivatives) -> None:
        with self.b.when(self.succeeded):
            dx = self.copy(d[self.a])
            self.fill(d[self.a], self.zero)
            self.solve_adjoint(self.factorised, self._whole(self.after(self.a)), dx, d)


class Potri(_Inverse, Potrf):
    read = Potrf.read


class Getri(_Inverse, Getrf):
    def read(self) -> None:
        n = self.size_unless_query()
        self.a = self.matrix("a", n, n)


class Potrs(_WithFactors, Potrf):
    pass


class Getrs(_WithFactors, Getrf):
    pass


class Posv(_Driver, Potrf):
    pass


class Gesv(_Driver, Getrf):
    def called(self, result: Value) -> None:
        b = self.b
        is_idle = b.binary("and", b.compare("eq", self.x.columns, 0), b.compare("ne", self.x.rows, 0))
        self.site.fail_if(
            is_idle, "libraries differ on what `gesv` does without right-hand sides; use `getrf`"
        )
        super().called(result)
