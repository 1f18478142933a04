"""Each model call repeats the conversation so far. Only its new messages cost anything."""

import re
from collections.abc import Iterable
from functools import partial

from msgspec import Struct

from agentspoor.processors.cache import Recent
from agentspoor.processors.redaction import answers
from agentspoor.processors.redaction.fields import Place
from agentspoor.processors.redaction.lessons import BYTES_PER_VALUE, Lesson, Taught, anchors_of
from agentspoor.processors.redaction.match import Match, rewrite
from agentspoor.processors.redaction.scan import Scan
from agentspoor.processors.redaction.scanner import Scanner
from agentspoor.processors.redaction.schemas import Mark
from agentspoor.processors.redaction.structure import split_array

_has_two_objects = re.compile(r"\}, ?\{").search
_OPENING = 64
_BYTES_PER_HISTORY, _BYTES_PER_MESSAGE = 600, 100


def may_be_history(text: str) -> bool:
    """Other lists of records do not grow, and come again whole inside a message."""
    is_a_list = text.startswith("[{") and _has_two_objects(text) is not None
    return is_a_list and ('role"' in text or 'type"' in text or 'kind"' in text or 'content"' in text)


class _History(Struct, gc=False):
    """What is known of a JSON array of messages. Thousands are under way, so its text is not kept."""

    separator: str
    lesson: Lesson  # only grows
    digest: int = 0  # of all but the closing bracket
    starts: list[int] = []  # of each message, and of the next
    words: list[bytes] = []  # of each message
    # By the number of a message that redaction changes:
    changes: dict[int, Match] = {}
    tallies: dict[int, str] = {}
    taught: frozenset[Taught | Mark] = frozenset()
    weight: int = _BYTES_PER_HISTORY

    def range_of(self, number: int) -> tuple[int, int]:
        return self.starts[number], self.starts[number + 1] - len(self.separator)

    def message(self, text: str, number: int) -> str:
        return text[slice(*self.range_of(number))]


class Histories:
    def __init__(self, scanner: Scanner, max_bytes: int) -> None:
        self._scanner = scanner
        self._latest = Recent[tuple[str, Place, str], _History](max_bytes)

    def follows(self, trace_id: str, place: Place, text: str) -> bool:
        """Whether a text begins like a history that is known."""
        return (trace_id, place, text[:_OPENING]) in self._latest

    def redact(self, trace_id: str, place: Place, text: str, lesson: Lesson) -> Scan | None:
        """With the lesson applied. None if the text is no history."""
        key = trace_id, place, text[:_OPENING]
        history = self._latest.take(key)
        if history is None or (messages := _added_to(history, text)) is None:
            if (split := split_array(text)) is None or len(split[1]) < 2:
                return None
            history, messages = _History(split[0], lesson, starts=[1]), split[1]
            history.weight += BYTES_PER_VALUE * len(lesson.taught)
        if lesson is not history.lesson:
            self._learn(history, place, text, lesson)
        if messages:
            self._add(history, place, text, messages)
        self._latest.put(key, history, history.weight)
        redacted, tally = rewrite(text, history.changes.values()), "".join(history.tallies.values())
        return Scan(text, redacted, b"", (), tally, history.taught, untouched_by=lesson.identity)

    def _learn(self, history: _History, place: Place, text: str, lesson: Lesson) -> None:
        if not (new := lesson.taught - history.lesson.taught):
            return
        has_forgotten = len(lesson.taught) < len(history.lesson.taught) + len(new)
        history.lesson = history.lesson.extended(new) if has_forgotten else lesson
        history.weight += BYTES_PER_VALUE * len(new)
        anchors = {anchor.encode() for value in new for anchor in anchors_of(value)}
        scans = self._scanner.scans[place]
        stale = [
            number for number, words in enumerate(history.words) if not anchors.isdisjoint(words.split())
        ]
        if stale:
            self._render(history, [(number, scans[history.message(text, number)]) for number in stale])
            history.changes = dict(sorted(history.changes.items()))

    def _add(self, history: _History, place: Place, text: str, messages: list[str]) -> None:
        known, gap = len(history.words), len(history.separator)
        scans = list(map(self._scanner.scans[place].__getitem__, messages))
        if taught := [scan.taught for scan in scans if not scan.taught <= history.taught]:
            history.taught = history.taught.union(*taught)
        history.digest = hash(text[:-1])
        for scan in scans:
            history.starts.append(history.starts[-1] + len(scan.text) + gap)
            history.words.append(scan.words)
            history.weight += len(scan.words) + _BYTES_PER_MESSAGE
        if answered := answers.in_messages(
            messages, known, partial(history.message, text), self._scanner.hider
        ):
            history.taught |= answered
        self._render(history, enumerate(scans, known))

    def _render(self, history: _History, scans: Iterable[tuple[int, Scan]]) -> None:
        lesson = history.lesson if history.lesson.anchors else None
        for number, scan in scans:
            scan = self._scanner.after(scan, lesson)
            if scan.matches or number in history.changes:
                if number not in history.changes:
                    history.weight += len(scan.redacted) + 3 * _BYTES_PER_MESSAGE
                history.changes[number] = Match(*history.range_of(number), "", "", scan.redacted)
                history.tallies[number] = scan.tally


def _added_to(earlier: _History, text: str) -> list[str] | None:
    """The messages that a text has more. None if it does not continue that history."""
    _, end = earlier.range_of(len(earlier.words) - 1)
    if len(text) == end + 1:
        return [] if text[end] == "]" and hash(text[:end]) == earlier.digest else None
    if not text.startswith(earlier.separator, end) or hash(text[:end]) != earlier.digest:
        return None
    split = split_array(f"[{text[end + len(earlier.separator) :]}")
    return None if split is None or (len(split[1]) > 1 and split[0] != earlier.separator) else split[1]
