"""The parties to a payment in a bank statement: SWIFT's MT940 and MT103, and ACH descriptions."""

import re
from collections.abc import Iterator

from agentspoor.processors.redaction.people import spells_a_name, title_length
from agentspoor.processors.redaction.tables import Cell, Keyed

# For RE2. MT940's free text, which may wrap inside a tag, and what comes before a name elsewhere.
IN_PROSE = r":(?:86|50K|59):|/(?:NAME|CNTP|ULT[CD])/|INDN:"

_WRAP = r"(?:\r?\n(?!:\d\d|-))?"  # a line ends after 65 characters, also inside a word
_CHARACTER = rf"{_WRAP}[^/\r\n]"


def _wrapped(*tags: str) -> str:
    return "(?:" + "|".join(_WRAP.join(tag) for tag in tags) + ")"


_AND_OTHERS = rf"(?i:{_wrapped(' en/of', ' e/o', ' eo', ' cj')})\b"
_PARTY = re.compile(
    # `CNTP` has the account, the bank and then the name.
    rf"(?:{_wrapped('/CNTP/')}(?>(?>{_CHARACTER}){{0,40}}+{_WRAP}/){{2}}"
    rf"|{_wrapped('/NAME/', '/ULTC/', '/ULTD/')})((?>{_WRAP}{_AND_OTHERS}|{_CHARACTER}){{1,140}}+)"
    rf"|\?32((?>{_WRAP}(?:\?33|[^?\r\n])){{1,60}}+)"  # as German banks number the parts
    r"|:(?<![\w.].)(?:50K|59):(?>/[^\r\n]{0,40}+\r?\n)?+([^\r\n]{1,35}+)"  # not in 12:59: or main.py:59:
    r"|INDN:([^:\r\n]{1,30}?) ++CO ID"
)
_BREAK = re.compile(r"[\r\n]|\?33")
_JOINT = re.compile(rf"{_AND_OTHERS}\s*+|\Z")


def in_prose(text: str) -> Keyed:
    """A party can also be a firm, which stays."""
    for party in _PARTY.finditer(text):
        holders = list(_holders(text, *party.span(party.lastindex or 0)))
        if any(spells_a_name(holder.text, is_expected=True) for holder in holders):
            for holder in holders:
                holder.start += title_length(text[holder.start : holder.end])
                yield "full_name", holder


def _holders(text: str, start: int, end: int) -> Iterator[Cell]:
    """A joint account has two."""
    for joint in _JOINT.finditer(text, start, end):
        name = text[start : joint.start()].rstrip()
        yield Cell(start, start + len(name), _BREAK.sub("", name), False)
        start = joint.end()
