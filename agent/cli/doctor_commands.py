"""The `doctor` command."""

from .shared import reported


def doctor() -> None:
    """Say what this machine can do, and what would let it do more. Calls no model."""
    with reported() as terminal:
        from ..doctor import examine

        for subject, ready, text in examine():
            terminal.say(f"{'ok ' if ready else '-- '} {subject:<12}{text}", "" if ready else "yellow")


COMMANDS = [doctor]
