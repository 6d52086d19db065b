"""Memory, aggregates and calls in the `llvm` dialect."""

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Attribute

from enzympy.diagnostics import EnzympyError
from enzympy.ir.constants import literal, number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import I32, I64, PTR, VOID, StructType, Type
from enzympy.ir.values import Value
from enzympy.mlir.body import Step, require_kinds
from enzympy.mlir.emitter import ONE, ZERO, Emitter, Range, index
from enzympy.mlir.kinds import Integer, Pointer, Scalar, kind_of, parts_of
from enzympy.mlir.operations.complexes import complex_library_call
from enzympy.mlir.operations.memrefs import atomic_update, stack
from enzympy.mlir.operations.scalars import CALL, choice
from enzympy.mlir.operations.table import operation
from enzympy.mlir.syntax import structured, symbols
from enzympy.mlir.syntax.attributes import LLVMFunctionType

_DYNAMIC = (DYNAMIC_INDEX, -(2**31))
"""The marks for an operand among the indices of `getelementptr`: ours, and that of the generic syntax."""
_ATOMICS = (
    "xchg add sub and nand or xor max min umax umin fadd fsub fmax fmin "
    "uinc_wrap udec_wrap usub_cond usub_sat fmaximum fminimum"
)


def _element(s: Step) -> Type:
    return kind_of(s.op.fact("elem_type", Attribute)).parts[0]


def _pointer(s: Step) -> Value:
    return s.value(Pointer("!llvm.ptr", PTR))


@operation("llvm.mlir.undef llvm.mlir.poison", ": R")
def undefined(s: Step) -> Value:
    return literal(s.result(Scalar).type, "undef")


@operation("llvm.mlir.zero", ": R")
def null(s: Step) -> Value:
    return zero(s.result(Scalar).type)


@operation("llvm.mlir.addressof", "global_name:symbol : R")
def address_of(s: Step) -> Value:
    if (name := s.op.fact("global_name", str)) not in s.unit.definitions:
        raise EnzympyError(f"there is no global or function @{name}")
    return symbol(name, PTR)


@operation("llvm.alloca", "% x elem_type:type : F")
def alloca(s: Step) -> Value:
    count = s.value(Integer)
    return stack(s, _element(s), count)


def _alignment(s: Step, type_: Type) -> int:
    if s.op.facts.get("ordering") or s.op.facts.get("volatile") or s.op.facts.get("volatile_"):
        raise EnzympyError(f"an atomic or volatile `{s.op.name}` is not supported")
    return s.op.fact("alignment", int, type_.align)


@operation("llvm.load", "% : T0 -> R")
def load(s: Step) -> Value:
    type_ = s.result(Scalar).type
    return s.b.load(type_, _pointer(s), _alignment(s, type_))


@operation("llvm.store", "% , % : T0 , T1")
def store(s: Step) -> None:
    value = s.value()
    s.b.store(value, _pointer(s), _alignment(s, value.type))


@operation("llvm.atomicrmw", "bin_op:word % , % << syncscope ( syncscope:word ) >> ordering:word : T0 , T1R")
def atomic(s: Step) -> Value:
    """The strongest ordering serves for all."""
    return atomic_update(
        s.b, choice(s.op.facts["bin_op"], _ATOMICS.split()), _pointer(s), s.value(), "seq_cst"
    )


@operation("llvm.getelementptr", "% rawConstantIndices:mixed : signature:signature , elem_type:type")
def element_pointer(s: Step) -> Value:
    base, indices, inner = _pointer(s), list[Value](), _element(s)
    for position, each in enumerate(s.op.fact("rawConstantIndices", list)):
        is_field = bool(position) and isinstance(inner, StructType)
        indices.append(s.value(Integer) if each in _DYNAMIC else number(I32 if is_field else I64, each))
        inner = inner.member(each if is_field else 0)[1] if position else inner
    flags = "inbounds" * bool(s.op.facts.get("inbounds") or s.op.fact("noWrapFlags", int, 0) & 1)
    address = s.b.emit("getelementptr", PTR, base, *indices, flags=flags)
    address.element = _element(s)
    return address


@operation("llvm.extractvalue", structured.extract_value)
def extract(s: Step) -> Value:
    return s.b.extract(s.value(), *s.op.fact("position", list))


@operation("llvm.insertvalue", structured.insert_value)
def insert(s: Step) -> Value:
    whole, part, path = s.value(), s.value(), tuple(s.op.fact("position", list))
    if whole.type.at(path)[1] is not part.type:
        raise EnzympyError("the value does not have the type of the member")
    return s.b.replace(whole, path, part)


@operation("llvm.call", symbols.llvm_call)
def call(s: Step) -> Value | None:
    name, declared = s.op.facts.get("callee"), s.op.facts.get("var_callee_type")
    if name == "memrefCopy" and name in s.unit.definitions and not s.unit.definitions[name].has_body:
        _copy_memref(s.b, s.value(Integer), _pointer(s), _pointer(s))
        return None
    if name is not None and (computed := complex_library_call(s, s.unit.callee(name))):
        return computed
    if name is None:
        target = _pointer(s)
    else:
        target, declared = (
            symbol(s.unit.callee(name).symbol, PTR),
            s.unit.definitions[name].facts["function_type"],
        )
        if not isinstance(declared, LLVMFunctionType):
            raise EnzympyError(f"@{name} is no `llvm.func`", hint="use func.call")
    signature = ""
    if isinstance(declared, LLVMFunctionType):
        function, is_variadic = declared.data
        inputs, outputs = ([kind_of(each) for each in side] for side in (function.inputs, function.outputs))
        require_kinds("the operands of the call", s.remaining[: len(inputs) if is_variadic else None], inputs)
        require_kinds("the results of the call", s.results, outputs)
        signature = f"({''.join(f'{part}, ' for part in parts_of(inputs))}...)" * is_variadic
    result = s.b.call(target, s.result(Scalar).type if s.results else VOID, *(s.value() for _ in s.remaining))
    result.signature = signature
    return result if s.results else None


def _copy_memref(b: Emitter, element_size: Value, *unranked: Value) -> None:
    """MLIR lowers a strided `memref.copy` to a call of its run-time library, which has no derivative."""

    def word(address: Value, position: Value, type_: Type = I64) -> Value:
        return b.load(type_, b.index(address, position, I64), 8)

    rank, descriptors = word(unranked[0], ZERO), [word(each, ONE, PTR) for each in unranked]
    sizes, axes = b.index(descriptors[0], 3, I64), [Range(ZERO, rank)]

    def step(axis: list[Value], carried: list[Value]) -> list[Value]:
        (rest, *offsets), inner = carried, b.sub(b.sub(rank, axis[0]), 1)
        size, strides = word(sizes, inner), [word(each, b.add(b.add(rank, inner), 3)) for each in descriptors]
        moves = [b.mul(b.binary("urem", rest, size), stride) for stride in strides]
        return [b.binary("udiv", rest, size), *map(b.add, offsets, moves)]

    def copy_element(position: list[Value]) -> None:
        _, *offsets = b.loop(axes, [*position, *(word(each, index(2)) for each in descriptors)], step)
        source, target = (
            b.index(word(descriptor, ONE, PTR), b.mul(offset, element_size))
            for descriptor, offset in zip(descriptors, offsets, strict=True)
        )
        b.copy(target, source, element_size)

    b.for_each(b.loop(axes, [ONE], lambda axis, count: [b.mul(count[0], word(sizes, axis[0]))]), copy_element)


@operation("llvm.intr.memcpy llvm.intr.memmove", CALL)
def copy(s: Step) -> None:
    s.b.copy(_pointer(s), _pointer(s), s.b.resize(s.value(Integer), I64), s.op.name.rpartition(".")[2])


@operation("llvm.intr.memset", CALL)
def fill(s: Step) -> None:
    target, byte, size = _pointer(s), s.value(Integer), s.b.resize(s.value(Integer), I64)
    s.b.clear(target, size).set_operand(1, byte)


@operation("llvm.intr.stacksave", ": R")
def save_stack(s: Step) -> Value:
    return s.b.call("llvm.stacksave.p0", PTR)


@operation("llvm.intr.stackrestore", "%:")
def restore_stack(s: Step) -> None:
    s.b.call("llvm.stackrestore.p0", VOID, _pointer(s))


@operation("llvm.intr.lifetime.start llvm.intr.lifetime.end llvm.intr.assume", "%:")
@operation(
    "llvm.intr.dbg.value llvm.intr.dbg.declare", "variable:any << #llvm.di_expression text:angled >> = %:"
)
@operation("llvm.intr.dbg.label", "label:any")
def hint(s: Step) -> None:
    for _ in s.remaining:
        s.value()
