"""What a video of a plan should look like, in that video's own pixels, whatever bars, crop, stretch or rate it has."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from ...errors import InputError
from ...motion import Solution, solve
from ...motion.plan import Fixed, Layer, State
from ...render.compositor import render_frames
from ...render.video import decode_video, read_video
from ...vision.images import Size, middle_box, resized, size_of
from ...vision.tracking.templates import Template, template_of

Window = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions."""
AREA, MAX_FPS = 640 * 640, 32
"""A video is measured at no more than this many pixels, and frames a second."""
THUMBNAIL = (64, 48)
RATE = 240
"""The plan is looked up at this many moments a second."""
STAGES = 4
"""Of the change from one appearance to the next."""
FADE = 0.3
"""Seconds. An opening fade from black that is no longer than this is left out."""
BAR = 24
"""Grey levels by which compression may disturb a bar."""
SURVEYED = 6
"""Seconds that are enough to tell bars by."""


@dataclass
class Expected:
    solution: Solution
    folder: Path
    extent: Size
    """The plan's whole frame, in pixels."""
    size: Size
    """The middle part of it that the video shows."""
    window: Window = (0, 0, 1, 1)
    """The part of the video's frame that is not bars."""
    pace: float = 1.0
    """The plan's seconds to one of the video's."""
    start: float = 0.0
    """The video's second at which an opening fade is over."""
    strict: bool = False
    """Whether every object is held to its planned place and time, with no leeway."""
    part: tuple[float, float] | None = None
    """The plan's seconds at the first and the last frame, if the video is only a window of it."""

    @property
    def span(self) -> tuple[float, float]:
        return self.part or (0.0, self.solution.plan.seconds)

    def fitted(self, frame: np.ndarray) -> np.ndarray:
        """A frame of the video, without bars or stretch."""
        left, top, right, bottom = np.rint(np.multiply(self.window, size_of(frame) * 2)).astype(int)
        return np.ascontiguousarray(resized(frame[top : max(bottom, top + 1), left : max(right, left + 1)], self.size))

    def read(self, video: Path) -> Iterator[tuple[float, np.ndarray]]:
        """The fitted frames that show the plan, with their times in it."""
        for t, frame in read_video(video, AREA, MAX_FPS * self.pace):
            planned = self.span[0] + t * self.pace
            if planned > self.span[1] + 1e-3:
                break
            if t >= self.start:
                yield planned, self.fitted(frame)

    def thumbnails(self, times: np.ndarray) -> np.ndarray:
        """Of the plan, drawn at a size that is quick."""
        zoom = min(1, 2 * THUMBNAIL[0] / max(self.size))
        extent, size = ((max(2, round(x * zoom)), max(2, round(y * zoom))) for x, y in (self.extent, self.size))
        return np.array([*map(thumbnail, replace(self, extent=extent, size=size).frames(times))])

    @cached_property
    def corner(self) -> np.ndarray:
        return np.subtract(self.extent, self.size) // 2

    @cached_property
    def _moments(self) -> np.ndarray:
        return np.arange(math.ceil(self.solution.plan.seconds * RATE) + 1) / RATE

    @cached_property
    def _states(self) -> dict[str, np.ndarray]:
        states = self.solution.on_screen(self._moments)
        return {name: rows * (*self.extent, 1, 1, 1) - (*self.corner, 0, 0, 0) for name, rows in states.items()}

    def state(self, name: str, times: float | np.ndarray) -> np.ndarray:
        """[x, y, scale, rotation, opacity] of a layer."""
        return self._states[name].take(np.rint(np.multiply(times, RATE)).astype(int), axis=0, mode="clip")

    def in_view(self, name: str, times: float | np.ndarray) -> np.ndarray:
        state = self.state(name, times)
        return (state[..., 4] > 0.7) & ((state[..., :2] > 0) & (state[..., :2] < self.size)).all(-1)

    def fractions(self, points: np.ndarray) -> np.ndarray:
        """Pixels as fractions of the plan's frame."""
        return (points[..., :2] + self.corner) / self.extent

    def camera(self, t: float) -> np.ndarray:
        """The matrix from the background's pixels to the video's."""
        x, y, zoom = self.solution.camera(t)[0]
        shift = (0.5 - zoom * np.array([x, y])) * self.extent - self.corner + (zoom - 1) / 2
        return np.array([[zoom, 0, shift[0]], [0, zoom, shift[1]], [0, 0, 1]])

    def frames(self, times: np.ndarray) -> Iterator[np.ndarray]:
        return (image for image, _ in self.labelled(times))

    def labelled(self, times: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each image, and the `label` of the layer at each of its pixels."""
        left, top = self.corner
        width, height = self.size
        shown = np.s_[top : top + height, left : left + width]
        for image, labels in render_frames(self.solution, self.folder, self.extent, times, labels=True):
            yield image[shown], labels[shown]

    def label(self, name: str) -> int:
        return 1 + [layer.name for layer in self.solution.plan.layers].index(name)

    @cached_property
    def bystanders(self) -> set[str]:
        """The layers that nobody asked to move, if any was asked."""
        solution = self.solution
        idle = {one.name for one in solution.plan.layers if one.loose or not (one.warp or solution.moves(one.name))}
        return idle if len(idle) < len(solution.plan.layers) else set()

    def plate(self, t: float) -> np.ndarray:
        """The bare background, before the camera. It is the same array for as long as it hardly changes."""
        times = _stages([background.t for background in self.solution.plan.backgrounds], 3 * STAGES)
        return self._plate_at(float(times[abs(times - t).argmin()]))

    @cached_property
    def _plate_at(self) -> Callable[[float], np.ndarray]:
        return lru_cache(1)(lambda t: next(self._alone([], np.array([t])))[0])

    @cached_property
    def looks(self) -> dict[str, dict[float, Template]]:
        """How each layer looks over time; empty if it is too small to follow. What flows has no one position."""
        layers = [layer for layer in self.solution.plan.layers if not (layer.liquid or layer.flows)]
        return {layer.name: self._looks_of(layer) for layer in layers if self.in_view(layer.name, self._moments).any()}

    @property
    def trackable(self) -> dict[str, dict[float, Template]]:
        return {name: looks for name, looks in self.looks.items() if looks}

    def look(self, name: str, t: float) -> Template:
        looks = self.looks[name]
        return looks[min(looks, key=lambda at: abs(at - t))]

    def _looks_of(self, layer: Layer) -> dict[float, Template]:
        plain = dict.fromkeys(("visible", "shadow", "ground", "warp", "matter", "rides"))
        plain |= {"motion": Fixed(state=State(x=0.5, y=0.5)), "behind": []}
        times = _stages([look.t for look in layer.appearances], STAGES)
        looks = {}
        for t, (image, mask) in zip(times, self._alone([layer.model_copy(update=plain)], times), strict=True):
            left, top, width, height = cv2.boundingRect(mask)
            near = np.s_[top : top + height, left : left + width]
            if template := template_of(image[near], mask[near] > 0, np.divide(self.extent, 2) - (left, top)):
                looks[float(t)] = template
        return looks

    def _alone(self, layers: list[Layer], times: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        plan = self.solution.plan.model_copy(update={"layers": layers, "camera": []})
        return render_frames(solve(plan), self.folder, self.extent, times)


def _stages(keys: list[float], steps: int) -> np.ndarray:
    return np.unique([keys[0], *(t for a, b in pairwise(keys) for t in np.linspace(a, b, steps + 1))])


def thumbnail(image: np.ndarray) -> np.ndarray:
    # In two steps, since averaging is quick only by whole factors.
    return resized(cv2.resize(image, (4 * THUMBNAIL[0], 4 * THUMBNAIL[1])), THUMBNAIL)


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Of two images of one size. It is 0 if either is one flat colour."""
    return float(cv2.matchTemplate(one, other, cv2.TM_CCOEFF_NORMED)[0, 0]) * (other.std((0, 1)).max() > 1)


def expected_for(solution: Solution, folder: Path, video: Path, frame_counts: Collection[int]) -> Expected:
    """A video that has one of `frame_counts` may be the plan at another rate. Its frames tell which reading fits."""
    seconds = solution.plan.seconds
    times, opening, content = _survey(video, seconds, frame_counts)
    framings = list(_framings(solution, folder, content))

    def likeness(framing: Expected) -> float:
        [planned] = framing.thumbnails(times[[len(opening) - 1]])
        # The plainest reading stands unless another is clearly better.
        return correlation(thumbnail(framing.fitted(opening[-1])), planned) + 0.02 * (framing is framings[0])

    expected = max(framings, key=likeness) if len(framings) > 1 else framings[0]
    levels = np.array([thumbnail(frame).mean() for frame in opening])
    full = int((levels >= 0.95 * levels[-1]).argmax())
    if levels[0] < levels[-1] / 2 and (np.diff(levels[: full + 1]) > 0).all():
        expected.start = float(times[full])
    # Some tools drop or repeat the last frame.
    counts = [count for count in frame_counts if abs(count - len(times)) <= 1]
    if counts and times[-1] > 0 and (pace := _pace(seconds, counts[0], len(times), times[-1])) != 1:
        expected = max(replace(expected, pace=pace), expected, key=lambda one: _agreement(one, video))
    return expected if expected.start * expected.pace <= seconds / 2 else replace(expected, start=0.0)


def _pace(seconds: float, count: int, frames: int, t: float) -> float:
    """If the plan has `count` frames, and the video has shown so many `frames` by `t`."""
    pace = seconds * (frames - 1) / (count - 1) / t
    return pace if abs(pace - 1) > 0.03 else 1.0


def _survey(video: Path, seconds: float, counts: Collection[int]) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
    """The frames' times, the frames within `FADE`, and the pixels that are ever unlike the frame's corner.

    It reads the opening seconds, and more only while the video may yet prove to be the plan at another rate.
    """
    times = []
    opening = []
    content = np.False_
    for n, (t, image) in enumerate(decode_video(video, AREA)):
        times.append(t)
        if t > min(seconds, SURVEYED) and all(_pace(seconds, one, n + 1, t) == 1 for one in counts if n <= one):
            break
        if t <= FADE:
            opening.append(image())
        if n % 8 == 0:
            grey = cv2.cvtColor(resized(image(), size_of(opening[0])), cv2.COLOR_RGB2GRAY)
            content = content | (abs(grey - np.int16(grey[0, 0])) > BAR)
    if not opening:
        raise InputError(f"{video} has no frames.")
    return np.array(times), opening, np.asarray(content)


def _framings(solution: Solution, folder: Path, content: np.ndarray) -> Iterator[Expected]:
    """An image of another shape than the plan's was stretched or cropped."""
    aspect = solution.plan.aspect
    frame = size_of(content)
    for box in dict.fromkeys(_boxes(content, aspect)):
        window: Window = box[0] / frame[0], box[1] / frame[1], box[2] / frame[0], box[3] / frame[1]
        width, height = size = box[2] - box[0], box[3] - box[1]
        as_it_is = Expected(solution, folder, size, size, window)
        if abs(math.log(width / height / aspect)) < 0.02:
            yield as_it_is
            continue
        stretched = tuple(max(1, round(math.sqrt(width * height * ratio))) for ratio in (aspect, 1 / aspect))
        yield replace(as_it_is, extent=stretched, size=stretched)
        yield replace(as_it_is, extent=(max(width, round(height * aspect)), max(height, round(width / aspect))))


def _boxes(content: np.ndarray, aspect: float) -> Iterator[tuple[int, int, int, int]]:
    """Where the image may be: everywhere, or between bars."""
    width, height = size_of(content)
    yield 0, 0, width, height
    if abs(math.log(width / height / aspect)) >= 0.02:
        yield middle_box((width, height), (round(1000 * aspect), 1000))
    columns, rows = (np.flatnonzero(content.mean(axis) > 0.1).tolist() for axis in (0, 1))
    if rows and columns and 0.1 < (columns[-1] - columns[0]) * (rows[-1] - rows[0]) / content.size < 0.95:
        yield columns[0], rows[0], columns[-1] + 1, rows[-1] + 1
        # A dark edge of the image looks like more bar, but bars come in pairs.
        across = min(columns[0], width - 1 - columns[-1])
        down = min(rows[0], height - 1 - rows[-1])
        tall = max(height - 2 * down, (width - 2 * across) / aspect)
        across = max(0, round((width - tall * aspect) / 2))
        down = max(0, round((height - tall) / 2))
        yield across, down, width - across, height - down


def _agreement(expected: Expected, video: Path) -> float:
    """How alike the video and the plan change."""
    timed = [(t, thumbnail(frame)) for t, frame in expected.read(video)]
    if len(some := timed[:: 1 + len(timed) // 24]) < 2:
        return -1.0
    times, thumbnails = map(np.array, zip(*some, strict=True))
    shown, planned = (frames - frames.mean(0) for frames in (thumbnails, expected.thumbnails(times)))
    return float((shown * planned).sum() / max(np.linalg.norm(shown) * np.linalg.norm(planned), 1))
