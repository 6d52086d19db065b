"""The run-time half of a probe: which region each pointer came from, and which floats are accessed.

A tag is twice the number of a region, plus one for a pointer into its shadow. Zero means no region.
"""

from enzympy.ir.builder import Builder
from enzympy.ir.constants import number
from enzympy.ir.types import I64, PTR
from enzympy.ir.values import Value
from enzympy.passes.checking import ledger
from enzympy.passes.checking.ledger import Element, Head, Record, Region, give_up_if
from enzympy.rules.terms import Term
from enzympy.runtime import ghosts, tape
from enzympy.runtime.helpers import outlined

_BY_PRIMAL, _BY_SHADOW, _BY_PLACE, _BY_VALUE = range(4)
_KEY, _ENTRY = range(2)
_LOWEST, _HIGHEST = 1 << 12, 1 << 48


def _cell(b: Builder, table: int, address: Term) -> Record:
    """Two words, zero at first, for each four bytes of the address space."""
    key = (address & -4) * 4 + (table << 56)
    return Record(b, ghosts.lookup(b, ledger.variable(b, "tables", tape.TYPE), b.reinterpret(key.value, PTR)))


def _region_of(tag: Term) -> Term:
    return Term(tag.builder, tag.builder.binary("lshr", tag.value, 1))


def _may_be_address(word: Term) -> Term:
    return (word > _LOWEST) & (word < _HIGHEST)


def _word_at(b: Builder, address: Term) -> Term:
    return Term(b, b.load(I64, b.reinterpret(address.value, PTR), 1))


def _both_sides(b: Builder, address: Term, tag: Term) -> tuple[Term, Term]:
    """The place in the primal and in the shadow, given either."""
    home = ledger.region(b, _region_of(tag))
    distance = home[Region.SHADOW] - home[Region.PRIMAL]
    primal = address - distance * (tag & 1)
    return primal, primal + distance


@outlined("check.start.probe")
def start(b: Builder) -> None:
    """Enter what earlier probes have found."""
    tape.open_tape(b, ledger.variable(b, "tables", tape.TYPE))
    with b.repeat(ledger.head(b)[Head.ELEMENTS].value) as index:
        _enter(b, Term(b, index))


def _enter(b: Builder, index: Term) -> None:
    each = ledger.element(b, index)
    for table, side in ((_BY_PRIMAL, Element.PRIMAL), (_BY_SHADOW, Element.SHADOW)):
        _cell(b, table, each[side])[_ENTRY] = index + 1


@outlined("check.touch")
def touch(b: Builder, *operands: Value) -> None:
    """A float is accessed."""
    address, tag, size, writes = (Term(b, each) for each in operands)
    with b.when(tag.equals(0).value):
        b.ret()
    give_up_if(b, ~(size.equals(4) | size.equals(8)), "it has numbers other than `float` and `double`")
    primal, shadow = _both_sides(b, address, tag)
    known = _cell(b, _BY_PRIMAL, primal)[_ENTRY]
    differs = ~known.equals(_cell(b, _BY_SHADOW, shadow)[_ENTRY])
    give_up_if(b, differs, "two arguments overlap and their shadows do not, or the other way round")
    with b.when(known.equals(0).value):
        index = ledger.head(b)[Head.ELEMENTS]
        give_up_if(b, index.equals(ledger.MOST_ELEMENTS), f"it has more than {ledger.MOST_ELEMENTS} elements")
        new, ledger.head(b)[Head.ELEMENTS] = ledger.element(b, index), index + 1
        new[Element.PRIMAL], new[Element.SHADOW] = primal, shadow
        new[Element.REGION], new[Element.SIZE] = _region_of(tag), size
        _enter(b, index)
    each = ledger.element(b, _cell(b, _BY_PRIMAL, primal)[_ENTRY] - 1)
    each[Element.IS_WRITTEN] = each[Element.IS_WRITTEN] | (writes & ~tag & 1)


@outlined("check.stored")
def stored(b: Builder, *operands: Value) -> None:
    """A word with a tag is put at a place, or at place zero into an aggregate."""
    place, word, tag = (Term(b, each) for each in operands)
    with b.when(_may_be_address(word).value):
        for cell in (_cell(b, _BY_PLACE, place), _cell(b, _BY_VALUE, word)):
            cell[_KEY], cell[_ENTRY] = word, tag


def _return_if_known(b: Builder, cell: Record, word: Term) -> None:
    with b.when(cell[_KEY].equals(word).value):
        b.ret(cell[_ENTRY].value)


@outlined("check.recalled", I64)
def recalled(b: Builder, word: Value) -> Value:
    """The tag that an equal word had last. One past the end of an array may equal the start of another."""
    with b.when(_may_be_address(Term(b, word)).value):
        _return_if_known(b, _cell(b, _BY_VALUE, Term(b, word)), Term(b, word))
    return number(I64, 0)


@outlined("check.loaded", I64)
def loaded(b: Builder, *operands: Value) -> Value:
    """The tag of a word that was read from a place, which has a tag too."""
    place, place_tag, word = (Term(b, each) for each in operands)
    with b.when((~_may_be_address(word)).value):
        b.ret(0)
    _return_if_known(b, _cell(b, _BY_PLACE, place), word)
    with b.when(place_tag.equals(0).value):
        b.ret(0)
    places = _both_sides(b, place, place_tag)
    primal, shadow = (_word_at(b, each) for each in places)
    with b.when((primal.equals(shadow) | ~_may_be_address(primal) | ~_may_be_address(shadow)).value):
        b.ret(0)
    parent = _region_of(place_tag)
    offset = places[0] - ledger.region(b, parent)[Region.PRIMAL]
    tag = Term(b, ledger.add_region(b, primal.value, shadow.value, parent.value, offset.value)) * 2
    stored(b, places[0].value, primal.value, tag.value)
    stored(b, places[1].value, shadow.value, (tag + 1).value)
    return (tag + (place_tag & 1)).value


@outlined("check.copied")
def copied(b: Builder, target: Value, source: Value, source_tag: Value, size: Value) -> None:
    """Bytes are about to be copied, and pointers may be among them."""
    with b.repeat(b.binary("udiv", size, 8)) as index:
        offset = Term(b, index) * 8
        place = offset + Term(b, source)
        word = _word_at(b, place).value
        stored(b, (offset + Term(b, target)).value, word, loaded(b, place.value, source_tag, word))


@outlined("check.mark.stale")
def mark_stale(b: Builder) -> None:
    """For the process that has not run the function, and so has the pointers as they were at first."""
    with b.repeat(ledger.head(b)[Head.REGIONS].value) as index:
        each = ledger.region(b, Term(b, index) + 1)
        with b.when((each[Region.PARENT] > 0).value):
            parent = ledger.region(b, each[Region.PARENT])
            each[Region.IS_STALE] = 1
            with b.when(parent[Region.IS_STALE].equals(0).value):
                first = _word_at(b, parent[Region.PRIMAL] + each[Region.OFFSET])
                each[Region.IS_STALE] = first.constant(1).where(first.equals(each[Region.PRIMAL]), 0)
