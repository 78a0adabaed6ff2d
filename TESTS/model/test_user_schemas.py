"""A user's schema, on servers that make a grammar of only some schemas."""

import json

import pytest

from agentic.app.reduced_schema import reduced_schema
from agentic.app.schema import constrained_reply
from agentic.base.json_schema import json_misfit
from agentic.model.backend import Message, Sampling
from agentic.model.transcript import Transcript
from support.server import Reply, ScriptedServer, schema_fault

TREE = {"type": "object", "properties": {"parts": {"type": "array", "items": {"$ref": "#"}}}}
CODE = {"type": "string", "pattern": r"\d+"}


@pytest.mark.parametrize(
    ("schema", "fitting", "wrong"),
    [
        (TREE, {"parts": [{"parts": [{"parts": []}]}]}, {"parts": [1]}),
        ({"type": "object", "properties": {"a": True, "b": False}, "required": ["a", "c"]}, {"a": 1, "c": []}, {}),
        ({"type": "array", "items": True, "minItems": 2001}, [0] * 2001, "0"),
        ({"$defs": {"code": CODE}, "properties": {"pattern": {"$ref": "#/$defs/code"}}}, {}, {"pattern": 1}),
        ({"oneOf": [CODE, {"enum": [1, 2]}]}, "a1", 3),
    ],
)
def test_a_reduced_schema_is_taken_and_keeps_the_shape(schema, fitting, wrong):
    reduced = reduced_schema(schema)
    assert schema_fault(schema) and not schema_fault(reduced)
    assert not json_misfit(json.dumps(fitting), schema) and not json_misfit(json.dumps(fitting), reduced)
    assert json_misfit(json.dumps(wrong), reduced)


def test_references_that_double_at_each_level_stay_small():
    levels = {str(n): {"properties": dict.fromkeys("ab", {"$ref": f"#/$defs/{n + 1}"})} for n in range(40)}
    assert len(json.dumps(reduced_schema({"$defs": {**levels, "40": {}}, "$ref": "#/$defs/0"}))) < 50_000


def test_a_server_that_takes_no_schema_is_asked_without_and_that_is_said(connect, heard):
    with ScriptedServer(default='{"parts": []}') as server:
        server.side = lambda body: Reply(status=400, error="no grammars here")
        transcript = Transcript(connect(server.url), heard, [])
        reply = constrained_reply(transcript, [Message("user", "Fill it in.")], Sampling(99), TREE)
    assert reply.said == '{"parts": []}' and "no grammars here" in heard.notices
