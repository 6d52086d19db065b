"""The parts of LLVM's libc++ that are out of line and touch the user's data."""

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.types import I64, PTR, VOID
from enzympy.ir.values import Value
from enzympy.rules.library import INERT
from enzympy.rules.terms import long_double
from enzympy.runtime.helpers import is_set
from enzympy.runtime.models import Model, Original
from enzympy.runtime.models.sorting import merge_sort

_WEAK_OWNERS, _DEALLOCATE = 2, 4
"""A word of a shared pointer's control block, and a slot of its vtable."""


def _sort(b: Builder, original: Original, first: Value, last: Value, less: Value) -> None:
    letter = original.name.partition("__lessI")[2][0]
    type_ = {"f": types.FLOAT, "d": types.DOUBLE, "e": long_double(b.module.triple)}[letter]
    count = b.binary("udiv", b.distance(last, first), type_.stride)

    def follows(left: Value, right: Value) -> Value:
        return b.compare("ogt", b.load(type_, left), b.load(type_, right))

    merge_sort(b, first, count, number(I64, type_.stride), follows)


def _release_weak(b: Builder, original: Original, block: Value) -> None:
    before = b.emit("atomicrmw", I64, b.index(block, _WEAK_OWNERS, I64), number(I64, -1), flags="add")
    before.suffix = " acq_rel, align 8"
    with b.when(b.compare("eq", before, 0)):  # The count starts at zero for one owner.
        b.call(b.load(PTR, b.index(b.load(PTR, block), _DEALLOCATE, PTR)), VOID, block)


def _lock(b: Builder, original: Original, block: Value) -> Value:
    return b.select(is_set(b, original.call(b, suffix=INERT)), block, 0)


MODELS: dict[str, Model] = {
    r"_ZNSt3__16__sortIRNS_6__lessI([fde])\1EEP\1EEvT0_S5_T_": _sort,
    "_ZNSt3__119__shared_weak_count4lockEv": _lock,
    "_ZNSt3__119__shared_weak_count14__release_weakEv": _release_weak,
}
