"""The machine-readable lines of a passport, a visa or an identity card (ICAO 9303)."""

import re
from itertools import cycle

from agentspoor.processors.redaction.match import PERSON
from agentspoor.processors.redaction.rules.rule import Candidate, Rule

_SHORTEST = 28  # a line has 30, 36 or 44 characters, of which OCR may lose some
_LONGEST = 90  # with all lines joined
_RUN = re.compile(r"[A-Z\d<]*+")
_DATES = r"\d{7}[MFX]\d{7}"  # birth, sex and expiry, each date with its check digit
# The kind of document and its country come first, except on a card's third line.
_NAME = re.compile(r"(?:(?=[PIACV]<|.{34})[PIACV][A-Z<][A-Z][A-Z<]{2})?((?>[A-Z]++<)++(?><[A-Z]++)++)<*")


def _takes_its_line(candidate: Candidate) -> bool:
    """The patterns have only a rare part of it: to begin at any capital would slow every search."""
    before, after = _RUN.match(candidate.before(_LONGEST)[::-1]), _RUN.match(candidate.after(_LONGEST))
    assert before and after
    candidate.start -= before.end()
    candidate.end += after.end()
    return _SHORTEST <= len(candidate.value) <= _LONGEST


def _has_its_check_digit(date: str) -> bool:
    return sum(int(digit) * weight for digit, weight in zip(date[:6], cycle((7, 3, 1)))) % 10 == int(date[6])


def _is_a_line_of_numbers(candidate: Candidate) -> bool:
    """Fillers are proof enough: a line with a misread digit is as personal."""
    found = candidate.value
    is_proven = "<" not in found and _has_its_check_digit(found[:7]) and _has_its_check_digit(found[8:])
    if not _takes_its_line(candidate):
        return False
    return is_proven or ("<" in candidate.value and sum(map(str.isdigit, candidate.value)) > 2)


def _is_a_line_of_names(candidate: Candidate) -> bool:
    name = _NAME.fullmatch(candidate.value) if _takes_its_line(candidate) else None
    if name:
        candidate.start, candidate.end = candidate.start + name.start(1), candidate.start + name.end(1)
    return bool(name)


RULES = (
    Rule(
        "travel_document.name",
        PERSON,
        r"[A-Z]<<[A-Z]",
        "P<NLDDE<WIT<<ANNE<MARIA<<<<<<<<<<<<<<<<<<<<<",
        "MASK<<SHIFT and cat<<EOF",
        _is_a_line_of_names,
        may_begin_inside=False,
    ),
    Rule(
        "travel_document.numbers",
        "NATIONAL_ID",
        rf"{_DATES}|\d<<|<<\d",
        "NX4820KP71NLD9004125F3104127<<<<<<<<<<<<<<04",
        "1<<20, and parcel 00340434161094042557M1234567890",
        _is_a_line_of_numbers,
        may_begin_inside=False,
    ),
)
