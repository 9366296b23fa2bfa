"""The measurements behind the documented figures: their runner, and the photos and workspaces that they start from.

A benchmark is a function that yields the rows of one table, and its parameters are its options. Rows that have a
`group` are cases, and each group's columns are summed up under the table.
"""

import inspect
import json
import os
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from typer import Typer

from ... import agent
from ...agent.record.outcome import Outcome
from ...agent.settings import AUTOPILOT
from ...tools.errors import InputError
from ...tools.motion.base import View
from ...tools.registry import call_tool
from ...tools.vision.images import encode, open_photo, size_of
from ...tools.workspace.accessors import add_keyframe, add_masks
from ...tools.workspace.files import write_whole
from ...tools.workspace.options import Options
from ...tools.workspace.store import Workspace

Row = dict[str, Any]
Rows = Iterator[Row]
Drawing = tuple[np.ndarray, list[np.ndarray]]
"""An image, and the mask of each object in it."""

MODULES = {
    "everyday": ("everyday", "clicks", "removal"),
    "drawn_arrows": ("drawn_arrows",),
    "physics": ("motion", "depth", "events", "scenarios", "matter"),
    "faults": ("faults", "video_faults"),
    "retries": ("retries",),
    "speed": ("drafts", "batch"),
    "footage": ("steered", "tracking"),
    "refinement": ("testbed", "injection"),
    "gpu": ("gpu",),
    "interfaces": ("interfaces",),
}
"""The benchmarks in each. Only the one that is run is imported, since some load torch."""
ONE_ARROW = "interfaces --feature move --size usual"
ALIASES = {
    "startup": f"{ONE_ARROW} --interface command --interface bare-sam --photos 8",
    "new_photo": f"{ONE_ARROW} --interface python --photos 8",
    "studio": f"{ONE_ARROW} --interface studio --edits --photos 86",
    "features": "interfaces --size usual",
    "attached": "interfaces --size usual --interface python --feature sway --feature spin --feature flutter",
    "objects": "clicks",
    "generated": "steered",
}
WIDTHS = {"group": 20, "case": 26, "measure": 20, "grade": 17, "verdict": 9}
LABELS = ("group", "case", "notes")


class Timer:
    """The seconds of a `with` block: on the clock, and of CPU time, with that of the processes that ended in it."""

    wall = cpu = 0.0

    def __enter__(self) -> Self:
        self._started = self._clocks()
        return self

    def __exit__(self, *_: object) -> None:
        self.wall, self.cpu = (self._clocks() - self._started).tolist()

    @staticmethod
    def _clocks() -> np.ndarray:
        spent = os.times()
        return np.array([time.perf_counter(), time.process_time() + spent.children_user + spent.children_system])


def chosen(names: Sequence[str], known: Collection[str], what: str) -> Sequence[str]:
    if unknown := set(names).difference(known):
        raise InputError(f"There is no {what} {min(unknown)!r}. Choose from: {', '.join(known)}.")
    return names


def run_benchmark(name: str, arguments: list[str], program: str) -> None:
    """Print the benchmark's table. `arguments` are its options, as they were typed."""
    homes = {one: module for module, names in MODULES.items() for one in names}
    usage = f"Give {program} NAME [--data DIR], or NAME --help. The names: {', '.join([*homes, *ALIASES])}."
    if name == "--help":
        return print(usage)
    if alias := ALIASES.get(name := name.replace("-", "_")):
        print(f"{name} is short for: {alias}")
        name, *given = alias.split()
        arguments = given + arguments
    if name not in homes:
        raise InputError(f"There is no benchmark {name!r}. {usage}")
    app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(_command_for(getattr(import_module(f".{homes[name]}", __name__), name)))
    app(arguments, prog_name=f"{program} {name}")


def _command_for(benchmark: Callable[..., Rows]) -> Callable[..., None]:
    """Every command takes --data, so that one line can run any of them."""
    parameters = dict(inspect.signature(benchmark).parameters)
    wanted = parameters.pop("data", None)

    def command(data: Path | None = None, **options: Any) -> None:
        if wanted and (not data.is_dir() if data else wanted.default is wanted.empty):
            raise InputError("Give --data DIR: a folder of real photos and footage, laid out as docs/figures.md says.")
        if data and not wanted:
            print("This benchmark reads no data, so --data changes nothing.")
        rows = print_table(benchmark(data, **options) if wanted else benchmark(**options))
        print()
        print_table(summary_of(rows))

    data = inspect.signature(command).parameters["data"]
    vars(command).update(__signature__=inspect.Signature([data, *parameters.values()]))
    command.__doc__ = benchmark.__doc__
    return command


def print_table(rows: Iterable[Row]) -> list[Row]:
    """Each row as soon as it is measured."""
    printed: list[Row] = []
    for row in rows:
        for cells in [row.values()] if printed else [row.keys(), row.values()]:
            widths = (max(len(column), WIDTHS.get(column, 6)) for column in row)
            print("  ".join(map(str.ljust, map(_text, cells), widths)).rstrip(), flush=True)
        printed.append(row)
    return printed


def summary_of(rows: Iterable[Row]) -> Rows:
    """Words and truth values are counted, and numbers are averaged. None was not measured."""
    groups = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for column, value in row.items():
            if "group" in row and column not in LABELS and value is not None:
                groups[row["group"]][column].append(value)
    for group, columns in groups.items():
        for column, values in columns.items():
            if isinstance(values[0], str | bool | np.bool_):
                counts = Counter(map(_text, values)).most_common()
                parts = [f"{word} {count} ({count / len(values):.1%})" for word, count in counts]
            else:
                averages = {"mean": statistics.fmean, "median": statistics.median, "least": min, "most": max}
                parts = [f"{word} {_text(average(values))}" for word, average in averages.items()]
            yield {"group": group, "measure": column, "cases": len(values), "result": ", ".join(parts)}


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return np.format_float_positional(value, precision=3, fractional=False, trim="-")
    return "" if value is None else str(value)


def listed_cases(data: Path, name: str) -> tuple[Path, list[dict[str, Any]]]:
    """The folder that holds cases.json, which is `data` or its folder `name`, and those cases."""
    for folder in (data, data / name):
        if (folder / "cases.json").exists():
            return folder, json.loads((folder / "cases.json").read_bytes())
    raise InputError(f"Give --data DIR: a folder with cases.json, or one that holds such a folder named {name}.")


def labelled_photo(data: Path, name: str) -> Drawing:
    photo, labels = (open_photo(data / f"photos/{name}{suffix}.png") for suffix in ("", ".mask"))
    return photo, [labels[..., 0] == label for label in np.unique(labels)[1:]]


def as_jpeg(picture: np.ndarray, quality: int = 85) -> np.ndarray:
    saved = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR_RGB))


def draft_of(photo: np.ndarray, arrows: list[str], folder: Path, **options: Any) -> Outcome:
    """A keyless run, in `folder`/run, at the photo's own size."""
    write_whole(image := folder / "photo.png", encode(photo))
    size = photo.shape[1] // 2 * 2, photo.shape[0] // 2 * 2
    return agent.run(
        image=image, arrows=arrows, size=size, model=AUTOPILOT, refine="none", out=folder / "run", **options
    )


def workspace(
    folder: Path,
    picture: np.ndarray,
    masks: dict[str, np.ndarray],
    view: View,
    times: Sequence[float] = (0,),
    events: Sequence[dict[str, Any]] = (),
    **options: Any,
) -> Workspace:
    """With the first keyframe, a storyboard and exact masks, so that no model is needed."""
    ws = Workspace(folder, Options(view=view, **options))
    add_keyframe(ws, 0, picture, size_of(picture), photo=size_of(picture))
    states = [{"t": t, "description": "A moment."} for t in times]
    call_tool(ws, "write_storyboard", {"states": states, "objects": list(masks), "view": view, "events": list(events)})
    add_masks(ws, 0, masks)
    return ws
