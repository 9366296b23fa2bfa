"""Workspaces and plans for motion, made from exact masks and so without SAM."""

from attached_scenes import HEIGHT, WIDTH

from phyrpr.evals.benchmarks import workspace
from phyrpr.evals.scenes import draw
from phyrpr.tools.infer.selection import as_the_arrow_says, selects
from phyrpr.tools.motion import Plan, solve
from phyrpr.tools.motion.appearance import Appearance, Background
from phyrpr.tools.motion.plan import Layer, Scene
from phyrpr.tools.registry import call_tool
from phyrpr.tools.spec.arguments import Target
from phyrpr.tools.spec.arrows import Arrow, parse_arrows
from phyrpr.tools.workspace.accessors import add_masks, plan_of, set_arrows
from phyrpr.tools.workspace.artifacts import Draft, Refined


def staged(folder, stage, **options):
    """Its objects are named a, b, c..."""
    picture, masks = draw(stage)
    return workspace(
        folder, picture, dict(zip("abcdefghijklmnopqrstuvwxyz", masks, strict=False)), stage.view, **options
    )


def planned(ws, *motions):
    result = call_tool(ws, "fit_primitive", {"motions": list(motions)})
    return solve(plan_of(ws, result.artifact))


def following(ws, name, *points, motion=None, **more):
    set_arrows(ws, [Arrow(points=list(points), motion=motion)])
    return planned(ws, {"object": name, "arrow": 1, **more})


def keyed(ws, name, points, **keys):
    """Along an arrow with these keys."""
    set_arrows(ws, [Arrow(points=points, **keys)])
    return planned(ws, {"object": name, "arrow": 1})


def layer(name, motion, outline, **fields):
    return Layer(name=name, motion=motion, outline=outline, appearances=[Appearance(image="", size=(1, 1))], **fields)


def plan_with(layers, aspect=1.0, seconds=3.0, **scene):
    return Plan(seconds=seconds, aspect=aspect, scene=Scene(**scene), backgrounds=[Background(image="")], layers=layers)


def add_refined(ws, video, **made_with):
    """As if a refiner had made this file of the run."""
    draft = ws.need(Draft)
    clip = draft.model_dump(include={"size", "fps", "frames"})
    return ws.add(Refined(inputs={"draft": draft.id}, video=video, sheet=video, **clip, **made_with))


def staged_with(scene, folder, seconds=5):
    """One of `attached_scenes`, with its mask as the object `object`, and its arrow."""
    ws = workspace(folder, scene.picture, {"thing": scene.mask}, "side", seconds=seconds)
    arrow = parse_arrows(scene.arrow)[0].mapped(lambda at: (at[0] / WIDTH, at[1] / HEIGHT))
    if selects(arrow):
        add_masks(ws, 0, {"thing": scene.mask}, {"thing": as_the_arrow_says(Target(name="thing"), arrow)})
    set_arrows(ws, [arrow])
    return ws


def fitted(ws, **request):
    """Of that arrow, unless a director's request is given."""
    return planned(ws, {"object": "thing", **(request or {"arrow": 1})})
