"""Pairs each message with the one before it: a bare `4821` is a PIN if that is what was asked."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

from agentspoor.processors.cache import Memo
from agentspoor.processors.redaction import escapes
from agentspoor.processors.redaction.hiding import PSEUDONYM, Hider
from agentspoor.processors.redaction.lessons import Taught, no_bsn, taught_by_answer
from agentspoor.processors.redaction.match import KEPT
from agentspoor.processors.redaction.rules.questions import LONGEST_QUESTION, answers_to, value_start
from agentspoor.processors.redaction.scan import Scan

_USER_ROLES = frozenset({"user", "human", "customer", "HumanMessage", "user-prompt", "USER"})
_AGENT_ROLES = frozenset({"assistant", "ai", "model", "agent", "bot", "AIMessage", "response", "ASSISTANT"})

_LONGEST_MESSAGE = 600  # of one that holds a bare answer
_LONGEST_RECORD = 4000  # the same in JSON, with its ids and metadata
_BEFORE_WHAT_IS_SAID = (
    # It starts at the separator, which a search finds faster than a word.
    r"""[:=,](?:(?<=content=)|(?<=text=)|(?:(?<=content["']:)|(?<=text["']:)|(?<=message["']:)"""
    r"""|(?<=parts["']:))\s*+\[?\s*+"""
    r"""|(?:(?<=[\[(]["']user["'],)|(?<=[\[(]["']human["'],)|(?<=[\[(]["']assistant["'],)"""
    r"""|(?<=[\[(]["']ai["'],)) ?)"""
)
_SAYS = re.compile(rf"""{_BEFORE_WHAT_IS_SAID}(?:"(?!")|'(?!'))""")
_SAID = re.compile(_BEFORE_WHAT_IS_SAID + r"""(?:"((?>[^"\\]++|\\.)++)"|'((?>[^'\\]++|\\.)++)')""")
_NUMBERED = re.compile(r"(.*?)\.(\d{1,6})\.")

holds_a_message = re.compile(r"(?:^|[._])(?:content|text)$").search


def has_both_roles(strings: list[str]) -> bool:
    return not (_USER_ROLES.isdisjoint(strings) or _AGENT_ROLES.isdisjoint(strings))


def in_data(data: str, hider: Hider) -> list[tuple[int, Scan]]:
    """For a conversation anywhere in JSON or a repr: a part that holds what it teaches, if anything."""
    taught = _taught(pairwise([said[1] or said[2] for said in _SAID.finditer(data)]), hider, is_escaped=True)
    return [(0, Scan("", "", b"", taught=frozenset(taught)))] if taught else []


def in_messages(messages: Iterable[str], hider: Hider) -> set[Taught]:
    """For the elements of a history, each in JSON."""
    return _taught(pairwise(messages), hider)


def remembered(hider: Hider) -> Memo[tuple[str, str], set[Taught]]:
    """What each pair of messages teaches. Every later span repeats the pair."""
    return Memo(lambda pair: _taught([pair], hider), lambda pair: len(pair[0]) + len(pair[1]), 4 << 20)


def in_attributes(messages: list[tuple[str, str]], known: Memo[tuple[str, str], set[Taught]]) -> set[Taught]:
    """For the keys and texts of a flattened history, of events, or of a list of maps."""
    return set().union(*map(known.__getitem__, _neighbours(messages)))


def _neighbours(messages: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    positions = [_position(key) for key, _ in messages]
    texts = [text for _, text in messages]
    numbered = dict(zip(positions, texts, strict=True))  # attributes come in any order
    for index, (position, text) in enumerate(zip(positions, texts, strict=True)):
        if len(text) <= _LONGEST_MESSAGE:
            if position:
                yield numbered.get((position[0], position[1] - 1), ""), text
            elif index:
                yield texts[index - 1], text


@lru_cache(maxsize=4096)
def _position(key: str) -> tuple[str, int] | None:
    found = _NUMBERED.match(key)
    return (found[1], int(found[2])) if found else None


def _taught(pairs: Iterable[tuple[str, str]], hider: Hider, *, is_escaped: bool = False) -> set[Taught]:
    taught: set[Taught] = set()
    for question, reply in pairs:
        is_data = reply[:1] == "{" or (reply[:1] == "[" and not PSEUDONYM.match(reply))
        if len(reply) > (_LONGEST_RECORD if is_data and not is_escaped else _LONGEST_MESSAGE):
            continue
        if is_data:
            is_users = '"user"' in reply or '"role"' not in reply or '"human"' in reply
            says = _SAYS.search(reply) if is_users else None
            said = _SAID.match(reply, says.start()) if says and value_start(reply, says.end()) else None
            if said is None or len(said[0]) > _LONGEST_MESSAGE:
                continue
            reply = said[1] or said[2]
            if len(question) > LONGEST_QUESTION and (asked := _SAID.findall(question)):
                question = " ".join(map("".join, asked))  # or metadata may fill the end that is read
        if (is_data or is_escaped) and "\\" in reply:
            reply = escapes.unescape(reply, escapes.BACKSLASH)
        for start, end, type in answers_to(question, reply):
            if type == KEPT:
                taught |= no_bsn(reply[start:end])
            elif (match := hider.hide(reply, start, end, type, "field.answer")).type != KEPT:
                taught |= taught_by_answer(reply, match)
    return taught
