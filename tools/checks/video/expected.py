"""What a video of a plan should look like, in that video's own pixels. It is all drawn by the renderer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from ...motion import Solution, solve
from ...motion.plan import Fixed, Layer, State
from ...render.compositor import render_frames
from ...vision.images import cropped_to, middle_box, resized, size_of
from ...vision.sizes import Size
from ...vision.tracking.templates import Template, template_of

RATE = 240
"""The plan is looked up at this many moments a second."""
STAGES = 4
"""Of the change from one appearance to the next."""


@dataclass
class Expected:
    solution: Solution
    folder: Path
    extent: Size
    """The plan's whole frame, in pixels."""
    size: Size
    """The middle part of it that the video shows."""
    bars: bool = False
    """Whether the video has bars around the picture."""

    def fitted(self, frame: np.ndarray) -> np.ndarray:
        """A frame of the video, without bars or stretch."""
        return cropped_to(frame, self.size) if self.bars else resized(frame, self.size)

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
        (left, top), (width, height) = self.corner, self.size
        for picture, _ in render_frames(self.solution, self.folder, self.extent, times):
            yield picture[top : top + height, left : left + width]

    def plate(self, t: float) -> np.ndarray:
        """The bare background, before the camera. It is the same array for as long as it hardly changes."""
        times = self._stages([background.t for background in self.solution.plan.backgrounds], 3 * STAGES)
        nearest = float(times[abs(times - t).argmin()])
        if nearest not in self._plates:
            self._plates.clear()
            self._plates[nearest] = next(self._alone([], np.array([nearest])))[0]
        return self._plates[nearest]

    @cached_property
    def _plates(self) -> dict[float, np.ndarray]:
        return {}

    @cached_property
    def looks(self) -> dict[str, dict[float, Template]]:
        """How each layer that can be followed looks over time. A liquid has no one place, so it is left out."""
        layers = [layer for layer in self.solution.plan.layers if not layer.liquid]
        return {layer.name: self._looks_of(layer) for layer in layers if self.in_view(layer.name, self._moments).any()}

    def look(self, name: str, t: float) -> Template:
        looks = self.looks[name]
        return looks[min(looks, key=lambda at: abs(at - t))]

    def _looks_of(self, layer: Layer) -> dict[float, Template]:
        plain = {
            "motion": Fixed(state=State(x=0.5, y=0.5)),
            "visible": None,
            "shadow": None,
            "ground": None,
            "behind": [],
        }
        times, looks = self._stages([look.t for look in layer.appearances], STAGES), {}
        for t, (picture, mask) in zip(times, self._alone([layer.model_copy(update=plain)], times), strict=True):
            left, top, width, height = cv2.boundingRect(mask)
            near = np.s_[top : top + height, left : left + width]
            if template := template_of(picture[near], mask[near] > 0, np.divide(self.extent, 2) - (left, top)):
                looks[float(t)] = template
        return looks

    def _alone(self, layers: list[Layer], times: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        plan = self.solution.plan.model_copy(update={"layers": layers, "camera": []})
        return render_frames(solve(plan), self.folder, self.extent, times)

    @staticmethod
    def _stages(keys: list[float], steps: int) -> np.ndarray:
        return np.unique([keys[0], *(t for a, b in pairwise(keys) for t in np.linspace(a, b, steps + 1))])


def expected_for(solution: Solution, folder: Path, first_frame: np.ndarray) -> Expected:
    """A video of another shape was stretched, cropped or given bars. Its first frame tells which."""
    (width, height), aspect = size_of(first_frame), solution.plan.aspect
    if abs(math.log(width / height / aspect)) < 0.02:
        return Expected(solution, folder, (width, height), (width, height))
    stretched = max(1, round(math.sqrt(width * height * aspect))), max(1, round(math.sqrt(width * height / aspect)))
    whole = max(width, round(height * aspect)), max(height, round(width / aspect))
    left, top, right, bottom = middle_box((width, height), whole)
    inner = right - left, bottom - top

    def likeness(framing: Expected) -> float:
        shown, planned = resized(framing.fitted(first_frame), (96, 96)), next(framing.frames(np.zeros(1)))
        return float(cv2.matchTemplate(shown, resized(planned, (96, 96)), cv2.TM_CCOEFF_NORMED)[0, 0])

    framings = [(stretched, stretched, False), (whole, (width, height), False), (inner, inner, True)]
    return max((Expected(solution, folder, *framing) for framing in framings), key=likeness)
