"""Which schemas are taken, and which values fit them."""

import json

import pytest

from agentic.base.errors import UsageError
from agentic.base.json_schema import json_misfit, load_schema

TREE = {"type": "object", "properties": {"kids": {"items": {"$ref": "#"}}, "n": {"$ref": "#/$defs/a~1b"}}}


@pytest.mark.parametrize(
    ("schema", "fitting", "others"),
    [
        ({"type": ["integer", "null"]}, ["1", "1.0", "null"], ["1.5", "true", '"1"', "NaN", "1e999", "{"]),
        ({"enum": [1, [0], {"a": None}]}, ["1.0", "[0]", '{"a":null}'], ["true", "[false]", "{}"]),
        ({"minimum": 1, "exclusiveMaximum": 2, "multipleOf": 0.01}, ["1", "1.15", '"x"'], ["2", "0.5", "1.001"]),
        ({"minLength": 2, "maxLength": 3, "pattern": "b"}, ['"ab"', "7"], ['"b"', '"abcd"', '"aa"']),
        ({"format": "date"}, ['"2027-02-28"'], ['"2027-02-30"', '"20270228"']),
        ({"format": "date-time"}, ['"2027-02-28T10:00:00.5Z"'], ['"2027-02-28T25:00:00Z"', '"2027-02-28"']),
        ({"prefixItems": [{"const": "a"}], "items": False, "minItems": 1}, ['["a"]'], ["[]", '["b"]', '["a",1]']),
        ({"uniqueItems": True}, ["[1,true]"], ["[1,1.0]", '[{"a":1},{"a":1}]']),
        ({"required": ["a"], "properties": {"a": True}, "additionalProperties": False},
         ['{"a":1}'], ["{}", '{"a":1,"b":1}']),
        ({"oneOf": [{"minimum": 1}, {"maximum": 2}], "not": {"const": 9}}, ["0", "3"], ["1.5", "9"]),
        ({"allOf": [{"anyOf": [{"type": "string"}, {"type": "array"}]}]}, ['""', "[]"], ["{}"]),
        ({**TREE, "$defs": {"a/b": {"type": "number"}}}, ['{"kids":[{"n":1}]}'], ['{"kids":[{"n":"1"}]}']),
        ({"title": "x", "properties": {"if": {"type": "null"}}}, ['{"if":null}'], ['{"if":1}']),
    ],
)  # fmt: skip
def test_what_fits(tmp_path, schema, fitting, others):
    (tmp_path / "s.json").write_text(json.dumps(schema), encoding="utf-16")
    schema = load_schema(tmp_path / "s.json")
    assert [text for text in [*fitting, *others] if not json_misfit(text, schema)] == fitting


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"properties": {"a": {"patternProperties": {}}}}', "'patternProperties' at #/properties/a is not supported"),
        ('{"format": "email"}', "'format' at # is \"email\", and has to be date or date-time"),
        ('{"type": [{}]}', "has to be one of object"),
        ('{"minItems": "1"}', "a count"),
        ('{"pattern": "("}', "a regular expression"),
        ('{"items": [{}]}', "#/items is not a schema"),
        ('{"$ref": "other.json"}', "a place in this file"),
        ('{"anyOf": [{"$ref": "#"}]}', "goes in a circle"),
        ("[]", "not an object"),
        ("{", "not valid JSON"),
        ("[" * 50_000, "not valid JSON"),
        (" " * 100_001, "over 100 KB"),
    ],
    ids=lambda text: text[:30],
)
def test_a_schema_that_cannot_be_held_to_is_refused(tmp_path, text, cause):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(UsageError) as refusal:
        load_schema(tmp_path / "s.json")
    assert cause in str(refusal.value)
