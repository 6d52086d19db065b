"""The custom syntax of an operation, from a one-line pattern.

A pattern is a list of words. Each `%` and `%*` is a group of operands, numbered from 0.

    %, %*       one operand, or a list that may be empty
    T0, T12R    a type: that of the groups that it names and, with R, of a result
    R, R*       the type of a result, or those of several
    F           a function type, for all operands and results
    =index      a result whose type is not written; see `_IMPLIED`
    name:kind   an attribute; see `_ATTRIBUTES`
    ^, %:       a successor with its operands; operands that are followed by their types
    << ... >>   an optional part, which is present if its first word is

Any other word stands for itself. Flags and attributes may stand first, last and before each colon.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from xdsl.dialects import builtin
from xdsl.ir import Attribute
from xdsl.parser import UnresolvedOperand

from enzympy.mlir.syntax.attributes import plain
from enzympy.mlir.syntax.parser import Draft, Format, OpParser

_FLAGS_WITH_TEXT = {"fastmath", "overflow"}
_FLAGS = {
    *("exact", "nneg", "disjoint", "inbounds", "nusw", "nuw", "volatile", "invariant", "nofold"),
    *("restrict", "writable", "read_only", "tail", "notail", "fastcc", "to_nearest_even", "no_inline"),
}


def _like(whole: Attribute, element: Attribute) -> Attribute:
    return builtin.TensorType(element, whole.shape) if isinstance(whole, builtin.TensorType) else element


def _element(whole: Attribute) -> Attribute:
    return getattr(whole, "element_type", whole)


_IMPLIED: dict[str, Callable[[Any], Attribute]] = {
    "=same": lambda last: last,
    "=index": lambda last: builtin.IndexType(),
    "=i1": lambda last: _like(last, builtin.i1),
    "=element": _element,
    "=real": lambda last: _like(last, _element(_element(last))),
}
"""Each is given the type that was read last."""


def _typed_attribute(p: OpParser, draft: Draft) -> Any:
    start, attribute = p.pos, p.parse_attribute()
    draft.results.append(getattr(attribute, "type", None) or p.raise_error("expected a number", start))
    return plain(attribute)


def _signature(p: OpParser, draft: Draft) -> Any:
    """A function type that does not list every operand."""
    signature = p.parse_function_type()
    draft.results += signature.outputs.data
    return signature


_ATTRIBUTES: dict[str, Callable[[OpParser, Draft], Any]] = {
    "any": lambda p, draft: plain(p.parse_attribute()),
    "typed": _typed_attribute,
    "signature": _signature,
    "angled": lambda p, draft: p.angled_text(),
    "word": lambda p, draft: p.parse_identifier_or_str_literal(),
    "symbol": lambda p, draft: p.parse_symbol_name().data,
    "int": lambda p, draft: p.parse_integer(),
    "type": lambda p, draft: p.llvm_member(),
    "map": lambda p, draft: p.parse_affine_map(),
    "mixed": OpParser.mixed,
    "tuple": lambda p, draft: p.mixed(draft, "()"),
    "numbers": lambda p, draft: p.listed(p.parse_integer, "[]"),
    "applied": OpParser.applied,
    "subscripts": OpParser.subscripts,
}


def flags(p: OpParser, draft: Draft) -> None:
    while (word := p.upcoming) in _FLAGS or word in _FLAGS_WITH_TEXT:
        p.accept(word)
        draft.facts[word] = p.angled_text() if word in _FLAGS_WITH_TEXT else True
        p.accept("|")


class _Reading:
    def __init__(self, p: OpParser, draft: Draft) -> None:
        self.p, self.draft = p, draft
        self.groups: list[list[UnresolvedOperand]] = []
        self.last: Attribute | None = None

    def extras(self) -> None:
        flags(self.p, self.draft)
        self.p.attributes(self.draft)

    def read(self, words: Iterator[str]) -> None:
        for word in words:
            if word == "<<":
                optional = list(iter(words.__next__, ">>"))
                self.read(iter(optional if self.p.upcoming == optional[0] else ()))
            else:
                self._word(word)

    def _word(self, word: str) -> None:
        p, draft = self.p, self.draft
        if word in ("%", "%*"):
            self.groups.append(p.uses() if word == "%*" else [p.parse_unresolved_operand()])
            draft.operands += map(p.resolve_operand, self.groups[-1])
        elif word == "%:":
            p.attributes(draft)
            draft.operands += p.typed_values()
        elif word == "^":
            p.successor(draft)
        elif word == "R*":
            draft.results += p.types()
        elif word == "F":
            start, signature = p.pos, p.parse_function_type()
            p.resolve_operands([use for group in self.groups for use in group], signature.inputs.data, start)
            draft.results += signature.outputs.data
        elif typed := re.fullmatch(r"(?:T(\d+))?(R?)", word):
            self.last = p.parse_type()
            for use in (use for number in typed[1] or "" for use in self.groups[int(number)]):
                p.resolve_operand(use, self.last)
            draft.results += [self.last] * len(typed[2])
        elif word in _IMPLIED:
            draft.results.append(_IMPLIED[word](self.last))
        elif attribute := re.fullmatch(r"(\w+):(\w+)", word):
            draft.facts[attribute[1]] = _ATTRIBUTES[attribute[2]](p, draft)
        elif word == "region":
            p.body(draft)
        else:
            if word == ":":
                self.extras()
            p.parse_characters(word)


def pattern(text: str) -> Format:
    def read(p: OpParser, draft: Draft) -> None:
        reading = _Reading(p, draft)
        flags(p, draft)
        if not text.startswith(("region", "%* region")):
            p.attributes(draft)
        reading.read(iter(text.split()))
        reading.extras()

    return read
