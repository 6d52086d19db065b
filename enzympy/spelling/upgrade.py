"""Old text that LLVM 22 does not parse."""

EXPANDED = "\f"


def upgrade(text: str) -> str:
    return text
