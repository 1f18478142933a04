"""Ids that spell a name."""

import re

from agentspoor.processors.redaction.people import is_also_a_word, is_personal_user_id, spells_a_name
from agentspoor.processors.redaction.rules.rule import Candidate, Rule

_SEPARATOR = re.compile(r"[._-]")
_is_announced = re.compile(
    r"(?i)(?:(?:user|customer|gebruikers).?(?:id|name|naam)|login)(?: is)?\W{1,5}\Z"
).search


def _spells_a_name(candidate: Candidate) -> bool:
    value = candidate.value
    if _is_announced(candidate.before(40)):
        return is_personal_user_id(value)
    words = _SEPARATOR.split(value)
    for first in range(len(words) - 1):  # past a prefix, as in user_anne_smit_72
        # With dashes it is more often a model or a release, so there its first word must be a name only.
        is_doubtful = "-" in value and is_also_a_word(words[first])
        if not is_doubtful and spells_a_name(" ".join(words[first:]), is_expected=False):
            candidate.start += sum(map(len, words[:first])) + first
            return True
    return False


RULES = (
    Rule(
        "id.personal",
        "USER_ID",
        r"(?:\b|_)([A-Za-z]{2,}(?:[._-][A-Za-z]{2,}){1,3}(?:[._-]?\d{2,}|_\d))\b",
        "I am user_anne_de_vries_7287",
        "paid with gift_card_7287, see max_size_10 of claude-opus-45",
        _spells_a_name,
        may_begin_inside=False,
    ),
    Rule(
        "id.account",
        "USER_ID",
        r"(?:/home/|[/\\]Users[/\\]|\b[A-Z]{3,}\\|(?:^|\s)@|:(?:user|assumed-role/[\w-]+)/)"
        r"([A-Za-z]{2,}(?:[._][A-Za-z]{2,}){1,3})\b",
        "in /home/anne.smit/app",
        "in /home/build.agent/app, under @pytest.mark.skip",
        lambda candidate: spells_a_name(candidate.value, is_expected=False),
    ),
    Rule(
        "id.profile",
        "USER_ID",
        r"linkedin\.com/in/([\w-]{3,})",
        "see linkedin.com/in/asmit-4a1b2c",
        "see linkedin.com/company/acme",
    ),
)
