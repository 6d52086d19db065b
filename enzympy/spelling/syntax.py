"""The little of LLVM's grammar that rewriting its text needs."""

import re
from collections.abc import Callable

FAST_MATH = "(?:fast|reassoc|nnan|ninf|nsz|arcp|contract|afn)"

_HARMLESS = re.compile(r"[-\w:.+]*|PIC Level")
_PUNCTUATION = re.compile(r"[][(){}<>,]")


def outside_strings(text: str, rewrite: Callable[[str], str]) -> str:
    """Apply `rewrite` with every string hidden that it could mistake for code."""
    parts = text.split('"')  # A quote inside a string is written \22.
    strings = parts[1::2]
    parts[1::2] = [string if _HARMLESS.fullmatch(string) else f"\0{i}" for i, string in enumerate(strings)]
    return re.sub(r"\0(\d+)", lambda hidden: strings[int(hidden[1])], rewrite('"'.join(parts)))


def rewrite_lines(text: str, marker: str, rewrite: Callable[[str], str]) -> str:
    """Apply `rewrite` to each line that contains `marker`, without visiting the others."""
    pieces = []
    done = 0
    while (found := text.find(marker, done)) >= 0:
        start = text.rfind("\n", 0, found) + 1
        end = text.find("\n", found)
        end = len(text) if end < 0 else end
        pieces += [text[done:start], rewrite(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])


def split_list(text: str, start: int) -> tuple[list[str], int]:
    """The items of the bracketed list that opens at `text[start]`, and the position after it."""
    items = []
    depth = 0
    item = start + 1
    for mark in _PUNCTUATION.finditer(text, start):
        depth += (mark[0] in "([{<") - (mark[0] in ")]}>")
        if depth == 0 or (depth == 1 and mark[0] == ","):
            items.append(text[item : mark.start()].strip())
            item = mark.end()
        if depth == 0:
            return [each for each in items if each], item
    return [], len(text)


def declare(text: str, declarations: dict[str, str]) -> str:
    """Append the declaration or definition of each function, by name, that the module lacks."""
    for name, declaration in declarations.items():
        if not re.search(rf"\nde(clare|fine) [^@\n]*@{re.escape(name)}\(", text):
            text += f"\n{declaration}\n"
    return text
