"""What is taken for a rotor that is seen at a slant."""

import numpy as np
import pytest

from phyrpr.tools.vision.anchors.rotors import slant_of

HUB = 100 + 100j
ROWS, COLUMNS = np.mgrid[:200, :200] + 0.5
FACE_ON = (COLUMNS - HUB.real) / 0.6 + 1j * (ROWS - HUB.imag)


@pytest.mark.parametrize("blades", [0, 3, 4, 5, 12])
def test_a_disc_or_blades_at_a_slant_turn_on_ellipses(blades):
    rotor = (abs(FACE_ON) < 90) & (np.cos(blades * np.angle(FACE_ON)) > 0.5)
    slant = slant_of(rotor, HUB)
    assert slant["tilt"] == pytest.approx(0.6, abs=0.03) and abs(slant["long_axis"]) == pytest.approx(90, abs=3)


def test_an_oblong_object_spins_rigidly():
    phone = (abs(FACE_ON.real) < 70) & (abs(FACE_ON.imag) < 70)
    assert slant_of(phone, HUB)["tilt"] == 1
