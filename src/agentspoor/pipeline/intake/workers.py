"""Spreads requests over cores. Each worker reads all of them, and processes the traces that are its own.

What a worker remembers of a trace, such as its history and the names in it, then serves all its spans.
"""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import reduce
from selectors import EVENT_READ, PollSelector
from typing import cast

from agentspoor.pipeline.config import Config
from agentspoor.pipeline.intake.messages import Receipt, Request, Result
from agentspoor.pipeline.intake.worker_process import TIMEOUT_SECONDS, WorkerLost, WorkerProcess
from agentspoor.pipeline.keys import Keys
from agentspoor.pipeline.otlp.decoded import Share
from agentspoor.pipeline.refusal import Refusal
from agentspoor.pipeline.state.schema_marks import SchemaMarks
from agentspoor.processors.redaction.schemas import WIDENED_MARK, Mark


@dataclass
class _Round:
    requests: list[Request]
    now: int = field(default_factory=time.time_ns)
    results: dict[WorkerProcess, Result] = field(default_factory=dict)
    lacks_marks: bool = False  # it began before they were found


class Workers:
    def __init__(self, config: Config, keys: Keys) -> None:
        shares = [Share(number, config.workers) for number in range(config.workers)]
        self._processes = [WorkerProcess(config, keys, share) for share in shares]
        self._busy: dict[WorkerProcess, _Round] = {}
        self._ahead: _Round | None = None
        self._told: dict[WorkerProcess, frozenset[Mark]] = {}

    @property
    def is_alive(self) -> bool:
        return all(process.is_alive for process in self._processes)

    def start(self, marks: SchemaMarks) -> None:
        """Waits until all are ready. They use these marks, and add those that they find."""
        self._marks = marks
        for process in self._processes:
            process.wait_until_ready()

    def handle(self, requests: list[Request], upcoming: Callable[[], list[Request]] = list) -> Result:
        """A worker that is done before the others begins on `upcoming()`: the next call's list, if any."""
        this = self._ahead if self._ahead and self._ahead.requests is requests else _Round(requests)
        self._ahead = None
        return self._complete(this, upcoming)

    def close(self) -> None:
        for process in self._processes:
            process.close()

    def _complete(self, this: _Round, upcoming: Callable[[], list[Request]] = list) -> Result:
        while awaited := [process for process in self._processes if process not in this.results]:
            for process in self._processes:
                if process in self._busy:
                    continue
                if process in awaited:
                    self._begin(process, this)
                elif (ahead := self._round_ahead(upcoming)) and process not in ahead.results:
                    with suppress(WorkerLost):  # it counts against the next round, which finds it out
                        self._begin(process, ahead)
            process = _first_done(awaited)
            self._busy.pop(process).results[process] = process.result()
        results = [this.results[process] for process in self._processes]
        merged = reduce(_merged, results)
        if merged.new_marks:
            self._marks.add(merged.marks_to_store, in_memory=merged.new_marks)
            this.lacks_marks = len(self._processes) > 1
            if self._ahead:
                self._ahead.lacks_marks = True
        if this.lacks_marks:  # the other workers have left those fields as they were
            again = self._complete(_Round(this.requests, this.now))
            again.redactions += Counter({WIDENED_MARK: merged.redactions[WIDENED_MARK]})  # no longer new
            return again
        refused = _refused(merged)
        if any(_refused(result) != refused for result in results):
            # Another worker has accepted its part of a refused request, and nothing of that may stay.
            answers = merged.answers
            accepted = [request for request, no in zip(this.requests, refused, strict=True) if not no]
            merged = self._complete(_Round(accepted, this.now))
            rest = iter(merged.answers)
            merged.answers = [
                answer if no else next(rest) for answer, no in zip(answers, refused, strict=True)
            ]
        return merged

    def _round_ahead(self, upcoming: Callable[[], list[Request]]) -> _Round | None:
        if self._ahead is None and (requests := upcoming()):
            self._ahead = _Round(requests)
        return self._ahead

    def _begin(self, process: WorkerProcess, round: _Round) -> None:
        self._busy[process] = round
        marks, told = self._marks.known, self._told.get(process)
        self._told[process] = marks
        process.send((round.requests, round.now, None if marks is told else marks))


def _first_done(processes: list[WorkerProcess]) -> WorkerProcess:
    if len(processes) == 1:
        return processes[0]
    with PollSelector() as selector:
        for process in processes:
            selector.register(process, EVENT_READ, process)
        if not (ready := selector.select(TIMEOUT_SECONDS)):
            raise WorkerLost
    return cast("WorkerProcess", ready[0][0].data)


def _refused(result: Result) -> list[bool]:
    return [isinstance(answer, Refusal) for answer in result.answers]


def _merged(one: Result, other: Result) -> Result:
    both = Result(*(getattr(one, field.name) + getattr(other, field.name) for field in fields(Result)))
    both.answers = list(map(_answer, one.answers, other.answers))
    return both


def _answer(one: Receipt | Refusal, other: Receipt | Refusal) -> Receipt | Refusal:
    if isinstance(one, Refusal):
        return one
    if isinstance(other, Refusal):
        return other
    return Receipt(one.rejected + other.rejected, one.message or other.message, one.accepted + other.accepted)
