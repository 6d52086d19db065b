"""The custom syntax of modules, functions, calls and globals."""

from typing import Any

from xdsl.dialects import builtin
from xdsl.ir import Attribute, Region
from xdsl.utils.lexer import Span

from enzympy.mlir.syntax.attributes import LLVMFunctionType, plain
from enzympy.mlir.syntax.formats import flags
from enzympy.mlir.syntax.parser import Draft, OpParser

_LINKAGES = ("private", "internal", "external", "weak", "weak_odr", "linkonce", "linkonce_odr", "common")
_MODIFIERS = (
    *("public", "nested", "constant", "thread_local", "hidden", "protected", "fastcc"),
    *("unnamed_addr", "local_unnamed_addr", *_LINKAGES),
)


def _heading(p: OpParser, draft: Draft) -> None:
    while p.upcoming.strip('"') in _MODIFIERS:
        word = p.parse_identifier_or_str_literal()
        draft.facts |= {"linkage": word} if word in _LINKAGES else {word: True}
    draft.facts["sym_name"] = p.parse_symbol_name().data


def _signature(p: OpParser, draft: Draft) -> tuple[list[Span], builtin.FunctionType, bool]:
    """The names of the parameters if they have any, the types, and whether there is an ellipsis."""
    names: list[Span] = []
    inputs: list[Attribute] = []
    draft.facts["arg_attrs"] = []

    def annotated() -> tuple[Attribute, dict[str, Any]]:
        type_, attributes = p.parse_type(), p.parse_optional_attr_dict()
        p.parse_optional_location()
        return type_, {name: plain(each) for name, each in attributes.items()}

    def parameter() -> bool:
        if p.accept("..."):
            return True
        if p.upcoming.startswith("%"):
            names.append(p.name())
            p.parse_characters(":")
        type_, attributes = annotated()
        inputs.append(type_)
        draft.facts["arg_attrs"].append(attributes)
        return False

    is_variadic, outputs = any(p.listed(parameter, "()")), list[Attribute]()
    if p.accept("->"):
        outputs = [each for each, _ in p.listed(annotated, "()")] if p.upcoming == "(" else [p.parse_type()]
    return names, builtin.FunctionType.from_lists(inputs, outputs), is_variadic


def module(p: OpParser, draft: Draft) -> None:
    p.parse_optional_symbol_name()
    if p.upcoming == "attributes":
        p.attributes(draft)
    p.body(draft)


def function(p: OpParser, draft: Draft) -> None:
    _heading(p, draft)
    names, signature, is_variadic = _signature(p, draft)
    is_llvm = draft.name == "llvm.func"
    draft.facts["function_type"] = LLVMFunctionType((signature, is_variadic)) if is_llvm else signature
    if p.accept("comdat"):
        p.skip_parentheses()
    if p.upcoming == "attributes":
        p.attributes(draft)
    if p.upcoming == "{":
        p.body(draft, names, signature.inputs.data if names else ())
    else:
        draft.regions.append(Region())


def llvm_call(p: OpParser, draft: Draft) -> None:
    flags(p, draft)
    if is_indirect := p.upcoming.startswith("%"):
        draft.operands.append(p.value())
    else:
        draft.facts["callee"] = p.parse_symbol_name().data
    with p.in_parens():
        start, uses = p.pos, p.uses()
    if p.accept("vararg"):
        with p.in_parens():
            draft.facts["var_callee_type"] = p.parse_type()
    p.attributes(draft)
    p.parse_characters(":")
    if is_indirect:
        p.parse_type()
        p.parse_characters(",")
    _, signature, _ = _signature(p, draft)
    draft.operands += p.resolve_operands(uses, signature.inputs.data, start)
    draft.results += signature.outputs.data


def memref_global(p: OpParser, draft: Draft) -> None:
    _heading(p, draft)
    p.parse_characters(":")
    draft.facts["type"] = type_ = p.parse_type()
    if p.accept("="):
        if not isinstance(type_, builtin.MemRefType):
            p.raise_error("expected the type of a memref")
        tensor: Any = builtin.TensorType(type_.element_type, type_.shape)
        if p.accept("dense"):
            draft.facts["initial_value"] = p.parse_dense_int_or_fp_elements_attr(tensor)
        elif p.accept("dense_resource"):
            draft.facts["initial_value"] = p.resource(tensor)
        else:
            draft.facts["initial_value"] = bool(p.parse_keyword("uninitialized"))
    p.attributes(draft)


def llvm_global(p: OpParser, draft: Draft) -> None:
    _heading(p, draft)
    with p.in_parens():
        if p.upcoming != ")":
            draft.facts["value"] = plain(p.parse_attribute())
    p.attributes(draft)
    if p.accept(":"):
        draft.facts["global_type"] = p.parse_type()
    if p.upcoming == "{":
        p.body(draft)
