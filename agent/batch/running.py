"""`phyrpr batch`: a run folder for each row of a sheet."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...tools.errors import InputError
from ...tools.refiners.comfyui import COMFYUI
from ...tools.refiners.injection import LOCAL
from ...tools.refiners.selection import check_refinement, refinement_cost, refiner_for, refiner_named, why_no_refinement
from ..llm.prices import price
from ..record.run_folder import lock_on
from ..record.trace import Listener, Noted, TurnEnded, TurnStarted, read_trace
from ..request import read_options
from ..settings import AUTOPILOT, Settings, is_gemini, load_settings
from .jobs import Job, Runner, Stage, blank_workspace, planning_left, refining_left
from .rows import COLUMNS, Row, RowResult, earlier_lines, read_rows, updated, write_results

REQUESTS_PER_MINUTE = 60
SAVE_EVERY_SECONDS = 2
OnStage = Callable[[str, int, int], None]
"""Told a line about the stage that has just ended (empty if it is not news), and how many of how many have."""
READ, WRITTEN = 60_000, 3_000
"""Tokens in a usual run: about six replies of the director, and the critic's."""
PICTURES_WITH_A_PHOTO, PICTURES_WITHOUT = 1, 4


@contextmanager
def open_runner(out: Path, ray: str | None, per_minute: float | None, on_event: Listener) -> Iterator[Runner]:
    """A runner for the batch in `out`, which nobody else may work on meanwhile. `ray` is a cluster's address."""
    per_minute = REQUESTS_PER_MINUTE if per_minute is None else per_minute
    if not per_minute > 0:
        raise InputError(f"--per-minute must be more than 0, not {per_minute:g}.")
    if ray is not None and not find_spec("ray"):
        raise InputError('--ray needs Ray. Install it with: pip install ".[ray]" in PhyRPR\'s clone.')
    with ExitStack() as stack:
        if ray is None:
            runner = Runner(per_minute, on_event)
        else:
            from .cluster import ClusterRunner, joined

            stack.enter_context(joined(ray))
            runner = ClusterRunner(per_minute)
        try:
            out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock_on(out))
        except OSError as error:
            raise InputError(f"The folder {out} cannot be made: {error.strerror}.") from None
        yield runner


@dataclass
class BatchOutcome:
    results: list[RowResult]
    why_drafts: str | None

    @property
    def exit_code(self) -> int:
        codes = {result.exit_code for result in self.results} - {0}
        return 0 if not codes else 3 if codes == {3} else 1


def batch(
    sheet: str | Path,
    out: str | Path,
    *,
    ray: str | None = None,
    per_minute: float | None = None,
    budget: float | None = None,
    model: str | None = None,
    refine: str | None = None,
    on_event: Listener = lambda event: None,
    on_stage: OnStage = lambda line, done, total: None,
    **options: Any,
) -> BatchOutcome:
    """Run what is left to do of a sheet's rows. `options`, such as `size`, hold where a row does not give its own."""
    sheet = Path(sheet)
    out = Path(out)
    settings = load_settings(budget=budget, model=model, refine=refine)
    # Nobody is asked in a batch, so a hosted refiner is used only if it, or its server, is named.
    settings.refine = "local" if settings.refine == "auto" and not settings.comfyui_url else settings.refine
    check_refinement(read_options(**options), settings.services())
    rows, unused = read_rows(sheet, **options)
    earlier_lines(out, sheet)
    if unused:
        on_event(Noted(text=f"Not used: {', '.join(unused)}. The columns are {', '.join(COLUMNS)}."))
    with open_runner(out, ray, per_minute, on_event) as runner:
        why_drafts = runner.why_no_gpu(settings)
        results, jobs = _assign_folders(rows, out, settings, [] if why_drafts else _refining(settings))
        for result in (result for result in results.values() if result.message):
            on_stage(_line(result), 0, len(jobs))
        if estimate := _estimate({job.folder: rows[results[job.folder].row - 1] for job in jobs}, settings):
            on_event(Noted(text=estimate))
        saved = 0.0
        total = sum(len(job.stages) for job in jobs)
        try:
            for done, ended in enumerate(runner.run(jobs), 1):
                before = results[folder := ended.job.folder]
                # A row whose planning broke keeps that fault, whatever an earlier sitting left in its folder.
                results[folder] = after = before if before.exit_code == 1 else updated(before, folder, ended.fault)
                on_stage(_line(after) if after.status != before.status else "", done, total)
                if time.monotonic() - saved > SAVE_EVERY_SECONDS:
                    # On Windows a spreadsheet locks the file that it shows. That must not stop the work.
                    with suppress(PermissionError):
                        write_results(out, sheet, results.values())
                    saved = time.monotonic()
        finally:
            write_results(out, sheet, results.values())
    return BatchOutcome(list(results.values()), why_drafts)


def _refining(settings: Settings) -> list[Stage]:
    """One stage for each server that can refine, which the rows take in turn; or else the only one."""
    refiner = refiner_for(blank_workspace(settings))
    access = settings.services().comfy
    if refiner is not COMFYUI or not access:
        return [Stage("refining", partial(refining_left, settings), gpu=refiner is LOCAL)]
    ready = [url for url in access.urls if not why_no_refinement(blank_workspace(settings.replace(comfyui_url=url)))]
    stages = []
    for url in ready:
        # The others follow, in case it goes down or one of them has the row's job.
        own = settings.replace(comfyui_url=",".join(dict.fromkeys([url, *access.urls])))
        stages.append(Stage("refining", partial(refining_left, own, refiner=refiner.name), at_once=len(ready)))
    return stages


def _assign_folders(
    rows: list[Row], out: Path, settings: Settings, refining: list[Stage]
) -> tuple[dict[Path, RowResult], list[Job]]:
    """A folder is found again by what its row asks, so rows may be added, moved and mended between sittings."""
    earlier = {folder.name.partition("-")[2]: folder for folder in out.iterdir()}
    results = {}
    jobs = []
    seen = Counter[str]()
    for number, row in enumerate(rows, 1):
        result = RowResult(number, row.prompt, row.typed_image, row.typed)
        try:
            if row.fault:
                raise InputError(row.fault)
            key = _key(row, settings, earlier)
        except InputError as error:
            results[out / str(number)] = replace(result, status="failed", exit_code=2, message=str(error))
            continue
        seen[key] += 1
        key += f"-{seen[key]}" if seen[key] > 1 else ""
        folder = earlier.get(key, out / f"{number:04d}-{key}")
        results[folder] = replace(result, run=folder.name if key in earlier else "")
        later = [refining[len(jobs) % len(refining)]] if refining else []
        jobs.append(Job(folder, [Stage("planning", partial(planning_left, row, settings)), *later]))
    return results, jobs


def _key(row: Row, settings: Settings, earlier: dict[str, Path]) -> str:
    """What a model made serves where there is none, as on a GPU machine. What the autopilot made serves no model."""
    others = settings.model_dump(include={"image_model", "segmenter"}, exclude_defaults=True).values()
    plain = row.fingerprint(settings.model, *others)
    directed = row.fingerprint(settings.model, *others, "directed")
    first_release = row.fingerprint(settings.model)
    if plain not in earlier and first_release in earlier and _is_of_format_1(earlier[first_release]):
        plain = first_release
    events = read_trace(earlier[plain]) if plain in earlier else []
    by_rule = row.prompt and events and isinstance(events[0], TurnStarted) and events[0].director == AUTOPILOT
    return directed if directed in earlier or (by_rule and settings.director != AUTOPILOT) else plain


def _is_of_format_1(folder: Path) -> bool:
    """By its first turn, which stays as it was written. Such a row's key left out the image model and the segmenter."""
    return any("options" not in event.model_fields_set for event in read_trace(folder)[:1])


def _line(result: RowResult) -> str:
    return f"Row {result.row}: {result.status}. " + " ".join(filter(None, [result.message, result.video]))


def _estimate(rows: dict[Path, Row], settings: Settings) -> str | None:
    """Of what is left to do in the rows' folders. None if nothing is paid for."""
    parts: list[float | None] = []
    for folder, row in rows.items():
        # A damaged folder is reported when its turn comes.
        with suppress(InputError):
            planned = any(isinstance(event, TurnEnded) and not event.outcome.exit_code for event in read_trace(folder))
            if not planned and settings.director != AUTOPILOT:
                parts.append(price(settings.director, READ, WRITTEN))
                if is_gemini(painter := settings.painter or ""):
                    parts += [price(painter, 0, 0, 1)] * (PICTURES_WITH_A_PHOTO if row.image else PICTURES_WITHOUT)
            if refiner_named(settings.refine).paid and (not planned or refining_left(settings, folder)):
                parts.append(refinement_cost(blank_workspace(settings, row.options)).dollars)
    if not parts:
        return None
    likely = "an unknown amount" if None in parts else f"roughly ${sum(filter(None, parts)):.2f}"
    return f"What is left will cost {likely}. Planning a row, and refining it, each stop at ${settings.budget:g}."
