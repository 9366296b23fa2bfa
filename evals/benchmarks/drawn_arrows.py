"""Arrows drawn on images as people draw them, and how well they are read and removed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from ...tools.vision.arrow_strokes import inked_arrows
from ...tools.vision.drawn_arrows import without
from ...tools.vision.images import cropped_to, open_photo, size_like, size_of
from ...tools.vision.masks import distance_from
from ..scenes import Colour, draw, random_stage
from . import Drawing, Rows, as_jpeg, labelled_photo

Style = Literal["open", "filled", "tapered", "hand"]

STYLES: tuple[Style, ...] = ("open", "filled", "tapered", "hand")
INKS: tuple[Colour, ...] = (
    (255, 0, 0),
    (255, 59, 48),
    (255, 255, 255),
    (0, 0, 0),
    (255, 230, 0),
    (0, 122, 255),
    (0, 255, 0),
    (255, 0, 255),
)
WIDTHS = (2, 3, 5, 8, 12)
COLUMNS = dict.fromkeys(["group", "case", "read", "false arrows", "error after removal"])


def drawn_arrows(data: Path | None = None, pictures: int = 60, seed: int = 100, plain: bool = True) -> Rows:
    """Arrows in four styles and eight colours, drawn on images, then read from the pixels and removed.

    With --data, half of the images are photos, and all of its photos are searched for false arrows unless --no-plain.
    """
    rng = np.random.default_rng(seed)
    photos = list(_labelled_photos(data)) if data else []
    for n in range(pictures):
        clean, masks = photos[n // 2 % len(photos)] if photos and n % 2 else draw(random_stage(seed + n // 2, 5))
        style = rng.choice(STYLES)
        width = int(rng.choice(WIDTHS))
        drawn = clean
        curves = []
        for index in rng.permutation(len(masks))[: rng.integers(1, 4)]:
            curves.append(points := _course(masks[index], rng))
            drawn = with_arrow(drawn, points, _visible_ink(clean, points, rng), style, width, n)
        inked = (drawn != clean).any(2)
        drawn = as_jpeg(drawn) if rng.random() < 0.5 else drawn
        strokes = inked_arrows(drawn)
        for points in curves:
            misses = [np.hypot(*(stroke.points[[0, -1]] - points[[0, -1]]).T).max() for stroke in strokes]
            yield COLUMNS | {"group": style, "case": n, "read": min(misses, default=np.inf) < 10 + 2 * width}
        error = np.median(abs(without(drawn, strokes).astype(int) - clean).max(2)[inked])
        false = sum(not inked[stroke.mask].mean() > 0.5 for stroke in strokes)
        removed = {"false arrows": false, "error after removal": error if len(strokes) == len(curves) else None}
        yield COLUMNS | {"group": "pictures", "case": n} | removed
    for file in sorted(data.glob("*/*")) if data and plain else ():
        if file.suffix in (".png", ".jpg", ".webp", ".heic") and ".mask" not in file.name:
            false = len(inked_arrows(open_photo(file)[:1280, :1280]))
            yield COLUMNS | {"group": "with no arrow", "case": file.name, "false arrows": false}


def curve(tail: np.ndarray, head: np.ndarray, bend: float = 0) -> np.ndarray:
    """Points from tail to head, bowed sideways by `bend` times their distance."""
    t = np.linspace(0, 1, 60)[:, None]
    way = np.subtract(head, tail)
    return tail + t * way + 4 * bend * t * (1 - t) * way[::-1] * (1, -1)


def with_arrow(
    picture: np.ndarray, points: np.ndarray, ink: Colour, style: Style = "open", width: int = 5, seed: int = 0
) -> np.ndarray:
    """`tapered` is a phone's markup arrow, with its soft shadow; `hand` wobbles, and has an uneven, loose head."""
    rng = np.random.default_rng(seed)
    z = points @ (1, 1j)
    cover = np.zeros(picture.shape[:2], np.uint8)

    def fixed(path: list[complex] | np.ndarray) -> list[np.ndarray]:
        return [(np.column_stack([np.real(path), np.imag(path)]) * 16 - 8).round().astype(np.int32)]

    size = min(rng.uniform(3, 4.5) * width + 8, 0.4 * abs(z[-1] - z[0]))
    shaft = z[abs(z - z[-1]) > 0.8 * size]
    back = (shaft[-1] - z[-1]) / abs(shaft[-1] - z[-1])
    spread = rng.uniform(0.4, 0.7) * np.array([1, -1])
    reach = np.full(2, size)
    if style == "hand":
        spread = spread + rng.uniform(-0.15, 0.15, 2)
        reach = reach * rng.uniform(0.9, 1.5, 2)
        wobble = np.convolve(rng.normal(size=len(z) + 14), np.hanning(15), "valid") * 0.6 * np.hanning(len(z))
        z = z + 1j * back * wobble
    tip = z[-1] - (back * rng.uniform(0, 1.5) * width if style == "hand" else 0)
    first, second = tip + back * reach * np.exp(1j * spread)
    if style in ("open", "hand"):
        cv2.polylines(cover, fixed(z) + fixed([first, tip, second]), False, (255,), width, cv2.LINE_AA, 4)
    else:
        shaft = np.append(shaft, tip + 0.6 * size * back)
        half = np.linspace(0.15, 0.8, len(shaft)) if style == "tapered" else 0.5
        aside = 1j * np.exp(1j * np.angle(np.gradient(shaft))) * half * width
        for polygon in (np.append(shaft + aside, (shaft - aside)[::-1]), [first, tip, second]):
            cv2.fillPoly(cover, fixed(polygon), (255,), cv2.LINE_AA, 4)
    alpha = cover[..., None] / 255
    drawn = picture.astype(float)
    if style == "tapered":
        drawn *= 1 - 0.35 * np.roll(cv2.GaussianBlur(alpha, (0, 0), 0.25 * width), 1, axis=0)[..., None]
    return (drawn + alpha * (ink - drawn)).round().astype(np.uint8)


def _labelled_photos(data: Path) -> Iterator[Drawing]:
    """At the size of a run's keyframe."""
    for file in sorted(data.glob("photos/*.mask.png")):
        photo, masks = labelled_photo(data, file.name.partition(".")[0])
        size = size_like(size_of(photo))
        yield cropped_to(photo, size), [cv2.resize(mask.astype(np.float32), size) > 0.5 for mask in masks]


def _course(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    tail = rng.choice(np.argwhere(distance_from(~mask) > 2))[::-1] + 0.5
    size = np.array(size_of(mask))
    while True:
        points = curve(tail, rng.uniform(0.08, 0.92, 2) * size, rng.choice([0, rng.uniform(-0.3, 0.3)]))
        if 110 < np.hypot(*points[-1] - tail) < 380 and (points >= 0).all() and (points < size).all():
            return points


def _visible_ink(picture: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> tuple[int, int, int]:
    """Any ink that can be seen along four fifths of the arrow."""
    under = picture[points[:, 1].astype(int), points[:, 0].astype(int)].astype(int)
    visible = [ink for ink in INKS if np.percentile(abs(under - ink).max(1), 20) > 60]
    return visible[rng.integers(len(visible))]
