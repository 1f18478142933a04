"""Spans that are on their way to the store while an erasure runs."""

from unittest.mock import Mock

import pytest

from agentspoor.pipeline import core
from agentspoor.pipeline.batch import unpack_as_cut
from agentspoor.pipeline.config import Config
from agentspoor.pipeline.erasure.eraser import Eraser
from agentspoor.pipeline.erasure.keeper import strip
from agentspoor.pipeline.erasure.subject import subject_of
from agentspoor.pipeline.intake.messages import Request
from agentspoor.pipeline.intake.worker import Worker
from agentspoor.pipeline.keys import load_keys
from agentspoor.pipeline.storage.reader import Reader
from agentspoor.processors.erasure import ERASED, Tombstone, Tombstones
from tests.in_memory import KEYS
from tests.spans import START, Trace, request


def test_a_batch_that_waited_for_another_worker_is_erased_too(tmp_path, monkeypatch):
    monkeypatch.setattr(core, "gc", Mock())  # its tuning would outlast the test
    config = Config(data_dir=tmp_path)
    said = {"42": "lemur", "43": "otter"}
    spans = [Trace().span("ask", {"user.id": user, "text": text}) for user, text in said.items()]
    with core.parts_with_importer(config) as parts:
        eraser, keys, look = parts[Eraser], load_keys(tmp_path, config.keys), Eraser._look
        body = request(*spans).SerializeToString()
        finished_before = Worker(config, keys).handle([Request(body, "protobuf")]).batches

        def look_and_then_store(*arguments):
            found = look(*arguments)
            eraser._spool.append(finished_before)
            eraser._store_own()
            return found

        monkeypatch.setattr(Eraser, "_look", look_and_then_store)
        eraser.erase(subject_of(config, keys, ["42"], []))
        texts = parts[Reader].rows("SELECT attributes['text'] AS text FROM spans ORDER BY text")
    assert [row["text"] for row in texts] == ["", "otter"]


@pytest.mark.parametrize(
    ("kind", "erased_at", "is_covered"),
    [
        ("conversation", 0, False),
        ("person", START - 1, False),
        ("person", 2 * START, True),
        ("trace", 0, True),
    ],
)
def test_only_a_batch_that_an_erasure_may_cover_loses_its_shared_pieces(kind, erased_at, is_covered):
    span = Trace().span("ask", {"text": "a long text that the spans of many traces have in common"})
    result = Worker(Config(), KEYS).handle([Request(request(span).SerializeToString(), "protobuf")])
    batch, _ = unpack_as_cut(result.batches[0].body)
    erased = Tombstones(KEYS.identity, ())
    erased.add([Tombstone(kind, span.trace_id.hex(), "erasure_1", erased_at)])
    strip(batch, erased)
    assert (batch.pieces is None) == is_covered
    assert (batch.spans[0][0].name == ERASED) == (kind == "trace")
