"""What a field's key says about its value."""

import re
from dataclasses import dataclass

from agentspoor.processors.redaction.match import ACCOUNT, PERSON, SECRET, Action
from agentspoor.processors.redaction.rules import national_ids
from agentspoor.processors.redaction.rules.addresses import HOUSE_NUMBER, POSTCODE
from agentspoor.processors.redaction.rules.births import DATE
from agentspoor.processors.redaction.rules.records import RECORD_NAMES, RECORD_NUMBER
from agentspoor.processors.redaction.rules.secrets import NO_SECRET

ANY_DEPTH = "**"
ANY_PREFIX = r"(?:\w+[_])?"
_CUT_MARK = r" ?(?:\.\.\.|…|[\[<(](?:(?i:truncated)|\.\.\.)).{0,40}"


@dataclass(frozen=True, eq=False)
class FieldRule:
    """`path` has a pattern for each of the last keys, in snake case, in which every `_` is optional."""

    name: str
    path: tuple[str, ...]
    type: str = ""  # if empty, that of the value's shape
    action: Action | None = None  # if None, that of the type
    shape: re.Pattern[str] | None = None  # what the whole value must look like
    bare_shape: re.Pattern[str] | None = None  # the same in prose, where no quote shows its end
    must_spell_a_name: bool = False  # for keys such as `name`, which things have too
    cut_shape: re.Pattern[str] | None = None  # what is left of a value that was cut off
    is_configured: bool = False  # covers all below the field, whatever it looks like
    tool: str | None = None
    spared_keys: frozenset[str] = frozenset()  # in data that does not say which tool it is of


def snake_case(key: str) -> str:
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", key)).lower()


def configured(path: str, action: Action, tool: str | None = None, source: str = "field") -> FieldRule:
    def pattern(key: str) -> str:
        if key == ANY_DEPTH:
            return key
        return r"\w*".join("_".join(snake_case(part).replace("_", "")) for part in key.split("*"))

    keys = tuple(pattern(key) for key in path.split(".") if not key.isdigit())
    type = SECRET if action == "redact" else ""
    return FieldRule(f"{source}:{path}", keys, type, action, is_configured=True, tool=tool)


def _field(
    name: str, type: str, path: str, shape: str = "", bare: str = "", spelled: bool = False, cut: str = ""
) -> FieldRule:
    quoted = f"{shape}|(?:{cut}){_CUT_MARK}" if cut else shape
    whole, in_prose, left = (
        re.compile(source) if source else None for source in (quoted, bare or shape, cut)
    )
    return FieldRule(f"field.{name}", tuple(path.split("/")), type, None, whole, in_prose, spelled, left)


_PEOPLE = (
    "customer|passenger|travell?er|guest|patient|person|contact|member|employee|recipient|sender|buyer|owner"
    "|author|holder|card_holder|account_holder|beneficiary|payee|applicant|student|billing|shipping|klant"
    "|passagier|ontvanger|afzender|rekening_houder|contact_persoon|debtor|payer|spouse|doctor|physician"
    "|policy_holder|insured|borrower|medewerker|werknemer|verzekerde"
)
# These can also be a team, a firm or a program.
_ROLES = (
    "user|client|assignee|manager|supervisor|approver|reviewer|reporter|request[eo]r|caller|candidate"
    "|subscriber|creditor|counterparty|attendee|organi[sz]er|next_of_kin|leidinggevende|melder|aanvrager"
)
# What a form says about a field, under that field's key.
_NO_COMPLAINT = (
    r"(?!(?i:(?:is|must|should|may|does|can|has|moet|mag) (?:be|not|too|required|invalid|already"
    r"|contain|have|niet"
    r"|minimaal|verplicht|te|ongeldig)\b|(?:can't|cannot|doesn't|this field|field) [a-z]"
    r"|too (?:short|long|weak)|password (?:updated|unchanged)\b"
    r"|(?:(?:first|last) name|(?:forgot|enter|confirm|reset|change)(?: your)? password\??)(?:$|<)"
    r"|(?:required|invalid|missing|expired|incorrect|verplicht|verlopen|vergeten|onjuist|ongeldig)\.?(?:$|\s)))"
)
_NAME = _NO_COMPLAINT + (
    r"(?!(?i:none|null|unknown|n/a|string|anonymous|user|assistant|system)$|.*\.[a-z]{2})"
    r"[^\W\d_][^\d_@<>{}\[\]=/:\n]{0,99}"
)
_NAME_WORD = r"(?!None|True|False|Optional|String|Field)[A-Z][A-Za-z'-]*+(?![(\[_:]|\.\w)"
_BARE_NAME = (
    rf"(?:(?>[A-Z]\.){{1,4}}+ ?(?:(?:van|de[nr]?|te[nr]?) ){{0,2}})?{_NAME_WORD}"
    rf"(?:[ +](?:(?:van|de[nr]?|te[nr]?|von|da|di|el|al) ){{0,2}}{_NAME_WORD}){{0,3}}"
    r"|(?<![ ]= )(?!str|text|varchar|req|none|null|self|name|first|last|the |your )"
    r"[a-z]{2,}(?:[ +][a-z]+){0,3}(?=[&,\n]|\Z)"
)
_STREET = r"(?s)(?=.*\w)(?!0x|\w+://|[\w.:\[\]-]*[.:][\w.:\[\]-]*$|\S+@).{1,200}"
_BARE_STREET = r"(?=[^,\n]{0,40}\d)(?:\d+[A-Za-z]? )?[A-Za-z][\w.'-]*(?: [A-Z\d][\w'-]*){1,4}"
_RANDOM = r"(?=\S*\d|\S+[A-Z]\S*[A-Z]\S*[A-Z])(?=\S*[A-Za-z])[\w.~+/=:-]{12,}"
_KEY_MATERIAL = r"(?!/[a-z]+/)(?=\S*[A-Z\d])[A-Za-z\d+/]{16,}={0,2}"  # not the path of a file
_NEVER = r"(?!)"
_FIRST_DIGITS = r"\d(?:[ .-]?\d){2,18}[ .-]?"
_MAILBOX = r"[\w.+-]{1,64}+@"
# A Kubernetes Secret is referred to by a name such as `tls-cert`. "my-long-secret" may well be the secret.
_VALUE_ENDS = r"(?: *+(?:[\r\n]|\Z)| +#)"
_NO_RESOURCE_NAME = rf"(?![a-z]{{2,20}}\d?(?:-[a-z]{{2,20}}\d?){{0,5}}{_VALUE_ENDS})"
_NO_NAME_OF_A_SECRET = (
    r"(?!(?:(?:[a-z]{2,20}\d?-){1,4}(?:tls|certs?|certificate|ca|credentials|creds)|inherit)"
    rf"{_VALUE_ENDS})"
)
# How a secret is written or hashed.
_NO_METHOD = (
    r"(?!(?i:utf-?(?:8|16|32)|ascii|latin-?1|iso-8859-1|base(?:32|64)|hex|md5|sha-?(?:1|256|384|512)"
    rf"|[her]s(?:256|384|512)|[bs]crypt|argon2(?:i?d|i)?|pbkdf2|plaintext){_VALUE_ENDS})"
)
_CUSTOM = "(?:_c)?"  # as Salesforce ends the name of a field that a customer added
_PASSWORD = rf"{_NO_COMPLAINT}{_NO_METHOD}(?!(?i:true|false|yes|no)$).+"

_SECRETS = (
    configured("customer.bank_account", "pseudonymize"),
    configured("auth.bearer_token", "redact"),
    _field(
        "secret_reference",
        SECRET,
        ANY_PREFIX + "(?:existing|tls|image_pull)_secrets?",
        f"(?s){_NO_RESOURCE_NAME}{_PASSWORD}",
    ),
    _field("secret", SECRET, "secrets?", f"(?s){_NO_NAME_OF_A_SECRET}{_PASSWORD}"),
    _field(
        "password",
        SECRET,
        r"\w*(?:pass_(?:word|wd|phrase|code)|wachtwoord|secret)s?(?:_(?:hash|confirm|confirmation|\d))?"
        r"|(?:db|smtp|mail|admin|user|redis|mysql|ftp|proxy)_pass",
        f"(?s){_PASSWORD}",
    ),
    _field("password_part", SECRET, "pass_word|wachtwoord/new|old|current|confirm|plain|hash"),
    _field(
        "recovery",
        SECRET,
        f"{ANY_PREFIX}(?:(?:security|secret)_answers?|(?:recovery|backup)_codes?|(?:seed|recovery)_phrase"
        "|(?:recovery|licen[cs]e|wpa_2?|wifi|pre_shared)_key|psk)",
        rf"(?s){_NO_COMPLAINT}.+",
    ),
    _field("tls_key", SECRET, "tls/key", _KEY_MATERIAL),
    _field("mnemonic", SECRET, "mnemonic", r"[a-z]+(?: [a-z]+){11,23}"),
    _field("basic_auth", SECRET, "auth", r"(?!.*[A-Z][a-z]{6})(?=.*[A-Z])[A-Za-z\d+/]{14,}={0,2}"),
    _field("pass", SECRET, "auth|credentials?|login/pass|pw"),
    _field(
        "one_time_code", SECRET, "t?otp(?:_code)?|(?:verification|mfa|2_fa|sms|security)_code", r"\d{3,8}"
    ),
    _field("pwd", SECRET, ANY_PREFIX + "pwd", r"[^/].*"),  # not the working directory
    _field(
        "key",
        SECRET,
        r"\w*(?:api|secret|private|access|signing|encryption|account|subscription|master)_keys?",
    ),
    _field(
        "token", SECRET, r"\w*(?:access|refresh|auth|bearer|api|session|security|csrf|xsrf|private|bot)_token"
    ),
    _field(
        "no_secret",
        SECRET,
        rf"\w*(?:{NO_SECRET}|s_3)_(?:token|key)",
        _NEVER,
    ),
    _field("parsed_token", SECRET, "(?:un)?expected_token", _RANDOM),
    _field("named_token", SECRET, r"\w+[_]token", _NO_COMPLAINT + r"[\w.~+/=:-]{8,}"),
    _field("other_token", SECRET, ANY_PREFIX + "(?:token|credentials?)", _RANDOM),
    _field("other_key", SECRET, r"\w+[_]key", r"(?=\S*\d)(?=\S*[A-Za-z])[\w+=]{20,}"),
    _field("header", SECRET, "(?:proxy_|http_)?authorization|(?:set_|http_)?cookies?"),
    _field("cookie", SECRET, r"cookies?/\w*(?:sess|sid|auth|token)\w*"),
    _field(
        "card_code",
        SECRET,
        r"(?:card_)?(?:cv[cv]_2?|pin_code)|pin|puk(?:_code)?|card_security_code",
        r"\d{3,8}",
    ),
)
_PERSONAL = (
    _field(
        "email",
        "EMAIL",
        ANY_PREFIX + "e_mail(?:_address|_adres)?s?",
        rf"{_MAILBOX}(?:[\w-]++(?>\.[\w-]++)++|[\w-]*+\.?)",
        rf"{_MAILBOX}[A-Za-z][\w-]*+(?!\.\w\w)",  # a whole address is found by its shape
        cut=rf"[a-z][\w.+-]{{2,63}}?|{_MAILBOX}[\w-]*+(?:\.\w?)?",
    ),
    _field(
        "card",
        "CARD",
        "(?:credit_|debit_)?card_(?:number|num|no)|kaart_nummer",
        r"\d(?:[ -]?\d){11,18}",
        cut=_FIRST_DIGITS,
    ),
    _field(
        "iban",
        "IBAN",
        ANY_PREFIX + "iban",
        r"[A-Za-z]{2}\d\d(?: ?[A-Z\d]){8,30}",
        cut=r"[A-Z]{2}\d[A-Z\d ]{1,40}",
    ),
    _field(
        "account",
        ACCOUNT,
        r"(?:bank_)?(?:account|acct|routing)_(?:number|num|no)|bank_account|(?:bank_)?rekening_(?:nummer|nr)"
        "|bban",
        r"\d(?:[ .-]?\d){5,16}",
        cut=_FIRST_DIGITS,
    ),
    _field(
        "plate", "NATIONAL_ID", "licen[cs]e_plate|number_plate|kenteken", r"(?=.{0,8}\d)[A-Z\d][A-Z\d-]{4,8}"
    ),
    # As on a Dutch passport or identity card. An invoice can have a "documentnummer" too.
    _field("document", "NATIONAL_ID", "document_(?:nummer|nr)", r"[A-NP-Z]{2}[A-NP-Z\d]{6}\d"),
    _field("record", ACCOUNT, f"{ANY_PREFIX}(?:{RECORD_NAMES.replace(' ', '_')})", RECORD_NUMBER),
    _field("patient", ACCOUNT, "patient_identifier", r"(?=\D*\d)\w[\w./-]{2,40}"),
    _field("sort_code", ACCOUNT, "sort_code", r"\d\d[ -]?\d\d[ -]?\d\d"),
    _field("position", "ADDRESS", "latitude|longitude|lat|lng|lon", r"-?\d{1,3}\.\d{4,}"),
    _field(
        "bsn",
        "BSN",
        f"{ANY_PREFIX}bsn(?:_(?:nummer|number|nr))?{_CUSTOM}|burger_service_nummer",
        r"\d(?:[ .-]?\d){7,8}",
        cut=_FIRST_DIGITS,
    ),
    _field(
        "ssn",
        "SSN",
        f"{ANY_PREFIX}ssn{_CUSTOM}|social_security(?:_number|_no)?{_CUSTOM}",
        r"\d(?:[ -]?\d){7,8}|\d{3}-\d\d-\d{0,2}",
        cut=_FIRST_DIGITS,
    ),
    _field(
        "phone",
        "PHONE",
        ANY_PREFIX + "(?:(?:tele|cell|home|work)?phone|telefoon|mobile|mobiel|msisdn)"
        "(?:_(?:number|nummer|num|no|nr))?s?|tel|fax|cell"
        "|caller_id|(?:from|to|caller|called|contact|whatsapp)_number|mobiele_nummer",
        r"(?!\d{4}-\d\d-\d\d)\+?\(?\d(?:[ ()./-]{0,3}\d){6,14}(?: ?(?:x|ext\.?) ?\d{1,6})?",
        cut=r"\+?\(?\d(?:[ ()./-]{0,3}\d){3,14}[ ()-]{0,2}",
    ),
    _field(
        "name",
        PERSON,
        ANY_PREFIX + "(?:(?:first|last|middle|given|family|sur|fore|maiden|nick)_names?|[fl]name|name_on_card"
        "|(?:voor|achter|roep|meisjes|familie|geslachts|volledige)_naam|voor_namen)|full_name|legal_name"
        "|preferred_name",
        _NAME,
        _BARE_NAME,
        cut=r"[A-Z][^\W\d_]{1,40}(?: [^\W\d_]{1,40}){0,4}",
    ),
    _field("surname", PERSON, "sn", r"(?:[a-z]{2,3} ){0,2}[A-Z][a-z]+(?:[ -][A-Z][a-z]+)?"),  # LDAP
    _field("initials", PERSON, "voor_letters", r"(?:[A-Z][a-z]{0,2}\. ?){1,6}|[A-Z]{1,5}"),
    _field("name_part", PERSON, "name/first|last|middle|given|family|full", _NAME),
    _field(
        "user_name",
        "USER_ID",
        ANY_PREFIX + "(?:user|customer|member|account)_id|user_name|login|handle",
        r"[A-Za-z]{2,}(?:[._][A-Za-z]{2,}){1,3}[._-]?\d*",
        r"(?<!= )[a-z]{2,}(?:[._][a-z]{2,}){1,3}(?<!id)(?<!name)[._-]?\d*(?![\w.(\[])",
        spelled=True,
    ),
    _field(
        "persons_name",
        PERSON,
        f"{ANY_PREFIX}(?:{_PEOPLE})_(?:full_)?(?:name|naam)",
        _NAME,
        _BARE_NAME,
    ),
    _field("name_of_person", PERSON, f"(?:{_PEOPLE}|user)s?/(?:display_)?name|naam", _NAME),
    _field(
        "any_name",
        PERSON,
        rf"{ANY_PREFIX}(?:name|naam|{_ROLES}|{_PEOPLE})s?|\w+[_]by|cn|fn|nm"
        "|(?:naam_)?tegenpartij|naam_omschrijving",
        _NAME,
        _BARE_NAME,
        spelled=True,
    ),
    _field(
        "birth",
        "DOB",
        f"{ANY_PREFIX}(?:dob|date_of_birth|birth_(?:date|day)|geboorte_datum|born(?:_on)?){_CUSTOM}",
        rf"(?:{DATE})(?:[T ][\d:.+Z-]+)?|-?\d{{6,13}}",
        DATE,
        cut=r"\d[\d ./:T-]{3,22}",
    ),
    _field("birth_part", "DOB", "dob|date_of_birth|birth_(?:date|day)/year|month|day", r"\d{1,4}"),
    _field(
        "street",
        "ADDRESS",
        ANY_PREFIX
        + r"(?:(?:address|addr|adres)_(?:line_\d?|regel_\d?|\d)|street(?:_(?:address|name|line))?(?:_\d)?"
        "|straat(?:_naam)?|strt_nm)",
        _STREET,
        _BARE_STREET,
    ),
    _field("street_line", "ADDRESS", r"\w*address|shipping|billing/line_\d?s?|unit|apartment|suite", _STREET),
    _field(
        "address",
        "ADDRESS",
        r"\w*(?:address|adres)",
        # Thai, Chinese and Japanese have no spaces, and may spell out the numbers.
        r"(?s)(?:(?=.*\d)(?=.*[^\W\d]{3})(?=\S+\s)|(?=.*[\u0e00-\u0e7f\u3040-\u9fff]{6}))[^@]{5,200}",
        _NEVER,
        cut=r"(?:\d+\w? )?[A-Z][a-z][\w ,'-]{1,200}",
    ),
    _field("house_number", "ADDRESS", "(?:house|huis|street)_(?:number|nummer|no|nr)|bldg_nb", HOUSE_NUMBER),
    _field("postcode", "ADDRESS", ANY_PREFIX + "(?:zip(?:_code)?|post(?:al)?_code)", rf"\d{{9}}|{POSTCODE}"),
)


def built_in(regions: tuple[str, ...]) -> tuple[FieldRule, ...]:
    local_names = [names.replace(".?", "_").replace(".", "_") for names in national_ids.names_in(regions)]
    documents = [
        "national_id|passport|paspoort|drivers?_licen[cs]e|tax_id|id_card|nino|national_insurance",
        *local_names,
    ]
    national_id = f"(?:{'|'.join(documents)})(?:_(?:number|nummer|no|nr))?{_CUSTOM}"
    return (
        *_SECRETS,
        _field(
            "national_id",
            "NATIONAL_ID",
            national_id,
            r"(?=\D*\d)[A-Z\d](?:[ ./-]?[A-Z\d]){5,19}",
            cut=r"(?=\D*\d)[A-Z\d][A-Z\d /-]{2,24}",
        ),
        *_PERSONAL,
    )
