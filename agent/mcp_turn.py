"""What an outside agent may ask for, and its turn: the graph waits on a thread of its own while that agent thinks."""

import os
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Literal

from langchain_core.messages import AIMessage, ToolMessage
from pydantic import Field

from phyrpr_refine.hardware import left_to_download

from ..tools.errors import InputError
from ..tools.spec.arguments import Arguments
from ..tools.spec.arrows import FORM, parse_arrows
from ..tools.workspace.artifacts import Draft, PlanVersion
from ..tools.workspace.options import Options
from ..tools.workspace.services import Draw, Services
from ..tools.workspace.store import Workspace
from ..tools.workspace.tool import Picture
from .graph import assign_roles
from .llm.painters import DOWNLOAD_GB, KLEIN
from .record.outcome import Outcome
from .record.trace import Event, Progress, stop_at
from .request import Request, read_options, read_request
from .session import open_session
from .settings import OUTSIDE, Settings, is_gemini
from .steps import Context, GraphState

ARROWS = (
    f"{FORM}, in the photo's pixels, from a point on the object to where that point should go. Keys: hit=yes|no, "
    "box=L,T,R,B, with=X,Y, without=X,Y, mask=FILE, at=T,T..., scale=F, turn=DEG|path, pivot=X,Y, goal=X,Y, "
    "image=FILE, like=KIND, size=W,H, colour=NAME, count=N, mass=F"
)
AUTOMATIC = "unasked-"
"""Begins the id of a call that is made on the agent's behalf."""


class NewRun(Arguments):
    image: str | None = Field(default=None, description="The path of a photo")
    arrows: list[str] = Field(default=[], description="Only the user's own, which then bind. As for make_draft")
    view: Literal["auto", "top", "side", "ground"] = "auto"
    size: str | None = Field(default=None, description="WIDTHxHEIGHT")
    seconds: float | None = None
    fps: int | None = None

    @property
    def options(self) -> Options:
        return read_options(**self.model_dump(include=set(Options.model_fields)))

    def request(self, root: Path, text: str, options: Options) -> Request:
        arrows = [one for typed in self.arrows for one in parse_arrows(typed)]
        arrows = [one.with_files(lambda file: str(path_in(root, file))) for one in arrows]
        return read_request(text, path_in(root, self.image) if self.image else None, arrows, options)


class OpenRun(NewRun):
    """Start here. Opens a turn that you direct with the other tools."""

    seconds: float | None = Field(default=None, description="5 at first. With run, makes its motion slower or faster")
    prompt: str = Field(default="", description="What should happen, or change, in the user's words")
    run: str | None = Field(
        default=None,
        description="An earlier run, to change. Alone, resumes its stopped turn",
    )


class MakeDraft(NewRun):
    """The whole job in one call: moves each arrow's object, and gives a measured draft."""

    image: str | None = Field(description="The path of a photo")
    arrows: list[str] = Field(default=[], description=f"Each is {ARROWS}. Leave out to read those drawn on the photo")
    horizon: float | None = Field(default=None, description="Its y, in the photo's pixels")


class CheckVideo(Arguments):
    """Measure a video, made anywhere, against a run's plan."""

    run: str
    video: str = Field(description="Its path")
    strict: bool = Field(default=False, description="No leeway in place or time")


class KeepAttempt(Arguments):
    """Make a run's best rejected attempt its video. Only if the user wants that."""

    run: str


OWN_TOOLS: dict[str, type[Arguments]] = {
    "open_run": OpenRun,
    "make_draft": MakeDraft,
    "check": CheckVideo,
    "keep": KeepAttempt,
}


def path_in(root: Path, name: str) -> Path:
    return root / os.path.expanduser(name)  # noqa: PTH111


@dataclass(frozen=True)
class Observation:
    """What the director is told and shown before its next call."""

    text: str
    pictures: list[Picture]
    is_mistake: bool = False


def outside_director(
    tell: Callable[[Observation], None], calls: SimpleQueue[AIMessage | None], ws: Workspace, state: GraphState
) -> AIMessage:
    """None in place of a call stops the turn, as Ctrl-C would."""
    *earlier, last = state["messages"]
    # An outside agent makes one call at a time, and would spend one on asking for the draft of every sound plan.
    is_new_plan = not isinstance(last, ToolMessage) or (last.name == "fit_primitive" and last.status == "success")
    plan = ws.current(PlanVersion) if is_new_plan and not ws.current(Draft) else None
    if plan and not ws.faults(plan):
        call = {"id": f"{AUTOMATIC}{state['turn']}-{state['steps']}", "name": "render_coarse", "args": {}}
        return AIMessage("The plan is sound, so render it.", tool_calls=[call])
    was_automatic = isinstance(last, ToolMessage) and last.tool_call_id.startswith(AUTOMATIC)
    answers = [earlier[-2], last] if was_automatic else [last]
    shown = [one.artifact if isinstance(one, ToolMessage) else one.additional_kwargs for one in answers]
    images = [Picture(**image) for one in shown for image in one.get("pictures", [])]
    text = "\n\n".join(one.text for one in answers)
    if plan and (blocking := [fault for fault in ws.faults(plan) if fault.artifact != plan.id]):
        text += f"\nIt was not rendered, since {blocking[0].artifact} failed. Mend that, or call render_coarse."
    tell(Observation(text, images, isinstance(last, ToolMessage) and last.status == "error"))
    if (reply := calls.get()) is None:
        raise KeyboardInterrupt
    return reply


TurnUpdate = Progress | str | Observation | Outcome | BaseException
"""A string is a question for the user."""


@dataclass
class OpenTurn:
    folder: Path
    settings: Settings
    request: Request | None
    """None goes on with the last turn."""
    reports: SimpleQueue[TurnUpdate] = field(default_factory=SimpleQueue)
    calls: SimpleQueue[AIMessage | None] = field(default_factory=SimpleQueue)
    answers: SimpleQueue[bool | str] = field(default_factory=SimpleQueue)
    busy: bool = True
    """Whether the answer to the last call has yet to be taken."""
    briefed: bool = False
    """Whether the director has been given the guide."""
    question: str | None = None
    """What the user has yet to answer."""
    stopping: bool = False

    def __post_init__(self) -> None:
        self.thread = threading.Thread(target=self._work, daemon=True)
        self.thread.start()

    def call(self, name: str, arguments: dict[str, Any], reason: str) -> None:
        self.busy = True
        self.calls.put(AIMessage(reason, tool_calls=[{"id": uuid.uuid4().hex[:12], "name": name, "args": arguments}]))

    def answer(self, yes: bool | str) -> None:
        self.question = None
        self.answers.put(yes)

    def stop(self) -> None:
        """It can be resumed."""
        self.stopping = True
        self.calls.put(None)
        self.answer("The turn was stopped.")
        self.thread.join()

    def _work(self) -> None:
        try:
            with open_session(self.folder, self.settings, self._watch, approver=self._ask) as session:
                session.assign_roles = self._roles
                if not self.request and any(turn.goal == "refine" for turn in session.trace.turns()[-1:]):
                    raise InputError(
                        f"Its last turn was the user's own refinement. They can: phyrpr resume {self.folder}"
                    )
                ended = session.turn(self.request) if self.request else session.resume()
        except BaseException as error:
            ended = error
        self.reports.put(ended)

    def _roles(self, *arguments: Any) -> Context:
        context = assign_roles(*arguments)
        if draw := context.base.services.draw:
            context.base.services.draw = partial(self._draw_if_allowed, context.base.services, draw)
        if context.settings.director != OUTSIDE:
            return context
        return replace(context, director=partial(outside_director, self.reports.put, self.calls), critic=None)

    def _draw_if_allowed(self, services: Services, draw: Draw, *arguments: Any) -> bytes:
        painter = self.settings.image_model or KLEIN
        question = None
        if is_gemini(painter):
            question = f"Pay {painter} for a picture?"
        elif gigabytes := left_to_download(painter, DOWNLOAD_GB):
            question = f"Download {painter}, about {gigabytes:.0f} GB, to draw pictures?"
        if question and (answer := self._ask(question)) is not True:
            # A download that was declined is not asked for again in this turn.
            services.draw = services.draw if is_gemini(painter) else None
            raise InputError(f"The user said no. {answer}")
        return draw(*arguments)

    def _ask(self, text: str) -> bool | str:
        self.reports.put(text)
        return self.answers.get()

    def _watch(self, event: Event) -> None:
        if self.stopping:
            stop_at(event)
        if isinstance(event, Progress):
            self.reports.put(event)
