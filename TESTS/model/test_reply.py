"""The reply parser."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentic.model.reply import ReplyParser, fenced

PIECES = ["```", "```python\n", "\n```\n", "~~~", "\n", "\r\n", "<think>", "</think>", "<", "TOOL: python_exec\n", "{"]
PIECES += [
    '"""',
    "'",
    "print(1)",
    "Some words. ",
    "`",
    "#",
    "é漢",
    '{"name": "python_exec", "arguments": {"code": "x"}}',
]
replies = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
plain_text = st.text(st.characters(codec="utf-8", exclude_characters="\r"), max_size=60)


def parse(text, size=10**6, blocks="any", cut_off=False):
    """What was shown while it streamed, and the reply."""
    parser, shown = ReplyParser(blocks), ""
    for start in range(0, len(text), size):
        shown += parser.feed(text[start : start + size])[0]
        if parser.complete:
            break
    rest, reply = parser.finish(cut_off)
    return shown + rest, reply


@given(replies, st.integers(1, 7), st.sampled_from(["any", "leading", "declared"]))
def test_chunking_changes_nothing(text, size, blocks):
    assert parse(text, size, blocks)[1] == parse(text, blocks=blocks)[1]


@given(plain_text, st.integers(1, 7))
def test_any_string_survives_inside_code(value, size):
    code = f"text = {value + '```' + chr(10) + '<think>'!r}\nprint(text)"
    assert parse(f"Here:\n```python\n{code}\n```\nOutput: made up", size)[1].code == code


@given(replies.filter(lambda text: "</think>" not in text), st.integers(1, 7))
def test_a_thought_is_neither_shown_nor_run(thought, size):
    shown, reply = parse(f"<think>{thought}</think>Hello.", size)
    assert (shown, reply.said, reply.code) == ("Hello.", "Hello.", "")


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize(
    "text",
    [
        "Qwen opens with `<think>` and then answers.",
        "Strip all from `<think>` to `</think>`, with `**kwargs`.",
        "`</think>` ends it.",
        "Use ``a ` <thinking> b </thinking>`` here.",
        "The <think> tag opens a thought.\nThat is all.",
    ],
)
def test_a_tag_that_is_only_named_is_shown(text, size):
    shown, reply = parse(text, size)
    assert shown == reply.prose == reply.said == text


@given(st.integers(0, 34))
def test_code_that_was_cut_off_never_runs(end):
    assert not parse("```python\nfirst()\nsecond()\nthird()\n```"[:end], cut_off=True)[1].code


@pytest.mark.parametrize(
    "text",
    [
        "```python\nprint(1)\n```",
        "```Python\r\nprint(1)\r\n```",
        "~~~py\nprint(1)\n~~~",
        "```\nprint(1)```",
        "Sure:\n  ```python\n  print(1)\n  ```",
        "tool: PYTHON_EXEC\n```python\nprint(1)\n```",
        "python_exec:\nprint(1)",
        json.dumps({"Name": "Python_Exec", "Parameters": {"Code": "print(1)"}}),
        json.dumps({"function": {"name": "python_exec", "arguments": json.dumps({"code": "print(1)"})}}),
        '<invoke name="python_exec"><parameter name="code">print(1)</parameter></invoke>',
        '[TOOL_CALLS] [{"name": "python_exec", "arguments": {"code": "print(1)"}}]',
        '```json\n{"name": "python_exec", "arguments": {"code": "print(1)"}}\n```',
        '<tool_call>\n{"name": "python_exec", "arguments": {"code": "print(1)"}}\n</tool_call>',
        "<function=python_exec><parameter=code>\nprint(1)\n</parameter></function>",
        'python_exec(code="print(1)")',
    ],
)
def test_forms_of_a_call(text):
    shown, reply = parse(text, 3)
    assert reply.code == "print(1)" and "print" not in shown


@pytest.mark.parametrize(
    ("blocks", "text", "runs"),
    [
        ("leading", fenced("x = 1"), True),
        ("leading", "For example:\n" + fenced("x = 1"), False),
        ("declared", fenced("x = 1"), False),
        ("declared", "TOOL: python_exec\n" + fenced("x = 1"), True),
        ("any", fenced("x = 1", "bash"), False),
        ("any", '{"name": "Ada", "code": "x = 1"}', False),
    ],
)
def test_what_does_not_run_is_shown(blocks, text, runs):
    shown, reply = parse(text, 2, blocks)
    assert bool(reply.code) is runs and ("x = 1" in shown) is not runs
