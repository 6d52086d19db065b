"""LLVM 22's text, spelled for an older LLVM."""


def respell(text: str, version: int) -> str:
    return text
