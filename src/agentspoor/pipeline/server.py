"""Opens the ports of the pipeline, and closes them first so that it drains."""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp

from agentspoor.pipeline.allocator import give_back_memory, reuse_freed_memory
from agentspoor.pipeline.chores import repeating
from agentspoor.pipeline.comparing import load_statistics
from agentspoor.pipeline.config import Config
from agentspoor.pipeline.connections import KEEP_ALIVE_SECONDS, allow_many_connections, limited_protocol
from agentspoor.pipeline.control import Instance, Parts, control_app, control_socket
from agentspoor.pipeline.core import forbid_core_dumps, running_core
from agentspoor.pipeline.data_dir import own_data_dir
from agentspoor.pipeline.exporters.waiting import wait_at_most
from agentspoor.pipeline.gate.gate import Gate, serving
from agentspoor.pipeline.keys import Keys
from agentspoor.pipeline.kpi_gauges import KpiGauges
from agentspoor.pipeline.listeners import Listener, listener
from agentspoor.pipeline.receivers.grpc import grpc_receiver
from agentspoor.pipeline.receivers.http import http_receiver
from agentspoor.pipeline.storage.store import Store
from agentspoor.pipeline.tls import TlsFiles
from agentspoor.pipeline.tokens.callers import Callers
from agentspoor.pipeline.vault.vault import Vault
from agentspoor.pipeline.web.app import web_app
from agentspoor.pipeline.web.ports import for_monitors, without_metrics
from agentspoor.pipeline.web.rendering import compile_templates

_GRACE_SECONDS = 5
_TRIM_SECONDS = 30
_COPY_SECONDS = 3
# A call to the gate lets go of the interpreter lock some twenty times, and each time waits this long for a
# busy recorder. Python's default is 5 ms.
_SWITCH_SECONDS = 0.0001


class Running(NamedTuple):
    grpc: Listener
    http: Listener
    web: Listener
    metrics: Listener  # `web`, unless they have their own port
    keys: Keys
    store: Store
    recording: asyncio.Task[None]  # ends early only by a fault, which must stop the pipeline
    parts: Parts


@asynccontextmanager
async def pipeline(config: Config, may_alter: bool = False) -> AsyncIterator[Running]:
    forbid_core_dumps()
    allow_many_connections()
    reuse_freed_memory()
    # chDB takes it if it is there, for results in formats that nothing here asks for: 30 MiB with NumPy.
    sys.modules.setdefault("pyarrow", None)  # type: ignore[arg-type]
    sys.setswitchinterval(_SWITCH_SECONDS)
    async with AsyncExitStack() as stack:
        enter = stack.enter_context
        enter(own_data_dir(config.data_dir))
        ports = {section: listener(config, section) for section in config.listeners}
        grpc = ports.pop("receivers.grpc")
        sockets = {section: enter(port.listen()) for section, port in ports.items()}
        ports = {section: port.at(sockets[section].getsockname()[1]) for section, port in ports.items()}
        commands_socket = enter(control_socket(config.data_dir))
        core = await stack.enter_async_context(running_core(config, ports["web"].url, may_alter=may_alter))
        keys, metrics, intake, store, recorder, recording, parts, state, keeper, marks = core
        if watch := store.writer.watch:  # the store is embedded
            enter(store.reader.quick_tasks.kept(lambda: watch.failures))
        metrics.registry.register(enter(closing(KpiGauges(config, store.reader, metrics))))
        callers = Callers(state, keys.admin_token)
        grpc_server, grpc = grpc_receiver(config.receivers.grpc, grpc, intake, callers)
        await grpc_server.start()
        stack.push_async_callback(grpc_server.stop, _GRACE_SECONDS)
        takers, is_erased = [keeper.take_payload], keeper.tombstones.covers
        rules = Gate(config, keys, state, takers, is_erased=is_erased, marks=lambda: marks.known)
        gate = await stack.enter_async_context(serving(rules))
        vault = Vault(config, state)
        for_pages = Instance(config, store._replace(audit=enter(closing(store.audit.twin()))))
        web = web_app(
            config,
            keys,
            store.reader.for_pages(),
            metrics,
            lambda: recorder.storage_is_up,
            recorder.pace.hurry,
            intake,
            callers,
            state,
            gate,
            vault,
            for_pages,
        )
        apps: dict[str, ASGIApp] = {
            "receivers.http": http_receiver(config.receivers.http, intake, callers),
            "web": without_metrics(web) if "metrics" in ports else web,
            "metrics": for_monitors(web),
        }
        served = [(sockets[section], apps[section], port.tls) for section, port in ports.items()]
        served.append((commands_socket, control_app(parts), None))
        if store.reader.quick_tasks.is_large:  # its first pages would be slow
            await asyncio.to_thread(compile_templates)
            await asyncio.to_thread(load_statistics)
            await asyncio.to_thread(store.reader.quick_tasks.wait_for_copy, _COPY_SECONDS)
        await stack.enter_async_context(serving_apps(served, metrics.count_cut_off))
        give_back_memory()
        stack.enter_context(repeating(give_back_memory, _TRIM_SECONDS, "memory was not given back"))
        scraped = ports.get("metrics", ports["web"])
        yield Running(grpc, ports["receivers.http"], ports["web"], scraped, keys, store, recording, parts)


class _Server(uvicorn.Server):
    def __init__(self, settings: uvicorn.Config) -> None:
        super().__init__(settings)
        self._stopping = asyncio.Event()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the pipeline handles them, once for all listeners

    async def main_loop(self) -> None:
        """Uvicorn's own wakes ten times a second. A tick renews the Date header."""
        while not await self.on_tick(0):
            await wait_at_most(self._stopping, 1)

    def stop(self) -> None:
        self.should_exit = True
        self._stopping.set()


@asynccontextmanager
async def serving_apps(
    apps: list[tuple[socket.socket, ASGIApp, TlsFiles | None]],
    on_cut_off: Callable[[str], None] = lambda _: None,
) -> AsyncIterator[None]:
    servers, tasks = [], []
    for bound, app, tls in apps:
        settings = uvicorn.Config(
            app,
            http=limited_protocol(on_cut_off),
            ssl_context_factory=tls.listening_context if tls else None,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        servers.append(_Server(settings))
        tasks.append(asyncio.create_task(servers[-1].serve([bound])))
    try:
        yield
    finally:
        for server in servers:
            server.stop()
        await asyncio.gather(*tasks)
