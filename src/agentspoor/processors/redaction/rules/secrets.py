"""Keys, tokens and passwords that their form or the words before them give away."""

import re
from base64 import b64decode

from agentspoor.processors.redaction.match import SECRET
from agentspoor.processors.redaction.rules.passphrases import (
    BRACED,
    SAID_OF_A_PASSWORD,
    assigned_end,
    is_mixed,
    names_a_system,
    phrase_end,
)
from agentspoor.processors.redaction.rules.rule import Candidate, Rule

# What stands where a secret would, in templates and in code.
is_placeholder = re.compile(
    rf"(?!{BRACED})(?:\$\{{?[A-Za-z_]+\}}?|\$[({{][A-Za-z_][\w.]*[)}}]|\{{\{{?[^{{}}]*\}}\}}?|<[^<>]*>"
    r"|%\(?\w*\)?s|[*x.]{3,}|\W?|\x00+|\$?\{\{(?:[\w .-]*\}\})?)"
).fullmatch
# Keys and tokens that give no access.
NO_SECRET = (
    "page|next|continuation|cursor|sync|idempotency|cache|primary|partition|sort|foreign|public"
    "|publishable|object|task|crew|agent|issue|project|row|routing|lookup|dedup|file"
)

_PASSWORD = (
    r"\b(?:pass ?(?:word|phrase|code)|passwd|pw|ww|[a-z]*wachtwoord|api[ -]?key|secret key|access token)"
)
_OF_WHAT = r" (?:for|voor|van|of|on)(?: [\w.@-]+){1,3}?"
_BECOMES = (
    r"(?: (?:has|have|had|is|was|will|be|been|got|now|just|successfully"
    r"|nu|net|zojuist|werd|wordt|succesvol))*"
    r" (?:wordt|(?:changed|set|reset|updated)(?: back)? (?:to|as|into)"
    r"|(?:gewijzigd|veranderd|aangepast|gereset|ingesteld|(?:om|terug)?gezet|hersteld|wijzigen|veranderen"
    r"|resetten) (?:in|naar|op))"
)
UNQUOTED = r"""([^\s"'`\x00]*[^\s"'`\x00.,;)])"""
_HAS_GRAMMAR = re.compile(
    r"(?i)\b(?:\w{1,3}|[a-z]+(?:ed|ing|ly)|that|this|with|from|when|what|very|still|just|also|some\w*|never"
    r"|than|because|since|after|again|anymore|here|there|your|niet|voor|maar|want|mijn|meer|weer|heel|sinds"
    r"|naar|volgens|omdat|helaas|alweer|geen|ge[a-z]+[dtn]|ver[a-z]+[dtn])\b"
)
_SENTENCE_ENDS = re.compile(r"""(?i)[ \t]*(?:[.,;!)\r\n"']|\Z|(?:and|but|en|maar|btw|please|thanks)\b)""")
_VALUE_BEFORE = re.compile(
    r"""(?<!\S)(?:["'`]([^"'`\n\x00]{4,})["'`]"""
    r"""|((?:(?!Use|Tr[yi]|Enter|Type|Gebruik|Probeer)[A-Z][a-z]+ ){1,3}\d+\W?|[^\s"'`\x00]{6,}))\Z"""
)
_IS_MY_PASSWORD = re.compile(r"(?i)\b(?:my|mijn) (?:\w+ )?(?:password|wachtwoord) is:? \Z")
NAMES_A_METHOD = re.compile(r"(?i)(?:sha|md|argon|pbkdf|base|aes|utf|oauth|fido)-?\d|1password|\S*[(=/]")
_IS_SENT = re.compile(
    r"(?i)\b(?:sen[dt]|cop[yi]|e?-?mail|forward|g[ai]ve|pass(?:es|ed|ing)?\b|add|sav|writ|stuur|kopieer)[a-z]*"
    r" (?:(?:the|an?|my|your|this|that|het|de|mijn|uw|je) )?(?:new |nieuwe |api |access |secret )?\w+"
    r" (?:to|naar) \Z"
)
_MAY_GIVE_THE_VALUE = re.compile(
    r"(?i)(?:(?:wijzig|verander|aangepast|reset|omgezet)\w* in|(?:steld|zet|reset) op) \Z"
)
_is_named_like_a_product = re.compile(r"\w+(?: \d{1,3})?|[A-Za-z]+(?: [A-Za-z]+)?!?").fullmatch
_RANDOM = "x1" * 32


def _has_letters_and_digits(candidate: Candidate) -> bool:
    return is_mixed(candidate.value)


def _looks_random(candidate: Candidate) -> bool:
    value = candidate.value
    return _has_letters_and_digits(candidate) or sum(map(str.isupper, value)) > len(value) // 4


def is_filled_in(candidate: Candidate) -> bool:
    return not is_placeholder(candidate.value)


def is_said_of_a_password(words: str) -> bool:
    return bool(
        _HAS_GRAMMAR.search(words)
        if " " in words and words.islower()
        else SAID_OF_A_PASSWORD.fullmatch(words)
    )


def _takes_a_phrase(candidate: Candidate) -> bool:
    is_own = bool(_IS_MY_PASSWORD.search(candidate.before(40)))
    end = phrase_end(candidate.text, candidate.start, is_expected=is_own)
    phrase = candidate.text[candidate.start : end]
    if not end or (re.fullmatch("[a-z ]+", phrase) and is_said_of_a_password(phrase)):
        return False
    candidate.end = end
    return True


def is_named_as_no_secret(key: str, value: str) -> bool:
    """A `SORT_KEY`, or a switch. A `PRIMARY_KEY` that is random opens a database."""
    is_random = len(value) >= 16 and is_mixed(value)
    is_harmless = re.search(rf"(?i)(?:{NO_SECRET})_(?:key|token)\W*\Z", key) and not is_random
    return bool(is_harmless or re.fullmatch("(?i)true|false|yes|no|on|off|none|[01]", value))


def _is_assigned(candidate: Candidate) -> bool:
    if not is_filled_in(candidate) or is_named_as_no_secret(candidate.before(30), candidate.value):
        return False
    if key := re.search(r"\w+_(?:PASS|PW|KEY)=\Z", candidate.before(64)):
        key_start = candidate.start - len(key[0])
        candidate.end = assigned_end(candidate.text, key_start, candidate.start) or candidate.end
    return True


def _is_beside_its_name(candidate: Candidate) -> bool:
    is_used = re.search(r"(?i)(?:\b(?:with|met) (?:the |het )?\w+ |(?:ww|pw): ?)\Z", candidate.before(30))
    if is_used and _takes_a_phrase(candidate):
        return True
    is_a_subject = not is_used and (names_a_system(candidate.value) or candidate.value[0] in "/~")
    return len(candidate.value) > 5 and not is_a_subject and _has_letters_and_digits(candidate)


def _names_a_place(candidate: Candidate) -> bool:
    """Where a password went, or where or when it was changed, and not what it became."""
    before = candidate.before(80)
    if not before.endswith((" to ", " naar ", " in ", " op ")):
        return False
    end = phrase_end(candidate.text, candidate.start) or candidate.end
    phrase = candidate.text[candidate.start : end].rstrip("?")
    name, *rest = phrase.rstrip("!").split(" ")
    is_plain = "".join([name, *rest]).isalpha()
    if before.endswith((" to ", " naar ")):
        return is_plain and bool(_IS_SENT.search(before))
    if names_a_system(name) and _is_named_like_a_product(phrase):
        return True
    return is_plain and not _MAY_GIVE_THE_VALUE.search(before)


def _is_spoken_password(candidate: Candidate) -> bool:
    if tag := re.search(r"(?<=.{4})</\w+>", candidate.value):
        candidate.end = candidate.start + tag.start()
    if _names_a_place(candidate):
        return False
    if _takes_a_phrase(candidate):
        return True
    value = candidate.value
    if len(value) < 4 or is_placeholder(value):
        return False
    if re.fullmatch(r"[A-Za-z][a-z]*(?:['-][a-z]+)?\W?", value):
        word = value.rstrip("?!:")
        return not SAID_OF_A_PASSWORD.fullmatch(word) and bool(_SENTENCE_ENDS.match(candidate.after(10)))
    return not re.match(
        r"https?://|`?[\w.]+\(|(?i:base64|url|hex|sha-?\d+|md5|bcrypt)-(?:encod|hash)ed", value
    )


def _is_new_password(candidate: Candidate) -> bool:
    """Not a time or a state: "changed in 2024", "gewijzigd op maandag", "set to expire"."""
    is_plain = re.fullmatch(r"[a-z]+|[\d/:-]+", candidate.value)
    if is_plain and candidate.value.isalpha() and candidate.before(4) == " in ":
        return _is_spoken_password(candidate)  # which tells a place from a value
    may_be_a_time = candidate.before(6).endswith((" in ", " op ", "wordt "))
    if is_plain and (may_be_a_time or candidate.value in ("expire", "default")):
        end = phrase_end(candidate.text, candidate.start)
        if not end or re.search(r"^\d|\b20\d\d$|\d [a-z]+$", candidate.text[candidate.start : end]):
            return False
    return _is_spoken_password(candidate)


def _follows_its_password(candidate: Candidate) -> bool:
    """The pattern has only the words after the value: to begin at any word would slow every search."""
    found = _VALUE_BEFORE.search(candidate.text, max(0, candidate.start - 64), candidate.start)
    if found is None or re.match(r"[ -](?:manager|hash|field|policy|reset)", candidate.after(8)):
        return False
    candidate.start, candidate.end = found.span(found.lastindex or 0)
    if found[1]:
        return is_filled_in(candidate)
    return is_mixed(found[2]) and is_filled_in(candidate) and not NAMES_A_METHOD.match(found[2])


def _follows_its_account(candidate: Candidate) -> bool:
    found = re.search(r"""[\w}]:([^\s"'\x00]+)\Z""", candidate.before(100))
    if found:
        candidate.start, candidate.end = candidate.start - len(found[1]), candidate.start
    return bool(found) and is_filled_in(candidate)


def _key(provider: str, pattern: str, prefix: str) -> Rule:
    """A provider's key format: `prefix` and random characters are one, the prefix and a word are not."""
    return Rule(
        f"key.{provider}",
        SECRET,
        rf"(?:\b|_)({pattern})",
        prefix + _RANDOM,
        prefix + "example",
        _looks_random,
    )


RULES = (
    Rule(
        "private_key",
        SECRET,
        # Also one that was cut off before its last line.
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:\s*(?:Proc-Type|DEK-Info|Version|Comment): [^\n]*)*"
        r"[\sA-Za-z0-9+/=]*[A-Za-z0-9+/=](?:\s*-----END [A-Z0-9 ]*-----)?",
        "-----BEGIN EC PRIVATE KEY-----\nTm90IGEga2V5\n-----END EC PRIVATE KEY-----",
        "-----BEGIN PUBLIC KEY-----\nTm90IGEga2V5\n-----END PUBLIC KEY-----",
    ),
    Rule(
        "jwt",
        SECRET,
        r"eyJ[\w-]{6,}\.[\w-]{2,}(?:\.[\w-]*[A-Za-z0-9_-])*",
        "eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln",
        "eyJ is how they start.",
    ),
    Rule(
        "bearer",
        SECRET,
        r"(?i:\bbearer) +([\w.~+/-]{7,}[\w~+/-]=*)",
        "sent Bearer 8f14e45fceea167a",
        "the bearer certificate",
        _looks_random,
    ),
    Rule(
        "basic",
        SECRET,
        r"\bBasic ((?:[A-Za-z0-9+/]{4}){2,}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)",
        "sent Basic dXNlcjpzd29yZGZpc2g=",
        "Basic Authentication and Basic Economy",
        lambda candidate: bool(re.fullmatch(rb"[ -~]+:[ -~]+", b64decode(candidate.value)[:200])),
    ),
    Rule(
        "html.password",
        SECRET,
        # From the first value to the last, if the tag has several.
        r"""(?i)\b(?:type|name)=["']password["'][^<>]*? value=["']((?:[^<>]* value=["'])?[^"'\x00]+)""",
        '<input type="password" value="swordfish">',
        '<input type="password" value="{{ password }}">',
        is_filled_in,
    ),
    Rule(
        "html.password_first",
        SECRET,
        r"""(?i)<input\b[^<>]*? value=["']([^"'\x00]+)["'][^<>]* (?:type|name)=["']password["']""",
        '<input value="swordfish" type="password">',
        '<input value="swordfish" type="text"><input type="password">',
        is_filled_in,
    ),
    Rule(
        "url.password",
        SECRET,
        r"""://[^\s:/"']*:([^\s/"'<>\x00]+|[^\s\d"'][^\s"'@]*)@[\w\[]""",
        "postgres://app:p@ss@db.internal:5432/shop",
        "postgres://app:${DB_PASSWORD}@db:5432/shop and http://shop:8080/@latest",
        is_filled_in,
    ),
    Rule(
        "url.go_password",
        SECRET,
        r"@(?:tcp|unix)\(",
        "app:swordfish@tcp(db:3306)/shop",
        "app@tcp(db:3306)/shop and %s:%s@tcp(%s)/shop",
        _follows_its_account,
    ),
    Rule(
        "url.parameter",
        SECRET,
        r"(?i)[?&](?:key|sig|signature|code|auth|sid|session(?:_?id)?|x-(?:amz|goog)-(?:signature|credential))"
        r"=([\w%.~+/=-]{16,})",
        "https://files.example/a?sv=2&sig=" + _RANDOM,
        "https://shop.example/?key=delivery_address_form&code=NL",
        _looks_random,
    ),
    Rule(
        "environment",
        SECRET,
        r"""\b[A-Z][A-Z0-9_]*_(?:KEY|PASS|PW|TOKEN|AUTH|CREDENTIALS?|SALT)=["']?([^\s"'\x00]+)""",
        "VENDOR_AUTH=swordfish",
        "MAX_TOKENS=4096 DEPLOY_KEY=$KEY",
        _is_assigned,
    ),
    Rule(
        "password.hash",
        SECRET,
        r"(?:\$(?:2[aby]|[156y]|apr1|argon2i?d?)\$|\{S?SHA\d*\})[\w$./+=,]{19,}[\w./=]",
        "root:$6$salt$" + _RANDOM,
        "awk '{print $1$2$3}'",
        _looks_random,
    ),
    Rule(
        "password.quoted",
        SECRET,
        rf"""(?i){_PASSWORD}(?:(?: (?:is|was|to|naar|nu|now|luidt))+|{_BECOMES}):? +"""
        r"""["'`]([^"'`\n\x00]+)["'`]""",
        'my password is "correct horse battery"',
        'the password is "***"',
        is_filled_in,
    ),
    Rule(
        "password.named",
        SECRET,
        rf"""(?i){_PASSWORD} ["']([^\s"'\x00,:+)][^"'\n\x00]*[^\s"'\x00])["'](?:\W|$)""",
        'I tried the password "correct horse battery staple" twice',
        'print("Enter the password " + name + " chose")',
        is_filled_in,
    ),
    Rule(
        "password.abbreviated",
        SECRET,
        rf"(?i)\b(?:(?:pw|ww|pass): ?|(?:temp|temporary|user \S+) pass |pwd (?:is|to|naar) ){UNQUOTED}",
        "ww: Welkom01",
        "pass: 1200, fail: 0, second pass: done",
        _is_beside_its_name,
    ),
    Rule(
        "password.in_a_call",
        SECRET,
        r"""(?:auth ?= ?|Auth|\.login)\((?:["'][^"'\n]*["']|[\w.]+), ?["']([^"'\n\x00]+)["']\)""",
        'requests.get(url, auth=("admin", "Hunter2x"))',
        'requests.get(url, auth=("admin", password))',
        is_filled_in,
    ),
    Rule(
        "url.one_time",
        SECRET,
        r"(?i)/(?:[a-z]+[_-])?(?:reset|verify|activate|magic|invite)(?:[_-][a-z]+)?/([\w-]{20,})",
        "https://shop.example/reset/9f8e7d6c5b4a392817069f8e7d6c5b4a",
        "https://shop.example/reset/how-to-choose-a-password",
        _has_letters_and_digits,
    ),
    Rule(
        "password.changed",
        SECRET,
        rf"(?i){_PASSWORD}(?:{_OF_WHAT})?{_BECOMES}:?\s+{UNQUOTED}",
        "your password has been set to Tulp2026x.",
        "the password is set to expire. Het wachtwoord is gewijzigd op 12-03-2026",
        _is_new_password,
    ),
    Rule(
        "password.changed_last",
        SECRET,
        rf"(?i)wachtwoord (?:in|op) {UNQUOTED} (?:gewijzigd|veranderd|gereset|gezet|ingesteld)",
        "ik heb het wachtwoord op Welkom01 gezet",
        "ik heb het wachtwoord in Office365 gewijzigd en het wachtwoord op 12-03 gezet",
        lambda candidate: is_mixed(candidate.value) and not names_a_system(candidate.value),
    ),
    Rule(
        "password.before",
        SECRET,
        r"(?i) (?:(?:as|als)(?: (?:a|the|my|your|mijn|uw|je))?|(?:is|was) (?:my|your|the|mijn|uw|je|het))"
        r"(?: (?:new|old|temporary|nieuwe?|oude?|tijdelijke?))? (?:password|wachtwoord)\b",
        "I tried Tulp2026x as password",
        "never use your birthday as a password, and use argon2id as the password hash",
        _follows_its_password,
    ),
    Rule(
        "password.spoken",
        SECRET,
        rf"(?i){_PASSWORD}(?:{_OF_WHAT}:|(?:{_OF_WHAT})?"
        r"(?:'s| (?:is|was|to|naar|luidt|should be|will be))(?: (?:now|nu|still|just|probably"
        r"|gewoon|nog steeds|waarschijnlijk|volgens mij|below:|as follows:|als volgt:))?:?)"
        rf"\s+{UNQUOTED}",
        "mijn wachtwoord is Zomer2024!",
        "my password is expired, and the new password is too short",
        _is_spoken_password,
    ),
    Rule(
        "password.to_a_system",
        SECRET,
        rf"(?i){_PASSWORD} to (?:the |my |your )?[a-z.]+ is:? {UNQUOTED}",
        "the password to Salesforce is Tulp2026x",
        "the password to Salesforce is expired",
        _is_spoken_password,
    ),
    Rule(
        "password.phrase",
        SECRET,
        rf"(?i){_PASSWORD}(?: is|:) ([a-z]+(?: [a-z]+){{2,5}})(?:[.,!\n]|$)",
        "my password is correct horse battery staple.",
        "my password is stored somewhere safe.",
        lambda candidate: not _HAS_GRAMMAR.search(candidate.value),
    ),
    Rule(
        "password.beside",
        SECRET,
        rf"""(?i){_PASSWORD} ([^\s"'`\x00=:(]{{2,}}[^\s"'`\x00.,;)])""",
        "log in with password hunter2",
        "open the password reset-page",
        _is_beside_its_name,
    ),
    Rule(
        "token.spoken",
        SECRET,
        r"(?i)\b(?:token|secret) is:? ([\w.+/=-]{15,}[\w=])",
        "the token is 9f8e7d6c5b4a39281706",
        "the secret is well-documented-elsewhere",
        _has_letters_and_digits,
    ),
    Rule(
        "session_cookie",
        SECRET,
        r"(?i)\b(?:j?sessionid|phpsessid|connect\.sid|asp\.net_sessionid)=([\w%.+/=-]{12,})",
        "JSESSIONID=1A530637289A03B07199A44E",
        "sessionid=current_session_value",
        _has_letters_and_digits,
    ),
    Rule(
        "url.token",
        SECRET,
        r"://([\w-]{20,})@",
        f"https://{_RANDOM}@git.example/a",
        "ssh://git@git.example/a",
    ),
    _key("openai_anthropic", r"sk-[\w-]{16,}", "sk-"),
    _key("groq_xai_perplexity", r"(?:gsk_|xai-|pplx-|nvapi-|csk-|tvly-|fw_|pcsk_|lsv2_)[\w-]{20,}", "gsk_"),
    _key("huggingface_replicate", r"(?:hf|r8)_[A-Za-z0-9]{30,}", "hf_"),
    _key("google", r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}", "AIza"),
    Rule(
        "key.aws",
        SECRET,
        r"(?:\b|_)((?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16})\b",
        "AKIA" + "X1" * 8,
        "ASIAPACIFIC",
    ),
    _key("azure", r"[\w~.]{3}\dQ~[\w~.-]{31,}", "abc8Q~"),
    _key(
        "cloud",
        r"(?:do[opr]_v1_|hv[sb]\.|dp\.(?:st|pt)\.|sbp_|glsa_|glc_)[\w.=-]{24,}|dapi[0-9a-f]{32}",
        "dop_v1_",
    ),
    _key("github", r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{22,}", "ghp_"),
    _key("gitlab_atlassian", r"(?:gl(?:pat|ptt|rt|dt)-|ATATT|ATBB)[\w.=-]{19,}[\w=-]", "glpat-"),
    _key("packages", r"npm_[A-Za-z0-9]{36,}|pypi-AgE[\w-]{30,}|dckr_pat_[\w-]{20,}", "npm_"),
    _key("slack", r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}", "xoxb-"),
    _key(
        "messaging",
        r"SG\.[\w-]{16,}\.[\w-]{16,}|SK[0-9a-f]{32}\b|xkeysib-[\w-]{30,}|\d{8,10}:AA[\w-]{30,}",
        "xkeysib-",
    ),
    _key("stripe", r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}", "sk_live_"),
    _key("square_shopify", r"(?:sq0(?:atp|csp)-|shp(?:at|ss|ca|pa)_)[\w-]{22,}", "shpat_"),
    _key("mollie_adyen", r"live_[A-Za-z0-9]{30,}|AQE[A-Za-z0-9+/]{60,}=*-\S{20,}", "live_"),
    Rule(
        "webhook",
        SECRET,
        r"(?:hooks\.slack\.com/[a-z]+|discord\.com/api/webhooks)/([\w/-]{20,})",
        "https://hooks.slack.com/services/T0/B0/" + _RANDOM,
        "https://hooks.slack.com/services/new",
    ),
)
