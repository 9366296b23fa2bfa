"""One click or one plain arrow on each everyday photo, graded against the photo's labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from ...tools.checks.mask_quality import Prompt, fault_in_mask
from ...tools.errors import InputError
from ...tools.render.video import read_video
from ...tools.vision.images import encode, open_photo, read_image, size_of
from ...tools.vision.masks import Point, area, at_size, inner_distance, iou
from ...tools.vision.segmentation.appendages import with_appendages
from ...tools.vision.segmentation.sam import encode_image
from ...tools.vision.segmentation.whole_object import confidence_of, object_at
from ...tools.workspace.files import write_whole
from ...tools.workspace.services import Services
from . import Row, Rows, Timer, as_jpeg, draft_of, listed_cases

RIGHT, WRONG = 0.7, 0.5
"""IoUs with the labelled mask."""
CALM, DISTURBED = 0.005, 0.02
"""Shares of the frame, away from the mover's way, that change by more than CHANGED grey levels."""
CHANGED = 30
SMEARED = 0.5
"""Of the detail around a hole. A fill with less is a smear."""
REMOVED = 0.4
"""The share of the photo's difference from the empty scene that may be left."""
VARIED = 30


@dataclass(frozen=True)
class PhotoCase:
    name: str
    photo: np.ndarray
    labels: np.ndarray
    """1 on the target, and more on other objects."""
    tail: Point
    head: Point
    """The tail again, where the photo has no clear path for an arrow."""

    @property
    def target(self) -> np.ndarray:
        return self.labels == 1

    def mirrored(self) -> "PhotoCase":
        tail, head = ((self.photo.shape[1] - 1 - x, y) for x, y in (self.tail, self.head))
        return PhotoCase(self.name, self.photo[:, ::-1].copy(), self.labels[:, ::-1].copy(), tail, head)


def cases_in(data: Path, name: str = "everyday", with_head: bool = True) -> Iterator[PhotoCase]:
    """Cut to even sides, so that a video has the photo's own pixels."""
    folder, cases = listed_cases(data, name)
    for case in cases:
        if case.get("head") or not with_head:
            photo = _even(open_photo(folder / f"{case['name']}.jpg"))
            labels = _even(read_image(folder / f"{case['name']}.mask.png"))
            x, y = case.get("tail", (0, 0))
            head_x, head_y = case.get("head") or (x, y)
            yield PhotoCase(case["name"], photo, labels, (x, y), (head_x, head_y))


def everyday(data: Path, first: int | None = None, stability: bool = False, sheets: Path | None = None) -> Rows:
    """One plain arrow on each photo, graded from the run's videos and exit code alone.

    --stability runs 30 of them again, saved as JPEG and mirrored. --sheets saves three frames of each.
    """

    def measure(case: PhotoCase) -> Row:
        with Timer() as timer:
            frames, masks, exit_code = drafted(case)
        row = graded(case, frames, masks, exit_code)
        _save_sheet(sheets, row["grade"], case, frames)
        return row | {"CPU s": timer.cpu}

    return _with_variants(measure, islice(cases_in(data), first), VARIED * stability)


def clicks(data: Path, first: int | None = None, varied: int = VARIED) -> Rows:
    """What a click takes, and whether its check tells the truth. --varied photos are also mirrored and compressed."""

    def measure(case: PhotoCase) -> Row:
        encoded = encode_image(case.photo, Services.segmenter)
        zoom = len(encoded.picture) / len(case.photo)
        point = case.tail[0] * zoom, case.tail[1] * zoom
        if (mask := object_at(encoded, point)) is None:
            return {"grade": "refused", "IoU": 0.0}
        mask = with_appendages(encoded, mask, point)
        prompt = Prompt(point=point, confidence=confidence_of(encoded, mask))
        failed = fault_in_mask("it", encoded.picture, mask, np.zeros_like(mask), prompt) is not None
        score = iou(at_size(mask, size_of(case.photo)), case.target)
        return {"grade": _grade(score, failed), "IoU": score}

    return _with_variants(measure, islice(cases_in(data, with_head=False), first), varied)


def removal(data: Path, first: int | None = None, sheets: Path | None = None) -> Rows:
    """What an object leaves behind, against a photo of the real empty scene. --sheets saves three frames of each."""
    folder, _ = listed_cases(data, "removal")
    for case in islice(cases_in(folder, with_head=False), first):
        # It is taken by its thickest part, and crosses to the further side.
        width = case.photo.shape[1]
        y, x = divmod(int(inner_distance(case.target).argmax()), width)
        frames, masks, _ = drafted(replace(case, tail=(x, y), head=(2 if x > width / 2 else width - 4, y)))
        empty = _even(open_photo(folder / f"{case.name}.empty.jpg"))
        grade, error = left_behind(frames, masks[-1], case.labels, empty) if frames else ("refused", 1.0)
        _save_sheet(sheets, grade, case, frames)
        yield {"group": "photos", "case": case.name, "grade": grade, "error": error}


def _with_variants(measure: Callable[[PhotoCase], Row], cases: Iterator[PhotoCase], count: int) -> Rows:
    """For the first `count` cases that have an arrow, also whether compression or a mirror changes the grade."""
    left = count
    for case in cases:
        row = {"group": "photos", "case": case.name} | measure(case)
        left -= case.head != case.tail
        is_varied = case.head != case.tail and left >= 0
        variants = {"JPEG differs": replace(case, photo=as_jpeg(case.photo, 80)), "mirror differs": case.mirrored()}
        for column, variant in variants.items() if count else ():
            named = replace(variant, name=f"{case.name}-{column.split()[0]}")
            row[column] = measure(named)["grade"] != row["grade"] if is_varied else None
        yield row


def drafted(case: PhotoCase) -> tuple[list[np.ndarray], list[np.ndarray], int]:
    """The frames, the masks and the exit code of a run. A run that is refused has no frames."""
    with TemporaryDirectory() as folder:
        try:
            outcome = draft_of(case.photo, [",".join(map(str, (*case.tail, *case.head)))], Path(folder), fps=4)
        except InputError:
            return [], [], 2
        if not outcome.video:
            return [], [], outcome.exit_code
        frames, masks = ([one for _, one in read_video(file)] for file in (outcome.video, outcome.run / "mask.mp4"))
    return frames, [mask[..., 0] > 127 for mask in masks], outcome.exit_code


def graded(case: PhotoCase, frames: list[np.ndarray], masks: list[np.ndarray], exit_code: int) -> Row:
    """Right: the whole object and no more ends at the head, at any fair size, and the rest of the scene keeps still."""
    if not frames:
        return {"grade": "refused", "IoU": 0.0, "smeared": None}
    path = np.any([_moved(case, share) for share in np.linspace(0, 1, 24)], axis=0)
    near = _within(path, np.sqrt(area(case.target)) / 2 + 4)
    first, *later = (cv2.blur(frame, (3, 3)) for frame in frames)
    stirred = max(float(((cv2.absdiff(frame, first).max(axis=2) > CHANGED) & ~near).mean()) for frame in later)
    others = masks[0] & ~_within(case.target, 4)
    zooms = np.geomspace(0.7, 1 / 0.7, 15) if case.head[1] != case.tail[1] else [1]
    goals = (_moved(case, 1, zoom) for zoom in zooms)
    arrived = max(iou(masks[-1] & near & (goal | ~others), goal) for goal in goals)
    grade = _grade(arrived, bool(exit_code), stirred)
    return {"grade": grade, "IoU": arrived, "smeared": _is_smeared(case.target, frames, masks[-1])}


def _grade(score: float, failed: bool, stirred: float = 0.0) -> str:
    if score >= RIGHT and stirred <= CALM:
        return "false-alarm" if failed else "right"
    if score < WRONG or stirred > DISTURBED:
        return "wrong-and-said-so" if failed else "silently-wrong"
    return "rough"


def left_behind(
    frames: list[np.ndarray], last_mask: np.ndarray, labels: np.ndarray, empty: np.ndarray
) -> tuple[str, float]:
    """The error is what the last frame keeps of the first one's difference from `empty`, at and near the target."""
    where = _within(labels == 1, np.sqrt(area(labels == 1)) / 4) & ~_within(last_mask | (labels > 1), 8)
    if not where.any():
        return "stayed", 1.0
    first, last, empty = (cv2.blur(picture, (5, 5)) for picture in (frames[0], frames[-1], empty))
    error = float(cv2.absdiff(last, empty)[where].mean() / cv2.absdiff(first, empty)[where].mean())
    return "right" if error <= REMOVED else "marked", error


def _is_smeared(target: np.ndarray, frames: list[np.ndarray], last_mask: np.ndarray) -> bool | None:
    """Across or down, since a streak keeps its detail in one direction. None on plain ground."""
    hole = target & ~_within(last_mask, 3)
    ring = _within(target, 24) & ~_within(target, 6)
    if area(hole) < 200:
        return None

    def detail(frame: np.ndarray, where: np.ndarray) -> np.ndarray:
        grey = cv2.GaussianBlur(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY).astype(float), (0, 0), 1)
        return np.median(np.abs(np.gradient(grey))[:, where], axis=1)

    around = detail(frames[0], ring)
    return bool((detail(frames[-1], hole) < SMEARED * around).any()) if around.min() > 1 else None


def _moved(case: PhotoCase, share: float, zoom: float = 1.0) -> np.ndarray:
    """The target, a share of the way along its arrow, and scaled about the tail."""
    shift = np.subtract(case.head, case.tail) * share + np.multiply(case.tail, 1 - zoom)
    matrix = np.column_stack([zoom * np.eye(2), shift])
    return cv2.warpAffine(case.target.astype(np.uint8), matrix, size_of(case.target)) > 0


def _within(mask: np.ndarray, pixels: float) -> np.ndarray:
    return cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3) <= pixels


def _even(image: np.ndarray) -> np.ndarray:
    return image[: image.shape[0] // 2 * 2, : image.shape[1] // 2 * 2]


def _save_sheet(folder: Path | None, grade: str, case: PhotoCase, frames: list[np.ndarray]) -> None:
    if folder and frames:
        sheet = np.hstack([frames[0], frames[len(frames) // 2], frames[-1]])
        write_whole(folder / f"{grade}-{Path(case.name).name}.jpg", encode(sheet, ".jpg"))
