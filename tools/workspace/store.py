"""The run folder as tools see it: immutable artifacts, the slots that name the current ones, media and a cache."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from ..errors import InputError
from ..vision.images import read_image
from .artifacts import KINDS, Artifact, upgraded
from .files import inside, read_record, scratch_in, write_whole
from .options import Options
from .services import Services
from .verdict import Check, failures

T = TypeVar("T")
A = TypeVar("A", bound=Artifact)
MAX_ATTEMPTS = 4
VERDICT = TypeAdapter(list[Check])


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
    reads: dict[str, str | None] | None = None
    """While a tool runs, what it has read."""
    loaded: dict[tuple[Path, str], Artifact] = field(default_factory=dict, repr=False, compare=False)
    """Each artifact is read from disk once, since it never changes. To change one, copy it first."""

    def path(self, name: str) -> Path:
        return inside(self.root, name)

    def store(self, content: bytes, name: str) -> str:
        """Keep `content` once, under a name such as `ball.png` plus its hash. Returns its path in the run folder."""
        relative = _media_path(name, hashlib.sha256(content).hexdigest())
        if not self.is_intact(relative):
            write_whole(self.path(relative), content)
        return relative

    def is_intact(self, name: str) -> bool:
        """Whether a file is there and undamaged. An image that the user has retouched is."""
        file = self.path(name)
        if is_copy(file, name):
            return True
        try:
            return file.suffix != ".mp4" and read_image(file).size > 0
        except InputError:
            return False

    def scratch(self) -> AbstractContextManager[Path]:
        """A path at which to write a large file, for `store_file` to take."""
        return scratch_in(self.root)

    def store_file(self, file: Path, name: str) -> str:
        """As `store`, but moves a finished file in."""
        relative = _media_path(name, digest_of(file))
        self.path(relative).parent.mkdir(exist_ok=True)
        file.replace(self.path(relative))
        return relative

    def cached(self, key: Any, compute: Callable[[], T]) -> T:
        """The JSON value of `compute`, which runs at most once for a `key` while the files that it names last."""
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:24]
        path = self.path(f"cache/{digest}.json")
        with suppress(FileNotFoundError, ValueError):
            text = path.read_text("utf-8")
            if all(map(self.is_intact, re.findall(r'"(media/[^"]+)"', text))):
                return json.loads(text)
        text = json.dumps(compute())
        write_whole(path, text)
        return json.loads(text)

    def add(self, artifact: A) -> A:
        """Save a new artifact, made from what the running tool has read, and make it current."""
        number = 1 + sum(1 for _ in self.root.glob(f"artifacts/{artifact.kind}-*.json"))
        inputs = {slot: source for slot, source in (self.reads or artifact.inputs).items() if slot != artifact.slot}
        options = self.options.model_dump(mode="json", include=set(artifact.follows))
        made = artifact.replace(id=f"{artifact.kind}-{number}", inputs=inputs, options=options)
        write_whole(self.path(f"artifacts/{made.id}.json"), made.model_dump_json(indent=1))
        self.slots[made.slot] = made.id
        return made

    def get(self, artifact_id: str, kind: type[A] = Artifact) -> A:
        if not (found := self.loaded.get(key := (self.root, artifact_id))):
            found = self.loaded[key] = self._read(artifact_id)
        if not isinstance(found, kind):
            usable = ", ".join(one.id for one in self.all_current(kind)) or "none yet"
            raise InputError(f"{artifact_id} is not a {kind.kind}. The current ones: {usable}.")
        return found

    def _read(self, artifact_id: str) -> Artifact:
        match = re.fullmatch(r"([a-z]+)-\d{1,9}", artifact_id)
        path = match and match[1] in KINDS and self.path(f"artifacts/{artifact_id}.json")
        if not (match and path and (path.exists() or artifact_id in self.slots.values())):
            known = ", ".join(self.slots.values()) or "none yet"
            raise InputError(f"There is no artifact {artifact_id!r}. The current ones: {known}.")
        return read_record(path, lambda text: KINDS[match[1]].model_validate(upgraded(self.root, json.loads(text))))

    @property
    def aside(self) -> "Workspace":
        """For a look that records no input: what it sees may change without making the tool's result stale."""
        return replace(self, reads=None)

    def latest(self, kind: type[A], state: int = 0) -> A | None:
        """What a slot holds, even if it is stale. It is no input."""
        return self.get(self.slots[slot], kind) if (slot := kind.slot_at(state)) in self.slots else None

    def current(self, kind: type[A], state: int = 0) -> A | None:
        """What a slot holds, unless it is stale. It, or its absence, is an input of what the running tool makes."""
        if (artifact := self.latest(kind, state)) and self.why_stale(artifact):
            return None
        if self.reads is not None:
            self.reads[kind.slot_at(state)] = artifact and artifact.id
        return artifact

    def all_current(self, kind: type[A] = Artifact) -> list[A]:
        """In the order of their slots' names and states."""
        positions = sorted((name, int(state or 0)) for name, _, state in (slot.partition(":") for slot in self.slots))
        found = (self.current(KINDS[name], state) for name, state in positions if issubclass(KINDS[name], kind))
        return [artifact for artifact in found if isinstance(artifact, kind)]

    def why_stale(self, artifact: Artifact) -> str | None:
        if self.slots.get(artifact.slot) != artifact.id:
            return f"{artifact.id} was replaced by {self.slots.get(artifact.slot, 'an undo')}"
        if changed := [name for name, value in artifact.options.items() if getattr(self.options, name) != value]:
            return f"the option {changed[0]} has changed"
        for slot, source in artifact.inputs.items():
            if source is None and slot in self.slots:
                return f"{self.slots[slot]} came after it"
            if source and (reason := self.why_stale(self.get(source))):
                return reason
        return None

    def need(self, kind: type[A], state: int = 0) -> A:
        """As `current`, or a message that names the tool to call first."""
        if artifact := self.current(kind, state):
            return artifact
        if stale := self.latest(kind, state):
            raise InputError(f"{stale.id} is stale: {self.why_stale(stale)}. Call {kind.maker} again first.")
        raise InputError(f"There is no {kind.slot_at(state)} yet. Call {kind.maker} first.")

    def named(self, artifact_id: str, kind: type[A]) -> A:
        """As `need`, for the artifact that a director named."""
        if reason := self.why_stale(artifact := self.get(artifact_id, kind)):
            raise InputError(f"{artifact_id} is stale: {reason}. Use a current {kind.kind}, or make this one again.")
        return self.need(kind, getattr(artifact, "state", 0))

    def source(self, artifact: Artifact, kind: type[A]) -> A | None:
        """The artifact of this kind that another was directly made from."""
        sources = (source for source in artifact.inputs.values() if source and source.startswith(f"{kind.kind}-"))
        return next((self.get(source, kind) for source in sources), None)

    def attempt(self, kind: type[Artifact], state: int = 0) -> int:
        """The number of the attempt that is about to be made; refuses once this turn's are spent.

        Only reviewed attempts count, so a step that was killed meets its own cached result again.
        """
        if len(self.rejected.get(slot := kind.slot_at(state), [])) >= MAX_ATTEMPTS and self.aside.current(kind, state):
            raise InputError(
                f"All {MAX_ATTEMPTS} attempts at {slot} are spent, and the best, {self.slots[slot]}, was kept. "
                "Go on with it, or call finish."
            )
        return 1 + sum(self.get(path.stem).slot == slot for path in self.root.glob(f"verdicts/{kind.kind}-*.json"))

    def verdict(self, artifact_id: str) -> list[Check] | None:
        path = self.path(f"verdicts/{artifact_id}.json")
        return read_record(path, VERDICT.validate_json) if path.exists() else None

    def save_verdict(self, artifact_id: str, checks: list[Check]) -> None:
        write_whole(self.path(f"verdicts/{artifact_id}.json"), VERDICT.dump_json(checks, indent=1))

    def lineage(self, artifact: Artifact) -> list[Artifact]:
        """`artifact` last, after all that it was made from."""
        found: dict[str, Artifact] = {}

        def visit(one: Artifact) -> None:
            for source in one.inputs.values():
                if source and source not in found:
                    visit(self.get(source))
            found[one.id] = one

        visit(artifact)
        return list(found.values())

    def faults(self, artifact: Artifact) -> list[Check]:
        """The failed checks behind `artifact` that the user has not overridden."""
        return [check for check in failures(self.checks(self.lineage(artifact))) if check.artifact not in self.accepted]

    def checks(self, artifacts: Iterable[Artifact]) -> list[Check]:
        """Their verdicts, in which each check names its artifact."""
        verdicts = {one.id: self.verdict(one.id) or [] for one in artifacts}
        return [check.replace(artifact=name) for name, checks in verdicts.items() for check in checks]


def _media_path(name: str, digest: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return f"media/{re.sub(r'[^A-Za-z0-9]+', '-', stem)[:40].strip('-') or 'file'}-{digest[:12]}.{suffix}"


def digest_of(file: Path) -> str:
    """What a media file with the same content has in its name."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:12]


def is_copy(file: Path, media: str) -> bool:
    return file.is_file() and digest_of(file) in media
