"""What a batch asks for, row by row."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...tools.errors import InputError
from ...tools.workspace.arrow_syntax import parse_arrows
from ...tools.workspace.arrows import Arrow
from ...tools.workspace.options import Options
from ..api.running import read_options
from .sheets import SheetLine, read_sheet

SPELLINGS = {"prompts": "prompt", "images": "image", "arrow": "arrows"}
COLUMNS = ["prompt", "image", "arrows", *Options.model_fields]
NUMBERS = re.compile(r"[\d.]+")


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

    def photo(self) -> bytes | None:
        try:
            return self.image and self.image.read_bytes()
        except (OSError, ValueError) as error:
            raise InputError(f"{self.image} cannot be read: {getattr(error, 'strerror', error)}.") from None

    def fingerprint(self, *more: object) -> str:
        """The same for the same request, wherever its row and its photo now are."""
        arrows = [arrow.model_dump(exclude_defaults=True) for arrow in self.arrows]
        asked = json.dumps([self.prompt, arrows, self.options.model_dump(exclude_defaults=True), more])
        return hashlib.sha256(asked.encode() + (self.photo() or b"")).hexdigest()[:10]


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
    fault, options, parsed = line.fault, Options(), []
    if line.surplus and list(cells)[-1] == "arrows" and NUMBERS.fullmatch(arrows.rpartition(":")[2].strip()):
        # Arrows typed without quotes spill over the end of the line, and can be nothing else.
        arrows = ",".join([arrows, *line.surplus])
    elif line.surplus:
        fault = "There are more cells than columns. Put quotes around each cell that holds the separator."
    given = {name: cells[name] for name in Options.model_fields if cells.get(name)}
    tidied = {
        name: cell.lower().replace(",", ".") if name in ("view", "seconds") else cell for name, cell in given.items()
    }
    try:
        options, parsed = read_options(**defaults | tidied), parse_arrows(arrows) if arrows else []
    except InputError as error:
        fault = fault or str(error).removeprefix("--")
    # A sheet that was made on Windows may be run anywhere.
    photo = folder / os.path.expanduser(image.replace("\\", "/")) if image else None  # noqa: PTH111
    return Row(
        " ".join(prompt.split()), photo, tuple(parsed), options, fault and f"Line {line.number}: {fault}", arrows
    )
