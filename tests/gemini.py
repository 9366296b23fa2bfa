"""A loopback Gemini: it speaks the Interactions route, refuses what Google refuses, and answers from a script."""

import base64
import itertools
import json
import re
import threading
from collections import deque
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from omni import NotFoundError, Omni, RefusedError

from phyrpr.tools.vision.images import encode

KEY = "AIza-test-key-0123456789"
MAX_REQUEST_BYTES = 20_000_000
USAGE = {"total_input_tokens": 2000, "total_output_tokens": 100, "total_tokens": 2100}
STATUSES = {
    "invalid_request": 400,
    "failed_precondition": 400,
    "parameter_unknown": 400,
    "authentication": 401,
    "payment_required": 402,
    "permission_denied": 403,
    "model_not_found": 404,
    "not_found": 404,
    "aborted": 409,
    "already_exists": 409,
    "out_of_range": 416,
    "rate_limit_exceeded": 429,
    "quota_exceeded": 429,
    "too_many_requests": 429,
    "cancelled": 499,
    "api_error": 500,
    "unimplemented": 501,
    "service_unavailable": 503,
    "deadline_exceeded": 504,
}
"""From https://ai.google.dev/gemini-api/docs/api-errors. It gives no status for a blocked or malformed generation."""


def says(text):
    return [{"type": "model_output", "content": [{"type": "text", "text": text}]}]


def call(name, /, **arguments):
    return [{"type": "function_call", "name": name, "arguments": arguments}]


def draws(*pictures):
    images = [
        {"type": "image", "mime_type": "image/png", "data": base64.b64encode(encode(p)).decode()} for p in pictures
    ]
    return [{"type": "model_output", "content": images}]


def judges(passed, reason="", advice=""):
    return says(json.dumps({"passed": passed, "reason": reason, "advice": advice}))


def fails(status, message="failed", **error):
    """An HTTP error in Google's form, with the usual code of its status."""
    code = next(code for code, usual in STATUSES.items() if usual == status)
    return lambda handler, body: handler.send(status, {"error": {"code": code, "message": message, **error}})


def errs(code, message="failed"):
    """An error as Google's page has it: an HTTP status, or an event if the request was for a stream."""

    def answer(handler, body):
        if body.get("stream"):
            return handler.send_events([{"event_type": "error", "error": {"code": code, "message": message}}])
        return handler.send(STATUSES.get(code, 400), {"error": {"code": code, "message": message}})

    return answer


NO_FREE_TIER = errs(
    "too_many_requests",
    "You exceeded your current quota. " * 12 + "Quota exceeded for metric: requests, limit: 0. Please retry in 41s.",
)


UNSCRIPTED = {"critic": judges(True), "eraser": says("I would rather not."), "refiner": NO_FREE_TIER}


def role_of(body):
    if "omni" in body["model"]:
        return "refiner"
    if "image" in body["model"]:
        return "eraser" if body["input"][0]["content"][-1]["text"].startswith("Remove") else "painter"
    return "director" if body.get("tools") else "critic"


def check_schema(schema, where):
    if "$ref" in schema or "prefixItems" in schema:
        raise RefusedError(f"{where}: unsupported keyword")
    if schema.get("type") == "array" and "items" not in schema:
        raise RefusedError(f"{where}: array without items")
    if not {"type", "anyOf"} & set(schema):
        raise RefusedError(f"{where}: no type")
    if set(schema.get("required", [])) - set(schema.get("properties", {})):
        raise RefusedError(f"{where}: a required property is not defined")
    for name, inner in schema.get("properties", {}).items():
        check_schema(inner, f"{where}.{name}")
    for inner in [*schema.get("anyOf", []), *filter(None, [schema.get("items")])]:
        check_schema(inner, where)


def check_history(steps, signatures):
    waiting, signature = {}, None
    for step in steps:
        match step["type"]:
            case "thought":
                signature = step.get("signature")
            case "function_call":
                if not step.get("id") or signature != signatures.get(step["id"]):
                    raise RefusedError(f"function call {step['name']} lacks its id or its thought signature")
                waiting[step["id"]] = step["name"]
            case "function_result":
                if waiting.pop(step.get("call_id"), None) != step.get("name"):
                    raise RefusedError("a function result matches no call's id and name")
            case "user_input" if waiting:
                raise RefusedError("the number of function results differs from the number of calls")
    if waiting:
        raise RefusedError("the number of function results differs from the number of calls")
    if steps[-1]["type"] not in ("user_input", "function_result"):
        raise RefusedError("the input must not end with the model's turn")


class Gemini(ThreadingHTTPServer):
    """Queue answers in `director`, `painter`, `critic` and `eraser`, which is the painter asked for the empty scene.

    With nothing queued, the critic passes everything and the eraser declines. `refiner` takes the videos
    of the module `omni`; with none queued, the key has no billing for video.

    An answer is a list of steps, or a function of the handler and the request that returns steps or replies itself.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.director, self.painter, self.critic, self.eraser = deque(), deque(), deque(), deque()
        self.requests, self.refusals, self.signatures = [], [], {}
        self.refiner, self.omni = deque(), Omni()
        self.numbers = itertools.count(1)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def asked(self, role):
        return [body for body in self.requests if role_of(body) == role]

    def check(self, path, size, body):
        if not path.partition("?")[0].endswith("/interactions"):
            raise RefusedError(f"unknown route {path}")
        if size > MAX_REQUEST_BYTES:
            raise RefusedError("the request is too large")
        for tool in body.get("tools", []):
            check_schema(tool["parameters"], tool["name"])
        if role_of(body) == "refiner":
            return self.omni.check(body)
        return check_history(body["input"], self.signatures)

    def interaction(self, steps):
        number = next(self.numbers)
        signature = base64.b64encode(f"signature-{number}".encode()).decode()
        steps = [s | {"id": f"call-{number}-{n}"} if s["type"] == "function_call" else s for n, s in enumerate(steps)]
        calls = {step["id"]: signature for step in steps if "id" in step}
        self.signatures |= calls
        steps = [{"type": "thought", "signature": signature}, *steps]
        return {
            "id": str(number),
            "status": "requires_action" if calls else "completed",
            "steps": steps,
            "usage": USAGE,
        }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        gemini, raw = self.server, self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.headers["x-goog-api-key"] != KEY and "upload_id" not in self.path:
            return fails(401, "API key not valid. Please pass a valid API key.")(self, {})
        if re.search(r"/files|/interactions/", self.path):
            try:
                return gemini.omni.serve(self, raw)
            except NotFoundError:
                return errs("not_found")(self, {})
        body = json.loads(raw)
        try:
            gemini.check(self.path, len(raw), body)
            script = getattr(gemini, role_of(body))
            if not script and role_of(body) not in UNSCRIPTED:
                raise RefusedError(f"the {role_of(body)}'s script has run out")
        except RefusedError as refusal:
            gemini.refusals.append(str(refusal))
            return fails(400, str(refusal))(self, body)
        gemini.requests.append(body)
        answer = script.popleft() if script else UNSCRIPTED[role_of(body)]
        steps = answer(self, body) if callable(answer) else answer
        if steps is not None and role_of(body) == "refiner":
            self.send(200, gemini.omni.begin(steps))
        elif steps is not None:
            (self.stream if body.get("stream") else partial(self.send, 200))(gemini.interaction(steps))

    def do_GET(self):
        self.do_POST()

    def do_DELETE(self):
        self.do_POST()

    def stream(self, interaction):
        """Words come one at a time."""
        events = [
            {"event_type": "interaction.created", "interaction": {"id": interaction["id"], "status": "in_progress"}}
        ]
        for index, step in enumerate(interaction.pop("steps")):
            words = re.findall(r"\S+\s*", step["content"][0].get("text", "")) if "content" in step else []
            events.append(
                {"event_type": "step.start", "index": index, "step": {"type": step["type"]} if words else step}
            )
            events += [
                {"event_type": "step.delta", "index": index, "delta": {"type": "text", "text": w}} for w in words
            ]
            events.append({"event_type": "step.stop", "index": index})
        events.append({"event_type": "interaction.completed", "interaction": interaction})
        self.send_events(events)

    def send_events(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"data: {json.dumps(event)}\n\n" for event in events).encode())

    def send(self, status, answer, **headers):
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass
