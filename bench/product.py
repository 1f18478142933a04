"""Runs the real `agentspoor serve`, for tests and benchmarks.

with Product(directory, {"processors": {"tasks": {"idle_timeout": "1s"}}}) as product:
    product.send(request)  # or send(request, "http"), send(request, "json")
    product.wait_tasks_closed()
    product.sql("SELECT outcome FROM tasks")  # [{"outcome": "success"}]
    product.metrics().total("agentspoor_tasks_total", outcome="success")
    product.kill()  # or stop()
    product.start()
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import msgspec
import yaml

from bench.metrics import Metrics
from bench.otlp import OtlpServer
from bench.process import PATIENCE, free_endpoint

COMMAND = [sys.executable, "-m", "agentspoor"]
_RUN_SQL = "http://agentspoor/agentspoor.pipeline.storage.reader:run_sql"


class Product(OtlpServer):
    """The product on free loopback ports. Its config, log and data go in `directory`."""

    def __init__(self, directory, config=None, env=None):
        self.config_path = Path(directory) / "config.yaml"
        self.data_dir = Path(directory) / "data"
        super().__init__([*COMMAND, "serve", "--config", self.config_path], directory, env)
        self.web_endpoint = free_endpoint()
        self.web_url = f"http://{self.web_endpoint}"
        self.configure(config or {})

    def configure(self, config):
        """Writes the config for the next start: `config` laid over the ports and the data_dir."""
        base = {
            "data_dir": str(self.data_dir),
            "receivers": {"grpc": {"endpoint": self.grpc_endpoint}, "http": {"endpoint": self.http_endpoint}},
            "web": {"endpoint": self.web_endpoint},
        }
        self.config_path.write_text(yaml.safe_dump(_merged(base, config)))

    def is_ready(self):
        return self.answers(f"{self.web_url}/healthz")

    def run(self, *arguments, input="", timeout=120):
        """Runs another subcommand with the same config and returns the CompletedProcess."""
        command = [*COMMAND, *arguments, "--config", self.config_path]
        return subprocess.run(
            command, input=input, env=self.env, capture_output=True, text=True, timeout=timeout
        )

    def sql(self, query):
        """The rows of a query, as dicts. Works whether or not the server runs."""
        return [
            json.loads(line) for line in (self._ask_server(query) or self._run_sql(query)).split("\n") if line
        ]

    def _ask_server(self, query):
        """As the command does, without the second that a process takes to start."""
        transport = httpx.HTTPTransport(uds=str(self.data_dir / "control.sock"), verify=False)
        with (
            suppress(httpx.HTTPError, OSError),
            httpx.Client(transport=transport, timeout=120, trust_env=False) as client,
        ):
            answer = client.post(_RUN_SQL, content=msgspec.msgpack.encode({"query": query}))
            return msgspec.msgpack.decode(answer.raise_for_status().content).decode() + "\n"
        return None

    def _run_sql(self, query):
        result = self.run("sql", query, "--format", "json")
        if result.returncode:
            raise RuntimeError(f"agentspoor sql exited with status {result.returncode}\n{result.stderr}")
        return result.stdout

    def metrics(self, *names):
        answer = self.http.get(f"{self.web_url}/metrics", params={"name[]": names})
        return Metrics(answer.raise_for_status().text)

    def metrics_with_kpis(self):
        """A scrape leaves the KPI gauges out if their query is slow, and the next may get that old answer."""

        def whole():
            return "# TYPE agentspoor_kpi_sample_size" in (metrics := self.metrics()).text and metrics

        self.wait_until(whole)
        return self.wait_until(whole)

    def wait_stored(self, timeout=PATIENCE):
        """Returns once all that was acknowledged is stored."""
        self._wait_for_zero("agentspoor_audit_outbox", timeout)
        self._wait_for_zero("agentspoor_spool_batches", timeout)

    def wait_tasks_closed(self, timeout=PATIENCE):
        """Returns once, besides, all tasks are closed and stored."""
        self.wait_stored(timeout)
        self._wait_for_zero("agentspoor_tasks_open", timeout)

    def wait_settled(self):
        """Returns once all is stored, and no audit rule is due in the next minute."""
        self.wait_stored()
        due_soon = f"review_at BETWEEN 1 AND {time.time_ns() + 60 * 10**9}"
        self.wait_until(lambda: not self.sql(f"SELECT action_id FROM action_rows FINAL WHERE {due_soon}"))

    def forwarded_spans(self):
        """The trace and span ids of all that is stored, once nothing waits for a destination."""
        self.wait_stored()
        self._wait_for_zero("agentspoor_spool_kept_bytes", PATIENCE)
        return {(row["trace_id"], row["span_id"]) for row in self.sql("SELECT trace_id, span_id FROM spans")}

    def _wait_for_zero(self, gauge, timeout):
        self.wait_until(lambda: self.metrics(gauge).value(gauge) == 0, timeout)


def _merged(base, extra):
    if not (isinstance(base, dict) and isinstance(extra, dict)):
        return extra
    return base | {key: _merged(base.get(key), value) for key, value in extra.items()}
