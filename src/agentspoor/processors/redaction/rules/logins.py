"""Passwords that are given with their account: "jdoe / Winter2024!"."""

import re

from agentspoor.processors.redaction.match import SECRET
from agentspoor.processors.redaction.rules.passphrases import is_mixed, names_a_system
from agentspoor.processors.redaction.rules.rule import Candidate, Rule
from agentspoor.processors.redaction.rules.secrets import NAMES_A_METHOD, UNQUOTED, is_filled_in

_CREDENTIALS = r"cred(?:ential)?s|log-?in (?:details|info)|(?:inlog|login|aanmeld)gegevens"
_LOGIN = (
    rf"{_CREDENTIALS}|(?:log(?:ged|ging)?|sign(?:ed|ing)?)[ -]?[io]n|inlog(?:gen)?|ingelogd|aanmelden"
    r"|(?:test|demo|admin|guest|gast) ?(?:account|user)"
)
_QUOTE = r"""["'`]?"""
_ACCOUNT = rf"{_QUOTE}[\w.@+\\\x00-]+{_QUOTE}"
_PAIR = re.compile(rf"""(?<![^\s(*])({_ACCOUNT})( ?/ ?|:| and | en ){_QUOTE}([^\s"'`\x00]+){_QUOTE}\Z""")
_LOGS_IN = re.compile(rf"(?is)(?:{_LOGIN}).*\w@")
_NAMES_CREDENTIALS = re.compile(rf"(?i)(?:{_CREDENTIALS}|login:)(?: [a-z]+)?:?\**\s+\Z")
_LEADS_TO_A_PAIR = re.compile(
    r"(?i)(?::\**|\b(?:as|with|using|use|try|is|are|als|met|gebruik|probeer|zijn))\s+\Z"
)
_is_surely_an_account = re.compile(
    r"(?i)admin(?:istrator)?|root|guest|demo|test\w*|postgres|sa|\S+@\S+"
).fullmatch
_names_a_part = re.compile(
    r"(?i)(?:your|my)?_?(?:password|wachtwoord)|pass|pwd?|user\w*|e-?mail|and|or"
).fullmatch
# A path, an address, a file, a version, a time or a ticket.
_is_something_else = re.compile(
    r".*[/=(\[].*|.+\.[a-z]{2,4}(?::\d+)?|v?\d[\d.:TZ+-]*[a-z]{0,5}\d?|[A-Z]+[_-][A-Z\d_-]+|[A-Z\d]+"
    r"|[a-z-]+@v\d[\d.]*|[a-z]{2}-[a-z]+-\d|2FA-\w+"  # an action, a cloud's region
).fullmatch
_IS_WHERE = re.compile(
    r"(?i)(?<!log )(?<!logged )(?<!sign )(?<!signed )\b(?:on|in|op|repo)\s+\Z"
)  # "login fails on Windows / Ubuntu22"


def _is_a_password(candidate: Candidate) -> bool:
    value = candidate.value
    pair = _PAIR.search(candidate.text, max(0, candidate.start - 80), candidate.end)
    if pair is None or len(value) < 4 or not is_filled_in(candidate):
        return False
    if _is_something_else(value) or NAMES_A_METHOD.match(value) or names_a_system(value):
        return False
    account, separator = pair[1].strip("\"'`"), pair[2]
    before = candidate.text[max(0, pair.start() - 40) : pair.start()]
    is_an_issue = separator == "/" and re.fullmatch(r"[a-z-]+#\d+", value)
    if _IS_WHERE.search(before) and (
        is_an_issue or (value.replace(".", "").isalnum() and not account.islower())
    ):
        return False
    if re.search(r"\w[!@#$%*]+\w|\d[!@#$%*]|[!@#$%*]\d", value) or (
        separator in (" / ", " and ", " en ") and is_mixed(value)
    ):
        return len(value) > 5
    # Much else is written as `Chrome/Safari17` or `tenant:Acme2024`, so more must speak for it.
    if not (_NAMES_CREDENTIALS if separator == ":" else _LEADS_TO_A_PAIR).search(before):
        return False
    if _is_surely_an_account(account) and "/" in separator:
        is_a_role = not is_mixed(value) and (before.endswith((" as ", " als ")) or candidate.after(2) == " /")
        return not (is_a_role or _names_a_part(value))
    return len(value) > 5 and is_mixed(value) and not account.istitle()


def _follows_its_pair(candidate: Candidate) -> bool:
    """The pattern has only the end of the password: to begin at any word would slow every search."""
    pair = _PAIR.search(candidate.text, max(0, candidate.start - 120), candidate.start)
    if pair is None:
        return False
    candidate.start, candidate.end = pair.span(3)
    return _is_a_password(candidate)


RULES = (
    Rule(
        "login.pair",
        SECRET,
        rf"(?i)\b(?:(?:{_LOGIN})(?: [a-z]+){{0,4}}?(?::\**\s+| \(?){_ACCOUNT}(?: / |/|:)"
        rf"|(?:{_CREDENTIALS})(?: are| zijn|:) {_ACCOUNT} (?:and|en) ){_QUOTE}{UNQUOTED}",
        "login: jdoe / Winter2024!",
        "login: Google / Office365, sign in at a.example/login2, credentials: username / password",
        _is_a_password,
    ),
    Rule(
        "login.pair_before",
        SECRET,
        r"""(?:[\d!#$%*?"'`]|@\w+| / \S+)"""
        r"( (?:to (?:sign|log) ?[io]n|om (?:in te loggen|(?:je |u )?aan te melden)"
        r"|(?:as|als) (?:login|credentials|inlog)|inloggen))",
        "use jdoe / Winter2024! to sign in",
        "use Okta / Auth0 to sign in, or open shop.example/v2 to log in",
        _follows_its_pair,
    ),
    Rule(
        "login.after_an_address",
        SECRET,
        rf"@[\w.-]+ / {UNQUOTED}",
        "The login, which I got today, is jan@shop.example / Summer2024!",
        "credentials for @shop / v2beta1 and mail to @team / ORD-20241",
        lambda candidate: is_mixed(candidate.value) and bool(_LOGS_IN.search(candidate.before(90))),
    ),
    Rule(
        "login.initials",
        SECRET,
        rf"\b[Uu]: ?[\w.@\x00-]+[ ,/\r\n]+[Pp]: ?{UNQUOTED}",
        "U: tnguyen P: Temp#4471",
        "u: 0.25, p: 0.001",
        lambda candidate: len(candidate.value) > 5 and bool(re.search("[A-Za-z]{2}", candidate.value)),
    ),
)
