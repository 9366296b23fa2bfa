from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from staged import workspace

from phyrpr.evals.benchmarks.faults import box_around
from phyrpr.evals.scenes import COLOURS, KINDS, DrawnScene, Thing, draw
from phyrpr.tools.checks.mask_quality import Prompt, fault_in_mask
from phyrpr.tools.checks.measure import measure
from phyrpr.tools.spec.arguments import Target
from phyrpr.tools.vision.masks import disc
from phyrpr.tools.workspace.accessors import add_keyframe, add_masks
from phyrpr.tools.workspace.artifacts import Masks
from phyrpr.tools.workspace.verdict import failures

SIZE = (480, 320)
BALL = Thing("ball", 0.3, 0.5, 0.12)
STAGE = DrawnScene((BALL, replace(BALL, x=0.46, colour=COLOURS[1]), Thing("block", 0.8, 0.25, 0.1)), "top", SIZE)
PICTURE, (RED, BLUE, BLOCK) = draw(STAGE)
LONE, _ = draw(replace(STAGE, things=(BALL,)))
NUMBER = disc(RED.shape, (150, 156), 16)
POINT = {"x": 300, "y": 490}


def faults(folder, picture, mask, **target):
    ws = workspace(folder, picture, {"a": RED}, "top")
    add_masks(ws, 0, {"a": mask}, {"a": Target(name="a", **target)})
    return failures(measure(ws, ws.current(Masks)))


@pytest.mark.parametrize(
    ("picture", "mask", "target", "words", "whole"),
    [
        (PICTURE, disc(RED.shape, (400, 250), 0), POINT, "is empty", None),
        (PICTURE, disc(RED.shape, (400, 250), 25), POINT, "bare background", None),
        (PICTURE, ~(RED | BLUE | BLOCK), POINT, "is the background", None),
        (PICTURE, BLOCK & (np.arange(480) < 380), {"x": 760, "y": 250}, "only a part", BLOCK),
        (LONE, NUMBER, POINT, "only a part", RED),
        (PICTURE, NUMBER, {"box": box_around(RED)}, "only a part", RED),
        (PICTURE, RED | BLUE, POINT, "a neighbour", RED),
        (PICTURE, RED | BLUE, {"box": box_around(RED)}, "a neighbour", RED),
    ],
)
def test_a_bad_mask_fails_and_a_better_box_is_offered(tmp_path, picture, mask, target, words, whole):
    (fault,) = faults(tmp_path, picture, mask, **target)
    assert words in fault.detail and (tmp_path / fault.picture).exists()
    assert fault.box == (None if whole is None else pytest.approx(box_around(whole), abs=30))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("radius", [0.04, 0.55])
def test_whole_things_pass_small_or_large(kind, radius):
    picture, (mask,) = draw(DrawnScene((Thing(kind, 0.5, 0.5, radius),), "side", (320, 240)))
    assert fault_in_mask("a", picture, mask, np.zeros_like(mask), Prompt(point=(160, 120))) is None


def test_what_was_plainly_asked_for_passes(tmp_path):
    assert faults(tmp_path / "touching", PICTURE, RED, **POINT) == []
    assert faults(tmp_path / "both boxed", PICTURE, RED | BLUE, box=box_around(RED | BLUE)) == []
    assert faults(tmp_path / "corrected", LONE, NUMBER, **POINT, exclude=[{"x": 250, "y": 550}]) == []


@pytest.mark.parametrize(("mask", "confidence", "fails"), [(RED, 0.6, True), (RED, 0.9, False), (RED | BLUE, 1, False)])
def test_a_click_is_doubted_or_vouched_for_by_the_models(tmp_path, mask, confidence, fails):
    ws = workspace(tmp_path, PICTURE, {"a": RED}, "top")
    found = failures(
        measure(ws, add_masks(ws, 0, {"a": mask}, {"a": Target(name="a", **POINT)}, confidence={"a": confidence}))
    )
    assert ["box=" in fault.advice and "60% sure" in fault.detail for fault in found] == [True] * fails


def test_a_later_mask_on_another_thing_is_led_to_the_right_one(tmp_path):
    ws = workspace(tmp_path, PICTURE, {"a": RED}, "top", times=(0, 1))
    picture, (red, blue, _) = draw(STAGE.moved(0, x=0.2, y=0.2))
    add_keyframe(ws, 1, picture, SIZE, inputs={"keyframe:0": ws.slots["keyframe:0"]})
    add_masks(ws, 1, {"a": blue})
    (fault,) = failures(measure(ws, ws.current(Masks, 1)))
    assert "on something else" in fault.detail and fault.box == pytest.approx(box_around(red), abs=15)


@given(arrays(bool, (6, 8)), st.sampled_from([Prompt(), Prompt(point=(5, 5)), Prompt(box=(0, 0, 1, 1))]))
def test_any_mask_gets_an_answer_whose_box_is_in_the_frame(cells, prompt):
    mask = np.kron(cells, np.ones((4, 4))) > 0
    fault = fault_in_mask("a", PICTURE[140:164, 170:202], mask, np.zeros_like(mask), prompt)
    assert fault is None or all(0 <= edge <= 1000 for edge in (fault.box or {}).values())
    assert fault is not None or 0 < mask.mean() < 1
