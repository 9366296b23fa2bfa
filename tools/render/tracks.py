"""`tracks.csv`: every object's centre, in video pixels, at every frame."""

import csv
import io

import numpy as np

from ..motion import Solution
from ..options import Size


def as_text_cell(text: str) -> str:
    """Keep a spreadsheet from reading `text` as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def tracks_csv(solution: Solution, size: Size, times: np.ndarray) -> str:
    states = {
        as_text_cell(name): (rows * (*size, 1, 1, 1)).round(3) for name, rows in solution.on_screen(times).items()
    }
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["frame", "t", "object", "x", "y", "scale", "rotation", "opacity"])
    for frame, t in enumerate(times):
        writer.writerows([frame, round(t, 4), name, *rows[frame]] for name, rows in states.items())
    return text.getvalue()
