"""Measures one server under one load."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc
import httpx

from bench.peers import REDACTION, Collector
from bench.process import wait_until
from bench.product import Product

IDLE_SHARE_OF_A_CORE = 0.05


@dataclass(frozen=True)
class Load:
    """Encoded requests. The warm-up and the measured part hold different conversations."""

    transport: str
    senders: int
    warm_up: list[bytes]
    warm_up_spans: int
    measured: list[bytes]
    measured_spans: int
    signal: str = "traces"  # with logs, each record counts as a span


def measure_collector(program, directory, load):
    with Collector(program, directory, REDACTION, {"nop": {}}) as collector:
        return _steady_state(collector, load, wait_done=lambda: None)


def measure_product(directory, config, load):
    spans = load.warm_up_spans + load.measured_spans
    with Product(directory, config) as product:
        figures = _steady_state(product, load, wait_done=lambda: product.wait_tasks_closed(timeout=600))
        table = "logs" if load.signal == "logs" else "spans"
        (stored,) = product.sql(f"SELECT count() AS spans FROM {table}")
        if stored["spans"] != spans:
            raise RuntimeError(f"sent {spans} spans, but {stored['spans']} are stored\n{product.log}")
        (tables,) = product.sql("SELECT sum(bytes_on_disk) AS bytes FROM system.parts WHERE active")
        product.stop()
    data_dir_bytes = sum(path.stat().st_size for path in product.data_dir.rglob("*") if path.is_file())
    return figures | {
        "table_bytes_per_span": tables["bytes"] / spans,
        "data_dir_bytes_per_span": data_dir_bytes / spans,
    }


def _steady_state(server, load, wait_done):
    _send_all(server, load.warm_up, load)
    wait_done()
    wait_idle(server)
    cpu_before, began = server.cpu_seconds(), time.monotonic()
    _send_all(server, load.measured, load)
    wait_done()
    seconds = time.monotonic() - began
    memory = sum(process.memory_info().rss for process in server.tree())
    wait_idle(server)
    cpu_seconds = server.cpu_seconds() - cpu_before
    return {
        "spans_per_cpu_second": load.measured_spans / cpu_seconds,
        "cpu_microseconds_per_span": 1e6 * cpu_seconds / load.measured_spans,
        "spans_per_second": load.measured_spans / seconds,
        "memory_mib": memory / 2**20,
        "seconds_to_ready": server.seconds_to_ready,
    }


def _send_all(server, bodies, load):
    def deliver(body):
        wait_until(lambda: _accepted(server, body, load), timeout=120)

    with ThreadPoolExecutor(load.senders) as senders:
        list(senders.map(deliver, bodies))


def _accepted(server, body, load):
    """False if the server asks the sender to come back later."""
    try:
        server.send(body, load.transport, load.signal)
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.UNAVAILABLE:
            raise
        return False
    except httpx.HTTPStatusError as error:
        if error.response.status_code not in (429, 503):
            raise
        return False
    return True


def wait_idle(server):
    """Waits out work in the background, such as merges and garbage collection, so that it is counted."""

    def idle_for_a_second():
        before = server.cpu_seconds()
        time.sleep(1)
        return server.cpu_seconds() - before < IDLE_SHARE_OF_A_CORE

    server.wait_until(idle_for_a_second, timeout=120)
