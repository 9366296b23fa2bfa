"""The run folder as tools see it: immutable artifacts, the slots that name the current ones, media and a cache."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter

from .errors import InputError
from .files import inside, read_record, scratch_in, write_whole
from .options import Options
from .services import Services
from .verdict import Check, failures

T = TypeVar("T")
MAX_ATTEMPTS = 4
VERDICT = TypeAdapter(list[Check])


class Artifact(BaseModel):
    id: str
    slot: str
    """Its role in the run: a kind such as `plan`, or a kind and a key state such as `keyframe:2`."""
    inputs: dict[str, str | None] = {}
    """The id that each slot it was made from held at the time; None for one that was empty."""
    files: dict[str, str] = {}
    data: dict[str, Any] = {}

    @property
    def kind(self) -> str:
        return self.slot.partition(":")[0]


class Picture(BaseModel):
    path: str
    caption: str


@dataclass
class Result:
    """What a tool gives back: words and pictures for the director, and at most one new artifact."""

    text: str
    artifact: Artifact | None = None
    pictures: list[Picture] = field(default_factory=list)


@dataclass
class Workspace:
    root: Path
    options: Options = field(default_factory=Options)
    services: Services = field(default_factory=Services)
    slots: dict[str, str] = field(default_factory=dict)
    rejected: dict[str, list[str]] = field(default_factory=dict)
    """Each slot's failed attempts in this turn."""
    accepted: list[str] = field(default_factory=list)
    """Artifacts whose failed checks the user has overridden."""

    def path(self, name: str) -> Path:
        return inside(self.root, name)

    def store(self, content: bytes, name: str) -> str:
        """Keep `content` once, under a name such as `ball.png` plus its hash. Returns its path in the run folder."""
        relative = _media_path(name, hashlib.sha256(content).hexdigest())
        if not self.path(relative).exists():
            write_whole(self.path(relative), content)
        return relative

    def scratch(self) -> AbstractContextManager[Path]:
        """A path at which to write a large file, for `store_file` to take."""
        return scratch_in(self.root)

    def store_file(self, file: Path, name: str) -> str:
        """As `store`, but moves a finished file in."""
        with file.open("rb") as content:
            relative = _media_path(name, hashlib.file_digest(content, "sha256").hexdigest())
        self.path(relative).parent.mkdir(exist_ok=True)
        file.replace(self.path(relative))
        return relative

    def cached(self, key: Any, compute: Callable[[], T]) -> T:
        """The JSON value of `compute`, which runs at most once for a `key` in this folder."""
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:24]
        path = self.path(f"cache/{digest}.json")
        if not path.exists():
            write_whole(path, json.dumps(compute()))
        return read_record(path, json.loads)

    def add(self, slot: str, inputs: Iterable[str] = (), files: dict[str, str] | None = None, **data: Any) -> Artifact:
        """Save a new artifact, made from what the slots `inputs` now hold, and make it current."""
        kind = slot.partition(":")[0]
        number = 1 + sum(1 for _ in self.root.glob(f"artifacts/{kind}-*.json"))
        made_from = {source: self.slots.get(source) for source in inputs}
        artifact = Artifact(id=f"{kind}-{number}", slot=slot, inputs=made_from, files=files or {}, data=data)
        write_whole(self.path(f"artifacts/{artifact.id}.json"), artifact.model_dump_json(indent=1))
        self.slots[slot] = artifact.id
        return self.get(artifact.id)

    def get(self, artifact_id: str) -> Artifact:
        if re.fullmatch(r"[a-z]+-\d{1,9}", artifact_id):
            path = self.path(f"artifacts/{artifact_id}.json")
            if path.exists() or artifact_id in self.slots.values():
                return read_record(path, Artifact.model_validate_json)
        known = ", ".join(self.slots.values()) or "none yet"
        raise InputError(f"There is no artifact {artifact_id!r}. The current ones: {known}.")

    def latest(self, slot: str) -> Artifact | None:
        """What `slot` holds, even if it is stale."""
        return self.get(self.slots[slot]) if slot in self.slots else None

    def current(self, slot: str) -> Artifact | None:
        """What `slot` holds, unless it is stale."""
        artifact = self.latest(slot)
        return None if artifact is None or self.why_stale(artifact) else artifact

    def all_current(self, kind: str | None = None) -> list[Artifact]:
        found = (self.current(slot) for slot in self.slots if kind in (None, slot.partition(":")[0]))
        return [artifact for artifact in found if artifact]

    def why_stale(self, artifact: Artifact) -> str | None:
        if self.slots.get(artifact.slot) != artifact.id:
            return f"{artifact.id} was replaced by {self.slots.get(artifact.slot, 'an undo')}"
        for slot, source in artifact.inputs.items():
            if source is None and slot in self.slots:
                return f"{self.slots[slot]} came after it"
            if source and (reason := self.why_stale(self.get(source))):
                return reason
        return None

    def need(self, slot: str, tool: str) -> Artifact:
        """The current artifact of `slot`, or a message that `tool` must make it first."""
        if (artifact := self.latest(slot)) is None:
            raise InputError(f"There is no {slot} yet. Call {tool} first.")
        if reason := self.why_stale(artifact):
            raise InputError(f"{artifact.id} is stale: {reason}. Call {tool} again first.")
        return artifact

    def named(self, artifact_id: str, kind: str) -> Artifact:
        """The artifact that a director named, if it is a current one of this kind."""
        artifact = self.get(artifact_id)
        if artifact.kind != kind:
            usable = ", ".join(a.id for a in self.all_current(kind)) or "none yet"
            raise InputError(f"{artifact_id} is not a {kind}. The current ones: {usable}.")
        if reason := self.why_stale(artifact):
            raise InputError(f"{artifact_id} is stale: {reason}. Use a current {kind}, or make this one again.")
        return artifact

    def attempt(self, slot: str) -> int:
        """The number of the attempt at `slot` that is about to be made; refuses once this turn's are spent.

        Only reviewed attempts count, so a step that was killed meets its own cached result again.
        """
        if len(self.rejected.get(slot, [])) >= MAX_ATTEMPTS:
            raise InputError(
                f"All {MAX_ATTEMPTS} attempts at {slot} are spent, and the best, {self.slots[slot]}, was kept. "
                "Go on with it, or call finish."
            )
        reviewed = self.root.glob(f"verdicts/{slot.partition(':')[0]}-*.json")
        return 1 + sum(self.get(path.stem).slot == slot for path in reviewed)

    def verdict(self, artifact_id: str) -> list[Check] | None:
        path = self.path(f"verdicts/{artifact_id}.json")
        return read_record(path, VERDICT.validate_json) if path.exists() else None

    def save_verdict(self, artifact_id: str, checks: list[Check]) -> None:
        write_whole(self.path(f"verdicts/{artifact_id}.json"), VERDICT.dump_json(checks, indent=1))

    def lineage(self, artifact: Artifact) -> list[Artifact]:
        """`artifact` and all that it was made from, each once."""
        found = {artifact.id: artifact}
        for source in filter(None, artifact.inputs.values()):
            found = {a.id: a for a in self.lineage(self.get(source))} | found
        return list(found.values())

    def faults(self, artifact: Artifact) -> list[tuple[str, Check]]:
        """The failed checks behind `artifact` that the user has not overridden, each with its artifact's id."""
        sources = [source.id for source in self.lineage(artifact) if source.id not in self.accepted]
        return [(source, check) for source in sources for check in failures(self.verdict(source) or [])]


def _media_path(name: str, digest: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return f"media/{re.sub(r'[^A-Za-z0-9]+', '-', stem)[:40].strip('-') or 'file'}-{digest[:12]}.{suffix}"
