"""A few small frames of a draft's own files, and where its plan puts an object in each."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from ...motion.plan import Layer
from ...render.sheets import spread
from ...vision.images import resized, size_of
from ...vision.masks import area
from ...vision.sizes import Size
from ...workspace.artifacts import Draft
from ...workspace.store import Workspace
from ...workspace.verdict import Check

LONGEST_SIDE = 320
CHANGED = 30
"""Grey levels. Compression changes less."""


@dataclass(frozen=True)
class Stills:
    times: np.ndarray
    pictures: list[np.ndarray]
    occupied: list[np.ndarray]
    """Where the draft's mask shows an object."""

    @cached_property
    def changed(self) -> list[np.ndarray]:
        """Where each picture differs from the first."""
        differences = (cv2.split(cv2.absdiff(picture, self.pictures[0])) for picture in self.pictures)
        return [np.maximum(np.maximum(red, green), blue) > CHANGED for red, green, blue in differences]

    @cached_property
    def stirred(self) -> np.ndarray:
        """Where an object comes or goes."""
        return np.any([occupied ^ self.occupied[0] for occupied in self.occupied], axis=0)

    def fault(
        self, name: str, still: int, detail: str, advice: str, where: np.ndarray, thing: str | None = None
    ) -> Check:
        t = round(float(self.times[still]), 3)
        return Check(name=name, object=thing, t=t, detail=detail, advice=advice, marks={thing or name: where})


@dataclass(frozen=True)
class Figure:
    """A rigid object of the first keyframe, at the stills' size."""

    layer: Layer
    mask: np.ndarray
    places: list[np.ndarray]
    """What it should cover in each still."""
    in_frame: list[float]
    """The share of it that lies in each."""
    opaque: list[bool]


def stills_of(ws: Workspace, draft: Draft) -> Stills:
    zoom, chosen = min(1.0, LONGEST_SIDE / max(draft.size)), spread(draft.frames)
    size = round(draft.size[0] * zoom), round(draft.size[1] * zoom)
    occupied = [grey > 127 for grey in _frames(ws.path(draft.mask), chosen, size, "gray")]
    return Stills(np.divide(chosen, draft.fps), _frames(ws.path(draft.video), chosen, size, "rgb24"), occupied)


def figure_of(layer: Layer, mask: np.ndarray, rows: np.ndarray, size: Size) -> Figure:
    """`rows` are the layer's states on the screen in each still."""
    small, places, shares = resized(mask.astype(np.uint8) * 255, size), [], []
    home = np.multiply((layer.start.x, layer.start.y), size) - 0.5
    for x, y, scale, rotation, _ in rows:
        matrix = cv2.getRotationMatrix2D(home.tolist(), -rotation, scale)
        matrix[:, 2] += np.multiply((x, y), size) - 0.5 - home
        places.append(cv2.warpAffine(small, matrix, size_of(small)) > 127)
        shares.append(area(places[-1]) / max(area(small > 127) * scale**2, 1))
    return Figure(layer, small > 127, places, shares, (rows[:, -1] > 0.95).tolist())


def _frames(video: Path, chosen: list[int], size: Size, kind: str) -> list[np.ndarray]:
    with av.open(video) as container:
        frames = (frame for index, frame in enumerate(container.decode(video=0)) if index in chosen)
        # A converter of our own: the shared one keeps threads, which a forked process would wait on for ever.
        converter = VideoReformatter()
        return [converter.reformat(frame, *size, kind, interpolation="AREA").to_ndarray() for frame in frames]
