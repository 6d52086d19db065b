"""The derivatives of BLAS level 1."""

from collections.abc import Sequence
from dataclasses import replace

from enzympy.ir.values import Value
from enzympy.routines.blas.numbers import YES, Number
from enzympy.routines.blas.rule import Derivatives, Rule
from enzympy.routines.blas.views import ONE, ZERO, View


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

    def _slopes(self, x: Number, norm: Value) -> Number:
        return Number(self.b, tuple(self.slope(part, norm) for part in x.parts))

    def tangent_after(self, d: Derivatives) -> None:
        b, total = self.b, self.accumulator()
        for dx in d.of(self.x):
            with b.when(b.compare("une", self.norm, 0)), dx.places() as place:
                total[ZERO, ZERO] += self._slopes(self.x[place], self.norm).conjugate() * dx[place]
        d.give_result(Number(b, (total[ZERO, ZERO].real,)))

    def adjoint(self, d: Derivatives) -> None:
        b, x = self.b, self.before(self.x)
        seed = Number(b, (self.site.derivative(self.around.call, d.direction), *self.zero.parts[1:]))
        for dx in d.of(self.x):
            with b.when(b.compare("une", self.result, 0)), dx.places() as place:
                dx[place] += self._slopes(x[place], self.result) * seed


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


class _Combination(_OfTwo):
    """Each new x and y is a sum of the old ones, times alpha or beta and a sign."""

    terms: tuple[tuple[str, int, str, str], ...]
    """The target, the sign, the scalar and the source."""

    def prepare(self) -> None:
        b, self.targets = self.b, dict.fromkeys(term[0] for term in self.terms)
        for view in map(self.views.__getitem__, self.targets):
            is_repeated = b.compare("ult", view.span.runs, view.rows)
            self.site.fail_if(is_repeated, "a vector that is written has the increment zero; use a loop")

    def inputs_needed(self) -> Sequence[View]:
        return [self.views[source] for _, _, scalar, source in self.terms if self.is_active(scalar)]

    def tangent_before(self, d: Derivatives) -> None:
        with self.y.places() as place:
            old, new = {name: self.accumulator() for name in "xy"}, dict.fromkeys(self.targets, self.zero)
            for name, slot in old.items():
                for derivative in d.of(self.views[name]):
                    slot[ZERO, ZERO] = derivative[place]
            for target, sign, scalar, source in self.terms:
                term = self._scaled(scalar, old[source][ZERO, ZERO])
                if tangent := d.tangent(scalar):
                    term += tangent * self.views[source][place]
                new[target] += self.constant(sign) * term
            for name, value in new.items():
                d[self.views[name]][place] = value

    def _scaled(self, scalar: str, value: Number) -> Number:
        """A factor of zero may stand in front of memory that was never set."""
        factor = self.scalar(scalar)
        is_lost = self.b.binary(
            "and", self.b.compare("oeq", factor.real, 0), self.b.compare("uno", value.real, 0)
        )
        return (factor * value).unless(is_lost)

    def adjoint(self, d: Derivatives) -> None:
        sums = {scalar: self.accumulator() for scalar in ("alpha", "beta") if self.is_active(scalar)}
        with self.y.places() as place:
            seeds = {name: d[self.views[name]][place] for name in self.targets}
            for name in self.targets:
                d[self.views[name]][place] = self.zero
            for target, sign, scalar, source in self.terms:
                seed = self.constant(sign) * seeds[target]
                if scalar in sums:
                    sums[scalar][ZERO, ZERO] += seed * self.before(self.views[source])[place]
                for derivative in d.of(self.views[source]):
                    derivative[place] += self.scalar(scalar) * seed
        for scalar, total in sums.items():
            d.accumulate(scalar, total[ZERO, ZERO])


class Axpby(_Combination):
    terms = ("y", 1, "alpha", "x"), ("y", 1, "beta", "y")


class Rot(_Combination):
    """Its cosine and sine go by the names alpha and beta."""

    terms = ("x", 1, "alpha", "x"), ("x", 1, "beta", "y"), ("y", 1, "alpha", "y"), ("y", -1, "beta", "x")


class _OfPart(Rule):
    """Writes the triangle that `uplo` names, or everything if it names none."""

    def is_in_part(self, row: Value, column: Value) -> Value:
        b = self.b
        if "uplo" not in self.arguments:
            return YES
        letter = b.binary("and", self.arguments["uplo"][0], ~32)
        left_out = b.select(b.compare("ugt", row, column), b.compare("eq", letter, ord("U")), 0)
        left_out = b.select(b.compare("ult", row, column), b.compare("eq", letter, ord("L")), left_out)
        return b.compare("eq", left_out, 0)


class Laset(_OfPart):
    """Beta goes on the diagonal, and alpha off it."""

    def read(self) -> None:
        self.a = self.matrix("a", self.size("m"), self.size("n"))

    def _chosen(self, values: dict[str, Number], row: Value, column: Value) -> dict[str, Number]:
        skips = {"alpha": "eq", "beta": "ne"}
        return {name: each.unless(self.b.compare(skips[name], row, column)) for name, each in values.items()}

    def tangent_after(self, d: Derivatives) -> None:
        da, tangents = d[self.a], {name: d.tangent(name) or self.zero for name in ("alpha", "beta")}
        with da.places() as place, self.b.when(self.is_in_part(*place)):
            da[place] = sum(self._chosen(tangents, *place).values(), self.zero)

    def adjoint(self, d: Derivatives) -> None:
        da, sums = d[self.a], {name: self.accumulator() for name in ("alpha", "beta") if self.is_active(name)}
        with da.places() as place, self.b.when(self.is_in_part(*place)):
            for name, term in self._chosen(dict.fromkeys(sums, da[place]), *place).items():
                sums[name][ZERO, ZERO] += term
            da[place] = self.zero
        for name, total in sums.items():
            d.accumulate(name, total[ZERO, ZERO])


class Copy(_OfPart):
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

    def tangent_after(self, d: Derivatives) -> None:
        dy = d[self.y]
        with dy.places() as place, self.b.when(self.is_in_part(*place)):
            dy[place] = self.zero
            for dx in d.of(self.x):
                dy[place] = dx[self._source(dx, *place)]

    def adjoint(self, d: Derivatives) -> None:
        dy = d[self.y]
        with dy.places() as place, self.b.when(self.is_in_part(*place)):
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
