"""`phyrpr eval run`: every method on every scenario, as a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ..agent.batch.jobs import Job, Stage
from ..agent.batch.rows import Row
from ..agent.batch.running import OnStage, open_runner
from ..agent.record.trace import Listener, Noted
from ..agent.request import read_options
from ..agent.settings import AUTOPILOT, Settings
from ..tools.errors import InputError
from ..tools.refiners.selection import check_refinement
from ..tools.spec.arrows import parse_arrows
from ..tools.vision.images import encode
from ..tools.workspace.files import write_whole
from .clips import RUN, UNREVIEWED_RUN, Trial, read_record
from .methods import (
    OWN_PRESETS,
    Contender,
    comparison_left,
    methods_named,
    refinement_left,
    rewriting_left,
    shared_run_left,
    unreviewed_run_left,
)
from .scenarios import Scenario
from .scenes import draw
from .scoring import judging_left, measuring_left


@dataclass
class Evaluation:
    scenarios: Sequence[Scenario]
    methods: Sequence[Contender]
    settings: Settings
    options: dict[str, Any] = field(default_factory=dict)
    """Such as `size` and `seed`, for every video."""
    judge: str | None = None
    """By default the director, if that is a model; or `none`."""
    video_models: dict[str, str | None] = field(default_factory=dict)
    """Replacements for the models of `OWN_PRESETS`."""


def evaluate(
    asked: Evaluation,
    out: Path,
    ray: str | None = None,
    per_minute: float | None = None,
    on_event: Listener = lambda event: None,
    on_stage: OnStage = lambda line, done, total: None,
) -> int:
    """Do what is left of the evaluation in `out`. Returns how many of its stages failed."""
    if asked.settings.refine == "omni":
        raise InputError("--refine names the local video model. For Gemini Omni, give --method omni --method omni-i2v.")
    if any(method.hosted for method in asked.methods):
        check_refinement(read_options(**asked.options), _with_omni(asked.settings).services())
    preset = "paper" if asked.settings.refine in ("auto", "local") else asked.settings.refine
    settings = asked.settings.model_copy(update={"refine": preset, "review": True})
    check_refinement(read_options(**asked.options), settings.services())
    scenarios = list(asked.scenarios)
    methods = list(asked.methods)
    if settings.director == AUTOPILOT:
        scenarios = [one for one in scenarios if one.arrows]
        methods = [one for one in methods if not one.enhanced]
        if not scenarios:
            raise InputError("Only scenarios with arrows can be run without a model. Set GEMINI_API_KEY.")
        if len(scenarios) < len(asked.scenarios):
            on_event(Noted(text=f"With no model to direct, only the {len(scenarios)} arrow scenarios are run."))
    with open_runner(out, ray, per_minute, on_event) as runner:
        hosted = [method for method in methods if method.hosted]
        refines = any(method.name != "draft" and not method.hosted for method in methods)
        if refines and (reason := runner.why_no_gpu(settings)):
            made = "drafts and Omni's videos" if hosted else "drafts"
            on_event(Noted(text=f"Only {made} are made, because {reason}."))
            methods = [*hosted, *methods_named(["draft"])]
            refines = False
        rows = [_set_up(out / one.name, one, asked.options, settings, preset if refines else None) for one in scenarios]
        jobs = [
            Job(out / scenario.name, _stages(scenario, row, methods, settings, asked))
            for scenario, row in zip(scenarios, rows, strict=True)
        ]
        faults = 0
        total = sum(len(job.stages) for job in jobs)
        for done, ended in enumerate(runner.run(jobs), 1):
            faults += bool(ended.fault)
            on_stage(ended.fault and f"{ended.job.folder.name}, {ended.stage.name}: {ended.fault}", done, total)
    return faults


def _with_omni(settings: Settings) -> Settings:
    return settings.model_copy(update={"refine": "omni", "review": True})


def _set_up(folder: Path, scenario: Scenario, given: dict[str, Any], settings: Settings, preset: str | None) -> Row:
    """One table must not mix videos that were made on different terms."""
    options = read_options(view=scenario.view, **given)
    photo = scenario.image
    if scenario.kind != "text" and not photo and not (photo := folder / "picture.png").exists():
        write_whole(photo, encode(draw(scenario.scene)[0]))
    row = Row(scenario.prompt, photo, tuple(arrow for text in scenario.arrows for arrow in parse_arrows(text)), options)
    trial = Trial(
        scenario=scenario.model_copy(update={"image": photo and Path(photo.name)}),
        options=options,
        fingerprint=row.fingerprint(scenario.model_dump(mode="json", exclude={"image"})),
        director=settings.director,
        preset=preset,
    )
    if before := read_record(folder / "trial.json", Trial):
        # A machine with a GPU and no key may finish what another has planned.
        trial.director = before.director if settings.director == AUTOPILOT else settings.director
        trial.preset = preset or before.preset
        changes = {
            "scenario, size, length or seed": before.fingerprint != trial.fingerprint,
            "director": before.director != trial.director,
            "preset": before.preset not in (None, trial.preset),
        }
        if changed := [what for what, differs in changes.items() if differs]:
            raise InputError(f"{folder} was made with another {changed[0]}. Give the same again, or a new --out.")
    write_whole(folder / "trial.json", trial.model_dump_json(indent=1))
    return row


def _stages(
    scenario: Scenario, row: Row, methods: list[Contender], settings: Settings, asked: Evaluation
) -> list[Stage]:
    """Every scenario gets the same stages in the same order, with nothing to do in those that do not suit it."""

    def for_method(method: Contender, stage: Stage) -> Stage:
        return stage if method.suits(scenario) else Stage(stage.name, lambda folder: None)

    names = {method.name for method in methods}
    unreviewed = settings.model_copy(update={"review": False})
    stages = [Stage("planning", partial(shared_run_left, row, settings))]
    if "review-off" in names:
        stages.append(Stage("planning with review off", partial(unreviewed_run_left, unreviewed)))
    for method in (method for method in methods if method.enhanced):
        stages.append(for_method(method, Stage("rewriting", partial(rewriting_left, method, scenario, settings))))
    for method in (method for method in methods if method.hosted):
        stages.append(Stage(method.name, partial(comparison_left, method, _with_omni(settings), None)))
    if names & {"phyrpr", "phyrpr-first", "review-off"}:
        stages.append(Stage("refining", partial(refinement_left, RUN, settings), gpu=True))
    if "review-off" in names:
        stages.append(Stage("review-off", partial(refinement_left, UNREVIEWED_RUN, unreviewed), gpu=True))
    local = (one for one in methods if one.comparison and not one.hosted)
    # Those with models of their own go last, so that each model is loaded once.
    for method in sorted(local, key=lambda one: one.comparison in OWN_PRESETS):
        left = partial(comparison_left, method, settings, asked.video_models.get(str(method.comparison)))
        stages.append(for_method(method, Stage(method.name, left, gpu=True)))
    stages.append(Stage("measuring", partial(measuring_left, scenario, names)))
    if (judge := asked.judge or settings.director) not in (AUTOPILOT, "none"):
        stages.append(Stage("judging", partial(judging_left, judge, settings)))
    return stages
