"""Forwards the captures and awkward spans through a real Collector to a real OpenSearch, and searches it.

bench/collector/validate-search-engines
micromamba create -p /tmp/opensearch -c conda-forge opensearch  # 2.19 also needs openjdk=21
python -m bench.opensearch /tmp/opensearch .tools/otelcol-search/otelcol-search CAPTURES
"""

import argparse
import json
import os
import re
import shutil
import sys
from base64 import b64encode
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from bench import captures
from bench.peers import CONFIGS, ShippedCollector
from bench.process import Server, free_endpoint
from bench.product import Product
from tests.spans import Trace, key_values, request

SPANS, LOGS = "ss4o_traces-*", "ss4o_logs-*"
AWKWARD = {
    "a key that another continues": {"llm.prompt": "short", "llm.prompt.template": "long"},
    "a number": {"app.answer": 7, "app.when": "2026-09-03"},
    "then text": {"app.answer": "seven", "app.when": "later"},
    "then an object": {"app.answer": {"n": [7, "seven", {"n": None}, [7.5]]}, "app.when": []},
    "a flattened history": {f"llm.input_messages.{n}.message.content": f"turn {n}" for n in range(1500)},
    "an immense term": {"output.value": "zq" * 20_000, "k" * 40_000: "€" * 12_000},
    "keys with stray dots": {".": 1, "a..b": 2, ".c": 3, "d.": 4, " ": 5, "e": {"": 6}},
    "a deep key": {".".join("abcdefghijklmnopqrstuvwxyz"): True},
    "bytes and no value": {"app.raw": b"\xff\x00", "app.none": None, "app.large": 2**63 - 1},
}


class OpenSearch(Server):
    """One node on loopback, without the security plugin."""

    def __init__(self, prefix, directory):
        self.url = f"http://{free_endpoint()}"
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.url.rpartition(":")[2],
            "transport.port": free_endpoint().rpartition(":")[2],
            "path.data": str(directory / "data"),
            "path.logs": str(directory / "logs"),
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }
        config = shutil.copytree(prefix / "libexec/opensearch/config", directory / "config")
        (config / "opensearch.yml").write_text(yaml.safe_dump(settings))
        options = (config / "jvm.options").read_text().replace("logs/gc.log", f"{directory}/gc.log")
        (config / "jvm.options").write_text(options)
        (prefix / "libexec/opensearch/plugins").mkdir(exist_ok=True)  # the package leaves out empty folders
        command = [prefix / "bin/opensearch"]
        if os.geteuid() == 0:  # it does not run as root
            directory.parent.chmod(0o755)
            for path in (directory, *directory.rglob("*")):
                shutil.chown(path, "nobody")
            command = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", *command]
        env = {
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
            "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_TMPDIR": str(directory),
        }
        super().__init__(command, directory, env)

    def wait_until(self, condition, timeout=400, pause=0.5):
        return super().wait_until(condition, timeout, pause)

    def is_ready(self):
        return self.answers(f"{self.url}/_cluster/health")

    def call(self, method, path, **body):
        answer = self.http.request(method, f"{self.url}/{path}?format=json", **body)
        if answer.is_error:
            raise RuntimeError(answer.text)
        return answer.json()

    def prepare(self):
        """As docs/forwarding.md tells operators to."""
        for kind, name in (("_ingest/pipeline", "pipeline"), ("_index_template", "template")):
            body = (CONFIGS / "opensearch" / f"{name}.yaml").read_bytes()
            self.call("PUT", f"{kind}/agentspoor", content=body, headers={"content-type": "application/yaml"})

    def search(self, indices, query=None):
        self.call("POST", "_refresh")
        body = {"size": 10_000, "query": query or {"match_all": {}}}
        return [hit["_source"] for hit in self.call("POST", f"{indices}/_search", json=body)["hits"]["hits"]]

    def with_phrase(self, phrase):
        return self.search(f"{SPANS},{LOGS}", {"match_phrase": {"text": phrase}})


def awkward_requests(trace):
    """Each in every place that has attributes."""
    for name, attributes in AWKWARD.items():
        pairs = key_values(attributes)
        link = {"trace_id": bytes.fromhex(trace.id), "span_id": trace.root_id, "attributes": pairs}
        span = trace.span(name, attributes, events=[{"name": "note", "attributes": pairs}], links=[link])
        sent = request(span, resource=attributes)
        sent.resource_spans[0].scope_spans[0].scope.attributes.extend(pairs)
        yield sent


def searches(engine, trace, spans):
    """What each finds, and what it should find."""

    def count(query):
        return len(engine.search(SPANS, query))

    def having(key, value):
        return sum(span["attributes"].get(key) == value for span in spans)

    yield "trace id", count({"term": {"traceId": trace.id}}), len(AWKWARD)
    yield "span name", count({"term": {"name": "a deep key"}}), 1
    yield "time", count({"range": {"startTime": {"gte": "2020-01-01"}}}), len(spans)
    for key, value in (("gen_ai.operation.name", "execute_tool"), ("app.answer", 7), ("llm.prompt", "short")):
        yield f"{key}={value}", count({"term": {"labels": f"{key}={value}"}}), having(key, value) or None
    arrived = {span["name"]: span["attributes"] for span in spans if span["traceId"] == trace.id}
    for name in AWKWARD.keys() - {"bytes and no value"}:  # JSON has no bytes
        yield f"whole: {name}", arrived[name].items() >= AWKWARD[name].items(), True
    yield "the end of a flattened history", len(engine.with_phrase("turn 1499")), 1


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prefix", type=Path, help="a conda environment with OpenSearch")
    parser.add_argument("collector", type=Path)
    parser.add_argument("captures", type=Path)
    parser.add_argument("--bare", action="store_true", help="without the index template: count the loss")
    arguments = parser.parse_args()
    config, trace = yaml.safe_load((CONFIGS / "agentspoor" / "collector.yaml").read_text()), Trace()
    with TemporaryDirectory() as name, OpenSearch(arguments.prefix.resolve(), Path(name, "engine")) as engine:
        print("OpenSearch", engine.call("GET", "")["version"]["number"])
        if not arguments.bare:
            engine.prepare()
        env = {"OPENSEARCH_URL": engine.url, "OPENSEARCH_AUTH": b64encode(b"user:password").decode()}
        with (
            ShippedCollector(arguments.collector, "opensearch.yaml", Path(name, "peer"), **env) as collector,
            Product(name, config, {"COLLECTOR_URL": f"http://{collector.grpc_endpoint}"}) as product,
        ):
            captures.send_all(arguments.captures, product.http, product.http_endpoint)
            for sent in awkward_requests(trace):
                product.send(sent)
            stored, metrics = product.forwarded_spans(), product.metrics()
            (received,) = product.sql("SELECT count() AS n FROM logs")
        spans, logs = engine.search(SPANS), engine.search(LOGS)
        missing = stored - {(span["traceId"], span["spanId"]) for span in spans}
        awkward = sum(trace_id == trace.id for trace_id, _ in missing)
        dropped = metrics.total("agentspoor_forward_dropped_total")
        print(f"{len(stored)} spans stored, {len(spans)} in OpenSearch, {len(missing)} missing", end=" ")
        print(f"({awkward} of the {len(AWKWARD)} awkward ones)")
        print(f"{received['n']} log records stored, {len(logs)} in OpenSearch")
        print(f"{dropped:.0f} spans and log records in requests that were refused")
        if missing or dropped or len(spans) != len(stored) or len(logs) != int(received["n"]) or not logs:
            sys.exit("\n".join(sorted(set(re.findall(r'reason\W+([^"\\]{1,120})', collector.log)))))
        sensitive = captures.sensitive_values(arguments.captures)
        needed = captures.values_that_must_survive(arguments.captures)
        text = json.dumps([spans, logs], ensure_ascii=False)
        leaked = {*captures.found_in(text, sensitive), *filter(engine.with_phrase, sensitive)}
        lost = needed - set(filter(engine.with_phrase, captures.found_in(text, needed)))
        wrong = [search for search in searches(engine, trace, spans) if search[1] != search[2]]
        in_logs = engine.search(LOGS, {"multi_match": {"query": min(needed), "type": "phrase"}})
    print(f"{len(leaked)} of {len(sensitive)} sensitive values in a document or found by search", *leaked)
    print(f"{len(lost)} of {len(needed)} values that must survive are not found by search", *lost)
    print(f"{len(in_logs)} log records found by their text; {len(wrong)} other searches are wrong", *wrong)
    sys.exit(bool(leaked or lost or wrong or not in_logs))


if __name__ == "__main__":
    main()
