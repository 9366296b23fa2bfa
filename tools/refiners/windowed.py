"""Running a job on a clip of any length and rate, in overlapping windows. Only a window or two are ever in memory."""

import gc
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile

import cv2
import numpy as np

from phyrpr_refine import Sound
from phyrpr_refine.windows import Window, continue_draft, crossfade, join_window

from ..errors import InputError
from ..render.video import encode_lossless, encode_video, read_video, with_samples
from ..vision.images import resized
from ..workspace.files import write_whole
from ..workspace.services import Progress
from ..workspace.store import MAX_ATTEMPTS
from .video_model import Clip, Scaffold, VideoJob, model_clip, sample, windows_of

SEEDS_PER_WINDOW = 100
"""The same noise in every window would repeat its details."""
NEAR = 0.02
"""Within this share of a frame's time, the frame itself is shown."""
UNLIKE = 40
"""Levels by which two pixels differ if they show different objects."""

Review = Callable[[VideoJob, Path, tuple[float, float]], tuple[int, VideoJob]]
"""Given a window's job, video and times, counts its faults, and gives the job to try if there are any."""


@dataclass
class Findings:
    """What a job has besides frames. It is whole once the last frame has been read."""

    sounds: list[Sound] = field(default_factory=list)
    """In order, without overlap."""
    failed_windows: int = 0
    """Those that failed every try, and of which the best was kept."""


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
    images = {min(round(t * made.fps), made.frames - 1): image for t, image in keyframes.items()}
    task = _Task(job, made, scaffold, images, stem, progress, review, findings or Findings())
    times = np.arange(clip.frames) / clip.fps
    before: list[np.ndarray] = []
    for window, frames in task.finished_windows():
        # With the last frame of the window before, for the times between the two.
        frames = [*before, *(resized(frame, clip.size) for frame in frames)]
        start = (window.start - len(before)) / made.fps
        end = start + (len(frames) - 1) / made.fps if window.overlap else math.inf
        if clip.fps != made.fps:
            progress(f"interpolating the model's {made.fps} fps to {clip.fps}", 0, 0)
        for time in times[times <= end]:
            yield from retimed(frames, made.fps, [time - start])
        times = times[times > end]
        before = [frames[-1].copy()]


def finished_video(frames: Iterator[np.ndarray], clip: Clip, findings: Findings) -> bytes:
    video = encode_video(frames, clip.size, clip.fps)
    if not findings.sounds:
        return video
    rate = findings.sounds[0].rate
    samples = np.concatenate([sound.samples for sound in findings.sounds])
    return with_samples(video, samples[: round(clip.frames / clip.fps * rate)], rate)


def discard(stem: Path) -> None:
    for file in stem.parent.glob(f"{stem.name}-*"):
        file.unlink()


@dataclass
class _Task:
    job: VideoJob
    made: Clip
    scaffold: Scaffold
    images: dict[int, np.ndarray]
    stem: Path
    progress: Progress
    review: Review | None
    findings: Findings

    def finished_windows(self) -> Iterator[tuple[Window, np.ndarray]]:
        """Each window, and the frames that it adds to the clip."""
        windows = windows_of(self.job.choice, self.made)
        if len(windows) == 1:
            frames, sound = self._sampled(self.job, windows[0], None, self._file("0"), self.progress)
            self.findings.sounds += [sound] if sound else []
            yield windows[0], frames
            return
        tail = None
        sound_tail = None
        for number, window in enumerate(windows):
            frames, sound = self._best_try(number, window, tail, f"window {number + 1} of {len(windows)}")
            tail = frames[window.final :].copy()
            if sound:
                sound_tail = self._keep_sound(sound, window, sound_tail)
            yield window, frames[: window.final]
            # HTTP responses sit in reference cycles, and the command line seldom collects.
            gc.collect()

    def _best_try(
        self, number: int, window: Window, tail: np.ndarray | None, label: str
    ) -> tuple[np.ndarray, Sound | None]:
        def progress(what: str, done: int, total: int) -> None:
            self.progress(f"{label}: {what}", done, total)

        job = replace(self.job, seed=self.job.seed + number * SEEDS_PER_WINDOW)
        span = window.start / self.made.fps, (window.stop - 1) / self.made.fps
        best = None
        for attempt in range(MAX_ATTEMPTS):
            file = self._file(f"{number}-{attempt}")
            result = _read(file, window)
            if not result:
                result = self._sampled(job, window, tail, file, progress)
                _write(file, *result, self.made.fps)
            if not self.review:
                return result
            progress("checking", 0, 0)
            faults, job = self.review(job, file.with_suffix(".mp4"), span)
            if not faults:
                return result
            if not best or faults <= best[0]:
                best = faults, result
        assert best
        self.findings.failed_windows += 1
        return best[1]

    def _sampled(
        self, job: VideoJob, window: Window, tail: np.ndarray | None, file: Path, progress: Progress
    ) -> tuple[np.ndarray, Sound | None]:
        draft, objects = self.scaffold(self.made.size, np.arange(window.start, window.stop) / self.made.fps)
        images = {n - window.start: image for n, image in self.images.items() if window.start <= n < window.stop}
        if tail is not None:
            images[0] = tail[0]
        frames, sound = sample(job, continue_draft(draft, tail), objects, images, file, progress)
        # A method that is shown no draft has no colours to return to.
        return join_window(window, frames, draft if job.method.reads_draft else frames, objects, tail), sound

    def _keep_sound(self, sound: Sound, window: Window, tail: np.ndarray | None) -> np.ndarray:
        samples = sound.samples.copy()
        if tail is not None:
            samples[: len(tail)] = crossfade(tail, samples[: len(tail)])
        final = round(window.final / self.made.fps * sound.rate)
        self.findings.sounds.append(Sound(samples[:final], sound.rate))
        return samples[final:]

    def _file(self, name: str) -> Path:
        return self.stem.with_name(f"{self.stem.name}-{name}")


def _write(file: Path, frames: np.ndarray, sound: Sound | None, fps: int) -> None:
    if sound:
        content = BytesIO()
        np.savez(content, samples=sound.samples, rate=sound.rate)
        write_whole(file.with_suffix(".npz"), content.getvalue())
    write_whole(file.with_suffix(".mp4"), encode_lossless(frames, fps))


def _read(file: Path, window: Window) -> tuple[np.ndarray, Sound | None] | None:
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


def retimed(frames: Sequence[np.ndarray], fps: float, times: Iterable[float]) -> list[np.ndarray]:
    """The images at `times`, in seconds. Between two frames, objects are moved along their optical flow."""
    images = []
    for time in times:
        position = min(max(time * fps, 0), len(frames) - 1)
        if abs(position - round(position)) < NEAR:
            images.append(frames[round(position)])
            continue
        before = frames[math.floor(position)]
        after = frames[math.ceil(position)]
        share = position % 1
        early, early_shows = _moved(before, after, share)
        late, late_shows = _moved(after, before, 1 - share)
        # What a moving object uncovers shows in only one of the two.
        weight = np.where(early_shows == late_shows, share, late_shows).astype(np.float32)
        image = cv2.blendLinear(early, late, 1 - weight, weight)
        lost = _lost(_unlike(before, after), _unlike(early, late))
        images.append(np.where(lost[..., None], frames[round(position)], image))
    return images


def _unlike(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return cv2.absdiff(one, other).max(2) > UNLIKE


def _lost(changed: np.ndarray, still_unlike: np.ndarray) -> np.ndarray:
    """The patches of change that the flow has not explained. An object there would show twice, so it is not moved."""
    _, patches = cv2.connectedComponents(
        cv2.dilate((changed | still_unlike).astype(np.uint8), np.ones((15, 15), np.uint8))
    )
    left, whole = (np.bincount(patches.ravel(), marked.ravel()) for marked in (still_unlike, changed))
    return np.take(left > whole / 2, patches.astype(int)) & (patches > 0)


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
