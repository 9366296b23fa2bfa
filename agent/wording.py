"""Messages in each interface's own words. The tools write them for a director."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..tools.checks.findings import Remedy
from ..tools.errors import PhyrprError
from ..tools.spec.arguments import GRID
from ..tools.workspace.verdict import Check, adherence_text
from .record.outcome import Outcome

REMEDIES: dict[Remedy, str] = {
    "mask": "Say exactly what moves: add box=, with= or without= to {arrow}.",
    "pivot": "Give {arrow} a pivot=X,Y where the object is held, or shorten it.",
    "slow_down": "Make the video longer with {length}, or add later times with at= to {arrow}.",
    "retime": "Add other times with at=, or hit=yes, to {arrow}.",
    "change_path": "Move the points of {arrow}, or begin it with another motion.",
    "reword": "Say what should be different {words}.",
    "refine_again": "For another attempt, {refine}.",
}
"""For the interfaces in which arrows are typed. The studio's page has its own, in `findings.js`."""
EVENTS_SHOWN = 8
POSITION = re.compile(rf"\((-?\d+), (-?\d+)\)(?: of {GRID})?")
PHRASES = {
    r"[Aa]dd hit=no to": "set In its way to Pass it, to",
    r"[Aa]dd hit=yes to": "set In its way to Strike it, to",
    r"Give --horizon Y, or scale= on an arrow": "Drag the horizon line, or give an End size",
    r", so --horizon is not used\. Try --view ground": ". Set Seen to Across the ground",
    r"start the arrow with linear:": "choose Linear as its motion.",
    r"add box=LEFT,TOP,RIGHT,BOTTOM": "draw a Box",
    r"Write hold:X,Y": "Choose another motion",
    r"Give earlier times, or more --seconds": "Give earlier times, or a greater Length",
    r"Raise --budget": "Resume to spend more",
    r"raise --budget": "start the studio with a larger --budget",
    r"(did not answer in time) \(.*\)\.": r"\1.",
    r"Raise PHYRPR_TIMEOUT, or wait, then resume": "Wait, then press Resume",
    r"Raise PHYRPR_MAX_STEPS": "Press Resume to go on",
    r" (?:Call finish|Leave \w+ out)\b[^.]*\.": "",
    r"plain, bend: or hold:, with at=": "Auto, Bend or Hold",
    r"\bthe times of at=": "its times",
    r"\bat=": "timing",
    r"\bscale=": "End size",
    r"\bturn=path": "Face its way",
    r"\bturn=": "End turn",
    r"\b(goal|pivot|colour|count|size|mass)=": r"\1",
}


@dataclass(frozen=True)
class Controls:
    """What an interface calls each object that its user can change or do. `{run}` is the run's folder."""

    arrow: str
    length: str
    words: str
    refine: str
    keep: str
    resume: str


COMMAND = Controls(
    arrow="its --arrow",
    length="--seconds",
    words="in the prompt",
    refine="run phyrpr refine {run}, with a new --seed, or a --prompt that says what the scene shows",
    keep="phyrpr keep {run}",
    resume="phyrpr resume {run}",
)
CHAT = Controls(
    arrow="its /arrow", length="/seconds", words="in a message", refine="type /refine", keep="/keep", resume="/resume"
)
PYTHON = Controls(
    arrow="its entry in `arrows`",
    length="`seconds`",
    words="in `prompt`",
    refine="call `refine(outcome.run)`, with a new `seed`, or a `prompt` that says what the scene shows",
    keep="`keep(outcome.run)`",
    resume="`resume(outcome.run)`",
)
MCP = Controls(
    arrow="its entry in make_draft's arrows",
    length="open_run's seconds",
    words="in open_run's prompt",
    refine="call open_run with this run and a prompt, and then refine_video",
    keep="call keep with this run",
    resume="call open_run with only this run",
)


def advised(outcome: Outcome, controls: Controls) -> Outcome:
    """With each finding's remedy in an interface's words, in place of the advice for a director."""
    findings = [finding.model_copy() for finding in outcome.findings]
    for finding in findings:
        if finding.remedy:
            finding.advice = REMEDIES[finding.remedy].format(**vars(controls)).format(run=quoted(outcome.run))
    return outcome.replace(findings=findings)


def remarks(outcome: Outcome, controls: Controls) -> list[tuple[str, str]]:
    """What a person is told between an outcome's summary and its video, as lines with their styles."""
    run = quoted(outcome.run)
    lines = []
    if events := outcome.events:
        more = f"; and {len(events) - EVENTS_SHOWN} more" if len(events) > EVENTS_SHOWN else ""
        lines.append((f"Events: {in_percent('; '.join(map(str, events[:EVENTS_SHOWN])))}{more}.", ""))
    lines += [(in_percent(str(finding)), "yellow") for finding in advised(outcome, controls).findings]
    if outcome.adherence is not None:
        lines.append((adherence_text(outcome.adherence, outcome.video_events), ""))
    if count := outcome.attempts:
        lines.append(
            (f"Refining took {count} attempt{'s' * (count > 1)}, {duration(outcome.refining_seconds)} in all.", "")
        )
    if outcome.attempt:
        lines.append((f"Rejected attempt: {quoted(outcome.attempt)}", ""))
        best = f"It is the best of {count}. " * (count > 1)
        lines.append((f"{best}To keep it all the same: {controls.keep.format(run=run)}", ""))
    return lines


def without_advice(check: Check) -> str:
    return str(check.replace(advice=""))


def resume_hint(outcome: Outcome, controls: Controls) -> str:
    """To follow its summary."""
    return f" Go on with: {controls.resume.format(run=quoted(outcome.run))}" if outcome.resumable else ""


def quoted(path: Path) -> str:
    """A path as it would be typed here."""
    shown = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return subprocess.list2cmdline([shown]) if os.name == "nt" else shlex.quote(shown)


def error_text(error: Exception) -> str:
    """With its class, unless it is one of ours."""
    return str(error) if isinstance(error, PhyrprError) else f"{type(error).__name__}: {error}"


def money(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:.{3 if 0 < cost < 0.1 else 2}f}"


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else "{} min {} s".format(*divmod(round(seconds), 60))


def in_page_words(text: str) -> str:
    for pattern, words in PHRASES.items():
        text = re.sub(pattern, words, text)
    return in_percent(text)


def in_percent(text: str) -> str:
    """A director's positions, from 0 to 1000, would be taken for the pixels of an arrow."""
    return POSITION.sub(lambda found: f"{int(found[1]) / GRID:.0%} across and {int(found[2]) / GRID:.0%} down", text)
