"""The allocatable components of Fortran's derived types, read from the tables that flang emits.

The numbers of the fields follow flang's module `__fortran_type_info`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from enzympy.ir.builder import Builder
from enzympy.ir.constants import integer_of, zero
from enzympy.ir.module import Module
from enzympy.ir.parser import symbol
from enzympy.ir.types import PTR, VOID
from enzympy.ir.values import Compound, Symbol, Value
from enzympy.runtime.helpers import is_set
from enzympy.runtime.models.fortran_arrays import DERIVED, Array, Storage, any_of, stop_if

_COMPONENTS, _NO_FINALIZER, _NO_DEFINED_ASSIGNMENT = 6, 13, 14
_GENRE, _RANK, _OFFSET, _TYPE = 1, 4, 6, 8
_DATA, _POINTER, _ALLOCATABLE = 1, 2, 3
_TABLE = re.compile(r"_Q.*E(Xdt|\.dt)[X.].*")


class Part(NamedTuple):
    """An allocatable component, of the type whose table is `table` if that is not null."""

    offset: int
    rank: int
    table: Value
    parts: "list[Part]"


def _members(user: Module, name: str) -> list[Value]:
    content = user.variable(name).initializer
    return content.elements if isinstance(content, Compound) else []


def _target(descriptor: Value) -> str | None:
    base = descriptor.elements[0] if isinstance(descriptor, Compound) else None
    return base.name if isinstance(base, Symbol) else None


def _parts(user: Module, table: str, outer: tuple[str, ...] = ()) -> list[Part] | None:
    """None if copying or destroying the type takes more than we know: the user's code, or recursion."""
    fields = _members(user, table)
    if table in outer or len(fields) <= _NO_DEFINED_ASSIGNMENT:
        return None
    if not all(integer_of(fields[flag]) for flag in (_NO_FINALIZER, _NO_DEFINED_ASSIGNMENT)):
        return None
    found, components = [], _target(fields[_COMPONENTS])
    for component in _members(user, components) if components else ():
        assert isinstance(component, Compound)
        genre, rank, offset = (integer_of(component.elements[n]) or 0 for n in (_GENRE, _RANK, _OFFSET))
        type_ = _target(component.elements[_TYPE])
        inner = _parts(user, type_, (*outer, table)) if type_ and genre != _POINTER else []
        if inner is None or genre > _ALLOCATABLE or (genre == _DATA and rank and inner):
            return None
        if genre == _ALLOCATABLE:
            found.append(Part(offset, rank, symbol(type_, PTR) if type_ else zero(PTR), inner))
        else:
            found += [part._replace(offset=offset + part.offset) for part in inner]
    return found


def layouts(user: Module, array: Array, only_plain: bool = False) -> Iterator[list[Part]]:
    """Emits the body of a `for` loop once for each set of parts that the elements may have."""
    b, table = array.b, array.derived_type()
    is_plain = [b.compare("ne", array.code, DERIVED)]
    for name in filter(_TABLE.fullmatch, list(user.symbols)):
        parts = _parts(user, name)
        if parts == []:
            is_plain.append(b.compare("eq", table, symbol(name, PTR)))
        elif parts and not only_plain:
            with b.when(b.compare("eq", table, symbol(name, PTR))):
                yield parts
    with b.when(any_of(b, is_plain)):
        yield []


def _allocated(b: Builder, parts: list[Part], owner: Array | Storage) -> Iterator[tuple[Array, list[Part]]]:
    if not parts:
        return
    with b.repeat(owner.count) as index:
        for part in parts:
            component = Array(b, b.index(owner.element(index), part.offset), part.rank)
            with b.when(is_set(b, component.base)):
                stop_if(b, b.compare("ne", component.derived_type(), part.table), "a polymorphic component")
                yield component, part.parts


def duplicate_parts(b: Builder, parts: list[Part], owner: Array | Storage) -> None:
    """Turn a copy of the bytes into a deep copy."""
    for component, inner in _allocated(b, parts, owner):
        copy = Storage(component, component.count).gather(component)
        duplicate_parts(b, inner, copy)
        component.point_to(copy.base)


def free_parts(b: Builder, parts: list[Part], owner: Array) -> None:
    for component, inner in _allocated(b, parts, owner):
        free_parts(b, inner, component)
        b.call("free", VOID, component.base)
        component.point_to(zero(PTR))
