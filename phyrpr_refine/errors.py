"""Failures with a known cause. Each message names it, and the way on."""


class RefineError(ValueError):
    """The input, the model or the machine will not do. Nothing was sampled."""


class SamplingError(RuntimeError):
    """The work began and could not be finished."""


def first_line(error: Exception) -> str:
    """The hub's and diffusers' messages run to paragraphs."""
    return str(error).strip().partition("\n")[0]
