"""The table of refiners, and which of them a run gets."""

from dataclasses import replace
from pathlib import Path

from phyrpr_refine.selection import PRESETS, Choice, check_request

from ..errors import InputError
from ..workspace.artifacts import Refined
from ..workspace.options import Options
from ..workspace.services import Services
from ..workspace.store import Workspace
from .comfyui import COMFYUI, has_open_job
from .injection import LOCAL
from .omni import OMNI
from .refiner import Clip, Cost, Refiner, explained

REFINERS = {refiner.name: refiner for refiner in (COMFYUI, LOCAL, OMNI)}
"""In the order in which they are offered."""
JOURNALS = [refiner.journal for refiner in REFINERS.values() if refiner.journal]
"""The files of a run that name a job on a server."""


def refiner_named(name: str) -> Refiner:
    """A preset's name means the local refiner."""
    return REFINERS.get(name, LOCAL)


def maker_of(refined: Refined) -> Refiner:
    return refiner_named(refined.refiner or refined.preset)


def refiner_name(ws: Workspace) -> str:
    """The setting, or what `auto` comes to if that is not the local refiner."""
    services = ws.services
    if services.refine != "auto" or services.video_model:
        return services.refine
    if services.comfy:
        # Whoever has named a server gets no bill from elsewhere when it is down.
        return COMFYUI.name if has_open_job(ws) or not COMFYUI.why_not(ws) or LOCAL.why_not(ws) else "auto"
    return OMNI.name if services.omni and services.omni.by_default and LOCAL.why_not(ws) else "auto"


def refiner_for(ws: Workspace) -> Refiner:
    return refiner_named(refiner_name(ws))


def why_no_refinement(ws: Workspace) -> str | None:
    """Why this run must end with a draft, or None if it can be refined here."""
    return "refinement is turned off" if ws.services.refine == "none" else refiner_for(ws).why_not(ws)


def refinement_cost(ws: Workspace) -> Cost:
    return refiner_for(ws).cost(ws)


def choice_of(services: Services, clip: Clip) -> Choice:
    """The video model for a draft that is in no run."""
    refiner = refiner_for(Workspace(Path(), services=replace(services, omni=None)))
    if not refiner.choose:
        raise InputError(f"{refiner.label} refines only run folders, since a TTM folder has no plan to measure it by.")
    with explained():
        return refiner.choose(services, clip)


def refiners_on_offer(ws: Workspace) -> list[Cost]:
    """Each refiner that can run, the default first. `Session.refine` takes its `preset`."""
    if ws.services.refine == "none":
        return []
    default = refiner_for(ws)
    unset = replace(ws, services=replace(ws.services, refine="auto"))
    others = [(refiner, unset) for refiner in REFINERS.values() if refiner is not default]
    return [refiner.cost(seen) for refiner, seen in [(default, ws), *others] if not refiner.why_not(seen)]


def check_refinement(options: Options, services: Services) -> None:
    """Before any work, refuse a refiner, a preset or a model that was asked for and could not refine this clip."""
    if services.refine not in ("auto", "none", *REFINERS, *PRESETS):
        raise InputError(f"{services.refine!r} is not a preset. Choose from: {', '.join([*PRESETS, *REFINERS])}, none.")
    refiner = refiner_named(services.refine)
    if refiner is not LOCAL and (reason := refiner.why_not(Workspace(Path(), options, services=services))):
        raise InputError(f"{reason}.")
    if refiner is LOCAL and services.refine != "none":
        # A machine with no GPU may still make the draft.
        with explained():
            check_request(services.refine, services.video_model)
