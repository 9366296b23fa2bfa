"""`phyrpr mcp`. It only carries calls and answers: the rules, budgets and trace are the graph's."""

import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError

from ..prompts import prompt
from ..tools.errors import InputError, PhyrprError, explain
from ..tools.registry import TOOLS
from ..tools.spec.arguments import Arguments
from ..tools.workspace.files import inside
from ..tools.workspace.store import Workspace
from ..tools.workspace.tool import Picture
from ..tools.workspace.verdict import adherence_text
from .api import keep
from .checking import check
from .director import instructions, plain_schema, tool_schemas
from .graph import assign_roles
from .llm.clients import picture_block
from .mcp_turn import OWN_TOOLS, CheckVideo, KeepAttempt, NewRun, Observation, OpenRun, OpenTurn, path_in
from .record.outcome import Outcome
from .record.run_folder import create_run, open_run
from .record.trace import Progress, ToolCalled, Trace, TurnStarted, read_trace, turns_in
from .request import check_directable, read_options
from .settings import AUTOPILOT, OUTSIDE, Settings
from .wording import MCP, remarks, resume_hint

Answer = types.CallToolResult | types.InputRequiredResult
REASON = {"type": "string"}
APPROVAL = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Go ahead"}},
    "required": ["approve"],
}
"""Some hosts accept a form with no fields by themselves."""
ANSWER_WITHIN = 45.0
"""Seconds. Hosts give up on a call after a minute or two, and may not say so."""


class StillWorkingError(Exception):
    pass


@dataclass
class Tools:
    root: Path
    """Runs are made here, and relative paths start here."""
    settings: Settings
    turn: OpenTurn | None = None
    unanswered: tuple[str, dict[str, Any]] | None = None
    """The call whose result has yet to be handed over."""
    background_work: Future | None = None
    """That call's, if it is outside a turn."""
    deadline: float = 0.0
    lock: anyio.Lock = field(default_factory=anyio.Lock)
    """Calls that come together run in order."""

    @cached_property
    def blank(self) -> Workspace:
        """Tells what this machine can do, before there is a run."""
        turn = TurnStarted(goal="run", text="", director=OUTSIDE, slots_before={}, slots={})
        return assign_roles(Workspace(self.root), self.settings, Trace(self.root / "none"), turn).base

    @cached_property
    def guide(self) -> str:
        return prompt("outside", director=instructions(self.blank, chat=False, outside=True))

    async def list_tools(self, context: ServerRequestContext, params: Any) -> types.ListToolsResult:
        tools = [_tool_definition(name, plain_schema(arguments)) for name, arguments in OWN_TOOLS.items()]
        for schema in (one["function"] for one in tool_schemas(self._unusable_tools())):
            given = schema["parameters"]
            properties = {"reason": REASON} | given.get("properties", {})
            parameters = given | {"properties": properties, "required": ["reason", *given.get("required", [])]}
            tools.append(_tool_definition(schema["name"], schema | {"parameters": parameters}))
        return types.ListToolsResult(tools=tools)

    def _unusable_tools(self) -> list[str]:
        """By the settings alone: to look at the GPU would load PyTorch, and hosts wait only so long at the start."""
        may_have_gpu = shutil.which("nvidia-smi")
        return [] if self.settings.image_model or may_have_gpu else ["generate_image", "edit_image"]

    async def call_tool(self, context: ServerRequestContext, params: types.CallToolRequestParams) -> Answer:
        self.deadline = time.monotonic() + ANSWER_WITHIN
        async with self.lock:
            try:
                answer = await self._answer(context, params)
            except StillWorkingError:
                return _result(
                    f"Still working. Call {params.name} again, the same way, for the result. It is not redone."
                )
            except ValidationError as error:
                answer = _result(f"Wrong arguments for {params.name}. {explain(error)}.", is_error=True)
            except (PhyrprError, OSError) as error:
                answer = _result(str(error), is_error=True)
            self.unanswered = None
            return answer

    async def _answer(self, context: ServerRequestContext, params: types.CallToolRequestParams) -> Answer:
        arguments = dict(params.arguments or {})
        reason = str(arguments.pop("reason", ""))
        is_repeat = self.unanswered == (params.name, arguments)
        if self.turn and self.turn.question and (reply := (params.input_responses or {}).get("approval")):
            self.turn.answer(_approval_in(reply))
            self.unanswered = params.name, arguments
            return await self._follow(context, self.turn)
        if params.name in OWN_TOOLS and not is_repeat and not self.background_work:
            asked = OWN_TOOLS[params.name].model_validate(arguments)
            self.unanswered = params.name, arguments
            self.background_work = ThreadPoolExecutor(1).submit(self._start, asked)
        elif self.background_work or (self.turn and self.turn.busy):
            late = await self._wait_for_result(context)
            if isinstance(late, types.CallToolResult) and not is_repeat:
                notice = f"{params.name} was not called. This is the answer to your call before it."
                late.content.insert(0, types.TextContent(text=notice))
            return late
        elif self.turn:
            self.unanswered = params.name, arguments
            self.turn.call(params.name, arguments, reason)
        return await self._wait_for_result(context)

    async def _wait_for_result(self, context: ServerRequestContext) -> Answer:
        if work := self.background_work:
            while not work.done():
                await self._pause()
            self.background_work = None
            if result := work.result():
                return result
        if not self.turn:
            raise InputError("No turn is open. Call open_run first; to change a finished run, give it that run's name.")
        return await self._follow(context, self.turn)

    async def _pause(self) -> None:
        if time.monotonic() > self.deadline:
            raise StillWorkingError
        await anyio.sleep(0.01)

    def _start(self, asked: Arguments) -> types.CallToolResult | None:
        if isinstance(asked, CheckVideo):
            return self._check(asked)
        if isinstance(asked, KeepAttempt):
            return _outcome_result(keep(self._run(asked.run)))
        if isinstance(asked, OpenRun):
            _ = self.guide  # It looks at the GPU, which must not hold up the event loop.
            return self._open(asked, self.settings, asked.prompt, asked.run)
        assert isinstance(asked, NewRun)
        return self._open(asked, self.settings.replace(model=AUTOPILOT, refine="none"))

    def _open(self, asked: NewRun, settings: Settings, text: str = "", name: str | None = None) -> None:
        given = asked.model_fields_set - {"run"}
        folder = self._run(name) if name else None
        options = open_run(folder).options if folder else asked.options
        for key in sorted(given & {"size", "view", "fps"}):
            if getattr(asked.options, key) != getattr(options, key):
                raise InputError(f"{key} is for a new run. Leave out one of {key} and run.")
        request = asked.request(self.root, text, options) if given or not name else None
        if request and name and "seconds" in given:
            request = replace(request, seconds=read_options(options, seconds=asked.seconds).seconds)
        if request and not name:
            check_directable(request, settings)
        self.close()
        self.turn = OpenTurn(folder or create_run(None, options, inside(self.root, "runs")), settings, request)

    def close(self) -> None:
        if turn := self.turn:
            self.turn = None
            turn.stop()

    def _run(self, name: str) -> Path:
        return inside(self.root, name if "/" in name else f"runs/{name}")

    def _check(self, asked: CheckVideo) -> types.CallToolResult:
        with tempfile.TemporaryDirectory() as folder:
            report = check(self._run(asked.run), path_in(self.root, asked.video), folder, strict=asked.strict)
            images = [Picture(path=one.picture, caption=one.name) for one in report.checks if one.picture]
            adherence = adherence_text(report.adherence, report.events)
            return _result(
                "\n".join([f"Status: {report.status}.", *map(str, report.checks), adherence]), Path(folder), images
            )

    async def _follow(self, context: ServerRequestContext, turn: OpenTurn) -> Answer:
        """Wait for the graph's next word. Polling loses nothing if the client gives up on the call."""
        client = context.session
        steps = 0
        while True:
            if turn.question:
                if not ((can := client.client_capabilities) and can.elicitation):
                    turn.answer(f"This client cannot ask them. To refine, they can run: phyrpr refine {turn.folder}")
                elif client.can_send_request and client.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS:
                    turn.answer(_approval_in(await client.elicit_form(turn.question, APPROVAL)))
                    self.deadline = time.monotonic() + ANSWER_WITHIN
                else:
                    form = types.ElicitRequestFormParams(message=turn.question, requested_schema=APPROVAL)
                    return types.InputRequiredResult(input_requests={"approval": types.ElicitRequest(params=form)})
            if turn.reports.empty():
                await self._pause()
                continue
            match turn.reports.get():
                case Progress() as progress:
                    steps += 1
                    await client.report_progress(steps, message=str(progress))
                case str() as question:
                    turn.question = question
                case Observation() as observation:
                    turn.busy = False
                    if turn.briefed:
                        return _result(observation.text, turn.folder, observation.pictures, observation.is_mistake)
                    turn.briefed = True
                    return _result(self._briefing(turn) + observation.text, turn.folder, observation.pictures)
                case Outcome() as outcome:
                    self.turn = None
                    return _outcome_result(outcome)
                case error:
                    self.turn = None
                    raise error

    def _briefing(self, turn: OpenTurn) -> str:
        """The guide comes each time, since the agent may have forgotten it, or be another."""
        seconds = (turns_in(read_trace(turn.folder))[-1].options or open_run(turn.folder).options).seconds
        resumed = "Its turn goes on from where it stopped. The last result was:\n" * (turn.request is None)
        about = f"The run is {turn.folder.name}, and its video lasts {seconds:g} s."
        return f"{self.guide}\n\n## This run\n\n{about}\n{resumed}"


def _approval_in(reply: object) -> bool | str:
    approved = (getattr(reply, "content", None) or {}).get("approve") is True
    return (getattr(reply, "action", "") == "accept" and approved) or "They declined."


def _tool_definition(name: str, schema: dict[str, Any]) -> types.Tool:
    """Every change can be undone. Only the paid tools reach outside this machine."""
    hints = types.ToolAnnotations(
        read_only_hint=name in ("inspect", "check"),
        destructive_hint=False,
        open_world_hint=name in TOOLS and TOOLS[name].paid,
    )
    return types.Tool(
        name=name, description=schema["description"], input_schema=schema["parameters"], annotations=hints
    )


def _result(
    text: str, folder: Path = Path(), images: Sequence[Picture] = (), is_error: bool = False
) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(text=text)]
    for image in images:
        block = picture_block(Workspace(folder), image.path)
        content += [
            types.TextContent(text=f"Picture: {image.caption}"),
            types.ImageContent(data=block["base64"], mime_type=block["mime_type"]),
        ]
    return types.CallToolResult(content=content, is_error=is_error)


def _outcome_result(outcome: Outcome) -> types.CallToolResult:
    """An agent that directed has seen the frames already."""
    events = read_trace(outcome.run)
    by_rule = turns_in(events)[-1].director == AUTOPILOT
    shown = [event.pictures for event in events if by_rule and isinstance(event, ToolCalled) and event.pictures]
    lines = [outcome.summary + resume_hint(outcome, MCP), *(text for text, _ in remarks(outcome, MCP))]
    lines.append(f"Run: {outcome.run.name}. Status: {outcome.status}.")
    lines += [f"Video: {outcome.video}"] * bool(outcome.video) + [f"Report: {outcome.run / 'report.html'}"]
    return _result("\n".join(lines), outcome.run, shown[-1] if shown else (), bool(outcome.exit_code))


def server_for(root: Path, settings: Settings) -> Server:
    tools = Tools(root.resolve(), settings.replace(model=OUTSIDE))

    @asynccontextmanager
    async def lifespan(server: Server) -> AsyncIterator[None]:
        try:
            yield
        finally:
            tools.close()

    return Server(
        "phyrpr",
        version=version("phyrpr"),
        instructions=prompt("mcp"),
        lifespan=lifespan,
        on_list_tools=tools.list_tools,
        on_call_tool=tools.call_tool,
    )


def serve(root: Path, settings: Settings) -> None:
    async def over_stdio() -> None:
        server = server_for(root, settings)
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(over_stdio)
