"""Google's Agent Development Kit: the GenAI conventions, with content under its own keys before version 2."""

from contextlib import suppress

import msgspec

from agentspoor.processors.dialects import genai
from agentspoor.processors.dialects.exchange import Exchange, messages_in
from agentspoor.processors.dialects.messages import instructions_in, read_messages, read_output
from agentspoor.processors.dialects.schemas import offered
from agentspoor.processors.dialects.values import first, label, mapping
from agentspoor.processors.model import Attributes, Content, Facts, Role, Span, Value

CONVERSATION_KEYS = ("gcp.vertex.agent.session_id",)
_AWAITS_CONFIRMATION = "This tool call requires confirmation"


class _Config(msgspec.Struct, frozen=True):
    system_instruction: Value = None
    tools: msgspec.Raw = msgspec.Raw()


class _Request(msgspec.Struct):
    """The history and the tools stay unparsed."""

    config: _Config = _Config()
    contents: list[msgspec.Raw] = []


_decode_request = msgspec.json.Decoder(_Request).decode


def recognizes(span: Span) -> bool:
    return span.scope.name == "gcp.vertex.agent"


def content(span: Span) -> Content | None:
    attributes, role = span.attributes, _role(span)
    found = genai.content_as(span, role)
    if role == "tool":
        found.arguments = found.arguments or _own(attributes, "tool_call_args")
        found.result = found.result or _own(attributes, "tool_response")
        wrapper = mapping(found.result)
        if wrapper.keys() == {"result"}:  # around whatever is not a map
            found.result = wrapper["result"]
        elif label(wrapper, "error").startswith(_AWAITS_CONFIRMATION):
            found.signal = "paused"
    elif role == "model" and isinstance(request := _own(attributes, "llm_request"), str):
        with suppress(ValueError, RecursionError):  # cut off by the sender's length limit
            sent = _decode_request(request)
            found.tool_schemas = offered(str(sent.config.tools, "utf-8"))
            found.instructions = instructions_in(sent.config.system_instruction)
            read_messages(sent.contents, found)
        read_output(mapping(mapping(_own(attributes, "llm_response")).get("content")), found)
    return found


def describe(span: Span, facts: Facts) -> None:
    genai.describe_as(span, _role(span), facts)
    facts.conversation_id = label(span.attributes, *CONVERSATION_KEYS)
    if facts.provider == "gcp.vertex.agent":
        facts.provider = ""


def exchange(span: Span) -> Exchange:
    found = genai.exchange(span)
    if request := mapping(_own(span.attributes, "llm_request")):
        config = mapping(request.get("config"))
        instructions = instructions_in(config.get("system_instruction"))
        found.given = [
            {"role": "system", "content": instructions},
            *messages_in(request.get("contents"), "user"),
        ]
        found.tools.append(config.get("tools"))
    answer = mapping(_own(span.attributes, "llm_response")).get("content")
    found.said = messages_in(answer, "assistant") or found.said
    return found


def _role(span: Span) -> Role:
    if span.attributes.get("gen_ai.tool.name") == "(merged tools)":  # beside a span for each of them
        return "step"
    return genai.role_of(span.attributes)


def _own(attributes: Attributes, name: str) -> Value:
    value = first(attributes, f"gcp.vertex.agent.{name}")
    return None if value == "{}" else value  # what it sends with content turned off
