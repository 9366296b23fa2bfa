import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from phyrpr.evals.scenarios import load_scenarios
from phyrpr.evals.scenarios.rules import RULES, Trajectory, apply_rules, track_colours
from phyrpr.evals.scenes import draw
from phyrpr.tools.errors import InputError
from phyrpr.tools.render.video import encode_video

T = np.linspace(0, 5, 81)
U = T / 5
HIT = np.clip(U - 0.5, 0, 1)


def track(x, y=100):
    points = np.stack(np.broadcast_arrays(x, y, T)[:2], axis=1).astype(float)
    return Trajectory("it", T, points, np.zeros(81, bool), 20)


STILL, STEADY = track(0), track(400 * U)
ARC, TENT = track(400 * U, 100 - 1200 * U * (1 - U)), track(400 * U, 600 * abs(U - 0.5) - 200)
STRIKER, STRUCK = track(np.minimum(400 * U, 200)), track(240 + 400 * HIT)
ONE_BALL = '[a]\nprompt = "a"\nthings.red = { kind = "ball", x = 90, radius = 9 }\n'
CASES = {
    "ends_at": ({"at": (400, 100)}, STEADY, track(380 * U)),
    "passes": ({"at": (200, -200)}, ARC, STEADY),
    "stays_still": ({}, STILL, track(9 * np.sin(9 * T))),
    "stays_between": ({"axis": "y", "low": 0}, STEADY, ARC),
    "drops": ({"by": 50}, track(0, 60 * U), ARC),
    "goes_straight": ({}, STEADY, ARC),
    "slows": ({}, track(400 * U * (2 - U)), track(400 * U**2)),
    "circles": ({"around": (0, 0)}, track(100 * np.sin(T), 100 * np.cos(T)), STEADY),
    "flies_freely": ({"above": 90}, ARC, TENT),
    "bounces": ({"times": 2}, track(0, -200 * abs(np.cos(2 * T)) * (1 - U)), track(0, -200 * abs(np.cos(2 * T)) * U)),
    "turns_back": ({"axis": "y", "times": 1}, ARC, STEADY),
    "never_turns_back": ({"axis": "y"}, track(0, 90 * U), ARC),
    "waits_for": ({"other": "b"}, STRUCK, track(240 + 400 * np.clip(U - 0.1, 0, 1))),
    "heads": ({"direction": 45, "within": 10}, track(90 * U, 90 * U), track(90 * U, -90 * U)),
    "outruns": ({"other": "b", "times": 2}, STRUCK, STEADY),
    "keeps_apart": ({}, STRUCK, track(220)),
}


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_tells_right_from_wrong(rule):
    arguments, right, wrong = CASES[rule]
    check = {"rule": rule, **arguments} | ({} if rule == "keeps_apart" else {"thing": "a"})
    statuses = [apply_rules([check], {"a": one, "b": STRIKER})[-1].status for one in (right, wrong)]
    assert statuses == ["passed", "failed"]


def test_the_forty_cover_every_kind_and_topic():
    scenarios = load_scenarios()
    assert Counter(one.kind for one in scenarios) == {"text": 10, "photo": 10, "arrows": 20}
    topics = {"throws", "bounces", "collisions", "swings", "floating", "pouring", "deformation", "changes of state"}
    assert topics <= {one.topic for one in scenarios}
    assert len({one.name for one in scenarios}) == 40 and all(one.expect for one in scenarios)


def tracked(scenario, *pictures):
    Path("v.mp4").write_bytes(encode_video(pictures, scenario.scene.size, 16))
    return track_colours(scenario.scene, scenario.things, Path("v.mp4"))


@pytest.mark.parametrize("scenario", [one for one in load_scenarios() if one.checks], ids=lambda one: one.name)
def test_every_thing_is_seen_and_a_frozen_video_fails(scenario):
    tracks = tracked(scenario, *[draw(scenario.scene)[0]] * 2)
    assert all(tracks[name].points[0, 0] == pytest.approx(thing.x) for name, thing in scenario.things.items())
    statuses = [check.status for check in apply_rules(scenario.checks, tracks)]
    assert set(statuses[: len(tracks)]) == {"passed"} and "failed" in statuses


def test_a_thing_is_followed_and_a_copy_of_it_is_noticed():
    (scenario,) = load_scenarios(only=["lob"])
    later = scenario.model_copy(update={"things": {"red": scenario.things["red"].model_copy(update={"x": 600})}})
    first, second = draw(scenario.scene)[0], draw(later.scene)[0]
    tracks = tracked(scenario, first, second, np.hstack([first[:, :400], second[:, 400:]]))
    assert tracks["red"].points[1] == pytest.approx((600, 379), abs=1.5)
    assert tracks["red"].copies.tolist() == [False, False, True]


def test_public_benchmarks_load_from_their_own_files(tmp_path):
    Path("p.json").write_text(json.dumps([{"caption": "Ice melts", "physical_laws": "Heat", "main_category": "Heat"}]))
    (ice,) = load_scenarios(Path("p.json"))
    assert (ice.kind, ice.prompt, ice.topic) == ("text", "Ice melts", "Heat")
    takes = [
        f'{n}_left_take-{take}_fall.mp4,"A ball, let go.",Solids,{n}_left_fall.mp4' for take, n in [(1, 1), (2, 9)]
    ]
    Path("iq.csv").write_text("\n".join(["scenario,description,category,generated_video_name", *takes]))
    with pytest.raises(InputError, match="begins 1_"):
        load_scenarios(Path("iq.csv"), tmp_path)
    (frame := tmp_path / "1_switch-frames_left.jpg").touch()
    (fall,) = load_scenarios(Path("iq.csv"), tmp_path)
    assert (fall.prompt, fall.image, fall.submission) == ("A ball, let go.", frame, "1_left_fall.mp4")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('["../up"]\nprompt = "a"', "name"),
        ('[a]\npromt = "a"', "promt"),
        ('[a]\nprompt = "a"\nchecks = [{ rule = "flies" }]', "flies_freely"),
        ('[a]\nprompt = "a"\nchecks = [{ rule = "drops", thing = "red" }]', "by"),
        ('[a]\nprompt = "a"\nchecks = [{ rule = "slows", thing = "red" }]', "no object called red"),
        (ONE_BALL + 'checks = [{ rule = "keeps_apart" }]', "needs two objects"),
        (ONE_BALL + 'checks = [{ rule = "never_turns_back", thing = "red", axis = "z" }]', "x or y"),
    ],
)
def test_a_faulty_scenario_is_refused_with_its_cause(text, cause):
    Path("s.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_scenarios(Path("s.toml"))
