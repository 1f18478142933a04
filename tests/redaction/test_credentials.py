"""Passwords beside their account, in settings and forms. What is between « and » goes, and nothing else."""

import json

import pytest

from tests.redaction.helpers import check
from tests.redaction.test_properties import work


@pytest.mark.parametrize("password", ["Winter2024!", "hunter2024", "P@ssword", "7Tulpen#"])
@pytest.mark.parametrize("account", ["jdoe", "backup2", "«jan@shop.example»"])
@pytest.mark.parametrize(
    "template",
    [
        "login: {} / {}",
        "**Login:** `{}` / `{}`",
        "Credentials:\n{} / {}\nThanks",
        "use {} / {} to sign in",
        "Try {}/{} to log in.",
        "I logged in as {}/{} but got a 403",
        "Test account creds are {}:{} on staging.",
        "The credentials are {} and {}",
        "mijn inloggegevens zijn {} en {}, kunnen jullie kijken?",
        "Je kunt inloggen met {} / {}",
        "gebruik {} / {} om in te loggen",
        "U: {} P: {}",
    ],
)
def test_a_password_after_its_account_goes(template, account, password):
    check(template.format(account, f"«{password}»"))


@pytest.mark.parametrize(
    "text",
    [
        "Default login: admin / «changeme»",
        "Default login: admin / password",
        "login: success / failure",
        "Sign in with Google / Office365",
        "login with email / 2FA",
        "Log in at portal.example/v2/start or sign in on app.example:8443",
        "see the login page src/Login2.tsx and the login handler auth/oauth2",
        "docker login failed for shop/api2",
        "last login at 2026-03-12T10:22:01Z",
        "login failed ticket / INC-20441",
        "credentials: ${USER} / ${PASSWORD}",
        "The credentials are valid and base64-encoded",
        "Press 1 / 2 to sign in, or use your iPhone 15 to log in",
        "logging in region eu/west1",
        "sign in with Chrome/Safari17",
        "Login failed for tenant:Acme2024 with trace:7f3a9c123d",
        "logged in as admin/owner",
        "Roles that can log in: admin / editor / viewer",
    ],
)
def test_other_pairs_stay(text):
    check(text)


@pytest.mark.parametrize("value", ["two words", "open the door", "correct horse battery"])
@pytest.mark.parametrize(
    "template",
    [
        "PASSWORD={}",
        "+DB_PASSWORD={}\r\n+DEBUG=1",
        ".env:3:SMTP_PASS={}",
        "    12\tPASSWORD={}",
        "declare -x WIFI_KEY={}",
        "[db]\npassword = {}\nport = 5432",
    ],
)
def test_a_setting_on_its_own_line_goes_whole(template, value):
    check(template.format(f"«{value}»"))


@pytest.mark.parametrize("value", ["Winter2024 is cold", "my dog's name", "hello, world", "up - down"])
@pytest.mark.parametrize("template", ["HOME=/srv\nPASSWORD={}", "DB_PASS={} # rotated\r\nTERM=xterm"])
def test_in_a_dump_any_words_are_the_value(template, value):
    check(template.format(f"«{value}»"))


@pytest.mark.parametrize("value", ["{{x9!Kq2}}", "{{x9Kq2zP}}", "{{hunter", "{{Winter2024", "{x9Kq2zP"])
@pytest.mark.parametrize(
    "template",
    ["PASSWORD={}", "password: {}", 'password = "{}"', "my password is {}", "<password>{}</password>"],
)
def test_a_password_may_begin_with_braces(template, value):
    check(template.format(f"«{value}»"))


@pytest.mark.parametrize(
    "value", ["{{password}}", "{{ pw2 }}", "{{.Values.s3Key}}", "{{db_pw|b64encode}}", "{password!r}"]
)
@pytest.mark.parametrize("template", ["password: {}", 'PASSWORD="{}"'])
def test_a_template_stays(template, value):
    check(template.format(value))


@pytest.mark.parametrize(
    "template",
    [
        "wachtwoord gereset in {}",
        "Het wachtwoord van de laptop is veranderd in {}.",
        "wachtwoord is teruggezet naar {}",
        "Ik heb je wachtwoord omgezet in {}, probeer het nog eens.",
        "password reset to {}",
        "The password was changed back to {}.",
        "password changed into {}",
    ],
)
@pytest.mark.parametrize("value", ["Zonnebloem", "Tulp2026x"])
def test_what_a_password_became_goes(template, value):
    check(template.format(f"«{value}»"))


@pytest.mark.parametrize(
    "place", ["Zorgportaal", "AD", "Entra", "productie", "januari", "de app", "het systeem", "Mijn Omgeving"]
)
@pytest.mark.parametrize("verb", ["gereset", "gewijzigd"])
def test_where_or_when_it_was_reset_stays(verb, place):
    check(f"wachtwoord {verb} in {place}")


@pytest.mark.parametrize(
    "text",
    [
        "wachtwoord veranderd in «zonnebloem»",
        "I reset her pwd to «Spring2026!» today",
        "Your password for the HR portal is below:\n\n    «Xy7#kLm2»\n\nIt expires soon.",
        "machine api.example\n  login ops\n  password «swordfish»\n",
        "*:*:*:postgres:«swordfish»\ndb:5432:shop:app:«Tr0ub4dor»",
        "masterauth «swordfish»\nmaxmemory 2gb",
        "username admin privilege 15 secret 0 «C1sco123!»\nsnmp-server community «private» RO",
        "userPassword:: «e1NTSEF9c2VjcmV0MTIz»\nsn: «Smit»",
        'setx API_TOKEN "«9f8e7d6c5b4a»"',
        "jdbc:oracle:thin:hr/«Welcome1»@db:1521/XE",
        "app:«p@ss:word»@tcp(db:3306)/shop",
        "unzip -o -P «swordfish» payroll.zip",
        "define( 'AUTH_KEY', '«p;]9f+Qw2-Zr8|mN4vB1»' );",
        'props.setProperty("db.password", "«swordfish»"); os.getenv("API_TOKEN", "«dev-1234»")',
        "page.fill('#password', '«swordfish»'); page.getByLabel('Password').fill('«Sup3r»')",
        "Pincode voicemail: «8841». De code van de sleutelkluis is «2580».",
        "The security code on the back is «882»",
        "Uw polisnummer is «4402918837». Medicare ID «1EG4-TE5-MK73»",
        '{"SSN__c": "«536904399»", "Tax_ID__c": "«12-3456789»", "geslachtsnaam": "«Mol»", "sn": "C02XK1"}',
    ],
)
def test_values_in_files_commands_and_tickets_go(text):
    check(text)


@pytest.mark.parametrize(
    "text",
    [
        "if secret == 'utf-8' or password != \"base64\" or secret in ('HS256', 'sha256'):",
        '{"password_hash": "bcrypt"}',
        "SORT_KEY=created_at\nCACHE_KEY=users:v2\nUSE_AUTH=true",
        "password = await vault\npassword = first or second\npassword = new Secret",
        "Wachtwoord: verlopen",
        "my pwd is /home/app2/src",
        "parser.add_argument('--password', '--pass'); check('password', 'email')",
        "props.put('SORT_KEY', 'created'); errors.add('password', 'is too short')",
        "enable secret scanning",
        "The password is below 8 characters",
    ],
)
def test_code_and_settings_that_hold_no_secret_stay(text):
    check(text)


@pytest.mark.parametrize(
    "text",
    [
        "if secret == '«swordfish»':",
        "PRIMARY_KEY=«9f8e7d6c5b4a39281706»",
        "A=1\nDB_PASSWORD=«swordfish» psql -h db\nB=2",
    ],
)
def test_their_look_alikes_go(text):
    check(text)


@pytest.mark.parametrize(
    ("target", "typed"),
    [
        ({"selector": "input[name=password]"}, "«swordfish»"),
        ({"selector": "#login-password"}, "«swordfish»"),
        ({"element": "Password textbox", "ref": "e5"}, "«swordfish»"),
        ({"element": "Date of birth field"}, "«1990-04-12»"),
        ({"selector": "#search"}, "swordfish"),
        ({"name": "password"}, "swordfish"),
    ],
)
def test_what_a_browser_agent_types_is_read_by_its_target(target, typed):
    check(json.dumps({"action": "type", **target, "text": typed}, ensure_ascii=False))


@pytest.mark.parametrize("unit", ["login: a / ", "a1 to sign in ", "A=1\nPASSWORD={{a b", "a:b@tcp(", ":*:"])
def test_work_is_linear_in_the_input(unit):
    work(unit * 50)
    assert work(unit * 2000) <= 4.5 * work(unit * 500)


@pytest.mark.parametrize(
    "text",
    [
        "password: {0}",
        "log.info('user: {0} password: {1}', user, password)",
        "password={0}&api_key={12}",
        '{"password": {0}}',
        "arn:aws:logs:*:*:log-group:/aws/lambda/resize arn:aws:lambda:*:123456789012:function:resize",
        "cpe:2.3:a:apache:log4j:2.14:*:*:*:*:*:*:*",
        "app.py:5432:10:error:unused",
        "How to enable password authentication",
        "enable secret rotation",
        "setError('password', 'Invalid Password'); form.addField('password', 'Password')",
        "login with docker/login-action@v3",
        "Fixes login in acme/web#4521",
        "login fails on Windows / Ubuntu22, and sign in on iPhone / Pixel8Pro",
        "credentials: us-east-1 / eu-west-2",
        '{"documentnummer": "2026-0412", "tls.key": "/etc/ssl/private/Shop2026"}',
    ],
)
def test_format_strings_resource_names_and_bug_reports_stay(text):
    check(text)


@pytest.mark.parametrize(
    "text",
    [
        '{"nino": "«QQ123456C»", "national_insurance_number": "«QQ 12 34 56 C»", "sort_code": "«12-34-56»"}',
        '{"documentnummer": "«SPECI2014»", "voorletters": "«J.P.»"}',
        '{"data": {"tls.key": "«c2VjcmV0a2V5bWF0ZXJpYWw=»"}}',
        "data:\n  tls.key: «c2VjcmV0a2V5bWF0ZXJpYWw=»",
        "echo 'db.internal:5432:shop:app:«swordfish»' > ~/.pgpass",
        "/root/.pgpass:1:localhost:5432:*:app:«swordfish»",
        "<pre>db:5432:shop:app:«swordfish»\n</pre>",
        "machine ftp.example login backup password «vacation»",
        "log in Admin2 / «Winter2024»",
    ],
)
def test_documents_and_keys_under_their_usual_names_go(text):
    check(text)
