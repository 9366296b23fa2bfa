"""Objects that drop into cups, bins and hoops."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from drawn import frames_of
from staged import following, keyed, planned, workspace

from phyrpr.evals.scenes import DrawnScene, draw, standing
from phyrpr.tools.checks.draft import measure_draft
from phyrpr.tools.checks.plan.arrows import check_arrow
from phyrpr.tools.checks.plan.verdict import measure_plan
from phyrpr.tools.errors import InputError
from phyrpr.tools.infer import vessels as containers
from phyrpr.tools.motion.events import events_in
from phyrpr.tools.motion.plan import Event, read_plan
from phyrpr.tools.motion.solver import solve
from phyrpr.tools.registry import call_tool
from phyrpr.tools.spec.arguments import Target
from phyrpr.tools.vision.segmentation.detector import Detection
from phyrpr.tools.vision.vessels import cover_of, looks_clear, shows_its_inside, vessel_of
from phyrpr.tools.workspace.accessors import add_masks, arrows_of, masks_of
from phyrpr.tools.workspace.artifacts import Masks, PlanVersion
from phyrpr.tools.workspace.verdict import failures

SIZE = (416, 240)
AXIS, RADIUS, DIP = 290, 36, 9
BALL = standing("ball", 0.2, 0.055)
TAIL, IN_THE_CUP = (BALL.x, BALL.y), (AXIS / 416, 0.68)


def scene(lip=125, base=200, opacity=1.0, inside=(15, 25, 60)):
    """A ball on the left, and a mug with a handle."""
    picture, (ball,) = draw(DrawnScene((BALL,), "side", SIZE))
    mug, foot = np.zeros((*ball.shape, 4), np.uint8), RADIUS - 8
    wall = (50, 90, 190, 255)
    cv2.circle(mug, (AXIS + RADIUS, (lip + base) // 2), (base - lip) // 5, wall, 5)
    cv2.fillPoly(
        mug, [np.array([(AXIS - RADIUS, lip), (AXIS + RADIUS, lip), (AXIS + foot, base), (AXIS - foot, base)])], wall
    )
    cv2.ellipse(mug, (AXIS, base), (foot, DIP), 0, 0, 360, wall, -1)
    cv2.ellipse(mug, (AXIS, lip), (RADIUS, DIP), 0, 0, 360, (*inside, 255), -1)
    mask = mug[..., 3] > 0
    picture[mask] = picture[mask] * (1 - opacity) + mug[mask, :3] * opacity
    return picture, {"ball": ball, "mug": mask}


def declared(folder, drawn=None, **said):
    ws = workspace(folder, *(drawn or scene()), "side")
    call_tool(ws, "set_scene", {"containers": [{"object": "mug", **said}]})
    return ws


def faults(ws):
    return [check.name for check in failures(measure_plan(ws, ws.need(PlanVersion)))]


def seen_at_the_end(ws):
    """How much the mug's place changes, in grey levels summed over a ball's area."""
    (first, mask), (last, _) = frames_of(ws, 0, 5)
    return np.abs(last.astype(int) - first)[:, AXIS - RADIUS :].max(axis=2).sum() / (mask > 0).sum()


def test_a_mug_is_read_without_its_handle():
    vessel = vessel_of(scene()[1]["mug"])
    assert (vessel.axis, vessel.lip, vessel.radii[0], vessel.dip) == pytest.approx((AXIS, 125, RADIUS, DIP), abs=3)
    assert vessel.front[140, AXIS] and not vessel.front[122, AXIS]


def test_a_handle_as_tall_as_its_mug_is_no_part_of_the_mouth():
    mask = np.zeros((200, 200), np.uint8)
    cv2.ellipse(mask, (70, 100), (40, 55), 0, 0, 360, 1, 10)
    mask[20:180, 70:180] = 1
    vessel = vessel_of(mask > 0)
    assert (vessel.axis, vessel.lip, vessel.radii[0]) == pytest.approx((125, 20, 55), abs=3)


def test_the_front_wall_begins_at_the_rim_that_the_photo_shows():
    picture, masks = scene()
    vessel = vessel_of(masks["mug"])
    too_open = replace(vessel, lip=vessel.lip + 5, dip=vessel.dip + 5)
    assert cover_of(picture, too_open, clear=False)[:, AXIS].argmax() == pytest.approx(125 + DIP, abs=2)


def test_glass_and_an_open_top_are_told_from_china_and_a_lid():
    vessel = vessel_of(scene()[1]["mug"])
    assert looks_clear(scene(opacity=0.08)[0], vessel, "cup") and not looks_clear(scene()[0], vessel, "cup")
    assert shows_its_inside(scene()[0], vessel) and not shows_its_inside(scene(inside=(70, 110, 210))[0], vessel)


def test_a_ball_passes_behind_the_front_wall_only_and_stays(tmp_path):
    ws = declared(tmp_path)
    solution = following(ws, "ball", TAIL, IN_THE_CUP, motion="ballistic")
    rows = solution.at(times := np.linspace(0, 5, 1001))["ball"][:, :2] * SIZE
    assert abs(rows[-1, 0] - AXIS) < RADIUS - 13 and 175 < rows[-1, 1] < 190 and np.ptp(rows[-100:], axis=0).max() < 0.1
    n = np.flatnonzero((rows[:, 0] > AXIS - RADIUS) & (rows[:, 1] > 128))[0]
    ((_, mask),) = frames_of(ws, times[n])
    assert mask[119:128, round(rows[n, 0])].all() and not mask[137:].any()
    assert seen_at_the_end(ws) < 3 and faults(ws) == []
    draft = call_tool(ws, "render_coarse", {}).artifact
    assert {check.name: check.status for check in measure_draft(ws, draft)}.items() >= {
        ("falls", "passed"),
        ("whole", "passed"),
    }
    assert read_plan(solution.plan.to_json().encode()) == solution.plan


@pytest.mark.parametrize("lifted", [0, 60, 150])
def test_a_bounce_meets_the_ground_once_and_goes_in(tmp_path, lifted):
    picture, masks = scene(lip=150)
    masks["ball"] = np.roll(masks["ball"], -lifted, 0)
    ws = declared(tmp_path, (picture, masks))
    solution = following(ws, "ball", (BALL.x, BALL.y - lifted / 240), (AXIS / 416, 0.72), motion="bounce")
    (landing,) = (hit.t for hit in solution.contacts if hit.t < solution.plan.layer("ball").free_from)
    (x, y), end = solution.at([landing, 5])["ball"][:, :2] * SIZE
    assert BALL.x * 416 < x < AXIS - RADIUS and y > 175
    assert abs(end[0] - AXIS) < RADIUS and end[1] > 175 and faults(ws) == []


def test_an_arrow_into_a_container_fails_if_its_object_flies_past(tmp_path):
    ws = declared(tmp_path)
    plan = following(ws, "ball", TAIL, IN_THE_CUP, motion="ballistic").plan
    plan.scene.containers[0].catches = ["ball"]
    assert check_arrow(1, arrows_of(ws)[0], solve(plan), "ball").status == "passed"
    plan.layer("ball").motion.velocity = 2, -1
    assert "does not stay in the mug" in check_arrow(1, arrows_of(ws)[0], solve(plan), "ball").detail


def test_rattling_in_a_container_is_no_bounce(tmp_path):
    ws = declared(tmp_path, scene(lip=150))
    events = [Event(kind="bounces", object="ball")]
    thrown, bounced = (following(ws, "ball", TAIL, (AXIS / 416, 0.72), motion=law) for law in ("ballistic", "bounce"))
    assert events_in(thrown, events)[0].t is None and events_in(bounced, events)[0].t


def test_it_shows_through_clear_glass(tmp_path):
    ws = declared(tmp_path, scene(opacity=0.15), clear=True)
    following(ws, "ball", TAIL, IN_THE_CUP, motion="ballistic")
    assert seen_at_the_end(ws) > 40 and faults(ws) == []


def test_it_falls_through_a_hoop_and_back_to_the_ground(tmp_path):
    ws = declared(tmp_path, scene(lip=80, base=115), clear=True, bottomless=True)
    solution = following(ws, "ball", TAIL, (AXIS / 416, 0.33), motion="ballistic")
    [hidden] = solution.occlusions(np.linspace(0, 5, 101))["ball"].values()
    assert hidden.any() and not hidden[0] and not hidden[-1]
    y = solution.at(np.linspace(0, 5, 501))["ball"][:, 1]
    assert y.min() > 0 and y[250:].max() == pytest.approx(BALL.y, abs=0.01) and faults(ws) == []


def test_a_director_lets_go_over_the_mouth_and_may_not_go_through_the_wall(tmp_path):
    ws = declared(tmp_path)
    throw = [{"t": 1, "x": 480, "y": 150}, {"t": 1.6, "x": 660, "y": 400}]
    solution = planned(ws, {"object": "ball", "primitives": ["ballistic"], "milestones": throw, "release": True})
    assert solution.at(5)["ball"][0, 1] * 240 > 175 and faults(ws) == []
    way = [{"t": t, "x": x, "y": y} for t, (x, y) in enumerate([(700, 200), (700, 700), (930, 700)], 1)]
    planned(ws, {"object": "ball", "primitives": ["linear"], "milestones": way})
    assert faults(ws) == ["surfaces"]


def test_a_ball_that_is_dropped_over_the_mouth_needs_no_floor(tmp_path):
    picture, masks = scene()
    masks["ball"] = np.roll(masks["ball"], (-150, AXIS - 83), (0, 1))
    ws = declared(tmp_path, (picture, masks))
    assert planned(ws, {"object": "ball", "push": {"vx": 0, "vy": 0}}).at(5)["ball"][0, 1] * 240 > 175


def test_a_ball_that_passes_in_front_is_not_hidden(tmp_path):
    ws = declared(tmp_path)
    solution = following(ws, "ball", TAIL, (0.95, BALL.y))
    assert not np.any([*solution.occlusions(np.linspace(0, 5, 101))["ball"].values()]) and faults(ws) == []


def test_a_ball_that_ends_in_a_fixed_thing_that_is_no_container_overlaps(tmp_path):
    ws = workspace(tmp_path, *scene(), "side")
    way = [{"t": 1, "x": 700, "y": 200}, {"t": 2, "x": 700, "y": 700}]
    planned(ws, {"object": "ball", "primitives": ["linear"], "milestones": way}, {"object": "mug", "stays": "fixed"})
    assert faults(ws) == ["overlaps"]


def test_a_container_cannot_be_moved(tmp_path):
    with pytest.raises(InputError, match="stays where it is"):
        planned(declared(tmp_path), {"object": "mug", "push": {"vx": 100, "vy": 0}})


@pytest.mark.parametrize(
    ("label", "inside", "points", "keys", "goes_in"),
    [
        ("cup", (70, 110, 210), [TAIL, IN_THE_CUP], {"motion": "ballistic"}, True),
        ("cup", (70, 110, 210), [TAIL, (0.4, 0.2), (0.69, 0.25), IN_THE_CUP], {}, True),
        (None, (15, 25, 60), [TAIL, IN_THE_CUP], {"motion": "ballistic"}, True),
        (None, (70, 110, 210), [TAIL, IN_THE_CUP], {"motion": "ballistic"}, False),
        ("cup", (15, 25, 60), [TAIL, IN_THE_CUP], {"motion": "ballistic", "hit": True}, False),
        ("cup", (15, 25, 60), [TAIL, (IN_THE_CUP[0], BALL.y + 0.01)], {}, False),
    ],
)
def test_an_arrow_finds_a_container_only_on_evidence(tmp_path, monkeypatch, label, inside, points, keys, goes_in):
    picture, masks = scene(inside=inside)
    found = [Detection(label, 0.95, (254, 116, 345, 209))] if label else []
    monkeypatch.setattr(containers, "detections_in", lambda ws: found)
    monkeypatch.setattr(containers, "labels_of", lambda ws, masks: {})
    monkeypatch.setattr(containers.Probe, "at", lambda self, spot: [(masks["mug"], 0.95)])
    monkeypatch.setattr(containers.Probe, "in_box", lambda self, box, spot: (masks["mug"], 0.95))
    ws = workspace(tmp_path, picture, masks, "side")
    add_masks(ws, 0, masks_of(ws, ws.need(Masks)), {"ball": Target(name="ball", x=200, y=800)})
    solution = keyed(ws, "ball", points, **keys)
    hides = solution.occlusions(5)["ball"]
    assert any(hides.get(one.image, False) for one in solution.plan.scene.containers) == goes_in
    assert ("mug" in solution.plan.names) != goes_in and not (goes_in and faults(ws))


@pytest.mark.parametrize(("x", "goes_in"), [(AXIS / 0.416, True), (450, False)])
def test_a_stream_enters_the_container_that_it_is_poured_into(tmp_path, x, goes_in):
    ws = workspace(tmp_path, *scene(), "side")
    events = [{"object": "milk", "kind": "enters", "other": "mug"}]
    call_tool(ws, "write_storyboard", {"objects": ["milk"], "view": "side", "events": events})
    milk = {"name": "milk", "like": "water", "x": x, "y": 0}
    call_tool(ws, "set_scene", {"containers": [{"object": "mug"}], "added": [milk]})
    planned(ws, {"object": "milk", "primitives": ["pour"], "toward": {"x": x, "y": 600}})
    assert ("events" not in faults(ws)) == goes_in
