"""A file of MLIR, and positions in it."""

import re
from bisect import bisect_right

from enzympy.diagnostics import EnzympyError, Frame
from enzympy.driver.unreadable import UnreadableInput


class Source:
    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, re.sub("\r\n?", "\n", text)
        self._line_starts = [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    def line_and_column(self, position: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, position)
        return line, position - self._line_starts[line - 1] + 1

    def located(self, error: EnzympyError, position: int) -> EnzympyError:
        """The error with this position, unless it has one."""
        if error.frames:
            return error
        at = Frame("", self.name, *self.line_and_column(position))
        return UnreadableInput(error.reason, error.hint, at, self.text)
