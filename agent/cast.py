"""Who directs, paints and criticises in a turn."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..tools.workspace import Workspace
from .autopilot import autopilot
from .critic import criticise
from .director import model_director
from .models import Model
from .painter import paint
from .settings import AUTOPILOT, Settings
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
    if settings.api_key:
        services.draw = partial(paint, Model("painter", settings.image_model, settings, trace, before_request))
    director, critic = (
        Model(role, settings.director, settings, trace, before_request) for role in ("director", "critic")
    )
    return Context(ws, settings, trace, partial(model_director, director), partial(criticise, critic))
