"""Values that are spelled out. What is between « and » goes, and nothing else."""

import pytest

from tests.redaction.helpers import REDACTOR, check


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("anne at example dot com", "anne@example.com"),
        ("Anne dot Smit AT mail dot example dot co dot uk", "anne.smit@mail.example.co.uk"),
        ("anne underscore s72 at example dot org", "anne_s72@example.org"),
        ("anne [at] example.com", "anne@example.com"),
        ("info(at)example[.]com", "info@example.com"),
        ("anne apenstaartje example punt nl", "anne@example.nl"),
        ("anne@example dot com", "anne@example.com"),
        ("anne.smit @ gmail.com", "anne.smit@gmail.com"),
        ("jdoe at hotmail.co.uk", "jdoe@hotmail.co.uk"),
    ],
)
def test_an_email_address_has_the_pseudonym_of_its_written_form(said, written):
    check(f"it is «{said}», thanks")
    assert REDACTOR.redact_text(said) == REDACTOR.redact_text(written)


@pytest.mark.parametrize(
    "text",
    [
        "my email is «summer at example dot com»",
        "email us at example dot com",
        "it is available at example dot com",
        "I have an account at outlook.com",
        "he worked at a dot com",
        "rows[at].name and x @ live.net",
        "mijn achternaam is «z-h-u-x-l-e-y»",
        "that is «S-M-I-T-H».",
        "the name is right. The code is X-K-Q-P",
    ],
)
def test_ordinary_words_need_a_cue(text):
    check(text)
