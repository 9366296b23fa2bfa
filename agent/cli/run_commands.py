"""The commands that make a video: `run` and `resume`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .shared import AsJson, Budget, RunFolder, Seed, reported


def run(
    prompt: Annotated[str, Argument(help="What should happen.", show_default=False)] = "",
    image: Annotated[Path | None, Option(help="A photo to be the first frame.", metavar="FILE")] = None,
    arrow: Annotated[
        list[str] | None,
        Option(help="In the photo's pixels, from the object to its goal. Repeatable.", metavar="[MOTION:]X,Y,X,Y..."),
    ] = None,
    view: Annotated[str | None, Option(help="side adds gravity. Default: top.", metavar="top|side")] = None,
    size: Annotated[str | None, Option(help="Default: the photo's shape, near 832x480.", metavar="WxH")] = None,
    seconds: Annotated[float | None, Option(help="Default: 5.", metavar="S")] = None,
    fps: Annotated[int | None, Option(help="Default: 16.", metavar="N")] = None,
    seed: Seed = None,
    budget: Budget = None,
    model: Annotated[str | None, Option(help="The director.", metavar="ID|autopilot")] = None,
    refine: Annotated[str | None, Option(help="Default: what the hardware allows.", metavar="PRESET|none")] = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: a new one in runs/.", metavar="DIR")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a video from a prompt, or from a photo and arrows."""
    with reported(as_json) as terminal:
        from .. import api

        outcome = api.run(
            prompt,
            image=image,
            arrows=arrow or [],
            view=view,
            size=size,
            seconds=seconds,
            fps=fps,
            seed=seed,
            budget=budget,
            model=model,
            refine=refine,
            out=out,
            on_event=terminal.show,
        )
        terminal.conclude(outcome)


def resume(run: RunFolder, budget: Budget = None, as_json: AsJson = False) -> None:
    """Go on with a run that was stopped. Nothing that was paid for is asked again."""
    with reported(as_json) as terminal:
        from .. import api

        terminal.conclude(api.resume(run, budget=budget, on_event=terminal.show))


COMMANDS = [run, resume]
