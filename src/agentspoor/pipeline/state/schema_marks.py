"""The fields that tools' schemas mark as sensitive: for new workers, the gate and other instances."""

import json
import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager

from sqlalchemy import Connection, delete, insert, select

from agentspoor.pipeline.chores import repeating
from agentspoor.pipeline.state.database import StateDatabase
from agentspoor.pipeline.state.tables import schema_marks
from agentspoor.processors.redaction.schemas import EVERY_FIELD, Mark, are_too_many

_SYNC_SECONDS = 1


class SchemaMarks:
    """Safe to share between threads. `known` is another object whenever it has changed."""

    def __init__(self, state: StateDatabase) -> None:
        self._state = state
        self._lock = threading.Lock()
        self._unsaved: set[Mark] = set()
        self._only_in_memory: set[Mark] = set()
        self.known: frozenset[Mark] = frozenset()
        self._sync()

    def add(self, to_store: Iterable[Mark], in_memory: Iterable[Mark] = ()) -> None:
        """They hold at once. `syncing` stores them, so that no span waits for the database."""
        with self._lock:
            self._unsaved.update(to_store)
            self._only_in_memory.update(
                mark for mark in in_memory if self._unsaved.isdisjoint((mark, mark.for_all_tools()))
            )
            self._learn(self.known)

    def syncing(self) -> AbstractContextManager[None]:
        return repeating(self._sync, _SYNC_SECONDS, "the marks of schemas could not be read or stored")

    def _sync(self) -> None:
        with self._lock:
            unsaved = self._unsaved.copy()
        with self._state.writing() if unsaved else self._state.reading() as db:
            stored = frozenset(stored_marks(db).values())
            if new := unsaved - stored:
                db.execute(insert(schema_marks), [{"mark": json.dumps(mark)} for mark in sorted(new)])
        with self._lock:
            self._unsaved -= unsaved
            self._learn(stored | unsaved)

    def _learn(self, lasting: frozenset[Mark]) -> None:
        known = lasting | self._unsaved | self._only_in_memory
        # Each worker keeps to the limits, but several can fill the same room before they hear of each other.
        if EVERY_FIELD not in known and are_too_many(known):
            self._unsaved.add(EVERY_FIELD)
            known |= {EVERY_FIELD}
        if known != self.known:
            self.known = known


def stored_marks(db: Connection) -> dict[int, Mark]:
    """By id, oldest first."""
    rows = db.execute(select(schema_marks.c.id, schema_marks.c.mark).order_by(schema_marks.c.id))
    return {id: Mark(*json.loads(text)) for id, text in rows}


def remove_marks(db: Connection, ids: Iterable[int]) -> None:
    db.execute(delete(schema_marks).where(schema_marks.c.id.in_(ids)))
