"""Moves generated code into the user's module, and optimises it there apart from the user's own."""

import re
from collections.abc import Collection, Iterable

from enzympy.ir.module import Module, rename_symbols
from enzympy.ir.values import Function
from enzympy.llvm.optimize import optimize_derivatives, run_passes
from enzympy.passes.levers.long_blocks import LONG
from enzympy.passes.preparation import attributes
from enzympy.runtime.helpers import PREFIX

_KEPT_METADATA = ("tbaa", "prof")
_BARE_MINIMUM = ("always-inline", "sroa", "dce", "globaldce")
_LOCAL = re.compile(r"(define|@\S+ =) (internal|private) ")


def strip_metadata(function: Function) -> None:
    """Debug information and most promises do not hold for a derivative."""
    function.metadata = {}
    for instruction in function.instructions():
        if instruction.opcode == "#record":
            instruction.erase()
        instruction.metadata = {k: node for k, node in instruction.metadata.items() if k in _KEPT_METADATA}


def adopt(user: Module, work: Module, roots: list[str], stripped: Collection[str]) -> list[str]:
    """Copy `roots` and all that they need and the user lacks. Returns the names that the roots get."""

    def text_of(name: str) -> str:
        support = name.startswith(PREFIX)
        if name in user.symbols and (support or not _LOCAL.match(work.symbols[name])):
            return ""
        if work.has_body(name) and name not in stripped and not support:
            function = work.function(name)
            strip_metadata(function)
            work.define(function)
        return work.symbols[name]

    needed = {name: text for name, text in work.reachable(roots, text_of).items() if text}
    names = _copy(user, work, needed, ((name, name) for name in needed))
    return [names[name] for name in roots]


def optimize_apart(user: Module, generated: Collection[str], roots: list[str]) -> None:
    """Run -O3 on the symbols `generated`, of which the user's code calls `roots`."""
    apart = user.empty_copy()
    translate = apart.importer(user)

    def text_of(name: str) -> str:
        if name not in generated:
            return attributes.declaration(user, name)
        text = translate(user.symbols[name])
        return text.replace("define internal", "define", 1) if name in roots else text

    apart.symbols = user.reachable(roots, text_of)
    text = str(apart)
    optimized = Module(run_passes(text, _BARE_MINIMUM) if LONG in text else optimize_derivatives(text))
    for name in generated:
        if not user.symbols[name].startswith("declare"):
            del user.symbols[name]
    for name in roots:
        optimized.symbols[name] = optimized.symbols[name].replace("define", "define internal", 1)
    new = {n: text for n, text in optimized.symbols.items() if _LOCAL.match(text) or n not in user.symbols}
    # Signatures may have changed, so a later run must not take these for its own support functions.
    _copy(user, optimized, new, ((n, n if n in roots else n.replace(PREFIX, "enzympy_")) for n in new))


def _copy(
    user: Module, source: Module, texts: dict[str, str], wishes: Iterable[tuple[str, str]]
) -> dict[str, str]:
    names = {}
    for name, wish in wishes:
        names[name] = user.fresh_name(wish)
        user.symbols[names[name]] = ""
    translate, renames = user.importer(source), {old: new for old, new in names.items() if old != new}
    for name, text in texts.items():
        user.symbols[names[name]] = rename_symbols(translate(text), renames)
    return names
