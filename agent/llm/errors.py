"""What a failed model call means: whether it may pass, and one line that names the cause and the way on."""

import os
import re
from dataclasses import dataclass

from langchain_core import exceptions as lc

from ...tools.errors import PhyrprError, SetupError

RESUME = "Then go on with `phyrpr resume`."
TRANSPORT_MODULES = ("httpx", "httpcore", "openai", "ollama")
"""Errors from these escape some LangChain clients unwrapped."""


class BlockedError(PhyrprError):
    """The provider's safety filter refused."""


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    way_on: str
    kind: type[PhyrprError] = PhyrprError
    passing: bool = False
    retry_after: float = 0.0

    @property
    def error(self) -> PhyrprError:
        return self.kind(f"{self.cause} {self.way_on}")


def diagnose(error: Exception, model: str) -> Diagnosis | None:
    """None for an error that is not the model's or the network's."""
    if isinstance(error, UnicodeError) and without_secrets(repr(error)) != repr(error):
        return Diagnosis(f"The key for {model} has a character that no key has.", "Paste it again.", SetupError)
    if not (isinstance(error, lc.ModelError | ConnectionError) or type(error).__module__.startswith(TRANSPORT_MODULES)):
        return None
    text, status = without_secrets(str(error)), getattr(error, "status_code", None)
    said = re.findall(r"""['"]message['"]: (?:'([^']*)'|"([^"]*)")""", text)
    detail = " ".join(("".join(said[0]) if said else text).split())[:300].rstrip(".")
    if isinstance(error, lc.ModelRefusalError) or getattr(error, "status", None) == "SAFETY":
        return Diagnosis(f"{model} blocked the request for safety ({detail}).", "Reword it.", BlockedError)
    if isinstance(error, lc.ModelAuthenticationError | lc.ModelPermissionDeniedError) or "API key" in detail:
        key = "the provider's API key" if ":" in model else "GEMINI_API_KEY (GOOGLE_API_KEY wins over it)"
        return Diagnosis(f"The key for {model} was refused ({detail}).", f"Correct {key}. {RESUME}", SetupError)
    if isinstance(error, lc.ModelNotFoundError) or status == 404:
        way_on = f"Choose another with --model, PHYRPR_MODEL or PHYRPR_IMAGE_MODEL. {RESUME}"
        return Diagnosis(f"The model {model} does not exist, or has been retired.", way_on, SetupError)
    if isinstance(error, lc.ModelRateLimitError) or status == 429:
        way_on = f"Wait, or raise the quota. {RESUME}"
        return Diagnosis(f"{model} is rate-limited ({detail}).", way_on, passing=True, retry_after=_retry_after(error))
    if isinstance(error, lc.ModelTimeoutError):
        return Diagnosis(f"{model} did not answer in time.", f"Raise PHYRPR_TIMEOUT, or wait. {RESUME}", passing=True)
    if getattr(error, "is_retryable", status is None or status >= 500):
        way_on = f"Check the connection, or wait. {RESUME}"
        return Diagnosis(f"{model} failed ({detail}).", way_on, passing=True, retry_after=_retry_after(error))
    return Diagnosis(f"{model} refused the request ({detail}).", "Try another --model.")


def without_secrets(text: str) -> str:
    """Servers and proxies sometimes quote the key that they were sent."""
    keys = " ".join(value for name, value in os.environ.items() if name.endswith(("_KEY", "_TOKEN")))
    # Piece by piece, since an error may show a badly pasted key with its stray characters escaped.
    for piece in re.findall(r"[A-Za-z0-9_-]{8,}", keys):
        text = text.replace(piece, "[key]")
    return text


def _retry_after(error: Exception) -> float:
    """The delay that the server asked for, which the clients ignore."""
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    asked = f"{error} retryDelay {getattr(response, 'headers', {}).get('retry-after', '')}"
    return max(map(float, re.findall(r"(?:retryDelay\W+|retry in )(\d+(?:\.\d+)?)", asked)), default=0.0)
