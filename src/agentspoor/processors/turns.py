"""Tells which conversation a span is part of, and what the agent said there before.

An API that keeps the history is sent only the new message, so its question is in an earlier span.
"""

from bisect import insort

from agentspoor.processors.cache import Recent
from agentspoor.processors.dialects import CONVERSATION_KEYS, continuations
from agentspoor.processors.dialects.values import label
from agentspoor.processors.model import Content, Span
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
        self._conversations = Recent[str, str](_MOST_LINK_BYTES)  # by trace
        self._traces = Recent[str, str](_MOST_LINK_BYTES)  # by response
        self._said = Recent[str, list[tuple[int, str]]](_MOST_BYTES)

    def link(self, raw: Span, content: Content | None) -> str:
        """The conversation that a span itself names, which then holds for the rest of its trace."""
        attributes, trace_id = raw.attributes, raw.trace_id
        named = "" if attributes.keys().isdisjoint(self._key_set) else label(attributes, *self._keys)
        if not trace_id:
            return named
        if content and not content.tool_name:
            if response := continuations.response_id(attributes):
                self._traces.put(response, trace_id, len(response))
            if not named and trace_id not in self._conversations:
                named = self._continued(raw)
        if named and named != (known := self.conversation_of(trace_id)):
            self._conversations.put(trace_id, named, len(named))
            if not known and (said := self._said.take(trace_id)):  # the root, which names it, came last
                self._note(named, sorted([*said, *(self._said.take(named) or ())]))
        return named

    def conversation_of(self, trace_id: str) -> str:
        entry = self._conversations.get(trace_id)
        return entry[0] if entry else ""

    def follow(self, raw: Span, content: Content, conversation: str) -> list[str]:
        """Remembers what the agent says here. Returns the ends of what it said before, last first."""
        said = self._said.take(key := conversation or raw.trace_id) or []
        before = [text for end_time, text in reversed(said) if end_time <= raw.start_time]
        # A turn's root repeats the answer of its last model call.
        if (answer := (content.output_text or "")[-LONGEST_QUESTION:]) and not any(
            text == answer and end_time > raw.start_time for end_time, text in said
        ):
            insort(said, (raw.end_time, answer))
        if said:
            self._note(key, said)
        return before

    def _continued(self, raw: Span) -> str:
        if entry := self._traces.get(continuations.previous_response_id(raw.attributes)):
            return self.conversation_of(entry[0]) or entry[0]
        return continuations.providers_conversation_id(raw.attributes)

    def _note(self, key: str, said: list[tuple[int, str]]) -> None:
        del said[:-_REMEMBERED]
        self._said.put(key, said, sum([_BYTES_PER_ANSWER + len(text) for _, text in said]))
