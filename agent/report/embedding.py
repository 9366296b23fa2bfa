"""A run's pictures and videos as data URLs, so that the report is one file."""

import base64
from urllib.parse import quote

from ...tools.errors import InputError
from ...tools.vision.images import encode, read_picture, resized, size_of
from ...tools.workspace import Workspace

LARGE, SMALL = 1400, 360
"""The longer side of a picture, in pixels."""
LARGEST_VIDEO = 40 * 2**20


def embedded(ws: Workspace, path: str, small: bool = False) -> str:
    """Empty if the file is missing or damaged. A very large video stays in the run folder, and is linked."""
    try:
        file = ws.path(path)
        if file.suffix == ".mp4":
            linked = quote(file.relative_to(ws.root.resolve()).as_posix())
            return linked if file.stat().st_size > LARGEST_VIDEO else data_url("video/mp4", file.read_bytes())
        if file.suffix == ".jpg" and not small:
            return data_url("image/jpeg", file.read_bytes())
        side = SMALL if small else LARGE
        return ws.cached(["embedded", path, side], lambda: data_url("image/jpeg", shrunk(ws, path, side)))
    except (InputError, OSError):
        return ""


def shrunk(ws: Workspace, path: str, side: int) -> bytes:
    picture = read_picture(ws.path(path))
    scale = min(1.0, side / max(size_of(picture)))
    width, height = (max(1, round(n * scale)) for n in size_of(picture))
    return encode(resized(picture, (width, height)), ".jpg")


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
