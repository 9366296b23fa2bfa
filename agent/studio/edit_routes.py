"""The page's changes to a run. An edit is checked, saved and then drafted."""

from collections.abc import Callable
from inspect import signature
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import create_model

from ...tools.motion.base import Part, View
from ...tools.spec.arrows import Arrow
from ...tools.vision.user_images import read_user_cutout
from . import jobs, marking, shots
from .marking import Place
from .object_views import Json, ghosts_of
from .routes import RunWorker, Words, uploaded
from .worker import Worker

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
BUTTONS: dict[str, Callable[[Worker], None]] = {
    "draft": Worker.draft,
    "stop": Worker.stop,
    "undo": Worker.undo,
    "redo": lambda worker: worker.move(jobs.redo),
    "keep": lambda worker: worker.move(lambda session: session.keep()),
    "resume": lambda worker: worker.submit(jobs.resume, when_idle=True),
    "repair": lambda worker: worker.submit(jobs.repair, when_idle=True),
}

router = APIRouter(prefix="/api/runs/{run}")


def _body_of(function: Callable) -> Any:
    """Its parameters but for the first, which is the run."""
    _, *parameters = signature(function).parameters.values()
    fields: dict[str, Any] = {p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in parameters}
    return create_model(function.__name__, __base__=Part, **fields)


def _edit_route(edit: Callable[..., str | None]) -> Callable:
    def route(worker: RunWorker, given: Annotated[_body_of(edit), Body()]) -> Json:  # pyright: ignore[reportInvalidTypeForm]
        with worker.editing(selecting=edit is marking.select) as ws:
            return {"name": edit(ws, **dict(given))}

    return route


def _button_route(press: Callable[[Worker], None]) -> Callable:
    def route(worker: RunWorker) -> None:
        press(worker)

    return route


for action, edit in EDITS.items():
    router.post(f"/{action}")(_edit_route(edit))
for action, press in BUTTONS.items():
    router.post(f"/{action}")(_button_route(press))


class OptionChanges(Part):
    """What is left out stays. Null is `automatic`."""

    view: View | None = None
    horizon: Place | None = None
    seconds: float = 0
    fps: int = 0


@router.post("/options")
def set_options(worker: RunWorker, changes: OptionChanges) -> None:
    with worker.editing() as ws:
        shots.set_options(ws, changes.model_dump(exclude_unset=True))


@router.post("/cutout")
async def add_cutout(worker: RunWorker, request: Request, x: Place, y: Place, name: str = "The file") -> Json:
    def add(content: bytes) -> Json:
        cutout = read_user_cutout(content, name)
        with worker.editing() as ws:
            return {"name": marking.add_cutout(ws, cutout, (x, y))}

    return await run_in_threadpool(add, await uploaded(request, name))


@router.post("/ghost")
def ghost(worker: RunWorker, name: Words, arrow: Arrow, alone: Annotated[bool, Body()] = True) -> Json:
    """Changes nothing, and waits for no job."""
    return ghosts_of(worker.workspace(), name, arrow, alone)


@router.post("/answer")
def answer(worker: RunWorker, yes: Annotated[bool, Body(embed=True)]) -> None:
    worker.answer(yes)


@router.post("/bring-back")
def bring_back(worker: RunWorker, video: Words) -> None:
    worker.move(lambda session: jobs.bring_back(session, video))
