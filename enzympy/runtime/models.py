"""Bodies for library functions whose derivative is easiest to get by differentiating a simple version."""

import re
from collections.abc import Callable

from enzympy.ir import types
from enzympy.ir.builder import Builder, start_function
from enzympy.ir.constants import number
from enzympy.ir.module import Module
from enzympy.ir.types import I32, I64, PTR, VOID
from enzympy.ir.values import Function, Value
from enzympy.rules.terms import Term, libm_name
from enzympy.runtime.helpers import helper, is_null, is_set

CAPACITY = "enzympy.capacity"
Model = Callable[..., Value | None]


def _capacity(b: Builder, block: Value) -> Value:
    """The bytes that a block from `malloc` has room for. The sweeps limit it to what its shadow has."""
    with helper(b.module, "capacity", I64, [PTR], "nounwind") as made:
        if body := made.builder:
            query = "malloc_size" if "apple" in b.module.triple else "malloc_usable_size"
            body.ret(body.call(query, I64, *made.parameters))
    return b.call(CAPACITY, I64, block)


def _realloc(b: Builder, name: str, old: Value, size: Value) -> Value:
    with b.when(is_null(b, old)):
        b.ret(b.call("malloc", PTR, size))
    with b.when(b.compare("eq", size, 0)):
        b.call("free", VOID, old)
        b.ret(0)
    room = _capacity(b, old)
    with b.when(b.compare("ule", size, room)):
        b.ret(old)
    # Growing by half keeps a buffer that is extended bit by bit from being copied each time.
    new = b.call("malloc", PTR, b.intrinsic("umax", size, b.add(room, b.binary("lshr", room, 1))))
    with b.when(is_set(b, new)):
        b.copy(new, old, room)
        b.call("free", VOID, old)
    return new


def _rust_realloc(b: Builder, name: str, old: Value, old_size: Value, align: Value, size: Value) -> Value:
    def sibling(verb: str) -> str:
        return name.replace("14___rust_realloc", f"{len(verb) + 7}___rust_realloc").replace("realloc", verb)

    new = b.call(sibling("alloc"), PTR, size, align)
    with b.when(is_set(b, new)):
        b.copy(new, old, b.intrinsic("umin", old_size, size))
        b.call(sibling("dealloc"), VOID, old, old_size, align)
    return new


def _posix_memalign(b: Builder, name: str, result: Value, align: Value, size: Value) -> Value:
    whole = b.binary("and", b.add(size, b.sub(align, 1)), b.binary("sub", 0, align))
    block = b.call("aligned_alloc", PTR, align, whole)
    b.store(block, result)
    return b.select(is_null(b, block), number(I32, 12), 0)  # ENOMEM


def _sincos(b: Builder, name: str, x: Value, sine: Value, cosine: Value) -> None:
    b.store(Term(b, x).sin().value, sine)
    b.store(Term(b, x).cos().value, cosine)


def _modf(b: Builder, name: str, x: Value, whole: Value) -> Value:
    value = Term(b, x)
    b.store((truncated := value.apply("trunc")).value, whole)
    return (value - truncated).where(abs(value).equals(float("inf")), 0).apply("copysign", value).value


def _inactively(b: Builder, name: str, *arguments: Value) -> Value:
    return b.call(
        name,
        arguments[0].type,
        *arguments,
        suffix='nobuiltin nounwind memory(argmem: write) "enzyme_inactive"',
    )


def _frexp(b: Builder, name: str, x: Value, exponent: Value) -> Value:
    _inactively(b, name, x, exponent)
    return b.call(
        libm_name("ldexp", x.type, b.module.triple), x.type, x, b.binary("sub", 0, b.load(I32, exponent))
    )


def _remquo(b: Builder, name: str, x: Value, y: Value, quotient: Value) -> Value:
    _inactively(b, name, x, y, quotient)
    return Term(b, x).apply("remainder", Term(b, y)).value


def _lgamma_r(b: Builder, name: str, x: Value, sign: Value) -> Value:
    _inactively(b, name, x, sign)
    return Term(b, x).apply("lgamma").value


def _qsort(b: Builder, name: str, items: Value, count: Value, size: Value, compare: Value) -> None:
    """A merge sort: stable, as the GNU C library's is."""
    total = b.mul(count, size)
    merged, run, start = b.call("malloc", PTR, total), b.local(I64, initial=1), b.local(I64)
    left, right = b.local(I64), b.local(I64)

    def item(array: Value, index: Value) -> Value:
        return b.index(array, b.mul(index, size))

    with b.forever() as sorted_:
        length = b.load(I64, run)
        b.leave_if(b.compare("uge", length, count), sorted_)
        b.store(number(I64, 0), start)
        with b.forever() as all_merged:
            first = b.load(I64, start)
            b.leave_if(b.compare("uge", first, count), all_merged)
            middle, end = (b.intrinsic("umin", b.add(first, b.mul(length, n)), count) for n in (1, 2))
            for value, variable in ((first, left), (middle, right), (end, start)):
                b.store(value, variable)
            with b.repeat(b.sub(end, first)) as step:
                i, j, takes_right = b.load(I64, left), b.load(I64, right), b.local(types.I1)
                b.store(b.compare("eq", i, middle), takes_right)
                with b.when(b.binary("and", b.compare("ult", i, middle), b.compare("ult", j, end))):
                    b.store(
                        b.compare("sgt", b.call(compare, I32, item(items, i), item(items, j)), 0), takes_right
                    )
                cursor = b.select(b.load(types.I1, takes_right), right, left)
                b.copy(item(merged, b.add(first, step)), item(items, b.load(I64, cursor)), size)
                b.store(b.add(b.load(I64, cursor), 1), cursor)
        b.copy(items, merged, total)
        b.store(b.mul(length, 2), run)
    b.call("free", VOID, merged)


MODELS: dict[str, Model] = {
    "realloc": _realloc,
    ".*__rust_realloc": _rust_realloc,
    "posix_memalign": _posix_memalign,
    "sincos[fl]?": _sincos,
    "modf[fl]?": _modf,
    "frexp[fl]?": _frexp,
    "remquo[fl]?": _remquo,
    "lgamma[fl]?_r": _lgamma_r,
    "qsort": _qsort,
}


def model_of(name: str) -> Model | None:
    return next((model for pattern, model in MODELS.items() if re.fullmatch(pattern, name)), None)


def define_model(module: Module, declaration: Function) -> str:
    """Add a body for a function that `model_of` knows, under the name that is returned."""
    name, model = "model." + declaration.name, model_of(declaration.name)
    assert model
    b, function = start_function(
        module, name, declaration.result, [p.type for p in declaration.parameters], "alwaysinline"
    )
    b.ret(model(b, declaration.name, *function.parameters))
    module.define(function)
    return name
