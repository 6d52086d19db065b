"""The `tensor` dialect, and the casts that a partial bufferization leaves."""

from collections.abc import Sequence
from functools import partial
from itertools import product

from enzympy.diagnostics import EnzympyError
from enzympy.ir.constants import literal
from enzympy.ir.types import I64
from enzympy.ir.values import Value
from enzympy.mlir.arrays import Array, Formula, Item, View, allocate, as_array, dense
from enzympy.mlir.body import Step
from enzympy.mlir.emitter import ONE, ZERO, index
from enzympy.mlir.kinds import BOOLEAN, INDEX, MemRef, Scalar, Shaped, Tensor, Unranked
from enzympy.mlir.operations import memrefs
from enzympy.mlir.operations.memrefs import EXPAND, SLICE, dynamic_sizes, window
from enzympy.mlir.operations.scalars import CAST
from enzympy.mlir.operations.table import FORMATS, LOWERINGS, operation
from enzympy.mlir.syntax.structured import buffer_cast


def _view(item: Item) -> View:
    assert isinstance(item, View)
    return item


def _owned(s: Step) -> View:
    s.upcoming(Tensor)
    return _view(s.taken())


def _formula(s: Step, source: Array) -> Formula:
    """The same elements, without a claim to the memory."""
    return Formula(source.element, source.sizes, lambda at: source.at(s.b, at))


# Making tensors


@operation("tensor.empty", "( %* ) : R")
@operation("bufferization.alloc_tensor", "( %* ) << copy ( % ) >> : R")
def empty(s: Step) -> Formula:
    if s.op.name != "tensor.empty" and s.remaining and isinstance(s.remaining[0], Tensor):
        return _formula(s, s.tensor())
    return Formula(s.result(Tensor).element.type, dynamic_sizes(s), None)


@operation("ub.poison", "<< < value:any > >> : R")
def poison(s: Step) -> Item:
    kind = s.results[0]
    return empty(s) if isinstance(kind, Tensor) else literal(s.result(Scalar).type, "undef")


@operation("tensor.splat", "% << [ %* ] >> : R")
def splat(s: Step) -> Formula:
    value = s.value(s.result(Tensor).element)
    return Formula(value.type, dynamic_sizes(s), lambda _: value)


@operation("tensor.from_elements", "%* : R")
def from_elements(s: Step) -> View:
    kind = s.result(Tensor)
    result = allocate(s.b, kind.element.type, dynamic_sizes(s))
    for indices in product(*(range(size or 0) for size in kind.shape)):
        result.put(s.b, list(map(index, indices)), s.value(kind.element))
    return result


def _generated(s: Step, indices: Sequence[Value]) -> Value:
    element = s.result(Tensor).element
    (item,) = s.body.run(s.op.regions[0], [INDEX] * len(indices), indices, "tensor.yield", [element])
    return element.fit(s.b, item)


@operation("tensor.generate", "%* region : R")
def generate(s: Step) -> Formula:
    return Formula(s.result(Tensor).element.type, dynamic_sizes(s), lambda at: _generated(s, at))


@operation("tensor.pad", "% << nofold >> low static_low:mixed high static_high:mixed region : T0 to R")
def pad(s: Step) -> Formula:
    b, source, low, high = s.b, s.tensor(), s.mixed("static_low"), s.mixed("static_high")

    def element(indices: Sequence[Value]) -> Value:
        inner = list(map(b.sub, indices, low))
        inside: Value = BOOLEAN.constant(1)
        for position, size in zip(inner, source.sizes, strict=True):
            inside = b.binary("and", inside, b.compare("ult", position, size))
        return b.choose(inside, lambda: [source.at(b, inner)], [_generated(s, indices)])[0]

    sizes = [
        b.plus(b.plus(before, size), after)
        for before, size, after in zip(low, source.sizes, high, strict=True)
    ]
    return Formula(source.element, sizes, element)


@operation("tensor.concat", "dim ( dim:int ) %* : F")
def concat(s: Step) -> View:
    b, axis, pieces = s.b, s.op.fact("dim", int), [s.tensor() for _ in s.remaining]
    starts = [ZERO]
    for piece in pieces:
        starts.append(b.plus(starts[-1], piece.sizes[axis]))
    sizes = [starts[-1] if n == axis else size for n, size in enumerate(pieces[0].sizes)]
    result = allocate(b, pieces[0].element, sizes)
    for start, piece in zip(starts, pieces, strict=False):
        expected = [piece.sizes[axis] if n == axis else size for n, size in enumerate(sizes)]
        piece.require_shape(b, expected, "the pieces differ in size")
        result.moved(b, b.times(start, result.strides[axis]), expected, result.strides).fill(b, piece)
    return result


# Reading and updating


@operation("tensor.extract", "% [ %* ] : T0 =element")
def extract(s: Step) -> Value:
    tensor = s.tensor()
    return tensor.at(s.b, s.indices(len(tensor.sizes)))


@operation("tensor.insert", "% into % [ %* ] : T1R")
def insert(s: Step) -> View:
    value, result = s.value(), _owned(s)
    result.put(s.b, s.indices(), value)
    return result


@operation("tensor.extract_slice", f"% {SLICE} : T0 to R")
def extract_slice(s: Step) -> Formula:
    s.upcoming(Tensor)
    return _formula(s, window(s, _view(s.lent()), s.result(Tensor)))


@operation("tensor.insert_slice", f"% into % {SLICE} : T0 into T1R")
def insert_slice(s: Step) -> View:
    kind, source, result = s.upcoming(Tensor), s.tensor(), _owned(s)
    target = window(s, result, kind)
    source.require_shape(s.b, target.sizes, "the source and the slice differ in size")
    target.fill(s.b, source)
    return result


def _scattered(s: Step, name: str, where: Array, rank: int, at: Sequence[Value]) -> list[Value]:
    """The place in the whole tensor that goes with the place `at` among the pieces."""
    dimensions, outer = s.op.fact(name, list), len(where.sizes) - 1
    if len(at) - outer not in (rank, rank - len(dimensions)):
        raise EnzympyError(f"the ranks in `{s.op.name}` do not fit its `{name}`")
    s.b.require_equal(where.sizes[-1], index(len(dimensions)), f"the coordinates do not fit `{name}`")
    indices = list(at[outer:])
    has_all = len(indices) == rank
    for number, dimension in enumerate(dimensions):
        coordinate = s.b.resize(where.at(s.b, [*at[:outer], index(number)]), I64, signed=True)
        indices[dimension : dimension + has_all] = [coordinate]
    return indices


@operation("tensor.gather", "% [ % ] gather_dims ( gather_dims:numbers ) << unique >> : F")
def gather(s: Step) -> Formula:
    source, where, dimensions = s.tensor(), s.tensor(), s.op.fact("gather_dims", list)
    rank, outer = len(source.sizes), where.sizes[:-1]
    has_all = len(s.result(Tensor).shape) == len(outer) + rank
    inner = [
        ONE if n in dimensions else source.sizes[n] for n in range(rank) if has_all or n not in dimensions
    ]
    return Formula(
        source.element,
        outer + inner,
        lambda at: source.at(s.b, _scattered(s, "gather_dims", where, rank, at)),
    )


@operation("tensor.scatter", "% into % [ % ] scatter_dims ( scatter_dims:numbers ) << unique >> : F")
def scatter(s: Step) -> View:
    b, source, result, where = s.b, s.tensor(), _owned(s), s.tensor()
    place = partial(_scattered, s, "scatter_dims", where, len(result.sizes))
    b.for_each(source.sizes, lambda at: result.put(b, place(at), source.at(b, at)))
    return result


@operation("tensor.cast", CAST)
def cast(s: Step) -> Item:
    return memrefs.without_rank(s) if isinstance(s.results[0], Unranked) else _owned(s)


@operation("tensor.collapse_shape expand_shape", EXPAND)
@operation("tensor.reshape", "% ( % ) : F")
def reshape(s: Step) -> View:
    view = memrefs.reshaped(s, _owned(s))
    return dense(s.b, view.element, view.sizes, view.data, view.allocation)


_select_elements = LOWERINGS["arith.select"]


@operation("arith.select", FORMATS["arith.select"])
def select(s: Step) -> Item | Sequence[Item] | None:
    """A memref is chosen as a whole."""
    if not isinstance(kind := s.results[0], MemRef):
        return _select_elements(s)
    condition, (yes, no) = s.value(BOOLEAN), map(kind.split, s.all_taken([kind, kind]))
    return kind.join(s.b, (s.b.select(condition, *pair) for pair in zip(yes, no, strict=True)))


# Between tensors and memrefs


@operation("bufferization.to_tensor", buffer_cast)
def to_tensor(s: Step) -> Formula:
    return _formula(s, s.memref())


@operation("bufferization.to_buffer to_memref", buffer_cast)
def to_buffer(s: Step) -> View:
    """Nothing says how long the memory is used, so only an argument is shared, and a copy is not freed."""
    operand, owner = s.op.operands[0], s.op.operands[0].owner.parent_op()
    is_argument = owner and owner.name == "func.func" and operand in owner.regions[0].blocks[0].args
    return _view(s.item()) if is_argument and s.op.facts.get("read_only") else _owned(s)


@operation("bufferization.clone", CAST)
def clone(s: Step) -> View:
    return s.memref().stored(s.b)


@operation("bufferization.materialize_in_destination", "% in << restrict >> << writable >> % : F")
def materialize(s: Step) -> Formula | None:
    source, kind, target = s.tensor(), s.upcoming(Shaped), as_array(s.item())
    source.require_shape(s.b, target.sizes, "the source and the destination differ in size")
    if isinstance(kind, Tensor):
        return _formula(s, source)
    _view(target).fill(s.b, source)
    return None
