"""`phyrpr refine`: finishing the draft in a run folder, or in an input folder of Time-to-Move."""

from pathlib import Path

from phyrpr_refine import Method

from ...prompts import prompt as template
from ...tools.errors import InputError
from ...tools.refiners.exports import VIDEO, is_ttm_folder, read_ttm_folder
from ...tools.refiners.injection import LOCAL, digest
from ...tools.refiners.selection import check_refinement, choice_of, refiner_for, why_no_refinement
from ...tools.refiners.video_model import VideoJob
from ...tools.refiners.windowed import Findings, discard, finished_video, run_job
from ...tools.workspace.artifacts import Draft, PlanVersion
from ...tools.workspace.files import scratch_in, unused_name, write_whole
from ...tools.workspace.options import Options
from ...tools.workspace.services import Services
from ...tools.workspace.verdict import Check
from ..record.history import adopt_edited_plan
from ..record.outcome import Outcome
from ..record.trace import Listener, Progress, TurnStarted, read_trace
from ..rerender import measure_once
from ..settings import NEVER_HOSTED, Settings, is_gemini, load_settings
from .runs import read_options

WITHOUT_GPU = "With a Gemini key, --preset omni needs no GPU here; nor does --preset comfyui, with a server."


def refine(
    folder: str | Path,
    *,
    preset: str | None = None,
    video_model: str | Path | None = None,
    prompt: str | None = None,
    seed: int | None = None,
    budget: float | None = None,
    force: bool = False,
    out: str | Path | None = None,
    on_event: Listener | None = None,
) -> Outcome:
    """Finish a draft. `force` overrides a run's failed checks; `out` takes a TTM folder's video."""
    folder = Path(folder)
    settings = load_settings(refine=preset, video_model=video_model and str(video_model), budget=budget)
    if settings.refine == "none":
        if preset:
            raise InputError("The preset none turns refinement off. Name another, or leave --preset out.")
        # The command asks for refinement, but not that anything be sent.
        settings.refine = "local"
    services = settings.services()
    check_refinement(Options(), services)
    read_options(seed=seed)
    if is_ttm_folder(folder):
        if on_event:
            services.progress = lambda what, done, total: on_event(Progress(what=what, done=done, total=total))
        return _refine_ttm(folder, Path(out or Path("runs", folder.resolve().name)), services, prompt, seed or 0)
    if not (folder / "run.json").exists():
        raise InputError(f"{folder} is neither a run folder, with run.json, nor a TTM folder, with {VIDEO}.")
    if out:
        raise InputError("--out is for TTM folders. A run is finished in its own folder.")
    arguments = {name: value for name, value in [("prompt", prompt), ("seed", seed)] if value is not None}
    return _refine_run(folder, settings, arguments, force, on_event)


def keep(folder: str | Path) -> Outcome:
    """Make the best attempt of the run's last turn its video, although it failed a check."""
    from ..session import open_session

    with open_session(Path(folder), load_settings()) as session:
        return session.keep()


def _refine_run(folder: Path, settings: Settings, arguments: dict, force: bool, on_event: Listener | None) -> Outcome:
    from ..session import open_session

    if settings.refine == "auto" and not _may_send(folder, settings):
        settings.refine = "local"
    with open_session(folder, settings, on_event) as session:
        adopt_edited_plan(ws := session.ws, session.trace)
        if not (plan := ws.current(PlanVersion)):
            raise InputError(f"{folder} has no plan to refine yet. Finish it with: phyrpr resume {folder}")
        if reason := why_no_refinement(ws):
            other_way = "" if refiner_for(ws) is not LOCAL else f" {WITHOUT_GPU}"
            raise InputError(f"The draft cannot be refined here: {reason}.{other_way}")
        measure_once(ws, session.trace, plan)
        if (faults := ws.faults(ws.current(Draft) or plan)) and not force:
            raise InputError(f"{faults[0]} Add --force to refine it all the same.")
        return session.refine(force, **arguments)


def _may_send(folder: Path, settings: Settings) -> bool:
    """Whether Google has seen this run or a server is named, and hosted refinement was allowed in its last turn."""
    turns = [event for event in read_trace(folder) if isinstance(event, TurnStarted) and event.goal != "refine"]
    trusted = settings.comfyui_url or any(is_gemini(turn.director) for turn in turns)
    return bool(trusted and turns) and turns[-1].settings["refine"] not in NEVER_HOSTED


def _refine_ttm(folder: Path, out: Path, services: Services, prompt: str | None, seed: int) -> Outcome:
    draft = read_ttm_folder(folder)
    choice = choice_of(services, draft.clip)
    job = VideoJob(choice, draft.clip, prompt or draft.prompt or template("neutral_video"), seed, Method())
    try:
        # Now, so that a folder that cannot be written costs no GPU time.
        with scratch_in(out) as probe:
            probe.touch()
    except OSError as error:
        raise InputError(f"Nothing can be written in {out}: {error.strerror}. Give another --out.") from None
    stem = out / f".{digest([*job.key(), draft.digest()])}"
    findings = Findings()
    frames = run_job(job, draft.scaffold, {0: draft.first_frame}, stem, services.progress, None, findings)
    content = finished_video(frames, job.clip, findings)
    video = unused_name(out / "video.mp4")
    write_whole(video, content)
    discard(stem)
    unchecked = Check(artifact=video.name, name="path", status="unchecked", detail="A TTM folder has no plan.")
    summary = f"Refined with the preset {choice.preset.name} and seed {seed}."
    return Outcome(status="refined", run=out.absolute(), video=video.absolute(), findings=[unchecked], summary=summary)
