"""Values that only their position names: in HL7 v2, X12, vCard, iCalendar and LDAP."""

import re
from collections.abc import Iterator

from agentspoor.processors.redaction.people import spells_a_name, title_length
from agentspoor.processors.redaction.tables import Cell, Keyed

# For each kind of field, the keys of its components.
_NAME = ("last_name", "first_name", "middle_name")
_CLINICIAN = ("", *_NAME)
_ADDRESS = ("street", "street", "", "", "postcode")
_PHONE = ("phone", "", "", "email", "", "", "phone", "", "", "", "", "phone")
_ID, _BIRTH, _SSN = ("patient_identifier",), ("dob",), ("ssn",)

# For each segment, the numbers of its fields of each kind.
_HL7: dict[str, dict[tuple[str, ...], tuple[int, ...]]] = {
    "PID": {
        _ID: (2, 3, 4, 18, 20, 21),
        _NAME: (5, 6, 9),
        _BIRTH: (7,),
        _ADDRESS: (11,),
        _PHONE: (13, 14, 40),
        _SSN: (19,),
    },
    "MRG": {_ID: (1, 2, 3, 4), _NAME: (7,)},
    "NK1": {
        _NAME: (2, 26, 30),
        _ADDRESS: (4, 32),
        _PHONE: (5, 6, 31),
        _BIRTH: (16,),
        _ID: (33,),
        _SSN: (37,),
    },
    "GT1": {_ID: (2, 19), _NAME: (3, 4), _ADDRESS: (5,), _PHONE: (6, 7), _BIRTH: (8,), _SSN: (12,)},
    "IN1": {_NAME: (16,), _BIRTH: (18,), _ADDRESS: (19,), _ID: (36, 49)},
    "IN2": {_ID: (1, 6, 8, 61), _SSN: (2,), _PHONE: (63,)},
    "PV1": {_CLINICIAN: (7, 8, 9, 17)},
    "ORC": {_CLINICIAN: (10, 11, 12)},
    "OBR": {_CLINICIAN: (16, 28)},
}
# For each segment, the keys of its elements. In `NM1*IL*1` the 1 says that it is a person.
_X12 = {
    "NM1": (*_NAME, "", "", "", *_ID),
    "N3": ("street", "street"),
    "N4": ("", "", "postcode"),
    "DMG": ("", *_BIRTH),
}
_VCARD = {"N": _NAME, "ADR": ("street", "street", "street", "", "", "postcode")}

# For RE2. The start of a segment or of a property.
IN_PROSE = rf"\b(?:{'|'.join(_HL7)})\|[^ ]*[|^]|NM1\*|\nN[:;]|\bADR[:;]|;CN=|\\, "

# Segments end with a carriage return, which a log or a ticket may show as a space.
_SEGMENT = re.compile(rf"(?<![^\s\"'>:=])({'|'.join(_HL7)})\|((?>[^\r\n ]++| (?![A-Z][A-Z\d]{{2}}\|))*+)")
# Without a component or an empty field, a line of bars is more likely a table or a log line.
_is_hl7 = re.compile(r"[^\s|]*+\|(?:\||.*?(?:\^|\|\|))|[^\s|^]*+\^").match
_X12_SEGMENT = re.compile(r"\b(NM1(?=\*\w\w\*1\*)|DMG|N[34])(?>(?<=NM1)\*\w\w\*1)?+\*([^~\r\n]*+)")
_PROPERTY = re.compile(
    r"""(?m)^(?:\w++\.)?(N|ADR)(?>;(?>[^:"\r\n]|"[^"\r\n]*+")*+)?:(?! )([^\r\n;]*+;[^\r\n]*+)"""
)
_COMMON_NAME = re.compile(
    r';CN=(?:"([^"\r\n]++)"|([^";:\r\n]++))|\b(?i:cn)=([^\\,=\r\n]{1,40}+\\, [^\\,=\r\n]{1,40}+),'
)


def in_prose(text: str) -> Keyed:
    for segment in _SEGMENT.finditer(text):
        if _is_hl7(segment[2]):
            fields = list(_split(_cell(segment), "|"))
            for keys, numbers in _HL7[segment[1]].items():
                for field in (fields[number - 1] for number in numbers if number <= len(fields)):
                    yield from _in_field(keys, field)
    for segment in _X12_SEGMENT.finditer(text) if "NM1*" in text else ():  # the others follow a name
        yield from zip(_X12[segment[1]], _split(_cell(segment), "*"), strict=False)
    for line in _PROPERTY.finditer(text):
        yield from zip(_VCARD[line[1]], _split(_cell(line), ";"), strict=False)
    for name in _COMMON_NAME.finditer(text):
        if spells_a_name((cell := _cell(name)).text, is_expected=True):  # a room or a group has one too
            cell.start += title_length(cell.text)
            yield "full_name", cell


def _in_field(keys: tuple[str, ...], field: Cell) -> Keyed:
    for repetition in _split(field, "~"):
        for key, component in zip(keys, _split(repetition, "^"), strict=False):
            # The first subcomponent is the whole surname or street line, and the others repeat its parts.
            for part in _split(component, "&"):
                if key == "dob":  # without its time
                    yield key, Cell(part.start, min(part.end, part.start + 8), part.text[:8], False)
                else:
                    yield "house_number" if key == "street" and part.text.isdigit() else key, part


def _split(whole: Cell, separator: str) -> Iterator[Cell]:
    start = whole.start
    for part in whole.text.split(separator):
        yield Cell(start, start + len(part), part, False)
        start += len(part) + 1


def _cell(found: re.Match[str]) -> Cell:
    group = found.lastindex or 0
    return Cell(*found.span(group), found[group], False)
