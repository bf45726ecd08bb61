"""How every result shows itself: a few lines of text, HTML for notebooks, and a data frame."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from html import escape
from importlib import import_module
from typing import Any
from unicodedata import combining, east_asian_width

import numpy as np

from hdcvx.base.arrays import Names
from hdcvx.base.spelling import characters_of_names, printable

Table = Mapping[str, Any]
MOST_ROWS_SHOWN = 40
_LINE, _LONGEST_WORD = 100, 48
# Translucent, so that a notebook's own text colour reads on them in a light theme and in a dark one.
_TINTS = {"holds": "rgba(0,158,115,.3)", "fails": "rgba(213,94,0,.35)", "unknown": "rgba(140,140,140,.3)"}


@dataclass(frozen=True)
class Summary:
    """A title, labelled facts, an optional short table (columns by heading), and closing sentences."""

    title: str
    facts: Mapping[str, object] = field(default_factory=dict)
    notes: Sequence[str] = ()
    rows: Table | None = None


class Displayed:
    """Base of all results. A dataclass that inherits it passes `repr=False`."""

    def _summary(self) -> Summary:
        raise NotImplementedError

    def _table(self) -> Table:
        """The columns of `to_frame`, the first of which is the index. By default, the facts."""
        facts = self._summary().facts
        return {"quantity": list(facts), "value": list(facts.values())}

    def to_frame(self) -> Any:
        """This result as a pandas data frame."""
        pandas, table = require_plot_extra("pandas", "to_frame"), self._table()
        return pandas.DataFrame(dict(table)).set_index(next(iter(table)))

    def __repr__(self) -> str:
        kept = characters_of_names(self)
        return _as_text(self._summary(), lambda text: printable(text, kept))

    def _repr_html_(self) -> str:
        return _as_html(self._summary())


def require_plot_extra(library: str, user: str) -> Any:
    """A library of the `plot` extra, or an error that says how to install it."""
    try:
        return import_module(library)
    except ImportError as error:
        raise ImportError(f"{user} needs {library}: pip install 'hdcvx[plot]'.") from error


def one_line(text: str) -> str:
    """Text with its line breaks, terminal escapes and other invisible characters spelt out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def labels(names: Names, features: Iterable[int]) -> list[Any]:
    """Features by name where they have names, and otherwise by position."""
    return [int(j) if names is None else names[j] for j in features]


def listing(items: Sequence[object], most: int = 8) -> str:
    """The first few items, and how many are left out."""
    shown = ", ".join(one_line(str(item)) for item in items[:most]) or "none"
    return shown if len(items) <= most else f"{shown}, ... ({len(items) - most} more)"


def shortened(text: str, most: int) -> str:
    """Text that is too long loses its middle, since the ends of a name tell the most."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float | np.floating):
        return f"{value:.6g}"
    return " ".join(shortened(word, _LONGEST_WORD) for word in one_line(str(value)).split(" "))


def _rows(table: Table) -> list[Sequence[object]]:
    """The rows that are shown, and then one that counts the rest."""
    rows: list[Sequence[object]] = list(zip(*table.values(), strict=True))
    if len(rows) > MOST_ROWS_SHOWN:
        rows[MOST_ROWS_SHOWN:] = [[f"... ({len(rows) - MOST_ROWS_SHOWN} more)", *[""] * (len(table) - 1)]]
    return rows


def _width(text: str) -> int:
    """The columns that text takes in a terminal: two for a Chinese character, and none for an accent."""
    return sum(1 + (east_asian_width(c) in ("W", "F")) - bool(combining(c)) for c in text)


def _wrapped(text: str, start: str) -> str:
    indent = " " * _width(start)
    lines = textwrap.wrap(text, max(_LINE - len(indent), 40), break_long_words=False, break_on_hyphens=False)
    return (start + f"\n{indent}".join(lines)).rstrip()


def _aligned(rows: Iterable[Sequence[object]], spell: Callable[[str], str]) -> list[str]:
    """Lines of a table, whose last column wraps."""
    grid = [[spell(_cell(value)) for value in row] for row in rows]
    widths = [max(map(_width, column)) + 2 for column in zip(*grid, strict=True)]
    lines = []
    for *cells, last in grid:
        padded = (text + " " * (width - _width(text)) for text, width in zip(cells, widths, strict=False))
        lines.append(_wrapped(last, "  " + "".join(padded)))
    return lines


def _as_text(summary: Summary, spell: Callable[[str], str]) -> str:
    lines = [spell(one_line(summary.title)), *_aligned(summary.facts.items(), spell)]
    if summary.rows:
        lines += _aligned([list(summary.rows), *_rows(summary.rows)], spell)
    return "\n".join(lines + [_wrapped(spell(_cell(note)), "  ") for note in summary.notes])


def _html_cell(value: object, scope: str = "") -> str:
    """A cell, or with a `scope` the heading of a row or a column."""
    text, style = escape(_cell(value)), "text-align:left;vertical-align:top;padding:2px 10px 2px 4px"
    if isinstance(value, StrEnum) and value in _TINTS:
        text = f'<span style="background:{_TINTS[value]};padding:0 6px;border-radius:3px">{text}</span>'
    if scope:
        return f'<th scope="{scope}" style="{style};white-space:nowrap">{text}</th>'
    return f'<td style="{style};max-width:50em">{text}</td>'


def _html_table(rows: Iterable[Iterable[str]], headings: Iterable[str] = ()) -> str:
    head = "".join(_html_cell(heading, "col") for heading in headings)
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    head = head and f"<thead><tr>{head}</tr></thead>"
    return f'<table style="border-collapse:collapse;margin:6px 0">{head}<tbody>{body}</tbody></table>'


def _as_html(summary: Summary) -> str:
    parts = [f"<strong>{escape(one_line(summary.title))}</strong>"]
    if summary.facts:
        parts.append(
            _html_table((_html_cell(name, "row"), _html_cell(v)) for name, v in summary.facts.items())
        )
    if summary.rows:
        parts.append(_html_table((map(_html_cell, row) for row in _rows(summary.rows)), summary.rows))
    parts += [f'<p style="margin:4px 0;max-width:50em">{escape(_cell(note))}</p>' for note in summary.notes]
    # These classes stop MathJax from typesetting a feature name that holds dollar signs.
    return f'<div class="hdcvx tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{"".join(parts)}</div>'
