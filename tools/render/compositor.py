"""The coarse video and its occupancy mask (Eq. 6 and 7), frame by frame."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from pathlib import Path

import cv2
import numpy as np

from ..motion import Solution
from ..vision.images import resized
from ..vision.sizes import Size
from .actors import Actor, Placed
from .occlusion import uncovered_by
from .poses import Lens, lenses_of, poses_of
from .sprites import between, picture_in
from .stamps import Stamp, stamp

Frame = tuple[np.ndarray, np.ndarray]
"""An RGB picture, and a grey mask that is white on the objects."""

WHOLE_SCENE: Lens = (1, 0, 0)


def render_frames(
    solution: Solution, folder: Path, size: Size, times: np.ndarray, labels: bool = False
) -> Iterator[Frame]:
    """Draw the plan at `times`. `folder` holds the pictures that it names.

    With `labels`, the mask holds each layer's number, from 1, in place of white.
    """
    # Waking OpenCV's other threads takes longer than warping a sprite, and the encoder can use those cores.
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield from _frames(solution, folder, size, np.asarray(times, float), labels)
    finally:
        cv2.setNumThreads(threads)


def _frames(solution: Solution, folder: Path, size: Size, times: np.ndarray, labels: bool) -> Iterator[Frame]:
    poses, plan = poses_of(solution, size, times), solution.plan
    actors = [Actor(layer, poses[layer.name], folder, size, plan.scene.view, times) for layer in plan.layers]
    lenses, still = lenses_of(solution, size, times), [actor.still() for actor in actors]
    orders, hiding = solution.order(times).tolist(), solution.hiding(times)
    clear_of = [uncovered_by([one.image], folder, size) for one in plan.screens]
    stamps: list[list[list[Stamp]]] = [[]] * len(actors)
    for frame, backdrop in enumerate(_backdrops(solution, actors, folder, size, times)):
        lens = lenses[frame]
        for number, actor in enumerate(actors):
            if not (still[number][frame] and lens == lenses[frame - 1]):
                stamps[number] = [_stamps(part, lens, size) for part in (*actor.placed(frame), actor.tether(frame))]
                for clear in (actor.uncovered, *compress(clear_of, hiding[actor.layer.name][frame])):
                    if clear is not None:
                        uncovered = clear if lens == WHOLE_SCENE else filmed(clear, lens)
                        stamps[number] = [_hidden(part, uncovered) for part in stamps[number]]
        picture, mask = filmed(backdrop, lens), np.zeros(size[::-1], np.uint8)
        for shadows, _, _ in stamps:
            for shadow in shadows:
                shadow.darken(picture)
        for number in orders[frame]:
            _, bodies, strings = stamps[number]
            for body in bodies:
                body.cover(picture)
                body.mark(mask, min(number + 1, 255) if labels else 255)
            for string in strings:
                string.cover(picture)
        yield picture, mask


def _backdrops(
    solution: Solution, actors: list[Actor], folder: Path, size: Size, times: np.ndarray
) -> Iterator[np.ndarray]:
    """The background in each frame, with the photo's ground around the objects that have not left it."""
    names = [background.image for background in solution.plan.backgrounds]
    load = lru_cache(2)(lambda name: resized(picture_in(folder, name, 3), size))
    stages = between(solution.plan.backgrounds, times)
    as_at_first = np.interp(stages, range(len(names)), [name == names[0] for name in names]).tolist()
    shown, picture = None, load(names[0])
    for frame, stage in enumerate(stages.tolist()):
        first, last = names[int(stage)], names[int(np.ceil(stage))]
        share, homes = stage % 1 * (first != last), [actor.at_home[frame] * as_at_first[frame] for actor in actors]
        if shown != (shown := (first, last, share, homes)):
            picture = cv2.addWeighted(load(first), 1 - share, load(last), share, 0) if share else load(first).copy()
            for actor, at_home in zip(actors, homes, strict=True):
                if at_home and (ground := actor.home(at_home)):
                    ground.cover(picture)
        yield picture


def filmed(picture: np.ndarray, lens: Lens) -> np.ndarray:
    if lens == WHOLE_SCENE:
        return picture.copy()
    zoom, x, y = lens
    matrix = np.array([[zoom, 0, x + (zoom - 1) / 2], [0, zoom, y + (zoom - 1) / 2]])
    return cv2.warpAffine(picture, matrix, picture.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def _stamps(placed: list[Placed], lens: Lens, size: Size) -> list[Stamp]:
    zoom, stamps = lens[0], []
    for one in placed:
        linear, centre, (dx, dy, turn) = one.linear, one.centre, one.sweep
        if lens != WHOLE_SCENE:
            linear, centre = linear * zoom, centre * zoom + lens[1:]
        stamps.append(stamp(one.sprite, linear, centre, one.opacity, size, (dx * zoom, dy * zoom, turn)))
    return [one for one in stamps if one]


def _hidden(stamps: list[Stamp], uncovered: np.ndarray) -> list[Stamp]:
    def cut(one: Stamp) -> np.ndarray:
        clear = uncovered[one.window]
        return cv2.multiply(one.pixels, clear if one.pixels.ndim == 2 else cv2.merge([clear] * 4), scale=1 / 255)

    return [Stamp(cut(one), one.window) for one in stamps]
