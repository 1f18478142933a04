"""Values, and rows as a table, in the terminal."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNWRAPPED = 1_000_000
_MOST_PADDING = 1000


def plain(value: object) -> Text:
    """A sender's text as text: no markup, and no escape sequence that the terminal would obey."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return Text(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], text))


def one_line(text: str, style: str = "") -> Text:
    """The same, and it cannot pass for further lines of the output."""
    return Text(plain(text).plain.replace("\n", "\\n"), style)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def iso_time(nanoseconds: int) -> str:
    return f"{datetime.fromtimestamp(nanoseconds / 1e9, UTC):%Y-%m-%dT%H:%M:%SZ}"


def print_rows(rows: Sequence[Mapping[str, object]], output: str) -> None:
    if output == "table":
        print_table(rows)
    else:
        for row in rows:
            print(json.dumps(row))


def print_table(rows: Sequence[Mapping[str, object]], width: int | None = None) -> None:
    """In a pipe, a row stays on its line unless `width` is given. A long value makes it tab-separated."""
    console = Console()
    if not console.is_terminal:
        console.width = width or _UNWRAPPED
    if not rows:
        console.print("(no rows)")
        return
    if console.width == _UNWRAPPED and any(
        len(plain(v)) > _MOST_PADDING for row in rows for v in row.values()
    ):
        for line in (rows[0], *(row.values() for row in rows)):
            print("\t".join(one_line(plain(value).plain).plain for value in line))
        return
    columns = (Column(plain(name), overflow="fold") for name in rows[0])
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*map(plain, row.values()))
    console.print(table)
