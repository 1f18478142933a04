"""Takes requests from the receivers, and answers each once its spans are durable or refused."""

import asyncio
import logging
import sqlite3
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from typing import TypeAlias

from agentspoor.pipeline.config import Config
from agentspoor.pipeline.errors import UserError, without_content
from agentspoor.pipeline.intake.messages import Receipt, Request
from agentspoor.pipeline.intake.quarantine import Quarantine
from agentspoor.pipeline.intake.worker_process import WorkerLost
from agentspoor.pipeline.intake.workers import Workers
from agentspoor.pipeline.keys import Keys
from agentspoor.pipeline.logs import Throttled
from agentspoor.pipeline.metrics import Metrics
from agentspoor.pipeline.refusal import Reason, Refusal, busy
from agentspoor.pipeline.spool import Spool
from agentspoor.pipeline.state.schema_marks import SchemaMarks
from agentspoor.processors.redaction.schemas import WIDENED_MARK

Answer: TypeAlias = Receipt | Refusal
Job: TypeAlias = tuple[Request, asyncio.Future[Answer]]

_GROUP_BYTES = 4 * 2**20
_MIN_BYTES_IN_FLIGHT = 128 * 2**20
_MOST_QUEUED_BYTES = 24 * 2**20  # enough to keep the worker busy

_trouble = Throttled(logging.getLogger(__name__))


class Intake:
    def __init__(self, config: Config, keys: Keys, spool: Spool, metrics: Metrics) -> None:
        self.max_request_size: int = config.receivers.max_request_size
        self._spool = spool
        self._metrics = metrics
        self._spawn = partial(Workers, config, keys)
        self._worker = self._spawn()
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._taken: list[tuple[list[Request], list[asyncio.Future[Answer]]]] = []  # the next group, if any
        self._feeder = threading.Thread(target=self._feed, name="intake")
        self._quarantine = Quarantine()
        self._room = max(2 * self.max_request_size, _MIN_BYTES_IN_FLIGHT)
        self._queued_bytes = 0

    def start(self, marks: SchemaMarks) -> None:
        self._marks = marks
        try:
            self._worker.start(marks)
        except WorkerLost:
            raise UserError("the worker process did not start: see the log above") from None
        self._feeder.start()

    def close(self) -> None:
        """Finish the requests that were taken."""
        if self._feeder.is_alive():
            self._jobs.put(None)
            self._feeder.join()
        self._worker.close()

    @contextmanager
    def admit(self) -> Iterator[Callable[[int], None]]:
        """Wraps the handling of one request and counts its refusal. Yields a function that claims memory."""
        claimed = 0

        def claim(size: int) -> None:
            nonlocal claimed
            if why := self._spool.why_full:
                _trouble.warn(f"senders are refused: {why}")
                raise Refusal(Reason.SPOOL_FULL, f"{why}: retry")
            if size >= self._room or self._queued_bytes >= _MOST_QUEUED_BYTES:
                raise busy()
            self._room -= size
            claimed += size

        try:
            yield claim
        except Refusal as refusal:
            self._metrics.requests_refused.labels(refusal.reason.label).inc()
            _trouble.warn(f"a request was refused: {refusal.reason.label}")
            traceback.clear_frames(refusal.__traceback__)  # or the body stays until cycles are next collected
            raise
        finally:
            self._room += claimed

    def _count_queued(self, size: int) -> None:
        self._queued_bytes += size

    async def submit(self, request: Request) -> Receipt:
        if self._quarantine.holds(request.body):
            raise Refusal(Reason.FAULT, "this request crashed the worker twice: retry in five minutes")
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._jobs.put((request, future))
        self._count_queued(size := len(request.body))
        future.add_done_callback(lambda _: self._count_queued(-size))
        answer = await asyncio.shield(future)  # a sender may give up, but its body stays in the queue
        if isinstance(answer, Refusal):
            raise answer
        if answer.rejected and request.signal != "metrics":  # most exporters do not show a partial success
            kind = {"traces": "spans", "logs": "logs"}.get(request.signal, "audit_events")
            _trouble.warn(f"{kind} were rejected: see agentspoor_{kind}_dropped_total")
        return answer

    def _feed(self) -> None:
        while self._taken or self._take(self._jobs.get()):
            requests, futures = self._taken.pop()
            answers = self._answer(requests, self._upcoming)
            futures[0].get_loop().call_soon_threadsafe(_resolve, futures, answers)

    def _upcoming(self) -> list[Request]:
        if not (self._taken or self._jobs.empty()):
            self._take(self._jobs.get())
        return self._taken[0][0] if self._taken else []

    def _take(self, job: Job | None) -> bool:
        """Requests that came while the worker was busy go together, and share one write to disk."""
        requests, futures, size = [], [], 0
        while job is not None:
            requests.append(job[0])
            futures.append(job[1])
            size += len(job[0].body)
            if size >= _GROUP_BYTES or self._jobs.empty():
                break
            job = self._jobs.get()
        else:
            self._jobs.put(None)  # the end stays in the queue
        if requests:
            self._taken.append((requests, futures))
        return bool(requests)

    def _answer(self, requests: list[Request], upcoming: Callable[[], list[Request]] = list) -> list[Answer]:
        try:
            return self._process(requests, upcoming)
        except WorkerLost:
            self._worker.close()
            _trouble.warn("the worker process was lost; a new one takes over")
            if len(requests) > 1:  # one of them may be the cause, and must not take the others along
                return [self._answer([request])[0] for request in requests]
            self._quarantine.note_crash(requests[0].body)
        except sqlite3.Error as error:  # its message names the cause, such as a full disk, and no value
            _trouble.warn(f"a batch could not be spooled: {error}")
        except Exception as error:
            _trouble.warn(f"a batch could not be spooled: {without_content(error)}")
        return [Refusal(Reason.FAULT, "the request could not be processed: retry") for _ in requests]

    def _process(self, requests: list[Request], upcoming: Callable[[], list[Request]]) -> list[Answer]:
        if not self._worker.is_alive:
            self._worker.close()
            self._metrics.worker_restarts.inc()
            self._worker = self._spawn()
            self._worker.start(self._marks)
        result = self._worker.handle(requests, upcoming)
        if result.batches:
            self._spool.append(result.batches)
        self._metrics.spans_received.inc(result.received)
        for reason, count in result.dropped.items():
            self._metrics.spans_dropped.labels(reason).inc(count)
        self._metrics.logs_received.inc(result.logs_received)
        for reason, count in result.logs_dropped.items():
            self._metrics.logs_dropped.labels(reason).inc(count)
        if result.audit_rejected:
            self._metrics.audit_events_dropped.labels("invalid").inc(result.audit_rejected)
        self._metrics.metric_points_dropped.inc(result.metric_points)
        if result.unknown_outcomes:
            self._metrics.unknown_outcomes.inc(result.unknown_outcomes)
            _trouble.warn("a task.outcome was not understood and is ignored: write success or failure")
        for kind, count in result.redactions.items():
            self._metrics.redactions.labels(kind).inc(count)
        if WIDENED_MARK in result.redactions:
            _trouble.warn("schemas mark too many fields, so others are hidden too: see `agentspoor marks`")
        return result.answers


def _resolve(futures: list[asyncio.Future[Answer]], answers: list[Answer]) -> None:
    for future, answer in zip(futures, answers, strict=True):
        future.set_result(answer)
