"""Bank statements. What is between « and » goes, and nothing else."""

import json
import re
import textwrap

import pytest

from tests.redaction.helpers import IBAN, REDACTOR, check
from tests.redaction.test_properties import work

PEOPLE = [
    "«J. Bakker»",
    "«BAKKER J»",
    "«M.J. VISSER»",
    "«DE VRIES, A.»",
    "«K VERMEULEN»",
    "«Q. Zhuxley»",
    "«A.M. van den Heuvel»",
    "«Anne de Wit»",
    "Hr «P de Groot»",
    "Mw «A Smit-Jansen»",
]
FIRMS = ["Eneco Services B.V.", "KPN B.V.", "ING BANK N.V.", "Jumbo Utrecht 12", "Gemeente Utrecht"]
FORMS = [
    f":61:2603120312D45,00NTRFEREF\n:86:/TRTP/SEPA OVERBOEKING/IBAN/«{IBAN}»/NAME/@/REMI/huur/EREF/12",
    f":86:/EREF/12//CNTP/«{IBAN}»/ABNANL2A/@/UTRECHT//REMI/USTD//huur/",
    ":86:/ORDP//NAME/@\n:62F:C260312EUR45,00",
    "/ULTD/@//",
    ":86:166?00GUTSCHRIFT?32@?34000",
    f":59:/«{IBAN}»\n@\n:70:huur",
    "ACH DEPOSIT DES:PAYROLL ID:12 INDN:@ CO ID:34 PPD",
    "<Dbtr><Nm>@</Nm></Dbtr>",
    '{"creditorName": "@", "amount": "45.00"}',
    '"Datum";"Naam / Omschrijving";"Code";"Mededelingen"\n"20260312";"@";"GT";"huur"',
    'Datum,Naam tegenpartij,Bedrag\n2026-03-12,"@",45',
]


@pytest.mark.parametrize("party", PEOPLE + FIRMS)
@pytest.mark.parametrize("form", FORMS)
def test_a_person_goes_and_a_firm_stays(form, party):
    check(form.replace("@", party))


@pytest.mark.parametrize("party", ["Hr «P de Groot» en/of Mw «A Smit»", "«J BAKKER» CJ", "«W. Jansen» e/o"])
def test_both_holders_of_a_joint_account_go(party):
    check(FORMS[0].replace("@", party))


@pytest.mark.parametrize("shift", range(36))
def test_a_line_may_wrap_anywhere(shift):
    field = f":86:/EREF/{'1' * (20 + shift)}/NAME/J. Bakker en/of A. Visser/REMI/huur"
    wrapped = "\r\n".join(textwrap.wrap(field, 65, drop_whitespace=False, break_on_hyphens=False))
    for text in (wrapped, f"{field[:65]}\r\n{field[65:]}"):
        once = REDACTOR.redact_text(text)
        left = re.sub(r"\[PERSON:\w+\]|\s", "", once)
        assert left.endswith("/NAME/en/of/REMI/huur")
        assert REDACTOR.redact_text(once) == once


@pytest.mark.parametrize(
    "name", ["Plan B", "Hall B", "TYPE A", "HR Portal", "A. Introduction", "U.S. Bank", "Washington D.C."]
)
def test_a_thing_with_a_letter_is_no_person(name):
    check(json.dumps({"name": name}))


@pytest.mark.parametrize("before", ["notes.txt", "2026-03-12 12"])
def test_a_line_number_or_a_minute_is_no_field(before):
    check(f"{before}:59:Kafka Zookeeper")


@pytest.mark.parametrize("unit", ["/NAME/", "/CNTP/a", "/NAME/J. Bos e/o ", ":86:?32", ":59:/", "INDN:"])
def test_work_is_linear_in_the_input(unit):
    work(unit * 50)
    assert work(unit * 2000) <= 4.5 * work(unit * 500)
