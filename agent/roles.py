"""Who directs, paints and criticises in a turn."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..tools.workspace.store import Workspace
from .critic import criticise
from .directors.autopilot import autopilot
from .directors.model import model_director
from .llm.clients import Model
from .llm.local_painter import KLEIN, local_painter, why_no_local_painter
from .llm.painter import paint
from .record.trace import Noted, Progress, Trace, TurnStarted
from .settings import AUTOPILOT, DEFAULT_PAINTER, Settings, is_gemini
from .state import Context


def assign_roles(
    ws: Workspace,
    settings: Settings,
    trace: Trace,
    turn: TurnStarted,
    before_request: Callable[[], None] = lambda: None,
) -> Context:
    settings = settings.model_copy(update={"model": turn.director})
    services = settings.services()
    services.progress = lambda what, done, total: trace.emit(Progress(what=what, done=done, total=total))
    services.note = lambda text: trace.emit(Noted(text=text))
    ws = replace(ws, services=services)
    if settings.director == AUTOPILOT:
        return Context(ws, settings, trace, partial(autopilot, text=turn.text, refine_arguments=turn.refine_arguments))
    model = partial(Model, settings=settings, trace=trace, before_request=before_request)
    director = model("director", settings.director)
    # Whoever chose a director of their own has not chosen to send pictures to Google.
    painter = settings.image_model or (DEFAULT_PAINTER if is_gemini(director.id) else KLEIN)
    if is_gemini(painter):
        services.draw = partial(paint, model("painter", painter))
    elif settings.image_model or not why_no_local_painter(painter):
        services.draw = local_painter(painter, ws.options.seed)
    critic = model("critic", settings.director)
    return Context(ws, settings, trace, partial(model_director, director), partial(criticise, critic))
