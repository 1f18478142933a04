"""OTLP's binary encoding."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from google.protobuf.message import DecodeError

from agentspoor.pipeline.otlp.budget import Budget
from agentspoor.pipeline.otlp.decoded import (
    EVERYTHING,
    KINDS,
    MAX_DEPTH,
    STATUSES,
    Decoded,
    Signal,
    TooDeep,
)
from agentspoor.pipeline.otlp.known_pairs import KnownPairs
from agentspoor.pipeline.otlp.lazy_messages import parser
from agentspoor.pipeline.refusal import Reason, Refusal
from agentspoor.processors.cache import Memo
from agentspoor.processors.model import Attributes, Event, Link, LogRecord, Resource, Scope, Span, Value
from agentspoor.processors.validity import InvalidSpan

Item = TypeVar("Item", Span, LogRecord)

_parse_request = parser("trace.v1.TracesData")  # the same on the wire as ExportTraceServiceRequest
_parse_span = parser("trace.v1.Span")
_parse_logs = parser("logs.v1.LogsData")
_parse_log = parser("logs.v1.LogRecord")
_parse_metrics = parser("metrics.v1.MetricsData")
_parse_event = parser("trace.v1.Span.Event")
_parse_pair = parser("common.v1.KeyValue")
_parse_value = parser("common.v1.AnyValue")
_TIME_TAG, _TIME_FIELD_SIZE = b"\x09", 9  # field 1 of an event, a fixed64
_DOUBLE_TAG, _DOUBLE = b"\x21", struct.Struct("<xd")  # field 4 of a value
_MANY_ITEMS = 16


def _decode_traces(body: bytes, decoded: Decoded) -> None:
    with _refusing("ExportTraceServiceRequest"):
        scopes = _scopes(_parse_request(body).resource_spans, "spans", "spans", decoded)
        _add_each(scopes, _parse_span, _span, decoded.add, decoded)


def _decode_logs(body: bytes, decoded: Decoded) -> None:
    with _refusing("ExportLogsServiceRequest"):
        scopes = _scopes(_parse_logs(body).resource_logs, "logs", "log_records", decoded)
        _add_each(scopes, _parse_log, _log, decoded.add_log, decoded)


def _add_each(
    scopes: Iterator[tuple[Any, Resource, Scope]],
    parse: Callable[[bytes], Any],
    read: Callable[[Any, Resource, Scope, Budget], Item],
    add: Callable[[Item], None],
    decoded: Decoded,
) -> None:
    """An item that is not valid is rejected alone."""
    share = None if decoded.share == EVERYTHING else decoded.share
    for items, resource, scope in scopes:
        for sent in map(parse, items):
            if share is None or share.holds(sent.trace_id.hex()):
                try:
                    add(read(sent, resource, scope, decoded.budget))
                except InvalidSpan as problem:
                    decoded.reject(problem)


def _count_metrics(body: bytes, decoded: Decoded) -> None:
    with _refusing("ExportMetricsServiceRequest"):
        decoded.metric_points = sum(
            len(getattr(metric, kind).data_points)
            for group in _parse_metrics(body).resource_metrics
            for scoped in group.scope_metrics
            for metric in scoped.metrics
            if (kind := metric.WhichOneof("data"))
        )


PROTOBUF_DECODERS: dict[Signal, Callable[[bytes, Decoded], None]] = {
    "traces": _decode_traces,
    "logs": _decode_logs,
    "metrics": _count_metrics,
}


@contextmanager
def _refusing(message_type: str) -> Iterator[None]:
    try:
        yield
    except DecodeError:
        raise Refusal(Reason.MALFORMED, f"the body is not a protobuf {message_type}") from None
    except TooDeep as problem:
        raise Refusal(Reason.MALFORMED, str(problem)) from None


def _scopes(groups: Any, signal: str, field: str, decoded: Decoded) -> Iterator[tuple[Any, Resource, Scope]]:
    budget = decoded.budget
    for group in budget.records(groups):
        sent = group.resource
        resource = Resource(_attributes(sent, budget), sent.dropped_attributes_count, _text(group.schema_url))
        for scoped in budget.records(getattr(group, f"scope_{signal}")):
            scope, items = _scope(scoped.scope, scoped.schema_url, budget), getattr(scoped, field)
            yield items, *decoded.announce(len(items), resource, scope)


def _scope(sent: Any, schema_url: bytes, budget: Budget) -> Scope:
    return Scope(
        _text(sent.name),
        _text(sent.version),
        _attributes(sent, budget),
        sent.dropped_attributes_count,
        _text(schema_url),
    )


def _span(sent: Any, resource: Resource, scope: Scope, budget: Budget) -> Span:
    status, events, links = sent.status, sent.events, sent.links
    message, trace_state = status.message, sent.trace_state
    return Span(
        sent.trace_id.hex(),
        sent.span_id.hex(),
        sent.parent_span_id.hex(),
        _text(sent.name),
        KINDS.get(sent.kind, "unspecified"),
        sent.start_time_unix_nano,
        sent.end_time_unix_nano,
        STATUSES.get(status.code, "unset"),
        _text(message) if message else "",
        _known_pairs.attributes(sent.attributes[:], budget),
        resource,
        scope,
        [_event(event, budget) for event in budget.records(events)] if events else [],
        [_link(link, budget) for link in budget.records(links)] if links else [],
        _text(trace_state) if trace_state else "",
        sent.flags,
        sent.dropped_attributes_count,
        sent.dropped_events_count,
        sent.dropped_links_count,
    )


def _log(sent: Any, resource: Resource, scope: Scope, budget: Budget) -> LogRecord:
    return LogRecord(
        trace_id=sent.trace_id.hex(),
        span_id=sent.span_id.hex(),
        time=sent.time_unix_nano,
        observed_time=sent.observed_time_unix_nano,
        event_name=_text(sent.event_name),
        severity_number=sent.severity_number,
        severity_text=_text(sent.severity_text),
        body=_body(sent.body, budget),
        attributes=_attributes(sent, budget),
        resource=resource,
        scope=scope,
        flags=sent.flags,
        dropped_attributes_count=sent.dropped_attributes_count,
    )


def _body(sent: Any, budget: Budget) -> Value:
    """A history sent as records repeats for every call."""
    members = sent.kvlist_value.values[:]
    return _known_members.attributes(members, budget) if members else _value(sent, 0, budget)


def _event(encoded: bytes, budget: Budget) -> Event:
    """A history sent as events repeats on every span, the same but for the time at its start."""
    start = _TIME_FIELD_SIZE if encoded[:1] == _TIME_TAG and len(encoded) >= _TIME_FIELD_SIZE else 0
    known, items = _known_event(encoded[start:])
    budget.spend(items)
    time = known.time or int.from_bytes(encoded[1:start], "little")
    return Event(time, known.name, known.attributes.copy(), known.dropped_attributes_count)


def _read_event(encoded: bytes) -> tuple[Event, int]:
    sent, budget = _parse_event(encoded), Budget()
    attributes = _attributes(sent, budget)
    return Event(
        sent.time_unix_nano, _text(sent.name), attributes, sent.dropped_attributes_count
    ), budget.spent


def _link(sent: Any, budget: Budget) -> Link:
    return Link(
        sent.trace_id.hex(),
        sent.span_id.hex(),
        _text(sent.trace_state),
        _attributes(sent, budget),
        sent.dropped_attributes_count,
        sent.flags,
    )


def _attributes(sent: Any, budget: Budget) -> Attributes:
    return _known_pairs.attributes(sent.attributes[:], budget)


def _pair(encoded: bytes, budget: Budget, depth: int = 0) -> tuple[str, Value]:
    sent = _parse_pair(encoded)
    key, value = sent.key.decode("utf-8", "replace"), sent.value
    if text := value.string_value:
        return key, text.decode("utf-8", "replace")
    return key, value.int_value or _value(value, depth, budget)


def _value(sent: Any, depth: int, budget: Budget) -> Value:
    kind = sent.WhichOneof("value")
    if kind == "string_value":
        return _text(sent.string_value)
    if kind in ("int_value", "double_value", "bool_value", "bytes_value"):
        scalar: Value = getattr(sent, kind)
        return scalar
    if depth >= MAX_DEPTH:
        raise TooDeep
    if kind == "array_value":
        items = budget.items(sent.array_value.values)[:]
        return _doubles(items) or [_value(_parse_value(item), depth + 1, budget) for item in items]
    if kind == "kvlist_value":
        return dict(_pair(item, budget, depth + 1) for item in budget.items(sent.kvlist_value.values))
    return None


def _doubles(items: Sequence[bytes]) -> list[Value]:
    """An embedding has thousands. Empty unless the items are those."""
    if len(items) < _MANY_ITEMS or set(map(len, items)) != {_DOUBLE.size}:
        return []
    joined = b"".join(items)
    are_doubles = joined[:: _DOUBLE.size] == _DOUBLE_TAG * len(items)
    return [*chain.from_iterable(_DOUBLE.iter_unpack(joined))] if are_doubles else []


def _text(encoded: bytes) -> str:
    return encoded.decode("utf-8", "replace")


_known_pairs = KnownPairs(_pair)
_known_members = KnownPairs(partial(_pair, depth=1))
_known_event = Memo(_read_event, lambda encoded: 2 * len(encoded) + 200, 8 * 2**20).__getitem__
