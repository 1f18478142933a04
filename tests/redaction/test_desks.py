"""What the tools and users of support, HR, bank, health and IT desks write. Between « and » is what goes."""

import pytest

from tests.redaction.helpers import check


@pytest.mark.parametrize(
    "text",
    [
        "Passenger: «SMITH»/«JOHN» MR  PNR: X4K9LQ",
        "Patient: «HERNANDEZ», «MARIA»  Room: 12",
        "Recipient: «DE VRIES», «A.»",
        "Naam: «M.J. VISSER» Omschrijving: huur",
        "First name: «JOHN», LAST NAME: «SMITH»",
        "last_name: «DAVIS», «GERALD TODD»",
        "last_name: «WADE», BSN «111222333»",
        "customer: «ROSS», BSN «111222333»",
        "Surname: «ZHUXLEY»/«XIOMARAH»",
        "ATTENDEE;CN=Dr. «L. Reyes»:invalid:nomail",
        "name: GET/POST, user: READ, WRITE",
        '{"preferredName": "«Xio»"}',
        "tnv «m. jansen-de wit», graag",
        "mijn naam is «anne smit-van der berg»",
        "arn:aws:sts::123456789012:assumed-role/Admin/«anne.smit» and arn:aws:iam::1:user/build.agent",
    ],
)
def test_names_as_forms_and_systems_print_them(text):
    check(text)


@pytest.mark.parametrize(
    "text",
    [
        "ABA «021000021», Acct# «000123456789», acct no «4455667788»",
        "sort code «20-45-77» acc no «43218765»",
        '{"bban": "«0001234567»"}',
        "<PstlAdr><BldgNb>«12»</BldgNb></PstlAdr>",
        "Member ID: «W123456789», Group #: 0012345, Subscriber ID «ZGP884120931»",
        "my ID card number is «IX4820KP7»",
        "identiteitskaart nr. «IX4820KP7»",
    ],
)
def test_numbers_under_their_short_names(text):
    check(text)


@pytest.mark.parametrize(
    "thing", ["Metoprolol", "Omeprazol", "Amoxicilline", "Simvastatine", "Ibuprofen", "Neurologie", "Splunk"]
)
def test_a_medicine_or_a_tool_in_a_dutch_sentence_is_no_name(thing):
    check(f"Kun je voor «Daan» nog iets over {thing} opzoeken?")


@pytest.mark.parametrize("name", ["Cipolone", "Alisone", "Stramadol", "Bertolone"])
@pytest.mark.parametrize(
    "form", ["My name is «{}».", "Dear Mr «{}»,", "I met «Anne {}» today", "«Xiomarah {}»"]
)
def test_a_name_may_end_like_a_medicine(form, name):
    check(form.format(name))
