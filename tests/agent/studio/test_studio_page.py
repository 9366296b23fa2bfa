"""The studio's editor as a user meets it, in Chromium."""

# ruff: noqa: F811
import shutil
import zipfile

import numpy as np
import pytest
from browser import MARKUP, chromium, page  # noqa: F401
from editor import Editor, editor, near, redness  # noqa: F401
from pictures import ball_at, disc, red_centre
from playwright.sync_api import expect
from studios import serving

from phyrpr.agent.record.run_folder import locked, open_run
from phyrpr.tools.motion.plan import Fixed
from phyrpr.tools.render.video import read_video
from phyrpr.tools.vision.images import encode
from phyrpr.tools.workspace.artifacts import Keyframe

HEAD = "Head of the arrow on object1"


def test_from_a_photo_to_a_draft_and_back_through_its_versions(editor, page, tmp_path):
    editor.drag((40, 40), (150, 80), let_go=False)
    expect(page.locator(".ghost")).to_be_visible()
    page.wait_for_function(
        "x => document.querySelector('.ghost .edge').getBoundingClientRect().x > x", arg=editor.on_screen((134, 0))[0]
    )
    assert not list(editor.folder.glob("media/*.mp4"))
    page.mouse.up()
    assert editor.end() == near(150, 80)
    editor.drag(HEAD, (120, 30))
    page.keyboard.press("Control+z")
    assert editor.end() == near(150, 80)
    editor.button("Redo").click()
    assert editor.end() == near(120, 30)

    editor.choose("Versions")
    page.get_by_role("button", name="draft-1").click()
    expect(page.locator("#compared b")).to_have_text(["draft-2", "draft-1"])
    with page.expect_response("**/bring-back"):
        editor.button("Bring back draft-1").click()
    assert editor.end() == near(150, 80)

    editor.choose("Trace")
    page.locator("#turn-1 > summary").click()
    page.locator("#turn-1 summary", has_text="render_coarse").click()
    expect(page.locator("#turn-1 details[open] img")).to_be_visible()
    expect(page.locator("#turn-1 > summary .time")).to_be_visible()

    with page.expect_download() as download:
        editor.button("Download").click()
    assert red_centre(list(read_video(download.value.path()))[-1][1]) == near(150, 80)
    editor.button("Refine…").click()
    expect(page.locator("#refine-command")).to_have_text("phyrpr refine .")
    page.keyboard.press("Escape")
    editor.button("Export…").click()
    expect(page.locator("#exporting")).to_contain_text("1 s at 16 fps become 5 s at 16 fps")
    with page.expect_download() as exported:
        editor.button("Time-to-Move").click()
    assert "motion_signal.mp4" in zipfile.ZipFile(exported.value.path()).namelist()
    with page.expect_popup() as report:
        page.get_by_role("link", name="Report").click()
    report.value.get_by_label("Frame").press("End")
    assert (report.value.inner_text(".clock"), report.value.evaluate("origin")) == ("1.00 s", "null")


def test_the_timeline_and_the_handles_say_when_how_large_and_which_way_round(editor, page):
    editor.drag((40, 40), (140, 40))
    editor.drafted()
    editor.type("Head at", 0.4)
    editor.drafted()
    second = page.locator("#ruler").bounding_box()["width"]
    editor.pull("Delay of object1", (0.25 * second, 0))
    editor.pull("Head time of object1", (0.1 * second, 0))
    assert [state.t for state in editor.drafted().layers[0].states] == pytest.approx([0.25, 0.75], abs=0.01)
    frames = editor.frames()
    assert (red_centre(frames[4]), red_centre(frames[8])) == (near(40, 40), near(90, 40))

    editor.drag("New bend of the arrow on object1", (90, 90))
    editor.pull("Bend 1 time of object1", (0.125 * second, 0))
    assert red_centre(editor.frames()[10]) == near(90, 90)

    arm = editor.middle_of("End size of object1") - editor.on_screen((140, 40))
    editor.pull("End size of object1", arm / 2)
    editor.drag("End turn of object1", (180, 40))
    end = editor.drafted().layers[0].states[-1]
    assert (end.s, end.r) == (pytest.approx(1.5, abs=0.05), pytest.approx(90, abs=3))
    assert redness(editor.frames()[-1]).sum() == pytest.approx(np.pi * 21**2, rel=0.12)

    editor.drag(HEAD, (235, 40))
    assert editor.drafted().layers[0].states[-1].x > 1.2 and not redness(editor.frames()[-1]).any()
    assert editor.middle_of(HEAD)[0] < (stage := page.locator("#stage").bounding_box())["x"] + stage["width"]


def test_the_pivot_and_the_horizon_are_dragged(editor):
    editor.drag((40, 40), (80, 80))
    editor.drafted()
    editor.label("Motion of object1").select_option("hinge")
    editor.drag("Pivot of object1", (40, 80))
    assert editor.drafted().layers[0].warp.pivot == pytest.approx((40 / 192, 80 / 128), abs=0.01)
    assert editor.end() == near(80, 80)

    editor.label("Motion of object1").select_option("linear")
    editor.label("Seen").select_option("ground")
    editor.drafted()
    editor.drag("Horizon line", (8, -64))
    assert editor.drafted().scene.horizon == pytest.approx(-0.5, abs=0.01)
    assert redness(editor.frames()[-1]).sum() > 1.5 * np.pi * 14**2


def test_the_length_rate_camera_shape_and_crop_can_be_changed_after_a_draft(editor, page):
    editor.drag((40, 40), (100, 40))
    editor.type("Length", 2)
    editor.type("Frame rate", 4)
    assert editor.drafted().seconds == 2 and len(editor.frames()) == 9
    editor.label("Camera").select_option("in")
    editor.type("Zoom", 1.5)
    assert editor.drafted().camera[-1].zoom == 1.5 and editor.end() == near(102, 28)
    editor.button("Undo").click()
    editor.label("Camera").select_option("")

    editor.label("Shape").select_option("1:1")
    zoom = 156 / 128
    frames = editor.frames()
    assert frames[0].shape[:2] == (156, 156)
    assert red_centre(frames[-1]) - red_centre(frames[0]) == near(60 * zoom, 0)
    editor.choose("Crop")
    editor.pull("The crop's middle", (-200, 0))
    assert editor.end() == near(100 * zoom, 40 * zoom)
    editor.button("Undo").click()
    assert np.array_equal(editor.frames()[-1], frames[-1])


def test_every_object_has_a_row_and_a_role(page, tmp_path):
    (photo := tmp_path / "two.png").write_bytes(encode(ball_at((40, 40), (100, 40))))

    def has_balls_at(*places):
        return all(redness(editor.frames()[-1])[disc(place, 10)].all() for place in places)

    with serving() as studio:
        editor = Editor(page, studio, photo)
        editor.drag((40, 40), (160, 40))
        assert editor.drafted().layer("other1").loose and not has_balls_at((100, 40), (160, 40))
        editor.label("Role of other1").select_option("fixed")
        assert isinstance(editor.drafted().layer("other1").motion, Fixed) and has_balls_at((100, 40))
        editor.label("Role of other1").select_option("front")
        assert editor.drafted().layer("object1").behind and has_balls_at((100, 40), (160, 40))
        editor.label("Role of other1").select_option("behind")
        assert not editor.drafted().layer("object1").behind and editor.drafted().names == ["object1"]
        for _ in range(3):
            editor.button("Undo").click()
        editor.button("Dismiss other1").click()
        editor.drag(HEAD, (150, 40))
        assert editor.drafted().names == ["object1"] and has_balls_at((100, 40), (150, 40))

        editor.drag((100, 40), (100, 90))
        assert editor.drafted().layer("object2").states[-1].y == pytest.approx(90 / 128, abs=0.02)


def test_a_box_and_a_brush_make_the_mask_that_moves(editor, page):
    held = []
    page.route("**/box", lambda route: held.append(route))
    editor.choose("Box")
    editor.drag((24, 24), (56, 56))
    editor.choose("Add")
    editor.drag((40, 50), (40, 75))
    # The stroke was made before the box had given its object.
    held[0].continue_()
    editor.choose("Cut")
    editor.drag((20, 28), (60, 28))
    editor.choose("Move")
    editor.settle()
    editor.drag((40, 42), (140, 42))
    editor.drafted()
    moved = list(read_video(editor.folder / "mask.mp4"))[-1][1][..., 0] > 127
    assert moved[42, 140] and moved[72, 140] and not moved[27, 140]


def test_the_keyboard_alone_selects_draws_times_and_deletes(editor, page):
    page.locator("#stage").focus()
    for key in ["Shift+ArrowLeft"] * 6 + ["Shift+ArrowUp"] * 4 + ["Enter"]:
        page.keyboard.press(key)
    editor.button("Add an arrow to object1").press("Enter")
    expect(editor.label(HEAD)).to_be_focused()
    assert editor.end() == near(88, 40)
    with page.expect_response("**/arrow"):
        page.keyboard.press("Shift+ArrowRight")
    assert editor.end() == near(97.6, 40)
    with page.expect_response("**/arrow"):
        editor.label("Tail time of object1").press("Shift+ArrowRight")
    assert editor.drafted().layers[0].start.t == 0.5
    editor.label(HEAD).press("Delete")
    expect(page.locator("#no-video")).to_be_visible()
    expect(editor.button("Download")).to_be_hidden()
    for key in ["Space", *["Shift+ArrowDown"] * 5, "Space"]:
        page.locator("#stage").press(key)
    assert editor.end() == near(40, 72)


def test_a_refused_change_says_why_and_the_page_shows_what_is_saved(editor, page):
    editor.drag((40, 40), (150, 80))
    before = editor.drafted()
    page.route(
        "**/{arrow,options,forget}", lambda route: route.fulfill(status=500, json={"message": route.request.url})
    )
    for menu, choice, action in [("Motion of object1", "bounce", "arrow"), ("Seen", "side", "options")]:
        editor.label(menu).select_option(choice)
        expect(page.locator("#alert")).to_contain_text(action)
        expect(editor.label(menu)).to_have_value("")
    editor.button("Remove object1").click()
    expect(page.locator("#alert")).to_contain_text("forget")
    page.unroute_all()
    with locked(editor.folder):
        editor.button("Undo").click()
        expect(page.locator("#alert")).to_contain_text("Another process")
        editor.button("Close").click()
        editor.drag(HEAD, (120, 30))
        expect(page.locator("#activity")).to_contain_text("waiting for a command")
        editor.button("Stop").click()
        expect(editor.button("Download")).to_be_disabled()
        editor.button("Drop the change").click()
    assert editor.drafted() == before


def test_the_list_of_runs_is_searched_and_keeps_its_place(page, drafted, tmp_path):
    for number in range(50):
        (folder := tmp_path / "runs" / f"take{number}").mkdir(parents=True)
        shutil.copy(drafted / "run.json", folder)
    shutil.copytree(drafted, tmp_path / "runs/my ball")
    (tmp_path / "notes.png").write_text("not a picture")
    with serving() as studio:
        editor = Editor(page, studio)
        page.set_input_files("#file", tmp_path / "notes.png")
        expect(page.locator("#alert")).to_contain_text("notes.png is not an image")
        editor.button("Close").click()
        editor.button("Show more").dblclick()
        expect(page.locator("#runs a").nth(47)).to_be_attached()
        assert len(set(names := page.locator("#runs b").all_inner_texts())) == len(names)
        page.locator("#runs a").nth(40).scroll_into_view_if_needed()
        scroll = page.evaluate("scrollY")
        page.locator("#runs a").nth(40).click()
        expect(page.locator("#alert")).to_be_visible()
        page.go_back()
        page.wait_for_function("y => y > 0 && Math.abs(scrollY - y) < 2", arg=scroll)
        editor.label("Search the runs").fill("ball")
        expect(page.locator("#runs b")).to_have_text(["my ball"])
        page.locator("#runs a").click()
        editor.type("Name of this run", f"Red {MARKUP} floor")
        expect(page).to_have_title(f"Red {MARKUP} floor · PhyRPR studio")
        page.go_back()
        editor.label("Search the runs").fill("floor red")
        expect(page.locator("#runs b")).to_have_text([f"Red {MARKUP} floor"])
        page.locator("#runs a").click()
        expect(page.locator("#screen video")).to_be_visible()
        assert editor.end() == near(150, 80)


def test_a_run_is_found_by_the_name_of_its_photo(editor, page):
    page.go_back()
    for words, count in [("apple", 0), ("BALL", 1)]:
        editor.label("Search the runs").fill(words)
        expect(page.locator("#runs a")).to_have_count(count)


def test_a_crop_through_an_object_clips_nothing_for_good(editor):
    editor.drag((46, 40), (106, 40))
    editor.drafted()
    editor.choose("Crop")
    editor.drag("The crop's top left corner", (39, 26))
    assert redness(editor.frames()[0])[:, 0].any()
    editor.label("Shape").select_option("16:9")
    last = editor.frames()[-1]
    zoom = last.shape[1] / 192
    assert redness(last).sum() == pytest.approx(np.pi * (14 * zoom) ** 2, rel=0.12)
    assert not redness(last)[:, : round(70 * zoom)].any()


def test_objects_and_roles_come_back_with_the_photos_shape(page, tmp_path):
    (photo := tmp_path / "two.png").write_bytes(encode(ball_at((40, 40), (170, 90))))
    with serving() as studio:
        editor = Editor(page, studio, photo)
        editor.drag((40, 40), (70, 40))
        editor.drafted()
        page.mouse.click(*editor.on_screen((170, 90)))
        editor.label("Role of object2").select_option("fixed")
        editor.drafted()
        editor.label("Shape").select_option("9:16")
        assert editor.drafted().names == ["object1"]
        expect(page.locator("#objects .outside")).to_contain_text("object2")
        editor.label("Shape").select_option("own")
        assert isinstance(editor.drafted().layer("object2").motion, Fixed)
        expect(editor.label("Role of object2")).to_have_value("fixed")


def test_a_missing_photo_is_named_and_cut_from_the_whole_one_again(editor, page):
    def lose(*names):
        for name in (*names, "first_frame.png"):
            (editor.folder / name).unlink()
        page.reload()
        expect(page.locator("#trouble")).to_contain_text("is missing")
        editor.button("Repair").click()

    editor.drag((40, 40), (150, 80))
    editor.drafted()
    frame = open_run(editor.folder).need(Keyframe)
    lose(frame.image)
    expect(page.get_by_label("Draft video")).to_be_visible()
    assert editor.end() == near(150, 80) and (editor.folder / frame.image).exists()
    lose(frame.image, frame.source)
    expect(page.locator("#trouble")).to_contain_text("Start a new run")
