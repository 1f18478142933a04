"""Long arrays of numbers, such as embeddings, are read in bulk."""

import math
import random

import pytest

from tests.in_memory import InMemory
from tests.spans import Trace

CARD = 4111111111111111
VECTOR = [random.Random(n).uniform(-1, 1) for n in range(40)]


def stored(key, values):
    pipeline = InMemory()
    pipeline.send(Trace().span("embed", {key: values}))
    return pipeline.spans[0][0].attributes[key]


# The last three take as many bytes as a double.
@pytest.mark.parametrize(
    "odd_one", [0.0, -0.0, math.inf, math.nan, 7, True, None, "7 chars", b"7 bytes", [1, ""]]
)
@pytest.mark.parametrize("position", [0, 20, 40])
def test_an_array_is_stored_as_it_was_sent(odd_one, position):
    values = [*VECTOR[:position], odd_one, *VECTOR[position:]]
    assert repr(stored("vector", values)) == repr(values)


@pytest.mark.parametrize("card", [CARD, float(CARD)])
@pytest.mark.parametrize("first", [0.5, math.nan])
def test_a_card_among_numbers_is_hidden(first, card):
    assert stored("vector", [first, *VECTOR, card])[-1].startswith("[CARD:")


def test_numbers_under_a_field_rule_are_hidden():
    assert stored("password", [482913] * 20) == ["[REDACTED]"] * 20
