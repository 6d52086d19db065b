"""LLVM 22's text, spelled for an older LLVM."""

import re

from enzympy.diagnostics import EnzympyError
from enzympy.spelling.calls import Unspellable
from enzympy.spelling.changes import CHANGES
from enzympy.spelling.syntax import outside_strings


def respell(text: str, version: int) -> str:
    """Undo every change that came after `version`. `text` must be as LLVM prints it."""
    return outside_strings(text, lambda code: _undo_changes(code, version))


def _undo_changes(text: str, version: int) -> str:
    for since, changes in sorted(CHANGES.items(), reverse=True):
        for marker, undo in changes if since > version else ():
            try:
                text = undo(text) if marker in text else text
            except Unspellable as construct:
                raise EnzympyError(
                    f"LLVM {version} has no way to say `{construct}`",
                    hint=f"use -filetype=obj, or LLVM {since} or newer with -llvm-version={since}",
                ) from None
    # No parser accepts an empty attribute group, and all accept a reference to a missing one.
    return re.sub(r"\nattributes #\d+ = \{ \}", "", text)
