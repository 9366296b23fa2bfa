"""Running a job on a clip of any length and rate, in overlapping windows. Only a window or two are ever in memory."""

import gc
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile

import cv2
import numpy as np

from phyrpr_refine import Sound
from phyrpr_refine.selection import Choice
from phyrpr_refine.windows import Window, continue_draft, crossfade, join_window, split_windows

from ..errors import InputError
from ..render.video import encode_lossless, encode_video, read_video, with_samples
from ..vision.images import resized, size_like
from ..workspace.files import write_whole
from ..workspace.services import Progress
from ..workspace.store import MAX_ATTEMPTS
from .refiner import Clip, RemoteChoice, Scaffold, Span, VideoJob, explained

SEEDS_PER_WINDOW = 100
"""The same noise in every window would repeat its details."""
NEAR = 0.02
"""Within this share of a frame's time, the frame itself is shown."""
UNLIKE = 40
"""Levels by which two pixels differ if they show different objects."""

Sampled = tuple[np.ndarray, Sound | None]
Review = Callable[[VideoJob, Path, Span], tuple[int, VideoJob]]
"""Given a window's job, video and times, counts its faults, and gives the job to try if there are any."""


@dataclass
class Findings:
    """What a job has besides frames. It is whole once the last frame has been read."""

    sound: Sound | None = None
    failed_windows: int = 0
    """Those that failed every try, and of which the best was kept."""

    def add_sound(self, sound: Sound, seconds: float) -> None:
        """It begins at `seconds`, and fades in over what is there."""
        if self.sound:
            kept, tail = np.split(self.sound.samples, [round(seconds * sound.rate)])
            head, rest = np.split(sound.samples, [len(tail)])
            sound = Sound(np.concatenate([kept, crossfade(tail, head), rest]), sound.rate)
        self.sound = sound


def model_clip(choice: Choice, clip: Clip) -> Clip:
    """What the model makes for `clip`: at another rate than its own, objects would move at the wrong pace for it."""
    backbone = choice.preset.backbone
    frames = math.ceil((clip.frames - 1) * backbone.fps / clip.fps) + 1
    return Clip(size_like(clip.size, choice.area, backbone.multiple), backbone.fps, frames)


def windows_of(choice: Choice, clip: Clip) -> list[Window]:
    backbone = choice.preset.backbone
    frames = backbone.working_frames(model_clip(choice, clip).frames)
    return split_windows(frames, backbone.max_frames, backbone.stride)


def run_job(
    job: VideoJob,
    scaffold: Scaffold,
    keyframes: dict[float, np.ndarray],
    stem: Path,
    progress: Progress,
    review: Review | None = None,
    findings: Findings | None = None,
) -> Iterator[np.ndarray]:
    """The clip's frames. `keyframes` are by their times.

    The same job goes on from the files that are named after `stem`. `discard` them once the video is safe.
    """
    clip = job.clip
    made = model_clip(job.choice, clip)
    windows = windows_of(job.choice, clip)
    images = {min(round(t * made.fps), made.frames - 1): image for t, image in keyframes.items()}
    findings = findings or Findings()

    def best_try(number: int, window: Window, tail: np.ndarray | None) -> Sampled:
        def report(what: str, done: int, total: int) -> None:
            progress(f"window {number + 1} of {len(windows)}: {what}" if len(windows) > 1 else what, done, total)

        task = replace(job, seed=job.seed + number * SEEDS_PER_WINDOW)
        times = np.arange(window.start, window.stop) / made.fps
        given = {n - window.start: image for n, image in images.items() if window.start <= n < window.stop}
        given |= {} if tail is None else {0: tail[0]}
        tries = []
        for attempt in range(MAX_ATTEMPTS):
            file = stem.with_name(f"{stem.name}-{number}-{attempt}")
            if not (result := _read(file, window)):
                draft, objects = scaffold(made.size, times)
                frames, sound = _sample(task, continue_draft(draft, tail), objects, given, file, report)
                if len(windows) == 1:
                    return frames, sound  # It is the whole video, which is checked and kept as such.
                # A method that is shown no draft has no colours to return to.
                result = join_window(window, frames, draft if job.method.reads_draft else frames, objects, tail), sound
                _write(file, *result, made.fps)
            if not review:
                return result
            report("checking", 0, 0)
            faults, task = review(task, file.with_suffix(".mp4"), (float(times[0]), float(times[-1])))
            if not faults:
                return result
            tries = [min([(faults, result), *tries], key=lambda one: one[0])]
        findings.failed_windows += 1
        return tries[0][1]

    def joined() -> Iterator[np.ndarray]:
        tail = None
        for number, window in enumerate(windows):
            frames, sound = best_try(number, window, tail)
            tail = frames[window.final :].copy()
            if sound:
                findings.add_sound(sound, window.start / made.fps)
            if clip.fps != made.fps:
                progress(f"interpolating the model's {made.fps} fps to {clip.fps}", 0, 0)
            yield from (resized(frame, clip.size) for frame in frames[: window.final])
            # HTTP responses sit in reference cycles, and the command line seldom collects.
            gc.collect()

    return retimed(joined(), made.fps, np.arange(clip.frames) / clip.fps)


def finished_video(frames: Iterator[np.ndarray], clip: Clip, findings: Findings) -> bytes:
    video = encode_video(frames, clip.size, clip.fps)
    if not (sound := findings.sound):
        return video
    return with_samples(video, sound.samples[: round(clip.frames / clip.fps * sound.rate)], sound.rate)


def discard(stem: Path) -> None:
    for file in stem.parent.glob(f"{stem.name}-*"):
        file.unlink()


def _sample(
    job: VideoJob, video: np.ndarray, objects: np.ndarray, images: dict[int, np.ndarray], file: Path, progress: Progress
) -> Sampled:
    """One window, at the model's size and rate. What would be slow to make again is kept in `file`, plus a suffix."""
    choice = job.choice
    if isinstance(choice, RemoteChoice):
        return choice.sample(job, video, objects, images[0], file, progress), None

    from phyrpr_refine.loader import load, quiet_libraries

    from ..vision.segmentation import sam

    sam.release()
    quiet_libraries()
    progress(f"{'downloading' if choice.download_gb else 'loading'} {choice.name}", 0, 0)
    sounds: list[Sound] = []
    with explained():
        model = load(choice)
        progress("encoding the draft", 0, 0)
        frames = model.refine(
            choice,
            video,
            objects > 0,
            job.prompt,
            objects=None if objects.dtype == bool else objects,
            keyframes=images,
            method=job.method,
            seed=job.seed,
            latents_file=file.with_suffix(".safetensors"),
            on_step=partial(progress, "refining"),
            on_sound=sounds.append,
            note=lambda text: progress(text, 0, 0),
        )
    return frames, sounds[-1] if sounds else None


def _write(file: Path, frames: np.ndarray, sound: Sound | None, fps: int) -> None:
    if sound:
        content = BytesIO()
        np.savez(content, samples=sound.samples, rate=sound.rate)
        write_whole(file.with_suffix(".npz"), content.getvalue())
    write_whole(file.with_suffix(".mp4"), encode_lossless(frames, fps))


def _read(file: Path, window: Window) -> Sampled | None:
    """None if the window is missing or damaged."""
    with suppress(InputError, ValueError, EOFError, BadZipFile):
        frames = np.stack([frame for _, frame in read_video(file.with_suffix(".mp4"))])
        if len(frames) != window.frames:
            return None
        if not file.with_suffix(".npz").exists():
            return frames, None
        with np.load(file.with_suffix(".npz")) as saved:
            return frames, Sound(saved["samples"], int(saved["rate"]))
    return None


def retimed(frames: Iterable[np.ndarray], fps: float, times: Iterable[float]) -> Iterator[np.ndarray]:
    """The images at rising `times`, in seconds. Frames are read only as they are needed."""
    numbered = enumerate(frames)
    index, after = next(numbered)
    before = after
    for time in times:
        while index < time * fps - NEAR and (following := next(numbered, None)):
            before = after
            index, after = following
        share = time * fps - index + 1
        yield after if share > 1 - NEAR else before if share < NEAR else _between(before, after, share)


def _between(before: np.ndarray, after: np.ndarray, share: float) -> np.ndarray:
    """Objects are moved along their optical flow."""
    early, early_shows = _moved(before, after, share)
    late, late_shows = _moved(after, before, 1 - share)
    # What a moving object uncovers shows in only one of the two.
    weight = np.where(early_shows == late_shows, share, late_shows).astype(np.float32)
    image = cv2.blendLinear(early, late, 1 - weight, weight)
    # In a patch of change that the flow has not explained an object would show twice, so there it is not moved.
    changed, left = (cv2.absdiff(a, b).max(2) > UNLIKE for a, b in [(before, after), (early, late)])
    _, patches = cv2.connectedComponents(cv2.dilate((changed | left).astype(np.uint8), np.ones((15, 15), np.uint8)))
    unexplained = np.bincount(patches.ravel(), left.ravel()) > np.bincount(patches.ravel(), changed.ravel()) / 2
    lost = np.take(unexplained, patches.astype(int)) & (patches > 0)
    return np.where(lost[..., None], after if share > 0.5 else before, image)


def _moved(image: np.ndarray, toward: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    """`image` a share of the way to `toward`, and where any of it arrives."""
    height, width = image.shape[:2]
    # The flow needs a few patches in each direction.
    greys = [cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (image, toward)]
    first, second = (np.pad(grey, ((0, max(0, 64 - height)), (0, max(0, 64 - width))), "edge") for grey in greys)
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(first, second, np.empty(0))
    steps = share * flow[:height, :width]
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height)))
    # Where two pixels arrive together the faster is written last, as what moves is usually in front.
    order = np.argsort((4 * np.hypot(steps[..., 0], steps[..., 1])).astype(np.uint16), axis=None, kind="stable")
    x, y = np.clip(np.rint(grid + steps), 0, (width - 1, height - 1)).astype(int).reshape(-1, 2)[order].T
    arrived = steps.copy()
    shows = np.zeros((height, width), bool)
    arrived[y, x] = steps.reshape(-1, 2)[order]
    shows[y, x] = True
    source = (grid - arrived).astype(np.float32)
    return cv2.remap(image, source[..., 0], source[..., 1], cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE), shows
