"""No edit is lost, and each gesture does what it looks like, in Chromium."""

# ruff: noqa: F811
import base64
import random
import re
from contextlib import nullcontext

import numpy as np
import pytest
from browser import chromium, page  # noqa: F401
from editor import Editor, editor, near  # noqa: F401
from pictures import ball_at
from playwright.sync_api import expect
from studios import SMALL, serving

from phyrpr.agent.record.run_folder import locked, open_run
from phyrpr.agent.studio.pending import arrows_by_owner, current_marks
from phyrpr.tools.vision.images import encode

QUICK = SMALL.model_copy(update={"fps": 2, "seconds": 3, "view": "top"})


@pytest.fixture
def two(page, tmp_path):
    """Two balls, each with an arrow."""
    (photo := tmp_path / "two.png").write_bytes(encode(ball_at((40, 24), (40, 84))))
    with serving(QUICK) as studio:
        editor = Editor(page, studio, photo)
        for y in (24, 84):
            editor.drag((40, y), (140, y))
            editor.drafted()
        yield editor


def stored(editor):
    ws = current_marks(open_run(editor.folder))
    return ws, arrows_by_owner(ws)


def test_bars_are_delayed_in_full_and_quick_edits_all_stand(two, page):
    for name in ("object1", "object2"):
        two.label(f"Delay of {name}").press("Shift+ArrowRight")
    expect(page.locator("#screen")).to_have_attribute("data-id", re.compile("draft"))
    two.drafted()
    assert [arrow.at[0] for arrow in stored(two)[1].values()] == [0.5, 0.5]

    two.pull("Delay of object1", (page.locator("#ruler").bounding_box()["width"] / 3, 0))
    assert [state.t for state in two.drafted().layer("object1").states][-2:] == pytest.approx([1.5, 3], abs=0.02)

    held = []
    page.route("**/options", lambda route: held.append(route))
    two.type("Length", 6)
    two.label("Motion of object2").select_option("linear")
    held[0].continue_()
    two.drafted()
    arrow = stored(two)[1]["object2"]
    assert (arrow.motion, arrow.at[0]) == ("linear", 1)


def test_removing_an_object_ends_its_shot_and_leaves_the_others_colours(two, page):
    colour = page.get_attribute(".mask[data-owner=object2]", "color")
    two.label("Camera").select_option("follow object1")
    two.button("Remove object1").click()
    assert two.drafted().camera == [] and two.label("Camera").input_value() == ""
    assert page.get_attribute(".mask[data-owner=object2]", "color") == colour

    mask = stored(two)[0].masks.files["object2"]
    page.keyboard.press("Escape")
    two.choose("Add")
    two.drag((150, 20), (170, 20))
    two.drafted()
    assert [file == mask for file in stored(two)[0].masks.files.values()] == [True, False]


def test_a_second_drag_draws_a_new_arrow_and_the_horizon_is_dragged_by_its_line(editor, page):
    editor.drag((40, 40), (150, 80))
    editor.drafted()
    editor.drag((40, 40), (120, 30))
    assert editor.end() == near(120, 30)

    editor.button("Across the ground").click()
    editor.drafted()
    page.mouse.move(editor.on_screen((170, 0))[0], editor.middle_of("Horizon line")[1])
    page.mouse.down()
    page.mouse.move(*editor.on_screen((170, 34)), steps=2)
    page.mouse.up()
    assert editor.drafted().scene.horizon == pytest.approx(34 / 128, abs=0.02)
    expect(page.locator("#guesses")).to_contain_text("ends above the horizon")


def test_a_refusal_outlasts_the_next_edit_and_a_restart_replaces_the_page(page, photo):
    with serving(QUICK) as studio:
        editor = Editor(page, studio, photo)
        page.route("**/options", lambda route: route.fulfill(status=400, json={"message": "Refused."}), times=1)
        editor.label("Seen").select_option("side")
        expect(page.locator("#alert")).to_contain_text("Refused.")
        editor.type("Frame rate", 4)
        editor.settle()
        expect(page.locator("#alert")).to_contain_text("Refused.")
    expect(page.locator("#gone")).to_contain_text("not answering")
    with serving(QUICK, port=int(studio.url.rpartition(":")[2])):
        expect(page.locator("#gone")).to_contain_text("new at each start")
        assert page.is_hidden("#work") and page.is_hidden("#working")


ACT = """([label, action, value]) => {
  const control = document.querySelector(`[aria-label="${label}"]`);
  if (action === "key") return void control.dispatchEvent(new KeyboardEvent("keydown", { key: value, bubbles: true }));
  control.value = value;
  control.dispatchEvent(new Event("change", { bubbles: true }));
}"""
SHOWN = """() => Object.fromEntries([...document.querySelectorAll("#work :is(select, [type=number], [role=slider])")]
  .map((control) => [control.ariaLabel, control.value ?? control.ariaValueNow]))"""
BALLS = ("object1", "object2")


def as_the_page_should_show(editor):
    ws, arrows = stored(editor)
    values = {"Length": ws.options.seconds, "Frame rate": ws.options.fps}
    for name, arrow in arrows.items():
        values |= {f"Motion of {name}": arrow.motion or "", f"Delay of {name}": arrow.at[0]}
    return values


def random_edit(page, chance, wanted):
    """Makes one, faster than a hand could, and changes `wanted` to what it should come to."""
    name = chance.choice(BALLS)
    match chance.choice(["nudge", "nudge", "motion", "length", "rate"]):
        case "nudge":
            label = f"Delay of {name}"
            forward = wanted[label] < 0.1 or (wanted[label] < 0.3 and chance.random() < 0.5)
            page.evaluate(ACT, [label, "key", "ArrowRight" if forward else "ArrowLeft"])
            wanted[label] += 0.05 if forward else -0.05
            return
        case "motion":
            label, value = f"Motion of {name}", chance.choice(["", "linear", "path"])
        case "rate":
            label, value = "Frame rate", chance.choice([1, 2, 3])
        case _:
            label, value = "Length", chance.choice([2, 3, 4])
            for name in BALLS:
                wanted[f"Delay of {name}"] *= value / wanted["Length"]
    page.evaluate(ACT, [label, "set", value])
    wanted[label] = value


def test_hundreds_of_random_edits_undos_and_reloads_leave_the_page_showing_what_is_stored(two, page):
    def settled():
        expect(page.locator("#screen")).to_have_attribute("data-id", re.compile("draft"))
        two.drafted()
        values = as_the_page_should_show(two)
        page.wait_for_function(
            f"(values) => Object.entries(values).every(([label, value]) => {{ const shown = ({SHOWN})()[label]; "
            "return shown == value || Math.abs(shown - value) < 0.006; })",
            arg=values,
        )
        return values

    def check():
        assert settled() == {label: pytest.approx(value, abs=0.01) for label, value in wanted.items()}

    def stay(dialog):
        asked.append(dialog.type)
        dialog.dismiss()

    asked = []
    page.on("dialog", stay)
    chance = random.Random(0)
    for name in BALLS:
        two.label(f"Head time of {name}").press("Shift+ArrowLeft")
    wanted = settled()
    for burst in range(6):
        # Some race with drafts. The others have their drafts held back, which is far quicker.
        with locked(two.folder) if burst % 3 else nullcontext():
            for _ in range(45 if burst % 3 else 15):
                random_edit(page, chance, wanted)
            if burst % 2 == 0:
                page.evaluate("location.reload()")
            expect(page.locator("#stage.waiting")).to_have_count(0)
        check()
        if burst % 3 == 1:
            page.reload()
            for keys in ["Control+z", "Control+z", "Control+Shift+z", "Control+Shift+z"]:
                settled()
                page.keyboard.press(keys)
            check()
    assert set(asked) == {"beforeunload"}


def test_a_goal_and_a_topple_show_their_events_and_offer_only_what_applies(page, tmp_path):
    picture = ball_at((30, 60), (90, 60), radius=10)
    (photo := tmp_path / "two.png").write_bytes(encode(picture))
    with serving(QUICK) as studio:
        editor = Editor(page, studio, photo)
        editor.drag((30, 60), (90, 60))
        editor.drafted()
        editor.type("Head at", 1)
        editor.drafted()
        editor.button("Set a goal").click()
        editor.drafted()
        editor.drag("Goal of what object1 hits", (150, 40))
        editor.drafted()
        expect(page.locator("#events li")).to_contain_text(["object1 touches other1", "rests at 78% across"])
        expect(page.locator("#events .badge.passed")).to_have_count(2)
        expect(page.locator("#objects .event")).to_have_count(2)
        assert editor.label("Head at").count() == editor.label("In its way").count() == 0

        editor.label("Motion of object1").select_option("hold")
        editor.settle()
        assert stored(editor)[1]["object1"].goal is None and page.is_hidden("#alert")

        picture = ball_at()
        picture[58:108, 60:72] = (210, 40, 30)
        photo.write_bytes(encode(picture))
        editor = Editor(page, studio, photo)
        editor.drag((66, 70), (120, 90))
        editor.settle()
        editor.label("Motion of object1").select_option("topple")
        editor.label("Seen").select_option("")
        editor.drafted()
        expect(page.locator("#events li")).to_contain_text(["object1 topples"])
        assert editor.end()[1] > 95


DROP = """([data, x, y]) => {
  const files = new DataTransfer();
  files.items.add(new File([Uint8Array.from(atob(data), (one) => one.charCodeAt(0))], "coin.png"));
  const where = { dataTransfer: files, clientX: x, clientY: y, bubbles: true };
  document.querySelector("#photo").dispatchEvent(new DragEvent("drop", where));
}"""


def test_a_cutout_is_dropped_on_the_photo_and_snow_is_added_from_the_menu(editor, page):
    cutout = np.full((20, 20, 4), (0, 0, 255, 255), np.uint8)
    page.evaluate(DROP, [base64.b64encode(encode(cutout)).decode(), *editor.on_screen((70, 80))])
    editor.drafted()
    editor.drag("Head of the arrow on image1", (160, 70), let_go=False)
    expect(page.locator(".ghost image")).to_be_visible()
    page.mouse.up()
    assert editor.frames()[-1][70, 160].tolist() == pytest.approx((0, 0, 255), abs=30)

    editor.label("Add an object").select_option("snow")
    editor.drafted()
    editor.type("How many", 50)
    assert editor.drafted().layer("snow2").matter.count == 50
    assert editor.label("Motion of snow2").locator("option").all_inner_texts() == ["Particles"]
    editor.drag((40, 40), (100, 30))
    editor.drafted()
    editor.button("Remove image1").click()
    assert sorted(editor.drafted().names) == ["object1", "snow1"]


def test_an_object_shatters_with_a_ghost_and_bends_by_several_arrows(editor, page):
    editor.drag((40, 34), (120, 90))
    editor.drafted()
    editor.label("Motion of object1").select_option("shatter")
    editor.drafted()
    expect(page.locator("#events")).to_contain_text("object1 breaks")
    editor.drag("Head of the arrow on object1", (60, 30), let_go=False)
    page.wait_for_function("() => document.querySelector('.ghost .pieces')?.getAttribute('d')")
    page.mouse.up()
    editor.settle()

    editor.label("Motion of object1").select_option("bend")
    editor.settle()
    editor.button("Hold or pull another point").click()
    editor.drafted()
    held = stored(editor)[1]["object1, point 2"].points[0]
    assert editor.drafted().layer("object1").warp.pins[0] == pytest.approx(held)
    editor.type("Frame rate", 4)
    assert editor.drafted() and len(stored(editor)[1]) == 2


def test_the_other_reading_of_a_guess_is_one_click_away(editor, page):
    editor.drag((36, 40), (51, 40))
    editor.drafted()
    assert ":" not in page.inner_text("#remarks")
    editor.button("Swing it").click()
    editor.settle()
    assert stored(editor)[1]["object1"].motion == "pendulum"
