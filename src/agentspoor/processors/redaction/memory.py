"""What traces have taught, and what a conversation passes on from one of its traces to the next."""

from collections.abc import Set

from msgspec import Struct

from agentspoor.processors.redaction.lessons import MOST_VALUES_OF_A_TRACE, NO_LESSON, Lesson, Taught
from agentspoor.processors.redaction.match import KEPT

_MOST_TRACES = _MOST_CONVERSATIONS = 4096
_MOST_VALUES_OF_A_CONVERSATION = 64  # the latest
# One id may be given to all conversations, so what a trace is passed takes no room from its own values.
_MOST_PASSED_TO_A_TRACE = 128
_MOST_NAMES = 2  # of a trace's conversation: the provider's, and the program's own
_NONE: frozenset[Taught] = frozenset()


class _OfTrace(Struct, gc=False):
    lesson: Lesson = NO_LESSON
    conversations: tuple[str, ...] = ()
    passed: int = 0  # values of the lesson that came from a conversation
    unconfirmed: frozenset[Taught] = _NONE  # those of them that the trace has not taught itself


class _OfConversation(Struct, gc=False):
    oldest_first: list[Taught]
    values: frozenset[Taught]


class Memory:
    def __init__(self) -> None:
        self._traces: dict[str, _OfTrace] = {}
        self._conversations: dict[str, _OfConversation] = {}

    def recall(self, trace_id: str, conversation: str) -> Lesson:
        own = self._traces.get(trace_id or conversation)
        if not conversation:
            return own.lesson if own else NO_LESSON
        if own and conversation not in own.conversations and len(own.conversations) < _MOST_NAMES:
            own.conversations += (conversation,)  # its first spans did not name it
            self._pass_on(conversation, own.lesson.taught)
        if conversation not in self._conversations and (first := self._traces.get(conversation)):
            self._pass_on(conversation, first.lesson.taught)  # it goes by the id of this trace
        lesson, shared = own.lesson if own else NO_LESSON, self._conversations.get(conversation)
        if shared is None or shared.values <= lesson.taught:
            return lesson
        own = own or self._new(trace_id, conversation)
        new = shared.values - lesson.taught
        if own.passed + len(new) <= _MOST_PASSED_TO_A_TRACE:
            own.lesson, own.passed = lesson.extended(new), own.passed + len(new)
            own.unconfirmed |= new
        return own.lesson

    def confirm(self, trace_id: str, conversation: str, taught: Set[object]) -> frozenset[Taught]:
        """Notes what a trace has `taught` itself. Returns what it still has from its conversation alone."""
        own = self._traces.get(trace_id or conversation)
        if own and own.unconfirmed:
            own.unconfirmed -= taught
            return own.unconfirmed
        return _NONE

    def keep(self, trace_id: str, conversation: str, lesson: Lesson) -> None:
        """The recalled lesson, with what a span has added."""
        own = self._traces.get(trace_id or conversation) or self._new(trace_id, conversation)
        if conversation and not trace_id:  # the next line of the same log may name neither
            loose = self.recall("", "")
            if new := lesson.taught - own.lesson.taught - loose.taught:
                self.keep("", "", loose.extended(new))
        if len(lesson.taught) - own.passed <= MOST_VALUES_OF_A_TRACE:
            if conversation:
                self._pass_on(conversation, lesson.taught - own.lesson.taught)
            own.lesson = lesson

    def _new(self, trace_id: str, conversation: str) -> _OfTrace:
        own = self._traces[trace_id or conversation] = _OfTrace()
        own.conversations = (conversation,) if conversation else ()
        if len(self._traces) > _MOST_TRACES:
            del self._traces[next(iter(self._traces))]
        return own

    def _pass_on(self, conversation: str, taught: Set[Taught]) -> None:
        """Only what hides a value, and none of a list of people that would push out the customer's own."""
        shared = self._conversations.pop(conversation, None) or _OfConversation([], frozenset())
        new = [value for value in taught - shared.values if value.type != KEPT]
        if 0 < len(new) <= _MOST_VALUES_OF_A_CONVERSATION:
            latest = (shared.oldest_first + new)[-_MOST_VALUES_OF_A_CONVERSATION:]
            shared = _OfConversation(latest, frozenset(latest))
        self._conversations[conversation] = shared
        if len(self._conversations) > _MOST_CONVERSATIONS:
            del self._conversations[next(iter(self._conversations))]
