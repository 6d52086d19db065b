"""Errors that say where, why and what to do."""

from collections.abc import Sequence
from enum import Enum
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


class ErrorKind(Enum):
    BAD_INPUT = "bad input"
    NO_DERIVATIVE = "no derivative"
    NO_SHADOW = "no shadow"
    TYPE_CONFLICT = "type conflict"
    RUN_TIME = "run time"
    """Compiled code that Python called has stopped, or has thrown an exception."""


class EnzympyError(Exception):
    """Bad input or a refusal. `frames` is the call chain, innermost first."""

    kind = ErrorKind.BAD_INPUT

    def __init__(
        self, reason: str, *, hint: str = "", frames: Sequence[Frame] = (), kind: ErrorKind | None = None
    ) -> None:
        super().__init__(reason)
        self.kind = kind or self.kind
        self.reason = reason
        self.hint = hint
        self.frames = list(frames)
