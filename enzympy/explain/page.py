"""Reports as one HTML page, which loads nothing and runs no script."""

from collections.abc import Iterator, Sequence
from html import escape

from enzympy.explain.model import MEANINGS, Place, Remark, Report, Row

_START = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>enzympy: derivatives explained</title>
<style>
:root { color-scheme: light dark; --active: #2a9d5c; --cut: #e0483e; --unused: #c98a00; --constant: #888; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #8886; }
h1, h2, h3, li { overflow-wrap: anywhere; }
ul { list-style: none; padding: 0; }
li { padding-left: calc(var(--depth, 0) * 1.5rem); }
.warning { color: var(--cut); font-weight: 600; }
.listing { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font: 13px/1.5 ui-monospace, monospace; }
th, td { padding: 0 .6rem; text-align: right; vertical-align: top; white-space: nowrap; }
th:first-child, td:first-child, th:last-child, td:last-child { text-align: left; }
td:last-child { width: 100%; }
code { white-space: pre-wrap; font: inherit; }
.active { --colour: var(--active); } .cut { --colour: var(--cut); }
.unused { --colour: var(--unused); } .constant { --colour: var(--constant); }
.status { color: var(--colour); font-weight: 600; }
tr.active, tr.cut, tr.unused { background: color-mix(in srgb, var(--colour) 10%, transparent); }
tr.gap { border-top: 1px dashed #888; }
tr:target { outline: 2px solid Highlight; outline-offset: -2px; }
.stored { background: linear-gradient(to left, #4a8fe766 var(--share), transparent 0); }
.number { color: #888; }
.note { margin-left: 2rem; font: italic 13px/1.5 system-ui, sans-serif; white-space: normal; }
#only-tape:checked ~ section tbody tr:not(.taped, :target) { display: none; }
</style>
<h1>Derivatives explained</h1>"""
_HEADINGS = "".join(f"<th>{name}</th>" for name in ("status", "stored", "redone", "line", "source"))


def page(reports: Sequence[Report]) -> str:
    parts = [_START, "<ul>"]
    parts += [f'<li><a href="#r{n}">{escape(report.title)}</a>' for n, report in enumerate(reports)]
    parts += ["</ul><ul>" if reports else "<li>No derivative was requested.</ul><ul>"]
    for status, meaning in MEANINGS.items():
        parts.append(
            f'<li><span class="status {status.name.lower()}">{status.name.lower()}</span>: {meaning}'
        )
    parts.append("<li><b>stored</b>: bytes of tape, each time that the line runs")
    parts.append("<li><b>redone</b>: loads and arithmetic that the reverse sweep repeats</ul>")
    parts.append(
        '<input type="checkbox" id="only-tape"> <label for="only-tape">Only lines that use the tape</label>'
    )
    for number, report in enumerate(reports):
        parts += _section(report, f"r{number}")
    return "\n".join(parts) + "\n"


def _section(report: Report, name: str) -> Iterator[str]:
    listings = report.listings()
    anchors = {
        row.place: f"{name}-{n}-{row.place.line}" for n, rows in enumerate(listings.values()) for row in rows
    }
    most = max((line.stored for line in report.lines.values()), default=0)
    yield f'<section id="{name}"><h2>{escape(report.title)}</h2>'
    for heading, remarks in report.sections.items():
        if remarks:
            yield from (f"<h3>{heading}</h3><ul>", *(_item(each, anchors) for each in remarks), "</ul>")
    for file, rows in listings.items():
        yield f'<h3>{escape(file)}</h3><div class="listing"><table><thead><tr>{_HEADINGS}<tbody>'
        yield from (_row(row, anchors[row.place], most) for row in rows)
        yield "</table></div>"
    yield "</section>"


def _item(remark: Remark, anchors: dict[Place, str]) -> str:
    link = (
        f'<a href="#{anchors.get(remark.place, "")}">{escape(str(remark.place))}</a>: '
        if remark.place
        else ""
    )
    kind = ' class="warning"' * remark.is_warning
    return f'<li{kind} style="--depth: {remark.depth}">{link}{escape(remark.text)}'


def _row(row: Row, anchor: str, most: int) -> str:
    line, classes, facts, notes = row.line, ["gap"] * row.follows_gap, "<td><td><td>", ""
    if line:
        status = line.status.name.lower()
        classes += [status, *["taped"] * line.uses_tape]
        stored = (
            f'<td class="stored" style="--share: {line.stored / most:.0%}">{line.stored} B'
            if line.stored
            else "<td>"
        )
        facts = f'<td class="status">{status}{stored}<td>{line.recomputed or ""}'
        notes = "".join(f'<div class="note">{escape(note)}</div>' for note in line.distinct_notes)
    source = f'<td class="number">{row.place.line or ""}<td><code>{escape(row.source)}</code>'
    return f'<tr id="{anchor}" class="{" ".join(classes)}">{facts}{source}{notes}'
