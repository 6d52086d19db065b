"""What an MLIR type is to differentiation, and how its values are held in our IR."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar

from xdsl.dialects import builtin
from xdsl.ir import Attribute
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
)

from enzympy.diagnostics import EnzympyError
from enzympy.ir import types
from enzympy.ir.constants import literal, number, zero
from enzympy.ir.types import I64, PTR, Type
from enzympy.ir.values import Constant, Value
from enzympy.mlir.arrays import Array, Formula, Item, View, allocate, as_array, dense
from enzympy.mlir.emitter import ONE, Emitter, index
from enzympy.mlir.syntax.attributes import FLOATS, LLVMType

Extents = tuple[int | None, ...]
"""None stands for what is only known at run time."""


class Kind:
    is_mutable: ClassVar[bool] = False
    """The derivative of a mutable value lives in a shadow that the caller passes and that is updated."""

    @property
    def has_derivative(self) -> bool:
        raise NotImplementedError

    def zero(self, b: Emitter, like: Item) -> Item:
        raise NotImplementedError

    def sum(self, b: Emitter, left: Item, right: Item) -> Item:
        raise NotImplementedError

    def conjugate(self, b: Emitter, item: Item) -> Item:
        raise NotImplementedError

    def size(self, b: Emitter, item: Item) -> Value:
        """In bytes."""
        raise NotImplementedError

    def batched(self, shape: Extents) -> "Shaped":
        """The type with these dimensions in front."""
        raise NotImplementedError

    def shadow(self, width: int) -> "Kind":
        return self if width == 1 else self.batched((width,))

    def clear(self, b: Emitter, memory: View) -> None:
        """Zero a value in the place where it is stored."""
        memory.fill(b, Formula(memory.element, memory.sizes, lambda _: zero(memory.element)))

    # A value is passed around as a few values of our IR, its parts.

    @property
    def parts(self) -> list[Type]:
        raise NotImplementedError

    def split(self, item: Item) -> list[Value]:
        raise NotImplementedError

    def join(self, b: Emitter, parts: Iterator[Value]) -> Item:
        raise NotImplementedError

    def fit(self, b: Emitter, item: Item) -> Item:
        """Check that the item can have this type, and give it the extents that the type states."""
        raise NotImplementedError


@dataclass(frozen=True)
class Scalar(Kind):
    text: str
    type: Type

    def __str__(self) -> str:
        return self.text

    @property
    def has_derivative(self) -> bool:
        return any(leaf.is_float or leaf.is_pointer for _, _, leaf in self.type.leaves())

    def constant(self, value: Any) -> Constant:
        raise EnzympyError(f"a constant cannot have the type {self}")

    def zero(self, b: Emitter, like: Item) -> Value:
        return zero(self.type)

    def sum(self, b: Emitter, left: Item, right: Item) -> Value:
        return b.add(self.fit(b, left), self.fit(b, right))

    def conjugate(self, b: Emitter, item: Item) -> Value:
        return self.fit(b, item)

    def size(self, b: Emitter, item: Item) -> Value:
        return index(self.type.stride)

    def batched(self, shape: Extents) -> "Shaped":
        return Tensor(self, shape)

    @property
    def parts(self) -> list[Type]:
        return [self.type]

    def split(self, item: Item) -> list[Value]:
        assert isinstance(item, Value)
        return [item]

    def join(self, b: Emitter, parts: Iterator[Value]) -> Value:
        return next(parts)

    def fit(self, b: Emitter, item: Item) -> Value:
        if not isinstance(item, Value) or item.type is not self.type:
            raise EnzympyError(f"the value cannot have the type {self}")
        return item


class Integer(Scalar):
    def constant(self, value: Any) -> Constant:
        return number(self.type, value) if isinstance(value, int) else super().constant(value)


class Float(Scalar):
    def constant(self, value: Any) -> Constant:
        """LLVM takes the bits of a double for each of our types, and this keeps the sign of zero."""
        if not isinstance(value, float):
            return super().constant(value)
        return literal(self.type, "0x" + struct.pack(">d", value).hex().upper())


@dataclass(frozen=True)
class Complex(Scalar):
    real: Float

    def constant(self, value: Any) -> Constant:
        if not isinstance(value, list | tuple) or len(value) != 2:
            return super().constant(value)
        return literal(self.type, "{{ {!r}, {!r} }}".format(*map(self.real.constant, value)))

    def sum(self, b: Emitter, left: Item, right: Item) -> Value:
        first, second = self.fit(b, left), self.fit(b, right)
        return b.pack(self.type, [b.add(b.extract(first, n), b.extract(second, n)) for n in (0, 1)])

    def conjugate(self, b: Emitter, item: Item) -> Value:
        whole = self.fit(b, item)
        return b.replace(whole, (1,), b.emit("fneg", self.real.type, b.extract(whole, 1)))


class Pointer(Scalar):
    """An `!llvm.ptr`, a function, or an aggregate that holds a pointer."""

    is_mutable = True


class Unranked(Pointer):
    """A rank and the address of a descriptor, as printing functions take them."""


@dataclass(frozen=True)
class Shaped(Kind):
    element: Scalar
    shape: Extents

    def _text(self) -> str:
        return "".join(f"{_spelled(size)}x" for size in self.shape) + self.element.text

    @property
    def has_derivative(self) -> bool:
        return self.element.has_derivative

    def sum(self, b: Emitter, left: Item, right: Item) -> Array:
        first, second = as_array(left), as_array(right)
        return Formula(
            first.element, first.sizes, lambda at: self.element.sum(b, first.at(b, at), second.at(b, at))
        )

    def conjugate(self, b: Emitter, item: Item) -> Array:
        array = as_array(item)
        return Formula(array.element, array.sizes, lambda at: self.element.conjugate(b, array.at(b, at)))

    def size(self, b: Emitter, item: Item) -> Value:
        return b.product([*as_array(item).sizes, index(self.element.type.stride)])

    def sizes(self, dynamic: Iterator[Value]) -> list[Value]:
        return _filled(self.shape, dynamic)

    def fit(self, b: Emitter, item: Item) -> Array:
        if not isinstance(item, Array) or (item.element, len(item.sizes)) != (
            self.element.type,
            len(self.shape),
        ):
            raise EnzympyError(f"the value cannot have the type {self}")
        sizes = _stated(self.shape, item.sizes)
        item.require_shape(b, sizes, f"the sizes differ from those of {self}")
        return replace(item, sizes=sizes)


class Tensor(Shaped):
    """Its parts are the address of its elements, which lie row by row, and its dynamic sizes."""

    def __str__(self) -> str:
        return f"tensor<{self._text()}>"

    def zero(self, b: Emitter, like: Item) -> View:
        fresh = allocate(b, self.element.type, as_array(like).sizes)
        b.clear(fresh.data, self.size(b, fresh))
        return fresh

    def batched(self, shape: Extents) -> Shaped:
        return Tensor(self.element, shape + self.shape)

    @property
    def parts(self) -> list[Type]:
        return [PTR, *[I64] * self.shape.count(None)]

    def split(self, item: Item) -> list[Value]:
        assert isinstance(item, View)
        return [item.data, *_dynamic(self.shape, item.sizes)]

    def join(self, b: Emitter, parts: Iterator[Value]) -> View:
        data = next(parts)
        return dense(b, self.element.type, self.sizes(parts), data, data)


@dataclass(frozen=True)
class MemRef(Shaped):
    """Its parts are the address of its first element, its allocation, and its dynamic extents."""

    strides: Extents
    offset: int | None
    is_mutable = True

    @staticmethod
    def plain(element: Scalar, shape: Extents) -> "MemRef":
        strides: list[int | None] = [1]
        for size in reversed(shape):
            strides.insert(0, None if size is None or strides[0] is None else size * strides[0])
        return MemRef(element, shape, tuple(strides[1:]), 0)

    @property
    def is_plain(self) -> bool:
        return self == MemRef.plain(self.element, self.shape)

    def __str__(self) -> str:
        offset = f", offset: {_spelled(self.offset)}" * (self.offset != 0)
        layout = f", strided<[{', '.join(map(_spelled, self.strides))}]{offset}>"
        return f"memref<{self._text()}{layout * (not self.is_plain)}>"

    def zero(self, b: Emitter, like: Item) -> View:
        """It has the strides of `like`, as a shadow must."""
        assert isinstance(like, View)
        last = b.plus(like.offset, b.dot([b.plus(size, index(-1)) for size in like.sizes], like.strides))
        memory = allocate(b, like.element, [b.intrinsic("smax", b.plus(last, ONE), 0)])
        fresh = memory.moved(b, like.offset, like.sizes, like.strides)
        self.clear(b, fresh)
        return fresh

    def batched(self, shape: Extents) -> Shaped:
        if self.is_plain:
            return MemRef.plain(self.element, shape + self.shape)
        return MemRef(self.element, shape + self.shape, (None,) * len(shape) + self.strides, None)

    @property
    def _extents(self) -> Extents:
        return (self.offset, *self.shape, *self.strides)

    @property
    def parts(self) -> list[Type]:
        return [PTR, PTR, *[I64] * self._extents.count(None)]

    def split(self, item: Item) -> list[Value]:
        assert isinstance(item, View)
        return [
            item.data,
            item.allocation,
            *_dynamic(self._extents, [item.offset, *item.sizes, *item.strides]),
        ]

    def join(self, b: Emitter, parts: Iterator[Value]) -> View:
        data, allocation, (offset,) = next(parts), next(parts), _filled((self.offset,), parts)
        return View(
            self.element.type, self.sizes(parts), _filled(self.strides, parts), data, allocation, offset
        )

    def fit(self, b: Emitter, item: Item) -> View:
        view = super().fit(b, item)
        assert isinstance(view, View)
        strides, (offset,) = _stated(self.strides, view.strides), _stated((self.offset,), [view.offset])
        view.require_strides(b, strides, f"the strides differ from those of {self}")
        return replace(view, strides=strides, offset=offset)


def _spelled(extent: int | None) -> str:
    return "?" if extent is None else str(extent)


def _filled(extents: Extents, dynamic: Iterator[Value]) -> list[Value]:
    return [next(dynamic) if extent is None else index(extent) for extent in extents]


def _dynamic(extents: Extents, values: Sequence[Value]) -> list[Value]:
    return [value for extent, value in zip(extents, values, strict=True) if extent is None]


def _stated(extents: Extents, values: Sequence[Value]) -> list[Value]:
    return _filled(extents, iter(_dynamic(extents, values)))


def parts_of(kinds: Sequence[Kind]) -> list[Type]:
    return [part for kind in kinds for part in kind.parts]


def split_all(kinds: Sequence[Kind], items: Sequence[Item]) -> list[Value]:
    return [part for kind, item in zip(kinds, items, strict=True) for part in kind.split(item)]


def join_all(b: Emitter, kinds: Sequence[Kind], parts: Sequence[Value]) -> list[Item]:
    remaining = iter(parts)
    return [kind.join(b, remaining) for kind in kinds]


def spelled(kinds: Sequence[Kind]) -> str:
    return f"({', '.join(map(str, kinds))})"


INDEX, BOOLEAN = Integer("index", I64), Integer("i1", types.I1)


@cache
def kind_of(type_: Attribute) -> Kind:
    match type_:
        case builtin.IndexType():
            return INDEX
        case builtin.IntegerType() if type_.bitwidth:
            return Integer(str(type_), types.integer(type_.bitwidth))
        case builtin.ComplexType() if isinstance(real := kind_of(type_.element_type), Float):
            return Complex(str(type_), types.struct(real.type, real.type), real)
        case builtin.FunctionType():
            return Pointer(str(type_), PTR)
        case LLVMType(data=held) if held is not types.VOID:
            holds_pointer = any(leaf.is_pointer for _, _, leaf in held.leaves())
            return (Pointer if holds_pointer else Scalar)(f"!llvm.{held}", held)
        case builtin.UnrankedMemRefType() | builtin.UnrankedTensorType():
            return Unranked(str(type_), types.struct(I64, PTR))
        case builtin.TensorType() | builtin.MemRefType():
            return _shaped(type_)
    if str(type_) not in FLOATS:
        raise EnzympyError(f"the type `{type_}` is not supported")
    return Float(str(type_), FLOATS[str(type_)])


def _shaped(type_: builtin.TensorType[Any] | builtin.MemRefType[Any]) -> Shaped:
    element, shape = kind_of(type_.element_type), tuple(None if n < 0 else n for n in type_.get_shape())
    layout = type_.encoding if isinstance(type_, builtin.TensorType) else type_.layout
    if isinstance(element, Scalar):
        match layout:
            case builtin.NoneAttr():
                return (Tensor if isinstance(type_, builtin.TensorType) else MemRef.plain)(element, shape)
            case builtin.StridedLayoutAttr():
                return MemRef(element, shape, tuple(layout.get_strides()), layout.get_offset())
            case builtin.AffineMapAttr(data=mapping) if mapping == mapping.identity(len(shape)):
                return MemRef.plain(element, shape)
            case builtin.AffineMapAttr(data=mapping) if len(mapping.results) == 1:
                if (terms := _linear(mapping.results[0])) is not None:
                    return MemRef(
                        element, shape, tuple(terms.get(n, 0) for n in range(len(shape))), terms.get(-1, 0)
                    )
    raise EnzympyError(f"the type `{type_}` is not supported")


def _linear(expression: AffineExpr) -> dict[int, int | None] | None:
    """The factor of each dimension, and under -1 the constant term."""
    if not isinstance(expression, AffineBinaryOpExpr):
        if isinstance(expression, AffineDimExpr):
            return {expression.position: 1}
        return {-1: expression.value if isinstance(expression, AffineConstantExpr) else None}
    left, right = _linear(expression.lhs), _linear(expression.rhs)
    if left is None or right is None:
        return None
    if expression.kind is AffineBinaryOpKind.Add:
        pairs = {key: (left.get(key, 0), right.get(key, 0)) for key in left | right}
        return {key: None if x is None or y is None else x + y for key, (x, y) in pairs.items()}
    terms, factors = (right, left) if left.keys() == {-1} else (left, right)
    if expression.kind is not AffineBinaryOpKind.Mul or factors.keys() != {-1}:
        return None
    return {key: None if x is None or (y := factors[-1]) is None else x * y for key, x in terms.items()}
