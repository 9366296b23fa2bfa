"""Every motion, with every key of an arrow and every field of a director's: each changes the result, or is refused."""

import numpy as np
import pytest
from staged import workspace

from phyrpr.evals.scenes import COLOURS, FLOOR, DrawnScene, Thing, draw, standing
from phyrpr.tools.errors import InputError
from phyrpr.tools.fit_primitive import make_plan
from phyrpr.tools.motion.solver import solve
from phyrpr.tools.spec.arrows import KEYS, Arrow, parse_arrows
from phyrpr.tools.spec.motions import MOTIONS
from phyrpr.tools.spec.requests import SELECTORS, MotionRequest
from phyrpr.tools.spec.scene import Look
from phyrpr.tools.workspace.accessors import set_arrows

THINGS = (
    Thing("domino", 0.2, FLOOR - 0.2, 0.2),
    standing("block", 0.42, 0.16, COLOURS[1]),
    Thing("ball", 0.85, 0.15, 0.06, COLOURS[2]),
)
POINTS = [(0.2, 0.56), (0.44, 0.64)]
OTHERS = [{"object": "b", "stays": "loose"}, {"object": "c", "milestones": [{"t": 1, "x": 700}]}]
ARROW_KEYS = {
    "hit": [True, False],
    "at": [[0.4, 1.1]],
    "scale": [1.5],
    "turn": [50, "path"],
    "pivot": [(0.2, 0.47)],
    "goal": [(0.6, 0.7)],
    "colour": ["green"],
    "count": [7],
}
"""For each, values that must not all give what the plain arrow gives."""
OF_THE_OBJECT = {"mask", "box", "include", "exclude", "image", "like", "size", "mass"}
PLAIN = {"tint": {"points": POINTS[:1] * 2, "colour": "red"}}
"""What some motions need instead."""
FIELDS = {
    "approximate_times": [True],
    "release": [True],
    "hit": [True, False],
    "pace": [1.7],
    "start": [0.9],
    "end": [1.3],
    "after": ["c"],
    "faces_its_way": [True, False],
    "pivot": [{"x": 200, "y": 470}],
    "axis": ["view", "upright"],
}
LOOKS = {
    "visible_from": [0.5],
    "visible_until": [1.5],
    "ball": [True],
    "squash": [0.3],
    "shadow": [False],
    "behind": [["b"]],
    "liquid": ["still"],
    "spout_x": [300],
    "spout_y": [100],
}
REQUESTS = {
    "milestones": {
        "milestones": [{"t": 1, "x": 230, "y": 500}, {"t": 2, "x": 440, "y": 560}],
        "primitives": ["ballistic"],
    },
    "toward": {"toward": {"x": 320, "y": 640}, "primitives": ["hinge"]},
    "push": {"push": {"vx": 400, "vy": -300}},
    "aim": {"aim": {"x": 300, "y": 300, "t": 1.5}},
    "stays": {"stays": "loose"},
    "launch": {"launch": True, "primitives": ["topple"]},
    "arrow": {"arrow": 1},
}


@pytest.fixture(scope="module")
def ws(tmp_path_factory):
    image, masks = draw(DrawnScene(THINGS, "side", (160, 96)))
    return workspace(tmp_path_factory.mktemp("run"), image, dict(zip("abc", masks, strict=True)), "side", seconds=2.2)


@pytest.fixture(autouse=True)
def masks_stand(monkeypatch):
    """`flow` would have its object segmented again."""
    monkeypatch.setattr("phyrpr.tools.infer.completion.refuse_outdated", lambda ws: None)
    monkeypatch.setattr("phyrpr.tools.infer.matter.labels_of", lambda *_: {})


def result(ws, request, then=(), **keys):
    """The plan, or None if it is refused."""
    try:
        set_arrows(
            ws, [Arrow(**{"points": POINTS} | PLAIN.get(keys.get("motion"), {}) | keys)] if "arrow" in request else []
        )
        return make_plan(ws, [MotionRequest(**{"object": "a"} | one) for one in [request, *then, *OTHERS]])[0]
    except InputError as error:
        assert str(error).startswith(("a:", "a ", "The arrow on a")), "A refusal names its object."
        return None


def ignored(plain, changed, options):
    return [name for name, values in options.items() if all(changed({name: value}) == plain for value in values)]


def test_no_option_is_left_out_here():
    assert {*ARROW_KEYS, *OF_THE_OBJECT} == set(KEYS.values())
    assert {*FIELDS, *REQUESTS, "object", "primitives", "parameters", "look"} == set(MotionRequest.model_fields)
    assert set(REQUESTS) == set(SELECTORS) and set(LOOKS) == set(Look.model_fields)


@pytest.mark.parametrize("motion", [None, *(name for name in MOTIONS if name not in ("hold", "ride"))])
def test_an_arrows_motion_honours_or_refuses_each_option(ws, motion):
    arrow = REQUESTS["arrow"]
    plain = result(ws, arrow, motion=motion)
    assert plain
    held = MOTIONS[motion].parameters if motion else {}
    values = {name: [max(one.low, min(one.high, 0.17)), min(one.high, 37)] for name, one in held.items()}

    def holding(parameter):
        parameters = [{"name": name, "value": value} for name, value in parameter.items()]
        return result(ws, arrow | {"parameters": parameters}, motion=motion)

    assert ignored(plain, lambda key: result(ws, arrow, motion=motion, **key), ARROW_KEYS) == []
    # A collision lets it go already.
    fields = ignored(plain, lambda field: result(ws, arrow | field, motion=motion), FIELDS)
    assert fields in ([], ["release"])
    if fields:
        passing = arrow | {"hit": False}
        assert result(ws, passing | {"release": True}, motion=motion) != result(ws, passing, motion=motion)
    assert ignored(plain, holding, values | {"nonsense": [1]}) == []


def test_a_heavier_arrow_sends_what_it_hits_further_and_mass_needs_a_collision(ws):
    light, heavy = (result(ws, REQUESTS["arrow"], hit=True, mass=mass) for mass in (0.2, 9))
    near, far = (np.ptp(solve(plan).at([0, 2.2])["b"][:, 0]) for plan in (light, heavy))
    assert far > near + 0.01
    for text in ("linear:1,1,5,5 mass=3", "1,1,5,5 hit=no mass=3", "1,1,5,5 mass=0"):
        with pytest.raises(InputError, match="mass"):
            parse_arrows(text)


@pytest.mark.parametrize("request_", REQUESTS.values(), ids=REQUESTS)
def test_a_directors_motion_honours_or_refuses_each_field(ws, request_):
    plain = result(ws, request_)
    assert plain
    assert ignored(plain, lambda field: result(ws, request_ | field), FIELDS) == []
    assert ignored(plain, lambda look: result(ws, request_ | {"look": look}), LOOKS) == []


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("request_", [{"toward": {"x": 440, "y": 640}}, REQUESTS["milestones"]])
def test_in_a_sequence_each_field_changes_the_tracks_or_is_refused(ws, request_, first):
    def tracks(field):
        own = request_ | field
        rise = {"toward": {"x": 150, "y": 400}} | ({} if first else {"end": 0.6})
        plan = result(ws, own, [rise]) if first else result(ws, rise, [own])
        return plan and [rows.round(4).tolist() for rows in solve(plan).at(np.linspace(0, 2.2, 23)).values()]

    assert (plain := tracks({}))
    assert ignored(plain, tracks, FIELDS) == []


def test_what_cannot_hold_together_is_refused(ws):
    toward = {"toward": {"x": 440, "y": 640}}
    assert result(ws, toward | {"end": 1, "pace": 2}) is None
    assert result(ws, toward | {"end": 1, "pace": 2, "primitives": ["spring"]})
    assert result(ws, toward | {"hit": True}, [{"toward": {"x": 150, "y": 400}, "hit": False}]) is None
    assert result(ws, toward | {"primitives": ["dent"], "look": {"squash": 0.2}}) is None
