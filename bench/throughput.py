"""Sends the same requests to agentspoor and to the OpenTelemetry Collector with redaction."""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import yaml
from rich.console import Console
from rich.table import Table

from bench import log_workloads, replay
from bench.measure import Load, measure_collector, measure_product
from bench.otlp import TRANSPORTS, encode
from bench.workloads import WORKLOADS

TOOLS = Path(os.environ.get("AGENTSPOOR_TOOLS", Path(__file__).parent.parent / ".tools" / "bin"))
HOUR = 3_600_000 * replay.MILLISECOND


def main():
    options = _parse_arguments()
    runs = replay.read_runs(options.trajectories)
    load = load_of(runs, options.workload, options.transport, options.batch, options.copies, options.senders)
    figures = {}
    with tempfile.TemporaryDirectory() as directory:
        if options.only != "collector":
            figures["agentspoor"] = measure_product(Path(directory, "product"), options.config, load)
        if options.only != "agentspoor":
            figures["collector"] = measure_collector(TOOLS / "otelcol", Path(directory, "collector"), load)
    report = {
        "workload": options.workload,
        "transport": options.transport,
        "batch": options.batch,
        "spans": load.measured_spans,
        "wire_bytes_per_span": round(sum(map(len, load.measured)) / load.measured_spans),
    }
    if not options.only:
        ours, theirs = (figures[name]["spans_per_cpu_second"] for name in ("agentspoor", "collector"))
        report["ratio"] = round(ours / theirs, 2)
    if options.json:
        print(json.dumps(report | figures))
    else:
        _print_table(report, figures)


def _parse_arguments():
    parser = argparse.ArgumentParser(
        "python -m bench.throughput",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("trajectories", type=Path, help="recorded runs, as JSON Lines: see docs/benchmark.md")
    workloads = [*WORKLOADS, *log_workloads.WORKLOADS]
    add("--workload", choices=workloads, default="histories", help="what to make of the runs")
    add("--transport", choices=TRANSPORTS, default="grpc", help="gRPC, or HTTP with protobuf or JSON")
    add("--batch", type=_positive, default=512, help="spans in a request")
    add("--copies", type=_positive, default=20, help="measured copies of the runs, each with its own content")
    add("--senders", type=_positive, default=1, help="requests in flight")
    add("--config", type=yaml.safe_load, default="{}", help="YAML to lay over agentspoor's defaults")
    add("--only", choices=("agentspoor", "collector"), help="measure one of the two")
    add("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    if not options.trajectories.is_file():
        parser.error(f"{options.trajectories} is not a file")
    if options.only != "agentspoor" and not (TOOLS / "otelcol").exists():
        parser.error(f"there is no otelcol in {TOOLS}: .ci/install-tools builds it")
    return options


def _positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def load_of(runs, workload, transport, batch, copies, senders=1):
    start = time.time_ns() - HOUR
    if workload in log_workloads.WORKLOADS:
        signal, make, requests = "logs", log_workloads.WORKLOADS[workload], log_workloads.requests
    else:
        signal, make, requests = "traces", WORKLOADS[workload], replay.requests

    def encoded(numbers):
        items = list(make(runs, numbers, start))
        return [encode(request, transport) for request in requests(items, batch)], len(items)

    return Load(transport, senders, *encoded([0]), *encoded(range(1, copies + 1)), signal)


def _print_table(report, figures):
    table = Table("", *figures)
    for row in next(iter(figures.values())):
        cells = (f"{column[row]:,.1f}" if row in column else "" for column in figures.values())
        table.add_row(row.replace("_", " "), *cells)
    Console().print(table)
    for name, value in report.items():
        print(f"{name.replace('_', ' ')}: {value}")


if __name__ == "__main__":
    main()
