"""A value is hidden also if other messages stand between it and its question, however the chat is sent."""

import json
import re

import pytest

from tests.in_memory import InMemory
from tests.log_records import logs_request, record
from tests.redaction.test_across_records_and_turns import turn
from tests.spans import Trace

ROLES = {"A": "assistant", "U": "user", "T": "tool"}


def messages_of(chat):
    return [{"role": ROLES[line[0]], "content": line[2:]} for line in chat.split("|")]


def in_a_span(attributes):
    pipeline = InMemory()
    pipeline.send(Trace().chat(attributes=attributes))
    return [span.attributes for span, _ in pipeline.spans]


def as_history(messages):
    parts = [{"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]} for m in messages]
    return in_a_span({"gen_ai.input.messages": json.dumps(parts)})


def as_flattened(messages):
    return in_a_span(
        {f"llm.input_messages.{n}.message.{key}": m[key] for n, m in enumerate(messages) for key in m}
    )


def as_state(messages):
    return in_a_span({"state": json.dumps({"step": 3, "chat": {"messages": messages}})})


def as_records(messages):
    pipeline, span = InMemory(), Trace().chat()
    for message in messages:
        sent = record({"content": message["content"]}, span=span, name=f"gen_ai.{message['role']}.message")
        pipeline.post(logs_request(sent).SerializeToString(), signal="logs")
    return [stored.body for stored in pipeline.logs]


def as_turns(messages):
    pipeline, given, number = InMemory(), "Hello", 0
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        if message["role"] == "user":
            given = message["content"]
        if message["role"] == "assistant" or (given and (following or {"role": "user"})["role"] == "user"):
            answer = message["content"] if message["role"] == "assistant" else "Noted"
            pipeline.send(*turn(number := number + 1, given, answer, {"session.id": "chat-1"}))
            given = ""
    return [span.attributes.get("gen_ai.input.messages") for span, _ in pipeline.spans]


WAYS = [as_history, as_flattened, as_state, as_records, as_turns]
PIN = "A What is your PIN?"


@pytest.mark.parametrize("send", WAYS)
@pytest.mark.parametrize(
    ("chat", "values"),
    [
        (f"{PIN}|U 7391|A That doesn't match. Please try again.|U 7319", "7391 7319"),
        (f"{PIN}|U 7391|T denied|A That is incorrect.|U 7319|T denied|A One more time?|U 3719", "7319 3719"),
        (f"{PIN}|U one sec|U 7391", "7391"),
        (f"{PIN}|U Why do you need that?|A To verify that it's you.|U 7391", "7391"),
        (f"{PIN}|U Where do I find it?|A On the letter we sent.|U 7391", "7391"),
        (f"{PIN}|U 7391|U sorry, 7319", "7319"),
        (f"{PIN}|U oops, I mean 7319", "7319"),
        (f"{PIN}|U got it, 7319", "7319"),
        (f"{PIN}|U oh it must be 7319", "7319"),
        (f"{PIN}|U one moment|A Ok.|U one moment|A Ok.|U 7391", "7391"),
        (
            f'{PIN}|U 7391|A Let me check.|T {{"verified": false}}|A That is not the one we have.|U 7319',
            "7319",
        ),
        ("A What is the verification code?|U 77190|A That one has expired.|U 77193", "77193"),
        ("A What is your surname?|U one moment|A Sure.|U okonjo-zhuxley", "zhuxley"),
        ("A What is your password?|U one moment|A Sure.|U tulipfieldmarmot", "tulipfieldmarmot"),
        ("A Wat zijn uw postcode en huisnummer?|U 3572 KL 48", "3572"),
        ("A That PIN is wrong. Try again.|U 7319", "7319"),
        ("A Please choose a new password.|U Tulipfield|A And once more to confirm?|U Tulipfeld", "Tulipfeld"),
        ("A Wat is uw pincode?|U 7391|A Die klopt niet. Probeer het opnieuw.|U 7319", "7319"),
        ("A And your surname?|U okonjo|A I didn't catch that.|U okonyo", "okonyo"),
        ("A I need:\n1. Your **last name**\n2. Your **PIN**|U 1. zhuxley\n2. 7391", "zhuxley 7391"),
        ("A What name is the booking under?|U zhuxley", "zhuxley"),
        ("A Op welke naam staat de reservering?|U zhuxley", "zhuxley"),
        ("A When were you born?|U 3rd of March 91", "March"),
        (f"{PIN}|U 7 3 9 1|A Thanks.|U can I keep 7391", "7391"),
        ("A Your surname?|U okonjo-zhuxley|A Thanks.|U just zhuxley is fine", "zhuxley"),
        ("A Your address?|U 17 Wexcombe Avenue|A Thanks.|U the house on Wexcombe", "Wexcombe"),
    ],
)
def test_a_late_or_repeated_answer_is_hidden(send, chat, values):
    stored = str(send(messages_of(chat)))
    assert [value for value in values.split() if value in without_tokens(stored)] == []


def without_tokens(text):
    return re.sub(r"\[[A-Z_]+:\w{16}\]", "", text)


@pytest.mark.parametrize("send", WAYS)
@pytest.mark.parametrize(
    ("chat", "value"),
    [
        (f"{PIN}|U 7391|A Thanks. What is the meter reading?|U 48213", "48213"),
        (f"{PIN}|U I don't have it|A Then how many units did you use?|U 48213", "48213"),
        (f"{PIN}|U 7391|A What is the order number?|U 48213|A Not found. Try again.|U 48231", "48231"),
        ("A What is your password?|U Tulipfield88|A You are logged in.|U Invoices", "Invoices"),
        ("A What is your password?|U I forgot|A No problem.|U Invoices", "Invoices"),
        ("A I need:\n1. The trip type\n2. Your last name|U 1. One-way\n2. Soon", "One-way"),
        (f"{PIN}|U 7391|A Verified.|U Track it|A Nothing found, please try again.|U 88231", "88231"),
        (f"{PIN}|U 7391|A Thanks.|U Use my coupon|A That coupon is invalid. Try again.|U 1430", "1430"),
        ("A Wat is uw wachtwoord?|U Geen idee|A Ik stuur een link. Probeer het opnieuw.|U Gelukt!", "Gelukt"),
        ("A The build failed. Try again?|U 48213", "48213"),
        ("A Your address?|U 500 Michigan Avenue|A Thanks.|U do you ship to Michigan", "to Michigan"),
    ],
)
def test_an_answer_to_something_else_stays(send, chat, value):
    assert value in str(send(messages_of(chat)))


@pytest.mark.parametrize("send", WAYS[:-1])
def test_a_tools_result_does_not_answer_what_the_user_has_answered(send):
    assert "1250" in str(send(messages_of(f"{PIN}|U 7391|T 1250")))


@pytest.mark.parametrize("whole", [{"last_name": "Wexcombe"}, {"password": "wexcombe"}])
@pytest.mark.parametrize("longer", [{"address": "17 Wexcombe Avenue"}, {"full_name": "Okonjo-Wexcombe"}])
def test_a_part_of_one_value_does_not_take_the_token_of_another(whole, longer):
    alone, both = (in_a_span(fields | {"note": "ask wexcombe now"}) for fields in (whole, longer | whole))
    assert alone[0]["note"] == both[0]["note"] != "ask wexcombe now"


def test_a_street_is_shortened_only_by_its_kind():
    assert in_a_span({"address": "Avenida Paulista 1000", "note": "la avenida"})[0]["note"] == "la avenida"
