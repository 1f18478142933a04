"""Word lists from installed packages.

Where a package keeps its lists in data files, these are read without importing it, which would cost more.
"""

import gzip
import sys
import unicodedata
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

# spaCy's tables hold a million spellings, the most frequent first. This many bytes are about 130,000.
_FREQUENCY_BYTES = 3_600_000
_CLUSTER_BYTES = 2_400_000
_CHUNK_BYTES = 100_000
_NAME_LOCALES = (
    "az cs da de de-at de-ch en en-au en-gb es es-mx et fi fr hr hu is it nl nl-be no pl pt pt-br sk sv tr"
)
_FAKER_LOCALES = (
    "de_DE en en_GB en_IE en_IN en_KE en_NG en_NZ en_PK en_US es_ES es_MX fr_BE fr_DZ fr_FR id_ID it_IT "
    "nl_BE nl_NL pt_BR ro_RO sv_SE sw tr_TR yo_NG"
)
_FAKER_ROMANIZED_LOCALES = "ja_JP zh_CN zh_TW"
_PLACE_LOCALES = "en en-au en-ca en-gb nl nl-be"


def fold(word: str) -> str:
    """Lower case without accents, which people often leave out."""
    if word.isascii():
        return word.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", word.lower()) if not unicodedata.combining(c))


def _file(package: str, path: str) -> Path:
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"finding names needs the package {package}", name=package)
    return Path(spec.origin).parent / path


def _spacy_file(name: str) -> gzip.GzipFile:
    return gzip.GzipFile(_file("spacy_lookups_data", f"data/{name}.json.gz"))


def _spacy_entries(name: str, size: int = sys.maxsize) -> Iterator[tuple[str, Any]]:
    """The entries in about the first `size` bytes of a table that has one to a line, a few at a time."""
    with _spacy_file(name) as file:
        while file.tell() < size and (lines := file.read(_CHUNK_BYTES) + file.readline()):
            yield from msgspec.json.decode(b"{%b}" % lines.strip(b"{}, \r\n")).items()


def _mimesis(locales: str, file: str, *keys: str) -> Iterator[str]:
    for locale in locales.split():
        data = msgspec.json.decode(_file("mimesis", f"datasets/{locale}/{file}.json").read_bytes())
        for key in keys:
            found = data.get(key, [])
            for group in found.values() if isinstance(found, dict) else [found]:
                yield from map(fold, group)


def _provider(name: str) -> Any:
    return import_module(f"faker.providers.{name}").Provider


def _faker(provider: str, locales: str, attribute: str) -> Iterator[str]:
    for locale in locales.split():
        yield from map(fold, getattr(_provider(f"{provider}.{locale}"), attribute))


def english_log_frequencies() -> dict[str, float]:
    """The natural logarithm of each spelling's share of web text. "Mark" and "mark" are counted apart."""
    table = _spacy_entries("en_lexeme_prob", _FREQUENCY_BYTES)
    return {word: share for word, share in table if word.islower() or word.istitle()}


def english_clusters() -> dict[str, int]:
    """The Brown cluster of capitalised words: words used alike, such as first names or cities, share one."""
    table = _spacy_entries("en_lexeme_cluster", _CLUSTER_BYTES)
    return {word: cluster for word, cluster in table if cluster and word.istitle()}


def zipf_frequencies(language: str) -> dict[str, float]:
    """The base-10 logarithm of uses per billion words, for words in lower case, names among them."""
    _header, *buckets = msgspec.msgpack.decode(
        gzip.decompress(_file("wordfreq", f"data/small_{language}.msgpack.gz").read_bytes())
    )
    return {word: 9 - centibels / 100 for centibels, words in enumerate(buckets) for word in words}


def dutch_dictionary() -> Iterator[str]:
    """Ordinary Dutch words and their inflections, without proper names."""
    with _spacy_file("nl_lemma_index") as file:
        yield from chain.from_iterable(msgspec.json.decode(file.read()).values())
    yield from (word for word, _lemma in _spacy_entries("nl_lemma_lookup"))


def dutch_given_names() -> set[str]:
    return {*_mimesis("nl", "person", "names"), *_faker("person", "nl_NL nl_BE", "first_names")}


def given_names() -> set[str]:
    return {
        *_mimesis(_NAME_LOCALES, "person", "names"),
        *_faker("person", _FAKER_LOCALES, "first_names"),
        *_faker("person", _FAKER_ROMANIZED_LOCALES, "first_romanized_names"),
    }


def family_names() -> set[str]:
    """Without their particles."""
    names = chain(
        _mimesis(_NAME_LOCALES, "person", "surnames"),
        _faker("person", _FAKER_LOCALES, "last_names"),
        _faker("person", _FAKER_ROMANIZED_LOCALES, "last_romanized_names"),
    )
    return {name.rpartition(" ")[2] for name in names}


def names_in(locales: str) -> tuple[set[str], set[str]]:
    """First names and surnames."""
    return set(_mimesis(locales, "person", "names")), set(_mimesis(locales, "person", "surnames"))


def places() -> set[str]:
    return {
        *(fold(country.capital) for country in _provider("date_time").countries),
        *(fold(place) for _, _, place, *_ in _provider("geo").land_coords),
        *_mimesis(_PLACE_LOCALES, "address", "city"),
        *_faker("address", "nl_NL nl_BE", "cities"),
        *_faker("address", "nl_NL nl_BE", "provinces"),
        *_faker("address", "nl_NL en", "countries"),
    }
