"""What a scripted director says about the ball of `pictures`, and ways to read the outcome."""

from gemini import call
from pictures import box_around
from typer.testing import CliRunner

from phyrpr.agent.cli import app
from phyrpr.agent.record.trace import read_trace

START, END = (40, 40), (150, 94)
SMALL = {"size": "192x128", "seconds": 1}
SMALL_FLAGS = ["--size", "192x128", "--seconds", "1"]
STORYBOARD = call(
    "write_storyboard",
    states=[{"t": 0, "description": "A ball in the air."}, {"t": 1, "description": "It lands."}],
    objects=["ball"],
    view="side",
    video_prompt="a ball is thrown",
)
RENDER = call("render_coarse")
FINISH = call("finish", summary="The ball lands.")


def segments(keyframe, centre):
    return call("segment", keyframe=keyframe, objects=[{"name": "ball", "box": box_around(centre)}])


def edits(instruction):
    return call("edit_image", source="keyframe-1", state=1, instruction=instruction)


def throws(x=780):
    """A plan that needs no second keyframe."""
    landing = {"t": 1, "x": x, "y": 734}
    return call("fit_primitive", motions=[{"object": "ball", "primitives": ["ballistic"], "milestones": [landing]}])


WHOLE_JOB = STORYBOARD + segments("keyframe-1", START) + throws() + RENDER + FINISH


def phyrpr(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def events(folder, kind):
    return [event for event in read_trace(folder) if isinstance(event, kind)]


def everything_in(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
