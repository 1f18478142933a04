"""Values that one part of a span reveals, and that are then hidden in all its prose."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from operator import attrgetter

from msgspec import Struct

from agentspoor.processors.redaction import people
from agentspoor.processors.redaction.folding import fold, searchable
from agentspoor.processors.redaction.match import KEPT, PERSON, SECRET, Action, Match
from agentspoor.processors.redaction.rules.addresses import is_a_kind_of_street, street_in
from agentspoor.processors.redaction.rules.births import normalize_date
from agentspoor.processors.redaction.rules.national_ids import BARE_BSN

BYTES_PER_VALUE = 400  # of memory, in a lesson
MOST_VALUES_OF_A_TRACE = 128  # that are remembered for it
_MOST_WORDS = 12
_FEW_VALUES = 48
_LONGEST_VALUE = 400
_ALWAYS_FOUND = frozenset({"EMAIL", "FILE", "IP"})  # by their shape, so there is nothing to learn
PHRASES = ("FIELD", SECRET)
_is_a_pin = re.compile(r"(?!(?:19|20)\d\d\Z)\d{4,5}(?<!00)").fullmatch  # and no year or round number
_BETWEEN_NAMES = re.compile(r"[\s,_.\d</]+")


class Taught(Struct, frozen=True, gc=False):
    words: tuple[str, ...]
    type: str
    action: Action | None
    replacement: str = ""  # a name gets its own, since it can join others, and so does a street
    reply: str = ""  # if set, the value is hidden only in this very text
    at: tuple[int, int] = (0, 0)  # there
    is_guess: bool = False  # gives way to the same words with another type, also `KEPT`


@lru_cache(maxsize=4096)
def _remembered(value: str, match: Match) -> frozenset[Taught]:
    return frozenset(_taught_by(value, match))


def taught_by(value: str, match: Match) -> frozenset[Taught]:
    is_telling = match.type not in _ALWAYS_FOUND and len(value) <= _LONGEST_VALUE and value[:1] != "*"
    return _remembered(value, match.at(0, 0)) if is_telling else frozenset()


def taught_by_answer(reply: str, match: Match) -> frozenset[Taught]:
    """The PIN 1000 or the surname Cook is too common to hide, except where it is all that is said."""
    value = reply[match.start : match.end]
    return taught_by(value, match) | {
        Taught(words_of(value), match.type, match.action, match.replacement, text, at)
        for text, at in ((reply, (match.start, match.end)), (value, (0, len(value))))
    }


def no_bsn(value: str) -> set[Taught]:
    """For a number that was asked for as an order number or the like."""
    could_pass = sum(map(str.isdigit, value)) == 9
    return {Taught(words, KEPT, None) for words in _spellings(value, KEPT)} if could_pass else set()


def beyond_doubt(matches: Sequence[Match]) -> list[Match]:
    """Those that no lesson can take back."""
    return [match for match in matches if match.rule != BARE_BSN]


def _taught_by(value: str, match: Match) -> Iterator[Taught]:
    if match.type in (PERSON, "USER_ID"):
        is_stated = match.type == "USER_ID" or match.rule.startswith(("field", "schema"))
        if not is_stated and value.isalpha() and people.is_a_guess_alone(value):
            return
        for part in _BETWEEN_NAMES.split(value):
            is_a_name = len(part) > 1 and (is_stated or not people.is_also_a_word(part))
            if is_a_name and (part == value or not people.is_particle(part)):
                words = words_of(part)
                if 0 < len(words) <= _MOST_WORDS:
                    yield Taught(words, PERSON, match.action if match.type == PERSON else None)
                if match.type == PERSON and "-" in part:  # a double name is often shortened
                    halves = (half for half in words if len(half) > 3 and not people.is_also_a_word(half))
                    yield from (Taught((half,), PERSON, match.action, is_guess=True) for half in halves)
        if match.type == PERSON:
            return
    if match.type == "ADDRESS" and (street := words_of(street_in(value))):
        yield Taught(street, match.type, match.action)
        short = street[:-1] if is_a_kind_of_street(street[-1]) else ()  # without "Road"
        if not all(map(people.is_also_a_word, short)) and len("".join(short)) > 5:
            yield Taught(short, match.type, match.action, is_guess=True)
    shown = words_of(match.replacement) if match.action == "mask" else ()  # or a mask would be masked again
    for words in _spellings(value, match.type) - {shown, ("".join(shown),)}:
        yield Taught(words, match.type, match.action, match.replacement, is_guess=match.rule == BARE_BSN)


def words_of(value: str) -> tuple[str, ...]:
    if value.isascii() and value.isalnum():  # most values, and much faster
        return (value.lower(),)
    return tuple(searchable(value, fold(value), ()).decode().split())


def _spellings(value: str, type: str) -> set[tuple[str, ...]]:
    if type == "DOB":
        year, *rest = normalize_date(value).split("-")
        if len(rest) != 2 or len(year) != 4:
            return set()
        return {(year, *rest), (*rest, year), (*rest[::-1], year)}
    words = words_of(value)
    joined = "".join(words)
    if len(words) > _MOST_WORDS or not _stands_out(joined, len(words), type):
        return set()
    postcode = len(joined) == 6 and re.fullmatch(r"(\d{4})([a-z]{2})", joined)
    return {words, (joined,), *([postcode.groups()] if postcode else [])}


def _stands_out(joined: str, words: int, type: str) -> bool:
    """Whether the same characters elsewhere are likely to be this value."""
    is_a_word = words == 1 and joined.isalpha()
    if type == "FIELD" and not joined.isdigit():  # somebody chose to hide it, and a diagnosis is a word too
        return len(joined) >= 3 and not (is_a_word and people.is_an_everyday_word(joined))
    if type == SECRET and _is_a_pin(joined):
        return words in (1, len(joined))
    return len(joined) >= (6 if type == SECRET else 5) and not (is_a_word and people.is_also_a_word(joined))


class Lesson:
    """A set of taught values. It never changes, so results can be remembered by it."""

    __slots__ = ("_by_anchor", "anchors", "identity", "taught")
    _by_anchor: dict[bytes, tuple[Taught, ...]]

    def __init__(self, earlier: "Lesson | None" = None, new: Sequence[Taught] = ()) -> None:
        self.taught: frozenset[Taught] = earlier.taught.union(new) if earlier else frozenset(new)
        by_anchor = dict(earlier._by_anchor) if earlier else {}
        added: dict[bytes, list[Taught]] = {}
        for value in new:
            for anchor in map(str.encode, anchors_of(value)):
                added.setdefault(anchor, []).append(value)
        for anchor, values in added.items():
            by_anchor[anchor] = (*by_anchor.get(anchor, ()), *values)
        self._by_anchor = by_anchor
        self.identity = object()  # for a cache that must not keep the values alive
        self.anchors = frozenset(by_anchor)  # a text without any of these words holds none of the values

    def extended(self, new: Iterable[Taught]) -> "Lesson":
        return Lesson(self, sorted(new, key=attrgetter("words", "type", "replacement")))

    def bearing_on(self, words: Iterable[bytes]) -> "tuple[Taught, ...] | Lesson":
        """The values that a text with these words may hold. If those are many, the whole lesson:
        thousands of values and thousands of texts can share one word."""
        anchors = self.anchors.intersection(words)
        is_many = sum(map(len, map(self._by_anchor.__getitem__, anchors))) > _FEW_VALUES
        return self if is_many else self.values_at(anchors)

    def values_in(self, words: Iterable[str]) -> tuple[Taught, ...]:
        return self.values_at(self.anchors.intersection(map(str.encode, words)))

    def values_at(self, anchors: Iterable[bytes]) -> tuple[Taught, ...]:
        """Of two with the same words, the first wins."""
        longest_first = sorted(sorted(anchors), key=len, reverse=True)
        return tuple(dict.fromkeys(chain.from_iterable(map(self._by_anchor.__getitem__, longest_first))))


NO_LESSON = Lesson()


def is_a_phrase(value: Taught) -> bool:
    return len(value.words) > 1 and value.type in PHRASES


def anchors_of(value: Taught) -> Iterable[str]:
    """In a reply or a phrase another rule may have hidden the longest word, so there each one counts."""
    if len(value.words) == 1 or value.reply or value.type == KEPT or is_a_phrase(value):
        return value.words
    return (max(value.words, key=len),)
