"""Errors that say where, why and what to do."""

from collections.abc import Sequence
from typing import NamedTuple


class Frame(NamedTuple):
    """A place in a function.

    Without debug information `file` is None, and `line` counts the function's instructions from 1
    (0 is the function itself), so that the driver can find the line of the input.
    """

    function: str
    file: str | None = None
    line: int = 0
    column: int = 0


class EnzympyError(Exception):
    """Bad input or a refusal. `frames` is the call chain, innermost first."""

    def __init__(self, reason: str, *, hint: str = "", frames: Sequence[Frame] = ()) -> None:
        super().__init__(reason)
        self.reason = reason
        self.hint = hint
        self.frames = list(frames)
