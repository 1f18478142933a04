"""A question stays open after "one moment" or "why?", and is asked anew by "please try again"."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Literal

from agentspoor.processors.cache import Memo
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
_LONGEST_PAUSE = 3  # messages, before a first answer

_TRY_AGAIN = (
    r"(?:try|enter|type|say|send|check)(?: \w+){0,2} again|once more|one more time|re-?(?:enter|type)"
    r"|repeat (?:it|that)|opnieuw|nogmaals|nog (?:een|één) keer|nog eens"
)
_asks_to_try_again = re.compile(rf"(?i)\b(?:{_TRY_AGAIN})\b").search
_refuses = re.compile(
    r"(?i)(?:n['\u2019]t|\bnot) (?:seem to |quite )?(?:match|work|correct|valid|right|catch)"
    r"|\b(?:incorrect|invalid|to confirm\?|confirm it|klopt niet|onjuist|niet (?:juist|correct|geldig))"
).search
# Of the agent, for some other value. "Why?" and "Where do I find it?" are the user's.
_asks_for_more = re.compile(
    r"(?i)\b(?:what|which|how|when|where|who|wat|welke?|hoe(?:veel)?|wanneer|waar|wie)\b"
    r"(?! (?:do|would|should|did) I\b| can I (?:find|get|see)| (?:vind|moet) ik| is (?:my|mijn)| one| for\b)"
    r"[^.?!]{0,200}\?|\b(?:enter|provide|give me|tell me|choose|select|share|geef|voer|vul|kies)\b"
).search
_holds_a_value = re.compile(rf"\d{{3}}|{HIDDEN}").search
_begins_with_a_number = re.compile(r"[^\s\d]{0,40}\d").match
_is_a_correction = re.compile(rf"\s*+{CORRECTION}").match

Kind = Literal["asks", "asks again", "refuses", "moves on", "answers", "waits"]


def open_question(earlier: Iterable[str], reply: str) -> str:
    """What a reply may still answer, if the message before it asks for nothing. `earlier` is last first."""
    if len(reply) > LONGEST_LATE_REPLY or (start := value_start(reply)) is None:
        return ""
    is_a_retry = bool(_is_a_correction(reply))
    for distance, message in enumerate(islice(earlier, LOOK_BACK)):
        kind = _kinds[message]
        if kind == "asks":
            return message if distance else ""
        if kind == "moves on":
            break
        if kind == "asks again" and not distance and types_asked_in(named := _as_a_request(message)):
            return named
        if kind in ("asks again", "refuses") and not distance:
            is_a_retry = True
        # Any word could pass for a password or a name.
        is_pending = kind == "waits" and distance < _LONGEST_PAUSE and _begins_with_a_number(reply, start)
        if not (is_a_retry or is_pending):
            break
    return ""


def _kind_of(message: str) -> Kind:
    end = message[-LONGEST_QUESTION:]
    if types := types_asked_in(end):
        return "moves on" if types == {KEPT} else "asks"
    if _asks_to_try_again(end):
        return "asks again"
    if _asks_for_more(end):
        return "moves on"
    return "refuses" if _refuses(end) else "answers" if _holds_a_value(end) else "waits"


def _as_a_request(message: str) -> str:
    """For "That PIN is wrong. Try again", which names its subject in another sentence."""
    return "What " + re.sub(r"[.?!]", ",", message[-LONGEST_QUESTION // 2 :])


_kinds = Memo(_kind_of, len, 2 * 2**20)
