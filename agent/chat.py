"""`phyrpr chat`: each line is answered with a turn or a slash command."""

import os
import re
import shutil
import sys
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory

from ..tools.errors import InputError, PhyrprError
from ..tools.motion import solve
from ..tools.refiners.selection import why_no_refinement
from ..tools.render.summary import layers_in_words
from ..tools.spec.arrows import Arrow, parse_arrows
from ..tools.vision.images import size_of
from ..tools.workspace.accessors import arrows_of, masks_of, object_at_tail, plan_of, set_arrows, shown_of
from ..tools.workspace.artifacts import Draft, Keyframe, Masks, PlanVersion, Refined
from ..tools.workspace.options import Options
from ..tools.workspace.store import Workspace
from .framing import photo_of
from .record.history import adopt_edited_plan, commit
from .record.outcome import Outcome, best_video, place_of
from .record.run_folder import create_run
from .record.trace import total_cost
from .report.decisions import turns_in_force, turns_of
from .request import Request, read_options, read_request, with_arrows
from .session import Session, open_session
from .settings import AUTOPILOT, Settings, load_settings
from .terminal import Screen, dollars, tree_of
from .wording import CHAT, quoted, remarks, resume_hint, without_advice

EXCHANGES_REPEATED = 3
NO_MODEL = "With no key, words are not read. Move objects with /arrow X,Y,X,Y, or set GEMINI_API_KEY."
EMPTY_RUN_FILES = {"run.json", ".lock", "checkpoints.sqlite", "chat-history.txt", "report.html"}
SUFFIX = re.compile(r"""\.(?:png|jpe?g|jfif|webp|hei[cf]|avif|gif|bmp|tiff?|mpo)['"]?(?=[\s,.:;!?]|$)""", re.IGNORECASE)


def line_reader(**options: Any) -> Callable[[str], str]:
    """With editing at a terminal. A pipe or a file is read line by line."""
    return PromptSession[str](**options).prompt if sys.stdin.isatty() else input


@dataclass
class Conversation:
    """Each `do_` method is a slash command, and its docstring is its line of help."""

    session: Session
    screen: Screen
    photo: np.ndarray | None = None
    """A photo that waits for words or an arrow, with which it makes one turn."""

    def answer(self, line: str) -> None:
        # A dropped path begins with a slash too.
        if not (command := re.fullmatch(r"(/[a-z]*)(?:\s+(.*))?", line, re.IGNORECASE | re.DOTALL)):
            return self.hear(*split_image(line))
        if (name := command[1].lower()) not in COMMANDS:
            raise InputError(f"There is no command {name}. The commands: {' '.join(COMMANDS)}")
        COMMANDS[name](self, command[2] or "")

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
            self.screen.say(outcome.summary + resume_hint(outcome, CHAT), "red" if outcome.exit_code else "")
        # The events of a turn that was not kept would be taken for the video's.
        for text, style in remarks(outcome.model_copy(update={"events": []} if outcome.rolled_back else {}), CHAT):
            self.screen.say(text, style or "dim")
        if outcome.video:
            kind = "Refined video" if isinstance(best_video(self.session.ws), Refined) else "Draft"
            self.screen.say(f"{'Unchanged' if outcome.rolled_back else kind}: {quoted(outcome.video)}", "bold")
        if outcome.cost != 0:
            self.do_cost("")

    def confirm(self, question: str) -> bool | str:
        """True for yes; otherwise what was typed, as the reason."""
        self.screen.stop()
        self.screen.say(question, "bold")
        try:
            answer = line_reader()("Go ahead? [y/N, or say why not] ").strip()
        except EOFError:
            answer = ""
        return answer.lower() in ("y", "yes") or answer

    def workspace(self) -> Workspace:
        """With any hand edit of `plan.json` taken in."""
        adopt_edited_plan(self.session.ws, self.session.trace)
        return self.session.ws

    def do_arrow(self, words: str) -> None:
        """[MOTION:]X,Y,X,Y [key=value] moves an object, in the photo's pixels. `/arrow clear` drops all arrows."""
        ws = self.workspace()
        if self.photo is not None and words.lower() != "clear":
            return self.take_turn(with_arrows(self.photo, parse_arrows(words), ws.options), by_rule=True)
        if not (first := ws.latest(Keyframe)):
            raise InputError("An arrow needs a photo to lie on. Drop one on this window, or paste its path.")
        if words.lower() == "clear":
            set_arrows(ws, [])
            commit(ws, "Clear the arrows")
            return self.screen.say("Give a new arrow, or say what should happen.")
        request = with_arrows(photo_of(ws, first), parse_arrows(words), ws.options, shown=shown_of(first))
        masks = masks_of(ws, ws.current(Masks))

        def owner(one: Arrow) -> object:
            return object_at_tail(masks, one) or one.points[0]

        new = request.arrows or []
        kept = [old for old in arrows_of(ws) if owner(old) not in map(owner, new)]
        self.take_turn(Request(arrows=kept + new, masks=request.masks), by_rule=True)

    def do_view(self, words: str) -> None:
        """auto|top|side|ground says how the photo looks at the scene; side adds gravity."""
        ws = self.workspace()
        options = read_options(ws.options, view=words)
        self.screen.say(f"The view is {options.view or 'auto'}.")
        if arrows_of(ws) and self.photo is None:
            return self.take_turn(Request(options=options), by_rule=True)
        ws.options = options
        commit(ws, "Change the view")

    def do_seconds(self, words: str) -> None:
        """S gives the video a new length: the same motion, slower or faster."""
        ws = self.workspace()
        options = read_options(ws.options, seconds=words.lower().removesuffix("s").strip())
        if ws.latest(PlanVersion):
            return self.report(self.session.redraw(options.seconds))
        ws.options = options
        commit(ws, "Change the length")
        self.screen.say(f"The video will last {options.seconds:g} s.")

    def do_undo(self, words: str) -> None:
        """takes back the last change, or drops a turn that did not finish."""
        self.photo = None
        version = self.session.undo()
        self.screen.say(f"Undone: {version.label}" if version else "There is nothing to undo.")

    def do_redo(self, words: str) -> None:
        """brings back what was last undone."""
        version = self.session.redo()
        self.screen.say(f"Redone: {version.label}" if version else "There is nothing to redo.")

    def do_keep(self, words: str) -> None:
        """takes the last turn's video although it failed its review."""
        self.report(self.session.keep())
        self.photo = None

    def do_plan(self, words: str) -> None:
        """shows the plan, which you can also edit as a file."""
        ws = self.workspace()
        if not (version := ws.latest(PlanVersion)):
            raise InputError("There is no plan yet.")
        solution = solve(plan := plan_of(ws, version))
        self.screen.say(f"{version.id}: {plan.seconds:g} s, {plan.scene.view} view. Positions run from 0 to 1000.")
        for line in layers_in_words(solution, plan.names):
            self.screen.say(f"  {line}")
        self.screen.say(quoted(ws.root / "plan.json"))

    def do_trace(self, words: str) -> None:
        """shows the last turn's decisions; `/trace all`, every turn's."""
        if not (turns := turns_of(self.session.trace.events)):
            raise InputError("Nothing has happened yet.")
        for turn in turns if words else turns[-1:]:
            self.screen.out.print(tree_of(turn), soft_wrap=False)

    def do_cost(self, words: str) -> None:
        """says what the models have cost."""
        trace = self.session.trace
        last, in_all = (dollars(total_cost(events)) for events in (trace.this_turn(), trace.events))
        self.screen.say(f"Last turn {last}, in all {in_all}.", "dim")

    def do_open(self, words: str) -> None:
        """opens the video; `/open report`, the report."""
        ws = self.session.ws
        video = best_video(ws)
        if not (file := place_of(ws, video) if video and not words else ws.root / "report.html").exists():
            raise InputError("There is nothing to open yet.")
        self.screen.say(f"{'Opened' if webbrowser.open(file.as_uri()) else 'No viewer was found for'} {quoted(file)}")

    def do_refine(self, words: str) -> None:
        """has the video model finish the draft, after saying what that costs."""
        ws = self.workspace()
        if (plan := ws.latest(PlanVersion)) and plan.edited_by_hand and not ws.current(Draft):
            self.session.redraw()
        if not (draft := ws.current(Draft)):
            raise InputError("There is no draft to refine yet.")
        if reason := why_no_refinement(ws):
            raise InputError(f"It stays a draft, because {reason}. On a GPU machine: phyrpr refine {quoted(ws.root)}")
        faults = "".join(f"{without_advice(check)}\n" for check in ws.faults(draft))
        if faults and self.confirm(f"{faults}Override these?") is not True:
            return
        if self.session.approval() is True:
            self.report(self.session.refine(force=True))

    def do_resume(self, words: str) -> None:
        """goes on with a turn that was stopped."""
        self.report(outcome := self.session.resume())
        self.photo = self.photo if outcome.rolled_back else None

    def do_model(self, words: str) -> None:
        """[ID] shows or changes the director: a Gemini id, provider:name, or autopilot."""
        if words:
            self.session.settings = self.session.settings.replace(model=load_settings(model=words).model)
            self.session.ws.services = self.session.settings.services()
        self.screen.say(f"The director is {self.session.settings.director}.")

    def do_help(self, words: str) -> None:
        """lists these commands."""
        self.screen.say("Say what should happen, or drop a photo here. Ctrl-C stops a step.")
        for name, command in COMMANDS.items():
            self.screen.say(f"  {name} {command.__doc__}")

    def do_quit(self, words: str) -> None:
        """leaves. Everything is saved."""
        raise EOFError


COMMANDS = {name.replace("do_", "/"): method for name, method in vars(Conversation).items() if name.startswith("do_")}


def chat(run: Path | None, out: Path | None, options: Options, settings: Settings, image: Path | None) -> None:
    """Talk about `run`, or about a new run in `out`."""
    folder = run or create_run(out, options)
    with open_session(folder, settings) as session:
        conversation = Conversation(session, screen := Screen(session.ws))
        session.trace.listeners.append(screen.show)
        session.approver = conversation.confirm
        screen.say(f"{quoted(folder)}, directed by {settings.director}. /help lists the commands.", "bold")
        for turn in turns_in_force(session.trace.events)[-EXCHANGES_REPEATED:]:
            screen.say(f"> {turn.request.text}\n{turn.answer}", "dim")
        with suppress(EOFError):
            _converse(conversation, image)
        said_anything = bool(session.trace.turns())
    if said_anything:
        screen.say(f"Go on later with: phyrpr chat {quoted(folder)}")
    elif not (run or out) and all(file.name in EMPTY_RUN_FILES for file in folder.iterdir()):
        shutil.rmtree(folder)


def _converse(conversation: Conversation, image: Path | None) -> None:
    screen = conversation.screen
    history = FileHistory(conversation.session.ws.path("chat-history.txt"))
    read = line_reader(
        history=history, completer=WordCompleter([*COMMANDS], sentence=True), complete_while_typing=False
    )
    while True:
        try:
            if image:
                photo = image
                image = None
                conversation.hear("", photo)
            elif line := read("> ").strip():
                conversation.answer(line)
        except PhyrprError as error:
            screen.say(str(error), "red")
        except KeyboardInterrupt:
            screen.say("Stopped. Say what to do instead, /resume to go on, or /quit.")
        finally:
            screen.stop()


def split_image(line: str) -> tuple[str, Path | None]:
    """The line without the image that it names, and that image."""
    for suffix in SUFFIX.finditer(line):
        # A path may hold spaces, so try each word as its start, the longest first.
        for word in re.finditer(r"\S+", line[: suffix.end()]):
            if path := _file(line[word.start() : suffix.end()]):
                return f"{line[: word.start()].removesuffix('& ').strip()} {line[suffix.end() :].strip()}".strip(), path
        if re.search(r"[/\\]", named := line[: suffix.end()].split()[-1]):
            raise InputError(f"There is no file at {named}. Check the path, or drop the file on this window.")
    return line.strip(), None


def _file(text: str) -> Path | None:
    bare = text[1:-1].replace("'\\''", "'") if text[0] == text[-1] in "'\"" else text
    if bare.startswith("file://"):
        bare = url2pathname(urlparse(bare).path)
    # Unlike Path's, these two take any text without raising.
    forms = map(os.path.expanduser, [bare, re.sub(r"\\(.)", r"\1", bare)])
    return next(map(Path, filter(os.path.isfile, forms)), None)
