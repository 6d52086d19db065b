"""Collective operations. Each is linear, once it is known which rank won each maximum or minimum.

So forward mode repeats it on the tangents, and reverse mode makes the one call that is its transpose.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from enzympy.ir import types
from enzympy.ir.constants import number, zero
from enzympy.ir.types import DOUBLE, I1, I32, I64, PTR
from enzympy.ir.values import Value
from enzympy.routines.mpi.abi import Abi, address, ask, call
from enzympy.routines.mpi.operation import RECEIVE, SEND, Floats, Operation
from enzympy.routines.routine import Objection
from enzympy.routines.site import Site
from enzympy.runtime import tape
from enzympy.runtime.helpers import is_set

_OPERATIONS = ("op_sum", "op_max", "op_min")
_OTHER_OPERATION = "only `MPI_SUM`, `MPI_MAX` and `MPI_MIN` have a derivative"


class _Collective(Operation):
    rooted = ""
    """The buffer that only the root has."""

    def start(self, site: Site) -> None:
        b, comm = site.b, self.arguments["comm"]
        self.site, self.b = site, b
        self.rank = ask(b, "Comm_rank", comm)
        self.is_root = b.compare("eq", self.rank, self.arguments.get("root", self.rank))
        self.place = [self.arguments[name] for name in ("root", "comm") if name in self.arguments]
        if not site.kept:
            is_inter = b.compare("ne", ask(b, "Comm_test_inter", comm), 0)
            site.fail_if(is_inter, "a collective on an intercommunicator has no derivative; merge it first")
        for side in self.datatypes:
            self.find_layout(site, side, self.needs_layout(side))

    def needs_layout(self, side: str) -> Value:
        return self.is_used(side)

    def in_place(self, side: str) -> Value:
        return self.abi.is_in_place(self.b, self.arguments[side])

    def is_used(self, side: str) -> Value:
        return self.b.select(self.in_place(side), 0, self.is_root if side == self.rooted else number(I1, 1))

    def extent(self, side: str) -> Value:
        """Of a buffer that is used, in items."""
        return self.items(self.b, side)

    def shadows(self, direction: int) -> dict[str, Value]:
        b = self.b
        spans = {
            side: self.span(b, side, b.select(self.is_used(side), self.extent(side), 0))
            for side in self.arrays
        }
        return {side: self.site.shadow(side, direction, span).pointer for side, span in spans.items()}

    def repeat(self, replaced: Mapping[str, Value]) -> None:
        self.site.again({self.positions[name]: value for name, value in replaced.items()})

    def forward(self, site: Site) -> None:
        self.start(site)
        site.primal()
        for direction in site.directions:
            shadows = self.shadows(direction)
            self.repeat({s: self.b.select(self.in_place(s), self.arguments[s], shadows[s]) for s in shadows})

    def augment(self, site: Site) -> None:
        self.start(site)
        site.primal()


class Bcast(_Collective):
    def reverse(self, site: Site) -> None:
        self.start(site)
        b, abi = self.b, self.abi
        items, count = self.items(b, RECEIVE), self.count(b, RECEIVE)
        adjoints = site.temporary(b.mul(count, self.unit(RECEIVE)))
        buffers = b.select(self.is_root, address(abi.in_place), adjoints), b.select(self.is_root, adjoints, 0)
        for direction in site.directions:
            shadow = self.shadows(direction)[RECEIVE]
            self.take(b, RECEIVE, shadow, adjoints, items)
            call(
                b,
                "Reduce",
                *buffers,
                count,
                self.datatype(b, RECEIVE),
                abi.constant(b, "op_sum"),
                *self.place,
            )
            with b.when(self.is_root):
                self.add(b, RECEIVE, shadow, adjoints, items)


class Reduce(_Collective):
    """Also `Allreduce`. Of ranks that tie for a maximum or a minimum, the lowest gets the derivative."""

    rooted = RECEIVE

    def __init__(self, abi: Abi, arguments: Mapping[str, Value], datatypes: Mapping[str, Floats]) -> None:
        super().__init__(abi, {**arguments, "receive_count": arguments["send_count"]}, datatypes)
        operations = abi.names(arguments["operation"])
        self.may_choose = operations != {"op_sum"}
        if datatypes and operations.isdisjoint(_OPERATIONS) and operations != {None}:
            self.objection = Objection(_OTHER_OPERATION, "gather the values, and combine them in a loop")

    def needs_layout(self, side: str) -> Value:
        """Only for its size: MPI has these operations just for datatypes without gaps."""
        return number(I1, 1)

    def _is(self, operation: str) -> Value:
        return self.b.compare("eq", self.arguments["operation"], self.abi.constant(self.b, operation))

    def _find_winners(self) -> Value:
        """Each value with its rank, or null for a sum."""
        b, abi, element, count = self.b, self.abi, self.element(SEND), self.count(self.b, SEND)
        pair, winners = types.struct(element, I32), b.local(PTR, initial=0)
        with b.when(b.compare("eq", self._is("op_sum"), 0)):
            is_known = b.binary("or", self._is("op_max"), self._is("op_min"))
            self.site.fail_if(b.compare("eq", is_known, 0), _OTHER_OPERATION)
            size, is_forward = b.mul(count, pair.stride), self.site.around.is_forward
            pairs = self.site.temporary(size) if is_forward else tape.allocate(b, self.site.tape, size)
            values = b.select(self.in_place(SEND), self.arguments[RECEIVE], self.arguments[SEND])
            with b.repeat(count) as index:
                b.store(
                    b.load(element, b.index(values, index, element)), place := b.index(pairs, index, pair)
                )
                b.store(self.rank, b.index(place, element.size))
            datatype = abi.constant(b, "double_int" if element is DOUBLE else "float_int")
            operation = b.select(
                self._is("op_max"), abi.constant(b, "op_maxloc"), abi.constant(b, "op_minloc")
            )
            call(
                b,
                "Allreduce",
                address(abi.in_place),
                pairs,
                count,
                datatype,
                operation,
                self.arguments["comm"],
            )
            b.store(pairs, winners)
        return b.load(PTR, winners)

    def _drop_losers(self, derivatives: Value, winners: Value | None) -> None:
        b, element = self.b, self.element(SEND)
        if winners:
            with b.when(is_set(b, winners)), b.repeat(self.count(b, SEND)) as index:
                winner = b.load(
                    I32, b.index(b.index(winners, index, types.struct(element, I32)), element.size)
                )
                with b.when(b.compare("ne", winner, self.rank)):
                    b.store(zero(element), b.index(derivatives, index, element))

    def forward(self, site: Site) -> None:
        self.start(site)
        b, winners = self.b, self._find_winners() if self.may_choose else None
        terms = site.temporary(size := b.mul(self.count(b, SEND), self.unit(SEND)))
        site.primal()
        for direction in site.directions:
            shadows = self.shadows(direction)
            b.copy(terms, b.select(self.in_place(SEND), shadows[RECEIVE], shadows[SEND]), size)
            self._drop_losers(terms, winners)
            self.repeat({SEND: terms, RECEIVE: shadows[RECEIVE], "operation": self.abi.constant(b, "op_sum")})

    def augment(self, site: Site) -> None:
        self.start(site)
        if self.may_choose:
            site.keep("winners", self._find_winners())
        site.primal()

    def reverse(self, site: Site) -> None:
        self.start(site)
        b, abi, count, datatype = self.b, self.abi, self.count(self.b, SEND), self.datatype(self.b, SEND)
        adjoints, items = site.temporary(b.mul(count, self.unit(SEND))), self.items(b, SEND)
        for direction in site.directions:
            shadows = self.shadows(direction)
            with b.when(self.is_root):
                self.take(b, RECEIVE, shadows[RECEIVE], adjoints, items)
            if "root" in self.arguments:
                call(b, "Bcast", adjoints, count, datatype, *self.place)
            else:
                call(
                    b,
                    "Allreduce",
                    address(abi.in_place),
                    adjoints,
                    count,
                    datatype,
                    abi.constant(b, "op_sum"),
                    *self.place,
                )
            self._drop_losers(adjoints, site.kept.get("winners"))
            self.add(b, SEND, b.select(self.in_place(SEND), shadows[RECEIVE], shadows[SEND]), adjoints, items)


class _Redistribution(_Collective):
    """Moves blocks. A buffer in `spread` has one for each rank, and may list their counts and offsets."""

    spread: tuple[str, ...]
    transpose: str

    def is_one_block(self, side: str) -> bool:
        return side not in self.spread

    def start(self, site: Site) -> None:
        super().start(site)
        self.size = self.b.resize(ask(self.b, "Comm_size", self.arguments["comm"]), I64)

    def _is_listed(self, side: str) -> bool:
        return f"{side}_counts" in self.arguments

    def _list(self, name: str) -> Value:
        return self.site.kept.get(name) or self.arguments[name]

    def _block(self, side: str, rank: Value) -> tuple[Value, Value]:
        """Its offset and its count."""
        b = self.b
        if not self._is_listed(side):
            return b.mul(rank, self.items(b, side)), self.items(b, side)
        lists = (self._list(f"{side}_{name}") for name in ("offsets", "counts"))
        offset, count = (b.resize(b.load(I32, b.index(each, rank, I32)), I64, signed=True) for each in lists)
        return offset, count

    @contextmanager
    def _blocks(self, side: str, is_used: Value) -> Iterator[tuple[Value, Value, Value, Value]]:
        """Yields the number, offset and count of each block, in items, and the floats before it."""
        b, total = self.b, self.b.local(I64)
        b.store(zero(I64), total)
        with b.repeat(b.select(is_used, self.size if side in self.spread else 1, 0)) as rank:
            (offset, count), packed = self._block(side, rank), b.load(I64, total)
            b.store(b.add(packed, self.count(b, side, count)), total)
            yield rank, offset, count, packed

    def extent(self, side: str) -> Value:
        b, end = self.b, self.b.local(I64, initial=0)
        with (
            self._blocks(side, self.is_used(side)) as (_, offset, count, _),
            b.when(b.compare("sgt", count, 0)),
        ):
            self.site.fail_if(b.compare("slt", offset, 0), "a displacement is negative; pass a lower address")
            b.store(b.intrinsic("smax", b.load(I64, end), b.add(offset, count)), end)
        return b.load(I64, end)

    def augment(self, site: Site) -> None:
        self.start(site)
        b = self.b
        for side in filter(self._is_listed, self.spread):
            for name in (f"{side}_counts", f"{side}_offsets"):
                with b.when(self.is_used(side)):
                    copy = tape.allocate(b, site.tape, size := b.mul(self.size, I32.size))
                    b.copy(copy, self.arguments[name], size)
                    site.keep(name, copy)
        site.primal()

    def _room(self, side: str, is_used: Value) -> list[Value]:
        """Memory for the blocks of a buffer without gaps, as the arguments that MPI takes."""
        b, total = self.b, self.b.local(I64, initial=0)
        lists = [self.site.temporary(b.mul(self.size, I32.size)) for _ in range(2 * self._is_listed(side))]
        with self._blocks(side, is_used) as (rank, _, items, packed):
            b.store(b.add(packed, count := self.count(b, side, items)), total)
            for each, value in zip(lists, (count, packed), strict=False):
                b.store(b.resize(value, I32), b.index(each, rank, I32))
        memory = self.site.temporary(b.mul(b.load(I64, total), self.unit(side)))
        return [memory, *(lists or [self.count(b, side)]), self.datatype(b, side)]

    def reverse(self, site: Site) -> None:
        self.start(site)
        b, element, in_place = self.b, self.element(SEND), self.in_place(SEND)
        taken, arrived = (self._room(side, self.is_used(side)) for side in (RECEIVE, SEND))
        for direction in site.directions:
            shadows = self.shadows(direction)
            with self._blocks(RECEIVE, self.is_used(RECEIVE)) as (_, offset, items, packed):
                self.take(b, RECEIVE, shadows[RECEIVE], b.index(taken[0], packed, element), items, offset)
            self.exchange(taken, arrived)
            with self._blocks(SEND, self.is_used(SEND)) as (_, offset, items, packed):
                self.add(b, SEND, shadows[SEND], b.index(arrived[0], packed, element), items, offset)
            with b.when(in_place):
                self.put_back(shadows[RECEIVE], taken[0])

    def exchange(self, taken: list[Value], arrived: list[Value]) -> None:
        """The transpose. Where the call was in place, so is this, in the memory of `taken`."""
        name = self.transpose + "v" * any(map(self._is_listed, self.spread))
        call(
            self.b,
            name,
            *self._unless_in_place(RECEIVE, taken),
            *self._unless_in_place(SEND, arrived),
            *self.place,
        )

    def _unless_in_place(self, side: str, room: list[Value]) -> list[Value]:
        return [self.b.select(self.in_place(side), self.arguments[side], room[0]), *room[1:]]

    def put_back(self, shadow: Value, taken: Value) -> None:
        """What a call in place sent from its receive buffer: this rank's own block."""
        b, unit = self.b, self.unit(RECEIVE)
        with (
            self._blocks(RECEIVE, number(I1, 1)) as (rank, offset, count, packed),
            b.when(self._was_sent(rank)),
        ):
            source = b.index(taken, b.mul(self._after_exchange(packed), unit))
            self.add(b, RECEIVE, shadow, source, count, offset)

    def _was_sent(self, block: Value) -> Value:
        return self.b.compare("eq", self.b.resize(block, I32), self.rank)

    def _after_exchange(self, offset: Value) -> Value:
        return offset


class Gather(_Redistribution):
    rooted, spread, transpose = RECEIVE, (RECEIVE,), "Scatter"


class Scatter(_Redistribution):
    rooted, spread, transpose = SEND, (SEND,), "Gather"

    def exchange(self, taken: list[Value], arrived: list[Value]) -> None:
        b, unit = self.b, self.unit(SEND)
        with self._blocks(SEND, self.in_place(RECEIVE)) as (_, _, items, packed):
            # Nothing arrives for the root.
            b.clear(b.index(arrived[0], b.mul(packed, unit)), b.mul(self.count(b, SEND, items), unit))
        super().exchange(taken, arrived)


class Allgather(_Redistribution):
    spread = (RECEIVE,)

    def exchange(self, taken: list[Value], arrived: list[Value]) -> None:
        b, in_place = self.b, self.in_place(SEND)
        buffers = b.select(in_place, self.arguments[SEND], taken[0]), b.select(in_place, taken[0], arrived[0])
        name = "Reduce_scatter" if self._is_listed(RECEIVE) else "Reduce_scatter_block"
        call(b, name, *buffers, taken[1], taken[-1], self.abi.constant(b, "op_sum"), *self.place)

    def _after_exchange(self, offset: Value) -> Value:
        return zero(I64)


class Alltoall(_Redistribution):
    spread = (SEND, RECEIVE)

    def exchange(self, taken: list[Value], arrived: list[Value]) -> None:
        b, in_place = self.b, self.in_place(SEND)
        target = [b.select(in_place, own, other) for own, other in zip(taken, arrived, strict=True)]
        source = [b.select(in_place, self.arguments[SEND], taken[0]), *taken[1:]]
        call(b, "Alltoall" + "v" * self._is_listed(SEND), *source, *target, *self.place)

    def _was_sent(self, block: Value) -> Value:
        return number(I1, 1)
