"""Keeps other sites out: any page that the user has open can send requests to a local port."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# With any port, since a tunnel from another machine may change it.
LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def guarded(app: ASGIApp) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = scope["type"] != "lifespan" and _refusal(Headers(scope=scope), scope["path"])
        answer = JSONResponse({"message": refusal}, 403) if refusal else app
        await answer(scope, receive, send_with_headers)

    return guard


def _refusal(headers: Headers, path: str) -> str | None:
    host = headers.get("host", "")
    if not LOOPBACK.fullmatch(host):
        return "The studio answers only to localhost and 127.0.0.1."
    foreign = headers.get("origin", f"http://{host}") != f"http://{host}"
    # Pictures and links carry no Origin. Another site may link to the front page, and to nothing else.
    if foreign or (headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and path != "/"):
        return "The studio answers only to its own page."
    return None
