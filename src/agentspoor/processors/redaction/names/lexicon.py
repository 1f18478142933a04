"""What a single word can be, apart from its context."""

import math
import re
from array import array
from bisect import bisect_left
from functools import cache

from agentspoor.processors.cache import Memo

from . import other_scripts, sources, vocabulary
from .sources import fold

# Plain integers, since operations on an enum.Flag run Python code.
GIVEN = 1
FAMILY = 2
ORDINARY = 4  # a word of English or Dutch
COMMON = 8  # an ordinary word, far more often than it is a name
PLACE = 16
THING = 32  # a well-known firm, product, nationality or month
NEVER = 64
INITIAL = 128
PARTICLE = 256
TITLE = 512
DUTCH = 1024  # frequent in Dutch and not in English, so it shows the language of its sentence
DUTCH_GIVEN = 2048  # in a Dutch sentence a first name, whatever it is in English
RARE_WORD = 4096  # a word too rare to count when it has a capital, but likelier than a name when it has none
NAME = GIVEN | FAMILY
NOT_A_PERSON = ORDINARY | PLACE | THING | NEVER

_IN_OTHER_SCRIPTS: dict[other_scripts.Kind, int] = {
    "given": GIVEN,
    "family": FAMILY,
    "word": ORDINARY | COMMON,
    "unknown": 0,
}
_GIVEN_CLUSTERS = frozenset({502, 1014, 1782, 54, 726})
_FAMILY_CLUSTERS = frozenset({22, 86, 214, 470})
_PLACE_CLUSTERS = frozenset({166, 678, 1190, 3494})
_NATIONALITY_CLUSTERS = frozenset({109, 151, 215, 471, 983})
_LONGEST_LISTED_WORD = 12
_LONGEST_WORD = 40
_DUTCH_NATIONALITY = re.compile(r"...(?:sche?n?|scher|aanse?|landse?|landers?|damse|ese)$")
_DUTCH_ADVERB = re.compile(r"(?:daar|hier|waar)..|(?:een|twee|drie|vier|meer)ma")
_WORD_ENDING = re.compile(r"...(?:lijke?|heid|ing|ingen|ige?|baar|tion|able|less|ness|ized?)$")
# Medicines by their international stems, and a hospital's departments.
_MEDICAL_ENDING = re.compile(
    r"..(?:olol|azole?|pril|sartan|statine?|cilline?|mycine?|oxacine?|azepam|oxetine|opram|formine?|dipine"
    r"|profen|fenac|[at]amol|adol|codone?|[io]sone?|olone?|[sz]emide|thiazide|glutide|xaban|[uix]mab|tinib"
    r"|ologie|iatrie|irurgie|therapie)$"
)
_UNSEEN = -17.0
_FAMILY_ENDING = re.compile(
    r"^(?:mc|o['\u2019]|al-|el-)...|...(?:s+[oe]n|dottir|[oe]va?|sk[iya]|[vw]i(?:c|ch|cz|tsch)|enko|escu"
    r"|poulos|[sz]ma|stra|inga|mann?|berg|stein|nen|ez|[ei]lli|etti|oglu|aoui|zadeh|wna)$"
)
_STREET_ENDING = re.compile(r"...(?:straat|laan|weg|plein|gracht|kade|singel|strasse|gade|vej|gatan|street)$")
_INITIALS = re.compile(r"(?:[^\W\d_]\.)+[^\W\d_]?|[^\W\d_]")
_MIXED_CASE_NAME = re.compile(r"(?:Ma?c|De|Di|Da|Du|La|Le|Van|Fitz|[OD]['\u2019]|I(?=J))[A-Z][^\W\d_A-Z]+")


def _is_word(part: str, kind: int) -> bool:
    """Whether one part of a hyphenated word shows that the whole is no name."""
    if part.islower():
        return bool(kind & (NOT_A_PERSON | RARE_WORD)) or part.endswith("ed")
    if kind & GIVEN:
        return bool(kind & COMMON)
    return bool(kind & (COMMON | THING) or (kind & NOT_A_PERSON and not kind & FAMILY))


class Lexicon:
    """`kinds[word]` is the union of the flags above."""

    def __init__(self) -> None:
        self._family = sources.family_names()
        # Hashes take a tenth of the memory of the words themselves.
        self._dutch_words = array(
            "q",
            sorted(hash(word) for word in sources.dutch_dictionary() if len(word) <= _LONGEST_LISTED_WORD),
        )
        self._clusters = sources.english_clusters()
        self._english = sources.english_log_frequencies()
        self._dutch = sources.zipf_frequencies("nl")
        self._dutch_given = sources.dutch_given_names()
        self.given = sources.given_names()
        self.places = sources.places() | vocabulary.THINGS_NAMED_AFTER_PEOPLE
        self.kinds: Memo[str, int] = Memo(self._classify, len, max_bytes=16 << 20)

    def _classify(self, word: str) -> int:
        key = fold(word)
        kind = PARTICLE if key in vocabulary.PARTICLES else 0
        if _INITIALS.fullmatch(word):
            return kind | INITIAL | NEVER
        if key.rstrip(".") in vocabulary.TITLES:
            return TITLE | ORDINARY | (FAMILY if key in self._family else 0)
        if key in vocabulary.FUNCTION_WORDS:
            return kind | NEVER | ORDINARY | COMMON | self._language(key)
        if len(key) > _LONGEST_WORD or not key.strip("'")[:1].isalpha():
            return NEVER
        if "-" in key:
            return self._classify_compound(word)
        if not (word[1:] == word[1:].lower() or word.isupper() or _MIXED_CASE_NAME.fullmatch(word)):
            return NEVER
        if other_scripts.is_in_one(key):
            return _IN_OTHER_SCRIPTS[other_scripts.kind_of(word)]
        return kind | self._look_up(word, key) | self._language(key)

    def lists(self, word: str) -> bool:
        key = fold(word)
        return key in self.given or key in self._family or key.capitalize() in self._clusters

    def is_frequent(self, key: str) -> bool:
        """About once in 5,000 words of English or Dutch, or more often."""
        return self._english.get(key, _UNSEEN) > -8.5 or self._dutch.get(key, 0) > 5.3

    def any_dutch(self, words: list[str]) -> bool:
        return any(self.kinds[word] & DUTCH for word in words)

    def _classify_compound(self, word: str) -> int:
        if fold(word) in self.places:
            return PLACE
        parts = [(part, self._classify(part)) for part in word.split("-")]
        if any(kind & TITLE and not kind & FAMILY for _, kind in parts):  # such as vice-chancellor
            return TITLE | ORDINARY
        named = [kind for _, kind in parts if not kind & PARTICLE]
        if not named or any(_is_word(part, kind) for part, kind in parts if not kind & PARTICLE):
            return ORDINARY
        return FAMILY if len(named) < len(parts) else (named[0] & GIVEN) | (named[-1] & FAMILY)

    def _language(self, key: str) -> int:
        dutch = self._dutch.get(key, 0)
        english = max(self._english.get(key, _UNSEEN), self._english.get(key.capitalize(), _UNSEEN))
        return DUTCH if dutch > max(4, 10.2 + english / math.log(10)) else 0

    def _look_up(self, word: str, key: str) -> int:
        kind = (GIVEN if key in self.given else 0) | (FAMILY if key in self._family else 0)
        kind = self._in_english(key, kind)
        kind |= self._in_dutch(word, key, kind)
        if key in vocabulary.NAMES_AND_THINGS:
            return kind | GIVEN | THING
        if key in vocabulary.THINGS:
            return kind & ~(GIVEN | DUTCH_GIVEN) | THING
        if key in vocabulary.CALENDAR:
            kind |= THING
        if self._is_place(key, kind):
            kind |= PLACE
        if kind:
            return kind
        if _FAMILY_ENDING.search(key):
            return FAMILY
        if _MEDICAL_ENDING.search(key):
            return RARE_WORD  # and no thing: a cue still makes "Cipolone" a name
        if _DUTCH_NATIONALITY.search(key):
            return THING
        if _DUTCH_ADVERB.match(key):
            return ORDINARY
        is_wordlike = (
            len(key) > _LONGEST_LISTED_WORD or _WORD_ENDING.search(key) or self._is_dutch_compound(key)
        )
        return RARE_WORD if is_wordlike else 0

    def _is_place(self, key: str, kind: int) -> bool:
        if key not in self.places:
            return _STREET_ENDING.search(key) is not None
        if kind & DUTCH_GIVEN or self.is_english_name(key):
            return False
        return not kind & GIVEN or self._dutch.get(key, 0) > 4

    def _in_english(self, key: str, listed: int) -> int:
        """What the name lists say, weighed against how English text spells and uses the word."""
        as_word, as_name = self._english.get(key, _UNSEEN), self._english.get(key.capitalize(), _UNSEEN)
        cluster = self._clusters.get(key.capitalize(), 0)
        if as_word > as_name + 0.3 and as_word > (-14.3 if listed else -15.5):
            common = as_word > as_name + 2.3 and as_word > -11.8
            # The lists know "Chart" or "Solver" as a first name somewhere; English readers do not.
            if cluster not in _GIVEN_CLUSTERS | _FAMILY_CLUSTERS and as_word > as_name + 0.8 and not common:
                listed = FAMILY if listed else 0
            return listed | ORDINARY | (COMMON if common else 0)
        if as_word > as_name + (-1 if as_word > -13.5 else 0.3):
            listed |= RARE_WORD
        if cluster in _GIVEN_CLUSTERS:
            return listed | GIVEN
        if cluster in _FAMILY_CLUSTERS:
            return listed | FAMILY
        if cluster in _PLACE_CLUSTERS and (as_name > -14 or not listed):
            return listed | PLACE
        if cluster in _NATIONALITY_CLUSTERS or as_name > (-12.3 if listed else -14):
            return listed | THING
        return listed

    def _in_dutch(self, word: str, key: str, kind: int) -> int:
        frequency = self._dutch.get(word.lower(), 0)
        if key in vocabulary.DUTCH_NAMES_AND_WORDS and not (word.istitle() and self.is_english_name(key)):
            return ORDINARY
        if key in self._dutch_given and frequency < 4.65:
            return DUTCH_GIVEN | GIVEN
        if frequency < (
            5.3 if kind & GIVEN else 4.9 if kind & FAMILY else 4.5
        ) and not self._in_dutch_dictionary(word.lower()):
            # The dictionary lacks strong verbs and old spellings: "reed", "hare".
            return RARE_WORD if word.islower() and frequency > 4.3 and not self.is_english_name(key) else 0
        # The dictionary has "peter" and "bush" too, but with a capital they are names.
        if word[0].isupper() and not kind & ORDINARY and kind & NAME and self.is_english_name(key):
            return ORDINARY | COMMON if frequency > 6 else ORDINARY if frequency > 5.2 else 0
        if kind & GIVEN and frequency < 4.65 and self.is_english_name(key):
            return 0
        if frequency > 4.9:
            return ORDINARY | COMMON
        return (
            ORDINARY
            if frequency > (3.8 if kind & GIVEN else 3.3) or (word.islower() and not kind & NAME)
            else RARE_WORD
        )

    def is_english_name(self, key: str) -> bool:
        title = key.capitalize()
        return (
            self._clusters.get(title) in _GIVEN_CLUSTERS | _FAMILY_CLUSTERS
            and self._english.get(title, _UNSEEN) > -13.5
        )

    def _is_dutch_compound(self, key: str) -> bool:
        return any(
            key[cut:] in self._dutch and key[:cut] in self._dutch and self._in_dutch_dictionary(key[cut:])
            for cut in range(3, len(key) - 4)
        )

    def _in_dutch_dictionary(self, word: str) -> bool:
        index = bisect_left(self._dutch_words, hash(word))
        return index < len(self._dutch_words) and self._dutch_words[index] == hash(word)


@cache
def shared_lexicon() -> Lexicon:
    return Lexicon()
