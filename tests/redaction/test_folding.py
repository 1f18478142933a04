"""The quick ways to read a text agree with the plain ones, in every script."""

import random

from agentspoor.processors.redaction.folding import fold, searchable, words_in
from agentspoor.processors.redaction.match import Match

PIECES = [
    *("Anne", "42", " ", " ", "\n", "_", "-", "a longer run of plain words", "\0", "\x7f"),
    *(
        "é",
        "e\u0301",
        "ß",
        "İ",
        "\u2019",
        "\u00a0",
        "\u200b",
        "٤",
        "Иван",
        "ΟΔΟΣ",
        "王伟",
        "さん",
        "。",
        "한",
        "😀",
    ),
]


def texts():
    chance = random.Random(1)
    return ("".join(chance.choices(PIECES, k=chance.randrange(1, 14))) for _ in range(3000))


def test_a_text_folds_as_its_characters_do():
    for text in texts():
        assert fold(text) == b"".join(map(fold, text))
        assert len(fold(text)) == len(text)


def test_the_searchable_words_are_those_outside_what_is_hidden():
    for text in texts():
        for closed in ((), [Match(len(text) // 3, len(text) // 2 + 1, "PERSON", "name", "")]):
            expected = [word.text for word in words_in(text, closed) if word.text]
            assert searchable(text, fold(text), closed).decode().split() == expected, ascii(text)
