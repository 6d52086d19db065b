"""Calls, branches and structured control flow: `func`, `cf` and `scf`."""

from collections.abc import Callable, Sequence

from xdsl.ir import Region

from enzympy.diagnostics import EnzympyError
from enzympy.ir.constants import number
from enzympy.ir.parser import symbol
from enzympy.ir.types import DOUBLE, I32, I64, PTR, VOID
from enzympy.ir.values import Block, Function, Instruction, Parameter, Value
from enzympy.mlir import abi
from enzympy.mlir.arrays import Item
from enzympy.mlir.body import Step, require_kinds
from enzympy.mlir.emitter import Emitter, Join, Range
from enzympy.mlir.kinds import (
    BOOLEAN,
    INDEX,
    Float,
    Integer,
    Kind,
    Pointer,
    Scalar,
    join_all,
    parts_of,
    split_all,
)
from enzympy.mlir.operations.complexes import complex_library_call
from enzympy.mlir.operations.table import operation
from enzympy.mlir.syntax import structured, symbols
from enzympy.mlir.syntax.attributes import elements
from enzympy.runtime.helpers import text


@operation("builtin.module", symbols.module)
@operation("func.func llvm.func", symbols.function)
@operation("memref.global", symbols.memref_global)
@operation("llvm.mlir.global", symbols.llvm_global)
@operation("llvm.module_flags", "flags:any")
def misplaced(s: Step) -> None:
    raise EnzympyError(f"`{s.op.name}` cannot stand inside a function")


@operation("func.return llvm.return scf.yield affine.yield tensor.yield memref.alloca_scope.return", "%:")
@operation("scf.reduce.return enzyme.yield", "%:")
@operation("scf.condition", "( % ) %:")
@operation("scf.reduce", structured.scf_reduce)
def leave(s: Step) -> None:
    s.exit()


# Calls


@operation("func.call", "callee:symbol ( %* ) : F")
def call(s: Step) -> list[Item]:
    callee = s.unit.callee(s.op.fact("callee", str))
    require_kinds(f"the operands for @{callee.name}", s.remaining, callee.inputs)
    require_kinds(f"the results from @{callee.name}", s.results, callee.outputs)
    if result := complex_library_call(s, callee):
        return [result]
    op, arguments = s.unit.definitions[callee.name], [s.lent() for _ in callee.inputs]
    if op.name == "func.func" and not op.has_body and not op.is_inactive:  # A refusal then points here.
        return abi.call_declared(op, callee, s.b, arguments)
    return callee.call(s.b, arguments)


@operation("func.constant", "value:symbol : R")
def function_pointer(s: Step) -> Value:
    callee = s.unit.callee(s.op.fact("value", str))
    if (name := f"{callee.symbol}.pointer") not in s.unit.module.symbols:
        abi.export(s.unit, callee, name, linkage="internal")
    return symbol(name, PTR)


@operation("func.call_indirect", "% ( %* ) : callee_type:signature")
def call_indirect(s: Step) -> list[Item]:
    target, inputs = s.value(Pointer), s.remaining
    return abi.call_outside(s.b, target, inputs, s.results, [s.lent() for _ in inputs])


@operation("builtin.unrealized_conversion_cast", "% : T0 to R")
def conversion(s: Step) -> Item:
    """Between a type and what it is lowered to, as a partial lowering leaves them."""
    kind, (result,) = s.remaining[0], s.results
    if abi.outer_type(kind) is not abi.outer_type(result) or not (
        kind.is_mutable or isinstance(kind, Scalar)
    ):
        raise EnzympyError(f"a cast from {kind} to {result} is not supported")
    return abi.from_outer(s.b, result, abi.to_outer(s.b, kind, s.item()))


@operation("vector.print", "<< str stringLiteral:word >> %:")
def print_scalar(s: Step) -> None:
    if s.remaining:
        print_number(s.b, s.value(Float if isinstance(s.remaining[0], Float) else Integer), "%g")
    else:
        _printf(s.b, "%s", text(s.b.module, s.op.fact("stringLiteral", str, "\n")))


def print_number(b: Emitter, value: Value, float_format: str) -> None:
    wide = b.resize(value, DOUBLE if value.type.is_float else I64, signed=value.type is not BOOLEAN.type)
    _printf(b, (float_format if value.type.is_float else "%lld") + "\n", wide)


def _printf(b: Emitter, message: str, operand: Value) -> None:
    if "printf" not in b.module.symbols:
        printf = Function("printf", I32, [Parameter(PTR)])
        printf.variadic = True
        b.module.define(printf)
    b.call("printf", I32, text(b.module, message), operand).signature = "(ptr, ...)"


# Branches


@operation("cf.br llvm.br", "^")
def jump(s: Step) -> None:
    s.b.jump(*s.edges())


@operation("cf.cond_br llvm.cond_br", "% << weights ( weights:any ) >> , ^ , ^")
def branch(s: Step) -> None:
    condition, (yes, no) = s.value(BOOLEAN), s.edges()
    s.b.branch(condition, yes, no)


def _switch(s: Step, selector: Value, cases: Sequence[int], targets: Sequence[Block]) -> None:
    """The first target is the default."""
    if len(set(cases)) != len(targets) - 1:
        raise EnzympyError(f"`{s.op.name}` needs one distinct number for each case")
    s.b.insert(Instruction("switch", VOID, [selector, *(number(selector.type, n) for n in cases)], targets))


@operation("cf.switch llvm.switch", structured.switch)
def switch(s: Step) -> None:
    _switch(s, s.value(Integer), elements(s.op.facts.get("case_values", [])), s.edges())


@operation("llvm.unreachable ub.unreachable", "")
def unreachable(s: Step) -> None:
    s.b.emit("unreachable", VOID)


@operation("cf.assert", "% , msg:word")
def assertion(s: Step) -> None:
    s.b.stop_if(s.b.binary("xor", s.value(BOOLEAN), 1), s.op.fact("msg", str))


# Regions of which one runs


def one_of(s: Step, exit: str, dispatch: Callable[[list[Block]], object]) -> list[Item]:
    """`dispatch` branches to the start of one of the regions."""
    b, owned = s.b, s.hand_over()
    starts, done = [b.new_block("case") for _ in s.op.regions], Join(b, parts_of(s.results), "merge")
    dispatch(starts)
    for start, region in zip(starts, s.op.regions, strict=True):
        b.at_end(start)
        done.jump(split_all(s.results, s.body.run(region, [], [], exit, s.results, owned)))
    return join_all(b, s.results, done.enter())


@operation("scf.if", structured.conditional)
def conditional(s: Step) -> list[Item]:
    return one_of(s, "scf.yield", lambda starts: s.b.branch(s.value(BOOLEAN), starts[0], starts[1]))


@operation("scf.index_switch", structured.index_switch)
def index_switch(s: Step) -> list[Item]:
    return one_of(s, "scf.yield", lambda starts: _switch(s, s.value(INDEX), s.op.fact("cases", list), starts))


@operation("scf.execute_region", structured.scope)
def execute(s: Step) -> list[Item]:
    return s.body.run(s.op.regions[0], [], [], "scf.yield", s.results, s.hand_over())


@operation("memref.alloca_scope", structured.scope)
def stack_scope(s: Step) -> list[Item]:
    top = s.b.call("llvm.stacksave.p0", PTR)
    results = s.body.run(s.op.regions[0], [], [], "memref.alloca_scope.return", s.results, s.hand_over())
    s.b.call("llvm.stackrestore.p0", VOID, top)
    return results


# Loops. Parallel ones run in order, on one thread.


def counted(s: Step, ranges: Sequence[Range], exit: str, counter: Kind = INDEX) -> list[Item]:
    """A nest of loops that carries the remaining operands."""
    b, kinds = s.b, s.results

    def iteration(counters: list[Value], carried: list[Value]) -> list[Value]:
        arguments = [*counters, *join_all(b, kinds, carried)]
        return split_all(
            kinds, s.body.run(s.op.regions[0], [*[counter] * len(ranges), *kinds], arguments, exit, kinds)
        )

    return join_all(b, kinds, b.loop(ranges, split_all(kinds, s.all_taken(kinds)), iteration))


@operation("scf.for", structured.scf_for)
def for_loop(s: Step) -> list[Item]:
    kind = s.upcoming(Integer)
    bounds = Range(s.value(kind), s.value(kind), s.value(kind), not s.op.facts.get("unsignedCmp"))
    return counted(s, [bounds], "scf.yield", kind)


@operation("scf.while", structured.scf_while)
def while_loop(s: Step) -> list[Item]:
    b, (before, after), kinds = s.b, s.op.regions, s.remaining
    head = Join(b, parts_of(kinds), "while")
    head.jump(split_all(kinds, s.all_taken(kinds)))
    arguments = join_all(b, kinds, head.enter())
    condition, *passed = s.body.run(before, kinds, arguments, "scf.condition", [BOOLEAN, *s.results])
    with b.when(BOOLEAN.fit(b, condition)):
        head.jump(split_all(kinds, s.body.run(after, s.results, passed, "scf.yield", kinds)))
    return passed


@operation("scf.parallel", structured.scf_parallel)
def parallel(s: Step) -> list[Item]:
    b, kinds, (region,) = s.b, s.results, s.op.regions
    rank, last = len(region.block.args), region.block.last_op
    ranges = list(map(Range, s.indices(rank), s.indices(rank), s.indices(rank)))

    def iteration(counters: list[Value], carried: list[Value]) -> list[Value]:
        terms = s.body.run(region, [INDEX] * rank, counters, "scf.reduce", kinds)
        reductions = zip(
            last.regions if last and kinds else (), kinds, join_all(b, kinds, carried), terms, strict=True
        )
        return split_all(kinds, [_reduce(s, *each) for each in reductions])

    return join_all(b, kinds, b.loop(ranges, split_all(kinds, s.all_taken(kinds)), iteration))


def _reduce(s: Step, region: Region, kind: Kind, *operands: Item) -> Item:
    return s.body.run(region, [kind, kind], operands, "scf.reduce.return", [kind])[0]


@operation("scf.forall", structured.scf_forall)
def forall(s: Step) -> list[Item]:
    bounds = (s.mixed(f"static{name}") for name in ("LowerBound", "UpperBound", "Step"))
    return counted(s, list(map(Range, *bounds)), "scf.yield")


@operation("scf.forall.in_parallel", "region")
@operation(
    "tensor.parallel_insert_slice",
    "% into % static_offsets:mixed static_sizes:mixed static_strides:mixed : T0 into T1",
)
def outside_forall(s: Step) -> None:
    raise EnzympyError(f"`{s.op.name}` can only end an `scf.forall`")
