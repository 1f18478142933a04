"""Values with no space around or in them, as some scripts and some formats have it."""

import pytest

from tests.redaction.helpers import check


@pytest.mark.parametrize("value", ["+86 138 0013 8000", "+31 (0)6 1234 5678", "12 North Harbor Avenue"])
@pytest.mark.parametrize(
    ("before", "after"), [("电话", "谢谢"), ("是\uff1a", "。"), ("это", ""), ("to:", ""), ("a,", ",b")]
)
def test_a_value_is_found_right_after_a_word_or_a_mark(before, value, after):
    check(f"{before}«{value}»{after}")


@pytest.mark.parametrize(
    "marked",
    [
        '{"address": "«北京市朝阳区建国路88号»"}',
        '{"shipping_address": "«東京都千代田区丸の内一丁目»"}',
        '{"address": "東京都"}',
        "at 10:15 Main Street closes, 1,200 Oak Road signs",
    ],
)
def test_an_address(marked):
    check(marked)


@pytest.mark.parametrize("prefix", ["call_", "chatcmpl-", "msg_"])
@pytest.mark.parametrize(
    "marked",
    [
        "Zq3kT9vXw2LmB7nRy4HcPd8s",
        "«4111 1111 1111 1111»",
        "«nl91abna0417164300»",
        "«AIza" + "Sy9kT3vXw" * 3 + "Zq3kT9vX»",
    ],
)
def test_an_id_stays_unless_a_value_is_in_it(prefix, marked):
    check(prefix + marked)
