"""Values that are spelled out, as in a transcript of a call or to get past a filter."""

import re

from agentspoor.processors.redaction.match import PERSON
from agentspoor.processors.redaction.people import is_an_everyday_word, is_listed, is_personal_user_id
from agentspoor.processors.redaction.rules.rule import Candidate, Rule


def _in_brackets(words: str) -> str:
    return rf" ?[\[({{](?:{words})[\])}}] ?"


_SURE_AT = rf"{_in_brackets('at|@')}| apenstaart(?:je)? "
_AT = rf"{_SURE_AT}| at | @ ?|@ "
_DOT = rf"{_in_brackets('dot|punt|[.]')}| (?:dot|punt) "
_LABEL = r"[a-z][a-z\d-]*"
_PROVIDER = "gmail|hotmail|outlook|live|yahoo|icloud|aol|protonmail|ziggo|kpnmail|xs4all|telenet"
_ENDING = r"com|net|org|edu|gov|info|io|co|eu|nl|be|de|fr|uk|ca|au|example"
_MAILBOX = re.compile(rf"(?i)(?<![\w.+-])[\w.+-]++(?>(?:{_DOT}| (?:underscore|dash|streepje) )[\w.+-]++)*+\Z")
_is_sure = re.compile(rf"(?i){_SURE_AT}|@{_LABEL}(?:{_DOT})").match
_is_announced = re.compile(
    r"(?i)mail(?: ?ad+res+)?(?: is:?|:|'s| (?:me|mij) (?:at|on|op)| to| naar) \Z"
).search
_SIGNS = {"at": "@", "apenstaart": "@", "apenstaartje": "@", "dot": ".", "punt": "."}
_SIGNS |= {"underscore": "_", "dash": "-", "streepje": "-"}
_speaks_of_a_name = re.compile(r"(?i)(?:\b|sur|voor|achter)(?:name|naam)\b[^.?!\d]*\Z").search


def written_email(value: str) -> str:
    """`anne@example.com` for "anne [at] example dot com"."""
    return "".join([_SIGNS.get(word, word) for word in re.split(r"[\s\[\](){}]", value)])


def _follows_its_mailbox(candidate: Candidate) -> bool:
    """The pattern begins at the "at": to begin at any word would slow every search."""
    mailbox = _MAILBOX.search(candidate.text, max(0, candidate.start - 64), candidate.start)
    if mailbox is None:
        return False
    is_sure = _is_sure(candidate.value)
    candidate.start = mailbox.start()
    if is_sure or _is_announced(candidate.before(30)):
        return True
    # Not "visit us at example dot com".
    return not is_an_everyday_word(mailbox[0].lower()) and is_personal_user_id(mailbox[0])


def _spells_a_name(candidate: Candidate) -> bool:
    is_in_a_code = candidate.before(1) == "-" or candidate.after(1) == "-"
    is_known = is_listed(candidate.value.replace("-", ""))
    return not is_in_a_code and bool(is_known or _speaks_of_a_name(candidate.before(50)))


RULES = (
    Rule(
        "email.spelled",
        "EMAIL",
        # "at shop.example" is a site, unless it is where everybody has a mailbox.
        rf"(?i)(?:(?:{_SURE_AT})(?:{_LABEL}(?:\.|{_DOT}))+[a-z]{{2,}}"
        rf"|(?:{_AT}|@)(?:{_LABEL}(?:{_DOT}))+(?:{_ENDING})"
        rf"|(?:{_AT})(?:{_PROVIDER})\.(?:co\.)?(?:{_ENDING}))\b",
        "it is anne dot smit at example dot com",
        "visit us at example dot com, or sign in at outlook.com",
        _follows_its_mailbox,
        may_begin_inside=False,
    ),
    Rule(
        "name.spelled",
        PERSON,
        r"\b[A-Za-z](?:-[A-Za-z]){3,}\b",
        "my last name is spelled Z-H-U-X-L-E-Y",
        "the code is X-K-Q-P, on route A-B-C-D",
        _spells_a_name,
        may_begin_inside=False,
    ),
)
