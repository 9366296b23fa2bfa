"""The `refine` command."""

from typing import Annotated

from typer import Option

from .shared import AsJson, RunFolder, Seed, reported


def refine(
    run: RunFolder,
    preset: Annotated[str | None, Option(help="Default: what the hardware allows.", metavar="NAME")] = None,
    video_model: Annotated[str | None, Option(help="Replaces the preset's model.", metavar="ID_OR_DIR")] = None,
    prompt: Annotated[str | None, Option(help="Default: the run's own.", metavar="TEXT")] = None,
    seed: Seed = None,
    force: Annotated[bool, Option("--force", help="Refine a draft that failed a check.")] = False,
    as_json: AsJson = False,
) -> None:
    """Finish a draft with the video model. Needs a GPU, and no key."""
    with reported(as_json) as terminal:
        from .. import refining

        outcome = refining.refine(
            run, preset=preset, video_model=video_model, prompt=prompt, seed=seed, force=force, on_event=terminal.show
        )
        terminal.conclude(outcome)


COMMANDS = [refine]
