"""Text as the rules read it: one byte a character, so that byte offsets are character offsets."""

import codecs
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import AnyStr

from msgspec import Struct

from agentspoor.processors.cache import Memo
from agentspoor.processors.redaction.match import Match

DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_LOOKALIKES = dict(
    zip("\u2018\u2019\u02bc\u201c\u201d\u2212øØłŁđĐßæÆœŒ\u0131", "'''\"\"-oOlLdDsaAoOi", strict=True)
)
_CASED_LETTER = b"\xaa"  # of an alphabet such as Greek or Cyrillic
_UNCASED_LETTER = b"\xba"
_OTHER = b"\xa4"
_ONLY_WORDS = bytes(
    ord(chr(byte).lower()) if chr(byte).isalnum() and byte < 128 else 32 for byte in range(256)
)
# Chinese and Japanese put no space between words, so each character is one.
_UNSPACED = re.compile(r"[\u3040-\u9fff]")
_WORD = re.compile(rf"{_UNSPACED.pattern}|(?:[^\W_\u3040-\u9fff]|[\u0300-\u036f])+")
_ASCII_WORD = re.compile("[a-z0-9]+")
_UP_TO_A_LONG_ASCII_RUN = re.compile(r"(?>[\x00-\x7f]{0,12}+[^\x00-\x7f]++)++")
_TABLE_BYTES = 8 << 20


def _fold_character(character: str) -> bytes:
    if character.isascii():
        return character.encode()
    category = unicodedata.category(character)
    if category == "Nd":
        return b"%d" % unicodedata.digit(character)
    if category[0] == "Z" or category == "Cf":
        return b" "
    if category == "Pd":
        return b"-"
    base = _LOOKALIKES.get(character) or unicodedata.normalize("NFKD", character)[0]
    if base.isascii() and category not in ("No", "So"):
        return base.encode()
    return (
        _CASED_LETTER if category in ("Lu", "Ll", "Mn") else _UNCASED_LETTER if category == "Lo" else _OTHER
    )


def _plain_character(character: str) -> str:
    if unicodedata.combining(character):
        return ""
    return folded.decode() if (folded := _fold_character(character)).isascii() else character


def _character_in_words(character: str) -> str:
    if not _WORD.match(character):
        return " "
    return f" {_plain_character(character)} " if _UNSPACED.match(character) else _plain_character(character)


def _table(translate: Callable[[str], str]) -> Memo[int, str]:
    """For `str.translate`."""
    return Memo(lambda code: translate(chr(code)), lambda _: 0, _TABLE_BYTES)


_FOLDED = _table(lambda character: _fold_character(character).decode("latin-1"))
_PLAIN = _table(_plain_character)
_IN_WORDS = _table(_character_in_words)


def _fold_run(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    run = _UP_TO_A_LONG_ASCII_RUN.match(error.object, error.start)
    assert run
    return run[0].translate(_FOLDED).encode("latin-1"), run.end()


codecs.register_error("agentspoor.fold", _fold_run)


def fold(text: str) -> bytes:
    """Accents go, and every kind of space, dash, quote and digit becomes the ASCII one."""
    return text.encode("ascii", "agentspoor.fold")


def plain(text: str) -> str:
    """Like `fold`, but other scripts stay as they are."""
    return text if text.isascii() else text.translate(_PLAIN)


class Word(Struct, gc=False):
    start: int
    end: int
    text: str  # plain, in lower case


def _open_ranges(text: str | bytes, closed: Sequence[Match]) -> Iterator[tuple[int, int]]:
    position = 0
    for match in closed:
        yield position, match.start
        position = match.end
    yield position, len(text)


def _outside(text: AnyStr, closed: Sequence[Match]) -> list[AnyStr]:
    return [text[start:end] for start, end in _open_ranges(text, closed)]


def words_in(text: str, closed: Sequence[Match] = ()) -> list[Word]:
    """The words outside the closed ranges."""
    ranges = _open_ranges(text, closed)
    if text.isascii():
        lower = text.lower()
        return [Word(*word.span(), word[0]) for at in ranges for word in _ASCII_WORD.finditer(lower, *at)]
    found = (word for at in ranges for word in _WORD.finditer(text, *at))
    return [Word(*word.span(), plain(word[0]).lower()) for word in found]


def searchable(text: str, folded: bytes, closed: Sequence[Match]) -> bytes:
    """The same words as `words_in`, between spaces, and made much faster."""
    if not text.isascii() and (_CASED_LETTER[0] in folded or _UNCASED_LETTER[0] in folded):
        return " ".join(_outside(text, closed)).translate(_IN_WORDS).lower().encode(errors="replace")
    if closed:
        folded = b" ".join(_outside(folded, closed))
    return folded.translate(_ONLY_WORDS)
