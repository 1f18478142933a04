"""What a form's controls hold, as a browser agent sees and fills them."""

import re

from agentspoor.processors.redaction.tables import Cell, Keyed

# For RE2: a control in an accessibility tree, or Playwright's call.
IN_PROSE = r"""(?:textbox|spinbutton) ["']|\)\.fill\(["']"""

_LABEL = r"""(?P<quote>["'])(?P<label>(?>(?!(?P=quote))[^\r\n]){1,80}+)(?P=quote)"""
_QUOTED = r"""(?P<opens>["'])(?P<value>(?>(?!(?P=opens))[^\r\n]){1,200}+)(?P=opens)"""
_CONTROL = rf"\b(?:textbox|spinbutton) {_LABEL}"
_FORMS = (
    # Playwright's YAML, where the value moves down if the control has a placeholder.
    re.compile(
        rf"{_CONTROL}(?> \[[^\]\r\n]{{1,40}}+\]){{0,8}}+'?:"
        r"(?>(?P<below>\r?\n ++- )/placeholder: [^\r\n]{0,200}+(?P=below)text:)?+"
        r""" (?P<opens>["']?)(?P<value>[^\r\n]{1,200}?)(?P=opens)\r?(?:\n|\Z)"""
    ),
    # That of Chrome's DevTools and of BrowserGym.
    re.compile(
        rf"""{_CONTROL}(?>,? (?!value=)[a-z]{{1,20}}+(?>="[^"\n]{{0,80}}+")?+){{0,8}}+,? value={_QUOTED}"""
    ),
    re.compile(
        rf"(?:(?:getBy|get_by_)(?i:label|placeholder)\(|\bname(?:: |=)){_LABEL}"
        rf"[^()\r\n]{{0,30}}+\)\.fill\({_QUOTED}"
    ),
)
_REMARK = re.compile(r"\([^()]*+\)|(?i:\b(?:required|optional|verplicht)\b)|^(?i:enter )?(?i:your|uw|je) |\.")


def in_prose(text: str) -> Keyed:
    for form in _FORMS:
        for control in form.finditer(text):
            yield _REMARK.sub("", control["label"]), Cell(*control.span("value"), control["value"], False)
