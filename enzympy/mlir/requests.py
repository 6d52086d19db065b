"""From a request of the `enzyme` dialect to a function that serves it by a call of `__enzyme_*`.

The differentiator sees the parts of each value. Memory for gradients and the shadows of tensors is
made and freed here, around the call.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from enzympy.diagnostics import EnzympyError
from enzympy.driver.suggest import did_you_mean
from enzympy.ir import types
from enzympy.ir.constants import number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, I32, I64, PTR, VOID, Type
from enzympy.ir.values import Value
from enzympy.mlir import abi
from enzympy.mlir.arrays import Item, View, allocate, as_array
from enzympy.mlir.batching import put_slice, slice_of
from enzympy.mlir.emitter import ZERO, Emitter, Range, index
from enzympy.mlir.kinds import (
    Float,
    Kind,
    MemRef,
    Pointer,
    Scalar,
    Tensor,
    Unranked,
    join_all,
    parts_of,
    split_all,
)
from enzympy.mlir.unit import Callee, Unit, bundle_type, unbundle
from enzympy.passes.calls.markers import MAX_WIDTH
from enzympy.runtime.helpers import is_null


class Activity(NamedTuple):
    role: str
    """`active`, `dup` or `const`."""
    is_needed: bool = True
    """Whether the primal of a result is returned."""


ACTIVITIES = {
    f"enzyme_{role}{suffix}": Activity(role, not suffix)
    for role in ("active", "dup", "const")
    for suffix in ("", "noneed")
}


def activities(names: Sequence[object]) -> tuple[Activity, ...]:
    for name in names:
        if not isinstance(name, str) or name not in ACTIVITIES:
            hint = did_you_mean(str(name), ACTIVITIES) or f"use one of {', '.join(ACTIVITIES)}"
            raise EnzympyError(f"`{name}` is not an activity", hint=hint)
    return tuple(ACTIVITIES[str(name)] for name in names)


class Request(NamedTuple):
    callee: Callee
    is_forward: bool
    arguments: tuple[Activity, ...]
    results: tuple[Activity, ...]
    width: int = 1


def derivative(unit: Unit, request: Request) -> Callee:
    _check(request)
    callee, width = request.callee, request.width
    arguments = list(zip(callee.inputs, request.arguments, strict=True))
    results = list(zip(callee.outputs, request.results, strict=True))
    inputs = [each for kind, how in arguments for each in [kind] + [kind.shadow(width)] * (how.role == "dup")]
    outputs = [
        each
        for kind, how in results
        for each in [kind] * how.is_needed + [kind.shadow(width)] * (how.role == "dup")
    ]
    inputs += [kind.shadow(width) for kind, how in results if how.role == "active"]
    outputs += [kind.shadow(width) for kind, how in arguments if how.role == "active"]

    def fill(b: Emitter, items: list[Item]) -> list[Item]:
        return (_Forward if request.is_forward else _Reverse)(unit, b, request, items).emit()

    return unit.derive(callee, "forward" if request.is_forward else "reverse", inputs, outputs, fill)


def _check(request: Request) -> None:
    callee = request.callee
    if not 1 <= request.width <= MAX_WIDTH:
        raise EnzympyError(f"the width is {request.width}", hint=f"use a width from 1 to {MAX_WIDTH}")
    for side, kinds, listed in (
        ("argument", callee.inputs, request.arguments),
        ("result", callee.outputs, request.results),
    ):
        if len(kinds) != len(listed):
            raise EnzympyError(
                f"@{callee.name} has {len(kinds)} {side}{'s' * (len(kinds) != 1)}, "
                f"but the list of activities has {len(listed)}",
                hint=f"give one activity for each {side}",
            )
        for position, (kind, how) in enumerate(zip(kinds, listed, strict=True), 1):
            if remedy := _misfit(request, kind, how.role, side == "result"):
                mode = "forward" if request.is_forward else "reverse"
                what = f"{side} {position} of @{callee.name}, of the type {kind}"
                raise EnzympyError(f"{what}, cannot be `enzyme_{how.role}` in {mode} mode", hint=remedy)


def _misfit(request: Request, kind: Kind, role: str, is_result: bool) -> str:
    """The remedy, if the activity does not suit the type."""
    if role != "const" and isinstance(kind, Unranked):
        return "cast it to a ranked type"
    if role == "active" and (request.is_forward or isinstance(kind, Pointer)):
        return "use `enzyme_dup`"
    if role == "active" and kind.is_mutable and not is_result:
        return "use `enzyme_dup` and pass a shadow, to which the gradient is added"
    if role == "dup" and not request.is_forward and kind.has_derivative and not kind.is_mutable:
        return "use `enzyme_active`" + (", and pass a seed" if is_result else ", which returns the gradient")
    if role == "dup" and is_result and request.width > 1 and isinstance(kind, MemRef):
        return "with a width, return a tensor, or write to an argument"
    return ""


class _Call:
    """Collects the operands of one `__enzyme_*` call."""

    def __init__(self, unit: Unit, b: Emitter, request: Request, items: Sequence[Item]) -> None:
        self.unit, self.b, self.request, self.width = unit, b, request, request.width
        self.callee, self.given, self.items = request.callee, iter(items), items
        self.spent: list[Item] = []
        """What is freed after the call, unless it is an operand or a result."""
        self.operands = [self.marker("width"), number(I32, self.width)]

    def marker(self, name: str) -> Value:
        self.unit.module.symbols.setdefault(f"enzyme_{name}", f"@enzyme_{name} = external global i32")
        return symbol(f"enzyme_{name}", PTR)

    def add(self, kind: Kind, item: Item, directions: Sequence[Item] = ()) -> None:
        """Pass a value, and a shadow for each direction if there are any."""
        carries = bool(directions) and (kind.has_derivative or kind.is_mutable)
        for part, *shadows in zip(*map(kind.split, [item, *directions]), strict=True):
            is_duplicated = carries and part.type is not I64
            self.operands += (
                [self.marker("dup"), part, *shadows] if is_duplicated else [self.marker("const"), part]
            )

    def primal(self, kind: Kind, how: Activity) -> Item:
        """The next given value. A tensor that is also another operand, such as its direction, is copied.

        To the differentiator, a pointer that is its own shadow is constant.
        """
        b, item = self.b, next(self.given)
        others = [each for each in self.items if isinstance(each, View) and each is not item]
        if how.role == "const" or not (isinstance(kind, Tensor) and isinstance(item, View) and others):
            return item
        is_shared = reduce(
            partial(b.binary, "or"), [b.compare("eq", item.data, each.data) for each in others]
        )
        (data,) = b.choose(is_shared, lambda: [item.stored(b).data], [item.data])
        self.spent.append(replace(item, data=data, allocation=data))
        return self.spent[-1]

    def directions(self, kind: Kind, shadow: Item) -> list[Item]:
        if self.width == 1:
            return [shadow]
        return [slice_of(self.b, kind, shadow, [index(number)]) for number in range(self.width)]

    def shadows(self, kind: Kind, primal: Item) -> list[Item]:
        """The directions in the next given value, which must be laid out like the primal."""
        directions = self.directions(kind, next(self.given))
        if isinstance(primal, View) and isinstance(first := directions[0], View):
            primal.require_shape(self.b, first.sizes, "an argument and its shadow differ in size")
            if kind.is_mutable:
                primal.require_strides(self.b, first.strides, "an argument and its shadow differ in strides")
        return directions

    def stacked(self, kind: Kind, directions: Sequence[Item]) -> Item:
        """The shadow that is made of these directions, whose memory it takes over."""
        if self.width == 1:
            return directions[0]
        first = as_array(directions[0])
        whole = allocate(self.b, first.element, [index(self.width), *first.sizes])
        for position, direction in enumerate(directions):
            put_slice(self.b, whole, [index(position)], direction)
        return whole

    def results(self, kinds: Sequence[Kind], copies: Sequence[Sequence[Value]]) -> list[list[Item]]:
        """From the parts of the primals, and then those of each direction, which lack the extents."""
        pairs = (zip(copies[0], each, strict=True) for each in copies)
        return [join_all(self.b, kinds, [x if x.type is I64 else dx for x, dx in each]) for each in pairs]

    def sort(
        self,
        wishes: Iterable[tuple[Kind, Activity]],
        primals: Sequence[Item],
        shadows: Sequence[Sequence[Item]],
    ) -> list[Item]:
        """The results that are asked for. All else that the call has made is freed."""
        results = list[Item]()
        for position, (kind, how) in enumerate(wishes):
            primal, directions = primals[position], [each[position] for each in shadows]
            (results if how.is_needed else self.spent).append(primal)
            if how.role == "dup" and kind.has_derivative:
                results.append(self.stacked(kind, [self._or_zero(kind, primal, each) for each in directions]))
            else:
                self.spent += directions
                results += [self.zeros(kind, primal)] if how.role == "dup" else []
        abi.release(self.b, self.spent, [*self.items, *results])
        return results

    def _or_zero(self, kind: Kind, primal: Item, shadow: Item) -> Item:
        """Memory that nothing active has reached comes back as its own shadow, or with a null one."""
        if not isinstance(primal, View) or not isinstance(shadow, View):
            return shadow
        b = self.b
        is_missing = b.binary("or", b.compare("eq", primal.data, shadow.data), is_null(b, shadow.data))
        return kind.join(
            b, iter(b.choose(is_missing, lambda: kind.split(kind.zero(b, primal)), kind.split(shadow)))
        )

    def zeros(self, kind: Kind, like: Item) -> Item:
        array = as_array(like)
        wide = replace(array, sizes=[index(self.width), *array.sizes])
        return kind.shadow(self.width).zero(self.b, like if self.width == 1 else wide)

    def wide(self, type_: Type) -> Type:
        return type_ if self.width == 1 else types.array(self.width, type_)

    def narrow(self, whole: Value) -> list[Value]:
        return unbundle(self.b, whole, self.width)

    def enter(self, key: str, target: Callee, result: Type) -> Value:
        name = self.unit.module.fresh_name(f"__enzyme_{key}")
        return self.b.call(name, result, symbol(target.symbol, PTR), *self.operands)


class _Forward(_Call):
    def emit(self) -> list[Item]:
        kinds = self.callee.outputs
        arguments: list[Item] = []
        for kind, how in zip(self.callee.inputs, self.request.arguments, strict=True):
            arguments.append(primal := self.primal(kind, how))
            self.add(kind, primal, self.shadows(kind, primal) if how.role == "dup" else [])
        primals, *tangents = self._run(arguments)
        return self.sort(zip(kinds, self.request.results, strict=True), primals, tangents)

    def _run(self, arguments: Sequence[Item]) -> list[list[Item]]:
        """The results, and the same for each direction. Those that nobody needs may be missing."""
        b, kinds = self.b, self.callee.outputs
        parts, primal_type = parts_of(kinds), bundle_type(parts_of(kinds))
        if not kinds:
            self.enter("fwddiff", self.callee, VOID)
            return [[]]
        has_shadow = any(leaf.is_float or leaf.is_pointer for _, _, leaf in primal_type.leaves())
        needs_primal = PTR in parts or not has_shadow or any(how.is_needed for how in self.request.results)
        members = [primal_type] * needs_primal + [self.wide(primal_type)] * has_shadow
        self.operands += [self.marker("primal_return")] * needs_primal
        returned = unbundle(b, self.enter("fwddiff", self.callee, bundle_type(members)), len(members))
        primal = self.callee.parts_in(b, returned[0] if needs_primal else zero(primal_type), arguments)
        shadows = [unbundle(b, each, len(parts)) for each in self.narrow(returned[-1])] if has_shadow else []
        return self.results(kinds, [primal, *shadows])


class _Reverse(_Call):
    """The differentiator only seeds a result with 1, so it is given an adapter that applies the seeds.

    For one direction the adapter returns the inner product of seeds and results. For several it stores
    each result in a *sink*, whose shadows hold the seeds. It stores the primals that are needed, too.
    """

    def emit(self) -> list[Item]:
        b, request, callee = self.b, self.request, self.callee
        actives = [self._argument(*pair) for pair in zip(callee.inputs, request.arguments, strict=True)]
        results = list(zip(callee.outputs, request.results, strict=True))
        seeds = [self._seed(kind) for kind, how in results if how.role == "active"]
        recorded = [(kind, how) for kind, how in results if how.is_needed or how.role == "dup"]
        needed = [kind for kind, _ in recorded]
        record = types.struct(*parts_of(needed))
        records = [b.local(record) for _ in range(1 + self.width)] if needed else []
        for each in records:
            b.clear(each, record.size)
        if needed:
            self.add(_RECORD, records[0], records[1:])
        inputs = [*callee.inputs, *seeds, *[_RECORD] * bool(needed)]
        names, product = (*callee.names, *["seed"] * len(seeds)), [_PRODUCT] * (self.width == 1)
        adapter = self.unit.derive(callee, "seeded", inputs, product, self._adapter, names)

        by_value = [self.wide(each.type) for each in actives if isinstance(each, Scalar)]
        returned = self.enter("autodiff", adapter, types.struct(*by_value) if by_value else VOID)
        adjoints = (self.narrow(b.extract(returned, position)) for position in range(len(by_value)))
        gradients = [
            self.stacked(each, next(adjoints)) if isinstance(each, Scalar) else each
            for each in actives
            if each
        ]

        primals, *twins = self.results(needed, [_load(b, parts_of(needed), each) for each in records] or [[]])
        return self.sort(recorded, primals, twins) + gradients

    def _argument(self, kind: Kind, how: Activity) -> Item | Scalar | None:
        """Pass an argument. If it is active, return its gradient, or the type in which that comes back."""
        primal = self.primal(kind, how)
        if how.role != "active":
            self.add(kind, primal, self.shadows(kind, primal) if how.role == "dup" else [])
            return None
        if isinstance(kind, Scalar) and kind.has_derivative:
            self.operands += [self.marker("out"), *kind.split(primal)]
            return kind
        gradient = self.zeros(kind, primal)
        self.add(kind, primal, self.directions(kind, gradient))
        return gradient

    def _seed(self, kind: Kind) -> Kind:
        """Pass a seed or its sink, and return the type of that."""
        b, seed = self.b, next(self.given)
        if self.width == 1:
            self.add(kind, seed)
            return kind
        shaped = kind.batched(())
        sink_kind, shadows = MemRef.plain(shaped.element, shaped.shape), as_array(seed).stored(b)
        sink = allocate(b, shadows.element, shadows.sizes[1:])
        self.spent += [shadows, sink]
        self.add(sink_kind, sink, self.directions(sink_kind, shadows))
        return sink_kind

    def _adapter(self, b: Emitter, items: list[Item]) -> list[Item]:
        count, kinds = len(self.callee.inputs), self.callee.outputs
        results, extra = self.callee.call(b, items[:count]), iter(items[count:])
        total: Value = zero(DOUBLE)
        needed: list[tuple[Kind, Item]] = []
        for kind, how, result in zip(kinds, self.request.results, results, strict=True):
            needed += [(kind, result)] if how.is_needed or how.role == "dup" else []
            if how.role == "active":
                seed = next(extra)
                as_array(result).require_shape(
                    b, as_array(seed).sizes, "a result and its seed differ in size"
                )
                if self.width > 1 and isinstance(seed, View):
                    seed.fill(b, as_array(result))
                elif kind.has_derivative:
                    total = _add_inner_product(b, total, kind, seed, result)
        if needed:
            _store(b, split_all(*zip(*needed, strict=True)), _RECORD.fit(b, next(extra)))
        kept = [item for _, item in needed]
        spent = [
            (kind, item)
            for kind, item in zip(kinds, results, strict=True)
            if not any(item is each for each in kept)
        ]
        for kind, item in spent:
            if isinstance(kind, Tensor) and isinstance(item, View):
                item.free(b)
        abi.release(b, [item for kind, item in spent if isinstance(kind, MemRef)], [*items, *kept])
        return [total] * (self.width == 1)


_RECORD, _PRODUCT = Pointer("!llvm.ptr", PTR), Float("f64", DOUBLE)


def _add_inner_product(b: Emitter, total: Value, kind: Kind, seed: Item, result: Item) -> Value:
    """Of real vectors: for complex numbers, it is the real part of the conjugate seed times the result."""
    left, right = as_array(seed), as_array(result)

    def term(indices: list[Value], carried: list[Value]) -> list[Value]:
        x, y, (total,) = left.at(b, indices), right.at(b, indices), carried
        for path in (path for path, _, leaf in x.type.leaves() if leaf.is_float):
            total = b.add(total, b.mul(*(b.resize(b.extract(each, *path), DOUBLE) for each in (x, y))))
        return [total]

    return b.loop([Range(ZERO, size) for size in right.sizes], [total], term)[0]


def _addresses(b: Emitter, parts: Sequence[Type], record: Value) -> Iterator[Value]:
    return (b.index(record, offset) for offset in types.struct(*parts).offsets)


def _store(b: Emitter, parts: Sequence[Value], record: Value) -> None:
    for part, address in zip(parts, _addresses(b, [part.type for part in parts], record), strict=True):
        b.store(part, address, part.type.align)


def _load(b: Emitter, parts: Sequence[Type], record: Value) -> list[Value]:
    pairs = zip(parts, _addresses(b, parts, record), strict=True)
    return [b.load(part, address, part.align) for part, address in pairs]


def on_tensors(unit: Unit, callee: Callee) -> Callee:
    """A bufferized function as it was before: with tensors in place of memrefs."""

    def before(kinds: Sequence[Kind]) -> list[Kind]:
        return [Tensor(kind.element, kind.shape) if isinstance(kind, MemRef) else kind for kind in kinds]

    def fill(b: Emitter, items: list[Item]) -> list[Item]:
        pairs = list(zip(callee.inputs, items, strict=True))
        arguments = [
            kind.fit(b, as_array(item).stored(b)) if isinstance(kind, MemRef) else item
            for kind, item in pairs
        ]
        copies = [copy for copy, item in zip(arguments, items, strict=True) if copy is not item]
        return abi.as_tensors(b, before(callee.outputs), callee.call(b, arguments), copies)

    if not any(isinstance(kind, MemRef) for kind in (*callee.inputs, *callee.outputs)):
        return callee
    return unit.derive(callee, "tensors", before(callee.inputs), before(callee.outputs), fill)
