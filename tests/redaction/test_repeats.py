"""Short values and plain words that a span shows to be sensitive, where it repeats them."""

import json

import pytest

from tests.redaction.helpers import check, redacted, redactor, span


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


@pytest.mark.parametrize(
    ("address", "street"),
    [
        ("Keizersgracht 123", "Keizersgracht"),
        ("Keizersgracht 123-2, 1015 CJ Amsterdam", "keizersgracht"),
        ("Van der Helststraat nr. 12", "Van der Helststraat"),
        ("1e Atjehstraat 7", "1e Atjehstraat"),
        ("Zonnedauw 14", "Zonnedauw"),
        ("12 Alder Court", "Alder Court"),
        ("12b North 5th Avenue Apt 4, Austin", "north 5th avenue"),
        ("14 Willowbank", "Willowbank"),
    ],
)
def test_a_street_is_hidden_without_its_number_in_the_rest_of_its_trace(address, street):
    engine, question = redactor(), {"reply": f"is {street} still right?"}
    engine.redact_span(span({"address": address}))
    token = engine.pseudonym(street, "ADDRESS")
    assert engine.redact_span(span(question)).attributes == {"reply": f"is {token} still right?"}


@pytest.mark.parametrize(
    "text",
    [
        "I live at «Keizersgracht 123». Is «Keizersgracht» still right?",
        "«Suite 716» is a suite, and «PO Box 12» a PO box",
        '{"street": "«Markt 3»", "address_2": "«Floor 2»", "note": "op de markt, on the floor"}',
        '{"postcode": "«1015 CJ»", "address": "«1015 CJ Amsterdam»", "note": "in Amsterdam"}',
    ],
)
def test_only_a_street_is_learned_from_an_address(text):
    check(text)


def test_a_street_that_is_allowed_stays():
    kept = redacted({"street": "Keizersgracht 1", "note": "Keizersgracht"}, allow=["Keizersgracht"])
    assert (kept["street"][0], kept["note"]) == ("[", "Keizersgracht")
