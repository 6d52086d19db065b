"""What a report says, apart from how it is shown."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from enzympy.driver.locate import source_text

_LONGEST_GAP = 6
"""Of lines that nothing is said about, between two that are shown together."""


class Place(NamedTuple):
    file: str
    """Without debug information, the name of the function."""
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Status(IntEnum):
    """Of a line, the highest of its operations."""

    CONSTANT = 0
    UNUSED = 1
    ACTIVE = 2
    CUT = 3


MEANINGS = {
    Status.ACTIVE: "carries a derivative",
    Status.CUT: "a derivative ends here",
    Status.UNUSED: "depends on an input, but no derivative of an output depends on it",
    Status.CONSTANT: "depends on no active input",
}


@dataclass
class Line:
    status: Status = Status.CONSTANT
    stored: int = 0
    """Bytes of tape, each time that it runs."""
    recomputed: int = 0
    """Operations that the reverse sweep does again."""
    uses_tape: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def distinct_notes(self) -> list[str]:
        counts = {note: self.notes.count(note) for note in self.notes}
        return [note if count == 1 else f"{note} ({count} times)" for note, count in counts.items()]


class Remark(NamedTuple):
    """An item of an outline."""

    text: str
    place: Place | None = None
    depth: int = 0
    is_warning: bool = False


class Row(NamedTuple):
    place: Place
    source: str
    line: Line | None
    follows_gap: bool


@dataclass
class Report:
    title: str
    arguments: list[Remark] = field(default_factory=list)
    tape: list[Remark] = field(default_factory=list)
    lines: dict[Place, Line] = field(default_factory=lambda: defaultdict(Line))

    @property
    def sections(self) -> dict[str, list[Remark]]:
        hint = [Remark("Compile with -g or -gline-tables-only to see each line.")]
        has_lines = any(place.line for place in self.lines) or not self.lines
        return {"Arguments": self.arguments, "Tape": self.tape} | ({} if has_lines else {"Source": hint})

    def listings(self) -> dict[str, list[Row]]:
        numbers = defaultdict(list)
        for place in self.lines:
            numbers[place.file].append(place.line)
        return {file: list(self._rows(file, sorted(listed))) for file, listed in numbers.items()}

    def _rows(self, file: str, numbers: list[int]) -> Iterator[Row]:
        source, previous = ["", *source_text(file).split("\n")], 0
        for number in numbers:
            start = previous + 1 if previous and number - previous <= _LONGEST_GAP else max(number - 2, 1)
            for each in range(min(start, number), number + 1):
                place, text = Place(file, each), "".join(source[each : each + 1]).expandtabs(4).rstrip()
                yield Row(place, text, self.lines.get(place), each == start and 0 < previous < start - 1)
            previous = number
