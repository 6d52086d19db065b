"""Rewrites the linkage and attributes of symbols that move between modules or change their job."""

import re

from enzympy.ir.module import Module
from enzympy.ir.printer import Printer
from enzympy.ir.values import Function, quoted
from enzympy.rules import library

_ITEM = re.compile(
    r'(?:section|partition|gc) "[^"]*"|"[^"]*"(?:="[^"]*")?|align \d+'
    r"|personality ptr \S+|(?:prefix|prologue) .*"
    r'|\w+(?:\((?:"[^"]*"|[^)])*\))?'
)
_LINKAGE = re.compile(
    r"\b(private|internal|available_externally|linkonce(_odr)?|weak(_odr)?|common|appending|external"
    r"|dso_local|hidden|protected|dllexport|(local_)?unnamed_addr)\b ?"
)
_PLACEMENT = re.compile(r"(section|partition|comdat|prefix|prologue|(local_)?unnamed_addr)\b.*")
_LASTING = re.compile(
    r'"(?!enzym|alloc-family|function-inline).*|nounwind|mustprogress|strictfp|sanitize_\w+'
    r"|null_pointer_is_valid|(uwtable|vscale_range|personality).*"
)


def without(function: Function, unwanted: str) -> str:
    """A function's attributes, less its place in the object file and those that match `unwanted`."""
    items = _ITEM.findall(function.suffix)
    return " ".join(
        item for item in items if not _PLACEMENT.fullmatch(item) and not re.fullmatch(unwanted, item)
    )


def lasting(function: Function) -> str:
    """The attributes that also hold for a derivative: the target, but no promises about memory."""
    return " ".join(item for item in _ITEM.findall(function.suffix) if _LASTING.fullmatch(item))


def calling_convention(function: Function) -> str:
    return " ".join(re.findall(r"\b\w+cc\b|\bcc ?\d+", function.prefix))


def relinked(prefix: str, linkage: str) -> str:
    return f"{linkage} {_LINKAGE.sub('', prefix.replace('extern_weak', '') if linkage else prefix)}".strip()


def declaration(module: Module, name: str, keep_constants: bool = True) -> str:
    """How another module refers to a symbol of this one."""
    if module.is_function(name):
        function = module.header_copy(name)
        function.prefix, function.metadata = relinked(function.prefix, ""), {}
        function.suffix = without(function, "personality.*|alwaysinline")
        function.suffix = "nounwind " * bool(library.family_of(name)) + function.suffix
        return Printer(function).header(define=False)
    variable = module.variable(name)
    align = "".join(re.findall(r", align \d+", variable.suffix))
    if variable.kind in ("alias", "ifunc"):
        return f"@{quoted(name)} = external global i8"
    replaceable = re.search(r"\b(weak|linkonce|externally_initialized)\b", variable.prefix)
    if keep_constants and variable.kind == "constant" and variable.content and not replaceable:
        prefix = relinked(variable.prefix, "available_externally")
        return f"@{quoted(name)} = {prefix} constant {variable.type} {variable.content}{align}"
    prefix = relinked(variable.prefix, "extern_weak" if "extern_weak" in variable.prefix else "external")
    return f"@{quoted(name)} = {prefix} {variable.kind} {variable.type}{align}"


def with_header(module: Module, function: Function) -> str:
    """The text of a definition, under a changed header."""
    return Printer(function).header(define=True) + "\n" + module.symbols[function.name].partition("\n")[2]
