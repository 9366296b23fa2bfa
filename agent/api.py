"""The commands that make or change a video, as Python functions. Each loads only what it needs."""

import os
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import ThreadpoolController

from ..prompts import prompt as template
from ..tools.errors import InputError, PhyrprError
from ..tools.spec.arrows import Arrow
from ..tools.vision.images import Size, cropped_to, size_like, size_of
from ..tools.vision.segmentation.sam import encoding_meanwhile
from ..tools.workspace.artifacts import Draft, PlanVersion
from ..tools.workspace.files import claim_folder, scratch_in, unused_name, write_whole
from ..tools.workspace.options import Options
from ..tools.workspace.services import Services
from .record.history import adopt_edited_plan, edited_plan
from .record.outcome import Finding, Outcome
from .record.run_folder import create_run, locked, open_run, record_of
from .record.trace import Listener, Progress, Trace, read_trace, turns_in
from .request import Request, check_directable, read_options, read_request
from .settings import NEVER_HOSTED, Settings, is_gemini, load_settings
from .wording import PYTHON, advised, quoted, without_advice

if TYPE_CHECKING:
    from .session import Session

WITHOUT_GPU = "With a Gemini key, --preset omni needs no GPU here; nor does --preset comfyui, with a server."


def run(
    prompt: str = "",
    *,
    image: str | Path | None = None,
    arrows: Sequence[str | Sequence[float]] = (),
    view: str | None = None,
    horizon: float | None = None,
    background: str | Path | None = None,
    size: str | Size | None = None,
    seconds: float | None = None,
    fps: int | None = None,
    seed: int | None = None,
    budget: float | None = None,
    model: str | None = None,
    refine: str | None = None,
    out: str | Path | None = None,
    on_event: Listener | None = None,
) -> Outcome:
    """Make a video, as `phyrpr run` does. Bad input raises `InputError` before anything is written."""
    settings = load_settings(budget=budget, model=model, refine=refine)
    options = read_options(view=view, horizon=horizon, size=size, seconds=seconds, fps=fps, seed=seed)
    if settings.refine not in ("auto", "none") or settings.video_model:
        from ..tools.refiners.selection import check_refinement

        check_refinement(options, settings.services())
    # The arrow syntax takes brackets, so numbers and pairs are read as they print.
    is_one = isinstance(arrows, str) or any(isinstance(part, int | float) for part in arrows)
    typed = [arrow if isinstance(arrow, Arrow) else str(arrow) for arrow in ([arrows] if is_one else arrows)]
    request = read_request(
        prompt, Path(image) if image else None, typed, options, Path(background) if background else None
    )
    check_directable(request, settings)
    # A model that will not load fails again within the run, which can then be resumed.
    with suppress(PhyrprError), _encoding_photo(request, options, settings):
        import_module(".session", __package__)
    folder = create_run(Path(out) if out else None, options)
    return _in_session(folder, settings, on_event, lambda session: session.turn(request))


def _in_session(
    folder: str | Path, settings: Settings, on_event: Listener | None, work: Callable[["Session"], Outcome]
) -> Outcome:
    from .session import open_session

    # Our matrices are small, and idle BLAS threads spin. The command sets this before NumPy loads.
    blas = ThreadpoolController().select(internal_api="openblas")
    with blas.limit(limits=1), open_session(Path(folder), settings, on_event) as session:
        return advised(work(session), PYTHON)


def _encoding_photo(request: Request, options: Options, settings: Settings) -> AbstractContextManager[None]:
    """The photo is encoded while the graph's libraries are imported."""
    if request.photo is None or all(arrow.mask for arrow in request.arrows or []):
        return nullcontext()
    size = options.size or size_like(size_of(request.photo))
    return encoding_meanwhile(cropped_to(request.photo, size, request.shown), settings.segmenter)


def resume(
    folder: str | Path, *, budget: float | None = None, model: str | None = None, on_event: Listener | None = None
) -> Outcome:
    """Go on with a run that was stopped."""
    return _in_session(folder, load_settings(budget=budget, model=model), on_event, lambda session: session.resume())


def render(
    folder: str | Path, *, seconds: float | None = None, fps: int | None = None, out: str | Path | None = None
) -> Outcome:
    """Render the run's `plan.json`, stretched to `seconds` and at `fps` if those are given.

    With `out`, the run is copied there first and itself left as it is.
    """
    from .rerender import render_plan

    if changes := {name: value for name, value in {"seconds": seconds, "fps": fps}.items() if value is not None}:
        read_options(record_of(Path(folder)).options, **changes)
    folder = _copy(Path(folder), Path(out)) if out else Path(folder)
    with locked(folder):
        return advised(render_plan(open_run(folder), Trace(folder), seconds, fps), PYTHON)


def export(
    folder: str | Path, format: str, out: str | Path, on_note: Callable[[str], None] = lambda text: None
) -> list[Path]:
    """Write the run's plan as the inputs of another tool. The run is left as it is."""
    from ..tools.refiners import exports as formats

    ws = open_run(Path(folder))
    ws.services.note = on_note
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
    from ..tools.refiners.exports import VIDEO, is_ttm_folder
    from ..tools.refiners.selection import check_refinement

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
    if settings.refine == "auto" and not _may_send(folder, settings):
        settings.refine = "local"
    return _in_session(folder, settings, on_event, partial(_refine_run, force=force, arguments=arguments))


def keep(folder: str | Path) -> Outcome:
    """Make the best attempt of the run's last turn its video, although it failed a check."""
    return _in_session(folder, load_settings(), None, lambda session: session.keep())


def _refine_run(session: "Session", force: bool, arguments: dict[str, Any]) -> Outcome:
    from ..tools.refiners.selection import LOCAL, refiner_for, why_no_refinement
    from .rerender import measure_once

    adopt_edited_plan(ws := session.ws, session.trace)
    if not (plan := ws.current(PlanVersion)):
        raise InputError(f"{ws.root} has no plan to refine yet. Finish it with: phyrpr resume {quoted(ws.root)}")
    if reason := why_no_refinement(ws):
        other_way = "" if refiner_for(ws) is not LOCAL else f" {WITHOUT_GPU}"
        raise InputError(f"The draft cannot be refined here: {reason}.{other_way}")
    measure_once(ws, session.trace, plan)
    if (faults := ws.faults(ws.current(Draft) or plan)) and not force:
        raise InputError(f"{without_advice(faults[0])} Add --force to refine it all the same.")
    return session.refine(force, **arguments)


def _may_send(folder: Path, settings: Settings) -> bool:
    """Whether Google has seen this run or a server is named, and hosted refinement was allowed in its last turn."""
    turns = [turn for turn in turns_in(read_trace(folder)) if turn.goal != "refine"]
    trusted = settings.comfyui_url or any(is_gemini(turn.director) for turn in turns)
    return bool(trusted and turns) and turns[-1].settings["refine"] not in NEVER_HOSTED


def _refine_ttm(folder: Path, out: Path, services: Services, prompt: str | None, seed: int) -> Outcome:
    from phyrpr_refine import Method

    from ..tools.refiners.exports import read_ttm_folder
    from ..tools.refiners.injection import digest
    from ..tools.refiners.refiner import VideoJob
    from ..tools.refiners.selection import choice_of
    from ..tools.refiners.windowed import Findings, discard, finished_video, run_job

    draft = read_ttm_folder(folder)
    choice = choice_of(services, draft.clip)
    prompt = prompt or draft.prompt or template("neutral_video", camera="fixed")
    job = VideoJob(choice, draft.clip, prompt, seed, Method())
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
    unchecked = Finding(artifact=video.name, name="path", status="unchecked", detail="A TTM folder has no plan.")
    summary = f"Refined with the preset {choice.preset.name} and seed {seed}."
    return Outcome(status="refined", run=out.absolute(), video=video.absolute(), findings=[unchecked], summary=summary)
