"""Chat-model clients, and the one place where their calls are retried, priced and traced."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from langchain_core.exceptions import ModelError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable

from ..tools.errors import InputError, PhyrprError
from .prices import cost_of
from .settings import Settings
from .trace import ModelCalled, Noted, Trace

WAITS = (1, 2, 4, 8, 16)


@dataclass
class Model:
    """A chat model in one role. `id` is a Gemini id, or LangChain's `provider:name`."""

    role: str
    id: str
    settings: Settings
    trace: Trace
    before_request: Callable[[], None] = lambda: None
    """May wait, to keep to a rate limit."""

    @property
    def is_gemini(self) -> bool:
        return ":" not in self.id or self.id.startswith("google_genai:")

    @cached_property
    def client(self) -> BaseChatModel:
        limits: dict[str, Any] = {"timeout": self.settings.timeout, "max_retries": 0}
        if not self.is_gemini:
            from langchain.chat_models import init_chat_model

            try:
                return init_chat_model(self.id, **limits)
            except (ImportError, ValueError) as error:
                raise InputError(f"The model {self.id} cannot be used. {error}") from None
        if not self.settings.api_key:
            raise InputError(f"The model {self.id} needs a key. Set GEMINI_API_KEY, or use --model autopilot.")
        from langchain_google_genai import ChatGoogleGenerativeAI

        # The default route sends no call ids and puts a tool's pictures outside its result; Google's rules forbid both.
        return ChatGoogleGenerativeAI(
            model=self.id.removeprefix("google_genai:"),
            api_key=self.settings.api_key,
            use_interactions_api=True,
            temperature=None,
            **limits,
        )

    def ask(self, messages: Sequence[BaseMessage], through: Runnable | None = None, **options: Any) -> AIMessage:
        """One answer. `through` is the client with tools bound to it."""
        started = time.perf_counter()
        reply = self._retrying(through or self.client, messages, options)
        usage = reply.usage_metadata
        event = ModelCalled(
            role=self.role,
            model=self.id,
            input_tokens=usage and usage["input_tokens"],
            output_tokens=usage and usage["output_tokens"],
            cost=cost_of(self.id, reply),
            seconds=time.perf_counter() - started,
        )
        self.trace.emit(event)
        return reply

    def _retrying(self, client: Runnable, messages: Sequence[BaseMessage], options: dict[str, Any]) -> AIMessage:
        waits = iter(WAITS)
        while True:
            self.before_request()
            try:
                return client.invoke(messages, **options)
            except ModelError as error:
                if not error.is_retryable or (wait := next(waits, None)) is None:
                    raise PhyrprError(f"{self.id} failed: {error}") from None
                self.trace.emit(Noted(text=f"{self.id} failed; trying again in {wait} s."))
                time.sleep(wait)
