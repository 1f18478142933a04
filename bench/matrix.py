"""Every workload through every transport, beside the Collector, as the table of docs/benchmark.md."""

import argparse
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path

from bench import replay
from bench.measure import measure_collector, measure_product
from bench.otlp import TRANSPORTS
from bench.throughput import TOOLS, load_of

# Enough for some seconds of CPU, by workload and batch size.
COPIES = {
    "histories": {512: 20, 1: 2},
    "flattened": {512: 10, 1: 1},
    "unique": {512: 6, 1: 4},
    "small": {512: 25, 1: 1},
}
COLLECTOR_BYTES = 48 * 2**20


def shortened(load, batch):
    """The Collector keeps no state, so the first requests give its rate."""
    requests = int(COLLECTOR_BYTES / sum(map(len, load.measured)) * len(load.measured))
    if requests >= len(load.measured):
        return load
    return replace(
        load, warm_up=load.warm_up[:1], measured=load.measured[:requests], measured_spans=requests * batch
    )


def row(runs, workload, transport, batch):
    load = load_of(runs, workload, transport, batch, COPIES[workload][batch])
    with tempfile.TemporaryDirectory() as directory:
        ours = measure_product(Path(directory, "product"), {}, load)
        theirs = measure_collector(TOOLS / "otelcol", Path(directory, "collector"), shortened(load, batch))
    rates = ours["spans_per_cpu_second"], theirs["spans_per_cpu_second"]
    figures = [f"{rate:,.0f}" for rate in rates] + [f"{rates[0] / rates[1]:.2f}"]
    return workload, transport, batch, *figures, f"{ours['table_bytes_per_span']:,.0f}"


def main():
    parser = argparse.ArgumentParser("python -m bench.matrix", description=__doc__)
    parser.add_argument("trajectories", type=Path, help="recorded runs, as JSON Lines: see docs/benchmark.md")
    parser.add_argument("--workloads", nargs="+", choices=COPIES, default=COPIES)
    parser.add_argument("--transports", nargs="+", choices=TRANSPORTS, default=TRANSPORTS)
    parser.add_argument("--batches", nargs="+", type=int, choices=(512, 1), default=(512, 1))
    options = parser.parse_args()
    runs = replay.read_runs(options.trajectories)
    print(
        "| Workload | Transport | Batch | agentspoor | Collector | Ratio | Bytes a span |\n"
        + "|---" * 7
        + "|"
    )
    for workload, batch, transport in product(options.workloads, options.batches, options.transports):
        print("|", " | ".join(map(str, row(runs, workload, transport, batch))), "|", flush=True)


if __name__ == "__main__":
    main()
