"""The sending side of OTLP, and a server that receives it."""

import base64
import json

import grpc
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from bench.process import Server, free_endpoint

TRANSPORTS = ("grpc", "http", "json")
EXPORT_METHOD = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
_METHODS = {"traces": EXPORT_METHOD, "logs": "/opentelemetry.proto.collector.logs.v1.LogsService/Export"}
CONTENT_TYPES = {"http": "application/x-protobuf", "json": "application/json"}


def encode(request, transport):
    """The bytes that an export request has on the wire."""
    if transport != "json":
        return request.SerializeToString()
    document = json_format.MessageToDict(request, use_integers_for_enums=True)
    for group in document.get("resourceSpans") or document.get("resourceLogs", ()):
        for scoped in group.get("scopeSpans") or group.get("scopeLogs", ()):
            for item in scoped.get("spans") or scoped.get("logRecords", ()):
                for holder in (item, *item.get("links", ())):
                    _ids_to_hex(holder)
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def _ids_to_hex(holder):
    """OTLP/JSON writes ids in hex, where protobuf's own JSON has base64."""
    for key in holder.keys() & {"traceId", "spanId", "parentSpanId"}:
        holder[key] = base64.b64decode(holder[key]).hex()


class OtlpServer(Server):
    """A server with an OTLP receiver for gRPC and one for HTTP."""

    def __init__(self, command, directory, env=None):
        super().__init__(command, directory, env)
        self.grpc_endpoint = free_endpoint()
        self.http_endpoint = free_endpoint()
        self.channel = None

    @property
    def traces_url(self):
        return f"http://{self.http_endpoint}/v1/traces"

    def start(self):
        super().start()
        # A channel of its own for each start, because an old one would still be backing off.
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        self.channel = grpc.insecure_channel(self.grpc_endpoint, options)
        return self

    def __exit__(self, *_):
        super().__exit__()
        self.channel.close()

    def send(self, request, transport="grpc", signal="traces"):
        """Exports a request, or its encoded bytes, once, and returns the response.

        A refusal raises grpc.RpcError or httpx.HTTPStatusError. The answer to logs is read as one to spans.
        """
        body = request if isinstance(request, bytes) else encode(request, transport)
        if transport == "grpc":
            return ExportTraceServiceResponse.FromString(
                self.channel.unary_unary(_METHODS[signal])(body, timeout=60)
            )
        headers = {"content-type": CONTENT_TYPES[transport]}
        url = f"http://{self.http_endpoint}/v1/{signal}"
        answer = self.http.post(url, content=body, headers=headers).raise_for_status()
        if transport == "json":
            return json_format.Parse(answer.content, ExportTraceServiceResponse())
        return ExportTraceServiceResponse.FromString(answer.content)
