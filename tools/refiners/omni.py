"""Refining with Gemini Omni. It takes no mask and allows no injection, so only the checks show if the motion held."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from ...prompts import prompt
from ..errors import InputError
from ..motion import solve
from ..render.compositor import render_frames
from ..render.video import encode_video, read_video, with_sound
from ..vision.images import Size, encode, resized, size_of
from ..workspace.accessors import image_of, plan_of
from ..workspace.artifacts import Draft, Keyframe, Refined
from ..workspace.services import CannotRefineError, ClipOrder, OmniAccess
from ..workspace.store import Workspace
from ..workspace.verdict import Check, failures
from .injection import clip_of, digest
from .refiner import Clip, Cost, Refiner, RefineRequest, Retry, WindowCheck, stored_video
from .windowed import retimed

NAME, MODEL = "omni", "gemini-omni-1.2-flash"
SIZE, FPS, SHORTEST, LONGEST = (1280, 720), 24, 3, 15
LONGEST_FROM_FRAMES = 10
TOKENS_A_SECOND = 5792
"""Of video at 720p."""
NO_KEY = "Gemini Omni needs a key in GEMINI_API_KEY"
NO_UPLOADS = "Gemini Omni takes no uploaded video in this region, so it works from the first and last frames and words."
STRETCHES, MOST_OBJECTS = 5, 4
CORRECTIONS = {
    "path": "{} must keep exactly to its path",
    "slowed": "{} must move at its full speed, with no slow motion",
    "timing": "{} must reach each place at exactly the given time",
    "events": "{} must do all that it does in the given video, in the same order",
    "frozen": "{} must keep moving, and not freeze",
    "return": "{} must not go back to where it began",
    "turn": "{} must turn exactly as given",
    "size": "{} must keep its given size",
    "shape": "{} must keep its shape, and not bend",
    "copy": "{} must be there only once, and leave nothing behind where it began",
    "vanished": "{} must stay in sight",
    "unverified": "{} must stay in sight, and keep its look",
    "lingers": "{} must leave when it is meant to",
    "recoloured": "{} must keep its colour",
    "camera": "the camera must add no movement of its own: no drift, pan, zoom or shake",
    "cut": "there must be no cut and no change of angle at any time",
    "scene": "the setting must stay the one that is given",
    "flash": "the light must stay steady, with no flashes",
    "burnout": "the exposure must stay steady",
    "colour": "the colours must not drift",
    "length": "the shot must last its full length",
    "pasted": "what moves must be redrawn with real light, shadow and blur, so that it does not look pasted on",
}
"""For each check, what to ask for. A video model is better told what to do than what went wrong."""


@dataclass(frozen=True)
class Letterbox:
    """The run's clip inside the model's: between black bars, and with its last frame held to a whole second."""

    clip: Clip

    @property
    def seconds(self) -> int:
        return max(SHORTEST, math.ceil(self.clip.seconds - 1e-6))

    @property
    def outer(self) -> Size:
        return SIZE if self.clip.size[0] >= self.clip.size[1] else (SIZE[1], SIZE[0])

    @property
    def inner(self) -> Size:
        width, height = np.multiply(self.clip.size, min(np.divide(self.outer, self.clip.size)))
        return 2 * round(width / 2), 2 * round(height / 2)

    def padded(self, image: np.ndarray) -> np.ndarray:
        across, down = np.subtract(self.outer, self.inner) // 2
        return np.pad(resized(image, self.inner), ((down, down), (across, across), (0, 0)))

    def unpadded(self, frame: np.ndarray) -> np.ndarray:
        width, height = size_of(frame)
        bars = (1 - np.divide(self.inner, self.outer)) / 2
        across, down = np.round(bars * (width, height)).astype(int)
        return frame[down : height - down, across : width - across]

    def order(self, words: str, ends: list[np.ndarray]) -> ClipOrder:
        ratio = "16:9" if self.outer[0] > self.outer[1] else "9:16"
        images = [encode(self.padded(p)) for p in ends]
        return ClipOrder(words, self.seconds, ratio, clip_price(self.seconds), images)


def clip_price(seconds: float) -> float:
    """US dollars at 720p, with the draft that is sent counted at as many tokens as the answer."""
    from genai_prices import Usage, calc_price

    tokens = round(seconds * TOKENS_A_SECOND)
    usage = Usage(input_tokens=tokens, output_tokens=tokens, output_video_tokens=tokens)
    return float(calc_price(usage, MODEL, provider_id="google").total_price)


def _why_not(ws: Workspace) -> str | None:
    if not (omni := ws.services.omni):
        return NO_KEY
    if (seconds := clip_of(ws).seconds) > LONGEST:
        return f"Gemini Omni makes at most {LONGEST} s, and this video lasts {seconds:g} s"
    return omni.refusal


def _cost(ws: Workspace) -> Cost:
    return Cost(NAME, MODEL, 0, 0, (60, 300), clip_price(Letterbox(clip_of(ws)).seconds))


def _run(ws: Workspace, draft: Draft, request: RefineRequest, _: WindowCheck | None) -> Refined:
    omni = _access(ws)
    box = Letterbox(clip_of(ws))
    solution = solve(plan_of(ws, draft))
    values = {"scene": request.prompt, "bars": box.inner != box.outer, "corrections": corrections(ws)}
    attempt = [draft.id, ws.attempt(Refined), request.seed]
    answer = None

    def drawn(times: np.ndarray) -> Iterator[np.ndarray]:
        return (image for image, _ in render_frames(solution, ws.root, box.inner, times))

    def video() -> bytes:
        times = np.minimum(np.arange(box.seconds * FPS) / FPS, box.clip.seconds)
        return encode_video(map(box.padded, drawn(times)), box.outer, FPS)

    if omni.takes_video:
        answer = _filmed(ws, replace(box.order(prompt("omni_edit", **values), []), video=video), attempt)
        if not answer:
            omni.takes_video = False
            ws.services.note(NO_UPLOADS)
    if not answer:
        words = prompt("omni_frames", motions=timed_words(ws, draft, box.inner, box.outer, box.seconds), **values)
        answer = _filmed(ws, box.order(words, list(drawn(np.array([0, box.clip.seconds])))), attempt)
    made_by = {"refiner": NAME, "model": MODEL, "preset": NAME, "prompt": request.prompt, "seed": request.seed}
    return Refined.model_validate(_brought_back(ws, box, answer) | made_by | vars(box.clip))


def _restore(ws: Workspace, refined: Refined) -> None:
    """From the model's answers that the run has kept. Named by its content, the right one comes back under its name."""
    for answer in ws.root.glob("cache/omni-*.mp4"):
        if not ws.is_intact(refined.video):
            with suppress(InputError):
                _brought_back(ws, Letterbox(clip_of(ws)), ws.path(f"cache/{answer.name}").read_bytes())


def unplanned_video(ws: Workspace, text: str) -> Path:
    """What the same model makes of the first keyframe and the user's words alone, for comparison."""
    box = Letterbox(clip_of(ws))
    first = ws.need(Keyframe)
    words = prompt("omni_frames", scene=text, motions=[], bars=box.inner != box.outer, corrections=[])
    answer = _filmed(ws, box.order(words, [image_of(ws, first, detail=True)]), [first.id])
    return ws.path(_brought_back(ws, box, answer)["video"])


def _access(ws: Workspace) -> OmniAccess:
    if not ws.services.omni:
        raise CannotRefineError(NO_KEY)
    return ws.services.omni


def _filmed(ws: Workspace, order: ClipOrder, inputs: list[object]) -> bytes:
    """Empty where uploaded video is barred."""
    omni = _access(ws)
    assert omni.film
    try:
        if order.ends and order.seconds > LONGEST_FROM_FRAMES:
            raise CannotRefineError(
                f"Gemini Omni makes at most {LONGEST_FROM_FRAMES} s from frames, and this video needs {order.seconds} s"
            )
        return omni.film(order, ws.path(f"cache/omni-{digest([order.words, *inputs])}.json")) or b""
    except CannotRefineError as refusal:
        omni.refusal = str(refusal)
        raise


def _brought_back(ws: Workspace, box: Letterbox, answer: bytes) -> dict[str, str]:
    """The files of the model's video at the run's size, rate and length."""
    clip = box.clip
    with ws.scratch() as file:
        file.write_bytes(answer)
        try:
            timed = [(t, resized(box.unpadded(frame), min(clip.size, box.inner))) for t, frame in read_video(file)]
        except InputError:
            timed = []
        if len(timed) < 2:
            raise InputError(f"{MODEL} sent a file that is no video. Try again with another seed.")
        fps = (len(timed) - 1) / timed[-1][0]
        times = np.arange(clip.frames) / clip.fps
        # A video that comes back short stays short, so that the checks see it.
        times = np.minimum(times[times < timed[-1][0] + 2 / fps], timed[-1][0])
        frames = retimed([frame for _, frame in timed], fps, times)
        silent = encode_video((resized(frame, clip.size) for frame in frames), clip.size, clip.fps)
        video = with_sound(silent, file, len(times) / clip.fps)
    return stored_video(ws, video, len(times))


def _retry(refined: Refined, faults: set[str]) -> Retry:
    return ["ask again, with that put into words"], {"prompt": refined.prompt, "seed": refined.seed + 1}


OMNI = Refiner(
    name=NAME,
    label="Gemini Omni",
    hosted=lambda services: True,
    paid=True,
    controls=("prompt", "seed"),
    why_not=_why_not,
    cost=_cost,
    run=_run,
    retry=_retry,
    journal="cache/omni-*.json",
    restore=_restore,
)


def corrections(ws: Workspace) -> list[str]:
    """For all that this turn's attempts got wrong, so that mending one fault does not bring back another."""
    faults = (fault for one in ws.rejected.get("refined", []) for fault in failures(ws.verdict(one) or []))
    return list(dict.fromkeys(map(_correction, faults)))


def _correction(fault: Check) -> str:
    if not (words := CORRECTIONS.get(fault.name)):
        return f"Avoid this: {fault.detail}"
    words = words.format(_spoken(fault.object))
    return f"{words[0].upper()}{words[1:]}."


def _spoken(name: str | None) -> str:
    """Names such as object1 mean nothing to a model."""
    return f"the {name.replace('_', ' ')}" if name and not re.fullmatch(r"(object|other)\d+", name) else "what moves"


def timed_words(ws: Workspace, draft: Draft, inner: Size, outer: Size, seconds: int) -> list[str]:
    """Where the objects that go furthest are at each time, in a frame `outer` that shows the draft at `inner`."""
    tracks = defaultdict(list)
    for row in csv.DictReader(ws.path(draft.tracks).read_text("utf-8").splitlines()):
        tracks[row["object"]].append([float(row["x"]), float(row["y"])])
    positions = {name: 50 + 100 * (np.divide(rows, draft.size) - 0.5) * inner / outer for name, rows in tracks.items()}
    reach = {name: np.ptp(rows, axis=0).max() for name, rows in positions.items()}
    frames = np.unique(np.linspace(0, draft.frames - 1, STRETCHES + 1).round().astype(int))
    lines = []
    for name in sorted((name for name in reach if reach[name] >= 1), key=lambda name: -reach[name])[:MOST_OBJECTS]:
        at = [f"{x:.0f}% across, {y:.0f}% down" for x, y in positions[name]]
        moves = [f"[{a / draft.fps:.2g}-{b / draft.fps:.2g}s] to {at[b]}" for a, b in pairwise(frames)]
        lines.append(f"From {at[0]}, {_spoken(name)} goes {'; '.join(moves)}.")
    end = (draft.frames - 1) / draft.fps
    return [*lines, f"It reaches the last frame at {end:g}s{', and then all is still' if end < seconds else ''}."]
