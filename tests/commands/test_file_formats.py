"""Whatever the format, the layout and the size of the pieces, a file gives the spans that it holds."""

import gzip
import json
import os
import random
import sys
import threading
import tracemalloc

import pytest
import zstandard
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from agentspoor.pipeline.files.formats import read_file
from agentspoor.pipeline.files.pieces import Problem
from agentspoor.pipeline.files.plain_spans import ORIGINAL_SPAN_ID, ORIGINAL_TRACE_ID, hex_id
from agentspoor.pipeline.otlp import decode
from agentspoor.pipeline.refusal import Refusal
from tests.log_records import logs_request, record
from tests.spans import START, Trace, request

LARGE = 2**26
TEXT = 'naïve "}],{" \\ 😀\n{'


def traces(groups=3, spans=12):
    message = request()
    message.Clear()
    for number in range(groups):
        trace = Trace()
        for index in range(spans):
            trace.tool(result=TEXT * index)
        (group,) = request(*trace.spans[:-2], resource={"service.name": f"s{number}"}).resource_spans
        group.schema_url = f"https://example.com/resource/{number}"
        group.scope_spans[0].scope.name = "first"
        group.scope_spans[0].schema_url = f"https://example.com/scope/{number}"
        group.scope_spans.add(scope={"name": "second"}, spans=trace.spans[-2:])
        message.resource_spans.append(group)
    return message


def metrics():
    metric = {"name": "sixteen.letters.", "gauge": {"data_points": [{"as_int": 1}, {"as_int": 2}]}}
    return ExportMetricsServiceRequest(resource_metrics=[{"scope_metrics": [{"metrics": [metric]}]}])


def proto(message):
    return message.SerializeToString()


def as_json(message, **layout):
    return json.dumps(MessageToDict(message), **{"ensure_ascii": False} | layout).encode()


def backwards(message):
    return json.dumps(
        json.loads(as_json(message), object_pairs_hook=lambda pairs: dict(pairs[::-1]))
    ).encode()


def framed(bodies):
    return b"".join(len(body).to_bytes(4) + body for body in bodies)


FORMATS = {
    "protobuf": lambda messages: b"".join(map(proto, messages)),
    "lines": lambda messages: b"".join(as_json(message) + b"\n" for message in messages),
    "pretty": lambda messages: b"\n\n" + b"".join(as_json(message, indent=2) for message in messages),
    "windows": lambda messages: b"".join(b"\xef\xbb\xbf" + as_json(m) + b"\r\n" for m in messages),
    "escaped": lambda messages: b"\n".join(as_json(m, ensure_ascii=True) for m in messages),
    "lists first": lambda messages: b"\n".join(map(backwards, messages)),
    "array": lambda messages: b"[" + b",".join(map(as_json, messages)) + b"]",
    "gzip protobuf": lambda messages: gzip.compress(b"".join(map(proto, messages)), mtime=0),
    "gzip members": lambda messages: b"".join(gzip.compress(as_json(m), mtime=0) for m in messages),
    "frames": lambda messages: framed(map(proto, messages)),
    "zstd frames": lambda messages: framed(zstandard.compress(proto(m)) for m in messages),
    "zstd JSON frames": lambda messages: framed(zstandard.compress(as_json(m)) for m in messages),
}


@pytest.fixture
def read(tmp_path):
    def read(content, max_size=LARGE):
        path = tmp_path / "file"
        path.write_bytes(content)
        spans, logs, points, problems = [], [], 0, []
        for found in read_file(path, max_size):
            if isinstance(found, Problem):
                problems.append(found)
                continue
            sent = found.request
            try:
                decoded = decode(sent.body, sent.encoding, "", max_size, sent.signal)
            except Refusal as refusal:
                problems.append(Problem(refusal.message, found.place))
                continue
            spans, logs, points = spans + decoded.spans, logs + decoded.logs, points + decoded.metric_points
            problems += [Problem(decoded.first_problem)] * decoded.rejected
        return spans, logs, points, problems

    return read


def spans_of(*messages):
    return [span for m in messages for span in decode(proto(m), "protobuf", "", LARGE).spans]


def by_id(spans):
    return sorted(spans, key=lambda span: span.span_id)


@pytest.mark.parametrize("max_size", [2_000, 9_000, 30_000, 150_000, LARGE])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_whatever_the_size_of_a_request(read, name, max_size):
    first, second = traces(), traces(1)
    logs = logs_request(*(record(TEXT * n, time=START * (n % 2)) for n in range(30)))
    spans, records, points, problems = read(FORMATS[name]([first, logs, metrics(), second]), max_size)
    assert problems == []
    assert by_id(spans) == by_id(spans_of(first, second))
    assert records == decode(proto(logs), "protobuf", "", LARGE, "logs").logs
    assert points == 2


def test_protobuf_that_starts_like_json_is_still_protobuf(read):
    trace = Trace()
    messages = [request(trace.span("x" * size)) for size in range(60)]
    (alike,) = [message for message in messages if proto(message).startswith(b"\n{")]
    assert read(proto(alike))[0] == spans_of(alike)


@pytest.mark.parametrize("name", ["protobuf", "pretty", "gzip members", "frames", "zstd frames"])
def test_a_file_that_is_cut_off_says_so(read, name):
    content = FORMATS[name]([traces(1, 4)])
    for size in range(5, len(content), 37):
        assert read(content[:size], 4_000)[3], size


@pytest.mark.parametrize("name", FORMATS)
def test_damage_never_crashes_or_hangs_the_reader(read, name):
    chance = random.Random(name)
    content = FORMATS[name]([traces(2, 4), traces(1, 3)])
    for _ in range(60):
        damaged = bytearray(content)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(damaged))
            damaged[at : at + chance.randint(0, 9)] = chance.choice(
                [b"", b'"', b"[", b"}", b"\xff\xff", b"\0"]
            )
        assert len(read(bytes(damaged), chance.choice([2_000, LARGE]))[0]) <= 11


@pytest.mark.parametrize("cut", range(20, 400, 23))
def test_a_broken_line_costs_only_itself(read, cut):
    first, second = traces(1, 3), traces(1, 3)
    spans, _, _, problems = read(b"\n".join([as_json(first), as_json(traces(1, 3))[:cut], as_json(second)]))
    assert spans == spans_of(first, second)
    (problem,) = problems
    assert "line 2" in problem.place + problem.message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"resourceSpans": []}'.encode("utf-16"), "UTF-16"),
        ('{"span_id": "é"}'.encode("cp1252"), "not UTF-8"),
        (b'{"resource_spans": []}', "lowerCamelCase"),
        (b'{"a":' * 100_000, "too deeply"),
        (b'{"data": []}', "neither OTLP"),
        (b"\x89PNG\r\n\x1a\n\0\0", "neither OTLP"),
        (zstandard.compress(b"{}"), "zstd"),
        (b'{"span_id": "a", "trace_id": "b"}', "needs trace_id, span_id and start_time_unix_nano"),
        (b'{"span_id": "a", "trace_id": "b", "start_time_unix_nano": 1700000000}', "like seconds"),
        (b'{"span_id": "a", "trace_id": "b", "start_time_unix_nano": 1772366400000}', "like milliseconds"),
        (b'{"span_id": "a", "trace_id": "b", "start_time_unix_nano": "noon"}', "nanoseconds"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_gets_its_cause(read, content, cause):
    (problem,) = read(content)[3]
    assert cause in problem.message


@pytest.mark.parametrize("encode", [proto, as_json])
def test_a_span_above_the_limit_names_the_setting(read, encode):
    (problem,) = read(encode(request(Trace().tool(result="x" * 9_000))), 4_000)[3]
    assert "receivers.max_request_size" in problem.message


@pytest.mark.parametrize("encode", [proto, as_json])
def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, encode):
    monkeypatch.setattr("io.DEFAULT_BUFFER_SIZE", 8192)  # importing ClickHouse's client raises it for all
    trace = Trace()
    content = encode(request(*(trace.tool(result="x" * 4_000) for _ in range(2_000))))
    (path := tmp_path / "large.gz").write_bytes(gzip.compress(content, 1))
    tracemalloc.start()
    size = sum(len(piece.request.body) for piece in read_file(path, 2**20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    buffers = 2**20 if sys.version_info >= (3, 14) else 0  # there each has 128 KiB
    assert size > 8_000_000 and peak < 1_500_000 + buffers


def test_a_pipe_is_read_too(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[body := proto(traces())]).start()
    assert [piece.request.body for piece in read_file(pipe, LARGE)] == [body]


PLAIN = {
    "trace_id": "run-7",
    "span_id": "step-2",
    "parent_span_id": "step-1",
    "name": "look up",
    "kind": "client",
    "service": "shop",
    "start_time_unix_nano": START,
    "end_time_unix_nano": str(START + 5),
    "attributes": {"n": 3, "share": 0.5, "ok": True, "list": [1, {"a": None}], "huge": 2**70},
    "events": [{"name": "done", "timestamp_unix_nano": START + 9, "attributes": {"size": 4}}],
    "status": {"code": "Error", "message": "no"},
    "tenant": "north",
}


@pytest.mark.parametrize("max_size", [3_000, LARGE])
@pytest.mark.parametrize("layout", ["{0}\n{0}", "[{0}, {0}]", '{{"spans": [{0}, {0}]}}'])
def test_a_plain_span_keeps_all_that_it_has(read, layout, max_size):
    (span, again), _, _, problems = read(layout.format(json.dumps(PLAIN, indent=1)).encode(), max_size)
    assert span == again and not problems
    # Stored data depends on this mapping: it must never change.
    assert span.trace_id == "b4c05df04575822cec8550e9491c58e1"
    assert (span.span_id, span.parent_span_id) == (hex_id("step-2", 8), hex_id("step-1", 8))
    assert (span.name, span.kind, span.status, span.status_message) == ("look up", "client", "error", "no")
    assert (span.start_time, span.end_time) == (START, START + 5)
    assert span.resource.attributes == {"service.name": "shop"}
    assert span.attributes == PLAIN["attributes"] | {
        "huge": str(2**70),
        "tenant": "north",
        ORIGINAL_TRACE_ID: "run-7",
        ORIGINAL_SPAN_ID: "step-2",
    }
    assert [(e.name, e.time, e.attributes) for e in span.events] == [("done", START + 9, {"size": 4})]


@pytest.mark.parametrize("spelling", [str.lower, str.upper, "0x{}".format])
def test_a_plain_span_with_real_ids_keeps_them(read, spelling):
    (span,) = read(json.dumps(PLAIN | {"trace_id": spelling("ab" * 16)}).encode())[0]
    assert span.trace_id == "ab" * 16


@pytest.mark.parametrize("key", PLAIN)
def test_any_value_in_a_plain_span_gives_the_span_or_a_problem(read, key):
    for value in (
        None,
        True,
        -1,
        1e400,
        float("nan"),
        "",
        "\ud800",
        [],
        [7],
        [{"attributes": 1}],
        {"code": []},
    ):
        spans, _, _, problems = read(json.dumps(PLAIN | {key: value}).encode())
        assert len(spans) + len(problems) == 1, value
