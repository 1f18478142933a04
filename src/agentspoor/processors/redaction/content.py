"""Tells labels from content, by the key of an attribute."""

import re

from msgspec.structs import replace

from agentspoor.processors.cache import Memo
from agentspoor.processors.model import Attributes, Span, Value
from agentspoor.processors.redaction.field_rules import snake_case

DROPPED = "[DROPPED]"

# These name software, so "Claude" or "Sofia" in one is no person.
_NAMES_SOFTWARE = re.compile(
    r"(?:^|_)(?:(?:agent|tool|tool_call|model|service|workflow|function|operation|provider|entity|node|task|sdk"
    r"|environment|pod|namespace|deployment|container)_name|model(?:_id)?|provider|(?:ai|llm|db|rpc)_system"
    r"|finish_reasons?|task_class|function_id|node_id|agent_role|(?:error|exception)_type|environment)$"
)
_JOINS_SPANS = re.compile(r"(?:^|_)(?:conversation|session|thread|call|response|task|action|agent)_id$")
# Rows are joined and found by these too, but a value that their own trace reveals is hidden in them.
_JOINS_ROWS = re.compile(
    r"(?:^|_)(?:(?:user|enduser|tenant|event|attempt|trace|span|actor|approver)_id|idempotency_key)$"
    r"|^(?:tool|operation|policy|decision|currency|input_hash|external_reference|compensates"
    r"|actor(?:_type)?|approver(?:_role)?)(?:_id)?$"
)
_IS_A_LABEL = re.compile(
    r"(?:^|_)(?:ids?|version|outcome|route|namespace|node|operation|time|timestamp|tokens|cost)$"
)
# One word under these is a code, but several are prose: `case.status` may be "fired for theft".
_IS_A_CODE = re.compile(
    r"(?:^|_)(?:type|kind|status|role|method|scheme|language|stage|tier|currency|escaped)$"
)
# Thai, Chinese, Japanese and their neighbours write no spaces: there, three characters count as a word.
_word_breaks = re.compile(r"\s|[\u0e00-\u109f\u1780-\u17ff\u3001-\u9fff\uff00-\uffef]{3}").findall
_MOST_WORDS = 5
_LONGEST_LABEL = 200


def names_software(key: str) -> bool:
    return bool(_NAMES_SOFTWARE.search(snake_case(key[-_LONGEST_LABEL:])))


def joins_spans(key: str) -> bool:
    """Its value must come out the same in every span, whatever else each holds."""
    return bool(_JOINS_SPANS.search(snake_case(key[-_LONGEST_LABEL:])))


def joins_rows(key: str) -> bool:
    return bool(_JOINS_ROWS.search(snake_case(key[-_LONGEST_LABEL:])))


def _words_kept_under(key: str) -> int:
    name = snake_case(key[-_LONGEST_LABEL:])
    if _NAMES_SOFTWARE.search(name) or _IS_A_LABEL.search(name):
        return _MOST_WORDS
    return 1 if _IS_A_CODE.search(name) else 0


def is_short(text: str, most_words: int = _MOST_WORDS) -> bool:
    if len(text) > _LONGEST_LABEL or "\n" in text or "{" in text:
        return False
    is_plain = text.isascii() and text.isprintable()
    return (text.count(" ") if is_plain else len(_word_breaks(text))) < most_words


class ContentDropper:
    def __init__(self) -> None:
        self._words_kept_under = Memo(_words_kept_under, len, 1 << 20)

    def drop(self, span: Span) -> Span:
        """Only numbers, and short values under keys that name a label, are left."""
        resource = {
            key: value
            if isinstance(value, str) and " " not in value and is_short(value)
            else self._value(key, value)
            for key, value in span.resource.attributes.items()
            if " " not in key
        }
        return replace(
            span,
            name=_name(span.name),
            status_message=span.status_message and DROPPED,
            attributes=self._attributes(span.attributes),
            resource=replace(span.resource, attributes=resource),
            scope=replace(span.scope, attributes=self._attributes(span.scope.attributes)),
            events=[
                replace(e, name=_name(e.name), attributes=self._attributes(e.attributes)) for e in span.events
            ],
            links=[replace(link, attributes=self._attributes(link.attributes)) for link in span.links],
        )

    def _attributes(self, attributes: Attributes) -> Attributes:
        return {key: self._value(key, value) for key, value in attributes.items() if " " not in key}

    def _value(self, key: str, value: Value) -> Value:
        if not value or isinstance(value, int | float):
            return value
        texts = value if isinstance(value, list) else [value]
        most = self._words_kept_under[key]
        is_label = most and all(isinstance(text, str) and is_short(text, most) for text in texts)
        return value if is_label else DROPPED


def _name(name: str) -> str:
    return name if is_short(name) else DROPPED
