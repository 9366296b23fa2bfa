"""A solved plan in words: for the director to judge, and for the user."""

from collections import Counter
from collections.abc import Mapping
from functools import partial
from itertools import groupby

import numpy as np

from ..infer.selection import in_the_photo
from ..infer.view import KEPT
from ..motion.anchored import Flow, Flutter, Handle, Hinge, Mesh, Spin, Sway, Swing, Warp, start_of
from ..motion.camera import camera_note
from ..motion.curves import as_complex, dot, reversals
from ..motion.events import events_in
from ..motion.matter import Particles, Pour, Shards
from ..motion.physics.containers import entered_by
from ..motion.plan import Event, Fitted, Layer
from ..motion.solver import Solution, solve
from ..motion.tracks import OPACITY, ROTATION, SCALE, in_sight
from ..planning.contacts import predict_contacts
from ..spec.arguments import GRID, on_grid
from ..spec.motions import Anchored, Keyframed, Launch, Trajectory
from ..spec.scene import ObjectSpec, SceneSpec
from ..vision.images import encode, size_of
from ..vision.masks import contains
from ..workspace.accessors import arrows_of, image_of, plan_of, read_mask, roles_of
from ..workspace.artifacts import Keyframe, Masks, PlanVersion
from ..workspace.store import Workspace
from ..workspace.tool import Picture, Result
from .overlays import with_paths

MOST_EVENTS = 12
IRREGULAR = {"person": "people", "sheep": "sheep", "mouse": "mice", "knife": "knives", "skis": "skis"}


def plan_result(ws: Workspace, artifact: PlanVersion, spec: SceneSpec, solution: Solution) -> Result:
    plan = solution.plan
    edits = artifact.edits
    asked = {edits.names.get(one.name, one.name): one for one in spec.objects if one.role != "obstacle"}
    notes = [f"{edits.names.get(name, name)} is kept as it was edited by hand." for name in edits.layers]
    names = sorted((layer.name for layer in plan.layers), key=lambda name: (name not in asked, len(name), name))
    lines = layers_in_words(solution, names, asked)
    if plan.scene.view == "top" and plan.scene.walls and any(hit.other is None for hit in solution.contacts):
        notes = [*notes, "Bodies rebound from the frame's edges. To let them leave, turn off set_scene's walls."]
    if plan.scene.view == "ground":
        known = plan.scene.horizon is not None
        notes.append(f"The horizon is at y = {(plan.scene.horizon or 0) * GRID:.0f}." if known else KEPT)
    if plan.scene.view != "side" and any(layer.free_from < plan.seconds for layer in plan.layers):
        notes.append(f"The ground's slowing is {plan.scene.slowing:.3g}.")
    if plan.scene.view == "side" and spec.gravity is None and plan.scene.gravity is not None:
        notes.append(f"Gravity was set to {plan.scene.gravity:.2g} to fill the clip. Give set_scene's to choose it.")
    guessed = [one for one in plan.scene.surfaces if not spec.surfaces and any(map(solution.moves, one.under))]
    if ends := [on_grid(*end) for one in guessed for end in (one.start, one.end) if 0 < end[0] < 1]:
        notes.append(f"The ground was guessed to end at {', '.join(ends)}. If it runs on, give set_scene's surfaces.")
    notes += _idle_settings(solution, spec)
    notes += _crossings(ws, solution, spec)
    notes += [str(inference) for inference in spec.inferences if inference.field != "horizon"]
    notes += [f"Events: {'; '.join(map(str, artifact.events[:MOST_EVENTS]))}."] * bool(artifact.events)
    notes += _off_screen(solution)
    notes += filter(None, [camera_note(plan, solution.tracks)])
    rows = solution.at(np.linspace(0, plan.seconds, 41))
    first = image_of(ws, ws.need(Keyframe))
    drawing = with_paths(first, {name: rows[name] for name in names}, named=asked)
    caption = f"{artifact.id}: the paths, with a dot every {plan.seconds / 40:.3g} s"
    image = Picture(path=ws.store(encode(drawing, ".jpg"), "paths.jpg"), caption=caption)
    return Result("\n".join([f"{artifact.id}:", *lines, *notes]), artifact, [image])


def layers_in_words(solution: Solution, names: list[str], asked: Mapping[str, ObjectSpec] = {}) -> list[str]:
    sampled = solution.at(times := np.linspace(0, solution.plan.seconds, 51))
    return [f"{name}: {_facts(solution, name, asked.get(name), times, sampled[name])}" for name in names]


def _idle_settings(solution: Solution, spec: SceneSpec) -> list[str]:
    """A scene outlives each plan, so what one has no use for is told, and not refused."""
    plan = solution.plan
    given = {"wind": spec.wind, "slowing": spec.slowing}
    given |= {f"{key} of {one.name}": one.material.get(key) for one in spec.objects for key in ("mass", "friction")}
    idle = [name for name, value in given.items() if value is not None]
    if not idle or any(layer.free_from < plan.seconds for layer in plan.layers):
        return []
    return [f"These act only on what is launched, pushed, released or hit, so they have no effect: {', '.join(idle)}."]


def _off_screen(solution: Solution) -> list[str]:
    """Events are measured in the scene, which a camera that pans or zooms does not show whole."""
    happened = [one for one in events_in(solution) if one.t is not None] if solution.plan.camera else []
    hidden = [
        str(one.event)
        for one in happened
        if one.event.kind != "leaves" and not in_sight(solution.on_screen(one.t or 0)[one.event.object])[0]
    ]
    return [f"The camera looks elsewhere when {', and when '.join(hidden)}."] if hidden else []


def _crossings(ws: Workspace, solution: Solution, spec: SceneSpec) -> list[str]:
    """Where a simulated body goes through a named object that was given no part in the plan."""
    plan = solution.plan
    masks = ws.current(Masks)
    placed = {*spec.names, *(one.name for one in (*plan.scene.containers, *plan.scene.pockets))}
    placed |= {name for one in spec.objects for name in one.look.behind}
    bodies = [one for one in plan.layers if one.free_from < plan.seconds]
    if not (masks and bodies):
        return []
    idle = {name: read_mask(ws, file) for name, file in masks.masks.items() if name in masks.prompts.keys() - placed}
    notes = []
    for layer in bodies if idle else ():
        path = solution.tracks[layer.name](np.linspace(layer.free_from, plan.seconds, 200))[:, :2]
        for name, mask in idle.items():
            start, *later = (contains(mask, tuple(point)) for point in path * size_of(mask))
            if any(later) and not start:
                notes.append(f"{layer.name} passes over {name}. For a collision, give {name} stays: loose or fixed.")
    return notes


def _facts(solution: Solution, name: str, asked: ObjectSpec | None, times: np.ndarray, rows: np.ndarray) -> str:
    """What the director needs in order to judge one object's motion."""
    plan = solution.plan
    layer = solution.plan.layer(name)
    rows = solution.at(np.minimum(times, layer.breaks_at))[name] if layer.breaks_at < plan.seconds else rows
    start, end = rows[[0, -1]]
    facts = [f"from {on_grid(*start[:2])} to {on_grid(*end[:2])}" if solution.moves(name) else "stays still"]
    moving = np.abs(np.diff(rows[:, [0, 1, ROTATION]] / (1, 1, 1000), axis=0)).max(1) > 5e-4
    last_steps = np.diff(
        solution.at(plan.seconds - np.array([1e-3, 0]))[name][:, [0, 1, ROTATION]] / (1, 1, 1000), axis=0
    )
    goes_on = moving[-1] and np.abs(last_steps).max() / 1e-3 * times[1] > 5e-4
    in_frame = in_sight(rows)
    if in_frame.any() and not in_frame[-1]:
        facts.append(f"leaves the frame at {times[in_frame][-1]:.1f} s")
    elif moving.any():
        facts.append("still moving at the end" if goes_on else f"at rest from {times[1:][moving][-1]:.1f} s")
    if layer.matter:
        facts = [*facts[: bool(start[OPACITY])], _matter_in_words(layer)]
    if isinstance(layer.matter, Pour | Particles) and (begins := solution.masses[name].start) < plan.seconds:
        lasts = getattr(layer.matter, "lasts", None)
        facts.append(f"from {begins:.2f} s" + (f" to {begins + lasts:.2f} s" if lasts else ""))
    if layer.stays_anchored and layer.warp:
        facts = [_warp_in_words(layer.warp), _span_in_words(layer.warp)]
    elif layer.warp:
        facts = [f"{_warp_in_words(layer.warp)} (as placed in the photo)", *facts]
    elif layer.liquid:
        facts = [f"its level is {level.height:.0%} at {level.t:g} s" for level in layer.liquid.levels]
    elif len(layer.appearances) > 1 and not layer.matter:
        facts.append("changes its look")
    turn = end[ROTATION] - start[ROTATION]
    if abs(turn) >= 10 and plan.scene.view != "top" and not (layer.ball or layer.warp):
        facts.append(f"ends turned by {turn:.0f} degrees")
    if abs((grown := end[SCALE] / start[SCALE]) - 1) > 0.05:
        facts.append(f"ends at {grown:.2g} times its size")
    if isinstance(layer.motion, Fitted):
        facts += [] if asked else ["by " + " then ".join(law for law, _ in groupby(layer.motion.primitives))]
        facts += [f"{key} {value:.3g}" for key, value in solution.parameters[name].items()]
        if asked and isinstance(asked.motion, Keyframed) and asked.motion.approximate_times:
            facts.append("states at " + " ".join(f"{state.t:.2f}" for state in layer.motion.states) + " s")
        if (bend := solution.bends[name]).share >= 0.01:
            when = layer.motion.states[bend.state].t
            facts.append(f"law bent by {bend.share:.0%} at {when:.2f} s, where it alone gives {on_grid(*bend.lawful)}")
    facts += _short_of_its_target(solution, name, asked) if asked and not asked.arrow else []
    if velocity := getattr(layer.motion, "velocity", None):
        vx, vy = velocity[0] / plan.aspect * GRID, velocity[1] * GRID
        spin = getattr(layer.motion, "spin", 0)
        facts.append(f"launched at {layer.free_from:.2f} s with vx {vx:.0f}, vy {vy:.0f}, spin {spin:.0f}")
    if container := entered_by(plan, layer, solution.tracks[name]):
        facts.append(f"goes into {container.name}")
    if plan.scene.view != "top" and (top := rows[rows[:, 1].argmin()])[1] < min(start[1], end[1]) - 0.02:
        facts.append(f"highest at {on_grid(*top[:2])}")
    if hits := [contact for contact in solution.contacts if contact.name == name]:
        has_surfaces = any(map(layer.collides, plan.scene.surfaces)) or plan.scene.containers
        limit = "the frame's edge" if plan.scene.view == "top" else "the floor of its law"
        facts.append(f"first meets {hits[0].other or ('a surface' if has_surfaces else limit)} at {hits[0].t:.2f} s")
    if later := hits[1:7]:
        facts.append(f"has further impacts at {' '.join(f'{hit.t:.2f}' for hit in later)} s")
    return ", ".join(facts)


def _short_of_its_target(solution: Solution, name: str, asked: ObjectSpec) -> list[str]:
    """A `toward` binds no plan as the user's arrow does, so the director is told if it is not reached."""
    last = asked.motions[-1] if asked.motions else None
    velocity = complex(*getattr(solution.plan.layer(name).motion, "velocity", None) or (0, 0))
    if isinstance(last, Launch) and last.points and dot(np.diff(solution.plan.points(last.points))[0], velocity) < 0:
        return ["sets out away from toward, since no launch that way was found to meet the events"]
    motions = [one for one in asked.motions if isinstance(one, Trajectory | Anchored) and len(set(one.points)) > 1]
    # For these it is only a direction.
    motions = [one for one in motions if one.law not in ("spin", "flutter", "flow")]
    arrivals = events_in(solution, [Event(kind="reaches", object=name, position=one.points[-1]) for one in motions])
    missed = [one for one in arrivals if one.t is None]
    released = solution.plan.layer(name).free_from
    is_cut_short = missed or any(released < (one.end or 0) for one in motions)
    if isinstance(asked.motion, Trajectory) and released < solution.plan.seconds and is_cut_short:
        return [f"is let go at {released:.2f} s, so physics overrules toward and end (hit: false keeps to them)"]
    return [f"does not reach {on_grid(*one.event.position or (0, 0))}: {one.reason}" for one in missed]


def summary_of(ws: Workspace) -> list[str]:
    """A sentence for each arrow that did more than carry its object along a clear way."""
    version = ws.current(PlanVersion)
    masks = ws.current(Masks)
    arrows = arrows_of(ws)
    if not (version and masks) or version.edited_by_hand:
        return []
    solution = solve(plan := plan_of(ws, version))
    sentences = []
    numbers = {one.object: one.arrow for one in version.motions if one.arrow and one.object in plan.names}
    kinds = {layer.name: "ball" for layer in plan.layers if layer.ball}
    kinds = masks.survey.kinds | kinds
    roles = roles_of(ws)
    counted = partial(_counted, ws, masks, kinds)
    guesses = [inference for inference in version.inferences if inference.field == "motion"]
    inferred = {inference.object for inference in guesses}
    for name, number in sorted(numbers.items(), key=lambda pair: pair[1]):
        layer = plan.layer(name)
        hit = arrows[number - 1].hit
        passed = [obj for obj, mover in masks.survey.passed.items() if mover == name]
        passed += [other for other in layer.passes if other not in plan.names and other in masks.masks]
        passed += _run_through(solution, name)
        passed = [obj for obj in dict.fromkeys(passed) if obj not in roles]
        motion = arrows[number - 1].motion
        struck = _set_moving(solution, name)
        if layer.loose or motion == "hold" or (motion == "topple" and (name in inferred or not struck)):
            continue
        if container := entered_by(plan, layer, solution.tracks[name]):
            told = f"dropped its object into the {container.name}; add hit=no to stop at the head"
        elif struck:
            told = f"struck {counted(struck)}"
        elif layer.free_from < plan.seconds:
            told = "let its object fall"
        elif hit:
            told = "found nothing to strike"
        elif passed and hit is None:
            told = f"passed {counted(set(passed))}; add hit=yes to strike {'them' if passed[1:] else 'it'}"
        else:
            continue
        sentences.append(f"Arrow {number} {told}.")
    sentences += _depths_in_words(solution, {name: n for name, n in numbers.items() if not arrows[n - 1].scale})
    return sentences + list(map(str, guesses))


def _depths_in_words(solution: Solution, numbers: dict[str, int]) -> list[str]:
    """A tail just below the horizon makes a short arrow a long way. `numbers` are the objects' arrows."""
    if solution.plan.scene.view != "ground":
        return []
    ends = solution.at([0, solution.plan.seconds])
    growths = {name: ends[name][1, SCALE] / ends[name][0, SCALE] for name in numbers}
    return [
        f"Arrow {numbers[name]} goes into depth, to {growth:.2g} times the size; add scale= to choose that."
        for name, growth in growths.items()
        if not 0.5 < growth < 2
    ]


def _set_moving(solution: Solution, name: str) -> set[str]:
    """What a layer hits, what those hit in turn, and the loose objects that fall once they have gone."""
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
    solid = plan.replace(layers=[layer.replace(passes=[]) for layer in plan.layers])
    return [one.other for one in predict_contacts(solid, name) if one.other in plan.layer(name).passes]


def _counted(ws: Workspace, masks: Masks, kinds: dict[str, str], names: set[str]) -> str:
    """Such as `a cup and 2 objects`. One alone is told by its place, in the pixels that an arrow takes."""
    counts = Counter(kinds.get(name, "object") for name in sorted(names))
    *first, last = (_so_many(count, kind) for kind, count in counts.most_common())
    if len(names) == 1 and (shape := masks.shapes.get(min(names))):
        return "{} at {},{}".format(last, *in_the_photo(ws, (shape.x, shape.y)))
    return f"{', '.join(first)} and {last}" if first else last


def _so_many(count: int, kind: str) -> str:
    if count == 1:
        return f"{'an' if kind[0] in 'aeiou' else 'a'} {kind}"
    return f"{count} {IRREGULAR.get(kind) or kind + ('es' if kind.endswith(('s', 'ch', 'sh')) else 's')}"


def _matter_in_words(layer: Layer) -> str:
    match matter := layer.matter:
        case Shards():
            return f"breaks into {matter.count} pieces at {layer.breaks_at:.2f} s"
        case Particles():
            return f"{matter.count} particles go from {on_grid(*matter.arrow[0])} toward {on_grid(*matter.arrow[1])}"
        case Pour():
            return f"pours into {matter.into}" if matter.into else f"spills at {on_grid(*matter.target)}"
        case _:
            return "splashes"


def _span_in_words(warp: Warp) -> str:
    end = warp.during[1] if isinstance(warp, Hinge | Mesh) else warp.end
    return f"from {start_of(warp):.2f} s" + (f" to {end:.2f} s" if end else "")


def _handle_in_words(handle: Handle) -> str:
    turns = reversals(as_complex(np.array(handle.points)))
    tail, *stops = (on_grid(*handle.points[number]) for number in [0, *turns, -1])
    return f"{tail} goes to {' and then '.join(stops)}"


def _timed_keys(warp: Hinge | Mesh) -> list[tuple[float, float]]:
    start, end = warp.during
    return [(start + share * (end - start), amount) for share, amount in warp.keys]


def _warp_in_words(warp: Warp) -> str:
    match warp:
        case Hinge():
            axis = f"about the {warp.axis} axis through {on_grid(*warp.pivot)}"
            poses = ", ".join(f"{amount * warp.turn:.0f} degrees at {t:.3g} s" for t, amount in _timed_keys(warp))
            return f"turns {axis}: {poses}" if poses else f"turns by {warp.turn:.0f} degrees {axis}"
        case Swing():
            return f"swings from {on_grid(*warp.pivot)}, period {warp.period:.3g}"
        case Spin():
            return f"spins about {on_grid(*warp.pivot)}, rate {warp.rate:.0f}"
        case Sway():
            then = ", is let go" if warp.let_go else ""
            return f"bends by {warp.bend:.0f} degrees on its base at {on_grid(*warp.pivot)}{then}"
        case Flutter():
            return f"flutters, pinned from {on_grid(*warp.edge[0])} to {on_grid(*warp.edge[1])}"
        case Mesh():
            handles = [_handle_in_words(one) for one in warp.handles]
            size = [f"is {warp.height**amount:.2g} times as tall at {t:.3g} s" for t, amount in _timed_keys(warp)]
            size = size or [f"ends {warp.height:.2g} times as tall"] * (warp.height != 1)
            tint = ["changes colour"] * bool(warp.tint)
            return ", ".join(["melts" if warp.melts else "deforms", *handles, *size, *tint])
        case Flow():
            return f"streams in its region, speed {warp.speed:.3g}"
