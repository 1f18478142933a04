"""The pipeline's logic without its sockets and its store, for tests that need many runs."""

from collections import Counter

from agentspoor.pipeline.batch import unpack
from agentspoor.pipeline.config import Config
from agentspoor.pipeline.intake.messages import Request
from agentspoor.pipeline.intake.worker import Worker
from agentspoor.pipeline.keys import Keys
from agentspoor.processors.model import SECOND
from agentspoor.processors.tasks.trace import StoredTrace
from agentspoor.processors.tasks.tracker import Tracker
from tests.spans import request

KEYS = Keys(b"pseudonym key for tests", b"identity key for tests", b"admin token for tests")


class InMemory:
    def __init__(self, **processors):
        config = Config.model_validate({"processors": processors})
        self._worker = Worker(config, KEYS)
        self.tracker = Tracker(config.processors.tasks, config.processors.detect, self._load)
        self._now = SECOND
        self.spans = []  # (Span, Facts), without repeats
        self.logs = []
        self.verdicts = []
        self.audit = []
        self.tasks = {}  # by trace id
        self.first_outcomes = []
        self.amounts = Counter()
        self.redactions = Counter()
        self.unknown_outcomes = 0
        self.reloads = []  # the trace ids of each
        self._findings = {}
        self._notes = []

    @property
    def findings(self):
        return list(self._findings.values())

    def send(self, *spans, **options):
        return self.post(request(*spans, **options).SerializeToString())

    def post(self, body, encoding="protobuf", compression="", signal="traces"):
        """Returns the Receipt or the Refusal."""
        result = self._worker.handle([Request(body, encoding, compression, signal)])
        for packed in result.batches:
            batch = unpack(packed.body)[0]
            spans = batch.spans
            self.logs += [record for record, _ in batch.logs]
            self.verdicts += batch.verdicts
            self.audit += batch.audit
            is_new = self.tracker.add([facts for _, facts in spans], self._now, batch.notes)
            self.spans += [pair for pair, new in zip(spans, is_new, strict=True) if new]
        self.redactions += result.redactions
        self.unknown_outcomes += result.unknown_outcomes
        self.wait(0)
        return result.answers[0]

    def wait(self, seconds=2):
        self._now += int(seconds * SECOND)
        while self.tracker.advance(self._now):
            self._store()
        self._store()

    def _store(self):
        news = self.tracker.take_news()
        self.first_outcomes += [task.outcome for task in news.first_tasks]
        self.tasks |= {task.trace_id: task for task in news.tasks}
        self._notes += news.notes
        for finding, withdrawn in news.findings:
            self._findings[finding.finding_id] = finding
            if withdrawn:
                del self._findings[finding.finding_id]
        for item, amount in news.amounts.items():
            self.amounts[item.kind] += amount
        for fault in news.faults:
            self.on_fault(fault)
        self.tracker.evict()

    def on_fault(self, fault):
        raise fault

    def _load(self, trace_ids):
        stored = {key: StoredTrace(key, [], [], self.tasks.get(key), []) for key in trace_ids}
        spans = (facts for _, facts in self.spans)
        for field, records in (("spans", spans), ("findings", self.findings), ("notes", self._notes)):
            for record in records:
                if record.trace_id in stored:
                    getattr(stored[record.trace_id], field).append(record)
        found = [trace for trace in stored.values() if trace.spans or trace.notes or trace.task]
        if found:
            self.reloads.append([trace.trace_id for trace in found])
        return found

    def task_of(self, trace):
        """Sends a whole trace and returns its task, or None."""
        self.send(*trace.spans)
        self.wait()
        return self.tasks.get(trace.id)
