"""The custom syntax of loops, branches and the few other operations that no pattern describes."""

from collections.abc import Sequence

from xdsl.dialects import builtin
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.utils.lexer import Span

from enzympy.ir.types import ArrayType, IntType, StructType
from enzympy.mlir.syntax.attributes import FLOATS, LLVMType
from enzympy.mlir.syntax.formats import flags
from enzympy.mlir.syntax.parser import Draft, OpParser

INDEX = builtin.IndexType()


def _assignments(p: OpParser, draft: Draft) -> list[Span]:
    """`(%name = %value, ...)`"""

    def assignment() -> Span:
        name = p.name()
        p.parse_characters("=")
        draft.operands.append(p.value())
        return name

    return p.listed(assignment, "()") if p.upcoming == "(" else []


def _carried(p: OpParser, draft: Draft, keyword: str = "iter_args") -> list[Span]:
    names = _assignments(p, draft) if p.accept(keyword) else []
    draft.results += p.arrow_types()
    return names


def _loop_body(p: OpParser, draft: Draft, counters: Sequence[Span], carried: Sequence[Span] = ()) -> None:
    p.body(draft, [*counters, *carried], [*[INDEX] * len(counters), *(draft.results if carried else ())])
    p.attributes(draft)


def scf_for(p: OpParser, draft: Draft) -> None:
    draft.facts["unsignedCmp"] = p.accept("unsigned")
    counter = p.name()
    for word in ("=", "to", "step"):
        p.parse_characters(word)
        draft.operands.append(p.value())
    carried = _carried(p, draft)
    p.body(draft, [counter, *carried], [p.parse_type() if p.accept(":") else INDEX, *draft.results])
    p.attributes(draft)


def scf_while(p: OpParser, draft: Draft) -> None:
    names = _assignments(p, draft)
    p.parse_characters(":")
    signature = p.parse_function_type()
    draft.results += signature.outputs.data
    p.body(draft, names, signature.inputs.data)
    p.parse_characters("do")
    p.body(draft)
    p.attributes(draft)


def conditional(p: OpParser, draft: Draft) -> None:
    if draft.name == "affine.if":
        draft.facts["condition"] = p.applied(draft)
    else:
        draft.operands.append(p.value())
    draft.results += p.arrow_types()
    draft.regions += [p.parse_region(), p.parse_region() if p.accept("else") else Region()]
    p.attributes(draft)


def scope(p: OpParser, draft: Draft) -> None:
    draft.results += p.arrow_types()
    flags(p, draft)
    p.body(draft)
    p.attributes(draft)


def index_switch(p: OpParser, draft: Draft) -> None:
    draft.operands.append(p.value())
    p.attributes(draft)
    draft.results += p.arrow_types()
    draft.facts["cases"] = []
    while p.accept("case"):
        draft.facts["cases"].append(p.parse_integer())
        p.body(draft)
    p.parse_characters("default")
    draft.regions.insert(0, p.parse_region())


def scf_parallel(p: OpParser, draft: Draft) -> None:
    counters = p.listed(p.name, "()")
    for word in ("=", "to", "step", "init"):
        if word != "init" or p.upcoming == word:
            p.parse_characters(word)
            draft.operands += p.listed(p.value, "()")
    draft.results += p.arrow_types()
    _loop_body(p, draft, counters)


def scf_reduce(p: OpParser, draft: Draft) -> None:
    if p.upcoming == "(":
        with p.in_parens():
            start, uses = p.pos, p.uses()
            types = p.types() if p.accept(":") else None
        if types is None:  # Older versions have the type after the parentheses.
            p.parse_characters(":")
            types = p.types()
        draft.operands += p.resolve_operands(uses, types, start)
        draft.regions += p.listed(p.parse_region)
    p.attributes(draft)


def scf_forall(p: OpParser, draft: Draft) -> None:
    counters = p.listed(p.name, "()")
    draft.facts |= {"staticLowerBound": [0] * len(counters), "staticStep": [1] * len(counters)}
    words = {"=": "LowerBound", "to": "UpperBound", "step": "Step"}
    for word, name in ({"in": "UpperBound"} if p.upcoming == "in" else words).items():
        p.parse_characters(word)
        draft.facts[f"static{name}"] = p.mixed(draft, "()")
    _loop_body(p, draft, counters, _carried(p, draft, "shared_outs"))


def affine_for(p: OpParser, draft: Draft) -> None:
    counter = p.name()
    for word, extreme, name in (("=", "max", "lowerBoundMap"), ("to", "min", "upperBoundMap")):
        p.parse_characters(word)
        p.accept(extreme)
        if p.upcoming.startswith("%"):
            draft.operands.append(p.value())
            draft.facts[name] = AffineMap.identity(1)
        elif (bound := p.parse_optional_integer()) is not None:
            draft.facts[name] = AffineMap.constant_map(bound)
        else:
            draft.facts[name] = p.applied(draft)
    draft.facts["step"] = p.parse_integer() if p.accept("step") else 1
    _loop_body(p, draft, [counter], _carried(p, draft))


def _parallel_bounds(p: OpParser, draft: Draft, side: str, extreme: str) -> None:
    operands: list[SSAValue] = []

    def group() -> list[AffineExpr]:
        return p.listed(lambda: p.affine(operands), "()") if p.accept(extreme) else [p.affine(operands)]

    groups = p.listed(group, "()")
    draft.facts[f"{side}BoundsMap"] = AffineMap(len(operands), 0, tuple(e for each in groups for e in each))
    draft.facts[f"{side}BoundsGroups"] = list(map(len, groups))
    draft.operands += operands


def affine_parallel(p: OpParser, draft: Draft) -> None:
    counters = p.listed(p.name, "()")
    for word, side, extreme in (("=", "lower", "max"), ("to", "upper", "min")):
        p.parse_characters(word)
        _parallel_bounds(p, draft, side, extreme)
    draft.facts["steps"] = p.listed(p.parse_integer, "()") if p.accept("step") else [1] * len(counters)
    draft.facts["reductions"] = p.listed(p.parse_str_literal, "()") if p.accept("reduce") else []
    draft.results += p.arrow_types()
    _loop_body(p, draft, counters)


def switch(p: OpParser, draft: Draft) -> None:
    draft.operands.append(p.value())
    p.parse_characters(":")
    p.parse_type()
    p.parse_characters(",")
    if draft.name == "llvm.switch":
        p.successor(draft)

    def case() -> int | None:
        number = None if not draft.successors and p.parse_keyword("default") else p.parse_integer()
        p.parse_characters(":")
        p.successor(draft)
        return number

    draft.facts["case_values"] = [number for number in p.listed(case, "[]") if number is not None]
    p.attributes(draft)


def select(p: OpParser, draft: Draft) -> None:
    """The type of the condition may be left out."""
    uses = p.uses()
    p.attributes(draft)
    p.parse_characters(":")
    draft.results += p.listed(p.parse_type)[-1:]
    draft.operands += [p.resolve_operand(use, *draft.results[:number]) for number, use in enumerate(uses)]


def buffer_cast(p: OpParser, draft: Draft) -> None:
    """Older versions only write the type of the memref."""
    use = p.parse_unresolved_operand()
    flags(p, draft)
    p.attributes(draft)
    p.parse_characters(":")
    types = [first := p.parse_type()]
    if p.accept("to"):
        types.append(p.parse_type())
    elif isinstance(first, builtin.MemRefType):
        types.insert(draft.name.endswith("to_tensor"), builtin.TensorType(first.element_type, first.shape))
    draft.operands.append(p.resolve_operand(use, types[0]))
    draft.results.append(types[-1])


def extract_value(p: OpParser, draft: Draft) -> None:
    start, use = p.pos, p.parse_unresolved_operand()
    draft.facts["position"] = p.listed(p.parse_integer, "[]")
    p.attributes(draft)
    p.parse_characters(":")
    draft.operands.append(p.resolve_operand(use, whole := p.parse_type()))
    member = whole.data if isinstance(whole, LLVMType) else None
    for index in draft.facts["position"]:
        if not isinstance(member, StructType | ArrayType) or not 0 <= index < member.count:
            p.raise_error("there is no such member", start)
        member = member.member(index)[1]
    floats: dict[object, Attribute] = {type_: getattr(builtin, name) for name, type_ in FLOATS.items()}
    assert member
    draft.results.append(
        builtin.IntegerType(member.bits)
        if isinstance(member, IntType)
        else floats.get(member, LLVMType(member))
    )


def insert_value(p: OpParser, draft: Draft) -> None:
    """The generic syntax has the operands the other way round."""
    part = p.value()
    p.parse_characters(",")
    use = p.parse_unresolved_operand()
    draft.facts["position"] = p.listed(p.parse_integer, "[]")
    p.attributes(draft)
    p.parse_characters(":")
    draft.results.append(p.parse_type())
    draft.operands += [p.resolve_operand(use, draft.results[0]), part]
