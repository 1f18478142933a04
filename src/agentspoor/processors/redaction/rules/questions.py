"""What an agent asks for, and what a bare answer to that looks like."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from agentspoor.processors.pseudonym_form import DIGEST_FORM, TYPE_FORM
from agentspoor.processors.redaction import people
from agentspoor.processors.redaction.match import ACCOUNT, KEPT, PERSON, SECRET
from agentspoor.processors.redaction.rules.addresses import (
    HOUSE_NUMBER,
    POSTCODE,
    STREET_LINE,
    is_a_street_line,
)
from agentspoor.processors.redaction.rules.births import DATE
from agentspoor.processors.redaction.rules.passphrases import phrase_end
from agentspoor.processors.redaction.rules.records import RECORD_NAMES, RECORD_NUMBER
from agentspoor.processors.redaction.rules.rule import Candidate, Rule
from agentspoor.processors.redaction.rules.secrets import is_placeholder, is_said_of_a_password
from agentspoor.processors.redaction.search import PatternSet

_LONGEST_ANSWER = 100  # of the values with which a reply begins
LONGEST_QUESTION = 600  # the end of a longer message is read


class _Question(NamedTuple):
    type: str
    subject: str  # RE2
    shape: str
    example: tuple[str, str]
    check: Callable[[str], bool] = bool


def _is_a_password(value: str) -> bool:
    if re.fullmatch(r"\S{4,}|[a-z]+(?: [a-z]+){2,5}", value):
        return not is_said_of_a_password(value)
    if value.count(" ") == 1 and re.search(r"[\d@$#]", value):
        return not re.search(r"[.,!?] ", value)
    return phrase_end(value, 0) == len(value)


_DIGITS = r"\d(?:[ .-]?\d)"
_NAME = r"(?=\S)(?>[^\W\d_]{1,2}\.|(?i:mrs|dhr|mevr)\.)*+(?>[^\W\d_]|['-])*+"
# Of several that a message asks, the first whose shape fits is the one answered.
_QUESTIONS = (
    _Question("SSN", "social security|your social\\b|ssn", rf"{_DIGITS}{{8}}|\d{{4}}", ("SSN", "8726")),
    _Question("BSN", "bsn|burgerservice|sofi", rf"{_DIGITS}{{7,8}}", ("BSN", "111222334")),
    _Question(
        "NATIONAL_ID",
        "passport|paspoort|driv\\S+ licen[cs]e|rijbewijs|national id|tax id|document ?num"
        "|kenteken|licen[cs]e plate",
        r"(?=.*\d)[A-Za-z\d-]{6,20}",
        ("passport number", "533380006"),
    ),
    _Question("CARD", "card number|kaartnummer", rf"{_DIGITS}{{11,18}}", ("card number", "4111111111111112")),
    _Question(
        "IBAN",
        "iban|rekeningn|bank account",
        r"[A-Za-z]{2}\d\d(?: ?\w){8,30}",
        ("IBAN", "NL91ABNA0417164301"),
    ),
    _Question(
        ACCOUNT,
        "bank account|(?:account|routing) number|(?:bank)?rekeningn",
        rf"{_DIGITS}{{5,16}}",
        ("account number", "000123456789"),
    ),
    _Question(ACCOUNT, rf"{RECORD_NAMES}|pati\S+ntnummer", RECORD_NUMBER, ("MRN", "00482913")),
    _Question(
        "DOB",
        r"date of birth|birth ?da|dob\b|geboorted|you born|(?:u|je) geboren",
        DATE,
        ("date of birth", "14-03-85"),
    ),
    _Question(
        "PHONE",
        "your (?:tele|cell ?)?phone|phone number|mobile|telefoonn|mobiele?|06"
        "|number (?:to|can (?:i|we)) (?:reach|call)|nummer (?:kan ik|kunnen we|bent u|ben je)",
        r"\+?\(?\d(?:[ ().-]{0,2}\d){6,14}",
        ("phone number", "4155552671"),
    ),
    _Question(
        "ADDRESS",
        "address|(?:bezorg|aflever|factuur|woon|huis|post)?adres|street|straat|do you live|woont? (?:u|je)",
        STREET_LINE,
        ("address", "12 Broadway"),
        is_a_street_line,
    ),
    _Question(
        "ADDRESS",
        "zip|post(?:al)? ?code|house number|huisnummer",
        rf"{POSTCODE}|{HOUSE_NUMBER}|\d{{4}} ?[A-Z]{{2}} (?:nummer |nr\.? )?{HOUSE_NUMBER}",
        ("zip code", "94107"),
    ),
    _Question(
        SECRET,
        r"pin(?:code)?\b|cv[vc]|otp\b|puk|(?:verificatie|beveiligings|inlog|toegangs|sms-?)code"
        r"|(?:security|verification|authentication|login|access|one.time|2fa|sms|digit|cijferige) code"
        r"|code (?:that )?(?:we|i|die we|die ik) |code (?:\w+ ){0,4}(?:sms|text message)",
        rf"{_DIGITS}{{2,7}}",
        ("PIN", "4821"),
    ),
    _Question(
        SECRET,
        "pass(?:word|phrase|code)|[a-z]*wachtwoord|api key|answer to (?:your|the) se\\w+ question",
        ".+",
        ("password", "Zomer2024!"),
        _is_a_password,
    ),
    _Question(
        PERSON,
        r"(?:(?:first|last|full|family|given|middle|maiden) |sur)name|(?:your|uw|je|jouw) (?:name|naam)"
        "|(?:voor|achter|meisjes|volledige )naam|name and (?:date of )?birth|naam en geboorte"
        "|name (?:is|was|should|did) [a-z ]{0,30}(?:under|book|reserv)|name on (?:the|your)|naam staat"
        "|am i (?:speak|talk|chatt)ing (?:with|to)|spreek ik",
        rf"{_NAME}(?: {_NAME}){{0,3}}",
        ("last name", "Park"),
        lambda value: all(map(people.could_be_a_name, value.split())),
    ),
    # These stay, also if they pass for a BSN.
    _Question(
        KEPT,
        "(?:order|invoice|ticket|tracking|booking|reservation|reference|customer|serial|case|item|article)"
        " (?:number|no\\b|id\\b|code|reference)|(?:order|bestel|factuur|ticket|klant|pakket"
        "|zending|serie|artikel|referentie|reserverings|boekings|dossier)[ -]?(?:nummer|nr|code)"
        "|(?:number|nummer) (?:of|van) (?:the|your|de|uw|je) (?:order|invoice|bestelling|factuur)",
        rf"#?{_DIGITS}{{3,17}}",
        ("order number", "111222333"),
    ),
)
_REQUEST = (
    r"(?:what|which|where|waar|when were|who|wanneer|wie"
    r"|enter|type|provide|give|tell|confirm|verify|share|send|spell|repeat|read|need|choose"
    r"|(?:may|can|could) i|and your|wat|welke?|geef|voer|vul|noem|mag ik|(?:kunt|wilt|heeft) u"
    r"|(?:kun|wil|heb) je"
    r"|graag|en (?:uw|je))"
)
_asked = PatternSet(
    pattern
    for question in _QUESTIONS
    for pattern in (
        rf"(?i)(?:\b|\\n){_REQUEST}[ ':,](?:[^.?!]|(?:\n|\\n) *\d\.)*\b(?:{question.subject})",
        rf"(?i)\b(?:{question.subject})[a-z]*(?: number| code)?(?:(?:,| and| en)(?: [a-z]+,?){{1,4}})?"
        r"(?:\?|,? (?:please|graag))",
    )
).occurring
# "Which application asks for your password?" does not ask for one.
_OTHER_QUESTION = re.compile(
    r"(?i)\b(?:(?:what|which|welke?) (?:(?:error|(?:fout)?melding|fout(?:code)?)\b"
    r"|(?:message|app|applicati(?:on|e)|program(?:ma)?|syste+m|device|browser|site|file|apparaat)s?"
    r" (?:is|are|was|do|does|did|asks?|needs?|wants?|keeps|vraagt|gebruikt?|krijgt?|wilt?)\b)"
    r"|waar moet|where do you (?:enter|type))"
    r"(?>(?! and | en | or | of )[^.?!,\n\\])*+"
)
_REPLY_WORDS = (
    "yes|yeah|yep|no|nope|not|ok|okay|sure|why|what|how|which|i|my|me|you|the|it|is|a|to|for|one|hi|hello|hey"
    "|thank|thanks|please|sorry|wait|done|help|stop|cancel|skip|forgot|never|later|bye|goodbye|refund|don't"
    "|ja|nee|niet|geen|waarom|wat|hoe|ik|mijn|je|u|dat|hoi|hallo|bedankt|dank|moment|even|klopt|prima"
    "|graag|jazeker|gelukt|werkt|worked|works"
)
_OPENERS = frozenset(
    f"{_REPLY_WORDS}|that|this|can|could|actually|alright|great|oh|let|if|got|just|everything"
    "|neither|unfortunately|all|we|there".split("|")
)
_is_a_reply = re.compile(rf"(?i)(?:^| )(?:{_REPLY_WORDS})(?:[ .,!?]|$)").search
_is_an_interjection = re.compile(
    r"(?i)h+m+|u+h*m*|e+h+m*|[oa]h+|oops|well|good|great|fine|(?:al)?right|perfect|sorry|nou|tja|oei|goed|helaas"
).fullmatch
CORRECTION = r"(?>(?i:sorry|oops|no|wait|actually|i meant?|nee|oeps|ik bedoel)[,.!:]? ){1,3}+(?=\S{0,40}\d)"
_FILLER = (
    r"(?>(?i:oh|ah|hmm|then|maybe|try|(?:got|found) it|here it is|(?:it )?(?:must|might|should) be"
    r"|misschien|gevonden|dan|probeer)[,.!:]? ){1,3}+(?=\S{0,40}\d{3})"
)
# Its group is the word after it, if that is followed as the first word of a sentence is.
_LEAD_IN = re.compile(
    rf"\s*+(?>{CORRECTION}|{_FILLER})?+"
    r"(?>(?i:yes|sure|ok|okay|of course|certainly|ja|hoor|natuurlijk|zeker)[,.!]? )*+"
    r"(?>(?i:(?:it|that)(?:['\u2019]?s| is)|(?:dat|het|die) is) )?+[\"'`]?+"
    r"(?=([A-Za-z]++)(?:[,.!]? (?:[a-z]++|I)\b|['\u2019])|[^\s*\0])"
).match
_THANKS = re.compile(r"(?i),? (?:thanks|thank you|bedankt)[.!]?\s*\Z")
_WORD = re.compile(r"(?!\d[.)] )(?<!\S)\S+")  # not the number of an item in a list
_ENDS_A_CLAUSE = re.compile(r"""(?i)(?<=[!?])|["'`]?(?:[.,;!]|\s*(?:\n|\Z)| (?:and|but|en|maar) )""").match
_ENDS_AN_ITEM = re.compile(r" *+\r?\n\d[.)] ").match
_is_between_values = re.compile(
    r"(?i)(?:and|en|[&/-]|exp|cv[vc]:?|\d\d?/(?:20)?\d\d|\w[\w.+-]*@[\w.-]+\w)[,.]?"
).fullmatch
HIDDEN = rf"\[(?:REDACTED|DROPPED|{TYPE_FORM}:{DIGEST_FORM})\]|\0|\*{{3}}"
_HIDDEN = re.compile(HIDDEN)
_ZIP_AFTER_A_TOWN = re.compile(r"(?:,? [A-Z][A-Za-z]*){1,4},? (\d{5}(?:-\d{4})?)\b").match
_MOST_WORDS = 8  # of one value

Answer = tuple[int, int, str]  # a range and its type


def value_start(text: str, position: int = 0) -> int | None:
    """Where a reply could hold a value. Most begin like a sentence, and cost no more than this."""
    lead = _LEAD_IN(text, position)
    return None if lead is None or (lead[1] and lead[1].lower() in _OPENERS) else lead.end()


def answers_to(message: str, reply: str) -> tuple[Answer, ...]:
    """The values that the message asked for, if the reply begins with them."""
    if (start := value_start(reply)) is None:
        return ()
    asked = _asked_in(message)
    return _values(reply[: start + _LONGEST_ANSWER + 1], start, asked) if asked else ()


def types_asked_in(message: str) -> set[str]:
    return {_QUESTIONS[index].type for index in _asked_in(message)}


def _asked_in(message: str) -> frozenset[int]:
    asked = _subjects(question := message[-LONGEST_QUESTION:])
    if asked and _OTHER_QUESTION.search(question):
        return _subjects(_OTHER_QUESTION.sub("what", question))
    return asked


def _subjects(question: str) -> frozenset[int]:
    return frozenset(index // 2 for index in _asked(question.encode(errors="replace")))


@lru_cache(maxsize=4096)
def _values(reply: str, start: int, asked: frozenset[int]) -> tuple[Answer, ...]:
    """One after another, each question once. They count up to the last place where a clause ends."""
    is_cut = len(reply) > start + _LONGEST_ANSWER
    reply = _THANKS.sub("", reply)
    words = list(_WORD.finditer(reply, start))[: -1 if is_cut else None]
    waiting = [_QUESTIONS[index] for index in sorted(asked)]
    values: list[Answer] = []
    sure = index = 0
    while index < len(words):
        if found := _longest_value(reply, words[index : index + _MOST_WORDS], waiting):
            count, end, question = found
            waiting.remove(question)
            values.append((words[index].start(), end, question.type))
            if question.shape == STREET_LINE and (zip_code := _ZIP_AFTER_A_TOWN(reply, end)):
                return (*values, (*zip_code.span(1), question.type))
        elif not values and _HIDDEN.match(words[index][0]):  # redacted before: what stayed then, stays now
            waiting = [question for question in waiting if question.type == KEPT]
            count, end = 1, words[index].end()
        elif _is_between_values(words[index][0]):
            count, end = 1, words[index].end()
        else:
            break
        index += count
        if _ENDS_A_CLAUSE(reply, end):
            sure = len(values)
    return tuple(values[:sure])


def _longest_value(
    reply: str, words: list[re.Match[str]], questions: list[_Question]
) -> tuple[int, int, _Question] | None:
    """The number of its words, its end, and what it answers."""
    start = words[0].start()
    for count in range(len(words), 0, -1):
        said = reply[start : words[count - 1].end()]
        for question in questions:
            value = said.rstrip(".,;\"'`" if question.check is _is_a_password else ".,;\"'`!")
            goes_on = _goes_on(reply, start + len(said), value)
            if re.fullmatch(question.shape, value) and _is_a_value(value, question, goes_on):
                return count, start + len(value), question
    return None


def _goes_on(reply: str, end: int, value: str) -> bool:
    """An item of a list stands alone, unless it has an ordinary word: it may answer any question."""
    if _ENDS_AN_ITEM(reply, end):
        return any(map(people.is_also_a_word, re.findall(r"\w+", value)))
    return end < len(reply.rstrip())


def _is_a_value(value: str, question: _Question, goes_on: bool) -> bool:
    if is_placeholder(value) or value[0] in "[*" or _HIDDEN.search(value) or not question.check(value):
        return False
    if any(map(str.isdigit, value)):
        return True
    if _is_a_reply(value) or value.endswith("?"):
        return False
    if not goes_on:
        return True
    # Many words can open a sentence: "Well, I forgot".
    if _is_an_interjection(value.rstrip("!")):
        return False
    if question.type == PERSON:
        return any(map(people.is_listed, value.split()))
    return " " in value or not people.is_mostly_a_word(value.rstrip("!"))


def _is_answer(type: str, candidate: Candidate) -> bool:
    question = candidate.before(LONGEST_QUESTION).rpartition("\n")[0].rstrip().rpartition("\n")[2]
    found = [answer for answer in answers_to(question, candidate.value) if answer[2] == type]
    if found:
        candidate.start, candidate.end = candidate.start + found[0][0], candidate.start + found[-1][1]
    return bool(found)


# For a conversation that is written out as lines of one text.
RULES = tuple(
    Rule(
        f"answer.{type.lower()}",
        type,
        r"\n(?i:user|human|customer|klant|gebruiker): ([^\r\n]+)",
        f"Agent: What is your {subject}?\nUser: {value}",
        f"Agent: What is your {subject}?\nuser: why?\nAgent: And the order?\nuser: 4821",
        partial(_is_answer, type),
        may_begin_inside=False,
    )
    for type, (subject, value) in {question.type: question.example for question in _QUESTIONS}.items()
    if type != KEPT
)
