"""Dates of birth. Other dates are needed for debugging, so the words around a date decide."""

import re

from agentspoor.processors.redaction.people import spells_a_name
from agentspoor.processors.redaction.rules.rule import Candidate, Rule
from agentspoor.processors.redaction.search import Pattern

_MONTH_NAMES = (
    "jan january januari,feb february februari,mar march maart mrt,apr april,may mei,jun june juni,"
    "jul july juli,aug august augustus,sep sept september,oct october okt oktober,nov november,dec december"
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES.split(","), 1) for name in names.split()}
_MONTH = "(?i:" + "|".join(sorted(_MONTHS, key=len, reverse=True)) + r")\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|e)?"
_CUE = r"(?i:\bborn\b|birth|\bdob\b|\bd\.o\.b\b\.?|\bb-?day|geboren|geboorte|\bgeb\b\.?|verjaardag)"

_ISO = re.compile(r"([0-9]{4})-0?([0-9]{1,2})-0?([0-9]{1,2})")
_cue = Pattern(_CUE)
_cues_in = re.compile(_CUE, re.ASCII).finditer  # as in RE2, a letter of another script ends a word
_is_a_time = re.compile(r"[T ]\d\d:").match
_follows_a_name = re.compile(
    r"(?:[A-Z][a-z]+ (?:[a-z]{2,3} ){0,2}[A-Z][a-z]+|\x00)\**(?:, | \(| - )\Z"
).search
_follows_two_capitals = re.compile(r"([A-Z][a-z]+ (?:[a-z]{2,3} ){0,2}[A-Z][a-z]+) \Z").search
_is_another_date = re.compile(
    r"(?i)flight|depart|arriv|order|deliver|book|travel|vlucht|bestel|lever|since|sinds"
).search


def _date(year: str, short_year: str = "") -> str:
    return (
        rf"{year}[./-]\d\d?[./-]\d\d?|\d\d?[ ./-]\d\d?[ ./-]{year}|{_DAY}(?: of)?[ -]{_MONTH},?[ -]{year}"
        rf"|{_MONTH} {_DAY},? {year}{short_year}"
    )


DATE = _date(
    r"(?:19|20)\d\d",
    rf"|\d\d?[./-]\d\d?[./-]\d\d|{_DAY}(?: of)? {_MONTH} '?\d\d|(?:19|20)\d{{6}}|\d{{4}}(?:19|20)\d\d",
)


def date_part(word: str) -> str:
    """A day, month or year as a number without leading zeros."""
    return str(_MONTHS.get(word, "")) or re.sub(r"^0|(?<=\d)(?:st|nd|rd|th|e|t\d*)$", "", word)


def normalize_date(value: str) -> str:
    """Year, month and day. Digits are read day first, unless that is impossible or they have slashes."""
    if iso := _ISO.fullmatch(value):
        return "-".join(iso.groups())
    words = [word for word in re.findall(r"[^\W_]+", value.lower()) if word != "of"][:3]
    parts = [date_part(word) for word in words]
    if len(parts) != 3 or not all(part.isdecimal() and len(part) < 5 for part in parts):
        return value
    if len(parts[0]) < 4:
        first, second, year = parts
        month_first = words[0] in _MONTHS or int(second) > 12 or ("/" in value and int(first) <= 12)
        parts = [year, first, second] if month_first and words[1] not in _MONTHS else [year, second, first]
    return "-".join(parts)


def _is_announced(candidate: Candidate) -> bool:
    before = candidate.before(70)
    cue = max(_cues_in(before), key=re.Match.end, default=None)
    if cue is None:
        return False
    gap = before[cue.end() :]
    is_recent = re.search(r"20[2-9]\d", candidate.value)
    return not _is_another_date(gap) and not (
        is_recent and (len(gap) > 12 or before[cue.end() :].startswith("day "))
    )


def _is_implied(candidate: Candidate) -> bool:
    if _is_a_time(candidate.after(4)) or _is_another_date(candidate.before(25)):
        return False
    name = _follows_two_capitals(candidate.before(40))
    if name and re.search(r"19\d\d|200\d", candidate.value) and spells_a_name(name[1], is_expected=False):
        return True
    near = (candidate.before(400) + candidate.after(40)).encode("latin-1")
    return bool(_cue.next(near, 0) or candidate.is_an_answer() or _follows_a_name(candidate.before(40)))


RULES = (
    Rule(
        "birth.announced",
        "DOB",
        rf"{_CUE}[^\d.!?]*?\b({DATE})(?:\b|T)",
        "I was born on April 5th, 1990",
        "add my date of birth to the flight on 2024-05-17",
        _is_announced,
    ),
    Rule(
        "birth.implied",
        "DOB",
        r"\b(?:" + _date(r"(?:19[2-9]\d|20[01]\d)") + r")\b",
        "| Passenger | Date of birth |\n| 1 | 2024-05-17 | 1990-04-05 |",
        "the format dates from 1996-11-01",
        _is_implied,
        is_guess=True,
    ),
)
