"""`segment` on the real SAM. One picture serves every test, so that it is encoded once."""

from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pytest

from phyrpr.agent.request import Request, read_request, take_in
from phyrpr.evals.benchmarks.drawn_arrows import curve, with_arrow
from phyrpr.evals.scenes import COLOURS, DrawnScene, Thing, draw
from phyrpr.tools.errors import InputError
from phyrpr.tools.infer.selection import mask_for
from phyrpr.tools.registry import call_tool
from phyrpr.tools.spec.arguments import Target
from phyrpr.tools.vision.arrow_strokes import inked_arrows
from phyrpr.tools.vision.images import encode, open_photo, resized
from phyrpr.tools.vision.masks import iou
from phyrpr.tools.vision.segmentation import sam
from phyrpr.tools.workspace.accessors import add_keyframe, masks_of
from phyrpr.tools.workspace.artifacts import Keyframe, Masks
from phyrpr.tools.workspace.options import Options
from phyrpr.tools.workspace.store import Workspace

SIZE = (832, 480)
THINGS = {
    "cue": Thing("ball", 0.1, 0.3, 0.07, COLOURS[0]),
    "near": Thing("ball", 0.45, 0.3, 0.07, COLOURS[1], 70),
    "touching": Thing("ball", 0.527, 0.345, 0.07, COLOURS[2], 200),
    "bottle": Thing("bottle", 0.1, 0.75, 0.16, COLOURS[5], 20),
    "car": Thing("car", 0.75, 0.75, 0.36, COLOURS[3]),
}
PICTURE, MASKS = draw(DrawnScene(tuple(THINGS.values()), size=SIZE, seed=2))
TRUE = dict(zip(THINGS, MASKS, strict=True))


def with_sign(picture: np.ndarray, centre: tuple[int, int], radius: int, turn: float = 0) -> np.ndarray:
    """A round road sign with a white arrow."""
    signed = cv2.circle(picture.copy(), centre, radius, (20, 70, 170), cv2.FILLED, cv2.LINE_AA)
    way = 0.75 * radius * np.array([np.cos(turn), np.sin(turn)])
    return with_arrow(signed, curve(centre - way, centre + way), (240, 240, 240), "filled", max(3, radius // 6))


def spot(name, right=0.0, down=0.0):
    """On an object, in the director's units; the offsets are in its radii."""
    thing = THINGS[name]
    return {
        "x": 1000 * (thing.x + right * thing.radius * SIZE[1] / SIZE[0]),
        "y": 1000 * (thing.y + down * thing.radius),
    }


@pytest.fixture
def ws(tmp_path):
    add_keyframe(ws := Workspace(tmp_path), 0, PICTURE, SIZE)
    return ws


def segmented(ws, *objects, **more):
    return masks_of(ws, call_tool(ws, "segment", {"keyframe": "keyframe-1", "objects": objects, **more}).artifact)


def identified(masks):
    return sorted(name for mask in masks.values() for name, true in TRUE.items() if iou(mask, true) > 0.9)


@pytest.mark.parametrize(
    ("name", "right", "down"),
    [("near", 0.1, 0.1), ("bottle", -0.1, 0.35), ("car", 0, -0.25), ("cue", -1.15, 0)],
    ids=["on a ball's number", "on a label", "on a large car's window", "just outside"],
)
def test_a_point_gives_the_whole_object_and_not_its_neighbour(ws, name, right, down):
    assert identified(segmented(ws, {"name": "it", **spot(name, right, down)})) == [name]


def test_a_point_on_bare_ground_is_a_mistake(ws):
    with pytest.raises(InputError, match=r"nothing at \(800, 150\) for it, only background"):
        segmented(ws, {"name": "it", "x": 800, "y": 150})


def test_corrections_add_and_take_away(ws):
    both = segmented(ws, {"name": "it", **spot("near"), "include": [spot("touching", 0.6, 0.4)]})["it"]
    assert iou(both, TRUE["near"] | TRUE["touching"]) > 0.9
    wheelless = segmented(ws, {"name": "it", **spot("car"), "exclude": [spot("car", 0.58, 0.39)]})["it"]
    assert 0.8 < iou(wheelless, TRUE["car"]) < 0.96
    assert not wheelless[round(0.48 * spot("car", 0.58, 0.39)["y"]), round(0.832 * spot("car", 0.58, 0.39)["x"])]


def test_a_path_finds_what_is_in_the_way_and_its_like(ws):
    masks = segmented(ws, {"name": "cue", **spot("cue"), "path": [spot("cue"), spot("near")]})
    # The car's wheels are like balls, but only whole objects may come back.
    assert {"cue", "near", "touching"} <= set(identified(masks))
    assert list(masks) == ["cue", *(f"other{n}" for n in range(1, len(identified(masks))))]
    assert not any((a & b).any() for a, b in combinations(masks.values(), 2))

    masks = segmented(
        ws,
        {"name": "blue", **spot("near")},
        forget=[n for n in masks if n != "cue" and iou(masks[n], TRUE["near"]) < 0.5],
    )
    assert list(masks) == ["cue", "blue"]
    assert ws.current(Masks).others == []


def test_a_clear_path_finds_nothing_and_an_unlike_thing_is_found(ws):
    assert list(segmented(ws, {"name": "cue", **spot("cue"), "path": [spot("cue"), {"x": 500, "y": 30}]})) == ["cue"]
    assert "bottle" in identified(segmented(ws, {"name": "cue", "path": [spot("cue"), spot("bottle")]}))


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([{"name": "it"}], "a box, or both x and y"),
        ([{"name": "it", "x": 1200, "y": 5}], "outside the picture"),
        ([{"name": "it", "text": "red ball"}], "reads no text"),
        ([{"name": "a", **spot("cue")}, {"name": "b", **spot("cue", 0.5)}], "one and the same object"),
    ],
)
def test_mistakes_name_their_cause(ws, objects, message):
    with pytest.raises(InputError, match=message):
        segmented(ws, *objects)


def test_picked_objects_replace_the_masks(ws):
    segmented(ws, {"name": "bottle", **spot("bottle")})
    text, pictures = take_in(ws, Request("Drop it.", objects=[Target(name="ball", **spot("cue"))]))
    assert identified(masks_of(ws, ws.current(Masks))) == ["cue"]
    assert "ball: centre (100, 300)" in text
    assert len(pictures) == 1


def test_a_drawn_arrow_is_read_and_removed_and_the_picture_is_encoded_once(tmp_path, monkeypatch):
    encodings, encode_once = [], sam.cached_features
    monkeypatch.setattr(sam, "cached_features", lambda *given: encodings.append(1) or encode_once(*given))
    drawn = with_arrow(PICTURE, curve(np.array([130, 144]), np.array([330, 60]), 0.1), (255, 0, 255), "hand")
    request = read_request("", encode(drawn), [], Options(size=SIZE))

    (arrow,) = request.arrows
    assert TRUE["cue"][round(arrow.points[0][1] * 480), round(arrow.points[0][0] * 832)]
    assert np.multiply(arrow.points[-1], SIZE) == pytest.approx((330, 60), abs=12)
    assert abs(request.photo.astype(int) - PICTURE).max() < 60
    take_in(ws := Workspace(tmp_path, Options(size=SIZE)), request)
    assert identified(segmented(ws, {"name": "it", **spot("cue")})) == ["cue"]
    assert len(encodings) == 1


def test_a_sign_and_a_road_marking_are_left_alone():
    scene = with_arrow(
        with_sign(PICTURE, (690, 100), 70), curve(np.array([200, 420]), np.array([380, 300])), (250,) * 3
    )
    assert len(inked_arrows(scene)) == 2
    request = read_request("", encode(scene), [], Options(size=SIZE))
    assert request.arrows is None
    assert np.array_equal(request.photo, scene)


@pytest.mark.parametrize(("width", "size", "tail"), [(160, None, "29,23"), (832, "192x160", "150,118")])
def test_a_ball_is_found_in_a_thumbnail_and_when_the_crop_cuts_it(tmp_path, width, size, tail):
    photo = open_photo(Path(__file__).parents[2] / "examples/ball.jpg")
    request = read_request(
        "", encode(resized(photo, (width, width * 480 // 832))), [f"{tail},140,60"], Options(size=size)
    )
    take_in(ws := Workspace(tmp_path, Options(size=size)), request)
    x, y = request.arrows[0].points[0]
    mask = mask_for(ws, ws.latest(Keyframe), Target(name="ball", x=1000 * x, y=1000 * y))
    assert np.count_nonzero(mask.any(axis=1)) / len(mask) == pytest.approx(90 / 480, abs=0.015)
