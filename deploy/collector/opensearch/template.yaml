# The index template for ../opensearch.yaml. Attributes are stored whole but get no fields of their own, so no key
# can clash with another or count towards the limit of 1,000 fields. pipeline.yaml makes them searchable.
index_patterns: [ss4o_traces-*, ss4o_logs-*]
priority: 500
template:
  settings:
    default_pipeline: agentspoor
    query.default_field: [text, labels, name, traceId, spanId]
    analysis:
      char_filter:
        escapes: {type: pattern_replace, pattern: '\\++[nrt]', replacement: " "}   # messages are JSON text
      analyzer:
        content: {char_filter: [escapes], tokenizer: standard, filter: [lowercase]}
  mappings:
    dynamic: false
    _source: {excludes: [text, labels]}
    properties:
      text: {type: text, analyzer: content}
      labels: {type: keyword}
      "@timestamp": {type: date}
      observedTimestamp: {type: date}
      startTime: {type: date_nanos}
      endTime: {type: date_nanos}
      traceId: {type: keyword}
      spanId: {type: keyword}
      parentSpanId: {type: keyword}
      name: {type: keyword, ignore_above: 1024}
      kind: {type: keyword}
      status:
        properties:
          code: {type: keyword}
      severity:
        properties:
          text: {type: keyword, ignore_above: 1024}
          number: {type: long}
      attributes: {type: object, enabled: false}
      resource: {type: object, enabled: false}
      instrumentationScope: {type: object, enabled: false}
      events: {type: object, enabled: false}
      links: {type: object, enabled: false}
