"""Small objects on a plain backdrop, which are whole on that evidence alone."""

import numpy as np

from phyrpr.agent import run
from phyrpr.evals.scenes import draw, random_stage
from phyrpr.tools.vision.images import encode
from phyrpr.tools.vision.masks import box_mask, disc
from phyrpr.tools.vision.segmentation.clicks import _only_touches
from phyrpr.tools.vision.segmentation.outlines import is_isolated
from phyrpr.tools.vision.segmentation.sam import Encoded

SHAPE = 240, 360
HEAD = disc(SHAPE, (180, 80), 18)


def isolated(foreground, backdrop=(120, 90, 60)):
    image = np.where(foreground[..., None], (230, 60, 160), backdrop).astype(np.uint8)
    return is_isolated(Encoded(image, None, []), HEAD)


def test_only_what_nothing_joins_is_isolated():
    assert isolated(HEAD | disc(SHAPE, (60, 60), 18))
    assert not isolated(HEAD | box_mask(SHAPE, (178, 80, 182, 200)))
    assert not isolated(HEAD, np.random.default_rng(0).integers(0, 255, (*SHAPE, 3)))


def test_a_toy_among_like_toys_passes_its_mask_check(tmp_path):
    scene = random_stage(77, 3, "top", radii=(0.06, 0.11))
    picture = draw(scene)[0]
    (tmp_path / "toys.png").write_bytes(encode(picture))
    height, width = picture.shape[:2]
    arrows = [(one.x * width, one.y * height, one.x * width + 25, one.y * height) for one in scene.things]
    assert run(image=tmp_path / "toys.png", arrows=arrows, fps=2, out=tmp_path / "run").exit_code == 0


def test_fruit_beside_a_bottle_is_no_part_of_it_but_a_wheel_is_of_its_car():
    body = box_mask(SHAPE, (60, 40, 200, 160))
    fruit, wheel = disc(SHAPE, (212, 140), 15), disc(SHAPE, (120, 160), 15)
    assert _only_touches(fruit, body | fruit) and not _only_touches(wheel, body | wheel)
