"""The table: each method's means over the scenarios, with bootstrap intervals, beside the paper's figures."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..agent.batch.sheets import write_sheet
from ..tools.workspace.files import write_whole
from ..tools.workspace.verdict import failures
from .clips import ClipRecord, Entry, Trial, page, trials_in
from .methods import METHODS, Contender, retries_in
from .scoring import QUALITY, SCALES, TEMPORAL, read_ratings

TABLE_I = {
    "t2v": (59.79, 95.78, 83.78, 2.95, 2.50, 3.10, 2.15, 2.68, 6.00, 5.51, 6.92, 6.14),
    "t2v-enhance": (54.23, 91.94, 79.37, 3.45, 3.05, 3.73, 3.23, 3.36, 6.45, 5.55, 6.82, 6.27),
    "i2v": (62.77, 97.24, 85.75, 3.60, 3.05, 4.33, 3.83, 3.70, 5.57, 5.79, 7.16, 6.18),
    "i2v-enhance": (60.88, 95.26, 83.80, 3.85, 3.63, 4.45, 4.13, 4.01, 6.18, 5.99, 7.49, 6.56),
    "ltx-multi": (59.59, 97.54, 84.89, 3.65, 3.88, 4.10, 4.00, 3.91, 6.32, 5.86, 6.02, 6.07),
    "sdedit": (61.66, 97.71, 85.70, 3.55, 3.43, 4.38, 3.95, 3.83, 6.13, 6.01, 6.93, 6.35),
    "phyrpr-first": (63.30, 97.89, 86.36, 4.33, 4.78, 4.78, 4.75, 4.66, 7.83, 6.84, 7.56, 7.41),
}
"""The paper's own figures: VBench, the judge and the user study, in the order of its columns."""

RESAMPLES = 5000
PAPER_LABEL = "the paper's figures"
AXES = ["physical_plausibility", "trajectory_compliance", "temporal_consistency", "semantic_alignment"]
Scores = list[float | None]
"""One video's, in the order of the columns."""


@dataclass(frozen=True)
class Column:
    group: str
    name: str
    decimals: int = 2


COLUMNS = [
    *(Column("VBench", name) for name in ("Quality", "Temporal", "Overall")),
    *(Column("Judge (1-5)", name) for name in ("Physics", "Trajectory", "Temporal", "Semantic", "Overall")),
    *(Column("User study (1-10)", name) for name in ("Text", "Physics", "Visual", "Overall")),
    Column("Measured (%)", "Checks passed", 0),
    Column("Measured (%)", "Track error"),
    Column("Measured (%)", "Followed", 0),
    Column("Measured (%)", "Drift"),
    Column("Per video", "Seconds", 1),
    Column("Per video", "US$", 3),
]


@dataclass(frozen=True)
class Cell:
    value: str = ""
    spread: str = ""


@dataclass(frozen=True)
class TableRow:
    label: str
    videos: str
    cells: list[Cell]
    paper: list[str]


def write_tables(out: Path) -> list[TableRow]:
    """Write `table.md`, `table.html`, and `scores.csv` with a line for each video."""
    trials = trials_in(out)
    ratings, raters = read_ratings(out)
    rows = []
    lines = []
    clips = []
    for method in METHODS:
        made = {f: Entry(f, method.name).clip() for f, trial in trials.items() if method.suits(trial.scenario)}
        scores = {f: _scores(trials[f], clip, ratings.get((f.name, method.name), {})) for f, clip in made.items()}
        videos = {folder: clip for folder, clip in made.items() if clip}
        rows.append(_row(method, len(videos), list(scores.values()) if videos else []))
        lines += [[folder.name, method.name, *scores[folder], _faults(clip)] for folder, clip in videos.items()]
        clips += videos.values()
    notes = _notes(trials, clips, raters)
    headings = [f"{column.group}: {column.name}" for column in COLUMNS]
    groups = Counter(column.group for column in COLUMNS).items()
    html = page("table.html", groups=groups, columns=COLUMNS, rows=rows, notes=notes, paper_label=PAPER_LABEL)
    write_whole(out / "table.html", html)
    write_whole(out / "table.md", _markdown(headings, rows, notes))
    write_sheet(out / "scores.csv", ["scenario", "method", *headings, "failed checks"], lines)
    return rows


def interval(values: Sequence[float]) -> tuple[float, float]:
    """The middle 95% of the means of resamples."""
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def _scores(trial: Trial, clip: ClipRecord | None, rating: dict[str, float]) -> Scores:
    def mean(scores: dict, names: list[str]) -> float | None:
        return float(np.mean([scores[name] for name in names])) if scores.keys() >= set(names) else None

    if clip is None:
        # A video that was never made has not passed its checks.
        return [0 if trial.scenario.checks and column.name == "Checks passed" else None for column in COLUMNS]
    shares = [not failures(clip.checks) if clip.checks else None, clip.track_error, clip.followed, clip.drift]
    return [
        *(mean(clip.vbench, names) for names in (QUALITY, TEMPORAL, QUALITY + TEMPORAL)),
        *(mean(clip.verdict or {}, names) for names in (*([axis] for axis in AXES), AXES)),
        *(mean(rating, names) for names in (*([scale] for scale in SCALES), SCALES)),
        *(None if share is None else 100 * share for share in shares),
        clip.seconds,
        clip.cost,
    ]


def _row(method: Contender, videos: int, scores: list[Scores]) -> TableRow:
    cells = []
    for index, column in enumerate(COLUMNS):
        values = [value for each in scores if (value := each[index]) is not None]
        digits = column.decimals
        spread = ["{:.{d}f}\u2013{:.{d}f}".format(*interval(values), d=digits)] if len(values) > 1 else []
        count = [f"n={len(values)}"] if len(values) != videos else []
        cells.append(Cell(f"{np.mean(values):.{digits}f}", ", ".join(spread + count)) if values else Cell())
    paper = [f"{figure:.2f}" for figure in TABLE_I.get(method.name, ())]
    blanks = [""] * (len(COLUMNS) - len(paper))
    return TableRow(method.label, f"{videos}/{len(scores)}" if videos else "", cells, paper and paper + blanks)


def _faults(clip: ClipRecord) -> str:
    return " ".join(f"{check.object or 'All'}: {check}" for check in failures(clip.checks))


def _notes(trials: dict[Path, Trial], clips: list[ClipRecord], raters: int) -> list[str]:
    def listed(names: set[str | None]) -> str:
        return ", ".join(sorted(filter(None, names))) or "none"

    replanned, refined_again = np.sum([retries_in(folder) for folder in trials], axis=0)
    unreadable = sum(bool(clip.judge and not clip.verdict) for clip in clips)
    return [
        f"Scenarios: {len(trials)}. Director: {listed({trial.director for trial in trials.values()})}. "
        f"Preset: {listed({trial.preset for trial in trials.values()})}. "
        f"Judge: {listed({clip.judge for clip in clips})}; unreadable verdicts, left unscored: {unreadable}. "
        f"Raters: {raters}.",
        "A cell is a mean over scenarios with its 95% bootstrap interval, and n where that differs from the number "
        "of videos. An empty cell was not measured.",
        "The paper's figures are copied from its Table I. They come from other scenarios, models and raters.",
        f"Scenarios with a rejection before refinement: {replanned}. Every row but review off starts from the retried "
        f"keyframes and plan. Scenarios whose first refined video was rejected: {refined_again}. Only the row with "
        "retries has more than one try at the video model, so compare the others with the first attempt.",
        "Checks are the scenarios' own, and treat all methods alike. Track error and drift are shares of the frame's "
        "height, measured against PhyRPR's plan, over the share of the frames in which the objects could be followed.",
    ]


def _markdown(headings: list[str], rows: list[TableRow], notes: list[str]) -> str:
    lines = [["Method", "Videos", *headings], ["---", *["--:"] * (1 + len(headings))]]
    for row in rows:
        lines.append([row.label, row.videos, *(f"{c.value} ({c.spread})" if c.spread else c.value for c in row.cells)])
        if row.paper:
            lines.append([f"*{row.label}: {PAPER_LABEL}*", "", *(figure and f"*{figure}*" for figure in row.paper)])
    escaped = [re.sub(r"[\\`*_<>\[\]]", r"\\\g<0>", note) for note in notes]
    return "\n".join([*(f"| {' | '.join(line)} |" for line in lines), "", *(f"- {note}" for note in escaped), ""])
