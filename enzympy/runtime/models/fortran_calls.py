"""Calls of flang's real run-time library from models.

The library gets copies of the descriptors. As the program's own then never escape, LLVM can work
out their ranks and types, and keeps only the matching part of each model.
"""

import re

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.types import I8, I64, PTR
from enzympy.ir.values import Value
from enzympy.rules.library import INERT
from enzympy.runtime.models import Model, Original
from enzympy.runtime.models.fortran_arrays import EXTRA, MOST_DIMENSIONS, RANK, limit_rank

# The parameters that are descriptors which a function changes, and those which it only reads.
_QUERIES = {
    "IsContiguous(UpTo)?|Size(Dim)?|LboundDim": ((), (0,)),
    "ioOutputDescriptor": ((), (1,)),
    r"(Max|Min|Find)loc\w*": ((0,), (1,)),
}
_DESCRIPTORS = _QUERIES | {
    "Initialize|Destroy.*|RandomNumber": ((), (0,)),
    "ioInputDescriptor": ((), (1,)),
    "(Allocatable|Pointer)(Allocate|Deallocate)": ((0,), ()),
    "MoveAlloc": ((0, 1), ()),
    "Matmul.*|Reshape|Cshift|Eoshift|Pack": ((0,), (1, 2)),
    "Unpack": ((0,), (1, 2, 3)),
    "Assign.*|Allocatable(AllocateSource|ApplyMold)|.*Dim|Transpose|Spread|.*shiftVector": ((0,), (1,)),
}


def _copy(b: Builder, target: Value, source: Value) -> None:
    def words(first: int, *kinds: types.Type) -> None:
        for n, kind in enumerate(kinds, first):
            b.store(b.load(kind, b.index(source, n, I64)), b.index(target, n, I64))

    rank = b.load(I8, b.index(source, RANK))
    has_table = b.cast("trunc", b.load(I8, b.index(source, EXTRA)), types.I1)
    words(0, PTR, I64)
    b.copy(b.index(target, 2, I64), b.index(source, 2, I64), 8)
    limit_rank(b, rank)
    done = b.new_block()
    for n in range(MOST_DIMENSIONS + 1):
        with b.when(b.compare("eq", rank, n)):
            with b.when(has_table):
                words(3 + 3 * n, PTR)
            b.jump(done)
        words(3 + 3 * n, I64, I64, I64)
    b.jump(done)
    b.at_end(done)


def call_with_copies(b: Builder, original: Original, mark: str = INERT) -> Value:
    name, arguments = original.name.removeprefix("_FortranA"), list[Value](b.block.function.parameters)
    changed, read = next(found for pattern, found in _DESCRIPTORS.items() if re.fullmatch(pattern, name))
    for n in (*changed, *read):
        arguments[n] = b.local(types.array(5 + 3 * (MOST_DIMENSIONS + 1), I64))
        _copy(b, arguments[n], b.block.function.parameters[n])
    result = original.call(b, *arguments, suffix=mark)
    for n in changed:
        _copy(b, b.block.function.parameters[n], arguments[n])
    return result


def hand_over(b: Builder, original: Original, condition: Value, mark: str) -> None:
    """Leave some cases to the real function."""
    with b.when(condition):
        result = call_with_copies(b, original, mark)
        b.ret(result if result.type.size else None)


def _query(b: Builder, original: Original, *parameters: Value) -> Value:
    return call_with_copies(b, original)


MODELS: dict[str, Model] = {f"_FortranA({'|'.join(_QUERIES)})": _query}
