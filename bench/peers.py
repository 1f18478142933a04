"""The real programs that run beside the product. `.ci/install-tools` installs them."""

from pathlib import Path

import yaml

from bench.otlp import OtlpServer
from bench.process import Server, free_endpoint

CONFIGS = Path(__file__).parent.parent / "deploy" / "collector"
MAX_REQUEST_MIB = 64
PATTERNS = (Path(__file__).parent / "collector" / "patterns.txt").read_text().splitlines()
REDACTION = {"redaction": {"allow_all_keys": True, "blocked_values": PATTERNS, "summary": "silent"}}


class Collector(OtlpServer):
    """The OpenTelemetry Collector, for traces and logs: OTLP in, then these processors and exporters."""

    def __init__(self, program, directory, processors, exporters):
        config_path = Path(directory) / "collector.yaml"
        super().__init__([program, "--config", config_path], directory)
        protocols = {
            "grpc": {"endpoint": self.grpc_endpoint, "max_recv_msg_size_mib": MAX_REQUEST_MIB},
            "http": {"endpoint": self.http_endpoint, "max_request_body_size": MAX_REQUEST_MIB << 20},
        }
        pipeline = {"receivers": ["otlp"], "processors": list(processors), "exporters": list(exporters)}
        config = {
            "receivers": {"otlp": {"protocols": protocols}},
            "processors": processors,
            "exporters": exporters,
            "service": {
                "pipelines": {"traces": pipeline, "logs": pipeline},
                "telemetry": {"metrics": {"level": "none"}},
            },
        }
        config_path.write_text(yaml.safe_dump(config))

    def is_ready(self):
        # The receiver starts last, and its HTTP server after its gRPC server. A GET is not allowed there.
        return self.answers(self.traces_url, status=405)


class ShippedCollector(OtlpServer):
    """The Collector with one of the configs in deploy/collector."""

    def __init__(self, program, name, directory, **env):
        quiet = directory / "quiet.yaml"  # else each wants port 8888
        super().__init__([program, "--config", CONFIGS / name, "--config", quiet], directory, env)
        quiet.write_text("service: {telemetry: {metrics: {level: none}}}")
        self.env |= {"COLLECTOR_GRPC": self.grpc_endpoint, "COLLECTOR_HTTP": self.http_endpoint}

    def is_ready(self):
        return "Everything is ready" in self.log


class _PrometheusProgram(Server):
    def __init__(self, program, directory, config, *flags):
        config_path = Path(directory) / "config.yaml"
        endpoint = free_endpoint()
        self.url = f"http://{endpoint}"
        command = [program, f"--config.file={config_path}", f"--web.listen-address={endpoint}", *flags]
        super().__init__(command, directory)
        config_path.write_text(yaml.safe_dump(config))

    def is_ready(self):
        return self.answers(f"{self.url}/-/ready")


class Prometheus(_PrometheusProgram):
    """Prometheus, scraping one `host:port`, or a list of them, every second."""

    def __init__(self, program, directory, target, rule_files=()):
        targets = [target] if isinstance(target, str) else target
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": [{"job_name": "agentspoor", "static_configs": [{"targets": targets}]}],
            "rule_files": [str(path) for path in rule_files],
        }
        flags = f"--storage.tsdb.path={directory}/data", "--enable-feature=exemplar-storage"
        super().__init__(program, directory, config, *flags)

    def query(self, expression):
        """The values of an instant query, one for each series."""
        answer = self.http.get(f"{self.url}/api/v1/query", params={"query": expression}).raise_for_status()
        return [float(series["value"][1]) for series in answer.json()["data"]["result"]]


class Alertmanager(_PrometheusProgram):
    """Alertmanager, alone, with a route that notifies nobody."""

    def __init__(self, program, directory):
        config = {"route": {"receiver": "none"}, "receivers": [{"name": "none"}]}
        flags = f"--storage.path={directory}/data", "--cluster.listen-address="
        super().__init__(program, directory, config, *flags)

    def alerts(self):
        """Those that are firing."""
        return self.http.get(f"{self.url}/api/v2/alerts").raise_for_status().json()
