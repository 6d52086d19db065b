"""Spells the attributes that Enzyme's plug-in adds to clang as annotations, which any clang keeps.

    [[enzyme::function_like("log")]]    =>    [[clang::annotate("enzyme_function_like=" "log")]]

Macros cannot do this: `enzyme` is also a namespace, and `enzyme_nofree` a marker. Lines keep their numbers.
"""

import re

_NAMES = rb"inactive|nofree|shouldrecompute|sparse_accumulate|function_like"
_ATTRIBUTE = re.compile(
    rb'"[^"]*"|' rb"\b(?:__)?enzyme(?:_|\s*::\s*)(" + _NAMES + rb")(?:__)?\b(?:\s*\(([^()]*)\))?"
)
_PARENTHESES = rb"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
_REGISTRATION = rb"\b\w*?__enzyme_(?:register_|inactive|function_like|allocation_like|nofree|sparse_)"
_PLACE = re.compile(
    rb"""(?P<skipped>//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')"""
    rb"|(?P<gnu>\b(?:__attribute(?:__)?|__has_attribute)\s*" + _PARENTHESES + rb")"
    rb"|(?P<standard>\[\[[^\[\];]*\]\]|\b__has_c(?:pp)?_attribute\s*\([^()]*\))"
    # Clang emits no internal variable that nothing uses, which is what a registration may be.
    rb"|(?P<registration>" + _REGISTRATION + rb"(?:\w|\s*##\s*)*+\s*(?:\[[^\]]*\]\s*)*)(?==[^=]|\{)",
    re.DOTALL,
)
FRAGMENT = re.compile(
    rb'(?<!")enzyme(?:_|\s*::\s*)(?:inactive|function_like|shouldrecompute|sparse_accumulate)(?:__)?\b'
    rb"|enzyme_?\s*##|enzyme_\s*[,)]|\[\[[^\];]*\benzyme\b"
    rb"|__enzyme_(?:register|inactive|function_like|allocation_like)\w*\s*[,)]"
)
"""What macros may make into an attribute or a registration, in a source that has been translated."""
_USING = re.compile(rb"^\[\[\s*using\s+enzyme\s*:")


def translate(source: bytes) -> bytes:
    return _PLACE.sub(_translated, source)


def _translated(place: re.Match[bytes]) -> bytes:
    def annotation(attribute: re.Match[bytes]) -> bytes:
        name = b"clang::annotate" if place["standard"] else b"annotate"
        if place[0].startswith(b"__has_"):
            return name
        like = b'=" ' + attribute[2] if attribute[2] else b'"'
        lines = attribute[0].count(b"\n") - like.count(b"\n")
        return name + b'("enzyme_' + attribute[1] + like + b")" + b"\\\n" * lines

    if place["registration"]:
        return place[0] + b" __attribute__((used)) "
    if place["skipped"]:
        return place[0]
    text, is_using = _USING.subn(b"[[", place[0])
    if is_using:
        text = re.sub(rb"\b(?:" + _NAMES + rb")\b", rb"enzyme::\g<0>", text)
    return _ATTRIBUTE.sub(lambda found: annotation(found) if found[1] else found[0], text)
