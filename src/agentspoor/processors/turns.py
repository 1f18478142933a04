"""Tells which conversation a span is part of, and what the agent said there before.

An API that keeps the history is sent only the new message, so its question is in an earlier span.
"""

from bisect import insort

from agentspoor.processors.cache import Recent
from agentspoor.processors.dialects import CONVERSATION_KEYS, continuations
from agentspoor.processors.dialects.values import label
from agentspoor.processors.model import Attributes, Content, Span
from agentspoor.processors.redaction.rules.questions import LONGEST_QUESTION

_REMEMBERED = 5  # answers of a conversation: a question can be followed by requests to try again
_BYTES_PER_ANSWER = 150
_MOST_BYTES = 8 * 2**20
_MOST_LINK_BYTES = 4 * 2**20


class Turns:
    """Without an id, a conversation goes by the trace of its first response."""

    def __init__(self, conversation_keys: tuple[str, ...]) -> None:
        self._keys = (*conversation_keys, *CONVERSATION_KEYS)
        self._key_set = frozenset(self._keys)
        # By trace: a conversation's id, and what a model call continues.
        self._named = Recent[str, str](_MOST_LINK_BYTES)
        self._continued = Recent[str, str](_MOST_LINK_BYTES)
        self._traces = Recent[str, str](_MOST_LINK_BYTES)  # by response
        self._said = Recent[str, list[tuple[int, str]]](_MOST_BYTES)

    def link(self, raw: Span, content: Content | None) -> str:
        """The conversation that a span itself names. It holds for a trace that continues no other."""
        attributes, trace_id = raw.attributes, raw.trace_id
        named = "" if attributes.keys().isdisjoint(self._key_set) else label(attributes, *self._keys)
        if not trace_id:
            return named
        if content and not content.tool_name:
            if response := continuations.response_id(attributes):
                self._traces.put(response, trace_id, len(response))
            if not named and trace_id not in self._continued and (earlier := self._earlier(attributes)):
                self._continued.put(trace_id, earlier, len(earlier))
        if named and named != (known := self._named.peek(trace_id)):
            self._named.put(trace_id, named, len(named))
            if not known and (said := self._said.peek(trace_id)):  # the root, which names it, came last
                self._note(named, sorted({*said, *(self._said.peek(named) or ())}))
        return named

    def conversation_of(self, trace_id: str) -> str:
        if earlier := self._continued.peek(trace_id):
            return self._named.peek(earlier) or earlier
        return self._named.peek(trace_id) or ""

    def follow(self, raw: Span, content: Content, key: str) -> list[str]:
        """Remembers what the agent says here. Returns the ends of what it said before, last first.

        The key is a conversation or a trace.
        """
        said = self._said.take(key) or []
        before = [text for end_time, text in reversed(said) if end_time <= raw.start_time]
        # A turn's root repeats the answer of its last model call.
        if (answer := (content.output_text or "")[-LONGEST_QUESTION:]) and not any(
            text == answer and end_time > raw.start_time for end_time, text in said
        ):
            insort(said, (raw.end_time, answer))
        if said:
            self._note(key, said)
        return before

    def _earlier(self, attributes: Attributes) -> str:
        if trace_id := self._traces.peek(continuations.previous_response_id(attributes)):
            return self.conversation_of(trace_id) or trace_id
        return continuations.providers_conversation_id(attributes)

    def _note(self, key: str, said: list[tuple[int, str]]) -> None:
        del said[:-_REMEMBERED]
        self._said.put(key, said, sum([_BYTES_PER_ANSWER + len(text) for _, text in said]))
