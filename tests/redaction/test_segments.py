"""HL7 v2, X12, vCard, iCalendar and LDAP. What is between « and » goes, and nothing else."""

import random

import pytest

from tests.redaction.helpers import REDACTOR, check, redacted
from tests.redaction.test_properties import work


def segment(name, **fields):
    by_number = {int(key[1:]): value for key, value in fields.items()}
    return "|".join([name, *(by_number.get(number, "") for number in range(1, max(by_number) + 1))])


MESSAGE = [
    r"MSH|^~\&|LAB|WEST|EHR|EAST|20260312101500||ADT^A01|MSG00001|P|2.5",
    segment(
        "PID",
        f1="1",
        f3="«PATID1234»^^^WEST^MR~«4471»^^^EAST^PI",
        f5="«HILL»^«ROSE»^«A»^^^^L",
        f7="«19610615»0930",
        f8="F",
        f11="«12 MILL LANE»^«APT 4»^LEEDS^NC^«27401-1020»^USA",
        f13="«(555)555-2004»~^PRN^CP^^1^555^«5552005»~^NET^Internet^«rose@example.com»",
        f18="«AC88120»",
        f19="«444333333»",
    ),
    segment("NK1", f1="1", f2="«de Wit»&«de»&«Wit»^«Zoë»", f3="SPO", f4="«Kade 4»&«Kade»&«4»^^Ede^^«6711AB»"),
    segment("PV1", f1="1", f2="I", f3="2000^2012^01", f7="004777^«COOK»^«WILL»"),
    segment("GT1", f1="1", f3="«PARK»^«GRACE»", f6="«5555550101»", f8="«19580102»", f12="«444-22-2222»"),
    segment("IN1", f1="1", f2="PPO", f4="ACME HEALTH", f16="«PARK»^«GRACE»", f18="«19580102»", f36="«W1234»"),
    "OBX|1|NM|2345-7^GLUCOSE^LN||182|mg/dL|70-105|H|||F",
]


@pytest.mark.parametrize("between", ["\r", "\n", "\r\n", " "])
@pytest.mark.parametrize("before", ["", "rejected message: "])
def test_the_people_in_an_hl7_message_go_and_its_findings_stay(before, between):
    check(before + between.join(MESSAGE))


@pytest.mark.parametrize("line", MESSAGE)
def test_a_segment_is_read_without_its_message(line):
    check(line)


@pytest.mark.parametrize(
    "text",
    [
        "PID|USER|CPU|MEM|COMMAND|STATE\n4412|root|0.3|1.2|nginx|running",
        "PID|4412|worker|started|after|restart",
        "RAPID|1||12345||FAST^SLOW",
        'PID|1||""||""',
        "Options\nN: no; Y: yes\nADR: use queues; accepted",
    ],
)
def test_other_lines_of_bars_stay(text):
    check(text)


@pytest.mark.parametrize(
    "line",
    [
        "N:«Bos»;«Femke»;;;",
        "N;CHARSET=UTF-8:«Hill»;«Rosé»;«May»;Dr.;",
        "item1.ADR;type=WORK:;;«Kade 4»;Utrecht;;«3511 AB»;Nederland",
        'ADR;TYPE="home,pref":;«Unit 2»;«12 Alder Court»;Leeds;IL;«62704»;USA',
        "ORGANIZER;CN=«Priya Raman»:mailto:«priya@example.com»",
        "ATTENDEE;CN=Meeting Room 2;CUTYPE=ROOM:invalid:nomail",
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_card_or_an_event_is_read_by_position(line, end):
    check(end.join(["BEGIN:VCARD", line, "END:VCARD"]))


X12 = [
    "NM1*85*2*ACME CLINIC*****XX*1234567893",
    "NM1*IL*1*«HILL»*«ROSE»*«A»***MI*«W123456789»",
    "N3*«12 MILL LANE»*«APT 4»",
    "N4*LEEDS*NC*«274011020»",
    "DMG*D8*«19610615»*F",
    "NM1*QC*1*«PARK»*«GRACE»",
    "CLM*26463774*100***11:B:1*Y*A*Y*I",
]


@pytest.mark.parametrize("between", ["~", "~\n", "~\r\n", "\n"])
def test_the_people_in_an_x12_claim_go_and_its_firms_and_amounts_stay(between):
    check(between.join(X12))


@pytest.mark.parametrize("text", ["total = N3*N4*2", "DMG*2 + NM1*speed", "cost=~N3*x*y"])
def test_products_in_code_stay(text):
    check(text)


@pytest.mark.parametrize("name", [r"Young\, Will", r"Berg\, Joost van den"])
def test_an_ldap_name_is_read_across_its_escaped_comma(name):
    check(f"CN=«{name}»,OU=Sales,DC=corp")
    assert name[-4:] not in str(redacted({"distinguishedName": f"CN={name},OU=Sales"}))


def test_a_damaged_message_is_redacted_once_and_for_all():
    chance = random.Random(1)
    whole = "\r".join(MESSAGE).replace("«", "").replace("»", "")
    for _ in range(200):
        cut, resumed = sorted(chance.sample(range(len(whole)), 2))
        once = REDACTOR.redact_text(whole[:cut] + chance.choice("|^~&\r ") + whole[resumed:])
        assert REDACTOR.redact_text(once) == once


@pytest.mark.parametrize(
    "unit", ["PID|1||a^b ", "PID|1||1~", ":PID|a|", "\nN;a", ';CN="', "NM1*IL*1*", "~N3*"]
)
def test_work_is_linear_in_the_input(unit):
    work(unit * 50)
    assert work(unit * 2000) <= 4.5 * work(unit * 500)
