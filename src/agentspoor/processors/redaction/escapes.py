"""Undoes one layer of escapes, and maps what was found there back to the escaped text."""

import html
import re
from collections.abc import Callable, Sequence
from urllib.parse import unquote

import msgspec

from agentspoor.processors.redaction.match import Match

BACKSLASH = re.compile(
    r"""\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}"""
    r"""|["'\\/bfnrt])"""
)
WEB = re.compile(
    r"%(?:[2-7][0-9a-fA-F]|0[9aAdD]|[cCdD][0-9a-fA-F]%[89abAB][0-9a-fA-F]"
    r"|[eE][0-9a-fA-F](?:%[89abAB][0-9a-fA-F]){2})|&(?:#[0-9]{2,5}|#x[0-9a-fA-F]{2,4}|quot|apos|amp|nbsp);"
)
_LONG_OR_ODD = re.compile(r"\\[ux\\]")
_read_json = msgspec.json.Decoder(str).decode
_SHORT = {f"\\{letter}": meaning for letter, meaning in zip("\"'\\/bfnrt", "\"'\\/\b\f\n\r\t", strict=True)}


def _character(escape: re.Match[str]) -> str:
    """Always one character, on which `in_escaped` relies."""
    text = escape[0]
    if text in _SHORT:
        return _SHORT[text]
    if text[0] == "%":
        return unquote(text)[0]
    if text[0] == "&":
        return html.unescape(text)[:1] or " "
    if len(text) == 12:
        return bytes.fromhex(text[2:6] + text[8:]).decode("utf-16-be")
    return chr(int(text[2:], 16))


def unescape(text: str, escapes: re.Pattern[str]) -> str:
    if escapes is BACKSLASH:
        try:  # JSON's own reader is faster, where it applies
            return _read_json(f'"{text}"')
        except ValueError:
            pass
    return escapes.sub(_character, text)


def without_backslashes(text: str) -> str:
    return unescape(text, BACKSLASH) if "\\" in text else text


def in_escaped(matches: Sequence[Match], text: str, inner: str, escapes: re.Pattern[str]) -> list[Match]:
    """Disjoint matches in `inner`, which is `unescape(text)`, as matches in `text`."""
    all_short = (
        escapes is BACKSLASH and not _LONG_OR_ODD.search(text) and len(text) - len(inner) == text.count("\\")
    )
    if all_short:
        return _by_counting(matches, text)
    locate = _by_stepping(text, escapes)
    located = [match.at(locate(match.start), locate(match.end)) for match in matches]
    # A mask that is already in place would only lose the escapes of what it shows.
    return [
        outer
        for match, outer in zip(matches, located, strict=True)
        if match.replacement != inner[match.start : match.end]
        or match.replacement == text[outer.start : outer.end]
    ]


def _by_counting(matches: Sequence[Match], text: str) -> list[Match]:
    """For the usual text, in which each backslash stands before the character that it escapes."""
    located = []
    count = text.count
    end = passed = 0
    for match in matches:
        start, step = end, match.start - passed
        while step:
            start, step = start + step, count("\\", start, start + step)
        passed = match.end
        end, step = start, passed - match.start
        while step:
            end, step = end + step, count("\\", end, end + step)
        located.append(Match(start, end, match.type, match.rule, match.replacement, match.action))
    return located


def _by_stepping(text: str, escapes: re.Pattern[str]) -> Callable[[int], int]:
    remaining = escapes.finditer(text)
    escape = next(remaining, None)
    shift = 0

    def locate(position: int) -> int:
        nonlocal escape, shift
        while escape and escape.start() < position + shift:
            shift += len(escape[0]) - 1
            escape = next(remaining, None)
        return position + shift

    return locate
