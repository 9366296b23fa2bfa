"""Tables in and out: CSV as spreadsheets and people save it, and JSON Lines."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

import charset_normalizer

from ...tools.errors import InputError
from ...tools.render.tracks import as_text_cell
from ...tools.workspace.files import write_whole

SEPARATORS = ",;\t|"
HEADER_WITHIN = 20
"""Lines. A title and notes may come before the header."""


@dataclass
class SheetLine:
    number: int
    cells: dict[str, str] = field(default_factory=dict)
    """In the file's order. A known column's name is in lower case, and any other's as it was typed."""
    surplus: list[str] = field(default_factory=list)
    """Cells beyond the last column."""
    fault: str = ""
    unknown: list[tuple[str, str]] = field(default_factory=list)
    """Every cell outside the known columns, in order, with its heading if it has one."""


def read_text(path: Path) -> str:
    try:
        readings = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    # Valid Unicode is never a coincidence, however likely the other reading looks.
    text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if text is None:
        raise InputError(f"{path} is not text in a known encoding. In a spreadsheet, save it as CSV UTF-8.")
    return "\n".join(re.split(r"\r\n?|\n", str(text)))


def read_sheet(path: Path, columns: Sequence[str]) -> list[SheetLine]:
    """The lines that hold anything. The header is the line that names the most of `columns`.

    A `.txt` file with no header is a list of the first of them.
    """
    # A table that was copied from a chat comes between fences.
    text = re.sub(r"(?m)^```\w*$", "", read_text(path))
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith("{"):
        if text.lstrip().startswith("["):
            raise InputError(f"{path} is one JSON list. Write it as JSON Lines: one object on each line.")
        lines = [_from_json(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    else:
        lines = _from_csv(path, text.split("\n"), columns)
    return [line for line in lines if any(line.cells.values()) or line.surplus or line.fault]


def write_sheet(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A `UserString` is the user's own cell, and is written as it was."""
    writer = csv.writer(buffer := io.StringIO(), lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_escaped(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    text = buffer.getvalue()
    # Without the mark, Excel shows letters beyond ASCII wrongly.
    write_whole(path, text if text.isascii() else f"\ufeff{text}")


def _escaped(text: str) -> str:
    """Where the list separator is a semicolon, a spreadsheet starts a new cell at each one."""
    printable = "".join(letter for letter in " ".join(text.split()) if unicodedata.category(letter) != "Cc")
    return ";".join(map(as_text_cell, printable.split(";")))


def _column(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _from_csv(path: Path, lines: list[str], columns: Sequence[str]) -> list[SheetLine]:
    def names(start: int, separator: str) -> list[str]:
        typed = map(str.strip, next(csv.reader([lines[start]], delimiter=separator, skipinitialspace=True), []))
        return [_column(name) if _column(name) in columns else name for name in typed]

    positions = [(start, separator) for start in range(min(len(lines), HEADER_WITHIN)) for separator in SEPARATORS]
    start, separator = max(positions, key=lambda position: len(set(names(*position)) & set(columns)))
    header = names(start, separator)
    if not set(header) & set(columns):
        if path.suffix.lower() == ".txt" and not any("\t" in line for line in lines):
            return [SheetLine(number, {columns[0]: line.strip()}) for number, line in enumerate(lines, 1)]
        raise InputError(f"{path} has no header. Its first line should name columns such as {', '.join(columns[:4])}.")
    if repeated := [name for name in columns if header.count(name) > 1]:
        raise InputError(f"{path} has two columns called {repeated[0]}. Keep one.")
    while not header[-1]:
        header.pop()
    # With one column there is no separator, and a comma is part of the text.
    separator = separator if separator in lines[start] else "\0"
    reader = csv.reader((f"{line}\n" for line in lines[start + 1 :]), delimiter=separator, skipinitialspace=True)
    found = []
    number = start + 2
    try:
        for record in reader:
            if reader.line_num == len(lines) - start - 1 and record and record[-1].endswith("\n"):
                raise csv.Error("a quote is never closed")
            cells = [cell.strip() for cell in record] + [""] * (len(header) - len(record))
            if [_column(cell) for cell in cells[: len(header)]] != [*map(_column, header)]:
                surplus = list(filter(None, cells[len(header) :]))
                unknown = [pair for pair in zip_longest(header, cells, fillvalue="") if pair[0] not in columns]
                found.append(SheetLine(number, dict(zip(header, cells, strict=False)), surplus, unknown=unknown))
            number = start + 2 + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path} cannot be read from line {number} on: {error}.") from None
    return found


def _from_json(number: int, line: str) -> SheetLine:
    try:
        record = json.loads(line)
    except ValueError as error:
        return SheetLine(number, fault=f"The line is not JSON: {error}.")
    if not isinstance(record, dict):
        return SheetLine(number, fault='The line is not a JSON object, such as {"prompt": "A ball falls."}.')
    return SheetLine(number, {_column(name): _as_cell(value) for name, value in record.items()})


def _as_cell(value: Any) -> str:
    """Lists of numbers or of points are joined by commas, and other lists by semicolons."""
    if isinstance(value, list):
        flat = all(re.fullmatch(r"[^,]+(,[^,]+)?", _as_cell(item)) and not isinstance(item, str) for item in value)
        return ("," if flat else "; ").join(map(_as_cell, value))
    return "" if value is None else str(value).strip()
