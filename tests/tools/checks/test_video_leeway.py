"""What is driven may lag and stray, what is not keeps to its law, and the report says how well either did."""

import json
import os
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.strategies import booleans, integers
from pictures import SIZE, ball_at, disc
from scripts import phyrpr

from phyrpr.agent import check
from phyrpr.evals.benchmarks.planted_videos import plan_of_masks
from phyrpr.tools.checks.video.report import check_video
from phyrpr.tools.checks.video.trajectories import DRIVEN_SLIP, FREE_SLIP, LAG_STEP, best_lags, lags_up_to
from phyrpr.tools.motion import Plan, solve
from phyrpr.tools.render.video import encode_video
from phyrpr.tools.vision.images import encode
from phyrpr.tools.workspace.verdict import failures

FPS = 8
TIMES = np.arange(3 * FPS + 1) / FPS
STOPS = [(0, 30, 100), (1.2, 95, 30), (2.4, 160, 100)]
"""Seconds, x and y."""


def solution_of(folder, layers, seconds=3.0, events=(), label=None):
    """`layers` gives each ball's law and stops."""
    starts = {name: stops[0][1:] for name, (_, stops) in layers.items()}
    plan = plan_of_masks(ball_at(*starts.values()), {name: disc(at) for name, at in starts.items()}, folder, seconds)
    for layer, (law, stops) in zip(plan["layers"], layers.values(), strict=True):
        states = [{"t": t, "x": x / SIZE[0], "y": y / SIZE[1]} for t, x, y in stops]
        layer["label"] = label
        layer["motion"] = {"kind": "fitted", "states": states, "primitives": [law]}
    return solve(Plan.model_validate(plan | {"events": list(events)}))


def along(stops, times=TIMES):
    t, x, y = np.transpose(stops)
    return np.column_stack([np.interp(times, t, x), np.interp(times, t, y)])


def filmed(folder, *paths, fps=FPS):
    frames = [ball_at(*centres) for centres in zip(*paths, strict=True)]
    (video := folder / "video.mp4").write_bytes(encode_video(frames, SIZE, fps))
    return video


def names(report):
    return [one.name for one in failures(report.checks)]


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk")
    head = {"kind": "reaches", "object": "ball", "position": np.divide(STOPS[-1][1:], SIZE).tolist()}
    solution = solution_of(folder, {"ball": ("linear", STOPS)}, events=[head])
    (folder / "plan.json").write_text(solution.plan.to_json())
    return solution, folder


@pytest.mark.parametrize(
    "path",
    [along(STOPS, TIMES - 0.4), along(STOPS, TIMES * 1.2), along(STOPS) + np.outer(TIMES.clip(max=1), (-12, 12))],
    ids=["late", "early", "aside"],
)
def test_what_is_driven_may_lag_lead_and_stray_unless_the_check_is_strict(walk, tmp_path, path):
    video = filmed(tmp_path, path)
    report = check_video(*walk, video)
    assert report.status == "passed" and 0.4 < report.adherence < 0.95
    assert check_video(*walk, video, strict=True).status == "failed"


SPOILED = {
    "reversed": (along(STOPS)[::-1], "path"),
    "half speed": (along(STOPS, TIMES / 2), "slowed"),
    "a second late": (along(STOPS, TIMES - 1), "timing"),
    "frozen half way": (along(STOPS, TIMES.clip(max=1.5)), "frozen"),
    "frozen within its own size of the head": (along(STOPS, TIMES.clip(max=2.125)), "frozen"),
    "cuts the bend": (along([STOPS[0], (1.2, 95, 65), STOPS[2]]), "path"),
}


@pytest.mark.parametrize("kind", SPOILED)
def test_what_is_driven_must_still_get_to_each_bend_and_the_head_near_its_time(walk, tmp_path, kind):
    path, fault = SPOILED[kind]
    report = check_video(*walk, filmed(tmp_path, path))
    assert names(report) == [fault]
    assert fault != "frozen" or report.events[0].measured is None


def test_a_large_object_must_make_a_move_that_is_smaller_than_itself(tmp_path):
    stops = [(0, 90, 60), (1, 102, 60)]
    solution = solution_of(tmp_path, {"ball": ("linear", stops)})
    assert check_video(solution, tmp_path, filmed(tmp_path, along(stops))).status == "passed"
    assert check_video(solution, tmp_path, filmed(tmp_path, along([stops[0], (1, 93, 64)]))).status == "failed"


@pytest.mark.parametrize(
    ("label", "late", "status"),
    [("dog", 0.55, "passed"), ("sports ball", 0.55, "failed"), ("sports ball", 0.2, "passed")],
)
def test_an_inert_body_has_less_leeway_than_what_moves_by_itself(tmp_path, label, late, status):
    solution = solution_of(tmp_path, {"ball": ("linear", STOPS)}, label=label)
    assert check_video(solution, tmp_path, filmed(tmp_path, along(STOPS, TIMES - late))).status == status


@pytest.mark.parametrize("stops", [[(0, 60, 60), (3, 125, 60)], [(0, 96, 75), (3, 96, 140)]], ids=["inside", "leaving"])
def test_the_leeways_in_time_and_place_do_not_add_up_to_half_speed(tmp_path, stops):
    solution = solution_of(tmp_path, {"ball": ("linear", stops)})
    assert names(check_video(solution, tmp_path, filmed(tmp_path, along(stops, TIMES * 0.8)))) == []
    assert names(check_video(solution, tmp_path, filmed(tmp_path, along(stops, TIMES / 2)))) == ["slowed"]


def test_each_stroke_of_a_rhythm_needs_one_of_its_own(tmp_path):
    def strokes(count):
        return [(t, 96, 50 + 24 * (n % 2)) for n, t in enumerate(np.linspace(0, 3, count + 1))]

    times = np.arange(49) / 16
    solution = solution_of(tmp_path, {"ball": ("linear", strokes(12))})
    assert names(check_video(solution, tmp_path, filmed(tmp_path, along(strokes(12), times - 0.2), fps=16))) == []
    assert check_video(solution, tmp_path, filmed(tmp_path, along(strokes(6), times), fps=16)).status == "failed"


@pytest.mark.parametrize(("fate", "faults"), [("fades", ["vanished"]), ("slides off", []), ("stays", [])])
def test_a_prop_that_no_arrow_names_may_move_but_not_fade_away(tmp_path, fate, faults):
    def with_prop(frame, t):
        going = np.clip(t - 1, 0, 1)
        prop = disc((95 + 130 * going * (fate == "slides off"), 110), 9)
        frame[prop] = frame[prop] * going * (fate == "fades")
        return frame

    stops = [(0, 30, 30), (2.4, 160, 30)]
    solution = solution_of(tmp_path, {"ball": ("linear", stops)})
    (tmp_path / "background.png").write_bytes(encode(with_prop(ball_at(), 0)))
    frames = [with_prop(ball_at(centre), t) for centre, t in zip(along(stops), TIMES, strict=True)]
    (video := tmp_path / "video.mp4").write_bytes(encode_video(frames, SIZE, FPS))
    assert names(check_video(solution, tmp_path, video)) == faults


def test_evidence_is_kept_once_and_cleared_after_a_week(walk, tmp_path, monkeypatch):
    monkeypatch.setenv("PHYRPR_CACHE_DIR", str(tmp_path / "cache"))
    (folder := tmp_path / "cache/checks").mkdir(parents=True)
    for name in ("old-0123456789ab-path.jpg", "yours.jpg"):
        (folder / name).touch()
        os.utime(folder / name, (0, 0))
    video = filmed(tmp_path, along(STOPS, TIMES / 2))
    pictures = {check(walk[1], video).findings[0].picture for _ in range(2)}
    assert len(pictures) == 1 and {*map(str, folder.iterdir())} == {*pictures, str(folder / "yours.jpg")}


def test_a_body_in_flight_has_no_such_leeway(tmp_path):
    solution = solution_of(tmp_path, {"ball": ("ballistic", [STOPS[0], (1.5, 95, 30), (3, 160, 100)])})

    def verdict(times, lift=0.0):
        path = solution.at(times.clip(0))["ball"][:, :2] * SIZE - np.outer(np.sin(np.pi * TIMES / 3), (0, lift))
        return names(check_video(solution, tmp_path, filmed(tmp_path, path)))

    assert verdict(TIMES - 0.1) == []
    assert verdict(TIMES - 0.45) == ["timing"]
    assert verdict(TIMES, lift=16) == ["path"]


def test_a_body_rebounds_only_where_it_touches(tmp_path):
    starts = {"cue": (40, 64), "ball": (110, 64)}
    plan = plan_of_masks(ball_at(*starts.values()), {name: disc(at) for name, at in starts.items()}, tmp_path, 3.0)
    for layer, velocity in zip(plan["layers"], [(0.35, 0), None], strict=True):
        layer["motion"] = {"kind": "simulated", "state": layer["motion"]["state"], "velocity": velocity}
    solution = solve(Plan.model_validate(plan | {"events": [{"kind": "touches", "object": "cue", "other": "ball"}]}))
    cue, ball = (rows[:, :2] * SIZE for rows in solution.at(TIMES).values())
    [touch] = check_video(solution, tmp_path, filmed(tmp_path, cue, ball)).events
    assert touch.measured == pytest.approx(touch.planned, abs=0.13)
    # Each is within the limit of its own path.
    apart = np.outer(TIMES.clip(max=0.5), (12, 0))
    report = check_video(solution, tmp_path, filmed(tmp_path, cue - apart, ball + apart))
    assert names(report) == ["events"] and report.events[0].measured is None


def test_a_look_alike_that_moves_off_the_background_is_no_copy(tmp_path):
    other = [(0, 30, 25), (1, 30, 25), (2, 30, 65)]
    stops = [(0, 100, 30), (2.4, 160, 100)]
    solution = solution_of(tmp_path, {"ball": ("linear", stops)})
    (tmp_path / "background.png").write_bytes(encode(ball_at(other[0][1:])))
    assert names(check_video(solution, tmp_path, filmed(tmp_path, along(stops), along(other)))) == []
    twice = filmed(tmp_path, along(stops), along(other), along(other[:1]))
    assert names(check_video(solution, tmp_path, twice)) == ["copy"]


def test_events_and_adherence_are_alike_in_json_and_python_and_rank_the_videos(walk, tmp_path):
    delays = (0.375, 0.125, 0.25)
    videos = [shutil.move(filmed(tmp_path, along(STOPS, TIMES - t)), tmp_path / f"{t}.mp4") for t in delays]
    ranking = json.loads(phyrpr("check", walk[1], *videos, "--json").stdout)["ranking"]
    assert ranking[0]["adherence"] > 0.9
    assert [one["events"][0]["measured"] for one in ranking] == pytest.approx(2.4 + np.sort(delays), abs=0.13)
    result = phyrpr("check", walk[1], videos[0], "--json", "--strict")
    given, report = json.loads(result.stdout), check(walk[1], videos[0], strict=True)
    assert (result.exit_code, given["adherence"]) == (3, report.adherence)
    assert given["events"] == [one.model_dump() for one in report.events]
    assert given["findings"] == [one.model_dump() for one in report.findings]


def test_a_long_clip_is_still_seen_in_every_frame(tmp_path):
    stops = [(0, 60, 60), (11, 80, 60)]
    solution = solution_of(tmp_path, {"ball": ("linear", stops)}, seconds=11)
    path = along(stops, np.arange(11 * 12 + 1) / 12)
    frames = [ball_at(centre) for centre in path]
    for flash, faults in [(0, []), (90, ["flash"])]:
        frames[61] = np.clip(frames[61] + np.int16(flash), 0, 255).astype(np.uint8)
        (video := tmp_path / "video.mp4").write_bytes(encode_video(frames, SIZE, 12))
        report = check_video(solution, tmp_path, video)
        assert names(report) == faults
        assert np.nanmedian(abs(report.measured["ball"] * SIZE - path)) < 1


@settings(max_examples=30)
@given(integers(0, 1000), booleans())
def test_the_lags_cost_no_more_than_any_steady_one_and_never_slip_too_fast(seed, driven):
    lags = lags_up_to(0.5)
    misfits = np.random.default_rng(seed).uniform(0, 3, (12, len(lags)))
    found = best_lags(misfits, lags, np.full(12, driven), 0.1)
    least, most = np.multiply(DRIVEN_SLIP if driven else FREE_SLIP, 0.1)
    assert least - LAG_STEP <= np.diff(found).min() and np.diff(found).max() <= most + LAG_STEP
    costs = misfits**2 + 0.3 * (lags / lags[-1]) ** 2
    assert costs[np.arange(12), np.searchsorted(lags, found)].sum() <= costs.sum(0).min()
