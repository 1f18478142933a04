"""How a call to an API that keeps the history names what it continues."""

import re
from collections.abc import Callable

from agentspoor.processors.dialects.values import MAX_LABEL_LENGTH, label
from agentspoor.processors.model import Attributes, Value

_ID = rf'"([\w-]{{1,{MAX_LABEL_LENGTH}}})"'
# OpenInference has these only inside the request's parameters and the response's body.
_previous_in = re.compile(rf'"previous_response_id": ?{_ID}').search
_conversation_in = re.compile(rf'"conversation": ?(?:\{{"id": ?)?{_ID}').search
_own_in = re.compile(rf'\{{"id": ?{_ID}').match


def response_id(attributes: Attributes) -> str:
    """Empty for a chat completion, which no call can continue."""
    found = label(attributes, "gen_ai.response.id") or _found(_own_in, attributes.get("output.value"))
    return "" if found.startswith("chatcmpl") else found


def previous_response_id(attributes: Attributes) -> str:
    named = label(attributes, "gen_ai.request.previous_response.id", "gen_ai.request.previous_response_id")
    return named or _found(_previous_in, attributes.get("llm.invocation_parameters"))


def providers_conversation_id(attributes: Attributes) -> str:
    return _found(_conversation_in, attributes.get("llm.invocation_parameters"))


def _found(find: Callable[[str], re.Match[str] | None], value: Value) -> str:
    return found[1] if type(value) is str and (found := find(value)) else ""
