"""Passwords in files and code that put no `=` or `:` between a setting and its value."""

import re

from agentspoor.processors.redaction.match import SECRET
from agentspoor.processors.redaction.rules.passphrases import is_mixed
from agentspoor.processors.redaction.rules.rule import Candidate, Rule
from agentspoor.processors.redaction.rules.secrets import is_filled_in, is_named_as_no_secret

_VALUE = r"""["']?([^\s"'`\x00]{4,})"""
_SETS = re.compile(
    r"""(?i)(?:\b(?:define|(?:set|put|add)\w*|getenv|environ\.get|fill|type)\( ?["']([^\n(),]+)["'], ?"""
    r"""|(?:password|passwd|wachtwoord)\]?["']\)\.\w+\()["']\Z"""
)
# A form's complaint, an option, a type, or the start of a header.
_is_no_value = re.compile(
    r"[A-Za-z]+(?: [a-z\d]+)+\.?|--?[a-z-]+|string|text|[Pp]assword|required|hidden|\w+ "
).fullmatch
_BEFORE_THE_FIFTH = re.compile(
    r"""(?:(?<![\w.*/:\x00-])|pgpass:(?:\d+:)?)[\w.*/\x00-]*:(?:\d+|\*):(?!\d+:)[^:\s]+:[^:\s]+:\Z"""
)
_is_about_a_setting = re.compile(
    r"login|auth|[a-z]+(?:tion|ment)s?|access|recovery|reset|sync|polic(?:y|ies)"
).fullmatch
_ENDS_A_SETTING = re.compile(r"""["']?(?:[ \t]*(?:[\r\n]|\Z)| R[OW]\b| #)""")


def _is_a_setting(candidate: Candidate) -> bool:
    """Not a sentence about one: "set requirepass before you start"."""
    is_last = _ENDS_A_SETTING.match(candidate.after(40)) and not re.search("ing$|ed$", candidate.value)
    if "enable " in candidate.before(20) and _is_about_a_setting(candidate.value):
        return False
    return bool(is_mixed(candidate.value) or is_last) and is_filled_in(candidate)


def _has_five_fields(candidate: Candidate) -> bool:
    """Not the middle of an ARN or a CPE, or a compiler's `file:line:column:`."""
    return bool(_BEFORE_THE_FIFTH.search(candidate.before(300))) and is_filled_in(candidate)


def _is_set_by_a_call(candidate: Candidate) -> bool:
    call = _SETS.search(candidate.before(100))
    if (
        call is None
        or "error" in call[0].partition("(")[0].lower()
        or is_named_as_no_secret(call[1] or "", candidate.value)
    ):
        return False
    return is_filled_in(candidate) and not _is_no_value(candidate.value)


RULES = (
    Rule(
        "config.netrc",
        SECRET,
        rf"\b(?:machine \S+|default)\s+login \S+\s+password {_VALUE}",
        "machine ftp.example login backup password swordfish",
        "the default login and password should be changed",
        _is_a_setting,
    ),
    Rule(
        "config.pgpass",
        SECRET,
        r""":(?:[56]43\d|\*):[\w*-]+:[\w.@*-]+:([^\s\x00]*[^\s\x00"'`])""",
        "db.internal:5432:shop:app:swordfish",
        "db.internal:5432:shop:app:$PASSWORD and arn:aws:rds:*:123456789012:db:shop",
        _has_five_fields,
    ),
    Rule(
        "config.directive",
        SECRET,
        r"(?:\b(?:requirepass|masterauth|snmp-server community|enable (?:secret|password)(?: \d)?"
        rf"|username \S+(?: privilege \d+)? (?:secret|password) \d)|userPassword::) {_VALUE}",
        "requirepass swordfish",
        "set requirepass before you enable secret scanning for it",
        _is_a_setting,
    ),
    Rule(
        "config.variable",
        SECRET,
        rf"\b(?:ENV|setx|setenv|SetEnv) \w*(?:PASSWORD|SECRET|TOKEN|(?:API|SECRET|ACCESS)_KEY) {_VALUE}",
        "ENV DB_PASSWORD swordfish",
        "ENV DB_PASSWORD $PASSWORD",
        _is_a_setting,
    ),
    Rule(
        "config.call",
        SECRET,
        r"""(?:(?i:password|passwd|wachtwoord|secret|api_key)|_KEY|_SALT|_TOKEN)\]?["']"""
        r"""(?:, ?|\)\.(?:fill|type|send_keys|sendKeys)\()["']([^"'\n\x00]{4,})["'] ?\)""",
        "define('DB_PASSWORD', 'swordfish');",
        "if kind in ('password', 'email'): form.add_error('password', 'Too short')",
        _is_set_by_a_call,
    ),
    Rule(
        "config.jdbc",
        SECRET,
        r"""\.getConnection\([^,\n]+, ?[^,\n]+, ?"([^"\n\x00]+)"\)""",
        'DriverManager.getConnection(url, "scott", "swordfish")',
        'DriverManager.getConnection(url, "scott", password)',
        is_filled_in,
    ),
    Rule(
        "config.oracle",
        SECRET,
        r"""(?:\b(?:sqlplus(?: -\w+)*|expdp|impdp) |jdbc:oracle:\w+:)\w+/([^\s"'@\x00]+)""",
        "sqlplus scott/swordfish@orcl",
        "sqlplus / as sysdba, or sqlplus scott/$PASSWORD@orcl",
        is_filled_in,
    ),
)
