"""What the user's module says about its own functions and globals."""

import re
from functools import cached_property

from enzympy.ir import types
from enzympy.ir.constants import integer_of
from enzympy.ir.module import Module, references
from enzympy.ir.parser import NAME
from enzympy.ir.types import Type
from enzympy.ir.values import Instruction, quoted
from enzympy.rules import jacobian, library
from enzympy.rules.library import Effects, Role

_HINTS: dict[str, Type] = {
    "double": types.DOUBLE,
    "float": types.FLOAT,
    "integer": types.I8,
    "pointer": types.PTR,
}
_HINT = re.compile("__enzyme_(" + "|".join(_HINTS) + ")")
_ADDRESS = re.compile(rf'@({NAME})(?![-\w$.("]| = )')


class Registrations:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.shadows: dict[str, list[str]] = {}
        self.inactive_globals: set[str] = set()
        for name, text in module.symbols.items():
            if text.startswith("@"):
                if found := re.search(r"!enzyme_shadow (!\d+)", text):
                    self.shadows[name] = references(module.metadata[found[1]])
                if "!enzyme_inactive" in text or "enzyme_const" in name:
                    self.inactive_globals.add(name)

    def is_opaque(self, name: str) -> bool:
        """Whether a function's body is to be left alone, because something else says what it does."""
        known = library.effects_of(name)
        if known and (known.role in (Role.ALLOCATE, Role.FREE) or name.startswith("enzympy.")):
            return True
        function = self.module.declaration(name)
        described = (
            re.search(r'"enzyme_(inactive|math)"', function.suffix) or "enzyme_inactive" in function.metadata
        )
        return bool(described) or name.startswith(jacobian.SCALE)

    def effects(self, work: Module, call: Instruction) -> Effects | None:
        """What a call in the module `work` does, if the user said so."""
        name = call.callee
        callee = self.module.declaration(name) if self.module.is_function(name) else None
        attributes = f"{call.suffix} {callee.suffix if callee else ''}"
        if '"enzyme_inactive"' in attributes or "enzyme_inactive" in (
            call.metadata | (callee.metadata if callee else {})
        ):
            return library.effects_from_attributes(Role.INERT, attributes)
        if (like := re.search(r'"enzyme_math"="([^"]*)"', attributes)) and (
            row := jacobian.math_name(call, like[1])
        ):
            return Effects(Role.MATH, name=row)
        return library.READS_ONLY if _HINT.search(name) or "__enzyme_ignore_derivatives" in name else None

    def is_inactive(self, instruction: Instruction) -> bool:
        return "enzyme_inactive" in instruction.metadata

    def type_hint(self, call: Instruction) -> tuple[Type, int] | None:
        """The type and the number of bytes that a call such as `__enzyme_double(p, n)` declares."""
        found = _HINT.search(call.callee)
        if not found:
            return None
        type_ = _HINTS[found[1]]
        size = integer_of(call.operands[1]) if call.arguments[1:] else type_.size
        return type_, size if size and 0 < size < 512 else 512

    @cached_property
    def address_taken(self) -> dict[str, list[str]]:
        """The functions whose address may reach an indirect call, each with the symbols that mention it."""
        found: dict[str, list[str]] = {}
        for holder, text in self.module.symbols.items():
            if holder.startswith("llvm.") or text.startswith("declare"):
                continue
            text = re.sub(r"personality ptr @\S+|__enzyme_(?:autodiff|fwddiff)[^(\n]*\(ptr [^,]*,", "", text)
            for name in dict.fromkeys(_ADDRESS.findall(text)):
                if self.module.is_function(name.strip('"')):
                    found.setdefault(name.strip('"'), []).append(holder)
        return found

    def address_escapes(self, variable: str, reached: set[str]) -> bool:
        """Whether code other than the functions `reached` may have put a global's address somewhere."""
        mention = "@" + re.escape(quoted(variable)) + r"(?![-\w$.]| = )"
        harmless = re.compile(r"\s*(%\S+ = (load|getelementptr) |store (?!ptr)|call void @llvm\.|#dbg)")
        return any(
            re.search(mention, line) and not harmless.match(line)
            for name, text in self.module.symbols.items()
            if name not in reached and variable in text
            for line in text.split("\n")
        )
