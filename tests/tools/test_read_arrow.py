import numpy as np
import pytest

from phyrpr.evals.benchmarks.drawn_arrows import curve, with_arrow
from phyrpr.evals.scenes import DrawnScene, Thing, draw
from phyrpr.tools.errors import InputError
from phyrpr.tools.read_arrow import read_arrow
from phyrpr.tools.spec.arguments import Spot
from phyrpr.tools.workspace.accessors import add_keyframe, arrows_of, image_of
from phyrpr.tools.workspace.artifacts import Keyframe
from phyrpr.tools.workspace.store import Workspace

SIZE = (480, 320)
PICTURE, _ = draw(DrawnScene((Thing("ball", 0.2, 0.5, 0.1),), "top", SIZE))
SHAFT = curve(np.array([142, 160]), np.array([400, 100]), 0.15)
ROUGHLY = [Spot(x=200, y=500), *(Spot(x=x / 0.48 + 6, y=y / 0.32 - 12) for x, y in SHAFT[[15, 30, 45, 59]])]


def photographed(folder, picture):
    add_keyframe(ws := Workspace(folder), 0, picture, SIZE, photo=SIZE)
    return ws


@pytest.mark.parametrize(("ink", "opacity"), [((255, 0, 255), 1), ((255, 0, 255), 0.45), ((0, 0, 255), 0.6)])
def test_an_arrow_that_is_pointed_out_roughly_is_painted_out_and_binds(tmp_path, ink, opacity):
    drawn = (opacity * with_arrow(PICTURE, SHAFT, ink, "hand") + (1 - opacity) * PICTURE).round().astype(np.uint8)
    read_arrow(ws := photographed(tmp_path, drawn), ROUGHLY)

    assert abs(drawn.astype(int) - PICTURE).max() > 60
    for detail in (False, True):
        assert abs(image_of(ws, ws.need(Keyframe), detail).astype(int) - PICTURE).max() < 40
    (arrow,) = arrows_of(ws)
    assert arrow.points[0] == (0.2, 0.5) and len(arrow.points) == len(ROUGHLY)


def test_an_arrow_that_is_not_there_changes_nothing(tmp_path):
    with pytest.raises(InputError, match="No drawn line"):
        read_arrow(ws := photographed(tmp_path, PICTURE), ROUGHLY)
    assert ws.slots == {"keyframe:0": "keyframe-1"}
