---
# The ingest pipeline for template.yaml. OpenSearch knows it for YAML only by the first line.
description: Puts every value in `text`, and each short attribute of a span, log record or resource in `labels` as key=value
processors:
  - script:
      source: |
        void collect(def value, List texts) {
          if (value instanceof Map) {
            for (def inner : value.values()) { collect(inner, texts); }
          } else if (value instanceof List) {
            for (def inner : value) { collect(inner, texts); }
          } else if (value != null) {
            texts.add(value.toString());
          }
        }

        List texts = [];
        collect([ctx.name, ctx.body, ctx.status?.message, ctx.attributes, ctx.events, ctx.links], texts);
        ctx.text = texts;

        ctx.labels = [];
        for (def attributes : [ctx.attributes ?: [:], ctx.resource ?: [:]]) {
          for (def entry : attributes.entrySet()) {
            String label = entry.getKey() + '=' + entry.getValue();
            if (label.length() <= 256 && !(entry.getValue() instanceof Map)) { ctx.labels.add(label); }
          }
        }
