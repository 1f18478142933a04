"""Finds sensitive values in text that has no structure and no escapes left."""

import re
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from agentspoor.processors.redaction import (
    comparisons,
    extensions,
    files,
    markup,
    second_look,
    segments,
    statements,
    tables,
    web_forms,
)
from agentspoor.processors.redaction.field_rules import FieldRule
from agentspoor.processors.redaction.fields import Fields, Place
from agentspoor.processors.redaction.folding import fold
from agentspoor.processors.redaction.hiding import TOKEN, Hider, is_token
from agentspoor.processors.redaction.labels import Labels
from agentspoor.processors.redaction.match import KEPT, PERSON, SECRET, Match, disjoint
from agentspoor.processors.redaction.names import NameFinder
from agentspoor.processors.redaction.people import is_personal_user_id, spells_a_name, title_length
from agentspoor.processors.redaction.rules import RULES
from agentspoor.processors.redaction.rules.rule import Candidate, Rule
from agentspoor.processors.redaction.scan import Scan
from agentspoor.processors.redaction.search import Pattern, PatternSet
from agentspoor.processors.redaction.settings import RedactSettings

_KEYED_FORMS = (markup, tables, comparisons, segments, statements, web_forms)
_TOKENS = re.compile(TOKEN)
_PERSON_TOKEN = re.compile(r"\[PERSON:\w{16}\]")
_has_a_capitalised_word = re.compile(r"[A-Z](?<!\w.)[a-z]").search
# Most new strings in data are of these forms, which no rule reads: a recent time, a UUID, a short code, and
# a provider's id for a call or a response, unless it could hold a number.
_is_harmless = re.compile(
    r"20[2-9]\d-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d:\d\d)?)?"
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[A-Z]{3,6}\d{0,4}"
    r"|(?:call|chatcmpl|toolu|msg|resp)[_-](?=.*[a-z])(?!.*\d{7}|AIza)[A-Za-z0-9]{16,55}",
    re.ASCII,
).fullmatch
_MORE_ON_THE_LINE = re.compile(r"[^\S\r\n]+\S").match
_IS_EXAMPLE = re.compile(r"(?i)such as|e\.g\b|example|for instance|\blike\b|bijv")


_name_finder = cache(NameFinder)


class ProseFinder:
    def __init__(self, settings: RedactSettings, hider: Hider) -> None:
        self._regions = settings.regions
        self._hider = hider
        self._rules = [
            (rule, Pattern(rule.pattern)) for rule in RULES if rule.region in (None, *settings.regions)
        ]
        self._occurring = PatternSet(
            [*(rule.pattern for rule, _ in self._rules), *(form.IN_PROSE for form in _KEYED_FORMS), TOKEN]
        ).occurring
        self._names = _name_finder().find
        self._found_ahead: dict[str, list[tuple[int, int]]] = {}
        self._name_model = settings.ner and extensions.name_model(settings.ner, settings.min_score)
        self._extensions = extensions.finders(settings)

    def use(self, fields: Fields) -> None:
        """Sets the field rules, which also hold for `key: value` in prose."""
        self._labels = Labels(fields)
        self._root = fields.root
        self.place_of = self._labels.place_of_cell

    def find_names_ahead(self, texts: list[str]) -> None:
        self._found_ahead = {text: self._names(text) for text in texts}

    def find(self, text: str, folded: bytes, place: Place) -> list[Match]:
        """Includes what is `KEPT`."""
        if len(text) <= 64 and not self._extensions and _is_harmless(text):
            return []
        has_base64 = len(text) >= 20 and files.may_hold_base64(folded)
        if has_base64 and (file := self._as_one_file(folded)):
            return [file]
        indexes = self._occurring(folded)
        # Labels and base64 have their own searches: in that one they would multiply the states.
        has_labels = (":" in text or "=" in text or ">" in text) and self._labels.occur_in(folded)
        is_quiet = not (indexes or has_labels or has_base64)
        matches = [] if is_quiet else self._by_rules(text, folded, place, indexes, has_labels, has_base64)
        for finder in self._extensions:
            matches += (self._hider.hide(text, *found) for found in finder(text))
        may_hold_names = (
            place.holds in ("anything", "number")
            or (place.holds == "thing" and text.count(" ") > 3)
            or (place.holds == "category" and not text.isalpha())
        )
        if may_hold_names and _has_words(text):
            ranges = self._found_ahead.pop(text) if text in self._found_ahead else self._names(text)
            names = [(start, end, PERSON, "name") for start, end in ranges]
            if self._name_model and " " in text:
                names += self._name_model(text)
            matches += (self._hider.hide(text, *found) for found in names)
        if "[PERSON:" in text:  # the first redaction saw these words beside the name, and left them
            matches = [m for m in matches if m.type != PERSON or not _borders_a_person(text, m)]
        if place.holds == "schema":
            matches = [
                m
                for m in matches
                if m.type == SECRET or not _IS_EXAMPLE.search(text, max(0, m.start - 60), m.start)
            ]
        return disjoint(matches) if len(matches) > 1 else matches

    def may_show_more(self, scan: Scan, place: Place) -> bool:
        """Whether a second pass over changed prose could find anything."""
        if second_look.is_crowded(scan.text, scan.matches):
            return True
        left = second_look.blanked(scan.text, scan.matches)
        if any(map(self._names, second_look.around_possible_names(scan, left))):
            return True
        folded = fold(left)
        indexes = self._occurring(folded)
        shown = self._by_rules(scan.redacted, folded, place, indexes, False, False) if indexes else ()
        return any(match.type != KEPT for match in shown)

    def whole_field(self, text: str, rule: FieldRule) -> Match | None:
        if not text or is_token(text) or (rule.shape and not rule.shape.fullmatch(text)):
            return None
        return self._field(text, 0, len(text), rule)

    def type_by_shape(self, value: str, cue: str = "") -> str | None:
        """So that an IBAN has one pseudonym, whether a field rule or a pattern found it."""
        text = cue + value
        matches = self.find(text, fold(text), self._root)
        is_whole = (
            matches
            and (matches[0].start, matches[0].end) == (len(cue), len(text))
            and matches[0].type != KEPT
        )
        return matches[0].type if is_whole else None

    def _field(self, text: str, start: int, end: int, rule: FieldRule) -> Match | None:
        value = text[start:end]
        if rule.must_spell_a_name and not (
            spells_a_name(value, is_expected=" " in value)
            if rule.type == PERSON
            else is_personal_user_id(value)
        ):
            return None
        if rule.must_spell_a_name:
            start += title_length(value)
        type = rule.type or (len(value) < 100 and self.type_by_shape(value)) or "FIELD"
        return self._hider.hide(text, start, end, type, rule.name, rule.action)

    def _by_rules(
        self, text: str, folded: bytes, place: Place, indexes: list[int], has_labels: bool, has_base64: bool
    ) -> list[Match]:
        view = folded.decode("latin-1")
        matches: list[Match] = []
        if indexes and indexes[-1] == len(self._rules) + len(_KEYED_FORMS):
            # Tokens are blanked, so that redacting twice changes nothing.
            indexes.pop()
            matches += (Match(*token.span(), KEPT, "token", token[0]) for token in _TOKENS.finditer(view))
            view = _TOKENS.sub(lambda token: "\0" * len(token[0]), view)
            folded = view.encode("latin-1")
        encoded = list(self._in_base64(view)) if has_base64 else []
        while indexes and indexes[-1] >= len(self._rules):
            keyed = _KEYED_FORMS[indexes.pop() - len(self._rules)].in_prose(view)
            matches += filter(None, (self._field(text, *cell) for cell in self._labels.cells(keyed, place)))
        if has_labels and place.holds != "schema":
            labelled = (self._field(text, *value) for value in self._labels.values(folded, place))
            matches += (_holding_its_place(text, match) for match in labelled if match)
        for rule, pattern in map(self._rules.__getitem__, indexes):
            is_number = rule.is_guess and place.holds == "number"
            if not is_number and not (rule.type == "USER_ID" and place.holds == "label"):
                matches += (
                    self._hider.hide(text, found.start, found.end, rule.type, found.rule or rule.name)
                    for found in self._confirmed(rule, pattern, folded, view)
                )
        return matches + encoded

    def _confirmed(self, rule: Rule, pattern: Pattern, folded: bytes, view: str) -> Iterator[Candidate]:
        position = 0
        while position < len(folded) and (found := pattern.next(folded, position)):
            candidate = Candidate(view, *found, self._regions)
            if rule.check is None or rule.check(candidate):
                yield candidate
                position = candidate.end if candidate.end > found[0] else found[1]
            else:
                is_short = found[1] - found[0] < 64  # or going back would not be linear
                position = found[0] + 1 if is_short and rule.may_begin_inside else found[1]

    def _as_one_file(self, folded: bytes) -> Match | None:
        """Nothing else needs to read its megabytes."""
        view = folded.decode("latin-1")
        if not files.is_one_run(view) or self._hider.action_for("FILE") == "keep":
            return None
        for start, end, data, media_type in files.decoded_runs(view):
            if end - start == len(view) and (description := files.describe(data, media_type)):
                return Match(start, end, "FILE", "file", description)
        return None

    def _in_base64(self, text: str) -> Iterator[Match]:
        for start, end, data, media_type in files.decoded_runs(text):
            if description := files.describe(data, media_type):
                if self._hider.action_for("FILE") != "keep":
                    yield Match(start, end, "FILE", "file", description)
            elif data.isascii():
                inner = [match for match in self.find(data.decode(), data, self._root) if match.type != KEPT]
                if inner:
                    yield Match(start, end, inner[0].type, f"base64:{inner[0].rule}", "[REDACTED]")


def _has_words(text: str) -> bool:
    return " " in text or not text.isascii() or bool(not text.islower() and _has_a_capitalised_word(text))


def _borders_a_person(text: str, match: Match) -> bool:
    before = _PERSON_TOKEN.fullmatch(text, max(0, match.start - 26), match.start - 1)
    is_spaced = text[match.start - 1 : match.start] == " "
    return bool(before and is_spaced) or text.startswith(" [PERSON:", match.end)


def _holding_its_place(text: str, match: Match) -> Match:
    """After a dropped value, the next word would read as the label's value."""
    if match.action == "drop" and _MORE_ON_THE_LINE(text, match.end):
        return replace(match, replacement="[DROPPED]")
    return match
