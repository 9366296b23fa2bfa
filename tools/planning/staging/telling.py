"""What came of each arrow, in words for the user."""

from collections import Counter

from ...motion import Solution, solve
from ...motion.physics.containers import entered_by
from ...workspace.accessors import arrows_of, plan_of
from ...workspace.artifacts import Masks, PlanVersion
from ...workspace.store import Workspace
from ..roles import roles_of
from .meetings import meetings_of

IRREGULAR = {"person": "people", "sheep": "sheep", "mouse": "mice", "knife": "knives", "skis": "skis"}


def what_happened(ws: Workspace) -> list[str]:
    """A sentence for each arrow that did more than carry its object along a clear way."""
    version, masks, arrows = ws.current(PlanVersion), ws.current(Masks), arrows_of(ws)
    if not (version and masks) or version.edited_by_hand:
        return []
    solution, sentences = solve(plan := plan_of(ws, version)), []
    numbers = {one.object: one.arrow for one in version.motions if one.arrow and one.object in plan.names}
    kinds = {layer.name: "ball" for layer in plan.layers if layer.ball}
    kinds, roles = masks.survey.kinds | kinds, roles_of(ws)
    for name, number in sorted(numbers.items(), key=lambda pair: pair[1]):
        layer, hit = plan.layer(name), arrows[number - 1].hit
        passed = [thing for thing, mover in masks.survey.passed.items() if mover == name]
        passed += [other for other in layer.passes if other not in plan.names and other in masks.masks]
        passed += _run_through(solution, name)
        passed = [thing for thing in dict.fromkeys(passed) if thing not in roles]
        if container := entered_by(plan, layer, solution.tracks[name]):
            told = f"dropped its object into the {container.name}; add hit=no to stop at the head"
        elif struck := _set_moving(solution, name):
            told = f"struck {_counted(struck, kinds)}"
        elif layer.free_from < plan.seconds:
            told = "let its object fall"
        elif hit:
            told = "found nothing to strike"
        elif passed and hit is None:
            told = f"passed {_counted(set(passed), kinds)}; add hit=yes to strike {'them' if passed[1:] else 'it'}"
        else:
            continue
        sentences.append(f"Arrow {number} {told}.")
    return sentences


def _set_moving(solution: Solution, name: str) -> set[str]:
    """What a layer hits, what those hit in turn, and the loose things that fall once they have gone."""
    reached = {name}
    for contact in solution.contacts:
        reached |= {contact.other} if contact.other and contact.name in reached else set()
    touched = {contact.name for contact in solution.contacts if contact.other}
    fallen = {one.name for one in solution.plan.layers if one.loose and solution.moves(one.name)} - touched
    return (reached | fallen) - {name} if len(reached) > 1 else set()


def _run_through(solution: Solution, name: str) -> list[str]:
    """The layers that it is let through."""
    if not (plan := solution.plan).layer(name).passes:
        return []
    solid = plan.model_copy(update={"layers": [layer.model_copy(update={"passes": []}) for layer in plan.layers]})
    return [one.other for one in meetings_of(solid, name) if one.other in plan.layer(name).passes]


def _counted(names: set[str], kinds: dict[str, str]) -> str:
    """Such as `a cup and 2 things`."""
    counts = Counter(kinds.get(name, "thing") for name in sorted(names))
    *first, last = (_so_many(count, kind) for kind, count in counts.most_common())
    return f"{', '.join(first)} and {last}" if first else last


def _so_many(count: int, kind: str) -> str:
    if count == 1:
        return f"{'an' if kind[0] in 'aeiou' else 'a'} {kind}"
    return f"{count} {IRREGULAR.get(kind) or kind + ('es' if kind.endswith(('s', 'ch', 'sh')) else 's')}"
