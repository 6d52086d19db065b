"""What the user's source calls a function and its parameters."""

import ctypes
import os
import re
import sys
from functools import cache

from enzympy.ir.module import Module
from enzympy.passes.locations import unescaped

_FILE = re.compile(r'filename: "(.*)", directory: "(.*?)"[,)]', re.DOTALL)
_RUST = {"LT": "<", "GT": ">", "LP": "(", "RP": ")", "RF": "&", "BP": "*", "C": ","}
# `enzyme::autodiff` differentiates a function of its own: (f, constants..., result, others...).
_OF_OUR_HEADER = re.compile(r"_ZN6enzyme6detail4call.*?integer_sequenceImJ((?:Lm\d+E)*)")


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL("libc++abi.dylib" if sys.platform == "darwin" else "libstdc++.so.6")
    library.__cxa_demangle.restype = ctypes.c_void_p
    return library


@cache
def demangled(symbol: str) -> str:
    address = symbol.startswith("_Z") and _library().__cxa_demangle(symbol.encode(), None, None, None)
    if not address:
        return symbol
    text = ctypes.string_at(address).decode()
    _library().free(ctypes.c_void_p(address))
    return text


def readable(symbol: str) -> str:
    """For messages: the source's name for a symbol of C++, Rust or Fortran, if that can be told."""
    if fortran := re.fullmatch(r"_QM([a-z0-9_]+)P([a-z0-9_]+)|_QP([a-z0-9_]+)", symbol):
        return "::".join(filter(None, fortran.groups()))
    if rust := re.fullmatch(r"_R(?:N[tv])+C(?:s[^\W_]*_)?(\d\w+)", symbol):  # Only plain paths.
        path, rest = list[str](), rust[1]
        while length := re.match(r"(\d+)_?", rest):
            end = length.end() + int(length[1])
            path, rest = [*path, rest[length.end() : end]], rest[end:]
        return symbol if rest else "::".join(path)
    name, hashes = re.subn(r"::h[0-9a-f]{16}$", "", demangled(symbol))
    if not hashes:
        return name
    name = re.sub(r"(^|(?<=::))_(?=\$)", "", name).replace("..", "::")
    name = re.sub(r"\$u([0-9a-f]{2})\$", lambda code: chr(int(code[1], 16)), name)
    return re.sub(r"\$(\w+)\$", lambda code: _RUST.get(code[1], code[0]), name)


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
