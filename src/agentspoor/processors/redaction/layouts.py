"""Gives each string and number in data its place. Records of one form share the answer."""

import re
from collections.abc import Callable
from itertools import compress

from msgspec import Struct

from agentspoor.processors.cache import Memo
from agentspoor.processors.redaction import escapes, structure, tables
from agentspoor.processors.redaction.fields import Fields, Place
from agentspoor.processors.redaction.folding import DIGITS_TO_ZERO

SHORTEST_CARD = 13

# Keys whose value says what a later key of the same object holds: {"name": "Cookie", "value": …}.
_NAMING_KEYS = frozenset({"name", "key", "label", "field", "toolName", "tool_name", "Name", "Key"})
_VALUE_KEYS = frozenset({"value", "Value"})
# The same for what a browser agent types: {"selector": "#password", "text": …}.
_TARGET_KEYS = frozenset({"selector", "element", "locator"})
_KIND_OF_TARGET = re.compile(r"(?i)(?:[ _-](?:text ?box|input|field|box))+\W*\Z")
_ARGUMENT_KEYS = frozenset({"arguments", "args", "input"})
# A number becomes 0, or 00 if it is long enough for a card.
_ZEROS = re.compile(f"00{{1,{SHORTEST_CARD - 2}}}")

_ID = re.compile(r"(?<![0-9a-fA-F\\u])[0-9]{6,}")
_ANY_ID = "000000"

# The place of the data; what is between its strings; its keys; the strings that name a later value.
_Form = tuple[Place, str, tuple[str, ...], tuple[tuple[int, str], ...]]


class Layout(Struct):
    """Strings are counted from 0, and so is what is before each."""

    is_scanned: bytearray  # for each string: values are, and keys that could be data
    is_key: bytes
    places: list[Place] = []  # of the scanned strings
    numbers: list[tuple[int, int, Place]] = []  # before which string, which step there, and the place
    keywords: list[tuple[int, int]] = []  # likewise, of a repr's keyword arguments
    dropped: list[int] = []  # keys whose member is left out
    has_rows: bool = False
    names: list[int] = []  # strings on which other places depend


class Layouts:
    def __init__(self, fields: Fields, could_be_data: Callable[[str], bool], cache_bytes: int) -> None:
        self._fields = fields
        self._could_be_data = could_be_data
        share = cache_bytes // 5
        self._steps = Memo(structure.steps, lambda between: 40 * len(between), share)
        self._key_flags = Memo(_key_flags, lambda skeleton: 2 * len(skeleton), share)
        self._layouts = Memo(self._walk, lambda form: 16 * len(form[1]) + sum(map(len, form[2])), 2 * share)
        self._keys = Memo(self._key, lambda at: len(at[1]), share)

    def of(self, place: Place, betweens: list[str], strings: list[str], *, strict: bool) -> Layout:
        skeleton = '"'.join(betweens)
        if strict:
            skeleton = _ZEROS.sub("0", skeleton.encode().translate(DIGITS_TO_ZERO).decode())
        keys = tuple(compress(strings, self._key_flags[skeleton]))
        layout = self._layouts.get((place, skeleton, keys, ()))
        if layout is None:  # records under their own ids have one form too
            keys = tuple([_ID.sub(_ANY_ID, key) for key in keys]) if _ID.search("".join(keys)) else keys
            layout = self._layouts[place, skeleton, keys, ()]
        if layout.names:
            names = tuple((index, strings[index][:80]) for index in layout.names)
            return self._layouts[place, skeleton, keys, names]
        return layout

    def _key(self, at: tuple[Place, str]) -> tuple[Place, bool]:
        container, key = at
        plain = escapes.without_backslashes(key)
        return self._fields.below(container, plain), _ANY_ID in key or self._could_be_data(key)

    def _walk(self, form: _Form) -> Layout:
        place, skeleton, keys, known_names = form
        betweens, flags = skeleton.split('"'), self._key_flags[skeleton]
        layout = Layout(bytearray(len(flags)), flags, has_rows=bool(tables.has_rows(skeleton)))
        next_key, names = iter(keys).__next__, dict(known_names)
        container, outer = place, []
        key = ""
        name_at, is_target = None, False
        for index, between in enumerate(betweens):
            for ordinal, (kind, _, token) in enumerate(self._steps[between]):
                if kind == "open":
                    outer.append(container)
                    container = place if len(token) == 1 else self._fields.of_class(place, token[:-1])
                    key, name_at = "", None
                elif kind == "close":
                    place, key, name_at = container, "", None
                    container = outer.pop() if outer else container
                elif kind == "key":
                    place, key = self._keys[container, token][0], token
                    layout.keywords.append((index, ordinal))
                elif place.rule or len(token) >= SHORTEST_CARD or token.startswith("00"):
                    layout.numbers.append((index, ordinal, place))
            if index == len(flags):
                break
            if not flags[index]:
                layout.is_scanned[index] = True
                layout.places.append(place)
                # FHIR names a phone by its `system`.
                if key in _NAMING_KEYS or key in _TARGET_KEYS or (key == "system" and name_at is None):
                    name_at, is_target = index, key in _TARGET_KEYS
                continue
            key = next_key()
            place, could_be_data = self._keys[container, key]
            if could_be_data:
                layout.is_scanned[index] = True
                layout.places.append(self._fields.of_key(key))
            is_value = (key in _VALUE_KEYS or (is_target and key == "text")) and not place.rule
            if name_at is not None and (is_value or (key in _ARGUMENT_KEYS and self._fields.has_tools)):
                layout.names.append(name_at)
                if name := names.get(name_at):
                    name = _KIND_OF_TARGET.sub("", name) if is_target else name
                    place = self._keys[container, name][0] if is_value else self._fields.of_tool(place, name)
            if place.rule and place.rule.action == "drop" and place.rule is not container.rule:
                layout.dropped.append(index)
        return layout


def _key_flags(skeleton: str) -> bytes:
    """For each string, whether it is a key."""
    return bytes(between.lstrip().startswith(":") for between in skeleton.split('"')[1:])
