"""The chat, through a real pseudo-terminal."""

import json
import os
import signal
import sys
import threading
import webbrowser
from functools import partial
from pathlib import Path

import faithful
import pytest
from gemini import call, draws, says
from pictures import backdrop, red_centre
from scripts import RENDER, SMALL_FLAGS, START, STORYBOARD, events, segments, throws
from typer.testing import CliRunner

from phyrpr.agent.chat import split_image
from phyrpr.agent.cli import app
from phyrpr.agent.record.trace import Noted, ToolCalled
from phyrpr.agent.request import Request
from phyrpr.agent.session import open_session
from phyrpr.agent.settings import load_settings
from phyrpr.tools.errors import InputError
from phyrpr.tools.render.video import read_video

needs_a_terminal = pytest.mark.skipif(os.name == "nt", reason="pexpect needs a POSIX terminal")


class Chat:
    def __init__(self, *arguments):
        import pexpect

        environment = os.environ | {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1"}
        environment.pop("NO_COLOR", None)
        command = [faithful.__file__, "chat", *map(str, arguments)]
        # A suite that is started in the background ignores Ctrl-C, and so would its children.
        heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        self.terminal = pexpect.spawn(
            sys.executable, command, env=environment, encoding="utf-8", timeout=240, preexec_fn=heed_ctrl_c
        )
        self.terminal.setwinsize(40, 200)
        self.greeting = self.until_asked()

    def until_asked(self):
        """All that is printed before the next prompt, which turns bracketed paste on."""
        self.terminal.expect_exact("\x1b[?2004h")
        return self.terminal.before

    def say(self, line):
        self.terminal.send(line + "\r")
        return self.until_asked()

    def quit(self):
        self.terminal.send("/quit\r")
        self.terminal.read()
        assert self.terminal.wait() == 0


def landing(folder):
    return red_centre(list(read_video(folder / "coarse.mp4"))[-1][1])[0]


@needs_a_terminal
def test_a_conversation_from_photo_to_refinement(gemini, photo, tiny_wan, tmp_path, monkeypatch):
    monkeypatch.setenv("PHYRPR_VIDEO_MODEL", str(tiny_wan))
    dropped, folder = photo.rename(tmp_path / "my ball.png"), tmp_path / "r"
    chat = Chat("--out", folder, *SMALL_FLAGS)
    assert "/undo" in chat.say("/help")
    gemini.eraser += [draws(backdrop())]

    gemini.director += [STORYBOARD + segments("keyframe-1", START) + throws(780) + RENDER, says("There it goes.")]
    shown = chat.say(f"'{dropped}' throw the ball")
    assert shown.count("There it goes.") == 1 and "\u2580" in shown and "media/coarse-" in shown
    assert landing(folder) == pytest.approx(150, abs=2)

    gemini.director += [throws(500) + RENDER, says("Shorter.")]
    paid_pictures = len(gemini.asked("eraser"))
    chat.say("not so far")
    assert landing(folder) == pytest.approx(96, abs=2) and len(gemini.asked("eraser")) == paid_pictures
    assert [event.call.name for event in events(folder, ToolCalled)].count("segment") == 1
    assert "Undone" in chat.say("/undo") and landing(folder) == pytest.approx(150, abs=2)
    assert "ballistic" in chat.say("/plan") and "fit_primitive" in chat.say("/trace") and "in all" in chat.say("/cost")

    asked, released = threading.Event(), threading.Event()
    gemini.director += [lambda handler, body: (asked.set(), released.wait(60), None)[-1]]
    chat.terminal.send("think for a long time\r")
    assert asked.wait(60)
    chat.terminal.sendintr()
    assert "Stopped" in chat.until_asked()
    released.set()

    gemini.director += [call("refine_video"), says("As you wish."), call("refine_video"), says("Refined.")]
    assert "passes" in chat.say("now refine it")
    chat.say("too slow today")
    assert "too slow today" in json.dumps(gemini.asked("director")[-1]["input"][-1])
    chat.say("well, refine it")
    assert "Refined video" in chat.say("y")
    chat.quit()

    chat = Chat(folder)
    gemini.director += [says("You asked for a throw.")]
    assert "well, refine it" in chat.greeting
    chat.say("\x1b[A\x1b[A")
    told = json.dumps(gemini.asked("director")[-1]["input"])
    assert "throw the ball" in told and told.count("well, refine it") == 2
    chat.quit()


@needs_a_terminal
def test_with_no_key_arrows_still_work(photo, tmp_path):
    chat = Chat("--out", "r", *SMALL_FLAGS)
    assert "needs a photo" in chat.say("/arrow 1,2,3,4")
    assert "/arrow" in chat.say(f"{photo} drop the ball")
    assert "Draft" in chat.say("/arrow 40, 40, 150, 80") and landing(tmp_path / "r") == pytest.approx(150, abs=2)
    assert "Draft" in chat.say("/arrow 42,40,102,80") and landing(tmp_path / "r") == pytest.approx(100, abs=2)
    assert "phyrpr refine r" in chat.say("/refine")
    assert "no command /nope" in chat.say("/nope")
    chat.quit()


def piped(folder, *lines):
    return CliRunner().invoke(app, ["chat", str(folder)], input="\n".join(lines), catch_exceptions=False)


def test_undo_and_redo_are_each_reported_once(drafted):
    result = piped(drafted, "/arrow clear", "/undo", "/redo")
    assert result.stdout.count("Undone: Clear the arrows") == result.stdout.count("Redone: Clear the arrows") == 1
    assert result.stderr == ""
    assert [note.text for note in events(drafted, Noted)][-2:] == [
        "Undone: Clear the arrows",
        "Redone: Clear the arrows",
    ]


def test_a_new_director_is_read_as_the_flag_is_and_decides_the_refiner_at_once(gemini, drafted, monkeypatch):
    monkeypatch.delenv("PHYRPR_REFINE")
    assert "Refine the draft?" in piped(drafted, "/refine", "n").stdout
    shown = piped(drafted, "/model Autopilot", "/refine", "n").stdout
    assert "The director is autopilot." in shown and "It stays a draft" in shown


def test_open_shows_the_run_s_video_and_not_a_file_in_its_place(drafted, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", (opened := []).append)
    (drafted / "video.mp4").write_text("mine")
    piped(drafted, "/open", "/open report")
    assert opened == [next(drafted.glob("media/coarse-*.mp4")).as_uri(), (drafted / "report.html").as_uri()]


def test_turn_50_costs_about_what_turn_5_does(gemini, drafted, monkeypatch):
    monkeypatch.setattr("phyrpr.agent.graph.write_report", lambda folder: None)
    sizes = []
    with open_session(drafted, load_settings()) as session:
        for turn in range(50):
            gemini.director += [call("inspect", artifact="draft-1"), says(f"I looked at it again, for time {turn}.")]
            session.turn(Request("Please look at the draft once more."), "chat")
            sizes.append(len(json.dumps(gemini.requests[-1])))
    assert sizes[49] < 1.05 * sizes[4]


@pytest.mark.parametrize(
    "form", ["{}", "'{}'", '"{}"', "& '{}'", "{escaped}", "file://{url}"], ids=lambda form: form.strip("{}")
)
@pytest.mark.parametrize(("before", "after"), [("", ""), ("", "drop it"), ("it's a ball:", "now drop it")])
def test_a_dropped_path_is_found_in_each_form(tmp_path, form, before, after):
    (path := tmp_path / "Screen Shot 1.2 (ü).PNG").touch()
    escaped = str(path).replace(" ", "\\ ").replace("(", "\\(").replace(")", "\\)")
    typed = form.format(path, escaped=escaped, url=path.as_uri().removeprefix("file://"))
    assert split_image(f"{before} {typed} {after}") == (f"{before} {after}".strip(), Path(path))


def test_a_missing_path_is_named_and_plain_words_pass():
    assert split_image("make it like ball.png") == ("make it like ball.png", None)
    with pytest.raises(InputError, match=r"/no/ball\.png"):
        split_image("/no/ball.png drop it")
