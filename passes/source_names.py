"""What the user's source calls a function and its parameters."""

import os
import re

from enzympy.ir.module import Module
from enzympy.passes.locations import unescaped

_FILE = re.compile(r'filename: "(.*)", directory: "(.*?)"[,)]', re.DOTALL)
# `enzyme::autodiff` differentiates a function of its own: (f, constants..., result, others...).
_OF_OUR_HEADER = re.compile(r"_ZN6enzyme6detail4call.*?integer_sequenceImJ((?:Lm\d+E)*)")


def _as_written(name: str) -> str:
    """Without the suffix of a variant that has its callbacks built in."""
    return name.partition(".with.")[0]


def function_name(module: Module, name: str) -> str:
    if _OF_OUR_HEADER.match(name):
        return "the function of enzyme::autodiff"
    scope = module.metadata.get(module.declaration(_as_written(name)).metadata.get("dbg", ""), "")
    found = re.search(r'\bname: "([^"]+)"', scope)
    return re.sub(r"(?<!operator)(?<=\w)<.*", "", found[1]) if found else _as_written(name)


def parameter_names(module: Module, name: str) -> list[str]:
    function = module.declaration(_as_written(name))
    numbered = [f"argument {n}" for n in range(1, len(function.parameters) + 1)]
    if header := _OF_OUR_HEADER.match(name):
        constants = [numbered[int(n)] for n in re.findall(r"\d+", header[1])]
        return ["the function", *constants, "the result", *(n for n in numbered[:-2] if n not in constants)]
    variable = re.compile(
        rf'DILocalVariable\(name: "([^"]+)", arg: (\d+), scope: {function.metadata.get("dbg")},'
    )
    declared = {int(found[2]): found[1] for found in map(variable.search, module.metadata.values()) if found}
    if sorted(declared) == list(range(1, len(numbered) + 1)):  # The ABI has neither added nor split one.
        return [declared[n] for n in sorted(declared)]
    return [
        number if not each.name or each.name.isdigit() else each.name.strip('"')
        for each, number in zip(function.parameters, numbered, strict=True)
    ]


def source_path(module: Module, file: str) -> str:
    """A path that leads from here to the file of a frame, whose name is relative to where it was compiled."""
    files = (node for node in module.metadata.values() if node.startswith("!DIFile("))
    for name, folder in (_FILE.findall(unescaped(node))[0] for node in files):
        if name == file:
            path = os.path.normpath(os.path.join(folder, file))
            return min(os.path.relpath(path), path, key=len)
    return file
