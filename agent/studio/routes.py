"""What the page can ask about runs, and do to them."""

import asyncio
import threading
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Body, Depends, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse
from pydantic import Field

from ...tools.errors import InputError
from ...tools.motion.plan import View
from ...tools.motion.warps.names import MOTIONS
from ...tools.refiners.choosing import refinement_cost, why_no_refinement
from ...tools.render.exports import FORMATS
from ...tools.workspace.arguments import Arguments
from ...tools.workspace.arrows import Arrow
from ...tools.workspace.artifacts import Draft
from ..report.terminal import quoted
from ..settings import AUTOPILOT
from . import sketch as marks
from .runs import Runs
from .views import Json, card_of, run_view, trace_view
from .worker import SEGMENTER, Worker

UPLOAD_MB = 50
RUNS_LISTED = 24
WATCHED = ("run.json", "trace.jsonl", "sketch.json")
WATCH_EVERY = 0.05

router = APIRouter(prefix="/api")


async def _runs(request: Request) -> Runs:
    return request.app.state.runs


AllRuns = Annotated[Runs, Depends(_runs)]


async def _desk(run: str, runs: AllRuns) -> Worker:
    return runs.worker(run)


RunWorker = Annotated[Worker, Depends(_desk)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Place = Annotated[float, Field(ge=-2, le=3)]
Words = Annotated[str, Body(embed=True, max_length=20_000)]


class Click(Arguments):
    point: tuple[Fraction, Fraction]


class MaskClick(Click):
    name: str
    kind: marks.Correction


class DrawnArrow(Arguments):
    points: list[tuple[Place, Place]] = Field(min_length=2, max_length=500)
    motion: str | None = None


@router.get("/studio")
def studio(runs: AllRuns) -> Json:
    return {
        "director": None if runs.settings.director == AUTOPILOT else runs.settings.director,
        "motions": MOTIONS,
        "formats": list(FORMATS),
        "upload_mb": UPLOAD_MB,
    }


@router.get("/runs")
def list_runs(runs: AllRuns, skip: Annotated[int, Query(ge=0)] = 0) -> Json:
    folders = runs.newest_first()[skip:]
    return {"runs": [card_of(folder) for folder in folders[:RUNS_LISTED]], "more": len(folders) > RUNS_LISTED}


@router.post("/photos")
async def start_from_photo(request: Request, runs: AllRuns) -> Json:
    photo = bytearray()
    async for chunk in request.stream():
        photo += chunk
        if len(photo) > UPLOAD_MB * 10**6:
            raise InputError(f"The file is larger than the limit of {UPLOAD_MB} MB. Save a smaller copy.")
    return {"name": (await run_in_threadpool(runs.start, bytes(photo))).folder.name}


@router.post("/runs")
def start_from_words(runs: AllRuns, text: Words) -> Json:
    _check_readable(runs, text)
    (worker := runs.start(None)).say(text.strip())
    return {"name": worker.folder.name}


@router.get("/runs/{run}")
def show_run(worker: RunWorker) -> Json:
    return run_view(worker.workspace())


@router.get("/runs/{run}/trace")
def show_trace(worker: RunWorker, first: Annotated[int, Query(ge=1)] = 1) -> list[str]:
    return trace_view(worker.folder, first)


@router.get("/runs/{run}/status", response_class=EventSourceResponse)
async def watch(worker: RunWorker, runs: AllRuns) -> AsyncIterator[Json]:
    """The whole status each time, so that a page that reconnects has missed nothing.

    It watches the files, and so it also follows a run that a command is working on.
    """
    threading.Thread(target=worker.prepare, daemon=True).start()
    sent = None
    while not runs.closing.is_set():
        files = [path.stat() for name in WATCHED if (path := worker.folder / name).exists()]
        status = asdict(worker.status) | {"version": str([(file.st_mtime_ns, file.st_size) for file in files])}
        if status != sent:
            yield (sent := status)
        await asyncio.sleep(WATCH_EVERY)


@router.post("/runs/{run}/select")
def select(worker: RunWorker, click: Click) -> Json:
    with worker.editing(redraft=False) as (ws, sketch):
        return {"name": marks.select(ws, sketch, click.point)}


@router.post("/runs/{run}/correct")
def correct(worker: RunWorker, click: MaskClick) -> None:
    with worker.editing() as (ws, sketch):
        marks.correct(ws, sketch, click.name, click.point, click.kind)


@router.post("/runs/{run}/forget")
def forget(worker: RunWorker, name: Words) -> None:
    with worker.editing() as (ws, sketch):
        marks.forget(ws, sketch, name)


@router.post("/runs/{run}/arrows")
def draw_arrows(worker: RunWorker, arrows: Annotated[list[DrawnArrow], Body(embed=True, max_length=100)]) -> None:
    with worker.editing() as (ws, sketch):
        marks.draw_arrows(ws, sketch, [Arrow.model_construct(**dict(arrow)) for arrow in arrows])


@router.post("/runs/{run}/view")
def choose_view(worker: RunWorker, view: Annotated[View, Body(embed=True)]) -> None:
    with worker.editing() as (_, sketch):
        sketch.view = view


@router.post("/runs/{run}/say")
def say(worker: RunWorker, runs: AllRuns, text: Words) -> None:
    _check_readable(runs, text)
    worker.say(text.strip())


@router.get("/runs/{run}/refinement")
def refinement(worker: RunWorker) -> Json:
    """What the user should know before agreeing."""
    ws = worker.workspace()
    if not (draft := ws.current(Draft)):
        raise InputError("There is no draft to refine yet.")
    with SEGMENTER:
        obstacle = why_no_refinement(ws)
    return {
        "obstacle": obstacle,
        "cost": None if obstacle else str(refinement_cost(ws)),
        "faults": [f"{source}: {check}" for source, check in ws.faults(draft)],
        "command": f"phyrpr refine {quoted(ws.root)}",
    }


@router.post("/runs/{run}/refine")
def refine(worker: RunWorker, prompt: Words = "", force: Annotated[bool, Body()] = False) -> None:
    known = refinement(worker)
    if known["obstacle"]:
        raise InputError(f"The draft cannot be refined here: {known['obstacle']}.")
    if known["faults"] and not force:
        raise InputError(f"The draft failed a check. {known['faults'][0]}")
    worker.refine(prompt.strip(), force)


@router.post("/runs/{run}/answer")
def answer(worker: RunWorker, yes: Annotated[bool, Body(embed=True)]) -> None:
    worker.answer(yes)


@router.post("/runs/{run}/draft")
def draft(worker: RunWorker) -> None:
    worker.draft()


@router.post("/runs/{run}/resume")
def resume(worker: RunWorker) -> None:
    worker.resume()


@router.post("/runs/{run}/undo")
def undo(worker: RunWorker) -> None:
    worker.undo()


@router.post("/runs/{run}/stop")
def stop(worker: RunWorker) -> None:
    worker.stop()


def _check_readable(runs: Runs, text: str) -> None:
    if runs.settings.director == AUTOPILOT:
        raise InputError("Words need a model to read them. Set GEMINI_API_KEY, or start the studio with --model.")
    if not text.strip():
        raise InputError("Say what should happen.")
