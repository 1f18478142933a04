"""What a browser agent sees in a form. What is between « and » goes, and nothing else."""

import pytest

from tests.redaction.helpers import check
from tests.redaction.test_properties import work


@pytest.mark.parametrize(
    "form",
    [
        '- textbox "{}" [ref=e12]: {}\n- button "Next" [ref=e13]',
        '- textbox "{}" [active] [ref=e12]: "{}"\r\n',
        '  - textbox "{}" [ref=e12]:\n    - /placeholder: Type here\n    - text: {}',
        'uid=1_5 textbox "{}" required value="{}"',
        "[12] textbox '{}' value='{}', required",
        "await page.getByRole('textbox', {{ name: '{}' }}).fill('{}');",
        'page.get_by_label("{}", exact=True).fill("{}")',
    ],
)
@pytest.mark.parametrize(
    ("label", "value"),
    [
        ("Password", "«swordfish»"),
        ("Enter your password", "«open the door»"),
        ("Wachtwoord *", "«Zomer2024!»"),
        ("Last name (required)", "«Young»"),
        ("Uw voornaam", "«Lot»"),
        ("Phone", "«4155550132»"),
        ("Search", "red shoes"),
        ("Order number", "4155550132"),
    ],
)
def test_the_label_of_a_control_is_its_field(form, label, value):
    check(form.format(label, value))


def test_an_empty_control_takes_nothing_from_the_next():
    check(
        '- textbox "Password" [ref=e1]\n'
        '- textbox "Last name" [ref=e2]:\n  - /placeholder: Type here\n- text: Next'
    )


@pytest.mark.parametrize("unit", ['textbox "', 'textbox "a" [b]: ', 'textbox "a" b ', "name='a').fill('"])
def test_work_is_linear_in_the_input(unit):
    work(unit * 50)
    assert work(unit * 2000) <= 4.5 * work(unit * 500)
