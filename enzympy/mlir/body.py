"""Translates the body of a function, operation by operation, and frees each tensor after its last use."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Block, Region, SSAValue

from enzympy.diagnostics import EnzympyError
from enzympy.ir import values
from enzympy.ir.values import Value
from enzympy.mlir.arrays import NOT_ALLOCATED, Array, Formula, Item, View
from enzympy.mlir.emitter import Emitter, Join, index
from enzympy.mlir.kinds import (
    INDEX,
    Kind,
    MemRef,
    Scalar,
    Tensor,
    join_all,
    kind_of,
    parts_of,
    spelled,
    split_all,
)
from enzympy.mlir.lifetimes import Lifetimes, dominators_first, successors
from enzympy.mlir.syntax.parser import Op, ops_of
from enzympy.mlir.unit import Unit

K = TypeVar("K", bound=Kind)
Owned = dict[SSAValue, None]
"""The tensors that the code at hand must free or pass on, in a fixed order."""
Lowering = Callable[["Step"], Item | Sequence[Item] | None]

_CLASS_NAMES = {"Shaped": "tensor or memref", "Pointer": "pointer", "Complex": "complex number"}


def kinds_of(listed: Sequence[SSAValue]) -> list[Kind]:
    return [kind_of(value.type) for value in listed]


def require_kinds(what: str, found: Sequence[Kind], expected: Sequence[Kind]) -> None:
    if list(found) != list(expected):
        raise EnzympyError(f"{what} have the types {spelled(found)}, but should have {spelled(expected)}")


def _as(kind: Kind, expected: type[K], what: str) -> K:
    if not isinstance(kind, expected):
        name = _CLASS_NAMES.get(expected.__name__, expected.__name__.lower())
        raise EnzympyError(f"{what} has the type {kind}, which is no {name}")
    return kind


@dataclass
class _Scope:
    """A region while it is translated."""

    exit: str
    results: Sequence[Kind]
    done: Join
    live: dict[Block, set[SSAValue]]
    joins: dict[Block, Join]
    ownable: Owned
    owned: Owned = field(default_factory=dict)


class Body:
    def __init__(self, unit: Unit, b: Emitter, function: Op, lowerings: Mapping[str, Lowering]) -> None:
        self.unit, self.b, self.lowerings = unit, b, lowerings
        self.lifetimes = Lifetimes(function)
        self.items: dict[SSAValue, Item] = {}

    def run(
        self,
        region: Region,
        kinds: Sequence[Kind],
        arguments: Sequence[Item],
        exit: str,
        results: Sequence[Kind],
        owned: Collection[SSAValue] = (),
        borrows: bool = False,
    ) -> list[Item]:
        """Translate a region that ends in `exit`, and return what it yields, which the caller then owns.

        The region takes over the tensors `owned` and, unless it `borrows` them, its arguments.
        """
        b, region = self.b, region if region.blocks else Region(Block())
        entry, *others = dominators_first(region)
        require_kinds("the arguments of the region", kinds_of(entry.args), kinds)
        joins = {block: Join(b, parts_of(kinds_of(block.args)), block.name_hint or "bb") for block in others}
        done, live = Join(b, parts_of(results), "yielded"), self.lifetimes.live_into(region)
        scope = _Scope(exit, results, done, live, joins, dict.fromkeys(owned), dict.fromkeys(owned))
        self._define(scope, entry.args, arguments, not borrows)
        self._block(scope, entry)
        for block in others:
            scope.owned = {value: None for value in scope.ownable if value in live[block]}
            self._define(scope, block.args, join_all(b, kinds_of(block.args), joins[block].enter()), True)
            self._block(scope, block)
        return join_all(b, results, done.enter())

    def _define(self, scope: _Scope, names: Sequence[SSAValue], items: Sequence[Item], owns: bool) -> None:
        for name, item in zip(names, items, strict=True):
            self.items[name] = item
            is_stored = isinstance(item, View) and item.allocation is not NOT_ALLOCATED
            if owns and is_stored and isinstance(kind_of(name.type), Tensor):
                scope.owned[name] = scope.ownable[name] = None

    def _block(self, scope: _Scope, block: Block) -> None:
        ops = ops_of(block)
        last_read = {value: op for op in ops for value in self.lifetimes.reads(op)}
        kept = {value for each in successors(block) for value in scope.live[each]}
        for op in ops:
            self.free([v for v in scope.owned if v not in last_read and v not in kept], scope.owned)
            dying = [value for value in scope.owned if last_read.get(value) is op and value not in kept]
            with self.at(op):
                step = Step(self, scope, op, dying)
                produced = self.lowerings[op.name](step)
                step.expect_end()
                if self.b.block.last and self.b.block.last.opcode in values.TERMINATORS:
                    if op is not ops[-1]:
                        raise EnzympyError(f"`{op.name}` must be the last operation of its block")
                    return
                self._define(scope, op.results, self._results(op, produced), True)
                self.free([value for value in dying if value in scope.owned], scope.owned)
                for temporary in step.temporaries:
                    temporary.free(self.b)
        if scope.results:
            raise EnzympyError(f"a block does not end in `{scope.exit}`")
        self.free(list(scope.owned), scope.owned)
        scope.done.jump([])

    def _results(self, op: Op, produced: Item | Sequence[Item] | None) -> list[Item]:
        items = list(produced) if isinstance(produced, Sequence) else [produced] if produced else []
        if len(items) != len(op.results):
            raise EnzympyError(f"`{op.name}` has {len(items)} results here, not {len(op.results)}")
        for number, result in enumerate(op.results):
            items[number] = item = kind_of(result.type).fit(self.b, items[number])
            if isinstance(item, Formula) and not self.lifetimes.is_deferred(result):
                items[number] = item.stored(self.b)
            elif isinstance(item, values.Instruction) and not item.name:
                item.name = result.name_hint or ""
        return items

    def free(self, tensors: Sequence[SSAValue], owned: Owned) -> None:
        for tensor in tensors:
            view = self.items[tensor]
            assert isinstance(view, View)
            view.free(self.b)
            del owned[tensor]

    @contextmanager
    def at(self, op: Op) -> Iterator[None]:
        outer, self.b.place = self.b.place, self.unit.source.line_and_column(op.position)
        with self.unit.errors_at(op):
            yield
        self.b.place = outer


class Step:
    """One operation. Its operands are taken in order, and each is checked for the type that is asked for."""

    def __init__(self, body: Body, scope: _Scope, op: Op, dying: list[SSAValue]) -> None:
        self.body, self.unit, self.b, self.op = body, body.unit, body.b, op
        self._scope, self._dying, self._taken = scope, dying, 0
        self.temporaries: list[View] = []
        self.results = kinds_of(op.results)

    def result(self, expected: type[K], number: int = 0) -> K:
        return _as(self.results[number], expected, f"the result of `{self.op.name}`")

    @property
    def remaining(self) -> list[Kind]:
        return kinds_of(self.op.operands[self._taken :])

    def upcoming(self, expected: type[K]) -> K:
        if self._taken == len(self.op.operands):
            raise EnzympyError(f"`{self.op.name}` has too few operands")
        kind = kind_of(self.op.operands[self._taken].type)
        return _as(kind, expected, f"operand {self._taken + 1} of `{self.op.name}`")

    def expect_end(self) -> None:
        if self._taken < len(self.op.operands):
            raise EnzympyError(f"`{self.op.name}` has too many operands")

    def _next(self) -> SSAValue:
        self.upcoming(Kind)
        self._taken += 1
        return self.op.operands[self._taken - 1]

    def _item(self, operand: SSAValue) -> Item:
        if operand not in self.body.items:
            raise EnzympyError(f"an operand of `{self.op.name}` is used before it is defined")
        return self.body.items[operand]

    def item(self) -> Item:
        """The next operand, to be read. A tensor may be a formula."""
        return self._item(self._next())

    def value(self, expected: Scalar | type[Scalar] = Scalar) -> Value:
        found = self.upcoming(Scalar if isinstance(expected, Scalar) else expected)
        if isinstance(expected, Scalar) and found != expected:
            what = f"operand {self._taken + 1} of `{self.op.name}`"
            raise EnzympyError(f"{what} has the type {found}, but should have {expected}")
        return found.fit(self.b, self.item())

    def indices(self, count: int | None = None) -> list[Value]:
        return [self.value(INDEX) for _ in range(len(self.remaining) if count is None else count)]

    def mixed(self, name: str) -> list[Value]:
        """A list of numbers, in which marks stand for the next operands."""
        return [self.value(INDEX) if n == DYNAMIC_INDEX else index(n) for n in self.op.fact(name, list)]

    def memref(self) -> View:
        self.upcoming(MemRef)
        view = self.item()
        assert isinstance(view, View)
        return view

    def tensor(self) -> Array:
        self.upcoming(Tensor)
        array = self.item()
        assert isinstance(array, Array)
        return array

    def lent(self) -> Item:
        return self.in_memory(self.item())

    def in_memory(self, item: Item) -> Item:
        """For as long as this operation runs."""
        if isinstance(item, Formula):
            self.temporaries.append(item := item.stored(self.b))
        return item

    def taken(self) -> Item:
        """The next operand. If it is a tensor, its memory is the caller's to change and to pass on."""
        operand = self._next()
        is_last = operand in self._dying and self.body.lifetimes.reads(self.op)[operand] == 1
        return self._take(operand, is_last, self._scope.owned)

    def _take(self, operand: SSAValue, is_last: bool, owned: Owned) -> Item:
        item = self._item(operand)
        if is_last:
            del owned[operand]
        elif isinstance(item, Array) and isinstance(kind_of(operand.type), Tensor):
            return item.stored(self.b)
        return item

    def all_taken(self, kinds: Sequence[Kind]) -> list[Item]:
        require_kinds(f"the operands of `{self.op.name}`", self.remaining, kinds)
        return [self.taken() for _ in kinds]

    # Regions and branches

    def hand_over(self) -> list[SSAValue]:
        """The tensors that die in this operation, for those of its regions of which just one runs."""
        for value in self._dying:
            del self._scope.owned[value]
        return self._dying

    def _leave(self, kinds: Sequence[Kind], live: Collection[SSAValue], join: Join) -> None:
        """Pass on the next operands, and free what else is no longer needed."""
        require_kinds(f"the operands of `{self.op.name}`", self.remaining[: len(kinds)], kinds)
        operands, owned = [self._next() for _ in kinds], self._scope.owned.copy()
        needed = self.body.lifetimes.needed_for(operands)
        items = [self._take(v, v in owned and v not in live and needed[v] == 1, owned) for v in operands]
        self.body.free([value for value in owned if value not in live], owned)
        join.jump(split_all(kinds, items))

    def exit(self) -> None:
        scope = self._scope
        if self.op.name != scope.exit:
            raise EnzympyError(f"expected `{scope.exit}` here, not `{self.op.name}`")
        require_kinds(f"the operands of `{self.op.name}`", self.remaining, scope.results)
        self._leave(scope.results, (), scope.done)

    def edges(self) -> list[values.Block]:
        """For each successor, a block that leads there with the next operands."""
        here, edges = self.b.block, []
        for target in self.op.successors:
            if target not in self._scope.joins:
                raise EnzympyError("the first block of a region cannot be branched to")
            edges.append(self.b.new_block("edge"))
            self.b.at_end(edges[-1])
            self._leave(kinds_of(target.args), self._scope.live[target], self._scope.joins[target])
        self.b.at_end(here)
        return edges
