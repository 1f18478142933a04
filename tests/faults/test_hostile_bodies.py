import json
import zlib
from pathlib import Path

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from bench.many_tools import tool_calls
from bench.otlp import EXPORT_METHOD, TRANSPORTS, encode
from bench.product import Product
from tests.audit.events import post, sql
from tests.faults.checks import MALFORMED, RAW, assert_unharmed, counted, outcomes, span_names, status
from tests.in_memory import InMemory
from tests.spans import Trace, request

DEPTH = 10_000
LABEL_SETS = 20


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    config = {"receivers": {"max_request_size": "4MiB"}, "metrics": {"max_label_sets": LABEL_SETS}}
    with Product(tmp_path_factory.mktemp("hostile"), config) as product:
        yield product
        assert counted(product, "worker_restarts") == counted(product, "task_errors") == 0


def bomb(gibibytes, wbits):
    """A deflate block of zeros can follow itself. The stream never ends, and no reader may get that far."""
    stream = zlib.compressobj(9, wbits=wbits)
    first, block = (stream.compress(bytes(2**20)) + stream.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * 1024 * gibibytes


@pytest.mark.parametrize("path", ["traces", "logs", "metrics", "audit/events"])
@pytest.mark.parametrize(("compression", "wbits"), [("gzip", 31), ("deflate", 15)])
def test_a_compression_bomb_over_http(product, path, compression, wbits):
    headers = {"content-type": "application/json", "content-encoding": compression}
    answer = product.http.post(
        f"http://{product.http_endpoint}/v1/{path}", content=bomb(3, wbits), headers=headers
    )
    assert answer.status_code == 413


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_compression_bomb_over_grpc(product, compression):
    def peak():
        with open(f"/proc/{product.process.pid}/status") as lines:
            return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))

    size = 256 * 2**20
    before = peak() if Path("/proc").exists() else None
    with pytest.raises(grpc.RpcError) as refusal:
        product.channel.unary_unary(EXPORT_METHOD)(bytes(size), timeout=60, compression=compression)
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert before is None or peak() - before < size / 2


def field(number, content):
    size, length = len(content), bytearray()
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + content


def deep_request(span, transport, kind):
    """The libraries would refuse to write it."""
    if transport == "json":
        opening, closing = {
            "list": ('{"arrayValue":{"values":[', "]}}"),
            "map": ('{"kvlistValue":{"values":[{"key":"k","value":', "}]}}"),
        }[kind]
        value = opening * DEPTH + json.dumps({"stringValue": RAW}) + closing * DEPTH
        span.attributes.add(key="deep").value.string_value = "here"
        return encode(request(span), "json").replace(b'{"stringValue":"here"}', value.encode())
    value = field(1, RAW.encode())
    for _ in range(DEPTH):
        value = field(5, field(1, value)) if kind == "list" else field(6, field(1, field(2, value)))
    return field(
        1, field(2, field(2, span.SerializeToString() + field(9, field(1, b"deep") + field(2, value))))
    )


@pytest.mark.parametrize("kind", ["list", "map"])
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_deep_nesting_is_refused(product, transport, kind):
    def losses():
        return counted(product, "requests_refused", reason="malformed") + counted(product, "spans_dropped")

    before, trace = losses(), Trace()
    assert status(product, deep_request(trace.span("deep"), transport, kind), transport) in (
        MALFORMED[transport],
        "ok",
    )
    assert losses() == before + 1


@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}"), ("(", ")"), ('[{"parts":', "")])
def test_deep_nesting_in_a_string_is_stored_redacted(product, opening, closing):
    text, trace = opening * DEPTH + json.dumps(RAW) + closing * DEPTH, Trace()
    content = ("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.tool.definitions")
    trace.chat(attributes=dict.fromkeys(content, text))
    trace.tool(result=text, attributes={"gen_ai.tool.call.arguments": text})
    trace.span("other", {"openinference.span.kind": "LLM", "input.value": text, "output.value": text})
    trace.root()
    assert product.send(request(*trace.spans)) == ExportTraceServiceResponse()
    assert len(span_names(product, trace)) == 4


def test_deep_nesting_in_an_audit_event_is_refused(product):
    deep = "[" * DEPTH + json.dumps(RAW) + "]" * DEPTH
    assert (
        post(product, f'{{"event_type":"intent.recorded","action_id":"a","x":{deep}}}'.encode()).status_code
        == 400
    )


def test_an_event_that_is_nested_too_deeply_is_refused_alone():
    event = '{"event_type": "claim.made", "action_id": "a", "x": %s}'
    body = f"[{event % 1}, {event % ('[' * 320 + ']' * 320)}]"
    receipt = InMemory().post(body.encode(), "json", signal="audit")
    assert (receipt.accepted, receipt.rejected) == (1, 1) and "nested too deeply" in receipt.message


@pytest.mark.parametrize("transport", ["grpc", "json"])
def test_absurd_times_lose_nothing(product, transport):
    times = [0, 1, 1_772_366_400, 2**32 * 10**9, 2**63 - 1, 2**63, 2**64 - 1]
    traces = []
    for start in times:
        for end in times:
            traces.append(trace := Trace())
            for span in (trace.chat(), trace.tool(events=[{"time_unix_nano": end}]), trace.root()):
                span.start_time_unix_nano, span.end_time_unix_nano = start, end
    product.send(request(*(span for trace in traces for span in trace.spans)), transport)
    product.wait_tasks_closed()
    ids = [trace.id for trace in traces]
    assert sql(product, f"SELECT count() AS n FROM otel_traces WHERE TraceId IN {ids}") == [
        {"n": 3 * len(ids)}
    ]
    assert sql(product, f"SELECT sum(steps) AS n FROM tasks WHERE trace_id IN {ids}") == [{"n": len(ids)}]
    assert outcomes(product, traces[-1]) == ["success"]


def test_endless_tool_names_share_one_label(product):
    before = counted(product, "tool_calls")
    for message in tool_calls(2000):
        product.send(message)
    product.wait_tasks_closed()
    series = product.metrics().samples("agentspoor_tool_calls_total")
    assert len({sample.labels["tool"] for sample in series}) == LABEL_SETS + 1
    assert sum(sample.value for sample in series) == before + 2000
    assert sql(product, "SELECT uniqExact(tool_name) AS n FROM spans WHERE tool_name LIKE 'tool\\_%'") == [
        {"n": 2000}
    ]


def test_none_of_this_did_harm(product):
    assert_unharmed(product)
