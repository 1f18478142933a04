"""Visits every place in a span where text can be."""

import re
from collections.abc import Sequence, Set
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from agentspoor.processors.cache import Memo, Memos
from agentspoor.processors.model import Attributes, Event, Resource, Scope, Span, Value
from agentspoor.processors.redaction import answers, content, files, schemas, tables
from agentspoor.processors.redaction.ahead import Ahead
from agentspoor.processors.redaction.fields import Fields, Place
from agentspoor.processors.redaction.folding import fold, searchable
from agentspoor.processors.redaction.hiding import Hider
from agentspoor.processors.redaction.history import Histories, may_be_history
from agentspoor.processors.redaction.layouts import SHORTEST_CARD
from agentspoor.processors.redaction.lessons import NO_LESSON, Lesson, Taught, words_of
from agentspoor.processors.redaction.match import WITHHELD
from agentspoor.processors.redaction.prose import ProseFinder
from agentspoor.processors.redaction.scan import Scan, type_code
from agentspoor.processors.redaction.scanner import Scanner
from agentspoor.processors.redaction.schemas import Mark
from agentspoor.processors.redaction.settings import RedactSettings

WITHHELD_TOKEN = f"[{WITHHELD}]"
_SMALLEST_CARD = 10 ** (SHORTEST_CARD - 1)
_ESCAPE = re.compile(r"\\+[nrt]")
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


class Walk:
    """One pass at a time, with one lesson. Its caches hold for one set of field rules."""

    def __init__(self, settings: RedactSettings, fields: Fields, prose: ProseFinder, hider: Hider) -> None:
        self._settings = settings
        self._longest = settings.max_characters
        self._fields = fields
        self._hider = hider
        self._dropper = content.ContentDropper()
        self._may_drop = "drop" in (settings.content, *(own.content for own in settings.services.values()))
        cache_bytes = settings.cache_mb << 20
        self._root = self._fields.root
        self._number = self._fields.below(self._root, "id")
        self._scanner = Scanner(fields, prose, hider, cache_bytes * 5 // 8)
        self._histories = Histories(self._scanner, cache_bytes * 3 // 8)
        self._ahead = Ahead(self._scanner, self._histories, self._first_place_of, cache_bytes)
        self._scans = self._scanner.scans
        self._keys = Memos(self._key, 1, 4 << 20)
        self._labels = Memos(self._is_harmless_label, 1, 4 << 20)
        self._joins_rows = Memo(content.joins_rows, len, 1 << 20)
        self._origins: dict[tuple[int, int], _Origin] = {}  # each holds the objects whose ids are its key
        self._origin_characters = 0
        # Of the pass at hand:
        self._trace_id = ""
        self._is_in_schema = False
        self.lesson = NO_LESSON
        self.taught: set[Taught | Mark] = set()
        self.hidden: list[str] = []  # tallies
        self.messages: list[tuple[str, str]] = []  # keys and raw texts

    def scan_ahead(self, spans: Sequence[Span], prose: Sequence[str]) -> None:
        if not self._may_drop:
            with suppress(Exception):  # it will happen again in `span`, which withholds the value
                self._ahead.scan(spans, prose)

    def begin(self, lesson: Lesson) -> None:
        self.lesson = lesson
        self.hidden.clear()
        self.taught.clear()
        self.messages.clear()

    def span(self, span: Span, tool_name: str) -> Span:
        if self._may_drop and self._drops_content(span):
            span = self._dropper.drop(span)
        self._trace_id = span.trace_id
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

    def restore_ids(
        self, span: Span, tool_name: str, redacted: Span, passed: Set[Taught], conversation: str
    ) -> None:
        """After `span`. Ids must read as in the turns before, so the values `passed` on leave them alone."""
        ids = {
            key: value
            for key, value in span.attributes.items()
            if (self._joins_rows[key] or value == conversation)
            and redacted.attributes.get(key, value) != value
            and not passed.isdisjoint(self.lesson.values_in(words_of(str(value))))
        }
        if not ids:
            return
        if self._may_drop and self._drops_content(span):
            ids = self._dropper.drop(replace(span, attributes=ids)).attributes
        top = self._fields.of_tool(self._root, tool_name) if tool_name else self._root
        lesson, hidden, messages = self.lesson, self.hidden, self.messages
        self.hidden, self.messages = [], []
        self._attributes(top, ids)
        for tally in filter(hidden.__contains__, self.hidden):
            hidden.remove(tally)
        self.lesson, self.hidden = NO_LESSON.extended(lesson.taught - passed), hidden
        redacted.attributes |= self._attributes(top, ids)
        self.lesson, self.messages = lesson, messages

    def whole_text(self, text: str, _tool_name: str) -> Scan:
        scan = self._scans[self._root][text]
        self.taught |= scan.taught
        return self._scanner.after(scan, self.lesson)

    def _drops_content(self, span: Span) -> bool:
        own = self._settings.services.get(str(span.resource.attributes.get("service.name")))
        return (own or self._settings).content == "drop"

    def _origin(self, span: Span) -> tuple[Resource, Scope]:
        origin = self._origins.get(key := (id(span.resource), id(span.scope)))
        if origin is None:
            if self._origin_characters > _MOST_ORIGIN_CHARACTERS:
                self._origins.clear()
                self._origin_characters = 0
            at_hand = self.lesson, self.taught, self.hidden, self.messages
            self.lesson, self.taught, self.hidden, self.messages = NO_LESSON, set(), [], []
            redacted = self._redact_origin(span.resource, span.scope)
            text = _ESCAPE.sub(" ", repr(redacted))
            words = frozenset(searchable(text, fold(text), ()).split())
            self._origin_characters += len(text) + len(repr((span.resource, span.scope)))
            origin = self._origins[key] = _Origin(
                span.resource, span.scope, redacted, words, frozenset(self.taught), "".join(self.hidden)
            )
            self.lesson, self.taught, self.hidden, self.messages = at_hand
        self.taught |= origin.taught
        if origin.taught or not self.lesson.anchors.isdisjoint(origin.words):
            return self._redact_origin(span.resource, span.scope)
        if origin.tally:
            self.hidden.append(origin.tally)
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
                redacted[f"{WITHHELD_TOKEN}{len(redacted)}"] = self._withhold()
                continue
            try:
                if type(value) is str:
                    if is_message:
                        self.messages.append((key, value))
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
                self.hidden.append(scan.tally)
                self.taught |= scan.taught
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
            self.taught.update(schemas.marks(value))  # at every depth, so what is below is not read again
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
            self.hidden.append(type_code("FILE"))
            return description
        return self._text(place, text).encode(errors="surrogateescape")

    def _text(self, place: Place, text: str) -> str:
        lesson = self.lesson
        try:
            # A history that has grown is never in the cache, and looking costs a hash of all of it.
            has_grown = len(text) > _QUICKLY_HASHED and self._histories.follows(self._trace_id, place, text)
            result = None if has_grown else self._scans[place].get(text)
            if result is None:
                if may_be_history(text):
                    result = self._histories.redact(self._trace_id, place, text, lesson)
                result = result or self._scans[place][text]
            if result.taught:
                self.taught |= result.taught
            if lesson.anchors and result.untouched_by is not lesson.identity:
                result = self._scanner.after(result, lesson)
        except Exception:  # whatever went wrong, the value must not pass, nor be logged with the error
            return self._withhold()
        if result.tally:
            self.hidden.append(result.tally)
        return result.redacted if len(result.redacted) <= self._longest else self._cut(result.redacted)

    def _cut(self, redacted: str) -> str:
        self.hidden.append(type_code("CUT"))
        end = self._longest - len(f"[CUT {len(redacted)} characters]")
        token_start = redacted.rfind("[", end - 160 if end > 160 else 0, end)
        if token_start >= 0 and "]" not in redacted[token_start:end]:
            end = token_start
        return f"{redacted[:end]}[CUT {len(redacted) - end} characters]"

    def _withhold(self) -> str:
        self.hidden.append(type_code(WITHHELD))
        return WITHHELD_TOKEN


def _are_small_numbers(values: list[Any]) -> bool:
    """As the thousands in an embedding are."""
    is_numeric = bool(values) and type(values[0]) is not str and set(map(type, values)) <= {int, float}
    return is_numeric and max(map(abs, values)) < _SMALLEST_CARD


def _is_named_after_software(span: Span) -> bool:
    """As in `invoke_agent Sofia`."""
    subjects = (span.name, span.name.partition(" ")[2])
    return any(value in subjects and content.names_software(key) for key, value in span.attributes.items())
