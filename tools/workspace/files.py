"""Writing files whole, and keeping names inside their folder."""

import itertools
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ..errors import InputError

T = TypeVar("T")


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """Yield an unused path in `folder`, and remove whatever is left at it."""
    folder.mkdir(parents=True, exist_ok=True)
    scratch = folder / f".{uuid.uuid4().hex[:8]}.part"
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


def remove_scratch(folder: Path) -> None:
    """Clear away what a killed process was writing."""
    for scratch in folder.rglob(f".{'[0-9a-f]' * 8}.part"):
        scratch.unlink()


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block ends well."""
    with scratch_in(path.parent) as scratch:
        yield scratch
        _replace(scratch, path)


def _replace(scratch: Path, path: Path) -> None:
    # Windows refuses for as long as a reader, such as the studio, has the file open.
    for _ in range(40 if os.name == "nt" else 0):
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(0.025)
    scratch.replace(path)


def write_whole(path: Path, content: str | bytes) -> None:
    with whole(path) as scratch:
        scratch.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def unused_name(path: Path) -> Path:
    """`path`, or if that is taken, the same with a number."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(one for one in itertools.chain([path], numbered) if not os.path.lexists(one))


def read_record(path: Path, parse: Callable[[bytes], T]) -> T:
    """One of a run's own JSON files."""
    try:
        return parse(path.read_bytes())
    except (FileNotFoundError, ValueError):
        raise InputError(f"{path} is missing or damaged. Copy the run folder again, or start a new run.") from None


def claim_folder(folder: Path) -> Path:
    """Make `folder`, or take it if it is empty. Nobody's files are written over."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        taken = any(folder.iterdir())
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be made: {error.strerror}.") from None
    if taken:
        raise InputError(f"{folder} already has files in it. Choose a new or empty folder.")
    return folder


def inside(folder: Path, name: str) -> Path:
    """The file that `name` means in `folder`. Names come from models and copied runs, so none may lead out."""
    # With strings, since a turn asks hundreds of times and pathlib takes several times as long.
    root = os.path.realpath(folder)
    path = os.path.realpath(os.path.join(root, name.replace("\\", "/")))  # noqa: PTH118
    if not os.path.normcase(path + os.sep).startswith(os.path.normcase(root.rstrip(os.sep) + os.sep)):
        raise InputError(f"{name!r} is outside the run folder {folder}. Use a path inside it.")
    return Path(path)
