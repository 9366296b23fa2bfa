"""Chat-model clients, and the one place where their calls are retried, priced and traced."""

import base64
import hashlib
import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import cached_property, partial
from threading import Thread
from time import sleep
from typing import TYPE_CHECKING, Any, TypeVar

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message
from langchain_core.runnables import Runnable
from pydantic import BaseModel

from ...tools.errors import SetupError
from ...tools.vision.images import encode, read_image
from ...tools.workspace.files import write_whole
from ...tools.workspace.store import Workspace
from ..record.trace import ModelCalled, Noted, Progress, Said, Trace
from ..settings import Settings, is_gemini
from .errors import diagnose
from .prices import price

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

Block = dict[str, Any]
VIDEO_FPS = 8
HEARTBEAT_SECONDS = 0.4
WAITS = (1, 2, 4, 8, 16)
LONGEST_WAIT = 120
"""Told to wait longer than this many seconds, as for a daily quota, the run stops and can be resumed."""


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def image_block(content: bytes, mime_type: str) -> Block:
    return {"type": "image", "base64": base64.b64encode(content).decode(), "mime_type": mime_type}


def picture_block(ws: Workspace, path: str) -> Block:
    """As JPEG, since the whole history is sent with each request."""
    file = ws.path(path)
    return image_block(file.read_bytes() if file.suffix == ".jpg" else encode(read_image(file), ".jpg"), "image/jpeg")


def video_block(ws: Workspace, path: str) -> Block:
    """For Gemini, which would otherwise look at one frame a second."""
    data = base64.b64encode(ws.path(path).read_bytes()).decode()
    return {
        "type": "video",
        "base64": data,
        "mime_type": "video/mp4",
        "processing": {"type": "static", "fps": VIDEO_FPS},
    }


T = TypeVar("T")


def in_background(work: Callable[[], T], heartbeat: Callable[[], None]) -> T:
    """The result of `work`, done on another thread. `heartbeat` is called meanwhile; if it raises, the wait ends."""
    result = Future[T]()

    def do() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    # A daemon, since a request that hangs cannot be broken off, and must not keep the process alive.
    Thread(target=copy_context().run, args=(do,), daemon=True).start()
    while not wait([result], HEARTBEAT_SECONDS).done:
        heartbeat()
    return result.result()


class Answer(BaseModel):
    request: str
    reply: AIMessage
    event: ModelCalled


@dataclass
class Model:
    """A chat model in one role. `id` is a Gemini id, or LangChain's `provider:name`."""

    role: str
    id: str
    settings: Settings
    trace: Trace
    before_request: Callable[[], None] = lambda: None
    """May wait, to keep to a rate limit."""

    @cached_property
    def client(self) -> "BaseChatModel":
        limits: dict[str, Any] = {"timeout": self.settings.timeout, "max_retries": 0}
        if not is_gemini(self.id):
            from langchain.chat_models import init_chat_model

            try:
                return init_chat_model(self.id, **limits)
            except (ImportError, ValueError) as error:
                raise SetupError(f"The model {self.id} cannot be used. {error}") from None
        if not self.settings.api_key:
            raise SetupError(f"The model {self.id} needs a key. Set GEMINI_API_KEY, or use --model autopilot.")
        from langchain_google_genai import ChatGoogleGenerativeAI

        # The default route sends no call ids and puts a tool's images outside its result; Google's rules forbid both.
        return ChatGoogleGenerativeAI(
            model=self.id.removeprefix("google_genai:"),
            api_key=self.settings.api_key,
            use_interactions_api=True,
            temperature=None,
            **limits,
        )

    def ask(
        self, messages: Sequence[BaseMessage], client: Runnable | None = None, stream: bool = False, **options: Any
    ) -> AIMessage:
        """One answer. `client` is this model's with tools bound to it; `stream` sends its words to the trace."""
        asked = [len(self.trace.turns()), self.id, [message.content for message in messages], options]
        request = hashlib.sha256(json.dumps(asked, default=str).encode()).hexdigest()
        # The answer goes to disk before anything else is done with it, so that a killed run need not pay again.
        kept = self.trace.path.with_name("last-answer.json")
        answer = None
        with suppress(FileNotFoundError, ValueError):
            answer = Answer.model_validate_json(kept.read_bytes())
        if answer is None or answer.request != request:
            started = time.perf_counter()
            client = client or self.client
            if stream:
                reply = self.retrying(lambda: self._streamed(client, messages))
            else:
                reply = self.retrying(lambda: self.wait(lambda: client.invoke(messages, **options)))
            answer = Answer(request=request, reply=reply, event=self._priced(reply, time.perf_counter() - started))
            write_whole(kept, answer.model_dump_json())
        if answer.event not in self.trace.this_turn():
            self.trace.emit(answer.event)
        return answer.reply

    def _priced(self, reply: AIMessage, seconds: float) -> ModelCalled:
        usage = reply.usage_metadata
        drew = any(block["type"] == "image" for block in reply.content_blocks)
        cached = usage.get("input_token_details", {}).get("cache_read", 0) if usage else 0
        return ModelCalled(
            role=self.role,
            model=self.id,
            input_tokens=usage and usage["input_tokens"],
            output_tokens=usage and usage["output_tokens"],
            cost=usage
            and price(self.id, usage["input_tokens"], usage["output_tokens"], drew, cache_read_tokens=cached),
            seconds=seconds,
        )

    def _streamed(self, client: Runnable, messages: Sequence[BaseMessage]) -> BaseMessage:
        whole = AIMessageChunk(content="")

        def heartbeat() -> None:
            # Anything but words would break their line.
            self.trace.emit(Said(text="") if whole.text else Progress(what=f"waiting for {self.id}"))

        stream = client.stream(messages)
        while (piece := in_background(lambda: next(stream, None), heartbeat)) is not None:
            whole += piece
            if piece.text:
                self.trace.emit(Said(text=piece.text))
        return message_chunk_to_message(whole)

    def wait(self, work: Callable[[], T], what: str = "") -> T:
        """Do `work`, which must not touch the trace, and meanwhile give the session its chances to stop."""
        return in_background(work, lambda: self.trace.emit(Progress(what=what or f"waiting for {self.id}")))

    def retrying(self, request: Callable[[], Any]) -> Any:
        waits = iter(WAITS)
        while True:
            self.wait(self.before_request, "keeping to the rate limit")
            try:
                return request()
            except Exception as error:
                if (fault := diagnose(error, self.id)) is None:
                    raise
                pause = next(waits, None) if fault.transient else None
                if pause is None or (pause := max(pause, fault.retry_after)) > LONGEST_WAIT:
                    raise fault.error from None
            self.trace.emit(Noted(text=f"{fault.cause} Trying again in {pause:g} s.", transient=True))
            self.wait(partial(sleep, pause), f"waiting {pause:g} s to try {self.id} again")
