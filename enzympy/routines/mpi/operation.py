"""What all MPI calls that have a rule share."""

from collections.abc import Mapping

from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of
from enzympy.ir.types import I64, VOID, Type
from enzympy.ir.values import Value
from enzympy.routines.mpi.abi import FLOATS, Abi
from enzympy.routines.routine import Array, Routine
from enzympy.routines.site import Site
from enzympy.routines.spans import Span, contiguous

SEND, RECEIVE = "send", "receive"
"""The names of buffers. Those of their other arguments start with them."""


class Operation(Routine):
    def __init__(self, abi: Abi, arguments: Mapping[str, Value], datatypes: Mapping[str, str]) -> None:
        """`datatypes` names that of each buffer which holds floats."""
        self.abi, self.arguments, self.datatypes = abi, arguments, datatypes
        self.positions = {name: index for index, name in enumerate(arguments)}
        self.arrays = {side: self._array(side) for side in datatypes}
        self.communicates = bool(datatypes)

    def _array(self, side: str) -> Array:
        count = integer_of(self.arguments[f"{side}_count"]) if self.is_one_block(side) else None
        length = count * self.parts(side) if count else None
        return Array(self.positions[side], self.element(side), True, side == RECEIVE, length)

    def is_one_block(self, side: str) -> bool:
        return True

    def element(self, side: str) -> Type:
        return FLOATS[self.datatypes[side]][0] if side in self.datatypes else VOID

    def parts(self, side: str) -> int:
        return FLOATS[self.datatypes[side]][1]

    def unit(self, side: str) -> int:
        """The bytes of what MPI counts as one."""
        return self.element(side).size * self.parts(side)

    def datatype(self, b: Builder, side: str) -> Value:
        return self.abi.constant(b, self.datatypes[side])

    def count(self, b: Builder, side: str) -> Value:
        return b.resize(self.arguments[f"{side}_count"], I64, signed=True)

    def span(self, b: Builder, side: str, count: Value) -> Span:
        return contiguous(self.arguments[side], self.element(side), b.mul(count, self.parts(side)))

    def add(self, b: Builder, side: str, target: Value, source: Value, count: Value) -> None:
        element = self.element(side)
        with b.repeat(b.mul(count, self.parts(side))) as index:
            place = b.index(target, index, element)
            b.store(b.add(b.load(element, place), b.load(element, b.index(source, index, element))), place)

    def primal(self, site: Site, replaced: Mapping[str, Value]) -> Value:
        return site.primal({self.positions[name]: value for name, value in replaced.items()})
