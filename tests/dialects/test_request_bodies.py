"""A history inside a request body or a graph's state is redacted apart from it, to the same result."""

import json

import pytest

from tests.in_memory import InMemory
from tests.spans import Trace

MESSAGES = [
    {"role": "system", "content": "Be brief. " * 300},
    {"role": "user", "content": "Mail buyer@example.com", "locker": "behind the shed"},
]
BODIES = [
    {"messages": MESSAGES, "user": "seller@example.com"},
    {"messages": [MESSAGES]},
    {"messages": [MESSAGES, MESSAGES]},
    {"earlier": {"messages": MESSAGES}, "messages": MESSAGES},
    {"note": "[[[[]]]]", "messages": MESSAGES},
    {"messages": "none", "contents": MESSAGES},
]
RULES = [
    {},
    {"messages.locker": "redact"},
    {"earlier": "redact"},
    {"messages": "redact"},
    {"input.value": "redact"},
]


# What marks the span, the attributes that hold a body, and the key that each has around it.
CARRIERS = [
    ({"openinference.span.kind": "LLM"}, {"input.value": None}),
    ({"openinference.span.kind": "CHAIN"}, {"input.value": None, "output.value": None}),
    (
        {"traceloop.span.kind": "task"},
        {"traceloop.entity.input": "inputs", "traceloop.entity.output": "outputs"},
    ),
]


def stored(body, marks, wrappers, rules):
    texts = {key: json.dumps({wrapper: body} if wrapper else body) for key, wrapper in wrappers.items()}
    pipeline = InMemory(redact={"fields": rules})
    pipeline.send(Trace().span("call", texts | marks))
    kept = pipeline.spans[0][0].attributes
    assert kept.keys() == {*texts, *marks}
    return [kept[key] for key in texts]


@pytest.mark.parametrize("rules", RULES, ids=str)
@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize(("marks", "wrappers"), CARRIERS)
def test_the_body_is_stored_as_on_any_other_span(marks, wrappers, body, rules):
    lifted = stored(body, marks, wrappers, rules)
    assert "example.com" not in str(lifted)
    assert lifted == stored(body, {}, wrappers, rules)


@pytest.mark.parametrize(("marks", "wrappers"), CARRIERS)
@pytest.mark.parametrize("long_one", [0, 1])
def test_a_bare_answer_is_hidden_whatever_metadata_the_messages_have(marks, wrappers, long_one):
    said = [{"type": "ai", "content": "What is your PIN?"}, {"type": "human", "content": "4821"}]
    said[long_one]["response_metadata"] = {f"count_{n}": n for n in range(100)}
    body = {"messages": [MESSAGES[0], *({"lc": 1, "kwargs": message} for message in said)]}
    assert "4821" not in str(stored(body, marks, wrappers, {}))


ASKED = {"role": "assistant", "content": "What is your PIN?"}
CALL = {"role": "assistant", "content": "", "tool_calls": [{"name": "wait", "args": {}}]}
ANSWERED = {"role": "user", "content": "4821"}


@pytest.mark.parametrize(("marks", "wrappers"), CARRIERS)
@pytest.mark.parametrize(
    ("said", "beside"),
    [
        ([ASKED, CALL, ANSWERED], {}),
        ([ASKED, CALL, {"role": "tool", "content": "4821", "tool_call_id": "call_1"}], {}),
        ([ASKED, ANSWERED | {"metadata": {f"count_{n}": n for n in range(500)}}], {}),
        ([ASKED], {"reply": ANSWERED}),
    ],
)
def test_a_bare_answer_is_hidden_as_when_the_body_is_read_whole(marks, wrappers, said, beside):
    body = {"messages": [*MESSAGES, *said], **beside}
    assert "4821" not in str(stored(body, marks, wrappers, {}) + stored(body, {}, wrappers, {}))


@pytest.mark.parametrize("limit", [200, 3000, 4000, 9000])
def test_a_body_is_cut_and_counted_as_one_text(limit):
    def kept(marks):
        pipeline = InMemory(redact={"max_characters": limit})
        body = json.dumps({"messages": MESSAGES, "notes": "and so on " * 300})
        pipeline.send(Trace().span("call", {"input.value": body} | marks))
        return pipeline.spans[0][0].attributes["input.value"], pipeline.redactions

    assert kept({"openinference.span.kind": "CHAIN"}) == kept({})
    assert len(kept({})[0]) <= limit
