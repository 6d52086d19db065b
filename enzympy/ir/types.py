"""LLVM types, laid out as on 64-bit targets. Equal types are the same object."""

from collections.abc import Iterator
from functools import cache

Path = tuple[int, ...]
"""Indices that lead into an aggregate or vector."""


class Type:
    def __init__(self, text: str, size: int = 0, align: int = 1) -> None:
        self.text = text
        self.size = size
        """Bytes that a load or store touches."""
        self.align = align
        self.stride = round_up(size, align)
        """Bytes from one element of an array to the next."""
        self.scalar: Type = self
        """The element of a vector; any other type itself."""

    def __repr__(self) -> str:
        return self.text

    def member(self, index: int) -> tuple[int, "Type"]:
        """The offset and type of one member."""
        raise TypeError(f"{self} has no members")

    def at(self, path: Path) -> tuple[int, "Type"]:
        offset, inner = 0, self
        for index in path:
            step, inner = inner.member(index)
            offset += step
        return offset, inner

    def leaves(self, path: Path = (), offset: int = 0) -> Iterator[tuple[Path, int, "Type"]]:
        """The path, offset and type of each scalar or vector inside."""
        if isinstance(self, StructType | ArrayType):
            for index in range(self.count):
                step, inner = self.member(index)
                yield from inner.leaves((*path, index), offset + step)
        elif self.size:
            yield path, offset, self

    def like(self, scalar: "Type") -> "Type":
        """`scalar`, or a vector of it if this is a vector."""
        return vector(self.count, scalar) if isinstance(self, VectorType) else scalar

    @property
    def is_aggregate(self) -> bool:
        return isinstance(self, StructType | ArrayType)

    @property
    def is_float(self) -> bool:
        return isinstance(self.scalar, FloatType)

    @property
    def is_pointer(self) -> bool:
        return isinstance(self.scalar, PointerType)

    @property
    def is_integer(self) -> bool:
        return isinstance(self.scalar, IntType)


class NumberType(Type):
    def __init__(self, text: str, bits: int) -> None:
        size = (bits + 7) // 8
        super().__init__(text, size, min(_power_of_two(size), 16))
        self.bits = bits


class IntType(NumberType):
    pass


class FloatType(NumberType):
    def __init__(self, text: str, bits: int, exponent_bits: int, suffix: str) -> None:
        super().__init__(text, bits)
        self.exponent_bits = exponent_bits
        self.mantissa_bits = bits - exponent_bits - 1
        self.suffix = suffix
        """Its name in overloaded intrinsics."""


class PointerType(Type):
    pass


class SequenceType(Type):
    count: int
    element: Type

    def member(self, index: int) -> tuple[int, Type]:
        return index * self.element.stride, self.element


class VectorType(SequenceType):
    def __init__(self, count: int, element: Type) -> None:
        size = (count * (element.bits if isinstance(element, NumberType) else 64) + 7) // 8
        super().__init__(f"<{count} x {element}>", size, _power_of_two(size))
        self.count, self.element, self.scalar = count, element, element


class ArrayType(SequenceType):
    def __init__(self, count: int, element: Type) -> None:
        super().__init__(f"[{count} x {element}]", count * element.stride, element.align)
        self.count, self.element = count, element


class StructType(Type):
    def __init__(self, fields: tuple[Type, ...], packed: bool, name: str) -> None:
        self.fields, self.count = fields, len(fields)
        self.offsets = []
        end, align = 0, 1
        for field in fields:
            field_align = 1 if packed else field.align
            self.offsets.append(round_up(end, field_align))
            end, align = self.offsets[-1] + field.stride, max(align, field_align)
        body = "{ " + ", ".join(field.text for field in fields) + " }" if fields else "{}"
        super().__init__(name or (f"<{body}>" if packed else body), round_up(end, align), align)

    def member(self, index: int) -> tuple[int, Type]:
        return self.offsets[index], self.fields[index]


def round_up(size: int, align: int) -> int:
    return -(-size // align) * align


def _power_of_two(size: int) -> int:
    return 1 << max(size - 1, 0).bit_length()


@cache
def integer(bits: int) -> IntType:
    return IntType(f"i{bits}", bits)


@cache
def pointer(text: str) -> PointerType:
    return PointerType(text, 8, 8)


@cache
def vector(count: int, element: Type) -> VectorType:
    return VectorType(count, element)


@cache
def array(count: int, element: Type) -> ArrayType:
    return ArrayType(count, element)


_struct = cache(StructType)


def struct(*fields: Type, packed: bool = False, name: str = "") -> StructType:
    return _struct(fields, packed, name)


@cache
def opaque(text: str) -> Type:
    """A type without a size, such as `void` or `metadata`."""
    return Type(text)


def mangled(type_: Type) -> str:
    """The spelling of a type in the name of an overloaded intrinsic."""
    if isinstance(type_, VectorType):
        return f"v{type_.count}{mangled(type_.element)}"
    if isinstance(type_, FloatType):
        return type_.suffix
    return "p0" if type_ is PTR else type_.text


VOID, METADATA, PTR = opaque("void"), opaque("metadata"), pointer("ptr")
I1, I8, I16, I32, I64 = (integer(bits) for bits in (1, 8, 16, 32, 64))
FLOATS = HALF, BFLOAT, FLOAT, DOUBLE, FP80, FP128 = (
    FloatType("half", 16, 5, "f16"),
    FloatType("bfloat", 16, 8, "bf16"),
    FloatType("float", 32, 8, "f32"),
    FloatType("double", 64, 11, "f64"),
    FloatType("x86_fp80", 80, 15, "f80"),
    FloatType("fp128", 128, 15, "f128"),
)
