"""Runs each call as one transaction: the action, its audit events and its evidence, or nothing."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TypeAlias, TypeVar, get_args

from sqlalchemy import Connection

from agentspoor.pipeline.config import Config
from agentspoor.pipeline.errors import StateUnavailable, without_content
from agentspoor.pipeline.keys import Keys
from agentspoor.pipeline.logs import Throttled
from agentspoor.pipeline.state.actions import StoredActions
from agentspoor.pipeline.state.database import StateDatabase
from agentspoor.pipeline.state.marks import set_mark
from agentspoor.pipeline.state.outbox import enqueue
from agentspoor.pipeline.state.own_events import event_reader
from agentspoor.processors.audit.events import AuditEvent
from agentspoor.processors.audit.reading import EventReader
from agentspoor.processors.audit.settings import nanoseconds
from agentspoor.processors.gate.action import UNRESOLVED, GateAction, answer
from agentspoor.processors.gate.journal import Journal
from agentspoor.processors.gate.keeper import Keeper
from agentspoor.processors.gate.messages import Actions, Answer, State
from agentspoor.processors.model import Value
from agentspoor.processors.redaction.schemas import Mark
from agentspoor.processors.redaction.settings import RedactSettings

T = TypeVar("T")
# The one way out for a raw payload: with its redacted event, inside the transaction. An error undoes it.
PayloadTaker: TypeAlias = Callable[[Connection, AuditEvent, Value], None]

MOST_LISTED = 500
_SWEEP_SECONDS = 0.5
_FORGET_SECONDS = 3600
_SAMPLE = "Ask Mary Smith about NL91ABNA0417164300 or 4111111111111111: +31612345678, mary@example.org"
_trouble = Throttled(logging.getLogger(__name__))


class Gate:
    """For one thread at a time. `serving` gives it one."""

    def __init__(
        self,
        config: Config,
        keys: Keys,
        state: StateDatabase,
        payload_takers: Sequence[PayloadTaker] = (),
        clock: Callable[[], int] = time.time_ns,
        is_erased: Callable[[AuditEvent], bool] = lambda _: False,
        marks: Callable[[], frozenset[Mark]] = frozenset,
    ) -> None:
        self._marks = marks
        self._marks_in_use: frozenset[Mark] = frozenset()
        self._is_erased = is_erased
        self._state = state
        self._config = config
        self._keys = keys
        self._payload_takers = payload_takers
        self._clock = clock
        audit = config.processors.audit
        self._kept_for = max([nanoseconds(config.retention.audit), *map(audit.window_of, audit.tools)])

    @cached_property
    def reader(self) -> EventReader:
        return event_reader(self._config, self._keys)

    @cached_property
    def _approvers_reader(self) -> EventReader:
        processors = self._config.processors
        if processors.redact.content != "drop":
            return self.reader
        redact = processors.redact.model_copy(update={"content": RedactSettings().content})
        keeping = {"processors": processors.model_copy(update={"redact": redact})}
        return event_reader(self._config.model_copy(update=keeping), self._keys)

    def _journal(self, now: int, caller: str) -> Journal:
        if (marks := self._marks()) is not self._marks_in_use:
            for reader in (self.reader, self._approvers_reader):
                reader.use_marks(marks)
            self._marks_in_use = marks
        return Journal(self.reader, now, caller, self._approvers_reader, self._is_erased)

    def warm_up(self) -> None:
        """Loading redaction takes a second, which neither the start nor a call should wait for."""
        if self._config.processors.audit.tools:
            self._approvers_reader.redact({"text": _SAMPLE})

    def call(self, caller: str, ask: Callable[[Keeper], T]) -> T:
        with self._state.writing() as db:
            stored, journal = StoredActions(db), self._journal(self._clock(), caller)
            keeper = Keeper(stored, journal)
            result = ask(keeper)
            for action in keeper.touched.values():
                stored.save(action, keeper.standing(action).state)
            enqueue(db, journal.events)
            for take in self._payload_takers:
                for event, payload in journal.raw_payloads:
                    take(db, event, payload)
        return result

    def record_once(self, event: AuditEvent, name: str, seconds: int) -> bool:
        """For an event that changes none of the gate's actions. False if one had that name just before."""
        with self._state.writing() as db:
            if is_first := set_mark(db, name, seconds):
                enqueue(db, [event])
        return is_first

    def oldest(self, state: State, limit: int = MOST_LISTED, skipped: int = 0) -> Actions:
        answers = self._read(lambda stored: stored.oldest(state, limit + 1, skipped))
        return Actions(answers[:limit], len(answers) > limit)

    def count(self, state: State) -> int:
        with self._state.reading() as db:
            return StoredActions(db).count(state)

    def peek(self, action_id: str) -> Answer | None:
        """It takes no write lock, so it may be behind by one sweep."""
        return next(iter(self._read(lambda stored: filter(None, [stored.by_id(action_id)]))), None)

    def _read(self, find: Callable[[StoredActions], Iterable[GateAction]]) -> list[Answer]:
        with self._state.reading() as db:
            stored, now = StoredActions(db), self._clock()
            found = list(find(stored))
        if not found:  # the journal would load redaction
            return []
        keeper = Keeper(stored, self._journal(now, ""))
        return [answer(action, keeper.standing(action), now) for action in found]

    def sweep(self) -> None:
        """Records what time has done to actions that nobody asks about."""
        with self._state.reading() as db:
            due = StoredActions(db).due(self._clock())
        if due:
            self.call("", lambda keeper: [keeper.look(action.action_id) for action in due])

    def forget(self) -> None:
        settled = [state for state in get_args(State) if state not in UNRESOLVED]
        with self._state.writing() as db:
            StoredActions(db).forget(settled, self._clock() - self._kept_for)


class ServedGate:
    def __init__(self, gate: Gate, thread: ThreadPoolExecutor) -> None:
        self._gate = gate
        self._thread = thread

    async def run(self, work: Callable[[Gate], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, self._gate)


@asynccontextmanager
async def serving(gate: Gate) -> AsyncIterator[ServedGate]:
    async def repeat(chore: Callable[[Gate], None], seconds: float) -> None:
        while True:
            try:
                await served.run(chore)
            except StateUnavailable as error:
                _trouble.warn(str(error))
            except Exception as error:
                _trouble.warn(f"the gate failed at {chore.__name__}: {without_content(error)}")
            await asyncio.sleep(seconds)

    with ThreadPoolExecutor(1, "gate") as thread:
        served = ServedGate(gate, thread)
        thread.submit(gate.warm_up)
        chores = [
            asyncio.create_task(repeat(Gate.sweep, _SWEEP_SECONDS)),
            asyncio.create_task(repeat(Gate.forget, _FORGET_SECONDS)),
        ]
        try:
            yield served
        finally:
            for chore in chores:
                chore.cancel()
