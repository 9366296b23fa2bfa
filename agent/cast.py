"""Who directs, paints and criticises in a turn."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..tools.local_painter import KLEIN, local_painter, why_no_local_painter
from ..tools.workspace import Workspace
from .autopilot import autopilot
from .critic import criticise
from .director import model_director
from .models import Model
from .painter import paint
from .settings import AUTOPILOT, DEFAULT_PAINTER, Settings
from .state import Context
from .trace import Progress, Trace, TurnStarted


def cast(
    ws: Workspace,
    settings: Settings,
    trace: Trace,
    turn: TurnStarted,
    before_request: Callable[[], None] = lambda: None,
) -> Context:
    settings = settings.model_copy(update={"model": turn.director})
    services = settings.services()
    services.progress = lambda what, done, total: trace.emit(Progress(what=what, done=done, total=total))
    ws = replace(ws, services=services)
    if settings.director == AUTOPILOT:
        return Context(ws, settings, trace, partial(autopilot, text=turn.text, refine_arguments=turn.refine_arguments))
    model = partial(Model, settings=settings, trace=trace, before_request=before_request)
    director = model("director", settings.director)
    # Whoever chose a director of their own has not chosen to send pictures to Google.
    painter = settings.image_model or (DEFAULT_PAINTER if director.is_gemini else KLEIN)
    if painter.startswith("gemini"):
        services.draw = partial(paint, model("painter", painter))
    elif settings.image_model or not why_no_local_painter(painter):
        services.draw = local_painter(painter, ws.options.seed)
    critic = model("critic", settings.director)
    return Context(ws, settings, trace, partial(model_director, director), partial(criticise, critic))
