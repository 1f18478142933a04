import json
import re

from agentspoor.processors.model import Resource, Scope, Span
from agentspoor.processors.redaction import Redactor, RedactSettings

EMAIL = "buyer@example.com"
CARD = "4111 1111 1111 1111"
IBAN = "NL91ABNA0417164300"


def redactor(key=b"test key", **settings):
    return Redactor(RedactSettings(**settings), key)


def span(attributes=None, **fields):
    defaults = {
        "trace_id": "ab" * 16,
        "span_id": "cd" * 8,
        "parent_span_id": "",
        "name": "step",
        "kind": "internal",
        "start_time": 1,
        "end_time": 2,
        "status": "unset",
        "status_message": "",
        "resource": Resource(),
        "scope": Scope(),
    }
    return Span(attributes=attributes or {}, **defaults | fields)


def redacted(attributes, tool_name="", **settings):
    return redactor(**settings).redact_span(span(attributes), tool_name).attributes


def hidden(text, **settings):
    """The values that are hidden in a text, each with its type."""
    return [(text[match.start : match.end], match.type) for match in redactor(**settings).find(text)]


REDACTOR = redactor()


def check(marked):
    """What is between « and » goes, and nothing else: also inside JSON, and for good."""
    text, values = re.sub("[«»]", "", marked), re.findall("(?s)«(.*?)»", marked)
    assert [text[match.start : match.end] for match in REDACTOR.find(text)] == values
    once = REDACTOR.redact_text(text)
    assert REDACTOR.redact_text(once) == once
    assert json.loads(REDACTOR.redact_text(json.dumps({"output": text}))) == {"output": once}
