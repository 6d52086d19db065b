"""Old text that LLVM 22 does not parse, although it upgrades the same module in bitcode.

Every line keeps its number, so that messages point into the user's file.
"""

import re
from itertools import count

from enzympy.spelling.syntax import outside_strings, split_list

EXPANDED = " \r "
"""Follows each instruction that `upgrade` puts in front of another on the same line."""

_REMOVED = (
    "icmp fcmp select and or mul shl lshr ashr zext sext fptrunc fpext fptoui fptosi uitofp sitofp fneg"
)
_KEPT = "add sub xor trunc ptrtoint inttoptr bitcast addrspacecast getelementptr"
_BINARY = {"add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "icmp", "fcmp"}
_MODIFIERS = r"(?: (?:nuw|nsw|exact|inbounds|eq|ne|ord|uno|[ous](?:eq|ne|gt|ge|lt|le)))*"


def _expression(opcodes: str) -> re.Pattern[str]:
    return re.compile(rf" ({'|'.join(opcodes.split())})({_MODIFIERS}) (?=\()")


def upgrade(text: str) -> str:
    if " inrange i" not in text and not _expression(_REMOVED).search(text):
        return text
    # A comment can hold a lone quote, which would turn strings inside out.
    code = re.sub(r'("[^"]*")|;.*', r"\1", text)
    return outside_strings(code, _upgrade)


def _upgrade(text: str) -> str:
    text = text.replace(", inrange i", ", i")
    return re.sub(
        r"^(define .*\{\s*(?:[-\w.$]+:\s*)?)((?:.*\n)*?\})", _expand_function, text, flags=re.MULTILINE
    )


def _expand_function(function: re.Match[str]) -> str:
    """Constant expressions that no longer exist become instructions at the top of the function."""
    removed, any_expression = _expression(_REMOVED), _expression(f"{_REMOVED} {_KEPT}")
    hoisted: list[str] = []
    numbers = count()

    def expand(code: str) -> str:
        pieces = []
        while found := any_expression.search(code):
            operands, end = split_list(code, found.end())
            if removed.search(code, found.start(), end):
                operands = [expand(operand) for operand in operands]
                if found[1] in _BINARY:  # An instruction states the type once.
                    operands[1:] = [
                        re.sub(r"^(<[^>]*>|\S+( addrspace\(\d+\))?\**) ", "", x) for x in operands[1:]
                    ]
                name = f"%constant.expression.{next(numbers)}"
                hoisted.append(f"{name} = {found[1]}{found[2]} {', '.join(operands)}{EXPANDED}")
                pieces.append(f"{code[: found.start()]} {name}")
            else:
                pieces.append(code[:end])
            code = code[end:]
        return "".join([*pieces, code])

    header, body = function.groups()
    if not removed.search(body):
        return function[0]
    body = "\n".join(map(expand, body.split("\n")))
    return header + "".join(hoisted) + body
