"""agents/NAME.md, as people write it."""

import pytest

from agentic.app.own_agents import AgentFolder, OwnAgent
from agentic.base.errors import UsageError
from agentic.base.home import Home
from agentic.features.team.debate import choose_speakers

WHOLE = """\
---
name: auditor
# a comment
description: >
  checks
  figures
Model: "qwen3:4b"  # the careful one
think: Deep
Read Only: yes
---

Trust no figure.
---
Ever.
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "agents").mkdir()
    return AgentFolder(Home(tmp_path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(folder, encoding, newline):
    (folder.path / "Prüfer Eins.MD").write_bytes(WHOLE.replace("\n", newline).encode(encoding))
    agent = OwnAgent("prüfer-eins", "Trust no figure.\n---\nEver.", "checks figures", "qwen3:4b", "deep", True)
    assert folder.addressed("@Prüfer-Eins, look") == (agent, "look")
    for text in ("@prüfer-eins.csv sum it", "ask @prüfer-eins", "@other look"):
        assert folder.addressed(text) == (None, text)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a", "---\nreadonyl: true\n---\nHi", "readonyl"),
        ("a", "---\nread-only: maybe\n---\nHi", "maybe"),
        ("a", "---\nread-only: true\nHi", "does not end"),
        ("a", "---\nthink: hard\n---\nHi", "hard"),
        ("a", "---\nmodel: m\n---\n", "no instructions"),
        pytest.param("a", "x" * 100_001, "100 kB", id="large"),
        ("coder", "Hi", "cannot be addressed"),
        ("a.b", "Hi", "cannot be addressed"),
    ],
)
def test_a_faulty_file_is_refused_by_name(folder, name, text, cause):
    (folder.path / f"{name}.md").write_text(text)
    with pytest.raises(UsageError, match=cause) as refusal:
        folder.named(name)
    assert f"{name}.md" in refusal.value.cause and refusal.value.remedy and not folder.usable()


def test_a_debate_always_has_two_to_six_speakers(folder):
    def names(text):
        return [speaker.name for speaker in choose_speakers(text, folder, lambda: ["m:latest", "big:8b"])[0]]

    assert names("why?") == ["advocate", "sceptic"]
    assert names("@m @m why?") == ["m", "sceptic"]
    for name in "abcdefg":
        (folder.path / f"{name}.md").write_text("Argue.")
    assert names("@A, @big:8b why?") == ["a", "big:8b"]
    with pytest.raises(UsageError, match="7 speakers"):
        names("why?")
