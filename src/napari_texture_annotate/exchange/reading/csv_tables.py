"""Tables as people save them: any usual separator, a title, empty rows and decimal commas."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import InputError
from ...images.files import reading
from ..filenames import folded
from .examples import MAX_EXAMPLES
from .text import read_text

MAX_TABLE_BYTES = 2**26
MAX_VERTICES = 1_000_000
_MOST_LINES = 2**21
"""Twice a spreadsheet's, which may save all its empty rows."""
_HEADER_WITHIN, _LONGEST_HEADER = 100, 2**14
_SEPARATORS = ",;\t| "
# The headings of each column, the most telling first, in lower case and without punctuation.
_HEADINGS = {
    "image": "image imagename imagefile imagepath filename file filepath path img imageid",
    "y": "y row centroidy ycoordinate ycoord ypos yposition positiony posy",
    "x": "x column col centroidx xcoordinate xcoord xpos xposition positionx posx",
    "label": "label labelname labels class classname classification category annotation name",
    "plane": "plane",
    "Z": "z",
    "T": "t",
    "negative": "negative",
    "shape": "shapetype",
    "index": "index",
    "vertex": "vertexindex",
    **{f"axis-{number}": f"axis{number}" for number in range(5)},
}
_TOTALS = ("total", "sum", "mean", "average")
_UNIT = re.compile(r"[\s_(\[]+(px|pixels?|[μunm]m|microns?)[)\]]?$")
_GROUPED = r"[+-]?[1-9]\d{0,2}(%s\d{3})+"
_DOUBTFUL = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """By the keys of `_HEADINGS`, for the columns that the table has."""


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    units: dict[str, str | None]
    """For each known column, the unit of length in its heading; None for pixels."""
    rows: list[Row]
    remarks: list[int]
    """Lines among the rows that hold a comment, a total or one cell of text."""

    def error(self, row: Row, problem: str) -> InputError:
        return InputError(f"Line {row.line} of {self.path.name} {problem}.")

    def numbers(self, columns: Iterable[str], largest: float) -> list[dict[str, float]]:
        """Read columns of numbers, none of which should be far above `largest`."""
        columns = list(columns)
        texts = {_plain(row.cells[column]) for row in self.rows for column in columns}
        marks = {_decimal_mark(text, largest) for text in texts} - {None}
        if not marks and self.separator != ";":
            marks = {"."} if not any("," in text for text in texts) else marks
        mark = marks.pop() if len(marks) == 1 else None
        return [{c: self._number(row, c, mark, largest) for c in columns} for row in self.rows]

    def _number(self, row: Row, column: str, usual: str | None, largest: float) -> float:
        text = _plain(row.cells[column])
        mark = _decimal_mark(text, largest) or usual
        if mark is None and _DOUBTFUL.fullmatch(text):
            raise self.error(
                row,
                f"has {column} = {text}, which could be thousands or decimals: write it "
                "without a separator, or with another number of decimals",
            )
        grouping = "." if mark == "," else ","
        whole, point, fraction = text.partition(mark or ".")
        if re.fullmatch(_GROUPED % re.escape(grouping), whole):
            whole = whole.replace(grouping, "")
        text = whole + "." * bool(point) + fraction
        if not re.fullmatch(r"[+-]?(\d{1,15}\.?\d*|\.\d+)(e[+-]?\d\d?)?", text):
            found = repr(row.cells[column]) if row.cells[column] else "nothing"
            raise self.error(row, f"has {found} for {column}, where a number belongs")
        return float(text)


def read_table(path: Path) -> Table:
    with reading(path):
        text = read_text(path, MAX_TABLE_BYTES).replace("\r\n", "\n").replace("\r", "\n")
        separator, start, header = _find_header(text.split("\n", _HEADER_WITHIN))
        columns = _columns(header)
        _check_length(text, start, MAX_VERTICES if "shape" in columns else MAX_EXAMPLES)
        records = list(_records(io.StringIO(text).readlines(), start, separator))
    units = {key: _unit(header[at]) for key, at in columns.items()}
    table = Table(path, separator, units, [], [])
    for line, cells in records:
        filled = [cell for cell in cells if cell]
        row = Row(line, {key: cells[at] if at < len(cells) else "" for key, at in columns.items()})
        if not filled or list(map(folded, filled)) == [folded(cell) for cell in header if cell]:
            continue
        if _is_remark(row, filled):
            table.remarks.append(line)
        elif any(cells[len(header) :]):
            raise table.error(
                row, f"has more cells than the header: quote any that hold {separator!r}"
            )
        else:
            table.rows.append(row)
    return table


def _check_length(text: str, start: int, limit: int) -> None:
    """Refuse too many rows before any is parsed. Those without a digit hold no coordinates."""
    lines = text.count("\n") - start
    beyond = islice(re.finditer(r"\d.*", text), start + limit, None)
    if lines > _MOST_LINES or any(beyond):
        raise InputError(f"it has {lines:,} rows, and the limit is {limit:,}")


def _is_remark(row: Row, filled: list[str]) -> bool:
    first, y = folded(filled[0]), row.cells.get("y", row.cells.get("axis-0", ""))
    comment = first.startswith("#") and not y[:1].isdigit()
    total = first.rstrip(":") in _TOTALS and not row.cells.get("label")
    return len(filled) == 1 or comment or total


def _records(lines: list[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row below line `start`, with the line on which it begins."""
    # One more line, to see whether a quote that was never closed has swallowed it.
    reader = _split([*lines[start:], "\n"], separator)
    line = start + 1
    for cells in reader:
        if cells and start + reader.line_num > len(lines):
            raise InputError(f"a quote on line {line} is never closed")
        yield line, [cell.strip() for cell in cells]
        line = start + reader.line_num + 1


def _split(lines: list[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_header(lines: list[str]) -> tuple[str, int, list[str]]:
    """Return the separator, line and cells of the row that names most columns, and coordinates."""
    found = []
    for separator in _SEPARATORS:
        for line, text in enumerate(lines[:_HEADER_WITHIN], 1):
            cells = [cell.strip() for cell in next(_split([text[:_LONGEST_HEADER]], separator))]
            keys = {key for key in map(_column_key, cells) if key}
            if {"y", "x"} <= keys or {"axis-0", "axis-1"} <= keys:
                # A title such as "points by image, y, x and label" also splits at spaces.
                found.append((separator != " ", len(keys), -line, separator, cells))
    if not found:
        raise InputError("it has no header that names the columns, such as image,y,x,label")
    *_, line, separator, cells = max(found)
    return separator, -line, cells


def _word(heading: str) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", folded(heading)))


def _column_key(heading: str) -> str | None:
    word = _word(heading)
    return next((key for key, words in _HEADINGS.items() if word in words.split()), None)


def _columns(header: list[str]) -> dict[str, int]:
    words, columns = list(map(_word, header)), {}
    for key, known in _HEADINGS.items():
        if word := next((word for word in known.split() if word in words), None):
            if words.count(word) > 1:
                raise InputError(f"it has two columns for {key}, so remove one")
            columns[key] = words.index(word)
    return columns


def _unit(heading: str) -> str | None:
    match = _UNIT.search(folded(heading))
    return match[1] if match and not match[1].startswith("p") else None


def _plain(text: str) -> str:
    """Drop the spaces and apostrophes that group digits, and use the plain minus sign."""
    return re.sub(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))", "", folded(text).replace("\u2212", "-"))


def _decimal_mark(text: str, largest: float) -> str | None:
    """Return the decimal mark that this number proves the table to use, if it proves one."""
    marks = re.findall("[.,]", text)
    if len(marks) > 1:
        return marks[-1] if marks[0] != marks[-1] else {".": ",", ",": "."}[marks[0]]
    if not marks or (_DOUBTFUL.fullmatch(text) and abs(int(text.replace(marks[0], ""))) <= largest):
        return None
    return marks[0]
