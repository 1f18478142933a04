"""Forwards the captures to a real Phoenix, and looks for their sensitive values in what it stored.

python -m venv ../phoenix && ../phoenix/bin/pip install arize-phoenix "opentelemetry-sdk<1.45"
python -m bench.phoenix ../phoenix/bin/python CAPTURES
"""

import argparse
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from bench import captures
from bench.peers import CONFIGS
from bench.process import Server, free_endpoint
from bench.product import Product

EXAMPLE = CONFIGS / "agentspoor" / "phoenix.yaml"
# Phoenix has no setting that keeps its gRPC port on loopback, so that one listener is switched off.
SERVE = """
from phoenix.server.grpc_server import GrpcServer
from phoenix.server.main import main
GrpcServer._disabled = property(lambda _: True, lambda *_: None)
main()
"""


class Phoenix(Server):
    def __init__(self, python, directory):
        self.url = f"http://{free_endpoint()}"
        env = {
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": self.url.rpartition(":")[2],
            "PHOENIX_WORKING_DIR": str(directory),
            "PHOENIX_TELEMETRY_ENABLED": "false",
            "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
            "PYTHONPATH": "",
        }
        super().__init__([python, "-P", "-c", SERVE, "serve"], directory, env)

    def wait_until(self, condition, timeout=400, pause=0.5):
        return super().wait_until(condition, timeout, pause)

    def is_ready(self):
        return self.answers(f"{self.url}/healthz")

    def spans(self):
        """As its API gives them."""
        spans = []
        for project in self._all("/v1/projects"):
            spans += self._all(f"/v1/projects/{project['id']}/spans")
        return spans

    def count_spans(self):
        with closing(sqlite3.connect(self.directory / "phoenix.db")) as db:
            return db.execute("SELECT count(*) FROM spans").fetchone()[0]

    def dump(self):
        with closing(sqlite3.connect(self.directory / "phoenix.db")) as db:
            return "\n".join(db.iterdump())

    def _all(self, path, **cursor):
        page = self.http.get(self.url + path, params={"limit": 500} | cursor).raise_for_status().json()
        return page["data"] + (self._all(path, cursor=page["next_cursor"]) if page["next_cursor"] else [])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", help="that of an environment with Phoenix")
    parser.add_argument("captures", type=Path)
    arguments = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        Phoenix(arguments.python, Path(folder, "phoenix")) as phoenix,
        Product(folder, yaml.safe_load(EXAMPLE.read_text()), {"PHOENIX_URL": phoenix.url}) as product,
    ):
        captures.send_all(arguments.captures, product.http, product.http_endpoint)
        stored = product.forwarded_spans()
        phoenix.wait_until(lambda: len(phoenix.spans()) >= len(stored), timeout=120)
        spans = phoenix.spans()
        text = json.dumps(spans, ensure_ascii=False) + phoenix.dump()
    values = captures.sensitive_values(arguments.captures)
    missing = stored - {(span["context"]["trace_id"], span["context"]["span_id"]) for span in spans}
    leaked = captures.found_in(text, values)
    print(f"{len(stored)} spans stored, {len(spans)} in Phoenix, {len(missing)} missing")
    print(f"{sum(span['span_kind'] == 'LLM' for span in spans)} that Phoenix knows as model calls")
    print(f"{sum('[EMAIL:' in json.dumps(span) for span in spans)} with the pseudonym of an e-mail address")
    print(f"{len(leaked)} of {len(values)} sensitive values in its API or its database", *leaked)
    sys.exit(bool(missing or leaked or not stored))


if __name__ == "__main__":
    main()
