"""What has been erased, and how content that arrives for it later is taken out."""

import hmac
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple, TypeAlias, get_args

import msgspec
import re2

from agentspoor.processors.audit.events import CHAT, CONTENT, AuditEvent
from agentspoor.processors.audit.impersonal import kept_id
from agentspoor.processors.cache import Memo
from agentspoor.processors.evidence import Evidence
from agentspoor.processors.model import (
    HIDDEN_IDS,
    Facts,
    Finding,
    LogRecord,
    Note,
    Resource,
    Scope,
    Span,
    Verdict,
)
from agentspoor.processors.pseudonym_form import DIGEST_FORM, TYPE_FORM

ERASED = "[ERASED]"
# The fields of `Facts` that are made of words.
SKETCHES = ("calls", "results", "user_words", "output_words")
# What stands before a user's id or login, in JSON, in JSON inside a string, or in a log line.
USER_FIELD = r"""(?i:(?:user|customer)[._]?id|user\.?name)\\*["']?\s*[:=]\s*\\*["']?\[?"""
ID_CHARACTERS = r"\w\p{Latin}.@|:+/-"

# A `log` is a record of no trace, and a `response` is how a verdict can name a model call.
Kind = Literal["conversation", "trace", "action", "log", "response"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Ids: TypeAlias = dict[Kind, set[str]]

_pseudonyms = re.compile(rf"\[{TYPE_FORM}:{DIGEST_FORM}\]".encode()).findall
_user_ids = re2.compile(f"{USER_FIELD}([{ID_CHARACTERS}]+)".encode()).findall
_addresses = re2.compile(rb"[\w.+-]+@[\w.-]*\w").findall
_MAX_ID_LENGTH = 600  # PostgreSQL indexes 2,704 bytes, and the recorder would retry for ever
_NO_EVENT = AuditEvent("", "", "", 0)


class Tombstone(NamedTuple):
    kind: Literal[Kind, "person"]
    id: str  # of a person, a `person_digest`
    erasure_id: str
    erased_at: int


def no_ids() -> Ids:
    return {kind: set() for kind in KINDS}


def conversation_keys(configured: Sequence[str]) -> list[str]:
    """The fields that can name a conversation."""
    return [*configured, "conversation_id"]


def person_digest(key: bytes, name: str) -> str:
    """So that the list of the erased holds neither a pseudonym nor a user id."""
    return hmac.digest(key, b"erased:" + name.encode(), "sha256")[:16].hex()


class Tombstones:
    """Each `strip` method changes what it is given. `add` may be called from another thread."""

    def __init__(self, identity_key: bytes, conversation_attributes: Sequence[str]) -> None:
        self._arguments = identity_key, conversation_attributes
        # A log record, and what the first release stored, has an id with its pseudonyms.
        self._kept = partial(kept_id, identity_key)
        self._revision = self._learnt = 0
        self._digests: Memo[bytes, str] = Memo(
            lambda name: person_digest(identity_key, name.decode()), len, 2**20
        )
        self._conversation_keys = conversation_keys(conversation_attributes)
        self._known: dict[tuple[str, str], Tombstone] = {}
        self._last_person_at = 0
        # What turned out to belong to something erased. Its earlier parts may be stored, and need a sweep.
        self.discovered: list[Tombstone] = []
        self.has_stripped = False

    def __bool__(self) -> bool:
        return bool(self._known)

    def knows(self, tombstone: Tombstone) -> bool:
        return (tombstone.kind, self._kept(tombstone.id)) in self._known

    def add(self, tombstones: Iterable[Tombstone]) -> None:
        for tombstone in tombstones:
            key = tombstone.kind, self._kept(tombstone.id)
            is_new = self._known.get(key) != tombstone
            self._known[key] = tombstone
            if tombstone.kind == "person":
                self._last_person_at = max(self._last_person_at, tombstone.erased_at)
            self._revision += is_new

    def blank(self) -> "Tombstones":
        """For another thread, which calls `learn_from` this one and keeps its discoveries to itself."""
        return Tombstones(*self._arguments)

    def learn_from(self, other: "Tombstones") -> bool:
        """Whether it had news."""
        if (revision := other._revision) == self._learnt:
            return False
        self.add(other._known.copy().values())
        self._learnt = revision
        self.discovered.clear()
        return True

    def covers(self, about: Evidence | AuditEvent) -> bool:
        return self._find(about.conversation_id, about.trace_id, "action", about.action_id) is not None

    def has_trace(self, trace_id: str) -> bool:
        return ("trace", trace_id) in self._known

    def may_cover(self, spans: Iterable[Facts]) -> bool:
        """Tells without their content whether `strip_spans` could change any."""
        return any(
            span.start_time < self._last_person_at
            or self._find(span.conversation_id, span.trace_id, "trace", "")
            for span in spans
        )

    def strip_spans(self, spans: Sequence[tuple[Span, Facts]]) -> None:
        for span, facts in spans:  # first, since often only the last span names the conversation
            self._judge(span, span.start_time, facts.conversation_id, facts.trace_id)
        for span, facts in spans:
            if ("trace", span.trace_id) in self._known:
                span.name, span.status_message, span.trace_state = ERASED, "", ""
                span.events, span.links = [], []
                _strip_attributes(span)
                _strip_sketches(facts)

    def strip_logs(self, records: Iterable[LogRecord], notes: Iterable[Note]) -> None:
        for record in records:
            named = (record.attributes.get(key) for key in self._conversation_keys)
            conversation = str(next(filter(None, named), ""))
            time = record.time or record.observed_time
            if self._judge(record, time, conversation, record.trace_id, "log", str(record.record_id)):
                record.body = ERASED
                _strip_attributes(record)
        for note in notes:
            if note.facts and ("trace", note.trace_id) in self._known:
                _strip_sketches(note.facts)

    def strip_verdicts(self, verdicts: Iterable[Verdict]) -> None:
        for verdict in verdicts:
            ids = verdict.conversation_id, verdict.trace_id
            if self._judge(verdict, verdict.given_at, *ids, "response", str(verdict.response_key or "")):
                verdict.comment = ""

    def strip_events(self, events: Sequence[AuditEvent]) -> None:
        events = [event for event in events if event.source != "system"]
        for event in events:
            ids = event.conversation_id, event.trace_id
            if cause := self._judge(event, event.occurred_at, *ids, "action", event.action_id):
                self._discover(cause, "action", event.action_id)
        for event in events:
            if ("action", self._kept(event.action_id)) in self._known:
                for name in (*CONTENT, *CHAT):
                    setattr(event, name, getattr(_NO_EVENT, name))

    def strip_findings(self, findings: Iterable[Finding]) -> None:
        """The message of a finding on an action quotes only what stays in the ledger."""
        for finding in findings:
            if not finding.action_id and ("trace", finding.trace_id) in self._known:
                finding.message = ERASED

    def _judge(
        self, item: object, time: int, conversation: str, trace: str, kind: Kind = "trace", own_id: str = ""
    ) -> Tombstone | None:
        cause = self._find(conversation, trace, kind, own_id)
        # Only what happened before a person was erased is searched for them, so live traffic is not.
        if cause is None and time < self._last_person_at:
            cause = next((person for person in self._people_in(item) if time < person.erased_at), None)
            if cause:
                self._discover(cause, "conversation", conversation)
        if cause:
            self.has_stripped = True
            self._discover(cause, "trace", trace)
        return cause

    def _find(self, conversation: str, trace: str, kind: Kind, own_id: str) -> Tombstone | None:
        get = self._known.get
        if "[" in conversation or "[" in own_id:  # saves two calls for each span
            conversation, own_id = self._kept(conversation), self._kept(own_id)
        return get(("trace", trace)) or get(("conversation", conversation)) or get((kind, own_id))

    def _people_in(self, item: object) -> Iterator[Tombstone]:
        text = msgspec.json.encode(item)
        user_ids = (form for id in _user_ids(text) for form in (id, id.removesuffix(b".")))
        addresses = _addresses(text.replace(rb"\n", b" ").lower()) if b"@" in text else ()
        for name in {*_pseudonyms(text), *user_ids, *addresses}:
            if person := self._known.get(("person", self._digests[name])):
                yield person

    def _discover(self, cause: Tombstone, kind: Kind, id: str) -> None:
        id = self._kept(id)
        if id not in HIDDEN_IDS and len(id) <= _MAX_ID_LENGTH and (kind, id) not in self._known:
            self._known[kind, id] = tombstone = cause._replace(kind=kind, id=id)
            self.discovered.append(tombstone)
            self._revision += 1


def _strip_attributes(item: Span | LogRecord) -> None:
    item.attributes, item.resource, item.scope = {}, Resource(), Scope(item.scope.name, item.scope.version)


def _strip_sketches(facts: Facts) -> None:
    for name in SKETCHES:
        setattr(facts, name, "")
