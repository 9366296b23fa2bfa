"""Messages in the page's own words. The tools write them for a director or the command line."""

import re

from ...tools.checks.findings import remedy_for
from ...tools.spec.arguments import GRID
from ...tools.workspace.verdict import Check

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
    r"\b(goal|pivot|colour|count|size)=": r"\1",
}


def in_page_words(text: str) -> str:
    for pattern, words in PHRASES.items():
        text = re.sub(pattern, words, text)
    return POSITION.sub(lambda found: f"{int(found[1]) / GRID:.0%} across and {int(found[2]) / GRID:.0%} down", text)


def finding_view(check: Check) -> dict[str, object]:
    """Its advice is for a director. The page words the remedy."""
    facts = check.model_dump(include={"name", "status", "object", "t"})
    return facts | {"detail": in_page_words(check.detail), "remedy": remedy_for(check)}
