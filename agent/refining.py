"""`phyrpr refine`: finishing a draft."""

from pathlib import Path

from ..tools.errors import InputError
from ..tools.refine_video import why_no_refinement
from ..tools.services import Services
from .outcome import Outcome
from .request import Request
from .run_folder import open_run
from .settings import load_settings
from .trace import Listener


def refine(
    folder: str | Path,
    *,
    preset: str | None = None,
    video_model: str | None = None,
    prompt: str | None = None,
    seed: int | None = None,
    force: bool = False,
    on_event: Listener | None = None,
) -> Outcome:
    """Finish a draft on this machine. `force` overrides its failed checks."""
    from .session import open_session

    settings, ws = load_settings(refine=preset, video_model=video_model), open_run(Path(folder))
    settings.refine = "auto" if settings.refine == "none" else settings.refine
    ws.services = Services(refine=settings.refine, video_model=settings.video_model)
    if not (plan := ws.current("plan")):
        raise InputError(f"{folder} has no plan to refine yet. Finish it with: phyrpr resume {folder}")
    if reason := why_no_refinement(ws):
        raise InputError(f"The draft cannot be refined here: {reason}.")
    if (faults := ws.faults(ws.current("draft") or plan)) and not force:
        raise InputError(f"{faults[0][0]}: {faults[0][1]} Add --force to refine it all the same.")
    arguments = {name: value for name, value in [("prompt", prompt), ("seed", seed)] if value is not None}
    with open_session(Path(folder), settings, on_event) as session:
        session.ws.accepted += [source for source, _ in faults]
        return session.turn(Request(), "refine", **arguments)
