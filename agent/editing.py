"""Rendering and exporting a plan that may have been edited by hand. No model is loaded."""

import os
import shutil
import stat
import time
from contextlib import nullcontext
from pathlib import Path

from ..tools import export as formats
from ..tools.errors import InputError
from ..tools.files import claim_folder
from ..tools.measure import measure
from ..tools.render_coarse import render_coarse
from ..tools.workspace import Artifact, Workspace
from .closing import close_turn
from .outcome import Outcome, outcome_of
from .run_folder import adopt_edited_plan, edited_plan, locked, open_run
from .trace import Call, Reviewed, ToolCalled, Trace


def render(folder: str | Path, *, out: str | Path | None = None) -> Outcome:
    """Render the run's `plan.json`. With `out`, the run is copied there first and itself left as it is."""
    folder = _copy(Path(folder), Path(out)) if out else Path(folder)
    with locked(folder):
        ws, trace = open_run(folder), Trace(folder)
        adopt_edited_plan(ws, trace)
        return render_plan(ws, trace)


def render_plan(ws: Workspace, trace: Trace) -> Outcome:
    if not (plan := ws.current("plan")):
        raise InputError(f"{ws.root} has no finished plan. Go on with it: phyrpr resume {ws.root}")
    before, started = ws.current("draft"), time.perf_counter()
    result = render_coarse(ws)
    draft = result.artifact
    assert draft
    if before and before.files == draft.files:
        # Nothing has changed, so a refined video that was made from the old draft still stands.
        ws.slots["draft"], draft = before.id, before
    call, seconds = Call(id="render", name="render_coarse", arguments={}), time.perf_counter() - started
    made = {"artifact": draft.id, "files": draft.files, "pictures": result.pictures}
    trace.emit(ToolCalled(call=call, status="done", text=result.text, seconds=seconds, **made))
    for artifact in (plan, draft):
        measure_once(ws, trace, artifact)
    # The user's own edit stands, so its faults are listed without failing the command.
    outcome = outcome_of(ws, f"Rendered {plan.id}.", judged=False)
    close_turn(ws, trace, outcome)
    return outcome


def export(folder: str | Path, format: str, out: str | Path) -> list[Path]:
    """Write the run's plan as the inputs of another tool. The run is left as it is."""
    ws = open_run(Path(folder))
    return formats.export(ws, format, Path(out), edited_plan(ws))


def _copy(folder: Path, out: Path) -> Path:
    # Nobody is changing a run that cannot be written to.
    with locked(folder) if os.access(folder, os.W_OK) else nullcontext():
        if out.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{out} is inside the run. Choose a folder outside it, or leave --out out.")
        edited_plan(open_run(folder))
        left_out = shutil.ignore_patterns(".lock")
        shutil.copytree(folder, claim_folder(out), symlinks=True, ignore=left_out, dirs_exist_ok=True)
    for path in [out, *out.rglob("*")]:
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | stat.S_IWUSR)
    return out


def measure_once(ws: Workspace, trace: Trace, artifact: Artifact) -> None:
    if ws.verdict(artifact.id) is None:
        started = time.perf_counter()
        ws.save_verdict(artifact.id, checks := measure(ws, artifact))
        seconds = time.perf_counter() - started
        trace.emit(Reviewed(artifact=artifact.id, slot=artifact.slot, attempt=1, checks=checks, seconds=seconds))
