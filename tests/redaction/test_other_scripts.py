"""Russian and Greek words beside a name. What is between « and » goes, and nothing else."""

import pytest

from tests.redaction.helpers import check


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
