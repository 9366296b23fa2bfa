"""The methods that are compared, and each one's video for a scenario. All start from one run, and use its seed."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

import phyrpr_refine
from phyrpr_refine.ltx import LTX

from ..agent.batch.cluster import Archive, pack, unpack
from ..agent.batch.jobs import Hooks, Work, planning_left, refining_left
from ..agent.batch.rows import Row, seconds_of
from ..agent.llm.clients import Block, image_block, text_block
from ..agent.record.run_folder import open_run
from ..agent.record.trace import (
    Event,
    ModelCalled,
    Progress,
    Reviewed,
    ToolCalled,
    Trace,
    TurnStarted,
    last_outcome,
    read_trace,
    total_cost,
)
from ..agent.settings import Settings
from ..prompts import prompt
from ..tools.errors import InputError, PhyrprError
from ..tools.refiners import omni
from ..tools.refiners.injection import choice_for, clip_of, draft_scaffold, video_for
from ..tools.refiners.refiner import VideoJob, explained
from ..tools.registry import TOOLS
from ..tools.vision.images import Size
from ..tools.workspace.accessors import prompt_of
from ..tools.workspace.artifacts import Draft, Keyframe, Refined, Storyboard
from ..tools.workspace.files import write_whole
from ..tools.workspace.services import OmniAccess
from ..tools.workspace.store import Workspace
from ..tools.workspace.verdict import failures
from .clips import OMNI_RUN, RUN, UNREVIEWED_RUN, ClipRecord, Entry, first_frame, read_record
from .scenarios import Scenario

if TYPE_CHECKING:
    from ..agent.llm.clients import Model

OWN_PRESETS = {"t2v": "t2v", "ltx_keyframes": "ltx"}
"""Of the comparisons that need another video model than ours."""


@dataclass(frozen=True)
class Contender:
    name: str
    label: str
    comparison: str | None = None
    """What `comparison_video` calls it. None for the methods whose videos a run itself makes."""
    enhanced: bool = False
    """Whether a model rewrites its prompt first."""
    planned: bool = True
    """Whether it needs more of the shared run than its first frame, and so bears that run's time and cost."""
    hosted: bool = False
    """Whether it is Gemini Omni's, which needs no GPU, costs money, and is run only when it is named."""

    def suits(self, scenario: Scenario) -> bool:
        return self.comparison != "t2v" or scenario.kind == "text"


METHODS = [
    Contender("t2v", "T2V", "t2v", planned=False),
    Contender("t2v-enhance", "T2V-Enhance", "t2v", enhanced=True, planned=False),
    Contender("i2v", "I2V", "i2v", planned=False),
    Contender("i2v-enhance", "I2V-Enhance", "i2v", enhanced=True, planned=False),
    Contender("ltx-multi", "LTX-Multi", "ltx_keyframes"),
    Contender("sdedit", "SDEdit", "sdedit"),
    Contender("ttm", "TTM", "ttm"),
    Contender("review-off", "PhyRPR, review off"),
    Contender("phyrpr-first", "PhyRPR, first attempt"),
    Contender("phyrpr", "PhyRPR, with retries"),
    Contender("omni-i2v", "Omni, I2V", "i2v", planned=False, hosted=True),
    Contender("omni", "PhyRPR on Omni, with retries", hosted=True),
    Contender("draft", "Draft, not refined"),
]


def methods_named(names: Sequence[str]) -> list[Contender]:
    """In the table's order. With no names, all but the hosted ones."""
    known = [method.name for method in METHODS]
    wanted = {name.lower() for name in names}
    if unknown := wanted.difference(known):
        raise InputError(f"{min(unknown)!r} is not a method. Choose from: {', '.join(known)}.")
    return [method for method in METHODS if method.name in wanted or not (wanted or method.hosted)]


def shared_run_left(row: Row, settings: Settings, folder: Path) -> Work | None:
    work = planning_left(row, settings, folder / RUN)
    return work and partial(_forking, work)


def unreviewed_run_left(settings: Settings, folder: Path) -> Work | None:
    work = planning_left(Row(), settings, folder / UNREVIEWED_RUN) if (folder / UNREVIEWED_RUN).exists() else None
    return work and partial(_within, UNREVIEWED_RUN, work)


def refinement_left(run: str, settings: Settings, folder: Path) -> Work | None:
    """Even a draft that failed its review is refined: to leave out the hard scenarios would flatter our rows."""
    work = refining_left(settings, folder / run, force=True)
    return work and partial(_within, run, work)


def comparison_left(method: Contender, settings: Settings, model: str | None, folder: Path) -> Work | None:
    if Entry(folder, method.name).clip() or not (folder / RUN / "run.json").exists():
        return None
    if method.hosted and method.planned:
        return partial(_refine_with_omni, settings)
    return partial(_compare, method, settings, model)


def own_clips(folder: Path) -> Iterator[tuple[str, ClipRecord, Path]]:
    """The methods whose videos the runs have finished, each with its record and its file."""
    events = read_trace(folder / RUN)
    if not events or not (draft := (ws := open_run(folder / RUN)).current(Draft)):
        return
    planning = _planning(events)
    ended = last_outcome(events)
    if last_outcome(planning):
        yield "draft", _clip(planning), ws.path(draft.video)
    if ended and ended.exit_code in (0, 3) and (refined := ws.current(Refined)):
        yield "phyrpr", _clip(events), ws.path(refined.video)
    if first := _first_attempt(events):
        yield "phyrpr-first", _clip(first[0]), ws.path(first[1])
    # Where the review rejected nothing before refinement, a run without it is the same run.
    run = UNREVIEWED_RUN if any(map(_is_rejection, planning)) else RUN
    if first := _first_attempt(read_trace(folder / run)):
        reviewing = [e for e in first[0] if isinstance(e, Reviewed) or getattr(e, "role", "") == "critic"]
        unreviewed = _clip([event for event in first[0] if event not in reviewing])
        yield "review-off", unreviewed.model_copy(update={"run": run}), open_run(folder / run).path(first[1])


def retries_in(folder: Path) -> tuple[bool, bool]:
    """Whether anything was rejected before refinement, and whether a refined video was."""
    slots = {e.slot for e in read_trace(folder / RUN) if isinstance(e, Reviewed) and _is_rejection(e)}
    return bool(slots - {"refined"}), "refined" in slots


def _within(run: str, work: Work, folder: Path, hooks: Hooks) -> None:
    work(folder / run, hooks)
    if (outcome := last_outcome(read_trace(folder / run))) and outcome.exit_code and outcome.exit_code != 3:
        raise PhyrprError(outcome.summary)


def _forking(work: Work, folder: Path, hooks: Hooks) -> None:
    """At the first rejection, copy the run as it stood before that step. The copy goes on with review off.

    So the two share every reply and image up to the point at which the review first made a difference.
    """
    step_began = True
    before_step = Archive()
    drawn = list[ModelCalled]()

    def watch(event: Event) -> None:
        nonlocal step_began, before_step, drawn
        if isinstance(event, Progress) and event.what in TOOLS and step_began:
            step_began = False
            before_step = pack(folder / RUN)
            drawn = []
        elif isinstance(event, ModelCalled) and event.role == "painter":
            drawn.append(event)
        elif isinstance(event, ToolCalled):
            step_began = True
        elif _is_rejection(event) and before_step and not (folder / UNREVIEWED_RUN).exists():
            paid = {name: file for name, file in pack(folder / RUN).items() if name.startswith(("cache/", "media/"))}
            before_step["trace.jsonl"] += "".join(f"{call.model_dump_json()}\n" for call in drawn).encode()
            _copy(before_step | paid, folder / UNREVIEWED_RUN)
        hooks.on_event(event)

    _within(RUN, work, folder, replace(hooks, on_event=watch))


def _copy(run: Archive, to: Path) -> None:
    with TemporaryDirectory(dir=to.parent) as scratch:
        unpack(run, Path(scratch, "copy"))
        Path(scratch, "copy").rename(to)


def _refine_with_omni(settings: Settings, folder: Path, hooks: Hooks) -> None:
    """In a copy of the run, whose own refined video is the local model's."""
    if not (folder / OMNI_RUN).exists():
        _copy(pack(folder / RUN), folder / OMNI_RUN)
    if work := refinement_left(OMNI_RUN, settings, folder):
        work(folder, hooks)
    events = read_trace(folder / OMNI_RUN)
    ws = open_run(folder / OMNI_RUN)
    if not ((refined := ws.current(Refined)) and refined.preset == omni.NAME):
        raise PhyrprError(ended.summary if (ended := last_outcome(events)) else "There is no draft to refine.")
    since = min(n for n, e in enumerate(events) if isinstance(e, TurnStarted) and e.settings["refine"] == omni.NAME)
    Entry(folder, omni.NAME).save(_clip(_planning(events) + events[since:]), ws.path(refined.video))


def _compare(method: Contender, settings: Settings, model: str | None, folder: Path, hooks: Hooks) -> None:
    ws = open_run(folder / RUN)
    planning = _planning(read_trace(folder / RUN))
    ws.services = settings.services()
    ws.services.progress = lambda what, done, total: hooks.on_event(Progress(what=what, done=done, total=total))
    clip = _clip(planning if method.planned else [])
    prompt = "" if method.planned else next(event.text for event in planning if isinstance(event, TurnStarted))
    if method.enhanced:
        if not (rewritten := read_record(folder / f"{method.name}.json", Rewritten)):
            raise PhyrprError("Its prompt has not been rewritten.")
        prompt = rewritten.prompt
        clip = ClipRecord(seconds=rewritten.seconds, cost=rewritten.cost)
    started = time.perf_counter()
    if method.hosted:
        from ..agent.llm.omni import film
        from ..agent.llm.prices import budgeted

        refiner = model_for("refiner", omni.MODEL, settings, folder, hooks)
        # The scenario's trace has no turns, and each clip gets the whole budget.
        refiner.settings = settings.model_copy(update={"budget": settings.budget + budgeted(refiner.trace.events)})
        ws.services.omni = OmniAccess(by_default=False, film=partial(film, refiner))
        video = omni.unplanned_video(ws, prompt or prompt_of(ws))
        clip.cost = total_cost([event for event in refiner.trace.events if getattr(event, "role", "") == "refiner"])
    else:
        video = comparison_video(ws, str(method.comparison), prompt=prompt, seed=ws.options.seed, video_model=model)
    clip.seconds += time.perf_counter() - started
    clip.run = None if method.comparison == "t2v" else RUN
    Entry(folder, method.name).save(clip, video)


def _is_rejection(event: Event) -> bool:
    return isinstance(event, Reviewed) and bool(failures(event.checks))


def _planning(events: list[Event]) -> list[Event]:
    starts = [index for index, event in enumerate(events) if isinstance(event, TurnStarted)]
    return events[: starts[1]] if len(starts) > 1 else events


def _first_attempt(events: list[Event]) -> tuple[list[Event], str] | None:
    """The events up to the first refined video, and its file."""
    for index, event in enumerate(events):
        if isinstance(event, ToolCalled) and event.call.name == "refine_video" and event.status == "done":
            return events[: index + 1], event.files["video"]
    return None


def _clip(events: list[Event]) -> ClipRecord:
    return ClipRecord(seconds=seconds_of(events), cost=total_cost(events))


def comparison_video(
    ws: Workspace, method: str, *, prompt: str = "", seed: int = 0, video_model: str | None = None
) -> Path:
    """A video at the run's size and length. It becomes no artifact. `video_model` replaces the method's model."""
    clip = clip_of(ws)
    steering = phyrpr_refine.METHODS.get(method, phyrpr_refine.METHODS["plain"])
    ours = None if method in OWN_PRESETS else ws.services.video_model
    with explained():
        choice = choice_for(clip, OWN_PRESETS.get(method, ws.services.refine), video_model or ours)
    backbone = choice.preset.backbone
    if (method == "t2v") != (choice.preset.name == "t2v") or (method == "ltx_keyframes" and backbone is not LTX):
        raise InputError(f"The method {method} cannot be run on {backbone.name}, which {choice.model} is.")
    keyframes = {} if method == "t2v" else {0.0: 0}
    if method == "ltx_keyframes":
        keyframes |= {state.t: n for n, state in enumerate(ws.need(Storyboard).states) if ws.current(Keyframe, n)}
    scaffold = draft_scaffold(ws) if steering.reads_draft else _blank
    job = VideoJob(choice, clip, prompt or prompt_of(ws), seed, steering)
    return ws.path(video_for(ws, job, scaffold, keyframes, [steering.reads_draft and ws.slots["draft"]])["video"])


def _blank(size: Size, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shape = len(times), size[1], size[0]
    return np.zeros((*shape, 3), np.uint8), np.zeros(shape, bool)


class Rewritten(BaseModel):
    prompt: str
    seconds: float
    cost: float | None


def model_for(role: str, model_id: str, settings: Settings, folder: Path, hooks: Hooks) -> "Model":
    """Its calls are recorded in the scenario's own trace, apart from the runs'."""
    from ..agent.llm.clients import Model

    trace = Trace(folder)
    trace.listeners.append(hooks.on_event)
    return Model(role, model_id, settings, trace, hooks.before_request)


def rewriting_left(method: Contender, scenario: Scenario, settings: Settings, folder: Path) -> Work | None:
    return None if (folder / f"{method.name}.json").exists() else partial(_rewrite, method, scenario, settings)


def _rewrite(method: Contender, scenario: Scenario, settings: Settings, folder: Path, hooks: Hooks) -> None:
    model = model_for("enhancer", settings.director, settings, folder, hooks)
    pictured = method.comparison != "t2v"
    scene = [image_block(first_frame(folder), "image/png")] if pictured else []
    question = prompt("enhance", request=scenario.prompt, pictured=pictured, arrows=scenario.arrows)
    if not (answer := ask(model, [*scene, text_block(question)]).strip()):
        raise PhyrprError(f"{model.id} sent no prompt.")
    call = [event for event in model.trace.events if isinstance(event, ModelCalled)][-1]
    rewritten = Rewritten(prompt=answer, seconds=call.seconds, cost=call.cost)
    write_whole(folder / f"{method.name}.json", rewritten.model_dump_json(indent=1))


def ask(model: "Model", content: list[Block], **options: Any) -> str:
    from langchain_core.messages import HumanMessage

    return model.ask([HumanMessage([*content])], **options).text
