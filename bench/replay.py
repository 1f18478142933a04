"""Turns recorded agent runs into OTLP spans, as instrumentation of the GenAI conventions sends them.

    runs = read_runs("airline.jsonl.gz")
    for request in requests(interleave(traces(runs)), size=512):
        send(request.SerializeToString())

A run is a JSON object with `id`, `model`, `task_class`, `success`, `tools` (OpenAI function schemas) and
`messages` (OpenAI chat format). Ids and times follow from the run and the arguments alone.
"""

import gzip
import hashlib
import json
import re
from collections import deque
from itertools import islice

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from bench.variation import own_copy

MILLISECOND = 1_000_000
START = 1_767_225_600_000 * MILLISECOND  # 2026-01-01
CHARACTERS_PER_TOKEN = 4
_ERROR_RESULT = re.compile(r"(Command \S+ returned: )?Error")


def read_runs(path):
    """The runs in a JSON Lines file, gzipped if its name ends in .gz."""
    opener = gzip.open if str(path).endswith(".gz") else open
    with opener(path, "rt", encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def trace_id(run):
    """The run's trace id, in hex."""
    return _digest(run["id"], 16).hex()


def traces(runs, copies=(0,), start=START, **options):
    """One list of spans for each run of each copy. Copy 0 is the recording; others have their own content."""
    replayed = (own_copy(run, copy) if copy else run for copy in copies for run in runs)
    for position, run in enumerate(replayed):
        yield trace(run, start + position * 100 * MILLISECOND, **options)


def trace(run, start=START, verdict=False, tools_on_every_call=False):
    """The spans of a run in the order in which they end, so the root comes last.

    `verdict` puts the run's `success` on the root as `task.outcome`. Tool definitions go on the root,
    and with `tools_on_every_call` on each model call too.
    """
    recorder = _Recorder(run, start, tools_on_every_call)
    calls = {}  # ids can repeat within a run: a result belongs to the latest call
    for message in run["messages"]:
        if message["role"] == "assistant":
            recorder.chat(message)
            for call in message.get("tool_calls") or ():
                calls[call["id"]] = call
        elif message["role"] == "tool" and message["tool_call_id"] in calls:
            recorder.tool(calls.pop(message["tool_call_id"]), message["content"] or "")
        recorder.remember(message)
    for unanswered in calls.values():
        recorder.tool(unanswered, None)
    recorder.root(verdict)
    return recorder.spans


def interleave(traces, concurrency=32):
    """The spans of all traces, as if `concurrency` conversations ran at a time and took turns."""
    waiting = (deque(spans) for spans in traces)
    running = deque(islice(waiting, concurrency))
    while running:
        spans = running.popleft()
        yield spans.popleft()
        running.extend([spans] if spans else islice(waiting, 1))


def requests(spans, size=512, service="replay"):
    """Export requests of `size` spans; the last may hold fewer."""
    resource = {"service.name": service, "deployment.environment.name": "replay"}
    spans = iter(spans)
    while batch := list(islice(spans, size)):
        request = ExportTraceServiceRequest()
        resource_spans = request.resource_spans.add()
        resource_spans.resource.attributes.extend(key_values(resource))
        resource_spans.scope_spans.add(scope={"name": "replay", "version": "1"}, spans=batch)
        yield request


class _Recorder:
    """Follows one conversation and records a span for each thing that the agent does."""

    def __init__(self, run, start, tools_on_every_call):
        self.spans = []
        self._run = run
        self._start = self._now = start
        self._model = run["model"] or "gpt-4o"
        self._tools = _json([{"type": "function", **tool["function"]} for tool in run["tools"] or ()])
        self._tools_on_every_call = tools_on_every_call
        self._root_id = _digest(f"{run['id']}/root", 8)
        self._instructions = []
        self._history = []
        self._previous_input_tokens = 0

    def remember(self, message):
        if message["role"] == "system":
            self._instructions += _parts(message)
        else:
            self._history.append(_json({"role": message["role"], "parts": _parts(message)}))

    def chat(self, message):
        calls_tools = bool(message.get("tool_calls"))
        finish_reason = "tool_call" if calls_tools else "stop"
        output = _json([{"role": "assistant", "parts": _parts(message), "finish_reason": finish_reason}])
        instructions = _json(self._instructions)
        history = f"[{','.join(self._history)}]"
        input_tokens = (len(instructions) + len(self._tools) + len(history)) // CHARACTERS_PER_TOKEN
        output_tokens = len(output) // CHARACTERS_PER_TOKEN
        # OpenAI caches a prefix of 1,024 tokens or more, in steps of 128.
        cached_tokens = self._previous_input_tokens // 128 * 128 if self._previous_input_tokens >= 1024 else 0
        self._previous_input_tokens = input_tokens
        attributes = {
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": self._model,
            "gen_ai.response.model": self._model,
            "gen_ai.response.id": f"chatcmpl-{self._next_id().hex()}",
            "gen_ai.response.finish_reasons": ["tool_calls" if calls_tools else "stop"],
            "gen_ai.usage.input_tokens": input_tokens,
            "gen_ai.usage.cache_read.input_tokens": cached_tokens,
            "gen_ai.usage.output_tokens": output_tokens,
            "gen_ai.system_instructions": instructions if self._instructions else None,
            "gen_ai.tool.definitions": self._tools if self._tools_on_every_call else None,
            "gen_ai.input.messages": history,
            "gen_ai.output.messages": output,
        }
        self._child("chat", self._model, Span.SPAN_KIND_CLIENT, 400 + 12 * output_tokens, attributes)

    def tool(self, call, result):
        failed = result is not None and _ERROR_RESULT.match(result) is not None
        name = call["function"]["name"]
        attributes = {
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": call["id"],
            "gen_ai.tool.call.arguments": call["function"]["arguments"],
            "gen_ai.tool.call.result": result,
            "error.type": "ToolError" if failed else None,
        }
        span = self._child("execute_tool", name, Span.SPAN_KIND_INTERNAL, 80, attributes)
        if failed:
            span.status.CopyFrom(Status(code=Status.STATUS_CODE_ERROR, message=result[:200]))

    def root(self, verdict):
        agent = f"{self._run['task_class']}-agent"
        outcome = {True: "success", False: "failure", None: None}[self._run["success"]]
        attributes = {
            "gen_ai.provider.name": "openai",
            "gen_ai.agent.name": agent,
            "gen_ai.tool.definitions": self._tools if self._run["tools"] else None,
            "task.outcome": outcome if verdict else None,
        }
        span = self._span("invoke_agent", agent, Span.SPAN_KIND_INTERNAL, attributes)
        span.span_id = self._root_id
        span.start_time_unix_nano = self._start
        span.end_time_unix_nano = self._now + MILLISECOND

    def _child(self, operation, subject, kind, milliseconds, attributes):
        span_id = self._next_id()
        jitter = int.from_bytes(span_id[:3])  # real clocks do not compress as well as round numbers
        span = self._span(operation, subject, kind, attributes)
        span.span_id = span_id
        span.parent_span_id = self._root_id
        span.start_time_unix_nano = self._now + int.from_bytes(span_id[3:5])
        span.end_time_unix_nano = self._now = span.start_time_unix_nano + milliseconds * MILLISECOND + jitter
        return span

    def _span(self, operation, subject, kind, attributes):
        conversation = f"conv_{_digest(self._run['id'] + '/conversation', 10).hex()}"
        common = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": conversation}
        span = Span(
            trace_id=bytes.fromhex(trace_id(self._run)),
            name=f"{operation} {subject}",
            kind=kind,
            attributes=key_values(common | attributes),
        )
        self.spans.append(span)
        return span

    def _next_id(self):
        return _digest(f"{self._run['id']}/{len(self.spans)}", 8)


def _parts(message):
    if message["role"] == "tool":
        return [{"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}]
    parts = [{"type": "text", "content": message["content"]}] if message["content"] else []
    for call in message.get("tool_calls") or ():
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        parts.append({"type": "tool_call", "id": call["id"], "name": name, "arguments": _parsed(arguments)})
    return parts


def _parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments


def key_values(attributes):
    return [
        KeyValue(key=key, value=any_value(value)) for key, value in attributes.items() if value is not None
    ]


def any_value(value):
    if isinstance(value, list):
        return AnyValue(array_value=ArrayValue(values=map(any_value, value)))
    if isinstance(value, dict):
        return AnyValue(kvlist_value=KeyValueList(values=key_values(value)))
    return AnyValue(int_value=value) if isinstance(value, int) else AnyValue(string_value=value)


def _json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _digest(text, size):
    return hashlib.blake2b(text.encode(), digest_size=size).digest()
