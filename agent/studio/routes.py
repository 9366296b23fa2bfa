"""What the page can ask about runs, and the files that it can have of them."""

import asyncio
import io
import threading
import zipfile
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, HTMLResponse, Response
from fastapi.sse import EventSourceResponse
from pydantic import Field, TypeAdapter

from ...tools.errors import InputError
from ...tools.refiners.comfyui import COMFYUI
from ...tools.refiners.exports import FORMATS, FPS, FRAMES
from ...tools.refiners.refiner import Cost
from ...tools.refiners.selection import refiner_named, refiners_on_offer, why_no_refinement
from ...tools.render.video import read_video
from ...tools.spec.arguments import Arguments, Like
from ...tools.spec.motions import MOTIONS, Trajectory
from ...tools.vision.images import encode
from ...tools.workspace.artifacts import Draft
from ...tools.workspace.files import inside
from ...tools.workspace.store import MAX_ATTEMPTS, Workspace
from ..api import export
from ..report.page import report_of, shrunk
from ..settings import AUTOPILOT
from ..wording import in_page_words, money
from .marking import keys_of
from .object_views import Json
from .pending import on_show, undrafted
from .runs import Runs, card_of, names_of, save_names
from .views import run_view, takes_view, trace_view
from .worker import SEGMENTER, Worker

UPLOAD_MB = 50
RUNS_LISTED = 24
WATCHED = ("run.json", "trace.jsonl", "sketch.json")
WATCH_EVERY = 0.03
MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".mp4": "video/mp4"}
POSTER_AREA = 240 * 135

router = APIRouter(prefix="/api")


async def _runs(request: Request) -> Runs:
    return request.app.state.runs


AllRuns = Annotated[Runs, Depends(_runs)]


async def _worker(run: str, runs: AllRuns) -> Worker:
    return runs.worker(run)


RunWorker = Annotated[Worker, Depends(_worker)]
Words = Annotated[str, Body(embed=True, max_length=20_000)]


class RefineOrder(Arguments):
    refiner: str = ""
    prompt: str = Field(default="", max_length=20_000)
    force: bool = False


@router.get("/studio")
def studio(runs: AllRuns) -> Json:
    return {
        "director": None if runs.settings.director == AUTOPILOT else runs.settings.director,
        "motions": {name: _motion_view(name) for name in MOTIONS},
        "keys": {"auto": sorted(keys_of(None)), "goal": sorted(keys_of(None, has_goal=True))},
        "likes": TypeAdapter(Like).json_schema()["enum"],
        "formats": list(FORMATS),
        "exported": {"frames": FRAMES, "fps": FPS},
        "upload_mb": UPLOAD_MB,
    }


def _motion_view(name: str) -> Json:
    kind = MOTIONS[name]
    return {"summary": kind.summary, "keys": sorted(keys_of(name)), "travels": issubclass(kind.type, Trajectory)}


@router.get("/runs")
def list_runs(runs: AllRuns, count: Annotated[int, Query(ge=1)] = RUNS_LISTED, search: str = "") -> Json:
    """The newest `count` that have every word of `search`, in a name or in what was said."""
    cards = filter(None, (card_of(folder, search) for folder in runs.newest_first()))
    listed = list(islice(cards, count + 1))
    return {"runs": listed[:count], "more": len(listed) > count}


@router.post("/photos")
async def start_from_photo(request: Request, runs: AllRuns, name: str = "") -> Json:
    photo = await uploaded(request, name)
    return {"name": (await run_in_threadpool(runs.start, photo, name)).folder.name}


async def uploaded(request: Request, name: str) -> bytes:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > UPLOAD_MB * 10**6:
            raise InputError(f"{name or 'The file'} is larger than the limit of {UPLOAD_MB} MB. Save a smaller copy.")
    return bytes(content)


@router.post("/runs")
def start_from_words(runs: AllRuns, text: Words) -> Json:
    _check_readable(runs, text)
    (worker := runs.start(None)).say(text.strip())
    return {"name": worker.folder.name}


@router.get("/runs/{run}")
def show_run(worker: RunWorker) -> Json:
    # Read first, so that a run which is called idle has all its files written.
    busy = worker.status.busy
    while True:
        view = run_view(ws := worker.workspace(), worker.settings)
        # Marks that a job took in meanwhile would be in neither the sketch nor that older workspace.
        if worker.workspace().slots == ws.slots:
            return {"busy": busy} | view


@router.post("/runs/{run}/title")
def set_title(worker: RunWorker, title: Annotated[str, Body(embed=True, max_length=200)]) -> None:
    with worker.lock:
        save_names(worker.folder, names_of(worker.folder).model_copy(update={"title": " ".join(title.split())}))


@router.get("/runs/{run}/trace")
def show_trace(worker: RunWorker, first: Annotated[int, Query(ge=1)] = 1) -> list[str]:
    return trace_view(worker.folder, first)


@router.get("/runs/{run}/status", response_class=EventSourceResponse)
async def watch(worker: RunWorker, runs: AllRuns) -> AsyncIterator[Json]:
    """The whole status each time, so that a page that reconnects has missed nothing.

    It watches the files, and so it also follows a run that a command is working on.
    """
    threading.Thread(target=worker.prepare, daemon=True).start()
    sent, version = None, ""
    while not runs.closing.is_set():
        # A draft is soon made, and sooner if the page does not ask for the run after each step.
        if not (sent and worker.is_drafting):
            version = str([_stamp(worker.folder / name) for name in WATCHED])
        status = asdict(worker.status) | {"version": version}
        if status != sent:
            yield (sent := status)
        await asyncio.sleep(WATCH_EVERY)


@router.post("/runs/{run}/say")
def say(worker: RunWorker, runs: AllRuns, text: Words) -> None:
    _check_readable(runs, text)
    worker.say(text.strip())


@router.get("/runs/{run}/refinement")
def refinement(worker: RunWorker) -> Json:
    """What the user should know before agreeing."""
    ws = worker.workspace()
    if not (draft := ws.current(Draft)) or undrafted(ws):
        raise InputError("There is no draft of these marks to refine yet.")
    with SEGMENTER:
        offers = refiners_on_offer(ws)
        obstacle = None if offers else why_no_refinement(ws)
        lacks = COMFYUI.why_not(ws) if ws.services.comfy else None
    faults = [in_page_words(check.detail) for check in ws.faults(draft)]
    return {
        "offers": [_offer(cost) for cost in offers],
        "budget": money(worker.settings.budget),
        "attempts": MAX_ATTEMPTS,
        "obstacle": obstacle,
        "comfyui": None if ws.services.refine == "none" else {"lacks": lacks},
        "faults": faults,
        "folder": str(ws.root),
        # The copy may lie anywhere, so the command names no path.
        "command": "phyrpr refine ." + " --force" * bool(faults),
    }


def _offer(cost: Cost) -> Json:
    label = refiner_named(cost.preset).label
    return {"refiner": cost.preset, "label": label, "dollars": cost.dollars, "hosted": cost.hosted, "cost": str(cost)}


@router.post("/comfyui")
def set_comfyui(runs: AllRuns, address: Words) -> None:
    runs.use_comfyui(address.strip())


@router.post("/runs/{run}/refine")
def refine(worker: RunWorker, order: RefineOrder) -> None:
    known = refinement(worker)
    if not (on_offer := [offer["refiner"] for offer in known["offers"]]):
        raise InputError(f"The draft cannot be refined here: {known['obstacle']}.")
    if order.refiner not in on_offer:
        raise InputError(f"Choose a refiner from: {', '.join(on_offer)}.")
    if known["faults"] and not order.force:
        raise InputError(f"The draft failed a check. {known['faults'][0]}")
    worker.refine(order.force, refiner=order.refiner, prompt=order.prompt.strip())


@router.get("/runs/{run}/takes")
def show_takes(worker: RunWorker) -> list[Json]:
    return takes_view(worker.workspace())


def _check_readable(runs: Runs, text: str) -> None:
    if runs.settings.director == AUTOPILOT:
        raise InputError("Words need a model to read them. Set GEMINI_API_KEY, or start the studio with --model.")
    if not text.strip():
        raise InputError("Say what should happen.")


def _stamp(file: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        return (facts := file.stat()).st_mtime_ns, facts.st_size


@router.get("/runs/{run}/files/{path:path}")
def media(worker: RunWorker, path: str, small: bool = False) -> Response:
    """A copied run is not trusted, so none of its files can become a page here."""
    file = inside(worker.folder, path)
    if file.suffix not in MEDIA_TYPES or not file.is_file():
        raise HTTPException(404, f"The run has no picture or video {path!r}.")
    if small:
        picture = _poster(file) if file.suffix == ".mp4" else shrunk(worker.workspace(), path, small)
        return Response(picture, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})
    return FileResponse(file, media_type=MEDIA_TYPES[file.suffix])


@router.get("/runs/{run}/report")
def report(worker: RunWorker) -> Response:
    """Made afresh, never the folder's own report.html, and sandboxed out of the studio's origin."""
    policy = "sandbox allow-scripts; frame-ancestors 'none'"
    return HTMLResponse(report_of(_as_cropped(worker.workspace())), headers={"Content-Security-Policy": policy})


@router.get("/runs/{run}/export/{name}")
def exported(worker: RunWorker, name: str) -> Response:
    _as_cropped(worker.workspace())
    with TemporaryDirectory() as scratch, zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        export(worker.folder, name, out := Path(scratch) / "export")
        for file in sorted(out.rglob("*")):
            archive.write(file, file.relative_to(out))
    return Response(content.getvalue(), media_type="application/zip")


def _as_cropped(ws: Workspace) -> Workspace:
    """Until a new crop has been drafted, the run's files still show what it leaves out."""
    if on_show(ws).slots.get("keyframe:0") != ws.slots.get("keyframe:0"):
        raise InputError("The new crop has no draft yet. Wait for it, or undo the crop.")
    return ws


def _poster(video: Path) -> bytes:
    """Its last second, where takes differ the most."""
    *_, (_, last) = read_video(video, POSTER_AREA, max_fps=1)
    return encode(last, ".jpg")
