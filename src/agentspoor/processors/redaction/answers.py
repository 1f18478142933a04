"""Pairs each message with the one before it: a bare `4821` is a PIN if that is what was asked."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from agentspoor.processors.cache import Memo
from agentspoor.processors.model import LOG_BODY
from agentspoor.processors.redaction.escapes import without_backslashes
from agentspoor.processors.redaction.hiding import PSEUDONYM, Hider
from agentspoor.processors.redaction.lessons import Taught, no_bsn, taught_by_answer
from agentspoor.processors.redaction.match import KEPT
from agentspoor.processors.redaction.open_questions import LONGEST_LATE_REPLY, LOOK_BACK, open_question
from agentspoor.processors.redaction.rules.questions import LONGEST_QUESTION, answers_to, value_start
from agentspoor.processors.redaction.scan import Scan

_USER_ROLES = frozenset({"user", "human", "customer", "HumanMessage", "user-prompt", "USER"})
_AGENT_ROLES = frozenset({"assistant", "ai", "model", "agent", "bot", "AIMessage", "response", "ASSISTANT"})

_LONGEST_MESSAGE = 600  # of one that holds a bare answer
_LONGEST_VALUE, _SHORT_RECORD = 60, 200  # the same from a tool or an agent, and with its ids
_MOST_METADATA = 4000  # characters before what a message says
_MOST_SILENT = 3  # messages without text between a question and its answer
_BEFORE_WHAT_IS_SAID = (
    # It starts at the separator, which a search finds faster than a word.
    r"""(?::(?<=["']:)(?:(?<=content..)|(?<=text..)|(?<=message..)|(?<=parts..))\s*+\[?\s*+"""
    r"""|=(?:(?<=content=)|(?<=text=))\s*+\[?\s*+"""
    r"""|,(?<=[rnti]["'],)(?:(?<=[\[(]["']user..)|(?<=[\[(]["']human..)|(?<=[\[(]["']assistant..)"""
    r"""|(?<=[\[(]["']ai..)) ?)"""
)
says_something = re.compile(rf"""{_BEFORE_WHAT_IS_SAID}(?:"(?!")|'(?!'))""").search
_SAID = re.compile(_BEFORE_WHAT_IS_SAID + r"""(?:"((?>[^"\\]++|\\.)++)"|'((?>[^'\\]++|\\.)++)')""")
_role_in = re.compile(r'"role": ?"(\w+)"').search
_NUMBERED = re.compile(r"(.*?)\.(\d{1,6})\.")

REPR_OF_A_MESSAGE = "content='"  # as LangChain prints one, without its role
holds_a_message = re.compile(rf"(?:^|[._])(?:content|text)$|^{re.escape(LOG_BODY)}$").search


def has_both_roles(strings: list[str]) -> bool:
    return not (_USER_ROLES.isdisjoint(strings) or _AGENT_ROLES.isdisjoint(strings))


def in_data(data: str, hider: Hider) -> list[tuple[int, Scan]]:
    """For a conversation anywhere in JSON or a repr: a part that holds what it teaches, if anything."""
    texts = [said[1] or said[2] for said in _SAID.finditer(data)]
    taught = _taught(_neighbours([("", text) for text in texts]), hider, is_escaped=True)
    return [(0, Scan("", "", b"", taught=frozenset(taught)))] if taught else []


def in_messages(
    new: Sequence[str], first: int, message_at: Callable[[int], str], hider: Hider
) -> set[Taught]:
    """For the elements of a history, each in JSON, from the number `first` on."""
    taught: set[Taught] = set()
    for number, message in enumerate(new, first):
        role = _role_in(message, 0, _MOST_METADATA)
        is_users = role is None or role[1] in _USER_ROLES
        if reply := _possible_answer(message, is_users):
            earlier = range(number)[::-1]
            for question in _questions(map(message_at, earlier[:_MOST_SILENT])):
                taught.update(_answered(question, reply, hider))
            if is_users and (question := _still_open(map(message_at, earlier[: 2 * LOOK_BACK]), reply)):
                taught.update(_answered(question, reply, hider))
    return taught


def _possible_answer(message: str, is_users: bool) -> str:
    """A user may go on after the value. A tool or an agent says a lot, so there it must be about all."""
    says = says_something(message, 0, _MOST_METADATA) if is_users or len(message) < _SHORT_RECORD else None
    if says is None or message.startswith(("{", "[{"), says.end()):
        return ""
    longest = _LONGEST_MESSAGE if is_users else _LONGEST_VALUE
    said = _SAID.match(message, says.start(), says.end() + longest + 1)
    return without_backslashes(said[1] or said[2]) if said and value_start(message, says.end()) else ""


def remembered(hider: Hider) -> Memo[tuple[str, str], set[Taught]]:
    """What each pair of messages teaches. Every later span repeats the pair."""
    return Memo(lambda pair: _taught([pair], hider), lambda pair: len(pair[0]) + len(pair[1]), 4 << 20)


def in_turn(earlier: Sequence[str], reply: str, known: Memo[tuple[str, str], set[Taught]]) -> set[Taught]:
    """For a reply to messages that are not beside it, last first."""
    if len(reply) > _LONGEST_MESSAGE or (value := _values[reply]) is None:
        return set()
    taught = known[earlier[0], reply]
    if value and (question := _still_open(earlier, value)):
        return taught | known[question, reply]
    return taught


def in_attributes(messages: list[tuple[str, str]], known: Memo[tuple[str, str], set[Taught]]) -> set[Taught]:
    """For the keys and texts of a flattened history, of events, or of a list of maps."""
    return set().union(*map(known.__getitem__, _neighbours(messages)))


def _neighbours(messages: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    positions = [_position(key) for key, _ in messages]
    texts = [text for _, text in messages]
    numbered = dict(zip(positions, texts, strict=True))  # attributes come in any order

    def before(index: int) -> Iterator[str]:
        if position := positions[index]:
            numbers = range(position[1])[: -2 * LOOK_BACK : -1]
            return (numbered.get((position[0], number), "") for number in numbers)
        return reversed(texts[max(0, index - LOOK_BACK) : index])

    for index, text in enumerate(texts):
        # A tool's result follows a message without text, and so answers nothing.
        could_answer = len(text) <= _LONGEST_MESSAGE and (value := _values[text]) is not None
        if could_answer and (last := next(before(index), "")):
            yield last, text
            if value and (question := _still_open(before(index), value)):
                yield question, text


def _still_open(last_first: Iterable[str], reply: str) -> str:
    return open_question(filter(None, map(_text_of, last_first)), reply)


def _text_of(message: str) -> str:
    if not message.startswith(("{", "[{")):
        return message
    return without_backslashes(_all_said_in(message[:_MOST_METADATA]))


def _all_said_in(message: str) -> str:
    return " ".join(map("".join, _SAID.findall(message)))


def _as_a_value(reply: str) -> str | None:
    """What it says, if that is short enough to answer an open question. None if it can answer none at all."""
    text = _text_of(reply)
    if value_start(text) is None:
        return "" if reply.startswith(("{", "[")) else None
    return text if len(text) <= LONGEST_LATE_REPLY else ""


_values = Memo(_as_a_value, len, 2 * 2**20)


@lru_cache(maxsize=4096)
def _position(key: str) -> tuple[str, int] | None:
    found = _NUMBERED.match(key)
    return (found[1], int(found[2])) if found else None


def _taught(pairs: Iterable[tuple[str, str]], hider: Hider, *, is_escaped: bool = False) -> set[Taught]:
    taught: set[Taught] = set()
    for question, reply in pairs:
        if len(reply) > _LONGEST_MESSAGE:
            continue
        if reply[:1] == "{" or (reply[:1] == "[" and not PSEUDONYM.match(reply)):
            taught |= in_messages([reply], 1, [question].__getitem__, hider)
        else:
            taught.update(_answered(question, without_backslashes(reply) if is_escaped else reply, hider))
    return taught


def _questions(last_first: Iterable[str]) -> Iterator[str]:
    """Back to the last message that says something. One that does not may ask through a tool."""
    for message in last_first:
        yield message
        if len(message) > LONGEST_QUESTION and (said := _all_said_in(message)):
            yield said  # metadata may fill the end that is read
        if says_something(message):
            return


def _answered(question: str, reply: str, hider: Hider) -> Iterator[Taught]:
    for start, end, type in answers_to(question, reply):
        if type == KEPT:
            yield from no_bsn(reply[start:end])
        elif (match := hider.hide(reply, start, end, type, "field.answer")).type != KEPT:
            yield from taught_by_answer(reply, match)
