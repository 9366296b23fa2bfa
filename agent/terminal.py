"""Trace events as lines in a terminal. Progress goes to standard error, and the result to standard output."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from rich.color import Color
from rich.console import Console
from rich.style import Style
from rich.text import Text
from rich.tree import Tree

from ..tools.vision.images import read_image, resized, size_of
from ..tools.workspace.store import Workspace
from .record.outcome import Outcome
from .record.run_folder import open_run
from .record.trace import Decided, Event, Listener, Noted, Progress, Reviewed, Said, ToolCalled, TurnEnded, read_trace
from .report.decisions import Step, Turn, as_text, turns_of
from .wording import COMMAND, advised, duration, money, quoted, remarks, resume_hint, without_advice

CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
COLUMNS, ROWS = 120, 18
MOMENTS = (0.15, 0.4, 1.0)
"""The shares of a video's length at which it is shown; most happens early."""
STYLES = {"passed": "green", "refined": "green", "rejected": "red", "mistake": "red", "failed": "red"}


def plain(text: str, style: str = "") -> Text:
    """Text from a user or a model, which must not act as markup or as a terminal's escape codes."""
    return Text(CONTROLS.sub("", text), style)


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.2f}"


def line_for(event: Event) -> Text | None:
    match event:
        case Decided(reason=reason) if reason:
            return plain(reason, "dim")
        case ToolCalled(status="done") if event.call.name != "finish":
            files = [*map(event.files.get, ("video", "image", "plan")), *(image.path for image in event.pictures)]
            made = " ".join(filter(None, [event.artifact, f"{event.seconds:.1f} s", next(filter(None, files), None)]))
            return Text.assemble(plain(f"  {event.call.name} ", "bold"), plain(made))
        case ToolCalled(status="mistake"):
            return plain(f"  {event.call.name}: {event.text}", "yellow")
        case Reviewed() if doubts := [check for check in event.checks if check.status != "passed"]:
            return plain("\n".join(f"  {event.artifact}: {without_advice(check)}" for check in doubts), "yellow")
        case Noted():
            return plain(event.text, "yellow")
    return None


class Terminal:
    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self.exit_code = 0
        self.out, self.err = (Console(stderr=stderr, soft_wrap=True) for stderr in (False, True))
        self.spinner = self.err.status("")

    def show(self, event: Event) -> None:
        if isinstance(event, Progress):
            self.spinner.update(plain(str(event)))
            self.spinner.start()
        elif isinstance(event, TurnEnded):
            self.stop()
        elif line := line_for(event):
            self.err.print(line)

    def say(self, text: str, style: str = "") -> None:
        self.out.print(plain(text, style))

    def stop(self) -> None:
        self.spinner.stop()

    def warn(self, text: str, style: str = "") -> None:
        self.err.print(plain(text, style))

    def conclude(self, outcome: Outcome) -> None:
        self.stop()
        self.exit_code = outcome.exit_code
        if outcome.exit_code:
            self.warn(outcome.summary + resume_hint(outcome, COMMAND), "red")
        if outcome.why_draft:
            command = f"phyrpr refine {quoted(outcome.run)}"
            self.warn(f"This is a draft, because {outcome.why_draft}. To finish it on a GPU machine:\n  {command}")
        if self.as_json:
            return print(json.dumps(advised(outcome, COMMAND).model_dump(mode="json")))
        if not outcome.exit_code:
            self.say(outcome.summary)
        for line in remarks(outcome, COMMAND):
            self.say(*line)
        if outcome.cost != 0:
            in_all = f" ({dollars(outcome.total_cost)} in all for this run)"
            self.say(f"Cost: {dollars(outcome.cost)}{in_all * (outcome.total_cost not in (0, outcome.cost))}")
        kept = "Last good video" if outcome.rolled_back or outcome.attempt else "Best attempt"
        kind = {"refined": "Refined video", "draft": "Draft video", "failed": kept}[outcome.status]
        self.say(f"{kind}: {quoted(outcome.video)}" if outcome.video else f"Run: {quoted(outcome.run)}", "bold")

    def show_trace(self, run: Path) -> None:
        turns = turns_of(read_trace(folder := open_run(run).root))
        for turn in turns:
            self.out.print(tree_of(turn), "", sep="\n", soft_wrap=False)
        if not turns:
            self.say("Nothing has been asked of this run yet.")
        report = folder / "report.html"
        # A run that was killed has no report yet, or one that lacks its last steps.
        if not (turns and turns[-1].outcome and report.exists()):
            from .report.page import write_report

            write_report(folder)
        self.say(f"With pictures and video: {quoted(report)}", "bold")

    def fail(self, message: str, exit_code: int) -> None:
        self.stop()
        self.exit_code = exit_code
        self.warn(message, "red")
        if self.as_json:
            print(failure_json(message, exit_code))


class Screen(Terminal):
    """A chat's terminal, which also shows streamed words and images."""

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
        from ..tools.render.video import read_video

        if "video" in event.files:
            frames = [frame[::4, ::4].copy() for _, frame in read_video(self.ws.path(event.files["video"]))]
            self.picture(np.hstack([frames[round(share * (len(frames) - 1))] for share in MOMENTS]))
        elif event.pictures and "plan" not in event.files:
            self.picture(read_image(self.ws.path(event.pictures[0].path)))


def failure_json(message: str, exit_code: int) -> str:
    empty = {"status": "failed", "run": None, "video": None, "findings": [], "events": [], "cost": None}
    return json.dumps(empty | {"summary": message, "exit_code": exit_code})


def tree_of(turn: Turn) -> Tree:
    facts = [turn.request.director, duration(turn.seconds), money(turn.cost), *(["undone"] if turn.undone else [])]
    tree = Tree(
        plain(f"Turn {turn.number}: {turn.request.title}", "bold") + plain(f"  ({', '.join(facts)})", "dim not bold")
    )
    for part in turn.parts:
        if isinstance(part, Noted):
            tree.add(plain(part.text, "yellow"))
            continue
        branch = tree.add(plain(part.reason or "(no reason given)"))
        for step in part.steps:
            _add_step(branch, step)
    summary = f": {turn.outcome.summary}" if turn.outcome else ""
    tree.add(plain(turn.status + summary, STYLES.get(turn.status, "bold")))
    return tree


def _add_step(parent: Tree, step: Step) -> None:
    made = f" -> {step.result.artifact}" if step.result and step.result.artifact else ""
    retry = f", retries step {step.retry_of.number}" if step.retry_of else ""
    label = plain(f"{step.number}. {step.call.name}{made}  ", "bold")
    label += plain(step.status, f"not bold {STYLES.get(step.status, '')}")
    branch = parent.add(label + plain(f"  {duration(step.seconds)}{retry}", "dim not bold"))
    if step.retry_of:
        lines = [f"{name}: {before} -> {now}" for name, before, now in step.changes] or ["the same arguments"]
    else:
        lines = [f"{name}: {as_text(value)}" for name, value in step.call.arguments.items()]
    if lines:
        branch.add(plain("\n".join(lines), "dim"))
    if step.result and step.status == "mistake":
        branch.add(plain(step.result.text, "red"))
    for check in step.checks:
        if check.status != "passed":
            branch.add(plain(str(check), STYLES.get(check.status, "yellow")))
    if passed := sorted({check.name for check in step.checks if check.status == "passed"}):
        branch.add(plain(f"passed: {', '.join(passed)}", "green"))
    if step.review and step.review.kept:
        branch.add(plain(f"All attempts are spent. {step.review.kept}, the best, is kept.", "yellow"))


@contextmanager
def progress_bar(terminal: Terminal) -> Iterator[tuple[Listener, Callable[[str, int, int], None]]]:
    """Yields what to call at each event of a run, and at the end of each stage."""
    from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Bar(*columns, console=terminal.err, transient=True, disable=not terminal.err.is_terminal) as bar:
        task = bar.add_task("", total=None)

        def on_event(event: Event) -> None:
            if isinstance(event, Progress):
                bar.update(task, description=plain(str(event)).plain)
            elif isinstance(event, Noted):
                terminal.warn(event.text, "yellow")

        def on_stage(line: str, done: int, total: int) -> None:
            bar.update(task, completed=done, total=total, description="")
            if line:
                terminal.warn(line)

        try:
            yield on_event, on_stage
        except KeyboardInterrupt:
            raise KeyboardInterrupt("Give the same command to go on.") from None
