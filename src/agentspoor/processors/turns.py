"""An API that keeps the history is sent only the new message, so its question is in an earlier span."""

from bisect import insort

from agentspoor.processors.cache import Recent
from agentspoor.processors.dialects import CONVERSATION_KEYS
from agentspoor.processors.dialects.values import label
from agentspoor.processors.model import Content, Span
from agentspoor.processors.redaction.rules.questions import LONGEST_QUESTION

_REMEMBERED = 3  # answers of a conversation: a turn's root may arrive before its model calls
_BYTES_PER_ANSWER = 150 + LONGEST_QUESTION
_MOST_BYTES = 8 * 2**20


class Turns:
    def __init__(self, conversation_keys: tuple[str, ...]) -> None:
        self._keys = (*conversation_keys, *CONVERSATION_KEYS)
        self._said = Recent[str, list[tuple[int, str]]](_MOST_BYTES)

    def follow(self, raw: Span, content: Content) -> str:
        """Remembers what the agent says here. Returns the end of what it last said before, if known."""
        conversation = label(raw.attributes, *self._keys) or raw.trace_id
        said = self._said.take(conversation) or []
        before = ""
        for end_time, text in said:
            if end_time <= raw.start_time:
                before = text
        if content.output_text:
            insort(said, (raw.end_time, content.output_text[-LONGEST_QUESTION:]))
            del said[:-_REMEMBERED]
        if said:
            self._said.put(conversation, said, _BYTES_PER_ANSWER * len(said))
        return before
