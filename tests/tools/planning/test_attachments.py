"""Held objects from an arrow or a director to the frames, on drawn pictures."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from attached_scenes import SCENES
from staged import fitted, staged_with

from phyrpr import agent
from phyrpr.tools.checks.measure import measure
from phyrpr.tools.checks.plan.verdict import check_plan
from phyrpr.tools.errors import InputError
from phyrpr.tools.motion import read_plan, solve
from phyrpr.tools.motion.plan import Fitted
from phyrpr.tools.refiners.exports import point_tracks
from phyrpr.tools.registry import call_tool
from phyrpr.tools.render.compositor import render_frames
from phyrpr.tools.spec.arguments import Target
from phyrpr.tools.vision.anchors.rotors import wheels_in
from phyrpr.tools.vision.anchors.search import Subject, find_anchor
from phyrpr.tools.vision.images import encode
from phyrpr.tools.vision.masks import box_mask, dilate, disc, fraction_inside, iou, largest_component, positions_in
from phyrpr.tools.vision.segmentation.outlines import Probe
from phyrpr.tools.workspace.accessors import add_masks, set_arrows
from phyrpr.tools.workspace.artifacts import CleanPlate, PlanVersion
from phyrpr.tools.workspace.services import Services
from phyrpr.tools.workspace.verdict import failures

SIZE = (360, 240)


def planned(tmp_path, name, arrow=None, **request):
    scene = SCENES[name](SIZE)
    ws = staged_with(replace(scene, arrow=arrow or scene.arrow), tmp_path)
    if request:
        set_arrows(ws, [])
    return scene, ws, fitted(ws, **request)


def frames(ws, solution, *times):
    return list(render_frames(solution, ws.root, SIZE, np.array(times)))


def failed(checks):
    return [check.name for check in failures(checks)]


@pytest.mark.parametrize(
    ("name", "kind", "held", "still"),
    [
        ("flower", "sway", (355, 339), np.s_[178:220, 160:200]),
        ("bauble", "pendulum", (360, 42), np.s_[14:19, 100:260]),
        ("flag", "flutter", None, np.s_[30:220, 105:113]),
        ("door", "hinge", (262, 251), np.s_[35:210, 120:128]),
        ("rotor", "spin", (360, 170), np.s_[165:220, 165:195]),
        ("steam", "flow", None, np.s_[170:220, 140:220]),
    ],
)
def test_one_arrow_moves_it_and_not_what_holds_it(tmp_path, name, kind, held, still):
    scene, ws, solution = planned(tmp_path, name)
    warp, ((first, _), *later) = solution.plan.layers[0].warp, frames(ws, solution, 0, 0.8, 3)
    assert warp.kind == kind and not failed(measure(ws, ws.need(PlanVersion)))
    assert held is None or np.multiply(warp.pivot, (720, 480)) == pytest.approx(held, abs=7)
    assert cv2.absdiff(first, scene.picture).max() <= 3
    for picture, _ in later:
        assert cv2.absdiff(picture, scene.picture)[still].max() <= 1
    assert max((cv2.absdiff(picture, first).max(-1) > 12)[scene.mask].mean() for picture, _ in later) > 0.15
    assert read_plan(solution.plan.to_json().encode()) == solution.plan


@pytest.mark.parametrize("name", ["flower", "flag", "door", "rotor"])
def test_the_picture_the_mask_and_the_exported_points_follow_one_warp(tmp_path, name):
    scene, ws, solution = planned(tmp_path, name)
    [(picture, mask)], calm = (
        frames(ws, solution, 0.8),
        cv2.morphologyEx(scene.picture, cv2.MORPH_GRADIENT, np.ones((3, 3))),
    )
    inner = np.argwhere(~dilate(~scene.mask, 1) & (calm.max(-1) < 40))
    x, y = (solution.warps["thing"].at((inner[:, ::-1] + 0.5) / SIZE, 0.8)[0] * SIZE).astype(int).T
    assert mask[y, x].all() and (cv2.absdiff(picture[y, x], scene.picture[tuple(inner.T)]).max(-1) < 30).mean() > 0.98
    points, _ = point_tracks(solution, ws.root, SIZE, np.array([0, 0.8]))
    x, y = points[1, np.ptp(points, axis=0).any(1)].astype(int).T
    assert len(x) > 9 and dilate(mask > 0, 1)[y, x].all()


def test_a_pushed_bloom_reaches_the_head_and_comes_back(tmp_path):
    _, _, solution = planned(tmp_path, "flower", "sway:360,115,450,135 at=1,2")
    path = solution.warps["thing"].at((0.5, 115 / 480), [1, 2, 5])[:, 0] * (720, 480)
    assert path[:2] == pytest.approx(np.array([(360, 115), (450, 135)]), abs=4) and abs(path[2, 0] - 360) < 20


def test_a_thread_swings_with_its_bauble(tmp_path):
    _, ws, solution = planned(tmp_path, "bauble")
    [(picture, _)] = frames(ws, solution, 0.65)
    assert picture[100, 150:, 0].argmax() + 150 == pytest.approx(180 + 80 * 45 / 118, abs=3)
    assert picture[100, 170:190].max() < 120


def test_a_door_opens_on_the_users_own_background(tmp_path):
    ws = staged_with(scene := SCENES["door"](SIZE), tmp_path)
    garden = np.where(scene.mask[..., None], np.uint8([40, 200, 40]), scene.picture)
    ws.add(CleanPlate(image=ws.store(encode(garden), "garden.png")))
    [(picture, _)] = frames(ws, fitted(ws), 4)
    assert np.abs(picture[60:190, 190:210] - np.array([40, 200, 40])).max() < 6


def test_steam_rises_and_never_repeats(tmp_path):
    scene, ws, solution = planned(tmp_path, "steam")
    grey = [cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture, _ in frames(ws, solution, *np.arange(8, 240) / 16)]
    inner = np.array([one[scene.mask][::5] for one in grey], float)
    apart = [np.abs(inner[lag:] - inner[:-lag]).mean() for lag in range(1, 60)]
    # A loop would bring it back nearer, after some lag, than it was at a shorter one.
    assert (np.array(apart) > 0.8 * np.maximum.accumulate(apart)).all() and min(apart[4:]) > apart[0]
    flows = [cv2.calcOpticalFlowFarneback(grey[n], grey[n + 1], None, 0.5, 2, 15, 3, 5, 1.1, 0) for n in (10, 30, 50)]
    assert np.mean(flows, axis=0)[scene.mask, 1].mean() < -1


def test_wheels_roll_without_slipping(tmp_path):
    _, ws, solution = planned(tmp_path, "car")
    wheels, times = solution.plan.layers[0].wheels, np.linspace(0, 5, 2001)
    assert [wheel.tyre * 480 for wheel in wheels] == pytest.approx([35, 35], abs=3)
    gone = (solution.at(times)["thing"][:, 0] - solution.plan.layers[0].start.x) * 360

    def hub_after(turn):
        step = round(np.radians(turn) * wheels[0].tyre * 240)
        return frames(ws, solution, float(np.interp(step, gone, times)))[0][0][174:191, 79 + step : 96 + step, 0]

    assert np.corrcoef(hub_after(90).ravel(), np.rot90(hub_after(0), -1).ravel())[0, 1] > 0.8


@pytest.mark.parametrize("name", ["flower", "flag", "door", "steam"])
def test_other_things_get_no_wheels(name):
    assert wheels_in((scene := SCENES[name](SIZE)).picture, scene.mask) == []


@pytest.mark.parametrize(
    ("name", "request_", "expected"),
    [
        ("flower", {"primitives": ["sway"], "toward": {"x": 400, "y": 330}}, {"kind": "sway", "let_go": True}),
        ("flower", {"primitives": ["pendulum"], "pivot": {"x": 495, "y": 705}, "toward": {"x": 400, "y": 330}}, {}),
        ("rotor", {"primitives": ["spin"], "parameters": [{"name": "rate", "value": -90}]}, {"rate": -90}),
        ("flag", {"primitives": ["flutter"], "milestones": [{"t": 1, "x": 800}]}, {"kind": "flutter"}),
        (
            "door",
            {
                "primitives": ["hinge"],
                "axis": "level",
                "pivot": {"x": 480, "y": 870},
                "parameters": [{"name": "turn", "value": 40}],
            },
            {"axis": "level", "turn": 40},
        ),
    ],
)
def test_a_director_can_ask_for_each(tmp_path, name, request_, expected):
    _, ws, solution = planned(tmp_path, name, **request_)
    assert solution.plan.layers[0].warp.model_dump().items() >= expected.items()
    assert not failed(measure(ws, ws.need(PlanVersion)))


@pytest.mark.parametrize(
    ("arrow", "request_", "message"),
    [
        ("bounce:360,115,450,135 pivot=355,340", {}, "bounce takes no pivot"),
        ("sway:360,115,450,135 scale=2", {}, "sway takes no scale="),
        (None, {"primitives": ["sway"]}, "give toward"),
        ("sway:360,115,360,60 pivot=360,340 turn=0", {}, "Pull it aside"),
        (None, {"primitives": ["spin"], "parameters": [{"name": "rate", "value": 1e6}]}, "rate must be from"),
        (None, {"primitives": ["sway", "roll"], "toward": {"x": 1, "y": 1}}, "toward takes one primitive"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(tmp_path, arrow, request_, message):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, "flower", arrow, **request_)


def test_a_bloom_that_swings_on_a_long_unseen_string_fails(tmp_path):
    milestones = [{"t": t, "x": x} for t, x in [(1, 560), (2, 500), (3, 440)]]
    length = [{"name": "length", "value": 6}]
    _, ws, _ = planned(tmp_path, "flower", primitives=["pendulum"], milestones=milestones, parameters=length)
    assert "pivot" in failed(measure(ws, ws.need(PlanVersion)))


def test_a_string_that_stretches_fails(tmp_path):
    milestones = [{"t": t, "x": x, "y": y} for t, x, y in [(1, 680, 800), (2, 860, 615)]]
    _, ws, solution = planned(tmp_path, "bauble", primitives=["pendulum"], milestones=milestones)
    assert solution.plan.layers[0].tether and "stretch" in failed(measure(ws, ws.need(PlanVersion)))


def test_edits_that_tear_it_off_or_crush_it_fail(tmp_path):
    plan = planned(tmp_path, "flag", "sway:480,180,480,230 pivot=232,165")[2].plan
    layer = plan.layers[0]

    def faults(**changes):
        return failed(check_plan(solve(plan.model_copy(update={"layers": [layer.model_copy(update=changes)]}))))

    carried = Fitted(states=[layer.start, layer.start.model_copy(update={"t": 3, "x": 0.9})], primitives=["linear"])
    assert faults() == [] and faults(motion=carried) == ["pivot"]
    assert faults(warp=layer.warp.model_copy(update={"pivot": (0.1, 0.34)})) == ["pivot"]
    assert faults(warp=layer.warp.model_copy(update={"bend": 110, "shear": 0})) == ["stretch"]


class Parts:
    """A segmenter that knows a scene's parts, and gives the one at a point."""

    def __init__(self, *parts):
        self.parts = parts

    def at(self, spot):
        return [(part, 0.6) for part in self.parts if dilate(part, 2)[int(spot.imag), int(spot.real)]]

    def in_box(self, box, spot):
        return self.parts[0], 0.0

    def is_isolated(self, mask):
        return False

    def label_of(self, mask, certain=False):
        return None


def held(motion, picture, mask, way, *parts, pivot=None, box=None):
    return find_anchor(motion, Subject(picture, mask, np.array(way), pivot, box, Parts(*parts)))


def test_a_poked_bloom_takes_its_stem_but_not_its_vase_and_a_long_arrow_picks_it():
    scene = SCENES["flower"](SIZE)
    bloom, vase = scene.mask & (np.arange(240) < 86)[:, None], scene.picture[..., 2] > scene.picture[..., 0] + 80.0
    for mask, parts in [(bloom, [scene.mask & ~bloom]), (scene.mask | vase, [])]:
        hold = held(None, scene.picture, mask, [180 + 57j, 215 + 60j], *parts)
        assert hold.motion == "sway" and abs(hold.pivot - (178 + 169j)) < 6
        assert fraction_inside(scene.mask, hold.mask) > 0.98 and fraction_inside(vase, hold.mask) < 0.02
    assert held(None, scene.picture, bloom, [180 + 57j, 330 + 60j], scene.mask & ~bloom) is None


@pytest.mark.parametrize("stripe", range(3))
def test_any_stripe_of_a_flag_takes_the_whole_flag(stripe):
    scene, grip = SCENES["flag"](SIZE), complex(190, 60 + 28 * stripe)
    mask = scene.mask & (np.abs(scene.picture - scene.picture[int(grip.imag), 190].astype(int)).max(-1) < 20)
    subject = Subject(
        scene.picture, mask, np.array([grip, grip + 70]), None, None, Probe(scene.picture, Services.segmenter)
    )
    assert fraction_inside(scene.mask, mask) < 0.4 and iou(find_anchor("flutter", subject).mask, scene.mask) > 0.9


@pytest.mark.parametrize(
    ("pull", "pivot", "on_the_twig"), [(20j, None, True), (20, None, False), (20, 120 + 130j, False)]
)
def test_a_level_twig_is_a_stem_only_if_it_can_bend_that_way(pull, pivot, on_the_twig):
    mask = disc(SIZE[::-1], (120, 100), 30)
    mask[98:102, :120] = True
    picture = np.where(mask[..., None], (230, 110, 50), 200).astype(np.uint8)
    anchor = find_anchor("sway", Subject(picture, mask, 120 + 100j + np.array([0, pull]), pivot, None, None))
    assert ("load" in anchor.measures) == on_the_twig


@pytest.mark.parametrize(("foot", "hangs"), [(170, True), (230, False)])
def test_only_what_has_room_beneath_it_swings_on_its_rod(foot, hangs):
    mask = np.zeros(SIZE[::-1], bool)
    mask[foot - 70 : foot, 150:210] = mask[:foot, 176:184] = True
    picture = np.where(mask[..., None], (60, 40, 40), 200).astype(np.uint8)
    grip = 180 + 1j * (foot - 35)
    assert (held(None, picture, mask, [grip, grip + 45]).motion == "pendulum") == hangs


@pytest.mark.parametrize(("own_foot", "is_a_stem"), [(130, True), (230, False)])
def test_a_line_that_ends_above_a_plants_own_foot_is_not_its_stem(own_foot, is_a_stem):
    plant = box_mask(SIZE[::-1], (165, 60, 195, own_foot))
    line = cv2.line(np.zeros(plant.shape, np.uint8), (180, (60 + own_foot) // 2), (235, 215), (1,), 2) > 0
    picture = np.where((plant | line)[..., None], (60, 140, 40), 200).astype(np.uint8)
    assert (held("sway", picture, plant, [180 + 80j, 210 + 80j]).pivot.real > 220) == is_a_stem


def test_a_stem_is_found_in_a_large_picture_too():
    scene = SCENES["flower"]((1440, 960))
    bloom, probe = scene.mask & (np.arange(960) < 344)[:, None], Probe(scene.picture, Services.segmenter)
    hold = find_anchor("sway", Subject(scene.picture, bloom, np.array([720 + 228j, 860 + 240j]), None, None, probe))
    assert abs(hold.pivot - (712 + 676j)) < 24 and iou(hold.mask, scene.mask) > 0.85


def test_a_pushed_stem_takes_its_bloom():
    scene = SCENES["flower"](SIZE)
    bloom = scene.mask & (np.arange(240) < 86)[:, None]
    stem = scene.mask & ~bloom & ~(np.abs(np.arange(360) - 200) < 16)
    assert fraction_inside(bloom, held("sway", scene.picture, stem, [180 + 110j, 200 + 110j], bloom, stem).mask) == 1


def test_a_poked_bauble_swings_unless_it_stands_on_a_shelf():
    scene, way = SCENES["bauble"](SIZE), [180 + 147j, 215 + 147j]
    assert held(None, scene.picture, scene.mask, way, scene.mask).motion == "pendulum"
    scene.picture[174:184, 100:260] = 150
    assert held(None, scene.picture, scene.mask, way, scene.mask) is None


def test_a_neck_that_the_frame_cuts_stays_attached_but_a_walker_walks():
    picture, neck, legs = np.full((240, 360, 3), 200, np.uint8), *np.zeros((2, 240, 360), np.uint8)
    cv2.ellipse(cv2.line(neck, (120, 260), (160, 70), 1, 34), (178, 66), (42, 22), 10, 0, 360, 1, -1)
    cv2.polylines(
        cv2.line(legs, (160, 50), (160, 140), 1, 40), [np.array([(130, 250), (160, 140), (190, 250)])], 0, 1, 14
    )
    hold = held(None, picture, neck > 0, [175 + 66j, 215 + 80j])
    assert hold.motion == "sway" and "stays" in hold.measures and abs(hold.pivot - (124 + 239j)) < 4
    assert held(None, picture, legs > 0, [160 + 90j, 200 + 90j]) is None


@pytest.mark.parametrize("row", [100, 130, 150, 169])
def test_a_given_pivot_leaves_the_vase_out_as_a_found_one_does(row):
    scene = SCENES["flower"](SIZE)
    vase = scene.picture[..., 2] > scene.picture[..., 0] + 80.0
    hold = held("sway", scene.picture, scene.mask | vase, [180 + 57j, 215 + 60j], pivot=complex(180, row))
    assert hold.pivot == complex(180, row) and hold.end.imag < row
    assert fraction_inside(scene.mask, hold.mask) > 0.98 and fraction_inside(vase, hold.mask) < 0.02


def test_a_bust_that_the_frame_cuts_leans_and_does_not_show_the_cut():
    picture, bust = np.full((240, 360, 3), 200, np.uint8), np.zeros((240, 360), np.uint8)
    cv2.ellipse(cv2.ellipse(bust, (80, 250), (130, 110), 0, 0, 360, 1, -1), (90, 90), (45, 60), 0, 0, 360, 1, -1)
    hold = held(None, picture, bust > 0, [90 + 70j, 130 + 70j])
    assert hold.motion == "sway" and "stays" in hold.measures
    assert held(None, picture, bust > 0, [90 + 70j, 50 + 70j]) is None


def test_a_neck_that_the_photo_cuts_stays_attached_in_a_padded_frame(tmp_path):
    neck = cv2.line(np.zeros((300, 200), np.uint8), (215, 280), (70, 80), 1, 34)
    cv2.ellipse(neck, (62, 72), (42, 24), 10, 0, 360, 1, -1)
    photo = np.where(neck[..., None] > 0, (170, 110, 50), (150, 190, 230)).astype(np.uint8)
    (image := tmp_path / "neck.png").write_bytes(encode(photo))
    outcome = agent.run(image=image, arrows=["62,72,30,100"], size=(480, 240), fps=2, out=tmp_path / "run")
    (layer,) = read_plan((outcome.run / "plan.json").read_bytes()).layers
    assert layer.warp.kind == "sway"


def test_a_stem_that_a_mask_holds_in_part_is_followed_to_the_frame():
    stem = cv2.line(np.zeros((240, 360), np.uint8), (180, 60), (180, 260), 1, 5) > 0
    head = disc(stem.shape, (180, 60), 24)
    picture = np.full((240, 360, 3), 215, np.uint8)
    picture[stem], picture[head] = (50, 120, 50), (220, 60, 60)
    upper = (head | stem) & (np.arange(240) < 160)[:, None]
    hold = held(None, picture, upper, [180 + 60j, 215 + 60j], stem)
    assert hold.motion == "sway" and abs(hold.pivot - (180 + 239j)) < 5


def test_a_nudged_object_that_may_hang_slides_and_the_arrow_that_swings_it_is_named(tmp_path):
    def nudged(scene, folder):
        ws = staged_with(scene, folder)
        add_masks(ws, 0, {"thing": scene.mask}, {"thing": Target(name="thing", x=500, y=520)})
        assert fitted(ws).plan.layers[0].warp is None
        return ws, [one for one in ws.need(PlanVersion).inferences if one.field == "motion"]

    door = replace(SCENES["door"](SIZE), arrow="360,250,400,250")
    assert not nudged(door, tmp_path / "door")[1]
    fruit = disc(door.mask.shape, (180, 125), 30)
    picture = np.where(fruit[..., None], (200, 40, 40), (120, 170, 90)).astype(np.uint8)
    ws, (inference,) = nudged(replace(door, picture=picture, mask=fruit), tmp_path / "fruit")
    assert inference.alternative.endswith(" pendulum:180,125,200,125")
    set_arrows(ws, [inference.other_arrow])
    assert fitted(ws).plan.layers[0].warp.kind == "pendulum"


@pytest.mark.parametrize("boxed", [False, True])
def test_a_rotor_leaves_its_tower(boxed):
    scene, tower, box = SCENES["rotor"](SIZE), *np.zeros((2, 240, 360), bool)
    tower[85:220, 176:184], box[10:135, 105:245] = True, True
    whole = scene.mask | tower
    hold = held(
        "spin",
        scene.picture,
        whole & box if boxed else whole,
        [186 + 35j, 240 + 45j],
        whole,
        box=box if boxed else None,
    )
    assert (
        abs(hold.pivot - (180 + 85j)) < 2
        and fraction_inside(scene.mask, hold.mask) > 0.95
        and not hold.mask[100:, 176:184].any()
    )


def test_a_flow_arrow_finds_the_steam_and_leaves_the_cup(tmp_path):
    scene = SCENES["steam"](SIZE)
    ws = staged_with(scene, tmp_path)
    call_tool(ws, "segment", {"keyframe": "keyframe-1", "objects": [{"name": "thing", "x": 500, "y": 280 / 0.48}]})
    [(_, mask)] = frames(ws, fitted(ws), 1)
    assert fraction_inside(scene.mask, mask > 0) > 0.8 and not mask[172:220, 160:200].any()


def test_one_blade_spins_the_whole_rotor():
    scene, tower = SCENES["rotor"](SIZE), np.zeros((240, 360), bool)
    tower[85:220, 177:183] = True
    blade = largest_component(scene.mask & ~disc(tower.shape, (180, 85), 8), (186, 35))
    hold = held("spin", scene.picture, blade, [186 + 35j, 240 + 45j], scene.mask | tower)
    assert abs(hold.pivot - (180 + 85j)) < 3 and fraction_inside(scene.mask, hold.mask) > 0.9


@pytest.mark.parametrize("motion", [None, "pendulum"])
def test_a_pendant_hangs_by_both_halves_of_its_chain(motion):
    pendant = disc((240, 360), (180, 180), 28)
    halves = [cv2.line(np.zeros((240, 360), np.uint8), (180 + x // 3, 155), (180 + x, 0), 1, 4) > 0 for x in (-42, 42)]
    picture = np.full((240, 360, 3), 220, np.uint8)
    picture[pendant | halves[0] | halves[1]] = 150, 110, 40
    hold = held(motion, picture, pendant, [180 + 180j, 205 + 180j], pendant, *halves)
    assert hold.motion == "pendulum" and abs(hold.pivot - 180) < 6
    assert min(fraction_inside(half, hold.mask) for half in halves) > 0.9


def test_a_hook_swings_without_the_bracket_that_was_selected_with_it():
    hook, bracket = np.zeros((2, 240, 320), bool)
    hook[100:190, 152:168], bracket[40:100, 90:230] = True, True
    picture = np.where((hook | bracket)[..., None], np.uint8(40), np.full((240, 320, 3), 200, np.uint8))
    anchor = held("pendulum", picture, hook | bracket, [160 + 180j, 195 + 170j], hook | bracket, pivot=160 + 100j)
    assert fraction_inside(hook, anchor.mask) > 0.95 and fraction_inside(bracket, anchor.mask) < 0.1


def test_nothing_above_a_given_pivot_swings():
    bob, string = np.zeros((2, 240, 320), bool)
    bob[150:190, 140:180], string[:150, 159:162] = True, True
    picture = np.where((bob | string)[..., None], np.uint8(40), np.full((240, 320, 3), 200, np.uint8))
    anchor = held("pendulum", picture, bob, [160 + 170j, 195 + 165j], bob, pivot=160 + 80j)
    assert anchor.mask[85:150, 160].all() and not anchor.mask[:75].any()


def test_a_star_with_no_tower_spins_whole():
    arms = positions_in(np.ones((240, 320), bool)).reshape(240, 320) - (160 + 120j)
    star = abs(arms) < 35 + 65 * np.maximum(np.cos(5 * np.angle(arms)), 0) ** 2
    picture = np.where(star[..., None], np.uint8(40), np.full((240, 320, 3), 200, np.uint8))
    assert np.array_equal(held("spin", picture, star, [240 + 120j, 235 + 150j], star).mask, star)
