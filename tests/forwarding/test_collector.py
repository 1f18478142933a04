"""The shipped configs, run: a real Collector, then agentspoor, then a real Collector."""

import json
import os
import subprocess

import pytest
import yaml

from agentspoor.pipeline.config import load_config
from bench import captures
from bench.peers import CONFIGS, ShippedCollector
from bench.product import Product
from tests.certificates import Authority
from tests.outside import program, sample

TOKEN = "a-token-for-the-collector"


class Shipped(ShippedCollector):
    def __init__(self, name, directory, **env):
        self.file = directory / "telemetry.jsonl"
        super().__init__(program("otelcol"), name, directory, COLLECTOR_FILE=str(self.file), **env)

    def written(self, signal, field):
        lines = map(json.loads, self.file.read_text().splitlines())
        groups = (group for line in lines for group in line.get(f"resource{signal}", ()))
        return [item for group in groups for scoped in group[f"scope{signal}"] for item in scoped[field]]


def test_the_captures_pass_through_whole_and_with_nothing_sensitive(tmp_path):
    folder, authority = sample("captures"), Authority(tmp_path)
    config = yaml.safe_load((CONFIGS / "agentspoor" / "collector.yaml").read_text())
    config["receivers"] = {"grpc": {"token": TOKEN, "tls": authority.issue("agentspoor")}}
    with (
        Shipped("behind.yaml", tmp_path / "all") as whole,
        Shipped("behind.yaml", tmp_path / "few") as labels,
    ):
        config["exporters"]["otlp"].append(
            {"endpoint": f"http://{labels.http_endpoint}", "fields": "no_content"}
        )
        with Product(tmp_path, config, {"COLLECTOR_URL": f"http://{whole.grpc_endpoint}"}) as product:
            env = {"AGENTSPOOR_OTLP": f"https://{product.grpc_endpoint}", "AGENTSPOOR_TOKEN": TOKEN}
            with Shipped(
                "before.yaml", tmp_path / "before", AGENTSPOOR_CA_FILE=str(authority.file), **env
            ) as before:
                captures.send_all(folder, before.http, before.http_endpoint)
                assert before.stop() == 0, before.log
            logs = product.metrics().total("agentspoor_logs_received_total")
            stored = sorted(span_id for _, span_id in product.forwarded_spans())
        assert whole.stop() == labels.stop() == 0

    sensitive = captures.sensitive_values(folder)
    assert len(sensitive) > 5 and len(stored) > 300 and logs > 30
    for collector in (whole, labels):
        assert sorted(span["spanId"] for span in collector.written("Spans", "spans")) == stored
        assert len(collector.written("Logs", "logRecords")) == logs
        assert captures.found_in(collector.file.read_text(), sensitive) == []
    for content in ("[EMAIL:", "[PERSON:", "ORD-", '\\"role\\"'):
        assert content in whole.file.read_text()
        assert content not in labels.file.read_text()
    assert "gen_ai.usage.input_tokens" in labels.file.read_text()


@pytest.mark.parametrize("name", ["before.yaml", "behind.yaml"])
def test_the_collector_accepts_its_config_with_only_what_has_no_default(name):
    env = os.environ | {"AGENTSPOOR_OTLP": "http://127.0.0.1:4317", "AGENTSPOOR_TOKEN": TOKEN}
    command = [program("otelcol"), "validate", "--config", CONFIGS / name]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["collector", "tempo", "langfuse", "phoenix"])
def test_agentspoor_accepts_its_config(name, monkeypatch):
    monkeypatch.setenv(f"{name.upper()}_URL", "https://127.0.0.1:9")
    monkeypatch.setenv("LANGFUSE_AUTH", "a2V5")
    (destination,) = load_config(CONFIGS / "agentspoor" / f"{name}.yaml").exporters.otlp
    assert (destination.name, destination.url.port) == (name, 9)
