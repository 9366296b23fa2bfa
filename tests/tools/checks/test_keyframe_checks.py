"""Alignment, the checks of edits, and identities. The image model is a function, and the masks are exact."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phyrpr.evals.benchmarks.faults import degraded
from phyrpr.evals.scenes import COLOURS, DrawnScene, Thing, draw
from phyrpr.tools.checks.measure import measure
from phyrpr.tools.errors import InputError
from phyrpr.tools.infer.selection import with_identities
from phyrpr.tools.registry import call_tool
from phyrpr.tools.vision.alignment import drift_of
from phyrpr.tools.vision.colour import relit
from phyrpr.tools.vision.images import encode, read_image
from phyrpr.tools.workspace.accessors import add_keyframe, add_masks, image_of
from phyrpr.tools.workspace.artifacts import Masks
from phyrpr.tools.workspace.store import Workspace
from phyrpr.tools.workspace.verdict import failures

SIZE = (320, 192)
BALL, BLOCK = Thing("ball", 0.2, 0.3, 0.11), Thing("block", 0.25, 0.75, 0.1, COLOURS[1])
MOVED = replace(BALL, x=0.75, y=0.5, rotation=70)


def scene(*things, seed=0):
    return draw(DrawnScene(things, "top", SIZE, seed))


def started(folder, things=(BALL, BLOCK), places=(MOVED, BLOCK), segmented=True):
    ws, (picture, masks), names = Workspace(folder), scene(*things), "ab"[: len(things)]
    add_keyframe(ws, 0, picture, SIZE)
    states = [
        {
            "t": t,
            "description": "A moment.",
            "centres": [{"object": n, "x": at.x * 1000, "y": at.y * 1000} for n, at in zip(names, state, strict=False)],
        }
        for t, state in enumerate([things, places])
    ]
    call_tool(ws, "write_storyboard", {"states": states, "objects": list(names), "view": "top"})
    if segmented:
        add_masks(ws, 0, dict(zip(names, masks, strict=True)))
    return ws


def edit(ws, picture, zoom=1.0, **arguments):
    ws.services.draw = lambda *_: encode(degraded(picture, np.random.default_rng(1), zoom))
    made = call_tool(ws, "edit_image", {"source": "keyframe-1", "state": 1, "instruction": "Go.", **arguments}).artifact
    ws.save_verdict(made.id, checks := measure(ws, made))
    return made, checks


def warped(picture, zoom, shift):
    """The picture zoomed about its middle and shifted, and where that takes each corner, as fractions."""
    zoom, size = np.array(zoom), np.array(picture.shape[1::-1])
    offset = (1 - zoom) / 2 + shift
    matrix = np.column_stack([np.diag(zoom), offset * size + zoom / 2 - 0.5])
    corners = np.array([(0.1, 0.1), (0.9, 0.1), (0.1, 0.9), (0.9, 0.9)])
    moved = cv2.warpAffine(picture, matrix, tuple(size), borderMode=cv2.BORDER_REFLECT)
    return moved, corners, np.column_stack([corners * zoom + offset, np.ones(4)])


@settings(max_examples=8)
@given(st.tuples(*[st.floats(0.93, 1.15)] * 2), st.tuples(*[st.floats(-0.04, 0.04)] * 2))
def test_any_zoom_and_shift_is_found_to_within_a_pixel(zoom, shift):
    drifted, corners, seen = warped(scene(MOVED, BLOCK)[0], zoom, shift)
    assert (seen @ drift_of(drifted, scene(BALL, BLOCK)[0]).T - corners) * SIZE == pytest.approx(0, abs=1)


def test_a_plain_scene_is_aligned_by_its_edges():
    plain = np.full((192, 320, 3), 200, np.uint8)
    plain[40:], plain[150:] = 140, 60
    drifted, corners, seen = warped(plain, (1, 1.04), (0, 0.02))
    drift = drift_of(drifted, plain, np.zeros((192, 320), bool))
    assert (seen @ drift.T - corners) * SIZE == pytest.approx(0, abs=1)


def test_a_large_thing_that_moves_on_a_blank_ground_is_not_taken_for_drift():
    def blank(x):
        picture, (mask,) = scene(Thing("car", x, 0.5, 0.6))
        return np.where(mask[..., None], picture, 255).astype(np.uint8), mask

    (before, mask), (after, _) = blank(0.45), blank(0.52)
    drift = drift_of(after, before, mask)
    assert drift is None or np.array_equal(drift, np.eye(2, 3))


def test_light_is_matched_but_a_moved_thing_is_not_painted_out():
    before, (after, (mask, _)) = scene(BALL, BLOCK)[0], scene(MOVED, BLOCK)
    dusk = (after * np.linspace(0.4, 0.8, SIZE[0])[:, None] * (1.1, 1, 0.8)).astype(np.uint8)
    error = np.abs(relit(dusk, before).astype(int) - after)
    assert error.mean() < 3 and error[mask].mean() < 8


def test_an_edit_is_stored_in_the_frame_of_the_first_keyframe(tmp_path):
    truth, (mask, _) = scene(MOVED, BLOCK)
    made, checks = edit(ws := started(tmp_path), truth, zoom=1.08)
    assert np.abs(relit(image_of(ws, made), truth).astype(int) - truth)[mask].mean() < 12
    assert {c.name: c.status for c in checks} == dict.fromkeys(
        ["changed", "background", "objects", "place", "framing"], "passed"
    )


@pytest.mark.parametrize(
    ("things", "seed", "zoom", "name", "words"),
    [
        ((BALL, BLOCK), 0, 1, "changed", "changed nothing"),
        ((MOVED, BLOCK), 2, 1, "background", "repainted"),
        ((BLOCK,), 0, 1, "objects", "a is missing"),
        ((MOVED,), 0, 1, "objects", "b is missing"),
        ((BALL, MOVED, BLOCK), 0, 1, "objects", "a is doubled"),
        ((replace(MOVED, colour=COLOURS[5]), BLOCK), 0, 1, "objects", "a was swapped"),
        ((replace(MOVED, x=0.45, y=0.2), BLOCK), 0, 1, "place", "(750, 500)"),
        ((MOVED, BLOCK), 0, 1.3, "framing", "cropped"),
    ],
)
def test_a_spoiled_edit_fails_with_advice_and_a_picture(tmp_path, things, seed, zoom, name, words):
    _, checks = edit(ws := started(tmp_path), scene(*things, seed=seed)[0], zoom)
    fault = next(check for check in failures(checks) if check.name == name)
    assert words in fault.detail and fault.advice
    assert read_image(ws.path(fault.picture)).shape[1] > 2 * SIZE[0]


@pytest.mark.parametrize(
    ("asked", "drawn", "light"),
    [
        ((MOVED, BLOCK), (MOVED, BLOCK), (0.6, 0.5, 0.4)),
        ((MOVED, BLOCK), (replace(MOVED, radius=0.25), BLOCK), 1),
        ((replace(BALL, x=1.3), BLOCK), (BLOCK,), 1),
        ((MOVED,), (MOVED,), 1),
        ((BALL, BLOCK), (replace(BALL, kind="puck", colour=COLOURS[5]), BLOCK), 1),
        ((BALL, BLOCK), (BALL, BLOCK), 0.5),
    ],
    ids=["dusk", "inflated", "left", "no longer listed", "changed where it stands", "only the light"],
)
def test_a_sound_edit_passes_unannounced(tmp_path, asked, drawn, light):
    _, checks = edit(started(tmp_path, places=asked), (scene(*drawn)[0] * np.array(light)).astype(np.uint8))
    assert failures(checks) == []


def test_announcing_a_change_measures_the_same_drawing_again_for_free(tmp_path):
    ws = started(tmp_path)
    first, checks = edit(ws, scene(replace(MOVED, colour=COLOURS[5]), BLOCK)[0])
    assert "in changes" in failures(checks)[0].advice
    ws.rejected["keyframe:1"] = [first.id]
    second, checks = edit(ws, None, changes=["a"])
    assert (second.files, failures(checks)) == (first.files, [])
    with pytest.raises(InputError, match="Choose from: a, b, background"):
        edit(ws, None, changes=["sky"])


def test_an_edit_made_before_any_mask_is_measured_with_its_own_masks(tmp_path):
    picture, (_, moved, block) = scene(BALL, MOVED, BLOCK)
    made, checks = edit(ws := started(tmp_path, segmented=False), picture)
    assert failures(checks) == [] and "objects" not in {check.name for check in checks}
    add_masks(ws, 0, dict(zip("ab", scene(BALL, BLOCK)[1], strict=True)))
    add_masks(ws, 1, {"a": moved, "b": block})
    (fault,) = failures(measure(ws, ws.current(Masks, 1)))
    assert fault.detail.startswith(f"{made.id} is at fault") and "doubled" in fault.detail


LEFT, RIGHT = replace(BALL, y=0.5), replace(BALL, x=0.5, y=0.5)


@pytest.mark.parametrize(
    ("before", "after", "planned"),
    [
        ((LEFT, RIGHT), (replace(LEFT, x=0.8, y=0.2), replace(RIGHT, x=0.2)), True),
        ((LEFT, RIGHT), (replace(LEFT, y=0.8), replace(RIGHT, y=0.2)), False),
        ((BALL, BLOCK), (replace(BALL, y=0.75), replace(BLOCK, y=0.3)), False),
    ],
    ids=["by the storyboard", "by nearness", "by look"],
)
def test_swapped_names_are_put_right_and_right_ones_stand(tmp_path, before, after, planned):
    ws, (picture, (a, b)) = started(tmp_path, before, after if planned else ()), scene(*after)
    frame = add_keyframe(ws, 1, picture, SIZE, inputs={"keyframe:0": ws.slots["keyframe:0"]})
    for given_masks, renamed in [({"a": b, "b": a}, 2), ({"a": a, "b": b}, 0)]:
        masks, notes = with_identities(ws, frame, picture, given_masks)
        assert masks["a"] is a and masks["b"] is b and len(notes) == renamed
