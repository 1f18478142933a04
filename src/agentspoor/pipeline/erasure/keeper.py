"""Stands between the spool and the store: keeps erased content out, and puts evidence in the vault."""

from collections.abc import Iterable

import msgspec
from sqlalchemy import Connection

from agentspoor.pipeline.batch import Batch
from agentspoor.pipeline.config import Config
from agentspoor.pipeline.keys import Keys
from agentspoor.pipeline.state.database import StateDatabase
from agentspoor.pipeline.state.erasure import read_tombstones, save_tombstones
from agentspoor.pipeline.vault.sealing import Sealer
from agentspoor.pipeline.vault.vault import keep
from agentspoor.processors.audit.events import AuditEvent
from agentspoor.processors.erasure import Tombstones
from agentspoor.processors.model import Finding, Value


class Keeper:
    def __init__(self, config: Config, keys: Keys, state: StateDatabase) -> None:
        self._state = state
        self._sealer = Sealer(config, keys)
        self.tombstones = Tombstones(keys.identity, config.processors.tasks.conversation_attributes)
        with state.reading() as db:
            self.tombstones.add(read_tombstones(db))

    def admit(self, batch: Batch) -> None:
        """For the recorder. It changes the batch, and is safe to repeat."""
        if erased := self.tombstones:
            strip(batch, erased)
        if batch.evidence or erased.discovered:
            with self._state.writing() as db:
                save_tombstones(db, erased.discovered)
                keep(db, (one for one in batch.evidence if not erased.covers(one)))
            erased.discovered.clear()

    def admit_findings(self, findings: Iterable[tuple[Finding, bool]]) -> None:
        if self.tombstones:
            self.tombstones.strip_findings(finding for finding, _ in findings)

    def take_payload(self, db: Connection, event: AuditEvent, raw: Value) -> None:
        """For the gate, within its transaction."""
        self._sealer.offer(event, "payload", raw, msgspec.json.decode(event.payload or "null"))
        keep(db, (one for one in self._sealer.take() if not self.tombstones.covers(one)))


def strip(batch: Batch, erased: Tombstones) -> None:
    if erased.may_cover(facts for _, facts in batch.spans):  # few do, and whole spans cost far more to store
        batch.make_whole()
        erased.strip_spans(batch.spans)
    erased.strip_logs((record for record, _ in batch.logs), batch.notes)
    erased.strip_verdicts(batch.verdicts)
    erased.strip_events(batch.audit)
    batch.excerpts = [one for one in batch.excerpts if not erased.has_trace(one.trace_id)]
