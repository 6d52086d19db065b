"""The `memref` dialect, and the views and shapes that tensors share with it."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from enzympy.diagnostics import EnzympyError
from enzympy.ir import types
from enzympy.ir.constants import integer_of, number
from enzympy.ir.parser import symbol
from enzympy.ir.types import I64, PTR
from enzympy.ir.values import Instruction, Value
from enzympy.mlir import abi
from enzympy.mlir.arrays import NOT_ALLOCATED, Array, Item, View, allocate, as_array, dense, row_major
from enzympy.mlir.body import Step
from enzympy.mlir.emitter import ONE, ZERO, Emitter, index
from enzympy.mlir.kinds import INDEX, Float, Integer, MemRef, Scalar, Shaped, Unranked
from enzympy.mlir.operations.scalars import CAST, choice
from enzympy.mlir.operations.table import operation
from enzympy.mlir.syntax.parser import Op

SLICE = "static_offsets:mixed static_sizes:mixed static_strides:mixed"
EXPAND = "% reassociation:any << output_shape static_output_shape:mixed >> : T0 into R"

# Each with LLVM's instruction or intrinsic.
_REDUCTIONS = {
    "addf": "fadd",
    "addi": "add",
    "andi": "and",
    "assign": "xchg",
    "maximumf": "maximum",
    "maxnumf": "maxnum",
    "maxs": "smax",
    "maxu": "umax",
    "minimumf": "minimum",
    "minnumf": "minnum",
    "mins": "smin",
    "minu": "umin",
    "mulf": "fmul",
    "muli": "mul",
    "ori": "or",
    "xori": "xor",
}
_ACCESSES = ("memref.load", "memref.store", "memref.copy", "memref.atomic_rmw", "affine.load", "affine.store")
_ATOMIC_NAMES = {"maximum": "fmaximum", "minimum": "fminimum", "maxnum": "fmax", "minnum": "fmin"}
_ATOMIC_NAMES |= {"smax": "max", "smin": "min"}


def dynamic_sizes(s: Step) -> list[Value]:
    """The sizes of the result, of which the dynamic ones are the next operands."""
    kind = s.result(Shaped)
    return kind.sizes(iter(s.indices(kind.shape.count(None))))


# Allocation


def _fresh(s: Step, sizes: Sequence[Value]) -> View:
    return allocate(s.b, s.result(MemRef).element.type, sizes, s.op.fact("alignment", int, 0))


@operation("memref.alloc", "( %* ) : R")
def alloc(s: Step) -> View:
    return _fresh(s, dynamic_sizes(s))


@operation("memref.alloca", "( %* ) : R")
def alloca(s: Step) -> View:
    element, sizes = s.result(MemRef).element.type, dynamic_sizes(s)
    memory = stack(s, element, s.b.product(sizes))
    return dense(s.b, element, sizes, memory, memory)


def stack(s: Step, element: types.Type, count: Value) -> Value:
    """One slot serves all iterations of a loop, unless the memory may be handed from one to the next."""
    known, owner = integer_of(count), s.op.parent_op()
    runs_once = owner and owner.name.endswith(".func") and s.op.parent is owner.regions[0].blocks[0]
    stays = all(use.operation.name in _ACCESSES for use in s.op.results[0].uses)
    if known is not None and (runs_once or stays):
        memory = s.b.local(types.array(known, element))
    else:
        memory = s.b.insert(Instruction("alloca", PTR, [count]))
        memory.element = element
    memory.suffix = f", align {max(s.op.fact('alignment', int, 0), element.align)}"
    return memory


@operation("memref.dealloc", "% : T0")
def dealloc(s: Step) -> None:
    s.memref().free(s.b)


@operation("memref.realloc", "% << ( % ) >> : T0 to R")
def realloc(s: Step) -> View:
    old, new = s.memref(), _fresh(s, dynamic_sizes(s))
    replace(new, sizes=[s.b.intrinsic("smin", *old.sizes, *new.sizes)]).fill(s.b, old)
    old.free(s.b)
    return new


@operation("memref.get_global", "name:symbol : R")
def get_global(s: Step) -> View:
    name, kind = s.op.fact("name", str), s.result(MemRef)
    definition = s.unit.definitions.get(name)
    if not definition or definition.facts.get("type") != s.op.results[0].type:
        raise EnzympyError(f"there is no global @{name} of the type {kind}")
    return dense(s.b, kind.element.type, dynamic_sizes(s), symbol(name, PTR), NOT_ALLOCATED)


# Elements


@operation("memref.load", "% [ %* ] : T0 =element")
def load(s: Step) -> Value:
    return s.memref().at(s.b, s.indices())


@operation("memref.store", "% , % [ %* ] : T1")
def store(s: Step) -> None:
    value, memory = s.value(), s.memref()
    memory.put(s.b, s.indices(), value)


def reductions(s: Step) -> list[str]:
    """For each result, LLVM's name for the way in which it is combined."""
    names = [_REDUCTIONS[choice(each, list(_REDUCTIONS))] for each in s.op.fact("reductions", list)]
    for name, kind in zip(names, s.results, strict=True):
        fitting = Float if name.startswith(("f", "max", "min")) else Integer
        if not (s.op.name == "memref.atomic_rmw" if name == "xchg" else isinstance(kind, fitting)):
            raise EnzympyError("a reduction does not fit the type of its result")
    return names


def combined(b: Emitter, name: str, old: Value, new: Value) -> Value:
    if "max" in name or "min" in name:
        return b.intrinsic(name, old, new)
    return new if name == "xchg" else b.binary(name, old, new)


def atomic_update(b: Emitter, name: str, address: Value, value: Value, ordering: str = "acq_rel") -> Value:
    suffix = f" {ordering}, align {value.type.align}"
    return b.insert(Instruction("atomicrmw", value.type, [address, value], flags=name, suffix=suffix))


def _stays_here(memory: SSAValue) -> bool:
    """Whether the function allocates it, and gives it no other name."""
    is_fresh = isinstance(memory.owner, Op) and memory.owner.name in ("memref.alloc", "memref.alloca")
    return is_fresh and all(use.operation.name in (*_ACCESSES, "memref.dealloc") for use in memory.uses)


@operation("memref.atomic_rmw", "kind:word % , % [ %* ] : ( T0 , T1 ) -> R")
def atomic(s: Step) -> Value:
    """Where no other thread can see it, it is a plain update, which always has a derivative."""
    (name,), value, memory, indices = reductions(s), s.value(s.result(Scalar)), s.memref(), s.indices()
    if _stays_here(s.op.operands[1]):
        old = memory.at(s.b, indices)
        memory.put(s.b, indices, combined(s.b, name, old, value))
        return old
    if name.endswith("mul") or value.type is not memory.element:
        raise EnzympyError("this atomic update is not supported", hint="use memref.load and memref.store")
    return atomic_update(s.b, _ATOMIC_NAMES.get(name, name), memory.address(s.b, indices), value)


@operation("memref.prefetch", "% [ %* ] , access:word , locality < level:int > , cache:word : T0")
def prefetch(s: Step) -> None:
    s.memref().address(s.b, s.indices())


@operation("memref.copy", "% , % : T0 to T1")
def copy(s: Step) -> None:
    source, target = s.memref(), s.memref()
    source.require_shape(s.b, target.sizes, "the source and the target differ in size")
    target.fill(s.b, source)


# Shapes


def _shaped(s: Step) -> Array:
    s.upcoming(Shaped)
    return as_array(s.item())


@operation("memref.dim tensor.dim", "% , % : T0 =index")
def dim(s: Step) -> Value:
    sizes, which = _shaped(s).sizes, s.value(INDEX)
    if (known := integer_of(which)) in range(len(sizes)):
        return sizes[known or 0]
    size = ZERO
    for dimension, each in enumerate(sizes):
        size = s.b.select(s.b.compare("eq", which, dimension), each, size)
    return size


@operation("memref.rank tensor.rank", "% : T0 =index")
def rank(s: Step) -> Value:
    return s.b.extract(s.value(), 0) if isinstance(s.remaining[0], Unranked) else index(len(_shaped(s).sizes))


def without_rank(s: Step) -> Value:
    b, kind, view = s.b, s.upcoming(Shaped), s.item()
    descriptor = abi.to_outer(b, kind, view)
    b.store(descriptor, slot := b.local(descriptor.type))
    return b.pack(s.result(Unranked).type, [number(I64, len(kind.shape)), slot])


@operation("memref.cast memory_space_cast", CAST)
def cast(s: Step) -> Item:
    b, (result,) = s.b, s.results
    if isinstance(s.remaining[0], Unranked):
        return abi.from_outer(b, result, b.load(abi.outer_type(s.result(MemRef)), b.extract(s.value(), 1)))
    return without_rank(s) if isinstance(result, Unranked) else s.memref()


@operation("memref.assume_alignment", "% , alignment:int : T0R")
def assume_alignment(s: Step) -> list[View]:
    return [s.memref()][: len(s.results)]


@operation("memref.extract_aligned_pointer_as_index", "% : T0 -> R")
def aligned_pointer(s: Step) -> Value:
    return s.b.bits(s.memref().aligned(s.b))


@operation("memref.extract_strided_metadata", "% : T0 -> R*")
def metadata(s: Step) -> list[Item]:
    view = s.memref()
    base = View(view.element, [], [], view.aligned(s.b), view.allocation)
    return [base, view.offset, *view.sizes, *view.strides]


# Views


def window(s: Step, whole: View, kind: Shaped) -> View:
    """The part that the next operands describe, without those dimensions of size 1 that `kind` lacks."""
    b, (offsets, sizes, steps) = s.b, (s.mixed(f"static_{name}") for name in ("offsets", "sizes", "strides"))
    if not len(offsets) == len(sizes) == len(steps) == len(whole.sizes):
        raise EnzympyError(f"`{s.op.name}` needs {len(whole.sizes)} offsets, sizes and strides")
    for start, count, step, limit in zip(offsets, sizes, steps, whole.sizes, strict=True):
        last, end = integer_of(b.plus(start, b.times(b.plus(count, index(-1)), step))), integer_of(limit)
        if last is not None and end is not None and count is not ZERO and not 0 <= last < end:
            raise EnzympyError("the slice runs out of bounds")
    strides, kept = list(map(b.times, whole.strides, steps)), list[int]()
    for dimension, size in enumerate(s.op.fact("static_sizes", list)):
        spare = dimension - len(kept) < len(sizes) - len(kind.shape)
        if not (spare and size == 1 and kind.shape[len(kept) : len(kept) + 1] != (1,)):
            kept.append(dimension)
    return whole.moved(b, b.dot(offsets, whole.strides), [sizes[n] for n in kept], [strides[n] for n in kept])


@operation("memref.subview", f"% {SLICE} : T0 to R")
def subview(s: Step) -> View:
    return window(s, s.memref(), s.result(MemRef))


@operation(
    "memref.reinterpret_cast",
    "% to offset : static_offsets:mixed , sizes : static_sizes:mixed , "
    "strides : static_strides:mixed : T0 to R",
)
def reinterpret(s: Step) -> View:
    view = s.memref()
    (offset,), sizes, strides = (s.mixed(f"static_{name}") for name in ("offsets", "sizes", "strides"))
    return replace(view, data=view.aligned(s.b), offset=ZERO).moved(s.b, offset, sizes, strides)


@operation("memref.view", "% [ % ] [ %* ] : T0 to R")
def typed_view(s: Step) -> View:
    buffer, shift = s.memref(), s.value(INDEX)
    element, data = s.result(MemRef).element.type, s.b.index(buffer.data, shift)
    return dense(s.b, element, dynamic_sizes(s), data, buffer.allocation)


@operation("memref.transpose", "% permutation:map : T0 to R")
def transpose(s: Step) -> View:
    view, results = s.memref(), s.op.fact("permutation", AffineMap).results
    order = [each.position for each in results if isinstance(each, AffineDimExpr)]
    return replace(view, sizes=[view.sizes[n] for n in order], strides=[view.strides[n] for n in order])


def reshaped(s: Step, view: View) -> View:
    """For the operations that merge dimensions, split them, or take new ones from a list."""
    b, kind = s.b, s.result(Shaped)
    if s.op.name.endswith(".reshape"):
        listed = _shaped(s)
        sizes = [b.resize(listed.at(b, [index(n)]), I64, True) for n in range(len(kind.shape))]
        b.require_equal(
            b.product(view.sizes), b.product(sizes), "the shapes differ in their number of elements"
        )
        return replace(view, sizes=sizes, strides=row_major(b, sizes))
    groups, sizes, strides = s.op.fact("reassociation", list), [], []
    if s.op.name.endswith(".collapse_shape"):
        for group in groups:
            sizes.append(b.product([view.sizes[n] for n in group]))
            stride = view.strides[group[0]]
            for n in group[1:]:  # The stride of a dimension with one element means nothing.
                if (known := integer_of(view.sizes[n])) != 1:
                    varies = known is None and b.compare("ne", view.sizes[n], 1)
                    stride = b.select(varies, view.strides[n], stride) if varies else view.strides[n]
            strides.append(stride)
        return replace(view, sizes=sizes, strides=strides)
    sizes = s.mixed("static_output_shape") if "static_output_shape" in s.op.facts else dynamic_sizes(s)
    for group, size, stride in zip(groups, view.sizes, view.strides, strict=True):
        b.require_equal(
            size, b.product([sizes[n] for n in group]), "the shapes differ in their number of elements"
        )
        strides += [b.times(stride, each) for each in row_major(b, [sizes[n] for n in group])]
    return replace(view, sizes=sizes, strides=strides if groups else [ONE] * len(sizes))


@operation("memref.collapse_shape expand_shape", EXPAND)
@operation("memref.reshape", "% ( % ) : F")
def reshape(s: Step) -> View:
    return reshaped(s, s.memref())
