"""The workloads that are log records. Each makes them of recorded runs, copy numbers and a start time."""

import random
import uuid
from itertools import chain, islice

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_INFO, LogRecord

from bench import replay
from bench.variation import own_copy

_LINES_PER_COPY = 6000
_LINES_PER_TRACE = 4
_LINES = (
    "Started GET /api/orders/{number} for 198.51.100.{small}",
    "Loaded {small} rows from shipments in {small} ms",
    "Cache miss for key cart:{id}",
    "Completed 200 OK in {small} ms",
)


def message_logs(runs, copies, start):
    """The GenAI events: for each model call, a record for every message so far and one for the answer."""
    copied = (own_copy(run, copy) if copy else run for copy in copies for run in runs)
    calls = (list(_calls(run, start + n * 100 * replay.MILLISECOND)) for n, run in enumerate(copied))
    return chain.from_iterable(replay.interleave(filter(None, calls)))


def _calls(run, start):
    messages = run["messages"]
    answers = (place for place, message in enumerate(messages) if message["role"] == "assistant")
    spans = (span for span in replay.trace(run, start) if span.name.startswith("chat"))
    bodies = [{key: message.get(key) for key in ("content", "tool_calls")} for message in messages]
    given = [
        (f"gen_ai.{message['role']}.message", replay.any_value(body | {"id": message.get("tool_call_id")}))
        for message, body in zip(messages, bodies, strict=True)
    ]
    attributes = replay.key_values({"gen_ai.system": "openai"})
    for place, span in zip(answers, spans, strict=True):
        reason = "tool_calls" if bodies[place]["tool_calls"] else "stop"
        choice = {"index": 0, "finish_reason": reason, "message": bodies[place] | {"role": "assistant"}}
        yield [
            LogRecord(
                trace_id=span.trace_id,
                span_id=span.span_id,
                observed_time_unix_nano=span.start_time_unix_nano + number * 21_013,
                event_name=name,
                body=body,
                attributes=attributes,
            )
            for number, (name, body) in enumerate(
                [*given[:place], ("gen_ai.choice", replay.any_value(choice))]
            )
        ]


def service_logs(_runs, copies, start):
    """A web service's lines, each with its own numbers or id."""
    for copy in copies:
        chance = random.Random(copy)
        for position in range(_LINES_PER_COPY):
            if position % _LINES_PER_TRACE == 0:
                trace_id, span_id = chance.randbytes(16), chance.randbytes(8)
            line = _LINES[position % len(_LINES)].format(
                number=chance.randrange(10**7),
                small=chance.randrange(1, 255),
                id=uuid.UUID(bytes=chance.randbytes(16), version=4),
            )
            source = {"code.file.path": "/app/shop/orders.py", "code.line.number": chance.randrange(400)}
            yield LogRecord(
                trace_id=trace_id,
                span_id=span_id,
                time_unix_nano=start + position * replay.MILLISECOND + chance.randrange(replay.MILLISECOND),
                severity_number=SEVERITY_NUMBER_INFO,
                severity_text="INFO",
                body=replay.any_value(line),
                attributes=replay.key_values(source),
            )


def requests(records, size):
    """Export requests of `size` records; the last may hold fewer."""
    resource = {"attributes": replay.key_values({"service.name": "replay"})}
    records = iter(records)
    while batch := list(islice(records, size)):
        scoped = {"scope": {"name": "replay"}, "log_records": batch}
        yield ExportLogsServiceRequest(resource_logs=[{"resource": resource, "scope_logs": [scoped]}])


WORKLOADS = {workload.__name__: workload for workload in (message_logs, service_logs)}
