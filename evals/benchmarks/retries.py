"""What retries are worth with no critic, when an image model spoils some of its edits."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from langchain_core.messages import AIMessage

from ...agent.record.run_folder import create_run
from ...agent.request import Request
from ...agent.session import open_session
from ...agent.settings import Settings
from ...agent.steps import Context, GraphState
from ...tools.vision.images import encode, size_of
from ...tools.workspace.artifacts import Keyframe, Masks, Storyboard
from ...tools.workspace.options import Options
from ...tools.workspace.store import MAX_ATTEMPTS, Workspace
from . import Row, Rows
from .faults import FIRST_SEED, SPOILED, Pose, PosedScene, box_around, edit_of, random_scene, storyboard

KEYFRAMES = 4
RUNS_A_SCENE = 6


def retries(data: Path | None = None, runs: int = 60, seed: int = FIRST_SEED + 1000, spoil: float = 0.3) -> Rows:
    """Runs that end with four sound keyframes when an image model spoils 30% of its edits, with review and without.

    The graph and the segmenter are real, and the director and the image model are scripted.
    """
    for number in range(seed, seed + runs):
        for review in (True, False):
            yield {"group": f"review {'on' if review else 'off'}", "case": number} | _run(number, review, spoil, data)


@dataclass
class Crew:
    """The director and the image model of one run. The director sees verdicts, and never which edits are spoiled."""

    seed: int
    scene: PosedScene
    states: list[list[Pose]]
    mask: np.ndarray
    spoil: float
    drawn: dict[str, str] = field(default_factory=dict)
    """What befell each instruction."""

    def direct(self, ws: Workspace, state: GraphState) -> AIMessage:
        name, arguments = self._next_call(ws)
        return AIMessage("", tool_calls=[{"id": f"call-{state['steps']}", "name": name, "args": arguments}])

    def _next_call(self, ws: Workspace) -> tuple[str, dict[str, Any]]:
        if not ws.current(Storyboard):
            places = [[("thing", poses[0])] for poses in self.states]
            return "write_storyboard", storyboard(places, np.random.default_rng(self.seed))
        if not ws.current(Masks):
            return "segment", {"keyframe": "keyframe-1", "objects": [{"name": "thing", "box": box_around(self.mask)}]}
        for state in range(1, KEYFRAMES):
            made = ws.current(Keyframe, state)
            rejected = ws.rejected.get(f"keyframe:{state}", [])
            if not made or (made.id in rejected and len(rejected) < MAX_ATTEMPTS):
                source = ws.slots[f"keyframe:{state - 1}"]
                instruction = f"State {state}, wording {len(rejected)}."
                return "edit_image", {"source": source, "state": state, "instruction": instruction}
        return "finish", {"summary": "The keyframes are made."}

    def draw(self, text: str, sources: list[bytes], ratio: str) -> bytes:
        asked = next(re.finditer(r"State (\d+), wording (\d+)\.", text))
        state = int(asked[1])
        rng = np.random.default_rng([self.seed, *map(int, asked.groups())])
        kind = self.drawn[asked[0]] = str(rng.choice(SPOILED)) if rng.random() < self.spoil else "moved"
        return encode(edit_of(kind, self.scene, self.states[state - 1], self.states[state], rng))


def _run(seed: int, review: bool, spoil: float, data: Path | None) -> Row:
    """It ends once its keyframes are made."""
    rng = np.random.default_rng([seed, 6])
    scene = random_scene(FIRST_SEED * 10 + seed // RUNS_A_SCENE, data)
    states = [scene.poses]
    for _ in range(1, KEYFRAMES):
        mover, *rest = states[-1]
        states.append([replace(scene.free_place(rng, mover.thing, states[-1]), turn=rng.uniform(-90, 90)), *rest])
    photo, masks = scene.draw(scene.poses, False)
    crew = Crew(seed, scene, states, masks[0], spoil)

    def roles(ws: Workspace, settings: Settings, trace: Any, *_: Any) -> Context:
        return Context(replace(ws, services=replace(ws.services, draw=crew.draw)), settings, trace, crew.direct)

    with TemporaryDirectory() as name:
        folder = create_run(Path(name), Options(size=size_of(photo)))
        with open_session(folder, Settings(model="scripted", review=review, refine="none")) as session:
            session.assign_roles = roles
            outcome = session.turn(Request("It moves about.", photo), "chat")
            kinds = [crew.drawn[one.instruction] for one in session.ws.all_current(Keyframe)[1:]]
    spoiled = [kind for kind in kinds if kind in SPOILED] + ["not made"] * (KEYFRAMES - 1 - len(kinds))
    truthful = bool(outcome.exit_code) == bool(spoiled)
    return {"sound": not spoiled, "says so": truthful, "edits": len(crew.drawn), "notes": ", ".join(spoiled)}
