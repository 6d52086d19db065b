"""Operations on views. Products and solves call the user's library; the rest are loops of our own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from enzympy.ir import types
from enzympy.ir.constants import number
from enzympy.ir.values import Value
from enzympy.routines.blas.naming import Flag, Naming
from enzympy.routines.blas.numbers import NO, YES, Number, differ
from enzympy.routines.blas.views import ONE, ZERO, Kind, View
from enzympy.routines.site import Site

Arguments = tuple[Value | Number, ...]


class Algebra:
    def __init__(self, site: Site, naming: Naming) -> None:
        self.site, self.b, self.naming = site, site.b, naming
        self.zero, self.one, self.minus_one = map(self.constant, (0, 1, -1))

    def constant(self, real: float) -> Number:
        parts = [real, 0][: self.naming.parts]
        return Number(self.b, tuple(number(self.naming.element, part) for part in parts))

    # New arrays

    def _new(self, like: View, needed: Value = YES) -> View:
        b, span = self.b, like.span
        memory = self.site.temporary(b.select(needed, span.size(b), 0))
        return replace(like.moved_to(span.packed(memory)), conjugated=NO, name="")

    def accumulator(self) -> View:
        """One number, which starts as zero."""
        element, parts = self.naming.element, self.naming.parts
        self.zero.store(slot := self.b.local(types.array(parts, element)))
        return View(self.b, element, parts, Kind.VECTOR, slot, ONE, ONE, ONE)

    def zeros(self, like: View) -> View:
        """All of it is stored, even if `like` has only a triangle."""
        fresh = self._new(like if like.kind is Kind.VECTOR else like.as_kind(Kind.GENERAL))
        self.b.clear(fresh.pointer, fresh.span.size(self.b))
        return fresh

    def copy(self, source: View) -> View:
        """With zeros in place of all that is not stored, a unit diagonal included."""
        fresh = self._new(source) if source.kind in (Kind.VECTOR, Kind.GENERAL) else self.zeros(source)
        with source.places() as place:
            fresh[place] = source[place]
        return fresh

    def symmetric_copy(self, triangle: View) -> View:
        """With both triangles stored."""
        whole = self.zeros(triangle)
        with triangle.places() as (row, column):
            whole[row, column] = whole[column, row] = triangle[row, column]
        return whole

    def _plain(self, source: View, unless: Value = NO) -> View:
        """The same numbers, not as conjugates, which BLAS can take only together with a transposition."""
        b = self.b
        if source.conjugated is NO:
            return source
        needed = b.binary("and", source.conjugated, differ(b, unless, YES))
        fresh = self._new(source, needed)
        with b.when(needed), source.places() as place:
            fresh[place] = source[place]
        return fresh.or_else(needed, source)

    # Element by element

    def fill(self, target: View, value: Number) -> None:
        with target.places() as place:
            target[place] = value

    def scale(self, target: View, factor: Number) -> None:
        """As in BLAS, a factor of zero also wipes out what is not a number."""
        b = self.b
        if factor.equals(1):
            return
        is_zero, changes = YES, YES if self.site.around.differentiable else NO
        for part, neutral in zip(factor.parts, (1, 0), strict=False):
            is_zero = b.binary("and", is_zero, b.compare("oeq", part, 0))
            changes = b.binary("or", changes, b.compare("une", part, neutral))
        with b.when(changes), target.places() as place:
            product = factor * target[place]
            is_lost = b.compare("uno", product.real, product.parts[-1])
            target[place] = (
                self.zero if factor.equals(0) else product.unless(b.binary("and", is_zero, is_lost))
            )

    def add(self, target: View, factor: Number, source: View) -> None:
        """target += factor * source, where the target is stored."""
        b, in_library = self.b, NO
        if target.kind is Kind.VECTOR and target.conjugated is source.conjugated is NO:
            in_library = b.compare("ne", target.stride, 0)
            with b.when(in_library):
                arrays = source.pointer, source.stride, target.pointer, target.stride
                self.naming.call(b, "axpy", target.rows, factor, *arrays, matrices=False)
        with b.when(differ(b, in_library, YES)), target.places() as place:
            target[place] += factor * source[place]

    def inner(self, first: View, second: View) -> Number:
        """The sum of conj(first) * second, where the first is stored."""
        total = self.accumulator()
        with first.places() as place:
            total[ZERO, ZERO] += first[place].conjugate() * second[place]
        return total[ZERO, ZERO]

    # Products

    def multiply(self, target: View, factor: Number, left: View, right: View) -> None:
        """target += factor * left * right. The last two have one layout if `left` is not general."""
        b, call = self.b, self.naming.call
        if left.kind is Kind.TRIANGULAR:
            left = self.copy(left)  # For a derivative, in which a unit diagonal is zero.
        if left.kind is not Kind.GENERAL:
            uplo, matrix = Flag("uplo", left.stores_lower), _passed(left)
            operands: Arguments = factor, *matrix, *_passed(right), self.one, *_passed(target)
            if target.kind is Kind.VECTOR:
                call(b, "spmv" if left.kind is Kind.PACKED else "symv", uplo, left.rows, *operands)
            else:
                call(b, "symm", Flag("side", target.flipped), uplo, *target.stored, *operands)
        elif target.kind is Kind.VECTOR:
            self._matrix_vector(target, factor, left, right)
        else:
            flip = target.conjugated
            factor, left, right = factor.conjugate(flip), left.conjugate(flip), right.conjugate(flip)
            pair = (
                right.transposed.or_else(target.flipped, left),
                left.transposed.or_else(target.flipped, right),
            )
            first, second = (self._plain(each, unless=each.flipped) for each in pair)
            flags = (Flag("trans", each.flipped, each.conjugated) for each in (first, second))
            operands = factor, *_passed(first), *_passed(second), self.one, *_passed(target)
            call(b, "gemm", *flags, *target.stored, first.columns, *operands)

    def _matrix_vector(self, target: View, factor: Number, matrix: View, vector: View) -> None:
        b = self.b
        flip = b.binary("and", matrix.conjugated, differ(b, matrix.flipped, YES)) if matrix.parts > 1 else NO
        target, matrix, vector = target.conjugate(flip), matrix.conjugate(flip), vector.conjugate(flip)
        arrays: Arguments = *_passed(matrix), *_passed(self._plain(vector)), self.one, *_passed(target)
        self._conjugate_in_place(target)
        trans = Flag("trans", matrix.flipped, matrix.conjugated)
        self.naming.call(b, "gemv", trans, *matrix.stored, factor.conjugate(flip), *arrays)
        self._conjugate_in_place(target)

    def _conjugate_in_place(self, vector: View) -> None:
        if vector.conjugated is not NO:
            with self.b.when(vector.conjugated), vector.places() as place:
                vector[place] = vector[place].conjugate()

    def oriented(self, target: View, factor: Number, left: View, right: View) -> tuple[Number, View, View]:
        """The outer product of two vectors as factor * x * y^T, in terms of what the target stores."""
        flip = target.conjugated
        x, y = left.conjugate(flip), right.conjugate().conjugate(flip)
        return factor.conjugate(flip), y.or_else(target.flipped, x), x.or_else(target.flipped, y)

    def add_outer(self, target: View, factor: Number, left: View, right: View) -> None:
        """target += factor * left * right^H, as an adjoint: a symmetric target gets both triangles."""
        b, is_vector = self.b, left.kind is Kind.VECTOR
        if target.kind is Kind.GENERAL and is_vector:
            factor, x, y = self.oriented(target, factor, left, right)
            arrays = *_passed(self._plain(x)), *_passed(self._plain(y)), *_passed(target)
            self.naming.call(b, "ger" + "u" * (target.parts > 1), *target.stored, factor, *arrays)
        elif target.kind is Kind.GENERAL:
            self.multiply(target, factor, left, right.adjoint)
        else:
            is_single = YES if is_vector else b.compare("eq", left.columns, 1)
            with b.when(is_single):
                self._add_triangle(target, lambda row, column: factor * left[row, ZERO] * right[column, ZERO])
            if not is_vector:
                with b.when(differ(b, is_single, YES)):
                    self.multiply(whole := self.zeros(target), factor, left, right.adjoint)
                    self._add_triangle(target, lambda row, column: whole[row, column])

    def _add_triangle(self, target: View, term: Callable[[Value, Value], Number]) -> None:
        with target.places() as (row, column):
            target[row, column] += term(row, column)
            if target.kind is not Kind.TRIANGULAR:
                target[row, column] += term(column, row).unless(self.b.compare("eq", row, column))

    def add_symmetric(self, target: View, factor: Number, left: View, right: View) -> None:
        """target += factor * (left * right^T + right * left^T), in its triangle."""
        flags = Flag("uplo", target.stores_lower), Flag("trans", left.flipped)
        if left.kind is Kind.VECTOR:
            self.naming.call(
                self.b, "syr2", flags[0], left.rows, factor, *_passed(left), *_passed(right), *_passed(target)
            )
            return
        arrays: Arguments = *_passed(left), *_passed(right), self.one, *_passed(target)
        self.naming.call(self.b, "syr2k", *flags, left.rows, left.columns, factor, *arrays)

    @contextmanager
    def with_its_transpose(self, triangle: View) -> Iterator[View]:
        """For a while, a triangle plus its transpose: the symmetric matrix with twice its diagonal."""
        self.scale(triangle.diagonal, self.constant(2))
        yield triangle.as_kind(Kind.SYMMETRIC, triangle.lower)
        self.scale(triangle.diagonal, self.constant(0.5))

    def apply(self, triangle: View, target: View, inverse: bool = False) -> None:
        """target = triangle * target, or the same with the inverse."""
        is_vector = target.kind is Kind.VECTOR
        routine = "tr" + "ms"[inverse] + "mv"[is_vector]
        trans = triangle.flipped if is_vector else differ(self.b, triangle.flipped, target.flipped)
        flags = Flag("uplo", triangle.stores_lower), Flag("trans", trans), Flag("diag", triangle.unit)
        arrays = *_passed(triangle), *_passed(target)
        if is_vector:
            self.naming.call(self.b, routine, *flags, target.rows, *arrays)
        else:
            self.naming.call(
                self.b, routine, Flag("side", target.flipped), *flags, *target.stored, self.one, *arrays
            )

    def solve(self, triangle: View, target: View) -> None:
        self.apply(triangle, target, inverse=True)


def _passed(view: View) -> tuple[Value, ...]:
    return (view.pointer,) if view.kind is Kind.PACKED else (view.pointer, view.stride)
