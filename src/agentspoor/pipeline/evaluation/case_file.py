"""Reads cases as people save them: JSON Lines, pretty-printed, or in an array. Errors name the line."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import inspect

from agentspoor.pipeline.config_file import line_of
from agentspoor.pipeline.errors import UserError
from agentspoor.processors.evaluation.cases import Case
from agentspoor.processors.finding_rules import FINDING_RULES
from agentspoor.processors.tasks.names import matches

_BETWEEN = re.compile(r"[\s\ufeff\[\],]*")
_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")
_UNKNOWN = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
_HINTS = {
    "“”": "use straight quotes",
    "`": "remove the Markdown fence",
    "'": "JSON has double quotes",
    "/#": "JSON has no comments: use the key note",
    "\xa0": "there is a no-break space in place of a space",
    "}]": "is there a comma too many?",
}
_MOST_PROBLEMS = 20


class _Repeated(ValueError):
    pass


def read_cases(path: Path) -> list[Case]:
    """`-` is standard input. A case without an id is named after its line."""
    cases: dict[str, Case] = {}
    problems = []
    for line, source, data in read_documents(path):
        try:
            case = msgspec.convert(data, Case, strict=False)
        except msgspec.ValidationError as error:
            location, problem = _explained(str(error))
            problems.append(f"{path}, line {line + _lines_before(source, location)}: {problem}")
            continue
        for pattern in case.expect.allowed_findings:
            if not any(matches(rule, [pattern]) for rule in FINDING_RULES):
                nearest = get_close_matches(pattern.lower(), FINDING_RULES, n=1, cutoff=0)[0]
                at = line + _lines_before(source, ["expect", "allowed_findings"])
                problems.append(
                    f"{path}, line {at}: unknown rule {pattern!r}; the nearest known rule is {nearest}"
                )
        case.id = case.id or f"line-{line}"
        if cases.setdefault(case.id, case) is not case:
            problems.append(f"{path}, line {line}: an earlier case has the id {case.id!r} too")
    if problems or not cases:
        raise UserError("\n".join(problems[:_MOST_PROBLEMS]) or f"{path} holds no case")
    return list(cases.values())


def read_documents(path: Path) -> Iterator[tuple[int, str, Any]]:
    """The line, text and value of each."""
    try:
        text = (sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()).decode("utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    text = re.sub(r"\r\n?", "\n", text)
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_constant=int)  # NaN is refused
    line, counted, end = 1, 0, 0
    while (between := _BETWEEN.match(text, end)) and (start := between.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            data, end = decoder.raw_decode(text, start)
            msgspec.json.encode(data)
        except json.JSONDecodeError as error:
            if error.msg.startswith("Illegal trailing comma"):  # from Python 3.13 on, it points at the comma
                error = json.JSONDecodeError(error.msg, text, len(text) - len(text[error.pos + 1 :].lstrip()))
            at = text[error.pos : error.pos + 1]
            hint = next((f" ({hint})" for marks, hint in _HINTS.items() if at and at in marks), "")
            begins = f", in the case that begins on line {line}" if error.lineno != line else ""
            place = f"line {error.lineno}, column {error.colno}{begins}"
            raise UserError(f"{path}, {place}: not JSON: {error.msg}{hint}") from None
        except _Repeated as error:
            raise UserError(f"{path}, line {line}: this case sets {error} twice in one object") from None
        except (RecursionError, ValueError):
            problem = "this case is nested too deeply, or has a number or an escape that is not valid"
            raise UserError(f"{path}, line {line}: {problem}") from None
        yield line, text[start:end], data


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = {}
    for key, value in pairs:
        if key in members:
            raise _Repeated(repr(key))
        members[key] = value
    return members


def _explained(message: str) -> tuple[list[str | int], str]:
    problem, _, path = message.partition(" - at `$")
    location: list[str | int] = [key or int(index) for key, index in _STEP.findall(path)]
    where = path.strip("`.")
    if unknown := _UNKNOWN.fullmatch(problem):
        nearest = get_close_matches(unknown[1].lower(), _keys_at(location), n=1, cutoff=0)[0]
        if not location and unknown[1] in _keys_at(["expect"]):
            nearest = f"expect.{unknown[1]}"
        problem = f"unknown key {unknown[1]!r}{where and f' in {where}'}; the nearest known key is {nearest}"
        return [*location, unknown[1]], problem
    if problem.startswith("Invalid enum value"):
        literals = (kind for kind in _kinds_at(location) if isinstance(kind, inspect.LiteralType))
        problem = f"write one of {', '.join(map(str, next(literals).values))}"
    return location, f"{where or 'a case'}: {problem.replace('`', '')}"


def _keys_at(location: Sequence[str | int]) -> list[str]:
    structs = (kind for kind in _kinds_at(location) if isinstance(kind, inspect.StructType))
    return [field.name for struct in structs for field in struct.fields]


def _kinds_at(location: Sequence[str | int]) -> list[inspect.Type]:
    kinds = [inspect.type_info(Case)]
    for step in location:
        inner = [kind.item_type for kind in kinds if isinstance(kind, inspect.ListType)]
        if isinstance(step, str):
            structs = (kind for kind in kinds if isinstance(kind, inspect.StructType))
            inner = [field.type for struct in structs for field in struct.fields if field.name == step]
        kinds = [k for kind in inner for k in (kind.types if isinstance(kind, inspect.UnionType) else [kind])]
    return kinds


def _lines_before(source: str, location: Sequence[str | int]) -> int:
    """YAML's parser keeps positions, and reads JSON once its tabs and unusual characters are gone."""
    if "\n" in source:
        with suppress(yaml.YAMLError, RecursionError):
            return line_of(yaml.compose(re.sub(r"[^\n -~]", " ", source), yaml.SafeLoader), location) - 1
    return 0
