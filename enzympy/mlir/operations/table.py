"""The table of operations, and how one that works element by element gets into it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from enzympy.diagnostics import EnzympyError
from enzympy.ir.values import Value
from enzympy.mlir.arrays import Array, Formula, Item
from enzympy.mlir.body import Lowering, Step
from enzympy.mlir.emitter import Emitter
from enzympy.mlir.kinds import BOOLEAN, Complex, Float, Integer, Kind, Scalar, Tensor, spelled
from enzympy.mlir.syntax.formats import pattern
from enzympy.mlir.syntax.parser import Format, Op

L = TypeVar("L", bound=Lowering)

FORMATS: dict[str, Format] = {}
LOWERINGS: dict[str, Lowering] = {}


def operation(names: str, syntax: str | Format) -> Callable[[L], L]:
    """`names` are separated by spaces. One without a dialect has that of the name before it."""

    def enter(lowering: L) -> L:
        dialect = ""
        for name in names.split():
            dialect, _, short = name.partition(".") if "." in name else (dialect, "", name)
            FORMATS[f"{dialect}.{short}"] = pattern(syntax) if isinstance(syntax, str) else syntax
            LOWERINGS[f"{dialect}.{short}"] = lowering
        return lowering

    return enter


class Site(NamedTuple):
    """Where one element of a result is computed."""

    b: Emitter
    op: Op
    result: Scalar


Compute = Callable[..., Value]
"""Takes a site and an element of each operand."""

_CLASSES = {"f": Float, "g": Float, "i": Integer, "j": Integer, "c": Complex, "x": Scalar, "y": Scalar}


def _matches(signature: str, elements: Sequence[Kind]) -> bool:
    """Equal letters stand for equal types. `b` is i1, and `r` a part of the complex number `c`."""
    letters = signature.replace(">", "")
    known: dict[str, Kind] = {"b": BOOLEAN}
    for letter, element in zip(letters, elements, strict=False):
        if known.setdefault(letter, element) != element or not isinstance(
            element, _CLASSES.get(letter, Scalar)
        ):
            return False
        if (
            isinstance(element, Complex)
            and letter == "c"
            and known.setdefault("r", element.real) != element.real
        ):
            return False
    return len(letters) == len(elements)


def pointwise(names: str, syntax: str | Format, signature: str, *computes: Compute) -> None:
    """An operation on scalars that also maps over tensors. There is a function for each result."""

    @operation(names, syntax)
    def lower(s: Step) -> list[Item]:
        b, inputs = s.b, s.remaining
        elements = [kind.element if isinstance(kind, Tensor) else kind for kind in (*inputs, *s.results)]
        if not _matches(signature, elements) or len(s.results) != len(computes):
            raise EnzympyError(
                f"`{s.op.name}` cannot have the type {spelled(inputs)} -> {spelled(s.results)}"
            )
        items = [s.item() for _ in inputs]
        arrays = [item for item in items if isinstance(item, Array)]
        for other in arrays[1:]:
            arrays[0].require_shape(b, other.sizes, f"the operands of `{s.op.name}` differ in size")

        def element(compute: Compute, result: Scalar, at: Sequence[Value]) -> Value:
            operands = [item.at(b, at) if isinstance(item, Array) else item for item in items]
            return result.fit(b, compute(Site(b, s.op, result), *operands))

        scalars = [kind for kind in elements[len(inputs) :] if isinstance(kind, Scalar)]
        return [
            Formula(kind.type, arrays[0].sizes, partial(element, compute, kind))
            if arrays
            else element(compute, kind, ())
            for compute, kind in zip(computes, scalars, strict=True)
        ]
