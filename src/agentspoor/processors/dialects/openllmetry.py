"""OpenLLMetry (Traceloop): the GenAI conventions, and `traceloop.*` for workflows, tasks and tools."""

from agentspoor.processors.dialects import genai, langchain
from agentspoor.processors.dialects.exchange import Exchange, words_in
from agentspoor.processors.dialects.flattened import series
from agentspoor.processors.dialects.schemas import named_schemas
from agentspoor.processors.dialects.values import first, label, mapping, python_call, unrepr
from agentspoor.processors.model import Attributes, Content, Facts, Role, Span, Value

_MARKERS = frozenset({"traceloop.span.kind", "traceloop.workflow.name", "llm.request.type"})
_KINDS: dict[str, Role] = {"workflow": "agent", "agent": "agent", "task": "step", "tool": "tool"}
_REQUESTS: dict[str, Role] = {"chat": "model", "completion": "model", "embedding": "embedding"}
CONVERSATION_KEYS = tuple(
    f"traceloop.association.properties.{name}" for name in ("conversation_id", "thread_id", "session_id")
)


def recognizes(span: Span) -> bool:
    return not span.attributes.keys().isdisjoint(_MARKERS)


def content(span: Span) -> Content | None:
    attributes = span.attributes
    role = _role(attributes)
    found = genai.content_as(span, role)
    output = first(attributes, "traceloop.entity.output")
    if role == "tool":
        found.tool_name = label(attributes, "gen_ai.tool.name", "traceloop.entity.name") or found.tool_name
        found.arguments = _arguments(found.arguments or first(attributes, "traceloop.entity.input"))
        found.result = _result(found.result or output)
    elif role == "model" and "llm.request.functions.0.name" in attributes:
        found.tool_schemas = named_schemas(
            (str(name), str(attributes.get(f"llm.request.functions.{index}.parameters")))
            for index, name in enumerate(series(attributes, "llm.request.functions.", ".name"))
        )
    elif role == "step":
        langchain.read_invalid_calls(output, found)
    elif role == "agent" and span.scope.name.endswith("langchain"):
        found.signal = langchain.ending(output)
    return found


def describe(span: Span, facts: Facts) -> None:
    attributes = span.attributes
    genai.describe_as(span, _role(attributes), facts)
    facts.conversation_id = label(attributes, *CONVERSATION_KEYS)
    if facts.role == "agent":
        facts.agent = facts.agent or label(attributes, "traceloop.entity.name")
    elif facts.role == "tool":
        facts.tool_name = label(attributes, "gen_ai.tool.name", "traceloop.entity.name") or facts.tool_name
        facts.tool_call_id = facts.tool_call_id or langchain.call_id_in(
            attributes.get("traceloop.entity.input")
        )


def exchange(span: Span) -> Exchange:
    attributes, found = span.attributes, genai.exchange(span)
    prefix = "llm.request.functions."
    found.tools += [
        {field: attributes.get(f"{prefix}{index}.{field}") for field in ("name", "description", "parameters")}
        for index, _ in enumerate(series(attributes, prefix, ".name"))
    ]
    output = first(attributes, "traceloop.entity.output")
    if _role(attributes) == "step":
        found.said = langchain.with_invalid_calls([], output)
    elif _role(attributes) == "agent":
        given = mapping(attributes.get("traceloop.entity.input"))
        found.given = found.given or words_in(first(given, "inputs", "kwargs"), "user")
        found.said = found.said or words_in(mapping(output).get("outputs", output), "assistant")
    return found


def _role(attributes: Attributes) -> Role:
    return (
        _KINDS.get(label(attributes, "traceloop.span.kind"))
        or _REQUESTS.get(label(attributes, "llm.request.type"))
        or genai.role_of(attributes)
    )


def _arguments(sent: Value) -> Value:
    envelope = mapping(sent)
    if "input_str" in envelope:  # LangChain's callback
        named = envelope.get("inputs") or mapping(envelope.get("kwargs")).get("inputs")
        return named or unrepr(envelope["input_str"])
    if envelope.keys() == {"args", "kwargs"}:  # the @tool decorator
        return python_call(envelope)
    return sent


def _result(sent: Value) -> Value:
    envelope = mapping(sent)
    return langchain.tool_result(envelope["output"]) if envelope.keys() == {"output", "kwargs"} else sent
