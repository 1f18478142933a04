"""A conversation loses the same values however it is cut into log records, requests and turns."""

import gc
import json
import random

import pytest

from agentspoor.processors.redaction.lessons import Lesson
from bench import log_workloads, replay
from tests.in_memory import InMemory
from tests.log_records import logs_request, record
from tests.spans import MILLISECOND, Trace

EXCHANGES = [
    ("What is your PIN?", "4821"),
    ("And your last name?", "Cook"),
    ("Wat is uw wachtwoord?", "zonnig22"),
]
# The body and the attributes of a record that holds a message.
SPELLINGS = {
    "map": lambda text: ({"content": text}, {}),
    "json": lambda text: (json.dumps({"content": text}), {}),
    "text": lambda text: (text, {}),
    "attribute": lambda text: (None, {"gen_ai.event.content": json.dumps({"content": text})}),
}


def send(pipeline, records, size=512):
    for start in range(0, len(records), size):
        pipeline.post(logs_request(*records[start : start + size]).SerializeToString(), signal="logs")
    return repr([(stored.body, stored.attributes) for stored in pipeline.logs])


def made_up_names(count):
    chance = random.Random(1)
    return ["zq" + "".join(chance.choices("aeioux", k=8)) for _ in range(count)]


def said(span, role, text, spelling="map"):
    return record(*SPELLINGS[spelling](text), span=span, name=f"gen_ai.{role}.message")


@pytest.mark.parametrize("size", [1, 3, 512])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_record_answers_the_one_before_it_in_its_span(spelling, size):
    calls = [(Trace().chat(), *exchange) for exchange in EXCHANGES]
    records = [said(span, "assistant", question, spelling) for span, question, _ in calls]
    records += [said(span, "user", answer, spelling) for span, _, answer in calls]
    stored = send(InMemory(), records, size)
    for question, answer in EXCHANGES:
        assert question in stored
        assert f"{answer}'" not in stored and f'{answer}"' not in stored


@pytest.mark.parametrize("ids", [{}, {"trace_id": b"t" * 16}])
def test_records_of_no_span_or_of_two_are_no_conversation(ids):
    trace = Trace()
    records = [said(trace.chat(), "assistant", "What is your PIN?"), said(trace.chat(), "user", "4821")]
    records += [record("What is your PIN?", **ids), record("7394", **ids)]
    stored = send(InMemory(), records)
    assert "'4821'" in stored and "'7394'" in stored


def test_what_a_later_record_teaches_is_hidden_in_the_earlier_ones_of_its_span():
    span = Trace().chat()
    records = [said(span, "user", "is zhuxley on the list?"), said(span, "tool", '{"last_name": "Zhuxley"}')]
    assert "zhuxley" not in send(InMemory(), records).lower()


def test_the_answer_of_a_call_loses_values_that_are_too_many_to_remember_for_its_trace():
    span, names = Trace().chat(), made_up_names(300)
    table = json.dumps([{"last_name": name.title()} for name in names])
    answer = record({"message": {"content": f"so {names[7]} it is"}}, span=span, name="gen_ai.choice")
    assert names[7] not in send(InMemory(), [said(span, "tool", table), answer], size=1).lower()


@pytest.mark.parametrize("size", [1, 7, 512])
@pytest.mark.parametrize("seed", range(5))
def test_a_record_loses_what_any_earlier_one_of_its_trace_taught(seed, size):
    chance, trace, names = random.Random(seed), Trace(), made_up_names(20)
    places = [{"span": trace.chat()} for _ in range(3)]
    places.append({"trace_id": places[0]["span"].trace_id})
    records = []
    for name in names:
        records.append(record({"last_name": name.title()}, **chance.choice(places)))
        records.append(record(f"done with {name}", **chance.choice(places)))
    pipeline = InMemory()
    assert "zq" not in send(pipeline, records, size).lower()
    assert [type(stored.body) for stored in pipeline.logs] == [dict, str] * len(names)
    assert pipeline.redactions == {"PERSON": len(records)}


def test_a_span_with_too_many_values_still_leaves_the_first_for_its_trace():
    trace, names = Trace(), made_up_names(300)
    span = trace.chat()
    records = [record({"last_name": name.title()}, span=span) for name in names]
    records += [record(f"done with {names[0]}", span=trace.chat()), record(f"and {names[-1]}", span=span)]
    assert "zq" not in send(InMemory(), records).lower()


def test_a_record_that_is_redacted_again_counts_once():
    pipeline, span = InMemory(), Trace().chat()
    send(
        pipeline, [record("zhuxley is a@example.com", span=span), record({"last_name": "Zhuxley"}, span=span)]
    )
    assert pipeline.redactions == {"PERSON": 2, "EMAIL": 1}


def test_each_record_may_hold_a_flattened_history_of_its_own():
    span = Trace().chat()
    keys = ("gen_ai.prompt.0.content", "gen_ai.prompt.1.content")
    exchanges = [*EXCHANGES, ("Anything else?", "No")]
    records = [record(None, dict(zip(keys, exchange, strict=True)), span=span) for exchange in exchanges]
    stored = send(InMemory(), records)
    assert not any(f"'{answer}'" in stored for _, answer in EXCHANGES)


@pytest.mark.parametrize(
    ("line", "next_line", "stays"),
    [
        ("need to resolve address", "Attempt 2", True),
        ("cannot read first name column", "Skipping row", True),
        ("failed to send verification code", "500", True),
        ("What is the PIN?", "4821", False),
        ("Enter your PIN", "4821", False),
    ],
)
def test_a_line_of_a_log_asks_only_if_it_is_said_to_somebody(line, next_line, stays):
    pipeline, span = InMemory(), Trace().chat()
    send(pipeline, [record(line, span=span), record(next_line, span=span)])
    assert (pipeline.logs[1].body == next_line) is stays


def test_the_requests_of_a_long_span_leave_no_copies_of_its_values():
    def large_lessons():
        gc.collect()
        return sum(type(held) is Lesson and len(held.taught) > 200 for held in gc.get_objects())

    before, pipeline, span, names = large_lessons(), InMemory(), Trace().chat(), made_up_names(300)
    send(pipeline, [record({"last_name": name.title()}, span=span) for name in names[:250]])
    for number, name in enumerate(names[250:]):
        send(pipeline, [record(f"step {number}", span=span), record({"last_name": name.title()}, span=span)])
    assert large_lessons() - before < 5


def test_a_resource_teaches_nothing_of_the_records_that_were_read_before_it():
    pipeline, span = InMemory(), Trace().chat()
    request = logs_request(said(span, "tool", '{"last_name": "Zhuxley"}'))
    request.MergeFrom(logs_request(said(span, "user", "hello"), resource={"zone": "b"}))
    request.MergeFrom(
        logs_request(said(Trace().chat(), "user", "the zhuxley report"), resource={"zone": "b"})
    )
    pipeline.post(request.SerializeToString(), signal="logs")
    assert pipeline.logs[-1].body == {"content": "the zhuxley report"}


def test_the_benchmarks_records_are_stored_in_their_order():
    turns = [("user", "Hello"), ("assistant", "What is your PIN?"), ("user", "4821"), ("assistant", "Done")]
    run = {"id": "a", "model": None, "tools": None, "task_class": "bank", "success": None}
    run["messages"] = [{"role": role, "content": text} for role, text in turns]
    pipeline = InMemory()
    for request in log_workloads.requests(log_workloads.message_logs([run], [0], replay.START), 512):
        pipeline.post(request.SerializeToString(), signal="logs")
    texts = [stored.body.get("message", stored.body)["content"] for stored in pipeline.logs]
    assert texts == ["Hello", "What is your PIN?", "Hello", "What is your PIN?", "[REDACTED]", "Done"]


def turn(number, given, answer, conversation):
    """A trace whose model call is sent only the new message, with a tool call that repeats it."""
    trace = Trace()
    messages = {
        f"gen_ai.{side}.messages": json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])
        for side, role, text in (("input", "user", given), ("output", "assistant", answer))
    }
    trace.chat(attributes=messages | conversation)
    trace.tool(arguments={"value": given})
    trace.root(attributes=messages | conversation)
    for span in trace.spans:
        span.start_time_unix_nano += number * 1000 * MILLISECOND
        span.end_time_unix_nano += number * 1000 * MILLISECOND
    return trace.spans


def stored_turns(conversation_of, order):
    questions, answers = zip(*EXCHANGES, strict=True)
    said_in_turns = zip(("Hello", *answers), (*questions, "Thank you"), strict=True)
    spans = [span for n, pair in enumerate(said_in_turns) for span in turn(n, *pair, conversation_of(n))]
    pipeline = InMemory()
    for sent in order(spans):
        pipeline.send(*sent)
    return repr([span.attributes for span, _ in pipeline.spans])


@pytest.mark.parametrize(
    "order",
    [
        lambda spans: [spans],
        lambda spans: [[span] for span in spans],
        lambda spans: [spans[at : at + 3][::-1] for at in range(0, len(spans), 3)],
    ],
    ids=["at once", "one by one", "roots first"],
)
@pytest.mark.parametrize("key", ["gen_ai.conversation.id", "session.id", "ai.telemetry.metadata.chatId"])
def test_a_turn_answers_the_one_before_it_in_its_conversation(key, order):
    stored = stored_turns(lambda _: {key: "chat-1"}, order)
    for question, answer in EXCHANGES:
        assert question in stored and f'"{answer}"' not in stored


def test_a_question_in_another_conversation_hides_nothing():
    stored = stored_turns(lambda number: {"session.id": f"chat-{number}"}, lambda spans: [spans])
    assert '"4821"' in stored and '"Cook"' in stored


def test_a_question_that_may_not_be_the_last_one_takes_nothing_back():
    """The turn between them, which asked for the BSN, went to another worker."""
    chat, pipeline = {"session.id": "chat-1"}, InMemory()
    pipeline.send(*turn(0, "Hello", "What is your order number?", chat))
    pipeline.send(*turn(2, "111222333", "Thank you", chat))
    assert "111222333" not in repr([span.attributes for span, _ in pipeline.spans])
