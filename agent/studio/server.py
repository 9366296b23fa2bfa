"""The web application, served on loopback, and the guard that keeps other accounts and other sites out."""

import html
import mimetypes
import os
import re
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from secrets import compare_digest
from tempfile import mkstemp
from typing import Any
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint

from ...tools.errors import InputError, PhyrprError
from ...tools.refiners.selection import check_refinement
from ...tools.vision.segmentation.segmenters import load
from ...tools.workspace.options import Options
from ..report.page import STATIC as COMMON
from ..settings import Settings
from ..wording import in_page_words, quoted
from . import routes
from .jobs import in_words
from .marking import KEYS
from .runs import NoSuchRunError, Runs
from .worker import SEGMENTER, import_session

USUAL_PORT = 8765
BROWSER_START = 60
"""The seconds that a browser is given to start."""
# With any port, since a tunnel from another machine may change it.
LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:(?P<port>\d+))?")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
NO_TOKEN = "This studio is private. Open the whole address that `phyrpr studio` printed, which is new at each start."

STATIC = Path(__file__).parent / "static"


class Studio(uvicorn.Server):
    """Bound as soon as it is made. `serve_forever` returns after Ctrl-C, or once `should_exit` is set."""

    def __init__(self, runs: Runs, port: int | None = None) -> None:
        self.token = secrets.token_urlsafe(24)
        # Around the whole application, so that even its answer to a bug has the headers.
        app = BaseHTTPMiddleware(_application(runs), partial(_guard, self.token))
        super().__init__(uvicorn.Config(app, log_level="warning", ws="none"))
        self.runs, self.socket = runs, _listening(port)
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}"
        self.address = f"{self.url}/?token={self.token}"

    def serve_forever(self) -> None:
        threading.Thread(target=self._warm_up, daemon=True).start()
        with self.socket, suppress(KeyboardInterrupt):
            self.run([self.socket])

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.runs.close()
        await super().shutdown(sockets)

    def _warm_up(self) -> None:
        """Load what the first click and the first draft need, while the user looks for a photo."""
        with SEGMENTER, suppress(PhyrprError):
            import_session()
            load(self.runs.settings.segmenter)


def serve(folder: Path, settings: Settings, options: Options, port: int | None, browser: bool, say: Callable) -> None:
    """`folder` holds runs, or is the one to open. `options` are for new runs."""
    folder = folder.resolve()
    page = ""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder of runs, and drop your photo on the page.")
    if (folder / "run.json").exists():
        page = f"#{quote(folder.name)}"
        folder = folder.parent
    check_refinement(options, settings.services())
    server = Studio(Runs(folder, settings, options), port)
    say(f"The studio is at {server.address}{page}", "bold")
    say(f"Runs are saved in {quoted(folder)}. Ctrl-C stops it.")
    with in_a_browser(server.address + page) if browser else nullcontext():
        server.serve_forever()


@contextmanager
def in_a_browser(address: str) -> Iterator[None]:
    """Through a file that only the user can read, since other accounts can read a browser's command line."""
    # At home, where a sandboxed browser can read too.
    folder = Path.home() if os.access(Path.home(), os.W_OK) else None
    handle, name = mkstemp(".html", "phyrpr-studio-", folder)
    with os.fdopen(handle, "w") as file:
        file.write(f'<meta http-equiv="refresh" content="0;url={html.escape(address)}">')
    threading.Thread(target=webbrowser.open, args=[Path(name).as_uri()], daemon=True).start()
    (tidying := threading.Timer(BROWSER_START, Path(name).unlink, [True])).start()
    try:
        yield
    finally:
        tidying.cancel()
        Path(name).unlink(missing_ok=True)


def _application(runs: Runs) -> FastAPI:
    # Windows takes this from its registry, where it is often wrong, and browsers then refuse the modules.
    mimetypes.add_type("text/javascript", ".js")
    app = FastAPI(openapi_url=None)
    app.state.runs = runs
    app.include_router(routes.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.mount("/common", StaticFiles(directory=COMMON))
    app.get("/")(lambda: FileResponse(STATIC / "index.html"))
    for kind in (PhyrprError, OSError, ValueError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explained)
    return app


def _explained(request: Request, error: Exception) -> JSONResponse:
    match error:
        case HTTPException():
            message, status = error.detail, error.status_code
        case RequestValidationError():
            problems = map(_problem_in_words, error.errors()[:3])
            message, status = "; ".join(problems), 400
        case InputError():
            message, status = str(error), 404 if isinstance(error, NoSuchRunError) else 400
        case _:
            message, status = in_words(error), 500
    return JSONResponse({"message": in_page_words(message)}, status)


def _problem_in_words(problem: dict[str, Any]) -> str:
    field = problem["loc"][-1]
    return f"{KEYS.get(field, field)}: {problem['msg'].removeprefix('Value error, ')}"


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listening(0)
        raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None


async def _guard(token: str, request: Request, call_next: RequestResponseEndpoint) -> Response:
    response = _authenticate(request, token) or await call_next(request)
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _authenticate(request: Request, token: str) -> Response | None:
    """A refusal, or the cookie for the token. None lets the request in."""
    headers, is_front = request.headers, request.scope["path"] == "/"

    def refused(message: str) -> Response:
        return PlainTextResponse(message, 403) if is_front else JSONResponse({"message": message}, 403)

    def is_token(given: str) -> bool:
        return compare_digest(given.encode(), token.encode())

    if not (host := LOOPBACK.fullmatch(headers.get("host", ""))):
        return refused("The studio answers only to localhost and 127.0.0.1.")
    foreign = headers.get("origin", f"http://{host[0]}") != f"http://{host[0]}"
    # Pictures and links carry no Origin. Another site may link to the front page, and to nothing else.
    if foreign or (headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_front):
        return refused("The studio answers only to its own page.")
    # Ports share their cookies, so each studio names its own.
    cookie = f"phyrpr-studio-{host['port']}"
    if is_front and is_token(request.query_params.get("token", "")):
        (welcome := RedirectResponse("/", 303)).set_cookie(cookie, token, httponly=True, samesite="lax")
        return welcome
    given = request.cookies.get(cookie, ""), headers.get("authorization", "").removeprefix("Bearer ")
    return None if any(map(is_token, given)) else refused(NO_TOKEN)
