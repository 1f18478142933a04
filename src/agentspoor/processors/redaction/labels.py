"""Fields in plain text: headers, environment dumps, query strings, YAML, forms and XML."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from agentspoor.processors.cache import Memo
from agentspoor.processors.redaction import people, tables
from agentspoor.processors.redaction.field_rules import FieldRule
from agentspoor.processors.redaction.fields import Fields, Place
from agentspoor.processors.redaction.match import PERSON, SECRET
from agentspoor.processors.redaction.rules.passphrases import (
    assigned_end,
    is_braced,
    phrase_end,
    setting_end,
    starts_a_line,
)
from agentspoor.processors.redaction.rules.secrets import is_placeholder
from agentspoor.processors.redaction.search import Pattern

_AFTER_KEY = r"""(["'*\]]{0,3}[ \t]{0,24}[:=>])"""
# Read backwards, a label begins with its separator, which a search finds much faster than a word.
_REVERSED_LABEL = re.compile(rb"""[:=>][ \t]{0,24}+["'*\]]{0,3}+(?:[0-9]{0,3}+[_-]?[A-Za-z][\w -]{0,48})""")
_KEY = re.compile(r"(?:[A-Za-z]{1,20} ){0,2}[\w.-]{1,64}\Z")
_GAP = re.compile(r">?\*{0,2}[ \t]{0,40}(?:\*\*|`)?")
_QUOTED = re.compile(r"""[bu]?(?:"((?>[^"\\\n]|\\.)*+)|'((?>[^'\\\n]|\\.)*+))""")
# YAML's block of text, or one word with a digit on the next line.
_BELOW = re.compile(
    r"[>|][+-]?\r?\n( ++)([^\r\n]++(?>\r?\n\1[^\r\n]++)*+)"
    r"""|\r?\n[ \t]*+(?=\S{0,40}\d)(?![a-z]++_[a-z])(\w[^\s:=("'`\x00]{5,100}+)(?=\r?\n|\Z)"""
)
_ENDS_A_CONDITION = re.compile(r"\b(?:if|elif|while|not|in|and|or) \S+\Z")  # `if api_key:` in Python
_WORD = re.compile(r"""[^\s"'`<\x00]*[^\s"'`<\x00,;.)*]""")
_PARAMETER = re.compile(r"""[^\s"'`<\x00&;]+""")
_LINE = re.compile(r"""[^\r\n"'`<\x00]*[^\s"'`<\x00]""")
# Words up to the end of the line, or to the next label.
_PHRASE = re.compile(r"[A-Za-z']++,?(?> (?![\w-]++[:=])[^\s<\"\x00]++)++")
_MAY_HAVE_SPACES = re.compile(r"(?i)pass|pwd|wachtwoord|secret\Z").search
_IN_AN_ELEMENT = re.compile(r"([^<\s\x00]{1,50} [^<\r\n\x00]{1,100})</")
_IN_BRACES = re.compile(r"\{(\w[^{}\r\n\x00 ]{0,50} [^{}\r\n\x00]{1,100})\}")  # as ODBC quotes
_IN_A_CONNECTION_STRING = re.compile(
    r"""([^\s;="'`\x00]++(?> [^\s;="'`\x00]++){1,11}+)"""
    r"""(?:; ?[A-Za-z][A-Za-z ]{1,30}=|;?["'`]|;[ \t]*(?:[\r\n]|\Z))"""
)
_CREDENTIALS = re.compile(r"(?i:basic|bearer|digest|token|negotiate|apikey|aws4\S+) +\S{4}|[\w.-]+=\S|\S*\d")
# As forms and tickets print a name: "DE WIT, ANNE", "SMITH/JOHN".
_IN_CAPITALS = re.compile(
    r"(?:(?:VAN|DE[NR]?) ){0,2}[A-Z][A-Z'-]++(?:, ?|/)((?>[A-Z]\.){1,4}+|[A-Z]{2,}+\b(?!(?: NAME)?[:=]))"
)
_is_a_call = re.compile(r"[\w.]++\(").match
_is_masked_or_a_count = re.compile(r"\*{3,}[^*]{0,4}|\d\d?").fullmatch
_DESCRIBES = re.compile(
    r"(?i)[-: ?]+|%s|[:$@]\w+|%\(\w+\)s|str(?:ing)?|text|(?:var)?char.{0,12}|int(?:eger)?"
    r"|bool(?:ean)?|null|none|undefined|true|false"
    r"|(?:en|dis)abled|verified|missing|(?:un)?changed|not set|(?-i:NaN|nan)"
    r"|yes|no|asc|desc|optional|value|type|description|e-?mail|(?:user|first|last)[ _]?name|password"
).fullmatch
_CODE = re.compile(
    r"[A-Za-z_][\w.?]*[(\[].*|[A-Za-z_]+(?:\.[A-Za-z_]+)+|[=:({\[].*|!vault|(?i:none|null|nil|true|false"
    r"|undefined|str"
    r"|string|bytes|int|bool|any|optional|required|await|new|yes|no|the|an?|please|is|not|de|het|een|self)\W*"
)
_is_an_instruction = re.compile(
    r"(?i)(?:click|see|set|use|enter|choose|ask|check|leave|contact|klik|zie|kies|vul|vraag|gebruik) [a-z]"
    r"|(?:last|not|never|laatst|niet|nooit) [a-z]|expired (?:at|on|since) "
).match


def _secret(text: str, start: int, key: str, separator: str, in_list: bool) -> re.Match[str] | None:
    if key.lower().endswith(("authorization", "cookie", "cookies")):
        is_filled_in = _CREDENTIALS.match(text, start, start + 200) and not _is_a_call(text, start)
        return _LINE.match(text, start) if is_filled_in else None
    if in_list or (key.isupper() and separator == "="):
        return (_PARAMETER if in_list else _WORD).match(text, start)
    value = _WORD.match(text, start, start + 100)
    if value is None or _is_an_instruction(text, start):
        return None
    if is_braced(text, start):
        return _WORD.match(text, start)
    is_variable = separator.strip(" ") != ":" and re.fullmatch(r"[A-Za-z_]+[)}\]]*", value[0])
    if _CODE.fullmatch(value[0]) or (is_variable and (" " in separator or key.lower() in value[0].lower())):
        return None
    return _WORD.match(text, start)


def _passphrase(
    text: str, key_start: int, key_end: int, start: int, rule: FieldRule
) -> tuple[int, int] | None:
    """The range of a password that has spaces in it."""
    if rule.type != SECRET or not _MAY_HAVE_SPACES(text, key_start, key_end):
        return None
    if rule.bare_shape and not rule.bare_shape.match(text, start, start + 200):
        return None
    separator = text[key_end:start]
    if separator == ">":
        element = _IN_AN_ELEMENT.match(text, start)
        return element.span(1) if element else None
    is_listed = text.endswith((";", "; "), 0, key_start)
    if separator == "=":
        setting = (is_listed and _IN_BRACES.match(text, start)) or _IN_A_CONNECTION_STRING.match(text, start)
        if setting and (is_listed or setting[0].endswith("=")):
            return setting.span(1)
    if separator == "=" and not is_listed:
        end = assigned_end(text, key_start, start)
    else:
        is_a_setting = is_listed or (":" in separator and starts_a_line(text, key_start))
        end = setting_end(text, key_start, start) if "=" in separator else 0
        end = end or phrase_end(text, start, is_expected=is_a_setting)
    return (start, end) if end else None


def _given_after(surname: re.Match[str], rule: FieldRule) -> tuple[int, int] | None:
    """A value of its own, so that the surname has the same pseudonym with it and without."""
    name = _IN_CAPITALS.match(surname.string, surname.start(), surname.start() + 200)
    if name is None or (
        rule.must_spell_a_name and not people.spells_a_name(name[0], is_expected=" " in name[0])
    ):
        return None
    given = name[1]  # a short one may be a label or a code: BSN, DOB, MD
    is_a_name = "." in given or people.is_listed(given) or (len(given) > 3 and people.could_be_a_name(given))
    return name.span(1) if is_a_name else None


class Labels:
    def __init__(self, fields: Fields) -> None:
        self._key_ends = Pattern(fields.last_keys() + _AFTER_KEY)
        self._below = Memo[tuple[Place, str], Place](
            lambda at: fields.below(*at), lambda at: len(at[1]), 1 << 20
        )
        self._has_a_rule = Memo[bytes, bool](
            lambda label: bool(self._key_ends.next(label[::-1], 0)), len, 1 << 20
        )

    def occur_in(self, folded: bytes) -> bool:
        return any(map(self._has_a_rule.__getitem__, _REVERSED_LABEL.findall(folded[::-1])))

    def values(self, folded: bytes, place: Place) -> Iterator[tuple[int, int, FieldRule]]:
        """The values after keys that have a rule."""
        key_ends = self._key_ends.ranges(folded)
        return _values(folded.decode("latin-1"), key_ends, lambda key: self._below[place, key].rule)

    def place_of_cell(self, place: Place, key: str, value: str) -> Place | None:
        """If its column has a rule. A table may also describe fields: `| password | string |`."""
        below = self._below[place, key] if key and value not in ("", "null", "None") else place
        rule = below.rule
        if rule is None or rule is place.rule or rule.action == "keep":
            return None
        if not rule.is_configured and (
            _DESCRIBES(value) or (rule.type == SECRET and _is_masked_or_a_count(value))
        ):
            return None
        is_sentence = (
            rule.type == SECRET and value.count(" ") > 1 and "=" not in value and not value.islower()
        )
        return None if is_sentence and not rule.is_configured else below

    def cells(self, keyed: tables.Keyed, place: Place) -> Iterator[tuple[int, int, FieldRule]]:
        """Those whose key has a rule."""
        for key, cell in keyed:
            rule = (self.place_of_cell(place, key, cell.text) or place).rule
            is_own = rule is not place.rule and "\0" not in cell.text and not is_placeholder(cell.text)
            if rule and is_own and (rule.shape is None or rule.shape.fullmatch(cell.text)):
                yield cell.start, cell.end, rule


def _values(
    text: str, key_ends: Iterator[tuple[int, int]], rule_of: Callable[[str], FieldRule | None]
) -> Iterator[tuple[int, int, FieldRule]]:
    done = block_end = 0
    for key_end, separator_end in key_ends:
        label = _KEY.search(text, max(0, key_end - 64), key_end) if key_end >= done else None
        if label is None:
            continue
        words = label[0].split(" ")
        key = words[-1]
        rule = next(filter(None, (rule_of(" ".join(words[first:])) for first in range(len(words)))), None)
        opener = text[max(0, key_end - len(key) - 1) : key_end - len(key)]
        if rule is None or (text[separator_end - 1] == ">" and opener != "<"):
            continue
        gap = _GAP.match(text, separator_end)
        start = gap.end() if gap else separator_end
        if quoted := _QUOTED.match(text, start):
            start, done = quoted.span(quoted.lastindex or 0)
            if rule.shape and not rule.shape.fullmatch(text, start, done):
                continue
        elif (
            start >= block_end
            and text[separator_end - 1] == ":"
            and not _ENDS_A_CONDITION.search(label[0])
            and (below := _BELOW.match(text, start))
        ):
            # The block may be a file with labels of its own, so those are still read.
            start, block_end = below.span(below.lastindex or 0)
            fits = rule.shape is None or rule.shape.fullmatch(text, start, block_end)
            if fits and not is_placeholder(text, start, block_end):
                yield start, block_end, rule
            continue
        elif (
            rule.is_configured
            and text[separator_end - 1] in ":>"
            and (words_after := _PHRASE.match(text, start))
        ):
            done = words_after.end()
        elif phrase := _passphrase(text, key_end - len(key), key_end, start, rule):
            start, done = phrase
        else:
            if rule.bare_shape:
                value = rule.bare_shape.match(text, start, start + 200)
            if not rule.bare_shape or (value and rule.type == SECRET):
                separator = text[key_end:start]
                value = _secret(text, start, key, separator, separator == "=" and opener in ("?", "&", ";"))
            if value is None or text[value.end() : value.end() + 1].isalnum():
                continue
            done = value.end()
            if rule.type == PERSON and (given := _given_after(value, rule)):
                rule = replace(rule, must_spell_a_name=False)
                yield start, done, rule
                start, done = given
        if not is_placeholder(text, start, done):
            yield start, done, rule
