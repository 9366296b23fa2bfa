"""Reading and removing arrows that were drawn on images."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import typer

from ...tools.vision.arrow_strokes import inked_arrows
from ...tools.vision.drawn_arrows import without
from ...tools.vision.images import open_photo, size_of
from ...tools.vision.masks import distance_from
from ..scenes import draw, random_stage
from .markup import INKS, STYLES, as_jpeg, curve, with_arrow
from .objects import any_point, labelled_photos, timed

WIDTHS = (2, 3, 5, 8, 12)


def main(data: Path | None = None, pictures: int = 60, seed: int = 100) -> None:
    """Arrows in four styles and eight colours, drawn on images, then read from the pixels and removed."""
    rng = np.random.default_rng(seed)
    rows = defaultdict(list)
    photos = list(labelled_photos(data)) if data else []
    false = 0
    seconds = []
    for n in range(pictures):
        clean, masks = photos[n // 2 % len(photos)] if photos and n % 2 else draw(random_stage(seed + n // 2, 5))
        style = rng.choice(STYLES)
        width = int(rng.choice(WIDTHS))
        drawn = clean
        curves = []
        for index in rng.permutation(len(masks))[: rng.integers(1, 4)]:
            curves.append(points := _course(clean, masks[index], rng))
            drawn = with_arrow(drawn, points, _visible_ink(clean, points, rng), style, width, n)
        inked = (drawn != clean).any(2)
        drawn = as_jpeg(drawn) if rng.random() < 0.5 else drawn
        strokes, cost = timed(inked_arrows, drawn)
        error = abs(without(drawn, strokes).astype(int) - clean).max(2)
        near = 10 + 2 * width
        for points in curves:
            misses = [np.hypot(*(stroke.points[[0, -1]] - points[[0, -1]]).T).max() for stroke in strokes]
            rows[style].append(min(misses, default=np.inf) < near)
        false += sum(not inked[stroke.mask].mean() > 0.5 for stroke in strokes)
        if len(strokes) == len(curves):
            rows["left"].append(np.median(error[inked]))
        seconds.append(cost)
    print("| Style | Arrows | Read, with both ends in place |\n|---|---|---|")
    for style in STYLES:
        print(f"| {style} | {len(rows[style])} | {sum(rows[style])} |")
    print(f"\nFalse arrows: {false}. Median CPU time: {np.median(seconds):.2f} s.")
    print(f"Median error where the ink was, after removal: {np.median(rows['left']):.0f} of 255.")
    if data:
        plain = [open_photo(file)[:1280, :1280] for file in sorted(data.glob("*/*")) if _is_photo(file)]
        print(f"Arrow shapes in {len(plain)} pictures that have none: {sum(len(inked_arrows(p)) for p in plain)}.")
    else:
        print("The photos were skipped: give --data.")


def _is_photo(file: Path) -> bool:
    return file.suffix in (".png", ".jpg", ".webp", ".heic") and ".mask" not in file.name


def _course(picture: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    tail = np.array(any_point(distance_from(~mask) > 2, rng))
    size = np.array(size_of(picture))
    while True:
        points = curve(tail, rng.uniform(0.08, 0.92, 2) * size, rng.choice([0, rng.uniform(-0.3, 0.3)]))
        if 110 < np.hypot(*points[-1] - tail) < 380 and (points >= 0).all() and (points < size).all():
            return points


def _visible_ink(picture: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> tuple[int, int, int]:
    """Any ink that can be seen along four fifths of the arrow."""
    under = picture[points[:, 1].astype(int), points[:, 0].astype(int)].astype(int)
    visible = [ink for ink in INKS if np.percentile(abs(under - ink).max(1), 20) > 60]
    return visible[rng.integers(len(visible))]


if __name__ == "__main__":
    typer.run(main)
