"""The autopilot, turn after turn. Its `segment` calls are answered from the scene's exact masks."""

from dataclasses import replace

import pytest
from langchain_core.messages import HumanMessage, ToolMessage

from phyrpr.agent.autopilot import autopilot
from phyrpr.evals.scenes import COLOURS, DrawnScene, Thing, draw
from phyrpr.tools.registry import call_tool
from phyrpr.tools.spec.arguments import Target
from phyrpr.tools.spec.arrows import Arrow
from phyrpr.tools.workspace.accessors import add_keyframe, add_masks, masks_of, plan_of, set_arrows
from phyrpr.tools.workspace.artifacts import Masks, PlanVersion
from phyrpr.tools.workspace.options import Options
from phyrpr.tools.workspace.store import Workspace

SIZE = (192, 128)
PICTURE, MASKS = draw(DrawnScene((Thing("puck", 0.2, 0.3, 0.1), Thing("puck", 0.2, 0.7, 0.1, COLOURS[1])), "top", SIZE))
UPPER, LOWER = Arrow(points=[(0.2, 0.3), (0.8, 0.3)]), Arrow(points=[(0.2, 0.7), (0.6, 0.7)])


def segment(ws, objects):
    earlier = ws.current(Masks)
    masks, prompts = (masks_of(ws, earlier), earlier.prompts) if earlier else ({}, {})
    masks |= {target["name"]: MASKS[target["y"] > 500] for target in objects if "y" in target}
    add_masks(ws, 0, masks, prompts | {target["name"]: Target(**target) for target in objects})


def turn(ws, arrows=None, segment=segment):
    """The calls of one turn."""
    if arrows is not None:
        set_arrows(ws, arrows)
    messages, calls = [HumanMessage("")], []
    for step in range(10):
        reply = autopilot(ws, {"messages": messages, "goal": "chat", "turn": 1, "steps": step, "rejected": {}}, "", {})
        (call,) = reply.tool_calls
        calls.append((call["name"], call["args"]))
        if call["name"] == "finish":
            return calls
        segment(ws, call["args"]["objects"]) if call["name"] == "segment" else call_tool(ws, call["name"], call["args"])
        messages += [reply, ToolMessage("Done.", tool_call_id=call["id"], name=call["name"])]
    raise AssertionError(f"It loops: {calls}")


def tools(calls):
    return " ".join(name for name, _ in calls)


def moving(ws):
    return [layer.name for layer in plan_of(ws, ws.current(PlanVersion)).layers]


@pytest.fixture
def ws(tmp_path):
    ws = Workspace(tmp_path, Options(seconds=0.5))
    add_keyframe(ws, 0, PICTURE, SIZE, photo=SIZE)
    return ws


def test_each_turn_redoes_only_what_changed(ws):
    assert tools(turn(ws, [UPPER])) == "write_storyboard segment fit_primitive render_coarse finish"
    assert tools(turn(ws)) == "finish"
    added = dict(turn(ws, [LOWER, UPPER]))
    assert [target["name"] for target in added["segment"]["objects"]] == ["object2"]
    assert moving(ws) == ["object1", "object2"]
    assert "segment" not in tools(turn(ws, [LOWER])) and moving(ws) == ["object2"]
    moved = dict(turn(ws, [Arrow(points=[(0.21, 0.7), (0.9, 0.8)])]))
    assert [set(target) for target in moved["segment"]["objects"]] == [{"name", "path"}]
    side = replace(ws, options=Options(seconds=0.5, view="side"))
    assert "finish" in dict(turn(side)) and plan_of(side, side.current(PlanVersion)).scene.view == "side"
    assert tools(turn(side, [])) == "fit_primitive render_coarse finish" and moving(side) == []


def test_the_users_own_masks_are_used_under_their_names(ws):
    add_masks(ws, 0, {"mine": MASKS[0], "spare": MASKS[1]})
    assert "x" not in dict(turn(ws, [UPPER]))["segment"]["objects"][0] and moving(ws) == ["mine"]


def test_it_gives_up_in_words_and_never_loops(ws):
    assert "photo and an arrow" in turn(ws)[-1][1]["summary"]
    assert "changed nothing" in turn(ws, [UPPER], segment=lambda ws, objects: None)[-1][1]["summary"]


def test_two_arrows_on_one_object_make_one_request(ws):
    calls = dict(turn(ws, [UPPER, Arrow(points=[(0.21, 0.31), (0.5, 0.1)])]))
    assert calls["fit_primitive"]["motions"] == [{"object": "object1", "arrow": 1}]
