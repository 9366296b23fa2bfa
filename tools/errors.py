"""Failures that a person or a director can act on. Anything else is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class PhyrprError(Exception):
    """Work stopped for a known reason. The message names the cause and the way on."""

    exit_code = 1


class InputError(PhyrprError):
    """Bad input. Raised inside a tool, it goes back to the director as a mistake to fix."""

    exit_code = 2

    def __init__(self, message: str, for_user: str = "") -> None:
        """`for_user` says the same to someone who never saw a director's names and units."""
        super().__init__(message)
        self.for_user = for_user or message


class SetupError(PhyrprError):
    """A wrong key, or a model that will not load. No director can mend it, so the run stops until it is resumed."""

    exit_code = 2


def explain(error: ValidationError) -> str:
    """One line that names each wrong field."""
    problems = []
    for problem in error.errors(include_url=False)[:5]:
        field = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        problems.append(f"{field}: {message}" if field else message)
    return "; ".join(problems)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Names the object in any mistake that the block finds."""
    try:
        yield
    except (ValidationError, InputError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else str(error)
        opening = f"{name} cannot move so: "
        raise InputError(f"{opening}{cause.removeprefix(opening).rstrip('.')}.") from None
