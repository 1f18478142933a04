"""What fields, tool schemas and earlier messages reveal."""

import json
import re

import pytest

from agentspoor.processors.model import Event, Resource, Scope
from tests.redaction.helpers import hidden, redacted, redactor, span

# No word list holds these, so only a field can reveal them.
FIRST, LAST = "Qorvin", "Zhuxley"


def history(*contents):
    return json.dumps([{"role": "user", "content": content} for content in contents])


@pytest.mark.parametrize(
    ("text", "value", "type"),
    [
        ('{"firstName": "@"}', "qorvin", "PERSON"),
        ('{"LAST-NAME": "@"}', "Zhuxley", "PERSON"),
        ('{"achternaam": "@"}', "de boer", "PERSON"),
        ('{"name": "@", "price": 3}', "anne de wit", "PERSON"),
        ('{"passengers": [{"name": "@"}]}', "qorvin", "PERSON"),
        ("{'dob': '@', 'date': '2024-05-17'}", "2022-03-04", "DOB"),
        ("Customer(id=7, first_name='@')", "qorvin", "PERSON"),
        ('Found it: {"address1": "@", "city": "Charlotte"}. Done.', "Willowbank", "ADDRESS"),
        ('{"items": [1, 2], "last_name": "@', "Zhux", "PERSON"),
        ('x", "last_name": "@", "n', "zhuxley", "PERSON"),
        ('{"zip": @, "price": 78701}', "78701", "ADDRESS"),
        ('{"bsn": @}', "12345678", "BSN"),
        ('{"user_id": "@"}', "qorvin_zhuxley_7", "USER_ID"),
        ("**Date of birth:** @\n**Flight:** 2024-05-17", "04-03-2022", "DOB"),
        ("/find?last_name=@&page=2", "zhuxley", "PERSON"),
        ('[{"name": "X-Api-Key", "value": "@"}]', "swordfish", "SECRET"),
        ('{"VENDOR_KEY": "@", "idempotency_key": "a1a1a1a1a1a1a1a1a1a1a1"}', "b2" * 12, "SECRET"),
        ("Server=db;User Id=app;Password=@;Encrypt=true", "sword,fish", "SECRET"),
        ('{"parameters": {"properties": {"password": "@"}}}', "swordfish", "SECRET"),
        ('"last_name": "@" and more', "zhuxley", "PERSON"),
        ("wachtwoord: @", "zonnebloem", "SECRET"),
        ("my password is @ and it fails", "sunflower", "SECRET"),
        ("state=@", "bWFpbCBidXllckBleGFtcGxlLmNvbQ==", "EMAIL"),
    ],
)
def test_a_field_says_what_it_holds(text, value, type):
    assert hidden(text.replace("@", value)) == [(value, type)]


@pytest.mark.parametrize("text", ["客户DOB是 @", "жизньdob @", "本人born于 @", "生日bday @"])
@pytest.mark.parametrize("date", ["05/04/90", "19900405", "1990-04-05", "2021-04-05"])
def test_a_word_for_birth_counts_beside_another_script(text, date):
    assert hidden(text.replace("@", date)) == [(date, "DOB")]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Digital Camera", "Smartphone": "1801728040", "id": "gift_card_4964153", "max_tokens": 9}',
        '{"user_id": "test_user_7", "zip": "logs.zip", "address": "db.internal:5432", "version": "4.12.7.1"}',
        '{"next_page_token": "a1b2c3d4e5f6a7b8", "date": "1999-05-17", "first_name": null}',
        "class User(Model):\n    first_name: str\n    last_name = CharField()\n    dob = None",
        "const authToken = req.headers.authorization?.split(' ')[1]; use({userId: decoded.userId})",
        "chatcmpl-bvtottyfevldlfiqov01 call_kkdpbutxljtxjjfiyzez03",
        'User(first_name=name); send({"password": password})',
        "Order 111222333 of 12 May 2024 ships in 3 days; Shipment 123456782 left.",
    ],
)
def test_what_only_resembles_a_personal_field_stays(text):
    assert hidden(text) == []


def test_a_value_from_a_field_is_hidden_in_all_prose_of_the_span_also_if_that_was_cached():
    engine = redactor()
    said = ["qorvin zhuxley, 40213", "due 5 april 1990\nzhuxley's key is k3y-of-mine, price $40213"]
    record = {
        "first_name": FIRST,
        "last_name": LAST,
        "zip": 40213,
        "dob": "1990-04-05",
        "api_key": "k3y-of-mine",
    }
    assert engine.redact_span(span({"in": history(*said)})).attributes == {"in": history(*said)}

    taught = span(
        {"in": history(*said, "go on")},
        status_message="no such qorvin",
        events=[Event(1, "result", {"record": json.dumps(record)})],
    )
    result = engine.redact_span(taught)
    name, zip_code, dob = map(engine.pseudonym, (f"{FIRST} {LAST}", "40213", "1990-04-05"))
    assert result.attributes["in"] == history(
        f"{name}, {zip_code}",
        f"due {dob}\n{engine.pseudonym(LAST)}'s key is [REDACTED], price $40213",
        "go on",
    )
    assert result.status_message == f"no such {engine.pseudonym(FIRST)}"
    assert engine.redact_span(result) == result


def test_a_resource_learns_from_its_span_and_is_not_changed_for_others():
    engine, resource, scope = redactor(), Resource({"note": "for\nqorvin"}), Scope()
    teaching = span({"first_name": FIRST}, resource=resource, scope=scope)
    assert "qorvin" not in repr(engine.redact_span(teaching))
    assert engine.redact_span(span(resource=resource, scope=scope, trace_id="ef" * 16)).resource == resource


def test_a_trace_remembers_what_it_taught_and_another_trace_does_not_know():
    engine = redactor()
    engine.redact_span(span({"customer.name": FIRST}))
    assert "qorvin" not in engine.redact_span(span({"a": "ask qorvin"})).attributes["a"]
    assert engine.redact_span(span({"a": "ask qorvin"}, trace_id="ef" * 16)).attributes["a"] == "ask qorvin"


@pytest.mark.parametrize("name", ["Иван", "王伟", "Zoë-Qor", "d'Qorvin"])
def test_a_name_in_any_script_is_learned(name):
    result = redacted(
        {"first_name": name, "note": json.dumps({"text": f"ok\n{name}!", "other": "Петр 李娜"})}
    )
    assert json.loads(result["note"]) == {"text": f"ok\n{result['first_name']}!", "other": "Петр 李娜"}


def test_a_name_that_is_also_a_word_leaves_the_word():
    result = redacted(
        {"first_name": "Will", "last_name": "May", "a": "Will you fly on May 5? I will, will may."}
    )
    assert re.fullmatch(r"Will you fly on May 5\? I will, \[PERSON:\w+\]\.", result["a"])


@pytest.mark.parametrize(
    "spellings",
    [
        ["Zoë de Wit", "ZOE DE WIT", "zoe\u202fde wit", "Wit, Zoë de"],
        ["1990-04-05", "April 5th, 1990", "5 april 1990", "05-04-1990", "04/05/1990"],
        ["3511 LX", "3511lx"],
    ],
)
def test_one_pseudonym_across_spellings(spellings):
    key = {"Z": "full_name", "1": "dob", "3": "postcode"}[spellings[0][0]]
    assert {redacted({key: value})[key] for value in spellings} == {redactor().pseudonym(spellings[0])}


def test_names_of_software_stay_also_when_a_customer_has_the_same():
    labels = {"gen_ai.agent.name": "Sofia", "gen_ai.request.model": "Sofia", "session.id": "chat-sofia"}
    result = redactor().redact_span(span(labels | {"first_name": "Sofia"}, name="invoke_agent Sofia"))
    assert result.name == "invoke_agent Sofia"
    assert result.attributes == labels | {"first_name": redactor().pseudonym("Sofia")}


def tool(**properties):
    return {"name": "pay", "description": "Ask Anne Smit.", "parameters": {"properties": properties}}


def test_a_tool_schema_stays():
    schema = tool(
        password={"type": "string", "default": "none"},
        first_name={"description": "The first name, such as 'John'.", "enum": ["Anne"]},
        email={"description": "An address, such as 'someone@example.com'."},
    )
    attributes = {"gen_ai.tool.definitions": json.dumps([schema, schema]), "llm.tools": [schema]}
    assert (
        redacted(attributes | {"first_name": "John"}, fields={"password": "redact"}).items()
        >= attributes.items()
    )


@pytest.mark.parametrize("encode", [json.dumps, list])
@pytest.mark.parametrize(
    "mark", [{"x-sensitive": True}, {"format": "password"}, {"anyOf": [{"writeOnly": True}]}]
)
def test_a_schema_marks_a_field_of_its_tool_as_sensitive(encode, mark):
    engine = redactor()
    call = json.dumps([{"name": "pay", "arguments": {"memo": "tea", "n": "two"}}])
    model_call = span(
        {"gen_ai.output.messages": call, "gen_ai.tool.definitions": encode([tool(memo=mark, n={})])}
    )
    result = engine.redact_span(model_call).attributes["gen_ai.output.messages"]
    assert "tea" not in result and "two" in result
    assert "tea" not in engine.redact_span(span({"input": '{"memo": "tea"}'}), "pay").attributes["input"]
    of_another_trace = span({"input": '{"memo": "tea"}'}, trace_id="ef" * 16)
    assert "tea" in engine.redact_span(of_another_trace, "other").attributes["input"]


def test_a_growing_history_comes_out_as_if_each_were_new():
    turns = ["hi, it is qorvin", json.dumps({"first_name": FIRST}), "mail buyer@example.com", "bye qorvin"]
    growing = redactor()
    for count in (2, 3, 3, 4, 2):
        for separators in ((",", ":"), (", ", ": ")):
            text = json.dumps([{"content": turn} for turn in turns[:count]], separators=separators)
            fresh = redactor()
            assert growing.redact_span(span({"in": text})) == fresh.redact_span(span({"in": text}))
            assert growing.take_counts() == fresh.take_counts()


def test_one_word_in_a_category_is_no_name():
    assert hidden('{"sky_condition": "Sunny", "tier": "Victoria"}') == []
    assert hidden('{"status": "with Mia Li", "owner": "Sunny"}') == [
        ("Mia Li", "PERSON"),
        ("Sunny", "PERSON"),
    ]
