"""Follows keys through nested data, to tell what holds at each place."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from agentspoor.processors.redaction.field_rules import ANY_DEPTH, ANY_PREFIX, FieldRule, snake_case
from agentspoor.processors.redaction.search import PatternSet

# What a key says when no rule hides its value. In a schema, a label and a thing no name is looked for.
# In a category, a single word is no name.
Holds = Literal["anything", "number", "thing", "category", "label", "schema"]
# The last key, if it is a step on the way into a tool's JSON Schema.
Approach = Literal["", "tool", "parameters", "properties", "property"]

ANY_TOOL = "*"

LONGEST_KEY = 80  # rules see only the end of a longer one
_NUMBER = re.compile(
    r"(?:^|_)(?:ids?|number|nummer|no|nr|code|ref|reference|sku|count|amount|total|price|size|bytes|version"
    r"|tokens|time|timestamp|duration|ms|ns|order|invoice|tracking|date|at|port|hash|sha|commit)$"
)
_THING = re.compile(
    r"(?:^|_)(?:city|town|state|province|country|region|plaats|woonplaats|land|brand|colou?r|airport|model|product)$"
)
_CATEGORY = re.compile(
    r"(?:^|_)(?:conditions?|weather|forecast|sky|season|month|weekday|status|category|categorie|genre"
    r"|theme|style|mood|tier|plan|flavou?r|cuisine|material|species|breed|language|font|weer|kleur|smaak)$"
)
_SCHEMA_KEYWORD = re.compile(
    r"type|title|description|enum|const|default|examples?|items|format|pattern|properties|required|ref"
    r"|\w+_of|min\w*|max\w*|additional_properties|x_\w+"
)
_TOOL_DATA = re.compile(r"(?:^|_)(?:arguments|args|output|result|response|content)$")
# Keys that only say how the value of the key above is encoded: in MongoDB, DynamoDB, Firestore, Go or PHP.
_WRAPPER = re.compile(r"(?:(?:string|integer|secret)_)?value|string|ss?|n|number_(?:long|int)")
_WRAPPERS = {
    "DOB": re.compile(r"date|date_?time|time|iso|seconds|timestamp(?:_value)?|raw|formatted"),
    "EMAIL": re.compile(r"address"),
    **dict.fromkeys(
        ("PHONE", "SSN", "BSN", "NATIONAL_ID", "ACCOUNT", "CARD"),
        re.compile(r"(?:national_)?number|nummer|e_164|raw|formatted"),
    ),
}
_MESSAGE_KEYS = frozenset({"content", "text", "type", "role", "id", "value"})


class _State(NamedTuple):
    rule: FieldRule | None = None
    under_way: frozenset[tuple[FieldRule, int]] = frozenset()  # rules whose first keys matched, and how many
    holds: Holds = "anything"
    tool: str | None = None  # whose data this is; "" for a tool without rules
    approach: Approach = ""


class Place(Struct, eq=False, gc=False):
    """All that the keys above a value mean for it. Equal places are one object: a cheap cache key."""

    rule: FieldRule | None
    holds: Holds
    state: _State


class Fields:
    def __init__(self, rules: Sequence[FieldRule]) -> None:
        """Where several rules match, the first wins."""
        self._rules = rules
        self._tools = {rule.tool for rule in rules} - {None}
        self.has_tools = bool(self._tools)
        self._keys = sorted({key for rule in rules for key in rule.path} - {ANY_DEPTH})
        patterns = (re.sub(r"(?<!\[)_", "_?", key).replace(r"\w", ".") for key in self._keys)
        self._matching = PatternSet((f"^(?:{pattern})$" for pattern in patterns), utf8=True).occurring
        self._starts = [(rule, 0) for rule in rules]
        self._starts_anywhere = [(rule, 0) for rule in rules if rule.path[0] == ANY_DEPTH]
        self._places: dict[_State, Place] = {}
        self.root = self._place(_State())
        self._thing = self._place(_State(holds="thing"))
        self.label = self._place(_State(holds="label"))

    def last_keys(self) -> str:
        """An RE2 pattern for the end of any key that a rule names, however it is spelled."""
        keys = {rule.path[-1] for rule in self._rules if rule.is_configured or len(rule.path) == 1}
        bare = (key.replace(ANY_PREFIX, "") for key in sorted(keys - {ANY_DEPTH}))
        ends = (re.sub(r"(?:^|(?<=\|))\\w(?:\*|\+\[_\])", "", key) for key in bare)
        return "(?i:" + "|".join(end.replace("_", "[ _-]?") for end in ends) + ")"

    def of_key(self, key: str) -> Place:
        """For a key's own text. One word is no name there, unless the span teaches that it is."""
        return self._thing if key.isalpha() else self.root

    def of_tool(self, place: Place, tool: str) -> Place:
        if not self._tools:
            return place
        return self._place(place.state._replace(tool=tool if tool in self._tools else ""))

    def of_class(self, place: Place, name: str) -> Place:
        """In `Customer(code=…)` the class can be the first key of a path, as in `customer.code`."""
        state = place.state
        if state.holds == "schema" or not name[:1].isupper():
            return place
        _, begun = self._advance(_State(), snake_case(name[-LONGEST_KEY:]))
        hiding = {(rule, matched) for rule, matched in begun if rule.action != "keep"}
        return self._place(state._replace(under_way=state.under_way | hiding))

    def below(self, place: Place, key: str) -> Place:
        state = place.state
        for part in key.split("."):
            if state.holds != "schema" and not part.isdigit():  # digits are the index of a flattened list
                state = self._step(state, snake_case(part[-LONGEST_KEY:]))
        return self._place(state)

    def _step(self, state: _State, key: str) -> _State:
        inherited = state.rule if state.rule and _reaches(state.rule, key) else None
        describes_a_tool = state.approach == "tool" and key == "description" and not inherited
        if describes_a_tool or (state.approach == "property" and _SCHEMA_KEYWORD.fullmatch(key)):
            return _State(holds="schema")
        complete, under_way = self._advance(state, key)
        own = next((rule for rule in complete if _applies(rule, state.tool, key)), None)
        return _State(
            own if own and (own.is_configured or not inherited) else inherited,
            under_way,
            _holds(key),
            ANY_TOOL if self._tools and state.tool is None and _TOOL_DATA.search(key) else state.tool,
            "" if inherited else _approach(state.approach, key),
        )

    def _advance(self, state: _State, key: str) -> tuple[list[FieldRule], frozenset[tuple[FieldRule, int]]]:
        """The rules whose path ends at this key, and those that need more keys."""
        complete, under_way = [], set()
        matching = {self._keys[index] for index in self._matching(key.encode())}
        for rule, matched in (*state.under_way, *(self._starts if matching else self._starts_anywhere)):
            if rule.path[matched] == ANY_DEPTH:
                under_way.add((rule, matched))
                matched += 1
            if matched == len(rule.path) or rule.path[matched] in matching:
                if matched + 1 >= len(rule.path):
                    complete.append(rule)
                else:
                    under_way.add((rule, matched + 1))
        return sorted(complete, key=self._rules.index), frozenset(under_way)

    def _place(self, state: _State) -> Place:
        return self._places.setdefault(state, Place(state.rule, state.holds, state))


def _reaches(rule: FieldRule, key: str) -> bool:
    """Whether the rule of a field also holds for this key in it."""
    return rule.is_configured or any(
        kind.fullmatch(key) for kind in (_WRAPPER, _WRAPPERS.get(rule.type)) if kind
    )


def _holds(key: str) -> Holds:
    if _NUMBER.search(key):
        return "number"
    return "thing" if _THING.search(key) else "category" if _CATEGORY.search(key) else "anything"


def _approach(last: Approach, key: str) -> Approach:
    if last == "properties":
        return "property"
    if last == "parameters" and key in ("properties", "defs", "definitions"):
        return "properties"
    if key.endswith(("parameters", "schema")):
        return "parameters"
    return "tool" if key.removesuffix("s").endswith(("tool", "function", "definition")) else ""


def _applies(rule: FieldRule, tool: str | None, key: str) -> bool:
    if tool == ANY_TOOL and rule.tool is not None:
        # A result in a chat history does not say which tool gave it, so there every tool's rules hide.
        is_the_envelope = key in _MESSAGE_KEYS or key in rule.spared_keys
        return rule.action != "keep" and (len(rule.path) > 1 or not is_the_envelope)
    return rule.tool in (None, tool) or (rule.tool == ANY_TOOL and tool is not None)
