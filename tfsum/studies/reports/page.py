"""The report as one HTML page, with no script and nothing to fetch."""

import base64
from collections.abc import Iterable
from html import escape

from tfsum.evaluation.bootstrap import Estimate, stated_p
from tfsum.studies.reports.figures import Picture
from tfsum.studies.reports.tables import Table, Value

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>tfsum report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em; }
h2 { font-size: 1.15em; margin: 2em 0 0.3em; overflow-wrap: anywhere; }
section p, small { color: #555; }
.verdict { font-size: 1.15em; overflow-wrap: anywhere; }
.table { overflow-x: auto; }
img { max-width: 100%; }
table { border-collapse: separate; border-spacing: 0; }
th, td { padding: 0.25em 0.7em; border-bottom: 1px solid #ddd; text-align: left; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
td.number { white-space: nowrap; }
tr > :first-child { position: sticky; left: 0; background: white; }
tr > [dir]:first-child { min-width: 8em; overflow-wrap: anywhere; }
</style>
<h1>tfsum report</h1>
"""


def page(verdicts: Iterable[str], parts: Iterable[Table | Picture]) -> str:
    sections = (
        f"<section>\n<h2>{escape(part.title)}</h2>\n"
        f"{_table(part) if isinstance(part, Table) else _image(part)}\n</section>\n"
        for part in parts
    )
    opening = "".join(f'<p class="verdict">{escape(text)}</p>\n' for text in verdicts)
    return _HEAD + opening + "".join(sections) + "</html>\n"


def _image(picture: Picture) -> str:
    wide, narrow = (
        f"data:image/png;base64,{base64.b64encode(png).decode()}"
        for png in (picture.png, picture.narrow_png)
    )
    return (
        f'<picture><source media="(max-width: 1000px)" srcset="{narrow}">'
        f'<img alt="{escape(picture.title)}" src="{wide}"></picture>'
    )


def _table(table: Table) -> str:
    kinds = {
        name: ' dir="auto"' if isinstance(value, str) else ' class="number"'
        for name, value in table.rows[0].items()
    }
    header = "".join(f"<th{kind}>{escape(name)}</th>" for name, kind in kinds.items())
    rows = (
        "".join(f"<td{kinds[name]}>{_cell(name, value)}</td>" for name, value in row.items())
        for row in table.rows
    )
    body = "".join(f"<tr>{row}</tr>\n" for row in (header, *rows))
    region = f'class="table" tabindex="0" role="region" aria-label="{escape(table.title)}"'
    return f"<p>{escape(table.note)}</p>\n<div {region}><table>\n{body}</table></div>"


def _cell(column: str, value: Value) -> str:
    if isinstance(value, Estimate):
        low, high = value.interval
        return f"{value.value:.2f} <small>({low:.2f} to {high:.2f})</small>"
    if isinstance(value, float):
        return escape(stated_p(value).removeprefix("= ")) if column[:2] == "p " else f"{value:.2f}"
    return f"{value:,}" if isinstance(value, int) else escape(value or "")
