"""Finds a function by the name that it has in its source."""

import re
from functools import cache

from enzympy.diagnostics import EnzympyError
from enzympy.driver.suggest import did_you_mean
from enzympy.ir.module import Module
from enzympy.passes.source_names import demangled


@cache
def _spellings(symbol: str) -> list[str]:
    """What a function may be called, from the most exact on."""
    if fortran := re.fullmatch(r"_QM(\w+?)P(\w+)", symbol):
        return [symbol, symbol, f"{fortran[1]}::{fortran[2]}", fortran[2]]
    full = demangled(symbol)
    instance = re.sub(r"\(anonymous namespace\)::|::h[0-9a-f]{16}$|\[abi:\w+\]", "", full)
    plain = instance = instance[: _opening(instance)]
    while (shorter := re.sub(r"<[^<>]*>", "", plain)) != plain:
        plain = shorter
    result, _, qualified = plain.rpartition(" ")  # Only a template's name includes its result.
    short = qualified.rpartition("::")[2] if full != symbol else symbol.removesuffix("_")
    return [full, instance.removeprefix(result), qualified, short]


def _opening(prototype: str) -> int:
    """Where the parameters start."""
    depth = 0
    for at in range(prototype.rfind(")"), -1, -1):
        depth += {")": 1, "(": -1}.get(prototype[at], 0)
        if not depth:
            return at
    return len(prototype)


def parameter_types(symbol: str) -> list[str]:
    """As C++ spells them. Other languages do not say."""
    prototype = demangled(symbol)
    found, depth = [""], 0
    for character in prototype[_opening(prototype) + 1 : prototype.rfind(")")] if "(" in prototype else "":
        depth += (character in "<(") - (character in ">)")
        if character == "," and not depth:
            found.append("")
        else:
            found[-1] += character
    return [each.strip() for each in found if each]


def find_function(module: Module, name: str, needs_body: bool = True) -> str:
    """The symbol of the one function that `name` can mean."""
    is_candidate = module.has_body if needs_body else module.is_function
    if is_candidate(name):
        return name
    candidates = [each for each in module.symbols if is_candidate(each) and "[clone" not in demangled(each)]
    known = {symbol: _spellings(symbol) for symbol in candidates}
    wanted = name.replace(" ", "")
    for spellings in zip(*known.values(), strict=True):
        found = [
            symbol for symbol, each in zip(known, spellings, strict=True) if each.replace(" ", "") == wanted
        ]
        if found[1:]:
            listed = ", ".join(f"`{demangled(symbol)}`" for symbol in found[:8])
            raise EnzympyError(f"several functions are called `{name}`", hint=f"name one of {listed}")
        if found:
            return found[0]
    if name in module.symbols:
        raise EnzympyError(
            f"`{name}` is not a function with a body", hint="pass the file that defines it too"
        )
    raise EnzympyError(
        f"there is no function `{name}`",
        hint=did_you_mean(name, {spellings[-1] for spellings in known.values()})
        or "compilers drop unused functions that are static, inline or templates",
    )
