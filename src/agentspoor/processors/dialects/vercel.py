"""The Vercel AI SDK up to version 6, and its legacy format. Version 7 follows the GenAI conventions."""

from agentspoor.processors.dialects.exchange import Exchange, messages_in
from agentspoor.processors.dialects.messages import finish_reason, read_history, read_output
from agentspoor.processors.dialects.schemas import offered
from agentspoor.processors.dialects.tokens import TokenKeys, read_tokens
from agentspoor.processors.dialects.values import first, label, mapping, short_key
from agentspoor.processors.model import Attributes, Content, Facts, Role, Span

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("generateText", "streamText", "generateObject", "streamObject"), "agent"),
    **dict.fromkeys(("doGenerate", "doStream"), "model"),
    "toolCall": "tool",
    "doEmbed": "embedding",
}
_TOKENS = TokenKeys(
    input=("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens", "gen_ai.usage.input_tokens"),
    output=("ai.usage.outputTokens", "ai.usage.completionTokens", "gen_ai.usage.output_tokens"),
    total=("ai.usage.totalTokens",),
    cache_read=("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
    cache_write=("ai.usage.inputTokenDetails.cacheWriteTokens",),
    reasoning=("ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"),
)
CONVERSATION_KEYS = tuple(
    f"ai.telemetry.metadata.{name}" for name in ("conversationId", "sessionId", "threadId", "chatId")
)


def recognizes(span: Span) -> bool:
    return "ai.operationId" in span.attributes


def content(span: Span) -> Content | None:
    attributes = span.attributes
    role = _role(attributes)
    if role == "tool":
        return Content(
            tool_name=label(attributes, "ai.toolCall.name"),
            arguments=first(attributes, "ai.toolCall.args", "ai.toolCall.input"),
            result=first(attributes, "ai.toolCall.result", "ai.toolCall.output"),
        )
    if role not in ("model", "agent"):
        return None
    found = Content(tool_schemas=offered(attributes.get("ai.prompt.tools")))
    read_history(attributes.get("ai.prompt.messages"), found)
    text = first(attributes, "ai.response.text", "ai.response.object")
    calls = attributes.get("ai.response.toolCalls") if role == "model" else None
    if text is not None or calls:
        read_output({"content": text, "tool_calls": calls}, found)
    if role == "agent" and attributes.get("ai.response.finishReason") == "tool-calls":
        found.signal = "suspended"  # at the step limit the last call has run, and in a pause it has not
    return found


def describe(span: Span, facts: Facts) -> None:
    attributes = span.attributes
    facts.role = _role(attributes)
    facts.agent = label(attributes, "ai.telemetry.functionId")
    facts.conversation_id = label(attributes, *CONVERSATION_KEYS)
    if facts.role == "tool":
        facts.tool_name = label(attributes, "ai.toolCall.name")
        facts.tool_call_id = label(attributes, "ai.toolCall.id")
        return
    facts.provider = label(attributes, "ai.model.provider").partition(".")[0]
    facts.model = label(attributes, "ai.response.model", "ai.model.id")
    facts.response_key = short_key(label(attributes, "ai.response.id", "gen_ai.response.id"))
    facts.finish_reason = finish_reason(attributes.get("ai.response.finishReason"))
    read_tokens(attributes, _TOKENS, facts)


def exchange(span: Span) -> Exchange:
    attributes = span.attributes
    prompt = mapping(attributes.get("ai.prompt"))
    given = first(attributes, "ai.prompt.messages") or first(prompt, "messages", "prompt")
    said: Attributes = {
        "role": "assistant",
        "content": first(attributes, "ai.response.text", "ai.response.object"),
        "reasoning": first(attributes, "ai.response.reasoning"),
        "tool_calls": attributes.get("ai.response.toolCalls"),
    }
    return Exchange(messages_in(given, "user"), [said], [attributes.get("ai.prompt.tools")])


def _role(attributes: Attributes) -> Role:
    return _ROLES.get(label(attributes, "ai.operationId").rpartition(".")[2], "")
