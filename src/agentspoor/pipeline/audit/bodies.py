"""Reads a request body of audit events, in the worker: one object, an array or JSON Lines."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from agentspoor.pipeline.otlp.decoded import EVERYTHING, MAX_SPANS, Share
from agentspoor.pipeline.otlp.from_json import read_json
from agentspoor.pipeline.refusal import Reason, Refusal
from agentspoor.processors.audit.events import AuditEvent, Source
from agentspoor.processors.audit.reading import EventReader, InvalidEvent

_UNREADABLE = (msgspec.DecodeError, RecursionError)


class Events(NamedTuple):
    accepted: list[AuditEvent]
    rejected: int
    first_problem: str


def read_events(
    body: bytes, reader: EventReader, clock: Iterator[int], own: bool, share: Share = EVERYTHING
) -> Events:
    """Only this program's `own` events may say what their source is."""
    accepted: list[AuditEvent] = []
    rejected, first_problem = 0, ""
    # Events that do not say when they occurred did so in the order of their request.
    for (place, fields), now in zip(_items(body), clock, strict=False):
        if not share.holds(_trace_of(fields)):
            continue
        try:
            if isinstance(fields, InvalidEvent):
                raise fields
            if not isinstance(fields, dict):
                raise InvalidEvent("an event is a JSON object")
            source: Source = fields.pop("source") if own else "reported"
            accepted.append(reader.read(fields, now, source))
        except InvalidEvent as problem:
            rejected += 1
            first_problem = first_problem or f"{place}: {problem}"
    return Events(accepted, rejected, first_problem)


def _trace_of(fields: object) -> str:
    """Under which the redactor remembers the names in an event."""
    named = isinstance(fields, dict) and (fields.get("trace_id") or fields.get("action_id"))
    return str(named) if named and isinstance(named, str | int) else ""


def _items(body: bytes) -> Iterator[tuple[str, object]]:
    try:
        whole = read_json(msgspec.json.decode, body)
    except _UNREADABLE as error:
        lines = [(number, line) for number, line in enumerate(body.splitlines(), 1) if line.strip()]
        _check_count(len(lines))
        items = [(f"line {number}", _line(line)) for number, line in lines]
        # Only if each line stands alone are these JSON Lines, and not a document that was cut off.
        if not all(line.startswith((b"{", b"\xef\xbb\xbf{")) for _, line in lines[:1]) or not any(
            isinstance(fields, dict) for _, fields in items
        ):
            message = f"the body is not a JSON object, an array or JSON Lines, in UTF-8: {error}"
            raise Refusal(Reason.MALFORMED, message) from None
        yield from items
    else:
        events = whole if isinstance(whole, list) else [whole]
        _check_count(len(events))
        yield from ((f"event {number}", fields) for number, fields in enumerate(events, 1))


def _line(line: bytes) -> object:
    try:
        return read_json(msgspec.json.decode, line)
    except _UNREADABLE as error:
        return InvalidEvent(str(error))


def _check_count(events: int) -> None:
    if events > MAX_SPANS:
        raise Refusal(Reason.TOO_LARGE, f"a request may hold {MAX_SPANS} events: send smaller batches")
