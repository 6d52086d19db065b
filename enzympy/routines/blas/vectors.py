"""The derivatives of BLAS level 1."""

from collections.abc import Sequence
from dataclasses import replace

from enzympy.ir.values import Value
from enzympy.routines.blas.numbers import Number
from enzympy.routines.blas.rule import Derivatives, Rule
from enzympy.routines.blas.views import ONE, ZERO, Kind, View


class _OfTwo(Rule):
    def read(self) -> None:
        self.x, self.y = self.vector("x", self.size("n")), self.vector("y", self.size("n"))


class Dot(_OfTwo):
    """The result is the sum of conj(x) * y, where x is a view that makes this hold."""

    def read(self) -> None:
        super().read()
        self.x = self.x if self.naming.routine == "dotc" else self.x.conjugate()
        if "result" in self.arguments:
            self.vector("result", ONE)

    def inputs_needed(self) -> Sequence[View]:
        return [self.x] * self.is_active(self.y) + [self.y] * self.is_active(self.x)

    def tangent_after(self, d: Derivatives) -> None:
        total = self.accumulator()
        for dx in d.of(self.x):
            total[ZERO, ZERO] += self.inner(dx, self.y)
        for dy in d.of(self.y):
            total[ZERO, ZERO] += self.inner(self.x, dy)
        d.give_result(total[ZERO, ZERO])

    def adjoint(self, d: Derivatives) -> None:
        seed = d.take_result()
        for dx in d.of(self.x):
            self.add(dx, seed.conjugate(), self.before(self.y))
        for dy in d.of(self.y):
            self.add(dy, seed, self.before(self.x))


class _Norm(Rule):
    """At zero, which is also the result for increments that a library rejects, the derivative is zero."""

    def read(self) -> None:
        self.x = self.vector("x", self.size("n"))

    def inputs_needed(self) -> Sequence[View]:
        return [self.x]

    def called(self, result: Value) -> None:
        self.norm = result

    def slope(self, x: Value, norm: Value) -> Value:
        raise NotImplementedError

    def tangent_after(self, d: Derivatives) -> None:
        b, total = self.b, self.accumulator()
        for dx in d.of(self.x):
            with b.when(b.compare("une", self.norm, 0)), dx.places() as place:
                total[ZERO, ZERO] += Number(b, (self.slope(self.x[place].real, self.norm),)) * dx[place]
        d.give_result(total[ZERO, ZERO])

    def adjoint(self, d: Derivatives) -> None:
        b, seed, x = self.b, d.take_result(), self.before(self.x)
        for dx in d.of(self.x):
            with b.when(b.compare("une", self.result, 0)), dx.places() as place:
                dx[place] += Number(b, (self.slope(x[place].real, self.result),)) * seed


class Nrm2(_Norm):
    def slope(self, x: Value, norm: Value) -> Value:
        return self.b.binary("fdiv", x, norm)


class Asum(_Norm):
    def slope(self, x: Value, norm: Value) -> Value:
        b = self.b
        return b.select(b.compare("oeq", x, 0), 0, b.intrinsic("copysign", self.one.real, x))


class Scal(Rule):
    def read(self) -> None:
        b = self.b
        self.x = self.vector("x", b.select(b.compare("sgt", self.integer("incx"), 0), self.size("n"), 0))

    def inputs_needed(self) -> Sequence[View]:
        return [self.x] * self.is_active("alpha")

    def tangent_before(self, d: Derivatives) -> None:
        self.scale(d[self.x], self.scalar("alpha"))
        if dalpha := d.tangent("alpha"):
            self.add(d[self.x], dalpha, self.x)

    def adjoint(self, d: Derivatives) -> None:
        if self.is_active("alpha"):
            d.accumulate("alpha", self.inner(self.before(self.x), d[self.x]))
        self.scale(d[self.x], self.scalar("alpha").conjugate())


class Axpy(_OfTwo):
    def inputs_needed(self) -> Sequence[View]:
        return [self.x] * self.is_active("alpha")

    def tangent_before(self, d: Derivatives) -> None:
        for dx in d.of(self.x):
            self.add(d[self.y], self.scalar("alpha"), dx)
        if dalpha := d.tangent("alpha"):
            self.add(d[self.y], dalpha, self.x)

    def adjoint(self, d: Derivatives) -> None:
        if self.is_active("alpha"):
            d.accumulate("alpha", self.inner(self.before(self.x), d[self.y]))
        for dx in d.of(self.x):
            self.add(dx, self.scalar("alpha").conjugate(), d[self.y])


class Copy(Rule):
    """Also `lacpy`. Where an increment of zero makes numbers land on each other, the last one stays."""

    def read(self) -> None:
        n = self.size("n")
        if "x" not in self.arguments:
            self.x, self.y = self.matrix("a", self.size("m"), n), self.matrix("b", self.size("m"), n)
            return
        self.x, y = self.vector("x", n), self.vector("y", n)
        self.y = replace(y, rows=y.span.runs)

    def _source(self, dx: View, row: Value, column: Value) -> tuple[Value, Value]:
        return self.b.add(row, self.b.sub(dx.rows, self.y.rows)), column

    def _is_copied(self, row: Value, column: Value) -> Value:
        b = self.b
        if self.x.kind is Kind.VECTOR:
            return b.compare("eq", row, row)
        letter = b.binary("and", self.arguments["uplo"][0], ~32)
        left_out = b.select(b.compare("ugt", row, column), b.compare("eq", letter, ord("U")), 0)
        left_out = b.select(b.compare("ult", row, column), b.compare("eq", letter, ord("L")), left_out)
        return b.compare("eq", left_out, 0)

    def tangent_after(self, d: Derivatives) -> None:
        dy = d[self.y]
        with dy.places() as place, self.b.when(self._is_copied(*place)):
            dy[place] = self.zero
            for dx in d.of(self.x):
                dy[place] = dx[self._source(dx, *place)]

    def adjoint(self, d: Derivatives) -> None:
        dy = d[self.y]
        with dy.places() as place, self.b.when(self._is_copied(*place)):
            adjoint, dy[place] = dy[place], self.zero
            for dx in d.of(self.x):
                dx[self._source(dx, *place)] += adjoint


class Swap(_OfTwo):
    def tangent_after(self, d: Derivatives) -> None:
        dx, dy = d[self.x], d[self.y]
        with dx.places() as place:
            dx[place], dy[place] = dy[place], dx[place]

    def adjoint(self, d: Derivatives) -> None:
        dx, dy = d[self.x], d[self.y]
        with dx.places() as (row, column):
            place = self.b.sub(self.b.sub(dx.rows, 1), row), column
            dx[place], dy[place] = dy[place], dx[place]
