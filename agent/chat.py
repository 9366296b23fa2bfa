"""`phyrpr chat`: each line is answered with a turn or a slash command. A command's docstring is its line of help."""

import os
import re
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory

from ..tools.errors import InputError, PhyrprError
from ..tools.motion import solve
from ..tools.refiners.selection import why_no_refinement
from ..tools.spec.arguments import on_grid
from ..tools.spec.arrows import Arrow, parse_arrows
from ..tools.workspace.accessors import arrows_of, masks_of, object_at_tail, plan_of, set_arrows, shown_of
from ..tools.workspace.artifacts import Draft, Keyframe, Masks, PlanVersion
from ..tools.workspace.options import Options
from .conversation import Conversation, Screen, line_reader
from .framing import photo_of
from .record.history import adopt_edited_plan, commit
from .record.run_folder import create_run
from .record.trace import best_video
from .report.decisions import standing_turns, turns_of
from .request import Request, placed_arrows, read_masks, read_options, with_arrows
from .session import open_session
from .settings import Settings
from .terminal import tree_of
from .wording import quoted, without_advice

EXCHANGES_REPEATED = 3
OF_AN_EMPTY_RUN = {"run.json", ".lock", "checkpoints.sqlite", "chat-history.txt", "report.html"}
SUFFIX = re.compile(r"""\.(?:png|jpe?g|jfif|webp|hei[cf]|avif|gif|bmp|tiff?|mpo)['"]?(?=[\s,.:;!?]|$)""", re.IGNORECASE)


def arrow(chat: Conversation, words: str) -> None:
    """[MOTION:]X,Y,X,Y [key=value] moves an object, in the photo's pixels. `/arrow clear` drops all arrows."""
    ws = chat.session.ws
    if chat.photo is not None and words.lower() != "clear":
        return chat.take_turn(with_arrows(chat.photo, parse_arrows(words), ws.options), by_rule=True)
    if not (first := ws.latest(Keyframe)):
        raise InputError("An arrow needs a photo to lie on. Drop one on this window, or paste its path.")
    size = first.photo or first.size
    kept = arrows_of(ws)
    if words.lower() == "clear":
        adopt_edited_plan(ws, chat.session.trace)
        set_arrows(ws, [])
        commit(ws, "Clear the arrows")
        return chat.screen.say("Give a new arrow, or say what should happen.")
    typed = parse_arrows(words)
    placed_arrows(typed, size, shown_of(first))
    typed, given = read_masks(typed, photo_of(ws, first))
    new = placed_arrows(typed, size, shown_of(first))
    masks = masks_of(ws, ws.current(Masks))

    def owner(one: Arrow) -> object:
        return object_at_tail(masks, one) or one.points[0]

    kept = [old for old in kept if owner(old) not in map(owner, new)]
    chat.take_turn(Request(arrows=kept + new, masks=given), by_rule=True)


def view(chat: Conversation, words: str) -> None:
    """auto|top|side|ground says how the photo looks at the scene; side adds gravity."""
    adopt_edited_plan(ws := chat.session.ws, chat.session.trace)
    options = read_options(ws.options, view=words)
    chat.screen.say(f"The view is {options.view or 'auto'}.")
    if arrows_of(ws) and chat.photo is None:
        return chat.take_turn(Request(options=options), by_rule=True)
    ws.options = options
    commit(ws, "Change the view")


def seconds(chat: Conversation, words: str) -> None:
    """S gives the video a new length: the same motion, slower or faster."""
    ws = chat.session.ws
    options = read_options(ws.options, seconds=words.lower().removesuffix("s").strip())
    if ws.latest(PlanVersion):
        return chat.report(chat.session.redraw(options.seconds))
    ws.options = options
    commit(ws, "Change the length")
    chat.screen.say(f"The video will last {options.seconds:g} s.")


def undo(chat: Conversation, words: str) -> None:
    """takes back the last change, or drops a turn that did not finish."""
    chat.photo, version = None, chat.session.undo()
    chat.screen.say(f"Undone: {version.label}" if version else "There is nothing to undo.")


def redo(chat: Conversation, words: str) -> None:
    """brings back what was last undone."""
    chat.screen.say(f"Redone: {version.label}" if (version := chat.session.redo()) else "There is nothing to redo.")


def keep(chat: Conversation, words: str) -> None:
    """takes the last turn's video although it failed its review."""
    chat.report(chat.session.keep())
    chat.photo = None


def plan(chat: Conversation, words: str) -> None:
    """shows the plan, which you can also edit as a file."""
    adopt_edited_plan(chat.session.ws, chat.session.trace)
    if not (current := chat.session.ws.latest(PlanVersion)):
        raise InputError("There is no plan yet.")
    solution = solve(script := plan_of(chat.session.ws, current))
    chat.screen.say(f"{current.id}: {script.seconds:g} s, {script.scene.view} view. Positions run from 0 to 1000.")
    for layer, (name, rows) in zip(script.layers, solution.at([0, script.seconds]).items(), strict=True):
        motion = ", ".join(getattr(layer.motion, "primitives", [layer.motion.kind]))
        found = "".join(f", {key} {value:.3g}" for key, value in solution.parameters.get(name, {}).items())
        chat.screen.say(f"  {name}: {motion} from {on_grid(*rows[0, :2])} to {on_grid(*rows[1, :2])}{found}")
    chat.screen.say(quoted(chat.session.ws.root / "plan.json"))


def trace(chat: Conversation, words: str) -> None:
    """shows the last turn's decisions; `/trace all`, every turn's."""
    if not (turns := turns_of(chat.session.trace.events)):
        raise InputError("Nothing has happened yet.")
    for turn in turns if words else turns[-1:]:
        chat.screen.out.print(tree_of(turn), soft_wrap=False)


def cost(chat: Conversation, words: str) -> None:
    """says what the models have cost."""
    chat.screen.say(chat.costs())


def open_(chat: Conversation, words: str) -> None:
    """opens the video; `/open report`, the report."""
    ws = chat.session.ws
    if not (file := ws.root / ("video.mp4" if best_video(ws) and not words else "report.html")).exists():
        raise InputError("There is nothing to open yet.")
    chat.screen.say(f"{'Opened' if webbrowser.open(file.as_uri()) else 'No viewer was found for'} {quoted(file)}")


def refine(chat: Conversation, words: str) -> None:
    """has the video model finish the draft, after saying what that costs."""
    adopt_edited_plan(ws := chat.session.ws, chat.session.trace)
    if (plan := ws.latest(PlanVersion)) and plan.edited_by_hand and not ws.current(Draft):
        chat.session.redraw()
    if not (draft := ws.current(Draft)):
        raise InputError("There is no draft to refine yet.")
    if reason := why_no_refinement(ws):
        raise InputError(f"It stays a draft, because {reason}. On a GPU machine: phyrpr refine {quoted(ws.root)}")
    faults = "".join(f"{without_advice(check)}\n" for check in ws.faults(draft))
    if faults and chat.confirm(f"{faults}Override these?") is not True:
        return
    if chat.session.approval() is True:
        chat.report(chat.session.refine(force=True))


def resume(chat: Conversation, words: str) -> None:
    """goes on with a turn that was stopped."""
    chat.report(outcome := chat.session.resume())
    chat.photo = chat.photo if outcome.rolled_back else None


def model(chat: Conversation, words: str) -> None:
    """[ID] shows or changes the director: a Gemini id, provider:name, or autopilot."""
    if words:
        chat.session.settings = chat.session.settings.model_copy(update={"model": words})
    chat.screen.say(f"The director is {chat.session.settings.director}.")


def help_(chat: Conversation, words: str) -> None:
    """lists these commands."""
    chat.screen.say("Say what should happen, or drop a photo here. Ctrl-C stops a step.")
    for name, command in COMMANDS.items():
        chat.screen.say(f"  {name} {command.__doc__}")


def quit_(chat: Conversation, words: str) -> None:
    """leaves. Everything is saved."""
    raise EOFError


COMMANDS: dict[str, Callable[[Conversation, str], None]] = {
    f"/{command.__name__.rstrip('_')}": command
    for command in (
        arrow,
        view,
        seconds,
        undo,
        redo,
        keep,
        plan,
        trace,
        cost,
        open_,
        refine,
        resume,
        model,
        help_,
        quit_,
    )
}


def chat(run: Path | None, out: Path | None, options: Options, settings: Settings, image: Path | None) -> None:
    """Talk about `run`, or about a new run in `out`."""
    folder = run or create_run(out, options)
    with open_session(folder, settings) as session:
        conversation = Conversation(session, screen := Screen(session.ws))
        session.trace.listeners.append(screen.show)
        session.approver = conversation.confirm
        screen.say(f"{quoted(folder)}, directed by {settings.director}. /help lists the commands.", "bold")
        for turn in standing_turns(session.trace.events)[-EXCHANGES_REPEATED:]:
            screen.say(f"> {turn.request.text}\n{turn.answer}", "dim")
        with suppress(EOFError):
            _converse(conversation, image)
        said_anything = bool(session.trace.turns())
    if said_anything:
        screen.say(f"Go on later with: phyrpr chat {quoted(folder)}")
    elif not (run or out):
        _remove_empty_run(folder)


def _remove_empty_run(folder: Path) -> None:
    """Unless the user has put something there."""
    files = list(folder.iterdir())
    if all(file.name in OF_AN_EMPTY_RUN for file in files):
        for file in files:
            file.unlink()
        folder.rmdir()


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
                answer(conversation, line)
        except PhyrprError as error:
            screen.say(str(error), "red")
        except KeyboardInterrupt:
            screen.say("Stopped. Say what to do instead, /resume to go on, or /quit.")
        finally:
            screen.stop()


def answer(conversation: Conversation, line: str) -> None:
    # A dropped path begins with a slash too.
    if not (command := re.fullmatch(r"(/[a-z]*)(?:\s+(.*))?", line, re.IGNORECASE | re.DOTALL)):
        return conversation.hear(*split_image(line))
    if (name := command[1].lower()) not in COMMANDS:
        raise InputError(f"There is no command {name}. The commands: {' '.join(COMMANDS)}")
    COMMANDS[name](conversation, command[2] or "")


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
