"""Keeps everyone else out: other accounts on this machine, and other sites that the user has open."""

import re
from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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


def guarded(app: ASGIApp, token: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = scope["type"] != "lifespan" and _own_answer(HTTPConnection(scope), token)
        await (answer or app)(scope, receive, send_with_headers)

    return guard


def _own_answer(request: HTTPConnection, token: str) -> Response | None:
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
