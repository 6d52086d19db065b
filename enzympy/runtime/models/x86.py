"""The SSE, AVX and AVX-512 intrinsics that treat lanes differently, in portable instructions."""

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import zero
from enzympy.ir.types import I1, I64, VOID
from enzympy.ir.values import Value
from enzympy.rules.terms import Term
from enzympy.runtime.models import Model, Original

GROUP = 16
"""Most instructions treat each so many bytes of a register apart."""


def _lanes(b: Builder, vector: Value) -> list[Value]:
    return [b.extract(vector, lane) for lane in range(vector.type.size // vector.type.scalar.size)]


def _groups(b: Builder, vector: Value) -> list[list[Value]]:
    lanes, count = _lanes(b, vector), GROUP // vector.type.scalar.size
    return [lanes[start : start + count] for start in range(0, len(lanes), count)]


def _is_on(b: Builder, mask: Value) -> Value:
    """A mask is the top bit of each lane."""
    if mask.type.scalar is I1:
        return mask
    return b.compare("slt", b.reinterpret(mask, mask.type.like(types.integer(8 * mask.type.scalar.size))), 0)


def _has_bit(b: Builder, immediate: Value, bit: int) -> Value:
    return b.cast("trunc", b.binary("lshr", immediate, bit), I1)


def extreme(b: Builder, which: str, first: Value, second: Value) -> Value:
    """x86's "max" or "min": the second operand wins a tie, and if either is NaN."""
    return b.select(b.compare("ogt" if which == "max" else "olt", first, second), first, second)


def _horizontal(b: Builder, original: Original, first: Value, second: Value) -> Value:
    combine = b.add if "hadd" in original.name else b.sub
    groups = zip(_groups(b, first), _groups(b, second), strict=True)
    lanes = [lane for left, right in groups for lane in left + right]
    return b.pack(first.type, list(map(combine, lanes[::2], lanes[1::2])))


def alternately_negated(b: Builder, term: Value) -> Value:
    count = term.type.size // term.type.scalar.size
    return b.shuffle((-Term(b, term)).value, term, [n + n % 2 * count for n in range(count)])


def _alternate(b: Builder, original: Original, *operands: Value) -> Value:
    """Subtracts the last operand in even lanes, and adds it in odd ones."""
    *factors, term = operands
    signed = alternately_negated(b, term)
    return b.intrinsic("fma", *factors, signed) if factors[1:] else b.add(factors[0], signed)


def _dot(b: Builder, original: Original, first: Value, second: Value, choice: Value) -> Value:
    results = []
    for products in _groups(b, b.mul(first, second)):
        terms = [b.select(_has_bit(b, choice, 4 + n), product, 0) for n, product in enumerate(products)]
        while terms[1:]:
            terms = list(map(b.add, terms[::2], terms[1::2]))
        results += [b.select(_has_bit(b, choice, n), terms[0], 0) for n in range(len(products))]
    return b.pack(first.type, results)


def _extreme_of_first(b: Builder, original: Original, first: Value, second: Value) -> Value:
    which = original.name.split(".")[-2]
    return b.replace(first, (0,), extreme(b, which, b.extract(first, 0), b.extract(second, 0)))


def _estimate_of_first(b: Builder, original: Original, vector: Value) -> Value:
    return b.replace(vector, (0,), b.extract(b.call(original.name[:-2] + "ps", vector.type, vector), 0))


def _round_first(b: Builder, original: Original, rest: Value, source: Value, mode: Value) -> Value:
    x = b.extract(source, 0)
    rounded = b.intrinsic("rint", x)
    for code, name in enumerate(["roundeven", "floor", "ceil", "trunc"]):
        rounded = b.select(b.compare("eq", b.binary("and", mode, 7), code), b.intrinsic(name, x), rounded)
    return b.replace(rest, (0,), rounded)


def _narrow_first(b: Builder, original: Original, rest: Value, source: Value) -> Value:
    return b.replace(rest, (0,), b.resize(b.extract(source, 0), types.FLOAT))


def _narrow(b: Builder, original: Original, source: Value) -> Value:
    narrow = b.resize(source, source.type.like(types.FLOAT))
    return b.shuffle(narrow, zero(narrow.type), range(4))


def _blend(b: Builder, original: Original, off: Value, on: Value, mask: Value) -> Value:
    return b.select(_is_on(b, mask), on, off)


def _permute(b: Builder, original: Original, source: Value, indices: Value) -> Value:
    scalar, picked = source.type.scalar, []
    is_grouped = "vpermilvar" in original.name
    count = (GROUP if is_grouped else source.type.size) // scalar.size
    for n, index in enumerate(_lanes(b, indices)):
        index = b.binary("lshr", index, 1) if is_grouped and scalar is types.DOUBLE else index
        lane = b.add(b.binary("and", index, count - 1), n - n % count)
        picked.append(b.emit("extractelement", scalar, source, lane))
    return b.pack(source.type, picked)


def _permute_two(b: Builder, original: Original, first: Value, indices: Value, second: Value) -> Value:
    count = 2 * first.type.size // first.type.scalar.size
    both, lanes = b.shuffle(first, second, range(count)), _lanes(b, b.binary("and", indices, count - 1))
    return b.pack(first.type, [b.emit("extractelement", first.type.scalar, both, lane) for lane in lanes])


def _load(b: Builder, original: Original, address: Value) -> Value:
    return b.load(original.declaration.result, address, 1)


def _masked_load(b: Builder, original: Original, address: Value, mask: Value) -> Value:
    type_ = original.declaration.result
    return b.call(f"llvm.masked.load.{types.mangled(type_)}.p0", type_, address, _is_on(b, mask), zero(type_))


def _masked_store(b: Builder, original: Original, address: Value, mask: Value, vector: Value) -> None:
    b.call(f"llvm.masked.store.{types.mangled(vector.type)}.p0", VOID, vector, address, _is_on(b, mask))


def _gather(
    b: Builder, original: Original, kept: Value, base: Value, indices: Value, mask: Value, scale: Value
) -> Value:
    lanes, is_on = [], _is_on(b, mask)
    for n, (lane, index) in enumerate(zip(_lanes(b, kept), _lanes(b, indices), strict=False)):
        slot = b.local(lane.type)
        b.store(lane, slot)
        with b.when(b.extract(is_on, n)):
            offset = b.mul(b.resize(index, I64, signed=True), b.resize(scale, I64))
            b.store(b.load(lane.type, b.index(base, offset), 1), slot)
        lanes.append(b.load(lane.type, slot))
    return b.pack(kept.type, lanes + [zero(kept.type.scalar)] * (len(_lanes(b, kept)) - len(lanes)))


def _scatter(
    b: Builder, original: Original, base: Value, mask: Value, indices: Value, vector: Value, scale: Value
) -> None:
    for n, (lane, index) in enumerate(zip(_lanes(b, vector), _lanes(b, indices), strict=False)):
        with b.when(b.extract(mask, n)):
            b.store(lane, b.index(base, b.mul(b.resize(index, I64, signed=True), b.resize(scale, I64))), 1)


_INSTRUCTIONS: dict[str, Model] = {
    r"h(add|sub)\.p[sd]": _horizontal,
    r"addsub\.p[sd]|(?<=fma\.)vfmaddsub\.p[sd]": _alternate,
    r"dp\.?p[sd]": _dot,
    r"(max|min)\.s[sd]": _extreme_of_first,
    r"(rcp|rsqrt)\.ss": _estimate_of_first,
    r"round\.s[sd]": _round_first,
    r"cvtsd2ss": _narrow_first,
    r"cvt\.?pd2\.?ps": _narrow,
    r"blendv\.?p[sd]": _blend,
    r"vpermilvar\.p[sd]|permps|permd|permvar\.[sd][fi]": _permute,
    r"vpermi2var\.(p[sd]|[dq])": _permute_two,
    r"ldu\.dq": _load,
    r"maskload\.\w+": _masked_load,
    r"maskstore\.\w+": _masked_store,
    r"gather\.[dq]\.\w+|mask\.gather(\.[dq]p[sd]|3[sd]iv\d\.[sd]f)": _gather,
    r"mask\.scatter(\.[dq]p[sd]|[sd]iv\d\.[sd]f)": _scatter,
}
MODELS = {rf"llvm\.x86\.\w+\.({name})(\.128|\.256|\.512)?": model for name, model in _INSTRUCTIONS.items()}
