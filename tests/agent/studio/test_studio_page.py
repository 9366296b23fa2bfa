"""The studio as a user meets it, in Chromium."""

# ruff: noqa: F811
import threading
import zipfile

import pytest
from browser import MARKUP, chromium, page  # noqa: F401
from gemini import call, says
from pictures import box_around, red_centre
from playwright.sync_api import expect
from studios import serving

from phyrpr.agent.record.trace import Said
from phyrpr.tools.render.video import read_video


def upload(page, studio, photo):
    page.goto(studio.url)
    expect(page.get_by_text("up to 50 MB")).to_be_visible()
    page.set_input_files("#file", photo)
    expect(page.locator("#stage img")).to_be_visible()


def on_screen(page, x, y):
    box = page.locator("#stage svg").bounding_box()
    return box["x"] + x / 192 * box["width"], box["y"] + y / 128 * box["height"]


def drag(page, start, end):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=3)
    page.mouse.up()


def where_it_ends(page, video):
    """In the file that Download gives, once `video` is on show."""
    expect(page.locator(f".player[data-id={video}] video")).to_be_visible()
    expect(page.locator("#working")).to_be_hidden()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    return red_centre(list(read_video(download.value.path()))[-1][1])


def test_from_a_photo_to_a_draft_with_the_mouse(page, photo, tmp_path):
    with serving() as studio:
        (tmp_path / "notes.png").write_text("not a picture")
        page.goto(studio.url)
        expect(page.get_by_text("up to 50 MB")).to_be_visible()
        page.set_input_files("#file", tmp_path / "notes.png")
        expect(page.locator("#alert")).to_contain_text("notes.png")
        upload(page, studio, photo)

        page.mouse.click(*on_screen(page, 40, 40))
        expect(page.locator(".mask")).to_have_count(1)
        page.reload()
        expect(page.locator(".mask")).to_have_count(1)
        drag(page, (40, 40), (150, 80))
        assert where_it_ends(page, "draft-1") == pytest.approx((150, 80), abs=1.5)
        expect(page.locator("#trace")).to_contain_text("render_coarse")
        drag(page, (150, 80), (120, 30))
        assert where_it_ends(page, "draft-2") == pytest.approx((120, 30), abs=1.5)
        page.get_by_role("button", name="Undo").click()
        assert where_it_ends(page, "draft-1") == pytest.approx((150, 80), abs=1.5)

        page.get_by_label("Motion of object1").select_option("drifting")
        expect(page.locator(".player[data-id=draft-3] video")).to_be_visible()
        page.get_by_role("link", name="New and earlier runs").click()
        page.locator("#runs a").click()
        expect(page.get_by_label("Motion of object1")).to_have_value("drifting")
        page.get_by_role("button", name="Refine…").click()
        expect(page.locator("#refining")).to_contain_text("phyrpr refine runs")
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Export…").click()
        with page.expect_download() as exported:
            page.get_by_role("button", name="Time-to-Move").click()
        assert "motion_signal.mp4" in zipfile.ZipFile(exported.value.path()).namelist()
        with page.expect_popup() as report:
            page.get_by_role("link", name="Report").click()
        report.value.get_by_label("Frame").press("End")
        assert (report.value.inner_text(".clock"), report.value.evaluate("origin")) == ("1.00 s", "null")


def test_the_keyboard_alone_selects_draws_and_deletes(page, photo):
    with serving() as studio:
        upload(page, studio, photo)
        page.locator("#stage svg").focus()
        for key in ["Shift+ArrowLeft"] * 6 + ["Shift+ArrowUp"] * 4 + ["Enter"]:
            page.keyboard.press(key)
        page.get_by_role("button", name="Add arrow").press("Enter")
        expect(page.get_by_label("Head of the arrow")).to_be_focused()
        assert where_it_ends(page, "draft-1") == pytest.approx((88, 40), abs=2)
        page.get_by_label("Head of the arrow").press("Shift+ArrowRight")
        assert where_it_ends(page, "draft-2") == pytest.approx((97.6, 40), abs=2)
        page.get_by_label("Head of the arrow").press("Delete")
        expect(page.locator(".arrow")).to_have_count(0)
        expect(page.locator("#trouble")).to_contain_text("before your change")


def test_a_chat_outlives_a_reload_and_asks_before_refining(page, photo, gemini, tiny_wan, monkeypatch):
    monkeypatch.setenv("PHYRPR_VIDEO_MODEL", str(tiny_wan))
    reloaded = threading.Event()
    states, falls = [{"t": 0, "description": "A ball."}], [{"t": 1, "x": 700, "y": 400}]
    gemini.director += [
        says(MARKUP)
        + call("write_storyboard", states=states, objects=["<i>ball"], view="top")
        + call("segment", keyframe="keyframe-1", objects=[{"name": "<i>ball", "box": box_around((40, 40))}])
        + call("fit_primitive", motions=[{"object": "<i>ball", "milestones": falls}])
        + call("render_coarse"),
        lambda handler, body: reloaded.wait(90) and call("refine_video"),
        says("It stays a draft."),
    ]
    with serving() as studio:
        upload(page, studio, photo)
        page.get_by_label("Message").fill(f"Move it. {MARKUP}")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Draft video")).to_be_visible()
        page.get_by_label("Message").fill("half a thought")
        page.reload()
        expect(page.locator("#working")).to_be_visible()
        expect(page.get_by_label("Message")).to_have_value("half a thought")
        reloaded.set()
        page.get_by_role("button", name="Not now").click()
        expect(page.get_by_role("log")).to_contain_text("It stays a draft.")
        expect(page.locator(".user")).to_have_text(f"Move it. {MARKUP}")
        expect(page.locator("#trace")).to_contain_text(MARKUP)
        assert page.locator("img[src=x], b:text-is('bold'), #objects i").count() == 0

        page.get_by_role("button", name="Refine…").click()
        page.locator("#refining .primary").click()
        expect(page.get_by_label("Refined video")).to_be_visible()
        expect(page.get_by_label("Draft video")).to_be_visible()


def test_stop_ends_a_turn_and_resume_goes_on_with_it(page, gemini):
    stopped = threading.Event()
    storyboard = call("write_storyboard", states=[{"t": 0, "description": "A ball."}], objects=["ball"], view="top")
    gemini.director += [lambda handler, body: stopped.wait(90) and storyboard, *[says("Which colour?")] * 2]
    with serving() as studio:
        page.goto(studio.url)
        page.get_by_label("Describe a scene").fill("A ball rolls.")
        page.keyboard.press("Enter")
        expect(page.locator("#activity")).to_have_text("thinking")
        (worker,) = studio.runs.workers.values()
        for piece in ("Let me ", "<b>think"):
            worker.session.trace.emit(Said(text=piece))
        expect(page.get_by_role("log")).to_contain_text("Let me <b>think")
        with page.expect_response("**/stop"):
            page.get_by_role("button", name="Stop").click()
        stopped.set()
        expect(page.locator("#trouble")).to_contain_text("stopped")
        page.get_by_role("button", name="Resume").click()
        expect(page.get_by_role("log")).to_contain_text("Which colour?")
