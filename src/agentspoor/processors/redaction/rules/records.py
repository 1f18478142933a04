"""Numbers under which a hospital, an insurer or a phone company knows a person."""

import re

from agentspoor.processors.redaction.match import ACCOUNT
from agentspoor.processors.redaction.rules.rule import Rule

RECORD_NAMES = (
    "mrn|imei|imsi|iccid"
    "|(?:medical record|patient|medicare|medicaid|nhs|sim card|insurance|policy) (?:number|no)"
    "|(?:insurance(?: member)?|medicare|medicaid) id"
    "|(?:patienten|patient|simkaart|verzekerden?|polis)nummer"
)
RECORD_NUMBER = r"\d{3,4}(?: \d{3,4}){2,4}|[A-Z]{0,3}-?\d(?:-?[A-Z\d]){5,21}"

RULES = (
    Rule(
        "record",
        ACCOUNT,
        rf"\b(?i:{RECORD_NAMES})(?: is)?[ :#]+({RECORD_NUMBER})\b",
        "admitted under MRN 00482913",
        "patient number 12 is next, and the IMEI is 15 digits",
        lambda candidate: not re.fullmatch(r"\d{4}-\d\d-\d\d", candidate.value),
    ),
    Rule(
        "record.member",
        ACCOUNT,
        # As on a health insurer's card. A shop or a team has members too, but numbers them otherwise.
        r"\b(?i:(?:member|subscriber) (?:id|number))(?: is)?[ :#]+([A-Z]{1,3}\d{8,14})\b",
        "my member ID is XJH449201877",
        "member ID 4412, subscriber id sub_88120344",
    ),
)
