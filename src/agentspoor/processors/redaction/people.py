"""Whether words, or an id such as `anne_smit_72`, spell a person's name."""

import re
from functools import lru_cache

from agentspoor.processors.redaction.names.lexicon import (
    COMMON,
    FAMILY,
    GIVEN,
    NAME,
    NEVER,
    NOT_A_PERSON,
    ORDINARY,
    THING,
    shared_lexicon,
)
from agentspoor.processors.redaction.names.vocabulary import PARTICLES

_WORD = re.compile(r"[^\W\d_]+")
_TITLE = re.compile(r"(?i:mrs?|ms|miss|dr|d?hr|mw|mevr|de heer|mevrouw)\.? (?=[A-Z]\b)")
_NO_INITIALS = re.compile(r"^U\.S\.|[^,] (?:[BCN]\.V|S\.A|V\.O\.F|L\.P|D\.C)\.?$")
_INITIALS = r"(?:[A-Z]\b\.? ?){1,4}"
_PARTICLES = r"(?i:(?:van|de[nr]?|te[nr]?|v/?d|von|el|al)\b ?){0,2}"
_SURNAME = r"(?P<surname>[^\W\d_]{2,})(?:-[^\W\d_]+(?: [^\W\d_]+){0,2})?"
_has_an_initial = re.compile(r"[A-Z]\b(?<!\w.)").search
_WITH_INITIALS = (
    re.compile(rf"{_INITIALS}{_PARTICLES}{_SURNAME}"),
    re.compile(rf"{_PARTICLES}{_SURNAME},? {_INITIALS}{_PARTICLES}"),
)


def kind_of(word: str) -> int:
    return shared_lexicon().kinds[word.capitalize()]


def is_particle(word: str) -> bool:
    return word.lower() in PARTICLES


def is_also_a_word(word: str) -> bool:
    return bool(kind_of(word) & NOT_A_PERSON)


def is_a_guess_alone(word: str) -> bool:
    """Without a first name, a surname or a rare word is often a firm or a term."""
    return bool(kind_of(word) and not kind_of(word) & GIVEN)


def is_mostly_a_word(word: str) -> bool:
    return bool(kind_of(word) & COMMON)


def is_an_everyday_word(word: str) -> bool:
    return bool(kind_of(word) & NEVER) or shared_lexicon().is_frequent(word)


def is_only_a_word(word: str) -> bool:
    return len(word) > 3 and word.isalpha() and kind_of(word) & (ORDINARY | NAME) == ORDINARY


def is_a_thing(word: str) -> bool:
    return kind_of(word) & (THING | NAME) == THING


def is_listed(word: str) -> bool:
    return bool(kind_of(word) & NAME)


def could_be_a_name(word: str) -> bool:
    return is_particle(word) or is_listed(word) or not kind_of(word) & COMMON


def spells_a_name(value: str, *, is_expected: bool) -> bool:
    """Where a name is expected, words that no list knows count as names."""
    if is_expected and _has_an_initial(value, 0, 100) and _is_a_surname_with_initials(value[:100]):
        return True
    if ", " in value and is_particle(value.rpartition(" ")[2]):  # as Dutch lists write it: "Wit, Anne de"
        value = " ".join(reversed(value.split(", ", 1)))
    return _spell_a_name(tuple(_WORD.findall(value[:100])), is_expected)


def title_length(value: str) -> int:
    """Before initials, where "Hr" and "MS" can be nothing else."""
    title = _TITLE.match(value)
    return title.end() if title else 0


def _is_a_surname_with_initials(value: str) -> bool:
    """Without a title, a dot or a particle, "Hall B" and "A Baker" are written alike."""
    start = title_length(value)
    name = next(filter(None, (form.fullmatch(value, start) for form in _WITH_INITIALS)), None)
    if name is None or name["surname"].islower() or _NO_INITIALS.search(value):
        return False
    kind = kind_of(name["surname"])
    if kind & NEVER or (kind & THING and not kind & FAMILY):
        return False
    if start or "." in value or any(map(is_particle, value.split())):
        return bool(kind & NAME or not kind & NOT_A_PERSON)
    return bool(kind & FAMILY) and (not kind & NOT_A_PERSON or (value.isupper() and not kind & COMMON))


@lru_cache(maxsize=4096)
def _spell_a_name(parts: tuple[str, ...], is_expected: bool) -> bool:
    words = [word for word in parts if len(word) > 1 and not is_particle(word)]
    kinds = list(map(kind_of, words))
    if not 2 <= len(kinds) <= 5 or len({word.islower() for word in words}) > 1:
        return False
    if any(kind & NOT_A_PERSON and not kind & NAME for kind in kinds):
        return False
    first, last = kinds[0], kinds[-1]
    if first & GIVEN and last & NAME:
        return not (first & COMMON and last & ORDINARY)
    if is_expected:
        return not any(kind & COMMON for kind in kinds) and not all(kind & NOT_A_PERSON for kind in kinds)
    is_sure = [kind & wanted and not kind & NOT_A_PERSON for kind, wanted in ((first, GIVEN), (last, NAME))]
    # By its ending alone, a random id can pass for a surname.
    is_known = first & GIVEN or shared_lexicon().lists(words[-1])
    return bool(any(is_sure) and is_known and not (first | last) & COMMON and min(map(len, words)) > 2)


def is_personal_user_id(value: str) -> bool:
    """For a value that is said to be a user's id: anything but plain words, such as `test_user_7`."""
    return any(kind & NAME or not kind & NOT_A_PERSON for kind in map(kind_of, _WORD.findall(value)))
