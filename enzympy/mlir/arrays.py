"""Tensors and memrefs while they are translated: memory with strides, or a formula for the elements."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from enzympy.diagnostics import EnzympyError
from enzympy.ir.constants import integer_of, literal
from enzympy.ir.types import PTR, VOID, Type
from enzympy.ir.values import Value
from enzympy.mlir.emitter import ONE, ZERO, Emitter, index

NOT_ALLOCATED = literal(PTR, "inttoptr (i64 3735928559 to ptr)")
"""What MLIR gives as the allocation of a global."""


@dataclass
class Array:
    element: Type
    sizes: list[Value]

    def at(self, b: Emitter, indices: Sequence[Value]) -> Value:
        raise NotImplementedError

    def stored(self, b: Emitter) -> "View":
        """A copy in memory of its own, row by row."""
        copy = allocate(b, self.element, self.sizes)
        copy.fill(b, self)
        return copy

    def require_shape(self, b: Emitter, sizes: Sequence[Value], reason: str) -> None:
        if len(sizes) != len(self.sizes):
            raise EnzympyError(f"{reason}: the ranks are {len(self.sizes)} and {len(sizes)}")
        for own, other in zip(self.sizes, sizes, strict=True):
            b.require_equal(own, other, reason)


@dataclass
class Formula(Array):
    """Its elements are computed where they are read, which fuses a chain of operations into one loop."""

    compute: Callable[[Sequence[Value]], Value] | None
    """None if the elements are undefined."""

    def __post_init__(self) -> None:
        self._computed: dict[object, Value] = {}

    def at(self, b: Emitter, indices: Sequence[Value]) -> Value:
        if (key := (b.block, *indices)) not in self._computed:
            self._computed[key] = self.compute(indices) if self.compute else literal(self.element, "undef")
        return self._computed[key]


@dataclass
class View(Array):
    strides: list[Value]
    data: Value
    """The address of the first element."""
    allocation: Value
    offset: Value = ZERO
    """In elements, from what MLIR calls the aligned pointer to `data`."""

    def address(self, b: Emitter, indices: Sequence[Value]) -> Value:
        if len(indices) != len(self.sizes):
            raise EnzympyError(f"the rank is {len(self.sizes)}, but there are {len(indices)} indices")
        return b.index(self.data, b.dot(indices, self.strides), self.element, "inbounds")

    def at(self, b: Emitter, indices: Sequence[Value]) -> Value:
        return b.load(self.element, self.address(b, indices), self.element.align)

    def put(self, b: Emitter, indices: Sequence[Value], value: Value) -> None:
        if value.type is not self.element:
            raise EnzympyError("the value does not have the type of the elements")
        b.store(value, self.address(b, indices), self.element.align)

    def fill(self, b: Emitter, source: Array) -> None:
        if not isinstance(source, Formula) or source.compute:
            b.for_each(self.sizes, lambda indices: self.put(b, indices, source.at(b, indices)))

    def aligned(self, b: Emitter) -> Value:
        return b.index(self.data, b.times(self.offset, index(-1)), self.element)

    def moved(self, b: Emitter, elements: Value, sizes: list[Value], strides: list[Value]) -> "View":
        data, offset = b.index(self.data, elements, self.element), b.plus(self.offset, elements)
        return replace(self, sizes=sizes, strides=strides, data=data, offset=offset)

    def row(self, b: Emitter, indices: Sequence[Value]) -> "View":
        """What is left when the first indices are fixed."""
        fixed = len(indices)
        return self.moved(b, b.dot(indices, self.strides[:fixed]), self.sizes[fixed:], self.strides[fixed:])

    def require_strides(self, b: Emitter, strides: Sequence[Value], reason: str) -> None:
        """Those of dimensions with a single element do not matter."""
        for size, own, other in zip(self.sizes, self.strides, strides, strict=True):
            if own is not other and (known := integer_of(size)) not in (0, 1):
                b.require_equal(own, other, reason, None if known else b.compare("sgt", size, 1))

    def free(self, b: Emitter) -> None:
        b.call("free", VOID, self.allocation)


Item = Value | Array
"""What an MLIR value is translated to."""


def as_array(item: Item) -> Array:
    """A scalar is an array of rank 0."""
    return item if isinstance(item, Array) else Formula(item.type, [], lambda _: item)


def row_major(b: Emitter, sizes: Sequence[Value]) -> list[Value]:
    strides = [ONE] * len(sizes)
    for dimension in reversed(range(len(sizes) - 1)):
        strides[dimension] = b.times(strides[dimension + 1], sizes[dimension + 1])
    return strides


def dense(b: Emitter, element: Type, sizes: Sequence[Value], data: Value, allocation: Value) -> View:
    return View(element, list(sizes), row_major(b, sizes), data, allocation)


def allocate(b: Emitter, element: Type, sizes: Sequence[Value], alignment: int = 0) -> View:
    size = b.product([*sizes, index(element.stride)])
    if alignment > 16:  # More than `malloc` promises.
        rounded = b.binary("and", b.plus(size, index(alignment - 1)), -alignment)
        memory = b.call("aligned_alloc", PTR, alignment, rounded)
    else:
        memory = b.call("malloc", PTR, size)
    memory.flags = "noalias"
    return dense(b, element, sizes, memory, memory)
