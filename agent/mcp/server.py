"""The server. It only carries calls and answers: the rules, budgets and trace are the graph's."""

import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError

from ...prompts import prompt
from ...tools.errors import InputError, PhyrprError, explain
from ...tools.workspace.files import inside
from ...tools.workspace.store import Workspace
from ...tools.workspace.tool import Picture
from ..api.checking import check
from ..api.running import check_directable
from ..directors.model import instructions, plain_schema, tool_schemas, unusable_tools
from ..directors.outside import OUTSIDE, News
from ..llm.media import picture_block
from ..record.outcome import Outcome
from ..record.run_folder import create_run, open_run
from ..record.trace import Progress, ToolCalled, Trace, TurnStarted, read_trace
from ..roles import assign_roles
from ..settings import AUTOPILOT, Settings
from .requests import OWN_TOOLS, CheckVideo, NewRun, OpenRun, path_in
from .turn import OpenTurn, Question

Answer = types.CallToolResult | types.InputRequiredResult
REASON = {"type": "string", "description": "One sentence on why, for the run's report"}
NO_FIELDS = {"type": "object", "properties": {}}


@dataclass
class Tools:
    root: Path
    """Runs are made here, and relative paths start here."""
    settings: Settings
    turn: OpenTurn | None = None
    guided: bool = False
    """Whether a result has carried the instructions, which a client may cut short or never show."""
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    """Calls that come together run in order."""

    @cached_property
    def blank(self) -> Workspace:
        """Tells what this machine can do, before there is a run."""
        turn = TurnStarted(goal="run", text="", director=OUTSIDE, slots_before={}, slots={})
        return assign_roles(Workspace(self.root), self.settings, Trace(self.root / "none"), turn).base

    @property
    def guide(self) -> str:
        return prompt("outside", director=instructions(self.blank, chat=False, outside=True))

    async def listed(self, context: ServerRequestContext, params: Any) -> types.ListToolsResult:
        schemas: list[dict[str, Any]] = [plain_schema(schema) | {"name": name} for name, schema in OWN_TOOLS.items()]
        for schema in (one["function"] for one in tool_schemas(unusable_tools(self.blank))):
            given = schema["parameters"]
            properties, required = (
                {"reason": REASON} | given.get("properties", {}),
                ["reason", *given.get("required", [])],
            )
            schemas.append(schema | {"parameters": given | {"properties": properties, "required": required}})
        tools = [
            types.Tool(name=s["name"], description=s["description"], input_schema=s["parameters"]) for s in schemas
        ]
        return types.ListToolsResult(tools=tools)

    async def called(self, context: ServerRequestContext, params: types.CallToolRequestParams) -> Answer:
        async with self.lock:
            try:
                return await self._answer(context, params)
            except ValidationError as error:
                return _result(f"Wrong arguments for {params.name}. {explain(error)}.", is_error=True)
            except (PhyrprError, OSError) as error:
                return _result(str(error), is_error=True)

    async def _answer(self, context: ServerRequestContext, params: types.CallToolRequestParams) -> Answer:
        arguments = dict(params.arguments or {})
        if params.name in OWN_TOOLS:
            arguments.pop("reason", None)
            asked = OWN_TOOLS[params.name].model_validate(arguments)
            if isinstance(asked, CheckVideo):
                return await anyio.to_thread.run_sync(self._check, asked)
            assert isinstance(asked, NewRun)
            return await self._follow(context, await anyio.to_thread.run_sync(self._open, asked))
        if not (turn := self.turn):
            raise InputError("No turn is open. Call open_run first; to change a finished run, give it that run's name.")
        if turn.question and (reply := (params.input_responses or {}).get("approval")):
            turn.answer(_yes(reply))
        elif turn.busy:
            late = await self._follow(context, turn)
            if isinstance(late, types.CallToolResult):
                late.content.insert(
                    0, _text(f"{params.name} was not called. This is the answer to your call before it.")
                )
            return late
        else:
            reason = str(arguments.pop("reason", ""))
            turn.call(params.name, arguments, reason)
        return await self._follow(context, turn)

    def _open(self, asked: NewRun) -> OpenTurn:
        text, name = (asked.prompt, asked.run) if isinstance(asked, OpenRun) else ("", None)
        settings = self.settings.model_copy(
            update={} if isinstance(asked, OpenRun) else {"model": AUTOPILOT, "refine": "none"}
        )
        given = asked.model_fields_set - {"run"}
        if name and (fixed := given & {"size", "view", "horizon", "seconds", "fps"}):
            raise InputError(f"{min(fixed)} is for a new run. Leave out one of {min(fixed)} and run.")
        options = open_run(self._run(name)).options if name else asked.options
        request = asked.request(self.root, text, options) if given or not name else None
        if request and not name:
            check_directable(request, settings)
        self.close()
        folder = self._run(name) if name else create_run(None, options, inside(self.root, "runs"))
        self.turn = OpenTurn(folder, settings).start(request)
        return self.turn

    def close(self) -> None:
        if turn := self.turn:
            self.turn = None
            turn.stop()

    def _run(self, name: str) -> Path:
        return inside(self.root, name if "/" in name else f"runs/{name}")

    def _check(self, asked: CheckVideo) -> types.CallToolResult:
        with tempfile.TemporaryDirectory() as folder:
            report = check(self._run(asked.run), path_in(self.root, asked.video), folder)
            pictures = [Picture(path=one.picture, caption=one.name) for one in report.checks if one.picture]
            return _result("\n".join([f"Status: {report.status}.", *map(str, report.checks)]), Path(folder), pictures)

    async def _follow(self, context: ServerRequestContext, turn: OpenTurn) -> Answer:
        """Wait for the graph's next word. Polling loses nothing if the client gives up on the call."""
        steps = 0
        while True:
            if turn.question:
                form = types.ElicitRequestFormParams(message=turn.question.text, requested_schema=NO_FIELDS)
                if not ((can := context.session.client_capabilities) and can.elicitation):
                    turn.answer(f"This client cannot ask them. They can refine it with: phyrpr refine {turn.folder}")
                elif (
                    context.session.can_send_request and context.session.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS
                ):
                    turn.answer(_yes(await context.session.elicit_form(form.message, NO_FIELDS)))
                else:
                    return types.InputRequiredResult(input_requests={"approval": types.ElicitRequest(params=form)})
            if turn.reports.empty():
                await anyio.sleep(0.01)
                continue
            match turn.reports.get():
                case Progress(what=what, done=done, total=total):
                    steps += 1
                    await context.session.report_progress(steps, message=f"{what} {done}/{total}" if total else what)
                case Question() as question:
                    turn.question = question
                case News() as news:
                    turn.busy = False
                    return _result(self._opening(turn) + news.text, turn.folder, news.pictures, news.is_mistake)
                case Outcome() as outcome:
                    self.turn = None
                    return _ending(outcome)
                case error:
                    self.turn = None
                    raise error

    def _opening(self, turn: OpenTurn) -> str:
        if not turn.session or not isinstance(turn.session.trace.events[-1], TurnStarted):
            return ""
        guide, self.guided = "" if self.guided else f"{self.guide}\n\n## This run\n\n", True
        return f"{guide}The run is {turn.folder.name}, and its video lasts {turn.session.ws.options.seconds:g} s.\n"


def _yes(reply: object) -> bool | str:
    return getattr(reply, "action", "") == "accept" or "They declined."


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)


def _result(
    text: str, folder: Path = Path(), pictures: Sequence[Picture] = (), is_error: bool = False
) -> types.CallToolResult:
    content: list[types.ContentBlock] = [_text(text)]
    for picture in pictures:
        block = picture_block(Workspace(folder), picture.path)
        content += [
            _text(f"Picture: {picture.caption}"),
            types.ImageContent(type="image", data=block["base64"], mime_type=block["mime_type"]),
        ]
    return types.CallToolResult(content=content, is_error=is_error)


def _ending(outcome: Outcome) -> types.CallToolResult:
    """An agent that directed has seen the frames already."""
    events = read_trace(outcome.run)
    by_rule = [event for event in events if isinstance(event, TurnStarted)][-1].director == AUTOPILOT
    shown = [event.pictures for event in events if by_rule and isinstance(event, ToolCalled) and event.pictures]
    lines = [outcome.summary, *map(str, outcome.findings), f"Run: {outcome.run.name}. Status: {outcome.status}."]
    lines += [f"Video: {outcome.video}"] * bool(outcome.video) + [f"Report: {outcome.run / 'report.html'}"]
    return _result("\n".join(lines), outcome.run, shown[-1] if shown else (), bool(outcome.exit_code))


def server_for(root: Path, settings: Settings) -> Server:
    tools = Tools(root.resolve(), settings.model_copy(update={"model": OUTSIDE}))

    @asynccontextmanager
    async def lifespan(server: Server) -> AsyncIterator[None]:
        try:
            yield
        finally:
            tools.close()

    return Server(
        "phyrpr",
        version=version("phyrpr"),
        instructions=tools.guide,
        lifespan=lifespan,
        on_list_tools=tools.listed,
        on_call_tool=tools.called,
    )


def serve(root: Path, settings: Settings) -> None:
    async def over_stdio() -> None:
        server = server_for(root, settings)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(over_stdio)
