"""Keeps the one fact about typed pointers that differentiation needs, before LLVM forgets their types.

An unmarked `i32*` argument of an entry point takes no shadow, while a `double*` does.
"""

import re

NO_FLOATS = '"enzympy-no-floats"'

_HEADER = re.compile(r'^[ \t]*(?:define|declare)\b[^\n]*?@(?:"[^"]*"|[-\w$.]+)\s*\(', re.MULTILINE)
_STRUCT = re.compile(r'^[ \t]*(%(?:"[^"]*"|[-\w$.]+))\s*=\s*type\b(.*)', re.MULTILINE)
_WORD = re.compile(r'%"[^"]*"|%?[-\w$.]+')
_FUNCTION_POINTER = re.compile(r"[^,{}\[\]()]*\([^()]*\)\*")
_FLOATS = {"half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128"}
_TOKEN = re.compile(r'"[^"]*"|[][(){}<>,*]')


def mark_pointers_without_floats(text: str) -> str:
    if "__enzyme_" not in text or "*" not in text:
        return text
    structs = dict(_STRUCT.findall(text))
    pieces, done = [], 0
    for header in _HEADER.finditer(text):
        for start, end in _pointer_types(text, header.end()):
            if start >= done and not _reaches_float(text[start:end], structs):
                pieces += [text[done:end], f" {NO_FLOATS} "]
                done = end
    return "".join([*pieces, text[done:]])


def _pointer_types(text: str, start: int) -> list[tuple[int, int]]:
    """Where the typed pointers are in the parameter list that begins at `start`."""
    found, depth, end = [], 0, 0
    for token in _TOKEN.finditer(text, start):
        if depth == 0 and token[0] in ",)":
            found += [(start, end)] * (end > start)
            start = token.end()
            if token[0] == ")":
                break
        end = token.end() if depth == 0 and token[0] == "*" else end
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
    return found


def _reaches_float(type_: str, structs: dict[str, str]) -> bool:
    pending = [type_]
    for text in pending:
        words = _WORD.findall(_FUNCTION_POINTER.sub("", text))
        if not _FLOATS.isdisjoint(words):
            return True
        pending += [structs[word] for word in words if word in structs and structs[word] not in pending]
    return False
