"""The runner of benchmarks, and the one that goes through every interface."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scripts import phyrpr

from phyrpr.evals.benchmarks import ALIASES, MODULES, Timer, summary_of
from phyrpr.evals.benchmarks.interfaces import EDITS, job_for, timed


@pytest.mark.parametrize("name", [*(name for names in MODULES.values() for name in names), *ALIASES])
def test_each_benchmark_is_listed_and_takes_data(name):
    assert name in phyrpr("eval", "bench").stdout
    result = phyrpr("eval", "bench", name, "--help")
    assert result.exit_code == 0 and "--data" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["everyday"], "Give --data"),
        (["faults", "--data", "nowhere"], "Give --data"),
        (["removal", "--data", "."], "cases.json"),
        (["faults", "--only", "jokes"], "keyframes"),
        (["steered", "--data", ".", "--only", "jokes"], "rhino"),
        (["interfaces", "--feature", "juggle"], "shatter"),
    ],
)
def test_bad_input_is_named(arguments, named):
    result = phyrpr("eval", "bench", *arguments)
    assert (result.exit_code, named in result.stderr) == (2, True)


def test_a_benchmark_prints_its_cases_and_their_summary():
    lines = phyrpr("eval", "bench", "faults", "--only", "plans", "--each", 1).stdout.splitlines()
    assert lines[0].split() == ["group", "case", "fails", "notes"] and len(lines) == 1 + 14 + 1 + 3
    assert " ".join(lines[-2].split()) == "faulty plans fails 7 yes 7 (100.0%)"


def test_each_group_is_counted_or_averaged_without_what_was_not_measured():
    cases = [("a", np.True_, 1), ("b", False, 7), ("a", True, None), ("a", True, 2)]
    rows = [{"group": "one", "case": "x", "grade": grade, "seen": seen, "s": s} for grade, seen, s in cases]
    assert [list(row.values()) for row in summary_of([*rows, {"group": "two", "s": 0.5}, {"s": 9}])] == [
        ["one", "grade", 4, "a 3 (75.0%), b 1 (25.0%)"],
        ["one", "seen", 4, "yes 3 (75.0%), no 1 (25.0%)"],
        ["one", "s", 3, "mean 3.33, median 2, least 1, most 7"],
        ["two", "s", 1, "mean 0.5, median 0.5, least 0.5, most 0.5"],
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not report the CPU time of children.")
def test_the_timer_counts_the_cpu_time_of_a_child_process():
    with Timer() as timer:
        subprocess.run([sys.executable, "-c", "import time\nwhile time.process_time() < 0.2: pass"], check=True)
    assert min(timer.cpu, timer.wall) > 0.15


@pytest.mark.parametrize(
    ("interface", "feature", "steps"),
    [
        ("python", "pour", []),
        ("chat", "melt", ["changed arrow"]),
        ("studio", "image", ["preview", "changed arrow"]),
        ("mcp", "bend", []),
    ],
)
def test_an_interface_is_timed_to_its_draft_and_a_refusal_is_not_sound(monkeypatch, interface, feature, steps):
    monkeypatch.setenv("PHYRPR_REFINE", "none")
    job = replace(job_for(feature, "small", 1), edits=True)
    row = timed(interface, job)
    assert (row["notes"], [step for step in EDITS if row[step]]) == (None, steps)
    too_late = job.arrows[0].model_copy(update={"at": [0, 99]})
    assert not timed(interface, replace(job, arrows=[too_late]))["sound"]
