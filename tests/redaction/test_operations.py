"""Queries, commands, codes and manifests. What is between « and » goes, and nothing else."""

import json

import pytest

from tests.redaction.helpers import REDACTOR, check


@pytest.mark.parametrize(
    "template",
    [
        "SELECT * FROM patients WHERE {field} LIKE '{value}%' AND status LIKE 'open%'",
        "select * from p where p.{field} not ilike '%{value}%'",
        "select * from p where \"{field}\" <> '{value}'",
        "select * from p where lower({field}) = '{value}'",
        "select * from p where {field} IN ('{value}', '{value}','{value}') order by 'id'",
        "Get-ADUser -Filter \"{field} -like '{value}*'\"",
        "/users?$filter={field} eq '{value}'",
        "Patient.objects.filter({field}__icontains='{value}', ward='east')",
        "df[df['{field}'] == '{value}']",
        'check(row.{field} !== "{value}", "mismatch")',
    ],
)
@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("last_name", "«Zhuxley»"),
        ("givenName", "«qwarn»"),
        ("password", "«hunter2x»"),
        ("dob", "«1984-03-12»"),
        ("table_name", "orders"),
        ("status", "Pending"),
        ("last_name", ""),
    ],
)
def test_what_a_field_is_compared_with(template, field, value):
    check(template.format(field=field, value=value))


def test_a_wildcard_does_not_change_the_pseudonym():
    token = REDACTOR.redact_text("last_name='Zhuxley'").split("'")[1]
    assert REDACTOR.redact_text("last_name LIKE '%Zhuxley%'") == f"last_name LIKE '%{token}%'"


@pytest.mark.parametrize(
    "template",
    [
        "net user jdoe {}",
        "NET USER jdoe {} /domain",
        "net user /add jdoe {}",
        'net.exe user "lab admin" {} /add',
        "net use Z: //fs01/share /user:jdoe {} /persistent:no",
        "ldapsearch -x -D cn=admin -w {} -b dc=corp",
        "smbclient //fs01/share -U jdoe%{}",
        "htpasswd -bc users.txt admin {}",
    ],
)
@pytest.mark.parametrize("password", ["«Winter2024!»", "«swordfish»", '"«Tulp2026x»"', "$PASSWORD"])
def test_a_password_in_a_command(template, password):
    check(template.format(password))


@pytest.mark.parametrize(
    "template",
    [
        "Your code is {}",
        "Your WhatsApp code: {}. Do not share it.",
        "Uw code is {} en is 10 minuten geldig.",
        "Uw verificatiecode is {}.",
        "Uw beveiligingscode is: {}",
        "the MFA code I got is {}",
        "Enter the code {} in the app",
        "Use code {} to sign in",
        "one-time passcode {}",
        "{} is your verification code",
    ],
)
@pytest.mark.parametrize("code", ["482913", "482 913", "082-913"])
def test_a_one_time_code(template, code):
    check(template.format(f"«{code}»"))


@pytest.mark.parametrize(
    ("key", "value", "stays"),
    [
        ("secret", "tls-cert", True),
        ("secret", "shop-db-credentials", True),
        ("secrets", "inherit", True),
        ("secretName", "web", True),
        ("existingSecret", "postgres", True),
        ("imagePullSecret", "regcred", True),
        ("tlsSecret", "web-tls", True),
        ("secret", "my-long-secret", False),
        ("secret", "correct-horse-battery", False),
        ("secret", "tls-cert!9", False),
        ("client_secret", "shop-auth", False),
        ("password", "tls-cert", False),
        ("tlsSecret", "9f8e7d6c5b4a3928", False),
    ],
)
def test_a_reference_to_a_secret_stays(key, value, stays):
    check(f"spec:\n  {key}: {value if stays else f'«{value}»'}\n  port: 443")
    assert json.loads(REDACTOR.redact_text(json.dumps({key: value})))[key] == (
        value if stays else "[REDACTED]"
    )


@pytest.mark.parametrize(
    "text",
    [
        "WHERE last_name LIKE ? OR first_name LIKE '%' || $1 || '%' OR email LIKE '%@%'",
        "WHERE last_name LIKE '«O''Zhuxley»%'",
        "if token == 'EOF' or name == '__main__' or kind in ('password', 'email'):",
        "Run net user to list the accounts. The net user command failed.",
        "net user jdoe %PASSWORD% /add",
        'net user jdoe "«Blue Horse 42»" /add',
        'ConvertTo-SecureString -AsPlainText "«Winter2024!»" -Force',
        "    Key Content            : «zonnebloem»",
        "Product key: «AB1CD-EF2GH-IJ3KL-MN4OP-QR5ST»",
        "Your code is 120000 lines long. The code is 1200. Your discount code is 482913.",
        "Ik krijg een foutmelding, de code is 500121",
        "Agent: Welke code hebt u per sms ontvangen?\nKlant: «771204»",
        "Mijn verzekerdennummer is «483920117»",
        "My insurance member ID is «XJH482913077»",
        "NAME   READY   SECRET     AGE\nweb    True    web-tls    5d\n",
        "passwd: password updated successfully",
        "password: ${{ secrets.DB_PASSWORD }}\napi_key: ${{secrets.API_KEY}}",
        "The net user command failed",
        "net user jdoe >out.txt\nnet user jdoe 2>&1",
        "net use Z: //dc1/home /user:jdoe\nping dc1.corp",
        "PASSWORD=«{{hunter2x»",
        "DEPLOY_TOKEN=${{ secrets.DEPLOY_TOKEN }}",
        '{"first_name": "First name", "forgotPassword": "Forgot your password?"}',
        "<Password>Enter password</Password>",
    ],
)
def test_look_alikes_and_other_forms(text):
    check(text)


@pytest.mark.parametrize("share", [r"\\fs01\share", r"\\nas\temp", r"\\backup\x", r"\\dc1\home"])
@pytest.mark.parametrize("account", ["jdoe", r"CORP\jdoe", r"CORP\root"])
def test_a_password_beside_backslashes(share, account):
    check(f"net use Z: {share} /user:{account} «Winter2024!»")
    check(f"net use {share} «Winter2024!» /user:{account}")
    check(f"net use Z: {share} /user:{account}\nThe command completed successfully.")
