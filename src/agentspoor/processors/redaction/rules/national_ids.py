"""Numbers that a state gives to a person. A checksum alone proves little, so each needs more."""

import re
from collections.abc import Callable
from functools import partial
from importlib import import_module

from agentspoor.processors.redaction.rules.rule import Candidate, Rule, alphanumeric, presidio

BARE_BSN = "id.nl.bsn.bare"  # all that a text says: the question before it may show that it is none

_ANY_ID = (
    r"national.(?:id|reg|ins)|social.security|citizen|identity|identiteits|personal.(?:id|code|number)"
    r"|\bid.(?:number|card)|tax.?(?:id|number|file)|persoonsn"
)

# Region, validator (a module of python-stdnum or a recognizer of Presidio), what people call the number,
# and a valid one. That gives the form: its digits, its letters and its optional separators.
_TABLE = """
AT at.vnr svnr|vsnr|versicherungsnummer 1237 010180
AU AuTfnRecognizer tfn 123 456 782
AU AuMedicareRecognizer medicare 2123 45670 1
BE be.ssn rijksregister|insz|niss|rrn 85.07.30-033.28
BG bg.egn egn 8032056031
BR br.cpf cpf 390.533.447-05
CA ca.sin sin|nas|social.insurance 123-456-782
CH ch.ssn ahv|avs 756.9217.0769.85
CL cl.rut rut|run 76.086.428-5
CN cn.ric ric|resident.id 360426199101010071
CZ cz.rc rodne.cislo 710319/2745
DE de.idnr steuer.?id|idnr|identifikationsnummer 36 574 261 809
DE DeSocialSecurityRecognizer rvnr|versicherungsnummer 15 070649 C 103
DE DeHealthInsuranceRecognizer kvnr|versichertennummer A123456780
DE DeIdCardRecognizer ausweis|reisepass L01X00T44
DK dk.cpr cpr 211062-5629
DO do.cedula cedula 001-1391820-5
EC ec.ci cedula 171430710-3
EE ee.ik isikukood 36805280109
ES es.dni dni|nif 54362315-K
ES es.nie nie X-2482300-W
FI fi.hetu hetu|henkilotunnus 131052-308T
FR fr.nir nir|securite.sociale 2 95 10 99 126 111 93
GB NhsRecognizer nhs 943 476 5919
GR gr.amka amka 01013099997
HR hr.oib oib 33392005961
ID id.nik nik 3171011708450001
IE ie.pps ppsn? 6433435F
IL il.idnr teudat|zehut 03933742-3
IN in_.aadhaar aadhaa?r 2341 2341 2346
IS is_.kennitala kennitala 120174-3399
IT it.codicefiscale codice.fiscale RCCMNL83S18D969H
JP jp.in_ kojin.bango 6214 9832 0257
KR kr.rrn rrn|resident.registration 971013-9019902
LT lt.asmens asmens.kodas 33309240064
MX mx.curp curp BOXW310820HNERXN09
MY my.nric nric|mykad 770305-02-1234
NG NgNinRecognizer nin 12345678902
NO no.fodselsnummer fodselsnummer 151086 95088
PK pk.cnic cnic 34201-0891231-8
PL pl.pesel pesel 44051401359
PT pt.nif nif|contribuinte 501 964 843
RO ro.cnp cnp 1630615123457
SE se.personnummer personnummer 880320-0016
SI si.emso emso 0101006500006
SK sk.rc rodne.cislo 710319/2745
TH th.pin thai.id 3-1006-00445-63-5
TR tr.tckimlik tckn|kimlik 17291716060
US us.itin itin 912-90-3456
ZA za.idnr sa.id 7503305044089
"""
_ROWS = [line.split(" ", 3) for line in _TABLE.strip().splitlines()]
_OWN_FORMS = {
    "DeIdCardRecognizer": r"[C-Z][C-Z\d]{7}\d",
    "fi.hetu": r"\d{6}[-+A-FU-Y]\d{3}[\dA-Y]",
    "cl.rut": r"\d\d?\.?\d{3}\.?\d{3}-?[\dkK]",
    "cn.ric": r"\d{17}[\dX]",
    "ie.pps": r"\d{7}[A-W][A-IW]?",
    "se.personnummer": r"(?:19|20)?\d{6}[-+]?\d{4}",
}


def names_in(regions: tuple[str, ...]) -> list[str]:
    """What these regions call their numbers, as patterns."""
    return [names for region, _, names, _ in _ROWS if region in regions]


def _is_valid(validator: str, value: str) -> bool:
    if validator.endswith("Recognizer"):
        return presidio(validator).validate_result(alphanumeric(value)) is not False
    module = import_module(f"stdnum.{validator}")
    return bool(module.is_valid(value) or module.is_valid(alphanumeric(value)))


def _cue(names: str, others: str = f"|{_ANY_ID}") -> Callable[[Candidate], bool]:
    search = re.compile(rf"(?i)(?<![a-z])(?:{names})(?:nummer|nr)?(?![a-z]){others}").search

    def is_announced(candidate: Candidate) -> bool:
        if candidate.is_another_number():
            return bool(search(candidate.before(8)))
        return bool(search(candidate.before(80)) or search(candidate.after(30)))

    return is_announced


def _form(example: str) -> str:
    return "".join(r"\d" if c.isdigit() else "[A-Za-z]" if c.isalpha() else "[ ./-]?" for c in example)


def _rule(region: str, validator: str, names: str, example: str) -> Rule:
    is_announced = _cue(names)
    layout = partial(re.sub, r"\d", "0")

    def check(candidate: Candidate) -> bool:
        value = candidate.value
        has_own_look = not value.isdigit() and (layout(value) == layout(example) or re.search("[A-Z]", value))
        is_likely = is_announced(candidate) or (has_own_look and not candidate.is_another_number())
        return bool(is_likely) and _is_valid(validator, value)

    pattern = rf"\b(?:{_OWN_FORMS.get(validator) or _form(example)})\b"
    hides, leaves = f"my identity number is {example}", f"order {alphanumeric(example)}"
    return Rule(f"id.{validator}", "NATIONAL_ID", pattern, hides, leaves, check, is_guess=True, region=region)


_BSN_NAMES = r"bsn|burger.?service.?nummer|sofi.?nummer|sofi"
_SSN_NAMES = r"ssn|ss#|social"
_is_called_bsn, _is_called_ssn = _cue(_BSN_NAMES), _cue(_SSN_NAMES)
# Outside its region only a number's own name counts: an "identity number" is then another country's.
_is_named_bsn, _is_named_ssn = _cue(_BSN_NAMES, ""), _cue(r"ssn|ss#|social.security", "")


def _is_bsn(candidate: Candidate) -> bool:
    if "NL" not in candidate.regions:
        return _is_named_bsn(candidate) and _is_valid("nl.bsn", candidate.value)
    if not _is_called_bsn(candidate):
        if not candidate.is_an_answer():
            return False
        candidate.rule = BARE_BSN
    return _is_valid("nl.bsn", candidate.value)


def _is_ssn(candidate: Candidate) -> bool:
    if "US" not in candidate.regions:
        return _is_named_ssn(candidate)
    if _is_called_ssn(candidate):
        return not _is_valid("us.itin", candidate.value)
    value = candidate.value
    return value.count("-") == 2 and not candidate.is_another_number() and _is_valid("us.ssn", value)


RULES = (
    Rule(
        "id.nl.bsn",
        "BSN",
        r"(?:\b|_|(?i:bsn))(\d{9}|\d{4}[. ]\d\d[. ]\d{3}|\d{3}[. -]\d{3}[. -]\d{3})(?:\b|_)",
        "mijn BSN is 111222333",
        "mijn bestelnummer is 111222333",
        _is_bsn,
        is_guess=True,
    ),
    Rule(
        "id.us.ssn",
        "SSN",
        r"\b\d{3}[ -]?\d\d[ -]?\d{4}\b",
        "it says 536-90-4399",
        "order 536-90-4399 of 536904399 units",
        _is_ssn,
    ),
    Rule(
        "id.us.ssn_end",
        "SSN",
        r"(?i)\b(?:ssn|social security(?: number)?)(?: (?:is|are|ends|ending|in"
        r"|with))*:? (\d{4})(?:$|[^\w-])",
        "the last 4 of my SSN are 8726",
        "an SSN is 9 digits",
    ),
    Rule(
        "id.plate",
        "NATIONAL_ID",
        r"(?i)\b(?:kenteken|(?:licen[cs]e|number) plate)"
        r"(?: is)?:? ([a-z\d]{1,3}-?[a-z\d]{2,4}-?[a-z\d]{1,3})\b",
        "mijn kenteken is XX-123-B",
        "het kenteken is onbekend",
        lambda candidate: any(map(str.isdigit, candidate.value)),
    ),
    Rule(
        "id.gb.nino",
        "NATIONAL_ID",
        r"\b[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z](?: ?\d\d){3} ?[A-D]\b",
        "it is AB 12 34 56 C",
        "order AB123456C",
        lambda candidate: not candidate.is_another_number(),
        is_guess=True,
        region="GB",
    ),
    Rule(
        "id.document",
        "NATIONAL_ID",
        r"(?i:passport|paspoort|driver'?s? licen[cs]e|driving licen[cs]e|rijbewijs"
        r"|\b(?:id|identity|identiteits)[ -]?(?:card|kaart|bewijs))"
        r"(?i:[ -]?(?:number|nummer|no\.?|nr\.?|#))?(?: is)?:? ([A-Z]*\d[A-Z\d-]{5,})\b",
        "my passport number is NX4820KP7",
        "my passport is valid until 2031",
        lambda candidate: not re.fullmatch(r"\d{4}-\d\d-\d\d", candidate.value),
    ),
    *(_rule(*row) for row in _ROWS),
)
