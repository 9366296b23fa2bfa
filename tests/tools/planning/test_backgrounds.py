"""Where the empty background comes from, and what moves with a mask."""

from dataclasses import replace

import acts
import cv2
import numpy as np
import pytest
from drawn import frames_of, moves, photo_of
from pictures import disc
from staged import following, workspace

from phyrpr.agent import run
from phyrpr.evals.scenes import COLOURS, DrawnScene, Thing, draw, standing
from phyrpr.tools.errors import PhyrprError
from phyrpr.tools.registry import call_tool
from phyrpr.tools.render import cutouts
from phyrpr.tools.render.video import read_video
from phyrpr.tools.spec.arguments import Spot, Target
from phyrpr.tools.vision.images import encode
from phyrpr.tools.vision.masks import dilate
from phyrpr.tools.workspace.accessors import add_masks
from phyrpr.tools.workspace.artifacts import CleanPlate

SIZE = (320, 192)


def painted(tmp_path, answer, *more):
    """A ball hides a mark on the floor, of which only the image model can know."""
    stage = DrawnScene((standing("ball", 0.3, 0.14), standing("block", 0.75, 0.1, COLOURS[1])), "side", SIZE)
    empty = cv2.circle(draw(replace(stage, things=()))[0], (96, 150), 6, (0, 0, 255), -1)
    motions = [moves("ball", 300, 200), moves("block", 900, 760)]
    ws = acts.staged(acts.Act("side", [acts.still_of(stage, ["ball", "block"])], motions, empty=empty), tmp_path)
    asked, painter = [], ws.services.draw
    ws.services.draw = lambda *request: asked.append(request) or answer(painter(*request), request[1][0])
    ws.services.note = (notes := []).append
    call_tool(ws, "fit_primitive", {"motions": [motions[0], *more]})
    return ws, asked, notes


def test_the_image_model_fills_the_hole_once_and_nothing_else(tmp_path, monkeypatch):
    def shifted_and_brighter(empty, _):
        picture = cv2.imdecode(np.frombuffer(empty, np.uint8), cv2.IMREAD_COLOR)
        return cv2.imencode(".png", cv2.add(np.roll(picture, 3, axis=1), (9, 9, 9, 0)))[1].tobytes()

    ws, asked, notes = painted(tmp_path, shifted_and_brighter)
    [(picture, _)] = frames_of(ws, 5)
    assert np.argwhere(picture[..., 2].astype(int) - picture[..., 0] > 200).mean(0) == pytest.approx((150, 96), abs=1)
    assert np.array_equal(picture[:90, 160:], photo_of(ws)[:90, 160:])
    monkeypatch.setattr(cutouts, "extract_layers", None)
    call_tool(ws, "fit_primitive", {"motions": [moves("ball", 100, 720), moves("block", 900, 760)]})
    assert len(asked) == 1 and not notes


def refuses(*_):
    raise PhyrprError("No picture came.")


@pytest.mark.parametrize("answer", [lambda _, sent: sent, refuses])
def test_a_useless_answer_from_the_image_model_leaves_no_copy(tmp_path, answer):
    ws, _, [note] = painted(tmp_path, answer)
    [(picture, _)] = frames_of(ws, 5)
    assert "image model" in note
    assert not (picture[100:, :, 0].astype(int) - picture[100:, :, 1] > 80).any()


def test_a_refused_empty_scene_is_asked_for_again_at_the_next_fit(tmp_path):
    answers = [lambda empty, _: empty, refuses]
    ws, asked, [note] = painted(tmp_path, lambda *pictures: answers.pop()(*pictures))
    assert "No picture came." in note and not marked(frames_of(ws, 5)[0][0]).any()
    call_tool(ws, "fit_primitive", {"motions": [moves("ball", 300, 200)]})
    assert len(asked) == 2 and marked(frames_of(ws, 5)[0][0]).any()


def test_the_image_model_is_not_asked_to_remove_a_fixed_thing(tmp_path):
    ws, [(text, _, _)], _ = painted(tmp_path, lambda empty, _: empty, {"object": "block", "stays": "fixed"})
    assert "this object" in text and text.count("- [") == 1
    [(picture, _)] = frames_of(ws, 5)
    assert marked(picture).any() and cv2.absdiff(picture, photo_of(ws))[:, 200:].max() <= 2


def marked(picture):
    return picture[..., 2].astype(int) - picture[..., 0] > 200


def test_a_run_fills_the_hole_from_the_users_own_background(tmp_path):
    stage = DrawnScene((Thing("block", 0.25, 0.5, 0.14),), "top", SIZE)
    (picture, [mask]), empty = draw(stage), cv2.circle(draw(replace(stage, things=()))[0], (80, 96), 8, (0, 0, 255), -1)
    larger_and_darker = cv2.resize(empty, None, fx=2, fy=2) * 0.85
    for name, pixels in {"photo": picture, "mask": mask * 255, "empty": larger_and_darker}.items():
        (tmp_path / f"{name}.png").write_bytes(encode(pixels.astype(np.uint8)))
    files = {"image": tmp_path / "photo.png", "background": tmp_path / "empty.png", "out": tmp_path / "run"}
    arrow = f"80,96,250,96 hit=no mask={tmp_path / 'mask.png'}"
    outcome = run(arrows=[arrow], view="top", size=SIZE, seconds=2, fps=4, model="autopilot", refine="none", **files)
    *_, (_, last) = read_video(outcome.video)
    assert outcome.exit_code == 0 and marked(last)[92:100, 76:84].all()
    assert cv2.absdiff(last, empty)[dilate(mask, 12)].mean() < 4


def test_a_background_that_still_shows_the_object_leaves_no_copy_and_is_reported(tmp_path):
    stage = DrawnScene((Thing("block", 0.25, 0.5, 0.14),), "top", SIZE)
    picture, [mask] = draw(stage)
    ws = workspace(tmp_path, picture, {"block": mask}, "top")
    ws.add(CleanPlate(image=ws.store(encode(picture), "empty.png")))
    ws.services.note = (notes := []).append
    following(ws, "block", (0.25, 0.5), (0.8, 0.5))
    assert cv2.absdiff(frames_of(ws, 5)[0][0], draw(replace(stage, things=()))[0])[mask].mean() < 15
    assert any("still shows block" in note for note in notes)


@pytest.mark.parametrize("view", ["top", "side"])
def test_a_wheel_cut_from_a_mask_stays_and_does_not_travel(tmp_path, view):
    ground = draw(DrawnScene((), "top", SIZE))[0]
    body, wheel = np.zeros(SIZE[::-1], bool), disc((60, 112), 13, SIZE)
    body[70:112, 30:130] = True
    picture = np.where(wheel[..., None], 25, np.where(body[..., None], (220, 190, 30), ground)).astype(np.uint8)
    ws = workspace(tmp_path, picture, {"car": body & ~wheel}, view)
    add_masks(ws, 0, {"car": body & ~wheel}, {"car": Target(name="car", exclude=[Spot(x=188, y=583)])})
    following(ws, "car", (0.25, 0.45), (0.75, 0.45))
    [(last, mask)], core = frames_of(ws, 5), ~dilate(~wheel, 3)
    assert mask[:, 190:].any() and last[core].max() < 40
    light, core[:113] = np.roll(last / ground, -160, axis=1), False
    assert light[core].mean() > np.roll(light, -40, axis=1)[core].mean() - 0.1, "no darker than under its other end"


@pytest.mark.parametrize("cuts", [True, False])
def test_a_deep_shadow_leaves_whether_or_not_a_point_cuts_a_wheel_off(tmp_path, monkeypatch, cuts):
    ground, wheel = draw(DrawnScene((), "top", SIZE))[0], disc((60, 112), 13, SIZE)
    body, shadow = np.zeros((2, *SIZE[::-1]), bool)
    body[70:112, 30:130], shadow[112:126, 34:134] = True, True
    picture = np.where(shadow[..., None], ground // 4, ground)
    picture[body], picture[wheel] = (220, 190, 30), 25
    mask, spot = (body & ~wheel, Spot(x=188, y=583)) if cuts else (body | wheel, Spot(x=900, y=100))
    ws = workspace(tmp_path, picture, {"car": mask}, "side")
    add_masks(ws, 0, {"car": mask}, {"car": Target(name="car", x=300, y=450, exclude=[spot])})
    monkeypatch.setattr(cutouts, "mask_for", lambda _, __, target: mask if target.exclude else body | wheel)
    following(ws, "car", (0.25, 0.45), (0.75, 0.45))
    [(last, _)] = frames_of(ws, 5)
    assert cv2.absdiff(last, ground)[(body | shadow) & ~dilate(wheel, 2)].mean() < 8
    assert (last[~dilate(~wheel, 2)].max() < 40) == cuts
    assert cv2.absdiff(frames_of(ws, 0)[0][0], picture).max() <= 3


def test_a_mask_of_two_balls_moves_both(tmp_path):
    balls = Thing("ball", 0.15, 0.3, 0.1, COLOURS[0]), Thing("ball", 0.2, 0.7, 0.09, COLOURS[1])
    picture, masks = draw(DrawnScene(balls, "top", SIZE))
    ws = workspace(tmp_path, picture, {"pair": (pair := np.any(masks, axis=0))}, "top")
    following(ws, "pair", (0.15, 0.3), (0.65, 0.3))
    [(last, _)] = frames_of(ws, 5)
    assert cv2.absdiff(np.roll(last, -160, axis=1), picture)[~dilate(~pair, 2)].mean() < 10


def test_a_dark_neighbour_stays_when_a_point_on_its_bright_label_is_excluded(tmp_path, monkeypatch):
    picture = np.full((*SIZE[::-1], 3), 190, np.uint8)
    bottle, keyboard = np.zeros((2, *SIZE[::-1]), bool)
    bottle[30:150, 180:220], keyboard[130:154, 100:180] = True, True
    picture[bottle], picture[keyboard] = (30, 80, 200), 90
    picture[137:147, 140:152] = 190
    ws = workspace(tmp_path, picture, {"bottle": bottle}, "side")
    add_masks(ws, 0, {"bottle": bottle}, {"bottle": Target(name="bottle", x=625, y=450, exclude=[Spot(x=456, y=740)])})
    monkeypatch.setattr(cutouts, "mask_for", lambda _, __, target: bottle if target.x == 625 else bottle | keyboard)
    following(ws, "bottle", (0.625, 0.45), (0.9, 0.45))
    [(last, _)] = frames_of(ws, 5)
    assert cv2.absdiff(last, picture)[130:154, 100:170].max() <= 3
