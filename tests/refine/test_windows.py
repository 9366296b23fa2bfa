"""Long clips in overlapping windows, with engines whose faults are known."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from phyrpr_refine import RefineError
from phyrpr_refine.windows import Window, join_window, refine_windows, split_windows


def scene(frames):
    """A bright square that crosses a textured ground."""
    draft = np.repeat(np.random.default_rng(0).integers(70, 150, (1, 16, 16, 3), np.uint8), frames, 0)
    mask = np.zeros(draft.shape[:3], bool)
    for index in range(frames):
        mask[index, 4:8, index % 12 : index % 12 + 4] = True
    draft[mask] = 200
    return draft, mask


def refined(draft, mask, engine, max_frames=17):
    def draft_of(window):
        return draft[window.start : window.stop], mask[window.start : window.stop]

    return np.concatenate(list(refine_windows(split_windows(len(draft), max_frames, 4), draft_of, engine)))


@given(st.integers(1, 2000), st.sampled_from([1, 4, 8]), st.integers(0, 2), st.integers(3, 30))
def test_the_fewest_windows_that_a_model_can_make_cover_the_clip_once(frames, stride, shared, latents):
    overlap = shared * stride + 1
    max_frames = latents * stride + 1
    windows = split_windows(frames, max_frames, stride, overlap)
    covered = [index for window in windows for index in range(window.start, window.start + window.final)]
    lengths = [window.frames for window in windows]
    assert covered == list(range(frames)) and max(lengths) <= max_frames
    assert all(one.stop - following.start == overlap < following.frames for one, following in pairwise(windows))
    assert all(length % stride == 1 % stride for length in lengths[:-1]) and (lengths[-1] - frames) % stride == 0
    assert max(lengths) - min(lengths) < 2 * stride
    assert len(windows) == 1 or (len(windows) - 1) * (max_frames - overlap) + overlap < frames


@pytest.mark.parametrize("arguments", [(0, 81, 4), (99, 81, 4, 0), (99, 81, 4, 4), (99, 81, 4, 81), (99, 5, 4)])
def test_what_cannot_be_split_is_refused(arguments):
    with pytest.raises(RefineError):
        split_windows(*arguments)


@given(st.integers(1, 80))
def test_a_faithful_engine_gives_back_the_draft(frames):
    draft, mask = scene(frames)
    assert np.array_equal(refined(draft, mask, lambda draft, mask: draft), draft)


def test_each_window_starts_from_the_last_frames_before_it_and_is_held_to_its_own_draft():
    draft, mask = scene(41)
    sent = []

    def signing(draft, mask):
        sent.append(draft)
        return np.where(mask[..., None], np.uint8(len(sent)), draft)

    refined(draft, mask, signing)
    for number, window in enumerate(split_windows(41, 17, 4)[1:], 1):
        assert set(sent[number][:5][mask[window.start :][:5]].flat) == {number}
        assert np.array_equal(sent[number][5:], draft[window.start + 5 : window.stop])


@settings(max_examples=15)
@example(12, 12, 1.1)
@example(-12, -12, 0.9)
@given(st.integers(-12, 12), st.integers(-12, 12), st.floats(0.9, 1.1))
def test_colour_neither_drifts_nor_jumps_however_many_windows_there_are(shift, drift, gain):
    draft, mask = scene(161)

    def drifting(given, mask):
        """It keeps the ground of its first frame, but for a shift at once and a drift over the window."""
        shares = np.linspace(0, 1, len(given))[:, None, None, None]
        ground = np.where(mask[:1, ..., None], draft[0, :1], given[:1]) * gain**shares + shift + drift * shares
        return np.where(mask[..., None], given, ground.round().clip(0, 255).astype(np.uint8))

    error = (refined(draft, mask, drifting).astype(int) - draft)[:, 8:].mean((1, 2, 3))
    assert np.abs(error[17:]).max() < 7 and np.abs(np.diff(error)).max() < 3


def test_a_change_of_light_that_is_planned_is_kept():
    draft, mask = scene(41)
    dusk = (draft * np.linspace(1, 0.3, 41)[:, None, None, None]).astype(np.uint8)
    assert np.abs(refined(dusk, mask | True, lambda draft, mask: draft + 9)[17:].astype(int) - dusk[17:]).max() <= 1


def test_a_shadow_that_only_the_draft_has_changes_no_colour():
    clean, mask = scene(41)
    shaded = clean.copy()
    shaded[:, 13:] //= 2
    clip = refined(shaded, mask, lambda given, mask: np.concatenate([given[:, :13], clean[: len(given), 13:]], 1))
    assert np.array_equal(clip, clean)


def test_contrast_does_not_build_up():
    draft, mask = scene(321)

    def harsher(given, mask):
        gains = np.linspace(1, 1.15, len(given))[:, None, None, None]
        ground = (110 + gains * (given[:1, 8:] - 110.0)).round().clip(0, 255).astype(np.uint8)
        return np.concatenate([given[:, :8], ground], 1)

    draft[:, :8] = 200
    mask[:, :8] = True
    assert refined(draft, mask, harsher)[-1, 8:].std() < 1.15 * draft[-1, 8:].std()


def test_details_that_differ_between_windows_are_faded():
    draft, mask = scene(29)
    grains = iter(np.random.default_rng(1).integers(-20, 21, (2, 16, 16, 3)))
    clip = refined(draft, mask, lambda given, mask: (draft[:17] + next(grains)).astype(np.uint8))[:, 8:].astype(int)
    assert np.abs(np.diff(clip, axis=0)).mean((1, 2, 3)).max() < np.abs(clip[-1] - clip[0]).mean() / 4


def test_a_single_window_is_untouched_and_a_short_one_is_refused():
    draft, mask = scene(9)
    assert np.array_equal(refined(draft, mask, lambda draft, mask: draft // 2), draft // 2)
    with pytest.raises(RefineError, match="came back as"):
        join_window(Window(0, 9, 5), draft[:5], draft, mask, None)


def test_no_window_is_drafted_before_the_last_one_is_handed_over():
    drafted = []
    clip = refine_windows(
        split_windows(481, 81, 4), lambda window: drafted.append(window) or scene(window.frames), lambda draft, _: draft
    )
    assert [len(drafted) for _ in clip] == [1, 2, 3, 4, 5, 6, 7]
