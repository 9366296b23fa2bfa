"""What a failed model call means: whether it may pass, and one line that names the cause and the way on."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any

from langchain_core import exceptions as lc

from ...tools.errors import PhyrprError, SetupError

CLIENT_MODULES = ("httpx", "httpcore", "openai", "ollama", "google.genai")
"""Errors from these escape some LangChain clients unwrapped."""


class ModelFailedError(PhyrprError):
    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.reason = re.sub(r"^The(re)? ", lambda word: word[0].lower(), cause).rstrip(".")
        """The cause alone, to follow the word "because"."""


class AccessError(ModelFailedError, SetupError):
    """The key or the model's name is wrong."""


class BlockedError(ModelFailedError):
    """The provider would not make what was asked for in these words."""


class RefusedError(ModelFailedError):
    """The provider will not take this request, however often it is sent."""


class QuotaError(RefusedError):
    """The day's quota is spent."""


class BarredError(RefusedError):
    """Uploaded video is not accepted in the user's region."""


class BillingError(AccessError):
    """The key's project cannot pay for this model."""


class JobFailedError(Exception):
    """A job that was accepted, and then ended with the provider's `error`."""

    is_retryable = False
    """Unless its code says so: each new job may be charged."""

    def __init__(self, error: dict[str, Any]) -> None:
        self.body = {"error": error}


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    remedy: str
    kind: type[ModelFailedError] = ModelFailedError
    transient: bool = False
    retry_after: float = 0.0

    @property
    def error(self) -> ModelFailedError:
        return self.kind(self.cause, self.remedy)


BAD_KEY = Diagnosis("The key for {} was refused", "Correct {key}, then resume.", AccessError)
NO_BILLING = Diagnosis(
    "{} needs billing on the key's project", "Turn it on in Google AI Studio, then resume.", BillingError
)
NO_CREDIT = Diagnosis("There is no credit left for {}", "Add some to the key's account, then resume.", BillingError)
NO_MODEL = Diagnosis(
    "The model {} does not exist, or has been retired",
    "Choose another with --model, PHYRPR_MODEL or PHYRPR_IMAGE_MODEL, then resume.",
    AccessError,
)
NO_QUOTA = Diagnosis("The day's quota for {} is spent", "Raise it, or resume tomorrow.", QuotaError)
BLOCKED = Diagnosis("{} blocked the request", "Reword it.", BlockedError)
NO_PICTURE = Diagnosis("{} drew no picture", "Reword it.", BlockedError)
REFUSED = Diagnosis("{} refused the request", "Try another model.", RefusedError)
BARRED = Diagnosis("{} takes no uploaded video in this region", "", BarredError)
CANCELLED = Diagnosis("The request to {} was cancelled", "Resume to send it again.")
LIMITED = Diagnosis("{} is rate-limited", "Wait, or raise the quota, then resume.", transient=True)
SLOW = Diagnosis("{} did not answer in time", "Raise PHYRPR_TIMEOUT, or wait, then resume.", transient=True)
DOWN = Diagnosis("{} failed", "Check the connection, or wait, then resume.", transient=True)
GARBLED = Diagnosis("{} gave a malformed reply", "Resume, or try another model.", transient=True)

CODES = {
    BAD_KEY: "authentication permission_denied API_KEY_INVALID 401 403",
    NO_BILLING: "failed_precondition",
    NO_CREDIT: "payment_required insufficient_quota 402",
    NO_MODEL: "model_not_found not_found 404",
    NO_QUOTA: "quota_exceeded",
    BLOCKED: "safety recitation language prohibited_content spii blocklist content_blocked "
    "image_safety image_prohibited_content image_recitation image_other",
    NO_PICTURE: "no_image",
    REFUSED: "invalid_request parameter_unknown out_of_range already_exists unimplemented 501",
    CANCELLED: "cancelled 499",
    LIMITED: "rate_limit_exceeded too_many_requests 429",
    SLOW: "deadline_exceeded 408 504",
    DOWN: "aborted api_error service_unavailable",
    GARBLED: "malformed_function_call malformed_tool_call unexpected_tool_call too_many_tool_calls "
    "missing_thought_signature",
}
"""The codes of https://ai.google.dev/gemini-api/docs/api-errors, and HTTP's own for other providers."""
BY_CODE = {code: diagnosis for diagnosis, codes in CODES.items() for code in codes.split()}
BY_CLASS = {
    lc.ModelRefusalError: BLOCKED,
    lc.ModelAuthenticationError: BAD_KEY,
    lc.ModelPermissionDeniedError: BAD_KEY,
    lc.ModelNotFoundError: NO_MODEL,
    lc.ModelRateLimitError: LIMITED,
    lc.ModelTimeoutError: SLOW,
}


def diagnose(error: Exception, model: str) -> Diagnosis | None:
    """None for an error that is not the model's or the network's."""
    if isinstance(error, UnicodeError) and without_secrets(repr(error)) != repr(error):
        return Diagnosis(f"The key for {model} has a character that no key has.", "Paste it again.", AccessError)
    ours = isinstance(error, lc.ModelError | ConnectionError | JobFailedError)
    if not (ours or status_of(error) or type(error).__module__.startswith(CLIENT_MODULES)):
        return None
    said = error_sent(error)
    status = status_of(error)
    code = str(said.get("code"))
    message = without_secrets(str(said.get("message") or error))
    reasons = [str(detail.get("reason")) for detail in said.get("details") or [] if isinstance(detail, dict)]
    known = [BY_CODE[name] for name in (*reasons, code, str(status)) if name in BY_CODE]
    known += [diagnosis for kind, diagnosis in BY_CLASS.items() if isinstance(error, kind)]
    found = known[0] if known else DOWN if getattr(error, "is_retryable", (status or 500) >= 500) else REFUSED
    # No code tells a model that has no free tier from a quota that is spent.
    if found in (LIMITED, NO_QUOTA) and re.search(r"limit: 0\b", message):
        found = NO_BILLING
        message = "it has no free tier"
    # Where uploads are barred the video is dropped from the request, and an edit is then refused for lacking one.
    if "one input video" in message.lower():
        found = BARRED
    detail = f"{f'{code}: ' if code.islower() else ''}{' '.join(message.split())[:300].rstrip('.')}"
    key = "the provider's API key" if ":" in model else "GEMINI_API_KEY (GOOGLE_API_KEY wins over it)"
    cause = f"{found.cause.format(model)} ({detail})."
    remedy = found.remedy.format(key=key)
    return replace(found, cause=cause, remedy=remedy, retry_after=_retry_after(error))


def status_of(error: BaseException) -> int | None:
    return getattr(_response(error), "status_code", None) or getattr(error, "status_code", None)


def error_sent(error: Exception) -> dict[str, Any]:
    """The server's own `error` object. Of one in a stream, LangChain keeps only the text `[code] message`."""
    source = error.__cause__ or error
    body = getattr(error, "body", None) or getattr(source, "body", None) or getattr(error, "details", None)
    body = body[0] if body and isinstance(body, list) else body
    sent = body.get("error", body) if isinstance(body, dict) else None
    sent = sent if isinstance(sent, dict) else {}
    streamed = re.match(r"Interaction '.*?: \[(\w+)\] (.*)", str(sent.get("message", error)), re.DOTALL)
    return {"code": streamed[1], "message": streamed[2]} if streamed else sent


def without_secrets(text: str) -> str:
    """Servers and proxies sometimes quote the key that they were sent."""
    keys = " ".join(value for name, value in os.environ.items() if name.endswith(("_KEY", "_TOKEN")))
    # Piece by piece, since an error may show a badly pasted key with its stray characters escaped.
    for piece in re.findall(r"[A-Za-z0-9_-]{8,}", keys):
        text = text.replace(piece, "[key]")
    return text


def _response(error: BaseException) -> Any:
    return getattr(error, "response", None) or getattr(error.__cause__, "response", None)


def _retry_after(error: Exception) -> float:
    """The delay that the server asked for, which the clients ignore."""
    asked = f"{error} retryDelay {getattr(_response(error), 'headers', {}).get('retry-after', '')}"
    return max(map(float, re.findall(r"(?:retryDelay\W+|retry in )(\d+(?:\.\d+)?)", asked)), default=0.0)
