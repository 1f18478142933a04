"""Finds people's names in English and Dutch free text, from word lists and cues."""

from agentspoor.processors.cache import Memo
from agentspoor.processors.redaction.folding import DIGITS_TO_ZERO

from .capitalised import CapitalisedNames
from .lexicon import shared_lexicon
from .uncapitalised import UncapitalisedNames

_LONG = 2000  # characters


class NameFinder:
    def __init__(self) -> None:
        self._in_long_texts = Memo(self._find, len, 2 << 20)
        lexicon = shared_lexicon()
        self._capitalised = CapitalisedNames(lexicon)
        self._uncapitalised = UncapitalisedNames(lexicon)

    def find(self, text: str) -> list[tuple[int, int]]:
        """The sorted, disjoint character ranges of the names in `text`, without their titles."""
        if len(text) < _LONG:
            return self._find(text)
        # A system prompt that tells the time is new on every call, but only in its digits.
        zeroed = text.encode(errors="surrogatepass").translate(DIGITS_TO_ZERO).decode(errors="surrogatepass")
        return self._in_long_texts[zeroed]

    def _find(self, text: str) -> list[tuple[int, int]]:
        found = self._capitalised.find(text) + self._uncapitalised.find(text)
        if len(found) < 2:
            return found
        merged: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if merged and start <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        return merged
