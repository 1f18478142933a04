"""What takes the place of a sensitive value."""

import hmac
import re
from functools import cache

from agentspoor.processors.cache import Memo
from agentspoor.processors.pseudonym_form import DIGEST_FORM, TYPE_FORM
from agentspoor.processors.redaction.folding import plain
from agentspoor.processors.redaction.match import KEPT, PERSON, SECRET, Action, Match
from agentspoor.processors.redaction.rules.births import normalize_date
from agentspoor.processors.redaction.rules.contact import phone_number
from agentspoor.processors.redaction.rules.rule import alphanumeric
from agentspoor.processors.redaction.rules.spelled import written_email
from agentspoor.processors.redaction.search import Pattern
from agentspoor.processors.redaction.settings import RedactSettings

# All that redaction itself writes.
TOKEN = (
    rf"\[(?:REDACTED|WITHHELD|DROPPED|{TYPE_FORM}:{DIGEST_FORM}|CUT \d+ characters"
    r"|FILE [\w.+/-]+ \d+ bytes sha256:[0-9a-f]+)\]"
)
is_token = re.compile(TOKEN).fullmatch
PSEUDONYM = re.compile(rf"\[({TYPE_FORM}):{DIGEST_FORM}\]")  # its group is the type

_CODES = frozenset({"ACCOUNT", "PHONE", "CARD", "IBAN", "BSN", "SSN", "NATIONAL_ID", "ADDRESS"})
_WORD = re.compile(r"[^\W_]+")
_SHOWN = 4
_SHORTEST_KEY = 24  # a shorter secret may be a password, which its end gives away


class Hider:
    def __init__(self, settings: RedactSettings, key: bytes) -> None:
        if not key:
            raise ValueError("the pseudonym key is empty: anyone could compute the pseudonyms")
        self._keyed = hmac.new(key, digestmod="sha256")
        self._pseudonyms = Memo(self._pseudonym, lambda at: len(at[1]), 4 << 20)
        self._regions = settings.regions
        self._actions: dict[str, Action] = {SECRET: "redact", **settings.types}
        # For each type, the allowed values as its pseudonyms read them.
        self._allowed = cache(lambda type: {self._normalize(type, value) for value in settings.allow})
        self._allowed_patterns = [Pattern(source, utf8=True) for source in settings.allow_patterns]
        self._allows_any = bool(settings.allow or self._allowed_patterns)

    def hide(
        self, text: str, start: int, end: int, type: str, rule: str, action: Action | None = None
    ) -> Match:
        """A value that may stay gets the type `KEPT`, which shields it from other rules."""
        value = text[start:end]
        action = action or self.action_for(type)
        is_masked = action == "mask" and _ends_a_mask(text, start, end)
        if action == "keep" or is_masked or (self._allows_any and self._is_allowed(type, value)):
            return Match(start, end, KEPT, rule, value)
        if action == "pseudonymize":
            replacement = self.pseudonym(type, value)
        else:
            replacement = (
                _mask(value, type) if action == "mask" else "[REDACTED]" if action == "redact" else ""
            )
        return Match(start, end, type, rule, replacement, action)

    def action_for(self, type: str) -> Action:
        return self._actions.get(type, "pseudonymize")

    def pseudonym(self, type: str, value: str) -> str:
        return self._pseudonyms[type, value]

    def _pseudonym(self, at: tuple[str, str]) -> str:
        type, value = at
        message = f"{type}:{self._normalize(type, value)}".encode(errors="surrogatepass")
        digest = self._keyed.copy()
        digest.update(message)
        return f"[{type}:{digest.hexdigest()[:16]}]"

    def _is_allowed(self, type: str, value: str) -> bool:
        return self._normalize(type, value) in self._allowed(type) or any(
            pattern.covers(value.encode(errors="replace")) for pattern in self._allowed_patterns
        )

    def _normalize(self, type: str, value: str) -> str:
        value = plain(value).casefold()
        if type == PERSON:  # so "Wit, Anne de" is "anne de wit"
            return " ".join(sorted(_WORD.findall(value)))
        if type == "EMAIL":
            return written_email(value)
        if type == "DOB":
            return normalize_date(value)
        if type == "PHONE" and (number := phone_number(value, self._regions)):
            return number[0]
        return alphanumeric(value) if type in _CODES else " ".join(value.split())


def _ends_a_mask(text: str, start: int, end: int) -> bool:
    """After a label or in a cell, a mask's stars are skipped as Markdown's, which would also follow it."""
    return end - start == _SHOWN and text.endswith("*", 0, start) and not text.startswith("*", end)


def _mask(value: str, type: str) -> str:
    shown = value[-_SHOWN:] if len(value) > (_SHORTEST_KEY - 1 if type == SECRET else _SHOWN) else ""
    return (shown if shown.isprintable() else "").rjust(len(value), "*")
