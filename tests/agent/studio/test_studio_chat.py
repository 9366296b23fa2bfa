"""The studio with a model: its chat, its faults and its refiners, in Chromium."""

# ruff: noqa: F811
import threading

import pytest
from browser import MARKUP, chromium, page  # noqa: F401
from comfyui import ComfyUI
from editor import Editor
from gemini import call, errs, fails, says
from omni import films, frozen
from pictures import box_around
from playwright.sync_api import expect
from scripts import events
from studios import SMALL, serving

from phyrpr.agent.llm import clients
from phyrpr.agent.record.run_folder import locked, open_run
from phyrpr.agent.record.trace import TurnStarted, read_trace, total_cost
from phyrpr.agent.wording import money
from phyrpr.tools.workspace.artifacts import Refined

STORYBOARD = call("write_storyboard", states=[{"t": 0, "description": "A ball."}], objects=["ball"], view="top")


@pytest.fixture
def quick_omni(gemini, monkeypatch):
    monkeypatch.delenv("PHYRPR_REFINE")
    monkeypatch.setattr("phyrpr.agent.llm.omni.POLL_SECONDS", 0.01)
    monkeypatch.setattr("phyrpr.tools.refiners.omni.SIZE", (320, 180))


def stops_half_way(frames):
    return [frames[min(number, len(frames) // 2)] for number in range(len(frames))]


def say(editor, text):
    editor.choose("Chat")
    editor.label("Message").fill(text)
    editor.page.keyboard.press("Enter")


def test_a_chat_outlives_a_reload_and_asks_before_refining(page, photo, gemini, tiny_wan):
    reloaded = threading.Event()
    states, falls = [{"t": 0, "description": "A ball."}], [{"t": 1, "x": 700, "y": 400}]
    gemini.director += [
        says(MARKUP)
        + call("write_storyboard", states=states, objects=["<i>ball"], view="top")
        + call("segment", keyframe="keyframe-1", objects=[{"name": "<i>ball", "box": box_around((40, 40))}])
        + call("fit_primitive", motions=[{"object": "<i>ball", "milestones": falls}])
        + call("render_coarse"),
        lambda handler, body: reloaded.wait(90) and call("refine_video"),
        says("It stays a **draft**. ![x](x) [y](y)"),
    ]
    with serving(video_model=str(tiny_wan)) as studio:
        editor = Editor(page, studio, photo)
        say(editor, f"Move it. {MARKUP}")
        expect(page.get_by_label("Draft video")).to_be_visible()
        editor.label("Message").fill("half a thought")
        page.reload()
        expect(page.locator("#working")).to_be_visible()
        expect(editor.label("Message")).to_have_value("half a thought")
        reloaded.set()
        editor.button("Not now").click()
        expect(page.get_by_role("log").locator("strong")).to_have_text("draft")
        expect(page.locator(".user")).to_have_text(f"Move it. {MARKUP}")
        editor.choose("Trace")
        expect(page.locator("#trace")).to_contain_text(MARKUP)
        assert page.locator("img[src=x], #messages a, b:text-is('bold'), #objects i").count() == 0

        editor.choose("Edit")
        editor.type("Length", 1.5)
        assert editor.drafted().seconds == 1.5 and editor.end() == pytest.approx((134, 51), abs=2)


def test_each_kind_of_fault_can_be_resumed_and_a_hang_stopped(page, gemini, monkeypatch):
    monkeypatch.setattr(clients, "WAITS", ())
    over = threading.Event()

    def hangs(handler, body):
        over.wait(90)

    def resumed(button="Resume"):
        gemini.director.append(says(answer := f"Answer {len(gemini.requests)}."))
        editor.button(button).click()
        expect(page.get_by_role("log")).to_contain_text(answer)
        editor.settle()
        expect(page.locator("#trouble")).to_be_hidden()

    with serving(budget=0.001) as studio:
        editor = Editor(page, studio)
        gemini.director.append(STORYBOARD)
        editor.label("Describe a scene").fill("A ball rolls.")
        page.keyboard.press("Enter")
        expect(page.locator("#trouble")).to_contain_text("budget is spent")
        resumed("Resume, with $0.001 more")

        (worker,) = studio.runs.workers.values()
        for fault, cause in [
            (fails(429), "rate-limited"),
            (fails(500), "failed"),
            (fails(401), "key"),
            (hangs, "in time"),
        ]:
            worker.settings = worker.settings.model_copy(update={"timeout": 0.5 if fault is hangs else 90, "budget": 3})
            gemini.director.append(fault)
            say(editor, f"Again, though {cause}.")
            expect(page.locator("#trouble")).to_contain_text(cause)
            worker.settings = worker.settings.model_copy(update={"timeout": 90})
            resumed()

        monkeypatch.setattr(clients, "WAITS", (100,))
        for fault, shown, words in [(hangs, "#activity", "waiting for"), (fails(503), "#retrying", "again in 100 s")]:
            gemini.director.append(fault)
            say(editor, "Once more.")
            expect(page.locator(shown)).to_contain_text(words)
            expect(page.locator(shown)).to_be_visible()
            editor.button("Stop").click()
            expect(page.locator("#trouble")).to_contain_text("stopped", timeout=30_000)
            resumed()
        over.set()


def test_words_wait_for_a_command_and_come_back_if_they_are_stopped(page, photo, gemini):
    gemini.director.append(says("Heard."))
    with serving() as studio:
        editor = Editor(page, studio, photo)
        with locked(editor.folder):
            say(editor, "Roll it.")
            expect(page.locator("#activity")).to_contain_text("waiting for a command")
            editor.button("Stop").click()
            expect(editor.label("Message")).to_have_value("Roll it.")
            editor.button("Send").click()
            expect(page.locator("#activity")).to_contain_text("waiting for a command")
        expect(page.get_by_role("log")).to_contain_text("Heard.")
        editor.settle()
        assert [turn.text for turn in events(editor.folder, TurnStarted)] == ["Roll it."]
        assert editor.label("Message").input_value() == "" and page.is_hidden("#trouble")


def test_refine_offers_each_refiner_and_a_rejected_attempt_can_be_kept(page, photo, gemini, tiny_wan, quick_omni):
    gemini.refiner += [films(frozen)] * 4
    with serving(SMALL.model_copy(update={"fps": 4, "seconds": 3}), video_model=str(tiny_wan), budget=0.3) as studio:
        editor = Editor(page, studio, photo)
        editor.drag((40, 40), (150, 80))
        editor.drafted()
        editor.button("Refine…").click()
        expect(page.locator(".offer")).to_contain_text(["free", "about $"])
        page.get_by_role("radio", name="Gemini Omni").check()
        editor.button("Refine").click()
        editor.button("See it anyway").click()
        expect(page.locator("#compared figure > p > .badge:first-of-type")).to_have_text(["passed", "failed"])
        expect(page.get_by_role("button", name="despite its faults")).to_be_visible()
        page.keyboard.press("Escape")
        with page.expect_response("**/bring-back"):
            editor.button("Keep attempt 1").click()
        expect(page.get_by_label("Refined video")).to_be_visible()
        refined = open_run(editor.folder).need(Refined)
        assert refined.preset == "omni"
        assert (editor.folder / "video.mp4").read_bytes() == (editor.folder / refined.video).read_bytes()


def test_the_best_attempt_is_kept_in_one_click_though_it_was_not_the_last(page, photo, gemini, quick_omni):
    gemini.refiner += [films(stops_half_way), *[films(frozen)] * 3]
    with serving(SMALL.model_copy(update={"fps": 4, "seconds": 3}), budget=0.6) as studio:
        editor = Editor(page, studio, photo)
        editor.drag((40, 40), (150, 80))
        editor.drafted()
        editor.button("Refine…").click()
        editor.button("Refine").click()
        expect(page.locator("#attempts li")).to_contain_text(["Attempt 1, the best", "Attempt 2, adherence"])
        expect(page.locator("#video-title")).to_have_text("Best attempt, rejected")
        editor.button("Keep the best attempt").click()
        expect(page.locator("#video-title")).to_have_text("Refined video")
        editor.settle()
        expect(editor.button("Keep the best attempt")).to_be_hidden()
        best = open_run(editor.folder).get("refined-1", Refined)
        assert (editor.folder / "video.mp4").read_bytes() == (editor.folder / best.video).read_bytes()


def test_a_refined_video_is_largest_with_each_attempt_and_the_total_and_is_never_lost(page, photo, gemini, quick_omni):
    gemini.refiner += [films(frozen), films()]
    page.set_viewport_size({"width": 1280, "height": 800})
    with serving(SMALL.model_copy(update={"fps": 4, "seconds": 3})) as studio:
        editor = Editor(page, studio, photo)
        editor.drag((40, 40), (150, 80))
        editor.drafted()
        editor.button("Refine…").click()
        page.get_by_role("radio", name="Gemini Omni").check()
        editor.button("Refine").click()
        expect(page.locator("#attempts li > .badge:first-child")).to_have_text(["failed", "passed"])
        editor.settle()
        total = money(total_cost(read_trace(editor.folder)))
        expect(page.locator("#attempts")).to_contain_text(f"2 attempts to refine this draft, {total} in all")
        expect(page.locator("#attempts li").last).to_contain_text("adherence")
        assert "Asking" not in page.inner_text("#result") and "min_sigma" not in page.inner_text("#result")
        video, marked = page.get_by_label("Refined video").bounding_box(), page.locator("#photo").bounding_box()
        assert video["height"] > max(450, marked["height"]) and video["y"] + video["height"] < 800
        assert page.is_hidden("#screen .measured")

        file = editor.folder / open_run(editor.folder).need(Refined).video
        paid_for = file.read_bytes()
        for lost in (file, editor.folder / "video.mp4"):
            lost.unlink()
        page.reload()
        editor.button("Repair").click()
        expect(page.get_by_label("Refined video")).to_be_visible()
        editor.settle()
        assert (editor.folder / "video.mp4").read_bytes() == paid_for

        editor.choose("Versions")
        page.get_by_role("button", name="draft-1").first.click()
        editor.button("Bring back draft-1").click()
        editor.choose("Chat")
        expect(page.get_by_role("log")).to_contain_text("draft-1 was brought back")
        assert '<dt>Outcome</dt><dd><span class="badge draft">' in (editor.folder / "report.html").read_text()


def test_the_chat_says_that_the_image_model_has_no_credit(page, gemini):
    gemini.director += [STORYBOARD + call("generate_image", description="A ball."), says("I could not draw it.")]
    gemini.painter.append(errs("payment_required"))
    with serving() as studio:
        Editor(page, studio).label("Describe a scene").fill("A ball rolls.")
        page.keyboard.press("Enter")
        expect(page.get_by_role("log")).to_contain_text("there is no credit left")


def test_a_long_draft_with_no_refiner_gets_a_command_and_a_field_for_comfyui(page, photo, monkeypatch):
    monkeypatch.setenv("PHYRPR_COMFYUI_KEY", "for-another-server")
    with ComfyUI() as comfy, serving(SMALL.model_copy(update={"fps": 4, "seconds": 6})) as studio:
        editor = Editor(page, studio, photo)
        editor.drag((40, 40), (150, 80))
        editor.drafted()
        editor.button("Refine…").click()
        expect(page.locator("#refine-command")).to_have_text("phyrpr refine .")
        vaes, comfy.models["VAELoader"] = comfy.models["VAELoader"], []
        for address, said in [("ftp://127.0.0.1", "not a ComfyUI's address"), (comfy.url, "lacks part of")]:
            editor.type("Or use your own ComfyUI, at", address)
            expect(page.locator("#comfyui .note")).to_contain_text(said)
        comfy.models["VAELoader"] = vaes
        editor.button("Connect").click()
        expect(page.get_by_role("radio", name="ComfyUI")).to_be_checked()
        editor.button("Refine").click()
        expect(page.get_by_label("Refined video")).to_be_visible()
        assert comfy.workflows and studio.runs.settings.comfyui_key is None
