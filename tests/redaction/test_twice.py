"""Redacting twice changes nothing, also where hiding a value changes how the rest reads."""

import json
import random

import pytest

from agentspoor.processors.redaction import fixed_point
from agentspoor.processors.redaction.rules import RULES
from tests.redaction.helpers import EMAIL, redactor, span

LAYERS = [str, json.dumps, lambda text: json.dumps({"content": text}), lambda text: repr([text])]
MARKS = [*"{}[]\"'\\:,= \n%&|\0", '", "', '\\"', "%20", "&#64;", "note: ", '"note": ', '{"name": "', " Ana "]
UNCLOSED_QUOTE = 'my password is "corre\x1a{"name":  "note": "call Back"a,;]]'


def garbled(chance):
    text = chance.choice(RULES).hides
    for _ in range(chance.randint(1, 5)):
        at = chance.randint(0, len(text))
        piece = chance.choice([*chance.choices(MARKS, k=3), chance.choice(RULES).hides[:40]])
        text = text[:at] + piece + text[at + chance.choice([0, 0, 4]) :]
    return chance.choice(LAYERS)(text)


def assert_stays(engine, text):
    once = engine.redact_text(text)
    assert "WITHHELD" not in once, text
    assert engine.redact_text(once) == once, text
    assert engine.redact_span(span({"a": text}, trace_id=text)).attributes["a"] == once, text
    return once


@pytest.mark.parametrize("action", ["drop", "mask", "redact"])
def test_garbled_text_stays_as_the_first_redaction_left_it(action):
    chance, engine = random.Random(action), redactor(fields={"note": action})
    for _ in range(1500):
        assert_stays(engine, garbled(chance))


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("text", ['note: &#", "p4a', 'note: t" X', '{"note":i', "note: 1 ana nam0"])
def test_what_moves_up_to_a_dropped_value_is_read_too(text, layer):
    assert assert_stays(redactor(fields={"note": "drop"}), layer(text)) != layer(text)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_password_that_a_dropped_member_brings_between_quotes_is_hidden(layer):
    assert "corre" not in assert_stays(redactor(fields={"note": "drop"}), layer(UNCLOSED_QUOTE))


@pytest.mark.parametrize("before", ["", '{""', "{'a': 1, ''", 'say "'])
@pytest.mark.parametrize("value", ["zzzm\\`", "&\\00u", "a\\\\bcd", "abcd\\n", "abc\\'d"])
def test_escapes_that_a_mask_shows_do_not_grow(before, value):
    for layer in LAYERS:
        assert_stays(redactor(fields={"note": "mask"}), layer(f"{before}note: {value}"))


def test_a_reply_that_follows_its_question_only_after_a_drop_is_hidden():
    text = '{"""assistant""content":"PIN?"""Ana"user""content":"821"'
    assert "821" not in assert_stays(redactor(types={"PERSON": "drop"}), text)


def test_a_name_beside_any_hidden_value_is_judged_as_it_will_be_read():
    engine = redactor()
    for rule in RULES:
        for beside in ("{} Ana", "{}\nAna c", "Ann  {}", "{} h Smit", "de {} l Paix", "{}: Roe"):
            assert_stays(engine, beside.format(rule.hides))


def test_a_value_that_only_a_later_pass_finds_is_counted_and_hidden_elsewhere():
    engine = redactor()
    attributes = engine.redact_span(span({"a": "4 3824KL Arte Aop", "b": "x=Aop;"})).attributes
    assert "Aop" not in json.dumps(attributes)
    assert engine.take_counts()["PERSON"] == 2


def test_text_that_does_not_settle_is_withheld_and_its_neighbours_are_not():
    engine = redactor(patterns={"PAIR": "ab"}, types={"PAIR": "drop"})
    few, many = ("x" + "a" * n + "b" * n for n in (fixed_point.MOST_PASSES, fixed_point.MOST_PASSES + 1))
    assert json.loads(engine.redact_text(json.dumps([few, many, "fine"]))) == ["x", "[WITHHELD]", "fine"]
    assert engine.take_counts()["WITHHELD"] == 1


def test_data_and_ordinary_prose_are_read_once(monkeypatch):
    monkeypatch.setattr(fixed_point, "settled", None)  # a call would withhold the value
    prose = f"Hello, I am Anna Smit.\nPlease write to {EMAIL} about order 7731."
    record = json.dumps({"first_name": "Anna", "zip": 90210, "orders": [{"note": prose}]})
    for text in (
        prose,
        record,
        repr(json.loads(record)),
        record[:-5],
        json.dumps([{"role": "tool", "content": record}]),
    ):
        once = redactor().redact_text(text)
        assert "[EMAIL:" in once and "[PERSON:" in once and "WITHHELD" not in once


@pytest.mark.parametrize("shown", ["é", "\ufffd", "日本", "😀"])
def test_a_mask_that_is_in_place_keeps_its_escapes(shown):
    text = json.dumps({"content": f"note=********{shown} next"})
    assert redactor(fields={"note": "mask"}).redact_text(text) == text
