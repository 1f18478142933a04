"""The log records of one span are read as its parts: one may teach the rest, or answer another.

They are first redacted in the order in which they came, each with what its trace has taught so far.
Then those that missed something that their span taught are redacted again.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from agentspoor.processors.cache import Recent
from agentspoor.processors.model import Span
from agentspoor.processors.redaction.lessons import (
    BYTES_PER_VALUE,
    MOST_VALUES_OF_A_TRACE,
    NO_LESSON,
    Lesson,
    Taught,
)
from agentspoor.processors.redaction.open_questions import LOOK_BACK
from agentspoor.processors.redaction.redactor import Redactor
from agentspoor.processors.redaction.rules.questions import LONGEST_QUESTION

_MOST_BYTES = 8 * 2**20
_MOST_VALUES_OF_A_SPAN = 4096  # between requests, so that one span leaves room for the others
_BYTES_PER_SPAN = 300
_BYTES_PER_MESSAGE = 60
# "Could not send verification code" is a line of a service's log, and the next line is no answer to it.
_is_said_to_somebody = re.compile(r"(?i)\?|\b(?:your?|please|uw?|je|jouw|graag)\b").search


class _OfSpan(Struct, gc=False):
    said: tuple[str, ...] = ()  # its latest messages, last first
    earlier: Lesson | None = None  # of its earlier requests, if that is too much to remember for the trace
    # Of the request at hand:
    latest: Lesson = NO_LESSON
    taught: set[Taught] = set()


class Draft(Struct, gc=False):
    raw: Span
    tool_name: str
    conversation: str
    of_span: _OfSpan
    redacted: Span
    tally: str
    lesson_identity: object
    marks: object


class Records:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._earlier = Recent[tuple[str, str], tuple[tuple[str, ...], Lesson | None]](_MOST_BYTES)
        self._at_hand: dict[tuple[str, str], _OfSpan] = {}

    @contextmanager
    def request(self) -> Iterator[None]:
        """Inside it, `draft` each record in order. After it, `finish` them."""
        try:
            yield
        finally:
            at_hand, self._at_hand = self._at_hand, {}
            for key, of_span in at_hand.items():
                self._close(key, of_span)

    def draft(self, record: Span, tool_name: str, conversation: str) -> Draft:
        redactor = self._redactor
        if (of_span := self._at_hand.get(key := (record.trace_id, record.span_id))) is None:
            of_span = _OfSpan(*self._earlier.take(key) or ())
            if record.span_id:
                self._at_hand[key] = of_span
        redacted = redactor.redact_span(record, tool_name, conversation, of_span.said)
        walk = redactor.walk
        if walk.lesson is not of_span.latest:
            of_span.latest = walk.lesson
            of_span.taught |= walk.lesson.taught
        if walk.messages and record.span_id:
            text = walk.messages[-1][1]
            may_ask = record.name.startswith("gen_ai.") or _is_said_to_somebody(text[-LONGEST_QUESTION:])
            of_span.said = (text, *of_span.said[: LOOK_BACK - 1]) if may_ask else ()
        tally = "".join(walk.hidden)
        return Draft(
            record, tool_name, conversation, of_span, redacted, tally, walk.lesson.identity, redactor.marks
        )

    def finish(self, draft: Draft) -> Span:
        lesson = draft.of_span.latest
        if lesson.identity is draft.lesson_identity and self._redactor.marks is draft.marks:
            return draft.redacted
        return self._redactor.redact_again(
            draft.raw, draft.tool_name, draft.conversation, lesson, draft.tally
        )

    def _close(self, key: tuple[str, str], of_span: _OfSpan) -> None:
        lesson = of_span.earlier or of_span.latest
        if missing := of_span.taught - lesson.taught:
            lesson = lesson.extended(missing)
        of_span.latest = lesson
        is_kept = MOST_VALUES_OF_A_TRACE < len(lesson.taught) <= _MOST_VALUES_OF_A_SPAN
        said = tuple([text[-LONGEST_QUESTION:] for text in of_span.said])
        if is_kept or said:
            weight = _BYTES_PER_SPAN + sum(map(len, said)) + _BYTES_PER_MESSAGE * len(said)
            weight += is_kept * BYTES_PER_VALUE * len(lesson.taught)
            self._earlier.put(key, (said, lesson if is_kept else None), weight)
