"""Turns the fields that a sender wrote into an `AuditEvent`. Raw values go no further than this."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from itertools import chain
from typing import TypeVar, get_args

import msgspec

from agentspoor.processors.audit.amounts import amount_of
from agentspoor.processors.audit.events import (
    NO_EFFECT_STATUSES,
    WITHDRAWN_STATUSES,
    AuditEvent,
    Result,
    SentType,
    Source,
)
from agentspoor.processors.audit.identity import Fingerprints, as_number, field_at
from agentspoor.processors.audit.impersonal import FINGERPRINT_START, kept_id, move_pseudonyms
from agentspoor.processors.audit.settings import AuditSettings
from agentspoor.processors.dialects.values import MAX_LABEL_LENGTH, label, parsed
from agentspoor.processors.model import Attributes, Resource, Scope, Span, Value
from agentspoor.processors.redaction import Redactor
from agentspoor.processors.redaction.content import DROPPED
from agentspoor.processors.redaction.schemas import Mark, in_force
from agentspoor.processors.validity import LATEST_TIME

T = TypeVar("T", bound=str)

MAX_EVENT_BYTES = 2**20
_MAX_DEPTH = 300
PAYLOAD_KEYS = ("payload", "arguments")  # under which a payload is redacted

EVENT_TYPES: tuple[SentType, ...] = get_args(SentType)
_RESULTS: tuple[Result, ...] = get_args(Result)
_IDS = (
    *("event_id", "action_id", "attempt_id", "conversation_id", "trace_id", "task_id", "span_id"),
    *("tenant_id", "user_id", "approval_event_id", "idempotency_key", "external_reference", "compensates"),
)
_LABELS = ("tool", "operation", "decision", "policy", "currency", "input_hash")
_TEXTS = ("input_summary", "retry_reason", "reason")
# Each is an object, or its keys are flattened, or it is the id alone.
_PARTIES = {"actor": ("id", "type"), "approver": ("id", "role")}
_COLUMNS = frozenset(
    (*_IDS, *_LABELS, *_TEXTS, "event_type", "occurred_at", "expires_at", "result", "payload")
)
_CHAT_KEY = re.compile(
    r"(?:\w+[_.])?(?:request|interpretation|reading|message|text|prompt|answer|reply|transcript)s?"
)
_FIGURE = re.compile(r"[\w-]*\d(?:[\w-]|\.\d)*")  # an amount or an id in prose
_UNDONE_ACTION = re.compile(r"(?:compensate[sd]|undoes|original)(?:_action(?:_id)?)?")
_CHAT_TYPES = ("intent.recorded", "claim.made")
_NO_EFFECT = NO_EFFECT_STATUSES | WITHDRAWN_STATUSES
_LOOKS_ALIKE = ("[REDACTED]", "[WITHHELD]", DROPPED)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NO_RESOURCE, _NO_SCOPE = Resource(), Scope()


class InvalidEvent(Exception):
    """One event is refused. The message names a field, never a value."""


class EventReader:
    def __init__(
        self,
        settings: AuditSettings,
        identity_key: bytes,
        redactor: Redactor,
        to_vault: Callable[[AuditEvent, str, Value, Value], None] = lambda *_: None,
    ) -> None:
        self.to_vault = to_vault  # takes the name of a part, and its raw and redacted value
        self.settings = settings
        self.fingerprints = Fingerprints(settings, identity_key)
        self.identity_key = identity_key
        self._redactor = redactor

    def read(
        self, sent: Attributes, now: int, source: Source = "reported", resource: Resource = _NO_RESOURCE
    ) -> AuditEvent:
        """`now` stands in for a missing `occurred_at`."""
        raw: Attributes = {key: value for key, value in sent.items() if value is not None}
        try:
            if len(msgspec.json.encode(raw)) > MAX_EVENT_BYTES:
                raise InvalidEvent(f"an event may have {MAX_EVENT_BYTES} bytes")
            return self._read(raw, now, source, resource)
        except RecursionError:
            raise InvalidEvent("the event is nested too deeply") from None

    def use_marks(self, marks: frozenset[Mark]) -> None:
        """Those of audited tools, and only for payloads: an argument can be named like an event's id."""
        of_payloads = frozenset(
            Mark(name, f"{key}.**.{mark.path}", mark.action)
            for mark in in_force(marks)
            if (name := self.settings.audited_as(mark.tool)) or not mark.tool
            for key in PAYLOAD_KEYS
        )
        self._redactor.use_marks(of_payloads)

    def describe_payload(self, event: AuditEvent, raw: Value, redacted: Value) -> None:
        name, fingerprints = event.audited_as, self.fingerprints
        event.identity = fingerprints.identity(name, raw)
        event.resource = fingerprints.resource(name, raw)
        event.payload_fingerprint = fingerprints.payload(name, raw)
        event.value_fingerprints = fingerprints.values(name, raw)
        event.payload = _json(redacted)
        self.to_vault(event, "payload", raw, redacted)
        tool = self.settings.tools.get(name)
        event.amount = _amount(field_at(redacted, tool.amount if tool else "amount"))
        event.currency = event.currency or _text(field_at(redacted, "currency"))[:MAX_LABEL_LENGTH]

    def default_id(self, sent: Attributes) -> str:
        """The same whenever the event is sent again."""
        fields = {key: value for key, value in sent.items() if value is not None}
        return f"evt_{self.fingerprints.of('event', fields):016x}"

    def id_of(self, raw: Value, redacted: Value) -> str:
        """Two ids that differ must still differ once they are redacted or cut."""
        text = _text(redacted).strip()
        if len(text) > MAX_LABEL_LENGTH or any(token in text for token in _LOOKS_ALIKE) or (raw and not text):
            return f"{FINGERPRINT_START}{self.fingerprints.of('id', _text(raw).strip()):016x}]"
        return text

    def stored_ids(self, typed: str, fields: Iterable[str]) -> set[str]:
        """All that an id can have become in these fields."""
        ids = {self.id_of(typed, hidden) for hidden in self.redact(dict.fromkeys(fields, typed)).values()}
        return (ids | {kept_id(self.identity_key, id) for id in ids}) - {""}

    def redact(self, fields: Attributes, tool: str = "", resource: Resource = _NO_RESOURCE) -> Attributes:
        """As the attributes of a span, so that one set of rules governs both."""
        trace_id = _text(fields.get("trace_id") or fields.get("action_id"))[:MAX_LABEL_LENGTH]
        _check_depth(fields)
        span = Span(trace_id, "", "", "", "unspecified", 0, 0, "unset", "", fields, resource, _NO_SCOPE)
        return self._redactor.redact_span(span, tool, label(fields, "conversation_id")).attributes

    def _keep_labels(self, raw: Attributes, hidden: Attributes, tool: str, resource: Resource) -> None:
        """`content: drop` knows a label by its key, and does not know all of the ledger's."""
        lost: Attributes = {f: raw[f] for f in (*_IDS, *_LABELS) if hidden.get(f) == DROPPED}
        for party, keys in _PARTIES.items():
            if hidden.get(party) == DROPPED:
                del hidden[party]
                own = sent if isinstance(sent := parsed(raw[party]), dict) else {"id": sent}
                lost |= {f"{party}.{key}": own[key] for key in keys if key in own}
        if lost:
            kept = self.redact({f"{field}.id": value for field, value in lost.items()}, tool, resource)
            hidden |= {field: kept.get(f"{field}.id") for field in lost}

    def _read(self, raw: Attributes, now: int, source: Source, resource: Resource) -> AuditEvent:
        kind = _text(raw.get("event_type")).strip().lower()
        if source not in ("review", "system"):
            _one_of(EVENT_TYPES, "event_type", kind)
        if not isinstance(action := raw.get("action_id"), str | int) or not str(action).strip():
            raise InvalidEvent("action_id is required, as text")
        event_id = self.default_id(raw)
        if "payload" in raw:
            raw["payload"] = parsed(raw["payload"])
        tool, operation = _text(raw.get("tool")), _text(raw.get("operation"))
        name = self.settings.audited_as(tool, operation)
        hidden = self.redact(raw, name or operation or tool, resource)
        self._keep_labels(raw, hidden, name or operation or tool, resource)
        event = AuditEvent("", kind, "", _time(raw, "occurred_at") or now, source, audited_as=name)
        event.expires_at = _time(raw, "expires_at")
        # `status.checked` holds what the destination said, in its own words.
        result = _text(raw.get("result")).strip().lower()
        if result in _RESULTS or (result and kind == "tool.attempt.finished"):
            event.result = _one_of(_RESULTS, "result", result)
        elif kind == "status.checked" and (result or _text(raw.get("status")).strip().lower()) in _NO_EFFECT:
            event.result = "rejected"
        for field in _IDS:
            if field in raw:
                setattr(event, field, self.id_of(raw[field], hidden.get(field)))
        if undone := _undone(kind, raw):  # it must come out as that action's own id did
            event.compensates = self.id_of(undone, self.redact({"action_id": undone}).get("action_id"))
        for field in _LABELS:
            setattr(event, field, _text(hidden.get(field))[:MAX_LABEL_LENGTH])
        for field in _TEXTS:
            setattr(event, field, _text(hidden.get(field)))
        if "payload" in raw:
            self.describe_payload(event, raw["payload"], hidden.get("payload"))
        elif summary := _text(raw.get("input_summary")):
            event.value_fingerprints = self.fingerprints.values("", _FIGURE.findall(summary[:1000]))
        event.hash_fingerprint = self.fingerprints.input_hash(_text(raw.get("input_hash")))
        event.reference_fingerprint = self.fingerprints.reference(_text(raw.get("external_reference")))
        event.event_id = event.event_id or event_id
        rest = {key: value for key, value in hidden.items() if key not in _COLUMNS}
        if result and result != event.result:
            rest["result"] = hidden.get("result")
        if source == "system":  # written by this program, about itself
            event.subject = _json(raw.get("subject"))
            rest.pop("subject", None)
        _take_parties(event, rest)
        _take_rest(event, rest)
        move_pseudonyms(event, self.identity_key)
        return event


def _check_depth(value: object) -> None:
    """Python's own limit differs between its versions."""
    level = [value]
    for _ in range(_MAX_DEPTH):
        members = (
            one.values() if type(one) is dict else one for one in level if isinstance(one, dict | list)
        )
        if not (level := [*chain.from_iterable(members)]):
            return
    raise RecursionError(f"nested more than {_MAX_DEPTH} levels deep")


def _undone(kind: str, raw: Attributes) -> Value:
    named = (value for key, value in raw.items() if _UNDONE_ACTION.fullmatch(key) and isinstance(value, str))
    return (raw.get("compensates") or next(named, None)) if kind == "action.compensated" else None


def _take_parties(event: AuditEvent, rest: Attributes) -> None:
    for party, keys in _PARTIES.items():
        sent = parsed(rest.pop(party, None))
        own: Attributes = dict(sent) if isinstance(sent, dict) else {"id": sent}
        for key in keys:
            value = own.pop(key, None) or rest.pop(f"{party}.{key}", None) or rest.pop(f"{party}_{key}", None)
            setattr(event, f"{party}_{key}", _text(value)[:MAX_LABEL_LENGTH])
        if own:
            rest[party] = own


def _take_rest(event: AuditEvent, rest: Attributes) -> None:
    if (amount := _amount(rest.get("amount"))) is not None:
        event.amount = amount
        del rest["amount"]
    chat = {
        key: rest.pop(key)
        for key in list(rest)
        if _CHAT_KEY.fullmatch(key[-64:].lower())
        or (event.event_type in _CHAT_TYPES and isinstance(text := rest[key], str) and " " in text)
    }
    event.chat, event.details = _json(chat or None), _json(rest or None)


def _one_of(known: tuple[T, ...], field: str, value: str) -> T:
    for option in known:
        if option == value:
            return option
    near = get_close_matches(value[:64], known, 1, 0.7)
    hint = f"did you mean {near[0]}?" if near else f"write one of {', '.join(known)}"
    raise InvalidEvent(f"{field} is {'not known' if value else 'required'}: {hint}")


def _time(fields: Attributes, field: str) -> int | None:
    value = fields.get(field, "")
    if value == "":
        return None
    try:
        if (number := as_number(value)) is not None:
            # Seconds, milliseconds, microseconds or nanoseconds: only one gives a year from 1973 to 5138.
            time = int(number * next((10**n for n in (9, 6, 3) if number < 10 ** (20 - n)), 1))
        else:
            moment = datetime.fromisoformat(_text(value).strip().upper())
            time = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    except ValueError:
        raise InvalidEvent(f"{field} is not a time: write it as 2026-09-03T14:05:09.120Z") from None
    return min(max(time, 1), LATEST_TIME)


def _amount(value: Value) -> float | None:
    number = amount_of(value)
    return None if number is None else float(number) + 0.0  # not -0.0


def _text(value: Value) -> str:
    return value if isinstance(value, str) else _json(value)


def _json(value: Value) -> str:
    return "" if value is None else msgspec.json.encode(value).decode()
