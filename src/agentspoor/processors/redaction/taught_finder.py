"""Finds the values of a lesson in prose."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from agentspoor.processors.redaction import people
from agentspoor.processors.redaction.folding import Word, words_in
from agentspoor.processors.redaction.hiding import Hider
from agentspoor.processors.redaction.lessons import PHRASES, Lesson, Taught, is_a_phrase, words_of
from agentspoor.processors.redaction.match import KEPT, PERSON, Action, Match, disjoint
from agentspoor.processors.redaction.rules.births import date_part
from agentspoor.processors.redaction.rules.national_ids import BARE_BSN

_LONGEST_GAP = 3
_IN_A_MONTH = re.compile(r"\b(?:[Ii]n|of|until|since|early|late|next|last) (?:April|May|June|August)\Z")
_STARTS_A_SENTENCE = re.compile(r"(?:\A|[.!?\n])[\W\d]*\Z")
_IS_PART_OF_A_NUMBER = re.compile(r"(?:[$#€£]|\d[.,]|\w[_-])\Z")


class TaughtFinder:
    def __init__(self, values: Sequence[Taught]) -> None:
        self._by_words: dict[tuple[str, ...], Taught] = {}
        # For the longest word of each value: its position in the value, and the value's length.
        self._windows: dict[str, set[tuple[int, int]]] = {}
        self._replies: dict[str, list[Taught]] = {}
        self._cleared: set[tuple[str, ...]] = set()
        self._has_phrases = any(map(is_a_phrase, values))
        for value in values:
            words = value.words
            if value.type == KEPT:
                self._cleared.add(words)
            elif value.reply:
                self._replies.setdefault(value.reply, []).append(value)
            else:
                if self._by_words.setdefault(words, value).is_guess:
                    self._by_words[words] = value
                longest = max(words, key=len)
                self._windows.setdefault(longest, set()).add((words.index(longest), len(words)))

    def upheld(self, text: str, matches: Sequence[Match]) -> Sequence[Match]:
        """Without the guesses that a question has answered."""
        if not self._cleared:
            return matches
        return [
            m for m in matches if m.rule != BARE_BSN or words_of(text[m.start : m.end]) not in self._cleared
        ]

    def find(self, text: str, closed: Sequence[Match], hider: Hider) -> list[Match]:
        """The taught values in prose, outside what is already hidden or kept."""
        matches = self._find(text, closed, hider)
        if values := self._replies.get(text):
            answers = (
                Match(*value.at, value.type, "answer", value.replacement, value.action) for value in values
            )
            return disjoint([*answers, *matches])
        if self._has_phrases and closed:  # a phrase goes whole, also if a name in it went before
            around = self._find(text, [match for match in closed if match.type == KEPT], hider)
            return disjoint([*matches, *(match for match in around if match.type in PHRASES)])
        return matches

    def _find(self, text: str, closed: Sequence[Match], hider: Hider) -> list[Match]:
        words = words_in(text, closed)
        matches = []
        names = [(match.start, match.end, match.action, True) for match in closed if match.type == PERSON]
        for index, word in enumerate(words):
            for position, length in self._windows.get(word.text, ()):
                window = words[max(0, index - position) : index - position + length]
                value = self._value_of(window)
                if value is None or (value.is_guess and value.words in self._cleared):
                    continue
                start, end = window[0].start, window[-1].end
                if value.type == PERSON:
                    names.append((start, end, value.action, _is_surely_a_name(text, start, end)))
                elif not value.replacement:
                    matches.append(hider.hide(text, start, end, value.type, "taught", value.action))
                elif not (
                    text[start:end].isdigit() and _IS_PART_OF_A_NUMBER.search(text, max(0, start - 2), start)
                ):
                    matches.append(Match(start, end, value.type, "taught", value.replacement))
        matches += (
            hider.hide(text, start, end, PERSON, "taught", action)
            for start, end, action in _joined(text, names)
        )
        return disjoint(matches)

    def _value_of(self, window: Sequence[Word]) -> Taught | None:
        if any(after.start - before.end > _LONGEST_GAP for before, after in pairwise(window)):
            return None
        words = tuple(word.text for word in window)
        return self._by_words.get(words) or (
            self._by_words.get(tuple(map(date_part, words))) if len(words) == 3 else None
        )


@lru_cache(maxsize=4)
def finder_of(lesson: Lesson) -> TaughtFinder:
    return TaughtFinder(lesson.values_at(lesson.anchors))


def _is_surely_a_name(text: str, start: int, end: int) -> bool:
    """A customer called Will or May does not turn every such word into a name."""
    word = text[start:end]
    if not people.is_also_a_word(word):
        return len(word) > 2 or not word.islower()
    if (
        word.islower()
        or re.match(r" \d", text[end : end + 2])
        or _IN_A_MONTH.search(text, max(0, start - 7), end)
    ):
        return False
    goes_on = re.match(r" [a-zI]", text[end : end + 2])
    return not (
        goes_on
        and people.is_mostly_a_word(word)
        and _STARTS_A_SENTENCE.search(text[max(0, start - 6) : start])
    )


def _joined(
    text: str, names: list[tuple[int, int, Action | None, bool]]
) -> Iterator[tuple[int, int, Action | None]]:
    """Parts that stand side by side are one name, with the pseudonym of the full name."""
    names.sort(key=lambda name: name[:2])
    index = 0
    while index < len(names):
        start, end, action, is_sure = names[index]
        index += 1
        while index < len(names) and _is_inside_a_name(text[end : min(names[index][0], end + 20)]):
            end, is_sure = max(end, names[index][1]), True
            index += 1
        if is_sure:
            yield start, end, action


def _is_inside_a_name(gap: str) -> bool:
    is_spaced = gap[:1].isspace() and gap[-1:].isspace() and "\n" not in gap and len(gap) < 20
    return gap in ("", "-") or (is_spaced and all(map(people.is_particle, gap.split())))
