"""Gathers the outer products that the reverse of a loop adds to one matrix, and adds them as one `gemm`.

A `ger` for each iteration would read and write the whole matrix every time.
"""

from functools import partial

from enzympy.ir import types
from enzympy.ir.constants import number
from enzympy.ir.types import I64, PTR, VOID
from enzympy.ir.values import Value
from enzympy.routines.blas.algebra import Algebra
from enzympy.routines.blas.naming import Naming
from enzympy.routines.blas.numbers import NO, Number
from enzympy.routines.blas.views import ONE, ZERO, Kind, View
from enzympy.routines.site import Site, allocate
from enzympy.runtime import tape

MOST_PRODUCTS = 64
_TARGET, _STRIDE, _ROWS, _COLUMNS, _COUNT, _FACTORS, _WORDS = range(7)


def add_outer(
    algebra: Algebra, direction: int, target: View, factor: Number, left: View, right: View
) -> None:
    """As `Algebra.add_outer` on the shadow of an argument, but perhaps later."""
    b, around = algebra.b, algebra.site.around
    suits = target.kind is Kind.GENERAL and left.kind is Kind.VECTOR
    finish = partial(_finish, algebra.naming)
    state = around.postpone(target.name, types.array(_WORDS, I64), finish) if suits else None
    if not state:
        algebra.add_outer(target, factor, left, right)
        return
    shadow = around.shadow(target.name, direction)
    with b.when(is_there := shadow.is_there(b)):
        _gather(algebra, state, target, *algebra.oriented(target, factor, left, right))
    if shadow.has_ghost:  # Its stand-in does not last.
        with b.when(b.compare("eq", is_there, 0)):
            algebra.add_outer(target, factor, left, right)


def _gather(algebra: Algebra, state: Value, target: View, factor: Number, x: View, y: View) -> None:
    b = algebra.b
    described = dict(
        zip((_TARGET, _STRIDE, _ROWS, _COLUMNS), (target.pointer, target.stride, *target.stored), strict=True)
    )
    starts = b.compare("eq", b.binary("urem", tape.get(b, state, _COUNT, I64), MOST_PRODUCTS), 0)
    for word, value in described.items():
        starts = b.binary("or", starts, b.compare("ne", tape.get(b, state, word, value.type), value))
    with b.when(starts):
        _flush(algebra, state)
        for word, value in described.items():
            tape.put(b, state, word, value)
        size = b.mul(b.add(x.rows, y.rows), MOST_PRODUCTS * target.parts * target.element.size)
        tape.put(b, state, _FACTORS, allocate(b, size))
    count = tape.get(b, state, _COUNT, I64)
    for factors, vector, scale in zip(_factors(algebra, state), (x, y), (factor, algebra.one), strict=True):
        with vector.places() as (row, _):
            factors[row, count] = scale * vector[row, ZERO]
    tape.put(b, state, _COUNT, b.add(count, 1))


def _matrix(algebra: Algebra, pointer: Value, rows: Value, columns: Value, stride: Value) -> View:
    b, naming = algebra.b, algebra.naming
    stride = b.intrinsic("smax", stride, ONE)
    return View(b, naming.element, naming.parts, Kind.GENERAL, pointer, rows, columns, stride, NO)


def _factors(algebra: Algebra, state: Value) -> tuple[View, View]:
    b = algebra.b
    rows, columns, count = (tape.get(b, state, word, I64) for word in (_ROWS, _COLUMNS, _COUNT))
    first = _matrix(algebra, tape.get(b, state, _FACTORS), rows, count, rows)
    second = b.index(first.pointer, b.mul(rows, MOST_PRODUCTS * first.parts), first.element)
    return first, _matrix(algebra, second, columns, count, columns)


def _flush(algebra: Algebra, state: Value) -> None:
    b = algebra.b
    with b.when(b.compare("ne", tape.get(b, state, _COUNT, I64), 0)):
        first, second = _factors(algebra, state)
        stride = tape.get(b, state, _STRIDE, I64)
        target = _matrix(algebra, tape.get(b, state, _TARGET, PTR), first.rows, second.rows, stride)
        algebra.multiply(target, algebra.one, first, second.transposed)
        b.call("free", VOID, first.pointer)
        tape.put(b, state, _COUNT, number(I64, 0))


def _finish(naming: Naming, site: Site, state: Value) -> None:
    _flush(Algebra(site, naming), state)
