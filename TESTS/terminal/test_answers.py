"""Which replies to "Run it?" mean what."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentic.base.events import Approval
from agentic.terminal.asking import parse_approval
from agentic.terminal.keyboard import Typed


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("y", Approval("yes")),
        (" YES ", Approval("yes")),
        ("n", Approval("no")),
        ("e", Approval("edit")),
        ("yolo", Approval("yolo")),
        ("/yolo 3", Approval("yolo", runs=3)),
        ("yes, but use csv", Approval("no", "yes, but use csv")),
        ("y\nyolo", Approval("no", "y\nyolo")),
        *((text, None) for text in ("", "  ", "?", "t", "ok", "yolo 0", "yolo -1", "yolo x")),
    ],
)
def test_replies(text, meaning):
    assert parse_approval(Typed(text)) == meaning


@given(st.lists(st.sampled_from(["y", "yes", "yolo", "e", "3", " ", "\n", "/", "."]), max_size=4).map("".join))
def test_no_paste_approves(text):
    assert (parse_approval(Typed(text, pasted=True)) or Approval("no")).choice == "no"
