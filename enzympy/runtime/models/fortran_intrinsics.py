"""Fortran's intrinsic functions of whole arrays, which flang leaves to its run-time library."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.types import I1, I64, Type
from enzympy.ir.values import Value
from enzympy.rules.library import INERT, RARE
from enzympy.rules.terms import Complex, Term
from enzympy.runtime.helpers import is_set
from enzympy.runtime.models import Model, Original
from enzympy.runtime.models import fortran_arrays as arrays
from enzympy.runtime.models.branches import either
from enzympy.runtime.models.fortran_arrays import ONE, ZERO, Array, Storage, where
from enzympy.runtime.models.fortran_calls import call_with_copies, hand_over
from enzympy.runtime.models.fortran_storage import (
    COMPLEXES,
    INTEGERS,
    REALS,
    WITHOUT_FLOATS,
    by_layout,
)

_LARGEST: dict[Type, float] = {types.FLOAT: (2 - 2**-23) * 2**127, types.DOUBLE: sys.float_info.max}
_KIND = re.compile(r"(Real|Complex|_)([48])")


class Number(NamedTuple):
    """A real or a complex type."""

    part: Type
    is_complex: bool = False

    @staticmethod
    def named_by(function: str) -> "Number":
        """The widest that a name such as MatmulReal4Complex8 mentions."""
        kinds = _KIND.findall(function)
        part = types.DOUBLE if any(kind == "8" for _, kind in kinds) else types.FLOAT
        return Number(part, "Complex" in function)

    def load(self, b: Builder, address: Value) -> Complex:
        imaginary = b.load(self.part, b.index(address, 1, self.part)) if self.is_complex else zero(self.part)
        return Complex(Term(b, b.load(self.part, address)), Term(b, imaginary))

    def store(self, b: Builder, value: Complex, address: Value) -> None:
        b.store(value.real.value, address)
        if self.is_complex:
            b.store(value.imaginary.value, b.index(address, 1, self.part))

    def variable(self, b: Builder, initial: float = 0) -> Value:
        slot = b.local(types.array(2, self.part))
        self.store(b, Complex(Term(b, number(self.part, initial)), Term(b, zero(self.part))), slot)
        return slot

    def multiply(self, left: Complex, right: Complex) -> Complex:
        return left * right if self.is_complex else left * right.real

    def convert(self, array: Array, address: Value) -> Complex:
        """An element of any numeric type, as a number of this one."""
        b, slot = array.b, self.variable(array.b)
        codes = INTEGERS | REALS | (COMPLEXES if self.is_complex else {})
        arrays.stop_if(b, b.binary("xor", array.holds(*codes), 1), "this mixture of kinds")
        for code, type_ in codes.items():
            with b.when(array.holds(code)):
                for n in range(1 + (code in COMPLEXES)):
                    part = b.load(type_, b.index(address, n, type_))
                    own = b.resize(part, self.part) if type_.is_float else b.cast("sitofp", part, self.part)
                    b.store(own, b.index(slot, n, self.part))
        return self.load(b, slot)


class Axis:
    """An array seen as `inner` x `extent` x `outer` elements, around the dimension `dim`."""

    def __init__(self, array: Array, dim: Value) -> None:
        b = self.b = array.b
        dim, numbered = b.resize(dim, I64), list(enumerate(array.extents, 1))
        self.inner, self.extent, self.outer = (
            arrays.product(b, [b.select(b.compare(relation, dim, n), extent, 1) for n, extent in numbered])
            for relation in ("ugt", "eq", "ult")
        )
        following = [*array.extents[1:], ONE]
        self.other_extents = [b.select(b.compare("ugt", dim, n), e, following[n - 1]) for n, e in numbered]

    @contextmanager
    def lines(self) -> Iterator[Value]:
        """A loop over the lines along the axis. Gives the number of the line."""
        with self.b.repeat(self.outer) as self._high, self.b.repeat(self.inner) as self._low:
            yield self.b.add(self._low, self.b.mul(self._high, self.inner))

    def index(self, step: Value) -> Value:
        """Of an element of the current line."""
        b = self.b
        return b.add(self._low, b.mul(b.add(step, b.mul(self._high, self.extent)), self.inner))


def _reduce_line(name: str, kind: Number, array: Array, mask: Value, axis: Axis | None) -> Complex:
    b, operation = array.b, re.findall("Sum|Product|Maxval|Minval|Norm2", name)[0]
    huge = _LARGEST[kind.part]
    total = kind.variable(b, {"Product": 1, "Maxval": -huge, "Minval": huge}.get(operation, 0))
    is_first = b.local(I1)
    b.store(number(I1, 1), is_first)
    with b.repeat(axis.extent if axis else array.count) as step:
        index = axis.index(step) if axis else step
        with where(b, mask, index):
            old, item = kind.load(b, total), kind.load(b, array.element(index))
            if operation in ("Sum", "Product"):
                kind.store(b, old + item if operation == "Sum" else kind.multiply(old, item), total)
            elif operation == "Norm2":
                b.store(old.real.apply("hypot", item.real).value, total)
            else:
                wins = item.real > old.real if operation == "Maxval" else item.real < old.real
                wins |= Term(b, b.load(I1, is_first)) | ~old.real.equals(old.real)
                b.store(old.real.where(wins, item.real).value, total)
                b.store(zero(I1), is_first)
    return kind.load(b, total)


def _mask(original: Original, parameters: tuple[Value, ...]) -> Value:
    return zero(types.PTR) if "Norm2" in original.name else parameters[-1]


def _deliver(b: Builder, kind: Number, value: Complex, parameters: tuple[Value, ...]) -> Value:
    """A complex result goes to the first parameter."""
    if kind.is_complex:
        kind.store(b, value, parameters[0])
    return value.real.value


def _reduce(b: Builder, original: Original, *parameters: Value) -> Value:
    kind = Number.named_by(original.name)
    array, mask = Array(b, parameters[kind.is_complex]), _mask(original, parameters)
    return _deliver(b, kind, _reduce_line(original.name, kind, array, mask, None), parameters)


def _reduce_along(
    b: Builder, original: Original, result: Value, source: Value, dim: Value, *rest: Value
) -> None:
    array = Array(b, source)
    hand_over(b, original, array.holds(*WITHOUT_FLOATS), INERT)
    for code, part in (REALS | COMPLEXES).items():
        with b.when(array.holds(code)):
            kind, axis = Number(part, code in COMPLEXES), Axis(array, dim)
            totals = Array(b, result).allocate(axis.other_extents)
            with axis.lines() as line:
                total = _reduce_line(original.name, kind, array, _mask(original, rest), axis)
                kind.store(b, total, totals.element(line))
            b.ret()
    call_with_copies(b, original, RARE)


def _dot_product(b: Builder, original: Original, *parameters: Value) -> Value:
    kind = Number.named_by(original.name)
    x, y = (Array(b, each, rank=1) for each in parameters[kind.is_complex :][:2])
    total = kind.variable(b)
    with b.repeat(x.count) as index:
        left, right = (kind.convert(each, each.at(index)) for each in (x, y))
        kind.store(b, kind.load(b, total) + kind.multiply(left.conjugate(), right), total)
    return _deliver(b, kind, kind.load(b, total), parameters)


def _matmul(b: Builder, original: Original, result: Value, left: Value, right: Value, *rest: Value) -> None:
    kind, x, y = Number.named_by(original.name), Array(b, left), Array(b, right)
    # A vector on the left is a column that is transposed.
    is_vector = b.compare("eq", x.rank, 1)
    is_turned = number(I1, 1) if "Transpose" in original.name else is_vector
    rows, inner = (b.select(is_turned, x.extents[1 - n], x.extents[n]) for n in (0, 1))
    hand_over(b, original, b.compare("ne", inner, y.extents[0]), INERT)  # It only reports the error.
    columns = y.extents[1]
    products = Array(b, result).allocate(
        [b.select(is_vector, columns, rows), b.select(is_vector, 1, columns)]
    )
    with b.repeat(columns) as j, b.repeat(rows) as i:
        total = kind.variable(b)
        with b.repeat(inner) as k:
            factor = kind.convert(x, x.at(b.select(is_turned, k, i), b.select(is_turned, i, k)))
            kind.store(b, kind.load(b, total) + kind.multiply(factor, kind.convert(y, y.at(k, j))), total)
        kind.store(b, kind.load(b, total), products.element(b.add(i, b.mul(j, rows))))


def _transpose(b: Builder, original: Original, result: Value, source: Value, *position: Value) -> None:
    matrix = Array(b, source, rank=2)
    rows, columns = matrix.extents
    for _ in by_layout(b, original, matrix, only_plain=True):
        turned = Array(b, result).allocate([columns, rows])
        with b.repeat(rows) as i, b.repeat(columns) as j:
            turned.put(b.add(j, b.mul(i, columns)), matrix.at(i, j))


def _integer(array: Array, index: Value) -> Value:
    b, slot = array.b, array.b.local(I64, initial=0)
    for code, type_ in INTEGERS.items():
        with b.when(array.holds(code)):
            b.store(b.resize(b.load(type_, array.element(index)), I64, signed=True), slot)
    return b.load(I64, slot)


def _per_dimension(array: Array, vector: Value, defaults: Sequence[int]) -> list[Value]:
    """The integers of a vector that may be absent, and that has one for each dimension of an array."""
    b, slots = array.b, [array.b.local(I64, initial=default) for default in defaults]
    with b.when(is_set(b, vector)):
        integers = Array(b, vector, rank=1)
        for n, slot in enumerate(slots):
            with b.when(b.compare("ugt", array.rank, n)):
                b.store(_integer(integers, number(I64, n)), slot)
    return [b.load(I64, slot) for slot in slots]


def _reshape(
    b: Builder, original: Original, result: Value, source: Value, shape: Value, *rest: Value
) -> None:
    array, target, (padding, order) = Array(b, source), Array(b, result), rest[:2]
    numbers = range(1, arrays.MOST_DIMENSIONS + 1)
    extents = _per_dimension(target, shape, [1 for _ in numbers])

    def product(relation: str, dim: Value) -> Value:
        numbered = zip(numbers, extents, strict=True)
        return arrays.product(b, [b.select(b.compare(relation, dim, n), extent, 1) for n, extent in numbered])

    # The extent and the stride of each dimension, in the order in which they are filled.
    filled = [(product("eq", dim), product("ugt", dim)) for dim in _per_dimension(target, order, numbers)]
    for _ in by_layout(b, original, array, only_plain=True):
        reshaped = target.allocate(extents)
        with b.repeat(reshaped.count) as index:
            place, left = ZERO, index
            for extent, stride in filled:
                place = b.add(place, b.mul(b.binary("urem", left, extent), stride))
                left = b.binary("udiv", left, extent)
            place = b.select(is_set(b, order), place, index)
            for is_padding in either(
                b, b.binary("and", is_set(b, padding), b.compare("uge", index, array.count))
            ):
                origin = Array(b, padding) if is_padding else array
                step = b.binary("urem", b.sub(index, array.count), origin.count) if is_padding else index
                reshaped.put(place, origin.element(step))


def _spread(b: Builder, original: Original, result: Value, source: Value, dim: Value, *rest: Value) -> None:
    array, copies, dim = Array(b, source), b.intrinsic("smax", rest[0], 0), b.resize(dim, I64)
    extents = [
        b.select(b.compare("eq", dim, n), copies, b.select(b.compare("ugt", dim, n), own, earlier))
        for n, (own, earlier) in enumerate(zip(array.extents, [ONE, *array.extents], strict=False), 1)
    ]
    for _ in by_layout(b, original, array, only_plain=True):
        spread = Array(b, result).allocate(extents)
        axis = Axis(Array(b, result), dim)
        with axis.lines() as line, b.repeat(copies) as step:
            spread.put(axis.index(step), array.element(line))


def _shift(b: Builder, original: Original, result: Value, source: Value, shift: Value, *rest: Value) -> None:
    array, is_circular = Array(b, source), "Cshift" in original.name
    axis = Axis(array, ONE if "Vector" in original.name else rest[not is_circular])
    for _ in by_layout(b, original, array, only_plain=True):
        shifted = Array(b, result).allocate(array.extents)
        with axis.lines() as line, b.repeat(axis.extent) as step:
            origin = b.add(step, shift if shift.type is I64 else _integer(Array(b, shift), line))
            if is_circular:
                origin = b.binary(
                    "urem", b.add(b.binary("srem", origin, axis.extent), axis.extent), axis.extent
                )
            else:
                _put_boundary(shifted, axis.index(step), rest[0], line)
            with b.when(b.compare("ult", origin, axis.extent)):
                shifted.put(axis.index(step), array.element(axis.index(origin)))


def _put_boundary(shifted: Storage, index: Value, boundary: Value, line: Value) -> None:
    b = shifted.b
    b.clear(shifted.element(index), shifted.size)
    with b.when(is_set(b, boundary)):
        shifted.put(index, Array(b, boundary).element(line))


@contextmanager
def _selected(b: Builder, mask: Value, count: Value, taken: Value) -> Iterator[tuple[Value, Value]]:
    """A loop over the selected elements, counted in `taken`. Gives the index and the number of each."""
    b.store(ZERO, taken)
    with b.repeat(count) as index, where(b, mask, index):
        so_far = b.load(I64, taken)
        b.store(b.add(so_far, 1), taken)
        yield index, so_far


def _pack(b: Builder, original: Original, result: Value, source: Value, mask: Value, *rest: Value) -> None:
    array, taken, padding = Array(b, source), b.local(I64), rest[0]
    for _ in by_layout(b, original, array, only_plain=True):
        with _selected(b, mask, array.count, taken):
            pass
        with b.when(is_set(b, padding)):
            b.store(Array(b, padding, rank=1).count, taken)
        packed = Array(b, result).allocate([b.load(I64, taken)])
        with b.when(is_set(b, padding)):
            packed.gather(Array(b, padding, rank=1))
        with _selected(b, mask, array.count, taken) as (index, so_far):
            packed.put(so_far, array.element(index))


def _unpack(b: Builder, original: Original, result: Value, source: Value, mask: Value, *rest: Value) -> None:
    vector = Array(b, source, rank=1)
    for _ in by_layout(b, original, vector, only_plain=True):
        unpacked = Array(b, result).allocate(Array(b, mask).extents).gather(Array(b, rest[0]))
        with _selected(b, mask, unpacked.count, b.local(I64)) as (index, so_far):
            unpacked.put(index, vector.at(so_far))


def _transfer(
    b: Builder, original: Original, result: Value, source: Value, mold: Value, *rest: Value
) -> None:
    array, like, sized = Array(b, source), Array(b, mold), original.name.endswith("Size")
    length, is_array = b.mul(array.count, array.size), b.compare("ne", like.rank, 0)
    covering = b.binary("udiv", b.add(length, b.sub(like.size, 1)), b.intrinsic("umax", like.size, 1))
    count = b.intrinsic("smax", rest[-1], 0) if sized else b.select(is_array, covering, ONE)
    made = like.describe_as(result, ONE if sized else b.resize(is_array, I64)).allocate([count])
    packed = Storage(array, array.count).gather(array)
    b.copy(made.base, packed.base, b.intrinsic("umin", length, b.mul(count, like.size)))
    packed.free()


MODELS: dict[str, Model] = {
    "_FortranA((Sum|Product|Maxval|Minval)Real|Norm2_|Cpp(Sum|Product)Complex)[48]": _reduce,
    "_FortranA(Sum|Product|Maxval|Minval|Norm2)Dim": _reduce_along,
    "_FortranA(DotProductReal|CppDotProductComplex)[48]": _dot_product,
    "_FortranAMatmul(Transpose)?(?=.*(Real|Complex))(Integer[1248]|(Real|Complex)[48]){2}": _matmul,
    "_FortranATranspose": _transpose,
    "_FortranAReshape": _reshape,
    "_FortranASpread": _spread,
    "_FortranA(C|Eo)shift(Vector)?": _shift,
    "_FortranAPack": _pack,
    "_FortranAUnpack": _unpack,
    "_FortranATransfer(Size)?": _transfer,
}
