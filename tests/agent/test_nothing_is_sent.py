"""With a key set and refinement off or local, no interface uploads a draft or orders a clip."""

from pathlib import Path

import anyio
import httpx
import pytest
from gemini import call, says
from mcp import Client, types
from scripts import FINISH, RENDER, SMALL, SMALL_FLAGS, START, STORYBOARD, phyrpr, segments, throws
from studios import serving
from typer.testing import CliRunner

from phyrpr.agent import refine, resume, run
from phyrpr.agent.cli import app
from phyrpr.agent.mcp_server import server_for
from phyrpr.agent.record.outcome import Interrupted
from phyrpr.agent.settings import load_settings
from phyrpr.tools.errors import InputError

DRAFT = STORYBOARD + segments("keyframe-1", START) + throws() + RENDER
EAGER = [DRAFT + call("refine_video"), FINISH]
"""A director that asks for refinement whatever it is told."""


@pytest.fixture(autouse=True)
def nothing_is_sent(gemini, monkeypatch):
    monkeypatch.delenv("PHYRPR_REFINE")
    yield
    assert not gemini.asked("refiner") and not gemini.omni.files


def stopping_at(step):
    def listener(event):
        if getattr(event, "what", "") == step:
            raise KeyboardInterrupt

    return listener


@pytest.mark.parametrize("setting", ["none", "local"])
def test_every_interface(gemini, photo, monkeypatch, setting):
    monkeypatch.setenv("PHYRPR_REFINE", setting)
    gemini.director += EAGER
    assert phyrpr("run", "It lands.", "--image", photo, *SMALL_FLAGS, "--out", "runs/r").exit_code == 0
    assert "cannot be refined here" in phyrpr("refine", "runs/r").stderr
    with pytest.raises(InputError, match="cannot be refined here"):
        refine("runs/r")
    assert resume("runs/r").status == "draft"

    gemini.director += EAGER
    Path("sheet.csv").write_text(f"prompt,image\nIt lands.,{photo}")
    assert "1 draft" in phyrpr("batch", "sheet.csv", *SMALL_FLAGS).stdout

    gemini.director += [call("refine_video"), says("It stays a draft.")]
    chat = CliRunner().invoke(app, ["chat", "runs/r"], input="/refine\nRefine it.\n")
    assert "It stays a draft, because" in chat.stdout and not gemini.director

    with serving() as studio, httpx.Client(base_url=studio.url, trust_env=False, timeout=300) as client:
        client.get(studio.address)
        assert client.get("/api/runs/r/refinement").json()["offers"] == []
        assert client.post("/api/runs/r/refine", json={"refiner": "omni"}).status_code == 400

    async def agree(context, params):
        return types.ElicitResult(action="accept", content={"approve": True})

    async def through_mcp():
        async with Client(server_for(Path(), load_settings()), elicitation_callback=agree) as client:
            await client.call_tool("open_run", {"run": "r", "prompt": "Refine it."})
            return await client.call_tool("refine_video", {})

    assert anyio.run(through_mcp).is_error


@pytest.mark.parametrize("setting", ["none", "local"])
def test_a_flag_still_holds_for_the_commands_that_follow(gemini, photo, monkeypatch, setting):
    gemini.director += EAGER
    with pytest.raises(Interrupted):
        run("It lands.", image=photo, **SMALL, refine=setting, out="r", on_event=stopping_at("render_coarse"))
    monkeypatch.setenv("PHYRPR_REFINE", "auto")
    assert resume("r").status == "draft"
    assert phyrpr("refine", "r").exit_code == 2
    assert "turns refinement off" in phyrpr("refine", "r", "--preset", "none").stderr


def test_a_hosted_refinement_is_not_resumed_once_it_is_turned_off(drafted, monkeypatch):
    with pytest.raises(Interrupted):
        refine(drafted, preset="omni", on_event=stopping_at("refine_video"))
    monkeypatch.setenv("PHYRPR_REFINE", "none")
    with pytest.raises(InputError, match="now set to none"):
        resume(drafted)


def test_refine_keeps_to_its_budget(drafted):
    assert "budget" in phyrpr("refine", drafted, "--preset", "omni", "--budget", "0.01").stderr
