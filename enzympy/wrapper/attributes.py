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
    rb"ENZYMPY_(?:INACTIVE|FUNCTION_LIKE)|enzyme(?:_|\s*::\s*)(?:inactive|function_like|shouldrecompute|sparse_accumulate)(?:__)?\b"
    rb"|enzyme_?\s*##|enzyme_\s*[,)]|\[\[[^\];]*\benzyme\b"
    rb"|__enzyme_(?:register|inactive|function_like|allocation_like)\w*\s*[,)]"
)
"""An attribute, or what macros may make into one or into a registration."""
_ANNOTATION = re.compile(rb'(clang::)?\b_*annotate_*\s*\(\s*(?="enzyme_(?:inactive|function_like))')
_MARKED = re.compile(
    r'(?m)^(declare [^@]*|(?=\S+ = extern))(@(?:"[^"]*"|[-\w$.]+)).* section "\d+ enzyme_\w+=?(\w*)"'
)
_USING = re.compile(rb"^\[\[\s*using\s+enzyme\s*:")


def translate(source: bytes) -> bytes:
    return _PLACE.sub(_translated, source)


def translate_preprocessed(source: bytes) -> bytes:
    """The same, but fast. Without comments, each statement can be read by itself."""
    return b";\n".join(translate(each) if b"enzyme" in each else each for each in source.split(b";\n"))


def as_sections(source: bytes) -> bytes:
    """Clang drops the annotations of variables that are only declared, and up to 17 those of functions.

    It does keep their sections. Each has its own, or code and data would clash.
    """
    return _ANNOTATION.sub(lambda at: b'%ssection("%d " ' % (b"gnu::" if at[1] else b"", at.start()), source)


def registrations(module: str) -> str:
    """IR that registers the declarations that `as_sections` has marked in this module."""
    lines = []
    for number, (is_function, symbol, like) in enumerate(_MARKED.findall(module)):
        if like:
            name = f"@__enzyme_function_like.{number}"
            lines += [f'@like.{number} = private unnamed_addr constant [{len(like) + 1} x i8] c"{like}\\00"']
            lines += [f"{name} = internal global [2 x ptr] [ptr {symbol}, ptr @like.{number}]"]
        else:
            key = "inactivefn" if is_function else "inactive_global"
            lines += [f"@__enzyme_{key}.{number} = internal global ptr {symbol}"]
    return "".join(f"{line}\n" for line in lines)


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
