"""A ComfyUI server's HTTP API: uploads, one job from the queue to its files, and errors as sentences."""

import hashlib
import json
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import httpx

from ..errors import PhyrprError, SetupError
from ..workspace.services import is_loopback

T = TypeVar("T")
Json = dict[str, Any]
POLL_SECONDS = 0.5
PATIENCE_SECONDS = 60
"""How long a server that holds our job may be unreachable."""
TIMEOUT = httpx.Timeout(120, connect=3)


class UnreachableError(PhyrprError):
    """No answer, or a gateway's. It may pass."""


@dataclass(frozen=True)
class Status:
    state: str
    """`pending`, `in_progress`, `completed`, `failed`, `cancelled`, or `lost` if the server does not know the job."""
    outputs: Json | None = None
    error: Json | None = None


class ComfyClient:
    def __init__(self, url: str, key: str | None = None) -> None:
        self.url = httpx.URL(url.rstrip("/").removesuffix("/api") + "/")
        self.key = key
        # Without the rest of the URL, which may hold a password.
        self.name = f"ComfyUI at {self.url.netloc.decode()}"
        self.id = hashlib.sha256(self.url.netloc + self.url.raw_path).hexdigest()[:12]
        self.hosted = not is_loopback(url)
        hooks = {"request": [self._authorise]}
        self.http = httpx.Client(base_url=self.url, timeout=TIMEOUT, event_hooks=hooks, trust_env=self.hosted)

    def get(self, path: str) -> Json:
        return self._json(self._request("GET", path))

    def upload(self, name: str, content: bytes) -> str:
        """Named by its content and never written again, so that the server's cache holds for a retry."""
        stem, _, suffix = name.partition(".")
        unique = f"phyrpr-{stem}-{hashlib.sha256(content).hexdigest()[:16]}.{suffix}"
        return self._json(self._request("POST", "upload/image", files={"image": (unique, content)}))["name"]

    def submit(self, workflow: Json, job: str) -> str:
        """Queue a workflow. Returns the job's id, which is `job` unless the server chooses its own."""
        body = {"prompt": workflow, "prompt_id": job, "client_id": job}
        answer = self._json(self._request("POST", "prompt", json=body))
        if answer.get("node_errors") or "prompt_id" not in answer:
            # It has dropped the faulty outputs and queued the rest.
            self.cancel(answer.get("prompt_id", job))
            raise SetupError(self._scrubbed(f"{self.name} refused the workflow: {_reason(answer)}"))
        return answer["prompt_id"]

    def status(self, job: str) -> Status:
        # The queue first: a job that ends between the two requests is then found in the history.
        for state, jobs in self._queue().items():
            if job in jobs:
                return Status(state)
        history = self._request("GET", f"history/{job}", allow=404)
        if history.status_code == 404:
            # Comfy Cloud has no such route.
            answer = self._request("GET", f"jobs/{job}", allow=404)
            found = self._json(answer) if answer.is_success else {}
            return Status(found.get("status", "lost"), found.get("outputs"), found.get("execution_error"))
        entry = self._json(history).get(job)
        if not entry:
            return Status("lost")
        messages = dict(entry["status"]["messages"])
        if entry["status"]["status_str"] == "success":
            return Status("completed", entry["outputs"])
        if "execution_interrupted" in messages:
            return Status("cancelled")
        return Status("failed", error=messages.get("execution_error"))

    def wait(self, job: str, next_step: Callable[[], int | None], report: Callable[[str, int | None], None]) -> Json:
        """The job's outputs. `report` is told its state, and the step that it is at if that is known."""
        while True:
            status = self._patiently(lambda: self.status(job), lambda: report("unreachable", None))
            if status.state == "completed":
                return status.outputs or {}
            if status.state not in ("pending", "in_progress"):
                raise PhyrprError(self._scrubbed(f"{self.name} {_failure(status)} Resume the run to queue it again."))
            report(status.state, next_step())

    def cancel(self, job: str) -> None:
        self._request("POST", "queue", json={"delete": [job]})
        # Old servers and Comfy Cloud ignore the id, and stop all that is running.
        if self._queue()["in_progress"] == [job]:
            self._request("POST", "interrupt", json={"prompt_id": job})

    def download(self, file: Json) -> bytes:
        ask = partial(self._request, "GET", "view", params=file, follow_redirects=True)
        return self._patiently(ask, lambda: None).content

    @contextmanager
    def events(self, client: str, prefix: str) -> Iterator[Callable[[], int | None]]:
        """Yield a function that waits a moment for news, and gives the number of the last node named after `prefix`."""
        from websockets.exceptions import WebSocketException
        from websockets.sync.client import connect

        query = {"clientId": client} | ({"token": self.key} if self.key else {})
        address = self.url.join("ws").copy_with(scheme=self.url.scheme.replace("http", "ws"), params=query)
        # A busy server answers no ping for minutes.
        options: Json = {"open_timeout": 3, "close_timeout": 0.1, "max_size": None, "ping_interval": None}
        stack = ExitStack()
        socket = step = None
        with suppress(OSError, ImportError, WebSocketException):
            socket = stack.enter_context(connect(str(address), proxy=self.hosted or None, **options))

        def next_step() -> int | None:
            nonlocal step
            deadline = time.monotonic() + POLL_SECONDS
            with suppress(OSError, ValueError, WebSocketException):
                while socket and time.monotonic() < deadline:
                    message = socket.recv(deadline - time.monotonic())
                    event = json.loads(message) if isinstance(message, str) else {}
                    if event.get("type") == "executing":
                        node = event["data"].get("node")
                        # No node means that the job is over.
                        if not node or node.startswith(prefix):
                            step = int(node.removeprefix(prefix)) if node else step
                            return step
            time.sleep(max(0, deadline - time.monotonic()))
            return step

        with stack:
            yield next_step

    def _queue(self) -> dict[str, list[str]]:
        queue = self.get("queue")
        names = {"in_progress": "queue_running", "pending": "queue_pending"}
        return {state: [item[1] for item in queue.get(name) or []] for state, name in names.items()}

    def _patiently(self, ask: Callable[[], T], on_failure: Callable[[], None]) -> T:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return ask()
            except UnreachableError as error:
                if time.monotonic() >= deadline:
                    raise UnreachableError(f"{error} The job may go on there: resume the run to collect it.") from None
            on_failure()
            time.sleep(POLL_SECONDS)

    def _authorise(self, request: httpx.Request) -> None:
        """A redirect copies the headers, so the key is taken off again for any other origin."""
        request.headers.pop("X-API-Key", None)
        if self.key and (request.url.scheme, request.url.netloc) == (self.url.scheme, self.url.netloc):
            request.headers["X-API-Key"] = self.key

    def _request(self, method: str, path: str, allow: int = 200, **options: Any) -> httpx.Response:
        try:
            response = self.http.request(method, f"api/{path}", **options)
        except httpx.HTTPError as error:
            raise UnreachableError(f"{self.name} does not answer ({type(error).__name__}).") from None
        code = response.status_code
        if response.is_success or code == allow:
            return response
        if code >= 500:
            raise UnreachableError(f"{self.name} does not answer (HTTP {code}).")
        if code in (401, 403):
            raise SetupError(f"{self.name} refused access (HTTP {code}). Check PHYRPR_COMFYUI_KEY.")
        if code == 413:
            raise SetupError(f"{self.name} takes no upload as large as the draft. Raise its --max-upload-size.")
        reason = "check PHYRPR_COMFYUI_URL."
        with suppress(ValueError, AttributeError):
            reason = _reason(response.json())
        failure = UnreachableError if code == 429 and method == "GET" else SetupError
        raise failure(self._scrubbed(f"{self.name} refused /{path} (HTTP {code}): {reason}"))

    def _json(self, response: httpx.Response) -> Json:
        with suppress(ValueError):
            if isinstance(answer := response.json(), dict):
                return answer
        raise SetupError(f"{self.name} does not answer as ComfyUI does. Check PHYRPR_COMFYUI_URL.")

    def _scrubbed(self, text: str) -> str:
        return text.replace(self.key, "[key]") if self.key else text


def new_job_id() -> str:
    return str(uuid.uuid4())


def _reason(answer: Json) -> str:
    for node in (answer.get("node_errors") or {}).values():
        for error in node["errors"]:
            return f"{node['class_type']}: {error['message']} ({error['details'][:200]})."
    error = answer.get("error") or answer
    return f"{str(error.get('message', error) if isinstance(error, dict) else error)[:200].rstrip('.')}."


def _failure(status: Status) -> str:
    if status.state == "lost":
        return "no longer has the job: it was restarted, or its queue was cleared."
    if status.state == "cancelled":
        return "had the job stopped by someone else."
    error = status.error or {}
    node = error.get("node_type", "a node")
    message = error.get("exception_message", "").strip().partition("\n")[0].rstrip(".")
    if "OutOfMemory" in error.get("exception_type", "") or "out of memory" in message.lower():
        return f"ran out of memory in {node}. Close what else uses its GPU, or start it with --lowvram."
    return f"failed in {node}: {message or 'it gave no reason'}."
