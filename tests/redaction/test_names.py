import gzip
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentspoor.processors.redaction.names import NameFinder
from tests.outside import sample

PSEUDONYM = "[PERSON:3f9a1c07be52d410]"

# Each name stands between « and ».
NAMED = [
    "Hi, I'm «Mia Li» and my zip code is 19122.",
    "my name is «yusuf rossi» and i want a refund",
    "my name is «okwudili ezenwachukwu», order 5512",
    "my name is «łukasz wiśniewski»",
    "my name is «will smith»",
    "name: «john doe», email below",
    "Passenger «Karen Hall» and «Alexa Eaton» have no seat.",
    "«Ben» has made another booking.",
    "«Mei Brown», a Gold member, wants a refund.",
    "Write to Vice-Chancellor «Okwudili».",
    "Monteur «Kevin» komt donderdag.",
    "MY NAME IS «JOHN SMITH»",
    "My name is «Иван Петров».",
    "my name is «王伟»",
    "hi this is «priya raman» i need help",
    "i'm «sofia» and my parcel is late",
    "Thank you, «Mia». Your order has shipped.",
    "Thank you for your patience, «Mei». All is set.",
    "Thanks, «Julia»!",
    "Hello «Xiomara», how can I help?",
    "Passenger: «Aarav\u202fGarcia» (DOB 1990-04-05)",
    "- **«Chen\u00a0Jackson»** will sit in 14C",
    "**First name:** «Zbyszko»",
    "Please ask Dr. «Baker» or Mrs. «O'Neil-Hart».",
    "Ask Ms. «O\u2019Connor» about «Anne-Marie»\u2019s booking.",
    "It was signed by «John F. Kennedy» and «J.R. McAllister».",
    "Add my wife «Grace» to the booking.",
    "Kind regards,\r\n«Tendai»",
    "«Sarah Connor» called. «Connor» wants her money back.",
    "«Jose\u0301 Garci\u0301a» is on the account.",
    r'{"content": "Your agent today:\n«Emily Watson»\nHave a nice day"}',
    "Thanks to «Claude Dubois» for the report.",
    "hoi met «sanne» mijn pakket is er niet",
    "ik ben «jan de vries» en ik wil opzeggen",
    "ik ben «fatima el amrani» uit utrecht",
    "mijn naam is «ben van der molen»",
    "het staat op naam van «marloes van den berg» maar ik betaal",
    "groetjes, «femke»",
    "mvg «p. hoekstra»",
    "Met vriendelijke groet,\n«Pieter-Jan van 't Hof»",
    "Geachte mevrouw «de Groot», uw pas ligt klaar.",
    "Beste heer «Van Dijk», dank voor uw bericht.",
    "ik sprak dhr. «bakker» gisteren",
    "U spreekt met «IJsbrand». Wat kan ik doen?",
    "Gisteren heeft «Henk» de meter vervangen.",
    "Mijn naam is «Lotte de jong».",
    "Ik ben «Anna» in Utrecht gaan opzoeken.",
    "kun je «joris» vragen of hij belt",
]

NAMELESS = [
    "Ben benieuwd wanneer het pakket komt.",
    "",
    f"Thank you, {PSEUDONYM}. my name is {PSEUDONYM} and ik ben {PSEUDONYM}",
    "my name is [REDACTED]",
    "I am happy with this. this is great, i'm done. thanks again",
    "my name is not on the list and my name is spelled wrong",
    "Please provide your first name, last name, dob and zip code.",
    "| First Name | Last Name | Date of Birth |",
    "First name: required",
    "Step 5 needs Turbopack today, and step 2 needs Esbuild.",
    "Thanks! Actually, could you check why the score rose? Running pip as root in Kuala Lumpur.",
    "Will you mark the bill as paid? May I pay in June? Don't worry.",
    "Mark the ticket as solved. Grant access. Bill the customer.",
    "# Airline Agent Policy\n\n## Modify Flight\n\n### Bill\nEach bill has a Due Date.",
    "You are Claude, made by Anthropic. Hi Claude! Ask Gemini, Llama 3 or Claude Sonnet 4.",
    "We use Django, Jenkins, Kafka and Cassandra with Jackson Databind. This is Python 3.8.",
    "Paid with Visa ending in 7285, for a Yoga Mat, a French Press and a Desk Lamp (Rose Gold, Brown).",
    "Your flight from Houston to Charlotte leaves from San Francisco, then LAX to MIA.",
    'File "/home/app/john/Smith.py", line 12, in Parser.parse\n    raise ValueError(Mark)',
    "\tat org.joda.time.Partial.with(Partial.java:466)",
    "from django.db.models import Max, Min\nclass Martin(Base):\n    alice = Bob()",
    "INFO worker-3 took 20 ms retrying conn=ada len=4 nan nan nan",
    "The tool name is get_user_details and the function's name is frobnicate.",
    "Use the Cholesky decomposition or the Newton method. Rate Limit Exceeded.",
    "ik ben benieuwd, ik ben klant bij Ziggo en ik ben het zat",
    "met vriendelijke groet, de klantenservice",
    "Ben je er nog? Wil je de bestelling met korting? Dank u wel.",
    "Ik woon in Den Haag en verhuis in mei naar Zwolle.",
    "Het pakket ligt bij Albert Heijn, betaald met iDEAL via Klarna.",
    "toon mijn bestelling, de oven wordt heet maar de ventilator niet",
]


@pytest.fixture(scope="module")
def find():
    return NameFinder().find


def marked(text, ranges, opening="«", closing="»"):
    for start, end in reversed(ranges):
        text = f"{text[:start]}{opening}{text[start:end]}{closing}{text[end:]}"
    return text


def unmarked(text):
    return text.replace("«", "").replace("»", "")


@pytest.mark.parametrize("expected", NAMED + NAMELESS)
def test_finds_exactly_the_names(find, expected):
    text = unmarked(expected)
    assert marked(text, find(text)) == expected


@pytest.mark.parametrize("expected", NAMED)
def test_offsets_count_characters(find, expected):
    opening = "\ufeff🙂 İß… 価格 €5\n\n"
    text = opening + unmarked(expected)
    assert marked(text, find(text)) == opening + expected


@pytest.mark.parametrize("expected", NAMED)
def test_finds_nothing_once_the_names_are_hidden(find, expected):
    assert find(re.sub("«.*?»", PSEUDONYM, expected)) == []


PIECES = sorted({piece for text in NAMED + NAMELESS for piece in re.findall(r"\w+|\W", unmarked(text))})


@settings(max_examples=500, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(st.characters(), max_size=3), max_size=30),
    st.sampled_from(["", " "]),
)
def test_ranges_are_sorted_disjoint_and_trimmed(find, pieces, separator):
    text = separator.join(pieces)
    previous_end = -1
    for start, end in find(text):
        assert previous_end < start < end <= len(text)
        assert text[start:end] == text[start:end].strip()
        previous_end = end


@pytest.mark.parametrize("name", ["openhands", "repairagent"])
def test_leaves_the_work_of_coding_agents_alone(find, name):
    with gzip.open(sample(f"trajectories/{name}.jsonl.gz")) as lines:
        texts = [message.get("content") or "" for line in lines for message in json.loads(line)["messages"]]
    hidden = sum(end - start for text in texts for start, end in find(text))
    assert hidden / sum(map(len, texts)) < 0.0003


def test_a_long_text_has_the_same_names_whatever_its_digits():
    finder = NameFinder()
    for filler in ("and so on. ", "één keer. \ud800 "):
        for time in ("09:15", "23:47"):
            text = f"At {time} we spoke to Anne de Wit about order 1{time[:2]}. {filler * 300}"
            assert [text[start:end] for start, end in finder.find(text)] == ["Anne de Wit"]
