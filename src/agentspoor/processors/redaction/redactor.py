"""Redacts a span or a text until it teaches nothing new, and remembers what it taught."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from agentspoor.processors.model import Span
from agentspoor.processors.redaction import answers, field_rules, schemas
from agentspoor.processors.redaction.fields import Fields
from agentspoor.processors.redaction.hiding import Hider
from agentspoor.processors.redaction.lessons import NO_LESSON, Lesson, Taught
from agentspoor.processors.redaction.match import KEPT, PERSON, WITHHELD, Match, rewrite
from agentspoor.processors.redaction.memory import Memory
from agentspoor.processors.redaction.prose import ProseFinder
from agentspoor.processors.redaction.scan import counts
from agentspoor.processors.redaction.schemas import Mark
from agentspoor.processors.redaction.settings import RedactSettings
from agentspoor.processors.redaction.walk import WITHHELD_TOKEN, Walk

T = TypeVar("T")
R = TypeVar("R")

_CUES = ("", "born ", "zip ", "phone ", "user id ", "identity number ")
_MOST_TALLIES = 4096


class Redactor:
    """Not thread-safe: each worker has its own."""

    def __init__(self, settings: RedactSettings, key: bytes) -> None:
        self._settings = settings
        self.longest = settings.max_characters
        self._hider = Hider(settings, key)
        self._prose = ProseFinder(settings, self._hider)
        self._answered = answers.remembered(self._hider)
        self._memory = Memory()
        self.marks: frozenset[Mark] = frozenset()
        self._counts: Counter[str] = Counter()
        self._tallies: list[str] = []
        self.walk = self._new_walk()  # after a call, it holds the lesson, tallies and messages of that call

    def scan_ahead(self, spans: Sequence[Span], prose: Sequence[str]) -> None:
        """Makes these spans cheaper to redact."""
        self.walk.scan_ahead(spans, prose)

    def redact_span(
        self, span: Span, tool_name: str = "", conversation: str = "", earlier: Sequence[str] = ()
    ) -> Span:
        """A redacted copy. The span, and all that it shares with others, stays as it is.

        Its first message may answer the `earlier` ones, which are last first.
        """
        remembered = self._memory.recall(span.trace_id, conversation)
        redacted = self._until_learned(Walk.span, span, tool_name, remembered, earlier)
        if self.walk.lesson is not remembered:
            self._memory.keep(span.trace_id, conversation, self.walk.lesson)
        return self._finished(span, tool_name, conversation, redacted)

    def redact_again(self, span: Span, tool_name: str, conversation: str, lesson: Lesson, tally: str) -> Span:
        """In the place of an earlier result with this tally."""
        self.uncount(tally)
        redacted = self._until_learned(Walk.span, span, tool_name, lesson)
        return self._finished(span, tool_name, conversation, redacted)

    def _finished(self, span: Span, tool_name: str, conversation: str, redacted: Span) -> Span:
        if passed := self._memory.confirm(span.trace_id, conversation, self.walk.taught):
            self.walk.restore_ids(span, tool_name, redacted, passed, conversation)
        self._count()
        return redacted

    def note_reply(self, trace_id: str, conversation: str, earlier: Sequence[str], reply: str) -> None:
        """For a reply in this trace, before its spans are redacted.

        The last question may not be among the `earlier` ones, so they can hide a value but not clear one.
        """
        if taught := answers.in_turn(earlier, reply, self._answered):
            lesson = self._memory.recall(trace_id, conversation)
            self._memory.confirm(trace_id, conversation, taught)
            if new := [value for value in taught - lesson.taught if value.type != KEPT]:
                self._memory.keep(trace_id, conversation, lesson.extended(new))

    def uncount(self, tally: str) -> None:
        """For a result that is not used."""
        if tally:
            self._counts.subtract(counts(tally))

    def redact_text(self, text: str) -> str:
        matches = self.find(text)
        self._counts.update(match.type for match in matches)
        return rewrite(text, matches)

    def find(self, text: str) -> list[Match]:
        """What `redact_text` would hide, in order."""
        try:
            scan = self._until_learned(Walk.whole_text, text, "", NO_LESSON)
        except Exception:
            return [Match(0, len(text), WITHHELD, "failure", WITHHELD_TOKEN)]
        return list(scan.matches)

    def pseudonym(self, value: str, type: str | None = None) -> str:
        """The token that stands for a value. Without a type its shape decides. No name has a digit."""
        announced = (self._prose.type_by_shape(value, cue) for cue in _CUES)
        otherwise = "FIELD" if any(map(str.isdigit, value)) else PERSON
        return self._hider.pseudonym(type or next(filter(None, announced), otherwise), value)

    def pseudonym_in_field(self, value: str) -> str:
        """The token that a configured field rule or a schema's mark gives it."""
        return self._hider.pseudonym(self._prose.type_by_shape(value) or "FIELD", value)

    def use_marks(self, marks: frozenset[Mark]) -> None:
        """In the place of those that it has."""
        if marks != self.marks:
            self.marks = marks
            self.walk = self._new_walk()

    def _add_marks(self, found: Iterable[Mark]) -> bool:
        """Whether any is new."""
        new, widened = schemas.fitted(self.marks, found)
        if widened:
            self._counts[schemas.WIDENED_MARK] += widened
        if new:
            self.use_marks(self.marks | new)
        return bool(new)

    def take_counts(self) -> dict[str, int]:
        """How many values were hidden since the last call, by type, and how many were `WITHHELD`."""
        self._add_up()
        taken, self._counts = self._counts, Counter()
        return dict(+taken)

    def _count(self) -> None:
        self._tallies += self.walk.hidden
        if len(self._tallies) > _MOST_TALLIES:
            self._add_up()

    def _add_up(self) -> None:
        self._counts.update(counts("".join(self._tallies)))
        self._tallies.clear()

    def _new_walk(self) -> Walk:
        settings, configured = self._settings, field_rules.configured
        fields = Fields(
            [
                *(
                    configured(*rule, tool)
                    for tool, rules in settings.tools.items()
                    for rule in rules.items()
                ),
                *(configured(*rule) for rule in settings.fields.items()),
                *schemas.rules_of(self.marks),
                *field_rules.built_in(settings.regions),
            ]
        )
        return Walk(settings, fields, self._prose, self._hider)

    def _until_learned(
        self,
        visit: Callable[[Walk, T, str], R],
        subject: T,
        tool_name: str,
        lesson: Lesson,
        earlier: Sequence[str] = (),
    ) -> R:
        """Redacts again whenever the subject itself teaches something new."""
        while True:
            walk = self.walk  # a new mark replaces it
            walk.begin(lesson)
            result = visit(walk, subject, tool_name)
            taught, messages = walk.taught, walk.messages
            if len(messages) > 1:
                taught |= answers.in_attributes(messages, self._answered)
            if earlier and messages:
                taught |= answers.in_turn(earlier, messages[0][1], self._answered)
            if not taught or not (new := taught - lesson.taught):
                return result
            if values := [value for value in new if isinstance(value, Taught)]:
                lesson = lesson.extended(values)
            marks = {mark._replace(tool=mark.tool or tool_name) for mark in new if isinstance(mark, Mark)}
            if not ((marks and self._add_marks(marks)) or values):
                return result
