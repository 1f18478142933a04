"""The vault and erasure, through `serve` and the commands. The tests share one server."""

import json
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from bench.product import COMMAND, Product
from bench.webhook import Webhook
from tests import log_records
from tests.audit import events
from tests.erasure.disk import files_with
from tests.spans import Trace, request
from tests.traffic import api

TOOLS = {
    "create_refund": {"identity": ["order_id", "amount"], "reference": "refund_id", "vault": True},
    "pay_out": {"identity": ["order_id"], "review": "approve", "vault": True},
    "send_invoice": {},
}
DETAILS = "gen_ai.client.inference.operation.details"
LOOP = "find_order was called"
SKETCH = '"user_words":"'  # in the note of a log record
PASSWORD = "hunter2-correct-horse"


@pytest.fixture(scope="module")
def hook():
    with Webhook() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def product(tmp_path_factory, hook):
    config = {
        "processors": {
            "audit": {"tools": TOOLS, "settle": "200ms"},
            "redact": {"fields": {"parcel": "pseudonymize", "payee": "mask"}},
        },
        "exporters": {"alerts": [{"type": "webhook", "name": "pager", "url": hook.url}]},
    }
    with Product(tmp_path_factory.mktemp("erasure"), config) as running:
        yield running


@pytest.fixture(scope="module")
def support(product):
    return product.run("token", "create", "desk", "--role", "support").stdout.strip()


def erase(product, *arguments):
    result = product.run("erase", *arguments, "--yes", "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def said(text):
    return {
        "gen_ai.input.messages": json.dumps([{"role": "user", "parts": [{"type": "text", "content": text}]}])
    }


def turn(conversation, text, **attributes):
    """As in most instrumentations, only the root names the conversation."""
    trace = Trace()
    trace.chat(attributes=said(text))
    trace.root(attributes={"gen_ai.conversation.id": conversation} | attributes)
    return trace


def on_disk(product, text):
    return files_with(product.data_dir, text)


def state(product, query):
    with closing(sqlite3.connect(product.data_dir / "state.db")) as db:
        return db.execute(query).fetchall()


def test_support_reveals_an_address_from_the_gate_an_event_and_a_span(product, support):
    def payload(number):
        return {
            "order_id": f"v{number}",
            "amount": 5,
            "email": f"V{number}@example.com",
            "password": PASSWORD,
        }

    proposed = api(product, "gate/actions", {"tool": "create_refund", "payload": payload(1)}).json()
    kept = events.event("intent.recorded", "act_v2", tool="create_refund", payload=payload(2))
    not_kept = events.event("intent.recorded", "act_v4", tool="send_invoice", payload=payload(4))
    events.post(product, [kept, not_kept])
    trace = Trace()
    trace.tool("create_refund", payload(3), {"refund_id": "rf_v3"})
    trace.root()
    product.send(request(*trace.spans))
    product.wait_stored()
    rows = product.sql("SELECT payload FROM audit_events WHERE event_type = 'intent.recorded'")
    pseudonyms = {sent["order_id"]: sent["email"] for sent in (json.loads(row["payload"]) for row in rows)}

    def reveal(pseudonym, token=support):
        return api(product, "vault/reveal", {"pseudonym": pseudonym, "reason": "ticket 88"}, token)

    assert [reveal(pseudonyms[f"v{n}"]).json()["email"] for n in (1, 2, 3)] == [
        f"V{n}@example.com" for n in (1, 2, 3)
    ]
    assert reveal(pseudonyms["v4"]).status_code == 404
    assert reveal(pseudonyms["v1"], token=None).status_code == 403  # admin
    assert reveal("%").status_code == 400
    for no_reason in ({}, {"reason": " "}):
        assert (
            api(product, "vault/reveal", {"pseudonym": pseudonyms["v1"], **no_reason}, support).status_code
            == 400
        )

    opened = product.run("evidence", proposed["action_id"], "--reason", "a dispute")
    assert json.loads(json.loads(opened.stdout)["json"]) == payload(1) | {"password": "[REDACTED]"}
    product.wait_stored()
    recorded = product.sql("SELECT * FROM audit_events WHERE event_type LIKE 'vault.%' ORDER BY sequence")
    assert [row["reason"] for row in recorded] == ["ticket 88"] * 3 + ["a dispute"]
    assert json.loads(recorded[0]["subject"]) == {"by": "desk", "action_id": proposed["action_id"]}
    assert on_disk(product, "@example.com") == on_disk(product, PASSWORD) == []


def test_release_7_a_person_is_erased_everywhere_and_the_receipt_names_the_copies(
    product, hook, support, tmp_path
):
    first, second = turn("chat-ann", "zebra1 I am ann@example.com"), turn("chat-ann", "zebra2 no name here")
    second.tool("create_refund", {"order_id": "7", "amount": 48, "why": "zebra3"}, {"refund_id": "rf_ann"})
    for _ in range(4):
        second.tool("find_order", result="zebra4")
    other = turn("chat-bob", "giraffe I am bob@example.com")
    product.send(request(*first.spans, *second.spans, *other.spans))
    logs = (
        log_records.record("zebra5", span=second.spans[0]),
        log_records.record("zebra6 mail to ANN@example.com bounced"),
        log_records.record("zebra7", {"session.id": "chat-ann"}),
        log_records.record(None, said("zebra8 and more words"), first.spans[0], DETAILS),
        log_records.record("giraffe log"),
    )
    log_records.post(product, "logs", log_records.logs_request(*logs))
    api(product, "feedback", {"conversation_id": "chat-ann", "outcome": "success", "comment": "zebra9"})
    ids = {"conversation_id": "chat-ann", "task_id": "task-ann", "trace_id": second.id}
    events.post(product, events.double_refund("act_ann", **ids, note="zebra10"))
    waiting = {"order_id": "8", "email": "ann@example.com", "why": "zebra11"}
    proposed = api(product, "gate/actions", {"tool": "pay_out", "payload": waiting, **ids}).json()
    product.wait_tasks_closed()
    product.wait_settled()
    product.wait_until(lambda: {"loop", "duplicate_effect"} <= {alert["rule"] for alert in hook.alerts})
    pseudonym = proposed["approval"]["payload"]["email"]
    assert (
        api(product, "vault/reveal", {"pseudonym": pseudonym, "reason": "ticket 88"}, support).status_code
        == 200
    )
    with (report := tmp_path / "report.csv").open("w") as file:
        command = [*COMMAND, "audit", "report", "--format", "csv", "--config", product.config_path]
        subprocess.run(command, stdout=file, env=product.env, check=True)
    figures = """
        SELECT (SELECT groupArray((trace_id, steps, tool_calls, input_tokens, cost_usd, outcome))
                FROM (SELECT * FROM tasks ORDER BY trace_id)),
            (SELECT groupArray((action_id, amount, external_references, effects))
                FROM (SELECT * FROM actions ORDER BY action_id)),
            (SELECT count() FROM spans), (SELECT count() FROM logs), (SELECT count() FROM findings)
    """
    before = product.sql(figures)

    refused = product.run("erase", "Ann@Example.com", input="n\n")
    assert refused.returncode == 1 and "chat-ann" in refused.stderr and "chat-bob" not in refused.stderr
    assert all(on_disk(product, f"zebra{number}") for number in range(1, 12))
    assert "alerts.db" in " ".join(on_disk(product, LOOP)) and on_disk(product, SKETCH)

    receipt = erase(product, "Ann@Example.com")

    assert on_disk(product, "zebra") == on_disk(product, pseudonym) == on_disk(product, SKETCH) == []
    assert on_disk(product, LOOP) == []
    assert on_disk(product, "giraffe I am") and on_disk(product, "giraffe log")
    assert receipt["left_the_disk"] and receipt["conversations"] == ["chat-ann"]
    assert (receipt["traces"], receipt["rows"]["spans"], receipt["rows"]["vault"]) == (2, 9, 3)
    assert {"kind": "alerts", "name": "pager", "is_certain": True} in receipt["destinations"]
    assert {"kind": "audit report", "name": str(report), "is_certain": False} in receipt["destinations"]
    assert product.sql(figures) == before
    assert (
        api(product, "vault/reveal", {"pseudonym": pseudonym, "reason": "ticket 88"}, support).status_code
        == 404
    )
    product.wait_until(lambda: state(product, "SELECT 1 FROM gate_actions WHERE state = 'expired'"))
    verified = product.run("audit", "verify")
    assert verified.returncode == 0 and "erased" in verified.stdout, verified.stdout
    for start in ("chat-ann", "task-ann", "rf_act_ann_1"):
        story = product.run("audit", "show", start).stdout
        assert second.id in story and "rf_act_ann_1" in story and "order 7731" not in story


def test_what_arrives_late_is_erased_too(product):
    erased = turn("chat-42", "lemur1", **{"user.id": "42"})
    kept = turn("chat-421", "otter1 order 42", **{"user.id": "421"})
    product.send(request(*erased.spans, *kept.spans))
    receipt = erase(product, "42")
    assert receipt["conversations"] == ["chat-42"] and receipt["destinations"] == []

    next_turn, unseen = turn("chat-42", "lemur2"), turn("chat-unseen", "lemur3", **{"user.id": "42"})
    product.send(request(next_turn.spans[0], unseen.spans[0]))  # nothing says yet whose these are
    product.wait_stored()
    assert on_disk(product, "lemur2")
    returned = Trace()
    now = time.time_ns()
    returned.chat(attributes=said("otter2") | {"user.id": "42"}, start=now).end_time_unix_nano = now + 1
    late = erased.tool(
        "create_refund", {"order_id": "9", "amount": 7, "why": "lemur4"}, {"refund_id": "rf_9"}
    )
    product.send(request(late, next_turn.spans[1], unseen.spans[1], *returned.spans))
    log_records.post(product, "logs", log_records.logs_request(log_records.record("lemur5", span=late)))
    api(product, "feedback", {"trace_id": erased.id, "outcome": "failure", "comment": "lemur6"})
    events.post(product, events.event("intent.recorded", "act_late", conversation_id="chat-42", x="lemur7"))
    product.wait_stored()

    product.wait_until(lambda: not on_disk(product, "lemur"), pause=0.5)
    assert on_disk(product, "otter1") and on_disk(product, "otter2")
    assert state(product, f"SELECT 1 FROM vault WHERE trace_id = '{erased.id}'") == []
    assert product.sql("SELECT amount FROM actions WHERE external_reference = 'rf_9'") == [{"amount": 7}]


def test_a_namesake_or_an_equal_number_is_someone_else(product):
    def send(when):
        own = [{"user.id": "Anne"}, {"user.name": "Anne"}, {"note": "it is user_id=77."}]
        others = [{"first_name": "Anne"}, {"customer_name": "Anne"}, {"parcel": "77"}, {"user.id": "77é"}]
        for word, all_fields in (("heron", own), ("stork", others)):
            for number, fields in enumerate(all_fields):
                name = f"{word}{when}{number}"
                product.send(request(*turn(f"chat-{name.upper()}", name, **fields).spans))
        product.wait_stored()

    send("early")
    erase(product, "Anne", "77")
    send("late")
    late_log = log_records.record("heron log", {"conversation_id": "chat-HERONEARLY0"})
    log_records.post(product, "logs", log_records.logs_request(late_log))
    product.wait_stored()

    assert product.sql("SELECT body FROM logs WHERE body LIKE '%heron%'") == []
    left = product.sql(
        "SELECT DISTINCT extract(toString(attributes), '(?:heron|stork)[a-z]+.') AS word FROM spans"
    )
    assert {row["word"] for row in left} - {""} == {
        f"stork{when}{n}" for when in ("early", "late") for n in range(4)
    }


def test_each_name_that_matches_nothing_is_told(product):
    product.send(request(*turn("chat-partly", "hello").spans))
    told = product.run("erase", "nobody-1", "--conversation", "chat-partly", "--preview").stderr
    assert ("matches person 1" in told, "matches conversation 1" in told) == (True, False)


def test_erasing_an_unknown_conversation_says_that_it_lasts(product):
    erasing = ("erase", "--conversation", "chat-mistyped")
    assert "arrives under it later" not in product.run(*erasing, "--preview").stderr
    assert "arrives under it later" in product.run(*erasing, "--yes").stderr


def test_an_address_that_only_the_vault_holds_is_erased(product):
    payload = {"order_id": "m1", "amount": 1, "payee": "masked@example.com"}
    events.post(product, [events.event("intent.recorded", "act_m", tool="create_refund", payload=payload)])
    assert erase(product, "masked@example.com")["rows"]["vault"] == 1
    assert state(product, "SELECT 1 FROM vault WHERE action_id = 'act_m'") == []


def test_a_kill_half_way_is_made_good_and_erase_needs_no_server_nor_the_same_key(product):
    killed, old = turn("chat-killed", "walrus1"), turn("chat-old", "badger1 from eve@example.com")
    product.send(request(*killed.spans, *old.spans))
    events.post(product, events.double_refund("act_killed", conversation_id="chat-killed", note="walrus2"))
    product.wait_until(lambda: not state(product, "SELECT 1 FROM tombstones WHERE NOT swept"))
    command = [*COMMAND, "erase", "--conversation", "chat-killed", "--yes", "--config", product.config_path]
    with subprocess.Popen(command, env=product.env, stderr=subprocess.PIPE) as erasing:
        product.wait_until(lambda: state(product, "SELECT 1 FROM tombstones WHERE NOT swept"), pause=0.01)
        product.kill()
        assert erasing.wait() == 1
    assert on_disk(product, "walrus")
    assert product.run("rotate-key").returncode == 0

    receipt = erase(product, "eve@example.com")

    assert receipt["conversations"] == ["chat-old"] and receipt["left_the_disk"]
    assert on_disk(product, "walrus") == on_disk(product, "badger") == []
    assert product.run("audit", "verify").returncode == 0


def test_another_vault_key_is_refused(product):
    (product.data_dir / "vault.key").write_text("another vault key")
    refused = product.run("erase", "nobody", "--preview")
    assert refused.returncode == 1 and "the vault key is not the one" in refused.stderr
