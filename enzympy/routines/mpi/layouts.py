"""Where the floats of a datatype lie, if that is known only at run time.

A layout lists the contiguous runs of one item. They are found by having MPI pack an array of
indices, once for each datatype, which then keeps its layout as an attribute.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import I1, I32, I64, PTR, VOID, Type
from enzympy.ir.values import Value
from enzympy.routines.mpi.abi import FLOATS, Abi, ask, call
from enzympy.routines.site import allocate
from enzympy.runtime import tape
from enzympy.runtime.helpers import PREFIX, helper, is_set, outlined

# The words of a layout, in bytes: of an item, between items, to the end of an item's last float, and of
# the list of runs. That follows, with an offset and a length for each.
SIZE, EXTENT, REACH, _LISTED, _RUNS = range(5)
_RUN = 2 * I64.size


def get(b: Builder, layout: Value, word: int) -> Value:
    return b.load(I64, tape.word(b, layout, word))


def bytes_of(b: Builder, layout: Value) -> Value:
    """Of the layout itself."""
    return b.add(get(b, layout, _LISTED), _RUNS * I64.size)


def empty(b: Builder) -> Value:
    return _variable(b, "mpi.empty", f"constant [{_RUNS} x i64] zeroinitializer")


def _variable(b: Builder, name: str, definition: str) -> Value:
    b.module.symbols.setdefault(PREFIX + name, f"@{PREFIX}{name} = internal {definition}")
    return symbol(PREFIX + name, PTR)


@contextmanager
def runs(b: Builder, layout: Value | None, size: Value) -> Iterator[tuple[Value, Value, Value]]:
    """Yields the offset of each run in a buffer and in a message of `size` bytes, and its length."""
    if layout is None:
        yield zero(I64), zero(I64), size
        return
    item, cursor, passed = (b.local(I64) for _ in range(3))
    for each in (item, cursor, passed):
        b.store(zero(I64), each)
    with b.forever() as done:
        b.leave_if(b.compare("sge", here := b.load(I64, passed), size), done)
        run = b.index(tape.word(b, layout, _RUNS), b.load(I64, cursor))
        there = b.add(start := b.load(I64, item), get(b, run, 0))
        length = b.intrinsic("umin", get(b, run, 1), b.sub(size, here))
        is_last = b.compare("eq", listed := b.add(b.load(I64, cursor), _RUN), get(b, layout, _LISTED))
        b.store(b.select(is_last, 0, listed), cursor)
        b.store(b.select(is_last, b.add(start, get(b, layout, EXTENT)), start), item)
        b.store(b.add(here, length), passed)
        yield there, here, length


def unbroken(b: Builder) -> Value:
    """The layout of an array."""
    words = ", ".join(f"i64 {each}" for each in (0, 0, 0, _RUN, 0, -1))
    return _variable(b, "mpi.unbroken", f"constant [{_RUNS + 2} x i64] [{words}]")


def find(outer: Builder, abi: Abi, datatype: Value, element: Type) -> Value:
    """The layout, which lasts as long as the datatype. Null unless that is made of `element` alone."""

    @outlined(f"mpi.layout{element.size}", PTR)
    def emit(b: Builder, datatype: Value) -> Value:
        key = _variable(b, f"mpi.key{element.size}", f"global i32 {abi.no_key}")
        with b.when(b.compare("eq", b.load(I32, key), abi.no_key)):
            call(b, "Type_create_keyval", *_callbacks(b, abi), key, zero(PTR))
        is_known = ask(b, "Type_get_attr", datatype, b.load(I32, key), known := b.local(PTR))
        with b.when(b.compare("ne", is_known, 0)):
            b.ret(b.load(PTR, known))
        with b.when(b.compare("eq", _is_made_of(b, abi, datatype, element), 0)):
            b.ret(zero(PTR))
        with b.when(is_set(b, layout := _measure(b, abi, datatype))):
            call(b, "Type_set_attr", datatype, b.load(I32, key), layout)
        return layout

    return emit(outer, datatype)


def _callbacks(outer: Builder, abi: Abi) -> tuple[Value, Value]:
    """A duplicate of a datatype does not inherit the layout, and the end of one frees it."""
    with helper(outer.module, "mpi.inherit", I32, [abi.handle, I32, *[PTR] * 4], "nounwind") as inherit:
        if b := inherit.builder:
            b.store(zero(I32), inherit.parameters[-1])
            b.ret(0)
    with helper(outer.module, "mpi.forget", I32, [abi.handle, I32, PTR, PTR], "nounwind") as forget:
        if b := forget.builder:
            b.call("free", VOID, forget.parameters[2])
            b.ret(0)
    return symbol(inherit.name, PTR), symbol(forget.name, PTR)


def _is_made_of(outer: Builder, abi: Abi, datatype: Value, element: Type) -> Value:
    """Lists of addresses do not count: they may span several arrays, whose shadows lie otherwise."""
    with helper(outer.module, f"mpi.made_of{element.size}", I1, [abi.handle], "nounwind") as made:
        if b := made.builder:
            (whole,), is_good = made.parameters, b.local(I1, initial=0)
            integers, addresses, parts, combiner = _envelope(b, whole)
            with b.when(b.compare("eq", parts, 0)):
                for name in (name for name, (type_, _) in FLOATS.items() if type_ is element):
                    with b.when(b.compare("eq", whole, abi.constant(b, name))):
                        b.ret(1)
                b.ret(0)
            is_hvector, is_resized = (b.compare("eq", combiner, each) for each in abi.strided_combiners)
            with b.when(
                b.binary("or", b.binary("or", is_hvector, is_resized), b.compare("eq", addresses, 0))
            ):
                numbers = allocate(b, b.mul(b.resize(integers, I64), I32.size))
                part, strides = b.local(abi.handle), b.local(types.array(2, I64))
                b.clear(strides, 2 * I64.size)
                call(b, "Type_get_contents", whole, integers, addresses, parts, numbers, strides, part)
                b.call("free", VOID, numbers)
                odd = b.binary("urem", b.binary("or", get(b, strides, 0), get(b, strides, 1)), I32.size)
                inner = b.load(abi.handle, part)
                b.store(b.select(b.compare("eq", odd, 0), b.call(made.name, I1, inner), 0), is_good)
                with b.when(b.compare("ne", _envelope(b, inner)[2], 0)):
                    call(b, "Type_free", part)
            b.ret(b.load(I1, is_good))
    return outer.call(made.name, I1, datatype)


def _envelope(b: Builder, datatype: Value) -> list[Value]:
    call(b, "Type_get_envelope", datatype, *(answers := [b.local(I32) for _ in range(4)]))
    return [b.load(I32, each) for each in answers]


def _bounds(b: Builder, query: str, datatype: Value) -> list[Value]:
    call(b, query, datatype, *(answers := [b.local(I64) for _ in range(2)]))
    return [b.load(I64, each) for each in answers]


def _measure(b: Builder, abi: Abi, datatype: Value) -> Value:
    size, word = b.resize(ask(b, "Type_size", datatype), I64, signed=True), I32.size
    extent = _bounds(b, "Type_get_extent", datatype)[1]
    start, length = _bounds(b, "Type_get_true_extent", datatype)
    with b.when(b.compare("slt", b.binary("or", b.binary("or", start, extent), size), 0)):
        b.ret(zero(PTR))
    indices, packed = allocate(b, reach := b.add(start, length)), allocate(b, size)
    with b.repeat(b.binary("udiv", reach, word)) as index:
        b.store(b.resize(index, I32), b.index(indices, index, I32))
    position, world = b.local(I32, initial=0), abi.constant(b, "comm_world")
    call(b, "Pack", indices, number(I32, 1), datatype, packed, size, position, world)
    b.call("free", VOID, indices)
    words = b.binary("udiv", size, word)
    layout = allocate(b, b.add(b.mul(words, _RUN), _RUNS * I64.size))
    listed, expected = b.local(I64, initial=0), b.local(I64, initial=-1)
    with b.repeat(words) as index:
        offset = b.mul(b.resize(b.load(I32, b.index(packed, index, I32)), I64), word)
        with b.when(b.compare("ne", offset, b.load(I64, expected))):
            run = b.index(tape.word(b, layout, _RUNS), b.load(I64, listed))
            tape.put(b, run, 0, offset)
            tape.put(b, run, 1, zero(I64))
            b.store(b.add(b.load(I64, listed), _RUN), listed)
        run = b.index(tape.word(b, layout, _RUNS), b.sub(b.load(I64, listed), _RUN))
        tape.put(b, run, 1, b.add(get(b, run, 1), word))
        b.store(b.add(offset, word), expected)
    b.call("free", VOID, packed)
    for place, value in {SIZE: size, EXTENT: extent, REACH: reach, _LISTED: b.load(I64, listed)}.items():
        tape.put(b, layout, place, value)
    return layout
