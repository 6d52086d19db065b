"""Looks an instruction up in the tables, and gives its derivative as a list of linear terms."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from enzympy.ir.builder import Builder
from enzympy.ir.types import Path, Type, VectorType
from enzympy.ir.values import Instruction, Value
from enzympy.rules import maths
from enzympy.rules.maths import COMPLEX_FUNCTIONS, FUNCTIONS, INSTRUCTIONS, Rule
from enzympy.rules.terms import Complex, Real, Term

SCALE = "enzympy.scale"
"""A product that is zero when a derivative is. It stays a call while it may be differentiated again."""


class Entry(NamedTuple):
    """The `target` member of the result changes by `partial` times the `source` member of `operand`."""

    operand: Value
    partial: Real
    source: Path = ()
    target: Path = ()


Wanted = Callable[[Value], bool]
_Expander = Callable[[Builder, Instruction], Iterator[Entry]]


def math_name(instruction: Instruction, name: str = "") -> str:
    """The row for a call of the function `name`, if the call has the shape that the row expects."""
    name = maths.canonical_name(name)
    arguments = instruction.arguments
    if name.startswith(SCALE):
        return SCALE
    if name in FUNCTIONS:
        fits = len(arguments) == len(FUNCTIONS[name].partials) or instruction.callee.startswith("llvm.")
        return (
            name if fits and not any(a.type.is_pointer for a in arguments) and _has_float(arguments) else ""
        )
    if name in COMPLEX_FUNCTIONS:
        return name if len(_scalars(arguments)) == 2 * len(COMPLEX_FUNCTIONS[name].partials) else ""
    name = re.sub(r"^llvm\.x86\.\w+\.(h(?:add|sub))\..*", r"\1", name)
    return name if name in _EXPANDERS and instruction.callee.startswith("llvm.") else ""


def _has_float(values: list[Value]) -> bool:
    return any(value.type.is_float for value in values)


def _rule(name: str) -> Rule | None:
    return maths.PRODUCT if name == SCALE else INSTRUCTIONS.get(name) or FUNCTIONS.get(name)


def inputs(instruction: Instruction, name: str) -> list[Value]:
    """The operands that the result has a derivative with respect to."""
    if rule := _rule(name):
        return [o for o, partial in zip(instruction.operands, rule.partials, strict=False) if partial]
    return instruction.arguments


def entries(b: Builder, instruction: Instruction, name: str, wanted: Wanted) -> list[Entry]:
    """Emit the partial derivatives for the operands that are `wanted`."""
    if rule := _rule(name):
        terms = [Term(b, value) for value in (*instruction.operands[: len(rule.partials)], instruction)]
        pairs = zip(instruction.operands, rule.partials, strict=False)
        return [Entry(value, _real(partial(*terms))) for value, partial in pairs if partial and wanted(value)]
    if name in COMPLEX_FUNCTIONS:
        found = _complex_entries(b, instruction, COMPLEX_FUNCTIONS[name])
    else:
        found = _EXPANDERS[name](b, instruction)
    return [entry for entry in found if wanted(entry.operand)]


def _real(partial: "Real | Complex") -> Real:
    assert not isinstance(partial, Complex)
    return partial


def _paths(type_: Type) -> list[Path]:
    """The scalar floats inside a type."""
    leaves = [(path, leaf) for path, _, leaf in type_.leaves() if leaf.is_float]
    return [
        (*path, *lane)
        for path, leaf in leaves
        for lane in ([(n,) for n in range(leaf.count)] if isinstance(leaf, VectorType) else [()])
    ]


def _scalars(values: list[Value]) -> list[tuple[Value, Path]]:
    return [(value, path) for value in values for path in _paths(value.type)]


def _complex_entries(b: Builder, call: Instruction, rule: Rule) -> Iterator[Entry]:
    """Works for any way that an ABI spreads complex numbers over scalars, vectors and aggregates."""
    sources, targets = _scalars(call.arguments), _paths(call.type)
    parts = [Term(b, b.extract(value, *path)) for value, path in sources + _scalars([call])]
    numbers = [
        Complex(*parts[n : n + 2]) if n + 1 < len(parts) else parts[n] for n in range(0, len(parts), 2)
    ]
    for index, partial in enumerate(rule.partials):
        assert partial
        slope = partial(*numbers)
        real: Real = slope.real if isinstance(slope, Complex) else slope
        imaginary: Real = slope.imaginary if isinstance(slope, Complex) else 0
        rows = [(real, imaginary)] if len(targets) == 1 else [(real, -imaginary), (imaginary, real)]
        for target, row in zip(targets, rows, strict=True):
            for (operand, source), factor in zip(sources[2 * index : 2 * index + 2], row, strict=True):
                yield Entry(operand, factor, source, target)


def _sum(b: Builder, call: Instruction) -> Iterator[Entry]:
    return (Entry(value, 1, path) for value, path in _scalars(call.arguments))


def _product(b: Builder, call: Instruction) -> Iterator[Entry]:
    factors = _scalars(call.arguments)
    terms = [Term(b, b.extract(value, *path)) for value, path in factors]
    for index, (value, path) in enumerate(factors):
        partial, *others = terms[:index] + terms[index + 1 :]
        for other in others:
            partial *= other
        yield Entry(value, partial, path)


def _extreme(b: Builder, call: Instruction) -> Iterator[Entry]:
    """The first lane that equals the result wins."""
    found: Term | None = None
    for value, path in _scalars(call.arguments):
        equal = Term(b, b.extract(value, *path)).equals(Term(b, call))
        yield Entry(value, equal & ~found if found else equal, path)
        found = found | equal if found else equal


def _sine_and_cosine(b: Builder, call: Instruction) -> Iterator[Entry]:
    yield Entry(call.operands[0], Term(b, b.extract(call, 1)), (), (0,))
    yield Entry(call.operands[0], -Term(b, b.extract(call, 0)), (), (1,))


def _fraction(b: Builder, call: Instruction) -> Iterator[Entry]:
    yield Entry(call.operands[0], 1, (), (0,))


def _mantissa(b: Builder, call: Instruction) -> Iterator[Entry]:
    x = Term(b, call.operands[0])
    yield Entry(x.value, (Term(b, b.extract(call, 0)) / x).where(x.equals(0), 1), (), (0,))


def _horizontal(sign: int) -> _Expander:
    """x86's sums of neighbouring lanes, which treat each 16 bytes apart."""

    def expand(b: Builder, call: Instruction) -> Iterator[Entry]:
        group = 16 // call.type.scalar.size
        for index, operand in enumerate(call.arguments):
            for (lane,) in _paths(call.type):
                target = lane // group * group + (index * group + lane % group) // 2
                yield Entry(operand, sign if lane % 2 else 1, (lane,), (target,))

    return expand


_EXPANDERS: dict[str, _Expander] = {
    "vector.reduce.fadd": _sum,
    "vector.reduce.fmul": _product,
    **{f"vector.reduce.{name}": _extreme for name in ("fmax", "fmin", "fmaximum", "fminimum")},
    "sincos": _sine_and_cosine,
    "modf": _fraction,
    "frexp": _mantissa,
    "hadd": _horizontal(1),
    "hsub": _horizontal(-1),
}
