"""Constant tensors and global variables."""

from math import prod
from typing import Any

from xdsl.ir import SSAValue

from enzympy.diagnostics import EnzympyError
from enzympy.ir import types
from enzympy.ir.constants import literal, zero
from enzympy.ir.parser import symbol
from enzympy.ir.types import PTR, ArrayType, IntType, StructType, Type
from enzympy.ir.values import Value, quoted
from enzympy.mlir.arrays import NOT_ALLOCATED, Array, Formula, dense
from enzympy.mlir.body import Step
from enzympy.mlir.kinds import Float, Integer, Scalar, Shaped, kind_of
from enzympy.mlir.syntax.attributes import Splat, elements
from enzympy.mlir.syntax.parser import Op, ops_of
from enzympy.mlir.unit import Unit, escaped


def _array(kind: Shaped, value: object) -> str:
    """The type and the content of a global that holds the elements."""
    if None in kind.shape:
        raise EnzympyError(f"a constant cannot have the type {kind}")
    type_ = types.array(prod(size or 0 for size in kind.shape), kind.element.type)
    if value is True or (
        isinstance(value, Splat) and repr(value.data[0]) in ("0", "0.0")
    ):  # True: uninitialised
        return repr(zero(type_))
    numbers = elements(value)
    if len(numbers) != type_.count:
        raise EnzympyError(f"{len(numbers)} numbers do not fit the type {kind}")
    return f"{type_} [{', '.join(repr(kind.element.constant(each)) for each in numbers)}]"


def tensor_constant(s: Step, kind: Shaped, value: Any) -> Array:
    if None in kind.shape:
        raise EnzympyError(f"a constant cannot have the type {kind}")
    sizes = kind.sizes(iter(()))
    if isinstance(value, Splat):
        element = kind.element.constant(value.data[0])
        return Formula(element.type, sizes, lambda _: element)
    name = s.unit.reserve("constant.tensor")
    s.unit.module.symbols[name] = f"@{name} = private constant {_array(kind, value)}"
    return dense(s.b, kind.element.type, sizes, symbol(name, PTR), NOT_ALLOCATED)


def aggregate_constant(type_: Type, value: object) -> Value:
    return literal(type_, _spelled(type_, _constant(type_, value)).removeprefix(f"{type_} "))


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
        return _spelled(types.array(len(_bytes(value)), types.I8), _constant(types.I8, value))
    (type_,) = kind_of(op.facts["global_type"]).parts
    return _spelled(type_, _computed(op) if value is None else _constant(type_, value))


def _bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else value


Tree = str | dict[int, "Tree"]
"""The text of a constant, or those members of an aggregate that are not zero."""


def _computed(global_: Op) -> Tree:
    """The value that the region of a global returns."""
    trees: dict[SSAValue, Tree] = {}
    for op in (op for region in global_.regions for block in region.blocks for op in ops_of(block)):
        if op.name == "llvm.return":
            return trees[op.operands[0]]
        (result,), kind = op.results, kind_of(op.results[0].type)
        if op.name in ("llvm.mlir.zero", "llvm.mlir.undef", "llvm.mlir.poison"):
            trees[result] = {}
        elif op.name == "llvm.mlir.constant" and isinstance(kind, Scalar):
            trees[result] = _constant(kind.type, op.facts["value"])
        elif op.name == "llvm.mlir.addressof":
            trees[result] = symbol(op.fact("global_name", str), PTR).text
        elif op.name == "llvm.insertvalue":
            trees[result] = _inserted(trees[op.operands[0]], op.fact("position", list), trees[op.operands[1]])
        else:
            raise EnzympyError(f"`{op.name}` is not supported in the value of a global")
    return {}


def _inserted(whole: Tree, path: list[int], part: Tree) -> Tree:
    if not path:
        return part
    if isinstance(whole, str):
        raise EnzympyError("a member of a constant cannot be replaced in the value of a global")
    return whole | {path[0]: _inserted(whole.get(path[0], {}), path[1:], part)}


def _spelled(type_: Type, tree: Tree) -> str:
    if isinstance(tree, str) or not tree or not isinstance(type_, ArrayType | StructType):
        return f"{type_} {tree or 'zeroinitializer'}"
    members = ", ".join(_spelled(type_.member(n)[1], tree.get(n, {})) for n in range(type_.count))
    brackets = (
        "[{}]" if isinstance(type_, ArrayType) else "<{{ {} }}>" if type_.text[0] == "<" else "{{ {} }}"
    )
    return f"{type_} {brackets.format(members)}"


def _constant(type_: Type, value: object) -> Tree:
    if isinstance(value, str | bytes):
        return f'c"{escaped(_bytes(value))}"'
    if isinstance(type_, StructType):
        members = zip(range(type_.count), elements(value), strict=True)
        return {n: _constant(type_.member(n)[1], member) for n, member in members}
    if not isinstance(type_, ArrayType):
        return (Integer if isinstance(type_, IntType) else Float)(type_.text, type_).constant(value).text
    numbers = elements(value)
    step = len(numbers) // max(type_.count, 1)
    parts = (
        [numbers[n * step : (n + 1) * step] for n in range(type_.count)]
        if type_.element.is_aggregate and not isinstance(value, list)
        else numbers
    )
    return {n: _constant(type_.element, part) for n, part in zip(range(type_.count), parts, strict=True)}
