"""Gemini Omni's jobs. Each step is saved as it is taken, so a job that was paid for is collected and not sent again."""

import base64
import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

from pydantic import BaseModel

from ...tools.errors import InputError, PhyrprError
from ...tools.workspace.files import read_record, write_whole
from ...tools.workspace.services import CannotRefineError, ClipOrder
from ..record.trace import ModelCalled, Noted
from .clients import Model
from .errors import AccessError, BarredError, BlockedError, JobFailedError, RefusedError, diagnose, status_of
from .prices import budgeted, price

POLL_SECONDS = 2.0
LONGEST_JOB_SECONDS = 1200
CANCEL_SECONDS = 1.0
"""How long a stop waits for Google to confirm it."""
MAX_FAILED_POLLS = {400: 5, 403: 450, 404: 30, 500: 30}
"""How many polls may give each status, with no answer between, before the job is taken for dead.

A new job can answer 404, and a running one 403 until it ends. A dead one answers 400 or 500 for ever.
"""


class LostJobError(PhyrprError):
    """A job cannot be read any more, and whether it ran is not known."""


class JobRecord(BaseModel):
    upload: str | None = None
    id: str | None = None
    output: str | None = None
    """The name of the file that Google made, if it made one."""
    charge: ModelCalled | None = None
    """Set once the job has ended and its video is on disk."""


def film(model: Model, order: ClipOrder, path: Path) -> bytes | None:
    record = read_record(path, JobRecord.model_validate_json) if path.exists() else JobRecord()
    job = OmniJob(model, order, path, record)
    if not (record.charge or record.id):
        asking = f"Asking {model.id} for {order.seconds} s, at about ${order.dollars:.2f}."
        model.trace.emit(Noted(text=asking, transient=True))
    if not record.charge:
        try:
            job.run()
        except BarredError:
            return None
        finally:
            for charge in job.wasted:
                model.trace.emit(charge)
    if record.charge and record.charge not in model.trace.events:
        model.trace.emit(record.charge)
    model.wait(job.clean_up)
    if job.video.exists():
        return job.video.read_bytes()
    if order.video and record.charge and not record.charge.output_tokens:
        return None
    path.unlink()
    raise InputError(f"{model.id} sent no video. Reword the prompt. It said: {job.said or 'nothing'}")


@dataclass
class OmniJob:
    model: Model
    order: ClipOrder
    path: Path
    record: JobRecord
    said: str = ""
    wasted: list[ModelCalled] = field(default_factory=list)
    """What failed jobs were charged."""
    stopped: Event = field(default_factory=Event)
    sending: Lock = field(default_factory=Lock)

    @property
    def video(self) -> Path:
        return self.path.with_suffix(".mp4")

    @cached_property
    def client(self) -> Any:
        from google.genai import Client, types

        key = self.model.settings.api_key
        once = types.HttpRetryOptions(attempts=1)
        options = types.HttpOptions(timeout=round(1000 * self.model.settings.timeout), retry_options=once)
        return Client(vertexai=False, api_key=key.get_secret_value() if key else None, http_options=options)

    def run(self) -> None:
        try:
            self.model.retrying(lambda: self.model.wait(self._work))
        except KeyboardInterrupt:
            self.stopped.set()
            (cancelling := Thread(target=self._cancel, daemon=True)).start()
            cancelling.join(CANCEL_SECONDS)
            if cancelling.is_alive():
                self.model.trace.emit(Noted(text="Google has not yet confirmed the stop, so the clip may be charged."))
            raise
        except PhyrprError as error:
            if self.record.id:
                raise
            self.model.wait(self.clean_up)
            if isinstance(error, BarredError) and self.order.video:
                raise
            if isinstance(error, AccessError | RefusedError):
                raise CannotRefineError(error.reason) from None
            raise InputError(str(error)) if isinstance(error, BlockedError) else error from None

    def clean_up(self) -> None:
        """Delete what Google holds of this job. What cannot be deleted now expires by itself."""
        record = self.record
        for name in filter(None, [record.upload, record.output]):
            with suppress(Exception):
                self.client.files.delete(name=name)
        if record.id:
            with suppress(Exception):
                self.client.interactions.delete(record.id)
        self._save(upload=None, id=None, output=None)

    def _work(self) -> None:
        started = time.monotonic()
        job = self._earlier_job(started) or self._send()
        while job.status in ("queued", "in_progress"):
            self._pause(started)
            job = self._poll(started)
        charge = self._charge(job, time.monotonic() - started)
        if failure := _failure(job):
            if charge.cost:
                self.wasted.append(charge)
            self.clean_up()
            raise JobFailedError(failure)
        if video := job.output_video:
            write_whole(self.video, base64.b64decode(video.data) if video.data else self._download(video.uri))
        self.said = job.output_text or ""
        self._save(charge=charge)

    def _charge(self, job: Any, seconds: float) -> ModelCalled:
        usage = job.usage
        read = usage and usage.total_input_tokens
        written = usage and usage.total_output_tokens
        thought = (usage and usage.total_thought_tokens) or 0
        filmed = (written or 0) if job.output_video else 0
        cost = price(self.model.id, read, (written or 0) + thought, output_video_tokens=filmed)
        return ModelCalled(
            role=self.model.role,
            model=self.model.id,
            input_tokens=read,
            output_tokens=written,
            cost=self.order.dollars if job.output_video and not written else cost,
            seconds=seconds,
        )

    def _earlier_job(self, started: float) -> Any:
        """The job that was sent before a kill or a fault, unless it is gone."""
        with suppress(LostJobError):
            if self.record.id and (job := self._poll(started)).status != "cancelled":
                return job
        return None

    def _poll(self, started: float) -> Any:
        """The job as it stands. A dead one is cleared away, so that the next try orders another."""
        statuses = Counter[int]()
        while True:
            try:
                return self.client.interactions.get(self.record.id)
            except Exception as error:
                fault = diagnose(error, self.model.id)
                status = status_of(error) or 0
                statuses[status] += 1
                if not fault or (status == 400 and issubclass(fault.kind, AccessError)):
                    raise
                lasts = statuses[status] >= MAX_FAILED_POLLS.get(status, MAX_FAILED_POLLS[500])
                if fault.kind in (BlockedError, BarredError) or (lasts and status == 400):
                    self.clean_up()
                    raise
                if lasts and status in MAX_FAILED_POLLS:
                    self.clean_up()
                    raise LostJobError(
                        f"The job at {self.model.id} keeps answering {status}, and was given up. "
                        "Google may charge for it. Resume to order another."
                    ) from None
                # A wrong key, a rate limit or an outage says nothing of the job, which can still be collected.
                if status not in MAX_FAILED_POLLS and (lasts or fault.retry_after or not fault.transient):
                    raise
            self._pause(started)

    def _send(self) -> Any:
        self.clean_up()
        order = self.order
        left = self.model.settings.budget - budgeted(self.model.trace.this_turn())
        if order.dollars > left:
            raise CannotRefineError(
                f"a clip from {self.model.id} costs about ${order.dollars:.2f}, "
                f"and ${max(left, 0):.2f} of the budget is left (raise --budget)"
            )
        media = [{"type": "image", "data": base64.b64encode(p).decode(), "mime_type": "image/png"} for p in order.ends]
        shape = {"type": "video", "delivery": "uri", "resolution": order.resolution}
        if order.video:
            media.append({"type": "video", "uri": self._upload(order.video()), "mime_type": "video/mp4"})
        else:
            # An edit takes these from its video.
            shape |= {"aspect_ratio": order.ratio, "duration": f"{order.seconds}s"}
        with self.sending:
            self._pause(time.monotonic(), 0)
            try:
                job = self.client.interactions.create(
                    model=self.model.id,
                    input=[*media, {"type": "text", "text": order.words}],
                    response_format=shape,
                    background=True,
                    **({"generation_config": {"video_config": {"task": "edit"}}} if order.video else {}),
                )
            except Exception as error:
                # With no answer the job may have begun, and to send it again could be to pay twice.
                if status_of(error) in (None, 504) and (fault := diagnose(error, self.model.id)):
                    raise fault.error from None
                raise
            self._save(id=job.id)
        return job

    def _upload(self, video: bytes) -> str:
        with self.sending:
            self._pause(time.monotonic(), 0)
            file = self.client.files.upload(file=BytesIO(video), config={"mime_type": "video/mp4"})
            self._save(upload=file.name)
        return self._active(file.name).uri

    def _download(self, uri: str) -> bytes:
        self._save(output=(name := self._active(uri).name))
        return self.client.files.download(file=name)

    def _active(self, name: str) -> Any:
        started = time.monotonic()
        while (file := self.client.files.get(name=name)).state == "PROCESSING":
            self._pause(started)
        if file.state == "FAILED":
            raise JobFailedError({"code": "api_error", "message": "Google could not process the video"})
        return file

    def _pause(self, started: float, seconds: float | None = None) -> None:
        if self.stopped.wait(POLL_SECONDS if seconds is None else seconds):
            raise KeyboardInterrupt
        if time.monotonic() - started > LONGEST_JOB_SECONDS:
            raise PhyrprError(f"{self.model.id} is still at work after 20 minutes. Resume later to collect the clip.")

    def _cancel(self) -> None:
        """The record stays, since a job that had already ended cannot be cancelled, and can still be collected."""
        with self.sending:
            with suppress(Exception):
                if self.record.id:
                    self.client.interactions.cancel(self.record.id)
            with suppress(Exception):
                if self.record.upload:
                    self.client.files.delete(name=self.record.upload)

    def _save(self, **changes: Any) -> None:
        vars(self.record).update(changes)
        write_whole(self.path, self.record.model_dump_json())


def _failure(job: Any) -> dict[str, str] | None:
    """Why a job gave no video. The reason may be on the job or on one of its steps, and its code may be a URI."""
    errors = [*(job.errors or []), *(step.error for step in job.steps or [] if getattr(step, "error", None))]
    if job.status == "completed" and (job.output_video or not errors):
        return None
    codes = [re.split("[/#]", error.code)[-1] for error in errors if isinstance(error.code, str)]
    message = " ".join(error.message for error in errors if error.message)
    return {"code": codes[0] if codes else job.status, "message": message or "the job did not complete"}
