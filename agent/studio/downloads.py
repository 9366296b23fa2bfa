"""Files out of a run folder. A copied run is not trusted, so none of its files can become a page here."""

import io
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse, HTMLResponse, Response

from ...tools.errors import InputError
from ...tools.render.video import read_video
from ...tools.vision.images import encode
from ...tools.workspace.files import inside
from ...tools.workspace.store import Workspace
from ..api import export
from ..report.page import report_of, shrunk
from .routes import RunWorker
from .sketch import on_show

MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".mp4": "video/mp4"}
POSTER_AREA = 240 * 135

router = APIRouter(prefix="/api/runs/{run}")


@router.get("/files/{path:path}")
def media(worker: RunWorker, path: str, small: bool = False) -> Response:
    file = inside(worker.folder, path)
    if file.suffix not in MEDIA_TYPES or not file.is_file():
        raise HTTPException(404, f"The run has no picture or video {path!r}.")
    if small:
        picture = _poster(file) if file.suffix == ".mp4" else shrunk(worker.workspace(), path, small)
        return Response(picture, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})
    return FileResponse(file, media_type=MEDIA_TYPES[file.suffix])


@router.get("/report")
def report(worker: RunWorker) -> Response:
    """Made afresh, never the folder's own report.html, and sandboxed out of the studio's origin."""
    policy = "sandbox allow-scripts; frame-ancestors 'none'"
    return HTMLResponse(report_of(_as_cropped(worker.workspace())), headers={"Content-Security-Policy": policy})


@router.get("/export/{name}")
def exported(worker: RunWorker, name: str) -> Response:
    _as_cropped(worker.workspace())
    with TemporaryDirectory() as scratch, zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        export(worker.folder, name, out := Path(scratch) / "export")
        for file in sorted(out.rglob("*")):
            archive.write(file, file.relative_to(out))
    return Response(content.getvalue(), media_type="application/zip")


def _as_cropped(ws: Workspace) -> Workspace:
    """Until a new crop has been drafted, the run's files still show what it leaves out."""
    if on_show(ws).keyframe != ws.slots.get("keyframe:0"):
        raise InputError("The new crop has no draft yet. Wait for it, or undo the crop.")
    return ws


def _poster(video: Path) -> bytes:
    """Its last second, where takes differ the most."""
    *_, (_, last) = read_video(video, POSTER_AREA, max_fps=1)
    return encode(last, ".jpg")
