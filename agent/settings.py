"""Settings: flags first, then `PHYRPR_*` variables or `.env`, then defaults. None is saved with a run."""

import json
import os
import re
import unicodedata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv import load_dotenv
from pydantic import ConfigDict, Field, SecretStr, ValidationError, field_validator

from ..tools.errors import InputError, explain
from ..tools.motion.base import Model
from ..tools.workspace.services import ComfyAccess, OmniAccess, Services, is_loopback

OUTSIDE = "mcp:agent"

AUTOPILOT = "autopilot"
DEFAULT_DIRECTOR = "gemini-4-hydrogen"
DEFAULT_PAINTER = "gemini-3-pro-image"
NEVER_HOSTED = ("none", "local")
"""The values of `refine` under which no draft leaves this machine."""


def is_gemini(model: str) -> bool:
    return model.startswith(("gemini", "models/gemini", "google_genai:"))


def _split(listed: str) -> list[str]:
    return listed.replace(",", " ").split()


def _keyword(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).lower().rstrip(".")


class Settings(Model):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)

    api_key: SecretStr | None = None
    model: str | None = Field(default=None, description="The director. Gemini with a key, otherwise the autopilot")
    image_model: str | None = Field(default=None, description="Draws keyframes: a Gemini id, or FLUX.2 klein")
    segmenter: str = Field(default=Services.segmenter, description="SAM's hub id or folder")
    refine: str = Field(default=Services.refine, description="A preset, `comfyui`, `omni`, `local`, `auto` or `none`")
    video_model: str | None = Field(default=None, description="A hub id or folder that replaces the preset's model")
    comfyui_url: str = Field(default="", repr=False, description="A ComfyUI server, or several with commas between")
    comfyui_key: SecretStr | None = Field(default=None, description="For a hosted ComfyUI")
    budget: float = Field(default=3.0, ge=0, description="US dollars that one turn may spend")
    max_steps: int = Field(default=30, ge=1, description="Replies that the director may give in one turn")
    review: bool = Field(default=True, description="Off, nothing is measured, criticised or retried")
    timeout: float = Field(default=180.0, gt=0, description="Seconds to wait for a model's answer")

    @field_validator("api_key", "comfyui_key")
    @classmethod
    def _check_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not re.fullmatch(r"[!-~]+", key.get_secret_value()):
            raise ValueError(
                "the key has a space, a line break, a curly quote or an invisible character. Paste it again"
            )
        return key

    @field_validator("model", "image_model", "segmenter", "video_model")
    @classmethod
    def _check_model_name(cls, name: str | None) -> str | None:
        if name and not name.isprintable():
            raise ValueError(f"{name!r} has a control character. In .env, put a Windows path in single quotes")
        return AUTOPILOT if name and _keyword(name) == AUTOPILOT else name

    @field_validator("comfyui_url")
    @classmethod
    def _check_urls(cls, listed: str) -> str:
        for url in _split(listed):
            parts = urlsplit(url)
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            if not is_web or parts.query or parts.fragment or not url.isprintable():
                raise ValueError("give an address such as http://127.0.0.1:8188")
        return listed

    @field_validator("refine")
    @classmethod
    def _normalise_refiner(cls, name: str) -> str:
        return _keyword(name)

    @property
    def director(self) -> str:
        return self.model or (DEFAULT_DIRECTOR if self.api_key else AUTOPILOT)

    @property
    def painter(self) -> str | None:
        """Whoever chose a director of their own has not chosen to send images to Google."""
        return self.image_model or (DEFAULT_PAINTER if is_gemini(self.director) else None)

    def services(self) -> Services:
        refine = "auto" if self.refine == "local" else self.refine
        may_send = self.api_key and self.refine not in NEVER_HOSTED
        omni = OmniAccess(by_default=self.refine == "auto" and is_gemini(self.director)) if may_send else None
        return Services(
            segmenter=self.segmenter,
            refine=refine,
            video_model=self.video_model,
            omni=omni,
            comfy=self._comfy(),
            review=self.review,
        )

    def _comfy(self) -> ComfyAccess | None:
        urls = [url for url in _split(self.comfyui_url) if self.refine not in NEVER_HOSTED or is_loopback(url)]
        if self.refine == "none" or not urls:
            return None
        return ComfyAccess(tuple(urls), self.comfyui_key.get_secret_value() if self.comfyui_key else None)


def load_settings(**flags: Any) -> Settings:
    """Flags that are None were not given."""
    try:
        if (file := Path(".env")).is_file():
            # Into the environment, because other libraries read their own names, such as HF_HOME, from there.
            load_dotenv(file, encoding=json.detect_encoding(file.read_bytes()))
    except ValueError:
        raise InputError(".env is not text in one Unicode encoding. Save it again as UTF-8.") from None
    variables = {name.lower(): value for name, value in os.environ.items() if value}
    given = {name: variables.get(f"phyrpr_{name}") for name in Settings.model_fields}
    given["api_key"] = variables.get("google_api_key") or variables.get("gemini_api_key")
    try:
        return Settings(**{name: value for name, value in [*given.items(), *flags.items()] if value is not None})
    except ValidationError as error:
        raise InputError(f"A setting is wrong. {explain(error).replace('api_key', 'GEMINI_API_KEY')}.") from None
