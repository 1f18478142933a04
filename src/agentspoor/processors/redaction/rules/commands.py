"""Passwords that only their position in a command or a script gives away."""

import re

from agentspoor.processors.redaction.match import SECRET
from agentspoor.processors.redaction.rules.rule import Candidate, Rule
from agentspoor.processors.redaction.rules.secrets import is_filled_in

_ARGUMENTS = r"(?: [^\s&|;]+)*"  # of one command
# The start of `\\nas` or `\\fs01` has been read as an escape.
_NET_USE = r"\bnet(?:\.exe)? use (?:[a-z]: |\* )?[\\/\x08-\r][^ ]+"
_NO_ACCOUNT = re.compile(r" (?:commando?|to|for|and|is|om|voor|en) \Z")
_QUOTED_OR_WORD = r"""("[^"\n\x00]+"|'[^'\n\x00]+'|[^\s"'`\x00/*\\-][^\s"'`\x00]{3,})"""


def _is_an_argument(candidate: Candidate) -> bool:
    """Not the word after a setting's name in a sentence."""
    is_a_setting = candidate.before(8).endswith(("_key ", "_token "))
    return is_filled_in(candidate) and (not is_a_setting or len(candidate.value) >= 30)


def _is_a_password_by_position(candidate: Candidate) -> bool:
    """Not a variable, nor the sentence that goes on: "net user jdoe shows the account"."""
    if candidate.value[0] in "\"'":
        candidate.start, candidate.end = candidate.start + 1, candidate.end - 1
    elif re.fullmatch(r"[a-z]+[.,:]?|%\w+%|\d?>.*", candidate.value):
        is_last = re.match(r" /|\r?\n|\Z", candidate.after(2))
        return bool(is_last and candidate.value.isalpha() and not _NO_ACCOUNT.search(candidate.before(12)))
    return is_filled_in(candidate)


RULES = (
    Rule(
        "command_line",
        SECRET,
        r"""(?:--(?:password|token|api-key|secret) |\bcurl\b[^\n]* (?:-u|--user) ["']?[^\s:]+:"""
        r"""|\bmysql\b[^\n]* -p|\bsshpass -p ?)["']?([^\s"'\x00-][^\s"'\x00]{3,})""",
        "curl -s -u app:swordfish https://shop.example",
        "mysql -u app -p shop --password $PASSWORD",
        is_filled_in,
    ),
    Rule(
        "command_line.login",
        SECRET,
        rf"""(?:\b(?:docker|podman|az|oc|registry) login{_ARGUMENTS} -p|\bredis-cli{_ARGUMENTS} -a"""
        rf"""|\bsqlcmd{_ARGUMENTS} -P|\bmongo(?:sh|dump|restore){_ARGUMENTS} -p"""
        rf"""| -(?:store|key)pass|\b(?:un)?zip(?: -\w+)* -P"""
        rf"""|\bldap(?:search|add|modify|delete|passwd|whoami){_ARGUMENTS} -w"""
        r"""|\baws_(?:secret_access_key|session_token)) ["']?([^\s"'\x00=:-][^\s"'\x00]{3,})""",
        "docker login -u ci -p swordfish registry.example",
        "docker run -p 8080:80 shop && docker login -p $TOKEN",
        _is_an_argument,
    ),
    Rule(
        "command_line.position",
        SECRET,
        r"""(?:(?i:\bnet(?:\.exe)? user(?: /\w+)* (?:"[^"\n]+"|[^\s"/]+)(?: /\w+)*"""
        rf"""|{_NET_USE}(?: /\S+)* /u(?:ser)?:\S*(?:[\t\f\r]\S+)?) |\bhtpasswd -\w*b\w* \S+ \S+ """
        rf"""|\b(?:smb|rpc)client{_ARGUMENTS} -U ?[^\s%"']+%){_QUOTED_OR_WORD}""",
        "net user jdoe Winter2024! /domain",
        "net user jdoe /domain, net user jdoe * /add and net user jdoe shows the account",
        _is_a_password_by_position,
    ),
    Rule(
        "command_line.share",
        SECRET,
        rf"(?i){_NET_USE} {_QUOTED_OR_WORD} /u(?:ser)?:",
        r"net use Z: \\server\share Winter2024! /user:jdoe",
        r"net use Z: \\server\share * /user:jdoe",
        _is_a_password_by_position,
    ),
    Rule(
        "password.in_a_script",
        SECRET,
        r"""(?i)(?:\b(?:user|to|exists) \S+\s+identified (?:with \w+ )?by"""
        r"""|ConvertTo-SecureString(?: -(?:String|AsPlainText|Force))*) ["']([^"'\n\x00]+)["']""",
        "CREATE USER app IDENTIFIED BY 'swordfish'",
        "rows are identified by 'id'",
        is_filled_in,
    ),
    Rule(
        "password.piped",
        SECRET,
        r"""\becho (?:-n )?["']?([^\s"'\x00]+)["']? \| (?:sudo -S|chpasswd|\w+ login )""",
        "echo swordfish | docker login --password-stdin",
        'echo "$TOKEN" | docker login --password-stdin',
        is_filled_in,
    ),
)
