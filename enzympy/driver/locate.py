"""From a frame to a position that the user can open, and the line that stands there."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from enzympy.diagnostics import Frame
from enzympy.driver.inputs import Input
from enzympy.spelling.upgrade import EXPANDED

_OPCODES = """
    ret br switch indirectbr invoke callbr resume catchswitch catchret cleanupret unreachable
    fneg add fadd sub fsub mul fmul udiv sdiv fdiv urem srem frem shl lshr ashr and or xor
    extractelement insertelement shufflevector extractvalue insertvalue
    alloca load store fence cmpxchg atomicrmw getelementptr
    trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp
    ptrtoint ptrtoaddr inttoptr bitcast addrspacecast
    icmp fcmp phi select freeze call va_arg landingpad catchpad cleanuppad
"""
_INSTRUCTION = (
    r'\s*(?:[-\w.$]+:\s*)?(?:%(?:"[^"]*"|[-\w.$]+)\s*=\s*)?(?:(?:must|no)?tail\s+)?'
    rf"({'|'.join(_OPCODES.split())})(?![-\w.$:])(?!.*@llvm\.dbg\.)"
)


class Place(NamedTuple):
    position: str = ""
    """`file:line` or `file:line:column`, if known."""
    excerpt: str = ""
    column: int = 0


class _Line(NamedTuple):
    number: int
    opcode: str
    text: str


def locate(frame: Frame, inputs: Sequence[Input], module: str) -> Place:
    """`module` is the text whose instructions the frame counts."""
    if frame.file:
        return place_in(frame, source_text(frame.file))
    seen = _function_lines(module, frame.function)
    for each in inputs:
        written = _function_lines(each.text or "", frame.function)
        # After an earlier pass has changed the function, only its first line is still where it was.
        unchanged = [line.opcode for line in written] == [line.opcode for line in seen]
        if frame.line < len(written) and (unchanged or not frame.line):
            return Place(f"{each.name}:{written[frame.line].number}", written[frame.line].text)
    return Place(excerpt=seen[frame.line].text if frame.line < len(seen) else "")


def place_in(frame: Frame, text: str) -> Place:
    position = ":".join(str(part) for part in (frame.file, frame.line, frame.column) if part)
    excerpt = text.split("\n", frame.line)[frame.line - 1 : frame.line]
    return Place(position, "".join(excerpt), frame.column)


def source_text(path: str) -> str:
    try:
        # Debug information can name anything, and reading a pipe would never end.
        return Path(path).read_text("utf-8-sig", errors="replace") if Path(path).is_file() else ""
    except OSError:
        return ""


def _function_lines(text: str, function: str) -> list[_Line]:
    """The line that defines `function`, then that of each instruction."""
    name = re.escape(function.removeprefix("@").strip('"'))
    start = re.search(rf'^[ \t]*define\b[^@\n]*@"?{name}"?\s*\(', text, re.MULTILINE)
    if not start:
        return []
    first = text.count("\n", 0, start.start()) + 1
    header, *body = text[start.start() :].split("\n")
    lines = [_Line(first, "define", header)]
    for number, line in enumerate(body, first + 1):
        if re.match(r"\s*(}\s*(;.*)?$|define\b)", line):
            break
        parts = line.split(EXPANDED)
        lines += [
            _Line(number, found[1], parts[-1]) for part in parts if (found := re.match(_INSTRUCTION, part))
        ]
    return lines
