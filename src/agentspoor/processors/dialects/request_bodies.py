"""Some spans hold a history inside a request body or a graph's state, which makes each of those a new text.

Redaction remembers a list message by message, so it gets the list as an attribute of its own. That
attribute's key is the list's path, which keeps it under the same field rules.
"""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from agentspoor.processors.model import Span, Value
from agentspoor.processors.redaction.answers import says_something

_PATHS = {
    "gcp.vertex.agent.llm_request": ("contents",),
    "input.value": ("messages",),
    "output.value": ("messages",),
    "traceloop.entity.input": ("inputs", "messages"),
    "traceloop.entity.output": ("outputs", "messages"),
}
_LIST_KEYS = {key: ".".join((key, *path)) for key, path in _PATHS.items()}
_SHORTEST = 2000
_PLACEHOLDER = "[[[[]]]]"
# What is said this near the list may answer its last question, which only shows if they are read together.
_NEAR = 1000
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Lifted(NamedTuple):
    span: Span
    body_keys: list[str]

    def put_back(self, redacted: Span) -> int:
        """Returns the length of the longest body. If redaction hid either part whole, the list stays out."""
        longest = 0
        attributes = redacted.attributes
        for key in self.body_keys:
            messages, body = attributes.pop(_LIST_KEYS[key], None), attributes.get(key)
            if isinstance(messages, str) and isinstance(body, str):
                attributes[key] = body.replace(_PLACEHOLDER, messages, 1)
                longest = max(longest, len(body) + len(messages) - len(_PLACEHOLDER))
        return longest


def lift_histories(span: Span) -> Lifted | None:
    attributes, body_keys = span.attributes, []
    for key in filter(attributes.__contains__, _PATHS):
        if _LIST_KEYS[key] not in attributes and (parts := _taken_apart(attributes[key], _PATHS[key])):
            attributes = attributes | {key: parts[0], _LIST_KEYS[key]: parts[1]}
            body_keys.append(key)
    return Lifted(replace(span, attributes=attributes), body_keys) if body_keys else None


def _taken_apart(body: Value, path: tuple[str, ...]) -> tuple[str, str] | None:
    """The body with a placeholder, and the list."""
    if not isinstance(body, str) or len(body) < _SHORTEST or body[0] != "{":
        return None
    messages = _list_in(body, path)
    start = body.find(messages[:200])
    # A copy of the list elsewhere in the body would have another path.
    is_member = messages and body.startswith(messages, start) and body.find(messages, start + 1) < 0
    end = start + len(messages)
    if not is_member or _PLACEHOLDER in body or says_something(body, end, end + _NEAR):
        return None
    return f"{body[:start]}{_PLACEHOLDER}{body[end:]}", messages


def _list_in(body: str, path: tuple[str, ...]) -> str:
    try:
        member = _members(body)[path[0]]
        for key in path[1:]:
            member = _members(member)[key]
        text = str(member, "utf-8")
        if text.startswith("[[{"):  # LangChain sends a batch of one
            (only,) = msgspec.json.decode(text, type=list[msgspec.Raw])
            text = str(only, "utf-8")
    except (ValueError, KeyError, RecursionError):
        return ""
    return text if text.startswith("[{") else ""
