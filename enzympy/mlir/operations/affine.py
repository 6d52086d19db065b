"""The `affine` dialect."""

import math
from collections.abc import Sequence
from functools import partial, reduce

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)

from enzympy.diagnostics import EnzympyError
from enzympy.ir.constants import number
from enzympy.ir.types import I1, IntType, Type
from enzympy.ir.values import Value
from enzympy.mlir.arrays import Item, row_major
from enzympy.mlir.body import Step
from enzympy.mlir.emitter import ONE, Emitter, Range, index
from enzympy.mlir.kinds import INDEX, parts_of, split_all
from enzympy.mlir.operations.control import counted, one_of
from enzympy.mlir.operations.memrefs import combined, reductions
from enzympy.mlir.operations.scalars import rounded_quotient
from enzympy.mlir.operations.table import operation
from enzympy.mlir.syntax import structured
from enzympy.mlir.syntax.attributes import elements

_COMPARISONS = {">=": "sge", "<=": "sle", "==": "eq"}


def _evaluate(
    b: Emitter, dimensions: Sequence[Value], symbols: Sequence[Value], expression: AffineExpr
) -> Value:
    if isinstance(expression, AffineDimExpr | AffineSymExpr):
        return (dimensions if isinstance(expression, AffineDimExpr) else symbols)[expression.position]
    if isinstance(expression, AffineConstantExpr):
        return index(expression.value)
    assert isinstance(expression, AffineBinaryOpExpr)
    x, y = (_evaluate(b, dimensions, symbols, side) for side in (expression.lhs, expression.rhs))
    if expression.kind in (AffineBinaryOpKind.Add, AffineBinaryOpKind.Mul):
        return b.plus(x, y) if expression.kind is AffineBinaryOpKind.Add else b.times(x, y)
    quotient = rounded_quotient(b, x, y, upwards=expression.kind is AffineBinaryOpKind.CeilDiv)
    return b.sub(x, b.mul(quotient, y)) if expression.kind is AffineBinaryOpKind.Mod else quotient


def _applied(s: Step, name: str = "map") -> list[Value]:
    """The results of a map for the next operands."""
    mapping = s.op.fact(name, AffineMap)
    dimensions, symbols = s.indices(mapping.num_dims), s.indices(mapping.num_symbols)
    return [_evaluate(s.b, dimensions, symbols, each) for each in mapping.results]


def _extreme(b: Emitter, name: str, candidates: Sequence[Value]) -> Value:
    return reduce(partial(b.intrinsic, f"s{name}"), candidates)


@operation("affine.apply", "map:applied =index")
def apply(s: Step) -> list[Value]:
    return _applied(s)


@operation("affine.min max", "map:applied =index")
def extreme(s: Step) -> Value:
    return _extreme(s.b, s.op.name.removeprefix("affine."), _applied(s))


def _basis(s: Step, count: int) -> list[Value]:
    """The stride of each of `count` indices. The size of the outermost does not matter, and is optional."""
    sizes = s.mixed("static_basis")
    if len(sizes) not in (count - 1, count):
        raise EnzympyError(f"{len(sizes)} sizes do not fit {count} indices")
    return row_major(s.b, [ONE, *sizes][-count:])


@operation("affine.linearize_index", "<< disjoint >> [ %* ] by static_basis:tuple : R")
def linearize(s: Step) -> Value:
    indices = s.indices(len(s.remaining) - s.op.fact("static_basis", list).count(DYNAMIC_INDEX))
    return s.b.dot(indices, _basis(s, len(indices)))


@operation("affine.delinearize_index", "% into static_basis:tuple : R*")
def delinearize(s: Step) -> list[Value]:
    rest, indices = s.value(INDEX), []
    for stride in _basis(s, len(s.results)):
        indices.append(rounded_quotient(s.b, rest, stride, upwards=False))
        rest = s.b.sub(rest, s.b.mul(indices[-1], stride))
    return indices


@operation("affine.prefetch", "% map:subscripts , access:word , locality < level:int > , cache:word : T0")
def prefetch(s: Step) -> None:
    s.memref().address(s.b, _applied(s))


@operation("affine.load", "% map:subscripts : T0 =element")
def load(s: Step) -> Value:
    return s.memref().at(s.b, _applied(s))


@operation("affine.store", "% , % map:subscripts : T1")
def store(s: Step) -> None:
    value, memory = s.value(), s.memref()
    memory.put(s.b, _applied(s), value)


@operation("affine.if", structured.conditional)
def conditional(s: Step) -> list[Item]:
    b, constraints = s.b, s.op.fact("condition", AffineSet)
    value = partial(_evaluate, b, s.indices(constraints.num_dims), s.indices(constraints.num_symbols))
    holds: Value = number(I1, 1)
    for each in constraints.constraints:
        holds = b.binary(
            "and", holds, b.compare(_COMPARISONS[each.kind.value], value(each.lhs), value(each.rhs))
        )
    return one_of(s, "affine.yield", lambda starts: b.branch(holds, starts[0], starts[1]))


def _step(step: int) -> Value:
    if step < 1:
        raise EnzympyError("the step of a loop must be positive")
    return index(step)


@operation("affine.for", structured.affine_for)
def for_loop(s: Step) -> list[Item]:
    start = _extreme(s.b, "max", _applied(s, "lowerBoundMap"))
    stop = _extreme(s.b, "min", _applied(s, "upperBoundMap"))
    return counted(s, [Range(start, stop, _step(s.op.fact("step", int)))], "affine.yield")


def _bounds(s: Step, side: str, name: str) -> list[Value]:
    results, groups = iter(_applied(s, f"{side}BoundsMap")), elements(s.op.facts[f"{side}BoundsGroups"])
    return [
        _extreme(s.b, name, [each for _, each in zip(range(count), results, strict=False)])
        for count in groups
    ]


def _identity(name: str, type_: Type) -> Value:
    lowest = -(1 << type_.bits - 1) if isinstance(type_, IntType) else -math.inf
    known = {"mul": 1, "fmul": 1, "and": -1, "umin": -1, "smax": lowest, "smin": -lowest - 1}
    known |= {"maximum": lowest, "minimum": -lowest, "maxnum": math.nan, "minnum": math.nan}
    return number(type_, known.get(name, 0))


@operation("affine.parallel", structured.affine_parallel)
def parallel(s: Step) -> list[Value]:
    b, steps = s.b, map(_step, s.op.fact("steps", list))
    ranges = list(map(Range, _bounds(s, "lower", "max"), _bounds(s, "upper", "min"), steps))
    names, types = reductions(s), parts_of(s.results)

    def iteration(counters: list[Value], totals: list[Value]) -> list[Value]:
        terms = s.body.run(s.op.regions[0], [INDEX] * len(ranges), counters, "affine.yield", s.results)
        return list(map(partial(combined, b), names, totals, split_all(s.results, terms)))

    return b.loop(ranges, list(map(_identity, names, types)), iteration)
