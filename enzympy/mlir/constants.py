"""Constant tensors and global variables."""

from math import prod
from typing import Any

from enzympy.diagnostics import EnzympyError
from enzympy.ir import types
from enzympy.ir.constants import zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import PTR, ArrayType, IntType, Type
from enzympy.ir.values import quoted
from enzympy.mlir.arrays import NOT_ALLOCATED, Array, Formula, dense
from enzympy.mlir.body import Step
from enzympy.mlir.kinds import Float, Integer, Scalar, Shaped, kind_of
from enzympy.mlir.lifetimes import is_splat
from enzympy.mlir.syntax.attributes import elements
from enzympy.mlir.syntax.parser import Op, ops_of
from enzympy.mlir.unit import Unit, escaped


def _array(kind: Shaped, value: object) -> str:
    """The type and the content of a global that holds the elements."""
    if None in kind.shape:
        raise EnzympyError(f"a constant cannot have the type {kind}")
    type_ = types.array(prod(size or 0 for size in kind.shape), kind.element.type)
    if value is True:  # It is uninitialised.
        return repr(zero(type_))
    numbers = elements(value)
    if len(numbers) != type_.count:
        raise EnzympyError(f"{len(numbers)} numbers do not fit the type {kind}")
    return f"{type_} [{', '.join(repr(kind.element.constant(each)) for each in numbers)}]"


def tensor_constant(s: Step, kind: Shaped, value: Any) -> Array:
    if None in kind.shape:
        raise EnzympyError(f"a constant cannot have the type {kind}")
    sizes = kind.sizes(iter(()))
    if is_splat(s.op):
        element = kind.element.constant(next(iter(value.iter_values())))
        return Formula(element.type, sizes, lambda _: element)
    name = s.unit.reserve("constant.tensor")
    s.unit.module.symbols[name] = f"@{name} = private constant {_array(kind, value)}"
    return dense(s.b, kind.element.type, sizes, symbol(name, PTR), NOT_ALLOCATED)


def define_global(unit: Unit, op: Op) -> None:
    name, facts = op.fact("sym_name", str), op.facts
    linkage = facts.get("linkage", facts.get("sym_visibility"))
    if op.name == "memref.global":
        kind = kind_of(facts["type"])
        if not isinstance(kind, Shaped):
            raise EnzympyError("expected the type of a memref")
        is_defined = "initial_value" in facts
        content = _array(kind, facts.get("initial_value", True))
    else:
        is_defined = "value" in facts or any(region.blocks for region in op.regions) or linkage == "internal"
        content = _llvm_content(op)
    prefix = ("internal " if linkage in ("private", "internal") else "") if is_defined else "external "
    prefix += "thread_local " * bool(facts.get("thread_local") or facts.get("thread_local_"))
    content = content if is_defined else content.removesuffix(" zeroinitializer")
    alignment = f", align {op.fact('alignment', int)}" if facts.get("alignment") else ""
    keyword = "constant" if facts.get("constant") else "global"
    unit.module.symbols[name] = f"@{quoted(name)} = {prefix}{keyword} {content}{alignment}"


def _llvm_content(op: Op) -> str:
    value = op.facts.get("value")
    if isinstance(value, str | bytes):
        data = value.encode() if isinstance(value, str) else value
        return f'[{len(data)} x i8] c"{escaped(data)}"'
    kind = kind_of(op.facts["global_type"])
    if not isinstance(kind, Scalar):
        raise EnzympyError(f"a global cannot have the type {kind}")
    if value is None:
        steps = [each.name for region in op.regions for block in region.blocks for each in ops_of(block)]
        if steps[:-1] not in ([], ["llvm.mlir.zero"], ["llvm.mlir.undef"]):
            raise EnzympyError("a global with a computed value is not supported", hint="give it an attribute")
        return f"{kind.type} zeroinitializer"
    element: Type = kind.type
    while isinstance(element, ArrayType):
        element = element.element
    scalar = (Integer if isinstance(element, IntType) else Float)(element.text, element)
    if element is kind.type:
        return repr(kind.constant(value))
    return _array(scalar.batched((kind.type.size // element.stride,)), value)
