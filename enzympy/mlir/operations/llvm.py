"""Memory, aggregates and calls in the `llvm` dialect."""

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Attribute

from enzympy.diagnostics import EnzympyError
from enzympy.ir.constants import literal, number, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import I32, I64, PTR, VOID, StructType, Type
from enzympy.ir.values import Value
from enzympy.mlir.body import Step, require_kinds
from enzympy.mlir.kinds import Integer, Pointer, Scalar, kind_of, parts_of
from enzympy.mlir.operations.memrefs import stack
from enzympy.mlir.operations.scalars import CALL
from enzympy.mlir.operations.table import operation
from enzympy.mlir.syntax import structured, symbols
from enzympy.mlir.syntax.attributes import LLVMFunctionType

_DYNAMIC = (DYNAMIC_INDEX, -(2**31))
"""The marks for an operand among the indices of `getelementptr`: ours, and that of the generic syntax."""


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
