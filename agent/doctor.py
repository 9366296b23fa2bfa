"""What this machine and these settings allow, and the cheapest real try of each service and of the GPU."""

import platform
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from langchain_core.messages import HumanMessage, ToolMessage
from typer import confirm

from phyrpr_refine.hardware import this_machine

from ..tools.errors import PhyrprError
from ..tools.refiners import omni
from ..tools.refiners.comfyui import survey
from ..tools.refiners.injection import try_gpu
from ..tools.refiners.selection import refinement_cost, why_no_refinement
from ..tools.render.video import encode_video, read_video
from ..tools.vision.images import encode, open_photo, size_of
from ..tools.vision.segmentation.detector import detector_name
from ..tools.workspace.artifacts import Draft
from ..tools.workspace.services import ClipOrder, Services
from ..tools.workspace.store import Workspace
from .director import tool_schemas, with_pictures
from .llm.clients import Model
from .llm.errors import without_secrets
from .llm.omni import film
from .llm.painters import paint
from .llm.prices import price
from .record.trace import Trace, total_cost
from .review import criticise
from .settings import AUTOPILOT, Settings, is_gemini, load_settings
from .terminal import Terminal, dollars
from .wording import error_text

SIZE = (640, 360)


def show_findings(terminal: Terminal, live: bool) -> None:
    def say(subject: str, ready: bool, text: str) -> None:
        terminal.stop()
        terminal.say(f"{'ok ' if ready else '-- '} {subject:<12}{text}", "" if ready else "yellow")

    for finding in examine():
        say(*finding)
    if not live:
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (trace := Trace(Path(folder))).listeners.append(terminal.show)
        if not (tries := list(probes(load_settings(), trace))):
            return terminal.fail("There is nothing to try: no model directs, and there is no GPU.", 2)
        costs = ", ".join(f"{one.subject} {dollars(one.dollars)}" for one in tries)
        terminal.say(f"\nThe tries should cost at most {dollars(sum(one.dollars or 0 for one in tries))}: {costs}.")
        if sys.stdin.isatty() and not confirm("Go ahead?"):
            return
        for probe in tries:
            worked, text = probe.result()
            say(probe.subject, worked, text)
            terminal.exit_code |= not worked
        terminal.say(f"Cost: {dollars(total_cost(trace.events))}")


def examine() -> Iterator[tuple[str, bool, str]]:
    """Each subject, whether it is ready, and what was found."""
    from huggingface_hub import try_to_load_from_cache

    settings = load_settings()
    libraries = ", ".join(f"{name} {version(name)}" for name in ("phyrpr", "torch", "diffusers", "transformers"))
    yield "versions", True, f"Python {platform.python_version()}, {libraries}"
    if settings.director == AUTOPILOT:
        yield "director", False, "The autopilot, which follows arrows. Set GEMINI_API_KEY to have prompts read."
    else:
        yield "director", True, f"{settings.director}, with ${settings.budget:g} a turn. Try its key with --live."
    for role, model in ("segmenter", settings.segmenter), ("detector", detector_name()):
        here = model == "none" or Path(model).is_dir() or isinstance(try_to_load_from_cache(model, "config.json"), str)
        yield role, here, f"{model}{'' if here else ', which will be downloaded on first use'}."
    yield "video files", bool(encode_video([np.zeros((32, 32, 3), np.uint8)], (32, 32), 16)), "H.264 encodes."
    ws = Workspace(Path(), services=settings.services())
    for url in ws.services.comfy.urls if ws.services.comfy else ():
        try:
            yield "comfyui", True, str(survey(ws.services.comfy, url, None))
        except PhyrprError as error:
            yield "comfyui", False, str(error)
    reason = why_no_refinement(ws)
    yield "refinement", not reason, f"Runs end with a draft, because {reason}." if reason else str(refinement_cost(ws))


@dataclass(frozen=True)
class Probe:
    subject: str
    dollars: float | None
    """What it is likely to cost; None if that is not known."""
    work: Callable[[], str]

    def result(self) -> tuple[bool, str]:
        try:
            return True, without_secrets(self.work())
        except Exception as error:
            # Whatever a first real call raises belongs in the report, and must not keep the others from being tried.
            return False, without_secrets(error_text(error))


def probes(settings: Settings, trace: Trace) -> Iterator[Probe]:
    """Of what these settings would use. Their files go beside `trace`."""
    ws = Workspace(trace.path.parent)
    model = partial(Model, settings=settings, trace=trace)
    if (director := settings.director) != AUTOPILOT:
        yield Probe("director", price(director, 16000, 600), partial(_direct, model("director", director), ws))
        yield Probe("critic", price(director, 3000, 600), partial(_criticise, model("critic", director), ws))
    if director != AUTOPILOT and is_gemini(painter := settings.painter or ""):
        yield Probe("painter", price(painter, 600, 0, pictures=1), partial(_paint, model("painter", painter)))
    if (access := settings.services().omni) and (access.by_default or settings.refine == omni.NAME):
        yield Probe("omni", omni.clip_price(omni.SHORTEST), partial(_film, model("refiner", omni.MODEL), ws.root))
    if this_machine().gpu_gb:
        yield Probe("gpu", 0, try_gpu)


def _ball(share: float = 0.0) -> np.ndarray:
    image = np.full((SIZE[1], SIZE[0], 3), 200, np.uint8)
    return cv2.circle(image, (round(100 + 440 * share), 180), 40, (200, 30, 30), -1, cv2.LINE_AA)


def _rolling(seconds: int) -> bytes:
    return encode_video(map(_ball, np.linspace(0, 1, seconds * omni.FPS)), SIZE, omni.FPS)


def _direct(model: Model, ws: Workspace) -> str:
    """Two requests, since the second shows that signatures and a tool's image are accepted."""
    client = model.client.bind_tools(tool_schemas())
    asked = HumanMessage("Call render_coarse. Then say in one word the colour of the ball that it shows.")
    if not (reply := model.ask([asked], client)).tool_calls:
        raise PhyrprError(f"{model.id} called no tool. It said: {reply.text or 'nothing'}")
    shown = {"pictures": [{"path": ws.store(encode(_ball()), "ball.png"), "caption": "the draft"}]}
    results = [ToolMessage("Done.", tool_call_id=c["id"], name=c["name"], artifact=shown) for c in reply.tool_calls]
    answer = model.ask(with_pictures(ws, [asked, reply, *results], is_gemini(model.id)), client, stream=True)
    if "red" not in answer.text.lower().replace("rendered", ""):
        raise PhyrprError(f"{model.id} did not see a red ball in a tool's picture. It said: {answer.text or 'nothing'}")
    return f"{model.id} called a tool, and saw its picture."


def _criticise(model: Model, ws: Workspace) -> str:
    video = ws.store(_rolling(1), "coarse.mp4")
    draft = ws.add(Draft(video=video, mask="", tracks="", size=SIZE, fps=omni.FPS, frames=omni.FPS))
    check = criticise(model, ws, draft)
    if not check or check.status == "unchecked":
        raise PhyrprError(check.detail if check else "It gave no verdict.")
    return f"{model.id} watched a video, and gave a verdict that can be read."


def _paint(model: Model) -> str:
    drawn = paint(model, Services(), "Make the ball blue.", [encode(_ball())], "16:9")
    return "{} edited a picture, at {}x{}.".format(model.id, *size_of(open_photo(drawn, "Its answer")))


def _film(model: Model, folder: Path) -> str:
    words = "Real footage of a red ball rolling to the right, in a single unbroken shot."
    order = partial(ClipOrder, words, omni.SHORTEST, "16:9", omni.clip_price(omni.SHORTEST), resolution="360p")
    how = "redrew an uploaded video"
    if not (video := film(model, order([], partial(_rolling, omni.SHORTEST)), folder / "edit.json")):
        how = "takes no uploaded video in this region, and worked from two frames"
        video = film(model, order([encode(_ball()), encode(_ball(1))]), folder / "frames.json")
    (file := folder / "answer.mp4").write_bytes(video or b"")
    sizes = [size_of(frame) for _, frame in read_video(file)]
    return "{} {}: {} frames of {}x{}.".format(model.id, how, len(sizes), *sizes[0])
