"""Most bytes of agent spans repeat: the system prompt, the history so far, the resource.

The spool and the store keep those once, as pieces that spans refer to.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct, msgpack

from agentspoor.processors.model import Resource, Scope, Span

_SHORTEST = 48  # characters; a shorter value stays in its span
_SHORTEST_GROWING = 400
# Of a JSON array. A text that ends in any other bracket may end in a pseudonym, which must stay in one piece.
_ARRAY_ENDS = ("}]", '"]', "]]", "\n]")
_REMEMBERED_CHARACTERS = 4 * 2**20  # in each of two generations
_ENTRY_OVERHEAD = 300
_NO_RESOURCE, _NO_SCOPE = Resource(), Scope()


class Pieces(Struct, gc=False):
    """What was taken out of some spans."""

    texts: list[str]
    origins: list[tuple[Resource, Scope]]
    # For each span: its origin, and the texts that make up each of its long attributes.
    of_spans: list[tuple[int, dict[str, list[int]]]]

    def long_attributes(self) -> Iterator[dict[str, list[str]]]:
        text_at = self.texts.__getitem__
        for _, long in self.of_spans:
            yield {key: list(map(text_at, numbers)) for key, numbers in long.items()} if long else {}

    def texts_by_trace(self, spans: Iterable[Span]) -> dict[str, Iterator[str]]:
        numbers: defaultdict[str, set[int]] = defaultdict(set)
        for span, (_, long) in zip(spans, self.of_spans, strict=True):
            if long:
                numbers[span.trace_id].update(*long.values())
        return {trace_id: map(self.texts.__getitem__, used) for trace_id, used in numbers.items()}

    def long_characters(self) -> int:
        """Of the long attributes once they are put back."""
        return sum(len(text) for long in self.long_attributes() for texts in long.values() for text in texts)

    def origin_bytes(self) -> int:
        """With a copy for each span."""
        uses = Counter(origin for origin, _ in self.of_spans)
        return sum(len(msgpack.encode(self.origins[origin])) * spans for origin, spans in uses.items())

    def put_back(self, spans: Iterable[Span]) -> None:
        for span, (origin, _), long in zip(spans, self.of_spans, self.long_attributes(), strict=True):
            span.resource, span.scope = self.origins[origin]
            span.attributes.update({key: "".join(texts) for key, texts in long.items()})


class _Numbers(dict[str, int]):
    def __missing__(self, text: str) -> int:
        number = self[text] = len(self)
        return number


class _Grown(Struct, gc=False):
    text: str
    pieces: list[str]  # of all but its last character; empty until it has grown


class Cutter:
    """Remembers each trace's latest values, so that a history is cut at the same places in every span."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], _Grown] = {}
        self._earlier: dict[tuple[str, str], _Grown] = {}
        self._characters = 0

    def cut(self, spans: Iterable[Span]) -> Pieces:
        """Takes the long attributes, the resource and the scope out of these spans."""
        numbers = _Numbers()
        pieces = Pieces([], [], [])
        resource = scope = None
        for span in spans:
            if span.resource is not resource or span.scope is not scope:
                resource, scope = span.resource, span.scope
                pieces.origins.append((resource, scope))
            span.resource, span.scope = _NO_RESOURCE, _NO_SCOPE
            attributes, long = span.attributes, {}
            for key, value in attributes.items():
                if type(value) is str and len(value) >= _SHORTEST:
                    may_grow = len(value) >= _SHORTEST_GROWING and value.endswith(_ARRAY_ENDS)
                    if may_grow and (grown := self._grown((span.trace_id, key), value)):
                        long[key] = [*map(numbers.__getitem__, grown), numbers["]"]]
                    else:
                        long[key] = [numbers[value]]
            for key in long:
                del attributes[key]
            pieces.of_spans.append((len(pieces.origins) - 1, long))
        pieces.texts += numbers
        return pieces

    def _grown(self, key: tuple[str, str], text: str) -> list[str]:
        earlier = self._latest.get(key)
        if earlier is None:
            earlier = self._earlier.pop(key, None)
            self._characters += _ENTRY_OVERHEAD + len(key[1])
        elif earlier.text == text:
            return earlier.pieces
        else:
            self._characters -= len(earlier.text)
        pieces: list[str] = []
        if earlier and len(text) > len(earlier.text) and text.startswith(start := earlier.text[:-1]):
            pieces = [*(earlier.pieces or [start]), text[len(start) : -1]]
            if len(pieces) * _SHORTEST > len(text):  # the list would outweigh the text
                pieces = []
        self._latest[key] = _Grown(text, pieces)
        self._characters += len(text)
        if self._characters > _REMEMBERED_CHARACTERS:
            self._earlier, self._latest, self._characters = self._latest, {}, 0
        return pieces
