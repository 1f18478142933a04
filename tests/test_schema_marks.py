"""What a tool's schema marks as sensitive holds wherever that tool's data is redacted later."""

import json
import sqlite3
import threading
from contextlib import closing
from itertools import count

import pytest

from agentspoor.pipeline.config import Config
from agentspoor.pipeline.errors import StateUnavailable
from agentspoor.pipeline.state.database import StateDatabase
from agentspoor.pipeline.state.schema_marks import SchemaMarks
from agentspoor.pipeline.state.transfer import transfer
from agentspoor.processors.redaction.schemas import (
    EVERY_FIELD,
    MOST_FIELD_BYTES,
    MOST_MARKS,
    MOST_MARKS_OF_A_TOOL,
    MOST_MARKS_OF_NAMED_TOOLS,
    WIDENED_MARK,
    Mark,
)
from bench.process import PATIENCE
from bench.product import Product
from tests.erasure.disk import files_with
from tests.in_memory import KEYS
from tests.redaction.helpers import redactor, span
from tests.spans import Trace, request
from tests.traffic import api

MEMO = Mark("pay", "memo", "redact")


def definition(tool, fields, mark="x-sensitive"):
    return {"name": tool, "parameters": {"type": "object", "properties": {f: {mark: True} for f in fields}}}


def schema(tool, *fields):
    return Trace().span("chat", {"gen_ai.tool.definitions": json.dumps([definition(tool, fields)])})


@pytest.fixture
def state(tmp_path):
    with closing(StateDatabase(Config(data_dir=tmp_path), KEYS)) as opened:
        yield opened


def test_a_mark_reaches_the_gate_and_outlasts_a_worker_and_a_kill(tmp_path):
    def pay(order):
        payload = {"order": order, "memo": "zebra", "more": [{"phrase": "okapi"}], "note": "giraffe"}
        product.send(request(Trace().tool("mcp__bank__pay", payload, "done")))
        answer = api(product, "gate/actions", {"tool": "pay", "payload": payload})
        assert [word in answer.text for word in ("giraffe", "zebra", "okapi")] == [True, False, False]
        proposed.append({"action_id": answer.json()["action_id"]})

    proposed = []
    tools = {"pay": {"identity": ["order"], "review": "approve"}}
    with Product(tmp_path, {"processors": {"audit": {"tools": tools}}}) as product:
        product.send(request(schema("mcp__bank__pay", "memo"), schema("anne@example.com", "phrase")))
        product.send(request(schema("pay", "action_id"), schema("pay", "mia_li_3668")))
        pay(1)
        _, worker = product.tree()
        worker.kill()
        product.wait_until(lambda: worker.status() == "zombie" and worker.num_threads() <= 1)
        pay(2)
        with closing(sqlite3.connect(product.data_dir / "state.db", timeout=PATIENCE)) as db:
            product.wait_until(lambda: db.execute("SELECT count(*) FROM schema_marks").fetchall() == [(3,)])
        product.kill()
        product.start()
        pay(3)
        product.wait_stored()
        assert str(product.sql("SELECT attributes FROM spans")).count("giraffe") == 3
        query = "SELECT action_id FROM audit_events WHERE event_type = 'approval.requested' ORDER BY sequence"
        product.wait_until(lambda: product.sql(query) == proposed)
        for raw in ("zebra", "okapi", "anne@example.com", "mia_li_3668"):
            assert files_with(product.data_dir, raw) == []


def test_another_instance_learns_a_mark_and_a_restore_moves_it(state, tmp_path):
    odd = Mark("\0\ud800", "memo", "pseudonymize")
    one, other = SchemaMarks(state), SchemaMarks(state)
    with other.syncing(), one.syncing():  # each once more at the end
        one.add([MEMO, odd])
    with closing(StateDatabase(Config(data_dir=tmp_path / "new"), KEYS)) as new:
        with state.reading() as source, new.writing() as target:
            transfer(source, target)
        assert other.known == SchemaMarks(new).known == {MEMO, odd}


def test_a_mark_holds_at_once_without_the_database_and_is_stored_after_an_outage(state, monkeypatch):
    def fail():
        tries.append(threading.current_thread())
        raise StateUnavailable("down")

    marks, tries, personal = SchemaMarks(state), [], Mark("pay", "Anne Smith", "redact")
    with monkeypatch.context() as patch, marks.syncing():
        patch.setattr(state, "writing", fail)
        marks.add([MEMO], in_memory=[personal])
        assert marks.known == {MEMO, personal}
    assert tries and threading.current_thread() not in tries
    assert SchemaMarks(state).known == set()
    with marks.syncing():
        pass
    assert SchemaMarks(state).known == {MEMO}


def test_no_mark_is_lost_to_a_restart(state):
    marks, many = SchemaMarks(state), [Mark("", f"field{n}", "redact") for n in range(MOST_MARKS)]
    with marks.syncing():
        marks.add(many)
    assert SchemaMarks(state).known == set(many)
    with marks.syncing():
        marks.add([MEMO])  # as from a worker that had not heard of the others
    assert EVERY_FIELD in marks.known & SchemaMarks(state).known


@pytest.mark.parametrize(
    ("tools", "fields", "widest"),
    [
        (MOST_MARKS_OF_NAMED_TOOLS - 1, ["pin"], MEMO),
        (MOST_MARKS_OF_NAMED_TOOLS, ["pin"], MEMO.for_all_tools()),
        (MOST_MARKS, ["field{}"], EVERY_FIELD),
        (MOST_FIELD_BYTES // 80, ["x" * 75 + "{:05}"], MEMO),
        (MOST_MARKS_OF_NAMED_TOOLS, ["x" * 75 + "{:05}"], EVERY_FIELD),
    ],
)
def test_a_marked_value_is_hidden_however_many_marks_there_are(tools, fields, widest):
    engine = redactor()
    old = [definition(f"old{n}", [field.format(n) for field in fields]) for n in range(tools)]
    engine.redact_span(span({"tools": old}))
    engine.redact_span(span({"tools": [definition("pay", ["memo"], "x-secret")]}))
    assert widest in engine.marks and len(engine.marks) <= MOST_MARKS + 1
    assert (WIDENED_MARK in engine.take_counts()) == (widest != MEMO)
    data = json.dumps({"memo": "zebra", "more": [{"Memo": {"code": 73514}}]})
    history = json.dumps([{"name": "pay", "arguments": data}, {"role": "tool", "content": data}])
    own = engine.redact_span(span({"input": data, "memo": "zebra", "output": "memo: zebra"}), "pay")
    stored = str([own.attributes, engine.redact_span(span({"messages": history})).attributes])
    assert "zebra" not in stored and "73514" not in stored
    other = engine.redact_span(span({"input": '{"note": "giraffe"}'}), "pay")
    assert ("giraffe" in other.attributes["input"]) == (widest != EVERY_FIELD)


@pytest.mark.parametrize(
    "field", ["$memo", "user.memo", "备注", "mémo", "memo*", "memo[]", "a" * 70 + "b" * 70]
)
def test_a_mark_holds_whatever_its_field_and_tool_are_called(field):
    engine, tool = redactor(), "pay" * 100
    engine.redact_span(span({"tools": [definition(tool, [field, "*", "**", "7", ""])]}))
    hidden = engine.redact_span(span({"input": json.dumps({field: "zebra", "memos": "giraffe"})}), tool)
    assert [word in hidden.attributes["input"] for word in ("zebra", "giraffe")] == [False, True]
    assert [mark.tool for mark in engine.marks] == [""]


MARKED = {"type": "string", "x-sensitive": True}


@pytest.mark.parametrize("encode", [json.dumps, dict])
@pytest.mark.parametrize(
    ("field", "value"),
    [
        ({"x-sensitive": "true"}, "zebra"),
        ({"type": "array", "items": MARKED}, ["zebra"]),
        ({"type": "array", "prefixItems": [{"format": "password"}]}, ["zebra"]),
        ({"type": "object", "additionalProperties": MARKED}, {"first": "zebra"}),
        ({"oneOf": [{"type": "null"}, {"items": {"allOf": [MARKED]}}]}, ["zebra"]),
        ({"anyOf": [{"$ref": "#/$defs/Marked"}, {"type": "null"}]}, "zebra"),
    ],
)
def test_a_mark_holds_wherever_in_the_schema_of_a_field_it_stands(field, value, encode):
    engine, plain = redactor(), {"$ref": "#/$defs/Plain"}
    parameters = {"properties": {"memo": field, "note": plain}, "$defs": {"Marked": MARKED, "Plain": {}}}
    engine.redact_span(span({"tool": encode({"name": "pay", "parameters": parameters})}))
    hidden = engine.redact_span(span({"input": json.dumps({"memo": value, "note": "giraffe"})}), "pay")
    assert [word in hidden.attributes["input"] for word in ("zebra", "giraffe")] == [False, True]


@pytest.mark.parametrize("encode", [json.dumps, dict])
def test_a_mark_is_of_its_tool_and_not_of_the_agent_around_it(encode):
    engine = redactor()
    agent = {"name": "clerk", "parameters": {}, "tools": [definition("pay", ["memo"], "x-secret")]}
    engine.redact_span(span({"agent": encode(agent)}))
    assert engine.marks == {MEMO}


def test_a_tool_with_generated_fields_is_hidden_whole_and_leaves_the_others_alone():
    engine = redactor()
    for form in range(12):
        fields = [f"question_{form}_{n}" for n in range(MOST_MARKS // 10)]
        engine.redact_span(span({"tools": [definition("form", fields)]}))
    engine.redact_span(span({"tools": [definition("pay", ["memo"], "x-secret")]}))
    assert MEMO in engine.marks and len(engine.marks) <= MOST_MARKS_OF_A_TOOL + 2
    assert WIDENED_MARK in engine.take_counts()
    data = json.dumps({"question_11_7": "zebra"})
    assert "zebra" not in str(engine.redact_span(span({"input": data}), "form").attributes)
    assert engine.redact_span(span({"input": data}), "search").attributes == {"input": data}
    history = json.dumps([{"role": "assistant", "content": "hi"}, {"role": "tool", "content": data}])
    call = {"gen_ai.output.messages": history, "http.response.status_code": 200}
    expected = call | {"gen_ai.output.messages": history.replace("zebra", "[REDACTED]")}
    assert engine.redact_span(span(call)).attributes == expected


def test_a_flood_of_marks_hides_everything_until_an_operator_removes_it(tmp_path):
    def shown():
        payload = {"order": next(orders), "memo": "zebra", "note": "giraffe"}
        trace = Trace()
        product.send(request(trace.tool("pay", payload, "done")))
        answer = api(product, "gate/actions", {"tool": "pay", "payload": payload})
        assert "[" not in answer.json()["action_id"]
        product.wait_stored()
        stored = str(product.sql(f"SELECT attributes FROM spans WHERE trace_id = '{trace.id}'"))
        return [[word for word in ("zebra", "giraffe") if word in text] for text in (stored, answer.text)]

    def listed():
        lines = product.run("marks", "list", "--format", "json").stdout.splitlines()
        return {(row["tool"], row["field"]): str(row["id"]) for row in map(json.loads, lines)}

    orders, tools = count(), {"pay": {"identity": ["order"], "review": "approve"}}
    with Product(tmp_path, {"workers": 2, "processors": {"audit": {"tools": tools}}}) as product:
        product.send(request(schema("pay", "note")))
        product.send(request(schema("", *(f"field{n}" for n in range(MOST_MARKS)))))
        product.send(request(schema("pay", "memo")))
        assert shown() == [[], []]
        product.restart()
        assert shown() == [[], []]
        assert "agentspoor marks" in product.log
        assert (ids := listed()).keys() == {("pay", "note"), ("*", "*")}
        assert "no mark has the id 99" in product.run("marks", "remove", ids["*", "*"], "99").stderr
        assert "--all" in product.run("marks", "remove").stderr
        assert product.run("marks", "remove", ids["*", "*"]).stdout.startswith("Removed 1 mark.\n")
        product.wait_until(lambda: shown() == [["zebra"], ["zebra"]])
        product.send(request(schema("pay", "memo")))
        product.wait_until(lambda: len(listed()) == 2)
        removed = product.run("marks", "remove", "--all").stdout
        assert removed.startswith("Removed 2 marks.\n")
        assert removed.count("pseudonymize") == 2
        product.wait_until(lambda: shown() == [["zebra", "giraffe"]] * 2)
