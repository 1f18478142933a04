"""Short values and plain words that a span shows to be sensitive, where it repeats them."""

import json

import pytest

from tests.redaction.helpers import redacted


@pytest.mark.parametrize(
    ("field", "value", "is_hidden"),
    [
        *(("diagnosis", value, True) for value in ("schizophrenia", "cancer", "HIV", "F32.1")),
        *(("diagnosis", value, False) for value in ("none", "good", "A", "12")),
        *(("pin", value, True) for value in ("4821", "04821")),
        *(("pin", value, False) for value in ("482", "2026", "1000")),
    ],
)
def test_a_repeat_is_hidden_unless_it_is_too_common(field, value, is_hidden):
    kept = redacted({field: value, "reply": f"we noted {value} today"}, fields={"diagnosis": "pseudonymize"})
    assert kept[field] != value
    assert kept["reply"] == f"we noted {kept[field] if is_hidden else value} today"


def test_an_answer_in_printed_messages_is_hidden():
    said = ["What is your PIN?", "4821"]
    state = {"messages": [f"content={text!r} additional_kwargs={{}}" for text in said]}
    assert "4821" not in redacted({"input.value": json.dumps(state)})["input.value"]
