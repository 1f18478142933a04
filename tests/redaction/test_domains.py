"""Texts of helpdesks, hospitals, banks and operations. What is between « and » goes, and nothing else."""

import pytest

from tests.redaction.helpers import check
from tests.redaction.test_properties import work


@pytest.mark.parametrize(
    "place", ["Outlook", "Teams", "Active Directory", "Windows 11", "Okta", "Office 365", "Topdesk", "SAP"]
)
@pytest.mark.parametrize(
    "template",
    [
        "wachtwoord is gewijzigd in {}",
        "Mijn wachtwoord is net veranderd in {}, maar het werkt niet.",
        "Het wachtwoord is gereset in {}.",
        "The password was changed in {}.",
    ],
)
def test_where_a_password_was_changed_stays(template, place):
    check(template.format(place))


@pytest.mark.parametrize(
    "text",
    [
        "Het wachtwoord is ingesteld in Zorgportaal.",
        "Het wachtwoord is gereset op Dinsdag.",
        "I sent the password to Support.",
        "Copy the access token to clipboard.",
        "The password is case-sensitive. The API key is read-only. The secret key is Base64-encoded.",
        "The password is set to Never Expire.",
        "Forgot password: click the link below",
        "Missing API key: set OPENAI_API_KEY",
        "Unexpected token: Identifier",
        "cookies = SimpleCookie(header2)",
        '{"has_password": "yes", "is_secret": "false"}',
        "| Setting | Status |\n|---|---|\n| Password | Enabled |\n| First name | Verified |",
        " column_name | data_type\n-------------+-----------\n password    | character varying\n(1 row)",
        "Het wachtwoord is veranderd in «Mijnhond».",
        "Het wachtwoord is veranderd in «Windows2026!»",
        "Het wachtwoord is veranderd in «Google Fiets 12».",
        "I changed my password to «Sunflower».",
        "Send the password to «Tulp2026x».",
        "The password to Salesforce is «Tulp2026x».",
        "<p>my password is «Tulp2026x»</p>",
    ],
)
def test_what_is_said_of_a_password_stays_and_its_value_goes(text):
    check(text)


@pytest.mark.parametrize(
    ("key", "value"), [("password", "swordfish"), ("lastName", "Park"), ("phone", "4155550132")]
)
@pytest.mark.parametrize(
    "form",
    [
        "<ns2:KEY>@</ns2:KEY>",
        '<KEY type="plain">\n  @\n</KEY>',
        "<KEY><![CDATA[@]]></KEY>",
        '<parameter name="KEY">@</parameter>',
        '<add key="KEY" value="@" />',
        "<b>KEY:</b> @<br>",
        "<dt>KEY</dt>\n<dd>@</dd>",
        "<TR><TD>KEY:</TD><TD>@</TD></TR>",
        "<tr><th>Id</th><th>KEY</th></tr>\n<tr><td></td><td><i>@</i></td></tr>",
        "<tr><td>Id</td><td>Note</td><td>KEY</td></tr><tr><td>1</td><td>late</td><td>@",
        "env:\n  - name: KEY\n    value: @\n  - name: LEVEL\n    value: debug",
        'env:\r\n- name: KEY\r\n  value: "@"\r\n',
        "db:\n  KEY: >-\n    @\n  port: 5432",
        "KEY            : @\nEnabled             : True",
        '{"user"=>{"KEY"=>"@"}, "commit"=>"Save"}',
        "['KEY' => '@', 'id' => 1]",
        '{"system": "KEY", "value": "@"}',
        " id | note | KEY\n----+------+-----\n  1 | a|b  | @\n(1 row)",
    ],
)
def test_a_field_is_read_in_markup(form, key, value):
    check(form.replace("KEY", key).replace("@", f"«{value}»"))


@pytest.mark.parametrize(
    "text",
    [
        "   id last_name       phone\n0   1      «Park»  «4155550132»\n1   2       NaN         NaN",
        "ID   LAST_NAME   PHONE\n1    «Park»        «4155550132»\n2                «4155550133»",
        "password: |\n  «line one\n  line two»\nport: 1",
        "Password:\n«hunter2xyz»\nWelcome",
        "NAME      SECRETS   AGE\ndefault   0         12d",
        "password:\n  type: string",
        '/// <param name="firstName">Given to the greeting</param>',
        '<string name="error_password">Wrong password</string>',
        "<tr><th>Parameter</th><th>Description</th></tr><tr><td>password</td><td>Login word</td></tr>",
        "- name: password\n  value: $(params.password)\n- name: API_KEY\n  value: {{ .Values.key }}",
        "<password>${db.password}</password>",
    ],
)
def test_aligned_columns_and_blocks_are_read_and_descriptions_stay(text):
    check(text)


@pytest.mark.parametrize(
    "text",
    [
        "docker login -u ci -p «swordfish» registry.example",
        "redis-cli -h cache -a «swordfish» ping",
        "sqlcmd -S db -U sa -P «swordfish»",
        "keytool -list -storepass «swordfish»",
        "aws configure set aws_secret_access_key «" + "x1/" * 13 + "»",
        "ALTER USER 'app'@'%' IDENTIFIED BY '«two words»';",
        'ConvertTo-SecureString "«swordfish»" -AsPlainText',
        '{"auths": {"ghcr.io": {"auth": "«Y2k6SHVudGVyMnh5eg==»"}}}',
        "DB_PASSWORD=«swordfish» alembic upgrade head",
        "BitLocker recovery key: «123456-234567-345678-456789»",
        "Your one-time code is «482913». Mijn pukcode is «48213377».",
        '{"security_answer": "«Fluffy»", "backup_codes": ["«a1b2-c3d4»"], "mnemonic": "MOV"}',
        "docker login ghcr.io && docker run -p 8080:80 app",
        "Set aws_secret_access_key somewhere safe.",
        '{"auth": "ServiceAccountV2"}',
        "systemctl status getty@tty1.service; route add 10.0.0.0/16 via «10.0.0.1»",
    ],
)
def test_credentials_in_commands_go_and_the_commands_stay(text):
    check(text)


@pytest.mark.parametrize(
    "text",
    [
        "Betaal «Mark Brown» 50 euro",
        "Pay «Grace Park» by Friday",
        "«Park, Grace»",
        "Attendees: «Brown, Mark»; «Smit, Jan»; «Wit, A. de»",
        'Cc: "«Young, Will»" <«wy@example.com»>',
        "Pt: «SMITH, JOHN A» MRN: «8841023»",
        "CN=«John Smith»,OU=Sales",
        "C:\\Users\\«john.smith»\\AppData and @«anne.smit»",
        "IMEI «35-209900-176148-1», patient number «12345678» 2 tablets",
        "Portland, Oregon",
        "Python, Ruby",
        "Set Max Price and Max Retries",
        "Wells Fargo and Fannie Mae",
        "History of Parkinson's disease and Hodgkin lymphoma",
    ],
)
def test_people_go_and_what_is_named_like_them_stays(text):
    check(text)


@pytest.mark.parametrize(
    "text",
    [
        "refund-«anne@example.com»-1",
        "retry_order_«anne_smit@example.com»_a7",
        "«mark-brown@example.com»-2",
        "«sales-team@example.com» - thanks",
        "«refund-anne@example.com»_1",
    ],
)
def test_an_id_keeps_the_words_before_its_e_mail_address(text):
    check(text)


@pytest.mark.parametrize(
    "unit",
    [
        "<td>a</td>",
        "<tr><td>dob</td><td>",
        '<a name="dob" value="',
        "- name: dob\n  value: ",
        "password: |\n  ",
        "  dob\n0  1\n",
        "ID  DOB\n",
        "Park, Grace; ",
        "dob in ('a', '",
        "' dob in (', ",
        "net use a ",
    ],
)
def test_work_is_linear_in_the_input(unit):
    work(unit * 50)
    assert work(unit * 2000) <= 4.5 * work(unit * 500)
