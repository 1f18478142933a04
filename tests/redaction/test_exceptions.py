"""Values that resemble what an exception leaves. What is between « and » goes, and nothing else."""

import pytest

from tests.redaction.helpers import check
from tests.redaction.test_properties import work


@pytest.mark.parametrize("key", ["vault_token: ", "SLACK_TOKEN: ", "app_token="])
@pytest.mark.parametrize(
    "value", ["hvs.CAESIJ1234abcd5678", "s.Abcd1234efgh", "Ab/cd12345678", "abc+Def12345", "abcdefghijklmnop"]
)
def test_a_token_that_begins_like_a_word(key, value):
    check(f"{key}«{value}»")


@pytest.mark.parametrize(
    "text",
    [
        "I changed my password to «Tulp2026x» but it was rejected.",
        "I changed my password to «Tulp2026x» and it is broken",
        "Set the password to «Tulp2026x» for user: root",
        "Rotate the password to «swordfish».",
        "Revert my password to «BlueHorse».",
        "I rotated the api key to «AbCdEfGhIjKlMnOpQr».",
        "Graag mijn wachtwoord naar «Zonnebloem».",
        "Het wachtwoord is veranderd in «Mijn Hond12».",
        "Het wachtwoord is veranderd in «Google 2024!»",
        "Het wachtwoord is ingesteld op «Maandag 2024!»",
        "log in with password «Office365»",
        "my password is «blue-seed».",
        "my password is «hunter2-hashed99!»",
        "my password is «ab</x>Tulp2026x»",
        "DB_PASSWORD=«blue mongoose 42»",
        "DB_PASSWORD=«green celery sticks»",
    ],
)
def test_a_password_that_resembles_a_place_a_remark_or_a_command(text):
    check(text)


@pytest.mark.parametrize(
    "text",
    [
        '{"secret": "«super-secret-auth»"}',
        '{"secret": "«my-cert hunter2x»"}',
        '{"tls_secret": "«swordfish 99»"}',
        '{"cert_secret": "«swordfish»"}',
        '{"concert_secret": "«swordfish»"}',
        "tlsSecret: web-tls  # made by the issuer",
    ],
)
def test_a_secret_that_resembles_the_name_of_one(text):
    check(text)


@pytest.mark.parametrize("key", ["auth", "credentials", "token", "user", "name", "phone"])
def test_labels_are_read_inside_a_block_under_another_label(key):
    check(f"{key}: |\n  host: db\n  password: «Tulp2026x»\n  last_name: «Zhuxley»\nport: 1")


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "password", "system": "crm", "value": "«Tulp2026x»"}',
        '{"system": "crm", "key": "last_name", "value": "«Zhuxley»"}',
        "| Field | Description |\n|---|---|\n| password | «Tulp2026x» |\n| last_name | «Zhuxley» |",
        "| id | password | note |\n|---|---|---|\n|1|«Tulp2026x»|a | b |",
        "| first_name | id |\n|---|---|\n| «Nan» | 1 |",
        "lost the driver «10.12.33.10», linux: «84.12.33.11», kernel 5.15.153.1",
        "«Sarah»'s disease got worse, and it is not Crohn's disease.",
    ],
)
def test_a_value_beside_words_that_describe(text):
    check(text)


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        ("device unlock PIN", "4821"),
        ("device verification code", "482113"),
        ("application specific password", "Tulp2026x"),
        ("appointment phone number", "4155552671"),
        ("applicant last name", "Park"),
    ],
)
def test_a_question_that_begins_like_one_about_a_system(asked, answer):
    check(f"Agent: What {asked} did you use?\nUser: «{answer}»")


@pytest.mark.parametrize(
    "text",
    [
        "if api_key:\n    self.v2client\n",
        "for name in secrets:\n    count1\n",
        'if (auth_token != "undefined") {',
    ],
)
def test_a_condition_on_a_secret_stays(text):
    check(text)


def test_work_is_linear_in_short_rows_under_a_wide_header():
    def table(size):
        return f"<tr>{'<th>a</th>' * size}</tr>{'<tr><td>a</td><td>b</td></tr>' * size}"

    work(table(50))
    assert work(table(2000)) <= 4.5 * work(table(500))
