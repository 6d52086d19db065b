"""Replacing each call of an intrinsic with a few instructions, in place."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from enzympy.spelling.syntax import FAST_MATH, declare, rewrite_lines, split_list

_TYPE = r"\{[^{}]*\}|<[^<>]*>|ptr addrspace\(\d+\)|\w+"
_CALL = re.compile(
    rf"  (?P<assignment>%\S+ = )?(?:\w+ )?call (?P<flags>(?:{FAST_MATH} )*)"
    rf"[^@]*?(?P<type>{_TYPE}) (?:\(\.\.\.\) )?@(?P<name>[\w.]+)(?=\()"
)
_ATTRIBUTE = (
    r"align \d+|(?:range|nofpclass|captures|dereferenceable\w*)\([^()]*\)|initializes\(\(.*?\)\)"
    r"|noundef|nonnull|noalias|nocapture|nofree|readonly|readnone|writeonly|immarg|signext|zeroext"
)
_OPERAND = re.compile(rf"({_TYPE})((?: (?:{_ATTRIBUTE}))*) (.*)")


class Unspellable(Exception):
    """A construct that the older LLVM cannot express."""


class Value(NamedTuple):
    type: str
    name: str
    attributes: str = ""

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


@dataclass
class Call:
    """A call, and the instructions that take its place. The last of them is its result."""

    name: str
    type: str
    flags: str
    operands: list[Value]
    triple: str
    numbers: Iterator[int]
    functions: dict[str, str]
    """The declarations and definitions that the new instructions need."""
    instructions: list[tuple[Value, str]] = field(default_factory=list)

    def emit(self, type: str, instruction: str) -> Value:
        result = Value(type, f"%{self.name.removeprefix('llvm.')}.{next(self.numbers)}")
        self.instructions.append((result, instruction))
        return result

    def call(self, type: str, name: str, *operands: Value, attributes: str = "") -> Value:
        self.functions.setdefault(
            name, f"declare {type} @{name}({', '.join(each.type for each in operands)})"
        )
        flags = "" if type.startswith("{") else self.flags
        return self.emit(type, f"call {flags}{type} @{name}({', '.join(map(str, operands))}){attributes}")


Lowering = Callable[[Call], object]


def lower_calls(text: str, intrinsic: str, lowering: Lowering) -> str:
    """Lower every overload of `intrinsic`, which is written as `@llvm.tan`."""
    overloads = re.compile(rf"{re.escape(intrinsic)}(?:\.[\w.]*)?\(")
    triple = "".join(re.findall(r'\ntarget triple = "(.*)"', text))
    numbers = count()
    functions: dict[str, str] = {}

    def lower(line: str) -> str:
        head = _CALL.match(line) if overloads.search(line) else None
        if not head:
            return line
        operands, end = split_list(line, head.end())
        call = Call(
            head["name"], head["type"], head["flags"], [*map(_value, operands)], triple, numbers, functions
        )
        lowering(call)
        return _print(call, head["assignment"] or "", line[end:])

    text = re.sub(rf"\n(?:; Function Attrs.*\n)?declare [^@\n]*{overloads.pattern}.*\n", "", text)
    return declare(rewrite_lines(text, intrinsic, lower), functions)


def _value(operand: str) -> Value:
    parts = _OPERAND.fullmatch(operand)
    assert parts
    return Value(parts[1], parts[3], parts[2])


def _print(call: Call, assignment: str, trailer: str) -> str:
    """The last instruction takes over the call's name, so that the numbering of values stands."""
    if not call.instructions:
        return ""
    location = "".join(re.findall(r", !dbg !\d+", trailer))
    *steps, (_, last) = call.instructions
    lines = [f"  {result.name} = {instruction}{location}" for result, instruction in steps]
    # Alias information and the like stay true only of the same intrinsic.
    return "\n".join([*lines, f"  {assignment}{last}{trailer if f'@{call.name}(' in last else location}"])
