"""Errors and warnings, laid out as compilers lay them out."""

import re
from collections.abc import Iterator, Sequence

import click

from enzympy.diagnostics import EnzympyError
from enzympy.driver.inputs import Input
from enzympy.driver.locate import Place, locate, place_in
from enzympy.driver.unreadable import UnreadableInput

_WIDTH = 160


def report(error: EnzympyError, inputs: Sequence[Input] = (), module: str = "") -> None:
    click.echo(describe(error, inputs, module), err=True)


def describe(error: EnzympyError, inputs: Sequence[Input] = (), module: str = "") -> str:
    """`module` is what the pass that raised `error` was given."""
    if isinstance(error, UnreadableInput):
        places = [place_in(error.frames[0], error.text)]
    else:
        places = [locate(frame, inputs, module) for frame in error.frames]
    here = places[0] if places else Place()
    lines = [
        _headline(here.position, click.style("error:", fg="red", bold=True), _demangle(error.reason)),
        *_quote(here),
    ]
    for depth, (frame, place) in enumerate(zip(error.frames, places, strict=True)):
        if frame.function:
            position = f" at {place.position}" if depth and place.position else ""
            name = _demangle("@" + frame.function.removeprefix("@"))
            lines.append(f"  {'called from' if depth else 'in'} {name}{position}")
    if error.hint:
        lines.append(f"  {click.style('hint:', fg='cyan', bold=True)} {error.hint}")
    return "\n".join(lines)


def warn(message: str) -> None:
    click.echo(_headline("", click.style("warning:", fg="magenta", bold=True), message), err=True)


def _demangle(text: str) -> str:
    from enzympy.passes.source_names import readable  # Only an error needs it.

    def replace(found: re.Match[str]) -> str:
        symbol = found[1].strip('"')
        return found[0] if (name := readable(symbol)) == symbol else f"`{name}`"

    return re.sub(r'@("_Z[^"]*"|_[ZRQ][\w$.]*\w)', replace, text)


def _headline(position: str, severity: str, message: str) -> str:
    return f"{click.style((position or 'enzympy') + ':', bold=True)} {severity} {message}"


def _quote(place: Place) -> Iterator[str]:
    """The line, cut down to the part around its column, and a caret under that."""
    line = "".join(character if character.isprintable() else " " for character in place.excerpt).rstrip()
    start = max(len(line) - len(line.lstrip()), place.column - _WIDTH // 2 if len(line) > _WIDTH else 0)
    if line:
        yield "    " + line[start : start + _WIDTH] + ("..." if len(line) > start + _WIDTH else "")
        if place.column > start:
            yield "    " + " " * (place.column - start - 1) + click.style("^", fg="green", bold=True)
