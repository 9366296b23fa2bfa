"""What goes along with a clicked object. The boxes are given; the outlines are the real SAM's."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage import data

from phyrpr.tools.vision.images import open_photo
from phyrpr.tools.vision.masks import bounding_box, disc, iou
from phyrpr.tools.vision.segmentation.detector import Detection, detect
from phyrpr.tools.vision.segmentation.outlines import outlined
from phyrpr.tools.vision.segmentation.sam import Encoded, encode_image
from phyrpr.tools.vision.segmentation.whole_object import _overrules, confidence_of, known_at, object_at
from phyrpr.tools.workspace.services import Services

SHAPE = (320, 480)


def slab(left, top, right, bottom):
    return cv2.rectangle(np.zeros(SHAPE, np.uint8), (left, top), (right, bottom), 1, cv2.FILLED) > 0


RIDER, WALKER = slab(110, 70, 140, 190), slab(201, 130, 231, 260)
MOUNT = (slab(50, 150, 200, 205) | slab(50, 200, 70, 260) | slab(180, 200, 200, 260)) & ~RIDER
BASKET, LOAD = slab(320, 190, 430, 260), disc(SHAPE, (375, 195), 50) & ~slab(320, 190, 430, 260)
PICTURE = np.random.default_rng(0).normal((150, 180, 140), 4, (*SHAPE, 3)).astype(np.uint8)
for part, colour in [
    (MOUNT, 70),
    (RIDER, (200, 40, 40)),
    (WALKER, (40, 60, 200)),
    (BASKET, 240),
    (LOAD, (150, 70, 30)),
]:
    PICTURE[part] = colour


def seen_as(mount, rider="person"):
    plain = encode_image(PICTURE, Services.segmenter)
    encoded, labelled = Encoded(plain.picture, plain.segmenter, plain.features), [(mount, MOUNT), (rider, RIDER)]
    vars(encoded)["detections"] = [
        Detection(label, 0.99, bounding_box(mask)) for label, mask in [*labelled, (rider, WALKER)]
    ]
    return encoded


@pytest.mark.parametrize("click", [(125, 100), (80, 180)], ids=["the rider", "the horse"])
def test_a_rider_and_horse_go_together_and_one_who_stands_by_stays(click):
    mask = object_at(encoded := seen_as("horse"), click)
    assert iou(mask, RIDER | MOUNT) > 0.9
    assert confidence_of(encoded, mask) == 1 > confidence_of(encoded, mask & slab(0, 0, 125, 320))


@pytest.mark.parametrize("click", [(125, 100), (80, 180)], ids=["the bag", "the bicycle"])
def test_luggage_goes_with_its_mount_and_a_bag_on_the_ground_stays(click):
    assert iou(object_at(seen_as("bicycle", "suitcase"), click), RIDER | MOUNT) > 0.9


def test_a_sitter_leaves_the_bench_and_a_horse_can_be_left_out():
    assert iou(object_at(seen_as("bench"), (125, 100)), RIDER) > 0.9
    assert iou(object_at(seen_as("horse"), (125, 100), exclude=[(80, 180)]), RIDER) > 0.9


def test_ground_that_the_detector_half_takes_for_a_thing_is_not_what_moves():
    vars(encoded := seen_as("horse"))["detections"] = [Detection("toilet", 0.8, (0, 0, 480, 320))]
    assert known_at(encoded, (260, 40)) is None


def test_a_lid_in_a_sink_moves_alone():
    picture = np.full((320, 480, 3), (120, 90, 60), np.uint8)
    picture[40:290, 50:430] = 215
    lid = cv2.circle(np.zeros(picture.shape[:2], np.uint8), (200, 150), 16, 1, -1) > 0
    picture[lid] = (190, 180, 225)
    vars(encoded := encode_image(picture, Services.segmenter))["detections"] = [
        Detection("sink", 0.99, (50, 40, 430, 290))
    ]
    assert iou(object_at(encoded, (200, 150)), lid) > 0.8


def test_an_unknown_thing_takes_its_load():
    assert iou(object_at(seen_as("horse"), (375, 235)), BASKET | LOAD) > 0.9


def test_the_detector_boxes_a_ball_at_any_shape_of_picture():
    photo = open_photo(Path(__file__).parents[3] / "examples/ball.jpg")
    wide, tall = (detect(np.ascontiguousarray(part))[0].box for part in (photo, photo[:, :320]))
    assert wide == pytest.approx(tall, abs=6)
    assert wide[3] - wide[1] == pytest.approx(90, rel=0.15)


def test_a_crisp_name_tag_does_not_overrule_its_doubtfully_outlined_person():
    encoded = encode_image(data.astronaut(), Services.segmenter)
    person = replace(known_at(encoded, (225, 120)), confidence=0.3)
    tag = outlined(encoded, (275, 330, 335, 385)).mask
    helmet = outlined(encoded, (280, 345, 505, 512)).mask
    assert (_overrules(encoded, tag, person), _overrules(encoded, helmet, person)) == (False, True)
