"""What the models made of each recent picture, on disk, so that a second run on a photo does not encode it again."""

import hashlib
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

USUAL_MB = 256


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("PHYRPR_CACHE_DIR") or user_cache_path("phyrpr")).expanduser() / name


def cached_features(key: str, encode: Callable[[], list[Any]], device: Any) -> list[Any]:
    """In half precision whether or not they were found, so that both runs give the same masks."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file, save_file

    folder = cache_folder("features")
    file = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.safetensors"
    try:
        levels = load_file(file)
        file.touch()
    except (OSError, SafetensorError):
        levels = {str(number): level.half().cpu().contiguous() for number, level in enumerate(encode())}
        # A cache that cannot be written only costs time.
        with suppress(OSError, SafetensorError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            save_file(levels, scratch := folder / uuid.uuid4().hex)
            scratch.replace(file)
            _trim(folder, float(os.environ.get("PHYRPR_CACHE_MB") or USUAL_MB) * 1e6)
    return [levels[str(number)].to(device).float() for number in range(len(levels))]


def _trim(folder: Path, room: float) -> None:
    for file in sorted(folder.iterdir(), key=lambda file: -file.stat().st_mtime):
        if (room := room - file.stat().st_size) < 0:
            file.unlink()
