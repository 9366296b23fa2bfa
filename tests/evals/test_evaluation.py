"""The whole table, through the real graph, Gemini client, SAM weights and diffusers classes."""

import csv
import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny_models
from gemini import draws, judges, says
from omni import films
from pictures import ball_at
from scripts import END, FINISH, RENDER, SMALL_FLAGS, START, STORYBOARD, call, edits, phyrpr, segments, throws

from phyrpr.agent.batch.jobs import Hooks
from phyrpr.agent.batch.sheets import write_sheet
from phyrpr.agent.llm import omni as jobs
from phyrpr.agent.settings import load_settings
from phyrpr.evals.clips import ClipRecord, Entry, Trial
from phyrpr.evals.methods import METHODS
from phyrpr.evals.scenarios import Scenario
from phyrpr.evals.scoring import SCALES, judging_left, write_submissions
from phyrpr.evals.table import AXES, interval
from phyrpr.tools.refiners import omni
from phyrpr.tools.render.video import encode_video, read_video
from phyrpr.tools.workspace.options import Options
from phyrpr_refine import PRESETS

SCENARIOS = """
[lob]
prompt = "A ball is <b>thrown</b>."
expect = "It flies in a parabola."

[push]
prompt = "The ball slides."
backdrop = 2
things.red = { kind = "ball", x = 200, y = 240, radius = 70 }
arrows = ["200,240,600,240"]
checks = [{ rule = "ends_at", thing = "red", at = [600, 240] }]
"""
# VBench's command line, and the form of its results.
VBENCH = f"""#!{sys.executable}
import json, pathlib, sys
words = [part for word in sys.argv[2:] for part in word.split("=")]
given = dict(zip(words[::2], words[1::2]))
assert sys.argv[1] == "evaluate" and given["--mode"] == "custom_input"
score = dict(imaging_quality=70, aesthetic_quality=0.5).get(given["--dimension"], 0.9)
videos = [dict(video_path=str(path), video_results=score) for path in pathlib.Path(given["--videos_path"]).iterdir()]
(out := pathlib.Path(given["--output_path"])).mkdir()
(out / "results_1_eval_results.json").write_text(json.dumps({{given["--dimension"]: [score, videos]}}))
"""


def table():
    header, _, *rows = (
        line[2:-2].split(" | ") for line in Path("e/table.md").read_text("utf-8").splitlines() if "|" in line
    )
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


def reply(handler, body):
    question = body["input"][0]["content"][-1]["text"]
    if question.startswith("Rewrite"):
        return says("It is made explicit.")
    if question.startswith("You score"):
        scores = dict(zip(AXES, [2, 3, 4, 5 if "thrown" in question else 3], strict=True))
        return says(json.dumps({"seen": "A ball.", **scores}))
    return judges("Hover" not in question, "It hovers.")


def script(gemini):
    rest = segments("keyframe-1", START) + throws() + RENDER + FINISH
    push = (
        call("write_storyboard", states=[{"t": 0, "description": "A ball."}], objects=["ball"], view="top")
        + call("segment", keyframe="keyframe-1", objects=[{"name": "ball", "x": 240, "y": 500}])
        + call("fit_primitive", motions=[{"object": "ball", "arrow": 1}])
    )
    gemini.painter += [draws(ball_at(START)), draws(ball_at((150, 60))), draws(ball_at(END))]
    gemini.director += [STORYBOARD + call("generate_image", description="A red ball.") + edits("Hover.")]
    gemini.director += [edits("Land."), rest, push + RENDER + FINISH, rest]
    gemini.critic += [reply] * 100


@pytest.mark.skipif(sys.platform == "win32", reason="The stand-in for VBench is a script.")
def test_one_command_gives_the_whole_table(gemini, tiny_wan, monkeypatch):
    monkeypatch.setenv("PHYRPR_VIDEO_MODEL", str(tiny_wan))
    # The tiny models draw noise at any size and number of steps, and freeing one takes longer than running it.
    monkeypatch.setattr("phyrpr_refine.selection.CPU_AREA", 96 * 64)
    monkeypatch.setattr("gc.collect", lambda *args: 0)
    for name in ("paper", "t2v", "ltx"):
        monkeypatch.setitem(PRESETS, name, replace(PRESETS[name], sampling=replace(PRESETS[name].sampling, steps=4)))
    tiny_models.wan_t2v().save_pretrained("t2v")
    tiny_models.ltx().save_pretrained("ltx")
    Path("s.toml").write_text(SCENARIOS)
    Path("vbench").write_text(VBENCH)
    Path("vbench").chmod(0o755)
    script(gemini)
    command = ["eval", "run", "--out", "e", "--scenarios", "s.toml", "--t2v-model", "t2v", "--ltx-model", "ltx"]
    command += ["--judge", "gemini-4-neon", "--vbench", "./vbench", "--per-minute", 60000, *SMALL_FLAGS]

    result = phyrpr(*command)

    assert result.exit_code == 0, result.stderr
    rows = table()
    assert [rows[method.label]["Videos"] for method in METHODS] == ["1/1"] * 2 + ["2/2"] * 8 + ["", "", "2/2"]
    assert rows["TTM"]["Judge (1-5): Semantic"] == "4.00 (3.00\u20135.00)"
    assert (rows["T2V"]["VBench: Quality"], rows["T2V"]["VBench: Overall"]) == ("60.00", "80.00")
    assert rows["T2V"]["Measured (%): Track error"] == rows["SDEdit"]["User study (1-10): Overall"] == ""
    assert rows["*SDEdit: the paper's figures*"]["Judge (1-5): Overall"] == "*3.83*"
    draft = rows["Draft, not refined"]
    assert draft["Measured (%): Checks passed"] == "100 (n=1)" and float(draft["Measured (%): Track error"][:4]) < 1
    assert rows["I2V"]["Measured (%): Checks passed"] == "0 (n=1)"

    # With review off, the rejected keyframe stays, and it was paid for once.
    unreviewed = json.loads(Path("e/lob/run-review-off/run.json").read_text())["slots"]
    assert unreviewed["keyframe:1"] == "keyframe-2" and len(gemini.asked("painter")) == 3
    pictures, replies, declined_eraser = 2 * 0.1384, 2 * 0.00375, 0.0052
    assert Entry(Path("e/lob"), "review-off").clip().cost == pytest.approx(pictures + replies + declined_eraser)
    assert Entry(Path("e/lob"), "i2v").video.read_bytes() != Entry(Path("e/lob"), "i2v-enhance").video.read_bytes()
    judged = [body["input"][0]["content"] for body in gemini.requests if body["model"].endswith("neon")]
    assert len({json.dumps([part for part in content if part["type"] != "video"]) for content in judged}) == 2

    asked = len(gemini.requests)
    assert (phyrpr(*command).exit_code, table(), len(gemini.requests)) == (0, rows, asked)
    assert "another scenario, size, length or seed" in phyrpr(*command, "--seed", 1).stderr

    assert phyrpr("eval", "study", "e").exit_code == 0
    key, page = json.loads(Path("e/study-key.json").read_text())["clips"], Path("e/study/index.html").read_text()
    assert "<b>thrown" not in page and not any(method.name in page.lower() for method in METHODS)
    for rater, high in [("one", 9), ("two", 7)]:
        marks = [[number, *[high if "sdedit" in clip["methods"] else 2] * 3] for number, clip in enumerate(key, 1)]
        write_sheet(Path(f"e/ratings/{rater}.csv"), ["Clip", *SCALES], marks)
    assert phyrpr("eval", "table", "e").exit_code == 0
    assert [table()[name]["User study (1-10): Overall"][:4] for name in ("SDEdit", "TTM")] == ["8.00", "2.00"]
    Path("e/ratings/two.csv").write_text("clip;Text alignment;Physical plausibility;Visual quality\n1;7,5;11;\n")
    assert "two.csv, line 2: physical_plausibility is '11'" in phyrpr("eval", "table", "e").stderr


def recorded(name, **fields):
    """A scenario's folder with one video, in which frame n has the grey level 2n."""
    folder, video = Path("e", name), Path("video.mp4")
    video.write_bytes(encode_video((np.full((32, 32, 3), 2 * n, np.uint8) for n in range(121)), (32, 32), 24))
    Entry(folder, "draft").save(ClipRecord(seconds=1, cost=None), video)
    trial = Trial(scenario=Scenario(name=name, prompt="A.", **fields), options=Options(), fingerprint="", director="a")
    (folder / "trial.json").write_text(trial.model_dump_json())
    return folder


@pytest.mark.parametrize("answer", ["Lovely.", json.dumps({"seen": "", **dict.fromkeys(AXES, 6)}), '{"seen": ""}'])
def test_an_unreadable_verdict_is_unscored(gemini, answer):
    gemini.critic += [says(answer), says(json.dumps({"seen": "", **dict.fromkeys(AXES, 4)}))]
    for name in "ab":
        work = judging_left("gemini-4-neon", load_settings(), recorded(name))
        work(Path("e", name), Hooks(lambda: None, lambda event: None))
    phyrpr("eval", "table", "e")
    row = table()["Draft, not refined"]
    assert (row["Videos"], row["Judge (1-5): Overall"], row["Per video: US$"]) == ("2/2", "4.00 (n=1)", "")
    assert "left unscored: 1" in Path("e/table.html").read_text()
    assert len(list(csv.DictReader(Path("e/scores.csv").read_text().splitlines()))) == 2


def test_a_submission_is_the_five_seconds_after_the_given_frame():
    recorded("a", submission="0001_left.mp4")
    assert write_submissions(Path("e")) == {"draft": 1}
    times, frames = zip(*read_video(Path("e/physics-iq/draft/0001_left.mp4")), strict=True)
    assert (len(frames), times[-1]) == (80, 79 / 16)
    assert [frames[1].mean(), frames[-1].mean()] == pytest.approx([6, 240], abs=2)


def test_an_interval_is_as_wide_as_theory_says():
    values = np.random.default_rng(1).normal(3, 1, 40)
    reach = 1.96 * values.std() / 40**0.5
    assert interval(list(values)) == pytest.approx((values.mean() - reach, values.mean() + reach), abs=0.02)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["run", "--only", "text"], "GEMINI_API_KEY"),
        (["run", "--only", "juggling"], "eval list"),
        (["run", "--method", "best"], "sdedit"),
        (["run", "--vbench", "./missing"], "not a program"),
        (["table", "nowhere"], "no evaluation"),
        (["bench", "nothing"], "scenarios"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing_behind(tmp_path, arguments, named):
    result = phyrpr("eval", *arguments)
    assert (result.exit_code, named in result.stderr, list(tmp_path.iterdir())) == (2, True, [])


def test_a_benchmark_takes_its_own_options():
    result = phyrpr("eval", "bench", "events", "--help")
    assert result.exit_code == 0 and "--solvable" in result.stdout and "--data" in result.stdout


def test_omni_is_scored_with_our_plan_and_without_it_and_needs_no_gpu(gemini, monkeypatch):
    monkeypatch.setattr(jobs, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(omni, "SIZE", (320, 180))
    Path("s.toml").write_text(SCENARIOS)
    gemini.refiner += [films(), films()]
    command = ["eval", "run", "--out", "e", "--scenarios", "s.toml", "--model", "autopilot", *SMALL_FLAGS]
    assert phyrpr(*command).exit_code == 0 and not gemini.requests
    for _ in range(2):
        result = phyrpr(*command, "--method", "omni", "--method", "omni-i2v", "--per-minute", 60000)
        assert (result.exit_code, len(gemini.requests)) == (0, 2), result.stderr
    passed = [table()[method.label]["Measured (%): Checks passed"] for method in METHODS if method.hosted]
    assert passed == ["0", "100"]
    costs = [Entry(Path("e/push"), name).clip().cost for name in ("omni", "omni-i2v")]
    assert costs == pytest.approx([0.2115] * 2, abs=1e-3)
