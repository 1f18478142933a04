"""Payment cards and bank accounts."""

import re

import phonenumbers
from stdnum import iban, luhn

from agentspoor.processors.redaction.match import ACCOUNT, SECRET
from agentspoor.processors.redaction.rules.rule import Candidate, Rule, alphanumeric, word

_ISSUED = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5\d|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12}|(?:35|6\d)\d{14,17}"
)
_UUID = re.compile(r"\w{8}(?:-\w{4}){3}-\w{12}")
_ID_PREFIX = re.compile(r"[A-Za-z]+[_-]\Z")
_NO_PAYMENT_CARD = re.compile(r"(?i)(?:gift|loyalty|member|sim|cadeau|klanten)[ -]?(?:card|kaart)")
_CARD_CUE = re.compile(r"(?i)card|kaart|cc|pan|visa|amex|mc|credit|debit|pay|num|nr|no")


def _passes_luhn(value: str) -> bool:
    digits = alphanumeric(value)
    return len(digits) >= 12 and luhn.is_valid(digits)


def _valid_card(value: str) -> bool:
    return bool(_ISSUED.fullmatch(alphanumeric(value))) and _passes_luhn(value)


def _is_card(candidate: Candidate) -> bool:
    if candidate.continues_a_number() or _UUID.match(candidate.text, candidate.start):
        return False
    prefix = _ID_PREFIX.search(candidate.before(12))
    if prefix and candidate.value.isdigit() and not _CARD_CUE.search(prefix[0]):
        return False  # such as chatcmpl-4111111111111111
    return candidate.shorten_until(_valid_card)


def _valid_iban(value: str) -> bool:
    compact = alphanumeric(value)
    return len(compact) >= 15 and iban.is_valid(compact, check_country=False)


def _is_iban(candidate: Candidate) -> bool:
    is_country = candidate.value[:2].upper() in phonenumbers.SUPPORTED_REGIONS
    is_hash = re.fullmatch(r"[0-9a-f]*[a-f][0-9a-f]*", candidate.value[4:])
    return is_country and not is_hash and candidate.shorten_until(_valid_iban)


RULES = (
    Rule(
        "card",
        "CARD",
        r"(?:^|[^0-9A-Za-z]|[g-zG-Z]{2}|card)([2-6]\d{3}(?:(?:[\s.+-]| - |  )?\d{3,6}){2,4})(?:\b|_)",
        "pay with 2223 0031 2200 3222 123",
        "at 1767225600124 ms, ratio 0.4111111111111111",
        _is_card,
    ),
    Rule(
        "card.announced",
        "CARD",
        r"(?i)(?:card|kaart|\bcc)(?: ?(?:number|nummer|no|nr))?(?: is)?[ :#]+(\d{4}(?:[ -]?\d){8,15})\b",
        "my card is 5018 0000 0009",
        "gift card 5018 0000 0001",
        lambda candidate: candidate.shorten_until(_passes_luhn),
    ),
    Rule(
        "card.mistyped",
        "CARD",
        r"(?i)(?:card|kaart)(?: ?(?:number|nummer|no|nr))?(?: is)?[ :#]+([2-6]\d{3}(?:[ -]?\d){11,12})\b",
        "my card number is 4111 1111 1111 1112",
        "gift card number 6035 1111 1111 1112",
        lambda candidate: not _NO_PAYMENT_CARD.search(candidate.before(30)),
    ),
    Rule(
        "account",
        ACCOUNT,
        r"(?i)\b(?:bank account(?: number)?|(?:account|acct?\.?|routing) (?:number|no\.?)|acct|routing|aba"
        r"|(?:bank)?rekening(?:nummer|nr\.?))"
        r"(?: is)?[ :#]+(\d(?:[ .-]?\d){6,16})\b",
        "mijn rekeningnummer is 417164300",
        "account number 12 was charged, routing 2024-05-17",
        lambda candidate: not re.match(r"\d{4}-\d\d-\d\d", candidate.value),
    ),
    Rule(
        "account.short",
        ACCOUNT,
        r"(?i)(?:\b(?:checking|savings|(?:routing|sort code)[a-z :#]*[\d-]+,?(?: and)?) (?:account|acct)"
        r"|\bspaarrekening)[ :#]+(\d{7,17})\b",
        "from savings account 483920174455",
        "in AWS account 483920174455",
    ),
    Rule(
        "account.sort_code",
        ACCOUNT,
        r"(?i)\bsort code(?: is)?[ :]+(\d\d[ -]?\d\d[ -]?\d\d)\b",
        "sort code 20-45-77",
        "a sort code is 6 digits",
    ),
    Rule(
        "card.security_code",
        SECRET,
        r"(?i)\b(?:cv[vc]2?|security code|beveiligingscode|(?:code|digits) on the back(?: of my card)?)"
        r"(?: code)?(?: is| are)?[ :]+(\d{3,4})\b",
        "the CVV is 123",
        "the CVV is on the back",
    ),
    Rule(
        "iban",
        "IBAN",
        word(
            r"[A-Za-z]{2} ?\d\d[ .-]?(?:[A-Za-z]{4}|[A-Z\d]\d{3})[ .-]?[A-Z\d]\d\d(?:[ .-]?[A-Za-z\d]){4,23}"
        ),
        "refund to nl91 abna 0417 1643 00 please",
        "parcel NL92ABNA0417164300",
        _is_iban,
    ),
    Rule(
        "iban.mistyped",
        "IBAN",
        r"(?i:\biban|rekening(?:nummer)?|account(?: number)?)(?: is)?[ :]+"
        r"([A-Za-z]{2}\d\d ?(?:[A-Za-z]{4}|\d{4})(?: ?\d){7,24})\b",
        "mijn iban is NL91 ABNA 0417 1643 01",
        "an IBAN is NL00 BANK and ten digits",
    ),
)
