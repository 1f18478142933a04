"""What the benchmark sends. A workload makes spans of recorded runs, copy numbers and a start time."""

import random
import uuid

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from bench import replay, spellings
from bench.variation import own_copy

_CROWD = 1000
_UNIQUE_VERSIONS = 4
_REQUESTS_PER_COPY = 1500
_TABLES = ("orders", "customers", "invoices", "products", "shipments", "payments")
_BROWSERS = [f"Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/{n}.0" for n in range(120, 140)]


def histories(runs, copies, start):
    """Agent conversations with the whole history on every model call."""
    return replay.interleave(replay.traces(runs, copies, start))


def crowded(runs, copies, start):
    """The same with so many under way that a request seldom has two spans of one."""
    return replay.interleave(replay.traces(runs, copies, start), _CROWD)


def flattened(runs, copies, start):
    """The same as OpenInference sends them: an attribute for each field, and all of it again as JSON."""
    spans = histories(runs, copies, start)
    return (spellings.respelled(span, spellings.openinference) for span in spans)


def unique(runs, copies, start):
    """One model call for each conversation, which holds all of it. No message comes twice."""
    versions = [copy * _UNIQUE_VERSIONS + n + 1 for copy in copies for n in range(_UNIQUE_VERSIONS)]
    for position, run in enumerate(own_copy(run, version) for version in versions for run in runs):
        said = [message for message in run["messages"] if message["role"] != "system"]
        spans = replay.trace(run | {"messages": said}, start + position * 100 * replay.MILLISECOND)
        *_, last = (span for span in spans if span.name.startswith("chat"))
        last.parent_span_id = b""
        yield last


def small(_runs, copies, start):
    """A web service with no agent: each request queries a database twice and calls another service."""
    for copy in copies:
        chance = random.Random(copy)
        for position in range(_REQUESTS_PER_COPY):
            yield from _web_request(chance, start + position * replay.MILLISECOND)


def _web_request(chance, start):
    trace_id, root_id, table = chance.randbytes(16), chance.randbytes(8), chance.choice(_TABLES)

    def span(name, kind, attributes, span_id=None):
        began = start + chance.randrange(replay.MILLISECOND)
        return Span(
            trace_id=trace_id,
            span_id=span_id or chance.randbytes(8),
            parent_span_id=b"" if span_id else root_id,
            name=name,
            kind=kind,
            start_time_unix_nano=began,
            end_time_unix_nano=began + chance.randrange(20 * replay.MILLISECOND),
            attributes=replay.key_values(attributes),
        )

    for queried in (table, chance.choice(_TABLES)):
        query = {
            "db.system.name": "postgresql",
            "db.namespace": "shop",
            "db.collection.name": queried,
            "db.operation.name": "SELECT",
            "db.query.text": f"SELECT id, status, total, created_at FROM {queried} WHERE id = $1 LIMIT 50",
            "db.response.returned_rows": chance.randrange(50),
            "server.address": "db.internal",
            "server.port": 5432,
        }
        yield span(f"SELECT {queried}", Span.SPAN_KIND_CLIENT, query)
    call = {
        "http.request.method": "GET",
        "url.full": f"https://stock.internal/v2/items/{uuid.UUID(bytes=chance.randbytes(16), version=4)}",
        "server.address": "stock.internal",
        "server.port": 443,
        "http.response.status_code": 200,
        "network.protocol.version": "1.1",
    }
    yield span("GET", Span.SPAN_KIND_CLIENT, call)
    request = {
        "http.request.method": "GET",
        "http.route": f"/api/{table}/{{id}}",
        "url.scheme": "https",
        "url.path": f"/api/{table}/{chance.randrange(10**7)}",
        "client.address": f"198.51.{chance.randrange(8)}.{chance.randrange(256)}",
        "user_agent.original": chance.choice(_BROWSERS),
        "http.response.status_code": chance.choice((200, 200, 200, 404)),
        "network.protocol.version": "1.1",
    }
    yield span(f"GET /api/{table}/{{id}}", Span.SPAN_KIND_SERVER, request, root_id)


WORKLOADS = {workload.__name__: workload for workload in (histories, crowded, flattened, unique, small)}
