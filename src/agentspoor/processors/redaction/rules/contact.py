"""E-mail addresses, phone numbers and IP addresses."""

import ipaddress
import re
from functools import lru_cache

import phonenumbers

from agentspoor.processors.redaction.people import is_only_a_word
from agentspoor.processors.redaction.rules.rule import Candidate, Rule

_NOT_A_MAILBOX = re.compile(r"(?i)@\dx\.(?:png|jpe?g|gif|svg|webp)$|^git@|\.(?:service|socket|timer)$")
_URL_USER = re.compile(r"://[^\s/:]*:\S*\Z")
_DATE = re.compile(r"\d\d([./-])\d\d\1(?:19|20)\d\d\b|(?:19|20)\d\d-\d\d-\d\d\b")
_ENDS_IN_A_PHONE = re.compile(r"\+[\d ()./-]{8,}\Z")
_VERSION_CUE = re.compile(
    r"(?i)(?:\b(?:v|ver|versi[eo]n?|release|build|firmware|pkg|package|section)\W{0,4}|[=~<>]=|\w[/-])\Z"
)
_KERNEL_VERSION = re.compile(r"(?i)\b(?:kernel|linux)\W{1,4}[2-7]\.\Z")
_PHONE_CUE = (
    r"(?i:\b(?:(?:tele|cell)?phone|mobile?|cell|tel|telefoon|fax|whatsapp|(?:call|text|reach|bel) m[eij]+"
    r"|bereikbaar))"
)


def _drop_the_prefix_of_an_id(candidate: Candidate) -> None:
    """In `refund-anne@example.com-1` the dash after the address shows that dashes join an id's parts."""
    if goes_on := re.fullmatch(r"([_-])[A-Za-z0-9]", candidate.after(2)):
        for word in candidate.value.partition("@")[0].split(goes_on[1])[:-1]:
            if not is_only_a_word(word):
                break
            candidate.start += len(word) + 1


def _is_email(candidate: Candidate) -> bool:
    # Presidio's validator fetches a suffix list, and refuses company domains such as .internal.
    if candidate.before(3) == "://" and re.match(r"[\w-]{20,}@", candidate.value):
        return False  # a token
    _drop_the_prefix_of_an_id(candidate)
    user = _URL_USER.search(candidate.before(80))
    return not _NOT_A_MAILBOX.search(candidate.value) and not (user and "/" not in user[0][3:])


@lru_cache(maxsize=4096)
def phone_number(value: str, regions: tuple[str, ...]) -> tuple[str, bool] | None:
    """The number in E.164 and whether it is in use, or None if no region has numbers of that length."""
    possible = None
    # Only North America writes its numbers without a leading 0 or +.
    for region in sorted(regions, key=lambda region: (region == "US") == value.startswith("0")) or ["ZZ"]:
        try:
            number = phonenumbers.parse(value, region)
        except phonenumbers.NumberParseException:
            continue
        if phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE:
            e164 = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
            if phonenumbers.is_valid_number(number):
                return e164, True
            possible = possible or (e164, False)
    return possible


def _is_phone(candidate: Candidate, *, in_use: bool) -> bool:
    def valid(value: str) -> bool:
        number = phone_number(value, candidate.regions)
        return number is not None and (number[1] or not in_use)

    return candidate.shorten_until(valid)


def _is_international_phone(candidate: Candidate) -> bool:
    before = candidate.before(1)  # other scripts may put no space before a number
    is_inside_a_word = (
        before.isascii() and before.isalnum() and not _ENDS_IN_A_PHONE.search(candidate.before(40))
    )
    if is_inside_a_word or re.fullmatch(r"\+\d+\.\d\d?|\+ \d+", candidate.value):
        return False
    return _is_phone(candidate, in_use=True) or _is_phone(candidate, in_use=False)


def _is_national_phone(candidate: Candidate) -> bool:
    if _DATE.match(candidate.value) or candidate.is_another_number():
        return False
    return _is_phone(candidate, in_use=True)


def _is_ip(candidate: Candidate) -> bool:
    if candidate.continues_a_number() or re.match(r"\.\d", candidate.after(2)):
        return False
    try:
        address = ipaddress.ip_address(candidate.value)
    except ValueError:
        return False
    is_mask = address.version == 4 and address.is_reserved
    is_network = candidate.value.endswith(".0") and re.match(r"/(?:8|1\d|2[0-4])\b", candidate.after(4))
    if is_network or address.is_loopback or address.is_unspecified or address.is_multicast or is_mask:
        return False  # these point at nobody
    before = candidate.before(14)
    return not (_VERSION_CUE.search(before) or _KERNEL_VERSION.search(before + candidate.value[:2]))


RULES = (
    Rule(
        "email",
        "EMAIL",
        r"[\w\xaa](?:[\w\xaa.+-]|\b'\b)*@(?:[A-Za-z0-9\xaa-]+\.)+[A-Za-z\xaa]{2,}",
        "write to o'neil+shop@mail.corp.internal.",
        "install left-pad@1.3.0 and logo@2x.png",
        _is_email,
        may_begin_inside=False,
    ),
    Rule(
        "phone.international",
        "PHONE",
        r"(\+ ?[1-9](?:[ ./-]{0,2}\(?\d\)?){7,15})(?:\b|_|x\d)",
        "bel +31 (0)6 1234 5678",
        "2026-03-01T12:00:00+01:00 moved +1234567.89 or now + 31536000000",
        _is_international_phone,
    ),
    Rule(
        "phone.north_american",
        "PHONE",
        r"((?:\b(?:00)?1[ .-])?(?:\([2-9]\d\d\) ?\d{3}[ .-]?|\b[2-9]\d\d(?:-\d{3}-|\.\d{3}\.))\d{4})"
        r"(?:\b|_|x\d)",
        "it is (415) 555-0132",
        "order 212-555-0132 and item 4155550132",
        lambda candidate: not candidate.is_another_number(),
    ),
    Rule(
        "phone.north_american_spaced",
        "PHONE",
        r"\b(?:1 )?[2-9]\d\d [2-9]\d\d[ -]\d{4}\b",
        "try 415 555 0132",
        "sizes 128 256 512 1024",
        lambda candidate: not re.search(r"\d \Z", candidate.before(2)) and _is_national_phone(candidate),
        is_guess=True,
        region="US",
    ),
    Rule(
        "phone.national",
        "PHONE",
        r"((?:\(0\d{1,4}\) ?|\b0\d{1,4}(?: - |[ /-])?)\d\d(?:[ .-]?\d){4,9})(?:\b|_)",
        "ik ben bereikbaar op 06-12345678",
        "on 06-12-2024 10:30, invoice 0201234567",
        _is_national_phone,
        is_guess=True,
    ),
    Rule(
        "phone.announced",
        "PHONE",
        _PHONE_CUE + r"(?i:[ _-]?(?:number|nummer|nr|no)|\W{1,3}(?:is|at|on|op|me|back|terug))*\W{1,4}?"
        r"((?:\(\d{1,4}\) ?)?\d(?:[ .-]?\d){6,13})\b",
        "my phone number is 4155550132",
        "the phone costs 1299 and they call me on 2024-05-17 about Smartphone: 1801728040",
        lambda candidate: not _DATE.match(candidate.value),
    ),
    Rule(
        "ip.v4",
        "IP",
        r"\b(?:\d{1,3}\.){3}\d{1,3}\b",
        "login from http://203.0.113.7:443",
        "version 4.12.7.1, Chrome/120.0.0.0 on 127.0.0.1, mask 255.255.255.0",
        _is_ip,
        is_guess=True,
    ),
    Rule(
        "ip.v6",
        "IP",
        r"(?i)\b(?:[23][0-9a-f]{3}|f[cde][0-9a-f]{2})(?:::?[0-9a-f]{1,4}){1,7}\b"
        r"|\b[0-9a-f]{3,4}(?::[0-9a-f]{1,4}){7}\b",
        "from [2001:db8::8a2e:370:7334]:443",
        "at 2024:10:30 in std::face",
        _is_ip,
    ),
)
