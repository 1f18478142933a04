"""Whether words are a password, and where it ends if no quote shows it."""

import re

from agentspoor.processors.redaction.names.vocabulary import CALENDAR, FUNCTION_WORDS, THINGS
from agentspoor.processors.redaction.people import is_a_thing

SAID_OF_A_PASSWORD = re.compile(
    r"(?i)[a-z]+(?:ed|ing|ly)|(?:in|un)?(?:correct|valid|secure|safe|known|available)|wrong|bad|weak|strong"
    r"|lost|gone|long|short|empty|blank|set|reset|fine|okay|good|right|same|different|forgotten|stolen|sent"
    r"|optional|mandatory|secret|private|hidden|none|null|true|false|that|this|them|anyone|login|below"
    r"|(?:auto|self|system|user|pre|re|hard|time)-[a-z]+ed|case-(?:in)?sensitive|(?:read|write)-only|one-time"
    r"|(?:ge|ver)[a-z]+(?:en|d|t)|(?:on)?(?:juist|geldig|bekend|veilig)|kwijt|fout|goed|leeg|zwak|sterk|niet"
)
_DESCRIBES = re.compile(
    r"(?i)char(?:acter)?s?|letters?|digits?|symbols?|bytes?|bits?|times|(?:minute|hour|day|week|month|year)s"
    r"|tekens|karakters|cijfers?|keer|minuten|uur|dagen|weken|maanden|jaar|least|(?:min|max)(?:imum|imaal)?"
    r"|under|below|since|sinds|see|zie|step|stap|page|pagina|line|regel|error|case|sensitive|manager|policy"
    r"|changed|expires?|field|veld|password|wachtwoord|default|varchar|text"
).fullmatch
_WORD = r"""(?=[!@#$%&*]?\w)[^\s"'`<>()\[\]{}=:;,.\x00]++(?![:=(\[]|\.\w)"""
_WORDS = re.compile(rf"{_WORD}(?>(?<![!?]) {_WORD}){{1,7}}+").match
_CLAUSE_ENDS = re.compile(
    r"""(?i)(?<=[!?])|[ \t]*+(?:[.,;)\r\n"'`<]|\Z)"""
    r"| +(?:[(#-]|[\w-]+[:=]|(?:and|but|or|so|i|please|thanks|en|maar|of|dus|want|ik|graag)\b)"
).match
_REST_OF_THE_LINE = re.compile(
    r"""[^\s"'`\x00]++(?> (?![#|>;-]|&&|[.~]?/|\w+=)[^\s"'`\x00]++){1,11}+"""
    r"""(?=[ \t]*+(?:[\r\n]|\Z)| +#| \w+=)"""
).match
# Also in a diff, a numbered listing or what grep prints.
_STARTS_A_LINE = re.compile(
    r"(?m)^(?:[+-]|[\w./-]++:\d++:| *+\d++[:\t])?[ \t]*+(?:- |export |ENV |set |declare -x )?\Z"
)
_IN_A_DUMP = re.compile(
    r"[^\s\x00]++(?> ++(?![#|>;]|&&|--?\w|[.~]?/|\w+=)[^\s\x00]++){1,11}+(?= *+(?:[\r\n]|\Z)| +#)"
).match
_ASSIGNS_ABOVE = re.compile(r"(?m)^[ \t]*+[A-Z][A-Z\d_]*+=.*\n.*\Z").search
_ASSIGNS_BELOW = re.compile(r".*\n[ \t]*+[A-Z][A-Z\d_]*+=").match
_is_code = re.compile(
    r".*(?:[^\w !@#$-]|\b(?:if|else|or|and|not|is|as|in|for|await|new|yield|lambda|None|null)\b|_)"
).match
# In braces, but no template's variable: it has signs or digits where a name has none, or is never closed.
BRACED = (
    r"""\{\{?[^\s{}.:"']{0,40}?(?:[A-Za-z\d][!@#%^&*](?![rsa]\})|\d[A-Za-z]{1,20}\d|[A-Za-z]\d{3})"""
    r"|\{\{\w(?![^\n]{0,200}\})"
)
is_braced = re.compile(BRACED).match
_is_a_place = re.compile(
    r"[A-Z]{2,4}|(?i:mijn|active|instellingen|productie|acceptatie|test|overleg|orde|(?:maan|dins|woens|donder|vrij|zater|zon)dag"
    r"|(?:jan|febr)uari|maart|mei|ju[nl]i|augustus|oktober"
    r"|[a-z]*(?:portaal|portal|app|systeem|omgeving|beheer|console|cent(?:er|rum)|desk|manager|online|cloud))"
).fullmatch
_is_a_command = re.compile(
    r"python[\d.]*|node|npm|npx|yarn|make|docker|psql|mysql\w*|pg_\w+|bash|sh|sudo|java|go|cargo|uv|pytest"
    r"|alembic|createdb|dropdb|mariadb|mongo(?:sh|dump|restore)?|redis-\w+|pnpm|gunicorn|uvicorn|aws|az|gcloud"
    r"|ruby|rails|bundle|php|git|ssh\w*|curl|kubectl|helm|terraform|ansible|flask|mvn|gradle|dotnet|exec"
).fullmatch


def is_mixed(word: str) -> bool:
    return any(map(str.isdigit, word)) and any(map(str.isalpha, word))


def names_a_system(word: str) -> bool:
    """Where or when a password is changed."""
    is_listed = word.lower() in THINGS or word.lower() in CALENDAR
    return is_listed or bool(_is_a_place(word)) or (word.istitle() and word.isalpha() and is_a_thing(word))


def _is_prose(word: str) -> bool:
    word = word.rstrip("!?")
    if word.islower() or word == "I":
        return bool(word.lower() in FUNCTION_WORDS or _DESCRIBES(word) or SAID_OF_A_PASSWORD.fullmatch(word))
    return bool(_DESCRIBES(word))


def _is_a_motto(words: list[str]) -> bool:
    """A capital first and a number last make up for the small words in "I love my cat 99"."""
    is_framed = len(words) <= 5 and words[0][0].isupper() and words[-1].rstrip("!").isdigit()
    return is_framed and not any(_DESCRIBES(word) or SAID_OF_A_PASSWORD.fullmatch(word) for word in words)


def starts_a_line(text: str, key_start: int) -> bool:
    return bool(_STARTS_A_LINE.search(text, max(0, key_start - 40), key_start))


def phrase_end(text: str, start: int, *, is_expected: bool = False) -> int:
    """For "Blue Horse 42"; 0 for one word, and for words that speak of a password: "only 6 characters".

    Unless a value is expected here, it takes a digit or capitals to tell the two apart.
    """
    found = _WORDS(text, start)
    if found is None:
        return 0
    words = found[0].split(" ")
    is_whole = is_mixed(words[0])  # a password by itself, so what follows is more likely the sentence
    count = next(
        (n for n, word in enumerate(words) if _is_prose(word) or (n and is_whole and word.islower())),
        len(words),
    )
    if not is_whole and _is_a_motto(words) and _CLAUSE_ENDS(text, found.end()):
        return found.end()
    if words[0][0].isupper() and any(map(str.isdigit, found[0])):  # "Blauwe Fiets 42 denk ik"
        last = max(n for n, word in enumerate(words) if not (word.isalpha() and word.islower()))
        count = min(count, last + 1)
    words, following = words[:count], words[count : count + 1]
    if count < 2 or (following and _DESCRIBES(following[0]) and words[-1].isdigit()):
        return 0
    end = start + len(" ".join(words))
    has_capitals = words[0][0].isupper() and not any(map(str.islower, words))
    if any(map(str.isdigit, text[start:end])):
        return end if (has_capitals and not is_whole) or _CLAUSE_ENDS(text, end) else 0
    is_a_remark = any(word.lower() in FUNCTION_WORDS or SAID_OF_A_PASSWORD.fullmatch(word) for word in words)
    return end if (has_capitals or is_expected) and not is_a_remark and _CLAUSE_ENDS(text, end) else 0


def assigned_end(text: str, key_start: int, start: int) -> int:
    """For `PASSWORD=two words`. A line that begins so is all value, unless it runs a command."""
    is_own_line = starts_a_line(text, key_start)
    is_in_a_dump = is_own_line and bool(
        _ASSIGNS_BELOW(text, start, start + 200) or _ASSIGNS_ABOVE(text, max(0, key_start - 200), key_start)
    )
    line = (is_in_a_dump and _IN_A_DUMP(text, start)) or (_REST_OF_THE_LINE if is_own_line else _WORDS)(
        text, start
    )
    if line is None:
        return 0
    first, second, *_ = words = line[0].split()
    is_expanded = first.startswith(("$", "{", "%")) and not is_braced(text, start)
    if _is_a_command(second) or is_expanded or first.endswith(";") or "(" in first:
        return 0
    if is_in_a_dump:
        return line.end()
    if first.endswith(","):
        return 0
    if not is_own_line:
        return phrase_end(text, start, is_expected=text[key_start:start].isupper())
    return 0 if is_mixed(first) and any(map(_is_prose, words)) else line.end()


def setting_end(text: str, key_start: int, start: int) -> int:
    """For `password = two words` in an INI file, which no program would be."""
    line = _REST_OF_THE_LINE(text, start) if starts_a_line(text, key_start) else None
    if line is None or _is_code(line[0]) or any(map(_DESCRIBES, line[0].split(" "))):
        return 0
    return line.end()
