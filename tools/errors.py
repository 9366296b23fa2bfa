"""Failures that a person or a director can act on. Anything else is a bug."""

from pydantic import ValidationError


class PhyrprError(Exception):
    """Work stopped for a known reason. The message names the cause and the way on."""

    exit_code = 1


class InputError(PhyrprError):
    """Bad input. Raised inside a tool, it goes back to the director as a mistake to fix."""

    exit_code = 2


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
