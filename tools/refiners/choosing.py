"""Which refiner a run gets."""

from phyrpr_refine.choosing import check_request
from phyrpr_refine.presets import PRESETS

from ..errors import InputError
from ..workspace.options import Options, frame_count
from ..workspace.services import Services
from ..workspace.store import Workspace
from .local import LOCAL
from .refiner import Cost, Refiner
from .video_model import explained


def refiner_for(ws: Workspace) -> Refiner:
    return LOCAL


def why_no_refinement(ws: Workspace) -> str | None:
    """Why this run must end with a draft, or None if it can be refined here."""
    return "refinement is turned off" if ws.services.refine == "none" else refiner_for(ws).why_not(ws)


def refinement_cost(ws: Workspace) -> Cost:
    return refiner_for(ws).cost(ws)


def check_refinement(options: Options, services: Services) -> None:
    """Before any work, refuse a preset or a model that was asked for and that no machine could run on this clip."""
    if services.refine not in ("auto", "none", *PRESETS):
        raise InputError(f"{services.refine!r} is not a preset. Choose from: {', '.join(PRESETS)}, none.")
    if services.refine != "none":
        with explained():
            seconds = (frame_count(options.seconds, options.fps) - 1) / options.fps
            check_request(services.refine, services.video_model, seconds)
