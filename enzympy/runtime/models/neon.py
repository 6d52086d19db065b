"""The NEON intrinsics that combine or interleave lanes, in portable instructions."""

from enzympy.ir.builder import Builder
from enzympy.ir.types import StructType, Type
from enzympy.ir.values import Value
from enzympy.runtime.models import Model, Original


def _count(vector: Type) -> int:
    return vector.size // vector.scalar.size


def _pairwise(b: Builder, original: Original, first: Value, second: Value) -> Value:
    even, odd = (b.shuffle(first, second, range(start, 2 * _count(first.type), 2)) for start in (0, 1))
    _, _, _, operation, overload = original.name.split(".")
    if operation == "faddp":
        return b.add(even, odd)
    return b.call(f"llvm.aarch64.neon.{operation.removesuffix('p')}.{overload}", first.type, even, odd)


def _place(b: Builder, original: Original, start: Value, vectors: list[Type], which: int, lane: int) -> Value:
    operation, vector = original.name.split(".")[3], vectors[which]
    if "x" in operation:
        index = which * _count(vector) + lane
    else:
        index = which if operation.endswith("r") else lane * len(vectors) + which
    return b.index(start, index, vector.scalar)


def _load(b: Builder, original: Original, start: Value) -> Value:
    result = original.declaration.result
    assert isinstance(result, StructType)
    vectors, loaded = list(result.fields), []
    for which, vector in enumerate(vectors):
        places = (_place(b, original, start, vectors, which, lane) for lane in range(_count(vector)))
        loaded.append(b.pack(vector, [b.load(vector.scalar, place) for place in places]))
    return b.pack(result, loaded)


def _store(b: Builder, original: Original, *operands: Value) -> None:
    *stored, start = operands
    vectors = [vector.type for vector in stored]
    for which, vector in enumerate(stored):
        for lane in range(_count(vector.type)):
            b.store(b.extract(vector, lane), _place(b, original, start, vectors, which, lane))


MODELS: dict[str, Model] = {
    r"llvm\.aarch64\.neon\.f(add|max|min)(nm)?p\.v\w+": _pairwise,
    r"llvm\.aarch64\.neon\.ld(1x[234]|[234]r?)\.v.*": _load,
    r"llvm\.aarch64\.neon\.st(1x)?[234]\.v.*": _store,
}
