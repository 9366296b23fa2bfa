"""Motion that was planned in words or by hand stays where it is in the photo, whatever the frame."""

import json
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from gemini import call, draws
from pictures import ball_at, box_around, red_centre
from scripts import END, FINISH, RENDER, START, STORYBOARD, edits, segments, throws
from studios import using

from phyrpr.agent import render
from phyrpr.agent.framing import to_photo
from phyrpr.agent.record.run_folder import locked
from phyrpr.tools.motion.solver import solve
from phyrpr.tools.vision.images import encode, read_image
from phyrpr.tools.workspace.accessors import plan_of
from phyrpr.tools.workspace.artifacts import Draft, Keyframe, PlanVersion

BALL = segments("keyframe-1", START)
OTHER = (100, 40)
PAIR = [{"name": "ball", "box": box_around(START)}, {"name": "other", "box": box_around(OTHER)}]


def board(view, objects=("ball",), **more):
    return call("write_storyboard", states=[{"t": 0, "description": "A ball."}], objects=objects, view=view, **more)


def fits(**motion):
    return call("fit_primitive", motions=[{"object": "ball", **motion}])


PLANS = {
    "milestones": (STORYBOARD + BALL + throws(), []),
    "a later keyframe": (
        STORYBOARD + BALL + edits("It lands.") + segments("keyframe-2", END) + fits(primitives=["ballistic"]),
        [],
    ),
    "a push onto a ramp": (
        board("side")
        + BALL
        + call("set_scene", surfaces=[{"x1": 0, "y1": 700, "x2": 1000, "y2": 800, "restitution": 0.3}])
        + fits(push={"vx": 250, "vy": -200}),
        [],
    ),
    "a push at what the search found": (
        board("top")
        + call("segment", keyframe="keyframe-1", objects=[PAIR[0] | {"alike": True}])
        + call("set_scene", slowing=0.9, walls=False)
        + fits(push={"vx": 700, "vy": 0}),
        [OTHER],
    ),
    "events": (
        board("top", ["ball", "other"], events=[{"object": "other", "kind": "reaches", "x": 680, "y": 400}])
        + call("segment", keyframe="keyframe-1", objects=PAIR)
        + fits(launch=True),
        [OTHER],
    ),
}


def paths_in_the_photo(user):
    ws = user.worker.workspace()
    tracks = solve(plan_of(ws, ws.need(Draft))).at(np.linspace(0, 1, 9))
    return {name: to_photo(ws.need(Keyframe), rows[:, :2]) for name, rows in tracks.items()}


@pytest.mark.parametrize("name", PLANS)
def test_it_survives_a_crop_and_a_shape(name, gemini):
    script, others = PLANS[name]
    gemini.director.append(script + RENDER + FINISH)
    gemini.painter.append(draws(ball_at(END)))
    with using(ball_at(START, *others)) as user:
        user.do("say", text="Move it.")
        before = paths_in_the_photo(user)
        asked = len(gemini.requests)
        for change in [{"crop": (0.06, 0.05, 0.94, 0.93)}, {"size": (160, 160)}, {"size": (192, 128)}]:
            assert user.do("frame", **change).status_code == 200
            assert not user.sees()["outdated"], user.sees()["ending"]
            if name == "events":
                (event,) = plan_of(ws := user.worker.workspace(), ws.need(PlanVersion)).events[-1:]
                assert to_photo(ws.need(Keyframe), np.array(event.position)) == pytest.approx((130.6, 51.2), abs=0.1)
                assert ws.need(PlanVersion).events[-1].t is not None
            else:
                after = paths_in_the_photo(user)
                assert after == {key: pytest.approx(path, abs=2.5) for key, path in before.items()}
        assert len(gemini.requests) == asked and "arrow" not in user.sees()["ending"]["summary"]


def test_a_crop_that_leaves_out_what_the_words_move_is_refused(gemini):
    gemini.director.append(PLANS["milestones"][0] + RENDER + FINISH)
    with using(ball_at(START)) as user:
        user.do("say", text="Throw it.")
        before = user.sees()
        assert "leaves out ball" in user.do("frame", crop=(0.5, 0.5, 1, 1)).json()["message"]
        assert user.sees() == before


def test_it_survives_an_arrow_on_another_object(gemini):
    gemini.director.append(PLANS["events"][0] + RENDER + FINISH)
    with using(ball_at(START, OTHER, (40, 100))) as user:
        user.do("say", text="Knock it aside.")
        user.do("arrow", arrow={"points": [(40 / 192, 100 / 128), (0.4, 100 / 128)]})
        seen = user.sees()
        assert not seen["outdated"] and [one["t"] > 0 for one in seen["events"] if one["object"] == "other"] == [True]


def test_edits_of_the_plan_survive_each_crop_until_their_arrow_changes(drafted):
    plan = json.loads((drafted / "plan.json").read_text())
    plan["layers"][0]["motion"]["states"][-1].update(x=0.5, y=0.5)
    plan["layers"][0]["mass"] = 3
    (drafted / "blue.png").write_bytes(encode(np.full((128, 192, 3), (0, 0, 255), np.uint8)))
    plan["backgrounds"][0]["image"] = "blue.png"
    (drafted / "plan.json").write_text(json.dumps(plan))
    with using(run=render(drafted).run) as user:
        before = paths_in_the_photo(user)["object1"]
        assert before[-1] == pytest.approx((96, 64))
        for changes in [{"crop": (0.06, 0.05, 0.94, 0.93)}], [{"size": (160, 160)}, {"size": (200, 120)}]:
            with locked(user.worker.folder):
                for change in changes:
                    assert user.client.post(f"{user.path}/frame", json=change).status_code == 200
            user.do("draft")
            assert not user.sees()["outdated"], user.sees()["ending"]
            assert paths_in_the_photo(user)["object1"] == pytest.approx(before, abs=1)
            assert user.last_frame()[30, 140] == pytest.approx((0, 0, 255), abs=10)
        tail = user.sees()["objects"][0]["arrow"]["points"][0]
        user.do("arrow", name="object1", arrow={"points": [tail, (0.8, tail[1])]})
        assert red_centre(user.last_frame())[0] == pytest.approx(160, abs=2)
        assert plan_of(ws := user.worker.workspace(), ws.need(Draft)).layers[0].mass == 3


@contextmanager
def cropped_after(drafted, edit):
    """A studio whose plan was edited and then cropped, with the paths from before the crop."""
    plan = json.loads((drafted / "plan.json").read_text())
    edit(plan)
    (drafted / "plan.json").write_text(json.dumps(plan))
    with using(run=render(drafted).run) as user:
        before = paths_in_the_photo(user)
        assert user.do("frame", crop=(0.1, 0.1, 0.9, 0.9)).status_code == 200
        assert not user.worker.status.error and not user.sees()["outdated"], user.sees()["ending"]
        yield user, before


@pytest.mark.parametrize("pixel", [np.uint8([90, 90, 90, 255]), np.uint8(90), np.uint16([90 * 257] * 3)])
def test_a_background_of_any_kind_of_png_survives_a_crop(drafted, pixel):
    cv2.imwrite(str(drafted / "own.png"), np.broadcast_to(pixel, (128, 192, *pixel.shape)).copy())
    with cropped_after(drafted, lambda plan: plan["backgrounds"][0].update(image="own.png")) as (user, _):
        assert user.last_frame()[10, 140] == pytest.approx((90, 90, 90), abs=5)


def test_masks_that_were_typed_to_hide_a_layer_keep_their_place(drafted):
    def edit(plan):
        plan["layers"][0]["behind"] = ["post.png"]
        added = {"name": "copy", "solid": False, "motion": {"kind": "fixed", "state": {"x": 0.7, "y": 0.25}}}
        plan["layers"].append(plan["layers"][0] | added | {"appearances": [{"image": "post.png", "size": (0.1, 0.1)}]})

    post = np.zeros((128, 192), np.uint8)
    post[:, 60:70] = 255
    (drafted / "post.png").write_bytes(encode(post))
    with cropped_after(drafted, edit) as (user, _):
        layers = plan_of(ws := user.worker.workspace(), ws.need(Draft)).layers
        assert len(layers) == 2
        for layer in layers:
            middle = np.nonzero(read_image(ws.path(layer.behind[0])))[1].mean() + 0.5
            assert to_photo(ws.need(Keyframe), np.array([middle / 192, 0]))[0] == pytest.approx(65, abs=1)


def test_a_launch_that_was_typed_keeps_its_arc(drafted):
    def edit(plan):
        start = plan["layers"][0]["motion"]["states"][0]
        plan["scene"]["view"] = "side"
        plan["layers"][0]["motion"] = {"kind": "simulated", "state": start, "velocity": (0.5, -26)}

    with cropped_after(drafted, edit) as (user, before):
        assert paths_in_the_photo(user)["object1"] == pytest.approx(before["object1"], abs=1)
