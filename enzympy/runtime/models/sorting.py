"""Sorting and searching with a callback."""

from collections.abc import Callable

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.types import I1, I32, I64, PTR, VOID
from enzympy.ir.values import Value
from enzympy.runtime.models import Model, Original


def merge_sort(
    b: Builder, items: Value, count: Value, size: Value, follows: Callable[[Value, Value], Value]
) -> None:
    """Stable, as the GNU C library's `qsort` is. `follows` tells whether one item belongs after another."""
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
                i, j, takes_right = b.load(I64, left), b.load(I64, right), b.local(I1)
                b.store(b.compare("eq", i, middle), takes_right)
                with b.when(b.binary("and", b.compare("ult", i, middle), b.compare("ult", j, end))):
                    b.store(follows(item(items, i), item(items, j)), takes_right)
                cursor = b.select(b.load(I1, takes_right), right, left)
                b.copy(item(merged, b.add(first, step)), item(items, b.load(I64, cursor)), size)
                b.store(b.add(b.load(I64, cursor), 1), cursor)
        b.copy(items, merged, total)
        b.store(b.mul(length, 2), run)
    b.call("free", VOID, merged)


def _qsort(b: Builder, original: Original, items: Value, count: Value, size: Value, *rest: Value) -> None:
    # The context of `qsort_r` comes first on macOS, and last elsewhere.
    context_first = "apple" in b.module.triple
    compare, *context = reversed(rest) if context_first else rest

    def follows(*pair: Value) -> Value:
        arguments = (*context, *pair) if context_first else (*pair, *context)
        return b.compare("sgt", b.call(compare, I32, *arguments), 0)

    merge_sort(b, items, count, size, follows)


def _bsearch(
    b: Builder, original: Original, key: Value, items: Value, count: Value, size: Value, compare: Value
) -> int:
    low, high = b.local(I64, initial=0), b.local(I64)
    b.store(count, high)
    with b.forever() as absent:
        start, end = b.load(I64, low), b.load(I64, high)
        b.leave_if(b.compare("uge", start, end), absent)
        middle = b.binary("lshr", b.add(start, end), 1)
        item = b.index(items, b.mul(middle, size))
        order = b.call(compare, I32, key, item)
        with b.when(b.compare("eq", order, 0)):
            b.ret(item)
        is_before = b.compare("slt", order, 0)
        b.store(b.select(is_before, start, b.add(middle, 1)), low)
        b.store(b.select(is_before, middle, end), high)
    return 0


MODELS: dict[str, Model] = {"qsort(_r)?": _qsort, "bsearch": _bsearch}
