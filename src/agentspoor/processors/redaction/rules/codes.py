"""PINs, one-time codes and recovery codes that the words beside them name."""

import re

from agentspoor.processors.redaction.match import SECRET
from agentspoor.processors.redaction.rules.rule import Candidate, Rule

_SIX_DIGITS = r"\d{3}[ -]?\d{3}"
_CODE = rf"(\d{{4,8}}|{_SIX_DIGITS})\b"
_AS_SENT = r"(?: (?:i|we|you|that|die|ik|u|je|from|for|in|uit|van|voor)(?: [a-z]+){1,4}? (?:is|was))"
_OTHER_CODE = re.compile(r"(?i)error|fout|status|\bexit|discount|korting|coupon|voucher|promo|zip|post")
_GOES_ON = re.compile(r"[.,-]\d| (?:lines|bytes|char|tokens|regels|tekens)")


def _is_a_one_time_code(candidate: Candidate) -> bool:
    return not (_OTHER_CODE.search(candidate.before(60)) or _GOES_ON.match(candidate.after(8)))


RULES = (
    Rule(
        "pin",
        SECRET,
        r"(?i)\b(?:pin(?: ?code| number)?|otp|puk(?:[ -]?code)?|passcode"
        r"|(?:verificatie|inlog|toegangs|beveiligings|eenmalige )code"
        r"|(?:verification|security|login|sign.in|access|2fa|mfa|sms|one.time|authenticat\w+)[ -]code"
        rf"{_AS_SENT}?)(?: is| was)?:? {_CODE}",
        "my PIN is 4821",
        "connect pin 12 to ground",
    ),
    Rule(
        "pin.of_a_thing",
        SECRET,
        r"(?i)\b(?:(?:door|gate|alarm|lock ?box|key ?safe|deur|kluis)[ -]?code"
        r"|code van (?:de|het) (?:deur|alarm|(?:sleutel)?kluis(?:je)?)"
        r"|pin(?: ?code)? (?:voicemail"
        r"|(?:for|of|van|voor) (?:my|your|the|mijn|je|uw|de|het)(?: [a-z]+){1,2}?))"
        r"(?: is:?|:) (\d{4,8})\b",
        "the door code is 4471",
        "the door code is 4 digits, and the pin for the relay is 12",
    ),
    Rule(
        "wifi_qr",
        SECRET,
        r"\bWIFI:(?:[A-Z]:[^;\n]*;)*P:([^;\n\x00]+);",
        "WIFI:T:WPA;S:Guests;P:swordfish;;",
        "WIFI:T:nopass;S:Guests;P:;;",
    ),
    Rule(
        "pin.before",
        SECRET,
        rf"\b{_CODE} is (?:your|uw|je) (?:\w+ )?"
        r"(?:(?:verification|login|security|one.time) code|(?:verificatie|inlog)code|OTP|PIN)",
        "482913 is your verification code",
        "482913 is your order number",
    ),
    Rule(
        "pin.unnamed",
        SECRET,
        # Six digits, as nearly all of them have. A word with a capital is the sender: "your WhatsApp code".
        r"\b(?:(?i:your|my|the|uw|je|jouw|mijn|de) (?:[A-Z]\w+[ -])?code(?::| is:?| was)"
        rf"|(?i:enter|type) (?:the )?code:?) ({_SIX_DIGITS})\b",
        "Your code is 482913",
        "Your booking code is 482913. I get an error, the code is 500121",
        _is_a_one_time_code,
    ),
    Rule(
        "pin.by_its_use",
        SECRET,
        rf"(?i)\bcode:? {_CODE} (?:to (?:(?:sign|log) ?in|verify)|om in te loggen)",
        "Use code 771204 to sign in",
        "Use code 771204 to save 10%",
    ),
    Rule(
        "wifi_code",
        SECRET,
        r"""(?:(?i:\bwi-?fi[ -]?(?:code|key|sleutel) is:?)|Key Content +:) ([^\s"'\x00]{7,}[^\s"'\x00.,])""",
        "de wifi-code is Zonnebloem88",
        "de wifi-code is gewijzigd",
        lambda candidate: candidate.before(3) == " : " or any(map(str.isdigit, candidate.value)),
    ),
    Rule(
        "recovery_code",
        SECRET,
        r"(?i)\b(?:(?:recovery|backup|licen[cs]e|product) key|(?:recovery|backup) code"
        r"|herstel(?:code|sleutel))(?: is:?|:) ([a-z\d]{4,}(?:-[a-z\d]{4,})+)",
        "the recovery code is a1b2-c3d4-e5f6",
        "the recovery code is single-purpose",
        lambda candidate: any(map(str.isdigit, candidate.value)),
    ),
)
