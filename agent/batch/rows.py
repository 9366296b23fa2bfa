"""What a batch asks for, row by row, and `results.csv`, which has a line for each."""

import hashlib
import json
import os
import re
import unicodedata
from collections import UserString
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ...tools.errors import InputError
from ...tools.spec.arrows import Arrow, parse_arrows
from ...tools.workspace.options import Options
from ..record.trace import Decided, Event, Reviewed, ToolCalled, TurnEnded, last_outcome, read_trace, total_cost
from ..request import read_options
from ..wording import COMMAND, advised
from .sheets import SheetLine, read_sheet, write_sheet

SPELLINGS = {"prompts": "prompt", "images": "image", "arrow": "arrows"}
TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?|average:?|count:?", re.IGNORECASE)
NUMBERS = re.compile(r"[\d.]+")
RESULTS = "results.csv"
COLUMNS = ["prompt", "image", "arrows", "background", *Options.model_fields]


@dataclass(frozen=True)
class Row:
    prompt: str = ""
    image: Path | None = None
    arrows: tuple[Arrow, ...] = ()
    options: Options = field(default_factory=Options)
    fault: str = ""
    """Why the row cannot be run."""
    typed: str = field(default="", compare=False)
    """The arrows as the sheet has them."""
    background: Path | None = None
    typed_image: str = field(default="", compare=False)

    def files(self) -> dict[str, bytes]:
        """Its images by their paths, for a worker that cannot see them."""
        files = {}
        for path in filter(None, [self.image, self.background, *(arrow.mask or arrow.image for arrow in self.arrows)]):
            try:
                files[str(path)] = Path(path).read_bytes()
            except (OSError, ValueError) as error:
                raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from None
        return files

    def fingerprint(self, *more: object) -> str:
        """The same for the same request, wherever its row and its images now are."""
        asked = json.dumps(
            [self.prompt, [*map(_canonical, self.arrows)], self.options.model_dump(exclude_defaults=True), more]
        )
        return hashlib.sha256(asked.encode() + b"".join(self.files().values())).hexdigest()[:10]


def _canonical(arrow: Arrow) -> str:
    keys = arrow.model_dump(exclude={"points", "motion", "mask"}, exclude_defaults=True)
    points = ",".join(f"{number:g}" for point in arrow.points for number in point)
    return f"{arrow.motion}:" * bool(arrow.motion) + points + " mask" * bool(arrow.mask) + str(keys or "")


def read_rows(path: Path, **defaults: Any) -> tuple[list[Row], list[str]]:
    """The sheet's rows, and the columns that were not used. `defaults` fill the options that a row leaves empty."""
    lines = read_sheet(path, [*COLUMNS, *SPELLINGS])
    if not lines:
        raise InputError(f"{path} has no rows. Give each video a line, with its prompt, image and arrows.")
    unused = {name for line in lines for name, cell in line.cells.items() if cell} - {*COLUMNS, *SPELLINGS, ""}
    return [_row(line, path.parent, defaults) for line in lines], sorted(unused)


def _row(line: SheetLine, folder: Path, defaults: dict[str, Any]) -> Row:
    cells = {SPELLINGS.get(name, name): cell for name, cell in line.cells.items()}
    prompt, image, arrows = (cells.get(name, "") for name in COLUMNS[:3])
    fault = line.fault
    options = Options()
    parsed = []
    if line.surplus and list(cells)[-1] == "arrows" and NUMBERS.fullmatch(arrows.rpartition(":")[2].strip()):
        # Arrows typed without quotes spill over the end of the line, and can be nothing else.
        arrows = ",".join([arrows, *line.surplus])
    elif line.surplus:
        fault = "There are more cells than columns. Put quotes around each cell that holds the separator."
    given = {name: unicodedata.normalize("NFKC", cells[name]) for name in Options.model_fields if cells.get(name)}
    tidied = {
        name: cell.lower().replace(",", ".").replace("\u2212", "-") if name in ("view", "seconds", "horizon") else cell
        for name, cell in given.items()
    }
    try:
        options = read_options(**defaults | tidied)
        parsed = parse_arrows(arrows) if arrows else []
    except InputError as error:
        fault = fault or str(error).removeprefix("--")
    if TOTAL.fullmatch(prompt) and not (image or arrows):
        fault = f"{prompt!r} looks like a spreadsheet's sum, not a video. Delete the row, or say more."
    parsed = [one.with_files(lambda file: str(_resolved(folder, file))) for one in parsed]
    photo = _resolved(folder, image)
    background = _resolved(folder, cells.get("background", ""))
    fault = fault and f"Line {line.number}: {fault}"
    return Row(" ".join(prompt.split()), photo, tuple(parsed), options, fault, arrows, background, image)


def _resolved(folder: Path, name: str) -> Path | None:
    # A sheet that was made on Windows may be run anywhere.
    return folder / os.path.expanduser(name.replace("\\", "/")) if name else None  # noqa: PTH111


@dataclass(frozen=True)
class RowResult:
    row: int
    prompt: str
    image: str
    arrows: str
    status: str = "waiting"
    """`refined`, `draft` or `failed`; `waiting` until the row's turn has come."""
    run: str = ""
    video: str = ""
    seconds: float | None = None
    cost: float | None = None
    exit_code: int | None = None
    message: str = ""


HEADER = [column.name for column in fields(RowResult)]


def updated(result: RowResult, folder: Path, fault: str) -> RowResult:
    try:
        events = read_trace(folder)
    except InputError as error:
        events = []
        fault = str(error)
    if events:
        video = f"{folder.name}/video.mp4" if (folder / "video.mp4").exists() else ""
        result = replace(result, run=folder.name, video=video, seconds=seconds_of(events), cost=total_cost(events))
    if fault or not (outcome := last_outcome(events)):
        return replace(result, status="failed", exit_code=1, message=fault or result.message)
    failed = map(str, advised(outcome, COMMAND).faults)
    done = (event.outcome for event in events if isinstance(event, TurnEnded) and not event.outcome.exit_code)
    message = " ".join([outcome.summary, *failed]) if outcome.exit_code else next(done).summary
    return replace(result, status=outcome.status, exit_code=outcome.exit_code, message=message)


def seconds_of(events: Iterable[Event]) -> float:
    """Time spent at work, without the pauses between one sitting and the next."""
    return round(sum(event.seconds for event in events if isinstance(event, Decided | ToolCalled | Reviewed)), 2)


def earlier_lines(out: Path, sheet: Path) -> list[SheetLine]:
    """What `results.csv` holds, to which the user may have added columns. Raises if it is not ours."""
    if not (path := out / RESULTS).is_file():
        return []
    with suppress(InputError):
        lines = read_sheet(path, HEADER)
        if lines and {"row", "status", "run"} <= lines[0].cells.keys() and not path.samefile(sheet):
            return lines
    raise InputError(f"{path} is there already, and would be overwritten. Move it, or choose another folder.")


def write_results(out: Path, sheet: Path, results: Iterable[RowResult]) -> None:
    """The user's cells follow their rows. Those of a row that has left the sheet stay at the end."""
    earlier = earlier_lines(out, sheet)
    added = [name for name, _ in max((line.unknown for line in earlier), key=len, default=[])]
    noted = [line for line in earlier if any(cell for _, cell in line.unknown)]
    rows = []
    for result in results:
        line = next((line for line in noted if _matches(line.cells, result)), SheetLine(0))
        noted = [other for other in noted if other is not line]
        rows.append([*astuple(result), *_own_cells(line)])
    rows += [["", *(line.cells.get(name, "") for name in HEADER[1:]), *_own_cells(line)] for line in noted]
    write_sheet(out / RESULTS, [*HEADER, *added], (row + [""] * (len(HEADER) + len(added) - len(row)) for row in rows))


def _matches(cells: dict[str, str], result: RowResult) -> bool:
    return cells["run"] == result.run if cells["run"] else cells["row"] == str(result.row)


def _own_cells(line: SheetLine) -> list[UserString]:
    return [UserString(cell) for _, cell in line.unknown]
