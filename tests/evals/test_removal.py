"""The measure of what an object leaves behind."""

import numpy as np
import pytest

from phyrpr.evals.benchmarks.removal import graded


@pytest.mark.parametrize(("left", "grade"), [(0, "right"), (0.3, "right"), (0.6, "marked")])
def test_the_error_is_the_share_of_the_object_that_is_left(left, grade):
    labels, empty = np.zeros((60, 90), np.uint8), np.full((60, 90, 3), 200, np.uint8)
    labels[20:40, 10:30] = 1
    frames = [empty - (100 * share * labels[..., None]).astype(np.uint8) for share in (1, left)]
    assert graded(frames, np.roll(labels, 55, axis=1) > 0, labels, empty) == (grade, pytest.approx(left, abs=0.01))
    assert graded(frames, labels > 0, labels, empty) == ("stayed", 1)
