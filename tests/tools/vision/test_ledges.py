import numpy as np
import pytest

from phyrpr.tools.vision.ground import ledge_in


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(("left", "is_a_shelf"), [(0, True), (180, False)])
def test_a_surface_with_one_end_in_view_must_be_seen_to_run_on(left, is_a_shelf, mirrored):
    image = np.full((300, 400, 3), 120, np.uint8)
    image[100:, 100:180] = 30
    image[150:175, left:260] = (230, 200, 150)
    sides = np.array([190, 250]) / 400
    ledge = ledge_in(image[:, ::-1].copy(), *1 - sides[::-1], 0.5) if mirrored else ledge_in(image, *sides, 0.5)
    assert (ledge.left is not None or ledge.right is not None) == is_a_shelf
