"""The machine-readable lines of passports and cards. What is between « and » goes, and nothing else."""

import pytest

from tests.redaction.helpers import REDACTOR, check
from tests.redaction.test_properties import work

PASSPORT = [
    "P<NLD«DE<WIT<<ANNE<MARIA»<<<<<<<<<<<<<<<<<<<<<",
    "«NX4820KP71NLD9004125F3104127111222333<<<<<04»",
]


@pytest.mark.parametrize(
    "lines",
    [
        PASSPORT,
        ["P<D<<«HILL<<ROSE»<<<<<<<<<<<<<<<<<<<<<<<<<<<<<", "«C01X00T478D<<9004125F3104127<<<<<<<<<<<<<<<4»"],
        [
            "«I<NLDIX4820KP71111222333<<<<<8»",
            "«9004125F3104127NLD<<<<<<<<<<<8»",
            "«ADAMS<<ANN»<<<<<<<<<<<<<<<<<<<<",
        ],
        ["IDAUT«PARK<<GRACE»<<<<<<<<<<<<<<<<<<<<", "«D231458907AUT9004125<3104127<<<<<<<6»"],
        ["«NX4820KP71NLD9004126F31041271112223334445504»"],  # no filler, so the check digits tell
        ["«NX482OKP71NLD9OO4125F31O4127<<<<<<<<<<<<<<O4»"],  # misread
    ],
)
@pytest.mark.parametrize("between", ["\n", "\r\n", " "])
def test_the_name_and_the_numbers_go(lines, between):
    check("read: " + between.join(lines))


def test_the_name_has_the_pseudonym_that_it_has_in_prose():
    line = PASSPORT[0].replace("«", "").replace("»", "")
    assert REDACTOR.pseudonym("Anne Maria de Wit") in REDACTOR.redact_text(line)


@pytest.mark.parametrize(
    "text",
    [
        "<<<<<<< HEAD",
        "FLAG<<SHIFT | 1<<20",
        "WARNING" + "<" * 30,
        "STEP1" + "<" * 30,
        "NX4820KP71NLD9004121F31041291112223334445504",
    ],
)
def test_other_runs_of_capitals_and_brackets_stay(text):
    check(text)


@pytest.mark.parametrize("unit", ["A<<", "1<<", "A<<B "])
def test_work_is_linear_in_the_input(unit):
    work(unit * 50)
    assert work(unit * 2000) <= 4.5 * work(unit * 500)
