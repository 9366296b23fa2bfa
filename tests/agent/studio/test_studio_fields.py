"""The studio's fields, menus and small buttons, in Chromium."""

# ruff: noqa: F811
import base64
import zipfile

import numpy as np
import pytest
from browser import chromium, page  # noqa: F401
from editor import Editor, editor, near, redness  # noqa: F401
from pictures import ball_at, disc, red_centre
from playwright.sync_api import expect
from studios import serving

from phyrpr.agent.record.run_folder import open_run
from phyrpr.tools.render.video import read_video
from phyrpr.tools.vision.images import encode
from phyrpr.tools.workspace.artifacts import Draft

HAND_OVER = """([kind, data]) => {
  const files = new DataTransfer();
  files.items.add(new File([Uint8Array.from(atob(data), (one) => one.charCodeAt(0))], "ball.png"));
  dispatchEvent(kind === "drop" ? new DragEvent(kind, { dataTransfer: files }) : new ClipboardEvent(kind, { clipboardData: files }));
}"""  # noqa: E501


def test_the_arrows_fields_set_its_end_pose_and_times(editor, page):
    editor.drag((40, 40), (140, 40))
    editor.drafted()
    for label, value in [("End size", 50), ("End turn", 45)]:
        page.get_by_role("spinbutton", name=label, exact=True).fill(str(value))
        page.keyboard.press("Enter")
        end = editor.drafted().layers[0].states[-1]
    assert (end.s, end.r) == pytest.approx((0.5, 45))
    assert redness(editor.frames()[-1]).sum() == pytest.approx(np.pi * 7**2, rel=0.2)

    editor.drag("New bend of the arrow on object1", (90, 90))
    editor.drafted()
    editor.label("Face its way").check()
    assert editor.drafted().layers[0].motion.facing == pytest.approx(45, abs=2)
    editor.button("Pause at Bend 1").click()
    for label, seconds in [("Head at", 1), ("Bend 2 at", 0.75), ("Bend 1 at", 0.25)]:
        editor.drafted()
        editor.type(label, seconds)
    frames = editor.frames()
    assert (red_centre(frames[5]), red_centre(frames[11])) == (near(90, 90), near(90, 90))
    editor.button("Auto timing").click()
    assert red_centre(editor.frames()[4]) != near(90, 90)

    editor.button("Delete arrow").click()
    expect(page.locator("#no-video")).to_be_visible()
    editor.button("Remove object1").click()
    expect(page.locator("#objects")).not_to_contain_text("object1")


def test_the_menus_say_what_is_struck_and_what_is_in_front(page, tmp_path):
    (photo := tmp_path / "two.png").write_bytes(encode(ball_at((40, 40), (100, 40))))

    def stays():
        return all(redness(frame)[disc((100, 40), 10)].all() for frame in editor.frames())

    with serving() as studio:
        editor = Editor(page, studio, photo)
        editor.drag((40, 40), (160, 40))
        editor.drafted()
        editor.label("In its way").select_option("false")
        assert stays() and editor.end() == near(130, 40)
        editor.label("Depth").select_option("behind")
        assert editor.drafted().layer("object1").behind
        editor.label("Depth").select_option("")
        editor.drafted()
        editor.label("In its way").select_option("true")
        editor.drafted()
        editor.label("Role of other1").select_option("loose")
        assert editor.drafted().layer("other1").loose and not stays()


def test_the_camera_pans_and_follows_and_the_size_is_typed(editor, page):
    editor.drag((40, 40), (100, 40))
    editor.drafted()
    editor.label("Camera").select_option("left")
    assert editor.drafted().camera[-1].x < 0.5 and editor.end()[0] == pytest.approx(130, abs=2)
    editor.label("Camera").select_option("follow object1")
    assert editor.drafted().camera[0].follow == "object1" and editor.end()[0] == pytest.approx(96, abs=4)
    for side, pixels in [("Width", 160), ("Height", 96)]:
        editor.type(side, pixels)
        editor.drafted()
    assert editor.frames()[0].shape[:2] == (96, 160)

    page.locator("#ruler").click(position={"x": page.locator("#ruler").bounding_box()["width"] / 2, "y": 4})
    expect(page.locator("#screen .clock")).to_have_text("0.50 s")
    editor.button("Export…").click()
    with page.expect_download() as exported:
        editor.button("Wan-Move").click()
    assert any(name.endswith("tracks.npy") for name in zipfile.ZipFile(exported.value.path()).namelist())


def test_a_wide_brush_paints_wide_and_a_missing_file_is_repaired(editor, page):
    editor.choose("Add")
    page.get_by_role("slider", name="Brush").fill("0.1")
    editor.drag((40, 40), (40, 80))
    editor.choose("Move")
    editor.settle()
    editor.drag((40, 42), (140, 42))
    editor.drafted()
    assert list(read_video(editor.folder / "mask.mp4"))[-1][1][75, 149, 0] > 127

    for name in (tracks := open_run(editor.folder).need(Draft).tracks, "tracks.csv"):
        (editor.folder / name).unlink()
    page.reload()
    expect(page.locator("#trouble")).to_contain_text("is missing")
    editor.button("Repair").click()
    assert editor.drafted() and (editor.folder / tracks).exists()


def test_a_run_starts_from_a_dropped_pasted_or_chosen_photo_or_the_example(page, photo):
    def choose():
        with page.expect_file_chooser() as chooser:
            editor.button("Choose a photo").click()
        chooser.value.set_files(photo)

    data, widths = base64.b64encode(photo.read_bytes()).decode(), []
    with serving() as studio:
        editor = Editor(page, studio)
        for start in (
            lambda: page.evaluate(HAND_OVER, ["drop", data]),
            lambda: page.evaluate(HAND_OVER, ["paste", data]),
            choose,
            editor.button("Try an example").click,
        ):
            start()
            expect(page.locator("#photo")).to_be_visible()
            widths.append(open_run(editor.folder).get("keyframe-1").photo[0])
            page.get_by_role("link", name="All runs").click()
            expect(page.locator("#runs a")).to_have_count(len(widths))
    assert widths == [192, 192, 192, 832]
