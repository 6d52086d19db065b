"""What a check knows while it runs, in memory that all its processes share."""

from enum import IntEnum, auto

from enzympy.ir.builder import Builder, Operand
from enzympy.ir.constants import number
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, FLOAT, I32, I64, PTR, VOID, Type
from enzympy.ir.values import Value
from enzympy.rules.terms import Term
from enzympy.runtime.helpers import PREFIX, outlined, text

MOST_REGIONS, MOST_ELEMENTS, RECORD_BYTES = 1 << 22, 1 << 24, 64
_REGIONS = 4 * RECORD_BYTES
_ELEMENTS = _REGIONS + MOST_REGIONS * RECORD_BYTES
BYTES = _ELEMENTS + MOST_ELEMENTS * RECORD_BYTES
"""Only the pages that are used take memory."""


class Field(IntEnum):
    """The words of a record."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count


class Head(Field):
    REGIONS, ELEMENTS, FAILURES, IS_FINISHED = auto(), auto(), auto(), auto()
    OBSTACLE = auto()
    """Why the call cannot be checked, as text."""
    CALL, TITLE = auto(), auto()
    """The number of the call, and the text that each message starts with."""
    PRIMAL, FORWARD, REVERSE = auto(), auto(), auto()
    """Functions without parameters that make the call. Either derivative may be null."""
    EPSILON = auto()
    VALUE, MAGNITUDE = auto(), auto()
    """What the last trial summed up, and the same for the absolute values."""


class Region(Field):
    """Memory with a shadow: the variable that holds an argument, or what a pointer in a region leads to."""

    PRIMAL, SHADOW, PARENT = auto(), auto(), auto()
    OFFSET = auto()
    """Where the parent holds the pointer."""
    NAME, IS_STALE = auto(), auto()
    """A stale region is reached through a pointer that was not there when the call began."""


class Element(Field):
    PRIMAL, SHADOW, REGION, SIZE, IS_WRITTEN = auto(), auto(), auto(), auto(), auto()
    VALUE, SEED, ADJOINT = auto(), auto(), auto()


class Record:
    def __init__(self, b: Builder, address: Value) -> None:
        self.b, self.address = b, address

    def _load(self, field: int, type_: Type) -> Value:
        return self.b.load(type_, self.b.index(self.address, 8 * field))

    def pointer(self, field: int) -> Value:
        return self._load(field, PTR)

    def real(self, field: int) -> Term:
        return Term(self.b, self._load(field, DOUBLE))

    def __getitem__(self, field: int) -> Term:
        """The word as an integer."""
        return Term(self.b, self._load(field, I64))

    def __setitem__(self, field: int, content: Term | Operand) -> None:
        value = content.value if isinstance(content, Term) else content
        if not isinstance(value, Value):
            value = number(DOUBLE if isinstance(value, float) else I64, value)
        self.b.store(value, self.b.index(self.address, 8 * field))


def variable(b: Builder, name: str, type_: Type, initial: str = "zeroinitializer") -> Value:
    name = f"{PREFIX}check.{name}"
    b.module.symbols.setdefault(name, f"@{name} = internal global {type_} {initial}, align 64")
    return symbol(name, PTR)


def head(b: Builder) -> Record:
    return Record(b, b.load(PTR, variable(b, "ledger", PTR)))


def region(b: Builder, index: Term) -> Record:
    """They count from 1."""
    return Record(b, b.index(head(b).address, (index * RECORD_BYTES + _REGIONS).value))


def element(b: Builder, index: Term) -> Record:
    return Record(b, b.index(head(b).address, (index * RECORD_BYTES + _ELEMENTS).value))


def leave(b: Builder) -> None:
    """End a child process, without running the program's exit handlers."""
    b.call("_exit", VOID, number(I32, 0))


def give_up_if(b: Builder, condition: Term, obstacle: str) -> None:
    with b.when(condition.value, unlikely=True):
        head(b)[Head.OBSTACLE] = text(b.module, obstacle)
        leave(b)


@outlined("check.add.region", I64)
def add_region(b: Builder, primal: Value, shadow: Value, parent: Value, offset: Value) -> Value:
    head(b)[Head.REGIONS] = index = head(b)[Head.REGIONS] + 1
    give_up_if(b, index.equals(MOST_REGIONS), f"its arguments hold more than {MOST_REGIONS} pointers")
    new = region(b, index)
    new[Region.PRIMAL], new[Region.SHADOW], new[Region.PARENT] = primal, shadow, parent
    new[Region.OFFSET] = offset
    return index.value


def read(each: Record, side: Element) -> Term:
    """An element's float, or that in its shadow, as a double."""
    return Term(each.b, _read(each.b, each.pointer(side), each[Element.SIZE].value))


def write(each: Record, side: Element, content: Term) -> None:
    _write(each.b, each.pointer(side), each[Element.SIZE].value, content.value)


@outlined("check.read", DOUBLE)
def _read(b: Builder, address: Value, size: Value) -> Value:
    with b.when(b.compare("eq", size, FLOAT.size)):
        b.ret(b.resize(b.load(FLOAT, address, 1), DOUBLE))
    return b.load(DOUBLE, address, 1)


@outlined("check.write")
def _write(b: Builder, address: Value, size: Value, content: Value) -> None:
    with b.when(b.compare("eq", size, FLOAT.size)):
        b.store(b.resize(content, FLOAT), address, 1)
        b.ret()
    b.store(content, address, 1)
