"""The chat's slash commands. Each docstring is its line of help."""

import re
import webbrowser
from collections.abc import Callable

from ...tools.arguments import on_grid
from ...tools.arrows import Arrow, arrows_of, parse_arrow, set_arrows
from ...tools.checks.arrows import object_at_tail
from ...tools.errors import InputError
from ...tools.motion import solve
from ...tools.plans import plan_of
from ...tools.refine_video import why_no_refinement
from ...tools.segment import masks_of
from ...tools.vision.images import size_of
from ..api import read_options
from ..cli.terminal import quoted
from ..outcome import best_video
from ..report.story import turns_of
from ..report.tree import tree_of
from ..request import Request, placed_arrows
from ..run_folder import adopt_edited_plan, publish
from ..trace import Noted
from .conversation import Conversation


def arrow(chat: Conversation, words: str) -> None:
    """[MOTION:]X,Y,X,Y ... moves an object along an arrow, in the photo's pixels. `/arrow clear` drops them all."""
    ws = chat.session.ws
    first = ws.latest("keyframe:0")
    if chat.photo is not None:
        size, kept = size_of(chat.photo), []
    elif first:
        size, kept = first.data.get("photo") or first.data["size"], arrows_of(ws)
    else:
        raise InputError("An arrow needs a photo to lie on. Drop one on this window, or paste its path.")
    if words.lower() == "clear":
        adopt_edited_plan(ws, chat.session.trace)
        chat.session.trace.emit(Noted(text="The arrows were cleared.", slots_before=ws.slots))
        set_arrows(ws, [])
        publish(ws)
        return chat.screen.say("Give a new arrow, or say what should happen.")
    typed = re.sub(r"\s*([,:])\s*", r"\1", words).split()
    texts = typed if typed and all("," in text for text in typed) else [words]
    new = placed_arrows([parse_arrow(text) for text in texts], size, ws.options)
    masks = masks_of(ws, found) if (found := ws.current("masks:0")) else {}

    def owner(one: Arrow) -> object:
        return object_at_tail(masks, one) or one.points[0]

    kept = [old for old in kept if owner(old) not in map(owner, new)]
    chat.take_turn(Request(arrows=kept + new), by_rule=True)


def view(chat: Conversation, words: str) -> None:
    """top|side says how the photo looks at the scene; side adds gravity."""
    ws = chat.session.ws
    ws.options = read_options(**ws.options.model_dump() | {"view": words.lower()})
    chat.screen.say(f"The view is {ws.options.view}.")
    if arrows_of(ws) and chat.photo is None:
        chat.take_turn(Request(), by_rule=True)


def undo(chat: Conversation, words: str) -> None:
    """takes back the last change."""
    chat.photo = None
    chat.screen.say("Undone." if chat.session.undo() else "There is nothing to undo.")


def plan(chat: Conversation, words: str) -> None:
    """shows the plan, which you can also edit as a file."""
    if not (current := chat.session.ws.latest("plan")):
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
    ws = chat.session.ws
    if not (draft := ws.current("draft")):
        raise InputError("There is no draft to refine yet.")
    if reason := why_no_refinement(ws):
        raise InputError(f"It stays a draft, because {reason}. On a GPU machine: phyrpr refine {quoted(ws.root)}")
    faults = "".join(f"{source}: {check}\n" for source, check in ws.faults(draft))
    if faults and chat.confirm(f"{faults}Override these?") is not True:
        return
    if chat.approve(ws) is True:
        chat.report(chat.session.refine(force=True))


def resume(chat: Conversation, words: str) -> None:
    """goes on with a turn that was stopped."""
    chat.report(chat.session.resume())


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
    for command in (arrow, view, undo, plan, trace, cost, open_, refine, resume, model, help_, quit_)
}
