"""An evaluation on disk. Each scenario has a folder, and in it each method has a video and a record."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from pydantic import BaseModel, ValidationError

from ..agent.record.run_folder import open_run
from ..tools.errors import InputError
from ..tools.render.overlays import with_paths
from ..tools.render.video import encode_video, read_video
from ..tools.vision.images import Size, cropped_to, encode, size_of
from ..tools.workspace.accessors import arrows_of, image_of
from ..tools.workspace.artifacts import Keyframe
from ..tools.workspace.files import write_whole
from ..tools.workspace.options import Options
from ..tools.workspace.verdict import Check
from .scenarios import Scenario

RUN, UNREVIEWED_RUN, OMNI_RUN = "run", "run-review-off", "run-omni"
Record = TypeVar("Record", bound=BaseModel)


class Trial(BaseModel):
    """`trial.json`: what every method is given."""

    scenario: Scenario
    options: Options
    fingerprint: str
    director: str
    preset: str | None = None
    """None until a video model has been used."""


class ClipRecord(BaseModel):
    """`videos/METHOD.json`. None means not measured."""

    seconds: float
    cost: float | None
    run: str | None = RUN
    """The run whose plan it is measured against."""
    measured: bool = False
    checks: list[Check] = []
    track_error: float | None = None
    followed: float | None = None
    drift: float | None = None
    judge: str | None = None
    verdict: dict[str, int] | None = None
    reason: str = ""
    vbench: dict[str, float] = {}


@dataclass(frozen=True)
class Entry:
    """One method's place in one scenario's folder."""

    folder: Path
    method: str

    @property
    def video(self) -> Path:
        return self.folder / "videos" / f"{self.method}.mp4"

    def clip(self) -> ClipRecord | None:
        return read_record(self.video.with_suffix(".json"), ClipRecord)

    def save(self, clip: ClipRecord, video: Path | None = None) -> None:
        if video:
            write_whole(self.video, video.read_bytes())
        write_whole(self.video.with_suffix(".json"), clip.model_dump_json(indent=1))


def read_record(path: Path, kind: type[Record]) -> Record | None:
    try:
        return kind.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise InputError(f"{path} is damaged. Delete it, and run the evaluation again.") from None


def trials_in(out: Path) -> dict[Path, Trial]:
    found = {path.parent: read_record(path, Trial) for path in sorted(out.glob("*/trial.json"))}
    if not found:
        raise InputError(f"{out} holds no evaluation. Make one with: phyrpr eval run --out {out}")
    return {folder: trial for folder, trial in found.items() if trial}


def clips_in(folder: Path) -> Iterator[tuple[Entry, ClipRecord]]:
    for path in sorted(folder.glob("videos/*.json")):
        if clip := (entry := Entry(folder, path.stem)).clip():
            yield entry, clip


def resampled(video: Path, times: np.ndarray, fps: int, size: Size | None = None) -> bytes:
    """A new file of the frames that are nearest to `times`."""
    stamps, frames = zip(*read_video(video), strict=True)
    size = size or size_of(frames[0])
    nearest = abs(np.subtract.outer(times, stamps)).argmin(axis=1)
    return encode_video((cropped_to(frames[index], size) for index in nearest), size, fps)


def first_frame(folder: Path) -> bytes:
    """As a PNG, with the scenario's arrows drawn on it."""
    ws = open_run(folder / RUN)
    paths = {f"arrow {number}": np.array(arrow.points) for number, arrow in enumerate(arrows_of(ws), 1)}
    return encode(with_paths(image_of(ws, ws.need(Keyframe)), paths))


def page(name: str, **values: Any) -> str:
    loader = FileSystemLoader(Path(__file__).parent)
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return templates.get_template(name).render(values)
