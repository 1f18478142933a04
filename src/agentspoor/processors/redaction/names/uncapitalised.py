"""Names that no capital marks, as typed in chats: they need a cue, or a first name that is nothing else."""

import re
from itertools import compress, count

from . import cues
from .boundaries import SPACE, WORD_REST, in_code, near_code
from .lexicon import (
    COMMON,
    DUTCH,
    DUTCH_GIVEN,
    FAMILY,
    GIVEN,
    INITIAL,
    NAME,
    NEVER,
    NOT_A_PERSON,
    ORDINARY,
    PARTICLE,
    PLACE,
    RARE_WORD,
    THING,
    TITLE,
    Lexicon,
)
from .sources import fold
from .vocabulary import (
    ASSISTANTS,
    LEADING_PARTICLES,
    ONE_LETTER_WORDS,
    THINGS_NAMED_AFTER_PEOPLE,
    TRAILING_PARTICLES,
)

_WORD = rf"(?>[^\W\d_]\.){{1,4}}+|v/d|['\u2019]t\b|[^\W\d_]{WORD_REST}"
_FIRST_WORD = re.compile(_WORD)
_NEXT_WORD = re.compile(rf"(?:{SPACE}|(?<=\b\w\.)|(?<![\w.]))({_WORD})(?![\w@]|\.\w\w)")
_CLAUSE_END = re.compile(r"[ \r]*+(?:[,.!?;)\n]|\Z)| (?:and|en|here|hier|uit|from|my|mijn|i|ik)\b")
_LINE_END = re.compile(r"[ .!\r]*+(?:\n|\Z)")
_FREQUENT_ENDINGS = frozenset({"to", "you", "is", "with", "of", "by", "s", "je", "u", "van"})
_LONGEST_NAME = 7
_MATCHED = 1 << 20  # makes the kind of an unknown word true


def _plain(character: str) -> str:
    """One ASCII character for each: a letter loses its accent and keeps its case; a mark becomes a space."""
    if not character.isalnum():
        return "_" if character == "_" else " "
    letter = fold(character)[:1]
    letter = letter if letter.isascii() and letter else "x"
    return letter.upper() if character.isupper() else letter


_PLAIN_BYTES = "".join(_plain(chr(code)) for code in range(256)).encode()
_OTHER_LETTERS = re.compile(r"[\u0100-\u1fff\u3040-\ud7ff][\u0100-\u1fff\u3040-\ud7ff ,.]*")
_PLAIN_LATIN = {code: _plain(chr(code)) for code in (*range(0x100, 0x530), *range(0x1E00, 0x1F00))}


def _plain_letters(match: re.Match[str]) -> str:
    return match[0].translate(_PLAIN_LATIN).encode("ascii", "replace").decode().replace("?", "x")


def _is_clear(kind: int) -> bool:
    return not kind & (NOT_A_PERSON | RARE_WORD)


class UncapitalisedNames:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._kinds = lexicon.kinds
        # A rare word of each cue brings it to notice. With it go the words that then end the cue, or b"".
        self._cues: dict[bytes, set[bytes]] = {}
        for *previous, last in cues.ENDINGS:
            trigger, rest = (previous[0], last) if previous and last in _FREQUENT_ENDINGS else (last, "")
            for spelling in (trigger, trigger.title(), trigger.upper()):
                self._cues.setdefault(spelling.encode(), set()).add(rest.encode())
        # "j de groot" begins with no first name, so its particle has to do that.
        self._triggers = {
            *self._cues,
            *(name.encode() for name in lexicon.given if len(name) > 2),
            b"de",
            b"van",
        }

    def find(self, text: str) -> list[tuple[int, int]]:
        plain = text if text.isascii() else _OTHER_LETTERS.sub(_plain_letters, text)
        words = plain.encode("latin-1", "replace").translate(_PLAIN_BYTES).split(b" ")
        found = []
        position = counted = covered = 0
        for trigger in compress(count(), map(self._triggers.__contains__, words)):
            for index in self._beginnings(words, trigger):
                if index >= counted:
                    position += sum(map(len, words[counted:index])) + index - counted
                    counted = index
                    if position >= covered and (end := self._name_end(text, position)):
                        found.append((position, end))
                        covered = end
        return found

    def _beginnings(self, words: list[bytes], trigger: int) -> list[int]:
        """The words at which a name may begin, given a first name, a particle or a cue's last word."""
        word = words[trigger]
        beginnings = []
        if word in (b"de", b"van"):
            previous = trigger - 1 - (trigger > 1 and not words[trigger - 1])
            if previous >= 0 and len(words[previous]) == 1:
                beginnings.append(previous)
        elif word not in self._cues:
            kind = self._kinds[word.decode()]
            if kind & DUTCH_GIVEN or (kind & GIVEN and not kind & (COMMON | NEVER)):
                return [trigger]
            self._triggers.discard(word)  # weeding out "will" and the like beforehand would slow the start
        if endings := self._cues.get(word):
            following = [index for index in range(trigger + 1, min(trigger + 9, len(words))) if words[index]]
            if following and b"" in endings and self._may_begin(words, following[0]):
                beginnings.append(following[0])
            if (
                len(following) > 1
                and words[following[0]].lower() in endings
                and self._may_begin(words, following[1])
            ):
                beginnings.append(following[1])
        return beginnings

    def _may_begin(self, words: list[bytes], index: int) -> bool:
        word = words[index]
        if len(word) == 1:
            return True
        if word.istitle():  # only "Lotte de jong" and "Lotte jansen" need more than their capital
            following = words[index + 1].decode() if index + 1 < len(words) else ""
            return following.islower() and (
                following in ("de", "van") or self._kinds[following] & (FAMILY | ORDINARY) == FAMILY
            )
        kind = self._kinds[word.decode()]
        return not kind & COMMON or bool(kind & (NAME | PARTICLE))

    def _name_end(self, text: str, start: int) -> int:
        """Where the name that begins at `start` ends, or 0 if none begins there."""
        match = _FIRST_WORD.match(text, start)
        if match is None:
            return 0
        first = match[0]
        kind = self._kinds[first]
        if kind & TITLE or (kind & NEVER and not kind & (PARTICLE | INITIAL)):
            return 0
        context = cues.before(text, start)
        if kind & INITIAL or (kind & PARTICLE and not kind & GIVEN):
            end = self._end_without_first_name(text, start, first, context)
        else:
            if kind & DUTCH_GIVEN and self._lexicon.any_dutch(context.words):
                kind &= ~(ORDINARY | COMMON | PLACE | RARE_WORD)
            expected = context.points >= cues.INTRODUCES or context.cue == "name"
            end, last = self._further_names(text, match.end(), expected)
            if not last and expected and kind & GIVEN and not self._lexicon.any_dutch(context.words):
                end, last = self._surname_that_is_a_dutch_word(text, end)
            if last and text[match.end() + 1 : end].startswith(first):
                return 0
            if not (
                self._is_full_name(text, end, kind, last, context)
                if last
                else self._is_single_name(text, end, first, kind, context)
            ):
                return 0
        if not end or in_code(text, start, end) or fold(text[start:end]) in THINGS_NAMED_AFTER_PEOPLE:
            return 0
        return end

    def _end_without_first_name(self, text: str, start: int, first: str, context: cues.Before) -> int:
        """For "de vries" and "r. schouten"."""
        is_initial = self._kinds[first] & INITIAL
        if (
            first.lower() in ONE_LETTER_WORDS
            or (context.words and not context.gap[-1:].isspace())
            or cues.extends(context, first)
        ):
            return 0
        end, last = self._further_names(text, start, context.points >= cues.ADDRESSES)
        if context.points >= cues.ADDRESSES or (context.cue in cues.SIGN_OFFS and last & FAMILY):
            return end if last else 0
        if not last & FAMILY or first.lower() in LEADING_PARTICLES:
            return 0
        if is_initial and text[start:end].count(" ") > 1 and first[0] not in "stnm":
            return end
        return end if context.points >= cues.SUGGESTS and _is_clear(last) else 0

    @staticmethod
    def _is_full_name(text: str, end: int, first: int, last: int, context: cues.Before) -> bool:
        if context.points >= cues.ADDRESSES:
            return bool(first & NAME or not first & NOT_A_PERSON or (last & NAME and not first & COMMON))
        if context.points >= cues.SUGGESTS or context.cue in cues.WEAK_INTRODUCTIONS:
            if first & GIVEN:
                return bool(not first & (COMMON | THING) or last & NAME)
            introduced = context.cue.endswith(" is") or (
                context.points == cues.INTRODUCES and _CLAUSE_END.match(text, end)
            )
            return _is_clear(first) and bool(last & NAME or (introduced and _is_clear(last)))
        if not first & GIVEN or context.points == cues.DENIES:
            return False
        return _is_clear(first) or bool(last & NAME and _is_clear(last) and not first & (COMMON | THING))

    def _is_single_name(self, text: str, end: int, word: str, kind: int, context: cues.Before) -> bool:
        if word.lower() in ASSISTANTS or word.istitle():
            return False
        ends_clause = _CLAUSE_END.match(text, end) is not None
        if context.points == cues.STATES:
            if not kind & NOT_A_PERSON:
                return True
            return bool(kind & NAME) and (ends_clause or not kind & COMMON)
        if context.points == cues.ADDRESSES:
            is_unit = len(context.words) > 1 and context.words[-2].isdigit()
            return (
                not is_unit and len(word) > 2 and (_is_clear(kind) or bool(kind & NAME and not kind & COMMON))
            )
        if context.cue in cues.SIGN_OFFS and _LINE_END.match(text, end):
            return bool(kind & NAME or not kind & (ORDINARY | THING))
        if context.points == cues.INTRODUCES:
            if context.cue in ("heet", "heette", "ene") and kind & FAMILY and not kind & COMMON:
                return True
            if _is_clear(kind):
                return bool(kind & NAME) and len(word) > 2
            return kind & (GIVEN | COMMON | THING) == GIVEN and ends_clause
        if not (_is_clear(kind) and kind & GIVEN) or word.isupper():
            return False
        if context.points >= cues.SUGGESTS or context.cue in cues.WEAK_INTRODUCTIONS:
            return len(word) > 2
        if context.points == cues.DENIES or near_code(text, end) or "".join(context.words[-1:]).isdigit():
            return False
        if len(word) < 4 and not (kind & DUTCH_GIVEN and self._lexicon.any_dutch(context.words)):
            return cues.after(text, end) > cues.HINTS
        if after := cues.after(text, end):
            return after > 0
        return (
            (context.points >= 0 or context.cue in ("van", "naar", "bij", "over"))
            and len(context.words) > 1
            and context.gap in (" ", ", ", ". ")
            and bool(self._kinds[context.words[-1]] & (COMMON | INITIAL))
        )

    def _further_names(self, text: str, end: int, expected: bool) -> tuple[int, int]:
        """Past the names that follow `end`, and the kind of the last one (0 if there is none)."""
        last = 0
        position = end
        particles: list[str] = []
        for _ in range(_LONGEST_NAME):
            following = _NEXT_WORD.match(text, position)
            if following is None:
                break
            word = following[1].replace("\u2019", "'")
            kind, position = self._kinds[word], following.end()
            word = word.lower()
            if kind & (PARTICLE | INITIAL):
                if word in ONE_LETTER_WORDS or (word in TRAILING_PARTICLES and not particles):
                    break
                particles.append(word)
            elif self._continues(
                kind, particles, bool(last), expected, bool(_CLAUSE_END.match(text, position))
            ):
                end, last = position, kind | _MATCHED
                particles = [word.rpartition("-")[2]] if word.endswith(("-de", "-van")) else []  # smit-de wit
            else:
                break
        return end, last

    def _surname_that_is_a_dutch_word(self, text: str, end: int) -> tuple[int, int]:
        following = _NEXT_WORD.match(text, end)
        if (
            following
            and self._kinds[following[1]] & (DUTCH | NEVER) == DUTCH
            and _CLAUSE_END.match(text, following.end())
        ):
            return following.end(), FAMILY
        return end, 0

    @staticmethod
    def _continues(kind: int, particles: list[str], has_surname: bool, expected: bool, closes: bool) -> bool:
        if kind & NEVER or (kind & TITLE and not particles):
            return False
        if particles and (
            particles[-1] in LEADING_PARTICLES or (particles[0] in LEADING_PARTICLES and not kind & FAMILY)
        ):
            return False
        if not kind & NOT_A_PERSON:
            if kind & RARE_WORD and not kind & NAME:
                return expected and not has_surname
            return bool(kind & NAME or expected or particles or not has_surname)
        if has_surname and not particles:
            return False
        if kind & FAMILY:
            return bool(particles) or not kind & COMMON or (expected and closes)
        return expected and closes and not kind & (COMMON | THING) and bool(particles or not kind & PLACE)
