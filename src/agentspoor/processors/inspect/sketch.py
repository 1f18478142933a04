"""Keyed sketches of word sets: enough to tell how alike two texts are, not what they say.

A sketch is one number, in hex. From its low end: 256 bits set by a sample of the words, 32 set by the
identifiers among them, and 32 for whatever else must be equal for two texts to be about the same thing.
"""

import re
import string
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache, reduce
from itertools import filterfalse
from math import log
from operator import or_
from typing import NamedTuple
from zlib import crc32

from agentspoor.processors.cache import Memo

_WORD_BITS = 256
_SAMPLE = 64  # the words with the lowest checksums, so that like texts sample the same ones
_LONGEST_TEXT = 8192
_CACHE_BYTES = 16 * 2**20
_SIZES = [-_WORD_BITS * log(1 - ones / _WORD_BITS) for ones in range(2 * _SAMPLE + 1)]
_SEPARATORS = (string.punctuation + string.whitespace).encode()
_FOLD = bytes.maketrans(
    string.ascii_uppercase.encode() + _SEPARATORS, string.ascii_lowercase.encode() + b" " * len(_SEPARATORS)
)
# Thai, kana and Han have no spaces: each character counts as a word.
UNSPACED = re.compile("([\u0e00-\u0e7f\u3000-\u9fff])")


class Sketcher:
    def __init__(self, fingerprint: Callable[[bytes], int]) -> None:
        self._fingerprint = fingerprint
        self._bits = Memo[bytes, int](self._bits_of, len, _CACHE_BYTES).__getitem__

    def sketch(self, text: str, subject: int = 0, names: Iterable[str] = ()) -> str:
        """`names` count as identifiers."""
        text = text[:_LONGEST_TEXT]
        if not text.isascii():
            text = " ".join(UNSPACED.split(text.casefold()))
        words: Collection[bytes] = text.encode(errors="replace").translate(_FOLD).split()
        bits = subject << (_WORD_BITS + 32)
        for name in names:
            bits |= 1 << (_WORD_BITS + self._fingerprint(name.lower().encode(errors="replace")) % 32)
        if len(words) > _SAMPLE and len(words := set(words)) > _SAMPLE:
            identifiers = reduce(or_, map(self._bits, filterfalse(bytes.isalpha, words)), 0)
            bits |= identifiers >> _WORD_BITS << _WORD_BITS
            words = sorted(words, key=crc32)[:_SAMPLE]
        return f"{reduce(or_, map(self._bits, words), bits):x}"

    def _bits_of(self, word: bytes) -> int:
        rest, bit = divmod(self._fingerprint(word), _WORD_BITS)
        is_identifier = word.isascii() and not word.isalpha()
        return 1 << bit | is_identifier << (_WORD_BITS + rest % 32)


class Words(NamedTuple):
    """A sketch, read back."""

    bits: int
    identifiers: int
    subject: int

    @staticmethod
    @lru_cache(maxsize=256)  # rules compare each text with the few before it
    def of(sketch: str) -> "Words":
        rest, bits = divmod(int(sketch or "0", 16), 1 << _WORD_BITS)
        return Words(bits, rest & 0xFFFFFFFF, rest >> 32)

    @property
    def size(self) -> int:
        return self.bits.bit_count()

    def similarity(self, other: "Words") -> float:
        """The shared part of their words, from 0 to 1. It is 0 if they are about different things."""
        swapped = self.identifiers & ~other.identifiers and other.identifiers & ~self.identifiers
        if swapped or self.subject != other.subject or not (self.bits and other.bits):
            return 0
        union = _SIZES[(self.bits | other.bits).bit_count()]
        return (_SIZES[self.bits.bit_count()] + _SIZES[other.bits.bit_count()] - union) / union

    def without(self, other: "Words") -> int:
        """About how many of its words the other lacks."""
        return (self.bits & ~other.bits).bit_count()
