"""What is remembered of a conversation saves work, and changes no result."""

import json
import random

import pytest

from agentspoor.processors.redaction import lessons
from agentspoor.processors.redaction.scanner import Scanner
from tests.redaction.helpers import redactor, span

KEY = "gen_ai.input.messages"
SURNAMES = ["zorvath", "quillem", "obrenza", "tavnik"]  # which only a field shows to be names


def message(chance):
    surname = chance.choice(SURNAMES)
    return chance.choice(
        [
            {"role": "user", "content": f"the parcel for {surname} is late"},
            {"role": "user", "content": f"één\n{surname}, or mail {chance.randrange(99)}@example.com"},
            {"role": "assistant", "content": "one moment. " * chance.randrange(60)},
            {"role": "tool", "content": json.dumps({"last_name": surname.title()})},
        ]
    )


def stored(engine, text, trace=1):
    return engine.redact_span(span({KEY: text}, trace_id=f"{trace:032x}")).attributes[KEY]


@pytest.fixture
def scanned(monkeypatch):
    texts, scan = [], Scanner.scan
    monkeypatch.setattr(Scanner, "scan", lambda *at: texts.append(at[2]) or scan(*at))
    return texts


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_a_history_that_grows_repeats_or_is_edited_comes_out_as_when_it_is_new(separators):
    chance, engine, other = random.Random(1), redactor(), redactor()
    for trace in range(40):
        history = [{"role": "system", "content": "Be brief. " * 9}, message(chance)]
        for step in range(10):
            history += [message(chance) for _ in range(chance.randrange(3))]
            if chance.random() < 0.2:  # to the same length
                history[0]["content"] = history[0]["content"][:-4] + f"{step:4}"
            text = json.dumps(history, separators=separators, ensure_ascii=trace % 2)
            assert stored(engine, text, trace) == stored(other, text, 100 * trace + step)


def test_a_history_keeps_what_it_was_taught_when_its_trace_has_too_much_to_remember():
    engine = redactor()
    crowd = [
        {"last_name": f"Vorn{first}{second}ek"} for first in "abcdefghijklm" for second in "abcdefghijklm"
    ]
    history = [
        {"role": "user", "content": "is vornaaek or zorvath there"},
        {"role": "tool", "content": crowd},
    ]
    assert "vornaaek" not in stored(engine, json.dumps(history))
    history.append({"role": "tool", "content": {"last_name": "Zorvath"}})
    kept = stored(engine, json.dumps(history)).lower()
    assert "vorn" not in kept
    assert "zorvath" not in kept


def test_conversations_far_beyond_the_cache_of_texts_are_each_read_once(scanned):
    engine, histories = redactor(cache_mb=2), [[] for _ in range(100)]
    for turn in range(8):
        for trace, history in enumerate(histories):
            for role in ("user", "assistant"):
                history.append({"role": role, "content": f"{role} {trace} turn {turn} " + "and so on " * 20})
            stored(engine, json.dumps(history), trace)
    messages = [text for text in scanned if text.startswith("{")]
    assert len(messages) == len(set(messages)) == 1600


def test_a_prompt_that_holds_a_taught_name_is_searched_once_for_all_who_have_that_name(monkeypatch):
    searched, teach = [], Scanner._teach
    monkeypatch.setattr(Scanner, "_teach", lambda *at: searched.append(at) or teach(*at))
    engine = redactor()
    for trace in range(20):
        attributes = {"prompt": "hand over to zorvath", "last_name": "Zorvath", "zip": str(10001 + trace)}
        kept = engine.redact_span(span(attributes, trace_id=f"{trace:032x}")).attributes
        assert kept["prompt"] == f"hand over to {kept['last_name']}"
    assert len(searched) == 1


def test_a_question_is_found_before_messages_that_say_nothing_however_the_history_grew():
    engine, history = redactor(), [{"role": "system", "content": "Be brief. " * 60}]
    for role, content in (("assistant", "What is your PIN?"), ("assistant", ""), ("user", "4821")):
        history.append({"role": role, "content": content})
        assert "4821" not in stored(engine, json.dumps(history))


@pytest.mark.parametrize(("field", "value"), [("street", "Vornakade {}"), ("api_key", "vornakade-for-x{}")])
def test_work_is_linear_when_many_values_and_many_messages_share_a_word(field, value, monkeypatch):
    def values_read(count):
        read.clear()
        history = [{"role": "tool", "content": {field: value.format(n)}} for n in range(count)]
        history += [{"role": "user", "content": f"vornakade, not {value.format(n)}"} for n in range(count)]
        assert "not vornakade" not in stored(redactor(), json.dumps(history)).lower()
        return len(read)

    read, anchors_of = [], lessons.anchors_of
    monkeypatch.setattr(lessons, "anchors_of", lambda taught: read.append(taught) or anchors_of(taught))
    assert values_read(240) < 5 * values_read(60)
