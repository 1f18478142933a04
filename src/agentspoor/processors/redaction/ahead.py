"""Fills the scanner's caches for spans that are about to be redacted, and changes no result.

Like texts, one after another, scan a fifth faster than in the order in which spans hold them.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from agentspoor.processors.model import Span
from agentspoor.processors.redaction import escapes, structure
from agentspoor.processors.redaction.fields import Place
from agentspoor.processors.redaction.history import Histories, may_be_history
from agentspoor.processors.redaction.scanner import Scanner

# Shorter texts are seldom new, and a group of longer ones could push itself out of the cache.
_SHORTEST, _LONGEST = 20, 4000
_CACHE_BYTES_PER_CHARACTER = 40  # of new histories, so that their parts stay until they are used


class Ahead:
    def __init__(
        self, scanner: Scanner, histories: Histories, place_of: Callable[[str], Place], cache_bytes: int
    ) -> None:
        self._scanner = scanner
        self._histories = histories
        self._place_of = place_of
        self._most_characters = cache_bytes // _CACHE_BYTES_PER_CHARACTER

    def scan(self, spans: Sequence[Span], prose: Sequence[str]) -> None:
        """`prose` is known to stand somewhere in these spans."""
        by_key: defaultdict[str, list[str]] = defaultdict(list)
        long_texts: dict[tuple[str, str], str] = {}
        for span in spans:
            for key, value in span.attributes.items():
                if type(value) is str and len(value) >= _SHORTEST:
                    if len(value) >= _LONGEST or may_be_history(value):
                        long_texts.setdefault((span.trace_id, key), value)
                    else:
                        by_key[key].append(value)
        messages = self._new_messages(long_texts)
        prose = [*prose, *(text for of_key in messages.values() for text in _prose_in(of_key))]
        self._scanner.scan_prose([text for text in prose if _SHORTEST <= len(text) < _LONGEST])
        for key, texts in (*by_key.items(), *messages.items()):
            # Sorting puts the messages of one role together, and the results of one tool.
            list(map(self._scanner.scans[self._place_of(key)].__getitem__, sorted(texts)))

    def _new_messages(self, long_texts: dict[tuple[str, str], str]) -> dict[str, list[str]]:
        """Of the histories that are not known yet, by key."""
        messages: defaultdict[str, list[str]] = defaultdict(list)
        room = self._most_characters
        for (trace_id, key), text in long_texts.items():
            place = self._place_of(key)
            scans = self._scanner.scans[place]
            is_new = not (len(text) > room or self._histories.follows(trace_id, place, text) or text in scans)
            if is_new and may_be_history(text) and (split := structure.split_array(text)):
                new = [message for message in split[1] if message not in scans]
                messages[key] += new
                room -= sum(map(len, new))
        return messages


def _prose_in(messages: Iterable[str]) -> list[str]:
    strings = structure.split_strings(",".join(messages), strict=True)[1::2]
    prose = [text for text in strings if " " in text and text[0] not in "[{"]
    return list(map(escapes.without_backslashes, prose))
