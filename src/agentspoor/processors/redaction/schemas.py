"""Reads which fields a tool's JSON Schema marks as sensitive."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from agentspoor.processors.redaction.field_rules import FieldRule, configured, snake_case
from agentspoor.processors.redaction.fields import ANY_TOOL, LONGEST_KEY
from agentspoor.processors.redaction.hiding import TOKEN
from agentspoor.processors.redaction.match import Action

MOST_MARKS = 4096
MOST_MARKS_OF_NAMED_TOOLS = 2048
MOST_MARKS_OF_A_TOOL = 512  # so that one with generated fields leaves room for the others
MOST_FIELD_BYTES = 64 << 10  # of the different names, which RE2 must compile as one set
WIDENED_MARK = "WIDENED_MARK"  # the type under which one beyond them is counted
_OF_A_TOOL = frozenset({"parameters", "inputSchema", "input_schema"})
KEYS = _OF_A_TOOL | {"properties"}
might_mark = re.compile(r'"(?:x-)?(?:sensitive|pii|secret|writeOnly)"\s*:|"format"\s*:\s*"password"').search

_UNNAMED_PARTS = ("anyOf", "oneOf", "allOf", "items", "prefixItems", "additionalProperties")
_YES = (True, "true", "True", "yes")
_LONGEST_TOOL = 256
# What a mark on every field would otherwise take from the model calls and requests of every sender.
_ENVELOPE_KEYS = frozenset({"messages", "parts", "finish_reason", "finish_reasons", "status_code"})


class Mark(NamedTuple):
    tool: str  # empty where the schema does not name its tool
    path: str
    action: Action

    def for_all_tools(self) -> "Mark":
        return Mark("", self.path, self.action)

    def for_all_fields(self) -> "Mark":
        return Mark(self.tool, "*", "redact")


EVERY_FIELD = Mark("", "*", "redact")


def are_too_many(known: frozenset[Mark]) -> bool:
    fields = "".join({mark.path for mark in known})
    return len(known) > MOST_MARKS or len(fields.encode(errors="replace")) > MOST_FIELD_BYTES


def fitted(known: frozenset[Mark], found: Iterable[Mark]) -> tuple[set[Mark], int]:
    """The marks to add, and how many were widened. One with no room hides more, never less."""
    uncovered = [m for m in found if known.isdisjoint((m, m.for_all_tools(), m.for_all_fields()))]
    if not uncovered or EVERY_FIELD in known:
        return set(), 0
    of_tool = Counter(mark.tool for mark in (*known, *uncovered) if mark.tool)
    wanted = {
        mark.for_all_fields() if of_tool[mark.tool] > MOST_MARKS_OF_A_TOOL else mark for mark in uncovered
    }
    named = sorted(mark for mark in wanted if 0 < len(mark.tool) <= _LONGEST_TOOL)
    room = MOST_MARKS_OF_NAMED_TOOLS - sum(bool(mark.tool) for mark in known)
    new = set(named[: max(0, room)])
    new |= {mark.for_all_tools() for mark in wanted if mark not in new}
    if are_too_many(known | new):
        new = {EVERY_FIELD}
    return new, sum(mark not in new for mark in uncovered)


def in_force(known: frozenset[Mark]) -> list[Mark]:
    return [EVERY_FIELD] if EVERY_FIELD in known else sorted(known)


def rules_of(known: frozenset[Mark]) -> Iterator[FieldRule]:
    for mark in in_force(known):
        rule = configured(mark.path, mark.action, mark.tool or ANY_TOOL, "schema")
        yield replace(rule, spared_keys=_ENVELOPE_KEYS) if mark == mark.for_all_fields() else rule


def _field(key: str) -> str:
    """The last key of a dotted name, without wildcards. Empty for a list index, which no rule can name."""
    if re.search(TOKEN, key):  # the schema is read again after its redaction
        return ""
    parts = (part[-LONGEST_KEY:].replace("*", "_") for part in reversed(key.split(".")))
    return next((part for part in parts if snake_case(part) and not part.isdigit()), "")


def _action(schema: dict[str, object]) -> Action | None:
    if schema.get("format") == "password" or any(
        schema.get(key) in _YES for key in ("writeOnly", "x-secret")
    ):
        return "redact"
    if any(schema.get(key) in _YES for key in ("x-sensitive", "sensitive", "x-pii", "pii")):
        return "pseudonymize"
    return None


def _of_the_values(schema: object) -> Iterator[dict[str, object]]:
    """A field's schema, its alternatives, and those of the values in it that have no key of their own."""
    if isinstance(schema, list):
        for element in schema:
            yield from _of_the_values(element)
    elif isinstance(schema, dict):
        yield schema
        yield from _of_the_values([schema[key] for key in _UNNAMED_PARTS if key in schema])


def marks(value: object, tool: str = "", referred: Mapping[str, Action] = {}) -> Iterator[Mark]:
    """A mark names the field by its own key, at whatever depth: a `$ref` can put it anywhere."""
    if isinstance(value, list):
        for element in value:
            yield from marks(element, tool, referred)
    elif isinstance(value, dict):
        name, properties = value.get("name"), value.get("properties")
        if isinstance(name, str) and not (tool and _OF_A_TOOL.isdisjoint(value)):  # an agent has a name too
            tool = name
        if isinstance(defined := value.get("$defs") or value.get("definitions"), dict):
            parts = ((key, part) for key, schema in defined.items() for part in _of_the_values(schema))
            referred = {key: action for key, part in parts if (action := _action(part))}
        for key, schema in properties.items() if isinstance(properties, dict) else ():
            for part in _of_the_values(schema):
                action = _action(part) or referred.get(str(part.get("$ref")).rpartition("/")[2])
                if action and (field := _field(key)):
                    yield Mark(tool, field, action)
        yield from marks(list(value.values()), tool, referred)
