"""What all MPI calls that have a rule share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, zero
from enzympy.ir.types import I64, PTR, Type
from enzympy.ir.values import Value
from enzympy.routines.mpi import layouts
from enzympy.routines.mpi.abi import Abi, name_of
from enzympy.routines.routine import Array, Routine
from enzympy.routines.site import Site
from enzympy.routines.spans import Span, contiguous
from enzympy.runtime import tape
from enzympy.runtime.helpers import is_null

SEND, RECEIVE = "send", "receive"
"""The names of buffers. Those of their other arguments start with them."""


class Floats(NamedTuple):
    """What a datatype is made of."""

    element: Type
    parts: int | None
    """How many in a row. None if only its layout can tell."""


class Operation(Routine):
    """MPI counts items of a datatype. Derivatives travel as plain floats, without the gaps."""

    def __init__(self, abi: Abi, arguments: Mapping[str, Value], datatypes: Mapping[str, Floats]) -> None:
        """`datatypes` has that of each buffer which holds floats."""
        self.abi, self.arguments, self.datatypes = abi, arguments, datatypes
        self.positions = {name: index for index, name in enumerate(arguments)}
        self.arrays = {side: self._array(side) for side in datatypes}
        self.communicates = bool(datatypes)
        self.layouts: dict[str, Value] = {}

    def _array(self, side: str) -> Array:
        count = integer_of(self.arguments[f"{side}_count"]) if self.is_one_block(side) else None
        element, parts = self.datatypes[side]
        length = count * parts if count and parts else None
        return Array(self.positions[side], element, True, side == RECEIVE, length)

    def is_one_block(self, side: str) -> bool:
        return True

    def find_layout(self, site: Site, side: str, is_used: Value) -> None:
        """Comes first in each sweep. The reverse has a copy, since the datatype may be freed by then."""
        b, (element, parts), key = site.b, self.datatypes[side], f"{side}_layout"
        if parts:
            return
        if key in site.kept:
            self.layouts[side] = site.kept[key]
            return
        found = b.local(PTR, initial=layouts.empty(b))
        with b.when(is_used):
            datatype = self.arguments.get(f"{side}_type") or self.arguments["send_type"]
            b.store(layouts.find(b, self.abi, datatype, element), found)
        self.layouts[side] = layout = b.load(PTR, found)
        site.fail_if(
            is_null(b, layout),
            f"this datatype is not a pattern of `MPI_{name_of(element).upper()}` alone, or lists addresses; "
            "make it with `MPI_Type_contiguous`, `_vector`, `_indexed` or `_create_subarray`",
        )
        if not site.around.is_forward:
            self.layouts[side] = tape.allocate(b, site.tape, size := layouts.bytes_of(b, layout))
            b.copy(self.layouts[side], layout, size)
            site.keep(key, self.layouts[side])

    def element(self, side: str) -> Type:
        return self.datatypes[side].element

    def unit(self, side: str) -> int:
        return self.element(side).size

    def datatype(self, b: Builder, side: str) -> Value:
        """Of one float."""
        return self.abi.constant(b, name_of(self.element(side)))

    def items(self, b: Builder, side: str) -> Value:
        return b.resize(self.arguments[f"{side}_count"], I64, signed=True)

    def count(self, b: Builder, side: str, items: Value | None = None) -> Value:
        """The floats in some items, or in as many as the call names."""
        parts = self.datatypes[side].parts
        each = parts or b.binary("udiv", layouts.get(b, self.layouts[side], layouts.SIZE), self.unit(side))
        return b.mul(items or self.items(b, side), each)

    def _distance(self, b: Builder, side: str, items: Value) -> Value:
        parts = self.datatypes[side].parts
        return b.mul(
            items, parts * self.unit(side) if parts else layouts.get(b, self.layouts[side], layouts.EXTENT)
        )

    def span(self, b: Builder, side: str, items: Value) -> Span:
        """With the gaps."""
        length = self.count(b, side, items)
        if layout := self.layouts.get(side):
            reach = b.add(self._distance(b, side, b.sub(items, 1)), layouts.get(b, layout, layouts.REACH))
            length = b.select(b.compare("sgt", length, 0), b.binary("udiv", reach, self.unit(side)), 0)
        return contiguous(self.arguments[side], self.element(side), length)

    @contextmanager
    def runs(
        self, b: Builder, side: str, buffer: Value, packed: Value, items: Value, first: Value | None = None
    ) -> Iterator[tuple[Value, Value, Value]]:
        """Yields the address of each run of floats in a buffer and in a message, and its bytes."""
        buffer = b.index(buffer, self._distance(b, side, first or zero(I64)))
        size = b.mul(self.count(b, side, items), self.unit(side))
        with layouts.runs(b, self.layouts.get(side), size) as (there, here, length):
            yield b.index(buffer, there), b.index(packed, here), length

    def take(
        self, b: Builder, side: str, shadow: Value, packed: Value, items: Value, first: Value | None = None
    ) -> None:
        with self.runs(b, side, shadow, packed, items, first) as (there, here, size):
            b.copy(here, there, size)
            b.clear(there, size)

    def add(
        self, b: Builder, side: str, shadow: Value, packed: Value, items: Value, first: Value | None = None
    ) -> None:
        element = self.element(side)
        with (
            self.runs(b, side, shadow, packed, items, first) as (there, here, size),
            b.repeat(b.binary("udiv", size, element.size)) as index,
        ):
            place = b.index(there, index, element)
            b.store(b.add(b.load(element, place), b.load(element, b.index(here, index, element))), place)

    def primal(self, site: Site, replaced: Mapping[str, Value]) -> Value:
        return site.primal({self.positions[name]: value for name, value in replaced.items()})
