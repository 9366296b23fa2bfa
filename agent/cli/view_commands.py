"""The commands that show runs: `trace` and `studio`."""

from .shared import RunFolder, reported


def trace(run: RunFolder) -> None:
    """Print a run's tree of decisions: each reason, step, verdict and retry."""
    with reported() as terminal:
        from ..report import write_report
        from ..report.story import turns_of
        from ..report.tree import tree_of
        from ..run_folder import open_run
        from ..trace import read_trace
        from .terminal import plain, quoted

        folder = open_run(run).root
        turns = turns_of(read_trace(folder))
        for turn in turns:
            terminal.out.print(tree_of(turn), "", sep="\n", soft_wrap=False)
        if not turns:
            terminal.out.print("Nothing has been asked of this run yet.")
        report = folder / "report.html"
        # A run that was killed has no report yet, or one that lacks its last steps.
        if not (turns and turns[-1].outcome and report.exists()):
            write_report(folder)
        terminal.out.print(plain(f"With pictures and video: {quoted(report)}", "bold"))


COMMANDS = [trace]
