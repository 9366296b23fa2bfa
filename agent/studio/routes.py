"""The page's requests: runs and their files, and edits, each of which is checked, saved and then drafted."""

import asyncio
import shutil
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import asdict
from inspect import signature
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, HTMLResponse, Response
from fastapi.sse import EventSourceResponse
from pydantic import TypeAdapter, create_model

from ...tools.errors import InputError
from ...tools.motion.base import Part
from ...tools.refiners.exports import FORMATS, FPS, FRAMES
from ...tools.render.video import read_video
from ...tools.spec.arguments import Like
from ...tools.spec.arrows import Arrow
from ...tools.spec.motions import MOTIONS, Trajectory
from ...tools.vision.images import encode
from ...tools.vision.user_images import read_user_cutout
from ...tools.workspace.files import inside
from ...tools.workspace.store import Workspace
from ..api import export
from ..report.page import report_of, shrunk
from ..settings import AUTOPILOT, Settings
from . import jobs, marking, shots
from .marking import Place, keys_of
from .object_views import Json, ghosts_of
from .pending import current_marks
from .runs import Runs, card_of, names_of, save_names
from .views import refinement_view, run_view, takes_view, trace_view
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
    text = _readable(runs.settings, text)
    (worker := runs.start(None)).say(text)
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


@router.get("/runs/{run}/refinement")
def refinement(worker: RunWorker) -> Json:
    with SEGMENTER:
        return refinement_view(worker.workspace(), worker.settings)


@router.post("/comfyui")
def set_comfyui(runs: AllRuns, address: Words) -> None:
    runs.use_comfyui(address.strip())


@router.get("/runs/{run}/takes")
def show_takes(worker: RunWorker) -> list[Json]:
    return takes_view(worker.workspace())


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
    _require_drafted_crop(ws := worker.workspace())
    return HTMLResponse(report_of(ws), headers={"Content-Security-Policy": policy})


@router.get("/runs/{run}/export/{name}")
def exported(worker: RunWorker, name: str) -> Response:
    _require_drafted_crop(worker.workspace())
    with TemporaryDirectory() as scratch:
        export(worker.folder, name, out := Path(scratch) / "export")
        archive = Path(shutil.make_archive(str(out), "zip", out))
        return Response(archive.read_bytes(), media_type="application/zip")


def _require_drafted_crop(ws: Workspace) -> None:
    """Until a new crop has been drafted, the run's files still show what it leaves out."""
    if current_marks(ws).slots.get("keyframe:0") != ws.slots.get("keyframe:0"):
        raise InputError("The new crop has no draft yet. Wait for it, or undo the crop.")


def _poster(video: Path) -> bytes:
    """Its last second, where takes differ the most."""
    *_, (_, last) = read_video(video, POSTER_AREA, max_fps=1)
    return encode(last, ".jpg")


def _readable(settings: Settings, text: str) -> str:
    if settings.director == AUTOPILOT:
        raise InputError("Words need a model to read them. Set GEMINI_API_KEY, or start the studio with --model.")
    if not text.strip():
        raise InputError("Say what should happen.")
    return text.strip()


@router.post("/runs/{run}/say")
def say(worker: RunWorker, text: Words) -> None:
    worker.say(_readable(worker.settings, text))


@router.post("/runs/{run}/title")
def set_title(worker: RunWorker, title: Annotated[str, Body(embed=True, max_length=200)]) -> None:
    with worker.lock:
        save_names(worker.folder, names_of(worker.folder).replace(title=" ".join(title.split())))


@router.post("/runs/{run}/cutout")
async def add_cutout(worker: RunWorker, request: Request, x: Place, y: Place, name: str = "The file") -> Json:
    cutout = await run_in_threadpool(read_user_cutout, await uploaded(request, name), name)
    return await run_in_threadpool(worker.edit, marking.add_cutout, cutout=cutout, centre=(x, y))


@router.post("/runs/{run}/ghost")
def ghost(worker: RunWorker, name: Words, arrow: Arrow, alone: Annotated[bool, Body()] = True) -> Json:
    """Changes nothing, and waits for no job."""
    return ghosts_of(worker.workspace(), name, arrow, alone)


@router.post("/runs/{run}/options")
def set_options(worker: RunWorker, changes: shots.OptionChanges) -> Json:
    return worker.edit(shots.set_options, changes=changes.model_dump(exclude_unset=True))


def refine(worker: Worker, refiner: str = "", prompt: Words = "", force: bool = False) -> None:
    known = refinement(worker)
    if not (on_offer := [offer["refiner"] for offer in known["offers"]]):
        raise InputError(f"The draft cannot be refined here: {known['obstacle']}.")
    if refiner not in on_offer:
        raise InputError(f"Choose a refiner from: {', '.join(on_offer)}.")
    if known["faults"] and not force:
        raise InputError(f"The draft failed a check. {known['faults'][0]}")
    worker.refine(force, refiner=refiner, prompt=prompt.strip())


def _add_route(action: str, function: Callable, perform: Callable[..., Json | None] | None) -> None:
    """The body of its request is the function's parameters but for the first, which is the run in some form."""
    _, *parameters = signature(function).parameters.values()
    fields: dict[str, Any] = {p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters}
    body = create_model(action, __base__=Part, **fields)

    @router.post(f"/runs/{{run}}/{action}")
    def route(worker: RunWorker, given: Annotated[body, Body()] = ... if fields else {}) -> Any:  # pyright: ignore[reportInvalidTypeForm]
        return perform(worker, function, **dict(given)) if perform else function(worker, **dict(given))


EDITS = {
    "select": marking.select,
    "correct": marking.correct,
    "brush": marking.brush,
    "box": marking.box,
    "forget": marking.forget,
    "role": marking.set_role,
    "arrow": marking.set_arrow,
    "add": marking.add_like,
    "pull": marking.add_pull,
    "camera": shots.set_camera,
    "frame": shots.reframe,
}
MOVES = {"redo": jobs.redo, "keep": lambda session: session.keep(), "bring-back": jobs.bring_back}
JOBS = {"resume": jobs.resume, "repair": jobs.repair}
BUTTONS = {"draft": Worker.draft, "stop": Worker.stop, "undo": Worker.undo, "answer": Worker.answer, "refine": refine}
for functions, perform in (EDITS, Worker.edit), (MOVES, Worker.move), (JOBS, Worker.start), (BUTTONS, None):
    for action, function in functions.items():
        _add_route(action, function, perform)
