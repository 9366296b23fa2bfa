import numpy as np
import pytest

from phyrpr.evals.benchmarks.everyday import PhotoCase, graded, left_behind

GRASS = np.random.default_rng(0).integers(60, 200, (120, 200, 3), np.uint8)


def frame(left, ground=GRASS):
    mask = np.zeros(GRASS.shape[:2], bool)
    mask[20:50, left : left + 30] = True
    return np.where(mask[..., None], np.uint8(255), ground), mask


CASE = PhotoCase("grass", *frame(10), (25, 35), (125, 35))


@pytest.mark.parametrize(
    ("left", "code", "grade"),
    [
        (110, 0, "right"),
        (110, 3, "false-alarm"),
        (103, 0, "rough"),
        (60, 0, "silently-wrong"),
        (60, 3, "wrong-and-said-so"),
    ],
)
def test_a_draft_is_graded_by_where_the_object_ends_and_by_what_the_run_said(left, code, grade):
    frames, masks = zip(frame(10), frame(left), strict=True)
    assert graded(CASE, frames, masks, code)["grade"] == grade
    mirrored = [[one[:, ::-1].copy() for one in pictures] for pictures in (frames, masks)]
    assert graded(CASE.mirrored(), *mirrored, code)["grade"] == grade


def test_a_stirred_scene_is_wrong_and_a_streak_is_a_smear():
    stirred, streaked = GRASS.copy(), GRASS.copy()
    stirred[100:], streaked[20:50, 10:40] = 0, GRASS[20:50, 9:10]
    results = [
        graded(CASE, *zip(frame(10), frame(110, ground), strict=True), 0) for ground in (GRASS, stirred, streaked)
    ]
    assert [(one["grade"], one["smeared"]) for one in results] == [
        ("right", False),
        ("silently-wrong", False),
        ("right", True),
    ]


@pytest.mark.parametrize(("left", "grade"), [(0, "right"), (0.3, "right"), (0.6, "marked")])
def test_the_error_is_the_share_of_the_object_that_is_left(left, grade):
    labels, empty = np.zeros((60, 90), np.uint8), np.full((60, 90, 3), 200, np.uint8)
    labels[20:40, 10:30] = 1
    frames = [empty - (100 * share * labels[..., None]).astype(np.uint8) for share in (1, left)]
    assert left_behind(frames, np.roll(labels, 55, axis=1) > 0, labels, empty) == (grade, pytest.approx(left, abs=0.01))
    assert left_behind(frames, labels > 0, labels, empty) == ("stayed", 1)
