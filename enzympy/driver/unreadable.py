"""Turning LLVM's complaint about an input into its likely cause."""

import os
import re

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.spelling.producer import NEWEST

_POSITION = r"<string>:(\d+):(\d+): error: (.*)"
_C_KEYWORD = "extern|static|typedef|template|using|struct|int|double|float|void"
_C_SOURCE = rf"(?m)^\s*(#\s*(include|define|pragma|if)|//|/\*|({_C_KEYWORD})\b.*[;{{}})]\s*$)"
_IR = r"(?m)^\s*(define|declare|target|source_filename)\b"

_COMPILERS = {
    **dict.fromkeys([".c", ".h"], "clang -O2 -S -emit-llvm"),
    **dict.fromkeys([".cc", ".cpp", ".cxx", ".hpp"], "clang++ -O2 -S -emit-llvm"),
    **dict.fromkeys([".f", ".f90"], "flang -O2 -S -emit-llvm"),
    ".rs": "rustc -O --emit=llvm-ir",
}
_CUT_SHORT = "the file seems to be cut short; make it again"


class UnreadableInput(EnzympyError):
    """It carries the text that its frame points into, which may have come from a pipe."""

    def __init__(self, reason: str, hint: str, at: Frame, text: str) -> None:
        super().__init__(reason, hint=hint, frames=[at])
        self.text = text


def explain(complaint: str, name: str, text: str | None, version: int | None) -> EnzympyError:
    complaint = re.sub(r"LLVM \w+ parsing error\n|\nLLVM ERROR: Broken module.*", "", complaint)
    position = re.search(_POSITION, complaint)
    detail = position[3] if position else "\n  ".join(line[:200] for line in complaint.split("\n")[:4])
    if version and version > NEWEST:
        return EnzympyError(
            f"{name} comes from LLVM {version}, and enzympy reads up to LLVM {NEWEST}: {detail}",
            hint=f"compile it with a compiler that is built on LLVM {NEWEST} or older",
        )
    if text is None:
        return EnzympyError(
            f"cannot read the bitcode in {name}: {detail}",
            hint="the file is damaged or cut short; make it again",
        )
    if compiler := _compiler_for(name, text):
        source = "file.c" if name == "<stdin>" else name
        return EnzympyError(
            f"{name} is source code, not LLVM IR",
            hint=f"compile it first: {compiler} {source} -o {os.path.splitext(source)[0]}.ll",
        )
    if not position:
        return EnzympyError(f"{name} is not valid IR: {detail}")
    at = Frame("", name, int(position[1]), int(position[2]))
    return UnreadableInput(detail, _CUT_SHORT if _is_cut_short(text, at.line, detail) else "", at, text)


def _compiler_for(name: str, text: str) -> str | None:
    if re.search(_IR, text):
        return None
    extension = os.path.splitext(name)[1].lower()
    return _COMPILERS.get(extension) or (_COMPILERS[".c"] if re.search(_C_SOURCE, text) else None)


def _is_cut_short(text: str, line: int, detail: str) -> bool:
    if line > text.count("\n") and line > 1:  # LLVM got past the last complete line.
        return True
    # Compilers put metadata last, so what is cut off is at least that.
    return "undefined metadata" in detail or ("undefined" in detail and _lacks_trailer(text))


def _lacks_trailer(text: str) -> bool:
    return text.startswith("; ModuleID") and "\n!" not in text
