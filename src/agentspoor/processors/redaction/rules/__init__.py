"""What is sensitive by its shape. A new kind of value is one more entry in one of these tables."""

from agentspoor.processors.redaction.rules import (
    addresses,
    births,
    codes,
    commands,
    configs,
    contact,
    finance,
    logins,
    national_ids,
    questions,
    records,
    secrets,
    spelled,
    travel_documents,
    user_ids,
)
from agentspoor.processors.redaction.rules.rule import Rule

# Where two rules find the same characters, the first wins.
RULES: tuple[Rule, ...] = (
    *secrets.RULES,
    *codes.RULES,
    *commands.RULES,
    *configs.RULES,
    *logins.RULES,
    *finance.RULES,
    *national_ids.RULES,
    *travel_documents.RULES,
    *records.RULES,
    *contact.RULES,
    *spelled.RULES,
    *addresses.RULES,
    *births.RULES,
    *user_ids.RULES,
    *questions.RULES,
)
