"""Visits every place in a span where text can be."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from agentspoor.processors.cache import Memos, Recent
from agentspoor.processors.model import Attributes, Event, Resource, Scope, Span, Value
from agentspoor.processors.redaction import answers, content, field_rules, files, schemas, tables
from agentspoor.processors.redaction.ahead import Ahead
from agentspoor.processors.redaction.fields import ANY_TOOL, Fields, Place
from agentspoor.processors.redaction.folding import fold, searchable
from agentspoor.processors.redaction.hiding import Hider
from agentspoor.processors.redaction.history import Histories, may_be_history
from agentspoor.processors.redaction.layouts import SHORTEST_CARD
from agentspoor.processors.redaction.lessons import BYTES_PER_VALUE, Lesson, Taught
from agentspoor.processors.redaction.match import PERSON, WITHHELD, Match, rewrite
from agentspoor.processors.redaction.prose import ProseFinder
from agentspoor.processors.redaction.rules.questions import LONGEST_QUESTION
from agentspoor.processors.redaction.scan import Scan, counts, type_code
from agentspoor.processors.redaction.scanner import Scanner
from agentspoor.processors.redaction.schemas import Mark
from agentspoor.processors.redaction.settings import RedactSettings

T = TypeVar("T")
R = TypeVar("R")

_WITHHELD_TOKEN = f"[{WITHHELD}]"
_SMALLEST_CARD = 10 ** (SHORTEST_CARD - 1)
_CUES = ("", "born ", "zip ", "phone ", "user id ", "identity number ")
_ESCAPE = re.compile(r"\\+[nrt]")
_NO_LESSON = Lesson()
# What is remembered across requests.
_MOST_TRACES = 4096
_MOST_VALUES_OF_A_TRACE = 128
_EARLIER_RECORDS_BYTES = 2 * 2**20
_MOST_TALLIES = 4096
_MOST_ORIGIN_CHARACTERS = 2**18
_QUICKLY_HASHED = 500  # characters


class _Origin(NamedTuple):
    """A resource and a scope, which the spans of many traces share."""

    resource: Resource
    scope: Scope
    redacted: tuple[Resource, Scope]  # without a lesson
    words: frozenset[bytes]
    taught: frozenset[Taught | Mark]
    tally: str


class _EarlierRecords(NamedTuple):
    """What the log records of a span leave for those of its next request."""

    taught: frozenset[Taught] = frozenset()  # if it is too much to remember for the trace
    last_message: Sequence[tuple[str, str]] = ()


class Redactor:
    """Not thread-safe: each worker has its own."""

    def __init__(self, settings: RedactSettings, key: bytes) -> None:
        self._settings = settings
        self.longest = settings.max_characters
        self._hider = Hider(settings, key)
        self._prose = ProseFinder(settings, self._hider)
        self._answered = answers.remembered(self._hider)
        self._dropper = content.ContentDropper()
        self._may_drop = "drop" in (settings.content, *(own.content for own in settings.services.values()))
        self._lessons: dict[str, Lesson] = {}
        self._earlier_records = Recent[tuple[str, str], _EarlierRecords](_EARLIER_RECORDS_BYTES)
        self.marks: frozenset[Mark] = frozenset()
        self._counts: Counter[str] = Counter()
        self._tallies: list[str] = []
        # Of the span or text at hand:
        self._trace_id = ""
        self._lesson = _NO_LESSON
        self._taught: set[Taught | Mark] = set()
        self._is_in_schema = False
        self._hidden: list[str] = []
        self._messages: list[tuple[str, str]] = []
        self._set_up_rules()

    def scan_ahead(self, spans: Sequence[Span], prose: Sequence[str]) -> None:
        """Makes these spans cheaper to redact."""
        if not self._may_drop:
            with suppress(Exception):  # it will happen again in `redact_span`, which withholds the value
                self._ahead.scan(spans, prose)

    def redact_span(self, span: Span, tool_name: str = "") -> Span:
        """A redacted copy. The span, and all that it shares with others, stays as it is."""
        return self._in_trace(span.trace_id, self._span, span, tool_name)

    def redact_records(self, records: Sequence[Span], tool_name: str = "") -> list[Span]:
        """The log records of one span, read as its parts: one may teach the rest, or answer another."""
        key = trace_id, span_id = records[0].trace_id, records[0].span_id
        earlier = self._earlier_records.take(key) or _EarlierRecords()

        def redact(records: Sequence[Span], tool_name: str) -> list[Span]:
            self._taught |= earlier.taught
            self._messages += earlier.last_message
            return [self._span(record, tool_name) for record in records]

        redacted = self._in_trace(trace_id, redact, records, tool_name)
        if span_id:
            taught = (
                self._lesson.taught if len(self._lesson.taught) > _MOST_VALUES_OF_A_TRACE else frozenset()
            )
            last = [(name, text[-LONGEST_QUESTION:]) for name, text in self._messages[-1:]]
            weight = BYTES_PER_VALUE * len(taught) + sum(len(name) + len(text) for name, text in last)
            self._earlier_records.put(key, _EarlierRecords(taught, last), weight + BYTES_PER_VALUE)
        return redacted

    def note_reply(self, trace_id: str, question: str, reply: str) -> None:
        """For a reply in this trace, before its spans are redacted."""
        if taught := answers.in_turn(question, reply, self._hider):
            lesson = self._lessons.get(trace_id, _NO_LESSON)
            if new := taught - lesson.taught:
                self._remember(trace_id, lesson.extended(new))

    def uncount_last_span(self) -> None:
        """Its result is not used."""
        self._counts.subtract(counts("".join(self._hidden)))

    def redact_text(self, text: str) -> str:
        matches = self.find(text)
        self._counts.update(match.type for match in matches)
        return rewrite(text, matches)

    def find(self, text: str) -> list[Match]:
        """What `redact_text` would hide, in order."""
        self._lesson = _NO_LESSON
        try:
            scan = self._until_learned(self._whole_text, text, "")
        except Exception:
            return [Match(0, len(text), WITHHELD, "failure", _WITHHELD_TOKEN)]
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
            self._set_up_rules()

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

    def _add_up(self) -> None:
        self._counts.update(counts("".join(self._tallies)))
        self._tallies.clear()

    def _set_up_rules(self) -> None:
        settings, configured = self._settings, field_rules.configured
        self._fields = Fields(
            [
                *(
                    configured(*rule, tool)
                    for tool, rules in settings.tools.items()
                    for rule in rules.items()
                ),
                *(configured(*rule) for rule in settings.fields.items()),
                *(
                    configured(mark.path, mark.action, mark.tool or ANY_TOOL, "schema")
                    for mark in schemas.in_force(self.marks)
                ),
                *field_rules.built_in(settings.regions),
            ]
        )
        cache_bytes = settings.cache_mb << 20
        self._root = self._fields.root
        self._number = self._fields.below(self._root, "id")
        self._scanner = Scanner(self._fields, self._prose, self._hider, cache_bytes * 5 // 8)
        self._histories = Histories(self._scanner, cache_bytes * 3 // 8)
        self._ahead = Ahead(self._scanner, self._histories, self._first_place_of, cache_bytes)
        self._scans = self._scanner.scans
        self._keys = Memos(self._key, 1, 4 << 20)
        self._labels = Memos(self._is_harmless_label, 1, 4 << 20)
        self._origins: dict[tuple[int, int], _Origin] = {}  # each holds the objects whose ids are its key
        self._origin_characters = 0

    def _drops_content(self, span: Span) -> bool:
        own = self._settings.services.get(str(span.resource.attributes.get("service.name")))
        return (own or self._settings).content == "drop"

    def _in_trace(self, trace_id: str, redact: Callable[[T, str], R], subject: T, tool_name: str) -> R:
        self._trace_id = trace_id
        remembered = self._lesson = self._lessons.get(trace_id, _NO_LESSON)
        redacted = self._until_learned(redact, subject, tool_name)
        if self._lesson is not remembered:
            self._remember(trace_id, self._lesson)
        self._tallies += self._hidden
        if len(self._tallies) > _MOST_TALLIES:
            self._add_up()
        return redacted

    def _remember(self, trace_id: str, lesson: Lesson) -> None:
        if len(lesson.taught) <= _MOST_VALUES_OF_A_TRACE:
            self._lessons[trace_id] = lesson
            if len(self._lessons) > _MOST_TRACES:
                del self._lessons[next(iter(self._lessons))]

    def _until_learned(self, redact: Callable[[T, str], R], subject: T, tool_name: str) -> R:
        """Redacts again whenever the subject itself teaches something new."""
        while True:
            self._hidden.clear()
            self._taught.clear()
            self._messages.clear()
            result = redact(subject, tool_name)
            if len(self._messages) > 1:
                self._taught |= answers.in_attributes(self._messages, self._answered)
            if not self._taught or not self._learn(tool_name):
                return result

    def _learn(self, tool_name: str) -> bool:
        new = self._taught - self._lesson.taught
        if not new:
            return False
        values = [value for value in new if isinstance(value, Taught)]
        if values:
            self._lesson = self._lesson.extended(values)
        marks = {mark._replace(tool=mark.tool or tool_name) for mark in new if isinstance(mark, Mark)}
        return bool((marks and self._add_marks(marks)) or values)

    def _span(self, span: Span, tool_name: str) -> Span:
        if self._may_drop and self._drops_content(span):
            span = self._dropper.drop(span)
        root, text, attributes = self._root, self._text, self._attributes
        top = self._fields.of_tool(root, tool_name) if tool_name else root
        resource, scope = self._origin(span)
        redacted = replace(span, attributes=attributes(top, span.attributes), resource=resource, scope=scope)
        redacted.name = text(root, span.name)
        if redacted.name != span.name and _is_named_after_software(span):
            redacted.name = text(self._fields.label, span.name)
        if span.status_message:
            redacted.status_message = text(top, span.status_message)
        if span.trace_state:
            redacted.trace_state = text(root, span.trace_state)
        if span.events:
            names = {name: text(root, name) for name in {event.name for event in span.events}}
            redacted.events = [
                Event(e.time, names[e.name], attributes(top, e.attributes), e.dropped_attributes_count)
                for e in span.events
            ]
        if span.links:
            redacted.links = [
                replace(
                    link,
                    trace_state=text(root, link.trace_state),
                    attributes=attributes(top, link.attributes),
                )
                for link in span.links
            ]
        return redacted

    def _origin(self, span: Span) -> tuple[Resource, Scope]:
        origin = self._origins.get(key := (id(span.resource), id(span.scope)))
        if origin is None:
            if self._origin_characters > _MOST_ORIGIN_CHARACTERS:
                self._origins.clear()
                self._origin_characters = 0
            at_hand = self._lesson, self._taught, self._hidden, self._messages
            self._lesson, self._taught, self._hidden, self._messages = _NO_LESSON, set(), [], []
            redacted = self._redact_origin(span.resource, span.scope)
            text = _ESCAPE.sub(" ", repr(redacted))
            words = frozenset(searchable(text, fold(text), ()).split())
            self._origin_characters += len(text) + len(repr((span.resource, span.scope)))
            origin = self._origins[key] = _Origin(
                span.resource, span.scope, redacted, words, frozenset(self._taught), "".join(self._hidden)
            )
            self._lesson, self._taught, self._hidden, self._messages = at_hand
        self._taught |= origin.taught
        if origin.taught or not self._lesson.anchors.isdisjoint(origin.words):
            return self._redact_origin(span.resource, span.scope)
        if origin.tally:
            self._hidden.append(origin.tally)
        return origin.redacted

    def _redact_origin(self, resource: Resource, scope: Scope) -> tuple[Resource, Scope]:
        root, text, attributes = self._root, self._text, self._attributes
        return (
            replace(
                resource,
                attributes=attributes(root, resource.attributes),
                schema_url=text(root, resource.schema_url),
            ),
            replace(
                scope,
                name=text(root, scope.name),
                version=text(
                    self._number if scope.version.replace(".", "").isdigit() else root, scope.version
                ),
                attributes=attributes(root, scope.attributes),
                schema_url=text(root, scope.schema_url),
            ),
        )

    def _key(self, parent: Place, key: str) -> tuple[Place, Place | None, bool, bool]:
        """The place below a key, the one for a short value if it names a label, whether that is all,
        and whether it holds a message."""
        place = self._fields.below(parent, key)
        rule = place.rule
        is_plain = not (self._scanner.could_be_data(key) or (rule and rule.action == "drop"))
        is_message = bool(answers.holds_a_message(key))
        # A rule for `name` or `id` is about the data, not about gen_ai.tool.name or session.id.
        is_meant = rule and (len(rule.path) > 1 or (rule.is_configured and "." not in key))
        if parent.rule or is_meant:
            return place, None, is_plain, is_message
        if content.names_software(key):
            return place, self._fields.label, is_plain, is_message
        return place, self._number if content.joins_spans(key) else None, is_plain, is_message

    def _first_place_of(self, key: str) -> Place:
        place, label_place, *_ = self._keys[self._root][key]
        return label_place or place

    def _attributes(self, parent: Place, attributes: Attributes) -> Attributes:
        redacted: Attributes = {}
        keys = self._keys[parent]
        for key, value in attributes.items():
            try:
                place, label_place, is_plain, is_message = keys[key]
            except Exception:
                redacted[f"{_WITHHELD_TOKEN}{len(redacted)}"] = self._withhold()
                continue
            try:
                if type(value) is str:
                    if is_message:
                        self._messages.append((key, value))
                    if not (label_place and self._labels[label_place][value]):
                        value = self._text(place, value)
                elif type(value) is not int or place.rule or value >= _SMALLEST_CARD:
                    value = self._value(place, value)
            except Exception:
                value = self._withhold()
            if not is_plain:
                if place.rule and place.rule.action == "drop":
                    continue
                hidden = self._text(self._fields.of_key(key), key)
                key = hidden if hidden not in redacted else f"{hidden}{len(redacted)}"
            redacted[key] = value
        return redacted

    def _is_harmless_label(self, place: Place, text: str) -> bool:
        return content.is_short(text) and not self._scans[place][text].matches

    def _value(self, place: Place, value: Value) -> Value:
        if isinstance(value, str):
            return self._text(place, value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            if (place.rule or abs(value) >= _SMALLEST_CARD) and (
                scan := self._scanner.number(place, str(value))
            ):
                self._hidden.append(scan.tally)
                self._taught |= scan.taught
                return scan.matches[0].replacement
            return value
        if isinstance(value, list):
            if not place.rule and _are_small_numbers(value):
                return value
            keys = tables.keys_in_list(value) if len(value) > 1 else {}
            return [
                self._value(self._keys[place][keys[i]][0] if i in keys else place, v)
                for i, v in enumerate(value)
            ]
        if isinstance(value, dict):
            if self._is_in_schema or value.keys().isdisjoint(schemas.KEYS):
                return self._attributes(place, value)
            self._taught.update(schemas.marks(value))  # at every depth, so what is below is not read again
            self._is_in_schema = True
            try:
                return self._attributes(place, value)
            finally:
                self._is_in_schema = False
        return self._bytes(place, value)

    def _bytes(self, place: Place, value: bytes) -> Value:
        text = value.decode(errors="surrogateescape")
        is_binary = text.encode(errors="ignore") != value or value.startswith(b"%PDF")
        is_file = is_binary and not place.rule and self._hider.action_for("FILE") != "keep"
        if is_file and (description := files.describe(value)):
            self._hidden.append(type_code("FILE"))
            return description
        return self._text(place, text).encode(errors="surrogateescape")

    def _text(self, place: Place, text: str) -> str:
        lesson = self._lesson
        try:
            # A history that has grown is never in the cache, and looking costs a hash of all of it.
            has_grown = len(text) > _QUICKLY_HASHED and self._histories.follows(self._trace_id, place, text)
            result = None if has_grown else self._scans[place].get(text)
            if result is None:
                if may_be_history(text):
                    result = self._histories.redact(self._trace_id, place, text, lesson)
                result = result or self._scans[place][text]
            if result.taught:
                self._taught |= result.taught
            if lesson.anchors and result.untouched_by is not lesson:
                result = self._scanner.after(result, lesson)
        except Exception:  # whatever went wrong, the value must not pass, nor be logged with the error
            return self._withhold()
        if result.tally:
            self._hidden.append(result.tally)
        return result.redacted if len(result.redacted) <= self.longest else self._cut(result.redacted)

    def _whole_text(self, text: str, _tool_name: str) -> Scan:
        scan = self._scans[self._root][text]
        self._taught |= scan.taught
        return self._scanner.after(scan, self._lesson)

    def _cut(self, redacted: str) -> str:
        self._hidden.append(type_code("CUT"))
        end = self.longest - len(f"[CUT {len(redacted)} characters]")
        token_start = redacted.rfind("[", end - 160 if end > 160 else 0, end)
        if token_start >= 0 and "]" not in redacted[token_start:end]:
            end = token_start
        return f"{redacted[:end]}[CUT {len(redacted) - end} characters]"

    def _withhold(self) -> str:
        self._hidden.append(type_code(WITHHELD))
        return _WITHHELD_TOKEN


def _are_small_numbers(values: list[Any]) -> bool:
    """As the thousands in an embedding are."""
    is_numeric = bool(values) and type(values[0]) is not str and set(map(type, values)) <= {int, float}
    return is_numeric and max(map(abs, values)) < _SMALLEST_CARD


def _is_named_after_software(span: Span) -> bool:
    """As in `invoke_agent Sofia`."""
    subjects = (span.name, span.name.partition(" ")[2])
    return any(value in subjects and content.names_software(key) for key, value in span.attributes.items())
