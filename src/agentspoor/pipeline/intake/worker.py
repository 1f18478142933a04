"""The worker process: the only place where requests are read, and only in memory."""

import gc
import logging
import pickle
import signal
import socket
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, starmap

from agentspoor.pipeline.allocator import reuse_freed_memory
from agentspoor.pipeline.audit.bodies import read_events
from agentspoor.pipeline.batch import Batch, pack
from agentspoor.pipeline.config import Config
from agentspoor.pipeline.errors import UserError, without_content
from agentspoor.pipeline.intake.custom import load_processors, load_redactor
from agentspoor.pipeline.intake.feedback import FeedbackReader
from agentspoor.pipeline.intake.messages import Receipt, Request, Result
from agentspoor.pipeline.keys import Keys
from agentspoor.pipeline.logs import Throttled, configure_logging
from agentspoor.pipeline.otlp import Signal, decode, decompress
from agentspoor.pipeline.otlp.decoded import EVERYTHING, Decoded, Share
from agentspoor.pipeline.pieces import Cutter
from agentspoor.pipeline.refusal import Refusal
from agentspoor.pipeline.vault.sealing import Sealer
from agentspoor.processors.audit.from_spans import SpanEvents
from agentspoor.processors.audit.impersonal import kept_id
from agentspoor.processors.audit.reading import EventReader
from agentspoor.processors.chain import Chain
from agentspoor.processors.dialects.values import MAX_LABEL_LENGTH
from agentspoor.processors.excerpts import excerpts_of, mentions_of
from agentspoor.processors.inspect.inspector import Inspector
from agentspoor.processors.log_chain import LogChain
from agentspoor.processors.model import Facts, Span, Verdict
from agentspoor.processors.normalize import has_unknown_outcome
from agentspoor.processors.redaction.schemas import Mark
from agentspoor.processors.validity import InvalidSpan
from agentspoor.processors.verdicts import verdicts_in_logs, verdicts_in_spans

_BATCH_BYTES = 16 * 2**20
_NO_METRICS = "agentspoor keeps no metrics: set OTEL_METRICS_EXPORTER=none, or send them elsewhere"

_trouble = Throttled(logging.getLogger("agentspoor.worker"))


class Worker:
    def __init__(self, config: Config, keys: Keys, share: Share = EVERYTHING) -> None:
        self._share = share
        self._identity_key = keys.identity
        self._max_size = config.receivers.max_request_size
        self._verdicts = config.processors.verdicts
        self._redactor = load_redactor(config.processors.redact, keys.pseudonym, config.folder)
        self._sealer = Sealer(config, keys)
        self._audit = EventReader(config.processors.audit, keys.identity, self._redactor, self._sealer.offer)
        self._span_events = SpanEvents(self._audit)
        self._chain = Chain(
            load_processors(config.processors.custom, config.folder),
            Inspector(keys.identity, config.processors.detect, self._redactor.redact_text),
            self._redactor,
            config.processors.tasks,
            config.processors.cost,
            self._span_events,
            on_error=_warn_of_drop,
        )
        self._cutter = Cutter()
        self._log_chain = LogChain(self._chain, keys.identity)
        conversation_keys = config.processors.tasks.conversation_attributes
        self._feedback = FeedbackReader(
            self._log_chain, conversation_keys, config.processors.redact, keys.identity
        )

    def handle(
        self, requests: list[Request], now: int | None = None, marks: frozenset[Mark] | None = None
    ) -> Result:
        """Small requests share a batch, so that they compress well and cost one write.

        Verdicts and audit events are timed from `now` in the order of sending, whichever worker takes them.
        """
        if marks is not None:
            self._redactor.use_marks(marks)
        known_marks = self._redactor.marks
        clock = count(now or time.time_ns())
        result = Result()
        batch, size = Batch(0), 0
        for request in requests:
            if request.signal == "metrics" and not self._share.holds(""):
                result.answers.append(Receipt())
                continue
            try:
                if request.signal == "feedback":
                    batch.verdicts += self._feedback.read(request.body, clock, self._share)
                    result.answers.append(Receipt())
                    continue
                if request.signal == "audit" or request.signal == "own_audit":
                    result.answers.append(self._read_audit(request, clock, batch, result))
                    continue
                decoded = decode(
                    request.body,
                    request.encoding,
                    request.compression,
                    self._max_size,
                    request.signal,
                    self._share,
                )
            except Refusal as refusal:
                result.answers.append(refusal)
                continue
            spans, logs = len(batch.spans), len(batch.logs)
            receipt = self._process(request.signal, decoded, batch, result)
            if request.imported:
                receipt = receipt._replace(accepted=len(batch.spans) - spans + len(batch.logs) - logs)
                for _, facts in batch.spans[spans:]:
                    facts.imported = True
            result.answers.append(receipt)
            size += decoded.size
            if size >= _BATCH_BYTES:
                self._finish(batch, result)
                batch, size = Batch(0), 0
        self._finish(batch, result)
        result.redactions.update(self._redactor.take_counts())
        if self._redactor.marks is not known_marks:
            result.new_marks += self._redactor.marks - known_marks
            result.marks_to_store += self._storable(result.new_marks)
        return result

    def _storable(self, marks: list[Mark]) -> Iterator[Mark]:
        """A field, or the `name` around a schema, may name a person. With no tool, a mark holds for all."""
        for mark in marks:
            if not self._redactor.find(mark.path):
                is_safe = len(mark.tool) <= MAX_LABEL_LENGTH and not self._redactor.find(mark.tool)
                yield mark if is_safe else mark.for_all_tools()

    def _read_audit(self, request: Request, clock: Iterator[int], batch: Batch, result: Result) -> Receipt:
        body = decompress(request.body, request.compression, self._max_size)
        events = read_events(body, self._audit, clock, own=request.signal == "own_audit", share=self._share)
        batch.audit += events.accepted
        batch.evidence += self._sealer.take()
        result.audit_rejected += events.rejected
        return Receipt(events.rejected, events.first_problem, len(events.accepted))

    def _process(self, signal: Signal, decoded: Decoded, batch: Batch, result: Result) -> Receipt:
        if signal == "metrics":
            result.metric_points += decoded.metric_points
            return Receipt(decoded.metric_points, _NO_METRICS)
        dropped = Counter(invalid=decoded.rejected)
        spans: list[tuple[Span, Facts]] = []
        if signal == "logs":
            records = self._log_chain.process(decoded.logs, dropped)
            batch.logs += [(record, facts.service) for record, facts in records]
            verdicts = verdicts_in_logs(records, self._verdicts)
            result.redactions.update(self._redactor.take_counts())
            batch.notes += self._log_chain.notes(decoded.logs, {record.record_id for record, _ in records})
            self._redactor.take_counts()  # the same values again
            result.logs_received += len(decoded.logs) + decoded.rejected
            result.logs_dropped += dropped
        else:
            spans = self._chain.process(decoded.spans, dropped)
            batch.spans += spans
            verdicts = verdicts_in_spans(spans, self._verdicts)
            result.received += len(decoded.spans) + decoded.rejected
            result.dropped += dropped
            result.unknown_outcomes += sum(starmap(has_unknown_outcome, spans))
        batch.verdicts += verdicts
        labelled: list[Facts | Verdict] = [*(facts for _, facts in spans), *verdicts]
        for about in labelled:
            if "[" in about.conversation_id:  # saves a call for each span
                about.conversation_id = kept_id(self._identity_key, about.conversation_id)
        events, rejected = self._span_events.take()
        batch.audit += events
        batch.evidence += self._sealer.take()
        result.audit_rejected += rejected
        return _receipt(dropped, decoded.first_problem)

    def _finish(self, batch: Batch, result: Result) -> None:
        if batch.spans or batch.logs or batch.verdicts or batch.audit:
            spans, records = [span for span, _ in batch.spans], [record for record, _ in batch.logs]
            try:
                batch.excerpts = excerpts_of(batch.spans, records, batch.notes)
            except Exception as error:  # the spans matter more
                _trouble.warn(f"some tasks cannot be found by their text: {without_content(error)}")
            batch.excerpts += mentions_of(spans, batch.cut(self._cutter).texts_by_trace(spans), records)
            batch.received_at = time.time_ns()
            result.batches.append(pack(batch))


def _warn_of_drop(error: Exception) -> None:
    _trouble.warn(
        f"a span was dropped: {error if isinstance(error, InvalidSpan) else without_content(error)}"
    )


def _receipt(dropped: Counter[str], first_problem: str) -> Receipt:
    rejected = dropped["invalid"] + dropped["processor_error"]
    return Receipt(rejected, first_problem or "a processor failed on the span") if rejected else Receipt()


def _serve(channel: socket.socket) -> None:
    incoming = channel.makefile("rb")
    config, keys, share = pickle.load(incoming)
    configure_logging(config.log.threshold, config.log.format)
    try:
        worker = Worker(config, keys, share)
    except UserError as error:
        channel.sendall(pickle.dumps(error))
        return
    channel.sendall(pickle.dumps(None))
    gc.freeze()
    gc.set_threshold(200_000, 50)
    while True:
        channel.sendall(pickle.dumps(worker.handle(*pickle.load(incoming))))


def main() -> None:
    # A signal to the whole process group must not stop the drain. The worker ends when its channel does.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    configure_logging()
    reuse_freed_memory()
    sys.excepthook = lambda _, error, __: _trouble.warn(f"the worker failed: {without_content(error)}")
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError):
        _serve(socket.socket(fileno=int(sys.argv[1])))


if __name__ == "__main__":
    main()
