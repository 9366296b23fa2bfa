"""Bringing a run folder up to date without a director: its draft, its verdicts and its report."""

import time
from dataclasses import replace

from ..tools.checks.measure import measure
from ..tools.errors import InputError
from ..tools.fit_primitive import fit_primitive, make_plan
from ..tools.refiners.selection import maker_of
from ..tools.render_coarse import render_coarse
from ..tools.workspace.accessors import plan_of
from ..tools.workspace.artifacts import Artifact, Draft, PlanVersion, Refined, Video
from ..tools.workspace.scene_spec import requests_in_force
from ..tools.workspace.store import Workspace
from ..tools.workspace.stretch import stretch
from .record.history import adopt_edited_plan, commit, recover_from_copies
from .record.outcome import Outcome, outcome_of
from .record.run_folder import record_of
from .record.trace import RENDER_COMMAND, Reviewed, ToolCalled, Trace, total_cost
from .report.page import write_report


def render_plan(ws: Workspace, trace: Trace, seconds: float | None = None, fps: int | None = None) -> Outcome:
    """Draw the present plan, with any hand edit, at the length and the frame rate that are given."""
    earlier = ws.current(Draft)
    adopt_edited_plan(ws, trace)
    if not (plan := ws.latest(PlanVersion)) or not (plan.edited_by_hand or ws.current(PlanVersion)):
        raise InputError(f"{ws.root} has no finished plan. Go on with it: phyrpr resume {ws.root}")
    if ws.why_stale(plan):
        fit_primitive(ws, [])
        plan = ws.need(PlanVersion)
    redraw_missing(ws)
    if seconds is not None and seconds != ws.options.seconds:
        stretch(ws, seconds)
        commit(ws, f"Stretch to {seconds:g} s")
        plan = ws.need(PlanVersion)
    if fps is not None and fps != ws.options.fps:
        ws.options = ws.options.replace(fps=fps)
        commit(ws, f"Change the frame rate to {fps}")
    before = ws.current(Draft)
    started = time.perf_counter()
    notes = [f"Rendered {plan.id}."]
    result = render_coarse(replace(ws, services=replace(ws.services, note=notes.append)))
    draft = ws.need(Draft)
    if before and before.files == draft.files:
        # Nothing has changed, so a refined video that was made from the old draft still stands.
        ws.slots["draft"] = before.id
        draft = before
    elif earlier and earlier.files == draft.files:
        notes.append("The edit changed no frame. If it was to a fitted motion's `material`, set its `parameters`.")
    spent = time.perf_counter() - started
    made = {"artifact": draft.id, "files": draft.files, "pictures": result.pictures}
    trace.emit(ToolCalled(call=RENDER_COMMAND, status="done", text=result.text, seconds=spent, **made))
    for artifact in (plan, draft):
        measure_once(ws, trace, artifact)
    record = record_of(ws.root)
    commit(ws, record.label, record.turn, amend=True)
    outcome = outcome_of(ws, " ".join(notes), inherited=ws.slots.values())
    outcome.total_cost = total_cost(trace.events)
    write_report(ws.root)
    return outcome


def adopt_and_measure(ws: Workspace, trace: Trace) -> None:
    """Take in a hand edit, which must be checked before anything is built on it."""
    adopt_edited_plan(ws, trace)
    if (plan := ws.current(PlanVersion)) and plan.edited_by_hand:
        measure_once(ws, trace, plan)


def redraw_missing(ws: Workspace) -> None:
    """Make again the files that can be made again. Named by their content, they come back under their names."""
    recover_from_copies(ws)
    if (plan := ws.current(PlanVersion)) and not all(map(ws.is_intact, plan_of(ws, plan).pictures())):
        make_plan(ws, requests_in_force(ws, []))
    for video in ws.all_current(Video):
        if not all(map(ws.is_intact, video.files.values())):
            if isinstance(video, Draft):
                render_coarse(replace(ws, slots=dict(ws.slots)))
            elif isinstance(video, Refined) and (restore := maker_of(video).restore):
                restore(ws, video)
            if not ws.path(video.video).exists():
                del ws.slots[video.slot]


def measure_once(ws: Workspace, trace: Trace, artifact: Artifact) -> None:
    if ws.verdict(artifact.id) is None:
        started = time.perf_counter()
        ws.save_verdict(artifact.id, checks := measure(ws, artifact))
        seconds = time.perf_counter() - started
        trace.emit(Reviewed(artifact=artifact.id, slot=artifact.slot, attempt=1, checks=checks, seconds=seconds))
