"""What one turn reveals is hidden in the later turns of its conversation, and in what is said about it."""

import json
import random
import re

import pytest

from tests.in_memory import InMemory
from tests.log_records import logs_request, record
from tests.redaction.test_across_records_and_turns import turn
from tests.spans import Trace

CHAT = [
    ("Hello", "What is your PIN?"),
    ("7391", "And your last name?"),
    ("zhuxley", "Thank you"),
    ("can I keep 7391", "Yes, zhuxley may keep 7391"),
]
ORDERS = {
    "at once": lambda turns: [[span for spans in turns for span in spans]],
    "by turn": lambda turns: turns,
    "one by one": lambda turns: [[span] for spans in turns for span in spans],
}


def add(span, attributes):
    for key, value in attributes.items():
        span.attributes.add(key=key).value.string_value = value


def chat(of_call=lambda _: {}, of_root=lambda _: {}):
    turns = [turn(number, *said, {}) for number, said in enumerate(CHAT)]
    for number, (call, _, root) in enumerate(turns):
        add(call, of_call(number))
        add(root, of_root(number))
    return turns


def leaks(pipeline, requests):
    for spans in requests:
        pipeline.send(*spans)
    stored = [
        text for span, _ in pipeline.spans for key, text in span.attributes.items() if not key.endswith("id")
    ]
    assert "What is your PIN?" in str(stored)
    return [value for value in ("7391", "zhuxley") if value in str(stored)]


def named(_):
    return {"gen_ai.conversation.id": "chat-1"}


LINKS = {
    "id": named,
    "conventions": lambda n: {
        "gen_ai.response.id": f"resp_{n}",
        "gen_ai.request.previous_response.id": f"resp_{n - 1}",
    },
    "body": lambda n: {
        "output.value": json.dumps({"id": f"resp_{n}"}),
        "llm.invocation_parameters": json.dumps({"store": True, "previous_response_id": f"resp_{n - 1}"}),
    },
    "provider": lambda _: {"llm.invocation_parameters": json.dumps({"conversation": {"id": "conv_1"}})},
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("of_root", [named, lambda _: {}], ids=["named root", "plain root"])
@pytest.mark.parametrize("link", LINKS)
def test_a_model_call_links_the_turns(link, of_root, order):
    assert leaks(InMemory(), ORDERS[order](chat(LINKS[link], of_root))) == []


@pytest.mark.parametrize("order", ["at once", "by turn"])
def test_a_root_links_the_spans_that_come_with_it(order):
    assert leaks(InMemory(), ORDERS[order](chat(of_root=named))) == []


def test_a_root_that_comes_late_still_passes_on_its_turn():
    first, *rest = chat(of_root=named)
    assert leaks(InMemory(), [*([span] for span in first), *rest]) == []


def test_another_conversation_learns_nothing():
    pipeline = InMemory()
    leaks(pipeline, chat(named))
    assert leaks(pipeline, [turn(9, "order 7391", "By zhuxley?", {"session.id": "chat-2"})]) != []


def test_one_id_for_all_customers_takes_nothing_from_what_a_trace_remembers():
    pipeline, chance = InMemory(), random.Random(1)
    for number in range(40):
        names = ["zq" + "".join(chance.choices("aeioux", k=8)) for _ in range(chance.choice([1, 30, 120]))]
        call, tool, _ = turn(number, "Hello", f"so {names[0]} it is", named(number))
        add(tool, {"rows": json.dumps([{"last_name": name.title()} for name in names])} | named(number))
        pipeline.send(tool)
        pipeline.send(call)
        assert names[0] not in str(pipeline.spans[-1][0].attributes)


def test_what_is_said_of_a_conversation_loses_its_values():
    pipeline, said = InMemory(), "it read zhuxley and 7391 aloud"
    leaks(pipeline, chat(named))
    feedback = {"conversation_id": "chat-1", "outcome": "failure", "comment": said}
    pipeline.post(json.dumps(feedback).encode(), "json", signal="feedback")
    pipeline.post(logs_request(record(said, named(0))).SerializeToString(), signal="logs")
    event = {"conversation_id": "chat-1", "event_type": "claim.made", "action_id": "a", "input_summary": said}
    pipeline.post(json.dumps(event).encode(), "json", signal="audit")

    stored = [pipeline.verdicts[0].comment, pipeline.logs[0].body, pipeline.audit[0].input_summary]
    assert all(re.fullmatch(r"it read \[PERSON:\w+\] and \[REDACTED\] aloud", text) for text in stored), (
        stored
    )


AUDIT_IDS = (
    *("event_id", "attempt_id", "trace_id", "span_id", "tenant_id", "user_id", "approval_event_id", "actor"),
    *("approver", "idempotency_key", "external_reference", "tool", "operation", "policy", "input_hash"),
)
AN_ID = "zhuxley:7391"


def test_an_audit_event_has_the_ids_that_it_would_have_had_before_the_turns():
    pipeline = InMemory()
    event = {"conversation_id": "chat-1", "event_type": "claim.made", "action_id": "a", "occurred_at": 1}
    body = json.dumps(event | dict.fromkeys(AUDIT_IDS, AN_ID)).encode()
    pipeline.post(body, "json", signal="audit")
    leaks(pipeline, chat(named))
    counted = pipeline.redactions.copy()
    pipeline.post(body, "json", signal="audit")
    assert pipeline.audit[0] == pipeline.audit[1] and pipeline.redactions == counted


def later_turn(attributes):
    pipeline, trace = InMemory(), Trace()
    leaks(pipeline, chat(named))
    pipeline.send(trace.tool(attributes=named(0) | attributes))
    pipeline.send(trace.tool(attributes=dict.fromkeys(("user.id", "note"), AN_ID)))
    return [span.attributes for span, _ in pipeline.spans[-2:]]


@pytest.mark.parametrize("key", ["user.id", "enduser.id", "tenant.id", "idempotency_key"])
def test_a_later_turn_keeps_its_ids(key):
    first, second = later_turn({key: AN_ID})
    assert first[key] == second["user.id"] == AN_ID
    assert "zhuxley" not in second["note"]


def test_an_id_that_is_dropped_does_not_come_back():
    pipeline = InMemory(redact={"services": {"bank": {"content": "drop"}}})
    leaks(pipeline, chat(named))
    span = Trace().tool(attributes=named(0) | {"policy": "what zhuxley said"})
    pipeline.send(span, resource={"service.name": "bank"})
    assert pipeline.spans[-1][0].attributes["policy"] == "[DROPPED]"


def test_an_id_still_loses_what_its_own_trace_reveals():
    stored = later_turn({"user.id": AN_ID, "last_name": "Zhuxley"})
    assert "zhuxley" not in str(stored).lower()


@pytest.mark.parametrize("key", ["session.id", "ai.telemetry.metadata.chatId", "dialog"])
def test_feedback_names_a_conversation_as_its_first_turn_did(key):
    pipeline = InMemory(tasks={"conversation_attributes": [key]})
    for spans in chat(lambda _: {key: AN_ID}):
        pipeline.send(*spans)
    feedback = {"conversation_id": AN_ID, "outcome": "failure"}
    pipeline.post(json.dumps(feedback).encode(), "json", signal="feedback")
    assert pipeline.verdicts[0].conversation_id == AN_ID


def test_a_record_of_no_trace_teaches_one_that_names_no_conversation():
    pipeline = InMemory()
    records = record({"last_name": "Zhuxley"}, named(0)), record("done with zhuxley")
    pipeline.post(logs_request(*records).SerializeToString(), signal="logs")
    assert "zhuxley" not in pipeline.logs[1].body
