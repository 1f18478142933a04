"""Street addresses and postcodes, in English and Dutch. A city alone points at nobody, and stays."""

import re

from agentspoor.processors.redaction.people import is_also_a_word, is_mostly_a_word, spells_a_name
from agentspoor.processors.redaction.rules.rule import Candidate, Rule

_PLAIN_STREET = "street|avenue|ave|road|rd|boulevard|blvd|lane|parkway|pkwy|terrace|crescent|st"
_STREET = _PLAIN_STREET + (
    "|drive|dr|ln|court|ct|way|place|pl|circle|cir|square|sq|highway|hwy|trail|close|gardens|grove|plaza"
    "|row|alley|mews|hill|walk|parade|broadway|pike|ridge|heights|crossing|loop|park"
)
_PLAIN_DUTCH_STREET = "straat|laan|weg|plein|gracht|kade|singel|dijk|dreef|steeg|plantsoen|stras?se|gatan|vej"
_DUTCH_STREET = _PLAIN_DUTCH_STREET + (
    r"|str\.?|hof|pad|markt|wal|baan|park|dam|haven|burg|veld|kamp|erf|akker|gaarde?|boulevard|lei|brink"
    "|hoek|oord|zijde|vest|werf|allee|platz|gasse|gade|veien|vagen"
)
_DUTCH_PREFIX = (
    r"(?:(?i:van|de[nr]|nieuwe|oude|lange|korte|grote|kleine|hoge|lage|verlengde|eerste|tweede|derde|[123]e"
    r"|sint|st\.|prins(?:es)?|koning(?:in)?|burgemeester|burg\.|dokter|dr\.|prof\.|professor|pastoor"
    r"|generaal)|[A-Z][a-z]*\.?) "
)
_STATES = (
    "A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ALN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|PA|RI|S[CD]|T[NX]|UT|V[AT]"
    "|W[AIVY]"
)
HOUSE_NUMBER = r"[1-9]\d{0,3}(?:[a-zA-Z]\b|-\w{1,3}\b| (?:[A-H]|I{2,3}|[b-d]|bis|hs|hoog)\b|\b)"
POSTCODE = r"\d{5}(?:-\d{4})?|\d{4} ?[A-Za-z]{2}\b|\d{4}|[A-Za-z]{1,2}\d[A-Za-z\d]? ?\d[A-Za-z][A-Za-z\d]"
_STREET_NAME = r"(?:[^\W\d_]{1,4}\. |\d+(?:e|st|nd|rd|th) |'?[^\W\d_][\w'-]* ){0,3}[^\W\d_][\w'-]+"
STREET_LINE = rf"{_STREET_NAME}\.? {HOUSE_NUMBER}|\d{{1,6}}[A-Za-z]? {_STREET_NAME}"
_UNIT = r"suite|ste\.?|apt\.?|apartment|appartement|p\.? ?o\.? box|postbus"
_LINE_WITH_A_STREET = re.compile(
    rf"\d{{1,6}}[A-Za-z]? (?:((?:[^\s,]+ ){{1,3}}(?i:{_STREET}))\b|(?![A-Z]{{2}} )({_STREET_NAME})\Z)"
    r"|((?:[123]e )?[^\d,\n]{2,60}?)(?: nr\.?| nummer)? ?\d"
)

is_a_kind_of_street = re.compile(f"{_STREET}|{_DUTCH_STREET}").fullmatch
_is_a_unit = re.compile(rf"(?i){_UNIT}|flat|unit|floor|room|building|kamer").fullmatch
_ends_as_a_street = re.compile(rf"(?i)...(?:{_DUTCH_STREET})\Z").search
_is_prose_word = re.compile(
    r"(?i)\b(?:the|an?|of|to|in|on|at|for|and|or|is|are|was|my|your|per|by|with|from|down|up|more|other"
    r"|minutes?|mins?|hours?|days?|miles?|km|[gtm]b|hard|flash|usb|disk|test|one|two|round|bike|off|wheel"
    r"|am|pm|de|het|een|en|op|aan|naar|bij|ik|mijn|voor|om|met|dat|niet|nog|al|sinds|hier|nu|er|adres"
    r"|nummer|postcode)\b"
).search
_has_cue = re.compile(
    r"(?i)ad+res|\bwo[no]|\bliv(?:e|ing)|verhui|\bmoved?\b|bezorg|stuur|sturen|\bship|deliver|post.?code"
    r"|huisn|straat"
).search
_not_a_dutch_street = re.compile(
    r"(?i)(?:^| )(?:onder|vlak|gewoon|ronde?|grof|simpel|halver|door|uit|om|snel|vroeg|i|think|note|track"
    r"|touch|key|game|mouse|idea|super|bouw|arbeids|woning|loop|rij|zend|pret|sub|a|ma|s|sch|p|invoer|tekst"
    r"|in|antw|wachtw|w|akk|rec|amster|rotter|schie(?=dam)|til|lim|middel(?=burg))"
    r"(?:weg|pad|markt|baan|park|str|dam|erf|veld|hoek|oord|burg)\b"
).search
_is_numbered_thing = re.compile(
    r"(?i)pagina|kamer|kassa|balie|poort|gate|versie|stap|regel|lijn|vraag|optie|kanaal|verdieping|etage"
    r"|afdeling|maat|model|route|order|factuur|rekening|bestelling|artikel|phone|ipad|galaxy|pixel|station"
    r"|windows|watch|series?|website|dag\b"
).search
_is_a_choice = re.compile(r"(?i)(?:option|number|address|choice|item|step|keuze|package|thing)s?").fullmatch
_is_a_quantity = re.compile(
    r"(?i)[.,:/]\d|%| ?(?:x|keer|dag|we[e]?k|maand|uur|jaar|min|euro|stuks|km|[gm]b|day|hour|time|inch"
    r"|januari|februari|maart|april|mei|juni|juli|augustus|september|oktober|november|december)(?:en|s)?\b"
).match
_is_a_short_word = re.compile(
    r"(?i)[kmgt][bw]|[ap]m|ad|bc|ce|[kmc][gml]|[mnu]s|px|pt|hz|cc|tv|eu|u[sk]|ok|id|i[sknft]|e[nr]|o[pfmnrk]"
    r"|t[eoh]|n[aould]|d[eo]|j[ea]|w[eh]|a[lstnh]|z[eo]|b[ye]|m[yeo]|s[otd]|rd|up|he|go|ft|lb|oz|hp|xl|hd|pc"
    r"|vs|ai|cd|ii|iv"
).fullmatch
_follows_a_name = re.compile(r"(?:\A|[,.!] |\b(?:is|am|I'm|it's|It's) )([A-Z][a-z]+ [A-Z][a-z]+),? \Z").search
_zip_is_announced = re.compile(
    rf"(?:(?i:\bzip|postal|post ?code|\blive in)[^\d.!?]{{0,45}}|\b(?:{_STATES}),? (?:USA?,? )?"
    rf"|(?i:\d \w+(?: \w+)? (?:{_STREET})\b\.?|\b(?:suite|apt\.?|unit) #?\w+)[A-Za-z ,\n]{{1,50}}"
    r"|\bUSA, )\Z"
).search


def is_a_street_line(value: str) -> bool:
    """For a `STREET_LINE` that was asked for, and may yet be "option 2" or "5 minutes"."""
    names = [word for word in value.split() if not word[0].isdigit() and len(word) > 1]
    if not names or _is_prose_word(names[-1]) or _is_a_quantity(names[-1]) or _is_a_choice(names[-1]):
        return False
    if any(word.islower() and word not in ("de", "het") and _is_prose_word(word) for word in names):
        return False
    has_a_kind = re.search(rf"(?i)(?:\b(?:{_STREET})|{_DUTCH_STREET})$", names[-1])
    is_a_name = names[-1][0].isupper() or not is_mostly_a_word(names[-1])
    return bool(has_a_kind or (is_a_name and not _is_numbered_thing(value)))


def street_in(value: str) -> str:
    """Of an address, the street without its number, if that is more than an ordinary word."""
    found = _LINE_WITH_A_STREET.match(value)
    street = found[found.lastindex or 0] if found else ""
    is_plain = " " not in street and is_also_a_word(street) and not _ends_as_a_street(street)
    return "" if is_plain or len(street) < 5 or _is_a_unit(street) else street


def _is_street(candidate: Candidate) -> bool:
    _, *names, kind = candidate.value.split()
    if candidate.is_another_number() and not _has_cue(candidate.before(30)):
        return False
    if _is_prose_word(" ".join(names)) or re.search(r"(?:[\d/-]|\d[:,])\Z", candidate.before(2)):
        return False
    if all(name[0].isupper() or name[0].isdigit() for name in names) and kind[0].isupper():
        return True
    return bool(re.fullmatch(_PLAIN_STREET, kind.lower()) or _has_cue(candidate.before(40)))


def _drop_leading_prose(candidate: Candidate) -> None:
    words = candidate.value.split(" ")[:-2]
    for index in reversed(range(len(words))):
        word = words[index]
        is_particle = index > 0 and words[index - 1].lower() == "van"
        if (_is_prose_word(word) and not is_particle) or (word.endswith(".") and len(word) > 5):
            candidate.start += len(" ".join(words[: index + 1])) + 1
            return


def _is_dutch_street(candidate: Candidate) -> bool:
    _drop_leading_prose(candidate)
    value, before = candidate.value, candidate.before(60)
    if _is_a_quantity(candidate.after(12)) or _not_a_dutch_street(value):
        return False
    return bool(
        re.search(rf"(?i)(?:{_PLAIN_DUTCH_STREET})\b", value)
        or _has_cue(before)
        or re.search(r"(?i)\b(?:op|bij|aan|naar|van|at|on)(?: de| het)? \Z", before)
        or re.match(r",? (?:in|te) [A-Z]", candidate.after(6))
        or (value[0].isupper() and re.fullmatch(r", [A-Z][a-z]+(?: [A-Z][a-z]+)?\.?", candidate.after(40)))
    )


def _is_place_with_a_number(candidate: Candidate) -> bool:
    return _is_named_street(candidate) and not _is_numbered_thing(candidate.value)


def _is_british_postcode(candidate: Candidate) -> bool:
    return not re.search(r"(?:[GTM]B|ST|ND|RD|TH)$", candidate.value) or bool(_has_cue(candidate.before(60)))


def _precedes_a_postcode(candidate: Candidate) -> bool:
    letters = candidate.after(10).strip(", \n")[4:].strip()[:2]
    is_postcode = not _is_a_short_word(letters) or re.search(
        r"\d ?[A-Z]{2},? +[A-Z][a-z]", candidate.after(14)
    )
    return bool(is_postcode) and _is_place_with_a_number(candidate)


def _is_named_street(candidate: Candidate) -> bool:
    _drop_leading_prose(candidate)
    name = candidate.value.rsplit(" ", 1)[0].split(" ")[-1]
    return not _is_prose_word(name) and not _is_a_quantity(candidate.after(12))


def _is_dutch_postcode(candidate: Candidate) -> bool:
    letters = candidate.value[-2:]
    if re.search(r"(?i)post.?code\W{1,3}(?:\w+ ){0,3}\Z", candidate.before(30)):
        return True
    if candidate.is_another_number() or re.search(r"[\w/:.=-]\Z", candidate.before(1)):
        return False
    after_street = re.search(rf"(?i)(?:{_DUTCH_STREET}) ?{HOUSE_NUMBER},?\s+\Z", candidate.before(30))
    if _is_a_short_word(letters):
        before_town = letters.isupper() and re.match(r",? +[A-Z][a-z]{2}", candidate.after(6))
        return bool(after_street or (before_town and re.search(r"\d\w?,?\s+\Z", candidate.before(5))))
    is_hexadecimal = re.fullmatch(r"(?i)[\da-f]+", candidate.value)
    goes_on = re.match(r"(?i),? +(?:\d{1,4}\w?\b|huisn|nr|nummer)", candidate.after(12))
    is_a_year = re.match(r"19[89]|20[0-3]", candidate.value) and not re.match(
        r",? +[A-Z][a-z]+\W*\Z", candidate.after(25)
    )
    is_clear = not (is_hexadecimal or is_a_year) and (letters.isupper() or " " in candidate.value)
    return bool(
        is_clear or after_street or goes_on or _has_cue(candidate.before(60)) or candidate.is_an_answer()
    )


def _is_house_number(candidate: Candidate) -> bool:
    postcode = re.search(r"\d{4} ?[A-Za-z]{2}(?=\W)", candidate.before(30))
    if postcode is None or _is_a_quantity(candidate.after(10)):
        return False
    start = max(0, candidate.start - 30) + postcode.start()
    return _is_dutch_postcode(Candidate(candidate.text, start, start + len(postcode[0]), candidate.regions))


def _is_zip(candidate: Candidate) -> bool:
    if candidate.is_another_number() or _is_a_quantity(candidate.after(10)):
        return False
    before = candidate.before(90)
    name = _follows_a_name(before)
    return bool(_zip_is_announced(before) or (name and spells_a_name(name[1], is_expected=False)))


RULES = (
    Rule(
        "address.street",
        "ADDRESS",
        rf"\b\d{{1,6}}[A-Za-z]? (?:(?:[A-Za-z][A-Za-z'.-]*|\d+(?:st|nd|rd|th)) ){{1,3}}(?i:{_STREET})\b",
        "ship it to 12b North 5th Avenue, please",
        "a 20 minute drive and a 512 GB Flash Drive",
        _is_street,
    ),
    Rule(
        "address.unit",
        "ADDRESS",
        rf"(?i)\b(?:{_UNIT}) #?\d{{1,6}}[a-z]?\b",
        "Apt. 4B",
        "the test suite 12 times",
        lambda found: (
            not re.search(r"(?i)tests? \Z", found.before(6)) and not _is_a_quantity(found.after(10))
        ),
    ),
    Rule(
        "address.zip",
        "ADDRESS",
        r"\b\d{5}(?:-\d{4})?\b",
        "Austin, TX 78701",
        "port 50051, order 78701",
        _is_zip,
        is_guess=True,
    ),
    Rule(
        "address.dutch_street",
        "ADDRESS",
        rf"\b(?:{_DUTCH_PREFIX}){{0,3}}(?:[A-Za-z][A-Za-z'-]*(?:{_DUTCH_STREET})"
        r"|[A-Za-z]+ (?:Markt|Gracht|Kade|Singel|Weg|Laan|Dijk|Stras?se)|(?i:grote|oude|nieuwe) markt"
        rf"|(?i:laan van|straat van) (?:[A-Za-z]+ )?[A-Za-z]+) ?(?:nr\.? |nummer )?{HOUSE_NUMBER}",
        "naar de van der helststraat 12-3 graag",
        "al onderweg 3 dagen, de ipad 10 uit de supermarkt 2 keer, op Amsterdam 2",
        _is_dutch_street,
    ),
    Rule(
        "address.dutch_lives_at",
        "ADDRESS",
        r"(?i)\b(?:wo(?:on|ont|nen|onachtig)(?: nu| zelf)? (?:op|aan|in)|[a-z]*adres(?: is| wordt|:)+"
        r"|verhui(?:s|sd|zen) naar|(?:bezorg(?:en|d)|afleveren) (?:op|aan))(?: nu)?(?: de| het)?"
        rf" ((?:[a-z'.-]+ ){{1,4}}{HOUSE_NUMBER})",
        "ik woon in het kleine loo 8",
        "ik woon in een huis met 3 kamers",
        _is_named_street,
    ),
    Rule(
        "address.dutch_at",
        "ADDRESS",
        rf"\b(?:op|bij|aan|naar) (?:de|het|'t) ([A-Za-z][a-z]{{3,}} {HOUSE_NUMBER})"
        r"(?:[.,?!]|$| (?:en|in|te|al|is|maar|ook|want|om|graag|staat|ligt|zit)\b)",
        "de lift bij de zonnedauw 14 is stuk",
        "op de pagina 14 staat het, op de foto 3 mensen",
        _is_place_with_a_number,
    ),
    Rule(
        "address.lives_at",
        "ADDRESS",
        r"(?i:\b(?:live|lives|living) at|\baddress(?: is| to|:)+)\s(\d{1,5}[a-z]?(?: [A-Z][a-z]+){1,3})\b",
        "I live at 14 Willowbank",
        "change the address to 2 other orders",
    ),
    Rule(
        "address.romance_street",
        "ADDRESS",
        r"\b(?:\d{1,4},? (?i:rue|avenue|chemin|quai) (?:[a-z']{1,3} ){0,2}[A-Z][\w-]+(?: [A-Z][\w-]+)?"
        r"|(?:Rue|Viale|Calle|Avenida|Rua|Piazza) (?:[A-Za-z']+ ){0,2}[A-Z][a-z]+,? \d{1,4})\b",
        "12 rue de la Paix",
        "Via Firefox 12",
    ),
    Rule(
        "address.before_postcode",
        "ADDRESS",
        rf"\b((?:{_DUTCH_PREFIX}){{0,2}}[A-Za-z]{{3,}} {HOUSE_NUMBER}),?\s+[1-9]\d{{3}} ?[A-Za-z]{{2}}\b",
        "Zonnedauw 14, 3824 KL Amersfoort",
        "laptop 14, 2048 MB",
        _precedes_a_postcode,
    ),
    Rule(
        "address.dutch_postcode",
        "ADDRESS",
        r"\b[1-9]\d{3} ?[A-Za-z]{2}\b",
        "het is 3511 lx",
        "in 2024 is 2048 MB in 1500ms genoeg, zegt de 2024 AI index",
        _is_dutch_postcode,
        is_guess=True,
    ),
    Rule(
        "address.after_postcode",
        "ADDRESS",
        rf"\b[1-9]\d{{3}} ?[A-Za-z]{{2}}[ ,/]+(?i:(?:en |met )?(?:nr|nummer|no)[.:]? ?)?({HOUSE_NUMBER})",
        "3511LX 12a",
        "in 2024 op 12 mei",
        _is_house_number,
    ),
    Rule(
        "address.house_number",
        "ADDRESS",
        rf"(?i:huis ?(?:nummer|nr)|house (?:number|no))\.?(?: is| moet| wordt)?:? ({HOUSE_NUMBER})",
        "huisnummer 12a",
        "wat is uw huisnummer?",
    ),
    Rule(
        "address.british_postcode",
        "ADDRESS",
        r"\b(?:[A-PR-UWYZ][A-HK-Y]?\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}|[A-CEGHJ-NPR-TVXY]\d[A-Z] \d[A-Z]\d)\b",
        "London SW1A 1AA",
        "an M2 8GB laptop",
        _is_british_postcode,
    ),
    Rule(
        "address.british_lower_case",
        "ADDRESS",
        r"\b[a-pr-uwyz][a-hk-y]?\d[a-z\d]? \d[abd-hjlnp-uw-z]{2}\b",
        "ship to london nw1 6xe",
        "ship the m2 8gb laptop",
        lambda found: (
            not _is_a_short_word(found.value[-2:])
            and bool(_has_cue(found.before(60)) or re.search(rf"\b(?:{_PLAIN_STREET})\b", found.before(40)))
        ),
    ),
    Rule(
        "address.postcode",
        "ADDRESS",
        rf"(?i:\bzip(?: ?code)?|postal code|post ?code)(?: is)?[:* ]+({POSTCODE})\b",
        "my zip code is 1010",
        "zip 3 files",
    ),
)
