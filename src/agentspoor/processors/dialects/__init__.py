"""Reads each instrumentation's attributes. No other code knows their keys."""

from agentspoor.processors.dialects import (
    adk,
    agent_schema,
    genai,
    mcp,
    openinference,
    openllmetry,
    pydantic_ai,
    strands,
    vercel,
)
from agentspoor.processors.dialects.dialect import Dialect
from agentspoor.processors.model import Span

# The first that recognizes a span reads it. A framework's own span may have had other keys added.
DIALECTS: tuple[Dialect, ...] = (
    vercel,
    pydantic_ai,
    strands,
    adk,
    openinference,
    openllmetry,
    mcp,
    agent_schema,
    genai,
)
CONVERSATION_KEYS = (*vercel.CONVERSATION_KEYS, *openllmetry.CONVERSATION_KEYS, *adk.CONVERSATION_KEYS)


def dialect_of(span: Span) -> Dialect | None:
    for dialect in DIALECTS:
        if dialect.recognizes(span):
            return dialect
    return None
