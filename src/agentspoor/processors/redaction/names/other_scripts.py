"""Russian, Ukrainian and Greek words and names, so that "Спасибо Анна" is not one name.

The lists load at the first word in one of these scripts.
"""

import re
from functools import cache
from typing import Literal

from . import sources
from .sources import fold

Kind = Literal["given", "family", "word", "unknown"]

_LANGUAGES = "ru uk el"
_LEAST_ZIPF = 4.7  # below it, more and more of a frequency list are names that no other list knows
is_in_one = re.compile(r"[\u0370-\u04ff]").match


def _folded(text: str) -> frozenset[str]:
    return frozenset(fold(text).casefold().split())


# The name lists lack the short forms, which are frequent enough to pass for words.
_SHORT_NAMES = _folded("""
    саша маша даша паша миша гриша леша алеша наташа ксюша дима вова володя ваня таня аня соня женя катя петя
    витя костя настя надя федя коля оля юля толя галя валя боря вася сережа лена ира юра рома макс лиза люба
""")
# These often have a capital, but are too rare or have the stem of a name.
_WORDS = _folded("""
    здравствуйте здравствуй приветствую добрый доброе доброго извините простите уважаемый уважаемая уважаемые
    дорогой дорогая госпожа клиент клиентка пациент пациентка покупатель заказчик сотрудник менеджер оператор
    пользователь отправитель получатель водитель врач вас благодаря любой жена мира меня федерация
    шановний шановна шановні добрий вибачте пане клієнт пацієнт покупець користувач відправник одержувач лікар
    αγαπητέ αγαπητή αγαπητοί χαίρετε καλησπέρα πελάτης ασθενής χρήστης αποστολέας παραλήπτης παραγγελία
    θέμα αποστολή αύγουστο αυγούστου αθήνας
""")
# Names that are also frequent words: what stands beside them decides.
_EITHER = _folded(
    "ειρήνη αθηνά κυριακή παρασκευή αγάπη δήμος δήμου τζον мир яким джон том пол питер света король"
)
_CASE_ENDING = re.compile(r"(?<=..)(?:[аеиыуюяьі]|[ое][мию]|[ое]ві|ου|[αεηο]σ?)$")
_FAMILY_ENDING = re.compile(r"...(?:[оеє]ва?|енко|чук|[ое]вич|[ое]вна|πουλο[συ]?|[αι]κησ?|[αι]δησ?)$")


@cache
def _lists() -> tuple[set[str], set[str], set[str]]:
    """Frequent words, and the stems of first names and of surnames."""
    frequencies = map(sources.zipf_frequencies, _LANGUAGES.split())
    words = {fold(word) for zipf in frequencies for word in zipf if zipf[word] >= _LEAST_ZIPF}
    given, family = sources.names_in(_LANGUAGES)
    return words, set(map(_stem, given | _SHORT_NAMES)), set(map(_stem, family))


def _stem(name: str) -> str:
    return _CASE_ENDING.sub("", name.casefold())


def kind_of(word: str) -> Kind:
    words, given, family = _lists()
    key = fold(word).casefold()
    if key in _WORDS:
        return "word"
    if key in _EITHER:
        return "unknown"
    if (stem := _stem(key)) in given or stem in family:
        return "unknown" if word.islower() else "given" if stem in given else "family"
    return "word" if key in words and not _FAMILY_ENDING.search(key) else "unknown"
