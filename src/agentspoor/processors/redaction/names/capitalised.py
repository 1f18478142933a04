"""Names that are written with capitals. A candidate gets points for its words and for its context."""

import re
from collections.abc import Iterator

from msgspec import Struct

from agentspoor.processors.cache import Memo

from . import cues, other_scripts
from .boundaries import SPACE, UPPER, WORD_REST, in_code, near_code
from .lexicon import (
    COMMON,
    DUTCH,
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
    NAMES_AND_THINGS,
    ONE_LETTER_WORDS,
    PARTICLES,
    THING_BEGINNINGS,
    THING_ENDINGS,
    THINGS_NAMED_AFTER_PEOPLE,
    TRAILING_PARTICLES,
)

ENOUGH = 10
_ENOUGH_IN_A_LIST = 5
_LIST_JOINS = (", ", " and ", " en ", ", and ")


def _any_of(words: frozenset[str]) -> str:
    return "(?:" + "|".join(map(re.escape, sorted(words))).replace("'", "['\u2019]") + ")"


_FIRST_PARTICLE = _any_of(PARTICLES - LEADING_PARTICLES - TRAILING_PARTICLES)
_PARTICLES = (
    rf"(?:(?:{_FIRST_PARTICLE}|{_any_of(LEADING_PARTICLES)}(?={SPACE}(?:den?|het|['\u2019]t){SPACE})){SPACE}"
    rf"(?:{_any_of(PARTICLES - LEADING_PARTICLES)}{SPACE})?|[ae]l-|d['\u2019])"
)
_AFTER_CAPITAL = rf"(?:\.(?>{UPPER}\.){{0,4}}+|{WORD_REST})"
_RUN = re.compile(
    rf"{UPPER}(?:(?<!\w.)|(?<=\\[nt].)){_AFTER_CAPITAL}"
    rf"(?>(?:{SPACE}(?:(?={UPPER})|(?=[abdehiltovz'\u2019]){_PARTICLES})|(?<=\.)){UPPER}{_AFTER_CAPITAL}){{0,11}}+"
)
_TOKEN = re.compile(r"(?:[^\W\d_]\.)+|\S+")
_PARTICLES_BEFORE = re.compile(rf"(?<!\w){_PARTICLES}\Z")
_REMARKS = ("Good", "Best", "Love", "Fine", "Price")  # surnames, but not before a comma
_STARTS_AN_ENTRY = re.compile(r"""(?<![^\n\t;|">])|(?<=[:;|*-] )""")
_AFTER_A_SURNAME = re.compile(
    rf", (?:(?P<given>{UPPER}[^\W\d_]++)(?: {UPPER}\b\.?)?|(?>{UPPER}\.){{1,4}}+)"
    rf"(?P<particles>(?: {_any_of(PARTICLES)}\b){{0,2}})"
    r"""(?= ?[\r\n\t;|"<(]|\Z| [A-Z]++:)"""
)
_LOWER_WORD = re.compile(r"\b[a-z]+\b")
# As of a version, a model or a house: no date, long number, count or amount.
_NUMBER_AFTER = re.compile(
    rf"{SPACE}v?\d(?!\d{{5}}|\d{{0,3}}[-/.]\d\d?[-/.]\d\d"
    rf"|\d?{SPACE}(?i:jan|feb|ma[ary]|apr|mei|ju[nl]|aug|sep|o[ck]t|nov|dec)[a-z]*,? \d{{4}}"
    rf"|[\d.,]{{0,9}}{SPACE}?(?:x|keer|maal|euro|jaar|dagen|weken|uur|minuten|times|dollars|years|days|hours)\b)"
)
_VERSION_AFTER = re.compile(rf"{SPACE}(?:v\d|\d\d?\.\d\b)")
_HOUSE_NUMBER_BEFORE = re.compile(r"(?<=\d )|(?<=\d{4}[A-Z]{2} )|(?<=\d{4} [A-Z]{2} )")
_PARTICLE_ENDS = PARTICLES | {"t", "d"}
_EMAIL_AFTER = re.compile(r'"? ?[<(][\w.+-]{1,64}@')
_SALUTATION = re.compile(r",(?:[ \r]*(?:\n|\Z)| (?:I|[Ww]hat|[Hh]ow|[Pp]lease|[Tt]hanks?|[Yy]ou)\b)")
_ALONE_AFTER = re.compile(r"[,:]?[ \r]*(?:\n|\Z)")
_ADDRESSED_AFTER = re.compile(r"[.!?,]")


class Candidate(Struct, gc=False):
    start: int  # within its run of capitalised words
    end: int
    points: int
    kind: int  # of its only word; 0 for several
    words: tuple[str, ...]
    is_full_name: bool  # a first name and a surname that the lists know


def _word_points(kind: int) -> int:
    if kind & COMMON:
        return (2 if kind & DUTCH else 1) if kind & GIVEN else -1 if kind & FAMILY else -2
    if kind & ORDINARY:
        return 6 if kind & GIVEN else 1 if kind & FAMILY else 0
    if kind & (PLACE | THING):
        return 4 if kind & GIVEN else 0 if kind & FAMILY else -1
    return 11 if kind & GIVEN else 8 if kind & FAMILY else 3 if kind & RARE_WORD else 5


def _full_name_points(kinds: list[int]) -> int:
    words = [kind for kind in kinds if not kind & INITIAL and kind != PARTICLE]
    first, last = words[0], words[-1]
    has_initial = any(kind & INITIAL for kind in kinds)
    if len(words) == 1:
        if kinds[0] & INITIAL:
            return _word_points(first) + (5 if first & FAMILY or not first & NOT_A_PERSON else 0)
        return _word_points(first) + 2
    if first & GIVEN:
        points = 4 if first & COMMON and not first & DUTCH else 7 if first & NOT_A_PERSON else 10
    else:
        points = 0 if first & NOT_A_PERSON else 6 if first & FAMILY else 5
    if last & NAME:
        points += (
            2 if last & COMMON and not (last & GIVEN and first & FAMILY) else 4 if last & NOT_A_PERSON else 7
        )
    else:
        points += 0 if last & NOT_A_PERSON else 5
    return points + 4 * has_initial + (2 if any(k & GIVEN and not k & ORDINARY for k in words[1:-1]) else 0)


def _is_a_full_name(kinds: list[int]) -> bool:
    has_a_surname = kinds[-1] & FAMILY or (PARTICLE in kinds and not kinds[-1] & THING)
    return bool(kinds[0] & (GIVEN | INITIAL) and has_a_surname)


def _is_a_quantity(kind: int) -> bool:
    """As in "Max Price" and "Max Retries"."""
    return bool(kind & COMMON or (kind & (ORDINARY | RARE_WORD) and not kind & NAME))


def _is_beside_a_number(text: str, start: int, end: int, candidate: Candidate) -> bool:
    """One that makes it a product or a street."""
    if candidate.is_full_name:
        return bool(_VERSION_AFTER.match(text, end))
    return bool(_NUMBER_AFTER.match(text, end) or _HOUSE_NUMBER_BEFORE.match(text, start))


def _is_listed(text: str, start: int, end: int, starts: set[int], ends: set[int]) -> bool:
    return any(
        (end + len(join) in starts and text.startswith(join, end))
        or (start - len(join) in ends and text.endswith(join, 0, start))
        for join in _LIST_JOINS
    )


class CapitalisedNames:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._kinds = lexicon.kinds
        self._places = lexicon.places
        self._candidates: Memo[str, tuple[Candidate, ...]] = Memo(
            lambda run: tuple(self._split(run)), lambda run: 200 + 10 * len(run), max_bytes=16 << 20
        )

    def find(self, text: str) -> list[tuple[int, int]]:
        found = []
        doubtful = []
        known: set[str] = set()
        candidates = self._candidates
        for run in _RUN.finditer(text):
            words = run[0]
            if candidates.get(words) == () or (text[run.end() : run.end() + 1].isdigit() and words.isalpha()):
                continue
            for candidate in candidates[words]:
                start, end = run.start() + candidate.start, run.start() + candidate.end
                if candidate.kind & FAMILY and (inverted_end := self._inverted_end(text, start, end)):
                    found.append((start, inverted_end))
                if candidate.points < 2 and not cues.may_follow_cue(text, start):
                    continue
                points, start = self._in_context(text, start, end, candidate)
                if points >= ENOUGH:
                    found.append((start, end))
                    if points > ENOUGH:
                        known.update(candidate.words)
                elif points > 0:
                    doubtful.append((start, end, points, candidate.words))
        if found and doubtful:
            # A name that the text gives elsewhere, or that stands in a list with another.
            starts, ends = (set(side) for side in zip(*found, strict=True))
            found += [
                (start, end)
                for start, end, points, words in doubtful
                if known.issuperset(words)
                or (points >= _ENOUGH_IN_A_LIST and _is_listed(text, start, end, starts, ends))
            ]
        return found

    def _inverted_end(self, text: str, start: int, end: int) -> int:
        """For "Park, Grace" and "Wit, A. de", where nothing else is in the line, the cell or the quotes."""
        rest = _AFTER_A_SURNAME.match(text, end)
        if rest is None or not _STARTS_AN_ENTRY.match(text, start):
            return 0
        if (surname := text[start:end].title()) in _REMARKS:
            return 0
        given = self._kinds[rest["given"].title()] if rest["given"] else GIVEN
        kind = self._kinds[surname]
        is_a_surname = self._lexicon.is_english_name(fold(surname)) or not kind & (COMMON | PLACE | THING)
        is_a_first_name = given & GIVEN and not given & PLACE and not (given & kind & THING)
        return rest.end() if is_a_first_name and (is_a_surname or rest["particles"]) else 0

    def _split(self, run: str) -> Iterator[Candidate]:
        tokens = list(_TOKEN.finditer(run))
        words = [token[0] for token in tokens]
        kinds = [self._kind_in_run(word) for word in words]
        keys = [fold(word) for word in words]
        first = 0
        while first < len(words):
            if not self._can_begin(words, kinds, first):
                first += 1
                continue
            stop = self._name_end(keys, kinds, first)
            if stop == first:
                first += 1
                continue
            if THING_ENDINGS.isdisjoint(keys[stop : stop + 2]) and (
                first == 0 or keys[first - 1] not in THING_BEGINNINGS
            ):
                points = self._points(keys, kinds, first, stop)
                kind = kinds[first] if stop - first == 1 else 0
                is_full_name = not kind and _is_a_full_name(kinds[first:stop])
                start, end = tokens[first].start(), tokens[stop - 1].end()
                yield Candidate(start, end, points, kind, tuple(words[first:stop]), is_full_name)
            first = stop

    def _kind_in_run(self, word: str) -> int:
        if word.isupper() and len(word) > 3 and word.isalpha() and not self._lexicon.lists(word):
            return NEVER  # a code, of which agents write many
        kind = self._kinds[word.replace("\u2019", "'").replace("\u2011", "-")]
        if kind & PARTICLE and (kind & NEVER or not word[0].isupper() or word in ("Bin", "Ibn")):
            return PARTICLE
        if word.isupper() and not kind & INITIAL:
            return kind | THING if kind & NAME and len(word) > 2 and not kind & NOT_A_PERSON else NEVER
        return kind

    @staticmethod
    def _can_begin(words: list[str], kinds: list[int], index: int) -> bool:
        kind, word = kinds[index], words[index]
        following = kinds[index + 1] if index + 1 < len(kinds) else NEVER
        if kind & INITIAL:
            return word.lower() not in ONE_LETTER_WORDS
        if kind == PARTICLE:
            return word in ("Van", "Von", "El", "Al", "Ter", "Ten", "Bin", "Ibn") or (
                word.istitle() and index > 0
            )
        if kind & (NEVER | TITLE) or (fold(word) in THING_BEGINNINGS and not following & NEVER):
            return False
        if kind & ORDINARY and not kind & GIVEN:
            is_surname = following & (NAME | NOT_A_PERSON) == FAMILY and not kind & COMMON
            return len(words) == 1 or bool(is_surname or (index > 0 and kinds[index - 1] & TITLE))
        return True

    @staticmethod
    def _name_end(keys: list[str], kinds: list[int], first: int) -> int:
        stop = first
        for index in range(first, len(kinds)):
            kind = kinds[index]
            if kind & INITIAL or kind == PARTICLE:
                if index == len(kinds) - 1 == stop and kind & INITIAL and keys[index] not in ONE_LETTER_WORDS:
                    stop += kinds[first] & NAME > 0
                continue
            if index > first:
                if kind & NEVER or (keys[index] in THING_ENDINGS and index == stop):
                    break
                if kind & NOT_A_PERSON and not kind & NAME:
                    # "Mia Firestone", but not "Mia Thanks", "Mia Amsterdam" or "Mia van Amazon".
                    after_given = (
                        index == first + 1 and kinds[first] & GIVEN and not kinds[first] & NOT_A_PERSON
                    )
                    joined = index > stop
                    is_last = index == len(kinds) - 1
                    if not (after_given or joined) or kind & THING or (kind & COMMON and not is_last):
                        break
            stop = index + 1
        return stop

    def _points(self, keys: list[str], kinds: list[int], first: int, stop: int) -> int:
        if " ".join(keys[first : first + 2]) in THINGS_NAMED_AFTER_PEOPLE and stop - first == 1:
            points = -6
        elif stop - first == 1:
            points = -6 if keys[first] in ASSISTANTS else _word_points(kinds[first])
            points -= 3 * (len(keys[first]) < 3)
        elif " ".join(keys[first:stop]) in self._places:
            points = 2
        else:
            points = _full_name_points(kinds[first:stop])
            if any(kind & GIVEN and not kind & NOT_A_PERSON for kind in kinds[first:stop]):
                points = max(points, ENOUGH + 1 + 3 * (stop - first > 2))
            if (keys[first] in NAMES_AND_THINGS and not kinds[stop - 1] & FAMILY) or keys[
                stop - 1
            ] in ASSISTANTS:
                points -= 6
            if keys[first] == "max" and _is_a_quantity(kinds[stop - 1]):
                points -= 6
        # Among other capitalised words it is more likely a part of a heading or of a product's name.
        if stop < len(kinds) and kinds[stop] & NOT_A_PERSON and not kinds[stop] & NEVER:
            points -= 4 if stop - first == 1 else 2
        follows_a_word = (
            first > 0 and kinds[first - 1] & NOT_A_PERSON and not kinds[first - 1] & (NEVER | TITLE)
        )
        if follows_a_word and other_scripts.is_in_one(keys[first - 1]):
            points += 0 if kinds[first] & NOT_A_PERSON else 5  # there a heading has only one capital
        elif follows_a_word:
            is_clear = not kinds[first] & ORDINARY or (
                stop - first > 1 and _is_a_full_name(kinds[first:stop])
            )
            points -= 1 if first == 1 and is_clear else 3
        return points

    def _in_context(self, text: str, start: int, end: int, candidate: Candidate) -> tuple[int, int]:
        """The candidate's points, and its start with any particles: "mevrouw de Vries"."""
        points, kind = candidate.points, candidate.kind
        context = cues.before(text, start)
        cue = context.points
        if context.words and context.words[-1] in _PARTICLE_ENDS and cue < cues.SUGGESTS:
            start, cue = self._with_particles(text, start, kind, cue)
        if kind & ORDINARY and not kind & NAME and cue < cues.ADDRESSES:
            return 0, start
        if points + cue < 2 or in_code(text, start, end):
            return 0, start
        is_single = len(candidate.words) == 1
        points += (cue if is_single else max(cue, -4)) + cues.after(text, end)
        if cue < cues.SUGGESTS:
            if _is_beside_a_number(text, start, end, candidate):
                points -= 5
            if is_single and points > 2 and near_code(text, end):
                points -= 4
        if 5 <= points < ENOUGH and not kind & (PLACE | ORDINARY) and cues.pronoun_follows(text, end):
            points += cues.HINTS
        if kind & GIVEN and kind & DUTCH and not kind & THING and self._goes_on_in_english(text, end):
            points += _word_points(GIVEN) - _word_points(kind)  # "Ben" is a word in Dutch only
            kind = GIVEN
        if _EMAIL_AFTER.match(text, end):
            points += cues.SUGGESTS
        if is_single:
            points += self._position_points(text, end, kind, context)
        return points, start

    def _goes_on_in_english(self, text: str, end: int) -> bool:
        words = _LOWER_WORD.findall(text, end, end + 40)
        return len(words) > 2 and not self._lexicon.any_dutch(words)

    @staticmethod
    def _with_particles(text: str, start: int, kind: int, cue: int) -> tuple[int, int]:
        particles = _PARTICLES_BEFORE.search(text, max(0, start - 12), start)
        if particles is None:
            return start, cue
        earlier = cues.before(text, particles.start()).points
        if earlier >= cues.ADDRESSES or (earlier >= cues.SUGGESTS and kind & NAME == FAMILY):
            return particles.start(), earlier + 2
        # Modern Dutch has these in surnames alone.
        if particles[0].strip() in ("van der", "van den", "ter", "von") and not kind & THING:
            return particles.start(), cues.SUGGESTS + 2 * bool(kind & FAMILY)
        if not particles[0][-1].isspace():
            return particles.start(), earlier + 2
        return start, cue

    def _position_points(self, text: str, end: int, kind: int, context: cues.Before) -> int:
        """What a single word's capital is worth: nothing where a sentence begins, and most in Dutch."""
        marks = context.gap.strip()
        is_first_name = kind & GIVEN and not kind & (PLACE | THING)
        if not context.words or marks not in ("", ",") or "\n" in context.gap:
            if is_first_name and not marks and _ALONE_AFTER.match(text, end):
                return 4
            if not kind & (NOT_A_PERSON | RARE_WORD) and not context.words and _SALUTATION.match(text, end):
                return 5
            if kind & ORDINARY or other_scripts.is_in_one(text, end - 1):  # many words have a name's stem
                return 0 if context.points > 0 else -2
            return 0 if kind & RARE_WORD else 2 * self._lexicon.any_dutch(text[end : end + 30].split()[:3])
        points = 4 if is_first_name else 2 if kind & NAME else 0
        if self._lexicon.any_dutch(context.words):
            points += 0 if kind & (PLACE | THING) else 3 if kind & ORDINARY else 5
        elif kind & DUTCH and kind & ORDINARY and is_first_name:
            points += 4
        if marks == "," and _ADDRESSED_AFTER.match(text, end):
            if kind & GIVEN:
                points += 2
            elif not kind and text[end] != "," and self._kinds[context.words[-1]] & COMMON:
                points += 5
        return points
