# A Collector behind agentspoor (see agentspoor/collector.yaml) that writes to OpenSearch.
# It needs the contrib distribution. First give OpenSearch the two files in opensearch/, as docs/forwarding.md
# shows: without them it refuses spans of common frameworks.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_GRPC:-127.0.0.1:14317}

exporters:
  opensearch:                               # to the indices ss4o_traces-* and ss4o_logs-*
    http:
      endpoint: ${env:OPENSEARCH_URL}
      headers:
        authorization: Basic ${env:OPENSEARCH_AUTH}   # base64 of user:password

service:
  pipelines:
    traces: {receivers: [otlp], exporters: [opensearch]}
    logs: {receivers: [otlp], exporters: [opensearch]}
