"""Each operation that works on a mask's own window gives what it would on the whole frame."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from phyrpr.tools.vision import masks


@st.composite
def specks(draw):
    """Noise within a box, which may be empty or meet the frame."""
    top, bottom, left, right = (
        edge for side in (40, 53) for edge in sorted(draw(st.tuples(*[st.integers(0, side)] * 2)))
    )
    mask = np.zeros((40, 53), bool)
    noise = np.random.default_rng(draw(st.integers(0, 99))).random(mask.shape) < draw(st.sampled_from([0.1, 0.4, 1]))
    mask[top:bottom, left:right] = noise[top:bottom, left:right]
    return mask


@given(specks(), st.integers(0, 9))
def test_growing_and_distances(mask, pixels):
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1,) * 2)
    assert np.array_equal(masks.dilate(mask, pixels), cv2.dilate(mask.view(np.uint8), disc) > 0)
    assert np.array_equal(masks.near_to(mask, pixels + 0.5), masks.distance_from(mask) < pixels + 0.5)
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    np.testing.assert_allclose(masks.inner_distance(mask), depth, atol=1e-4)


@given(specks(), specks())
def test_pieces_and_positions(mask, seed):
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    assert np.array_equal(list(masks.connected_components(mask)), [labels == n for n in range(1, count)])
    assert np.array_equal(masks.joined_to(mask, seed), np.isin(labels, labels[seed & mask]))
    assert np.array_equal(masks.positions_in(mask), np.argwhere(mask) @ [1j, 1] + (0.5 + 0.5j))


@given(specks(), st.tuples(st.integers(1, 40), st.integers(1, 40)))
def test_coverage(mask, grid):
    expected = cv2.resize(mask.astype(np.float32), grid, interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(masks.coverage(mask, grid), expected, atol=2e-3)
