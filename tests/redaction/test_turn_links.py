"""Turns stay linked however an SDK groups their spans, and with several kinds of link at once."""

import json
from itertools import product

import pytest

from tests.in_memory import InMemory
from tests.redaction.test_across_records_and_turns import turn
from tests.redaction.test_conversations import LINKS, add, chat, named
from tests.spans import request

SPLITS = [[4], [1, 3], [2, 2], [3, 1], [1, 1, 1, 1]]


def by_scope(turns):
    """As an SDK exports them: the instrumentation's model calls, and then the program's own spans."""
    body = request(*(call for call, *_ in turns))
    body.resource_spans[0].scope_spans[0].scope.name = "instrumentation"
    body.MergeFrom(request(*(span for _, *own in turns for span in own)))
    return body.SerializeToString()


@pytest.mark.parametrize(("link", "split"), list(product([*LINKS, "none"], SPLITS)), ids=str)
def test_a_root_with_an_id_and_a_call_with_a_link_hide_what_each_would(link, split):
    pipeline, turns = InMemory(), chat(LINKS.get(link, lambda _: {}), named)
    for size in split:
        pipeline.post(by_scope(turns[:size]))
        del turns[:size]
    feedback = {"conversation_id": "chat-1", "outcome": "failure", "comment": "zhuxley has 7391"}
    pipeline.post(json.dumps(feedback).encode(), "json", signal="feedback")

    texts = [text for span, _ in pipeline.spans for key, text in span.attributes.items() if key[-2:] != "id"]
    stored = str([*texts, pipeline.verdicts[0].comment])
    assert "7391" not in stored and "zhuxley" not in stored


@pytest.mark.parametrize("ids", [("default", "default"), ("first", "second")])
def test_the_id_of_another_span_does_not_part_two_calls_of_one_trace(ids):
    question, tool, _ = turn(0, "Hello", "What is your PIN?", {})
    other, others_tool, _ = turn(1, "Hello", "Which plan?", {})
    answer, later_tool, _ = turn(2, "7391", "Thank you", {})
    answer.trace_id = later_tool.trace_id = question.trace_id
    del later_tool.attributes[:]
    for span, id in ((tool, ids[0]), (others_tool, ids[0]), (later_tool, ids[1])):
        add(span, {"session.id": id})
    pipeline = InMemory()
    for span in (tool, others_tool, question, other, later_tool, answer):
        pipeline.send(span)
    assert "[REDACTED]" in pipeline.spans[-1][0].attributes["gen_ai.input.messages"]


@pytest.mark.parametrize("conversations", [100, 600])
def test_a_root_links_its_model_call_in_a_request_of_many_traces(conversations):
    pipeline = InMemory()
    chats = [chat(of_root=lambda _, n=n: {"session.id": f"chat-{n}"}) for n in range(conversations)]
    for turns in zip(*chats, strict=True):
        pipeline.post(by_scope(turns))
    given = [span.attributes.get("gen_ai.input.messages", "") for span, _ in pipeline.spans]
    assert sum("[REDACTED]" in text for text in given) == 4 * conversations  # two turns, each with its root
