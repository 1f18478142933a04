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
)
