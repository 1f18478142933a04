"""What one text gives by itself, whatever else its span holds."""

from collections.abc import Sequence
from functools import cache

from msgspec import Struct

from agentspoor.processors.redaction.fields import Place
from agentspoor.processors.redaction.lessons import Taught
from agentspoor.processors.redaction.match import Match, disjoint, rewrite
from agentspoor.processors.redaction.schemas import Mark

_TYPES: list[str] = []


class Scan(Struct, eq=False, gc=False):
    text: str
    redacted: str
    words: bytes  # those that are left, which tell at once whether a lesson applies
    matches: Sequence[Match] = ()
    tally: str = ""  # a `type_code` for each match: a history's thousands add up faster as characters
    taught: frozenset[Taught | Mark] = frozenset()
    kept: Sequence[Match] | None = None  # in prose, what was found and may stay; None if it has parts
    place: Place | None = None  # to take it apart again
    is_literal: bool = False
    is_settled: bool = False  # it became one token, or its parts are settled and its form is the same
    untouched_by: object = None  # a lesson's identity: the next span of its trace will ask the same
    checks: int = 0
    word_set: frozenset[bytes] | None = None  # made once the words were checked often


def scanned(text: str, words: bytes, matches: Sequence[Match]) -> Scan:
    if not matches:
        return Scan(text, text, words)
    tally = "".join([type_code(match.type) for match in matches])
    return Scan(text, rewrite(text, matches), words, tuple(matches), tally)


def joined(
    text: str, words: bytes, parts: Sequence[tuple[int, Scan]], *, is_data: bool, may_overlap: bool = False
) -> Scan:
    """The scan of a text, from its parts and their offsets. In data, a part after a quote is a string."""
    matches = []
    for offset, part in parts:
        quote = text[offset - 1] if offset and is_data else ""
        for match in part.matches:
            moved = Match(
                match.start + offset,
                match.end + offset,
                match.type,
                match.rule,
                match.replacement,
                match.action,
            )
            is_token = match.action == "pseudonymize" and match.replacement[0] == "["
            matches.append(moved if is_token or quote not in ('"', "'") else moved.within(quote))
    scan = scanned(text, words, disjoint(matches) if may_overlap else matches)
    scan.taught = scan.taught.union(*[part.taught for _, part in parts])
    return scan


@cache
def type_code(type: str) -> str:
    _TYPES.append(type)
    return chr(len(_TYPES) - 1)


def counts(tally: str) -> dict[str, int]:
    return {type: count for code, type in enumerate(_TYPES) if (count := tally.count(chr(code)))}
