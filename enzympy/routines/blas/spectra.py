"""The derivative of the symmetric eigenproblem a = v * diag(w) * v^T.

With m = v^T * da * v, dw is the diagonal of m, and dv = v * (m[i, j] / (w[j] - w[i])) off it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from enzympy.ir.constants import number
from enzympy.ir.types import DOUBLE, I1, I64
from enzympy.routines.blas.lapack import Lapack
from enzympy.routines.blas.naming import Flag
from enzympy.routines.blas.numbers import NO, YES, Number, differ
from enzympy.routines.blas.rule import Derivatives
from enzympy.routines.blas.views import ZERO, Kind, View

_WORK_FOR_EACH_ROW = 34


class Syev(Lapack):
    def read(self) -> None:
        n = self.size_unless_query()
        self.a, self.w = self.matrix("a", n, n), self.vector("w", n)
        self.has_vectors = self.option("jobz")

    def _triangle(self, matrix: View) -> View:
        return matrix.as_kind(Kind.SYMMETRIC, self.option("uplo"))

    def inputs_needed(self) -> Sequence[View]:
        return [self.a]

    def outputs_needed(self) -> Sequence[View]:
        return [self.a, self.w]

    def prepare(self) -> None:
        """If the call does not compute the eigenvectors, a second one does."""
        a = self.before(self.a)
        b, n = self.b, a.rows
        vectors, length = self.zeros(replace(a, flipped=NO)), b.add(b.mul(n, _WORK_FOR_EACH_ROW), 1)
        with b.when(b.binary("and", differ(b, self.has_vectors, YES), b.compare("sgt", n, 0))):
            with self._triangle(a).places() as place:
                vectors[place] = a[place]
            values, work = self.zeros(self.w), self.zeros(replace(self.w, rows=length))
            flags, info = (Flag("jobz", YES), Flag("uplo", self.option("uplo"))), b.local(I64, initial=0)
            arrays = vectors.pointer, vectors.stride, values.pointer, work.pointer
            self.naming.call(b, "syev", *flags, n, *arrays, length, info)
        self.own_vectors = vectors

    def _divide_by_gaps(self, m: View, w: View) -> None:
        """An eigenvector of a repeated eigenvalue has no derivative: its column is NaN, unless all zero."""
        b, last = self.b, self.b.sub(w.rows, 1)
        with b.repeat(m.columns) as column:
            largest = b.intrinsic("maxnum", *(b.intrinsic("fabs", w[end, ZERO].real) for end in (ZERO, last)))
            rounding = b.mul(largest, 2.0**-46 if self.naming.element is DOUBLE else 2.0**-19)
            b.store(NO, is_used := b.local(I1))
            with b.repeat(m.rows) as row:
                b.store(
                    b.binary("or", b.load(I1, is_used), b.compare("une", m[row, column].real, 0)), is_used
                )
            undefined = b.select(b.load(I1, is_used), number(self.naming.element, math.nan), 0)
            with b.repeat(m.rows) as row:
                gap = b.sub(w[column, ZERO].real, w[row, ZERO].real)
                is_apart = b.compare("ogt", b.intrinsic("fabs", gap), rounding)
                quotient = b.binary("fdiv", m[row, column].real, b.select(is_apart, gap, 1))
                m[row, column] = Number(b, (b.select(is_apart, quotient, undefined),))
            m[column, column] = self.zero

    def _product(self, left: View, right: View) -> View:
        self.multiply(product := self.zeros(right), self.one, left, right)
        return product

    def tangent_after(self, d: Derivatives) -> None:
        b, da, dw, v = self.b, d[self.a], d[self.w], self.a.or_else(self.has_vectors, self.own_vectors)
        m = self._product(v.transposed, self._product(self.symmetric_copy(self._triangle(da)), v))
        with dw.places() as (row, _):
            dw[row, ZERO] = m[row, row]
        self.fill(self._triangle(da), self.zero)
        with b.when(self.has_vectors):
            self._divide_by_gaps(m, self.w)
            self.fill(da, self.zero)
            self.multiply(da, self.one, v, m)
        with b.when(differ(b, self.succeeded, YES)):
            self.fill(dw, self.constant(math.nan))
            self.fill(self._triangle(da), self.constant(math.nan))

    def adjoint(self, d: Derivatives) -> None:
        b, da, dw = self.b, d[self.a], d[self.w]
        v, m = self.after(self.a).or_else(self.has_vectors, self.own_vectors), self.zeros(da)
        with b.when(self.has_vectors):
            self.multiply(m, self.one, v.transposed, da)
            self._divide_by_gaps(m, self.after(self.w))
            self.fill(da, self.zero)
        self.fill(self._triangle(da), self.zero)
        with dw.places() as (row, _):
            m[row, row], dw[row, ZERO] = dw[row, ZERO], self.zero
        factor = Number(b, (b.select(self.succeeded, self.one.real, math.nan),))
        self.add_outer(self._triangle(da), factor, self._product(v, m), v)
