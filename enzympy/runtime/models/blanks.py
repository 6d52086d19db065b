"""Tells whether outside code wrote a float: until then its bits are all set, which no input produces."""

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.types import Type
from enzympy.ir.values import Value


def put(b: Builder, address: Value, type_: Type) -> None:
    b.store(number(types.integer(8 * type_.size), -1), address)


def copy_if_filled(b: Builder, target: Value, source: Value, type_: Type) -> None:
    new = b.load(type_, source)
    b.store(b.select(b.compare("eq", b.bits(new), -1), b.load(type_, target), new), target)
