"""A chat's turns as the user meets them: streamed words, a line for each tool, images and the outcome."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from prompt_toolkit import PromptSession
from rich.color import Color
from rich.style import Style
from rich.text import Text

from ..tools.render.video import read_video
from ..tools.vision.images import read_image, resized, size_of
from ..tools.workspace.artifacts import Refined
from ..tools.workspace.store import Workspace
from .record.trace import Decided, Event, Outcome, Said, ToolCalled, best_video, total_cost
from .request import Request, read_request
from .session import Session
from .settings import AUTOPILOT
from .terminal import Terminal, dollars, plain
from .wording import CHAT, quoted, remarks, way_on

COLUMNS, ROWS = 120, 18
MOMENTS = (0.15, 0.4, 1.0)
"""The shares of a video's length at which it is shown; most happens early."""
NO_MODEL = "With no key, words are not read. Move objects with /arrow X,Y,X,Y, or set GEMINI_API_KEY."


def line_reader(**options: Any) -> Callable[[str], str]:
    """With editing at a terminal. A pipe or a file is read line by line."""
    return PromptSession[str](**options).prompt if sys.stdin.isatty() else input


class Screen(Terminal):
    def __init__(self, ws: Workspace) -> None:
        super().__init__()
        self.ws = ws
        self.streamed = ""
        self.last_words = ""
        """What the director last said as it streamed."""

    def show(self, event: Event) -> None:
        if isinstance(event, Said):
            self.stop()
            self.out.print(plain(event.text), end="")
            self.streamed += event.text
            return
        if self.streamed:
            self.out.print()
            self.last_words = self.streamed
            self.streamed = ""
        if isinstance(event, Decided) and event.reason == self.last_words:
            return
        super().show(event)
        if isinstance(event, ToolCalled) and event.status == "done":
            self._show_result(event)

    def picture(self, picture: np.ndarray) -> None:
        """Two pixels to a character, which any colour terminal can show."""
        if not self.out.color_system or self.out.no_color:
            return
        width, height = size_of(picture)
        scale = min(min(COLUMNS, self.out.width) / width, 2 * ROWS / height)
        pixels = resized(picture, (max(1, int(width * scale)), 2 * max(1, round(height * scale / 2)))).tolist()
        text = Text()
        for upper, lower in zip(pixels[::2], pixels[1::2], strict=True):
            for above, below in zip(upper, lower, strict=True):
                text.append("\u2580", Style(color=Color.from_rgb(*above[:3]), bgcolor=Color.from_rgb(*below[:3])))
            text.append("\n")
        self.stop()
        self.out.print(text, end="")

    def _show_result(self, event: ToolCalled) -> None:
        if "video" in event.files:
            frames = [frame[::4, ::4].copy() for _, frame in read_video(self.ws.path(event.files["video"]))]
            self.picture(np.hstack([frames[round(share * (len(frames) - 1))] for share in MOMENTS]))
        elif event.pictures and "plan" not in event.files:
            self.picture(read_image(self.ws.path(event.pictures[0].path)))


@dataclass
class Conversation:
    session: Session
    screen: Screen
    photo: np.ndarray | None = None
    """A photo that waits for words or an arrow, with which it makes one turn."""

    def hear(self, text: str, image: Path | None) -> None:
        """Words, a photo, or both."""
        request = read_request(text, image, [], self.session.ws.options)
        if request.photo is not None:
            self.photo = request.photo
            self.screen.picture(request.photo)
            self.screen.say("The photo is {}x{} pixels.".format(*size_of(request.photo)))
        reads_words = self.session.settings.director != AUTOPILOT
        if request.arrows or (text and reads_words):
            self.take_turn(request)
        else:
            self.screen.say("What should happen?" if reads_words else NO_MODEL)

    def take_turn(self, request: Request, by_rule: bool = False) -> None:
        """A photo waits until a turn has kept it."""
        before = self.session.ws.slots.get("keyframe:0")
        try:
            self.report(self.session.turn(replace(request, photo=self.photo), "chat", by_rule))
        finally:
            self.photo = self.photo if self.session.ws.slots.get("keyframe:0") == before else None

    def report(self, outcome: Outcome) -> None:
        if outcome.summary and outcome.summary != self.screen.last_words:
            self.screen.say(outcome.summary + way_on(outcome, CHAT), "red" if outcome.exit_code else "")
        # The events of a turn that was not kept would be taken for the video's.
        for text, style in remarks(outcome.model_copy(update={"events": []} if outcome.rolled_back else {}), CHAT):
            self.screen.say(text, style or "dim")
        if outcome.video:
            kind = "Refined video" if isinstance(best_video(self.session.ws), Refined) else "Draft"
            self.screen.say(f"{'Unchanged' if outcome.rolled_back else kind}: {quoted(outcome.video)}", "bold")
        if outcome.cost != 0:
            self.screen.say(self.costs(), "dim")

    def costs(self) -> str:
        trace = self.session.trace
        return f"Last turn {dollars(total_cost(trace.this_turn()))}, in all {dollars(total_cost(trace.events))}."

    def confirm(self, question: str) -> bool | str:
        """True for yes; otherwise what was typed, as the reason."""
        self.screen.stop()
        self.screen.say(question, "bold")
        try:
            answer = line_reader()("Go ahead? [y/N, or say why not] ").strip()
        except EOFError:
            answer = ""
        return answer.lower() in ("y", "yes") or answer
