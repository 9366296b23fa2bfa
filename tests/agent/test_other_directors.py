"""An OpenAI-compatible server as the director, and the graph as a LangGraph server runs it."""

import base64
import json
import threading
from http.server import HTTPServer

import pytest
from gemini import Handler, says
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from scripts import FINISH, RENDER, SMALL, START, STORYBOARD, events, segments, throws

from phyrpr.agent import run
from phyrpr.agent.graph import graph
from phyrpr.agent.record.trace import TurnStarted


class OpenAiHandler(Handler):
    """Refuses pictures in a tool's result, and videos anywhere, as such servers do."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        for message in body["messages"]:
            kinds = {part["type"] for part in message["content"]} if isinstance(message["content"], list) else set()
            if kinds - ({"text", "image_url"} if message["role"] == "user" else {"text"}):
                return self.send(400, {"error": {"message": f"{kinds} in a {message['role']} message"}})
        steps = self.server.script.pop(0) if "tools" in body else []
        calls = [
            {"id": f"c{len(body['messages'])}-{n}", "type": "function", "function": step | {"arguments": arguments}}
            for n, step in enumerate(steps)
            if (arguments := json.dumps(step["arguments"]))
        ]
        message = {"role": "assistant", "content": "" if calls else '{"passed": true}', "tool_calls": calls or None}
        self.send(200, {"id": "1", "model": body["model"], "choices": [{"index": 0, "message": message}]})


@pytest.fixture
def openai(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), OpenAiHandler) as server:
        server.requests, server.script = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield server
        server.shutdown()


def test_an_openai_compatible_server_gets_pictures_after_the_results(openai, photo):
    openai.script += [STORYBOARD + segments("keyframe-1", START) + throws() + RENDER, FINISH]
    outcome = run("Throw it.", image=photo, model="openai:qwen3-vl", **SMALL)
    assert (outcome.status, outcome.cost, outcome.findings) == ("draft", None, [])
    last = openai.requests[-1]["messages"]
    assert [message["role"] for message in last] == ["system", "user", "assistant", *["tool"] * 4, "user"]
    assert sum(part["type"] == "image_url" for part in last[-1]["content"]) == 3


def test_a_server_thread_is_a_run_folder_and_each_message_a_turn(gemini, photo, tmp_path):
    served, thread = graph.copy({"checkpointer": InMemorySaver()}), {"configurable": {"thread_id": "../a"}}
    gemini.director += [STORYBOARD + segments("keyframe-1", START) + throws() + RENDER + FINISH, says("It is red.")]
    picture = {
        "type": "image_url",
        "image_url": {"url": "data:image/png;base64," + base64.b64encode(photo.read_bytes()).decode()},
    }
    first = served.invoke({"messages": [HumanMessage([{"type": "text", "text": "Throw it."}, picture])]}, thread)
    assert first["messages"][-1].text.endswith(str(tmp_path / "runs/---a/video.mp4"))
    second = served.invoke({"messages": [HumanMessage("What colour is it?")]}, thread)
    assert second["messages"][-1].text.startswith("It is red.")
    assert [turn.text for turn in events(tmp_path / "runs/---a", TurnStarted)] == ["Throw it.", "What colour is it?"]
