"""When each tensor is needed, and which ones never get memory.

A tensor is immutable, but once its last reader has run, its memory can be reused or freed. That makes
`tensor.insert` in a loop a plain store. A *deferred* tensor stays a formula until it is read, so to read
it is to read the tensors that it is made of.
"""

from collections import Counter
from collections.abc import Iterable

from xdsl.dialects import builtin
from xdsl.ir import Block, Region, SSAValue

from enzympy.mlir.syntax.attributes import Splat
from enzympy.mlir.syntax.parser import Op, ops_of

_NEED_ONLY_SIZES = ("tensor.dim", "tensor.rank")
_FREE_TO_REPEAT = ("tensor.splat", "tensor.empty")
_KEEP_MEMORY = ("tensor.cast", "tensor.extract_slice")
"""Their result may be deferred, and then refers to the memory of their operand."""
_RUN_ONCE = ("scf.if", "affine.if", "scf.index_switch", "scf.execute_region")


def _is_pointwise(op: Op) -> bool:
    return op.name.startswith(("arith.", "math.", "complex.")) and bool(op.operands)


def _readers(value: SSAValue) -> list[Op]:
    users = (use.operation for use in value.uses)
    return [op for op in users if isinstance(op, Op) and op.name not in _NEED_ONLY_SIZES]


class Lifetimes:
    def __init__(self, function: Op) -> None:
        self._deferred: dict[SSAValue, Op] = {}
        self._computed_by: dict[Op, Op] = {}
        """For an operation with a deferred result, the one in whose loop it is computed."""
        self._reads: dict[Op, Counter[SSAValue]] = {}
        for op in function.walk(reverse=True):
            if isinstance(op, Op) and len(op.results) == 1 and self._may_defer(op):
                self._deferred[op.results[0]] = op

    def is_deferred(self, value: SSAValue) -> bool:
        return value in self._deferred

    def _may_defer(self, op: Op) -> bool:
        """Only if each element is still computed about once."""
        result = op.results[0]
        if not isinstance(result.type, builtin.TensorType):
            return isinstance(result.type, builtin.UnrankedTensorType) and op.name == "tensor.cast"
        readers, rank = _readers(result), result.type.get_num_dims()
        if op.name in _FREE_TO_REPEAT or isinstance(op.facts.get("value"), Splat):
            return all(reader.name not in _KEEP_MEMORY for reader in readers)
        loops = {self._loop_of(op, reader, rank) for reader in readers}
        if op.name == "tensor.extract_slice" and op.operands and None not in loops:
            # While its slice is still to be read, the source could not be updated in place.
            end = max((loop.position for loop in loops if loop), default=0)
            between = (each for each in _readers(op.operands[0]) if op.position < each.position < end)
            return all(_is_pointwise(each) or each.name.startswith("tensor.extract") for each in between)
        if not _is_pointwise(op) or len(loops) != 1 or not (loop := loops.pop()):
            return False
        self._computed_by[op] = loop
        return True

    def _loop_of(self, op: Op, reader: Op, rank: int) -> Op | None:
        if _is_pointwise(reader) and reader.parent is op.parent and len(reader.results) == 1:
            return self._computed_by.get(reader, reader)
        around: Op | None = reader
        depth = 0
        while around and around.parent is not op.parent:
            outer = around.parent_op()
            around = outer if isinstance(outer, Op) else None
            depth += bool(around and around.name not in _RUN_ONCE)
        return reader if reader.name == "tensor.extract" and around and depth <= rank else None

    def needed_for(self, values: Iterable[SSAValue]) -> Counter[SSAValue]:
        """The stored tensors behind these values, each with the number of values that need it."""
        needed: Counter[SSAValue] = Counter()
        for value in values:
            if op := self._deferred.get(value):
                if op not in self._reads:
                    self._reads[op] = self.needed_for(op.operands)
                needed.update(dict.fromkeys(self._reads[op], 2))  # A formula must not see an update.
            elif isinstance(value.type, builtin.TensorType):
                needed[value] += 1
        return needed

    def reads(self, op: Op) -> Counter[SSAValue]:
        """What an operation reads of the tensors that exist before it."""
        if op.name in _NEED_ONLY_SIZES or any(map(self.is_deferred, op.results)):
            return Counter()
        if op not in self._reads:
            self._reads[op] = self.needed_for(op.operands)
            for region in (region for region in op.regions if region.blocks):
                self._reads[op].update(list(self.live_into(region)[region.blocks[0]]))
        return self._reads[op]

    def live_into(self, region: Region) -> dict[Block, set[SSAValue]]:
        """For each block, the tensors from before it that it, or a block after it, reads."""
        defined = {
            block: {*block.args, *(result for op in block.ops for result in op.results)}
            for block in region.blocks
        }
        live = {
            block: {value for op in ops_of(block) for value in self.reads(op)} - defined[block]
            for block in region.blocks
        }
        changed = True
        while changed:
            changed = False
            for block in reversed(region.blocks):
                more = {value for each in successors(block) for value in live[each]} - defined[block]
                changed |= not more <= live[block]
                live[block] |= more
        return live


def successors(block: Block) -> list[Block]:
    return list(block.last_op.successors) if block.last_op else []


def dominators_first(region: Region) -> list[Block]:
    """The blocks that can be reached, in reverse postorder."""
    order: list[Block] = []
    seen: set[Block] = set()

    def visit(block: Block) -> None:
        if block not in seen:
            seen.add(block)
            for each in reversed(successors(block)):
                visit(each)
            order.append(block)

    visit(region.blocks[0])
    return order[::-1]
