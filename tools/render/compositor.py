"""The coarse video and its occupancy mask (Eq. 6 and 7): the layers' sprites, laid over the background."""

from collections.abc import Iterator
from functools import cache, lru_cache, reduce
from pathlib import Path

import cv2
import numpy as np

from ..motion import Solution
from ..vision.images import Size, resized, size_of
from .actor import Actor
from .poses import CameraTransform, camera_transforms, poses_of
from .sprites import Placed, Stamp, between, image_in, stamp, visibility_of

Frame = tuple[np.ndarray, np.ndarray]
"""An RGB image, and a grey mask that is white on the objects."""
BLURRING = 0.04
"""In frame heights."""
WHOLE_SCENE: CameraTransform = (1, 0, 0)


def render_frames(
    solution: Solution, folder: Path, size: Size, times: np.ndarray, labels: bool = False
) -> Iterator[Frame]:
    """Draw the plan at `times`. `folder` holds the images that it names.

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
    poses = poses_of(solution, size, times)
    actors = [Actor(solution, layer, poses[layer.name], folder, size, times) for layer in solution.plan.layers]
    lenses = camera_transforms(solution, size, times)
    still = [actor.still() for actor in actors]
    orders = solution.order(times).tolist()
    occlusions = solution.occlusions(times)
    visibility = cache(lambda name: visibility_of(name, folder, size))
    stamps: list[list[list[Stamp]]] = [[]] * len(actors)
    for frame, backdrop in enumerate(_backdrops(solution, actors, folder, size, times)):
        lens = lenses[frame]
        for number, actor in enumerate(actors):
            if not (still[number][frame] and lens == lenses[frame - 1]):
                occluders = [name for name, hides in occlusions[actor.layer.name].items() if hides[frame]]
                clear = [filmed(visibility(name), lens) for name in occluders]
                stamps[number] = [_stamps(part, lens, clear, size) for part in actor.placed(frame)]
        image = filmed(backdrop, lens)
        mask = np.zeros(size[::-1], np.uint8)
        for shadows, _, _ in stamps:
            for shadow in shadows:
                shadow.cover(image)
        for number in orders[frame]:
            _, bodies, strings = stamps[number]
            for body in bodies:
                body.cover(image)
                body.mark(mask, min(number + 1, 255) if labels else 255)
            for string in strings:
                string.cover(image)
        yield image, mask


def _backdrops(
    solution: Solution, actors: list[Actor], folder: Path, size: Size, times: np.ndarray
) -> Iterator[np.ndarray]:
    """The background in each frame, with the photo's ground around the objects that have not left it."""
    names = [background.image for background in solution.plan.backgrounds]
    load = lru_cache(2)(lambda name: resized(image_in(folder, name, 3), size))
    stages = between(solution.plan.backgrounds, times)
    as_at_first = np.interp(stages, range(len(names)), [name == names[0] for name in names]).tolist()
    shown = None
    image = load(names[0])
    for frame, stage in enumerate(stages.tolist()):
        first = names[int(stage)]
        last = names[int(np.ceil(stage))]
        share = stage % 1 * (first != last)
        homes = [actor.at_home[frame] * as_at_first[frame] for actor in actors]
        if shown != (shown := (first, last, share, homes)):
            image = cv2.addWeighted(load(first), 1 - share, load(last), share, 0) if share else load(first).copy()
            for actor, at_home in zip(actors, homes, strict=True):
                if at_home and (ground := actor.home(at_home)):
                    ground.cover(image)
        yield image


def filmed(image: np.ndarray, lens: CameraTransform) -> np.ndarray:
    if lens == WHOLE_SCENE:
        return image.copy()
    zoom, x, y = lens
    matrix = np.array([[zoom, 0, x + (zoom - 1) / 2], [0, zoom, y + (zoom - 1) / 2]])
    size = size_of(image)
    shown = cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    across, down = (
        np.maximum(np.abs(np.arange(side) + 0.5 - shift - zoom * side / 2) - zoom * side / 2, 0)
        for side, shift in zip(size, (x, y), strict=True)
    )
    if max(across.max(), down.max()) < 1:
        return shown
    # Beyond its edge the image fades into a blur of that edge. A mirror image would show objects twice.
    small = cv2.blur(resized(shown, (size[0] // 8 + 1, size[1] // 8 + 1)), (7, 7), borderType=cv2.BORDER_REPLICATE)
    share = np.minimum(np.maximum(across, down[:, None]) / (BLURRING * size[1]), 1).astype(np.float32)
    return cv2.blendLinear(cv2.resize(small, size), shown, share, 1 - share)


def _stamps(placed: list[Placed], lens: CameraTransform, visibilities: list[np.ndarray], size: Size) -> list[Stamp]:
    zoom = lens[0]
    stamps = []
    for one in placed:
        if lens != WHOLE_SCENE:
            sweep = one.sweep[0] * zoom, one.sweep[1] * zoom, one.sweep[2]
            one = Placed(one.sprite, one.centre * zoom + lens[1:], one.linear * zoom, one.opacity, sweep)
        if laid := stamp(one, size):
            stamps.append(reduce(Stamp.occluded, visibilities, laid))
    return stamps
