"""Values whose key is not right before them: the cells of tables, pairs, and a command's arguments."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec import Struct


class Cell(Struct, gc=False):
    start: int
    end: int
    text: str
    is_quoted: bool


Keyed = Iterator[tuple[str, Cell]]

# RE2: the end of a CSV header, a line of a Markdown table, SQL's list of columns, or a SQL client's lines.
IN_PROSE = (
    r'\w"?[,;\t]"?[A-Za-z][\w ]*"?\r?\n|\w_\w+(?:, \w+)+\r?\n|--:? ?\||\|\r?\n\||\w\)(?:=| (?i:values) ?)\('
    r"|--\+-|-\[ RECORD |\n--+ +--|\n\(\d+ rows?\)|\xa4\xa4\r?\n\xa4 "
    r"|[a-z]\r?\n\d+  |[A-Z]  +[A-Z]+\r?\n"  # pandas, and command-line tools
)

_STRING = r""""((?>[^"\\]++|\\.)*+)"?|'((?>[^'\\]++|\\.)*+)'?"""
_DATA_TOKEN = re.compile(
    rf"{_STRING}|(-?\d[\d.eE+-]*+|null|None|[tT]rue|[fF]alse)|[\[\](){{}}]|\w++", re.DOTALL
)
_HEADER_KEYS = frozenset({"columns", "cols", "column_names", "columnNames", "header", "headers", "fields"})
_SECRET_FLAG = r"--(?:[a-z]+-)?(?:password|passwd|token|key|secret)"
_AFTER_FLAG = re.compile(rf"""{_SECRET_FLAG}["'],\s*+(?:{_STRING})""")
_is_secret_flag = re.compile(_SECRET_FLAG).fullmatch
_is_a_column = re.compile(r"[^\W\d][\w .()#-]{0,40}|").fullmatch
_is_header = re.compile(
    r"(?i)(?:proxy-)?authorization|(?:set-)?cookie|host|accept|password|\w+(?:-\w+)+"
).fullmatch
# No person's name, date or key is one of these, so that redaction does not change the answer.
_is_known_header = re.compile(
    r"(?i)authorization|cookie|host|accept|password|(?:x|accept|access|api|cache|content|if|keep|last|proxy"
    r"|sec|set|strict|transfer|user|www)(?:-[a-z]+)+"
).fullmatch
_LINE = re.compile(r"[^\r\n]+")
_DELIMITER = re.compile(r"[|\t;,]")
_CELLS = {
    delimiter: re.compile(
        rf"""(?:^|[{delimiter}])[ *`]*+(?:"((?>[^"]|"")*+)"|'([^']*+)'|([^{delimiter}]*+))"""
    )
    for delimiter in "|\t;,"
}
_SQL = re.compile(
    r"""\(([\w, "`]{1,600}+)\)(?:=| (?i:values) ?)(?:\([?%][^\]]{0,600}+\]\s\[parameters: )?"""
    r"(?=\()"
)
# In folded text, every character that draws a box is \xa4.
_BOXED_LINE = re.compile(r"(?m)^\xa4 .* \xa4\r?$")
_BOX_EDGE = re.compile(r"(?<![^ ])\xa4(?![^ \r])")
_BAR_IN_A_CELL = re.compile(r"(?<=\S)\|(?=\S)|(?<=\\)\|")
_is_a_ruler = re.compile(r" *+(?:[+-][+=-]{2,}+|\xa4{3,}+) *+").fullmatch
_has_a_row_next = re.compile(r"\r?\n[^\n|]*+\|").match
# A header over a ruler: psql's for one column, or one with a stretch of dashes for each column.
_ONE_COLUMN = re.compile(r"(?m)^ ++(\w++) *+\r?\n-{3,}+\r?\n((?> [^\n]*+\n)++)(?=\(\d+ rows?\))")
_ALIGNED = re.compile(r"(?m)^( *+\w[^\n]*+)\n-{2,}+(?> ++-{2,}+)++ *+\r?\n((?>(?!--)[^\r\n]++\r?\n?)++)")
# Without a ruler: as pandas aligns to the right after its index, or kubectl to the left under capitals.
_DATA_FRAME = re.compile(r"(?m)^((?> ++[A-Za-z_]\w*+)++)\r?\n((?>\d++  [^\n]*+\n?)++)")
_CAPITALS = r"[A-Z][A-Z_-]*+(?> [A-Z]++)?+"
_LISTING = re.compile(rf"(?m)^({_CAPITALS}(?>  ++{_CAPITALS})++)\r?\n((?>[^\n]*?\S  [^\n]*+\n?)++)")
_ALIGNED_CELL = re.compile(r"\S++(?> \S++)*+")
_LONGEST_ROW = 2000
_SQL_ROW = re.compile(r"(?:,\s*+)?\(((?>'[^']*+'|[^()']++)++)\)")

has_rows = re.compile(r"[\[(]\s*+[\[(](?!\s*+\{)").search


def keys_in_list(values: Sequence[object]) -> dict[int, str]:
    """For an attribute's array: which elements the one before them names."""
    if len(values) == 2 and isinstance(values[0], str) and _is_header(values[0]):
        return {1: values[0]}
    flags = (index for index, value in enumerate(values) if isinstance(value, str) and _is_secret_flag(value))
    return {index + 1: "password" for index in flags}


def in_data(data: str) -> Keyed:
    """For JSON and reprs. A cell is without its quotes, and still escaped."""
    for flag in _AFTER_FLAG.finditer(data):
        yield "password", _cell(flag)
    named: list[str] = []
    tables = []
    # For each open bracket: the key before it, its values, and the lists of values in it.
    stack: list[tuple[str, list[Cell], list[list[Cell]]]] = [("", [], [])]

    def close(bracket: str) -> None:
        nonlocal named
        key, cells, rows = stack.pop()
        if bracket == "}":
            # A column may be described: {"name": "dob", "type": "date"}.
            cells = [cell for before, cell in pairwise(cells) if before.text == "name"][:1]
            stack[-1][1].extend(cells if stack[-1][0] in _HEADER_KEYS else [Cell(0, 0, "", False)])
        elif rows:
            tables.append((key, named, rows))
        elif key in _HEADER_KEYS:
            secrets = {n + 1 for n, cell in enumerate(cells) if _is_secret_flag(cell.text)}  # to be hidden
            named = ["" if index in secrets else cell.text for index, cell in enumerate(cells)]
        elif cells:
            stack[-1][2].append(cells)

    for token in _DATA_TOKEN.finditer(data):
        cells = stack[-1][1]
        if token.lastindex:
            cells.append(_cell(token))
        elif token[0] in "[({":
            stack.append((cells[-1].text if cells else "", [], []))
        elif token[0] in "])}" and len(stack) > 1:
            close(token[0])
    while len(stack) > 1:  # it was cut off
        close("]")
    for key, columns, rows in tables:
        yield from _in_rows([] if key in _HEADER_KEYS else columns or named, rows)


def _in_rows(columns: list[str], rows: list[list[Cell]]) -> Keyed:
    if len(columns) != len(rows[0]):
        columns, first = [], [cell.text for cell in rows[0]]
        if len(rows) > 1 and all(map(_is_a_column, first)) and not _are_pairs(rows):
            columns, rows = first, rows[1:]
    for row in rows:
        yield from zip(columns, row, strict=False)
        if len(row) == 2 and row[0].is_quoted and _is_a_column(row[0].text):
            yield row[0].text, row[1]


def _are_pairs(rows: list[list[Cell]]) -> bool:
    """Not a table of two columns. An empty value may be one that was dropped."""
    if len(rows[0]) != 2:
        return False
    key, value = rows[0]
    return bool(not value.text or _is_header(key.text) or _is_known_header(rows[1][0].text))


def in_prose(text: str) -> Keyed:
    """For CSV, Markdown, SQL and what SQL clients print."""
    yield from _in_statements(text)
    if "\n--" in text or "  " in text:
        yield from _aligned(text)
    if "\xa4\xa4\xa4" in text:
        text = _BOXED_LINE.sub(lambda line: _BOX_EDGE.sub("|", line[0]), text)
    yield from _in_lines(text)


def _aligned(text: str) -> Keyed:
    for table in _ONE_COLUMN.finditer(text):
        for cell in _ALIGNED_CELL.finditer(text, *table.span(2)):
            yield table[1], Cell(*cell.span(), cell[0], False)
    for table in _DATA_FRAME.finditer(text):
        names = list(re.finditer(r" ++(\w++)", table[1]))
        for line in _LINE.finditer(text, *table.span(2)):
            if len(line[0]) == len(table[1]):  # else a token has moved its cells
                for name in names:
                    start = line.start() + max(name.start(), line[0].index(" "))
                    if found := _ALIGNED_CELL.search(text, start, line.start() + name.end()):
                        yield name[1], Cell(*found.span(), found[0], False)
    for table in (*_ALIGNED.finditer(text), *_LISTING.finditer(text)):
        header = list(_ALIGNED_CELL.finditer(table[1]))
        ends = [name.end() for name in header]
        for line in _LINE.finditer(text, *table.span(2)):
            cells = list(_ALIGNED_CELL.finditer(text, *line.span()))
            if len(cells) == len(header):
                columns = list(range(len(cells)))
            elif "\0" in line[0]:  # a token has moved the cells after it
                continue
            else:  # some are empty
                columns = [
                    bisect_right(ends, cell.start() - line.start(), hi=len(ends) - 1) for cell in cells
                ]
            for column, cell in zip(columns, cells, strict=True):
                yield header[column][0], Cell(*cell.span(), cell[0], False)


def _in_statements(text: str) -> Keyed:
    position = 0
    while statement := _SQL.search(text, position):
        names, position = [name.strip(' "`') for name in statement[1].split(",")], statement.end()
        while values := _SQL_ROW.match(text, position, position + _LONGEST_ROW):
            yield from zip(names, _split(values[1], values.start(1), ","), strict=False)
            position = values.end()


def _in_lines(text: str) -> Keyed:
    columns: list[str] = []
    delimiter, has_pairs = "", False
    for line in _LINE.finditer(text):
        if line[0].startswith("-[ RECORD "):  # psql's expanded display: a name and a value on each line
            columns, delimiter, has_pairs = ["", ""], "|", True
            continue
        if delimiter == "|" and _is_a_ruler(line[0]):
            columns = columns if _has_a_row_next(text, line.end()) else []
            continue
        if columns and delimiter in line[0]:
            row = _split(line[0], line.start(), delimiter)
            if len(row) > len(columns) and " | " in line[0]:  # a bar without spaces is a cell's own
                joined = _split(_BAR_IN_A_CELL.sub("/", line[0]), line.start(), delimiter)
                row = joined if len(joined) == len(columns) else row
            if len(row) == len(columns) or line.end() == len(text) or delimiter == "|":
                yield from zip(columns, row, strict=False)
                filled = [cell for cell in row if cell.text] if has_pairs else []
                if len(filled) == 2 and _is_a_column(filled[0].text):
                    yield filled[0].text, filled[1]
                continue
        columns = []
        if found := _DELIMITER.search(line[0]):
            delimiter = "|" if "|" in line[0] else found[0]
            names = [cell.text for cell in _split(line[0], line.start(), delimiter)]
            names[0] = names[0].rpartition(": ")[2].lstrip("\xa4 ")  # after a label or a byte order mark
            is_prose = delimiter != "|" and (not all(names[1:]) or (", " in line[0] and "_" not in line[0]))
            if not is_prose and sum(map(bool, map(_is_a_column, names))) > len(names) // 2:
                columns = names
                has_pairs = delimiter == "|" and not _describes_columns(names)


def _describes_columns(names: list[str]) -> bool:
    """As psql's `\\d` does, where a name and a type are all that a row holds."""
    return names[:2] in (["Column", "Type"], ["column_name", "data_type"])


def _split(line: str, offset: int, delimiter: str) -> list[Cell]:
    cells = []
    for found in _CELLS[delimiter].finditer(line):
        cell = _cell(found)
        start, text = offset + cell.start, cell.text if cell.is_quoted else cell.text.rstrip(" *`")
        cells.append(Cell(start, start + len(text), text, cell.is_quoted))
    return cells


def _cell(found: re.Match[str]) -> Cell:
    group = found.lastindex or 0
    return Cell(*found.span(group), found[group], group < 3)
