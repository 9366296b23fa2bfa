"""The trace as a tree: turns, the decisions in each, and the steps that followed from each decision."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from ...tools.workspace.tool import Picture
from ...tools.workspace.verdict import Check, failures
from ..record import trace
from ..record.outcome import Outcome
from ..record.trace import Call, Decided, Event, ModelCalled, Noted, Reviewed, ToolCalled, TurnEnded, TurnStarted

Status = Literal["passed", "done", "rejected", "mistake", "skipped", "unfinished"]


@dataclass
class Step:
    number: int
    call: Call
    result: ToolCalled | None = None
    review: Reviewed | None = None
    models: list[ModelCalled] = field(default_factory=list)
    retry_of: "Step | None" = None
    retried: bool = False

    @property
    def checks(self) -> list[Check]:
        """The worst first."""
        order = ["failed", "unchecked", "passed"]
        return sorted(self.review.checks if self.review else [], key=lambda check: order.index(check.status))

    @property
    def status(self) -> Status:
        if not self.result:
            return "unfinished"
        if self.result.status != "done":
            return self.result.status
        if failures(self.checks):
            return "rejected"
        return "passed" if {check.status for check in self.checks} == {"passed"} else "done"

    @property
    def video(self) -> str | None:
        """The id of the draft or the refined video that it made."""
        return self.result.artifact if self.result and "video" in self.result.files else None

    @property
    def seconds(self) -> float:
        return sum(event.seconds for event in (self.result, self.review) if event)

    @property
    def pictures(self) -> list[Picture]:
        """What the director was shown in answer."""
        faults = [Picture(path=c.picture, caption=f"{c.name} failed") for c in failures(self.checks) if c.picture]
        shown = [*(self.result.pictures if self.result else []), *faults]
        return list({image.path: image for image in shown}.values())

    @property
    def attempts(self) -> list["Step"]:
        """The failed tries that led to this one, and then this one."""
        return [*(self.retry_of.attempts if self.retry_of else []), self]

    @property
    def changes(self) -> list[tuple[str, str, str]]:
        """Each argument in which a retry differs, with its value before and now."""
        if not self.retry_of:
            return []
        before = _leaves(self.retry_of.call.arguments)
        now = _leaves(self.call.arguments)
        values = [(name, before.get(name, "not given"), now.get(name, "not given")) for name in before | now]
        return [(name, old, new) for name, old, new in values if old != new]


@dataclass
class Decision:
    reason: str = ""
    seconds: float = 0.0
    models: list[ModelCalled] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


@dataclass
class Turn:
    number: int
    request: TurnStarted
    parts: list[Decision | Noted] = field(default_factory=list)
    models: list[ModelCalled] = field(default_factory=list)
    outcome: Outcome | None = None
    """None while it runs, or if its process was killed."""
    seconds: float = 0.0
    undone: bool = False
    slots: dict[str, str] = field(default_factory=dict)
    """As it left them, or as it found them if it has not ended."""
    afterwards: list[str] = field(default_factory=list)
    """What became of the run after it had ended, such as that a version was brought back."""

    @property
    def steps(self) -> list[Step]:
        return [step for part in self.parts if isinstance(part, Decision) for step in part.steps]

    @property
    def notes(self) -> list[Noted]:
        """Those that still hold."""
        return [part for part in self.parts if isinstance(part, Noted) and not part.transient]

    @property
    def cost(self) -> float | None:
        return trace.total_cost([*self.models])

    @property
    def answer(self) -> str:
        if not self.outcome:
            return "(Cut short.)"
        return self.outcome.summary + " (This changed nothing.)" * self.outcome.rolled_back

    @property
    def status(self) -> str:
        if not self.outcome:
            return "unfinished"
        if self.outcome.exit_code:
            return "stopped" if self.outcome.exit_code == 130 else "failed"
        return self.outcome.status if self.outcome.video else "answered"


def turns_of(events: list[Event]) -> list[Turn]:
    starts = [n for n, event in enumerate(events) if isinstance(event, TurnStarted)]
    undone = trace.undone_turns(events)
    turns = []
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=False), 1):
        request, *rest = events[start:end]
        assert isinstance(request, TurnStarted)
        turns.append(_filled_in(Turn(number, request, undone=number in undone, slots=request.slots), rest))
    return turns


def turns_in_force(events: list[Event]) -> list[Turn]:
    """Those that have not been undone."""
    return [turn for turn in turns_of(events) if not turn.undone]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _filled_in(turn: Turn, events: list[Event]) -> Turn:
    # A model's call is recorded just before the decision, result or review that it served.
    calls: list[ModelCalled] = []
    last = turn.request.at
    for event in events:
        if isinstance(event, Noted):
            turn.parts.append(event)
            turn.afterwards += [event.text] if turn.outcome and not event.transient else []
        if isinstance(event, Noted | trace.Undone):
            continue
        if turn.outcome:
            last = event.at - getattr(event, "seconds", 0)
        if turn.outcome and not _is_a_command(event):
            turn.parts.append(Noted(text=f"The turn had ended here: {turn.outcome.summary}", transient=True))
            turn.outcome = None
        turn.seconds = turn.seconds + max(0, event.at - last)
        last = event.at
        match event:
            case ModelCalled():
                calls.append(event)
                turn.models.append(event)
                continue
            case Decided():
                steps = [Step(n, call) for n, call in enumerate(event.calls, len(turn.steps) + 1)]
                turn.parts.append(Decision(event.reason, event.seconds, calls, steps))
            case ToolCalled():
                waiting = (step for step in reversed(turn.steps) if step.call == event.call and not step.result)
                if not (step := next(waiting, None)):
                    step = Step(len(turn.steps) + 1, event.call)
                    turn.parts.append(Decision("A command asked for this.", steps=[step]))
                step.result = event
                step.models = calls
            case Reviewed():
                if step := next((s for s in turn.steps if s.result and s.result.artifact == event.artifact), None):
                    step.review, step.models = event, step.models + calls
                else:
                    turn.parts += [Noted(text=f"{event.artifact}: {check}") for check in failures(event.checks)]
            case TurnEnded():
                turn.outcome = event.outcome
                turn.slots = event.slots or turn.slots
        calls = []
    _link_retries(turn.steps)
    return turn


def _is_a_command(event: Event) -> bool:
    """Whether it may come of rendering or a hand edit, and so does not take an ended turn up again."""
    return isinstance(event, Reviewed) or (isinstance(event, ToolCalled) and event.call == trace.RENDER_COMMAND)


def _link_retries(steps: list[Step]) -> None:
    """A step retries the last failed one that was to fill the same slot, or else that used the same tool."""
    failed: list[Step] = []
    for step in steps:
        if step.status in ("skipped", "unfinished"):
            continue
        for earlier in reversed(failed):
            both = step.review and earlier.review and (step.review.slot, earlier.review.slot)
            if not earlier.retried and (both[0] == both[1] if both else earlier.call.name == step.call.name):
                step.retry_of = earlier
                earlier.retried = True
                break
        if step.status in ("rejected", "mistake"):
            failed.append(step)


def _leaves(value: Any, name: str = "") -> dict[str, str]:
    """Nested arguments as a flat map, with names such as `objects[0].box.left`."""
    if isinstance(value, dict):
        inner = [(f"{name}.{key}".removeprefix("."), item) for key, item in value.items()]
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        inner = [(f"{name}[{n}]", item) for n, item in enumerate(value)]
    else:
        return {name: as_text(value)}
    return {leaf: text for key, item in inner for leaf, text in _leaves(item, key).items()}
