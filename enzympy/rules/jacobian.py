"""Looks an instruction up in the tables, and gives its derivative as a list of linear terms."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from enzympy.ir.builder import Builder
from enzympy.ir.types import Path, Type, VectorType
from enzympy.ir.values import Instruction, Value
from enzympy.rules import maths, rounding
from enzympy.rules.maths import (
    COMPLEX_FUNCTIONS,
    FUNCTIONS,
    INSTRUCTIONS,
    MULTIPLY_ADD,
    PAIRS,
    PRODUCT,
    SIMD,
    Rule,
)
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


def math_name(call: Instruction, name: str = "") -> str:
    """The row for a call of the function `name`, if the call has the shape that the row expects."""
    name, arguments = maths.canonical_name(name), call.arguments
    if name.startswith(SCALE):
        return SCALE
    if call.callee.startswith("llvm."):
        fits = bool(_rule(name)) or name in PAIRS or name in _EXPANDERS
    elif name in INSTRUCTIONS:
        fits = call.callee.startswith("enzympy.")  # Truncation wraps instructions in functions.
    elif name in FUNCTIONS:
        partials = FUNCTIONS[name].partials
        # Fortran's run-time library also takes a source position.
        operands = arguments[: len(partials)] if call.callee.startswith("_Fortran") else arguments
        fits = len(operands) == len(partials) and any(operand.type.is_float for operand in operands)
        fits &= all(
            not operand.type.is_pointer and (not partial or operand.type is call.type)
            for operand, partial in zip(operands, partials, strict=False)
        )
    elif name in COMPLEX_FUNCTIONS:
        partials = COMPLEX_FUNCTIONS[name].partials
        numbers = arguments[: len(arguments) - partials.count(None)]
        fits = len(_scalars(numbers)) == 2 * sum(map(bool, partials)) and len(_paths(call.type)) in (1, 2)
    else:
        fits = name in PAIRS and len(arguments) == 1 and _paths(call.type)[:1] == [(0,)]
    return name if fits else ""


def _rule(name: str) -> Rule | None:
    return maths.PRODUCT if name == SCALE else INSTRUCTIONS.get(name) or FUNCTIONS.get(name) or SIMD.get(name)


def inputs(instruction: Instruction, name: str) -> list[Value]:
    """The operands that the result has a derivative with respect to."""
    if rounding.rounds(instruction, name):
        return []
    if rule := _rule(name):
        return [o for o, partial in zip(instruction.operands, rule.partials, strict=False) if partial]
    return instruction.arguments


def entries(b: Builder, instruction: Instruction, name: str, wanted: Wanted) -> list[Entry]:
    """Emit the partial derivatives for the operands that are `wanted`."""
    if rule := _rule(name):
        terms = [Term(b, value) for value in (*instruction.operands[: len(rule.partials)], instruction)]
        is_square = rule in (PRODUCT, MULTIPLY_ADD) and instruction.operands[0] is instruction.operands[1]
        partials = (lambda x, *_: x + x, None, *rule.partials[2:]) if is_square else rule.partials
        pairs = zip(instruction.operands, partials, strict=False)
        return [Entry(value, _real(partial(*terms))) for value, partial in pairs if partial and wanted(value)]
    if name in COMPLEX_FUNCTIONS:
        found = _complex_entries(b, instruction, COMPLEX_FUNCTIONS[name])
    elif name in PAIRS:
        found = _pair_entries(b, instruction, PAIRS[name])
    else:
        found = _EXPANDERS[name](b, instruction)
    return [entry for entry in found if wanted(entry.operand)]


def common_factor(b: Builder, instruction: Instruction, name: str) -> Entry | None:
    """Emit what each of `entries` has still to be multiplied by."""
    rule = _rule(name)
    if not rule or not rule.times:
        return None
    terms = (Term(b, each) for each in (*instruction.operands[: len(rule.partials)], instruction))
    return Entry(instruction, _real(rule.times(*terms)))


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
    count = len(call.arguments) - rule.partials.count(None)
    sources, targets = _scalars(call.arguments[:count]), _paths(call.type)

    def numbers(scalars: list[tuple[Value, Path]]) -> list[Complex | Term]:
        parts = [Term(b, b.extract(value, *path)) for value, path in scalars]
        return [*map(Complex, parts[::2], parts[1::2])] if parts[1:] else [*parts]

    terms = [
        *numbers(sources),
        *(Term(b, other) for other in call.arguments[count:]),
        *numbers(_scalars([call])),
    ]
    for index, partial in enumerate(filter(None, rule.partials)):
        slope = partial(*terms)
        real: Real = slope.real if isinstance(slope, Complex) else slope
        imaginary: Real = slope.imaginary if isinstance(slope, Complex) else 0
        rows = [(real, imaginary)] if len(targets) == 1 else [(real, -imaginary), (imaginary, real)]
        for target, row in zip(targets, rows, strict=True):
            for (operand, source), factor in zip(sources[2 * index : 2 * index + 2], row, strict=True):
                yield Entry(operand, factor, source, target)


def _pair_entries(b: Builder, call: Instruction, rule: Rule) -> Iterator[Entry]:
    terms = [Term(b, value) for value in (call.operands[0], b.extract(call, 0), b.extract(call, 1))]
    for index, partial in enumerate(rule.partials):
        if partial:
            yield Entry(call.operands[0], _real(partial(*terms)), (), (index,))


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


_EXPANDERS: dict[str, _Expander] = {
    "vector.reduce.fadd": _sum,
    "vector.reduce.fmul": _product,
    **{f"vector.reduce.{name}": _extreme for name in ("fmax", "fmin", "fmaximum", "fminimum")},
}
