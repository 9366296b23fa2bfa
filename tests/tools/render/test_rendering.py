"""The compositor, on plans written by hand."""

import csv
import io
import json
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import SIZE, backdrop, disc
from plain_renderer import plain_frame

from phyrpr.tools.errors import InputError
from phyrpr.tools.motion import Plan, read_plan, solve
from phyrpr.tools.motion.tracks import Contact
from phyrpr.tools.render.compositor import render_frames
from phyrpr.tools.render.tracks import tracks_csv
from phyrpr.tools.render.video import encode_video, read_video
from phyrpr.tools.vision.images import encode

SIDE = 48
PATCH = {"size": (SIDE / SIZE[0], SIDE / SIZE[1])}
RED, GREEN = (200, 30, 30), (20, 160, 40)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, centre = tmp_path_factory.mktemp("plan"), (SIDE / 2, SIDE / 2)

    def round_cutout(colours):
        return np.dstack([colours, cv2.GaussianBlur(255 * disc(centre, 20, (SIDE, SIDE)).astype(np.uint8), (3, 3), 0)])

    mottled = cv2.resize(np.random.default_rng(0).integers(0, 255, (6, 6, 3), np.uint8), (SIDE, SIDE))
    spotted = np.full((SIDE, SIDE, 3), RED, np.uint8)
    spotted[disc(centre, 5, (SIDE, SIDE))] = GREEN
    spotted[disc((15, 15), 2.2, (SIDE, SIDE))] = 255
    post = np.zeros(SIZE[::-1], np.uint8)
    post[:, 90:104] = 255
    pictures = {
        "background": backdrop(),
        "mottled": round_cutout(mottled),
        "spotted": round_cutout(spotted),
        "shadow": 255 - cv2.GaussianBlur(110 * disc(centre, 15, (SIDE, SIDE)).astype(np.uint8), (13, 13), 0),
        "post": cv2.GaussianBlur(post, (9, 9), 0),
    }
    for name, picture in pictures.items():
        (folder / f"{name}.png").write_bytes(encode(picture))
    return folder


def layer(name, start, end=None, image="mottled.png", **more):
    states = [{"t": 0, **start}, {"t": 1, **(end or start)}]
    motion = {"kind": "fitted", "states": states, "primitives": ["linear"]}
    return {"name": name, "appearances": [{"image": image, **PATCH}], "motion": motion, "shutter": 0} | more


def solved(*layers, **more):
    aspect, backgrounds = SIZE[0] / SIZE[1], [{"image": "background.png"}]
    return solve(Plan(**{"seconds": 1, "aspect": aspect, "backgrounds": backgrounds, "layers": layers} | more))


def frame_at(solution, folder, t, size=SIZE):
    return next(render_frames(solution, folder, size, np.array([t])))


def middle_of(mask):
    return np.argwhere(mask).mean(0)[::-1] + 0.5


places = st.floats(-0.2, 1.2)
states = st.fixed_dictionaries(
    {"x": places, "y": places, "s": st.floats(0.5, 3), "r": st.floats(-400, 400), "alpha": st.floats(0, 1)}
)
cameras = st.fixed_dictionaries({"t": st.just(0), "x": st.floats(0.3, 0.7), "zoom": st.floats(1, 2)})


@settings(max_examples=30)
@given(st.lists(st.tuples(states, st.booleans()), min_size=1, max_size=4), st.lists(cameras, max_size=1))
def test_frames_match_the_plain_renderer(folder, things, camera):
    shadow = {"cast": {"image": "shadow.png", "anchor": (0.3, 0.3), **PATCH}, "turns": False}
    layers = [
        layer(f"thing{n}", state, **({"behind": ["post.png"]} if hidden else {"shadow": shadow}))
        for n, (state, hidden) in enumerate(things)
    ]
    solution = solved(*layers, camera=camera)
    (picture, mask), (plain, cover) = frame_at(solution, folder, 0.5), plain_frame(solution, folder, SIZE, 0.5)
    assert abs(picture - plain).mean() < 0.7
    assert np.percentile(abs(picture - plain), 99.9) < 12
    assert (mask[cover > 0.55] == 255).all() and not mask[cover < 0.45].any()


@pytest.mark.parametrize("end", [{"x": 1.9, "y": 0.5}, {"x": -0.6, "y": 1.3, "r": 500}, {"x": 0.2, "y": 0.5, "r": 900}])
def test_blur_is_the_mean_over_the_shutter(folder, end):
    solution = solved(layer("thing", {"x": 0.2, "y": 0.5}, end, shutter=0.04))
    plain, sharp = (plain_frame(solution, folder, SIZE, 0.25, exposures)[0] for exposures in (24, 1))
    assert abs(frame_at(solution, folder, 0.25)[0] - plain).mean() < 0.3 * abs(sharp - plain).mean()


def test_frames_may_be_kept_and_do_not_depend_on_the_frame_rate(folder):
    solution = solved(layer("ball", {"x": 0.2, "y": 0.3}, {"x": 0.8, "y": 0.6}, ball=True, shutter=0.02))
    kept = list(render_frames(solution, folder, SIZE, np.arange(21) / 16))
    for number in (0, 7, 20):
        assert all(map(np.array_equal, kept[number], frame_at(solution, folder, number / 16)))


def test_labels_number_the_layers_with_the_front_one_on_top(folder):
    solution = solved(layer("back", {"x": 0.45, "y": 0.5}), layer("front", {"x": 0.55, "y": 0.5}))
    _, labels = next(render_frames(solution, folder, SIZE, np.zeros(1), labels=True))
    assert labels[64, [10, 72, 96, 120]].tolist() == [0, 1, 2, 2]


@pytest.mark.parametrize("size", [SIZE, (96, 64), (400, 260)])
def test_tracks_say_where_the_object_is_drawn(folder, size):
    camera = [{"t": 0}, {"t": 1, "x": 0.6, "zoom": 1.4}]
    solution, times = solved(layer("a", {"x": 0.3, "y": 0.4}, {"x": 0.7, "y": 0.6}), camera=camera), np.arange(5) / 4
    rows = csv.DictReader(io.StringIO(tracks_csv(solution, size, times)))
    for row, (_, mask) in zip(rows, render_frames(solution, folder, size, times), strict=True):
        assert middle_of(mask) == pytest.approx((float(row["x"]), float(row["y"])), abs=0.3)


def test_a_ball_rolls_without_slipping_and_its_highlight_stays(folder):
    turn = 0.7
    solution = solved(
        layer("b", {"x": 0.25, "y": 0.5}, {"x": 0.25 + turn * 24 / SIZE[0], "y": 0.5}, "spotted.png", ball=True)
    )
    picture, mask = frame_at(solution, folder, 1)
    red, green, _ = picture.astype(int).transpose(2, 0, 1)
    assert middle_of((green > red) & (mask > 0) & (red < 120)) - middle_of(mask) == pytest.approx(
        (20 * np.sin(turn), 0), abs=1.5
    )
    inner = cv2.erode(mask, np.ones((5, 5))) > 0
    assert middle_of(inner & (picture.min(-1) > 150)) - middle_of(mask) == pytest.approx((-9, -9), abs=1)


def test_a_squash_keeps_area_and_stays_on_the_floor(folder):
    outline = [(20 / SIZE[1] * np.cos(a), 20 / SIZE[1] * np.sin(a)) for a in np.arange(24) * np.pi / 12]
    still = solved(layer("ball", {"x": 0.5, "y": 0.5}, squash=0.3, outline=outline))
    solution = replace(still, contacts=(Contact(0.5, "ball", None, (0, -1), 2),))
    round_, flat, after = (frame_at(solution, folder, t)[1] for t in (0, 0.5, 0.61))
    (_, top, _, height), (_, flat_top, _, flat_height) = cv2.boundingRect(round_), cv2.boundingRect(flat)
    assert flat_height == pytest.approx(0.7 * height, abs=1)
    assert flat_top + flat_height == pytest.approx(top + height, abs=1)
    assert flat.sum() == pytest.approx(round_.sum(), rel=0.03)
    assert cv2.boundingRect(after)[3] > height


def test_a_cutout_saved_without_alpha_or_left_empty_is_drawn_as_it_is(folder):
    (folder / "opaque.png").write_bytes(encode(np.full((8, 8, 3), RED, np.uint8)))
    (folder / "empty.png").write_bytes(encode(np.zeros((8, 8, 4), np.uint8)))
    moving = {"x": 0.2, "y": 0.5}, {"x": 0.5, "y": 0.5}
    layers = [layer(name, *moving, f"{name}.png", ball=True, shadow={}) for name in ("opaque", "empty")]
    picture, _ = frame_at(solved(*layers, scene={"view": "side"}), folder, 1)
    assert picture[64, 96] == pytest.approx(RED, abs=3)


def test_a_plan_cannot_name_a_picture_outside_its_folder(folder):
    with pytest.raises(InputError, match="outside"):
        frame_at(solved(layer("thing", {"x": 0.5, "y": 0.5}, behind=["../post.png"])), folder, 0)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("appearances", [{"image": "a.png", **PATCH}] * 2, "the times must increase"),
        ("visible", (3, 1), "it starts at"),
    ],
)
def test_times_out_of_order_are_named(field, value, message):
    plan = solved(layer("thing", {"x": 0.5, "y": 0.5})).plan.model_dump()
    plan["layers"][0][field] = value
    with pytest.raises(InputError, match=rf"layers\.0\.{field}: {message}"):
        read_plan(json.dumps(plan).encode())


def test_colours_survive_the_video_file(tmp_path):
    colours = [RED, GREEN, (30, 60, 220), (255, 255, 255), (0, 0, 0)]
    (tmp_path / "v.mp4").write_bytes(encode_video([np.full((32, 48, 3), c, np.uint8) for c in colours], (48, 32), 10))
    times, frames = zip(*read_video(tmp_path / "v.mp4"), strict=True)
    assert times == pytest.approx(np.arange(5) / 10)
    assert abs(np.array(frames)[:, 16, 24] - colours).max() <= 3


def test_a_phone_video_is_read_upright(tmp_path):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    with av.open(tmp_path / "phone.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=10, width=64, height=32)
        stream.set_display_rotation(-90)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(stored, format="rgb24")), *stream.encode()])
    [(_, frame)] = read_video(tmp_path / "phone.mp4")
    assert frame.shape == (64, 32, 3)
    assert middle_of(frame[..., 0] > 128) == pytest.approx((24, 8), abs=1)
