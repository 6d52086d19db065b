"""The derivatives of BLAS levels 2 and 3. A product from the right is the transpose of one from the left."""

from collections.abc import Sequence

from enzympy.routines.blas import batches
from enzympy.routines.blas.numbers import Number, choose
from enzympy.routines.blas.rule import Derivatives, Rule
from enzympy.routines.blas.views import Kind, View


class _Update(Rule):
    """c = alpha * product + beta * c, for a product that is linear in `left` and in `right`."""

    left: View
    right: View
    c: View

    def add_product(self, target: View, factor: Number, left: View, right: View) -> None:
        self.multiply(target, factor, left, right)

    def to_left(self, d: Derivatives, dleft: View, factor: Number, right: View) -> None:
        """Add the transpose of the product, as a function of `left`, applied to the adjoint of c."""
        batches.add_outer(self, d.direction, dleft, factor, d[self.c], right)

    def to_right(self, dright: View, factor: Number, dc: View, left: View) -> None:
        self.multiply(dright, factor, left.adjoint, dc)

    def inputs_needed(self) -> Sequence[View]:
        needs = {"alpha": [self.left, self.right], "beta": [self.c]}
        views = [view for scalar in needs if self.is_active(scalar) for view in needs[scalar]]
        return views + [self.left] * self.is_active(self.right) + [self.right] * self.is_active(self.left)

    def tangent_before(self, d: Derivatives) -> None:
        dc, alpha = d[self.c], self.scalar("alpha")
        self.scale(dc, self.scalar("beta"))
        if dbeta := d.tangent("beta"):
            self.add(dc, dbeta, self.c)
        if dalpha := d.tangent("alpha"):
            self.add_product(dc, dalpha, self.left, self.right)
        for dleft in d.of(self.left):
            self.add_product(dc, alpha, dleft, self.right)
        for dright in d.of(self.right):
            self.add_product(dc, alpha, self.left, dright)

    def adjoint(self, d: Derivatives) -> None:
        if self.is_active("beta"):
            d.accumulate("beta", self.inner(self.before(self.c), d[self.c]))
        self.to_factors(d, self.scalar("alpha").conjugate())
        self.scale(d[self.c], self.scalar("beta").conjugate())

    def to_factors(self, d: Derivatives, factor: Number) -> None:
        dc, left, right = d[self.c], self.before(self.left), self.before(self.right)
        for dleft in d.of(self.left):
            self.to_left(d, dleft, factor, right)
        if self.is_active("alpha"):  # One product serves both it and the right factor.
            self.to_right(unscaled := self.zeros(right), self.one, dc, left)
            d.accumulate("alpha", self.inner(right, unscaled))
        for dright in d.of(self.right):
            if self.is_active("alpha"):
                self.add(dright, factor, unscaled)
            else:
                self.to_right(dright, factor, dc, left)


class Gemv(_Update):
    def read(self) -> None:
        b, m, n, trans = self.b, self.size("m"), self.size("n"), self.option("trans")
        # With an empty matrix, BLAS does not even scale y.
        m, n = (b.select(b.compare("eq", other, 0), 0, own) for own, other in ((m, n), (n, m)))
        rows, columns = choose(b, trans, n, m), choose(b, trans, m, n)
        self.left = self.matrix("a", rows, columns, trans="trans")
        self.right, self.c = self.vector("x", columns), self.vector("y", rows)


class Symv(_Update):
    def read(self) -> None:
        n, is_packed = self.size("n"), "ap" in self.arguments
        self.left = (
            self.matrix("ap", n, n, Kind.PACKED) if is_packed else self.matrix("a", n, n, Kind.SYMMETRIC)
        )
        self.right, self.c = self.vector("x", n), self.vector("y", n)


class Gemm(_Update):
    def read(self) -> None:
        m, n, k = map(self.size, "mnk")
        self.left, self.right = self.matrix("a", m, k, trans="transa"), self.matrix("b", k, n, trans="transb")
        self.c = self.matrix("c", m, n)


class Symm(_Update):
    def read(self) -> None:
        m, n, side = self.size("m"), self.size("n"), self.option("side")
        self.right, self.c = (self.matrix(name, m, n).transposed_if(side) for name in "bc")
        self.left = self.matrix("a", self.c.rows, self.c.rows, Kind.SYMMETRIC)


class Ger(_Update):
    """The product is left * right^H."""

    def read(self) -> None:
        m, n = self.size("m"), self.size("n")
        self.left, self.right, self.c = self.vector("x", m), self.vector("y", n), self.matrix("a", m, n)
        self.right = self.right.conjugate() if self.naming.routine == "geru" else self.right

    def add_product(self, target: View, factor: Number, left: View, right: View) -> None:
        self.add_outer(target, factor, left, right)

    def to_factors(self, d: Derivatives, factor: Number) -> None:
        dc, x, y = d[self.c], self.before(self.left), self.before(self.right)
        for dx in d.of(self.left):
            self.multiply(dx, factor, dc, y)
        for dy in d.of(self.right):
            self.multiply(dy, factor.conjugate(), dc.adjoint, x)
        if self.is_active("alpha"):
            self.multiply(unscaled := self.zeros(x), self.one, dc, y)
            d.accumulate("alpha", self.inner(x, unscaled))


class Syr2k(_Update):
    def read(self) -> None:
        n, k = self.size("n"), self.size("k")
        self.left = self.matrix("a", n, k, trans="trans")
        self.right = self.matrix("b", n, k, trans="trans") if "b" in self.arguments else self.left
        self.c = self.matrix("c", n, n, Kind.SYMMETRIC)

    def add_product(self, target: View, factor: Number, left: View, right: View) -> None:
        self.add_symmetric(target, factor, left, right)

    def to_left(self, d: Derivatives, dleft: View, factor: Number, right: View) -> None:
        self.multiply(dleft, factor, d[self.c], right)

    def to_right(self, dright: View, factor: Number, dc: View, left: View) -> None:
        self.multiply(dright, factor, dc, left)

    def adjoint(self, d: Derivatives) -> None:
        dc = d[self.c]
        if self.is_active("beta"):
            d.accumulate("beta", self.inner(self.before(self.c), dc))
        with self.with_its_transpose(dc):
            self.to_factors(d, self.scalar("alpha"))
        self.scale(dc, self.scalar("beta"))


class Syrk(Syr2k):
    """Half of `syr2k` with one matrix for both factors."""

    def tangent_before(self, d: Derivatives) -> None:
        dc, a = d[self.c], self.left
        self.scale(dc, self.scalar("beta"))
        if dbeta := d.tangent("beta"):
            self.add(dc, dbeta, self.c)
        if dalpha := d.tangent("alpha"):
            self.add_symmetric(dc, self.constant(0.5) * dalpha, a, a)
        for da in d.of(a):
            self.add_symmetric(dc, self.scalar("alpha"), da, a)

    def to_factors(self, d: Derivatives, factor: Number) -> None:
        dc, a = d[self.c], self.before(self.left)
        for da in d.of(self.left):
            self.multiply(da, factor, dc, a)
        if self.is_active("alpha"):
            self.multiply(unscaled := self.zeros(a), self.constant(0.5), dc, a)
            d.accumulate("alpha", self.inner(a, unscaled))


class Syr2(Syr2k):
    def read(self) -> None:
        n = self.size("n")
        self.left, self.c = self.vector("x", n), self.matrix("a", n, n, Kind.SYMMETRIC)
        self.right = self.vector("y", n) if "y" in self.arguments else self.left


class Syr(Syr2, Syrk):
    pass


class _Triangular(Rule):
    """x becomes alpha * t * x, or the same with the inverse of t."""

    def read(self) -> None:
        side, n = self.option("side"), self.size("n")
        if "x" in self.arguments:
            self.x = self.vector("x", n)
        elif "m" in self.arguments:
            self.x = self.matrix("b", self.size("m"), n).transposed_if(side)
        else:
            self.x = self.matrix("b", n, self.size("nrhs"))
        self.t = self.matrix("a", self.x.rows, self.x.rows, Kind.TRIANGULAR, "trans").transposed_if(side)

    def to_alpha(self, d: Derivatives) -> None:
        if self.is_active("alpha"):
            d.accumulate("alpha", self.inner(self.before(self.x), d[self.x]))
        self.scale(d[self.x], self.scalar("alpha"))

    def from_alpha(self, d: Derivatives) -> None:
        self.scale(d[self.x], self.scalar("alpha"))
        if dalpha := d.tangent("alpha"):
            self.add(d[self.x], dalpha, self.x)


class Trmm(_Triangular):
    def inputs_needed(self) -> Sequence[View]:
        return [self.t] + [self.x] * self.is_active(self.t, "alpha")

    def tangent_before(self, d: Derivatives) -> None:
        self.from_alpha(d)
        self.apply(self.t, d[self.x])
        for dt in d.of(self.t):
            self.multiply(d[self.x], self.scalar("alpha"), dt, self.x)

    def adjoint(self, d: Derivatives) -> None:
        for dt in d.of(self.t):
            self.add_outer(dt, self.scalar("alpha"), d[self.x], self.before(self.x))
        self.apply(self.before(self.t).transposed, d[self.x])
        self.to_alpha(d)


class Trsm(_Triangular):
    def inputs_needed(self) -> Sequence[View]:
        return [self.t] + [self.x] * self.is_active("alpha")

    def outputs_needed(self) -> Sequence[View]:
        return [self.x] * self.is_active(self.t)

    def tangent_before(self, d: Derivatives) -> None:
        self.from_alpha(d)

    def tangent_after(self, d: Derivatives) -> None:
        for dt in d.of(self.t):
            self.multiply(d[self.x], self.minus_one, dt, self.x)
        self.solve(self.t, d[self.x])

    def adjoint(self, d: Derivatives) -> None:
        self.solve(self.before(self.t).transposed, d[self.x])
        for dt in d.of(self.t):
            self.add_outer(dt, self.minus_one, d[self.x], self.after(self.x))
        self.to_alpha(d)
