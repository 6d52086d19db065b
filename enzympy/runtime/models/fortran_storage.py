"""flang's run-time functions that allocate, assign, construct and fill arrays."""

from collections.abc import Iterator

from enzympy.ir import types
from enzympy.ir.builder import Builder
from enzympy.ir.constants import number, zero
from enzympy.ir.types import I1, I64, PTR, VOID
from enzympy.ir.values import Value
from enzympy.rules.library import INERT, RARE
from enzympy.runtime.helpers import is_null, is_set
from enzympy.runtime.models import Model, Original, blanks
from enzympy.runtime.models import fortran_arrays as arrays
from enzympy.runtime.models.fortran_arrays import ONE, ZERO, Array, Dimension, Storage, copy_elements
from enzympy.runtime.models.fortran_calls import call_with_copies, hand_over
from enzympy.runtime.models.fortran_types import Part, duplicate_parts, free_parts, layouts

REALS = {27: types.FLOAT, 28: types.DOUBLE}
COMPLEXES = {34: types.FLOAT, 35: types.DOUBLE}
INTEGERS = {7: types.I8, 8: types.I16, 9: types.I32, 10: I64}
WITHOUT_FLOATS = (*INTEGERS, 11, 12, 13, 14, 15, 39, *arrays.CHARACTERS)
"""The codes of integers, logicals and characters."""

_DESCRIPTOR = types.array(8, I64)
"""Has room for one dimension and a derived type."""


def by_layout(b: Builder, original: Original, array: Array, only_plain: bool = False) -> Iterator[list[Part]]:
    """Emits the body of a `for` loop as all that is left to do, if the type of the elements is known."""
    hand_over(b, original, array.holds(*arrays.CHARACTERS), INERT)
    done = b.new_block()
    for parts in layouts(original.user, array, only_plain):
        yield parts
        b.jump(done)
    hand_over(b, original, number(I1, 1), RARE)
    b.jump(done)
    b.at_end(done)


def _assign(b: Builder, original: Original, to: Value, from_: Value, *position: Value) -> None:
    target, source = Array(b, to), Array(b, from_)
    is_array = b.compare("ne", source.rank, 0)
    differences = [b.compare("ne", *pair) for pair in zip(target.extents, source.extents, strict=True)]
    reshapes = b.binary("and", is_array, arrays.any_of(b, differences))
    reallocates = b.binary("or", is_null(b, target.base), reshapes)
    reallocates = b.binary("and", reallocates, b.compare("eq", target.attribute, arrays.ALLOCATABLE))
    for parts in by_layout(b, original, source):
        # The two may overlap, or the source may be a part of the target.
        copy = Storage(source, b.select(is_array, source.count, target.count)).gather(source)
        duplicate_parts(b, parts, copy)
        if "Temporary" not in original.name:
            with b.when(is_set(b, target.base)):
                free_parts(b, parts, target)
        with b.when(reallocates):
            b.call("free", VOID, target.base)
            target.adopt(copy.base, source.dimensions)
            b.ret()
        copy_elements(target, copy)
        copy.free()


def _copy_in(b: Builder, original: Original, temporary: Value, variable: Value, *position: Value) -> None:
    source = Array(b, variable)
    copy = Storage(source, source.count).gather(source)
    source.describe_as(temporary, source.rank).adopt(copy.base, source.dimensions)


def _copy_out(b: Builder, original: Original, variable: Value, temporary: Value, *position: Value) -> None:
    source = Array(b, temporary)
    with b.when(is_set(b, variable)):
        copy_elements(Array(b, variable), source)
    b.call("free", VOID, source.base)
    source.point_to(zero(PTR))


def _shallow_copy(b: Builder, original: Original, to: Value, from_: Value, *position: Value) -> None:
    copy_elements(Array(b, to), Array(b, from_))


def _set_bounds(b: Builder, original: Original, descriptor: Value, which: Value, *bounds: Value) -> None:
    array, (lower, upper) = Array(b, descriptor), bounds
    extent = b.intrinsic("smax", b.add(b.sub(upper, lower), 1), 0)
    dimension = Dimension(b.select(b.compare("eq", extent, 0), 1, lower), extent)
    # An allocatable that is allocated already keeps its bounds, and the allocation then fails.
    is_free = b.binary("or", is_null(b, array.base), b.compare("ne", array.attribute, arrays.ALLOCATABLE))
    for n in range(arrays.MOST_DIMENSIONS):
        with b.when(b.binary("and", is_free, b.compare("eq", which, n))):
            array.set_dimension(n, dimension)


def _apply_mold(b: Builder, original: Original, descriptor: Value, mold: Value, rank: Value) -> None:
    array, like = Array(b, descriptor), Array(b, mold)
    hand_over(b, original, array.holds(*arrays.CHARACTERS, arrays.DERIVED, 255), INERT)
    with b.when(b.binary("and", is_null(b, array.base), b.compare("ne", like.rank, 0))):
        array.adopt(array.base, like.dimensions)


def _initialize_elements(b: Builder, array: Array) -> None:
    """Have the library make one element with the type's default values, and copy it."""
    with b.when(array.holds(arrays.DERIVED)):
        sample = array.describe_as(b.local(_DESCRIPTOR), ZERO)
        storage = sample.allocate([])
        b.call("_FortranAInitialize", VOID, sample.descriptor, zero(PTR), zero(types.I32), suffix=INERT)
        with b.repeat(array.count) as index:
            b.copy(array.element(index), storage.base, array.size)
        storage.free()


def _initialize(b: Builder, original: Original, descriptor: Value, *position: Value) -> None:
    array = Array(b, descriptor)
    for _ in by_layout(b, original, array):
        _initialize_elements(b, array)


def _allocate(b: Builder, original: Original, descriptor: Value, source: Value, *rest: Value) -> int:
    array = Array(b, descriptor)
    hand_over(b, original, is_set(b, array.base), INERT)  # It only reports the error.
    for parts in by_layout(b, original, array):
        storage = Storage(array, array.count)
        hand_over(b, original, is_null(b, storage.base), INERT)
        array.adopt(storage.base, array.dimensions)
        if original.name.endswith("Source"):
            duplicate_parts(b, parts, storage.gather(Array(b, source)))
        else:
            _initialize_elements(b, Array(b, descriptor))
    return 0


def _destroy(b: Builder, original: Original, descriptor: Value) -> None:
    array = Array(b, descriptor)
    for parts in by_layout(b, original, array):
        with b.when(is_set(b, array.base)):
            free_parts(b, parts, array)


def _deallocate(b: Builder, original: Original, descriptor: Value, *rest: Value) -> int:
    array = Array(b, descriptor)
    hand_over(b, original, is_null(b, array.base), INERT)  # It only reports the error.
    for parts in by_layout(b, original, array):
        free_parts(b, parts, array)
        b.call("free", VOID, array.base)
        array.point_to(zero(PTR))
    return 0


def _manage_pointer(b: Builder, original: Original, descriptor: Value, *rest: Value) -> Value:
    """The library marks the memory of a pointer as its own, so it has to allocate and free that itself."""
    array = Array(b, descriptor)
    hand_over(b, original, array.holds(arrays.DERIVED), RARE)
    if original.name.endswith("Allocate"):
        array.point_to(zero(PTR))  # The twin of its old target must not stay behind.
    return call_with_copies(b, original)


def _move(b: Builder, original: Original, to: Value, from_: Value, table: Value, *rest: Value) -> int:
    target, source = Array(b, to), Array(b, from_)
    hand_over(b, original, b.binary("or", is_set(b, table), target.holds(255)), RARE)  # Polymorphic.
    for parts in by_layout(b, original, target):
        with b.when(is_set(b, target.base)):
            free_parts(b, parts, target)
        b.call("free", VOID, target.base)
        target.adopt(source.base, source.dimensions)
        source.point_to(zero(PTR))
    return 0


class _Constructor:
    """The state of an array constructor, in the 80 bytes that the caller provides."""

    def __init__(self, b: Builder, state: Value) -> None:
        self.descriptor, self.used, self.room, self.takes_length = (b.index(state, n, I64) for n in range(4))


def _start_constructor(b: Builder, original: Original, state: Value, descriptor: Value, *rest: Value) -> None:
    own, array = _Constructor(b, state), Array(b, descriptor, rank=1)
    b.store(descriptor, own.descriptor)
    b.store(ZERO, own.used)
    b.store(b.select(is_set(b, array.base), array.count, 0), own.room)
    b.store(rest[0], own.takes_length)


def _push(b: Builder, original: Original, state: Value, value: Value) -> None:
    own = _Constructor(b, state)
    descriptor, source = b.load(PTR, own.descriptor), None if "Scalar" in original.name else Array(b, value)
    if source:
        with b.when(b.binary("and", b.load(I1, own.takes_length), is_null(b, b.load(PTR, descriptor)))):
            Array(b, descriptor, rank=1).set_size(source.size)
    array = Array(b, descriptor, rank=1)
    if source:
        arrays.stop_if(b, b.compare("ne", source.size, array.size), "an array of strings of unequal lengths")
    for parts in layouts(original.user, array):
        items, used = Storage(array, source.count if source else ONE), b.load(I64, own.used)
        if source:
            duplicate_parts(b, parts, items.gather(source))
        else:
            items.put(ZERO, value)
        needed = b.add(used, items.count)
        with b.when(b.binary("or", is_null(b, array.base), b.compare("ugt", needed, b.load(I64, own.room)))):
            larger = Storage(array, b.mul(needed, 2))
            with b.repeat(used) as index:
                larger.put(index, array.at(index))
            b.call("free", VOID, array.base)
            array.adopt(larger.base, array.dimensions)
            b.store(larger.count, own.room)
        grown = Array(b, array.descriptor, rank=1)
        grown.set_dimension(0, grown.dimensions[0]._replace(extent=b.intrinsic("smax", grown.count, needed)))
        with b.repeat(items.count) as index:
            b.copy(grown.at(b.add(used, index)), items.element(index), grown.size)
        b.store(needed, own.used)
        items.free()
        b.ret()
    arrays.stop_if(b, number(I1, 1), "an array constructor for a recursive or finalisable type")


def _fill(b: Builder, original: Original, *parameters: Value) -> Value:
    """Input and random numbers go to blanks first, so that what they replace loses its derivative."""
    position = int(original.name.startswith("_FortranAio"))
    array = Array(b, parameters[position])
    hand_over(b, original, array.holds(*WITHOUT_FLOATS), INERT)
    for code, type_ in (REALS | COMPLEXES).items():
        offsets = range(0, type_.size * (1 + (code in COMPLEXES)), type_.size)
        with b.when(array.holds(code)):
            buffer = array.describe_as(b.local(_DESCRIPTOR), ONE)
            storage = buffer.allocate([array.count])
            with b.repeat(b.mul(array.count, len(offsets))) as index:
                blanks.put(b, b.index(storage.base, index, type_), type_)
            arguments = [buffer.descriptor if each is array.descriptor else each for each in parameters]
            result = original.call(b, *arguments, suffix=INERT)
            with b.repeat(array.count) as index:
                for offset in offsets:
                    places = (b.index(each.element(index), offset) for each in (array, storage))
                    blanks.copy_if_filled(b, next(places), next(places), type_)
            storage.free()
            b.ret(result if result.type.size else None)
    return call_with_copies(b, original, RARE)


MODELS: dict[str, Model] = {
    "_FortranAAssign(Temporary)?": _assign,
    "_FortranACopyInAssign": _copy_in,
    "_FortranACopyOutAssign": _copy_out,
    "_FortranAShallowCopyDirect": _shallow_copy,
    "_FortranA(Allocatable|Pointer)SetBounds": _set_bounds,
    "_FortranAAllocatableApplyMold": _apply_mold,
    "_FortranAAllocatableAllocate(Source)?": _allocate,
    "_FortranAAllocatableDeallocate": _deallocate,
    "_FortranAPointer(Allocate|Deallocate)": _manage_pointer,
    "_FortranAInitialize": _initialize,
    "_FortranADestroy(WithoutFinalization)?": _destroy,
    "_FortranAMoveAlloc": _move,
    "_FortranAInitArrayConstructorVector": _start_constructor,
    "_FortranAPushArrayConstructor(Value|SimpleScalar)": _push,
    "_FortranARandomNumber|_FortranAioInputDescriptor": _fill,
}
