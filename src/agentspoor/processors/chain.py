"""The stages that every span passes, in their order. Raw content goes no further than this."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, groupby
from typing import TypeAlias, TypeVar

import msgspec

from agentspoor.processors.audit.from_spans import SpanEvents
from agentspoor.processors.cost import CostSettings, set_cost
from agentspoor.processors.dialects import dialect_of
from agentspoor.processors.dialects.dialect import Dialect
from agentspoor.processors.dialects.request_bodies import Lifted, lift_histories
from agentspoor.processors.inspect.inspector import Inspector
from agentspoor.processors.model import Content, Facts, Span
from agentspoor.processors.normalize import Normalizer
from agentspoor.processors.redaction import Redactor
from agentspoor.processors.redaction.records import Draft, Records
from agentspoor.processors.tasks.settings import TaskSettings
from agentspoor.processors.tasks.signs import Signs
from agentspoor.processors.turns import Turns
from agentspoor.processors.validity import InvalidSpan, check_counts, check_references_and_times
from agentspoor.processors.verdicts import keep_evaluation_labels

CustomProcessor: TypeAlias = Callable[[Span], Span | None]
R = TypeVar("R")

_GROUP_SIZE = 512
_TRACES_IN_A_GROUP = 128  # on average; each may bring a whole history that is new
_WORTH_SCANNING_AHEAD = 32  # spans


class _Passage:
    """One span on its way. Each stage sets its own fields."""

    __slots__ = ("content", "conversation", "dialect", "draft", "facts", "lifted", "position", "raw", "span")
    dialect: Dialect | None
    content: Content | None
    conversation: str  # as sent
    lifted: Lifted | None
    draft: Draft  # of a log record
    span: Span  # redacted
    facts: Facts

    def __init__(self, raw: Span, position: int) -> None:
        self.raw = raw
        self.position = position


class Chain:
    def __init__(
        self,
        custom: Sequence[CustomProcessor],
        inspector: Inspector,
        redactor: Redactor,
        tasks: TaskSettings,
        cost: CostSettings,
        audit: SpanEvents,
        on_error: Callable[[Exception], None],
    ) -> None:
        self._custom = custom
        self._inspector = inspector
        self._redactor = redactor
        self._records = Records(redactor)
        self._turns = Turns(tasks.conversation_attributes)
        self._normalizer = Normalizer(tasks)
        self._signs = Signs(tasks, redactor.redact_text)
        self._cost = cost
        self._audit = audit
        self._on_error = on_error

    def process(self, spans: Sequence[Span], dropped: Counter[str]) -> list[tuple[Span, Facts]]:
        """The redacted spans with their facts, by trace. Each span left out is counted in `dropped`."""
        processed = []
        groups = list(_groups(spans))
        for span in chain.from_iterable(groups[1:]):  # a root can be in a later group than its model calls
            self._turns.link(span, None)
        for group in groups:
            passages = self._each(self._read_span, self._customized(group, dropped), dropped)
            passages = self._each(self._follow, passages, dropped)
            if len(group) >= _WORTH_SCANNING_AHEAD:
                unredacted = [passage.lifted.span if passage.lifted else passage.raw for passage in passages]
                self._redactor.scan_ahead(unredacted, _new_prose(passages))
            passages = self._concluded(self._each(self._redact, passages, dropped), dropped)
            processed += [(passage.span, passage.facts) for passage in passages]
        return processed

    def process_records(
        self, records: Sequence[Span], dropped: Counter[str]
    ) -> dict[int, tuple[Span, Facts]]:
        """The same for log records, by their positions. Those of one span are redacted together."""
        passages = self._each(self._read, self._customized(records, dropped), dropped)
        with self._records.request():
            passages = self._each(self._draft, passages, dropped)
        passages = self._concluded(self._each(self._finish, passages, dropped), dropped)
        return {passage.position: (passage.span, passage.facts) for passage in passages}

    def _customized(self, spans: Sequence[Span], dropped: Counter[str]) -> list[_Passage]:
        passages = list(map(_Passage, spans, count()))
        if not self._custom:
            return passages
        customized = self._each(self._customize, passages, dropped)
        kept = [passage for passage in customized if passage is not None]
        dropped["filtered"] += len(customized) - len(kept)
        return kept

    def _concluded(self, passages: list[_Passage], dropped: Counter[str]) -> list[_Passage]:
        for stage in (self._normalize, self._inspect, self._account):
            passages = self._each(stage, passages, dropped)
        return passages

    def _each(
        self, stage: Callable[[_Passage], R], passages: list[_Passage], dropped: Counter[str]
    ) -> list[R]:
        results = []
        for passage in passages:
            try:
                results.append(stage(passage))
            except Exception as error:
                # A user's processor may be what hides a secret, so its span cannot go on without it.
                self._on_error(error)
                dropped["processor_error"] += 1
        return results

    def _customize(self, passage: _Passage) -> _Passage | None:
        span = passage.raw
        own = _checked_copy(span)
        for processor in self._custom:
            result = processor(own)
            if result is None:
                return None
            own = result
        own = _checked_copy(own)
        if (own.trace_id, own.span_id) != (span.trace_id, span.span_id):
            raise InvalidSpan("a processor changed the id of a span")
        check_references_and_times(own)
        check_counts(own)
        passage.raw = own
        return passage

    def _read(self, passage: _Passage) -> _Passage:
        dialect = passage.dialect = dialect_of(passage.raw)
        passage.content = dialect.content(passage.raw) if dialect else None
        passage.conversation = self._turns.link(passage.raw, passage.content)
        return passage

    def _read_span(self, passage: _Passage) -> _Passage:
        raw, content = passage.raw, self._read(passage).content
        is_a_tool_call = content and content.tool_name
        passage.lifted = lift_histories(raw) if passage.dialect and not is_a_tool_call else None
        return passage

    def _follow(self, passage: _Passage) -> _Passage:
        """Once all are read, since the root that names a trace's conversation is its last span."""
        raw, content, named = passage.raw, passage.content, passage.conversation
        conversation = passage.conversation = named or self._turns.conversation_of(raw.trace_id)
        if content and (content.user_text or content.output_text):
            # Another span's id may be one that many traces share, so the trace is asked too.
            for key in (named,) if named else filter(None, dict.fromkeys((raw.trace_id, conversation))):
                if (earlier := self._turns.follow(raw, content, key)) and content.user_text:
                    self._redactor.note_reply(raw.trace_id, conversation, earlier, content.user_text)
        return passage

    def _redact(self, passage: _Passage) -> _Passage:
        raw, content, lifted = passage.raw, passage.content, passage.lifted
        tool_name = content.tool_name if content else ""
        span = self._redactor.redact_span(lifted.span if lifted else raw, tool_name, passage.conversation)
        if lifted and lifted.put_back(span) > self._redactor.longest:  # it must be cut as one text
            self._redactor.uncount("".join(self._redactor.walk.hidden))
            span = self._redactor.redact_span(raw, tool_name, passage.conversation)
        return self._keep(passage, span)

    def _draft(self, passage: _Passage) -> _Passage:
        raw, tool_name = passage.raw, passage.content.tool_name if passage.content else ""
        conversation = passage.conversation or self._turns.conversation_of(raw.trace_id)
        passage.draft = self._records.draft(raw, tool_name, conversation)
        return passage

    def _finish(self, passage: _Passage) -> _Passage:
        return self._keep(passage, self._records.finish(passage.draft))

    def _keep(self, passage: _Passage, redacted: Span) -> _Passage:
        keep_evaluation_labels(passage.raw, redacted, self._redactor.redact_text)
        passage.span = redacted
        return passage

    def _normalize(self, passage: _Passage) -> _Passage:
        passage.facts = self._normalizer.normalize(passage.span, passage.dialect)
        self._signs.read(passage.raw, passage.content, passage.facts)
        return passage

    def _inspect(self, passage: _Passage) -> _Passage:
        if passage.content is not None:
            self._inspector.inspect(passage.content, passage.facts)
        if passage.facts.failed:
            self._inspector.explain_failure(passage.raw, passage.content, passage.facts)
        return passage

    def _account(self, passage: _Passage) -> _Passage:
        set_cost(passage.facts, self._cost)
        self._audit.read(passage.raw, passage.span, passage.facts, passage.dialect, passage.content)
        return passage


def _groups(spans: Sequence[Span]) -> Iterator[list[Span]]:
    """One stage at a time over neighbours from one trace keeps code and data in the processor's caches.

    Traces stay in the order of their first spans, so that a question comes before its answer.
    """
    ordered: list[Span] = []
    for _, sent in groupby(spans, lambda span: id(span.scope)):
        by_trace: defaultdict[str, list[Span]] = defaultdict(list)
        for span in sent:
            by_trace[span.trace_id].append(span)
        ordered += chain.from_iterable(by_trace.values())
    traces = len({span.trace_id for span in ordered})
    size = min(_GROUP_SIZE, _TRACES_IN_A_GROUP * len(ordered) // traces) if traces else 1
    for start in range(0, len(ordered), size):
        yield ordered[start : start + size]


def _new_prose(passages: list[_Passage]) -> list[str]:
    contents = [passage.content for passage in passages if passage.content]
    return [text for content in contents for text in (content.user_text, content.output_text) if text]


def _checked_copy(span: Span) -> Span:
    """A copy that shares nothing with other spans, and whose fields have their declared types."""
    return msgspec.msgpack.decode(msgspec.msgpack.encode(span), type=Span)
