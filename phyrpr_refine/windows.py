"""A clip of any length, made in overlapping windows by any engine that takes a first frame, a draft and a mask.

Frames are bytes, shaped (frames, height, width, 3), and masks are (frames, height, width). All that passes from a
window to the next is its `tail`, so a window can be checked, retried or resumed alone.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .base import RefineError

MAX_GAIN = 1.25
"""A greater difference in contrast is one of content, and not a drift."""
NOISE_LEVELS = 16.0
"""Added to each standard deviation, so that a flat image has a gain of 1."""
INLIERS = 0.75
"""The share of pixels that colours are matched on. The rest may show a shadow that the model has rightly moved."""
SAMPLES = 100_000


@dataclass(frozen=True)
class Window:
    start: int
    stop: int
    overlap: int
    """How many of its last frames the next window makes again. 0 for the last."""

    @property
    def frames(self) -> int:
        return self.stop - self.start

    @property
    def final(self) -> int:
        """How many of its frames go into the clip as they are. The rest are its tail."""
        return self.frames - self.overlap


def split_windows(frames: int, max_frames: int, stride: int, overlap: int | None = None) -> list[Window]:
    """The fewest windows that cover a clip, as alike in length as they can be.

    Each is one frame more than a multiple of `stride`, and so is the last if `frames` is. By default they overlap by
    two latent frames, which carry over speed as well as position.
    """
    overlap = stride + 1 if overlap is None else overlap
    if frames < 1:
        raise RefineError(f"A clip needs at least one frame, and this has {frames}.")
    if frames <= max_frames:
        return [Window(0, frames, 0)]
    longest = (max_frames - overlap) // stride
    if overlap < 1 or (overlap - 1) % stride or longest < 1:
        raise RefineError(
            f"Windows of {max_frames} frames cannot overlap by {overlap}: it must be one more than a multiple of "
            f"{stride}, and leave {stride} new frames."
        )
    strides = math.ceil((frames - overlap) / stride)
    count = math.ceil(strides / longest)
    starts = [stride * math.ceil(n * strides / count) for n in range(count)]
    windows = [Window(start, following + overlap, overlap) for start, following in pairwise(starts)]
    return [*windows, Window(starts[-1], frames, 0)]


def continue_draft(draft: np.ndarray, tail: np.ndarray | None) -> np.ndarray:
    """A window's draft, beginning with the tail of the window before. Its first frame is the engine's first frame."""
    return draft if tail is None else np.concatenate([tail, draft[len(tail) :]])


def join_window(
    window: Window, made: np.ndarray, draft: np.ndarray, mask: np.ndarray, tail: np.ndarray | None
) -> np.ndarray:
    """What the engine `made`, corrected in colour and faded in from `tail`. A clip's only window is left as it is.

    The correction runs evenly from the colours of the tail to those of the draft's background at the window's end.
    To match each window only to the one before would pass every drift on.
    """
    if len(made) != window.frames or made.shape != draft.shape:
        raise RefineError(f"A window of {window.frames} frames, drafted as {draft.shape}, came back as {made.shape}.")
    if tail is None and not window.overlap:
        return made
    shared = 0 if tail is None else len(tail)
    ending = slice(-max(shared, window.overlap), None)
    background = mask[ending] == 0
    if background.mean() < 0.1:
        background = np.ones_like(background)
    last = _colour_match(made[ending][background], draft[ending][background])
    first = np.array([np.ones(3), np.zeros(3)]) if tail is None else _colour_match(made[:shared], tail)
    begins = max(shared - 1, 0)
    ends = max(window.final if window.overlap else window.frames - 1, begins + 1)
    joined = np.empty_like(made)
    for index, frame in enumerate(made):
        gain, offset = first + (last - first) * np.interp(index, (begins, ends), (0, 1))
        table = (np.arange(256)[:, None] * gain + offset).round().clip(0, 255).astype(np.uint8)
        joined[index] = table[frame, np.arange(3)]
    if tail is not None:
        joined[:shared] = crossfade(tail, joined[:shared]).round()
    return joined


def crossfade(tail: np.ndarray, head: np.ndarray) -> np.ndarray:
    """From `tail` to `head` along the first axis, in floats. It serves samples of sound as well as frames."""
    shares = np.linspace(0, 1, len(tail), endpoint=False, dtype=np.float32).reshape(-1, *[1] * (tail.ndim - 1))
    return (1 - shares) * tail + shares * head


def refine_windows(
    windows: list[Window],
    draft_of: Callable[[Window], tuple[np.ndarray, np.ndarray]],
    engine: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Iterator[np.ndarray]:
    """The clip, a window at a time. `draft_of` gives a window's draft and mask, and `engine` refines them."""
    tail = None
    for window in windows:
        draft, mask = draft_of(window)
        made = engine(continue_draft(draft, tail), mask)
        joined = join_window(window, made, draft, mask, tail)
        tail = joined[window.final :].copy()
        yield joined[: window.final]


def _colour_match(pixels: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The gain and the offset of each channel that give `pixels` the mean and the contrast of `target`."""
    step = pixels.size // (3 * SAMPLES) + 1
    pixels = pixels.reshape(-1, 3)[::step]
    target = target.reshape(-1, 3)[::step]
    change = target.astype(np.int16) - pixels
    unusual = np.abs(change - np.median(change, 0)).max(1)
    inliers = unusual <= np.quantile(unusual, INLIERS)
    pixels = pixels[inliers]
    target = target[inliers]
    gain = np.clip((target.std(0) + NOISE_LEVELS) / (pixels.std(0) + NOISE_LEVELS), 1 / MAX_GAIN, MAX_GAIN)
    return np.array([gain, target.mean(0) - gain * pixels.mean(0)])
