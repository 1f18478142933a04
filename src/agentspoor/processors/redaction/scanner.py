"""Takes a string apart, down to its prose, and remembers the result of every part."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress, count
from operator import attrgetter, getitem, itemgetter

from msgspec.structs import replace

from agentspoor.processors.cache import Memo, Memos
from agentspoor.processors.redaction import answers, escapes, fixed_point, objects, schemas, structure, tables
from agentspoor.processors.redaction.fields import Fields, Place
from agentspoor.processors.redaction.folding import fold, searchable
from agentspoor.processors.redaction.hiding import Hider
from agentspoor.processors.redaction.layouts import Layout, Layouts
from agentspoor.processors.redaction.lessons import Lesson, Taught, beyond_doubt, taught_by
from agentspoor.processors.redaction.match import KEPT, SECRET, Match, disjoint, leaves_no_token
from agentspoor.processors.redaction.prose import ProseFinder
from agentspoor.processors.redaction.scan import Scan, joined, scanned
from agentspoor.processors.redaction.taught_finder import TaughtFinder, finder_of

_MAX_LAYERS = 64  # of text inside text; deeper than any encoder can go, since each layer doubles the escapes

_OFTEN = 8
_KEY_BYTES = 100  # of a few taught values
_FORMAT_FIELD = re.compile(r"\{\d\d?\}")
_DATE_IN_NUMBERS = re.compile(r"((?:19|20)\d\d),\s*+(\d\d?),\s*+(\d\d?)(?![\d.eE])")

_matches_of, _taught_of, _words_of = attrgetter("matches"), attrgetter("taught"), attrgetter("words")

Part = tuple[int, Scan]  # with its offset


class Scanner:
    """A text is first scanned without a lesson. Only if a lesson's words are left is it taken apart again."""

    def __init__(self, fields: Fields, prose: ProseFinder, hider: Hider, cache_bytes: int) -> None:
        prose.use(fields)
        self._fields = fields
        self._prose = prose
        self.hider = hider
        share = cache_bytes // 12
        self.scans = Memos(self.scan, 3, 9 * share)
        self._literals = Memos(self._literal, 3, share)
        self._taught = Memo(self._teach, lambda key: 2 * len(key[0].text) + _KEY_BYTES, share)
        self._layouts = Layouts(fields, self.could_be_data, share)
        self._objects = objects.Objects(fields)
        self._layers = 0

    def scan(self, place: Place, text: str) -> Scan:
        is_flat = not (
            "{" in text
            or "\\" in text
            or "%" in text
            or "&" in text
            or ("[" in text and tables.has_rows(text))
            or (("(" in text or "[" in text or "<" in text) and objects.may_occur_in(text))
        )
        if is_flat and place.rule is None and not text.lstrip().startswith(("[", '"')):
            scan = self._leaf(place, text)
        elif self._layers == _MAX_LAYERS:
            raise RecursionError("too many layers of escapes")
        else:
            self._layers += 1
            try:
                scan = self._take_apart(place, text, None)
            finally:
                self._layers -= 1
        if scan.matches and not scan.is_settled:
            scan = self._settled(place, scan, None)
        scan.place = place
        return scan

    def scan_prose(self, texts: list[str]) -> None:
        """Many at once, for later."""
        scans = self.scans[self._fields.root]
        self._prose.find_names_ahead([text for text in texts if text not in scans])
        list(map(scans.__getitem__, texts))

    def after(self, scan: Scan, lesson: Lesson | None) -> Scan:
        """The scan of a text in a span that teaches this lesson."""
        if lesson is None or lesson.identity is scan.untouched_by:
            return scan
        words = scan.word_set or scan.words.split()
        if scan.word_set is None:
            # A system prompt or a span's name is checked for every span.
            scan.checks += 1
            if scan.checks == _OFTEN:
                scan.word_set = frozenset(words)
        if not lesson.anchors.isdisjoint(words):
            return self._taught[scan, lesson.bearing_on(words)]  # which other lessons share
        scan.untouched_by = lesson.identity
        return scan

    def number(self, place: Place, digits: str) -> Scan | None:
        """A number is sensitive if its field says so, or if it is a card."""
        scan = self.scans[place][digits.removesuffix(".0")]
        match = scan.matches[0] if scan.matches else None
        return (
            scan if match and (match.type == "CARD" or match.rule.startswith(("field", "schema"))) else None
        )

    def could_be_data(self, key: str) -> bool:
        return (
            " " in key
            or "\\" in key
            or key.istitle()
            or bool(self.scans[self._fields.of_key(key)][key].matches)
        )

    def _literal(self, place: Place, text: str, lesson: Lesson | None = None) -> Scan:
        """A string with escapes. The data around it is rewritten, so it needs no redacted text of its own."""
        inner, matches = self._under_escapes(place, text, escapes.BACKSLASH, lesson)
        return Scan(text, "", inner.words, matches, taught=inner.taught, place=place, is_literal=True)

    def _teach(self, at: tuple[Scan, tuple[Taught, ...] | Lesson]) -> Scan:
        scan, values = at
        lesson = values if isinstance(values, Lesson) else Lesson(None, values)
        if scan.place and scan.is_literal:
            return self._literal(scan.place, scan.text, lesson)
        if scan.place and scan.kept is None:
            return self._settled(scan.place, self._take_apart(scan.place, scan.text, lesson), lesson)
        finder = finder_of(values) if isinstance(values, Lesson) else TaughtFinder(values)
        upheld = finder.upheld(scan.text, scan.matches)
        found = finder.find(scan.text, disjoint([*upheld, *(scan.kept or ())]), self.hider)
        taught = scanned(scan.text, b"", disjoint([*upheld, *(m for m in found if m.type != KEPT)]))
        taught.kept = scan.kept
        return self._settled(scan.place, taught, lesson) if scan.place and found else taught

    def _settled(self, place: Place, scan: Scan, lesson: Lesson | None) -> Scan:
        if scan.is_settled or not scan.matches:
            return scan
        is_prose = scan.kept is not None and place.rule is None and not objects.may_occur_in(scan.text)
        if is_prose and not self._prose.may_show_more(scan, place):
            return scan
        return fixed_point.settled(scan, lambda text: self._take_apart(place, text, lesson))

    def _take_apart(self, place: Place, text: str, lesson: Lesson | None) -> Scan:
        rule = place.rule
        is_json = text.lstrip()[:1] in ("{", "[", '"') and structure.is_json(text)
        is_one_value = not (is_json and rule and (rule.is_configured or text[0] != "{"))
        if rule and is_one_value and (field := self._as_field(place, text)):
            return field
        if is_json:
            scan = self._in_data(place, text, lesson, strict=True)
            if '"properties"' in text and schemas.might_mark(text):
                scan.taught |= frozenset(schemas.marks(json.loads(text)))
            return scan
        parts: list[Part] = []
        position = 0
        ranges = list(structure.data_ranges(text))
        for start, end in ranges:
            if end - start == len(text):
                return self._in_data(place, text, lesson, strict=False)
            parts.append((position, self._in_prose(place, text[position:start], lesson)))
            parts.append((start, self._in_data(place, text[start:end], lesson, strict=False)))
            position = end
        rest = self._in_prose(place, text[position:], lesson)
        named = list(self._in_objects(place, text, ranges))
        if not (parts or named):
            return rest
        parts.append((position, rest))
        words = b" ".join([part.words for _, part in parts])
        return joined(text, words, parts + named, is_data=False, may_overlap=bool(named))

    def _in_objects(self, place: Place, text: str, read: list[tuple[int, int]]) -> Iterator[Part]:
        for start, end, below, is_data in self._objects.find(place, text, read):
            value = text[start:end]
            scan = (
                self._in_data(below, value, None, strict=False) if is_data else self._as_field(below, value)
            )
            if scan and scan.matches:
                yield start, replace(scan, matches=tuple(map(_without_escapes, scan.matches)))

    def _as_field(self, place: Place, text: str) -> Scan | None:
        match = self._prose.whole_field(text, place.rule) if place.rule else None
        return self._found_in(text, b"", [match]) if match else None

    def _cut_off(self, place: Place, text: str) -> Scan | None:
        """Too little may be left to have the shape of its field."""
        rule = place.rule
        if not (rule and rule.cut_shape and rule.cut_shape.fullmatch(text)):
            return None
        return self._found_in(text, b"", [self.hider.hide(text, 0, len(text), rule.type, rule.name)])

    def _in_prose(self, place: Place, text: str, lesson: Lesson | None) -> Scan:
        if "\\" in text and escapes.BACKSLASH.search(text):
            return self._unescaped(place, text, escapes.BACKSLASH, lesson, quote='"')
        scan = self._leaf(place, text)
        if ("%" in text or "&" in text) and escapes.WEB.search(text):
            # Decoded, a password could seem to end at its %20.
            secrets = [match for match in scan.matches if match.type == SECRET]
            return self._unescaped(place, text, escapes.WEB, lesson, secrets)
        return self.after(scan, lesson)

    def _leaf(self, place: Place, text: str) -> Scan:
        folded = fold(text)
        matches = self._prose.find(text, folded, place)
        closed = matches and beyond_doubt(matches)
        words = b"" if place.holds in ("schema", "label") else searchable(text, folded, closed)
        return self._found_in(text, words, matches) if matches else Scan(text, text, words, kept=())

    def _found_in(self, text: str, words: bytes, matches: Sequence[Match]) -> Scan:
        scan = scanned(text, words, [match for match in matches if match.type != KEPT])
        scan.is_settled = scan.redacted == matches[0].replacement and not leaves_no_token(matches[0])
        scan.kept = tuple([match for match in matches if match.type == KEPT])
        scan.taught = scan.taught.union(*[taught_by(text[m.start : m.end], m) for m in scan.matches])
        return scan

    def _unescaped(
        self,
        place: Place,
        text: str,
        kind: re.Pattern[str],
        lesson: Lesson | None,
        also: Sequence[Match] = (),
        quote: str = "",
    ) -> Scan:
        inner, matches = self._under_escapes(place, text, kind, lesson)
        if quote:
            matches = [match.within(quote) for match in matches]
        scan = scanned(text, inner.words, disjoint([*also, *matches]) if also else matches)
        scan.taught = inner.taught
        return scan

    def _under_escapes(
        self, place: Place, text: str, kind: re.Pattern[str], lesson: Lesson | None
    ) -> tuple[Scan, Sequence[Match]]:
        inner = self.after(self.scans[place][escapes.unescape(text, kind)], lesson)
        return inner, escapes.in_escaped(inner.matches, text, inner.text, kind) if inner.matches else ()

    def _in_data(self, place: Place, data: str, lesson: Lesson | None, *, strict: bool) -> Scan:
        pieces = structure.split_strings(data, strict=strict)
        strings = pieces[1::2]
        layout = self._layouts.of(place, pieces[::2], strings, strict=strict)
        texts = compress(strings, layout.is_scanned)
        if "\\" in data:
            located = zip(layout.places, texts, strict=True)
            scans = [(self._literals if "\\" in text else self.scans)[at][text] for at, text in located]
        else:
            scans = list(map(getitem, map(self.scans.__getitem__, layout.places), texts))
        if not strict and structure.ends_in_a_cut_value(data, pieces) and not scans[-1].matches:
            scans[-1] = self._cut_off(layout.places[-1], strings[-1]) or scans[-1]
        if lesson:
            scans = [self.after(scan, lesson) for scan in scans]
        words = b" ".join(map(_words_of, scans))
        has_cells = layout.has_rows or '"--' in data
        keyed = list(self._in_cells(place, data)) if has_cells else []
        if layout.keywords or answers.has_both_roles(strings) or answers.REPR_OF_A_MESSAGE in data:
            keyed += answers.in_data(data, self.hider)
        is_quiet = not (layout.numbers or layout.keywords or layout.dropped or keyed)
        if is_quiet and not any(map(_matches_of, scans)) and not any(map(_taught_of, scans)):
            return Scan(data, data, words)
        indexed = zip(compress(count(), layout.is_scanned), scans, strict=True)
        notable = [(index, scan) for index, scan in indexed if scan.matches or scan.taught]
        # Piece n starts after the pieces before it and n quotes.
        lengths = list(accumulate(map(len, pieces), initial=0))
        parts = [(lengths[2 * index + 1] + 2 * index + 1, scan) for index, scan in notable]
        if not is_quiet:
            parts = keyed + parts + self._outside_strings(data, layout, pieces, lengths)
        scan = joined(data, words, parts, is_data=True, may_overlap=not is_quiet)
        keeps_its_form = strict or not (layout.keywords or any(map(leaves_no_token, scan.matches)))
        if keeps_its_form and not (has_cells or layout.dropped or layout.names or place.rule):
            scan.is_settled = not any(layout.is_key[index] for index, _ in notable)
        return scan

    def _in_cells(self, place: Place, data: str) -> Iterator[Part]:
        """A cell can have two keys. A mask shows part of it, and so gives way, unless it is in place."""
        scans: defaultdict[int, list[tuple[int, Scan]]] = defaultdict(list)
        for key, cell in tables.in_data(data):
            if key.startswith("*") or (below := self._prose.place_of(place, key, cell.text)) is None:
                continue
            scan = (
                self._literals[below][cell.text] if cell.is_quoted else self._quoted_number(below, cell.text)
            )
            if scan and 0 < len(beyond_doubt(scan.matches)) == len(scan.matches):  # a guess is not the key's
                match = scan.matches[0]
                rank = 0 if match.action != "mask" else -1 if match.replacement == cell.text else 1
                scans[cell.start].append((rank, scan))
        for start, rivals in scans.items():
            yield start, min(rivals, key=itemgetter(0))[1]

    def _quoted_number(self, place: Place, token: str, meaning: str = "") -> Scan | None:
        if (scan := self.number(place, meaning or token)) is None:
            return None
        match = scan.matches[0]
        quoted = replace(match, start=0, end=len(token), replacement=f'"{match.replacement}"')
        return replace(scan, matches=(quoted,))

    def _outside_strings(
        self, data: str, layout: Layout, pieces: list[str], lengths: list[int]
    ) -> list[Part]:
        def step(index: int, ordinal: int) -> tuple[int, str]:
            if index not in steps:
                steps[index] = structure.steps(pieces[2 * index])
            _, offset, token = steps[index][ordinal]
            return lengths[2 * index] + 2 * index + offset, token

        steps: dict[int, Sequence[structure.Step]] = {}
        parts = []
        for index, ordinal, place in layout.numbers:
            start, token = step(index, ordinal)
            if _FORMAT_FIELD.match(data, max(0, start - 1)):
                continue
            date = place.rule and place.rule.type == "DOB" and _DATE_IN_NUMBERS.match(data, start)
            written = (date[0], f"{date[1]}-{date[2]:0>2}-{date[3]:0>2}") if date else (token,)
            if scan := self._quoted_number(place, *written):
                parts.append((start, scan))
        for start, token in (step(*keyword) for keyword in layout.keywords):
            parts.append((start, self.scans[self._fields.label][token]))
        key_starts = [lengths[2 * index + 1] + 2 * index for index in layout.dropped]
        members = [
            Match(*member, "FIELD", "field:drop", "") for member in structure.members(data, key_starts)
        ]
        return [*parts, (0, Scan(data, data, b"", members))]


def _without_escapes(match: Match) -> Match:
    """An object's text is also read as prose, which would undo again each escape that a mask shows."""
    shows_one = match.action == "mask" and "\\" in match.replacement
    return replace(match, replacement="*" * (match.end - match.start)) if shows_one else match
