"""Russian and Greek words beside a name. What is between « and » goes, and nothing else."""

from importlib import import_module

import pytest

from tests.redaction.helpers import REDACTOR, check


@pytest.mark.parametrize("word", ["Спасибо", "Здравствуйте", "Уважаемая", "Клиент", "Καλημέρα", "Γεια σας"])
@pytest.mark.parametrize(
    "name", ["Anna Smith", "Иван Петров", "Гульнара Ахметова", "Иван Мороз", "Νίκος Καζαντζάκης"]
)
@pytest.mark.parametrize("between", [" ", ", "])
def test_a_word_before_a_name_stays(word, between, name):
    check(f"{word}{between}«{name}».")


@pytest.mark.parametrize(
    "text",
    [
        "Спасибо «Саша»",
        "Уважаемый «Шмыгло»",
        "Ευχαριστώ «Γιώργο»",
        "Αγαπητέ Κύριε «Παπαδόπουλε»",
        "my name is «иван петров»",
        "My name is «Мороз»",
        "Добрый День. Лет десять назад. Благодаря Вам. Российская Федерация",
        "Παραγγελία Σας: την Κυριακή στην Αθήνα",
    ],
)
def test_names_go_in_any_case_and_words_stay(text):
    check(text)


@pytest.mark.parametrize("locale", ["ru_RU", "uk_UA", "el_GR", "bg_BG"])
def test_names_that_no_list_here_knows_are_not_taken_for_words(locale):
    """A frequency list holds famous people too."""
    people = import_module(f"faker.providers.person.{locale}").Provider
    names = [name for name in {*people.first_names, *people.last_names} if name.istitle() and name.isalpha()]
    left = [name for name in names if name in REDACTOR.redact_text(f"My name is {name} Smith.")]
    assert len(left) <= len(names) // 200, left


@pytest.mark.parametrize("name", ["Ειρήνη Καλαϊτζάκη", "Μιχάλης Σαμαράς", "Федір Орлик", "Томас Данилюк"])
@pytest.mark.parametrize("form", ["«{}»", '{{"name": "«{}»"}}', "My name is «{}».", "Спасибо «{}»"])
def test_a_name_that_is_often_in_the_news_goes(form, name):
    check(form.format(name))
