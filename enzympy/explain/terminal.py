"""A report as text."""

from collections.abc import Iterator

import click

from enzympy.explain.model import Report, Row, Status

_COLOURS = {Status.ACTIVE: "green", Status.CUT: "red", Status.UNUSED: "yellow"}
_MARGIN = len("status    stored  redone  line")


def show(report: Report) -> None:
    click.echo("\n".join(_lines(report)) + "\n", err=True)


def _plain(text: str) -> str:
    """A source must not be able to send commands to the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def _lines(report: Report) -> Iterator[str]:
    yield click.style(_plain(report.title), bold=True)
    for heading, remarks in report.sections.items():
        yield from ("", click.style(heading, bold=True)) if remarks else ()
        for text, place, depth, is_warning in remarks:
            item = _plain("  " * (depth + 1) + (f"{place}: " if place else "") + text)
            yield click.style(item, fg="red") if is_warning else item
    for file, rows in report.listings().items():
        yield from ("", click.style(f"status    stored  redone  line | {_plain(file)}", bold=True))
        for row in rows:
            yield from _row(row)


def _row(row: Row) -> Iterator[str]:
    line, facts = row.line, " " * (_MARGIN - 6)
    if row.follows_gap:
        yield f"{'...':>{_MARGIN}} |"
    if line:
        status = click.style(f"{line.status.name.lower():8}", fg=_COLOURS.get(line.status))
        facts = f"{status}{f'{line.stored} B' if line.stored else '':>8}{line.recomputed or '':>8}"
    yield f"{facts}{row.place.line or '':>6} | {_plain(row.source)}".rstrip()
    for note in line.distinct_notes if line else ():
        yield f"{'':{_MARGIN}} |     " + click.style(f"^ {_plain(note)}", fg="cyan")
