"""Turns the body of `POST /api/v1/feedback` into redacted verdicts. It runs in the worker."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Final, Literal

import msgspec

from agentspoor.pipeline.files.plain_spans import hex_id
from agentspoor.pipeline.otlp.decoded import Share
from agentspoor.pipeline.refusal import Reason, Refusal
from agentspoor.processors.audit.impersonal import kept_id
from agentspoor.processors.dialects import genai_logs
from agentspoor.processors.dialects.values import label
from agentspoor.processors.log_chain import LogChain
from agentspoor.processors.model import HIDDEN_IDS, LogRecord, Resource, Scope, Verdict
from agentspoor.processors.redaction.content import DROPPED
from agentspoor.processors.redaction.settings import RedactSettings
from agentspoor.processors.tasks.outcome_words import outcome_of_report

MAX_FEEDBACK_BYTES = 2**20
UNDECIDED: Final = "undecided"
# Any text can be an id from a file. This one is more likely a trace id that was copied wrongly.
_is_miscopied = re.compile("[0-9a-fA-F]{1,31}|[0-9a-fA-F]{33,}").fullmatch


class Feedback(msgspec.Struct, forbid_unknown_fields=True):
    outcome: str | None  # null for a score or comment that decides nothing
    trace_id: str | None = None
    conversation_id: str | None = None
    source: Literal["reported", "judged"] = "reported"
    name: str | None = None
    score: float | None = None
    comment: str | None = None
    service: str | None = None
    span_id: str | None = None  # the step that it is about

    def __post_init__(self) -> None:
        if self.outcome is None and not self.name:
            raise ValueError("outcome must be success, failure, assisted or incomplete, or null with a name")
        if self.outcome not in (None, UNDECIDED) and outcome_of_report(self.outcome or "") in ("", "paused"):
            raise ValueError("outcome must be success, failure, assisted, incomplete or undecided")
        if _is_miscopied((self.trace_id or "").strip()):
            raise ValueError("a hexadecimal trace_id has 32 digits: `agentspoor trace ID` prints them")
        self.trace_id = hex_id(self.trace_id or "", 16)
        if not (self.trace_id or self.conversation_id):
            raise ValueError("give a trace_id or a conversation_id")


class FeedbackReader:
    def __init__(
        self, chain: LogChain, conversation_keys: Sequence[str], redact: RedactSettings, identity_key: bytes
    ) -> None:
        self._identity_key = identity_key
        self._some_drop = any(own.content == "drop" for own in redact.services.values())
        self._chain = chain
        self._conversation_keys = conversation_keys

    def read(self, body: bytes, clock: Iterator[int], share: Share) -> list[Verdict]:
        """All of them or, by a refusal, none."""
        try:
            sent = msgspec.json.decode(body.decode("utf-8-sig"), type=Feedback | list[Feedback])
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Refusal(Reason.MALFORMED, f"the body is not valid feedback: {error}") from None
        items = sent if isinstance(sent, list) else [sent]
        timed = zip(items, clock, strict=False)
        own = (pair for pair in timed if share.holds(pair[0].trace_id or ""))
        return [verdict for item, time in own for verdict in self._as_stored(item, self._verdict(item, time))]

    def _as_stored(self, sent: Feedback, verdict: Verdict) -> Iterator[Verdict]:
        kept = kept_id(self._identity_key, verdict.conversation_id)
        yield msgspec.structs.replace(verdict, conversation_id=kept)
        if not verdict.trace_id and sent.conversation_id == verdict.conversation_id != kept:
            yield verdict  # an id that is sent with a pseudonym may be one that the first release stored

    def _verdict(self, sent: Feedback, time: int) -> Verdict:
        trace_id, conversation_id = sent.trace_id or "", sent.conversation_id or ""
        # The task may be yet to come, so only the sender can say whose content the comment is.
        comment = DROPPED if sent.comment and self._some_drop and not sent.service else sent.comment
        resource = Resource({"service.name": sent.service} if sent.service else {})
        attributes = genai_logs.evaluation_attributes(sent.name or "", comment or "")
        attributes |= dict.fromkeys(self._conversation_keys, conversation_id)
        name = genai_logs.EVALUATION
        raw = LogRecord(trace_id, "", time, time, name, 0, "", None, attributes, resource, Scope())
        if not (redacted := self._chain.redact([raw], Counter())):
            raise Refusal(Reason.MALFORMED, "one of processors.custom dropped the feedback, or failed on it")
        attributes = redacted[0][0].attributes
        found = genai_logs.read_evaluation(attributes)
        # The id must read as it does on the spans, where a field rule may hide it under any of its keys.
        spellings = [
            text for key in self._conversation_keys if (text := label(attributes, key)) not in HIDDEN_IDS
        ]
        return Verdict(
            trace_id=trace_id,
            span_id=hex_id(sent.span_id or "", 8),
            response_id="",
            response_key=0,
            conversation_id=min(spellings, key=lambda text: text == conversation_id, default=""),
            outcome=UNDECIDED if sent.outcome == UNDECIDED else outcome_of_report(sent.outcome or ""),
            source=sent.source,
            name=found.name,
            label="",
            score=sent.score,
            comment=found.explanation,
            given_at=time,
        )
