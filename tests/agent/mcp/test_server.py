"""An outside agent directs, through the official client."""

import base64
import json
import os
import sys
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters, types
from pictures import box_around, red_centre
from scripts import START, events, phyrpr

from phyrpr.agent import refine
from phyrpr.agent.director import tool_schemas
from phyrpr.agent.mcp_server import server_for
from phyrpr.agent.record.trace import TurnStarted
from phyrpr.agent.settings import load_settings
from phyrpr.tools.render.video import read_video
from phyrpr.tools.vision.images import open_photo
from phyrpr.tools.workspace.verdict import Check

SMALL = {"image": "ball.png", "size": "192x128", "seconds": 1, "fps": 4}
STATES = {"states": [{"t": 0, "description": "A ball."}], "objects": ["ball"], "view": "top"}
SEGMENT = {"keyframe": "keyframe-1", "objects": [{"name": "ball", "box": box_around(START)}]}


def talking(conversation, server=None, **options):
    async def talk():
        async with Client(server or server_for(Path(), load_settings()), **options) as client:
            return await conversation(client)

    return anyio.run(talk)


def text_of(result):
    return "\n".join(part.text for part in result.content if part.type == "text")


def pictures_in(result):
    return [open_photo(base64.b64decode(part.data)) for part in result.content if part.type == "image"]


async def drafted(client, x):
    motions = [{"object": "ball", "milestones": [{"t": 1, "x": x}]}]
    return await client.call_tool("fit_primitive", {"motions": motions, "reason": f"See it at {x}."})


async def opened(client):
    first = await client.call_tool("open_run", {"prompt": "It rolls.", **SMALL})
    await client.call_tool("write_storyboard", STATES)
    await client.call_tool("segment", SEGMENT)
    return first


def test_an_agent_directs_changes_and_checks_a_video_under_the_graphs_rules(photo):
    async def conversation(client):
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert {"open_run", "make_draft", "check", "segment", "finish"} <= set(names) and "edit_image" not in names
        assert "open_run" in client.instructions and len(client.instructions) < 2000
        assert "open_run first" in text_of(await client.call_tool("render_coarse", {}))
        assert red_centre(pictures_in(await opened(client))[0]) == pytest.approx(START, abs=1)
        early = await client.call_tool("finish", {"summary": "Done."})
        assert early.is_error and "no current draft" in text_of(early)
        assert pictures_in(await drafted(client, 800))
        assert "Status: draft" in text_of(await client.call_tool("finish", {"summary": "It rolls."}))
        (run,) = Path("runs").iterdir()
        Path("first.mp4").write_bytes((run / "video.mp4").read_bytes())
        assert "plan-1" in text_of(await client.call_tool("open_run", {"run": run.name, "prompt": "Less far."}))
        await drafted(client, 500)
        await client.call_tool("finish", {"summary": "Less far."})
        stale = await client.call_tool("check", {"run": run.name, "video": "first.mp4"})
        assert "Status: failed" in text_of(stale) and pictures_in(stale)
        return run

    run = talking(conversation)
    assert red_centre(list(read_video(run / "video.mp4"))[-1][1]) == pytest.approx((96, 40), abs=1.5)
    assert "See it at 500." in (run / "report.html").read_text()


def test_the_command_serves_the_keyless_job_over_standard_streams(photo, tmp_path):
    async def conversation(client):
        told = []

        async def progress(done, total, message):
            told.append(message)

        made = await client.call_tool("make_draft", {"arrows": ["40,40,150,80"], **SMALL}, progress_callback=progress)
        assert not made.is_error and pictures_in(made) and "segment" in told

    command = ["-m", "phyrpr.agent.cli", "mcp", str(tmp_path)]
    talking(conversation, StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ)))
    (video,) = tmp_path.glob("runs/*/video.mp4")
    assert red_centre(list(read_video(video))[-1][1]) == pytest.approx((150, 80), abs=1.5)


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("open_run", {"run": "../elsewhere", "prompt": "Go."}, "outside"),
        ("check", {"run": "../elsewhere", "video": "ball.png"}, "outside"),
        ("open_run", {"image": "gone.png", "prompt": "Go."}, "gone.png"),
        ("open_run", {"out": "elsewhere"}, "out"),
        ("make_draft", {"image": "ball.png", "arrows": ["1,2,3"]}, "3 numbers"),
    ],
)
def test_bad_input_is_named_and_makes_no_run(photo, tool, arguments, cause):
    result = talking(lambda client: client.call_tool(tool, arguments))
    assert result.is_error and cause in text_of(result) and not Path("runs").exists()


def test_a_turn_that_the_client_left_is_taken_up_again(photo):
    talking(opened)
    (run,) = Path("runs").iterdir()
    assert "outside agent" in phyrpr("resume", run).stderr

    async def conversation(client):
        assert "ball: centre" in text_of(await client.call_tool("open_run", {"run": run.name}))
        await drafted(client, 800)
        return await client.call_tool("finish", {"summary": "It rolls."})

    assert not talking(conversation).is_error and len(events(run, TurnStarted)) == 1


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_refinement_asks_the_user_first(photo, tiny_wan, monkeypatch, mode):
    monkeypatch.setenv("PHYRPR_VIDEO_MODEL", str(tiny_wan))
    monkeypatch.setattr("phyrpr_refine.loader.refine", lambda pipe, video, *given, **more: video)
    replies = [("decline", None), ("accept", {}), ("accept", {"approve": False}), ("accept", {"approve": True})]
    asked = []

    async def ask(context, params):
        asked.append(params.message)
        action, content = replies.pop(0)
        return types.ElicitResult(action=action, content=content)

    async def conversation(client):
        await opened(client)
        await drafted(client, 800)
        return [text_of(await client.call_tool("refine_video", {})) for _ in range(4)]

    *declined, accepted = talking(conversation, elicitation_callback=ask, mode=mode)
    assert all("said no" in text for text in declined) and "refined-1" in accepted and "passes" in asked[0]


def test_one_call_keeps_the_best_rejected_video(photo, tiny_wan, monkeypatch):
    monkeypatch.setattr("phyrpr_refine.loader.refine", lambda pipe, video, *given, **more: video)
    monkeypatch.setattr("phyrpr.agent.review.measure", lambda ws, made: [Check(name="path")] * (made.kind == "refined"))
    phyrpr("run", "--image", photo, "--arrow", "40,40,150,80", "--size", "192x128", "--seconds", "1", "--out", "runs/a")
    attempt = refine("runs/a", video_model=tiny_wan, preset="fast").attempt.read_bytes()
    assert Path("runs/a/video.mp4").read_bytes() != attempt

    async def conversation(client):
        return [await client.call_tool("keep", {"run": name}) for name in ("a", "a", "missing")]

    kept, again, missing = talking(conversation)
    assert not kept.is_error and Path("runs/a/video.mp4").read_bytes() == attempt
    assert again.is_error and "no rejected video" in text_of(again) and missing.is_error


def test_a_large_download_asks_the_user_first(photo, monkeypatch):
    monkeypatch.setattr("phyrpr.agent.graph.why_no_local_painter", lambda model: None)
    monkeypatch.setattr("phyrpr.agent.graph.local_painter", lambda *given: lambda *asked: pytest.fail("It drew."))
    monkeypatch.setattr("phyrpr.agent.mcp_turn.left_to_download", lambda model, whole: whole)
    asked = []

    async def ask(context, params):
        asked.append(params.message)
        return types.ElicitResult(action="accept", content={})

    async def conversation(client):
        await opened(client)
        return await drafted(client, 800)

    assert not talking(conversation, elicitation_callback=ask).is_error
    assert len(asked) == 1 and "16 GB" in asked[0]


def test_a_slow_call_says_so_and_its_repeat_gets_the_result(photo, monkeypatch):
    monkeypatch.setattr("phyrpr.agent.mcp_server.ANSWER_WITHIN", 0)

    async def patiently(client, tool, arguments):
        answers = [await client.call_tool(tool, arguments)]
        while "Still working" in text_of(answers[-1]):
            await anyio.sleep(0.05)
            answers.append(await client.call_tool(tool, arguments))
        assert len(answers) > 1
        return text_of(answers[-1])

    async def conversation(client):
        assert "Status: draft" in await patiently(client, "make_draft", {"arrows": ["40,40,150,80"], **SMALL})
        (run,) = Path("runs").iterdir()
        assert "Status: passed" in await patiently(client, "check", {"run": run.name, "video": str(run / "video.mp4")})
        await patiently(client, "open_run", {"run": run.name, "prompt": "Again."})
        assert "draft-2" in await patiently(client, "render_coarse", {})
        return run

    assert len(list(talking(conversation).glob("artifacts/draft-*"))) == 2


def test_every_opened_run_has_the_guide_and_every_tool_its_hints(photo):
    async def conversation(client):
        hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
        assert not any(one.destructive_hint for one in hints.values())
        assert [name for name, one in hints.items() if one.open_world_hint] == ["refine_video"]
        return [text_of(await client.call_tool("open_run", {"prompt": "Go.", **SMALL})) for _ in range(2)]

    assert all("Positions run from 0 to 1000" in text for text in talking(conversation))


def test_the_schemas_are_short():
    async def conversation(client):
        return (await client.list_tools()).tools

    listed = [[tool.description, tool.input_schema] for tool in talking(conversation)]
    for schemas in (listed, tool_schemas()):
        sizes = [len(json.dumps(schema, separators=(",", ":"))) for schema in schemas]
        assert max(sizes) < 5000 and sum(sizes) < 14000


def test_a_new_length_comes_back_with_its_draft(photo):
    async def conversation(client):
        await client.call_tool("make_draft", {"arrows": ["40,40,150,80"], "fps": 4, **SMALL})
        (run,) = Path("runs").iterdir()
        return text_of(await client.call_tool("open_run", {"run": run.name, "seconds": 2, "fps": 4}))

    answer = talking(conversation)
    assert "- plan-2, since scaled to the new length or frame, from fit_primitive" in answer
    assert "draft-2: 9 frames" in answer and "goes on from where it stopped" not in answer
