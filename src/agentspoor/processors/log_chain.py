"""Takes log records through the stages of a span, so that one set of rules governs both."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from hashlib import blake2b, sha256

import msgspec
from msgspec.structs import replace

from agentspoor.processors.chain import Chain
from agentspoor.processors.dialects import genai_logs
from agentspoor.processors.model import LOG_BODY, LOG_SEVERITY, Attributes, Facts, LogRecord, Note, Span
from agentspoor.processors.tasks.notes import content_of, without_history


class LogChain:
    def __init__(self, chain: Chain, identity_key: bytes) -> None:
        self._chain = chain
        self._keyed = blake2b(key=sha256(identity_key).digest(), digest_size=8, person=b"log record")

    def process(self, records: Sequence[LogRecord], dropped: Counter[str]) -> list[tuple[LogRecord, Facts]]:
        """The redacted records of one request. Each one left out is counted in `dropped`."""
        seen: Counter[int] = Counter()
        for raw in records:
            digest = self._digest(raw)
            # A coarse clock makes equal records. Within one request they are not repeats.
            raw.record_id = (digest + seen[digest]) % 2**64
            seen[digest] += 1
        return self.redact(records, dropped)

    def redact(self, records: Sequence[LogRecord], dropped: Counter[str]) -> list[tuple[LogRecord, Facts]]:
        spans = [
            as_span(raw, raw.attributes | {LOG_BODY: raw.body, LOG_SEVERITY: raw.severity_text})
            for raw in records
        ]
        processed = self._chain.process_records(spans, dropped)
        return [(_from_span(span, records[position]), facts) for position, (span, facts) in processed.items()]

    def notes(self, records: Sequence[LogRecord], kept: Set[int]) -> list[Note]:
        """What the raw records that `process` kept say of their model calls."""
        by_span: defaultdict[tuple[str, str], list[Note]] = defaultdict(list)
        for position, raw in enumerate(records):
            if (part := genai_logs.part_of(raw)) and raw.trace_id and raw.span_id and raw.record_id in kept:
                note = Note(raw.trace_id, raw.span_id, raw.record_id, (raw.time, position), part, None)
                by_span[raw.trace_id, raw.span_id].append(note)
        notes = [note for of_span in by_span.values() for note in without_history(of_span)]
        telling, spans = [], []
        for note in notes:
            if attributes := genai_logs.as_span_attributes(raw := records[note.order[1]]):
                telling.append(note)
                spans.append(as_span(raw, attributes))
        for position, (_, facts) in self._chain.process_records(spans, Counter()).items():
            telling[position].facts = content_of(facts)
        return notes

    def _digest(self, raw: LogRecord) -> int:
        """Of the raw record, since two that differ in a secret look alike once redacted."""
        digest = self._keyed.copy()
        digest.update(msgspec.msgpack.encode(raw))
        return int.from_bytes(digest.digest())


def as_span(record: LogRecord, attributes: Attributes) -> Span:
    return Span(
        trace_id=record.trace_id,
        span_id=record.span_id,
        parent_span_id="",
        name=record.event_name,
        kind="unspecified",
        start_time=record.time,
        end_time=record.time,
        status="unset",
        status_message="",
        attributes=attributes,
        resource=record.resource,
        scope=record.scope,
    )


def _from_span(span: Span, raw: LogRecord) -> LogRecord:
    attributes = dict(span.attributes)
    return replace(
        raw,
        event_name=span.name,
        body=attributes.pop(LOG_BODY, None),
        severity_text=str(attributes.pop(LOG_SEVERITY, "")),
        attributes=attributes,
        resource=span.resource,
        scope=span.scope,
    )
