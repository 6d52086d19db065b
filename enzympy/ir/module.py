"""A module, kept as text per symbol. Only the functions that are asked for get parsed."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

from enzympy.ir.parser import NAME, Parser
from enzympy.ir.printer import Printer
from enzympy.ir.types import PTR, Type
from enzympy.ir.values import Function, Value, quoted

_ENTITY = re.compile(r"^define .*\n(?:.*\n)*?\}|^[^;\n].*", re.MULTILINE)
_SYMBOL = re.compile(rf'@({NAME})|"[^"]*"')
_NODE = re.compile(r'"[^"]*"|![0-9]+')
_ATTRIBUTE_GROUP = re.compile(r'"[^"]*"| #[0-9]+')
_VARIABLE = re.compile(rf"@{NAME} = (.*?)\b(global|constant|alias|ifunc) ")
_TRAILING = re.compile(
    r'(, (align \d+|(section|partition|code_model) "[^"]*"'
    r"|comdat(\([^)]*\))?|(no_)?sanitize_\w+|![\w.]+ !\d+)"
    r'| #\d+| "[^"]*"(="[^"]*")?)$'
)


class Variable:
    """A global variable or an alias, whose `initializer` is its target."""

    def __init__(self, name: str, text: str, structs: dict[str, str]) -> None:
        start = _VARIABLE.match(text)
        assert start
        self.name, self.kind = name, start[2]
        self.prefix = start[1]
        """Linkage, thread_local and the like."""
        self._parser = parser = Parser(structs, text[start.end() :])
        self.type = parser.type()
        if self.kind in ("alias", "ifunc"):
            parser.at = parser.text.rindex(", ptr") + len(", ptr")
        end = len(parser.text)
        while trailing := _TRAILING.search(parser.text, max(end - 1000, parser.at), end):
            end = trailing.start()
        self.content, self.suffix = parser.text[parser.at : end].strip(), parser.text[end:]
        """The text of the initializer, if there is one, and of what follows it."""

    @cached_property
    def initializer(self) -> Value | None:
        return (
            self._parser.value(PTR if self.kind in ("alias", "ifunc") else self.type)
            if self.content
            else None
        )


def references(text: str) -> list[str]:
    """The symbols that a piece of IR mentions."""
    return [name.strip('"') for name in dict.fromkeys(_SYMBOL.findall(text)) if name]


def rename_symbols(text: str, names: dict[str, str]) -> str:
    def rename(match: re.Match[str]) -> str:
        name = names.get((match[1] or "").strip('"'))
        return "@" + quoted(name) if name else match[0]

    return _SYMBOL.sub(rename, text) if names else text


class Module:
    def __init__(self, text: str = "") -> None:
        self.header: list[str] = []
        self.structs: dict[str, str] = {}
        self.comdats: list[str] = []
        self.symbols: dict[str, str] = {}
        self.attribute_groups: dict[str, str] = {}
        self.metadata: dict[str, str] = {}
        """Numbered nodes."""
        self.named_metadata: dict[str, str] = {}
        self._headers: dict[str, tuple[str, Function]] = {}
        self._parser = Parser(self.structs)
        self._nodes: dict[str, str] = {}
        for entity in _ENTITY.findall(text):
            self._add(entity)
        self._next_node = max((int(node[1:]) for node in self.metadata), default=-1) + 1

    def _add(self, entity: str) -> None:
        if entity.startswith("!"):
            name, _, body = entity.partition(" = ")
            (self.metadata if name[1].isdigit() else self.named_metadata)[name] = body
        elif entity.startswith(("@", "define", "declare")):
            self.symbols[next(filter(None, (m[1] for m in _SYMBOL.finditer(entity)))).strip('"')] = entity
        elif entity.startswith("%"):
            name, _, self.structs[name] = entity.partition(" = type ")
        elif entity.startswith("attributes"):
            group, _, body = entity.removeprefix("attributes").partition(" = ")
            self.attribute_groups[group] = re.sub(r"\balignstack=(\d+)", r"alignstack(\1)", body[1:-2])
        else:
            (self.comdats if entity.startswith("$") else self.header).append(entity)

    def __str__(self) -> str:
        groups = {
            g: re.sub(r"\balignstack\((\d+)\)", r"alignstack=\1", a) for g, a in self.attribute_groups.items()
        }
        lines = [
            *self.header,
            *(f"{name} = type {body}" for name, body in self.structs.items()),
            *self.comdats,
            *self.symbols.values(),
            *(f"attributes{group} = {{{body} }}" for group, body in groups.items()),
            *(f"{name} = {body}" for name, body in (self.named_metadata | self.metadata).items()),
        ]
        return "\n".join(lines) + "\n"

    @property
    def triple(self) -> str:
        return next((line.split('"')[1] for line in self.header if line.startswith("target triple")), "")

    def empty_copy(self) -> "Module":
        """A module for the same target."""
        return Module("\n".join(line for line in self.header if line.startswith("target")))

    def is_function(self, name: str) -> bool:
        return self.symbols.get(name, "").startswith("de")

    def has_body(self, name: str) -> bool:
        return self.symbols.get(name, "").startswith("define")

    def spelled_out(self, text: str) -> str:
        """`text` with the contents of attribute groups in place of their numbers."""
        return _ATTRIBUTE_GROUP.sub(lambda match: self.attribute_groups.get(match[0], match[0]), text)

    def function(self, name: str) -> Function:
        """A fresh copy of a function. `define` puts it back."""
        return self._parser.definition(self.spelled_out(self.symbols[name]))

    def declaration(self, name: str) -> Function:
        """A function without its body. The result is shared: do not edit it."""
        text = self.symbols[name]
        if self._headers.get(name, ("",))[0] is not text:
            self._headers[name] = text, self.header_copy(name)
        return self._headers[name][1]

    def variable(self, name: str) -> Variable:
        return Variable(name, self.symbols[name], self.structs)

    def header_copy(self, name: str) -> Function:
        """Like `declaration`, but free to edit."""
        return self._parser.header(self.spelled_out(self.symbols[name].partition("\n")[0]))

    def parse_type(self, text: str) -> Type:
        return Parser(self.structs, text).type()

    def define(self, function: Function) -> None:
        self.symbols[function.name] = Printer(function).text()

    def fresh_name(self, name: str) -> str:
        fresh, number = name, 0
        while fresh in self.symbols:
            number += 1
            fresh = f"{name}.{number}"
        return fresh

    def node(self, body: str) -> str:
        """A metadata node. `!self` in its body stands for the node itself, and makes it a new one."""
        if body not in self._nodes or "!self" in body:
            self._nodes[body] = name = f"!{self._next_node}"
            self._next_node += 1
            self.metadata[name] = body.replace("!self", name)
        return self._nodes[body]

    def reachable(self, roots: Iterable[str], text_of: Callable[[str], str]) -> dict[str, str]:
        """The symbols that `roots` lead to, each with the text that `text_of` gives it."""
        found: dict[str, str] = {}
        pending = list(roots)
        for name in pending:
            if name not in found and name in self.symbols:
                found[name] = text_of(name)
                pending += references(found[name])
        return found

    def importer(self, source: "Module", reduce: Callable[[str], str] = str) -> Callable[[str], str]:
        """A function that makes text from `source` valid here, by copying the metadata it uses."""
        renamed: dict[str, str] = {}
        pending: list[str] = []

        def rename(match: re.Match[str]) -> str:
            if match[0][0] == "!" and match[0] not in renamed:
                renamed[match[0]] = self.node("!self")
                pending.append(match[0])
            return renamed.get(match[0], match[0])

        def translate(text: str) -> str:
            text = _NODE.sub(rename, source.spelled_out(text))
            while pending:
                node = pending.pop()
                self.metadata[renamed[node]] = _NODE.sub(rename, reduce(source.metadata[node]))
            return text

        for name, body in source.structs.items():
            self.structs.setdefault(name, body)
        return translate
