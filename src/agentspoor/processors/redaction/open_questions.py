"""A question stays open after "one moment" or "why?", and is asked anew by "please try again"."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Literal

from agentspoor.processors.cache import Memo
from agentspoor.processors.redaction import people
from agentspoor.processors.redaction.match import KEPT
from agentspoor.processors.redaction.rules.questions import (
    CORRECTION,
    HIDDEN,
    LONGEST_QUESTION,
    types_asked_in,
    value_start,
)

LOOK_BACK = 12  # messages: each try has an answer, a tool's result and the next request
LONGEST_LATE_REPLY = 100  # characters
_LONGEST_PAUSE = 4  # messages, before a first answer
_LONGEST_TRY = 3  # an answer, and what is said while it is checked

_TRY_AGAIN = (
    r"(?:try|enter|type|say|send|check)(?: \w+){0,2} again|once more|one more time|re-?(?:enter|type)"
    r"|repeat (?:it|that)|opnieuw|nogmaals|nog (?:een|één) keer|nog eens"
)
_asks_to_try_again = re.compile(rf"(?i)\b(?:{_TRY_AGAIN})\b").search
_refuses = re.compile(
    r"(?i)(?:n['\u2019]t|\bnot) (?:seem to |quite )?(?:match|work|correct|valid|right|catch|the one)"
    r"|\b(?:incorrect|invalid|expired|verlopen|to confirm\?|confirm it"
    r"|klopt niet|onjuist|niet (?:juist|correct|geldig))"
).search
_accepts = re.compile(
    r"(?i)(?<!not )(?<!n't )(?<!niet )\b(?:verified|(?:logged|signed) in|is correct|geverifieerd|ingelogd)\b"
).search
_names_something_else = re.compile(
    r"(?i)\b(?:order|invoice|coupon|voucher|payment|slot|bestelling|factuur|kortingscode|betaling)\b"
).search
# Of the agent, for some other value. "Why?" and "Where do I find it?" are the user's.
_asks_for_more = re.compile(
    r"(?i)\b(?:what|which|how|when|where|who|wat|welke?|hoe(?:veel)?|wanneer|waar|wie)\b"
    r"(?! (?:do|would|should|did) I\b| can I (?:find|get|see)| (?:vind|moet) ik| is (?:my|mijn)| one| for\b)"
    r"[^.?!]{0,200}\?|\b(?:enter|provide|give me|tell me|choose|select|share|geef|voer|vul|kies)\b"
).search
_holds_a_value = re.compile(rf"\d{{3}}|{HIDDEN}").search
_FIRST_WORD = re.compile(r"[^\s,.!]++")
_is_a_correction = re.compile(rf"\s*+{CORRECTION}").match

Kind = Literal["asks", "asks again", "refuses", "moves on", "answers", "waits", "data"]


def open_question(earlier: Iterable[str], reply: str) -> str:
    """What a reply may still answer, if the message before it asks for nothing. `earlier` is last first."""
    if len(reply) > LONGEST_LATE_REPLY or (start := value_start(reply)) is None:
        return ""
    is_a_retry, gap = bool(_is_a_correction(reply)), 0
    for distance, message in enumerate(islice(earlier, LOOK_BACK)):
        kind = _kinds[message]
        if kind == "asks":
            return message if distance and (is_a_retry or _stands_out(reply, start)) else ""
        if kind == "asks again" and not distance and types_asked_in(named := _as_a_request(message)):
            return named
        if kind in ("asks again", "refuses") and (is_a_retry or not distance):
            is_a_retry, gap = True, 0
            continue
        gap += kind != "data"
        goes_on = gap <= _LONGEST_TRY if is_a_retry else kind == "waits" and gap <= _LONGEST_PAUSE
        if kind == "moves on" or not goes_on:
            break
    return ""


def _stands_out(reply: str, start: int) -> bool:
    """Any word could pass for a password or a name."""
    word = _FIRST_WORD.match(reply, start)
    return bool(word and not (word[0].isalpha() and people.is_also_a_word(word[0])))


def _kind_of(message: str) -> Kind:
    end = message[-LONGEST_QUESTION:]
    if types := types_asked_in(end):
        return "moves on" if types == {KEPT} else "asks"
    if message.startswith(("{", "[{")):
        return "data"
    if _asks_to_try_again(end):
        is_about_it = types_asked_in(_as_a_request(end)) - {KEPT} or not _names_something_else(end)
        return "asks again" if is_about_it else "moves on"
    if _asks_for_more(end):
        return "moves on"
    if _refuses(end):
        return "moves on" if _names_something_else(end) else "refuses"
    return "moves on" if _accepts(end) else "answers" if _holds_a_value(end) else "waits"


def _as_a_request(message: str) -> str:
    """For "That PIN is wrong. Try again", which names its subject in another sentence."""
    return "What " + re.sub(r"[.?!]", ",", message[-LONGEST_QUESTION // 2 :])


_kinds = Memo(_kind_of, len, 2 * 2**20)
