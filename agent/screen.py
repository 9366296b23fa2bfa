"""The chat's terminal: streamed words, a line for each tool, images and questions."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from prompt_toolkit import PromptSession
from rich.color import Color
from rich.style import Style
from rich.text import Text

from ..tools.render.video import read_video
from ..tools.vision.images import read_image, resized, size_of
from ..tools.workspace.store import Workspace
from .record.trace import Decided, Event, Said, ToolCalled
from .terminal import Terminal, plain

COLUMNS, ROWS = 120, 18
MOMENTS = (0.15, 0.4, 1.0)
"""The shares of a video's length at which it is shown; most happens early."""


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

    def confirm(self, question: str) -> bool | str:
        """True for yes; otherwise what was typed, as the reason."""
        self.stop()
        self.say(question, "bold")
        try:
            answer = line_reader()("Go ahead? [y/N, or say why not] ").strip()
        except EOFError:
            answer = ""
        return answer.lower() in ("y", "yes") or answer

    def _show_result(self, event: ToolCalled) -> None:
        if "video" in event.files:
            frames = [frame[::4, ::4].copy() for _, frame in read_video(self.ws.path(event.files["video"]))]
            self.picture(np.hstack([frames[round(share * (len(frames) - 1))] for share in MOMENTS]))
        elif event.pictures and "plan" not in event.files:
            self.picture(read_image(self.ws.path(event.pictures[0].path)))
