"""SAM's coarse masks of small objects."""

import cv2
import numpy as np

from phyrpr.tools.vision.masks import box_mask, disc, iou, opened
from phyrpr.tools.vision.segmentation.outlines import snapped

SHAPE = 480, 720
ROUNDED_SQUARE = opened(box_mask(SHAPE, (284, 184, 317, 217)), 6)


def photo_of(mask):
    return cv2.GaussianBlur(np.where(mask[..., None], (235, 230, 190), (20, 140, 50)).astype(np.uint8), (0, 0), 0.8)


def test_a_small_balls_square_mask_becomes_its_disc():
    ball = disc(SHAPE, (300, 200), 16)
    assert iou(snapped(photo_of(ball), ROUNDED_SQUARE), ball) > 0.9 > iou(ROUNDED_SQUARE, ball)


def test_a_small_die_keeps_its_mask():
    assert np.array_equal(snapped(photo_of(ROUNDED_SQUARE), ROUNDED_SQUARE), ROUNDED_SQUARE)
