"""Reads a file into operations that look alike whichever syntax they were written in."""

import re
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self, TypeVar

from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.irdl import traits_def
from xdsl.parser import ForwardDeclaredValue, Parser, UnresolvedOperand
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from enzympy.diagnostics import EnzympyError
from enzympy.mlir.source import Source
from enzympy.mlir.syntax.attributes import Affine, AttributeParser, plain
from enzympy.mlir.syntax.unsupported import unsupported

T = TypeVar("T")

MAX_NESTING = 100

_BARE_NAMES = {
    **{name: f"func.{name}" for name in ("func", "return", "call", "call_indirect", "constant")},
    **{name: f"builtin.{name}" for name in ("module", "unrealized_conversion_cast")},
}
_PROPERTIES = re.compile(r"<\s*(?:(\{)|\w)")
_WELL_QUOTED = re.compile(r'(?:[^"/]++|//.*+|/|"(?:[^"\\\n\v\f]++|\\["nt\\]|\\[0-9a-fA-F]{2})*+")*+')
_PRINTER = re.compile(r"print(Memref\w+|B?[FIU]\d+|Newline|Comma|Open|Close|String)")
_UNKNOWN = builtin.NoneType()


class Op(Operation):
    """Any operation. Its operands are in the order of the generic syntax."""

    traits = traits_def()
    facts: dict[str, Any]
    """Its properties and attributes, as plain values."""
    position: int

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        assert isinstance(parser, OpParser)
        draft = Draft(cls.name)
        parser.formats[cls.name](parser, draft)
        op = cls.create(
            operands=draft.operands,
            result_types=draft.results,
            successors=draft.successors,
            regions=draft.regions,
        )
        op.facts = draft.facts
        return op

    @property
    def has_body(self) -> bool:
        return any(region.blocks for region in self.regions)

    @property
    def is_inactive(self) -> bool:
        """A function that no derivative passes through: it is marked so, or is one of MLIR's for printing."""
        is_marked = "enzyme_inactive" in self.facts or "enzyme_inactive" in str(self.facts.get("passthrough"))
        return is_marked or bool(not self.has_body and _PRINTER.fullmatch(self.fact("sym_name", str)))

    def substitute(self, name: str, operands: Sequence[SSAValue], like: Sequence[SSAValue] = ()) -> "Op":
        """Another operation with these facts and this position. Its results have the types of `like`."""
        new = class_for(name).create(operands=operands, result_types=[each.type for each in like])
        new.facts, new.position = self.facts, self.position
        return new

    def fact(self, name: str, kind: type[T], default: T | None = None) -> T:
        found = self.facts.get(name, default)
        if not isinstance(found, kind):
            problem = "has the wrong kind of value for" if name in self.facts else "lacks"
            raise EnzympyError(f"`{self.name}` {problem} the attribute `{name}`")
        return found


@dataclass
class Draft:
    """What has been read of an operation in its custom syntax."""

    name: str
    operands: list[SSAValue] = field(default_factory=list)
    results: list[Attribute] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)


Format = Callable[["OpParser", Draft], None]


def ops_of(block: Block) -> list[Op]:
    return [op for op in block.ops if isinstance(op, Op)]


@cache
def class_for(name: str) -> type[Op]:
    return type("Op", (Op,), {"name": name})


class OpParser(AttributeParser):
    def __init__(self, source: Source, formats: Mapping[str, Format]) -> None:
        context = Context(allow_unregistered=True)
        context.load_dialect(builtin.Builtin)
        super().__init__(context, source.text, source.name)
        self.source, self.formats = source, formats
        self._starts: list[int] = []
        """Where the name of each unfinished operation stands."""
        self._early: dict[str, list[tuple[UnresolvedOperand, SSAValue]]] = {}
        """Uses that come before the definition, as they may in another block."""

    # Operations

    def _parse_op_result_list(self) -> list[tuple[Span, int]]:
        results = super()._parse_op_result_list()
        self._starts.append(self.pos)
        if len(self._starts) > MAX_NESTING:
            self.raise_error(f"operations nest deeper than the limit of {MAX_NESTING}")
        return results

    def _get_op_by_name(self, name: str) -> type[Operation]:
        name = _BARE_NAMES.get(name, name)
        if name not in self.formats:
            raise self.source.located(unsupported(name, self.formats), self._starts[-1])
        return class_for(name)

    def parse_operation(self) -> Operation:
        op = super().parse_operation()
        assert isinstance(op, Op)
        op.position = self._starts.pop()
        if not hasattr(op, "facts"):
            op.facts = {name: plain(each) for name, each in (op.attributes | op.properties).items()}
        if op.name in ("func.func", "llvm.func", "builtin.module"):
            for (use, _), *_ in self._early.values():
                self.raise_error(f"{use.span.text} is not defined", use.span)
        return op

    # Values

    def resolve_operand(self, operand: UnresolvedOperand, type: Any = _UNKNOWN) -> Any:
        defined = self.ssa_values.get(operand.operand_name)
        if defined is None:
            early = ForwardDeclaredValue(type)
            self._early.setdefault(operand.operand_name, []).append((operand, early))
            return early
        if operand.index >= len(defined):
            self.raise_error(f"{operand.span.text} has no result #{operand.index}", operand.span)
        if type not in (_UNKNOWN, (value := defined[operand.index]).type):
            self.raise_error(
                f"{operand.span.text} has type {value.type}, but is used as {type}", operand.span
            )
        return value

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        super()._register_ssa_definition(name, values, span)
        for use, early in self._early.pop(name, ()):
            early.replace_all_uses_with(self.resolve_operand(use, early.type))

    # Pieces of custom syntax

    def listed(self, parse: Callable[[], T], brackets: str = "") -> list[T]:
        return self.parse_comma_separated_list(self.Delimiter(tuple(brackets) or None), parse)

    def value(self) -> SSAValue:
        value: SSAValue = self.resolve_operand(self.parse_unresolved_operand())
        return value

    def uses(self) -> list[UnresolvedOperand]:
        return self.listed(self.parse_unresolved_operand) if self.upcoming.startswith("%") else []

    def typed_values(self) -> Sequence[SSAValue]:
        """`%a, %b : i32, f64`, or nothing."""
        start, uses = self.pos, self.uses()
        if not uses:
            return []
        self.parse_characters(":")
        return self.resolve_operands(uses, self.listed(self.parse_type), start)

    def types(self) -> list[Attribute]:
        """With or without parentheses."""
        return [*self.listed(self.parse_type, "()" if self.upcoming == "(" else "")]

    def arrow_types(self) -> list[Attribute]:
        return self.types() if self.accept("->") else []

    def attributes(self, draft: Draft) -> None:
        """Newer versions of MLIR print properties apart, as `<{a = 1}>` or as `<a = 1>`."""
        found: dict[str, Attribute] = {}
        if start := _PROPERTIES.match(self.source.text, self.pos):
            found = (
                self.parse_optional_properties_dict()
                if start[1]
                else dict(self.listed(self._parse_attribute_entry, "<>"))
            )
        self.accept("attributes")
        draft.facts |= {name: plain(each) for name, each in (found | self.parse_optional_attr_dict()).items()}

    def successor(self, draft: Draft) -> None:
        draft.successors.append(self.parse_successor())
        if self.upcoming == "(":
            with self.in_parens():
                draft.operands += self.typed_values()

    def mixed(self, draft: Draft, brackets: str = "[]") -> list[int]:
        """A list of numbers and values. Each value becomes an operand, and leaves a mark in the list."""

        def item() -> int:
            if not self.upcoming.startswith("%"):
                return self.parse_integer()
            draft.operands.append(self.value())
            return builtin.DYNAMIC_INDEX

        return self.listed(item, brackets)

    def applied(self, draft: Draft) -> Any:
        """An affine map or set, with its dimensions and symbols."""
        function = plain(self.parse_attribute())
        for brackets in ("()", "[]"):
            draft.operands += self.listed(self.value, brackets) if self.upcoming == brackets[0] else []
        return function

    def affine(self, operands: list[SSAValue]) -> AffineExpr:
        """An expression of values. Each is appended to `operands`, and becomes a dimension."""

        def leaf() -> AffineExpr | None:
            if self.accept("symbol"):
                with self.in_parens():
                    return leaf()
            if not self.upcoming.startswith("%"):
                return None
            operands.append(self.value())
            return AffineExpr.dimension(len(operands) - 1)

        return Affine(self._parser_state)._parse_affine_expr(leaf)

    def subscripts(self, draft: Draft) -> AffineMap:
        operands: list[SSAValue] = []
        expressions = self.listed(lambda: self.affine(operands), "[]")
        draft.operands += operands
        return AffineMap(len(operands), 0, tuple(expressions))

    def name(self) -> Span:
        """The name of a value that is being defined."""
        token = self._parse_token(MLIRTokenKind.PERCENT_IDENT, "expected the name of a value")
        self.parse_optional_location()
        return token.span

    def body(self, draft: Draft, names: Sequence[Span] = (), types: Sequence[Attribute] = ()) -> None:
        if len(names) != len(types):
            self.raise_error(f"{len(names)} values are named, but {len(types)} types are given")
        arguments = [self.Argument(name, type_) for name, type_ in zip(names, types, strict=True)]
        draft.regions.append(self.parse_region(arguments or None))


def parse(source: Source, formats: Mapping[str, Format]) -> list[Op]:
    """The operations at the top of a file."""
    # On a malformed string, xDSL's lexer takes exponential time.
    if (end := _WELL_QUOTED.match(source.text)) and end.end() < len(source.text):
        raise source.located(EnzympyError("this string does not end, or has an unknown escape"), end.end())
    parser = None
    try:
        parser = OpParser(source, formats)
        return ops_of(parser.parse_module().body.block) if parser.upcoming else []
    except ParseError as error:
        reason, position = error.msg[0].lower() + error.msg[1:].rstrip("!."), error.span.start
        if reason.startswith("unexpected character"):  # It may well be invisible.
            reason = f"unexpected character {source.text[position : position + 1]!a}"
    except (VerifyException, ArithmeticError, NotImplementedError, ValueError, struct.error) as error:
        reason, position = str(error), parser.pos if parser else 0
    except RecursionError:
        reason, position = "brackets nest too deeply", parser.pos if parser else 0
    is_cut_short = position >= len(source.text.rstrip())
    hint = "the file seems to be cut short" if is_cut_short else ""
    raise source.located(EnzympyError(reason, hint=hint), min(position, len(source.text.rstrip())))
