"""A finding carries its remedy as data, and each interface words it with its own controls."""

import json
import re
from pathlib import Path
from typing import get_args

import anyio
import pytest
from mcp import Client
from scripts import FINISH, RENDER, SMALL, SMALL_FLAGS, START, STORYBOARD, phyrpr, segments, throws

from phyrpr.agent import run
from phyrpr.agent.chat import Conversation
from phyrpr.agent.mcp_server import server_for
from phyrpr.agent.session import open_session
from phyrpr.agent.settings import load_settings
from phyrpr.agent.studio.server import STATIC
from phyrpr.agent.terminal import Screen
from phyrpr.agent.wording import REMEDIES
from phyrpr.tools.checks.findings import Remedy, remedy_for
from phyrpr.tools.checks.video.refined import unvouched
from phyrpr.tools.workspace.verdict import Check

ARROW = "40,40,150,80"
LENGTHS = {"command": "--seconds", "python": "`seconds`", "chat": "/seconds", "mcp": "open_run's seconds"}


def failing(monkeypatch, name):
    fault = Check(name=name, detail="It is wrong.", advice="Call fit_primitive with a lower pace.")
    monkeypatch.setattr("phyrpr.agent.review.measure", lambda ws, made: [fault] * (made.kind == "draft"))


def test_every_remedy_has_words_for_typing_and_on_the_page():
    on_the_page = re.findall(r"(?m)^  (\w+): \(\w*\) =>", (STATIC / "findings.js").read_text())
    assert set(get_args(Remedy)) == set(REMEDIES) == set(on_the_page)


@pytest.mark.parametrize("interface", LENGTHS)
def test_each_interface_names_its_own_controls_and_no_others(interface, photo, monkeypatch, capsys):
    async def over_mcp():
        async with Client(server_for(Path(), load_settings())) as client:
            result = await client.call_tool("make_draft", {"image": photo.name, "arrows": [ARROW], "fps": 2, **SMALL})
            return result.content[0].text

    failing(monkeypatch, "pace")
    monkeypatch.setattr("phyrpr.agent.autopilot.PACES", {"pace": ()})
    if interface == "mcp":
        monkeypatch.setattr("phyrpr.agent.mcp_server.ANSWER_WITHIN", 600)
        said = anyio.run(over_mcp)
    elif interface == "command":
        command = ["run", "--image", photo, "--arrow", ARROW, "--fps", 2, *SMALL_FLAGS]
        said = phyrpr(*command).output
        (finding,) = json.loads(phyrpr(*command, "--json").stdout)["findings"]
        assert finding["remedy"] == "slow_down" and finding["advice"] in said
    else:
        outcome = run(image=photo, arrows=[ARROW], fps=2, **SMALL)
        (finding,) = outcome.findings
        assert finding.remedy == "slow_down"
        said = str(finding)
    if interface == "chat":
        with open_session(outcome.run, load_settings()) as session:
            Conversation(session, Screen(session.ws)).answer("/arrow 40,40,140,80")
        said = capsys.readouterr().out
    assert [name for name, control in LENGTHS.items() if control in said] == [interface]
    assert "lower pace" not in said


def test_no_other_attempt_is_advised_for_a_video_that_nothing_could_judge():
    (fault,) = unvouched([Check(name="path", status="unchecked")])
    assert remedy_for(fault.model_copy(update={"artifact": "refined-1"})) is None
    assert remedy_for(Check(name="path", artifact="refined-1")) == "refine_again"


def test_a_run_with_no_arrow_is_not_told_to_move_one(gemini, photo, monkeypatch):
    failing(monkeypatch, "law")
    gemini.director += [STORYBOARD + segments("keyframe-1", START) + throws() + RENDER, FINISH]
    (finding,) = run("Throw it.", image=photo, fps=2, **SMALL).findings
    assert (finding.remedy, finding.advice) == ("reword", "Say what should be different in `prompt`.")
